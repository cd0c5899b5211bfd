"""pandas frames, to and from our columns. Nothing here needs pyarrow."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from betahat.core.arrays import Array, Bools
from betahat.core.errors import DataError
from betahat.core.values import Columns
from betahat.data.columns import (
    EXACT_INTEGERS,
    Column,
    Labels,
    as_labels,
    from_distinct,
    truth,
    unusable,
)
from betahat.data.source import TEXTS_IN_HAND, Texts

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def snapshot(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[Any]]:
    """A frame that edits to `frame` leave alone, and its columns' names."""
    return frame.copy(deep=not _COPIES_ON_WRITE), frame.columns.tolist()


def column(series: "pd.Series[Any]", *, declared: bool = True) -> Column:
    """Convert a column. With `declared` off, the order of categories is not the user's."""
    dtype, name = series.dtype, str(series.name)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        return series.to_numpy()
    if isinstance(dtype, pd.CategoricalDtype):
        codes, levels = series.cat.codes.to_numpy(), dtype.categories.tolist()
        labels = from_distinct(name, codes, levels, declared=True)
        return replace(as_labels(labels), declared=declared)
    if dtype.kind == "b":
        return truth(series.to_numpy(bool, na_value=False), series.isna().to_numpy())
    if dtype.kind in "fiu":
        if dtype.kind != "f" and not series.hasnans:
            return series.to_numpy(f"{dtype.kind}8")
        numbers = series.to_numpy(float, na_value=np.nan)
        if (
            dtype.kind == "f"
            or np.fmax.reduce(np.abs(numbers)) < EXACT_INTEGERS
            or series.isna().all()
        ):
            return numbers
        codes, distinct = pd.factorize(series)
        return Labels(codes, tuple(distinct.tolist()))
    if dtype.kind == "M":
        return series.to_numpy("datetime64[us]", na_value=np.datetime64("NaT", "us"))
    if dtype.kind == "m":
        return series.to_numpy("timedelta64[us]", na_value=np.timedelta64("NaT", "us"))
    try:
        positions, values = pd.factorize(series)
    except (TypeError, NotImplementedError):
        raise unusable(name, "nested") from None
    return from_distinct(name, positions, values.tolist(), declared=False)


def texts(series: "pd.Series[Any]") -> Iterator[Texts] | None:
    """A column of strings some rows at a time, or None for any other type."""
    starts = range(0, len(series), TEXTS_IN_HAND)
    parts: Any = (series.iloc[start : start + TEXTS_IN_HAND] for start in starts)
    strings = pd.api.types.infer_dtype(series) == "string"
    return (part.to_numpy(object, na_value=None).tolist() for part in parts) if strings else None


def table(columns: Columns) -> pd.DataFrame:
    texts = {
        name: x for name, x in columns.items() if isinstance(x, np.ndarray) and x.dtype.kind == "T"
    }
    return pd.DataFrame({**columns, **{name: np.array(x, object) for name, x in texts.items()}})


def aligned(values: "pd.Series[Any]", frame: pd.DataFrame, name: str) -> "pd.Series[Any]":
    """A series in the order of the frame's rows, matched by their labels as pandas would."""
    if values.index.equals(frame.index):
        return values
    if not (values.index.is_unique and frame.index.isin(values.index).all()):
        raise DataError(
            f"The index of the series given as {name} does not match the data's. Put it in the "
            "data as a column, or pass its to_numpy() to match the rows by position."
        )
    return values.reindex(frame.index)


def beside(frame: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """The frame with more columns, under its own index."""
    return pd.concat([frame, table(columns).set_axis(frame.index)], axis=1)


def stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """An empty frame has no say in the columns' types."""
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1])


def keys(series: "pd.Series[Any]") -> tuple[Array, Bools]:
    """A number for each text, and where they are missing."""
    codes = pd.factorize(series)[0]
    return codes, codes < 0
