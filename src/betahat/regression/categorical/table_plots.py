"""Where a log-linear model misses its table."""

import math
from itertools import product

import numpy as np

from betahat.core.charts import Axis, Chart, Heatmap, Layer, Line, Panel, Points, Rule
from betahat.regression.categorical.margins import TableModel

_MOST_LINES = 64


def _axis(model: TableModel, texts: tuple[str, ...]) -> Axis:
    levels = (model.design.variables[text].names(True) for text in texts)
    return Axis(", ".join(texts), [", ".join(cell) for cell in product(*levels)])


def residual_chart(model: TableModel) -> Chart:
    """The table laid out flat where it fits, and its residuals against its fitted counts."""
    shape, panels = model.counts.shape, []
    # Rows have more room for their labels than columns do.
    split = min(
        range(len(shape) + 1), key=lambda i: max(math.prod(shape[:i]) / 2, math.prod(shape[i:]))
    )
    split = min(split, max(len(shape) - 1, 1))
    rows, columns = math.prod(shape[:split]), math.prod(shape[split:])
    fits = max(rows, columns) <= _MOST_LINES
    y, x = (_axis(model, t) if fits else Axis() for t in (model.axes[:split], model.axes[split:]))
    observed, fitted = model.used
    if not model.df_residual:
        if fits:
            layer = Heatmap(model.counts.reshape(rows, columns), "Count")
            panels.append(Panel("Counts", x, y, [layer]))
        else:
            layers: list[Layer] = [
                Line(np.sort(fitted), np.sort(fitted), role="guide"),
                Points(fitted, observed),
            ]
            panels.append(Panel("Counts", Axis("Fitted count"), Axis("Observed count"), layers))
        return Chart("Counts", panels, "The model reproduces the table, so it has no residuals.")
    residuals, label = model.std_residuals, "Standardised residual"
    if fits:
        limit = max(3.0, float(np.nanmax(np.abs(residuals))))
        layer = Heatmap(residuals.reshape(rows, columns).round(2), label, limit)
        panels.append(Panel("Residuals by cell", x, y, [layer]))
    marks: list[Layer] = [
        Rule("y", -2),
        Rule("y", 0),
        Rule("y", 2),
        Points(fitted, residuals[model.support]),
    ]
    wide = bool(fitted.max() > 30 * fitted.min())
    panels.append(Panel("Residuals", Axis("Fitted count", log=wide), Axis(label), marks))
    caption = (
        "A positive residual means more cases than the model expects. If the model holds, about "
        "1 cell in 20 lies beyond ±2."
    )
    return Chart("Residuals", panels, caption)
