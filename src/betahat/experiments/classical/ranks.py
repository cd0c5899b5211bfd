"""Wilcoxon's statistics, and their distributions when nothing differs."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from betahat.core.arrays import Array, Floats


@dataclass(frozen=True)
class Contest:
    """Every value of one sample against every value of another.

    Attributes:
        wins: The pairs in which the first is larger, with ties counting half.
        ties: The sum of t³ - t over the runs of t equal values in both samples together.
        own_ties: The same within each sample, which no shift of one sample changes.
        variance: That of the share of wins, by DeLong, DeLong and Clarke-Pearson (1988).
    """

    wins: float
    ties: float
    own_ties: float
    variance: float


def _runs(x: Floats) -> tuple[Floats, Floats]:
    """The distinct values of a sorted sample, and how often each occurs."""
    if (changes := x[1:] != x[:-1]).all():
        return x, np.ones(x.size)
    starts = np.flatnonzero(np.append(True, changes))
    return x[starts], np.diff(starts, append=x.size).astype(float)


def _tied(counts: Floats) -> float:
    return float((counts * counts - 1) @ counts)


def tied(x: Floats) -> float:
    """The sum of t³ - t over the runs of a sorted sample."""
    return _tied(_runs(x)[1])


def contest(x: Floats, y: Floats) -> Contest:
    """Compare two sorted samples."""
    if not (x.size and y.size):
        ties = tied(x) + tied(y)
        return Contest(0.0, ties, ties, math.nan)
    (first, times), (second, others) = _runs(x), _runs(y)
    place = second.searchsorted(first)
    shared = np.flatnonzero(second.take(place, mode="clip") == first)
    mine, theirs = times[shared], others[place[shared]]
    beaten = np.append(0.0, others.cumsum()).take(place)
    beaten[shared] += theirs / 2
    beating = np.bincount(place, times, second.size + 1)[:-1].cumsum()
    beating[place[shared]] -= mine / 2
    wins, own = float(times @ beaten), _tied(times) + _tied(others)

    def spread(scores: Floats, counts: Floats, n: int, rivals: int) -> float:
        scores -= counts @ scores / n
        return float(counts @ (scores * scores)) / (n * max(n - 1, 1) * rivals**2)

    variance = spread(beaten, times, x.size, y.size) + spread(beating, others, y.size, x.size)
    return Contest(wins, own + 3 * float(mine * theirs @ (mine + theirs)), own, variance)


@dataclass(frozen=True)
class Null:
    """The distribution of a statistic that runs from 0 to `most`, and is symmetric.

    `cumulative` has the exact chances of its lower half. Without them, it is taken for normal.
    """

    most: int
    sd: float
    correction: float = 0.0
    cumulative: Floats | None = None

    def at_most(self, statistic: float) -> float:
        if self.cumulative is None:
            return float(special.ndtr((statistic - self.most / 2 + self.correction) / self.sd))
        if (at := int(statistic)) < self.cumulative.size:
            return float(self.cumulative[at])
        return 1.0 if at == self.most else 1 - float(self.cumulative[self.most - at - 1])

    def critical(self, tail: float) -> int:
        """The least value at which the lower tail reaches this chance."""
        if self.cumulative is None:
            return math.ceil(self.most / 2 - self.correction + special.ndtri(tail) * self.sd)
        return int(self.cumulative.searchsorted(tail * (1 - 1e-14)))


def rank_sum_sd(m: int, n: int, ties: float) -> float:
    return math.sqrt(max(m * n / 12 * (m + n + 1 - ties / ((m + n) * (m + n - 1))), 0))


def signed_rank_sd(n: int, ties: float) -> float:
    return math.sqrt(n * (n + 1) * (2 * n + 1) / 24 - ties / 48)


@lru_cache(maxsize=16)
def rank_sum_chances(m: int, n: int) -> Floats:
    """The lower half of U's distribution function, from the Gaussian binomial coefficient."""
    m, n = sorted((m, n))
    size = m * n // 2 + 1
    # The subtractions would lose every digit of a float in larger samples.
    ways: Array = np.zeros(size + m, float if m < 50 and n < 50 else object)
    ways[0] = 1
    for i in range(1, m + 1):
        ways[n + i :] = ways[n + i :] - ways[: max(ways.size - n - i, 0)]
        whole = -(-size // i) * i
        ways[:whole] = ways[:whole].reshape(-1, i).cumsum(axis=0).ravel()
    total = math.comb(m + n, m)
    return np.asarray(
        ways[:size].cumsum() / (total if ways.dtype == object else float(total)), float
    )


@lru_cache(maxsize=16)
def signed_rank_chances(n: int) -> Floats:
    """The same for the sum of the ranks that a fair coin makes positive."""
    chances = np.zeros(n * (n + 1) // 4 + 1)
    chances[0] = 1
    for rank in range(1, n + 1):
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return chances.cumsum()
