"""Finding the row of column names among the first rows of a text file or a sheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from betahat.core.errors import DataError
from betahat.core.values import Finding
from betahat.data.files.spelling import MISSING_NUMBER, is_value, is_word

# The header is looked for among this many rows that are not blank.
HEAD_ROWS = 120
# A few rows and columns show a table's shape as well as thousands do.
_SHAPE_ROWS, _SHAPE_COLUMNS = 15, 60
_DETAIL_ROWS = 20
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")


class NoRowsError(DataError):
    """A file is empty, or has only its header."""


class Row(NamedTuple):
    """The cells of a row that is not blank, and its number in the file, counted from 1."""

    number: int
    cells: Sequence[str]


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
    shape = _Shape.of(rows)
    if details := _details(rows, shape):
        shape = _Shape.of(rows[details:])
    index, named = _locate(rows[details:], shape)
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
    _refuse_second_row([*rows[: index + 1], rows[start]], shape, label)
    names = [_name(cell) for cell in head[index].cells]
    row_names = _has_row_names(names, head[start:])
    _refuse_repeats(names, rows[index].number, label)
    return Header([""] * row_names + names, rows[index].number, start, row_names, findings)


@dataclass(frozen=True)
class _Shape:
    """The positions that the last rows fill, and those that they mostly fill with values."""

    length: int
    used: Sequence[int]
    numeric: Sequence[int]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "_Shape":
        sample = [row.cells for row in rows[-_SHAPE_ROWS:]]
        lengths = Counter(len(cells) for cells in reversed(sample))
        length = max(lengths, key=lambda length: lengths[length] * length)
        sample = [cells for cells in sample if len(cells) == length]
        used = [at for at in range(length) if any(cells[at] for cells in sample)]
        # In a short table the sample includes the header and any titles.
        sample = sample[next((i for i, c in enumerate(sample) if any(map(is_value, c))), 0) :]
        present = {at: [c[at] for c in sample if c[at] not in MISSING_NUMBER] for at in used}
        numeric = [at for at in used if 2 * sum(map(is_value, present[at])) >= len(present[at]) > 0]
        return cls(length, used, numeric)

    def is_data(self, cells: Sequence[str]) -> bool:
        """Whether a row has values where the table has them."""
        if len(cells) != self.length:
            return False
        values = sum(is_value(cells[at]) for at in self.numeric)
        return values > sum(is_word(cells[at]) for at in self.numeric)

    def named(self, cells: Sequence[str]) -> int:
        """How many of the table's columns a row could name, or 0 if it is too narrow or wide."""
        if any(cells[self.length :]):
            return 0
        count = sum(cell == "NA" or is_word(cell) for cell in cells)
        # Row names have no heading, so only a header that lacks no other name gets this credit.
        if count == len(self.used) - 1 and len(cells) == self.length and not cells[self.used[0]]:
            count += count > 0
        return count if 2 * count > len(self.used) else 0


def _locate(rows: Sequence[Row], shape: _Shape) -> tuple[int, bool]:
    """Where the table starts, and whether it starts with names."""
    data = [index for index, row in enumerate(rows[:-1]) if shape.is_data(row.cells)]
    if not data and not (shape.numeric and shape.is_data(rows[-1].cells)):
        return next((i for i, row in enumerate(rows) if shape.named(row.cells)), 0), True
    # Export details such as "Rows, 344" can pass for data, but a header still follows them.
    ends = [i for i in [*data, len(rows) - 1] if i - 1 not in data and shape.is_data(rows[i].cells)]
    end = next((i for i in ends[:2] if _after_details(rows, i, shape)), ends[0])
    # The fullest row wins. Of equals, one that stands between a gap and the data does, or else
    # the first, since rows of missing values may follow it.
    gap = end > 1 and rows[end - 2].number + 1 < rows[end - 1].number
    apart = end - 1 if gap and rows[end - 1].cells[0] else None
    ranks = [
        (
            shape.named(row.cells) - row.cells.count("NA") / 2,
            not row.cells[0].startswith("#"),
            index == apart,
            -index,
        )
        for index, row in enumerate(rows[:end])
        if shape.named(row.cells) and any(map(is_word, row.cells))
    ]
    if ranks:
        return -max(ranks)[-1], True
    if end and len(rows[end - 1].cells) == shape.length - 1 and rows[end].cells[0] == "1":
        return end - 1, True  # A single name, over R's row numbers and one column.
    if _counts_off(rows[end].cells, rows[end + 1 :]):
        return end, True
    # A row of several cells is a header that does not fit its rows, which is reported later.
    above = [index for index in range(end) if sum(map(bool, rows[index].cells)) > 1]
    worded = [index for index in above if not any(map(is_value, rows[index].cells))]
    return ((worded or above)[-1], True) if above else (end, False)


def _details(rows: Sequence[Row], shape: _Shape) -> int:
    """How many rows of titles, and of labels with one value each, lie over a whole header."""
    wide = len(shape.used) > 2 and bool(shape.numeric)
    for index, row in enumerate(rows[: min(_DETAIL_ROWS, len(rows) - 1)]):
        filled = [at for at, cell in enumerate(row.cells) if cell]
        labels = [row.cells[at].endswith(":") for at in filled]
        pair = len(filled) == 2 and filled[1] == filled[0] + 1
        if not (pair and (labels == [True, False] or (wide and filled[0] <= shape.used[0]))):
            if len(filled) > 1:
                return index if shape.named(row.cells) == len(shape.used) else 0
            if len(shape.used) < 2:
                break
    return 0


def _after_details(rows: Sequence[Row], index: int, shape: _Shape) -> bool:
    """Whether a row of data follows a whole header, which follows a few pairs and a gap."""
    if not 2 <= index <= 20 or rows[index - 2].number + 1 == rows[index - 1].number:
        return False
    header, above = rows[index - 1].cells, rows[: index - 1]
    return (
        shape.named(header) == len(shape.used)
        and all(sum(map(bool, row.cells)) <= 2 for row in above)
        and (len(shape.used) > 2 or sum(shape.is_data(row.cells) for row in above) <= 2)
        and (len(shape.used) > 2 or len(shape.numeric) == 2 or ":" in "".join(above[-1].cells))
    )


def _counts_off(cells: Sequence[str], below: Sequence[Row]) -> bool:
    """Whether numbers name the columns, as years, 0 1 2 or a spectrum's wavelengths do."""
    if any(cell == row.cells[0] for cell in cells[:1] if is_word(cell) for row in below):
        return False
    try:
        numbers = [float(cell) for cell in cells if cell and not is_word(cell)]
    except ValueError:
        return is_word(cells[0]) and not any(map(str.isdigit, cells))  # Dates.
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    ordered = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    years = all(number.is_integer() and 1900 <= number <= 2100 for number in numbers)
    labelled = len(numbers) < len(cells)
    counted = set(steps) == {1} and (labelled or numbers[0] == 0)
    return len(cells) > 1 and ordered and (years or counted or (labelled and len(numbers) > 2))


def _name(cell: str) -> str:
    """A heading on one line, without the invisible marks that exports leave."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", cell).split()))


def _has_row_names(names: Sequence[str], body: Sequence[Row]) -> bool:
    if any(len(row.cells) != len(names) + 1 for row in body[:2]):
        return False
    return any(row.cells[-1].strip() for row in body)


def _refuse_second_row(rows: Sequence[Row], shape: _Shape, label: str) -> None:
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
