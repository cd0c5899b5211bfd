"""Two rates: the score test, and the intervals that it gives (Mee, 1984; Koopman, 1984)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from betahat.experiments.classical.ratios import risk_ratio
from betahat.numeric import tails


def _edge(inside: float, outside: float, rejected: Callable[[float], bool]) -> float:
    for _ in range(60):
        middle = (inside + outside) / 2
        inside, outside = (inside, middle) if rejected(middle) else (middle, outside)
    return inside


@dataclass(frozen=True)
class Rates:
    """Events and units on the base's side, and then on the treated one."""

    x0: float
    n0: float
    x1: float
    n1: float
    information: float

    @property
    def base(self) -> float:
        return self.x0 / self.n0

    @property
    def treated(self) -> float:
        return self.x1 / self.n1

    def _variance(self, base: float, treated: float) -> float:
        return base * (1 - base) / self.n0 + treated * (1 - treated) / self.n1

    @property
    def base_error(self) -> float:
        return math.sqrt(self._variance(self.base, 0))

    @property
    def std_error(self) -> float:
        return math.sqrt(self._variance(self.base, self.treated))

    def test(self) -> tuple[float, float]:
        pooled = (self.x0 + self.x1) / (self.n0 + self.n1)
        statistic = (self.treated - self.base) / (math.sqrt(self._variance(pooled, pooled)) or 1)
        return statistic, float(tails.two_sided(statistic))

    def _likeliest(self, gap: float) -> float:
        """The base's rate, if the treated one is known to be `gap` above it.

        It is the root of a cubic, whose closed form loses its digits when events are rare.
        """
        low, high = max(0, -gap), min(1, 1 - gap)
        p = (low + high) / 2
        for _ in range(100):
            counts = self.x0, self.x1, self.n0 - self.x0, self.n1 - self.x1
            pulls = [
                (x / r, r)
                for x, r in zip(counts, (p, p + gap, p - 1, p + gap - 1), strict=True)
                if x and r
            ]
            slope, bend = sum(x for x, _ in pulls), sum(x / r for x, r in pulls)
            low, high = (p, high) if slope > 0 else (low, p)
            if (
                abs(step := slope / (bend or math.inf)) < 1e-11 * min(p, 1 - p)
                or high - low < 1e-15
            ):
                break
            p = p + step if low < p + step < high else (low + high) / 2
        return p

    def limits(self, alpha: float) -> tuple[float, float]:
        square, seen = tails.critical(1 - alpha) ** 2, self.treated - self.base

        def rejected(gap: float) -> bool:
            base = self._likeliest(gap)
            return (seen - gap) ** 2 > square * self._variance(base, base + gap)

        return _edge(seen, -1, rejected), _edge(seen, 1, rejected)

    def ratio_limits(self, alpha: float) -> tuple[float, float]:
        if not self.x0:
            return math.nan, math.nan
        _, low, high = risk_ratio((self.x1, self.x0), (self.n1, self.n0), tails.critical(1 - alpha))
        return low, high
