"""Partial effects: each smooth along its own variables, with its band."""

from typing import TYPE_CHECKING

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.core.charts import Axis, Band, Chart, Layer, Line, Panel, Points, Rule, Segments, Tags
from betahat.core.numbers import number
from betahat.curves.additive.contours import contour, round_levels
from betahat.curves.additive.smooths import Smooth
from betahat.curves.local.predictors import on_axis
from betahat.formula.rows import Rows
from betahat.formula.variables import Numeric
from betahat.numeric import tails

if TYPE_CHECKING:
    from betahat.curves.additive.model import AdditiveModel

_ROWS_DRAWN, _MOST_PANELS, _CELLS = 2_000, 16, 40


def grid_of(model: "AdditiveModel", position: int, count: int) -> list[Floats]:
    """`count` even steps along each of a smooth's variables, in every combination."""
    variables = (model.design.variables[text] for text in model.design.smooths[position].variables)
    axes = [np.linspace(x.low[0], x.high[0], count) for x in variables if isinstance(x, Numeric)]
    return [x.ravel() for x in np.meshgrid(*axes, indexing="ij")]


def in_own_units(model: "AdditiveModel", text: str, values: Floats) -> Array:
    """Dates are held as days since 1970, and are given back to the millisecond."""
    if text.strip("`") not in model.design.dates:
        return values
    return np.round(values * 86_400_000).astype("datetime64[ms]")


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


def _effect_label(model: "AdditiveModel", smooth: Smooth) -> str:
    varying = smooth.by and smooth.level is None
    return f"Coefficient of {smooth.by}" if varying else model.effect_label


def _curve(model: "AdditiveModel", position: int) -> Panel:
    smooth, [x] = model.design.smooths[position], grid_of(model, position, 200)
    effect = effect_at(model, position, [x], 0.95)
    across, x = on_axis(model.design, smooth.variables[0], x)
    layers: list[Layer] = [Rule("y", 0)]
    # The working residuals of yes-or-no rows, or of a varying coefficient, would only mislead.
    if model.frame and model.family.kind != "binomial" and smooth.means.any():
        y, at = _partial_residuals(model, position)
        layers.append(Points(on_axis(model.design, smooth.variables[0], at)[1], y))
    layers += [
        Band(x, effect["conf_low"], effect["conf_high"]),
        Line(x, effect["estimate"], role="trend"),
    ]
    return Panel(
        f"{smooth.label}, {number(model.edf[position], 3)} edf",
        across,
        Axis(_effect_label(model, smooth)),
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
    x_axis, across = on_axis(model.design, smooth.variables[0], points[0])
    y_axis, up = on_axis(model.design, smooth.variables[1], points[1])
    layers = _contours(np.stack([across, up, values.reshape(_CELLS, _CELLS)]))
    return Panel(title, x_axis, y_axis, layers)


def _contours(grid: Floats) -> list[Layer]:
    levels = round_levels(grid[2])
    lines = {x: own for x in levels if (own := contour(grid, x)).size}
    layers: list[Layer] = []
    for sign, group in ((1, "Above zero"), (-1, "Below zero"), (0, "Zero")):
        own = np.hstack([np.empty((4, 0)), *(lines[x] for x in lines if np.sign(x) == sign)])
        layers.append(Segments(own[0], own[1], own[2], own[3], group))
    # Neighbouring contours are labelled at different places along them, to keep the labels apart.
    spots = [x[:2, x.shape[1] * (1 + i % 3) // 4] for i, x in enumerate(lines.values())]
    x, y = np.reshape(spots, (-1, 2)).T
    return [*layers, Tags(x, y, [f"{level:.6g}".replace("-", "−") for level in lines])]


def effect_chart(model: "AdditiveModel") -> Chart:
    smooths = model.design.smooths[:_MOST_PANELS]
    panels = [(_surface if x.variables[1:] else _curve)(model, i) for i, x in enumerate(smooths)]
    caption = (
        "What each smooth adds to the prediction. Bands are 95%, and points are partial residuals."
    )
    if any(x.variables[1:] for x in smooths):
        caption += (
            " A surface is drawn as contours of its effect, or of the coefficient that varies."
        )
    if len(smooths) < len(model.design.smooths):
        caption += f" These are the first {len(smooths)} of {len(model.design.smooths)}."
    return Chart("Partial effects", panels, caption)
