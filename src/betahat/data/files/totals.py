"""Noticing a row of totals, which would count as one enormous observation."""

import re
from itertools import starmap

import polars as pl

from betahat.core.errors import DataError
from betahat.core.values import Finding
from betahat.data.files.cells import Origin

_SUM = (
    r"(?:(?:grand?|sub)[ -]?)?(?:total(?:s|es)?|totais|sum|suma|soma|tổng|cộng)"
    r"(?: (?:general|geral|nacional|cộng|số))?"
)
_LABEL = rf"(?i)(?:(?P<sum>{_SUM})|mean|average|promedio|m[eé]dia|trung bình)\s*:?"
# In a shorter table, a row can equal the sum or the mean of the others by chance.
_TELLING_ROWS = 5


def check_totals(frame: pl.DataFrame, origin: Origin) -> list[Finding]:
    """Refuse a first or last row that is labelled as a summary and is one; query a likely one."""
    if frame.height < 3:
        return []
    for index, rest in ((frame.height - 1, slice(-1)), (0, slice(1, None))):
        row = frame.row(index, named=True)
        numbers = {name: value for name, value in row.items() if type(value) in (int, float)}
        pairs = ((value, frame[name][rest]) for name, value in numbers.items())
        where = f"Row {origin.rows[index]} of {origin.label}"
        if (labelled := _label(frame, row)) is None:
            likely = index and frame.height >= _TELLING_ROWS and numbers
            if (
                likely
                and (len(numbers) > 1 or None in row.values())
                and all(starmap(_is_sum, pairs))
            ):
                message = f"{where} equals the sum of the rows above it, but is read as data."
                return [Finding("totals_row", message, "If it is a row of totals, delete it.")]
            continue
        name, is_sum = labelled
        if is_sum:
            summary = any(_near(value, others.sum()) for value, others in pairs)
        elif frame.height >= _TELLING_ROWS and numbers:
            summary = all(_near(value, others.mean(), 0.02) for value, others in pairs)
        else:
            continue
        if summary:
            raise _summarises(where, name, row[name])
        message = f"{where} has {row[name]!r} in column '{name}', but is read as data."
        return [Finding("totals_row", message, "If it summarises other rows, delete it.")]
    return []


def _summarises(where: str, name: str, label: object) -> DataError:
    return DataError(
        f"{where} summarises the other rows: it has {label!r} in column '{name}'. Delete that "
        "row, so that it does not count as an observation."
    )


def refuse_total_of_more(frame: pl.DataFrame, origin: Origin, index: int) -> None:
    """For one end of a file. Its total cannot be checked here, but it exceeds this part's own."""
    row = frame.row(index, named=True)
    if frame.height >= 3 and (labelled := _label(frame, row)) and labelled[1]:
        numbers = [(x, frame[name].sum() - x) for name, x in row.items() if type(x) in (int, float)]
        if any(abs(total) >= 0.99 * abs(others) > 0 for total, others in numbers):
            where = f"Row {origin.rows[index % frame.height]} of {origin.label}"
            raise _summarises(where, labelled[0], row[labelled[0]])


def _label(frame: pl.DataFrame, row: dict[str, object]) -> tuple[str, bool] | None:
    """The column in which only this row says "Total" or the like, and whether that means a sum."""
    for name, value in row.items():
        if isinstance(value, str) and (match := re.fullmatch(_LABEL, value)):
            return (name, bool(match["sum"])) if (frame[name] == value).sum() == 1 else None
    return None


def _near(value: float, summary: object, tolerance: float = 0.005) -> bool:
    # A spreadsheet rounds each cell as it exports it, so the figures agree only roughly.
    return isinstance(summary, int | float) and abs(value - summary) < tolerance * abs(value)


def _is_sum(value: float, others: pl.Series) -> bool:
    return _near(value, others.sum(), 1e-6) and (others != 0).sum() > 2
