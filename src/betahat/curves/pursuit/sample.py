"""The rows that ridge functions are fitted to, and the passes over them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import iadd
from typing import TypeVar

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.threads import in_threads
from betahat.curves.pursuit.ridges import Ridges

T = TypeVar("T", float, Floats)
_PIECE = 4_096
# Below this many multiplications, a pass is over before threads would have started.
_THREADED_WORK = 20_000_000
# A combination of columns with less than this share of the largest variance is only rounding.
_COLLINEAR = 1e-11


@dataclass(frozen=True)
class Sample:
    """Centred points `x` on their principal axes, a standardised response, and weights of mean 1.

    `axes` has a row for each of the model's columns, and `variances` an entry for each axis.
    """

    x: Floats
    y: Floats
    w: Floats
    axes: Floats
    variances: Floats

    @classmethod
    def of(cls, centred: Floats, y: Floats, w: Floats) -> "Sample":
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        if not variances[-1] > 0:
            # Nothing varies, as can happen in a fold, and the fit is then a constant.
            return cls(centred, y, w, axes, np.ones_like(variances))
        kept = variances > _COLLINEAR * variances[-1]
        return cls(centred @ axes[:, kept], y, w, axes[:, kept], variances[kept])

    @property
    def n(self) -> int:
        return self.y.size

    @cached_property
    def knot_count(self) -> int:
        return min(max(round(2.5 * self.n**0.25), 5), 40) + 1

    def drawn(self, count: int, rng: np.random.Generator) -> "Sample":
        """`count` rows at random, or all of them if that would be most."""
        if 2 * count > self.n:
            return self
        return self.rows(np.sort(rng.choice(self.n, count, replace=False)))

    def rows(self, chosen: Ints) -> "Sample":
        w = self.w[chosen]
        return replace(self, x=self.x[chosen], y=self.y[chosen], w=w / w.mean())

    def less(self, ridges: Ridges) -> "Sample":
        """The same rows, with the residuals of some terms as the response."""
        return replace(self, y=self.y - ridges.total(self.x))

    def spreads(self, directions: Floats) -> Floats:
        """The standard deviation of each projection, as a column."""
        return np.sqrt(directions**2 @ self.variances)[:, None]

    def variances_of(self, heights: Floats) -> Floats:
        """The weighted variance of each row."""
        return (heights - (heights @ self.w / self.n)[:, None]) ** 2 @ self.w / self.n

    def _total(self, work: Callable[[slice], T], effort: int) -> T:
        """The sum over pieces of the rows. One row takes about `effort` multiplications."""
        if self.n <= _PIECE:
            return work(slice(None))
        pieces = [slice(start, start + _PIECE) for start in range(0, self.n, _PIECE)]
        threaded = self.n * effort > _THREADED_WORK
        return reduce(iadd, in_threads(work, pieces) if threaded else map(work, pieces))

    def rss(self, ridges: Ridges) -> float:
        def work(rows: slice) -> float:
            residuals = self.y[rows] - ridges.total(self.x[rows])
            return float((self.w[rows] * residuals) @ residuals)

        return self._total(work, ridges.directions.size + 100 * len(ridges))

    def gram(self, ridges: Ridges) -> Floats:
        """The lower triangle of the cross-products of the residual and the fit's derivatives."""
        from betahat.kernels.pursuit.passes import linearise

        terms, width = len(ridges), 1 + ridges.directions.size
        size = width + ridges.coefficients.size

        def work(rows: slice) -> Floats:
            x, gram = self.x[rows], np.zeros((size, size))
            z, dense = ridges.directions @ x.T, np.empty((len(x), width))
            room = np.empty(z.shape), np.empty(terms, np.intp), np.empty((terms, 3))
            y, w = self.y[rows], self.w[rows]
            linearise(x, z, y, w, ridges.knots, ridges.coefficients, dense, gram, *room)
            gram[:width, :width] = dense.T @ dense
            return gram

        return self._total(work, width**2 // 4 + 300 * terms)
