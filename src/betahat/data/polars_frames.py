"""polars frames, to and from our columns. Nothing here needs pandas."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from betahat.core.arrays import Array, Bools
from betahat.core.values import Columns
from betahat.data.columns import EXACT_INTEGERS, Column, from_distinct, truth, unusable
from betahat.data.source import TEXTS_IN_HAND, Texts

_LONG = 100_000


def snapshot(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """A frame that edits to `frame` leave alone, and its columns' names."""
    return frame.clone(), frame.columns


def column(series: pl.Series) -> Column:
    dtype = series.dtype
    if dtype == pl.Float64:
        return series.to_numpy()
    if dtype.is_integer() and series.has_nulls() and series.abs().ge(float(EXACT_INTEGERS)).any():
        return column(series.cast(pl.String))
    if dtype.is_numeric() or dtype == pl.Null:
        # With nulls, polars would turn small integers into 32-bit floats.
        native = dtype in (pl.Int64, pl.UInt64, pl.Int32, pl.Int16, pl.Int8, pl.Float32)
        return (series if native and not series.has_nulls() else series.cast(pl.Float64)).to_numpy()
    if dtype == pl.Boolean:
        return truth(series.fill_null(False).to_numpy(), series.is_null().to_numpy())
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        return series.to_numpy()
    if dtype == pl.Time:
        return column(series.cast(pl.Duration))
    if dtype == pl.Categorical:
        # Its codes are shared with other columns, so they are renumbered.
        used = series.unique().drop_nulls().sort()
        own = used.to_physical().to_numpy().astype(np.intp)
        renumbered = np.full(own.max(initial=0) + 2, -1, dtype=np.int32)
        renumbered[own] = np.arange(own.size)
        shared = series.to_physical().fill_null(renumbered.size - 1).to_numpy()
        return from_distinct(series.name, renumbered.take(shared), used.to_list(), declared=False)
    if dtype == pl.String and (few := _few_texts(series)) is not None:
        return few
    if dtype == pl.String:
        series = series.cast(pl.Enum(series.unique().drop_nulls().sort()))
    if not isinstance(series.dtype, pl.Enum):
        raise unusable(series.name, dtype)
    codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    levels = series.dtype.categories.to_list()
    return from_distinct(series.name, codes, levels, declared=dtype == pl.Enum)


def _few_texts(series: pl.Series) -> Column | None:
    """A long column of two or three texts, which comparing finds faster than hashing does."""
    if len(series) < _LONG or len(texts := series[:: len(series) // 200].unique().drop_nulls()) > 3:
        return None
    codes, found = np.full(len(series), -1, np.int8), series.null_count()
    for i, text in enumerate(levels := sorted(texts), 1):
        same = series.eq_missing(text)
        codes += same.to_numpy().view(np.int8) * np.int8(i)
        found += int(same.sum())
    return (
        from_distinct(series.name, codes, levels, declared=False) if found == len(series) else None
    )


def texts(series: pl.Series) -> Iterator[Texts] | None:
    """A column of strings some rows at a time, or None for any other type."""
    starts = range(0, len(series), TEXTS_IN_HAND)
    parts = (series.slice(start, TEXTS_IN_HAND).to_list() for start in starts)
    return parts if series.dtype == pl.String else None


def table(columns: Columns) -> pl.DataFrame:
    """A frame in which NaN has become null, which is what polars treats as missing."""
    return pl.DataFrame([_series(name, values) for name, values in columns.items()])


def _series(name: str, values: object) -> pl.Series:
    if isinstance(values, np.ndarray) and values.dtype.kind == "T":
        return pl.Series(name, values.tolist(), pl.String)
    if isinstance(values, np.ndarray) and values.dtype != object:
        return pl.Series(name, values, nan_to_null=True)
    series = pl.Series(name, list(values), strict=False)  # type: ignore[call-overload]
    return series.fill_nan(None) if series.dtype.is_float() else series


def beside(frame: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """The frame with more columns."""
    return frame.hstack(table(columns))


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames)


def keys(series: pl.Series) -> tuple[Array, Bools]:
    """Hashes of texts, and where they are missing. Two of a billion collide once in 37 tables."""
    return series.hash().to_numpy().view(np.int64), series.is_null().to_numpy()
