"""The cells of a table as strings, the same in plain text, HTML, Markdown and LaTeX."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from betahat.core.arrays import Array
from betahat.core.characters import safe_text, width
from betahat.core.numbers import number, p_value
from betahat.core.values import Cell, Table

MOST_ROWS = 200
MOST_COLUMNS = 40
LEAST_DIGITS = 4
MOST_DIGITS = 7

Align: TypeAlias = Literal["left", "right", "centre"]

_WHOLE_PART = re.compile(r"[^.e]*")
_HEADINGS = {
    "term": "",
    "estimate": "Estimate",
    "std_error": "Std. error",
    "statistic": "Statistic",
    "p_value": "p",
    "conf_low": "From",
    "conf_high": "To",
}


@dataclass(frozen=True)
class Column:
    """A heading and its cells. Numeric cells are padded so that their decimal points line up."""

    header: str
    cells: Sequence[str]
    align: Align

    @property
    def width(self) -> int:
        return max(map(width, [self.header, *self.cells]))


@dataclass(frozen=True)
class Sheet:
    """What is shown of a table, and the sentences that go under it."""

    columns: Sequence[Column]
    notes: Sequence[str]

    @property
    def has_headers(self) -> bool:
        return any(column.header for column in self.columns)

    def runs(self, room: float, needed: Callable[[Column], float]) -> Iterator[list[Column]]:
        """Runs of columns that fit the room side by side, each led by the first column."""
        run = list(self.columns[:2])
        for column in self.columns[2:]:
            if sum(map(needed, [*run, column])) > room:
                yield run
                run = [self.columns[0]]
            run.append(column)
        yield run


def sheet(table: Table, whole: str = "tidy()") -> Sheet:
    """Format a table, cut to a size that can be read. `whole` is where the rest can be had."""
    rows = max(map(len, table.columns.values()), default=0)
    notes = [
        f"{total - most:,} of {total:,} {what} left out; {whole} has all of them."
        for what, total, most in [
            ("rows", rows, MOST_ROWS),
            ("columns", len(table.columns), MOST_COLUMNS),
        ]
        if total > most
    ]
    kept = {name: x[:MOST_ROWS] for name, x in list(table.columns.items())[:MOST_COLUMNS]}
    # A table with a foot is laid out for the reader already, and a cut would lose the foot.
    return _formatted(table, []) if table.foot else _formatted(replace(table, columns=kept), notes)


def whole_sheet(table: Table) -> Sheet:
    """Format all of a table, for a document."""
    return _formatted(worded(table), [])


def worded(table: Table) -> Table:
    """With words over the columns that would be headed by names such as `conf_low`."""
    if "term" not in table.columns and "conf_low" not in table.columns:
        return table
    return replace(table, headers={**_HEADINGS, **table.headers})


def justified(texts: Sequence[str], align: Align = "left") -> list[str]:
    """Texts padded with spaces to one width."""
    widest, share = max(map(width, texts), default=0), {"left": 0, "centre": 0.5, "right": 1}[align]
    gaps = [widest - width(text) for text in texts]
    return [
        " " * int(gap * share) + text + " " * (gap - int(gap * share))
        for text, gap in zip(texts, gaps, strict=True)
    ]


def _formatted(table: Table, notes: Sequence[str]) -> Sheet:
    columns = [
        _column(name, table.headers.get(name, name), plain_cells(values), table.absent)
        for name, values in table.columns.items()
    ]
    if table.centred:
        columns[1:] = [replace(column, align="centre") for column in columns[1:]]
    empty = "" if any(column.cells for column in columns) else "The table has no rows."
    return Sheet(columns, [note for note in (*notes, empty, table.note) if note])


def plain_cells(values: Sequence[Cell] | Array) -> list[Cell]:
    """A column as Python's own values."""
    return [plain_cell(value) for value in values]


def plain_cell(value: object) -> Cell:
    """A value as one of Python's own, with None for NaN. Dates and the like become text."""
    if isinstance(value, float | np.floating):
        return None if math.isnan(value) else float(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return None if np.isnat(value) else str(value)
    if isinstance(value, np.generic):
        value = value.item()
    return value if isinstance(value, str | int | None) else str(value)


def _column(name: str, header: str, values: Sequence[Cell], absent: str) -> Column:
    floats = [value for value in values if isinstance(value, float) and math.isfinite(value)]
    decimals = _decimals(floats)

    def written(value: Cell) -> str:
        if value is None:
            return absent
        if isinstance(value, str | bool):
            return safe_text(str(value))
        if name.endswith("p_value"):
            return p_value(value)
        return str(value) if isinstance(value, int) else _float(value, decimals)

    cells = [written(value) for value in values]
    if any(isinstance(value, str | bool) for value in values):
        return Column(safe_text(header), cells, "left")
    return Column(safe_text(header), _on_the_point(cells), "right")


def _decimals(values: Sequence[float]) -> int:
    """The decimals that give every entry its least digits, less those that are 0 throughout."""
    fixed = [value for value in values if value and not _needs_exponent(value)]
    # Two decimals at least, because deviances and AICs are read by their differences.
    wanted = max([2, *(_decimals_for(value, LEAST_DIGITS) for value in fixed)])
    return next(
        (
            decimals
            for decimals in range(wanted)
            if all(math.isclose(round(value, decimals), value, rel_tol=1e-13) for value in fixed)
        ),
        wanted,
    )


def _decimals_for(value: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(abs(value))))


def _needs_exponent(value: float) -> bool:
    return not 1e-4 <= abs(value) < (1e12 if value.is_integer() else 1e9)


def _float(value: float, decimals: int) -> str:
    if math.isinf(value):
        return number(value)
    if value == 0:
        return f"{0:.{decimals}f}"
    if _needs_exponent(value):
        return f"{value:.{LEAST_DIGITS - 1}e}"
    return f"{value:.{min(decimals, _decimals_for(value, MOST_DIGITS))}f}"


def _on_the_point(cells: Sequence[str]) -> list[str]:
    """Pad numbers on the right to equal fractions, so that right alignment lines up the points."""
    fractions = [len(_WHOLE_PART.sub("", cell, count=1)) for cell in cells]
    longest = max(fractions, default=0)
    return [
        cell if cell == "NA" else cell + " " * (longest - fraction)
        for cell, fraction in zip(cells, fractions, strict=True)
    ]
