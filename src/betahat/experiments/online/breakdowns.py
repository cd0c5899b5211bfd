"""The effects by segment and over time, and whether they differ."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError, listed
from betahat.core.numbers import p_clause
from betahat.core.values import Cell, Finding
from betahat.experiments.online.analysis import Analysis
from betahat.experiments.online.effects import Effect
from betahat.experiments.online.metrics import Metric
from betahat.experiments.online.tallies import Reading, Tally, tally
from betahat.numeric import tails

MAX_SEGMENTS = 100
# A part with fewer units than this has too unsure a variance to be weighted by it.
_FEWEST = 60
_STRONG = 0.01


def _weighted(effects: Sequence[Effect], relative: bool) -> tuple[Floats, Floats, Floats]:
    """The positions of the effects that can be compared, their sizes and their precisions."""
    base, treated, error, own, units = np.array(
        [(x.base, x.treated, x.std_error, x.base_error, x.information) for x in effects]
    ).T
    usable = np.flatnonzero((units >= _FEWEST) & (own > 0) & (error > own * 1.000001))
    base, treated, error, own = base[usable], treated[usable], error[usable], own[usable]
    if relative and (base > 2 * own).all() and (treated > 0).all():
        return (
            usable * 1.0,
            np.log(treated / base),
            1 / ((own / base) ** 2 + (error**2 - own**2) / treated**2),
        )
    unit = error.max(initial=0)
    return usable * 1.0, (treated - base) / unit, (unit / error) ** 2


def _differing_p_value(effects: Sequence[Effect]) -> float:
    """Cochran's test."""
    _, sizes, weights = _weighted(effects, False)
    if sizes.size < 2:
        return math.nan
    return tails.chi_square(
        float(weights @ (sizes - np.average(sizes, weights=weights)) ** 2), sizes.size - 1
    )


def by_segment(analysis: Analysis, name: str) -> tuple[list[dict[str, Cell]], list[Finding]]:
    """Each segment's results, with intervals that hold for all of a column's segments together."""
    arms, periods, width = (
        analysis.arms,
        analysis.periods if analysis.stratified else None,
        len(analysis.arms.columns),
    )
    others: dict[str, Any] = {name: lambda column: column} | (
        {periods.column: periods} if periods else {}
    )
    found = tally(analysis.reading, analysis.source, arms.columns, others)
    levels, counts, _ = arms.gathered(found, analysis.reading, width)
    if len(levels) > MAX_SEGMENTS:
        raise DataError(
            f"'{name}' has {len(levels):,} values, and a segment can have {MAX_SEGMENTS}. Group "
            "them."
        )
    parts = []
    for level in levels:
        cells = {
            key: x
            for key, x in found.cells.items()
            if level == ("(missing)" if key[width] is None else key[width])
        }
        part = Tally(cells, found.ends)
        groups, _, sums = arms.gathered(part, analysis.reading, width + 1 if periods else None)
        parts.append([analysis.comparable(groups, x) for x in sums])
    rows, differing = [], []
    for i, metric in ((i, x) for i, x in enumerate(analysis.metrics) if not x.quantile):
        effects = [[analysis.effect(i, sums[i], x, True) for x in arms.contrasts] for sums in parts]
        for j, contrast in enumerate(arms.contrasts):
            p_value = _differing_p_value([own[j] for own in effects])
            for level, own, count in zip(levels, effects, counts.sum(axis=0), strict=True):
                row = analysis.compared(
                    metric, contrast, own[j], analysis.spending(own, len(levels))
                )
                rows.append(
                    {
                        "segment": name,
                        "level": level,
                        "n": int(count),
                        **row,
                        "differing_p_value": p_value,
                    }
                )
            if p_value * len(analysis.results) < analysis.alpha:
                differing.append(f"{contrast.name} on {metric.name} ({p_clause(p_value)})")
    finding = Finding(
        "segments_differ",
        f"These effects differ between the segments of '{name}': {listed(differing)}.",
        "Unless you planned to look at these segments, confirm it in a new test.",
        "note",
    )
    return rows, [finding] * bool(differing)


