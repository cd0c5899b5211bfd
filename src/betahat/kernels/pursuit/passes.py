"""Passes over rows, for a sum of quadratic splines that continue straight beyond their knots.

The projections `z`, the `knots` and the `coefficients` have a row for each term. A spline
has one coefficient more than it has knots.
"""

import math

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import inlined, kernel, step, unsigned


@step
def _locate(z: Floats, knots: Floats, pieces: Floats) -> None:
    """The piece of its spline in which each projection lies, counted from 0.

    Comparing many rows with every knot at once is several times faster than a search for each.
    """
    last = knots.shape[1] - 1
    for k in range(z.shape[0]):
        for i in range(z.shape[1]):
            pieces[k, i] = 0
        for j in range(1, last, 3):
            a = knots[k, j]
            b = knots[k, j + 1] if j + 1 < last else math.inf
            c = knots[k, j + 2] if j + 2 < last else math.inf
            for i in range(z.shape[1]):
                u = z[k, i]
                pieces[k, i] += (
                    (1.0 if u > a else 0.0) + (1.0 if u > b else 0.0) + (1.0 if u > c else 0.0)
                )


@inlined
def _at(
    z: float, k: int, j: int, knots: Floats, coefficients: Floats
) -> tuple[float, float, float, float]:
    """In piece j: the first and the third of its three B-splines, the height and the slope."""
    start, end = knots[k, unsigned(j)], knots[k, unsigned(j + 1)]
    behind = end - knots[k, unsigned(max(j - 1, 0))]
    ahead = knots[k, unsigned(min(j + 2, knots.shape[1] - 1))] - start
    inside = min(max(z, start), end)
    scale, beyond = 1 / (behind * ahead * (end - start)), 2 * (z - inside)
    falling, rising = scale * ahead * (end - inside), scale * behind * (inside - start)
    first, third = falling * (end - inside - beyond), rising * (inside - start + beyond)
    middle = coefficients[k, unsigned(j + 1)]
    before, after = coefficients[k, unsigned(j)] - middle, coefficients[k, unsigned(j + 2)] - middle
    slope = 2 * (rising * after - falling * before)
    return first, third, middle + first * before + third * after, slope


@kernel
def heights(z: Floats, knots: Floats, coefficients: Floats, out: Floats) -> None:
    """Each term's spline at each of its projections."""
    _locate(z, knots, out)
    for k in range(z.shape[0]):
        for i in range(z.shape[1]):
            out[k, i] = _at(z[k, i], k, int(out[k, i]), knots, coefficients)[2]


@kernel
def linearise(
    x: Floats,
    z: Floats,
    y: Floats,
    w: Floats,
    knots: Floats,
    coefficients: Floats,
    dense: Floats,
    gram: Floats,
    pieces: Floats,
    places: Ints,
    basis: Floats,
) -> None:
    """The weighted cross-products of the residual and the derivatives of the fit.

    Their order is the residual, each term's direction, then each term's coefficients. The first
    two kinds are written to `dense`, for the caller to multiply. The rows of the coefficients,
    of which only three a term are not zero, are added to the lower triangle of `gram`.
    """
    p, terms, width = x.shape[1], z.shape[0], dense.shape[1]
    _locate(z, knots, pieces)
    for i in range(x.shape[0]):
        root, residual = math.sqrt(w[i]), y[i]
        for k in range(terms):
            j = int(pieces[k, i])
            first, third, height, slope = _at(z[k, i], k, j, knots, coefficients)
            residual -= height
            places[k] = width + k * coefficients.shape[1] + j
            basis[k, 0], basis[k, 1] = root * first, root * (1 - first - third)
            basis[k, 2] = root * third
            for column in range(p):
                dense[i, unsigned(1 + k * p + column)] = root * slope * x[i, column]
        dense[i, 0] = root * residual
        for k in range(terms):
            for a in range(3):
                row, value = unsigned(places[k] + a), basis[k, a]
                for column in range(width):
                    gram[row, column] += value * dense[i, column]
                for other in range(k + 1):
                    for b in range(3):
                        gram[row, unsigned(places[other] + b)] += value * basis[other, b]


@kernel
def line_gains(z: Floats, r: Floats, w: Floats, sums: Floats, gains: Floats) -> None:
    """For each row of `z`, the sum of squares of `r` that a line in each bin explains.

    The projections have variance 1, and `sums` has room for five sums in each bin.
    """
    bins = sums.shape[0]
    for k in range(z.shape[0]):
        for j in range(bins):
            for a in range(5):
                sums[j, a] = 0
        for i in range(z.shape[1]):
            u = z[k, i]
            j = unsigned(min(0.5 * bins * (1 + u / math.sqrt(1.5 + u * u)), bins - 1.0))
            sums[j, 0] += w[i]
            sums[j, 1] += w[i] * u
            sums[j, 2] += w[i] * u * u
            sums[j, 3] += w[i] * r[i]
            sums[j, 4] += w[i] * r[i] * u
        gains[k] = 0
        for j in range(bins):
            mass = sums[j, 0] + 1e-12
            # A little is added to each divisor, so that a few rows are not fitted exactly.
            spread = sums[j, 2] - sums[j, 1] ** 2 / mass + 1 / bins
            trend = sums[j, 4] - sums[j, 1] * sums[j, 3] / mass
            gains[k] += sums[j, 3] ** 2 / (mass + 1) + trend**2 / spread
