"""Short texts beside points, or as badges on top of them."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from matplotlib.transforms import Bbox

from betahat.core.arrays import Floats
from betahat.core.charts import Tags
from betahat.render.drawing.lettering import fitted, length, lettered
from betahat.render.drawing.scales import floats
from betahat.render.drawing.style import INK, MUTED, PAPER, TAG_SIZE, TICK_SIZE
from betahat.render.drawing.surface import Surface

LONGEST_TAG = 80.0
# Keeps a text readable over marks, which still show through it.
BACKING = {"boxstyle": "round,pad=0.1", "facecolor": PAPER, "alpha": 0.8, "linewidth": 0}
BADGE = {
    "boxstyle": "round,pad=0.25,rounding_size=0.5",
    "facecolor": PAPER,
    "edgecolor": MUTED,
    "linewidth": 0.6,
}


def draw_tags(surface: Surface, layer: Tags, taken: list[Bbox]) -> None:
    """Each text goes in the nearest place that is inside the panel and free of other texts."""
    x, y = surface.x.bounded(floats(layer.x)), surface.y.bounded(floats(layer.y))
    panel = Bbox.from_bounds(0, -2, surface.width + 8, surface.height + 6)
    size = TICK_SIZE if layer.centred else TAG_SIZE
    for point, written in zip(surface.places(x, y), layer.texts, strict=False):
        if not panel.contains(*point):
            continue
        text = fitted(written, size, LONGEST_TAG)
        places = list((_upon if layer.centred else _beside)(point, length(text, size)))
        inside = [
            each for each in places if panel.contains(*each.min) and panel.contains(*each.max)
        ]
        free = (place for place in inside if not place.count_overlaps(taken))
        place = next(free, (inside or places)[0])
        taken.append(place)
        write(surface, text, point, place, size, INK, BADGE if layer.centred else BACKING)


def write(
    surface: Surface,
    text: str,
    point: Floats,
    place: Bbox,
    size: float,
    colour: str,
    box: dict[str, Any],
) -> None:
    """Put a text in the middle of its place, tied to its point in case the limits are changed."""
    right, rise = place.get_points().mean(axis=0) - point
    x, y = surface.values(point)
    surface.axes.annotate(
        text,
        (x, y),
        xytext=(right, rise),
        textcoords="offset points",
        ha="center",
        va="center_baseline",
        bbox=box,
        zorder=4,
        **lettered(text, size, colour),
    )


def _beside(point: Floats, width: float) -> Iterator[Bbox]:
    for rise, right in product([-3, 3, -11, 11, -19], [4, -4 - width]):
        yield Bbox.from_bounds(point[0] + right, point[1] + rise, width, TAG_SIZE)


def _upon(point: Floats, width: float) -> Iterator[Bbox]:
    half = np.array([width + 6, TICK_SIZE + 6]) / 2
    for shift in sorted(product(range(-4, 5), repeat=2), key=lambda shift: math.hypot(*shift)):
        middle = point + 0.7 * half * shift
        yield Bbox([middle - half, middle + half])
