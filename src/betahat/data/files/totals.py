"""Noticing a row of totals, which would count as one enormous observation."""

import re
from collections.abc import Sequence
from itertools import pairwise, starmap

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
# Subtotals recur, so a table's two ends show them. Their labels stand in its first texts.
_ROWS_SEEN, _COLUMNS_SEEN, _LABELS_TRIED = 10_000, 4, 20


def check_totals(frame: pl.DataFrame, origin: Origin) -> list[Finding]:
    """Refuse a first or last row that is labelled as a summary and is one; query a likely one."""
    if frame.height < 3:
        return []
    return _at_the_ends(frame, origin) or sums_within(frame, origin)


def _at_the_ends(frame: pl.DataFrame, origin: Origin) -> list[Finding]:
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
        return [_queried(where, name, row[name])]
    return []


def sums_within(frame: pl.DataFrame, origin: Origin) -> list[Finding]:
    """Query subtotals, and a total that has notes or other rows after it."""
    numeric = [column for column in frame if column.dtype.is_numeric()][:_LABELS_TRIED]
    texts = [column for column in frame if column.dtype == pl.String][:_COLUMNS_SEEN]
    for column in texts if numeric else ():
        starts = {0, max(frame.height - _ROWS_SEEN, 0)}
        parts = {
            x: column.slice(x, _ROWS_SEEN).str.contains(rf"(?i)^{_SUM}(?: |:|$)") for x in starts
        }
        found = {x + at for x, marks in parts.items() for at in marks.arg_true()[:_LABELS_TRIED]}
        labelled = sorted(found)[:_LABELS_TRIED]
        sums = [
            at
            for before, at in pairwise([-1, *labelled])
            if at - before > 2 and _adds_up(numeric, before + 1, at)
        ]
        # Where "Total" is a category, a few of its rows are sums by chance.
        if 2 * len(sums) >= len(labelled) > 0:
            where = f"Row {origin.rows[sums[0]]} of {origin.label}"
            return [_queried(where, column.name, column[sums[0]])]
    return []


def _adds_up(columns: Sequence[pl.Series], start: int, at: int) -> bool:
    """Whether at least half of a row's numbers are the sums of those from `start` up to it."""
    agree = [_near(x[at], x[start:at].sum()) for x in columns if x[at] is not None]
    return 2 * sum(agree) >= len(agree) > 0


def _queried(where: str, name: str, label: object) -> Finding:
    message = f"{where} has {label!r} in column '{name}', but is read as data."
    return Finding("totals_row", message, "If it summarises other rows, delete it.")


def _summarises(where: str, name: str, label: object) -> DataError:
    return DataError(
        f"{where} summarises the other rows: it has {label!r} in column '{name}'. Delete that "
        "row, so that it does not count as an observation."
    )


def check_one_end(frame: pl.DataFrame, origin: Origin, index: int) -> list[Finding]:
    """For the first (0) or the last (-1) part of a file.

    A total cannot be checked here, but it exceeds this part's own.
    """
    if frame.height < 3:
        return []
    end = frame.height - 1
    for at in range(end, max(end - _TELLING_ROWS, 1), -1) if index else [0]:
        row, where = frame.row(at, named=True), f"Row {origin.rows[at]} of {origin.label}"
        rest = frame[:at] if index else frame[1:]
        numbers = [(abs(x), rest[name]) for name, x in row.items() if type(x) in (int, float)]
        if labelled := _label(frame, row):
            name, is_sum = labelled
            exceeds = any(x >= 0.99 * abs(float(others.sum())) > 0 for x, others in numbers)
            if is_sum and exceeds and at in (0, end):
                raise _summarises(where, name, row[name])
            return [_queried(where, name, row[name])]
        huge = [x >= others.abs().sum() > 0 for x, others in numbers]
        if index and at >= _TELLING_ROWS and 2 * sum(huge) > len(huge):
            message = f"{where} may be the sum of the rows above it, but is read as data."
            return [Finding("totals_row", message, "If it is a row of totals, delete it.")]
    return sums_within(frame, origin)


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
