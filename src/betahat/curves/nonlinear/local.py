"""The descent to the nearest optimum: MINPACK's Levenberg-Marquardt, or with bounds the
trust-region reflective method, and then Gauss-Newton steps for the last digits."""

import math
from dataclasses import replace

import numpy as np
from scipy import optimize

from betahat.core.arrays import Floats
from betahat.curves.nonlinear.box import Box
from betahat.curves.nonlinear.problem import Problem
from betahat.curves.nonlinear.solution import Solution, solution_at, without_plateaus


def descend(problem: Problem, theta: Floats, box: Box, *, effort: int = 100) -> Solution | None:
    """The end of a descent of about `effort` steps, or None if the curve is undefined at theta."""
    if not np.isfinite(problem.tangent(theta).sum()):
        return None
    ends = _marquardt(problem, theta, box, effort)
    if (ends != box.clipped(ends)).any():
        ends = _reflective(problem, theta, box, effort)
    found = solution_at(problem, ends, box) or solution_at(problem, theta, box)
    if found is None:
        return None
    found = polished(problem, found, box, problem.precision)
    if problem.curve.rough and not found.stationary:
        found = _cornered(problem, found, box)
    return without_plateaus(problem, found)


def approach(
    problem: Problem, theta: Floats, box: Box, precision: float, *, effort: int = 100
) -> Solution | None:
    """Like `descend`, in fewer passes over the rows if theta is already near the optimum."""
    if (found := solution_at(problem, theta, box)) is None:
        return None
    found = polished(problem, found, box, precision)
    if found.stationary or found.within(precision):
        return without_plateaus(problem, found)
    return descend(problem, found.theta, box, effort=effort)


def polished(problem: Problem, found: Solution, box: Box, precision: float) -> Solution:
    """Take Gauss-Newton steps while they help.

    An optimiser that watches the sum of squares stops at half the digits, where that sum no longer
    changes. Large residuals make these steps converge slowly, which a secant corrects.
    """
    before = None
    for _ in range(30):
        if found.reach <= precision * math.sqrt(found.variance) + found.rounding / 30:
            break
        theta = found.theta + found.step
        if before is not None:
            jacobian = found.triangle[:, :-1]
            change = jacobian @ (found.step - before.step)
            share = (jacobian @ found.step) @ change / (change @ change)
            theta = theta - share * (theta - before.theta - before.step)
        after = solution_at(problem, box.clipped(theta), box)
        if (
            after
            and after.matches(found)
            and (after.reach < found.reach or not found.matches(after))
        ):
            before, found = found, after
        elif before is None:
            break
        else:
            before = None
    return found


def _marquardt(problem: Problem, theta: Floats, box: Box, effort: int) -> Floats:
    moving = np.flatnonzero(~box.fixed)
    if not moving.size:
        return theta

    def whole(part: Floats) -> Floats:
        filled = theta.copy()
        filled[moving] = part
        return filled

    ends = optimize.leastsq(  # type: ignore[call-overload]
        lambda part: problem.residuals(whole(part)),
        theta[moving],
        Dfun=lambda part: -problem.tangent(whole(part))[moving],
        full_output=True,
        col_deriv=True,
        ftol=1e-12,
        xtol=1e-14,
        maxfev=effort,
        # With the usual 100, a first step can leap onto a plateau.
        factor=1.0,
    )[0]
    return whole(ends) if np.isfinite(ends).all() else theta


def _reflective(problem: Problem, theta: Floats, box: Box, effort: int) -> Floats:
    moving = np.flatnonzero(~box.fixed)
    # The method's margins and tolerances are absolute, so it works in units of the start.
    units, size = np.where(theta, np.abs(theta), 1)[moving], problem.size

    def whole(part: Floats) -> Floats:
        filled = theta.copy()
        filled[moving] = part * units
        return box.clipped(filled)

    try:
        part = optimize.least_squares(
            lambda part: problem.residuals(whole(part)) / size,  # type: ignore[misc]
            theta[moving] / units,
            lambda part: problem.tangent(whole(part))[moving].T * (-units / size),  # type: ignore[misc]
            bounds=(box.lower[moving] / units, box.upper[moving] / units),
            x_scale="jac",
            ftol=1e-12,
            xtol=1e-14,
            gtol=None,
            max_nfev=effort,
        ).x
    except (ValueError, np.linalg.LinAlgError):
        # It steps off a bound before it starts, and the curve may be undefined there.
        return theta
    return _snapped(problem, whole(part), box)


def _snapped(problem: Problem, theta: Floats, box: Box) -> Floats:
    """The reflective method stays strictly inside. Put what it has pressed to a bound on it."""
    triangle = problem.triangle(theta)
    jacobian, residuals = triangle[:, :-1], triangle[:, -1]
    nearest = np.where(residuals @ jacobian < 0, box.lower, box.upper)
    shift = np.abs(nearest - theta) * np.hypot.reduce(jacobian, axis=0)
    snapped = np.where(
        shift < 1e-6 * np.linalg.norm(residuals) + 1e-9 * problem.size, nearest, theta
    )
    before, after = (np.linalg.norm(problem.residuals(x)) for x in (theta, snapped))
    return snapped if after <= before * (1 + 1e-5) + 1e-8 * problem.size else theta


def _cornered(problem: Problem, found: Solution, box: Box) -> Solution:
    """Finish without derivatives, where the optimum may put a corner of the curve on a row.

    It is a minimum if the gradients around it can average to zero (Burke, Lewis and Overton, 2005).
    """
    axes, rank = found.plane.root * math.sqrt(found.variance), found.plane.rank

    def squares(z: Floats) -> float:
        residuals = problem.residuals(box.clipped(found.theta + axes @ z))
        return float(np.nan_to_num(residuals @ residuals / found.variance, nan=np.inf))

    z = np.zeros(rank)
    # With many rows, one row's corner is too slight to be worth the hundreds of passes.
    for width in (0.3, 0.01) if not found.within(1e-2) else ():
        simplex = z + width * np.vstack([np.zeros(rank), np.eye(rank)])
        options = {"initial_simplex": simplex, "xatol": 1e-7, "fatol": 1e-7, "adaptive": rank > 2}
        z = optimize.minimize(squares, z, method="Nelder-Mead", options=options).x  # type: ignore[call-overload]
    ends = solution_at(problem, box.clipped(found.theta + axes @ z), box) or found
    if (smooth := polished(problem, ends, box, problem.precision)).stationary:
        return smooth
    pulls = []
    for shift in np.hstack([axes, -axes]).T * 1e-3:
        triangle = problem.triangle(box.clipped(ends.theta + shift))
        pulls.append(triangle[:, -1] @ triangle[:, :-1] @ axes / found.variance)
    system = np.vstack([np.transpose(pulls), np.full(len(pulls), 100.0)])
    if not np.isfinite(system).all():
        return ends
    left = optimize.nnls(system, np.append(np.zeros(rank), 100.0))[1]
    return replace(ends, corner=bool(left < 1e-2))
