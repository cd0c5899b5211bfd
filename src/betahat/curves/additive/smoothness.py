"""Choosing the smoothing parameters of a penalised least-squares problem, without its rows."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from betahat.core.arrays import Floats
from betahat.numeric.triangle import invert

# The logarithms of the smoothing parameters stay this near to where they start.
REACH = 25.0
_LONGEST_STEP, _MOST_STEPS = 4.0, 200
_UNEVEN = 1e3


@dataclass(frozen=True)
class Problem:
    """The deviance near `origin`, as a quadratic with this `score` and `gram`.

    Each row of `penalties` is the diagonal of a penalty whose parameter is 1 at the start. With a
    `free` scale, that is estimated too. `pull` is what the criterion's slope gains because the
    working weights move with the coefficients.
    """

    origin: Floats
    deviance: float
    score: Floats
    gram: Floats
    penalties: Floats
    n: int
    free: bool
    pull: Floats | float = 0.0

    def at(self, logs: Floats) -> "Point":
        parts = np.exp(logs)[:, None] * self.penalties
        r, failed = lapack.dpotrf(self.gram + np.diag(parts.sum(axis=0)))
        return Point(self, logs, parts, r, not failed)


@dataclass(frozen=True)
class Point:
    """The fit at some smoothing parameters. `parts` are the penalties times those."""

    problem: Problem
    logs: Floats
    parts: Floats
    r: Floats
    possible: bool

    @cached_property
    def penalty(self) -> Floats:
        return np.asarray(self.parts.sum(axis=0))

    @cached_property
    def covariance(self) -> Floats:
        """For a scale of 1."""
        root = invert(self.r)
        return root @ root.T

    @cached_property
    def _squared(self) -> Floats:
        """The squared covariances of the penalised coefficients. The others' may overflow."""
        penalised = self.problem.penalties.any(axis=0)
        return np.square(self.covariance * np.outer(penalised, penalised))

    @cached_property
    def beta(self) -> Floats:
        own = self.problem
        return np.asarray(
            own.origin + lapack.dpotrs(self.r, own.score - self.penalty * own.origin)[0]
        )

    @cached_property
    def deviance(self) -> float:
        own, step = self.problem, self.beta - self.problem.origin
        # What is left of a nearly exact fit is rounding.
        return max(
            float(own.deviance + step @ (own.gram @ step - 2 * own.score)),
            1e-14 * own.deviance,
            1e-300,
        )

    @cached_property
    def drifts(self) -> Floats:
        """How the coefficients change with each of the `logs`."""
        return -(self.parts * self.beta) @ self.covariance

    def reml(self) -> float:
        """Minus the logarithm of the restricted likelihood (Wood, 2011), up to a constant."""
        own, total = self.problem, self.deviance + float(self.penalty @ self.beta**2)
        fit = self._residual_df * math.log(total) if own.free else total
        prior = np.log(self.penalty[self.penalty > 0]).sum()
        return float(
            (fit - prior) / 2 + np.log(self.r.diagonal()).sum() + np.sum(own.pull * self.logs)
        )

    @property
    def _residual_df(self) -> int:
        return max(1, self.problem.n - int(np.count_nonzero(self.penalty == 0)))

    def reml_derivatives(self) -> tuple[Floats, Floats]:
        parts, v, sizes = self.parts, self.covariance, self.parts @ self.beta**2
        precision = self._residual_df / (self.deviance + sizes.sum()) if self.problem.free else 1.0
        shares = parts / np.where(self.penalty > 0, self.penalty, 1)
        slope = (precision * sizes + parts @ v.diagonal() - shares.sum(axis=1)) / 2
        bend = np.diag(slope) + precision * (self.drifts @ (parts * self.beta).T)
        bend += (shares @ shares.T - parts @ self._squared @ parts.T) / 2
        if self.problem.free:
            bend -= np.outer(precision * sizes, precision * sizes) / (2 * self._residual_df)
        return slope + self.problem.pull, bend

    def gcv(self) -> float:
        """Generalised cross-validation, or Mallows' Cp for a known scale, in REML's units."""
        n, edf = self.problem.n, self.beta.size - float(self.penalty @ self.covariance.diagonal())
        if not self.problem.free:
            return self.deviance / 2 + edf
        return n * (math.log(self.deviance) / 2 - math.log(n - edf)) if edf < n else math.inf

    def _gcv_slope(self) -> Floats:
        v, n = self.covariance, self.problem.n
        of_edf = self.parts @ (self._squared @ self.penalty - v.diagonal())
        of_deviance = -2 * self.drifts @ (self.penalty * self.beta)
        if not self.problem.free:
            return np.asarray(of_deviance / 2 + of_edf)
        left = n - self.beta.size + self.penalty @ v.diagonal()
        return np.asarray(n * (of_deviance / (2 * self.deviance) + of_edf / left))

    def gcv_derivatives(self) -> tuple[Floats, Floats]:
        slope, nudged = self._gcv_slope(), self.logs + 1e-4 * np.eye(self.logs.size)
        bend = (np.array([self.problem.at(x)._gcv_slope() for x in nudged]) - slope) / 1e-4
        return slope, (bend + bend.T) / 2


def rougher_start(problem: Problem, method: str) -> Floats:
    """Logs to start from: zero, or the best of a grid for a penalty of very uneven sizes.

    A far outlier makes such a penalty, and a criterion with a false minimum at a stiff curve.
    """
    value = Point.reml if method == "reml" else Point.gcv
    logs: Floats = np.zeros(len(problem.penalties))
    for i, row in enumerate(problem.penalties):
        # The sizes for evenly spread points grow as the fourth power of their order.
        if (sizes := row[row > 0]).size and sizes.max() > _UNEVEN * sizes.size**4 * sizes.min():
            trials = (problem.at(logs - x * np.eye(logs.size)[i]) for x in range(0, 40, 2))
            best = min((x for x in trials if x.possible), key=value, default=None)
            logs = logs if best is None else best.logs
    return logs


def best_point(problem: Problem, logs: Floats, method: str) -> tuple[Point, bool]:
    """The fit at the criterion's least value, by Newton's method, and whether it was reached."""
    value, derivatives = (
        (Point.reml, Point.reml_derivatives)
        if method == "reml"
        else (Point.gcv, Point.gcv_derivatives)
    )
    point = problem.at(logs)
    while not point.possible and point.logs.min(initial=REACH) < REACH:
        point = problem.at(np.minimum(point.logs + _LONGEST_STEP, REACH))
    if not (logs.size and point.possible):
        return point, point.possible
    least = value(point)
    for _ in range(_MOST_STEPS):
        slope, bend = derivatives(point)
        # A term that has gone straight is left alone, since nothing more can change.
        loose = (np.abs(slope) > 1e-6) & (point.logs * -np.sign(slope) < REACH)
        if np.abs(slope[loose]).max(initial=0) < 1e-5:
            return point, True
        lengths, turn = np.linalg.eigh(bend[np.ix_(loose, loose)])
        step = np.zeros(slope.size)
        step[loose] = -turn @ (turn.T @ slope[loose] / np.maximum(np.abs(lengths), 1e-9))
        step *= min(1, _LONGEST_STEP / np.abs(step).max())
        for _ in range(25):
            trial = problem.at(np.clip(point.logs + step, -REACH, REACH))
            if trial.possible and (own := value(trial)) < least:
                break
            step /= 2
        else:
            # No step helps once the criterion is level to within its rounding.
            return point, bool(np.abs(slope[loose]).max() < 0.1)
        point, least = trial, own
    return point, False
