"""From a metric's sums to the effect of a contrast, with its test and its intervals."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from betahat.core.arrays import Floats
from betahat.experiments.online.arms import Contrast
from betahat.experiments.online.metrics import Metric
from betahat.experiments.online.rates import Rates
from betahat.numeric import tails

NO_LIMITS = (math.nan, math.nan)
# From this skewness of a difference on, Welch's intervals cover noticeably too seldom.
_SKEWED = 0.06


class Effect(Protocol):
    """The metric on the two sides of a contrast. `information` is how many units it is worth."""

    @property
    def base(self) -> float: ...
    @property
    def treated(self) -> float: ...
    @property
    def std_error(self) -> float: ...
    @property
    def base_error(self) -> float: ...
    @property
    def information(self) -> float: ...

    def test(self) -> tuple[float, float]:
        """The statistic and the p-value."""

    def limits(self, alpha: float) -> tuple[float, float]:
        """For the difference."""

    def ratio_limits(self, alpha: float) -> tuple[float, float]: ...


@dataclass(frozen=True)
class Means:
    """Two estimates that are about normal. `shared` is a variance of both, which cancels."""

    base: float
    treated: float
    base_error: float
    treated_error: float
    shared: float
    df: float
    information: float

    @property
    def std_error(self) -> float:
        return math.hypot(self.base_error, self.treated_error)

    def test(self) -> tuple[float, float]:
        statistic = (self.treated - self.base) / (self.std_error or math.nan)
        return statistic, float(tails.two_sided(statistic, self.df))

    def limits(self, alpha: float) -> tuple[float, float]:
        reach = tails.critical(1 - alpha, self.df) * (self.std_error or math.nan)
        return self.treated - self.base - reach, self.treated - self.base + reach

    def ratio_limits(self, alpha: float) -> tuple[float, float]:
        """Fieller's (1954), which exclude 1 just when those of the difference exclude 0."""
        if not (self.base > 0 and self.std_error > 0):
            return NO_LIMITS
        ratio, unit = self.treated / self.base, tails.critical(1 - alpha, self.df) / self.base
        shared = self.shared * unit * unit
        a, b = 1 - (self.base_error * unit) ** 2 - shared, ratio - shared
        c = ratio * ratio - (self.treated_error * unit) ** 2 - shared
        if not a > 0:
            return NO_LIMITS
        reach = math.sqrt(max(b * b - a * c, 0))
        return (b - reach) / a, (b + reach) / a


def effect_of(
    metric: Metric,
    sums: Floats,
    shifts: Floats,
    contrast: Contrast,
    rate: bool,
    ends: Floats | None = None,
) -> Effect:
    """`sums` has the products of (1, values less their `shifts`), for each arm and each period.

    The arms are compared within periods, which count by how well they can show a difference. A
    ratio is linearised by the delta method, and covariates are regressed out (Deng et al., 2013).
    `ends` are the least and the greatest value.
    """
    n, used, own = sums[..., 0, 0], contrast.weights != 0, len(metric.outcomes)
    with np.errstate(all="ignore"):
        precision = 1 / (contrast.weights[used, None] ** 2 / n[used]).sum(axis=0)
        information = float(4 * precision.sum())
        if rate and contrast.pair and n.shape[1] == 1 and information:
            treated, base = (sums[arm, 0, 0, 1::-1].tolist() for arm in contrast.pair)
            return Rates(base[0], base[1], treated[0], treated[1], information)
        means = np.nan_to_num(sums[..., 0, 1:] / n[..., None])
        scatter = sums[..., 1:, 1:] - n[..., None, None] * means[..., None] * means[..., None, :]
        shares = precision / precision.sum()
        centres = np.einsum("apd,p->ad", means, shares)
        estimates, slopes = centres[:, 0] + shifts[0], np.zeros(centres.shape)
        slopes[:, 0] = 1
        if metric.per:
            per = centres[:, 1] + shifts[1]
            estimates = estimates / per
            slopes[:, 0], slopes[:, 1] = 1 / per, -estimates / per
        pooled, free = scatter.sum(axis=1), np.maximum(n - 1, 0).sum(axis=1)
        shared, inflation = 0.0, 1.0
        if metric.covariates:
            theta, rank = _regression(pooled[used], np.nan_to_num(slopes[used]), own)
            estimates = (
                estimates
                - (
                    centres[:, own:]
                    - np.average(centres[used, own:], 0, n[used].sum(axis=1) + 1e-300)
                )
                @ theta
            )
            shared = float(
                theta
                @ pooled[used, own:, own:].sum(axis=0)
                @ theta
                / free[used].sum()
                / n[used].sum()
            )
            slopes[:, own:], inflation = -theta, 1 / np.maximum(1 - rank / free[used].sum(), 0)
        squares = np.einsum("ad,apde,ae->ap", slopes, scatter, slopes)
        # What is left of a constant is rounding.
        sizes = slopes[:, None] * np.sqrt(np.einsum("apdd->apd", sums[..., 1:, 1:]))
        squares *= squares > 1e-13 * np.square(sizes).sum(axis=2)
        spreads = np.where(n > 1, squares / (n - 1), (squares.sum(axis=1) / free)[:, None])
        if ends is not None:
            usual = squares[used].sum() / free[used].sum()
            mean = np.nansum((estimates * n.sum(axis=1))[used]) / n[used].sum()
            room = abs(mean) if metric.per else min(mean - ends[0], ends[1] - mean)
            if _lean(np.sqrt(usual) / room, contrast.weights[used], n[used].sum(axis=1)) > _SKEWED:
                # A small arm that happens to lack the large values also looks too precise.
                spreads = np.fmax(spreads, usual)
        variances = inflation * np.where(shares > 0, shares**2 * spreads / n, 0).sum(axis=1)
        if rate:
            # No events at all do not show that there can be none.
            variances = np.maximum(variances, 1 / n.sum(axis=1) ** 2)
        parts = (contrast.weights**2 * variances)[used]
        df = 1 / ((parts / parts.sum()) ** 2 / free[used]).sum()
        sides = [
            (x[used] @ estimates[used], np.sqrt(x[used] ** 2 @ variances[used]))
            for x in (contrast.base, contrast.treated)
        ]
    (base, base_error), (treated, treated_error) = np.nan_to_num(
        sides, nan=np.nan, posinf=np.nan, neginf=np.nan
    ).tolist()
    return Means(base, treated, base_error, treated_error, shared, float(df), information)


def _lean(variation: float, weights: Floats, n: Floats) -> float:
    """The least skewness of a contrast, from the values' spread over their room on one side."""
    return float(
        (variation - 1 / variation) * abs(np.sum(weights**3 / n**2)) / np.sum(weights**2 / n) ** 1.5
    )


def _regression(scatter: Floats, slopes: Floats, own: int) -> tuple[Floats, int]:
    """The slopes of the linearised metric on the covariates, within the arms, and their rank."""
    square = scatter[:, own:, own:].sum(axis=0)
    cross = np.einsum("ade,ae->d", scatter[:, own:, :own], slopes[:, :own])
    sizes = np.sqrt(np.where(square.diagonal() > 0, square.diagonal(), np.inf))
    theta, _, rank, _ = np.linalg.lstsq(square / sizes / sizes[:, None], cross / sizes, rcond=1e-10)
    return theta / sizes, int(rank)
