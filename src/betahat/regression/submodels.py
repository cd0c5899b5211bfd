"""Fits of subsets of a design's columns, which is what `anova` and `step` are made of.

A linear model's subsets are solved from its triangle, without the rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.numeric.triangle import Triangle, independent_columns, invert, qr_triangle
from betahat.regression.estimates import Estimates
from betahat.regression.irls import Likelihood, Optimum, Sums, approach, maximise

# Aliased columns are rebuilt from their relations, which are less exact than the data.
_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Projection:
    """A design squeezed into as many rows as its rank: x'x equals X'WX.

    `y` is the responses in the same rows, and `residual` has the cross-products of what is left.
    """

    x: Floats
    y: Floats
    residual: Floats

    @classmethod
    def of(
        cls, estimates: Estimates, effects: Floats | None = None, residual: Floats | float = 0.0
    ) -> "Projection":
        r = invert(estimates.inverse[estimates.kept])
        x = np.zeros((estimates.rank, len(estimates.names)))
        x[:, estimates.kept] = r
        relations, aliased = estimates.relations, estimates.aliased
        x[:, aliased] = -r @ (relations[estimates.kept] / relations[aliased].diagonal())
        y = np.zeros(estimates.rank) if effects is None else effects
        return cls(x, y[:, None] if y.ndim == 1 else y, np.atleast_2d(residual))

    @cached_property
    def _sizes(self) -> Floats:
        return np.asarray(np.linalg.norm(self.x, axis=0))

    def _independent(self, block: Floats, columns: Ints) -> Ints:
        """The positions of the columns of `block` that those before them do not explain."""
        if self.x.shape[0] == self.x.shape[1] or not columns.size:
            return np.arange(columns.size)
        if not block.size:
            return np.arange(0)
        return independent_columns(qr_triangle(block), self._sizes[columns], _TOLERANCE)[0]

    def kept(self, columns: Ints) -> Ints:
        """These columns without the aliased ones."""
        return columns[self._independent(self.x[:, columns], columns)]

    def fit(self, columns: Ints) -> "Subfit":
        kept = self.kept(columns)
        q, r = np.linalg.qr(self.x[:, kept], "complete")
        return Subfit(self, columns, kept, r[: kept.size], q.T @ self.y, q[:, kept.size :])


@dataclass(frozen=True)
class Subfit:
    """Least squares on some columns. `beyond` is a basis for what they leave unexplained."""

    whole: Projection
    columns: Ints
    kept: Ints
    r: Floats
    effects: Floats
    beyond: Floats

    @property
    def rank(self) -> int:
        return int(self.kept.size)

    @cached_property
    def residual(self) -> Floats:
        left = self.effects[self.rank :]
        return self.whole.residual + left.T @ left

    @property
    def squares(self) -> float:
        return float(self.residual[0, 0])

    @cached_property
    def inverse(self) -> Floats:
        return invert(self.r)

    @cached_property
    def beta(self) -> Floats:
        return self.inverse @ self.effects[: self.rank]

    def neighbour(self, columns: Ints) -> tuple[float, int]:
        """The residual sum of squares and the rank of other columns; quick for a small change."""
        mine, other = np.zeros((2, self.whole.x.shape[1]), dtype=bool)
        mine[self.columns], other[columns] = True, True
        added, dropped = np.flatnonzero(other & ~mine), np.flatnonzero(~other[self.columns])
        if not dropped.size:
            block = self.beyond.T @ self.whole.x[:, added]
            block = block[:, self.whole._independent(block, added)]
            gain = _projected(block, self.effects[self.rank :, 0])
            return max(self.squares - gain, 0.0), self.rank + block.shape[1]
        if not added.size and self.rank == self.columns.size:
            loss = _projected(self.inverse[dropped].T, self.effects[: self.rank, 0])
            return self.squares + loss, self.rank - dropped.size
        fit = self.whole.fit(columns)
        return fit.squares, fit.rank


def _projected(block: Floats, y: Floats) -> float:
    """The squared length of y's projection on independent columns."""
    if block.shape[1] == 1:
        return float((y @ block[:, 0]) ** 2 / (block[:, 0] @ block[:, 0]))
    return float(np.square(y @ np.linalg.qr(block).Q).sum()) if block.size else 0.0


@dataclass(frozen=True)
class Neighbourhood:
    """A glm's likelihood around one fit, from which fits of other columns are started.

    `beta` is None if that fit did not converge, since it is then no guide.
    """

    likelihood: Likelihood
    beta: Floats | None

    @cached_property
    def _sums(self) -> Sums:
        return self.likelihood.sums(self.beta)

    def _start(self, kept: Ints) -> tuple[Floats, Triangle] | None:
        """Where the quadratic approximation puts the best fit, and its curvature."""
        if self.beta is None or self._sums.deviance == math.inf:
            return None
        guide = self.likelihood.triangle(self.beta, self._sums.gram, kept)
        return guide.solve(self._sums.score + self._sums.gram @ self.beta), guide

    def least_deviance(self, kept: Ints) -> float:
        """A deviance that the fit of these columns is very unlikely to get under, from one pass."""
        if (start := self._start(kept)) is None:
            return 0.0
        sums = self.likelihood.sums(start[0], curvature=False)
        if sums.deviance == math.inf:
            return 0.0
        gain = float(start[1].solve(sums.score) @ sums.score)
        # Only a step that is small beside the change so far shows that the approximation holds.
        trusted = gain < 0.02 * abs(sums.deviance - self._sums.deviance)
        return max(sums.deviance - 10 * gain, 0.0) if trusted else 0.0

    def fit(self, kept: Ints) -> Optimum:
        if (start := self._start(kept)) and (near := approach(self.likelihood, *start)) is not None:
            optimum = maximise(self.likelihood, near, kept)
            if optimum.converged:
                return optimum
        return maximise(self.likelihood, None, kept)
