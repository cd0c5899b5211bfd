"""The clusters that a user gives: a column's name, or a value for each row."""

from typing import Any

import numpy as np

from betahat.core.arrays import Ints
from betahat.core.errors import OptionError
from betahat.data.columns import Level, as_labels, sorted_levels
from betahat.data.opening import open_source
from betahat.data.source import Source, require_rows


def given_labels(
    source: Source, labels: Any, *, named: bool
) -> tuple[str | None, Ints, tuple[Level, ...]]:
    """The column's name if any, each row's cluster from 1 or else 0, and the clusters' labels.

    `named` says that the labels may be a column of the source.
    """
    require_rows(source)
    n, name = source.n_rows, source.resolve(labels) if named and isinstance(labels, str) else None
    if name is None:
        if isinstance(labels, str) or not np.iterable(labels):
            raise OptionError(
                f"The labels must be a cluster for each row{', or the name of a column' * named}, "
                f"but they are of type {type(labels).__name__}."
            )
        source = open_source({"labels": source.aligned(labels, "labels")})
        if source.n_rows != n:
            raise OptionError(
                f"There are {source.n_rows:,} labels for {n:,} rows. Give one for each row, with a "
                "missing value for a row that has no cluster."
            )
    column = as_labels(source.take([name or "labels"], np.arange(n)).columns[name or "labels"])
    present = [column.levels[i] for i in np.flatnonzero(column.counts())]
    levels = tuple(present) if column.declared else sorted_levels(present)
    position = {level: i for i, level in enumerate(levels, 1)}
    members = column.spread(np.array([position.get(x, 0) for x in column.levels], int), 0)
    if all(isinstance(x, float) and x.is_integer() and abs(x) < 2**53 for x in levels):
        levels = tuple(map(int, levels))
    return name, members, levels
