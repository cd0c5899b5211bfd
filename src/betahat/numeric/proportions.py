"""Intervals for a share of events, and the tails of a count of them."""

import bisect
import math
from typing import Any

import numpy as np
from scipy import special

from betahat.core.arrays import Floats

# Chances this close count as equal, so that rounding cannot part outcomes that are equally likely.
_SAME_CHANCE = 1e-7


def wilson_limits(
    share: Any, trials: Any, z: float = 1.959964, correction: float = 0
) -> tuple[Floats, Floats]:
    """Wilson's (1927) limits, by default for 95%. `correction` is for continuity, in events."""
    pull = z * z / trials
    below = np.maximum(share - correction / trials, 0)
    above = np.minimum(share + correction / trials, 1)

    def far(p: Floats) -> Floats:
        return np.asarray(p + pull / 2 + np.sqrt(pull * p * (1 - p) + pull**2 / 4))

    # The lower root comes from the product of the two, so that no events give exactly 0.
    return below**2 / far(below), np.where(above >= 1, 1.0, far(above) / (1 + pull))


def newcombe_limits(
    shares: Floats, trials: Floats, z: float, correction: float = 0
) -> tuple[float, float]:
    """Newcombe's (1998) limits for the first of two shares minus the second."""
    low, high = wilson_limits(shares, trials, z, correction)
    down, up, gap = shares - low, high - shares, float(shares[0] - shares[1])
    return gap - math.hypot(down[0], up[1]), gap + math.hypot(up[0], down[1])


def exact_limits(events: Any, trials: Any, level: float) -> tuple[Floats, Floats]:
    """The limits of Clopper and Pearson (1934). They are missing where there are no trials."""
    tail, rest = (1 - level) / 2, trials - events
    low = np.where(events > 0, special.betaincinv(events, rest + 1, tail), 0.0)
    high = np.where(rest > 0, special.betainccinv(events + 1, rest, tail), 1.0)
    return np.where(trials > 0, low, np.nan), np.where(trials > 0, high, np.nan)


def at_least(events: float, trials: float, chance: float) -> float:
    """The binomial probability of so many events or more."""
    if not 0 < events <= trials:
        return float(events <= 0)
    return float(special.betainc(events, trials - events + 1, chance))


def at_most(events: float, trials: float, chance: float) -> float:
    """The binomial probability of so many events or fewer."""
    if not 0 <= events < trials:
        return float(events >= 0)
    return float(special.betaincc(events + 1, trials - events, chance))


def no_likelier(events: int, trials: int, chance: float) -> float:
    """The binomial probability of all the counts that are no likelier than this one."""
    centre = trials * chance
    if events == centre or chance in (0, 1):
        return float(events == centre)

    def rarity(count: int) -> float:
        return _surprise(count, centre) + _surprise(trials - count, trials * (1 - chance))

    rises = events < centre
    far = range(math.ceil(centre), trials + 1) if rises else range(math.floor(centre), -1, -1)
    edge = far.start + far.step * bisect.bisect_left(far, rarity(events) - _SAME_CHANCE, key=rarity)
    low, high = sorted((events, edge))
    return min(1.0, at_most(low, trials, chance) + at_least(high, trials, chance))


def _surprise(count: int, mean: float) -> float:
    """Minus the log of a Poisson probability, free of the cancellation in huge factorials."""
    if count < 1000:
        return math.lgamma(count + 1) - count * math.log(mean) + mean
    deviance = count * math.log1p((count - mean) / mean) - (count - mean)
    return deviance + math.log(2 * math.pi * count) / 2 + 1 / (12 * count)
