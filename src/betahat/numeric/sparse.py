"""Arithmetic on the rows of sparse matrices. A row's cells may be in any order."""

import numpy as np

from betahat.core.arrays import Array, Csr, Floats, Ints


def from_rows(values: Array, columns: Ints, starts: Ints, width: int) -> Csr:
    from scipy.sparse import csr_array

    kind = np.int32 if max(values.size, width) < 2**31 else np.int64
    parts = values, columns.astype(kind, copy=False), starts.astype(kind, copy=False)
    return csr_array(parts, (starts.size - 1, width))


def with_values(matrix: Csr, values: Array) -> Csr:
    """Other values in the same cells. The two matrices share their arrays of positions."""
    return from_rows(values, matrix.indices, matrix.indptr, matrix.shape[1])


def pattern(matrix: Csr) -> Csr:
    """1 in each of the cells."""
    return with_values(matrix, np.ones(matrix.nnz))


def row_sizes(matrix: Csr) -> Ints:
    return np.asarray(np.diff(matrix.indptr))


def per_cell(matrix: Csr, per_row: Array) -> Array:
    """Each row's value, for each of its cells."""
    return per_row.repeat(row_sizes(matrix))


def by_row(matrix: Csr, values: Array, combine: np.ufunc = np.add) -> Floats:
    """Each row's total of a value for each cell, or 0 if it has none."""
    totals, filled = np.zeros(matrix.shape[0]), np.flatnonzero(row_sizes(matrix))
    totals[filled] = combine.reduceat(values, matrix.indptr[filled])
    return totals


def column_sizes(matrix: Csr) -> Ints:
    """The cells in each column, counted in pieces since bincount copies its input."""
    sizes, step = np.zeros(matrix.shape[1], np.int64), max(1 << 20, 4 * matrix.shape[1])
    for start in range(0, matrix.nnz, step):
        sizes += np.bincount(matrix.indices[start : start + step], minlength=sizes.size)
    return sizes


def row_squares(matrix: Csr) -> Floats:
    return by_row(matrix, np.square(matrix.data, dtype=float))


def unit_rows(matrix: Csr) -> Csr:
    """Each row divided by its length. A row of zeros stays so."""
    lengths = np.sqrt(row_squares(matrix))
    divisors = per_cell(matrix, np.where(lengths > 0, lengths, 1))
    return with_values(matrix, np.divide(matrix.data, divisors, out=divisors))


def moved(matrix: Csr, places: Ints, width: int) -> Csr:
    """The matrix with each column at a new place, and without those whose place is -1."""
    columns = places.astype(np.int32)[matrix.indices]
    if places.min(initial=0) >= 0:
        return from_rows(matrix.data, columns, matrix.indptr, width)
    kept = np.flatnonzero(columns >= 0)
    return from_rows(matrix.data[kept], columns[kept], kept.searchsorted(matrix.indptr), width)


def largest_cells(matrix: Csr, count: int) -> tuple[Ints, Ints, Ints, Floats]:
    """The row, rank from 1, column and value of each row's largest cells that are above 0."""
    rows = per_cell(matrix, np.arange(matrix.shape[0]))
    order = np.lexsort((matrix.indices, -matrix.data, rows))
    ranks = np.arange(1, rows.size + 1) - matrix.indptr[rows]
    kept = (ranks <= count) & (matrix.data[order] > 0)
    return rows[kept], ranks[kept], matrix.indices[order[kept]], matrix.data[order[kept]]


def group_means(matrix: Csr, groups: Ints, count: int) -> Csr:
    """The mean row of each group. A row in group -1 is in none."""
    from scipy.sparse import csr_array

    rows = np.flatnonzero(groups >= 0)
    shares = 1 / np.bincount(groups[rows], minlength=count)[groups[rows]]
    return csr_array((shares, (groups[rows], rows)), (count, groups.size)) @ matrix


def stacked(parts: list[Csr]) -> Csr:
    """The rows of several matrices, with their cells in the same order."""
    starts = np.concatenate([[0], *map(row_sizes, parts)]).cumsum()
    values, columns = (
        np.concatenate([getattr(x, name) for x in parts]) for name in ("data", "indices")
    )
    return from_rows(values, columns, starts, parts[0].shape[1])
