"""Partial dependence (Friedman, 2001): the mean prediction as one column is varied."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from betahat.core.arrays import Floats, Ints, top_k
from betahat.core.charts import Axis, Chart, Intervals, Layer, Line, Panel
from betahat.core.errors import DataError
from betahat.data.columns import Column, Labels, days, is_temporal, level_text
from betahat.data.source import scattered
from betahat.formula.rows import Recipe
from betahat.results.importance import Rearranged
from betahat.results.supervised import Learner

# For each column drawn: its axis "label", the "places" or level "names", and the "means".
Curves: TypeAlias = tuple[Mapping[str, Any], ...]
_STEPS, _MOST_LEVELS, _MOST_CLASSES, _MOST_PANELS, _MOST_TRACED = 20, 10, 8, 9, 100


def dependence(model: Learner, effort: int, columns: Sequence[str] = ()) -> Curves:
    """The curves of some columns, or of those that move the prediction most.

    `effort` is about how many multiplications one prediction takes.
    """
    frame = model.training_rows("The plot of effects").sampled(1_000)
    block, complete = frame.excerpt, frame.collect(lambda rows: [rows.index])[0]
    assert block is not None
    names = columns or Recipe(model.design).columns[:_MOST_TRACED]
    budget = min(20_000, 10**10 // effort)
    others = complete[scattered(complete.size, min(100, max(4, budget // _STEPS // len(names))))]
    curves = []
    for name in names:
        donors, axis = _grid(name, block.columns[name], complete)
        table = Rearranged(block, np.tile(others, donors.size), [name], donors.repeat(others.size))
        try:
            found = model.predictions(table)
        except DataError:
            # A term such as log(a - b) need not exist for values from different rows.
            continue
        values = found.values if found.chances is None else found.chances
        means = np.ma.masked_invalid(values.reshape(-1, donors.size, others.size)).mean(axis=2)
        curves.append({**axis, "means": means.filled(np.nan)})
    reach = np.array([_reach(curve["means"]) for curve in curves])
    return tuple(curves[i] for i in np.sort(top_k(reach, _MOST_PANELS)))


def _reach(means: Floats) -> float:
    return float(np.max(np.fmax.reduce(means, axis=1) - np.fmin.reduce(means, axis=1)))


def _grid(name: str, column: Column, rows: Ints) -> tuple[Ints, dict[str, Any]]:
    """Rows whose values span a column, and its axis. Values that occur suit any term."""
    if isinstance(column, Labels):
        codes, first, counts = np.unique(column.codes[rows], return_index=True, return_counts=True)
        common = np.sort(top_k(counts, _MOST_LEVELS))
        names = tuple(level_text(column.levels[x]) if x >= 0 else "NA" for x in codes[common])
        places = np.arange(common.size, dtype=float)
        return rows[first[common]], {"label": name, "places": places, "names": names}
    dated, known = is_temporal(column), rows[~np.isnan(column[rows])]
    rows = known if known.size else rows
    values, first = np.unique(days(column[rows]) if dated else column[rows], return_index=True)
    steps = np.unique(np.linspace(0, values.size - 1, _STEPS).round().astype(int))
    unit = (" (days since 1970)" if column.dtype.kind == "M" else " (days)") if dated else ""
    places = values[steps].astype(float)
    return rows[first[steps]], {"label": name + unit, "places": places, "names": ()}


def dependence_chart(model: Learner, curves: Curves) -> Chart:
    """A panel for each curve, all on one vertical scale."""
    if len(model.classes) == 2:
        drawn, label = {model.event: ""}, f"Probability of {model.class_names[model.event]}"
    elif model.classes:
        shares = sum((np.nansum(x["means"], axis=1) for x in curves), np.zeros(len(model.classes)))
        likeliest = np.sort(top_k(shares, _MOST_CLASSES)).tolist()
        drawn, label = {k: model.class_names[k] for k in likeliest}, "Probability"
    else:
        drawn, label = {0: ""}, model.response
    limits = (-0.02, 1.02)
    if curves and not model.classes:
        every = np.concatenate([curve["means"][0] for curve in curves])
        low, high = float(np.nanmin(every)), float(np.nanmax(every))
        margin = 0.08 * (high - low or abs(high) or 1)
        limits = (low - margin, high + margin)

    def panel(curve: Mapping[str, Any]) -> Panel:
        layers: list[Layer] = []
        for i, (k, group) in enumerate(drawn.items()):
            x, y = curve["places"], curve["means"][k]
            if curve["names"]:
                x = x + (i - (len(drawn) - 1) / 2) * 0.5 / len(drawn)
            layers.append(Intervals(x, y, y, y, group) if curve["names"] else Line(x, y, group))
        across = Axis(curve["label"], curve["names"])
        return Panel(f"Effect of {curve['label']}", across, Axis(label, limits=limits), layers)

    caption = (
        "The mean prediction for a sample of the training rows, when one column is set to each "
        "value and the others are left as they are."
    )
    if (count := len(Recipe(model.design).columns)) > len(curves):
        among = f"first {_MOST_TRACED}" if count > _MOST_TRACED else count
        caption += f" The {len(curves)} strongest of the {among} columns are shown."
    if len(model.classes) > _MOST_CLASSES:
        caption += f" The {_MOST_CLASSES} likeliest classes are shown."
    return Chart("Effects", [panel(curve) for curve in curves], caption)
