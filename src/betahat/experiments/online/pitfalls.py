"""What can undermine an experiment, looked for without being asked."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import listed, quoted
from betahat.core.numbers import number, p_clause, percent
from betahat.core.values import Finding
from betahat.data.columns import Block
from betahat.experiments.online.analysis import (
    UNKNOWN,
    Analysis,
    dated,
    independence_p_value,
    is_rate,
)
from betahat.experiments.online.effects import effect_of
from betahat.experiments.online.metrics import Metric
from betahat.experiments.online.quantiles import FEWEST_BEYOND
from betahat.experiments.online.tallies import trimmed, values_of
from betahat.formula.evaluation import columns_of
from betahat.numeric import tails

_DOUBTFUL, _BROKEN = 0.01, 0.001
_FEWEST_EVENTS, _MANY_UNITS = 5, 1_000
# Extreme values are reported if they make this share of a metric's variance.
_DOMINANT = 0.25


def split_p_value(counts: Floats, planned: Floats) -> float:
    expected = counts.sum() * planned
    return tails.chi_square(float(np.sum((counts - expected) ** 2 / expected)), counts.size - 1)


def split_findings(analysis: Analysis, planned: Floats, stated: bool) -> Iterator[Finding]:
    counts, by_period = analysis.counts, dated(*analysis.by_period[:2])
    if analysis.stratified:
        shares = by_period[0] / by_period.sum(axis=0)
        alone = int(by_period[:, ~by_period.all(axis=0)].sum())
        yield Finding(
            "split_changes",
            f"The split changes over time: the control's share runs from {percent(shares.min())} "
            f"to {percent(shares.max())} ({p_clause(analysis.changing_p_value)}). So the "
            "variants are compared within periods, and a quantile gets no "
            "interval."
            + f" {alone:,} units are in periods that lack a variant, and cannot be compared."
            * bool(alone),
            "If the change was not planned, units may have been lost, which no comparison "
            "repairs. Find its cause. A period should not span a change.",
        )
    if (stated or not analysis.stratified) and (
        p_value := split_p_value(counts, planned)
    ) < _DOUBTFUL:
        seen, plan = (" / ".join(map(percent, x)) for x in (counts / counts.sum(), planned))
        yield Finding(
            "split_mismatch",
            f"The split of {listed(analysis.arms.names)} is {seen}, and chance "
            f"{'cannot' if p_value < _BROKEN else 'can hardly'} explain how far that is from "
            f"{plan} "
            f"({p_clause(p_value)}).",
            "Units lost unevenly bias every metric, so find the cause before you act."
            + " If the plan was not an equal split, give it as the option split." * (not stated),
            "invalid" if p_value < _BROKEN else "caution",
        )


def missing_findings(analysis: Analysis) -> Iterator[Finding]:
    counts, lost, uneven = analysis.counts, {}, []
    if absent := analysis.source.n_rows - int(counts.sum()):
        lost[listed(analysis.arms.columns)] = absent
    for metric, sums in zip(analysis.metrics, analysis.by_period[2], strict=True):
        if (gone := counts - sums[..., 0, 0].sum(axis=1)).any():
            lost[metric.name] = int(gone.sum())
            if (p_value := independence_p_value(np.stack([gone, counts - gone]))) < _BROKEN:
                uneven.append(
                    f"{metric.name} ({' / '.join(map(percent, gone / counts))}, "
                    f"{p_clause(p_value)})"
                )
    periods, by_period, _ = analysis.by_period
    if periods[-1] == "(missing)":
        fate = (
            "are left out, since the split changes"
            if analysis.stratified
            else "are not in the plot over time"
        )
        message = f"{by_period[:, -1].sum():,.0f} units have no time, and {fate}."
        yield Finding("missing_times", message, "Find out why they lack one.")
    if lost:
        yield Finding(
            "rows_dropped",
            f"Of the {analysis.source.n_rows:,} units, some are left out where they lack a value: "
            f"{listed(f'{count:,} in {name}' for name, count in lost.items())}.",
            "If a gap means that nothing happened, fill it with 0.",
            "note" if max(lost.values()) < 0.05 * analysis.source.n_rows else "caution",
        )
    if uneven:
        yield Finding(
            "uneven_missing",
            f"These metrics are missing more often in some variants: {listed(uneven)}.",
            "The units that are left are no longer alike, so the comparison is biased. Fill the "
            "gaps.",
            "invalid",
        )


def _fences(analysis: Analysis, text: str) -> tuple[float, float]:
    """Where a sample met too few values to tell, only the far half of the range is extreme."""
    reading = analysis.reading
    if math.isfinite(reading.fences[text][1]) or text in reading.binary - analysis.found.fractional:
        return reading.fences[text]
    ends, shift = analysis.found.ends[reading.texts.index(text)], reading.shifts[text]
    reach = (
        float(np.abs(ends - shift).max()) / 2 if analysis.source.n_rows >= _MANY_UNITS else math.inf
    )
    return shift - reach, shift + reach


def _first_row(analysis: Analysis, text: str, value: float) -> str:
    learnt = analysis.reading.learnt

    def place(block: Block) -> list[int]:
        hits = np.flatnonzero(np.isclose(values_of(text, block, learnt), value, 1e-6, 0))
        return [block.start + int(hit) for hit in hits[:1]]

    source, columns = analysis.source, columns_of([text])
    # A map of rows in memory stops at the first block that has the value.
    parts = (
        source.map(columns, place)
        if source.in_memory
        else [source.fold(columns, place, lambda one, other: one or other)]
    )
    row = next(x for hits in parts for x in hits)
    return (
        f"row {row + 1}" if analysis.rows is None else f"the unit of row {analysis.rows[row] + 1}"
    )


def outlier_findings(analysis: Analysis) -> Iterator[Finding]:
    reading, told = analysis.reading, set()
    places = ((i, x, j) for i, x in enumerate(analysis.metrics) for j in range(len(x.outcomes)))
    for i, metric, j in places:
        text = metric.outcomes[j].text
        (low, high), (least, most) = (
            analysis.found.ends[reading.texts.index(text)],
            _fences(analysis, text),
        )
        if metric.quantile or text in told or not (low < least or high > most):
            continue
        rest = analysis.again(trimmed(reading, metric, {text: (least, most)}))
        sums = [x.by_period[2][at].sum(axis=(0, 1)) for x, at in ((analysis, i), (rest, 0))]
        whole, left = (x[j + 1, j + 1] - x[0, j + 1] ** 2 / max(x[0, 0], 1) for x in sums)
        worst, count = (
            float(high if high - most > least - low else low),
            int(sums[0][0, 0] - sums[1][0, 0]),
        )
        # Many values that far out are the metric itself, and no exception.
        if left > (1 - _DOMINANT) * whole or (count > 3 and math.isinf(reading.fences[text][1])):
            continue
        told.add(text)
        first: Any = rest.results[0]
        figures = [number(first[name], 3) for name in ("estimate", "conf_low", "conf_high")]
        yield Finding(
            "extreme_values",
            f"Extreme values make {percent(1 - left / whole)} of the variance of "
            f"{'the denominator of ' * j}{metric.name}. They are in {count:,} of the units, as "
            "far as "
            f"{number(worst)} in {_first_row(analysis, text, worst)}, and they were kept. Without "
            "them, "
            f"the effect of {first['variant']} is {figures[0]} ({figures[1]} to {figures[2]}).",
            f"Look for bots or errors. Remove them, or cap the metric as in "
            f"pmin({'x' if analysis.rows is None else 'sum(x)'}, 500), by a rule that ignores the "
            "variant.",
        )


def power_findings(analysis: Analysis, smallest_lift: float) -> Iterator[Finding]:
    weak, stuck, few = {}, dict[str, None](), []
    rows: Any = analysis.results
    for row in (row for row in rows if row["decision"] == UNKNOWN):
        name = row["term"] + f" for {row['variant']}" * (len(analysis.arms.contrasts) > 1)
        if math.isnan(row["conf_low"]):
            stuck[row["term"]] = None
        elif row["control"] > 0 and (lift := row["detectable"] / row["control"]) > smallest_lift:
            weak[name] = f"{name} ({percent(lift)})"
    for metric, sums in zip(analysis.metrics, analysis.by_period[2], strict=True):
        n, events = sums[..., 0, :2].sum(axis=1).T
        if is_rate(metric, analysis.reading, analysis.found):
            few += [metric.name] * bool(
                n.min() / (n.sum() or 1) * min(events.sum(), (n - events).sum()) < _FEWEST_EVENTS
            )
    if weak:
        yield Finding(
            "low_power",
            f"The test could easily have missed a lift of {percent(smallest_lift)}. These are the "
            f"smallest that it would find four times in five: {listed(weak.values())}.",
            "Not finding an effect says little here. See with power how many units it would take.",
        )
    if few:
        message = (
            f"These rates have too few events, or non-events, to conclude much: {quoted(few)}."
        )
        yield Finding("low_power", message, "Their p-values are rough. Gather more units.")
    if stuck:
        yield Finding(
            "no_interval",
            f"These metrics have no interval: {quoted(stuck)}.",
            "That takes values that vary, and a period with both variants. A quantile needs a "
            f"steady split, and {FEWEST_BEYOND} units on each side of it.",
        )


def covariate_findings(analysis: Analysis) -> Iterator[Finding]:
    """A covariate that differs between the variants was probably measured too late."""
    suspects = {}
    for metric, sums in zip(analysis.metrics, analysis.by_period[2], strict=True):
        own = sums if analysis.stratified else sums.sum(axis=1, keepdims=True)
        for j, value in enumerate(metric.covariates, 1 + len(metric.outcomes)):
            alone = own[..., [0, j], :][..., [0, j]]
            effects = (
                effect_of(Metric("", value), alone, np.zeros(1), x, False)
                for x in analysis.arms.contrasts
            )
            if (p_value := min(np.nan_to_num(x.test()[1], nan=1) for x in effects)) < _BROKEN / len(
                analysis.arms.contrasts
            ):
                suspects[value.text] = f"{value.text} ({p_clause(p_value)})"
    if suspects:
        yield Finding(
            "covariate_differs",
            f"These covariates differ between the variants: {listed(suspects.values())}.",
            "Use only what was measured before the test. Adjusting for anything else hides the "
            "effect.",
            "invalid",
        )
