"""Finding the row of column names among the first rows of a text file or a sheet."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from betahat.core.errors import DataError
from betahat.core.values import Finding
from betahat.data.files.shape import Row, Shape, count_details, locate
from betahat.data.files.spelling import is_value, is_word

# The header is looked for among this many rows that are not blank.
HEAD_ROWS = 120
# A few columns show a table's shape as well as thousands do.
_SHAPE_COLUMNS = 60
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")


class NoRowsError(DataError):
    """A file is empty, or has only its header."""


@dataclass(frozen=True)
class Header:
    """The column names as written, with "" for a column that has none.

    The data begin at `start` in the list of rows. With `row_names`, each row of data opens with a
    cell that the header leaves out, as R writes it; `names` includes a "" for it.
    """

    names: Sequence[str]
    number: int
    start: int
    row_names: bool
    findings: Sequence[Finding]


def find_header(head: Sequence[Row], label: str) -> Header:
    """Find the column names below any titles, or make some up for a table that has none."""
    if not head:
        raise NoRowsError(f"The file {label} is empty. Check that it was saved with its data.")
    rows = [Row(row.number, [cell.strip() for cell in row.cells[:_SHAPE_COLUMNS]]) for row in head]
    shape = Shape.of(rows)
    if details := count_details(rows, shape):
        shape = Shape.of(rows[details:])
    index, named = locate(rows[details:], shape)
    index += details
    start = index + named
    if named and start + 1 < len(rows) and re.fullmatch("[-=]{2,}", "".join(rows[start].cells)):
        start += 1  # A rule under the names.
    if start == len(rows):
        raise NoRowsError(
            f"The file {label} has column names in row {rows[index].number} but no rows of data. "
            "Check that it was saved with its data."
        )
    findings = [_skipped(head[:index], label)] if index else []
    if not named:
        names = [f"V{position + 1}" for position in range(len(head[index].cells))]
        return Header(names, 0, start, False, [*findings, _nameless(head[index], label)])
    if shape.is_data(rows[index].cells):
        findings.append(_numbered(rows[index], label))
    _refuse_second_row([*rows[details : index + 1], rows[start]], shape, label)
    findings += _column_numbers(rows[start : start + 2], label)
    names = [_name(cell) for cell in head[index].cells]
    row_names = _has_row_names(names, head[start:])
    _refuse_repeats(names, rows[index].number, label)
    return Header([""] * row_names + names, rows[index].number, start, row_names, findings)


def _name(cell: str) -> str:
    """A heading on one line, without the invisible marks that exports leave."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", cell).split()))


def _has_row_names(names: Sequence[str], body: Sequence[Row]) -> bool:
    if any(len(row.cells) != len(names) + 1 for row in body[:2]):
        return False
    return any(row.cells[-1].strip() for row in body)


def _refuse_second_row(rows: Sequence[Row], shape: Shape, label: str) -> None:
    """Refuse group names directly above the header, and further names or units directly below.

    `rows` ends with the header and the row after it.
    """
    header, below = rows[-2:]
    pair = None
    if len(below.cells) == shape.length and not any(map(is_value, below.cells)):
        words = [below.cells[at] for at in shape.numeric if is_word(below.cells[at])]
        words = [word for word in words if word[0] not in "<>≤≥"]
        if len(set(words)) > 1 or any(word[0] in "([%" for word in words):
            pair = header, below
    if len(rows) > 2 and (above := rows[-3]).number + 1 == header.number:
        groups = [at for at, cell in enumerate(above.cells) if cell]
        spans = len(above.cells) == len(header.cells) and len(groups) > 1 and groups[-1] > 1
        if spans and all(is_word(above.cells[at]) for at in groups):
            pair = above, header
    if pair:
        upper, lower = (", ".join([cell for cell in row.cells if cell][:3]) for row in pair)
        raise DataError(
            f"The header of {label} takes two rows: row {pair[0].number} ({upper[:60]!r}) and row "
            f"{pair[1].number} ({lower[:60]!r}). Keep one row, with a name for each column."
        )


def _column_numbers(rows: Sequence[Row], label: str) -> list[Finding]:
    """Official forms number their columns below the names, as (1) (2) (3) or A B 1 2 3.

    In brackets, those would be read as losses. Without, they may be data.
    """
    cells = [cell for cell in rows[0].cells if cell]
    # A computed column shows its formula: (3)=(1)x(2).
    marks = [cell.partition("=")[0].strip("() ") for cell in cells]
    letters = sum(map(str.isalpha, marks))
    numbers = [str(number + 1) for number in range(len(marks) - letters)]
    if len(numbers) < 2 or marks != [*"ABCDE"[:letters], *numbers]:
        return []
    where = f"Row {rows[0].number} of {label} ({', '.join(cells[:4])[:60]!r})"
    if all(cell.startswith("(") for cell in cells[letters:]):
        raise DataError(f"{where} numbers the columns, as a second row of the header. Delete it.")
    # Beside a name in the next row, a lone letter or digit is out of place.
    below = zip(rows[0].cells, rows[-1].cells, strict=False)
    if len(marks) < 4 or not any(own and len(cell) > 2 and is_word(cell) for own, cell in below):
        return []
    message = f"{where} seems to number the columns, but is read as data."
    return [Finding("column_numbers", message, "If it is part of the header, delete it.")]


def _refuse_repeats(names: Sequence[str], number: int, label: str) -> None:
    seen: dict[str, int] = {}
    for position, name in enumerate(names, start=1):
        if name and seen.setdefault(name, position) != position:
            raise DataError(
                f"Columns {seen[name]} and {position} of {label} are both named {name!r} in row "
                f"{number}. Give each column a name of its own."
            )


def _skipped(titles: Sequence[Row], label: str) -> Finding:
    text = next(cell.strip() for cell in titles[0].cells if cell.strip())
    return Finding(
        "title_rows",
        f"In {label}, the text above the table is skipped, from row {titles[0].number} "
        f"({text[:60]!r}) to row {titles[-1].number}.",
        "If it belongs to the table, make the column names the first row.",
        "note",
    )


def _numbered(row: Row, label: str) -> Finding:
    return Finding(
        "numeric_header",
        f"The numbers in row {row.number} of {label} are read as column names.",
        "If they are data, add a row of names above them.",
        "note",
    )


def _nameless(row: Row, label: str) -> Finding:
    return Finding(
        "no_header",
        f"Row {row.number} of {label} holds values, not column names, so it is read as data and "
        "the columns are named V1, V2 and so on.",
        "Add a row of names that are not numbers.",
    )
