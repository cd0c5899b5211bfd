"""Observed and fitted means, in groups of rows with similar fitted values."""

from functools import cached_property

import numpy as np

from betahat.core.arrays import Floats
from betahat.numeric.families import Family
from betahat.numeric.proportions import wilson_limits


class Binned:
    """The bins that have rows. `std_error` is the observed mean's, at a dispersion of 1."""

    def __init__(self, sums: Floats) -> None:
        self.weight, observed, fitted, variance = sums[:, sums[0] > 0]
        self.observed, self.fitted = observed / self.weight, fitted / self.weight
        self.std_error = np.sqrt(variance) / self.weight
        self.count = int(self.weight.size)

    @staticmethod
    def usual_count(n: int) -> int:
        """About √n bins (Gelman and Hill, 2007), but few enough to read."""
        return int(np.clip(np.sqrt(n), 2, 100))

    @staticmethod
    def sums(
        edges: Floats, family: Family, y: Floats, mu: Floats, weights: Floats | None
    ) -> Floats:
        """The totals of each bin, which can be added over blocks of rows."""
        bins = np.searchsorted(edges, mu)
        values = (np.ones(y.size), y, mu, family.variance(mu))
        return np.array(
            [
                np.bincount(bins, x if weights is None else x * weights, edges.size + 1)
                for x in values
            ]
        )

    @cached_property
    def wilson_limits(self) -> tuple[Floats, Floats]:
        """The 95% limits of each observed share."""
        return wilson_limits(self.observed, self.weight)
