"""The counts, means and cross-products of each class, as one fold over the rows."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from betahat.core.arrays import Bools, Floats, Ints
from betahat.core.errors import FitError, listed
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Rows
from betahat.formula.variables import Factor
from betahat.numeric.matrix import row_products
from betahat.numeric.triangle import ALIAS_TOLERANCE, Triangle, triangulate

Shape: TypeAlias = Literal["pooled", "separate", "diagonal"]
# A spread below this share of the values themselves is rounding error.
ROUNDING = 1e-14
_MOST_CELLS = 50_000_000


@dataclass(frozen=True)
class Scatter:
    """`squares` has the sums of products of deviations from the class means.

    It is one matrix if "pooled", a matrix for each class if "separate", and the diagonals of those
    if "diagonal". A column that is constant within a class has exactly zero there.
    """

    shape: Shape
    counts: Ints
    means: Floats
    squares: Floats

    @classmethod
    def of(cls, x: Floats, y: Ints, n_classes: int, shape: Shape) -> "Scatter":
        """Summarise `x`, which has a row for each column."""
        p, counts = len(x), np.bincount(y, minlength=n_classes)
        ordered = x.take(y.astype(np.uint8).argsort(kind="stable"), axis=1, mode="clip")
        present = np.flatnonzero(counts)
        sizes = counts[present]
        starts = sizes.cumsum() - sizes
        # Measuring from a row of the class keeps the sums small, and constants exactly zero.
        origins = ordered[:, starts].T
        parts = [ordered[:, a : a + n] for a, n in zip(starts, sizes, strict=True)]
        for part, origin in zip(parts, origins, strict=True):
            part -= origin[:, None]
        sums = np.add.reduceat(ordered, starts, axis=1).T
        shifts, means = sums / sizes[:, None], np.zeros((n_classes, p))
        means[present] = origins + shifts
        if shape == "pooled":
            return cls(shape, counts, means, row_products(ordered) - sums.T @ shifts)
        squares = np.zeros((n_classes, p, p) if shape == "separate" else (n_classes, p))
        for k, part in zip(present, parts, strict=True):
            squares[k] = (
                row_products(part) if shape == "separate" else np.einsum("ij,ij->i", part, part)
            )
        squares[present] -= _products(shape, sums, shifts)
        return cls(shape, counts, means, squares)

    def __add__(self, other: "Scatter") -> "Scatter":
        """The pairwise update of Chan, Golub and LeVeque."""
        counts, gaps = self.counts + other.counts, other.means - self.means
        moves = gaps * (other.counts / np.maximum(counts, 1))[:, None]
        between = _products(self.shape, gaps, moves * self.counts[:, None])
        squares = self.squares + other.squares + between
        return Scatter(self.shape, counts, self.means + moves, squares)

    @property
    def df(self) -> int:
        """The degrees of freedom of the pooled covariance."""
        return int(self.counts.sum()) - self.counts.size

    def within(self, k: int | None) -> Floats:
        """The matrix of class `k`, or of all classes together."""
        if self.shape == "pooled":
            return self.squares
        return np.asarray(self.squares.sum(axis=0) if k is None else self.squares[k])


def _products(shape: Shape, one: Floats, other: Floats) -> Floats:
    if shape == "pooled":
        return one.T @ other
    return one * other if shape == "diagonal" else one[:, :, None] * other[:, None, :]


def predictors(rows: Rows) -> Floats:
    """The centred columns after the intercept, as rows."""
    return rows.x.toarray()[1:]


def uncentred(means: Floats, centre: Floats) -> Floats:
    """Means in the data's own terms. A mean of zero does not come back as rounding error."""
    return np.where(np.abs(means + centre) < ROUNDING * np.abs(centre), 0.0, means + centre)


