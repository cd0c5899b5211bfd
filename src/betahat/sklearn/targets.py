"""scikit-learn's y and sample_weight as columns."""

from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d

from betahat.core.arrays import Array, Floats
from betahat.core.errors import DataError, quoted
from betahat.data.columns import Column, Labels, as_labels, joined
from betahat.data.opening import open_source
from betahat.sklearn.errors import as_data_errors


def _require_length(name: str, shape: tuple[int, ...], n_rows: int) -> None:
    if shape != (n_rows,):
        raise DataError(
            f"X and {name} have inconsistent numbers of samples: X has {n_rows:,} rows, but {name} "
            f"has the shape {shape}. Give one value for each row."
        )


def _numbers(name: str, values: Any, n_rows: int) -> Floats:
    with as_data_errors():
        numbers: Floats = check_array(
            values, dtype=float, copy=True, ensure_2d=False, ensure_min_samples=0, input_name=name
        )
    _require_length(name, numbers.shape, n_rows)
    return numbers


def numbers_of(y: Any, n_rows: int) -> Floats:
    with as_data_errors():
        y = column_or_1d(y, warn=True)
    return _numbers("y", y, n_rows)


def weights_of(sample_weight: Any, n_rows: int) -> Floats:
    single = isinstance(sample_weight, int | float | np.number)
    weights = np.full(n_rows, sample_weight) if single else sample_weight
    return _numbers("sample_weight", weights, n_rows)


def _column(y: Any) -> Column:
    """y with its equal values found by hashing or counting, which is faster than sorting it."""
    if not isinstance(y, np.ndarray):
        source = open_source(y.to_frame("y"))
        return joined(list(source.map(["y"], lambda block: block.columns["y"])))
    if y.dtype.kind in "fiuMm":
        return y
    if y.dtype == bool:
        return y.view(np.uint8)
    cells = y.tolist()
    with as_data_errors():
        distinct = list(dict.fromkeys(cells))
    position = {
        x: -1 if x is None or (isinstance(x, float) and np.isnan(x)) else i
        for i, x in enumerate(distinct)
    }
    return Labels(np.fromiter(map(position.__getitem__, cells), np.intp), tuple(distinct))


def classes_of(y: Any, n_rows: int) -> tuple[Array, Labels]:
    """The classes as scikit-learn orders and types them, and y as a column in that order."""
    if type(y).__name__ != "Series":
        with as_data_errors():
            y = column_or_1d(y, warn=True)
    _require_length("y", y.shape, n_rows)
    with np.errstate(invalid="ignore"):
        found = as_labels(_column(y))
    if found.codes.min() < 0:
        raise DataError(
            f"y has a missing value (NaN) in row {found.codes.argmin() + 1}. Leave out that row."
        )
    examples = np.full(len(found.levels), -1)
    examples[found.codes] = np.arange(n_rows)
    used = examples >= 0
    values = np.asarray(_safe_indexing(y, examples[used]))
    with as_data_errors(), np.errstate(invalid="ignore"):
        kind = type_of_target(values, input_name="y")
        if kind not in ("binary", "multiclass"):
            raise ValueError(
                f"Unknown label type: {kind}. Classes must all be whole numbers or all be text, "
                f"but y has {quoted(values, 5)}. For measurements, use a regressor."
            )
        classes, order = np.unique(values, return_inverse=True)
    places = np.zeros(used.size, np.min_scalar_type(-classes.size))
    places[used] = order
    levels = classes.tolist() if classes.dtype.kind in "fiub" else map(str, classes)
    return classes, Labels(places.take(found.codes), tuple(levels), declared=True)
