"""A few thousand rows of a model matrix, small enough to stay in the processor's cache."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats, Ints, sums_by

_FEW_ROWS, _PIECE = 34, 500


@dataclass(frozen=True)
class Sparse:
    """Columns with at most one non-zero entry in each row, such as the dummies of a factor.

    A row's entry is in column `start + code - 1`, and a code of 0 means none. Its value is 1
    where `values` is None.
    """

    start: int
    width: int
    codes: Ints
    values: Floats | None

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.width)

    def weighted(self, weights: Floats | None) -> Floats | None:
        if weights is None or self.values is None:
            return self.values if weights is None else weights
        return self.values * weights

    def sums(self, weights: Floats | None) -> Floats:
        return sums_by(self.codes, self.weighted(weights), self.width + 1)[1:]


@dataclass(frozen=True)
class Matrix:
    """X, with `width` columns. Row i of `dense` is column `places[i]`; the rest are `sparse`.

    `constant` says that the first column is all ones.
    """

    width: int
    dense: Floats
    places: Ints
    sparse: Sequence[Sparse]
    constant: bool

    @property
    def size(self) -> int:
        return int(self.dense.shape[1])

    def times(self, beta: Floats) -> Floats:
        """(X beta)', for a vector or a matrix of coefficients."""
        if not self.sparse:
            return beta.T @ self.dense
        if beta.ndim > 1 and beta.shape[1] > 4 and self.width <= 32 * len(self.sparse) + 32:
            return beta.T @ self.toarray()
        product = beta[self.places].T @ self.dense
        for part in self.sparse:
            table = np.zeros((*beta.shape[1:], part.width + 1))
            table[..., 1:] = beta[part.span].T
            entries = table.take(part.codes, axis=-1)
            product += entries if part.values is None else entries * part.values
        return product

    def dot(self, values: Floats) -> Floats:
        """X' values, where `values` is one vector or has a vector in each row."""
        if not self.sparse:
            return self.dense @ values.T
        product = np.empty((self.width, *values.shape[:-1]))
        product[self.places] = self.dense @ values.T
        for part in self.sparse:
            sums = part.sums(values) if values.ndim == 1 else [part.sums(v) for v in values]
            product[part.span] = np.transpose(sums)
        return product

    def gram(self, weights: Floats | None = None, beside: Floats | None = None) -> Floats:
        """A'WA, where A is X and then the rows of `beside`. Weights must not be negative."""
        count = len(self.dense)
        beside = np.empty((0, self.size)) if beside is None else np.atleast_2d(beside)
        roots = 1.0 if weights is None else np.sqrt(weights)
        # The sparse product reads one row of the data at a time.
        scaled = np.empty((count + len(beside), self.size), order="F" if self.sparse else "C")
        if self.sparse:
            scaled[:count] = self.dense if weights is None else self.dense * roots
        else:
            np.multiply(self.dense, roots, out=scaled[:count])
        np.multiply(beside, roots, out=scaled[count:])
        inner = row_products(scaled)
        if not self.sparse:
            return inner
        width = self.width + len(beside)
        places = np.append(self.places, np.arange(self.width, width))
        gram = np.zeros((width, width))
        gram[places[:, None], places] = inner
        cross = self._sparse_times(roots, scaled, width)
        gram[:, places] += cross
        gram[places] += cross.T
        for i, part in enumerate(self.sparse):
            own = part.weighted(weights)
            # A dummy's square is itself, so its product with the constant gives the diagonal.
            known = self.constant and part.values is None
            np.fill_diagonal(
                gram[part.span, part.span], cross[part.span, 0] if known else part.sums(own)
            )
            for other in self.sparse[:i]:
                shape = (part.width + 1, other.width + 1)
                cells = part.codes * shape[1] + other.codes
                table = np.bincount(cells, other.weighted(own), shape[0] * shape[1]).reshape(shape)
                gram[part.span, other.span] = table[1:, 1:]
                gram[other.span, part.span] = table[1:, 1:].T
        return gram

    def _sparse_times(self, roots: Floats | float, scaled: Floats, width: int) -> Floats:
        """The products of the sparse columns with the rows of `scaled`; zero for other columns."""
        from scipy.sparse import csc_array

        count = len(self.sparse)
        places, entries = np.empty((self.size, count), np.int32), np.empty((self.size, count))
        for i, part in enumerate(self.sparse):
            # Each part has a row of its own for code 0.
            np.add(part.codes, part.start + i, out=places[:, i], casting="unsafe")
            entries[:, i] = roots if part.values is None else roots * part.values
        starts = np.arange(0, places.size + 1, count, dtype=np.int32)
        columns = csc_array((entries.ravel(), places.ravel(), starts), (width + count, self.size))
        unused = [part.start + i for i, part in enumerate(self.sparse)]
        return np.delete(columns @ scaled.T, unused, axis=0)

    def grouped_sums(self, groups: Ints, count: int, weights: Floats) -> Floats:
        """The weighted sum of the rows in each of `count` groups."""
        from scipy.sparse import csc_array

        sums = np.empty((count, self.width))
        adder = csc_array((weights, groups, np.arange(self.size + 1)), (count, self.size))
        sums[:, self.places] = adder @ self.dense.T
        for part in self.sparse:
            cells, total = groups * (part.width + 1) + part.codes, count * (part.width + 1)
            table = np.bincount(cells, part.weighted(weights), total)
            sums[:, part.span] = table.reshape(count, -1)[:, 1:]
        return sums

    def whitened_gram(self, weights: Floats | None, basis: Floats) -> Floats:
        """B'X'WXB for the matrix B in `basis`."""
        whitened = self.times(basis)
        return row_products(whitened if weights is None else whitened * np.sqrt(weights))

    def toarray(self) -> Floats:
        """X', with a row for each column."""
        if not self.sparse:
            return self.dense
        # A code of 0 lands in the row before its part, which is cleared and filled later.
        full = np.zeros((self.width + 1, self.size))
        for part in reversed(self.sparse):
            cells = (part.codes + part.start) * self.size + np.arange(self.size)
            full.reshape(-1)[cells] = 1 if part.values is None else part.values
            full[part.start] = 0
        full[self.places + 1] = self.dense
        return full[1:]

    def squared_norms(self, form: "QuadraticForm") -> Floats:
        """x'Vx for each row x."""
        if not self.sparse:
            product = self.times(form.root)
            return np.asarray(np.einsum("ij,ij->j", product, product))
        mixed, among_sparse = form.split(self.places)
        product = self.dense.T @ mixed[self.places + 1]
        norms = np.zeros(self.size)
        earlier: list[tuple[Ints, Floats | float]] = []
        for part in self.sparse:
            columns = (part.codes + part.start) * (part.codes > 0)
            values = 1.0 if part.values is None else part.values
            own = mixed.take(columns, axis=0)
            product += own if part.values is None else own * part.values[:, None]
            norms += among_sparse.diagonal().take(columns) * values**2
            for others, factor in earlier:
                norms += (
                    2 * among_sparse.take(columns * (self.width + 1) + others) * values * factor
                )
            earlier.append((columns, values))
        return np.asarray(norms + np.einsum("ij,ij->i", product, product))


