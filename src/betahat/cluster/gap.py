"""The gap statistic (Tibshirani, Walther and Hastie, 2001)."""

import numpy as np

from betahat.cluster.engine import TooFewError, search
from betahat.core.arrays import Floats
from betahat.core.threads import in_turn, serial_blas
from betahat.kernels.clusters.layout import Cloud


def _log_squares(x: Floats, max_k: int, starts: int, seed: int) -> Floats:
    """The logarithm of the least sum of squares within 1, 2... clusters, while there is any."""
    x = x - x.mean(axis=0)
    cloud = Cloud(x, np.empty((len(x), 0), np.int32), np.ones(len(x)), np.zeros(1, np.int32), 0.0)
    sums = np.full(max_k, np.nan)
    sums[0] = np.einsum("ij,ij->", x, x)
    try:
        for k in range(2, max_k + 1):
            sums[k - 1] = search(cloud, k, starts, seed, rough=True).best.cost
    except TooFewError:
        pass
    return np.log(np.where(sums > 1e-20 * sums[0], sums, np.nan))


def gap_statistic(x: Floats, max_k: int, references: int, starts: int, seed: int) -> Floats:
    """The gap for each k from 1, and its standard error.

    The references are uniform in the box that the points span along their principal axes.
    """
    with serial_blas():
        left, lengths, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    spans = np.ptp(left, axis=0) * lengths

    def one(number: int) -> Floats:
        rng = np.random.default_rng([seed, number])
        own = rng.random((len(x), spans.size)) * spans if number else x
        return _log_squares(own, max_k, starts, seed + number)

    observed, *others = in_turn(one, range(references + 1), x.size * references)
    spread = np.std(others, axis=0, ddof=1) * np.sqrt(1 + 1 / references)
    return np.stack([np.mean(others, axis=0) - observed, spread])


def first_within_error(gaps: Floats, errors: Floats) -> int:
    """The smallest k whose gap is within one standard error of the next one's, or above it.

    Clusters of equal points have no gap, since theirs is infinite.
    """
    rising = (gaps[:-1] < gaps[1:] - errors[1:]) | (np.isnan(gaps[1:]) & ~np.isnan(gaps[:-1]))
    return int(np.argmin(np.append(rising, False))) + 1
