"""Partial effects: each smooth along its own variables, with its band."""

from typing import TYPE_CHECKING

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Band, Chart, Heatmap, Layer, Line, Panel, Points, Rule
from betahat.core.numbers import number
from betahat.formula.rows import Rows
from betahat.formula.variables import Numeric
from betahat.numeric import tails

if TYPE_CHECKING:
    from betahat.curves.additive.model import AdditiveModel

_ROWS_DRAWN, _MOST_PANELS, _CELLS = 2_000, 16, 30


def grid_of(model: "AdditiveModel", position: int, count: int) -> list[Floats]:
    """`count` even steps along each of a smooth's variables, in every combination."""
    variables = (model.design.variables[text] for text in model.design.smooths[position].variables)
    axes = [np.linspace(x.low[0], x.high[0], count) for x in variables if isinstance(x, Numeric)]
    return [x.ravel() for x in np.meshgrid(*axes, indexing="ij")]


def effect_at(
    model: "AdditiveModel", position: int, points: list[Floats], level: float
) -> dict[str, Floats]:
    """A centred smooth's band also has the uncertainty of the mean (Marra and Wood, 2012).

    Without that, the band of a straight line would pinch to nothing, and cover too seldom.
    """
    smooth, span = model.design.smooths[position], model.design.smooth_spans[position]
    x, estimates = smooth.fill(np.empty((smooth.width, points[0].size)), *points), model.estimates
    spread = estimates.root[span].T @ x
    if smooth.means.any():
        others = np.delete(np.arange(model.design.width), span)
        spread += (model.column_means[others] @ estimates.root[others])[:, None]
    estimate, errors = estimates.centred[span] @ x, np.linalg.norm(spread, axis=0)
    reach = tails.critical(level, estimates.df) * errors
    return {
        "estimate": estimate,
        "std_error": errors,
        "conf_low": estimate - reach,
        "conf_high": estimate + reach,
    }


def _partial_residuals(model: "AdditiveModel", position: int) -> list[Floats]:
    """For some rows: the smooth's value plus the working residual, and its variables."""
    smooth, span, fitted = (
        model.design.smooths[position],
        model.design.smooth_spans[position],
        model.fitted_model,
    )

    def gather(rows: Rows) -> list[Floats]:
        points = [rows.values[text] for text in smooth.variables]
        own = model.estimates.centred[span] @ smooth.fill(
            np.empty((smooth.width, rows.x.size)), *points
        )
        kept = slice(None) if smooth.level is None else smooth.multiplier(rows.values)
        return [x[kept] for x in (own + fitted.on(rows).working_residual, *points)]

    return model.training_rows("The plot").sampled(_ROWS_DRAWN).collect(gather)


def _axis_label(model: "AdditiveModel", text: str) -> str:
    return f"{text} (days since 1970)" if text.strip("`") in model.design.dates else text


def _curve(model: "AdditiveModel", position: int) -> Panel:
    smooth, [x] = model.design.smooths[position], grid_of(model, position, 200)
    effect = effect_at(model, position, [x], 0.95)
    layers: list[Layer] = [Rule("y", 0)]
    # The working residuals of yes-or-no rows, or of a varying coefficient, would only mislead.
    if model.frame and model.family.kind != "binomial" and smooth.means.any():
        y, at = _partial_residuals(model, position)
        layers.append(Points(at, y))
    layers += [
        Band(x, effect["conf_low"], effect["conf_high"]),
        Line(x, effect["estimate"], role="trend"),
    ]
    across = Axis(_axis_label(model, smooth.variables[0]))
    return Panel(
        f"{smooth.label}, {number(model.edf[position], 3)} edf",
        across,
        Axis(model.effect_label),
        layers,
    )


def _surface(model: "AdditiveModel", position: int) -> Panel:
    smooth, title = model.design.smooths[position], model.design.smooths[position].label
    points = [x.reshape(_CELLS, _CELLS, -1)[..., 0] for x in grid_of(model, position, _CELLS)]
    if len(points) == 3:
        third = model.design.variables[smooth.variables[2]]
        assert isinstance(third, Numeric)
        points[2], title = (
            np.full_like(points[2], third.centre[0]),
            f"{title} at {number(third.centre[0], 3)}",
        )
    values = effect_at(model, position, [x.ravel() for x in points], 0.95)["estimate"]
    across, up = points[0][:, 0], points[1][0]
    if model.frame:
        _, x, y, *_ = _partial_residuals(model, position)
        squares = ((across[:, None] - x) / np.ptp(across))[:, None] ** 2 + (
            (up[:, None] - y) / np.ptp(up)
        ) ** 2
        values = np.where(squares.min(axis=2, initial=1).ravel() < 0.01, values, np.nan)
    limit = float(np.nan_to_num(np.abs(values)).max()) or 1.0
    layer = Heatmap(values.reshape(_CELLS, _CELLS).T[::-1], model.effect_label, limit)
    axes = (
        Axis(_axis_label(model, text), [number(x, 3) for x in at])
        for text, at in zip(smooth.variables, (across, up[::-1]), strict=False)
    )
    return Panel(title, next(axes), next(axes), [layer])


def effect_chart(model: "AdditiveModel") -> Chart:
    smooths = model.design.smooths[:_MOST_PANELS]
    panels = [(_surface if x.variables[1:] else _curve)(model, i) for i, x in enumerate(smooths)]
    caption = (
        "What each smooth adds to the prediction. Bands are 95%, and points are partial residuals."
    )
    if len(smooths) < len(model.design.smooths):
        caption += f" These are the first {len(smooths)} of {len(model.design.smooths)}."
    return Chart("Partial effects", panels, caption)
