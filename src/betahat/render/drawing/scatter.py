"""Points: each drawn when they are few, and a density with its stragglers when they are many."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.image import AxesImage

from betahat.core.arrays import Floats, Ints
from betahat.core.charts import Points
from betahat.render.drawing.scales import floats
from betahat.render.drawing.style import PAPER, Look, look_of
from betahat.render.drawing.surface import Surface
from betahat.render.drawing.thinning import density

MOST_DRAWN = 3000
# A group this small is drawn point by point even among crowds, since it is there to be seen.
HANDFUL = 100
CELL = 1.5
# How many points are drawn over the densities of a panel's groups, and of each at the least.
SHAPED, FEWEST_SHAPED = 60, 6


def draw_points(surface: Surface, layers: Sequence[Points]) -> None:
    """All the points of a panel together, so that no crowded group hides another."""
    total = sum(len(layer.x) for layer in layers)
    shape = (max(1, round(surface.height / CELL)), max(1, round(surface.width / CELL)))
    crowds: list[tuple[Ints, Look]] = []
    for layer in layers:
        x, y, look = floats(layer.x), floats(layer.y), look_of(layer, surface.looks)
        if total <= MOST_DRAWN or x.size <= HANDFUL:
            _mark(surface, x, y, look, total if total <= MOST_DRAWN else x.size)
        else:
            binned = density(x, y, (surface.x, surface.y), shape)
            _mark(surface, x[binned.isolated], y[binned.isolated], look, MOST_DRAWN // 3)
            crowds.append((binned.counts, look))
            if layer.group and not look.muted and len(layers) > 1:
                _mark_a_few(surface, x, y, look, max(FEWEST_SHAPED, SHAPED // len(layers)))
    for muted in (True, False):
        if alike := [(counts, look) for counts, look in crowds if look.muted == muted]:
            _shade(surface, alike)


def marker_style(crowding: int, width: float) -> tuple[float, float]:
    """The size and opacity of markers, which shrink and fade as a panel fills."""
    fullness = float(np.interp(np.log10(max(crowding, 1)), [1.5, 3.5], [0, 1]))
    return (5 - 2.6 * fullness) * min(1.0, max(0.6, width / 160)), 0.8 - 0.35 * fullness


def _mark(surface: Surface, x: Floats, y: Floats, look: Look, crowding: int) -> None:
    size, opacity = marker_style(crowding, surface.width)
    surface.axes.plot(
        surface.x.placed(x),
        surface.y.placed(y),
        linestyle="none",
        marker=look.marker,
        markersize=size,
        markeredgewidth=0,
        color=look.colour,
        alpha=opacity,
        zorder=1.4 if look.muted else 2,
    )


def _mark_a_few(surface: Surface, x: Floats, y: Floats, look: Look, count: int) -> None:
    """A density has only its colour, so some of its points show the group's shape on top."""
    chosen = np.random.default_rng(0).integers(x.size, size=count)
    surface.axes.plot(
        surface.x.placed(x[chosen]),
        surface.y.placed(y[chosen]),
        linestyle="none",
        marker=look.marker,
        markersize=4.5,
        markeredgewidth=0.5,
        markeredgecolor=PAPER,
        color=look.colour,
        zorder=2.1,
    )


def _shade(surface: Surface, crowds: Sequence[tuple[Ints, Look]]) -> None:
    """Each cell takes its groups' colours in proportion, and deepens with the log of its count."""
    total = np.sum([counts for counts, _ in crowds], axis=0)
    depth = np.log(np.maximum(total, 1)) / np.log(max(total.max(), 8))
    pixels = np.zeros((*total.shape, 4))
    for counts, look in crowds:
        pixels[..., :3] += (counts / np.maximum(total, 1))[..., None] * to_rgb(look.colour)
    pixels[..., :3] *= (1 - 0.35 * depth**3)[..., None]
    # Pale tints of several colours could not be told apart.
    faintest = min(0.65, 0.05 + 0.2 * len(crowds))
    pixels[..., 3] = np.where(total > 0, faintest + (1 - faintest) * depth, 0)

    axes = surface.axes
    # The cells are even after the log, if there is one, so the image skips that transform.
    image = AxesImage(axes, interpolation="nearest", origin="lower", zorder=1.5)
    image.set_transform(axes.transLimits + axes.transAxes)
    image.set_data((255 * pixels).round().astype(np.uint8))
    image.set_extent((surface.x.start, surface.x.end, surface.y.start, surface.y.end))
    image.set_clip_path(axes.patch)
    axes.add_image(image)