def over_time(analysis: Analysis) -> list[dict[str, Cell]]:
    """Each period's own effect, and that of the periods so far with an always-valid interval."""
    assert analysis.periods
    (groups, counts, sums), rows = analysis.by_period, []
    dated = [(i, int(group)) for i, group in enumerate(groups) if group != "(missing)"]
    horizon = analysis.horizon or float(counts.sum())
    for position, metric in ((i, x) for i, x in enumerate(analysis.metrics) if not x.quantile):
        for contrast in analysis.arms.contrasts:
            looks = replace(
                analysis.spending(analysis.effects[position]), horizon=horizon, loadings=None
            )
            for i, period in dated:
                own = analysis.effect(position, sums[position][:, i : i + 1], contrast)
                total = analysis.effect(
                    position, sums[position][:, : i + 1], contrast, analysis.stratified
                )
                limits = *own.limits(analysis.alpha), *total.limits(looks.each(total.information))
                row: dict[str, Cell] = {
                    "term": metric.name,
                    "variant": contrast.name,
                    "period": analysis.periods.label(period),
                }
                row |= {
                    "n": int(counts[:, i].sum()),
                    "control_share": float(counts[0, i] / counts[:, i].sum()),
                }
                row |= {
                    "estimate": own.treated - own.base,
                    "conf_low": limits[0],
                    "conf_high": limits[1],
                }
                rows.append(
                    row
                    | {
                        "so_far": total.treated - total.base,
                        "so_far_low": limits[2],
                        "so_far_high": limits[3],
                    }
                )
    return rows


def _trend(effects: Sequence[Effect], relative: bool) -> float:
    """The z of a line through the periods' effects, or of the first third against the rest."""
    places, sizes, weights = _weighted(effects, relative)
    if places.size < 2:
        return 0.0
    shapes = (
        x - np.average(x, weights=weights)
        for x in (places, np.arange(places.size) >= places.size / 3)
    )
    return max((float(weights @ (x * sizes) / math.sqrt(weights @ x**2)) for x in shapes), key=abs)


def novelty(analysis: Analysis, fading: Sequence[Metric]) -> Iterator[Finding]:
    """Whether an effect changes as time goes on. With events, that is time since a unit's first."""
    groups, _, sums = analysis.by_period
    dated = [i for i, group in enumerate(groups) if group != "(missing)"]
    within = analysis.again(Reading.of(fading, analysis.source)) if fading else None
    moving: dict[bool, list[str]] = {True: [], False: []}
    for i, metric in ((i, x) for i, x in enumerate(analysis.metrics) if not x.quantile):
        for j, contrast in enumerate(analysis.arms.contrasts):
            effects = [analysis.effect(i, sums[i][:, k : k + 1], contrast) for k in dated]
            # Where the metric's own level moves, an effect is steady if its size or its share is.
            z = min((_trend(effects, relative) for relative in (False, True)), key=abs)
            for own, found in zip(fading, within.effects if within else (), strict=True):
                z = (
                    max(z, found[j].test()[0], key=lambda x: np.nan_to_num(abs(x)))
                    if own.name == metric.name
                    else z
                )
            if (p_value := min(1, 3 * len(analysis.results) * tails.two_sided(z))) < _STRONG:
                whole = analysis.effects[i][j]
                moving[(z > 0) != (whole.treated > whole.base)].append(
                    f"{contrast.name} on {metric.name} ({p_clause(p_value)})"
                )
    for fades, names in moving.items():
        if names:
            yield Finding(
                "novelty",
                f"These effects fade over time, as that of a novelty does: {listed(names)}."
                if fades
                else f"These effects grow over time, as if people are learning: {listed(names)}.",
                "The lasting effect is more like that of the last periods. Run on until it is "
                "level.",
            )
