"""Observed and fitted shares of events, in groups of similar fitted probability."""

from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Binned:
    """For each bin: its trials, the two shares, and the observed one's error under the model."""

    trials: Floats
    observed: Floats
    fitted: Floats
    std_error: Floats

    @staticmethod
    def usual_count(n: int) -> int:
        """About √n bins (Gelman and Hill, 2007), but few enough to read."""
        return int(np.clip(np.sqrt(n), 2, 100))

    @classmethod
    def of(cls, bins: Ints, y: Floats, fitted: Floats, weights: Floats) -> "Binned":
        expected = weights * fitted
        trials, events, means, variance = (
            np.bincount(bins, x) for x in (weights, weights * y, expected, expected * (1 - fitted))
        )
        return cls(trials, events / trials, means / trials, np.sqrt(variance) / trials)  # type: ignore[arg-type]

    def wilson_limits(self, z: float = 1.96) -> tuple[Floats, Floats]:
        pull = z * z / self.trials
        middle = (self.observed + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * self.observed * (1 - self.observed) + pull**2 / 4) / (1 + pull)
        return middle - reach, middle + reach
