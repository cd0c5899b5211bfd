"""A few thousand rows of a model matrix, small enough to stay in the processor's cache."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats, Ints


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
        return np.bincount(self.codes, self.weighted(weights), self.width + 1)[1:]  # type: ignore[return-value]


@dataclass(frozen=True)
class Matrix:
    """X, with `width` columns. Row i of `dense` is column `places[i]`; the rest are `sparse`."""

    width: int
    dense: Floats
    places: Ints
    sparse: Sequence[Sparse] = ()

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

    def gram(self, weights: Floats | None = None, basis: Floats | None = None) -> Floats:
        """X' W X; or the same for the columns X `basis`. Weights must not be negative."""
        dense = self.dense if basis is None else self.times(basis)
        roots = None if weights is None else np.sqrt(weights)
        scaled = dense if roots is None else dense * roots
        inner = scaled @ scaled.T
        if basis is not None or not self.sparse:
            return inner
        gram = np.zeros((self.width, self.width))
        gram[np.ix_(self.places, self.places)] = inner
        for i, (part, cross) in enumerate(
            zip(self.sparse, self._cross(scaled, roots), strict=True)
        ):
            gram[part.span, self.places], gram[self.places, part.span] = cross, cross.T
            own = part.weighted(weights)
            np.fill_diagonal(gram[part.span, part.span], part.sums(own))
            for other in self.sparse[:i]:
                shape = (part.width + 1, other.width + 1)
                cells = part.codes * shape[1] + other.codes
                table = np.bincount(cells, other.weighted(own), shape[0] * shape[1]).reshape(shape)
                gram[part.span, other.span] = table[1:, 1:]
                gram[other.span, part.span] = table[1:, 1:].T
        return gram

    def _cross(self, scaled: Floats, roots: Floats | None) -> list[Floats]:
        """The products of each sparse part with the dense columns."""
        from scipy.sparse import csc_array

        by_row, starts = np.ascontiguousarray(scaled.T), np.arange(self.size + 1)
        products = []
        for part in self.sparse:
            values = part.weighted(roots)
            entries = np.ones(self.size) if values is None else values
            columns = csc_array((entries, part.codes, starts), shape=(part.width + 1, self.size))
            products.append((columns @ by_row)[1:])
        return products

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

    def squared_norms(self, basis: Floats) -> Floats:
        """The squared length of each row of X `basis`."""
        product = self.times(basis)
        return np.asarray(np.einsum("ij,ij->j", product, product))
