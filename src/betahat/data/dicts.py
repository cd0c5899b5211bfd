"""A dict of columns as a frame of its own, which shares no memory with the user's arrays."""

import math
import sys
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from betahat.core.errors import DataError
from betahat.data.columns import unusable


def _from_pandas(name: str, values: Any) -> pl.Series:
    import pandas as pd

    series: Any = pd.Series(values)
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = pl.Enum([str(level) for level in series.cat.categories])
        codes = pl.Series(name, series.cat.codes.to_numpy()).replace(-1, None)
        return levels.categories.gather(codes).cast(levels).alias(name)
    if isinstance(series.array, pd.arrays.ArrowExtensionArray):
        return pl.Series(name, series.array.__arrow_array__())
    if isinstance(series.dtype, np.dtype) and series.dtype != object:
        return _series(name, series.to_numpy())
    column = _series(name, series.to_numpy(object, na_value=None).tolist())
    if isinstance(series.dtype, pd.StringDtype):
        return column.cast(pl.String)
    held = getattr(series.dtype, "numpy_dtype", None)
    return column if held is None else column.cast(pl.Series(np.empty(0, held)).dtype)


def _is_missing(cell: object) -> bool:
    return (
        math.isnan(cell)
        if isinstance(cell, float)
        else type(cell).__name__ in ("NAType", "NaTType")
    )


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if "pandas" in sys.modules and type(values).__module__.startswith("pandas"):
        return _from_pandas(name, values if np.ndim(values) else [values])
    if isinstance(values, np.ndarray):
        if values.ndim > 1:
            raise unusable(name, "two-dimensional")
        if values.dtype.kind in "Mm":
            unit = "ns" if np.datetime_data(values.dtype)[0] == "ns" else "us"
            return pl.Series(name, values.astype(f"{values.dtype.kind}8[{unit}]").reshape(-1))
        if values.dtype.kind in "fiub" and not np.ma.is_masked(values):
            return pl.Series(name, np.array(values, ndmin=1))
        values = values.tolist()
    if isinstance(values, Mapping | set | frozenset):
        raise unusable(name, "unordered")
    if isinstance(values, str) or not np.iterable(values):
        values = [values]
    cells = list(values)
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {float}:
        return pl.Series(name, cells, pl.Float64).fill_nan(None)
    if kinds not in ({str}, {int}, {bool}):
        cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
        cells = [None if _is_missing(cell) else cell for cell in cells]
    if np.ndarray in kinds:
        # From arrays polars would make a type of one length, which other rows need not share.
        cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
    return pl.Series(name, cells, strict=False)


def frame_of(columns: Mapping[Any, Any]) -> pl.DataFrame:
    """A frame from lists, arrays or series. A single value is repeated for every row."""
    indexed = {key: values.index for key, values in columns.items() if hasattr(values, "iloc")}
    for (one, index), (other, following) in pairwise(indexed.items()):
        if not index.equals(following):
            raise DataError(
                f"The series '{one}' and '{other}' have different indexes, so it is unclear which "
                "values share a row. Make a pandas frame of them first."
            )
    series = {}
    for key, values in columns.items():
        try:
            series[key] = _series(str(key), values)
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            raise unusable(str(key), "mixed or unknown") from None
    single = {
        key for key, values in columns.items() if isinstance(values, str) or not np.iterable(values)
    }
    lengths = {len(column): key for key, column in reversed(series.items()) if key not in single}
    if len(lengths) > 1:
        (one, first), (other, second), *_ = sorted(lengths.items(), reverse=True)
        raise DataError(
            f"Column '{first}' has {one:,} values but column '{second}' has {other:,}. "
            "Give every column the same length."
        )
    n_rows = next(iter(lengths), 1)
    return pl.DataFrame(
        [c.new_from_index(0, n_rows) if key in single else c for key, c in series.items()]
    )
