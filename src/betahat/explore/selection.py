"""Which columns a first look covers, what kind each is, and their values in memory."""

import datetime
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from betahat.core.arrays import Array
from betahat.core.errors import DataError, OptionError
from betahat.core.progress import report_share
from betahat.core.threads import in_threads
from betahat.data.columns import Column, Labels, joined
from betahat.data.source import Source, T

# One column's name, or several.
Names: TypeAlias = str | Iterable[str] | None

_CELLS_IN_HAND = 25_000_000
_THREADED_ROWS = 20_000
_TYPE_NAMES = {
    "date": "date|timestamp",
    "duration": "duration|time",
    "logical": "bool",
    "categorical": "str|large_str|categor|enum",
    "numeric": r"u?int\d|float|double|decimal",
}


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


def _declared_kinds(source: Source) -> dict[str, str | None]:
    """Each column's kind by its type's name. Blocks hold dates as numbers, so they cannot tell."""
    lazy: Any = source
    if source.library == "polars":
        types = (source.frame() if source.in_memory else lazy._query).collect_schema().dtypes()
    else:
        types = (source.frame() if source.in_memory else lazy._frame).dtypes.tolist()
    kinds = {
        dtype: next((k for k, x in _TYPE_NAMES.items() if re.match(x, str(dtype), re.I)), None)
        for dtype in set(types)
    }
    return {name: kinds[dtype] for name, dtype in zip(source.names, types, strict=False)}


def _kind_by_values(source: Source, name: str) -> str:
    def kind(column: Column) -> str:
        if isinstance(column, Labels):
            return "logical" if column.logical else "categorical" if column.levels else "numeric"
        return "numeric"

    found = set(source.map([name], lambda block: kind(block.columns[name])))
    if found == {"numeric"} and source.in_memory:
        cells = source.frame()[source.frame().columns[source.names.index(name)]]
        return "date" if any(isinstance(cell, datetime.date) for cell in cells) else "numeric"
    return min(found)


def classified(source: Source, names: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Each column's kind, and for those of kind "unreadable", the reason."""
    declared, kinds, reasons = _declared_kinds(source), {}, {}
    for name in names:
        try:
            if name in source.origin.problems:
                raise DataError(source.origin.problems[name])
            kinds[name] = declared.get(name) or _kind_by_values(source, name)
        except DataError as error:
            kinds[name], reasons[name] = "unreadable", str(error)
    return kinds, reasons


def as_numbers(column: Column) -> Array:
    """A numeric or logical column as numbers. One with no values can arrive as labels."""
    return (
        column.spread(np.array(column.levels, float), np.nan)
        if isinstance(column, Labels)
        else column
    )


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
