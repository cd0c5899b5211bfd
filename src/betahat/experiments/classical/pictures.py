"""Box plots, and estimates with their intervals."""

import math
from collections.abc import Sequence

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Boxes, Intervals, Layer, Panel, Points, Rule
from betahat.core.numbers import number

BOX_CAPTION = (
    "A box holds the middle half of the values, with a line at the median. Dots are values more "
    "than 1.5 box lengths from it."
)
# Outliers closer together than one such step of their range would be drawn as one dot.
_STEPS = 60
# The axis goes at most this many spans of the whiskers beyond them, so that the boxes can be read.
_FARTHEST = 4


def box_of(values: Floats) -> Floats:
    """Tukey's five marks, followed by the outliers that a plot can tell apart."""
    first, median, third = np.quantile(values, [0.25, 0.5, 0.75])
    inside = (values >= first - 1.5 * (third - first)) & (values <= third + 1.5 * (third - first))
    low, high = values.min(where=inside, initial=first), values.max(where=inside, initial=third)
    outliers = np.sort(values[~inside])
    if outliers.size > _STEPS:
        near = (_FARTHEST + 0.5) * (high - low) or np.ptp(values)
        grid = np.linspace(max(outliers[0], low - near), min(outliers[-1], high + near), _STEPS)
        outliers = np.unique(
            [*outliers[[0, -1]], *outliers.take(outliers.searchsorted(grid), mode="clip")]
        )
    return np.concatenate([[low, first, median, third, high], outliers])


def box_panel(title: str, label: str, names: Sequence[str], boxes: Sequence[Floats]) -> Panel:
    positions, marks = np.arange(len(boxes), dtype=float), np.array([box[:5] for box in boxes])
    outliers = np.concatenate([box[5:] for box in boxes])
    dots = Points(positions.repeat([box.size - 5 for box in boxes]), outliers)
    low, high = float(marks.min()), float(marks.max())
    reach, y = _FARTHEST * (high - low), Axis(label)
    hidden = (outliers < low - reach) | (outliers > high + reach)
    if reach and hidden.any():
        shown = np.concatenate([marks.ravel(), outliers[~hidden]])
        margin, farthest = 0.05 * np.ptp(shown), outliers[np.abs(outliers - low).argmax()]
        y = Axis(label, limits=(shown.min() - margin, shown.max() + margin))
        title = f"{title} (cut short; the farthest is {number(farthest)})"
    return Panel(title, Axis("", names), y, [Boxes(positions, marks), dots])


def interval_panel(
    title: str,
    label: str,
    names: Sequence[str],
    estimates: Sequence[Sequence[float]],
    null: float | None = None,
) -> Panel:
    """`estimates` has an estimate and its two limits for each name."""
    centre, low, high = np.array(estimates, float).T
    layers: list[Layer] = [Intervals(np.arange(centre.size, dtype=float), centre, low, high)]
    if null is not None and math.isfinite(null):
        layers.append(Rule("y", null))
    return Panel(title, Axis("", names), Axis(label), layers)
