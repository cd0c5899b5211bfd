"""From what the user typed to the files that it names."""

import glob
import re
import unicodedata
from pathlib import Path

from betahat.core.errors import DataError, suggestion
from betahat.core.output import PathLike, as_path


def expand(path: PathLike) -> tuple[Path, ...]:
    """The file that `path` names or, failing that, the files that match it as a pattern.

    Matches come in natural order: part2.csv before part10.csv.
    """
    try:
        return _expand(path)
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(
            f"Cannot open {str(path)[:200]!r}: {reason}. Give the path of a file."
        ) from error


def _expand(path: PathLike) -> tuple[Path, ...]:
    target = as_path(path)
    if path == "":
        raise DataError("The path is empty. Give the path of a file.")
    if target.is_dir():
        raise DataError(
            f"'{path}' is a folder. Name a file in it, or several files with a pattern "
            f"such as '{target / '*.csv'}'."
        )
    if target.is_file():
        return (target,)
    if target.exists():
        raise DataError(f"'{path}' is a pipe or a device. Save the data in a file and read that.")
    if re.match(r"[a-z][a-z0-9+]+://|https?:/", str(path), re.IGNORECASE):
        raise DataError(
            f"'{path}' is a web address, and only local files are read. Download the file first."
        )
    found = map(Path, glob.glob(str(target), recursive=True))  # noqa: PTH207
    # Excel keeps a lock file named ~$book.xlsx beside each open workbook.
    matches = [match for match in found if match.is_file() and not match.name.startswith("~$")]
    if matches:
        return tuple(sorted(matches, key=natural))
    if re.search(r"[*?]", str(target)):
        raise DataError(f"No file matches the pattern '{path}'. Check the folder and the pattern.")
    if not target.parent.is_dir():
        raise DataError(
            f"The file '{path}' does not exist, nor does the folder '{target.parent}'. "
            "Check the path."
        )
    hint = suggestion(target.name, (entry.name for entry in target.parent.iterdir()))
    raise DataError(f"The file '{path}' does not exist.{hint or ' Check the name and the folder.'}")


def natural(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", unicodedata.normalize("NFC", str(path)).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)
