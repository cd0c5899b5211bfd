"""Quantiles, by the bootstrap. A resample's order statistic can be drawn without the resample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats
from betahat.data.columns import Block
from betahat.data.source import Source
from betahat.experiments.online.arms import Arms, Contrast
from betahat.experiments.online.effects import NO_LIMITS
from betahat.experiments.online.metrics import Metric
from betahat.experiments.online.tallies import Reading, cells_of, values_of
from betahat.formula.evaluation import columns_of
from betahat.numeric import tails

_RESAMPLES = 20_000
# With fewer units than this on either side of a quantile, the bootstrap covers too seldom.
FEWEST_BEYOND = 5


@dataclass(frozen=True)
class Quantiles:
    """The two sides, with their values in each resample."""

    base: float
    treated: float
    bases: Floats
    treateds: Floats
    information: float

    @property
    def std_error(self) -> float:
        return float(np.std(self.treateds - self.bases))

    @property
    def base_error(self) -> float:
        return float(np.std(self.bases))

    def test(self) -> tuple[float, float]:
        gaps = self.treateds - self.bases
        if math.isnan(gaps[0]):
            return NO_LIMITS
        beyond = min(np.count_nonzero(gaps <= 0), np.count_nonzero(gaps >= 0))
        z, p_value = (
            (self.treated - self.base) / (self.std_error or math.nan),
            min(1.0, float(2 * (beyond + 1) / (gaps.size + 1))),
        )
        # Beyond the last draw, the normal tail takes over.
        return z, p_value if beyond else float(np.fmin(p_value, np.nan_to_num(tails.two_sided(z))))

    def limits(self, alpha: float) -> tuple[float, float]:
        return _middle(self.treateds - self.bases, alpha)

    def ratio_limits(self, alpha: float) -> tuple[float, float]:
        return _middle(self.treateds / self.bases, alpha) if self.bases.min() > 0 else NO_LIMITS


def _middle(values: Floats, alpha: float) -> tuple[float, float]:
    ordered, outside = np.sort(values), max(int(alpha / 2 * (values.size + 1)) - 1, 0)
    reach = 0.0 if outside else tails.critical(1 - alpha) * float(values.std())
    middle = ordered[values.size // 2]
    return float(min(ordered[outside], middle - reach)), float(
        max(ordered[-1 - outside], middle + reach)
    )


def _sorted_arms(metric: Metric, reading: Reading, source: Source, arms: Arms) -> list[Floats]:
    columns, text, learnt = arms.columns, metric.value.text, reading.learnt

    def divided(block: Block) -> list[tuple[object, Floats]]:
        order, starts, keys = cells_of([block.columns[name] for name in columns])
        return list(
            zip(keys, np.split(values_of(text, block, learnt)[order], starts[1:-1]), strict=True)
        )

    parts = [
        x
        for block in source.map([*dict.fromkeys([*columns, *columns_of([text])])], divided)
        for x in block
    ]
    wholes = (
        np.concatenate([x for own, x in parts if own == key], dtype=float) for key in arms.keys
    )
    return [np.sort(x[~np.isnan(x)]) for x in wholes]


def quantile_effects(
    metric: Metric, reading: Reading, source: Source, arms: Arms, seed: int
) -> Sequence[Quantiles]:
    rng, share, sides = np.random.default_rng(seed), metric.quantile or 0.5, []
    values = _sorted_arms(metric, reading, source, arms)
    for x in values:
        draws, place = np.full(_RESAMPLES, np.nan), share * (x.size - 1)
        if min(share, 1 - share) * x.size >= FEWEST_BEYOND:
            # Among n uniform numbers, the r-th smallest is Beta(r, n + 1 - r).
            ranks = int(place) + 1 + (rng.random(_RESAMPLES) < place % 1)
            draws = x[
                np.minimum(rng.beta(ranks, x.size + 1 - ranks) * x.size, x.size - 1).astype(np.intp)
            ]
        middle = (
            np.interp(place % 1, [0, 1], x[[int(place), math.ceil(place)]]) if x.size else np.nan
        )
        sides.append(np.append(middle, draws))

    def effect(contrast: Contrast) -> Quantiles:
        used = contrast.weights != 0
        base, treated = (x[used] @ np.array(sides)[used] for x in (contrast.base, contrast.treated))
        sizes = np.array([max(x.size, 1) for x in values])
        return Quantiles(
            float(base[0]),
            float(treated[0]),
            base[1:],
            treated[1:],
            4 / float(np.sum(contrast.weights**2 / sizes)),
        )

    return [effect(contrast) for contrast in arms.contrasts]
