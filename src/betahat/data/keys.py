"""A column of identifiers as numbers that are equal where the identifiers are."""

import numpy as np

from betahat.core.arrays import Array, Bools
from betahat.data.columns import Labels, joined
from betahat.data.memory import MemorySource, adapter
from betahat.data.source import Source


def keys_of(source: Source, name: str) -> tuple[Array, Bools | None]:
    """Each row's key, and which rows lack one if any can. Texts never become Python objects."""
    if isinstance(source, MemorySource) and source.kinds().get(name) == "categorical":
        keys: tuple[Array, Bools] = adapter(source.library).keys(source.series(name))
        return keys
    if isinstance(source, MemorySource) and source.kinds().get(name) == "numeric":
        column = adapter(source.library).column(source.series(name))
    else:
        column = joined(list(source.map([name], lambda block: block.columns[name])))
    if isinstance(column, Labels):
        # Two levels can be one text, with its accents composed differently.
        distinct = {level: i for i, level in enumerate(column.levels)}
        codes = column.spread([distinct[level] for level in column.levels], -1)
        return codes, codes < 0
    return column, None if column.dtype.kind in "iu" else np.isnan(column)
