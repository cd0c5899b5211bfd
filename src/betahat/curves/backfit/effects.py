"""Partial effects: each smooth along its own variables, with its approximate band."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Band, Chart, Layer, Line, Panel, Points, Rule
from betahat.core.numbers import number
from betahat.curves.local.fits import monomials
from betahat.curves.local.predictors import on_axis
from betahat.formula.design import Design
from betahat.formula.variables import Numeric
from betahat.numeric import tails

if TYPE_CHECKING:
    from betahat.curves.backfit.model import BackfittedModel

_ROWS_DRAWN, _MOST_PANELS, _STEPS = 2_000, 16, 200


def steps_along(design: Design, text: str, count: int) -> Floats:
    variable = design.variables[text]
    assert isinstance(variable, Numeric)
    return np.linspace(variable.low[0], variable.high[0], count)


def effect_at(
    model: "BackfittedModel", position: int, points: Floats, level: float = 0.95
) -> dict[str, Floats]:
    """A smooth's polynomial about its columns' means, plus its bend (Hastie, 1992)."""
    smooth, design, estimates = model.smooths[position], model.design, model.estimates
    starts = {
        frozenset(x): span.start for x, span in zip(design.products, design.spans, strict=True)
    }
    columns = [starts[frozenset(product)] for product in smooth.products]
    terms = monomials(points, smooth.degree)[1:] - model.means[position][:, None]
    estimate = estimates.centred[columns] @ terms
    variances = np.square(estimates.root[columns].T @ terms).sum(axis=0)
    for bend in (x for x in model.bends if x.smooth.label == smooth.label):
        values, more = bend.at(dict(zip(smooth.variables, points, strict=True)), True)
        estimate, variances = estimate + values, variances + estimates.dispersion * more
    reach = tails.critical(level, estimates.df) * (errors := np.sqrt(variances))
    limits = {"conf_low": estimate - reach, "conf_high": estimate + reach}
    return {"estimate": estimate, "std_error": errors, **limits}


def _sample(model: "BackfittedModel") -> dict[str, Floats]:
    """Some rows' smoothed variables, and under "" their working residuals."""
    # The working residuals of yes-or-no rows would only mislead.
    if model.frame is None or model.classes:
        return {}
    frame, fitted = model.as_glm("The plot")
    texts = list({text: None for smooth in model.smooths for text in smooth.variables})
    columns = frame.sampled(_ROWS_DRAWN).collect(
        lambda rows: [fitted.on(rows).working_residual, *(rows.values[text] for text in texts)]
    )
    return dict(zip(["", *texts], columns, strict=True))


def _panels(model: "BackfittedModel", sample: dict[str, Floats]) -> Iterator[Panel]:
    link = model.family.link_name
    up = Axis(f"Effect on {model.response if link == 'identity' else f'the {link} scale'}")
    for position, smooth in enumerate(model.smooths):
        for j, text in enumerate(smooth.variables):

            def along(x: Floats, position: int = position, j: int = j) -> dict[str, Floats]:
                count = len(model.smooths[position].variables)
                points = np.repeat(model.means[position][:count, None], x.size, axis=1)
                points[j] = x
                return effect_at(model, position, points)

            layers: list[Layer] = [Rule("y", 0)]
            if sample:
                partial = along(sample[text])["estimate"] + sample[""]
                layers.append(Points(on_axis(model.design, text, sample[text])[1], partial))
            effect = along(grid := steps_along(model.design, text, _STEPS))
            across, x = on_axis(model.design, text, grid)
            layers.append(Band(x, effect["conf_low"], effect["conf_high"]))
            layers.append(Line(x, effect["estimate"], role="trend"))
            df = number(model.df[position] + len(smooth.products), 3)
            yield Panel(f"{smooth.label}, {df} df", across, up, layers)


def effect_chart(model: "BackfittedModel") -> Chart:
    panels = list(islice(_panels(model, sample := _sample(model)), _MOST_PANELS))
    caption = "What each smooth adds to the prediction, with an approximate pointwise 95% band."
    if sample:
        caption += " The points add a row's working residual to the curve."
    if (count := sum(len(smooth.variables) for smooth in model.smooths)) > len(model.smooths):
        caption += " A surface is shown along each variable, with the others at their means."
    if count > len(panels):
        caption += f" These are the first {len(panels)} of {count} panels."
    return Chart("Partial effects", panels, caption)


def residual_chart(model: "BackfittedModel") -> Chart:
    """That of a glm, without the influence panel, whose leverages would ignore the bends."""
    from betahat.regression import residual_plots

    chart = residual_plots.residual_chart(*model.as_glm("The plot of residuals"))
    caption = "If the model is right, the residuals show no pattern, and about 95% lie in a band."
    return Chart(chart.title, [x for x in chart.panels if x.title != "Influence"], caption)
