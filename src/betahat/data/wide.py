"""Thousands of a frame's columns at once, where going column by column would take most time."""

from collections.abc import Sequence

import numpy as np

from betahat.core.arrays import Array
from betahat.data.memory import MemorySource
from betahat.data.source import Source

_FLOATS = {"pandas": ("float64", "float32"), "polars": ("Float64", "Float32")}


def narrowed(source: Source, names: Sequence[str]) -> Source:
    """Some columns of a source that is in memory."""
    own = dict(zip(source.names, source.frame().columns, strict=False))
    return MemorySource(source.frame()[[own[x] for x in names]], source.library, source.origin)


def float_matrix(source: Source) -> tuple[list[str], Array]:
    """The columns of a source in memory that are plain floats: their names, and their values."""
    frame, types = source.frame(), source.types()
    plain = {x for x in set(types) if str(x) in _FLOATS[source.library]}
    at = [i for i, x in enumerate(types) if x in plain]
    if len(at) < len(types):
        frame = frame.iloc[:, at] if source.library == "pandas" else frame[:, at]
    values = frame.to_numpy() if at else np.empty((source.n_rows, 0))
    return [source.names[i] for i in at], values
