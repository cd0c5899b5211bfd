"""The columns of an analysis without a formula: which, of what kind, and their values."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from betahat.core.arrays import Array
from betahat.core.errors import DataError, OptionError
from betahat.core.progress import report_share
from betahat.core.threads import in_threads
from betahat.data.columns import Column, Labels, days, is_temporal, joined
from betahat.data.source import Source, T

# One column's name, or several.
Names: TypeAlias = str | Iterable[str] | None

_CELLS_IN_HAND = 25_000_000
_THREADED_ROWS = 20_000


def chosen(source: Source, columns: Names) -> list[str]:
    """The columns asked for, as the data spells them; by default all."""
    if not source.names:
        raise DataError("The data has no columns, so there is nothing to analyse.")
    if columns is None:
        return list(source.names)
    names = list(columns) if isinstance(columns, Iterable) else []
    names = [columns] if isinstance(columns, str) else names
    if not names or not all(isinstance(name, str | int) for name in names):
        raise OptionError(
            f"The option columns must be a list of column names, but it is {columns!r}."
        )
    return list(dict.fromkeys(source.resolve(str(name)) for name in names))


def _kind_by_values(source: Source, name: str) -> str:
    def kind(column: Column) -> str:
        if isinstance(column, Labels):
            return "logical" if column.logical else "categorical" if column.levels else "numeric"
        return "date" if column.dtype.kind == "M" else "numeric"

    return min(source.map([name], lambda block: kind(block.columns[name])))


def classified(source: Source, names: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Each column's kind, and for those of kind "unreadable", the reason."""
    declared, kinds, reasons = source.kinds(), {}, {}
    for name in names:
        try:
            if name in source.origin.problems:
                raise DataError(source.origin.problems[name])
            kinds[name] = declared.get(name) or _kind_by_values(source, name)
        except DataError as error:
            kinds[name], reasons[name] = "unreadable", str(error)
    return kinds, reasons


def as_numbers(column: Column) -> Array:
    """Any column but text as numbers. One with no values can arrive as labels."""
    if isinstance(column, Labels):
        return column.spread(np.array(column.levels, float), np.nan)
    return days(column) if is_temporal(column) else column


def each_column(
    source: Source, names: Sequence[str], work: Callable[[str, Column], T]
) -> Iterator[T]:
    """Apply `work` to each whole column, a copy that it may change.

    Ranks and exact quartiles need a column at once. Data that is read in batches is read again
    for every few columns, so that memory holds no more than those.
    """
    step = max(1, len(names) if source.in_memory else _CELLS_IN_HAND // source.n_rows)
    each = in_threads if source.n_rows > _THREADED_ROWS else map
    for start in range(0, len(names), step):
        batch = names[start : start + step]
        parts = list(source.map(batch, lambda block: block.columns))
        columns = ((name, [part[name] for part in parts]) for name in batch)
        for done, outcome in enumerate(each(lambda x: work(x[0], joined(x[1])), columns), start):
            report_share((done + 1) / len(names))
            yield outcome
