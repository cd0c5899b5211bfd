"""Where a table starts among the first rows of a file, as the shape of its data shows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from betahat.data.files.spelling import MISSING_NUMBER, is_number, is_value, is_word

# A few rows show a table's shape as well as thousands do.
_SHAPE_ROWS = 15
_DETAIL_ROWS = 20


class Row(NamedTuple):
    """The cells of a row that is not blank, and its number in the file, counted from 1."""

    number: int
    cells: Sequence[str]


@dataclass(frozen=True)
class Shape:
    """The positions that the last rows fill, and those that they mostly fill with values."""

    length: int
    used: Sequence[int]
    numeric: Sequence[int]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Shape":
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


def locate(rows: Sequence[Row], shape: Shape) -> tuple[int, bool]:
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


def count_details(rows: Sequence[Row], shape: Shape) -> int:
    """How many rows of titles, and of labels with one value each, lie over a whole header."""
    for index in range(1, min(_DETAIL_ROWS, len(rows) // 2)):
        if rows[index - 1].number + 1 < rows[index].number and _stands_apart(rows, index):
            return index
    wide, marked = len(shape.used) > 2, False
    for index, row in enumerate(rows[: min(_DETAIL_ROWS, len(rows) - 1)]):
        filled = [at for at, cell in enumerate(row.cells) if cell]
        if len(filled) < 2:
            if len(shape.used) < 2:
                break
            continue
        labels = [row.cells[at].endswith(":") for at in filled]
        pair = len(filled) == 2 and filled[1] == filled[0] + 1
        if pair and labels == [True, False]:
            marked = True
        elif not (
            (pair and wide and filled[0] <= shape.used[0])
            or _are_labelled_values(row.cells, rows[-_SHAPE_ROWS:], shape)
        ):
            apart = rows[index - 1].number + 1 < row.number
            if shape.named(row.cells) == len(shape.used):
                return index if shape.numeric or marked or apart else 0
            # Years or dates may name the columns.
            return index if marked and apart and wide and filled == shape.used else 0
    return 0


def _stands_apart(rows: Sequence[Row], index: int) -> bool:
    """Whether the row after a gap heads a table, of which nothing above the gap can be a part."""
    shape, header, below = Shape.of(rows[index + 1 :]), rows[index].cells, rows[index + 1].cells
    if len(header) != shape.length or not all(is_word(header[at]) for at in shape.used):
        return False
    above = [[cell for cell in row.cells if cell] for row in rows[:index]]
    if sum(len(cells) > 2 for cells in above) > 3:
        return False  # They are a table of their own.
    if not shape.numeric:
        # Any row of text could be data, so those above must plainly be labels with their values.
        details = [cells for cells in above if len(cells) > 1]
        return bool(details) and all(
            len(cells) % 2 == 0
            and all(map(is_word, cells[::2]))
            and (cells[0].endswith(":") or (len(cells) > 2 and is_value(cells[-1])))
            and len(cells) > len(shape.used)
            for cells in details
        )
    return shape.is_data(below) and not any(
        len(earlier) >= len(shape.used)
        and shape.is_data(row.cells)
        and all(map(_alike, row.cells, below))
        for earlier, row in zip(above, rows[1:index], strict=False)
    )


def _are_labelled_values(cells: Sequence[str], last: Sequence[Row], shape: Shape) -> bool:
    """Whether a row reads as "From, 01/01/2025, to, 31/12/2025" does, and not as the table's."""
    filled = {at: cell for at, cell in enumerate(cells) if cell}
    texts = [*filled.values()]
    if len(texts) % 2 or not all(map(is_word, texts[::2])) or not any(map(is_value, texts)):
        return False
    body = [row.cells for row in last if shape.is_data(row.cells)]
    # An export detail can pass for data itself, so it is the greater part that counts.
    return bool(body) and any(
        at >= shape.length or 2 * sum(_alike(cell, row[at]) for row in body) <= len(body)
        for at, cell in filled.items()
    )


def _alike(cell: str, other: str) -> bool:
    if cell in MISSING_NUMBER or other in MISSING_NUMBER:
        return True
    return (is_number(cell), is_value(cell)) == (is_number(other), is_value(other))


def _after_details(rows: Sequence[Row], index: int, shape: Shape) -> bool:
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
