"""The picture of a fitted curve: along each column, with its band and the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Band, Chart, Intervals, Layer, Line, Panel, Points
from betahat.curves.nonlinear.tangent import Tangent
from betahat.data.columns import Column
from betahat.formula.frame import ModelFrame
from betahat.regression.effect_plots import (
    Predictor,
    effect_panels,
    sampled_predictors,
    typical_rows,
)

# For each panel: its "title", its axis's "label", "log" and level "names", the "places", and the
# "groups" with their "curves" of a mean, a lower and an upper limit.
Traces: TypeAlias = tuple[Mapping[str, Any], ...]
_STEPS, _MOST_GROUPS, _MOST_PANELS = 600, 6, 6
_BAND = "The fitted curve with its 95% band, where it has one."
_OTHERS = " The other predictors are held at their median or their most common level."


@dataclass(frozen=True)
class _Drawing:
    """`partner` is a categorical column with a curve for each level. `reach` is Student's t."""

    frame: ModelFrame
    tangent: Tangent
    reach: float
    predictors: dict[str, Predictor]
    residuals: Floats
    partner: Predictor | None

    def _along(self, size: int, varied: dict[str, Column]) -> Floats:
        values = np.full((2, size), np.nan)
        for rows in typical_rows(self.frame.design, self.predictors, size, varied):
            values[:, rows.index] = self.tangent.mean_and_error(rows)
        return np.where(np.isfinite(values), values, np.nan)

    def _refined(self, focus: Predictor) -> tuple[Predictor, Axis]:
        """A grid that is even along the curve, so that it can follow a narrow peak."""
        grid = focus.grid
        if focus.names or not isinstance(grid, np.ndarray) or grid.dtype.kind != "f":
            return focus, focus.axis
        log = bool(grid[0] > 0 and 30 * np.median(focus.x) < grid[-1] > 300 * grid[0])
        fine = (np.geomspace if log else np.linspace)(grid[0], grid[-1], 20 * _STEPS)
        rises = np.nan_to_num(np.abs(np.diff(self._along(fine.size, {focus.name: fine})[0])))
        lengths = np.append(0, np.cumsum(rises / (rises.sum() or 1) + 1 / rises.size))
        even = np.interp(np.linspace(0, lengths[-1], _STEPS), lengths, fine)
        return replace(focus, grid=even), replace(focus.axis, log=log)

    def panel(self, name: str) -> Panel:
        (focus, axis), layers = self._refined(self.predictors[name]), list[Layer]()
        other = None if focus.names else self.partner
        own = {x.name: x.column for x in (focus, other) if x}
        y = self._along(focus.x.size, own)[0] + self.residuals
        x = focus.x + bool(focus.names) * np.random.default_rng(0).uniform(0.1, 0.3, y.size)
        for i, level in enumerate(other.names if other else [""]):
            varied, group, shown = {name: focus.grid}, "", np.ones(y.size, bool)
            if other:
                varied[other.name] = other.grid[np.full(focus.size, i)]
                group, shown = f"{other.name} = {level}", other.x == i
            mean, error = self._along(focus.size, varied)
            limits = mean - self.reach * error, mean + self.reach * error
            layers.append(Points(x[shown], y[shown], group))
            if focus.names:
                layers.append(Intervals(focus.places, mean, *limits, group))
            else:
                layers += [Band(focus.places, *limits, group), Line(focus.places, mean, group)]
        return Panel(f"Curve in {name}", axis, Axis(self.frame.specification.response), layers)


def curve_chart(frame: ModelFrame, tangent: Tangent, reach: float) -> Chart:
    index, residuals = frame.collect(lambda rows: [rows.index, rows.y - tangent.mean(rows)])
    predictors, chosen = sampled_predictors(frame, index)
    partner = next((x for x in predictors.values() if 1 < len(x.names) <= _MOST_GROUPS), None)
    drawing = _Drawing(frame, tangent, reach, predictors, residuals[chosen], partner)
    panels, note = effect_panels(frame.design, drawing.panel, _MOST_PANELS)
    caption = _BAND
    if len(predictors) > 1:
        caption += f"{_OTHERS} The points add each row's residual to the curve."
    if chosen.size < index.size:
        caption += f" The points are a sample of {chosen.size:,} rows."
    return Chart("Curve", panels, caption + note)


def traces_of(chart: Chart) -> Traces:
    """The chart without its points, as values that can be saved."""

    def trace(panel: Panel) -> dict[str, Any]:
        lines = [x for x in panel.layers if isinstance(x, Line)]
        bands = [x for x in panel.layers if isinstance(x, Band)]
        marks = [x for x in panel.layers if isinstance(x, Intervals)]
        curves = [(x.y, band.low, band.high) for x, band in zip(lines, bands, strict=True)]
        return {
            "title": panel.title,
            "label": panel.x.label,
            "log": panel.x.log,
            "names": tuple(panel.x.categories),
            "places": lines[0].x if lines else marks[0].position,
            "groups": tuple(x.group for x in lines or marks),
            "curves": np.array(curves or [(x.estimate, x.low, x.high) for x in marks]),
        }

    return tuple(map(trace, chart.panels))


def traced_chart(traces: Traces, response: str) -> Chart:
    def layers(trace: Mapping[str, Any]) -> Sequence[Layer]:
        x, drawn = trace["places"], list[Layer]()
        for group, (mean, low, high) in zip(trace["groups"], trace["curves"], strict=True):
            if trace["names"]:
                drawn.append(Intervals(x, mean, low, high, group))
            else:
                drawn += [Band(x, low, high, group), Line(x, mean, group)]
        return drawn

    panels = [
        Panel(x["title"], Axis(x["label"], x["names"], x["log"]), Axis(response), layers(x))
        for x in traces
    ]
    return Chart("Curve", panels, _BAND + _OTHERS * (len(traces) > 1))
