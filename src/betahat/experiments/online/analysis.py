"""An experiment's rows, tallied, and the comparisons that follow from any division of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.values import Cell
from betahat.data.source import Source
from betahat.experiments.online.arms import Arms, Contrast
from betahat.experiments.online.effects import NO_LIMITS, Effect, effect_of
from betahat.experiments.online.levels import Spending
from betahat.experiments.online.metrics import Metric
from betahat.experiments.online.periods import Periods
from betahat.experiments.online.quantiles import quantile_effects
from betahat.experiments.online.tallies import Reading, Tally, tally
from betahat.numeric import tails

BETTER, WORSE, UNKNOWN, INTERACTS = "better", "worse", "not yet known", "interaction"
# Evidence this strong that the split changes makes the comparison one within periods.
_CHANGING = 0.01
_POWER = 0.8


def independence_p_value(counts: Floats) -> float:
    """Pearson's test of a table of counts."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return math.nan
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return tails.chi_square(
        float(np.sum((counts - expected) ** 2 / expected)), math.prod(x - 1 for x in counts.shape)
    )


def dated(periods: Sequence[str], values: Floats) -> Floats:
    """Figures for each arm and period, without the units that lack a time, unless all do."""
    return values[:, :-1] if len(periods) > 1 and periods[-1] == "(missing)" else values


def is_rate(metric: Metric, reading: Reading, found: Tally) -> bool:
    return (
        len(metric.values) == 1
        and not metric.quantile
        and metric.value.text in reading.binary - found.fractional
    )


@dataclass(frozen=True)
class Analysis:
    """`rows` has each unit's row in the user's data, where the source is a rolled-up one."""

    source: Source
    reading: Reading
    arms: Arms
    found: Tally
    periods: Periods | None
    rows: Ints | None
    alpha: float
    correction: str
    horizon: float | None
    seed: int

    @property
    def metrics(self) -> Sequence[Metric]:
        return self.reading.metrics

    @cached_property
    def by_period(self) -> tuple[list[str], Floats, list[Floats]]:
        place = len(self.arms.columns) if self.periods else None
        return self.arms.gathered(self.found, self.reading, place)

    @property
    def counts(self) -> Floats:
        return np.asarray(self.by_period[1].sum(axis=1))

    @cached_property
    def changing_p_value(self) -> float:
        return independence_p_value(dated(self.by_period[0], self.by_period[1]))

    @property
    def stratified(self) -> bool:
        return self.changing_p_value < _CHANGING

    def comparable(self, periods: Sequence[str], sums: Floats) -> Floats:
        """Where the split changes, units with no time would bring its bias back."""
        return dated(periods, sums) if self.stratified else sums

    def effect(
        self, position: int, sums: Floats, contrast: Contrast, within: bool = False
    ) -> Effect:
        """`sums` are a metric's for some periods, which are pooled unless it is `within` them."""
        metric = self.metrics[position]
        shifts = np.array([self.reading.shifts[value.text] for value in metric.values])
        own = sums if within else sums.sum(axis=1, keepdims=True)
        ends = self.found.ends[self.reading.places(metric)[0]]
        return effect_of(
            metric, own, shifts, contrast, is_rate(metric, self.reading, self.found), ends
        )

    @cached_property
    def effects(self) -> list[Sequence[Effect]]:
        """For each metric and contrast."""
        return [
            quantile_effects(metric, self.reading, self.source, self.arms, self.seed)
            if metric.quantile
            else [
                self.effect(i, self.comparable(self.by_period[0], sums), x, self.stratified)
                for x in self.arms.contrasts
            ]
            for i, (metric, sums) in enumerate(zip(self.metrics, self.by_period[2], strict=True))
        ]

    def again(self, reading: Reading) -> "Analysis":
        """The same analysis of other metrics."""
        others = {self.periods.column: self.periods} if self.periods else {}
        return replace(
            self, reading=reading, found=tally(reading, self.source, self.arms.columns, others)
        )

    def spending(self, effects: Sequence[Effect], families: int = 1) -> Spending:
        families *= len(self.metrics) if self.correction == "all" else 1
        if self.correction == "none":
            return Spending(self.alpha, horizon=self.horizon)
        return Spending.of(self.alpha, effects, len(self.arms.columns) == 1, families, self.horizon)

    def compared(
        self, metric: Metric, contrast: Contrast, effect: Effect, spending: Spending
    ) -> dict[str, Cell]:
        """A row of the table of results."""
        alpha, (statistic, p_value) = spending.each(effect.information), effect.test()
        (low, high), ratios, relative = (
            effect.limits(alpha),
            NO_LIMITS,
            effect.base > 0 and not contrast.interaction,
        )
        if metric.quantile and self.stratified:
            statistic, p_value, low, high = (math.nan,) * 4
        elif relative:
            ratios = effect.ratio_limits(alpha)
        decision = UNKNOWN
        if low > 0 or high < 0:
            decision = (
                INTERACTS
                if contrast.interaction
                else BETTER
                if (low > 0) != metric.lower
                else WORSE
            )
        return {
            "term": metric.name,
            "kind": "rate" if is_rate(metric, self.reading, self.found) else metric.kind,
            "variant": contrast.name,
            "decision": decision,
            "control": math.nan if contrast.interaction else effect.base,
            "treatment": math.nan if contrast.interaction else effect.treated,
            "estimate": effect.treated - effect.base,
            "std_error": effect.std_error,
            "statistic": statistic,
            "p_value": p_value,
            "adjusted_p_value": spending.adjusted(p_value, effect.information),
            "conf_low": low,
            "conf_high": high,
            "lift": effect.treated / effect.base - 1
            if relative and not math.isnan(ratios[0])
            else math.nan,
            "lift_low": ratios[0] - 1,
            "lift_high": ratios[1] - 1,
            "detectable": (tails.critical(1 - alpha) + tails.critical(2 * _POWER - 1))
            * (effect.std_error or math.nan),
        }

    @cached_property
    def results(self) -> list[dict[str, Cell]]:
        return [
            self.compared(metric, contrast, effect, self.spending(effects))
            for metric, effects in zip(self.metrics, self.effects, strict=True)
            for contrast, effect in zip(self.arms.contrasts, effects, strict=True)
        ]
