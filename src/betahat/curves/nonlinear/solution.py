"""What is true at a point of a fit. Convergence is judged here, whatever an optimiser claims.

The test is Bates and Watts's (1981) relative offset: the distance to the optimum of the tangent
plane, in standard errors. A floor for rounding lets an exact fit pass it too.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from betahat.core.arrays import Bools, Floats
from betahat.curves.nonlinear.box import Box
from betahat.curves.nonlinear.problem import Problem

TOLERANCE = 1e-5
_SINGULAR, _ROUNDING = 1e-10, 2e-15


@dataclass(frozen=True)
class Plane:
    """Least squares on some columns of a Jacobian, which may be collinear.

    `root` times its transpose is a generalised inverse of J'J, and `basis` spans the columns.
    The `loose` parameters are those that it leaves undetermined.
    """

    basis: Floats
    root: Floats
    loose: Bools

    @classmethod
    def of(cls, jacobian: Floats, used: Bools) -> "Plane":
        lengths = np.hypot.reduce(jacobian, axis=0)
        scales = np.where(used & (lengths > 1e-300), 1 / lengths, 0)
        left, values, right, _ = lapack.dgesvd(jacobian * scales, full_matrices=False)
        rank = int(np.count_nonzero(values > _SINGULAR))
        loose = used & (np.square(right[rank:]).sum(axis=0) > 1e-14)
        return cls(left[:, :rank], right[:rank].T / values[:rank] * scales[:, None], loose)

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])


@dataclass(frozen=True)
class Solution:
    """`free` leaves out the parameters that a bound holds, and `step` is Gauss and Newton's.

    `reach` is how far that step would move the fitted values, and `rounding` how far rounding
    error alone can. A `corner` is a minimum at which the curve has no derivative.
    """

    theta: Floats
    triangle: Floats
    squares: float
    df: int
    free: Bools
    plane: Plane
    step: Floats
    reach: float
    rounding: float
    corner: bool = False

    @property
    def variance(self) -> float:
        return self.squares / max(self.df, 1)

    def within(self, errors: float) -> bool:
        return self.reach <= errors * math.sqrt(self.variance) + self.rounding

    @property
    def stationary(self) -> bool:
        return self.corner or self.within(TOLERANCE)

    @property
    def converged(self) -> bool:
        return self.stationary and not self.plane.loose.any()

    @property
    def exact(self) -> bool:
        return math.sqrt(self.squares) <= self.rounding

    def matches(self, other: "Solution") -> bool:
        """Whether it fits at least as well as the other, up to rounding."""
        return math.sqrt(self.squares) <= math.sqrt(other.squares) * (1 + 1e-10) + other.rounding


def solution_at(problem: Problem, theta: Floats, box: Box) -> Solution | None:
    """None where the curve is undefined, or overflows."""
    triangle = problem.triangle(theta)
    jacobian, residuals = triangle[:, :-1], triangle[:, -1]
    squares = float(residuals @ residuals)
    if not math.isfinite(squares + triangle.sum() + theta.sum()):
        return None
    free = ~(box.fixed if box.open else box.pinned(theta, residuals @ jacobian))
    plane = Plane.of(jacobian, free)
    along = residuals @ plane.basis
    # Terms that cancel have more rounding error than their sum shows. Past a point, it is the
    # parameters that are at fault.
    terms = min(float(np.abs(jacobian * theta).sum()), 1e4 * problem.size)
    return Solution(
        theta=theta,
        triangle=triangle,
        squares=squares,
        df=problem.n - plane.rank,
        free=free,
        plane=plane,
        step=plane.root @ along,
        reach=math.sqrt(along @ along),
        rounding=_ROUNDING * (problem.size + terms),
    )


def without_plateaus(problem: Problem, found: Solution) -> Solution:
    """Mark as loose a parameter that can change the whole shape within the rounding of the fit."""
    slack = found.rounding * np.hypot.reduce(found.plane.root, axis=1, initial=0)
    doubtful = (slack > 1e-6 * np.abs(found.theta)) & ~problem.curve.linear
    if not doubtful.any():
        return found
    loose = found.plane.loose.copy()
    for j in np.flatnonzero(doubtful):
        moved = found.theta + slack[j] * (np.arange(slack.size) == j)
        before, after = (
            np.hypot.reduce(x[:, j]) for x in (found.triangle, problem.triangle(moved))
        )
        loose[j] |= not 0.9 * before < after < 1.1 * before
    return replace(found, plane=replace(found.plane, loose=loose))
