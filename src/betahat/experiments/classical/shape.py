"""The shapes of samples that make a mean, or the t distribution, a poor guide."""

import math
from collections.abc import Iterator, Mapping, Sequence

from betahat.core.arrays import Floats
from betahat.core.numbers import number, percent
from betahat.core.values import Finding
from betahat.experiments.classical.samples import Samples
from betahat.numeric import tails
from betahat.numeric.moments import Moments

_LARGEST_SMALL = 5_000
_FEWEST_JUDGED = 5
# The chance of either finding in a normal sample is about this.
_FALSE_ALARMS = 0.005
_NOTABLE_SHARE = 0.25


def shape_findings(
    samples: Samples, moments: Sequence[Moments], names: Mapping[int, str]
) -> Iterator[Finding]:
    """Outliers and skew in the series that `names` has, by their position."""
    judged = [i for i in names if moments[i].n >= _FEWEST_JUDGED and moments[i].squares]
    outliers = {i: found for i in judged if (found := _outlier(names[i], moments[i]))}
    yield from outliers.values()
    if small := [i for i in judged if moments[i].n <= _LARGEST_SMALL and i not in outliers]:
        for i, values in zip(small, samples.whole(small), strict=True):
            yield from _skew(names[i], values, moments[i])


def _outlier(name: str, x: Moments) -> Finding | None:
    """Grubbs's (1950) test, where the value also accounts for much of the variance."""
    farthest = max(x.low, x.high, key=lambda value: abs(value - x.mean))
    share = min(1.0, (farthest - x.mean) ** 2 * x.n / (x.n - 1) / x.squares)
    if share < _NOTABLE_SHARE:
        return None
    t = math.sqrt((x.n - 2) * share / (1 - share)) if share < 1 else math.inf
    if x.n * tails.two_sided(t, x.n - 2) > _FALSE_ALARMS:
        return None
    return Finding(
        "outlier",
        f"One value of {name}, {number(farthest, 7)}, accounts for {percent(share)} of the "
        "variance, so the result leans on it.",
        "Check that it is no mistake, and compare with mann_whitney(), which uses only ranks.",
    )


def _skew(name: str, values: Floats, x: Moments) -> Iterator[Finding]:
    """Cochran's (1977) rule that a mean needs 25 values for each unit of squared skewness."""
    n, z = x.n, (values - x.mean) / math.sqrt(x.squares / x.n)
    skewness = float(z * z @ z) / n
    by_chance = tails.critical(1 - _FALSE_ALARMS) * math.sqrt(6 * (n - 2) / (n + 1) / (n + 3))
    if abs(skewness) > max(1, by_chance) and n < 25 * skewness**2:
        yield Finding(
            "skewed",
            f"The {n:,} values of {name} are too skewed (skewness {number(skewness, 2)}) for a "
            "sample of this size, so the t distribution is only a rough guide.",
            "Try their logarithms, or compare with mann_whitney(), which uses only ranks.",
        )
