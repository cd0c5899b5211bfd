"""scikit-learn's X as a source. Its columns are known by position, as scikit-learn knows them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array

from betahat.core.arrays import Array
from betahat.core.errors import DataError
from betahat.core.memory import require_memory
from betahat.core.threads import in_threads
from betahat.core.values import Columns
from betahat.data.columns import Block, Column, Labels, composed, truth
from betahat.data.memory import MemorySource, adapter
from betahat.data.opening import as_frame, frame_beside, open_source
from betahat.data.source import THREADED_CELLS, Source, T
from betahat.data.subset import Held
from betahat.formula.values import missing
from betahat.sklearn.errors import DataTypeError, as_data_errors

_CELLS_IN_CACHE, _LEAST_ROWS = 2**17, 64


def _is_frame(X: Any) -> bool:
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(X).__mro__}
    return bool(kinds & {("pandas", "DataFrame"), ("polars", "DataFrame")})


def checked(X: Any, estimator: object, *, least: int) -> Any:
    """X as a frame, a sparse matrix or an array, with a column and at `least` so many rows."""
    if _is_frame(X) and X.shape[0] >= least and X.shape[1]:
        return X
    with as_data_errors():
        if isinstance(X, list | tuple):
            # NumPy would turn the numbers in rows that also have text into text.
            cells = np.asarray(X)
            X = np.asarray(X, object) if cells.dtype.kind == "U" else cells
        if isinstance(X, np.ma.MaskedArray) and X.mask.any():
            X = np.ma.filled(X.astype(float if X.dtype.kind in "fiub" else object), np.nan)
        return check_array(
            np.empty(X.shape) if _is_frame(X) else X,
            accept_sparse="csr",
            dtype=None,
            ensure_all_finite=False,
            ensure_min_samples=least,
            estimator=estimator,
            input_name="X",
        )


def unused_name(name: str, taken: Iterable[str]) -> str:
    """The name, with dots in front until it is like no other. A formula ignores letter case."""
    folded = {other.casefold() for other in taken}
    while name.casefold() in folded:
        name = f".{name}"
    return name


def column_names(given: Sequence[str]) -> tuple[str, ...]:
    """Names for a formula. A column that has none is x0, x1 and so on, as in scikit-learn."""
    named = [composed(name) for name in given if name]
    return tuple(composed(name) or unused_name(f"x{j}", named) for j, name in enumerate(given))


def _plain(columns: Mapping[str, Column]) -> Columns:
    return {
        name: np.array(x.levels, object)[x.codes] if isinstance(x, Labels) else x
        for name, x in columns.items()
    }


class _Frame(MemorySource):
    """A frame, with the response and the weights as its `extra` columns."""

    # An estimator cannot tell a fold from a whole table.
    resampled = True

    def frame(self) -> Any:
        if not self._extra:
            return self._frame
        return frame_beside(MemorySource(self._frame, self.library), _plain(self._extra))

    def types(self) -> Sequence[object]:
        return [*super().types(), *map(_type_of, self._extra.values())]


class _Columns(Held):
    """Columns of numbers. They become a frame only for a result's `augment` and the like."""

    resampled = True

    def frame(self) -> Any:
        return as_frame(_plain(self._block.columns), self.library)

    def types(self) -> Sequence[object]:
        return [*map(_type_of, self._block.columns.values())]

    def with_columns(self, columns: Columns) -> Source:
        return MemorySource(self.frame(), self.library).with_columns(columns)


class _RowMajor(_Columns):
    """An array in C order that is read once, and so is turned a block at a time."""

    def __init__(self, X: Array, names: Sequence[str]) -> None:
        super().__init__(Block(0, len(X), dict(zip(names, X.T, strict=True))))
        self.matrix = X

    def map(self, columns: Sequence[str], work: Callable[[Block], T]) -> Iterator[T]:
        def turned(block: Block) -> T:
            rows = _transposed(self.matrix[block.start : block.start + block.size], map)
            own = dict(zip(self.names, rows, strict=True))
            return work(replace(block, columns={name: own[name] for name in columns}))

        return super().map(columns, turned)


