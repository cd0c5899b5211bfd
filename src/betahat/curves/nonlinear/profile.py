"""Profile intervals (Bates and Watts, 1988, section 6.1).

A parameter is moved while the others are refitted, until the root of the rise in the sum of
squares, in residual standard errors, reaches Student's t.
"""

import math
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.progress import report_stage
from betahat.curves.nonlinear.box import Box
from betahat.curves.nonlinear.local import approach
from betahat.curves.nonlinear.problem import Points, Problem
from betahat.curves.nonlinear.sifting import projected
from betahat.curves.nonlinear.solution import Plane, Solution, solution_at
from betahat.numeric import tails


@dataclass(frozen=True)
class _Point:
    """`path` is how all the parameters move with the profiled one, and `slope` how `root` does."""

    theta: Floats
    root: float
    slope: float
    path: Floats


@dataclass(frozen=True)
class _Profile:
    problem: Problem
    box: Box
    best: Solution
    variance: float
    j: int

    def point(self, found: Solution) -> _Point:
        jacobian, residuals = found.triangle[:, :-1], found.triangle[:, -1]
        others = Plane.of(jacobian, found.free & (np.arange(found.free.size) != self.j))
        path = -others.root @ (jacobian[:, self.j] @ others.basis)
        path[self.j] = 1
        # So near an optimum, the tangent plane tells where it is without another pass.
        near = found.within(1e-2)
        rise = (found.squares - near * found.reach**2 - self.best.squares) / self.variance
        root = math.copysign(math.sqrt(abs(rise)), rise)
        direction = jacobian @ path
        if root > 1e-3:
            slope = float(direction @ residuals) / -(self.variance * root)
        else:
            slope = float(np.hypot.reduce(direction)) / math.sqrt(self.variance)
        theta = self.box.clipped(found.theta + near * found.step)
        theta[self.j] = found.theta[self.j]
        return _Point(theta, root, slope, path)

    def at(self, last: _Point, value: float) -> _Point | None:
        theta = self.box.clipped(last.theta + last.path * (value - last.theta[self.j]))
        theta[self.j] = value
        box = self.box.holding(np.arange(theta.size) == self.j, theta)
        precision = 1e3 * self.problem.precision
        if isinstance(self.problem, Points):
            # Along a curved valley, standing still can be a better start than the tangent.
            starts, squares = projected(
                self.problem, box.clipped(np.array([theta, last.theta])), box
            )
            theta = starts[squares.argmin()]
        found = approach(self.problem, theta, box, precision)
        # At the end of the range of floats, the profile would rise only because they overflow.
        if found is None or np.abs(found.theta).max() > 1e250:
            return None
        return self.point(found)

    def limit(self, side: int, cutoff: float) -> float:
        """Newton's method, kept between a point inside the interval and one that is not."""
        j, centre = self.j, self.best.theta[self.j]
        bound = float((self.box.upper if side > 0 else self.box.lower)[j])
        inner = last = self.point(self.best)
        error, outer, retries = 1 / np.float64(inner.slope), math.nan, 2
        for _ in range(80):
            near = inner.theta[j]
            if near == bound:
                return bound
            value = last.theta[j] + (cutoff - last.root) / np.float64(last.slope)
            farthest = near + side * max(cutoff * error, 3 * abs(near - centre))
            if not math.isnan(outer):
                value = value if (value - near) * (outer - value) > 0 else (near + outer) / 2
            elif not (value - near) * (farthest - value) > 0:
                value = farthest
            value = min(value, bound) if side > 0 else max(value, bound)
            point = self.at(inner, value)
            if point and point.root < -0.1:
                # The fit was not the best one, so there is no interval around it.
                break
            if point and abs(point.root - cutoff) < math.sqrt(self.problem.precision) / 10:
                return float(value + (cutoff - point.root) / np.float64(point.slope))
            if point and point.root < cutoff:
                level = abs(point.root - inner.root) < 1e-5 and abs(value - centre) > 30 * error
                if level and value == farthest and math.isinf(bound):
                    break
                inner = point
            else:
                outer = value
            last = point or inner
            if abs(outer - inner.theta[j]) < 1e-7 * min(abs(outer), error):
                # Either the profile jumps or ends here, or that refit began too far away.
                if not retries:
                    return outer if point else math.nan
                outer, last, retries = math.nan, inner, retries - 1
        return math.nan


def profile_limits(problem: Problem, theta: Floats, box: Box, df: int, level: float) -> Floats:
    """The lower and the upper limits. NaN marks one that the profile does not reach."""
    best = solution_at(problem, theta, box)
    assert best is not None
    limits, cutoff = np.full((2, theta.size), np.nan), tails.critical(level, df)
    for j in np.flatnonzero(~box.fixed).tolist():
        report_stage(f"Profiling parameter {j + 1} of {theta.size}")
        profile = _Profile(problem, box, best, best.squares / df, j)
        limits[:, j] = [profile.limit(side, cutoff) for side in (-1, 1)]
    return limits
