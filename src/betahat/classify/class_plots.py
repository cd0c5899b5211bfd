"""Charts of the classes as lda, qda and naive_bayes see them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from betahat.classify.discriminant import Discriminant
from betahat.classify.scatter import predictors
from betahat.core.arrays import Floats, top_k
from betahat.core.charts import Axis, Bars, Chart, Layer, Line, Panel, Points
from betahat.core.errors import FitError
from betahat.core.numbers import percent
from betahat.numeric.triangle import qr_triangle

if TYPE_CHECKING:
    from betahat.classify.naive_bayes import NaiveBayes

_MOST_POINTS, _MOST_PANELS, _MOST_LEVELS = 4_000, 9, 12
# The radius that holds 95% of a standard normal distribution in two dimensions.
_RADIUS = np.sqrt(-2 * np.log(0.05))


def _bell(mean: float, sd: float, group: str) -> Line:
    z = np.linspace(-4, 4, 161)
    return Line(mean + sd * z, np.exp(-z * z / 2) / (sd * np.sqrt(2 * np.pi)), group)


def score_chart(
    model: Discriminant, scaling: Floats, ratios: Floats, roots: Sequence[Floats]
) -> Chart:
    """The first two discriminants. For each class, root' root is the covariance of the scores."""
    if not ratios.size:
        raise FitError("No predictor varies within the classes, so there are no scores to plot.")
    scaling, names = scaling[:, :2], model.class_names
    origin = model.priors @ model.centred_means
    centres = (model.centred_means - origin) @ scaling
    scores, y, sampled = np.empty((scaling.shape[1], 0)), np.empty(0), ""
    if frame := model.frame:
        if model.n > _MOST_POINTS:
            frame = frame.sampled(_MOST_POINTS)
            sampled = f" A sample of about {_MOST_POINTS:,} rows is shown."
        scores, y = frame.collect(lambda r: (scaling.T @ (predictors(r) - origin[:, None]), r.y))
    layers: list[Layer] = []
    if ratios.size == 1:
        edges = np.histogram_bin_edges(scores[0], 30)
        for k, name in enumerate(names):
            layers.append(_bell(centres[k, 0], float(np.linalg.norm(roots[k])), name))
            if (own := scores[0, y == k]).size:
                heights = np.histogram(own, edges, density=True)[0]
                width = (edges[1] - edges[0]) / len(names)
                layers.append(Bars(edges[:-1] + (k + 0.5) * width, heights, width, name))
        axes, caption = (Axis("LD1"), Axis("Density")), "The curves are the model's classes."
    else:
        angles = np.linspace(0, 2 * np.pi, 121)
        circle = _RADIUS * np.array([np.cos(angles), np.sin(angles)])
        for k, name in enumerate(names):
            if (y == k).any():
                layers.append(Points(scores[0, y == k], scores[1, y == k], name))
            outline = centres[k, :, None] + qr_triangle(roots[k][:, :2]).T @ circle
            layers.append(Line(outline[0], outline[1], name))
        first, second = (percent(x) for x in ratios[:2] ** 2 / (ratios @ ratios))
        axes = Axis(f"LD1 ({first} of the trace)"), Axis(f"LD2 ({second})")
        caption = "Under the model, each outline holds 95% of its class."
    title = f"The classes of {model.response} on the linear discriminants"
    return Chart(title, [Panel("", *axes, layers)], caption + sampled)


def predictor_chart(model: "NaiveBayes") -> Chart:
    """A panel for each predictor, with its distribution in each class."""
    names, panels = model.class_names, []
    for term, means, sds in zip(model.numeric_terms, model.means.T, model.sds.T, strict=True):
        if sds.all():
            bells = [_bell(*each) for each in zip(means, sds, names, strict=True)]
            panels.append(Panel("", Axis(term), Axis("Density"), bells))
    for text, table in model.tables.items():
        shown = np.sort(top_k(model.counts @ table, _MOST_LEVELS))
        width = 0.8 / len(names)
        bars = [
            Bars(np.arange(shown.size) + (k + 0.5) * width - 0.4, table[k, shown], width, name)
            for k, name in enumerate(names)
        ]
        label = text if shown.size == table.shape[1] else f"{text} (the commonest levels)"
        x = Axis(label, [model.levels[text][i] for i in shown])
        panels.append(Panel("", x, Axis("Probability"), bars))
    if not panels:
        bars = [Bars(np.arange(len(names), dtype=float), model.priors)]
        panels.append(Panel("", Axis(model.response, names), Axis("Prior"), bars))
    caption = "The less the classes overlap, the more a predictor tells them apart."
    if len(panels) > _MOST_PANELS:
        caption += f" The first {_MOST_PANELS} of {len(panels):,} are shown."
    return Chart(
        f"The predictors in each class of {model.response}", panels[:_MOST_PANELS], caption
    )
