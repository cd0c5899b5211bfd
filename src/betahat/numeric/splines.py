"""Orthogonal polynomials, B-splines and natural cubic splines. A basis has a row per function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from betahat.core.arrays import Floats


def orthonormal_polynomials(x: Floats, recurrence: Floats) -> Floats:
    """Polynomials from degree 0 up, by norm[k] p[k] = (x - centre[k-1]) p[k-1] - norm[k-1] p[k-2].

    Row k of `recurrence` is (centre[k], norm[k]).
    """
    centres, norms = recurrence.T
    values = np.empty((len(norms), x.size))
    values[0] = 1 / norms[0]
    for k in range(1, len(norms)):
        below = norms[k - 1] * values[k - 2] if k > 1 else 0
        values[k] = ((x - centres[k - 1]) * values[k - 1] - below) / norms[k]
    return values


def extend_recurrence(
    recurrence: Floats, total: Callable[[Callable[[Floats], Floats]], Floats]
) -> Floats:
    """Add a degree by Stieltjes' procedure. `total` sums a function over the blocks of x."""
    middle = recurrence[0, 0]
    unscaled = np.vstack([recurrence, [0, 1]])

    def sums(x: Floats) -> Floats:
        squares = orthonormal_polynomials(x, unscaled)[-1] ** 2
        return np.array([squares.sum(), squares @ (x - middle)])

    mass, moment = total(sums)
    return np.vstack([recurrence, [middle + moment / mass if mass else middle, np.sqrt(mass)]])


def _basis(knots: Floats, degree: int) -> tuple[Any, Floats]:
    """B-splines as one function, and the matrix that pads them with the ones that vanish.

    A knot on the lower boundary makes a spline that is zero everywhere. SciPy is given the
    others only, so that it never continues the curve from an interval of no width.
    """
    from scipy.interpolate import BSpline

    vanishing = int(np.count_nonzero(knots[1:] == knots[0]))
    padded = np.pad(knots[vanishing:], degree, mode="edge")
    count = padded.size - degree - 1
    return BSpline(padded, np.eye(count), degree), np.eye(count, count + vanishing, vanishing)


def _combined(basis: Any, weights: Floats) -> Any:
    return type(basis)(basis.t, weights, basis.k)


def b_splines(x: Floats, knots: Floats, degree: int, intercept: bool) -> Floats:
    """R's `bs`. `knots` includes both boundaries, beyond which the end pieces continue."""
    basis, padding = _basis(knots, degree)
    return np.ascontiguousarray(_combined(basis, padding[:, 1 - intercept :])(x).T)


def natural_splines(x: Floats, knots: Floats, intercept: bool) -> Floats:
    """R's `ns`: the cubic splines with no curvature at the boundaries, and straight beyond."""
    basis, padding = _basis(knots, 3)
    kept = padding[:, 1 - intercept :]
    curvature = basis(knots[[0, -1]], nu=2) @ kept
    free = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    natural = _combined(basis, kept @ free)
    inside = np.clip(x, knots[0], knots[-1])
    values = natural(inside)
    if (beyond := np.flatnonzero(np.abs(x - inside) > 0)).size:
        values[beyond] += natural(inside[beyond], nu=1) * (x - inside)[beyond, None]
    return np.ascontiguousarray(values.T)
