"""From a file's bytes to its text."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from betahat.core.errors import DataError
from betahat.core.values import Finding
from betahat.data.files.settings import spelt

_COMPRESSION = 4
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1258")


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """The system's failures to read a file, as our error."""
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(
            f"Cannot read '{path}': {reason}. Check that the file is complete and that you may "
            "open it."
        ) from error


def is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def text_size(path: Path) -> int:
    """About how many bytes of text a file holds."""
    return path.stat().st_size * (_COMPRESSION if is_compressed(path) else 1)


def open_bytes(path: Path) -> BufferedIOBase:
    """Open a file, through gzip if it is compressed, whatever its name."""
    return gzip.open(path) if is_compressed(path) else path.open("rb")


def encoding_of(data: bytes, label: str) -> str:
    """The codec that these bytes are written in."""
    # ASCII is the same text in every candidate, and chardet takes 0.05 s to load its models.
    if data.isascii() and b"\0" not in data:
        return "utf-8"
    import chardet

    found = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise DataError(
            f"The file {label} is not text, an xlsx workbook or a Parquet file. Save it as one of "
            f"those or, if it is text, name its encoding: {spelt('encoding', 'utf-8')}."
        )
    return codecs.lookup(found).name.removesuffix("-sig")


def decode(data: bytes, encoding: str, label: str, first_row: int = 1) -> str:
    """The text, with no byte-order mark and with a newline for every kind of line end."""
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        row = data.count(b"\n", 0, getattr(error, "start", 0)) + first_row
        raise DataError(
            f"Row {row} of {label} is not valid {encoding} text. Save the file as UTF-8, or name "
            f"its encoding, as in {spelt('encoding', 'cp1250')}."
        ) from error
    return plain_lines(text)


def plain_lines(text: str) -> str:
    """Decoded text without the marks that differ between systems."""
    text = text.removeprefix("\ufeff").removesuffix("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def encoding_note(encoding: str, label: str) -> Finding:
    """The note that names an encoding other than UTF-8."""
    return Finding(
        "encoding",
        f"The file {label} is not UTF-8, and is read as {encoding}.",
        f"If its accents look wrong, name another encoding, as in {spelt('encoding', 'latin2')}.",
        "note",
    )
