"""The error rate that each comparison may spend, given the others and the repeated looks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from betahat.core.arrays import Floats
from betahat.experiments.classical.dunnett import any_beyond, level_each
from betahat.experiments.online.effects import Effect
from betahat.numeric import tails


@dataclass(frozen=True)
class Spending:
    """`alpha` is shared among `count` comparisons, and again among so many `families` of them.

    With `loadings` they share a control, and Dunnett's (1955) method applies. With a `horizon`, the
    intervals hold at every look (Waudby-Smith et al., 2024), and are narrowest at so many units.
    """

    alpha: float
    count: int = 1
    families: int = 1
    loadings: Floats | None = None
    horizon: float | None = None

    @classmethod
    def of(
        cls,
        alpha: float,
        effects: Sequence[Effect],
        shared: bool,
        families: int,
        horizon: float | None,
    ) -> "Spending":
        loadings = None
        if shared and len(effects) > 1 and not horizon:
            loadings = np.array([x.base_error / (x.std_error or math.inf) for x in effects])
            loadings = np.nan_to_num(loadings)
        return cls(alpha, len(effects), families, loadings, horizon)

    def _reach(self, information: float) -> float:
        """The units so far times the variance of the mixture of effects."""
        assert self.horizon
        level = -2 * math.log(self.alpha)
        return max(information, 1) / self.horizon * (level + math.log(level + 1))

    def each(self, information: float) -> float:
        """The level at which to compute one comparison's ordinary interval."""
        alpha = self.alpha / self.families
        if self.horizon:
            reach, alpha = self._reach(information), alpha / self.count
            return max(
                float(
                    tails.two_sided(math.sqrt((1 + 1 / reach) * math.log((1 + reach) / alpha**2)))
                ),
                1e-15,
            )
        if self.loadings is None:
            return alpha / self.count
        return self._shared_level

    @cached_property
    def _shared_level(self) -> float:
        assert self.loadings is not None
        return level_each(self.alpha / self.families, self.loadings, 2)

    def adjusted(self, p_value: float, information: float) -> float:
        """The least `alpha` at which the comparison would count."""
        if math.isnan(p_value) or not p_value:
            return p_value
        z = -float(special.ndtri(p_value / 2))
        if self.horizon:
            reach = self._reach(information)
            p_value = math.sqrt(1 + reach) * math.exp(-z * z / 2 * reach / (1 + reach))
        own = p_value * self.count
        if self.loadings is not None and z < 7:
            own = any_beyond(z, self.loadings, 2)
        return min(own * self.families, 1.0)
