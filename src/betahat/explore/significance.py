"""Tests and intervals for correlations, and p-values adjusted for their number."""

import math
from functools import cache

import numpy as np
from numpy.polynomial.polynomial import polyval2d
from scipy import special

from betahat.core.arrays import Bools, Floats, Ints
from betahat.numeric import tails

ADJUSTMENTS = ("holm", "hochberg", "bonferroni", "BH", "fdr", "BY")
# The sizes up to which R's cor.test enumerates, or uses the series, when there are no ties.
_SPEARMAN_EXACT, _SPEARMAN_SERIES, _KENDALL_EXACT = 9, 1290, 49
# The Edgeworth series of Best and Roberts (1975). Entry i, j multiplies x^(2i + 1) / n^(j + 1).
_EDGEWORTH = (
    (0.2274, 0.2531, 0.1745),
    (-0.0758, 0.1033, 0.3932),
    (0.0, -0.0879, -0.0151),
    (0.0, 0.0072, -0.0831),
    (0.0, 0.0, 0.0131),
    (0.0, 0.0, -0.00046),
)


def pearson_test(r: Floats, n: Ints) -> tuple[Floats, Floats]:
    """Student's t, and its p-value."""
    with np.errstate(divide="ignore", invalid="ignore"):
        t = r * np.sqrt((n - 2) / ((1 - r) * (1 + r)))
    return t, 2 * special.stdtr(n - 2.0, -np.abs(t))


def spearman_test(r: Floats, n: Ints, tied: Bools) -> tuple[Floats, Floats]:
    """The sum of squared differences of ranks, and its p-value by AS 89 or, with ties, by t."""
    middle = n * (n**2.0 - 1) / 6
    p, untied = pearson_test(r, n)[1], ~tied & ~np.isnan(r)
    farther = np.rint(middle * (1 + np.abs(r)))
    series = untied & (n <= _SPEARMAN_SERIES)
    size = n[series]
    # The sum moves in steps of 2, so the correction for continuity is 1.
    x = ((farther[series] - 1) / middle[series] - 1) * np.sqrt(size - 1)
    correction = x / size * polyval2d(x * x, 1 / size, _EDGEWORTH) * np.exp(-x * x / 2)
    p[series] = 2 * (special.ndtr(-x) + correction)
    for count in np.unique(n[untied & (n <= _SPEARMAN_EXACT)]).tolist():
        these = untied & (n == count)
        p[these] = 2 * _spearman_tails(count)[farther[these].astype(int)]
    return middle * (1 - r), np.clip(p, 0, 1)


@cache
def _spearman_tails(n: int) -> Floats:
    """P(S >= s) for each s, by counting the ways to give each set of ranks to the first rows."""
    ways = np.zeros((1 << n, (n**3 - n) // 3 + 1))
    ways[0, 0] = 1
    for taken in range(1 << n):
        for rank in (rank for rank in range(n) if not taken >> rank & 1):
            step = (rank - taken.bit_count()) ** 2
            ways[taken | 1 << rank, step:] += ways[taken, : ways.shape[1] - step]
    return np.cumsum(ways[-1, ::-1])[::-1] / math.factorial(n)


def kendall_test(tau: Floats, n: Ints, tied: Bools, variance: Floats) -> tuple[Floats, Floats]:
    """z and its p-value; or for few rows and no ties, the concordant pairs and the exact one."""
    statistic = tau / np.sqrt(variance)
    p, exact = tails.two_sided(statistic), ~tied & ~np.isnan(tau) & (n <= _KENDALL_EXACT)
    for count in np.unique(n[exact]).tolist():
        these, pairs = exact & (n == count), math.comb(count, 2)
        statistic[these] = concordant = np.rint((1 + tau[these]) * pairs / 2).astype(int)
        p[these] = (
            2 * np.cumsum(_inversion_chances(count))[np.minimum(concordant, pairs - concordant)]
        )
    return statistic, np.minimum(p, 1)


@cache
def _inversion_chances(n: int) -> Floats:
    """The nth value of a random order adds from 0 to n - 1 inversions, each as likely."""
    return np.convolve(_inversion_chances(n - 1), np.full(n, 1 / n)) if n > 1 else np.ones(1)


def limits(
    method: str, r: Floats, n: Ints, variance: Floats, level: float
) -> tuple[Floats, Floats]:
    """Intervals by Fisher's z. `variance` is that of Kendall's tau under independence."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if method == "kendall":
            # Fieller, Hartley and Pearson's (1957) variance assumes no ties. With them tau-b
            # varies up to 2.25 times as much, so it grows as the variance of the test does.
            growth = variance / ((4 * n + 10) / (9.0 * n * (n - 1)))
            # For two-valued columns, z also varies as 1 / (1 - tau²). Others lie in between.
            growth /= (1 - np.minimum(r * r, 1 - 1 / n)) ** np.clip((growth - 1) / 1.25, 0, 1)
            spread = np.where(n > 4, 0.437 * growth / (n - 4), np.nan)
        else:
            # Bonett and Wright (2000) for Spearman's.
            spread = np.where(n > 3, (1 + r * r / 2 * (method == "spearman")) / (n - 3), np.nan)
        z, reach = np.arctanh(r), tails.critical(level) * np.sqrt(spread)
    return np.tanh(z - reach), np.tanh(z + reach)


def adjusted(p: Floats, method: str) -> Floats:
    """As R's `p.adjust`. Missing p-values do not count as tests."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    m, rank, rising = order.size, np.arange(1, order.size + 1), p[order]
    if method == "bonferroni":
        scaled = rising * m
    elif method == "holm":
        scaled = np.maximum.accumulate(rising * rank[::-1])
    else:
        factor = rank[::-1] if method == "hochberg" else m / rank
        factor = factor * (1 / rank).sum() if method == "BY" else factor
        scaled = np.minimum.accumulate((rising * factor)[::-1])[::-1]
    result = p.copy()
    result[order] = np.minimum(scaled, 1)
    return result
