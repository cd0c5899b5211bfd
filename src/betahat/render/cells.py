"""The cells of a table as strings, the same in plain text and in HTML."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Array
from betahat.core.numbers import number, p_value
from betahat.core.values import Cell, Table
from betahat.render.characters import safe_text

MOST_ROWS = 200
MOST_COLUMNS = 40
LEAST_DIGITS = 4
MOST_DIGITS = 7

_WHOLE_PART = re.compile(r"[^.e]*")


@dataclass(frozen=True)
class Column:
    """A heading and its cells. Numeric cells are padded so that their decimal points line up."""

    header: str
    cells: Sequence[str]
    numeric: bool


@dataclass(frozen=True)
class Sheet:
    """What is shown of a table, and the sentences that go under it."""

    columns: Sequence[Column]
    notes: Sequence[str]


def sheet(table: Table, whole: str = "tidy()") -> Sheet:
    """Format a table, cut to a size that can be read. `whole` is where the rest can be had."""
    columns = [
        _column(name, table.headers.get(name, name), plain_cells(values[:MOST_ROWS]), table.absent)
        for name, values in list(table.columns.items())[:MOST_COLUMNS]
    ]
    rows = max(map(len, table.columns.values()), default=0)
    notes = [
        f"{total - most:,} of {total:,} {what} left out; {whole} has all of them."
        for what, total, most in [
            ("rows", rows, MOST_ROWS),
            ("columns", len(table.columns), MOST_COLUMNS),
        ]
        if total > most
    ]
    if rows == 0:
        notes.append("The table has no rows.")
    return Sheet(columns, [*notes, table.note] if table.note else notes)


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
    numeric = not any(isinstance(value, str | bool) for value in values)
    return Column(safe_text(header), _on_the_point(cells) if numeric else cells, numeric)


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
