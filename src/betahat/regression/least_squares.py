"""Weighted least squares as a fold: one pass for ordinary data, more where accuracy needs them."""

from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame, add_each
from betahat.formula.rows import Rows
from betahat.formula.variables import Numeric
from betahat.numeric.triangle import Triangle
from betahat.regression.estimates import Estimates

# Beyond these, one pass leaves fewer than about 12 digits.
_REFINE_INFLATION = 1e3
_REFINE_SHARE_LEFT = 1e-3
# Extended precision has no BLAS, so it is only for small problems.
_EXTENDED_CELLS = 100_000


@dataclass(frozen=True)
class Solution:
    """`beta` has a column for each response. `residual` has the residuals' cross-products.

    `n` counts the rows of positive weight. `log_weights` and `weight` are sums over them, and
    `totals` are the weighted sums of the responses.
    """

    triangle: Triangle
    gram: Floats
    beta: Floats
    residual: Floats
    n: int
    log_weights: float
    weight: float
    totals: Floats

    @property
    def effects(self) -> Floats:
        """Q'y: the square of each is what a column explains after those before it."""
        return self.triangle.r @ self.beta[self.triangle.kept]

    def estimates(self, design: Design, which: int) -> Estimates:
        """The estimates for one of the responses."""
        df = self.n - self.triangle.kept.size
        variance = float(self.residual[which, which]) / df if df > 0 else np.nan
        beta = np.ascontiguousarray(self.beta[:, which])
        return Estimates.of(design, beta, self.triangle, self.gram, self.weight, variance, df)


def weight_sums(rows: Rows) -> tuple[int, float, float]:
    """How many weights are positive, the sum of their logs, and their sum."""
    if rows.weights is None:
        return rows.x.size, 0.0, rows.x.size
    positive = rows.weights[rows.weights > 0]
    return positive.size, float(np.log(positive).sum()), float(positive.sum())


def least_squares(frame: ModelFrame) -> Solution:
    design, response = frame.design, frame.response
    mean = response.centre if isinstance(response, Numeric) else (0.5,)
    shift = np.array(mean) * design.intercept

    def first_pass(rows: Rows) -> tuple[Floats, Floats, int, float, float]:
        y = rows.y if rows.offset is None else rows.y - rows.offset
        totals = rows.y.sum(axis=-1) if rows.weights is None else rows.y @ rows.weights
        return rows.x.gram(rows.weights, y - shift[:, None]), totals, *weight_sums(rows)

    both, totals, n, log_weights, weight = frame.fold(first_pass, add_each)
    p = design.width
    gram, score, total = both[:p, :p], both[:p, p:], both[p:, p:]
    triangle = frame.triangle(gram)
    beta = triangle.solve(score)
    residual = total - score.T @ beta
    beta[:1] += shift
    rough = (residual.diagonal() < _REFINE_SHARE_LEFT * total.diagonal()).any()
    if rough or triangle.inflation > _REFINE_INFLATION:
        for _ in range(1 + (triangle.inflation > 1e8)):
            beta, residual = _refine(frame, triangle, beta)
    return Solution(triangle, gram, beta, residual, n, log_weights, weight, np.atleast_1d(totals))


def _refine(frame: ModelFrame, triangle: Triangle, beta: Floats) -> tuple[Floats, Floats]:
    """Regress the residuals on the columns again, which removes most of the rounding error."""
    small = frame.size <= _EXTENDED_CELLS

    def summarise(rows: Rows) -> tuple[Floats, Floats]:
        wide = beta.astype(np.longdouble) if small and not rows.x.sparse else beta
        residuals = rows.y - rows.predictor(wide)
        weighted = residuals if rows.weights is None else residuals * rows.weights
        return rows.x.dot(weighted), weighted @ residuals.T

    score, squares = (total.astype(float) for total in frame.fold(summarise, add_each))
    step = triangle.solve(score)
    residual = squares - score.T @ step
    np.fill_diagonal(residual, np.maximum(residual.diagonal(), 0))
    return beta + step, residual
