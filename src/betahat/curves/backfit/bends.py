"""A bend: what a smooth term adds to its own polynomial, which is fitted with the other terms."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from betahat.core.arrays import Array, Floats, sums_by
from betahat.curves.backfit.local import LocalSmoother
from betahat.curves.backfit.splines import Spline, SplineSmoother
from betahat.curves.backfit.terms import Smooth
from betahat.curves.local.fits import monomials
from betahat.curves.local.predictors import distinct, scales_of
from betahat.curves.local.smoother import Smoother
from betahat.curves.local.spans import usable_span
from betahat.data.columns import Block
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Recipe, Rows
from betahat.numeric.matrix import row_products
from betahat.numeric.triangle import triangulate


@dataclass(frozen=True)
class Bend:
    """A `shape` in the variables divided by `scales`, less a `polynomial` about the `centre`.

    `root` times its transpose is the inverse of the polynomial's weighted cross-products.
    """

    smooth: Smooth
    scales: Floats
    centre: Floats
    shape: Spline | Smoother
    polynomial: Floats
    root: Floats

    def at(self, values: Mapping[str, Array], with_variances: bool = False) -> Floats:
        """A row of its values and, if wanted, one of their variances at a dispersion of 1.

        The variance is Hastie's approximation: the smoother's diagonal less the polynomial's.
        """
        points = np.array([values[text] for text in self.smooth.variables]) / self.scales[:, None]
        # Further out, a square would overflow.
        far = (np.abs(points) > 1e60).any(axis=0)
        points[:, far] = self.centre[:, None]
        terms = monomials(points - self.centre[:, None], self.smooth.degree)
        found = self.shape.measure(points, "value", *["influence"] * with_variances)
        found[0] -= self.polynomial @ terms
        if with_variances:
            found[1] = np.maximum(found[1] - np.square(self.root.T @ terms).sum(axis=0), 0)
        found[:, far] = np.nan
        return found


class Bending:
    """A bend while it is fitted. As in R, rows with equal values are pooled before smoothing.

    Its state is one vector: the smoother's coefficients, and then the polynomial's.
    """

    def __init__(
        self, smooth: Smooth, scales: Floats, points: Floats, places: Array, lenient: bool
    ) -> None:
        self.smooth, self.places, self._scales = smooth, places, scales
        self._centre = points[:, points.shape[1] // 2]
        self._terms = monomials(points - self._centre[:, None], smooth.degree)
        self.smoother: SplineSmoother | LocalSmoother
        if smooth.function == "s":
            self.smoother = SplineSmoother(points[0], smooth.df, smooth.label)
        else:
            span = usable_span(
                smooth.span, points, smooth.degree, smooth.label, "distinct values", lenient=lenient
            )
            self.smoother = LocalSmoother(points, span, smooth.degree)
        self.size = self.smoother.size + len(self._terms)

    @classmethod
    def of(cls, smooth: Smooth, values: Mapping[str, Array], lenient: bool) -> "Bending | None":
        """None if the term is a straight line."""
        x = np.array([values[text] for text in smooth.variables])
        scales = scales_of(x, trimmed=smooth.scale)
        points, places = distinct(x / scales[:, None])
        straight = smooth.df < 1 + 1e-6 or (points.shape[1] < 3 and (smooth.df > 1 or lenient))
        return None if straight else cls(smooth, scales, points, places, lenient)

    def reweigh(self, weights: Floats) -> None:
        self.weights = pooled = np.maximum(sums_by(self.places, weights), 1e-290)
        self.smoother.reweigh(pooled)
        scaled = self._terms * np.sqrt(pooled)
        self._triangle = triangulate(
            row_products(scaled), lambda basis: row_products(basis.T @ scaled)
        )

    def smoothed(self, totals: Floats) -> tuple[Floats, Floats]:
        """The state and its values, from the weighted sum of the responses at each point."""
        self._totals, coefficients = totals, self.smoother.coefficients(totals)
        values = self.smoother.values(coefficients)
        self._polynomial = self._triangle.solve(self._terms @ (values * self.weights))
        values -= self._polynomial @ self._terms
        return np.concatenate([coefficients, self._polynomial]), values

    def values(self, state: Floats) -> Floats:
        """At each distinct point."""
        size = self.smoother.size
        return self.smoother.values(state[:size]) - state[size:] @ self._terms

    def finished(self) -> Bend:
        """The bend as it was last smoothed."""
        root = np.zeros((len(self._terms), self._triangle.kept.size))
        root[self._triangle.kept] = self._triangle.inverse
        shape = self.smoother.shape(self._totals)
        return Bend(self.smooth, self._scales, self._centre, shape, self._polynomial, root)


def total_of(bends: Sequence[Bend], rows: Rows, with_variances: bool = False) -> Floats:
    """The sum of the bends in each row and, if wanted, that of their variances."""
    start = np.zeros((1 + with_variances, rows.x.size))
    return sum((bend.at(rows.values, with_variances) for bend in bends), start)


@dataclass(frozen=True, kw_only=True)
class _Shifted(Recipe):
    shift: Callable[[Rows], Floats]

    def rows(self, block: Block) -> Iterator[Rows]:
        for rows in super().rows(block):
            own = 0 if rows.offset is None else rows.offset
            yield replace(rows, offset=own + self.shift(rows))


def shifted(frame: ModelFrame, shift: Callable[[Rows], Floats]) -> ModelFrame:
    """The frame with more offset. With the bends as that, the model is a glm of the other terms."""
    old = frame.recipe
    recipe = _Shifted(
        *(old.design, old.others, old.response, old.weights, old.checked, old.complete, old.recode),
        shift=shift,
    )
    return replace(frame, recipe=recipe)