def _type_of(column: Column) -> object:
    if isinstance(column, Labels):
        return "bool" if column.logical else "categorical"
    return column.dtype


def _dense(X: Any) -> Array:
    """A sparse matrix with all its zeros, each column in one stretch of memory."""
    rows, columns = X.shape
    work = f"A dense copy of the sparse matrix of {rows:,} rows and {columns:,} columns"
    require_memory(work, 8 * rows * columns, "Reduce its columns first, with PCA for example.")
    return np.asarray(X.astype(float, copy=False).toarray(order="F"))


def _transposed(X: Array, each: Callable[..., Iterable[None]]) -> Array:
    """A copy with a row for each column. Every pass over strided columns would cost as much."""
    if X.flags.f_contiguous:
        return X.T.copy()
    columns, step = (
        np.empty(X.shape[::-1], X.dtype),
        max(_LEAST_ROWS, _CELLS_IN_CACHE // X.shape[1]),
    )

    def copy(start: int) -> None:
        columns[:, start : start + step] = X[start : start + step].T

    list(each(copy, range(0, len(X), step)))
    return columns


def _frame_of_cells(X: Array, names: Sequence[str]) -> Any:
    """Each column of an array of objects or of text gets the type that its cells have."""
    columns = {
        name: column.tolist() if X.dtype == object else column
        for name, column in zip(names, X.T, strict=True)
    }
    for name, cells in columns.items() if X.dtype == object else ():
        for kind in set(map(type, cells)):
            if issubclass(kind, Mapping | list | tuple | set | complex | np.ndarray):
                raise DataTypeError(
                    "Each cell of the argument must be a string or a number, but column "
                    f"'{name}' of X has one of type {kind.__name__}. Convert it, or leave it out."
                )
    return open_source(columns).frame()


def features_of(
    X: Any, names: Sequence[str], extra: Mapping[str, Column] | None = None, *, keep: bool = False
) -> Source:
    """A `checked` X under these names. To `keep` it, later edits to X must not change it."""
    if issparse(X):
        X, keep = _dense(X), False
    if isinstance(X, np.ndarray) and X.dtype.kind in "fiub":
        X = X.astype(float) if X.dtype.kind == "f" and X.itemsize not in (4, 8) else X
        if not (keep or X.flags.f_contiguous or X.dtype == bool):
            return _RowMajor(X, names)
        rows = _transposed(X, in_threads if X.size >= THREADED_CELLS else map) if keep else X.T
        columns: Iterable[Column] = map(truth, rows) if X.dtype == bool else rows
        own = dict(zip(names, columns, strict=True))
        return _Columns(Block(0, len(X), {**own, **(extra or {})}))
    frame = X if _is_frame(X) else _frame_of_cells(X, names)
    library: Any = "pandas" if hasattr(frame, "iloc") else "polars"
    if list(frame.columns) != list(names):
        frame = adapter(library).snapshot(frame)[0]
        frame.columns = list(names)
    return _Frame(frame, library, extra=extra)


def require_complete(source: Source, names: Sequence[str]) -> None:
    """Refuse a missing value. The functions would leave its row out, which an estimator cannot."""

    def look(block: Block) -> None:
        for name, x in block.columns.items():
            if isinstance(x, Labels):
                holed = x.codes.min() < 0
            else:
                holed = x.dtype.kind not in "iu" and np.isnan(x.min())
            if holed:
                raise DataError(
                    f"Column '{name}' of X has a missing value (NaN) in row "
                    f"{block.start + missing(x).argmax() + 1}. Fill it in with an imputer, leave "
                    "out the row, or use a tree, a forest or AdaBoost, which accept gaps."
                )

    if not isinstance(source, _RowMajor) or np.isnan(source.matrix.min()):
        list(source.map(names, look))
