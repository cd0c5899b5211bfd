"""Count, mean, spread and range of a column, as a summary that merges with `+`."""

import math
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats


def root_mean_square(x: Floats) -> float:
    """Of at least one value. It is right even where the squares would overflow or vanish."""
    unit = math.ldexp(0.5, math.frexp(np.abs(x).max())[1])
    return unit * math.sqrt(np.square(x / unit).mean())


@dataclass(frozen=True)
class Moments:
    """`squares` is the sum of squared deviations from the mean. With weights, `n` is their sum."""

    n: float = 0
    mean: float = 0.0
    squares: float = 0.0
    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, x: Floats, weights: Floats | None = None) -> "Moments":
        n = x.size if weights is None else float(weights.sum())
        if not n:
            return cls()
        mean = float(x.sum() if weights is None else x @ weights) / n
        deviations = x - mean
        squares = np.dot(deviations, deviations if weights is None else deviations * weights)
        return cls(n, mean, float(squares), float(x.min()), float(x.max()))

    def __add__(self, other: "Moments") -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque."""
        if not (self.n and other.n):
            return self if self.n else other
        n, gap = self.n + other.n, other.mean - self.mean
        return Moments(
            n,
            self.mean + gap * other.n / n,
            self.squares + other.squares + gap * gap * self.n * other.n / n,
            min(self.low, other.low),
            max(self.high, other.high),
        )

    @property
    def sd(self) -> float:
        return math.sqrt(self.squares / (self.n - 1)) if self.n > 1 else math.nan
