"""Tests of normality."""

import math

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import special

from betahat.core.arrays import Floats

MOST_FOR_SHAPIRO = 5_000
_END_CORRECTIONS = (
    (0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056),
    (0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633),
)


def shapiro_wilk(x: Floats) -> tuple[float, float]:
    """W and its p-value for 3 to 5,000 values, by the approximations of Royston (1992)."""
    n = x.size
    scores = special.ndtri((np.arange(n, n - n // 2, -1) - 0.375) / (n + 0.25))
    ends = 1 if n < 6 else 2
    weights = scores / math.sqrt(2 * scores @ scores)
    if n > 3:
        weights[:ends] += [polyval(n**-0.5, terms) for terms in _END_CORRECTIONS[:ends]]
        inner, share = scores[ends:], 0.5 - weights[:ends] @ weights[:ends]
        weights[ends:] = inner * math.sqrt(share / (inner @ inner))
    ordered = np.sort(x - x.mean())
    w = min(float((weights @ (ordered[::-1] - ordered)[: n // 2]) ** 2 / (ordered @ ordered)), 1.0)
    if n == 3:
        return w, max(0.0, 6 / math.pi * (math.asin(math.sqrt(w)) - math.pi / 3))
    y = math.log(max(1 - w, 1e-300))
    if n < 12:
        y = -math.log(max(0.459 * n - 2.273 - y, 1e-300))
        mean = polyval(n, (0.5440, -0.39978, 0.025054, -0.0006714))
        log_sd = polyval(n, (1.3822, -0.77857, 0.062767, -0.0020322))
    else:
        mean = polyval(math.log(n), (-1.5861, -0.31082, -0.083751, 0.0038915))
        log_sd = polyval(math.log(n), (-0.4803, -0.082676, 0.0030302))
    return w, float(special.ndtr((mean - y) / math.exp(log_sd)))


def shape(power_sums: Floats) -> tuple[float, float]:
    """Skewness and excess kurtosis, from the sums of the values' 0th to 4th powers."""
    m1, m2, m3, m4 = power_sums[1:] / power_sums[0]
    variance = m2 - m1**2
    third, fourth = m3 - 3 * m1 * m2 + 2 * m1**3, m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4
    return float(third / variance**1.5), float(fourth / variance**2 - 3)


def jarque_bera(skewness: float, kurtosis: float, n: int) -> tuple[float, float]:
    """The statistic and its p-value, which holds for thousands of values."""
    statistic = n * (skewness**2 / 6 + kurtosis**2 / 24)
    return statistic, math.exp(-statistic / 2)