def scatter_of(frame: ModelFrame, shape: Shape) -> Scatter:
    """The summary of the frame's centred columns."""
    assert isinstance(frame.response, Factor)
    count, p = len(frame.response.levels), frame.design.width - 1
    if shape == "separate" and count * p * p > _MOST_CELLS:
        raise FitError(
            f"A covariance matrix of {p:,} columns for each of {count} classes is too large. "
            f"{frame.design.advice_on_size()}"
        )
    return frame.densely().fold(lambda rows: Scatter.of(predictors(rows), rows.y, count, shape))


def triangle_of(
    frame: ModelFrame, scatter: Scatter, k: int | None = None, columns: Ints | None = None
) -> Triangle:
    """Factor the matrix of class `k`, or the pooled one, in some `columns` or in all.

    The columns that are constant there, or that earlier ones explain, are not `kept`.
    """
    p, means = scatter.means.shape[1], scatter.means
    chosen = np.arange(p) if columns is None else columns
    # An intercept in front lets the solver judge rounding error by the size of the raw values.
    gram = np.zeros((chosen.size + 1, chosen.size + 1))
    gram[0, 0] = n = scatter.counts.sum() if k is None else scatter.counts[k]
    gram[1:, 1:] = scatter.within(k)[chosen[:, None], chosen]
    sizes = np.abs(means + frame.design.centre[1:])
    centre = np.append(0, (sizes.max(axis=0) if k is None else sizes[k])[chosen])

    def regram(basis: Floats) -> Floats:
        def products(rows: Rows) -> Floats:
            own = slice(None) if k is None else rows.y == k
            deviations = predictors(rows)[:, own] - means[rows.y[own]].T
            return row_products(basis[1:].T @ deviations[chosen])

        return np.asarray(frame.densely().fold(products) + n * np.outer(basis[0], basis[0]))

    found = triangulate(gram, regram, centre=centre * (ROUNDING / ALIAS_TOLERANCE))
    kept = chosen[found.kept[1:] - 1]
    return Triangle(kept, found.r[1:, 1:], found.inverse[1:, 1:], found.inflation)


def flat_columns(frame: ModelFrame, scatter: Scatter, k: int | None = None) -> Bools:
    """Which columns are constant, but for rounding, in class `k` or within every class."""
    sizes = np.abs(scatter.means + frame.design.centre[1:])
    n, size = (scatter.counts.sum(), sizes.max(0)) if k is None else (scatter.counts[k], sizes[k])
    return np.asarray(np.sqrt(scatter.within(k).diagonal() / n) <= ROUNDING * size)


def whitening(triangle: Triangle, p: int, df: float) -> Floats:
    """The matrix W, of p rows, for which x W has the identity as its covariance."""
    matrix = np.zeros((p, triangle.kept.size))
    matrix[triangle.kept] = triangle.inverse * np.sqrt(df)
    return matrix


def log_determinant(triangle: Triangle, df: float) -> float:
    """Of the covariance matrix."""
    return float(2 * np.log(np.abs(triangle.r.diagonal()) / np.sqrt(df)).sum())


def column_label(design: Design, column: int) -> str:
    """A column's name in quotes, with its term if that differs. The intercept is not counted."""
    name = design.names[column + 1]
    term = next(t for t, span in zip(design.terms, design.spans, strict=True) if column + 1 in span)
    text = ":".join(term.variables)
    return f"'{name}'" if name == text else f"'{name}' (from '{text}')"


def singularity(frame: ModelFrame, scatter: Scatter, k: int, name: str, lost: Ints) -> str:
    """A sentence on why class `k` has no independent variation in the `lost` columns."""
    n, p = int(scatter.counts[k]), scatter.means.shape[1]
    flat = lost[flat_columns(frame, scatter, k)[lost]]
    labels = listed((column_label(frame.design, j) for j in (flat if flat.size else lost)), 5)
    if n <= p:
        return (
            f"The class '{name}' has too few rows for a covariance matrix of its own: it has {n:,} "
            f"and needs {p + 1:,}, so it has no separate variation in {labels}."
        )
    if flat.size:
        return f"Within the class '{name}', there is no variation in {labels}."
    return f"Within the class '{name}', earlier columns exactly determine {labels}."