class QuadraticForm:
    """The matrix V = root root', kept as its root so that x'Vx is accurate and never negative."""

    def __init__(self, root: Floats) -> None:
        self.root = root
        self._split: tuple[Floats, Floats] | None = None

    def split(self, dense: Ints) -> tuple[Floats, Floats]:
        """The root's columns that the dense columns of X use, and the rest of V as a table.

        Both have a row of zeros in front. The root is rotated so that the first part is narrow.
        """
        if self._split is None:
            rotation = np.linalg.qr(self.root[dense].T, "complete").Q
            rotated = np.pad(self.root @ rotation, ((1, 0), (0, 0)))
            rest = rotated[:, dense.size :]
            self._split = np.ascontiguousarray(rotated[:, : dense.size]), rest @ rest.T
        return self._split


def row_products(rows: Floats) -> Floats:
    """The products of all pairs of rows."""
    count, size = rows.shape
    pieces = size // _PIECE
    if not 1 < count <= _FEW_ROWS or pieces < 2:
        return rows @ rows.T
    # BLAS does small general products in place, which for few rows beats its symmetric routine.
    # Leaving out the first row is what keeps NumPy from choosing that routine.
    stack = rows[:, : pieces * _PIECE].reshape(count, pieces, _PIECE).transpose(1, 0, 2)
    rest = rows[:, pieces * _PIECE :]
    inner = np.empty((count, count))
    inner[1:] = (stack[:, 1:] @ stack.transpose(0, 2, 1)).sum(axis=0) + rest[1:] @ rest.T
    inner[0] = rows[0] @ rows[0], *inner[1:, 0]
    return inner
