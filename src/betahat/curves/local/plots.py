"""The pictures of a loess fit: the curve with its band, the residuals and the choice of span."""

from typing import TYPE_CHECKING

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Band, Chart, Layer, Line, Panel, Points, Rule
from betahat.core.numbers import number
from betahat.curves.local.predictors import on_axis
from betahat.data.source import scattered
from betahat.numeric import tails
from betahat.numeric.smoothing import trend
from betahat.regression.residual_plots import quantile_panel

if TYPE_CHECKING:
    from betahat.curves.local.model import LocalRegression

_ROWS_DRAWN = 20_000


def _slice(model: "LocalRegression", j: int, held: Floats, near: Floats, group: str) -> list[Layer]:
    """The surface along one predictor, over the range of the values `near`."""
    steps = int(np.clip(8 / model.smoother.span, 150, 2_000))
    points = np.repeat(held[:, None], steps, axis=1)
    points[j] = np.linspace(near.min(), near.max(), steps)
    mean = model.smoother.measure(points, "value")[0]
    reach = tails.critical(0.95, model.statistics.df) * model.standard_errors(points)
    x = on_axis(model.design, list(model.design.variables)[j], points[j] * model.scales[j])[1]
    line = Line(x, mean, group, "main" if group else "trend")
    return [Band(x, mean - reach, mean + reach, group), line]


def curve_chart(model: "LocalRegression") -> Chart:
    smoother, names = model.smoother, list(model.design.variables)
    medians, panels = np.median(smoother.x, axis=1), []
    drawn = scattered(model.n, _ROWS_DRAWN) if len(names) > 1 else slice(None)
    x, y = smoother.x[:, drawn], smoother.y[drawn]
    for j, name in enumerate(names):
        axis, places = on_axis(model.design, name, x[j] * model.scales[j])
        layers: list[Layer] = []
        if len(names) == 2:
            for third in np.array_split(x[1 - j].argsort(), min(3, y.size)):
                held = np.median(x[:, third], axis=1)
                other = names[1 - j]
                value = on_axis(model.design, other, held[1 - j] * model.scales[1 - j])[1]
                group = f"{other} = {number(float(value))}"
                layers += [Points(places[third], y[third], group)]
                layers += _slice(model, j, held, x[j, third], group)
        else:
            shown = y
            if len(names) > 2:
                moved = np.repeat(medians[:, None], y.size, axis=1)
                moved[j] = x[j]
                shown = y - smoother.fitted[drawn] + smoother.measure(moved, "value")[0]
            layers += [Points(places, shown), *_slice(model, j, medians, smoother.x[j], "")]
        panels.append(Panel(f"{model.response} along {name}", axis, Axis(model.response), layers))
    caption = "The fitted mean with its pointwise 95% band, which does not allow for bias."
    if len(names) == 2:
        caption += (
            " The rows are divided into thirds by the other predictor, and each curve holds it at "
            "that third's median."
        )
    elif len(names) > 2:
        caption += (
            " The other predictors are held at their medians, and the points add each row's "
            "residual to the curve."
        )
    if y.size < model.n:
        caption += f" The points are a sample of {y.size:,} rows."
    return Chart("Fitted surface" if len(names) > 1 else "Fitted curve", panels, caption)


def residual_chart(model: "LocalRegression") -> Chart:
    smoother, names = model.smoother, list(model.design.variables)
    residuals = (smoother.y - smoother.fitted) * np.sqrt(smoother.weights)
    label = "Weighted residual" if model.weights else "Residual"
    axis, x = Axis("Fitted value"), smoother.fitted
    if len(names) == 1:
        axis, x = on_axis(model.design, names[0], smoother.x[0] * model.scales[0])
    pattern = Line(*trend(x, residuals, 0.3), role="trend")
    panels = [Panel("Residuals", axis, Axis(label), [Rule("y", 0), Points(x, residuals), pattern])]
    if (spread := residuals.std()) > 0:
        panels.append(quantile_panel(residuals / spread, "Standardised residual", True))
    caption = (
        "A pattern in the residuals suggests a narrower span. Heavy tails suggest "
        'family="symmetric", and make prediction intervals unreliable.'
    )
    return Chart("Residuals", panels, caption)


def span_chart(model: "LocalRegression") -> Chart:
    spans, _, errors = model.span_columns().values()
    judged = ~np.isnan(errors)
    curve = spans[judged], errors[judged]
    layers: list[Layer] = [Rule("x", model.smoother.span), Line(*curve), Points(*curve)]
    label = f"Leave-one-out {'MAE' if model.robust else 'RMSE'}"
    panel = Panel("Choice of span", Axis("Span", log=True), Axis(label), layers)
    caption = "The error at each span. The vertical line marks the least, which is used."
    return Chart("Choice of span", [panel], caption)
