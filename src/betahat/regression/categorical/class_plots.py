"""Each predictor's effect on the probabilities of the classes (Fox and Andersen, 2006)."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from betahat.core.arrays import Array, Floats, top_k
from betahat.core.charts import Axis, Band, Chart, Intervals, Layer, Line, Panel
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Rows
from betahat.numeric import tails
from betahat.regression.categorical.softmax import softmax
from betahat.regression.drawn_rows import drawn_values
from betahat.regression.effect_plots import (
    coefficient_chart,
    effect_panels,
    nudge,
    sampled_predictors,
    typical_rows,
)
from betahat.regression.prediction import estimable

if TYPE_CHECKING:
    from betahat.regression.categorical.multinom import MultinomialModel

_MOST_CLASSES = 8


def probability_band(model: "MultinomialModel", rows: Rows, k: int) -> Floats:
    """Class k's probability and its 95% limits, by the delta method on its logit."""
    eta = model.log_odds(rows)
    others = np.delete(eta, k, axis=0)
    rivals, logs = softmax(others.copy())
    logit = eta[k] - others[0] + logs[0]
    slopes = np.delete(np.insert(-rivals, k, 1, axis=0), model.reference, axis=0)
    change = sum(s * rows.x.times(e.root) for s, e in zip(slopes, model.estimates, strict=True))
    reach = tails.critical(0.95) * np.linalg.norm(change, axis=0)
    band = expit([logit, logit - reach, logit + reach])
    return np.where(estimable(rows, model.estimates[0]), band, np.nan)


def probability_chart(model: "MultinomialModel", frame: ModelFrame, most: int) -> Chart:
    (index,), _ = drawn_values(frame, lambda rows: [rows.index])
    predictors, _ = sampled_predictors(frame, index)
    drawn = np.sort(top_k(model.totals, _MOST_CLASSES)).tolist()
    # Under separation the standard errors mean nothing, and a band would fill the panel.
    banded = model.converged

    def panel(name: str) -> Panel:
        focus = predictors[name]
        values = np.full((len(drawn), 3, focus.size), np.nan)
        for rows in typical_rows(model.design, predictors, focus.size, {name: focus.grid}):
            values[..., rows.index] = [probability_band(model, rows, k) for k in drawn]
        layers: list[Layer] = []
        for i, (k, (chance, low, high)) in enumerate(zip(drawn, values, strict=True)):
            group = model.class_names[k]
            if focus.names:
                places = focus.places + nudge(i, len(drawn))
                limits = (low, high) if banded else (chance, chance)
                layers.append(Intervals(places, chance, *limits, group))
            else:
                x = focus.places
                layers += [Band(x, low, high, group)] * banded + [Line(x, chance, group)]
        y_axis = Axis("Probability", limits=(-0.02, 1.02))
        return Panel(f"Effect of {name}", focus.axis, y_axis, layers)

    panels, note = effect_panels(model.design, panel, most)
    caption = (
        f"The probability of each class of {model.response}, with its 95% band."
        if banded
        else f"The probability of each class of {model.response}. There are no bands, because "
        "the standard errors are not valid."
    )
    caption += " The other predictors are held at their median or their most common level."
    if len(drawn) < len(model.classes):
        caption += f" The {len(drawn)} largest classes are shown."
    return Chart("Effects", panels, caption + note)


def class_coefficient_chart(table: dict[str, Array], design: Design) -> Chart:
    """The slopes of all the classes, term by term."""
    columns = np.arange(table["term"].size) % design.width
    order = np.argsort(columns, kind="stable")
    shown = order[columns[order] >= (design.intercept and design.width > 1)]
    named = table | {"term": table["term"] + " (" + table["class"] + ")"}
    return coefficient_chart({name: x[shown] for name, x in named.items()}, intercept=False)
