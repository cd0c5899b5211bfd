"""The distribution of the Durbin-Watson statistic d = e'Ae / e'e under independence.

A is the matrix of squared first differences. `basis` is an orthonormal basis of the model's
columns, with a row for each vector.
"""

import math

import numpy as np
from scipy import special

from betahat.core.arrays import Floats

EXACT_BELOW = 100


def _below_zero(weights: Floats) -> float:
    """P(sum of weights x chi-squares < 0), by inverting the transform through its saddle point.

    On that path the integrand hardly oscillates, so even tiny probabilities keep their digits.
    """
    weights = weights[np.abs(weights) > 1e-12]
    if (weights > 0).all() or (weights < 0).all():
        return float((weights < 0).all())
    trials = special.expit(np.linspace(-9, 9, 200)) / (2 * weights.min())
    heights = -np.log1p(-2 * np.outer(trials, weights)).sum(axis=1) / 2 - np.log(-trials)
    saddle = trials[heights.argmin()]
    width = min(-saddle, saddle - 1 / (2 * weights.min()))
    u = np.arange(0, 40, 0.05)
    s = saddle + 1j * width * np.sinh(u)
    values = (np.exp(-np.log(1 - 2 * np.outer(s, weights)).sum(axis=1) / 2) / -s).real * np.cosh(u)
    return float(np.clip((values.sum() - values[0] / 2) * 0.05 * width / np.pi, 0, 1))


def exact_lower_tail(d: float, basis: Floats) -> float:
    beyond = np.linalg.qr(basis.T, "complete").Q[:, len(basis) :]
    steps = np.diff(beyond, axis=0)
    return _below_zero(np.linalg.eigvalsh(steps.T @ steps) - d)


def traces(basis: Floats) -> tuple[float, float]:
    """tr(HA), and 2 tr(HA²) - tr((HA)²), where H projects on the basis."""
    steps = np.diff(basis, axis=1)
    inner = steps @ steps.T
    twice = np.diff(steps, axis=1, prepend=0, append=0)
    return float(inner.trace()), float(2 * np.square(twice).sum() - np.square(inner).sum())


def approximate_traces(first: float, rank: int) -> tuple[float, float]:
    """The same from tr(HA) alone. The second is within 16 x rank, which is small beside 6n."""
    return first, first**2 / max(rank, 1)


def moments(n: int, rank: int, first: float, second: float) -> tuple[float, float]:
    """The mean and standard deviation of d (Durbin and Watson, 1950), from the `traces`."""
    total, df = 2 * (n - 1) - first, n - rank
    variance = 2 * (2 * (3 * n - 4) - second - total**2 / df) / (df * (df + 2))
    return total / df, math.sqrt(max(variance, 0))
