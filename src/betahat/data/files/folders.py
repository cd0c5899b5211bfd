"""Plain text as a table: a row for each file of a folder, or for each line of one file."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from betahat.core.errors import DataError, quoted
from betahat.core.output import PathLike, as_path
from betahat.core.progress import report_share
from betahat.core.values import Finding
from betahat.data.documents import FILE, FOLDER, TEXT
from betahat.data.files.paths import expand, natural
from betahat.data.files.settings import Settings
from betahat.data.files.text import decode, encoding_note, encoding_of
from betahat.data.memory import MemorySource
from betahat.data.source import Origin, Source

_ENDINGS = (".txt", ".text", ".md")


def is_plain(path: Path) -> bool:
    return path.suffix.lower() in _ENDINGS


def open_texts(path: PathLike, encoding: str | None) -> Source:
    """The text files of a folder or a pattern, or the lines of one file."""
    Settings(encoding=encoding)
    root, findings = as_path(path), list[Finding]()
    if folder := os.path.isdir(root):  # noqa: PTH112
        files = _text_files(root, findings)
    else:
        files, folder = list(expand(path)), not root.is_file()
        root = Path(os.path.commonpath([file.parent for file in files]))
    texts = list(_texts(files, encoding, findings))
    if folder:
        names = [file.relative_to(root) for file in files]
        columns = {
            FILE: [_printable(name.as_posix()) for name in names],
            FOLDER: [_printable(name.parts[0]) if name.parts[1:] else None for name in names],
            TEXT: texts,
        }
        frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    else:
        frame = pl.DataFrame({TEXT: [x for x in texts[0].split("\n") if x.strip()]}, {TEXT: str})
        message = f"Each line of '{path}' that is not blank is read as a document."
        remedy = "If the file is a table, name its text with the option column."
        findings.append(Finding("lines_as_documents", message, remedy, "note"))
    name, resolved = os.fspath(path), tuple(file.resolve() for file in files)
    code = json.dumps(name, ensure_ascii=False)
    return MemorySource(frame, "polars", Origin(name, resolved, code, (*findings,), folder=folder))


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _text_files(root: Path, findings: list[Finding]) -> list[Path]:
    found: list[Path] = []

    def refuse(error: OSError) -> None:
        raise DataError(f"Cannot read the folder '{error.filename}': {error.strerror}.")

    for folder, subfolders, names in os.walk(root, onerror=refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        found += [Path(folder, name) for name in names if not name.startswith((".", "~$"))]
    files, others = list[Path](), list[str]()
    for file in sorted(found, key=natural):
        if (is_plain(file) or not file.suffix) and file.is_file():
            files.append(file)
        else:
            others.append(file.name)
    remedy = "A document's file ends in .txt, .text or .md, or has no ending."
    if not files:
        raise DataError(f"The folder '{root}' has no text files. {remedy}")
    if others:
        message = f"These files in '{root}' are left out: {quoted(others, 5)}."
        findings.append(Finding("files_left_out", message, remedy))
    return files


def _texts(files: list[Path], given: str | None, findings: list[Finding]) -> Iterator[str]:
    seen = {"utf-8", given}
    for done, file in enumerate(files):
        report_share(done / len(files))
        try:
            data = file.read_bytes()
        except OSError as error:
            raise DataError(f"Cannot read '{file}': {error.strerror}.") from error
        encoding = given or encoding_of(data, f"'{file}'")
        if encoding not in seen:
            seen.add(encoding)
            findings.append(encoding_note(encoding, f"'{file}'"))
        yield decode(data, encoding, f"'{file}'")
