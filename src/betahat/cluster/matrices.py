"""The numbers of a table, an array or a sparse matrix, a few thousand complete rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from betahat.cluster.colouring import numeric_columns
from betahat.cluster.screening import expect_columns
from betahat.core.arrays import Array, Floats, Ints
from betahat.core.errors import DataError, OptionError, listed, quoted
from betahat.core.values import Finding
from betahat.data.columns import Block
from betahat.data.selection import Names, chosen
from betahat.data.source import Source, T, block_size, run, scattered
from betahat.data.wide import float_matrix, narrowed
from betahat.formula.evaluation import numeric
from betahat.formula.syntax import Name

# Up to this many columns, the rows are folded into cross-products and every component is found.
NARROW = 1_000
_MOST_NAMES_WRITTEN = 30
_ROWS, _CELLS_IN_CACHE, _MOST_CELLS = 2_048, 2**17, 2**22


@dataclass(frozen=True)
class Piece:
    """`x` has a row for each column, less its shift, and a column for each complete row.

    `rows` has their positions, and `gaps` counts each column's missing values in the other rows.
    """

    x: Floats
    sums: Floats
    rows: Ints | slice
    gaps: Ints


# The next piece overwrites the last.
Work: TypeAlias = Callable[[Iterator[Piece]], T]


def _piece(x: Floats, start: int, names: Sequence[str]) -> Piece:
    size = x.shape[1]
    with np.errstate(all="ignore"):
        sums = x @ np.ones(size)
    if np.isfinite(sums).all():
        return Piece(x, sums, slice(start, start + size), np.zeros(len(x), np.intp))
    holed = np.flatnonzero(~np.isfinite(sums))
    gaps, absent = np.zeros(len(x), np.intp), np.isnan(x[holed])
    gaps[holed], kept = absent.sum(axis=1), np.flatnonzero(~absent.any(axis=0))
    x = x.take(kept, axis=1)
    for j, i in np.argwhere(np.isinf(x[holed]))[:1]:
        raise _not_finite(names[holed[j]], x[holed[j], i], start + kept[i])
    with np.errstate(all="ignore"):
        return Piece(x, x @ np.ones(kept.size), start + kept, gaps)


def _not_finite(name: str, value: float, row: int) -> DataError:
    return DataError(
        f"Column '{name}' has the value {value} in row {row + 1}, and only finite numbers can be "
        "analysed. Fix the cell, or leave out the row."
    )


def _step(size: int, width: int) -> int:
    return max(1, min(size, max(_ROWS, _CELLS_IN_CACHE // width), _MOST_CELLS // width))


def columns_in(block: Block) -> list[Array]:
    return [
        x if isinstance(x, np.ndarray) and x.dtype.kind in "fiu" else _converted(name, block)
        for name, x in block.columns.items()
    ]


def _converted(name: str, block: Block) -> Floats:
    return numeric(Name(name).text, block.columns[name], block)


@dataclass(frozen=True)
class Tabular:
    """Columns of a table, which need not fit in memory."""

    names: tuple[str, ...]
    source: Source

    @property
    def n_rows(self) -> int:
        return self.source.n_rows

    def sample(self, count: int) -> Floats:
        block = self.source.take(self.names, scattered(self.n_rows, count))
        try:
            return np.array(columns_in(block), float)
        except DataError:
            # The pass over all the rows meets the same text, and knows its row.
            return np.zeros((len(self.names), 1))

    def map(self, shift: Floats, work: Work[T]) -> Iterator[T]:
        return self.source.map(self.names, self._on_block(shift, work))

    def fold(self, shift: Floats, work: Work[T], merge: Callable[[T, T], T]) -> T:
        return self.source.fold(self.names, self._on_block(shift, work), merge)

    def _on_block(self, shift: Floats, work: Work[T]) -> Callable[[Block], T]:
        names = self.names

        def pieces(block: Block) -> Iterator[Piece]:
            columns, step = columns_in(block), _step(block.size, len(names))
            buffer = np.empty((len(names), step))
            for start in range(0, block.size, step):
                x = buffer[:, : min(step, block.size - start)]
                for own, column, middle in zip(x, columns, shift, strict=True):
                    np.subtract(column[start : start + step], middle, out=own)
                yield _piece(x, block.start + start, names)

        return lambda block: work(pieces(block))


@dataclass(frozen=True)
class Dense:
    """A NumPy array, which is used in place."""

    names: tuple[str, ...]
    x: Array

    @property
    def n_rows(self) -> int:
        return len(self.x)

    def sample(self, count: int) -> Floats:
        return np.array(self.x[scattered(self.n_rows, count)].T, float)

    def map(self, shift: Floats, work: Work[T]) -> Iterator[T]:
        n, width = self.x.shape

        def pieces(block: Block) -> Iterator[Piece]:
            rows, step = self.x[block.start :][: block.size], _step(block.size, width)
            buffer = np.empty_like(rows[:step], float)
            for start in range(0, block.size, step):
                x = np.subtract(rows[start : start + step], shift, out=buffer[: block.size - start])
                yield _piece(x.T, block.start + start, self.names)

        size = block_size(n, width)
        blocks = (Block(start, min(size, n - start), {}) for start in range(0, n, size))
        return run(lambda block: work(pieces(block)), blocks, n, width)

    def fold(self, shift: Floats, work: Work[T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, self.map(shift, work))


@dataclass(frozen=True)
class Sparse:
    """`x` is a SciPy CSR array of finite floats, in which no cell occurs twice."""

    names: tuple[str, ...]
    x: Any

    @property
    def n_rows(self) -> int:
        return int(self.x.shape[0])


Numbers: TypeAlias = Tabular | Dense | Sparse


def open_table(
    source: Source, columns: Names, by: str | None
) -> tuple[Tabular | Dense, list[Finding]]:
    """The named columns, or else those that suit, and what choosing them showed."""
    expect_columns(source, columns, by)
    wide = source.in_memory and source.n_rows and len(source.names) > NARROW
    floats, x = float_matrix(source) if wide else ([], np.empty((0, 0)))
    # Screening would pass a column of fractions with no gaps, and it is slow on thousands.
    with np.errstate(all="ignore"):
        plain = np.isfinite(x.sum(axis=0)) & (x[:8] != np.rint(x[:8])).any(axis=0)
    sure = {floats[j] for j in np.flatnonzero(plain).tolist()} - {by, *source.origin.problems}
    names = chosen(source, columns)
    if len(sure.intersection(names)) <= NARROW:
        screened = numeric_columns(source, None if columns is None else names, by)
        return Tabular(tuple(screened.numeric), source), screened.findings
    sure.remove(next(name for name in names if name in sure))
    rest = [name for name in names if name not in sure]
    screened = numeric_columns(narrowed(source, rest), None if columns is None else rest, by)
    sure.update(screened.numeric)
    used, position = tuple(filter(sure.__contains__, names)), {x: j for j, x in enumerate(floats)}
    if not all(map(position.__contains__, screened.numeric)):
        return Tabular(used, source), screened.findings
    x = x if list(used) == floats else x[:, [position[name] for name in used]]
    return Dense(used, x), screened.findings


def is_matrix(data: object) -> bool:
    return isinstance(data, np.ndarray) or type(data).__module__.startswith("scipy.sparse")


def _names(columns: Names, width: int) -> tuple[str, ...]:
    if columns is None:
        return tuple(f"V{j}" for j in range(1, width + 1))
    single = isinstance(columns, str) or not np.iterable(columns)
    names = (str(columns),) if single else tuple(map(str, columns))
    if not len(set(names)) == len(names) == width:
        raise OptionError(
            f"The option columns gives names to a matrix's columns, so it needs {width:,} "
            f"different ones, but it has {len(set(names)):,}: {listed(names)}."
        )
    return names


def open_matrix(data: Any, columns: Names) -> Dense | Sparse:
    """`columns` are the names of all its columns, by default V1, V2 and so on."""
    if data.ndim != 2 or data.dtype.kind not in "fiub":
        raise DataError(
            "A matrix must hold real numbers in two dimensions, but this one has the shape "
            f"{data.shape} and the type {data.dtype}. Reshape it, or give a table."
        )
    names = _names(columns, data.shape[1])
    if isinstance(data, np.ma.MaskedArray):
        return Dense(names, np.where(np.ma.getmaskarray(data), np.nan, data.data))
    if isinstance(data, np.ndarray):
        return Dense(names, np.asarray(data))
    from scipy.sparse import csr_array

    x = csr_array(data, dtype=np.float64)
    if not x.has_canonical_format:
        x = x.copy()
        x.sum_duplicates()
    for at in np.flatnonzero(~np.isfinite(x.data))[:1]:
        row = int(np.searchsorted(x.indptr, at, "right")) - 1
        raise _not_finite(names[x.indices[at]], x.data[at], row)
    return Sparse(names, x)


def product(numbers: Numbers, centre: Floats, weights: Floats) -> Floats:
    """(X - centre) times the weights, with NaN in a row that lacks a value."""
    if isinstance(numbers, Sparse):
        return np.asarray(numbers.x @ weights - centre @ weights)

    def multiply(pieces: Iterator[Piece]) -> list[tuple[Ints | slice, Floats]]:
        return [(piece.rows, piece.x.T @ weights) for piece in pieces]

    whole = np.full((numbers.n_rows, weights.shape[1]), np.nan)
    for parts in numbers.map(centre, multiply) if numbers.n_rows else ():
        for rows, values in parts:
            whole[rows] = values
    return whole


def require_width(matrix: Any, names: Sequence[str]) -> None:
    if matrix.ndim == 2 and matrix.shape[1] != len(names):
        raise DataError(
            f"The matrix has {matrix.shape[1]:,} columns, but the analysis was of {len(names):,}: "
            f"{quoted(names)}. Give those, in that order."
        )


def written_names(columns: Names) -> Any:
    """A matrix's names for a call. As an array, a whole vocabulary is written as the option."""
    names = None if columns is None else [columns] if isinstance(columns, str) else [*columns]
    return np.empty(0) if len(names or ()) > _MOST_NAMES_WRITTEN else names
