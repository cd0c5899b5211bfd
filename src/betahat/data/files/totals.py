"""Noticing a row of totals, which would count as one enormous observation."""

import re

import polars as pl

from betahat.core.errors import DataError
from betahat.core.values import Finding
from betahat.data.files.cells import Origin

_LABEL = (
    r"(?i)(?:(?:grand?|sub)[ -]?)?(?:total(?:s|es)?|totais|sum|suma|soma|tổng|cộng|mean|average"
    r"|promedio|m[eé]dia|trung bình)(?: (?:general|geral|nacional|cộng|số))?\s*:?"
)


def check_totals(frame: pl.DataFrame, origin: Origin) -> list[Finding]:
    """Refuse a first or last row that is labelled as a summary and is one; query a likely one."""
    if frame.height < 3:
        return []
    for index, rest in ((frame.height - 1, slice(-1)), (0, slice(1, None))):
        row = frame.row(index, named=True)
        label = _label(frame, row)
        if label is None and (index == 0 or frame.height < 5):
            continue
        numbers = {name: value for name, value in row.items() if type(value) in (int, float)}
        sums = (_summarises(value, frame[name][rest], label) for name, value in numbers.items())
        where = f"Row {origin.rows[index]} of {origin.label}"
        if label is None:
            if numbers and (len(numbers) > 1 or None in row.values()) and all(sums):
                message = f"{where} equals the sum of the rows above it, but is read as data."
                return [Finding("totals_row", message, "If it is a row of totals, delete it.")]
        elif any(sums):
            raise DataError(
                f"{where} summarises the other rows: it has {row[label]!r} in column '{label}'. "
                "Delete that row, so that it does not count as an observation."
            )
        else:
            message = f"{where} has {row[label]!r} in column '{label}', but is read as data."
            return [Finding("totals_row", message, "If it summarises other rows, delete it.")]
    return []


def _label(frame: pl.DataFrame, row: dict[str, object]) -> str | None:
    """The column in which this row, and no other, says "Total" or the like."""
    for name, value in row.items():
        if isinstance(value, str) and re.fullmatch(_LABEL, value):
            return name if (frame[name] == value).sum() == 1 else None
    return None


def _summarises(value: float, others: pl.Series, label: str | None) -> bool:
    """Whether the value is the sum of the others or, in a labelled row, their mean."""
    total = float(others.cast(pl.Float64).sum())
    if label is None:
        return value != 0 and abs(value - total) <= 1e-6 * abs(total) and (others != 0).sum() > 2
    # A spreadsheet rounds each cell as it exports it, so the figures agree only roughly.
    summaries = [total, total / max(others.count(), 1)] if others.n_unique() > 1 else [total]
    return value != 0 and any(abs(value - summary) <= 0.005 * abs(value) for summary in summaries)
