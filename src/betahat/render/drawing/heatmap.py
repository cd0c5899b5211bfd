"""A matrix of colours, with its values and its colour bar."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from betahat.core.arrays import Bools, Floats
from betahat.core.charts import Heatmap
from betahat.core.numbers import number
from betahat.render.drawing.lettering import fitted, length, lettered
from betahat.render.drawing.scales import LARGEST, Scale, floats
from betahat.render.drawing.style import (
    BLUE,
    GUIDE,
    INK,
    MUTED,
    PAPER,
    TAG_SIZE,
    TICK_SIZE,
    VERMILION,
)
from betahat.render.drawing.surface import Surface
from betahat.render.drawing.ticks import PlainNumbers, RoundNumbers

# The room that a panel leaves on its right for the colour bar.
BAR_ROOM = 72.0
MOST_WRITTEN = 400
SMALLEST_MARKED = 3.0
# Below this share of the limit, a cell has hardly any colour.
FAINT = 0.1


def draw_heatmap(surface: Surface, layer: Heatmap) -> None:
    values = floats(layer.values)
    if values.size == 0:
        return
    finite = values[np.abs(values) <= LARGEST]
    if layer.limit:
        low, high, ramp = -layer.limit, layer.limit, [VERMILION, "#f7f7f7", BLUE]
    else:
        low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
        high, ramp = high if high > low else low + max(1, abs(low)), ["#f2f7fb", BLUE, "#00395a"]
    colours = LinearSegmentedColormap.from_list("heat", ramp).with_extremes(bad=GUIDE + "55")
    axes, scale = surface.axes, Scale(float(low), float(high))
    clipped = np.clip(values, low, high)
    image = axes.imshow(
        clipped, cmap=colours, vmin=low, vmax=high, aspect="auto", origin="upper", zorder=1
    )
    image.set_interpolation("nearest" if max(values.shape) < surface.width else "auto")
    axes.spines[:].set_visible(False)
    if texts := _fitting_texts(surface, values):
        lightness = colours(scale.share(clipped))[..., :3] @ [0.3, 0.59, 0.11]
        for (row, column), text in texts.items():
            style = lettered(text, TAG_SIZE, INK if lightness[row, column] > 0.5 else PAPER)
            axes.text(column, row, text.replace("-", "−"), ha="center", va="center", **style)
    elif layer.limit:
        _mark_negatives(surface, values < -FAINT * layer.limit)

    side = axes.inset_axes((1 + 8 / surface.width, 0, 8 / surface.width, 1))
    bar = axes.figure.colorbar(image, cax=side, ticks=RoundNumbers(scale, 5), format=PlainNumbers())
    side.spines[:].set_visible(False)
    side.tick_params(length=0, labelsize=TICK_SIZE, labelcolor=MUTED)
    label = fitted(layer.label, TICK_SIZE, surface.height)
    bar.set_label(label, **lettered(label, TICK_SIZE, MUTED))


def _mark_negatives(surface: Surface, negative: Bools) -> None:
    """Without its number, a cell would show its sign by its hue alone."""
    width, height = surface.width / negative.shape[1], surface.height / negative.shape[0]
    if min(width, height) >= SMALLEST_MARKED:
        rows, columns = np.nonzero(negative)
        size = min(0.5 * width, TAG_SIZE)
        surface.axes.plot(columns, rows, "_", color=INK, markersize=size, markeredgewidth=0.7)


def _fitting_texts(surface: Surface, values: Floats) -> dict[tuple[int, ...], str]:
    """Every value for its cell, or none if any would not fit."""
    if values.size > MOST_WRITTEN:
        return {}
    rows, columns = values.shape
    small = 0.1 <= np.abs(values[np.isfinite(values)]).max(initial=0) <= 1
    in_hundredths = small and not np.array_equal(values, np.round(values))
    texts = {
        cell: f"{value:z.2f}" if in_hundredths else number(float(value), 3)
        for cell, value in np.ndenumerate(values)
        if not np.isnan(value)
    }
    longest = max((length(text, TAG_SIZE) for text in texts.values()), default=0)
    fits = longest + 2 <= surface.width / columns and surface.height / rows >= TAG_SIZE + 2
    return texts if fits else {}
