"""The layers of a panel as marks on its axes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.transforms import Bbox

from betahat.core.arrays import Floats
from betahat.core.charts import (
    Band,
    Bars,
    Boxes,
    Heatmap,
    Intervals,
    Layer,
    Line,
    Points,
    Rule,
    Segments,
    Tags,
)
from betahat.render.drawing.arrows import draw_arrows
from betahat.render.drawing.heatmap import draw_heatmap
from betahat.render.drawing.scales import floats
from betahat.render.drawing.scatter import HANDFUL, draw_points
from betahat.render.drawing.segments import draw_segments, group_badges
from betahat.render.drawing.style import GUIDE, HATCH_WIDTH, INK, bar_style, contrasting, tint
from betahat.render.drawing.surface import Surface
from betahat.render.drawing.tags import draw_tags
from betahat.render.drawing.thinning import thinned


def draw_layers(surface: Surface, layers: Sequence[Layer]) -> None:
    """Areas lie at the back, then points, then curves, then text, whatever their order."""
    points = [layer for layer in layers if isinstance(layer, Points)]
    draw_points(surface, points)
    # In the points' own colour, a curve and its band would vanish where the points are dense.
    stand_out = any(len(layer.x) > HANDFUL for layer in points) and any(
        isinstance(layer, Line) and layer.role != "guide" for layer in layers
    )
    bar_groups = {layer.group for layer in layers if isinstance(layer, Bars)}
    segments = [layer for layer in layers if isinstance(layer, Segments)]
    lines = [layer for layer in segments if not len(layer.texts)]
    draw_segments(surface, lines)
    taken: list[Bbox] = []
    if not any(isinstance(layer, Tags) for layer in layers):
        draw_tags(surface, group_badges(surface, lines), taken)
    draw_arrows(surface, [layer for layer in segments if len(layer.texts)], taken)
    for layer in layers:
        match layer:
            case Line():
                _line(surface, layer, _colour(surface, layer, stand_out or layer.role == "trend"))
            case Band():
                _band(surface, layer, _colour(surface, layer, stand_out))
            case Intervals():
                _intervals(surface, layer)
            case Bars():
                _bars(surface, layer, opacity=0.6 if len(bar_groups) > 1 else 0.85)
            case Boxes():
                _boxes(surface, layer)
            case Heatmap():
                draw_heatmap(surface, layer)
            case Rule():
                # Grey would be lost among grey lines, and on solid shapes.
                _rule(surface, layer, INK if lines else GUIDE)
            case Tags():
                draw_tags(surface, layer, taken)


def _colour(surface: Surface, layer: Line | Band, stand_out: bool) -> str:
    colour = surface.looks[layer.group].colour
    if layer.group:
        return colour
    if isinstance(layer, Line) and layer.role == "guide":
        return GUIDE
    return contrasting(colour) if stand_out else colour


def _line(surface: Surface, layer: Line, colour: str) -> None:
    x, (y,) = thinned(floats(layer.x), [floats(layer.y)], surface.x)
    guide = layer.role == "guide"
    dashes = "--" if guide else surface.looks[layer.group].dashes
    surface.axes.plot(x, y, color=colour, linestyle=dashes, linewidth=1 if guide else 1.7, zorder=3)


def _band(surface: Surface, layer: Band, colour: str) -> None:
    edges = [surface.y.bounded(floats(edge)) for edge in (layer.low, layer.high)]
    x, (low, high) = thinned(surface.x.placed(floats(layer.x)), edges, surface.x)
    surface.axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0, zorder=1.8)


def _intervals(surface: Surface, layer: Intervals) -> None:
    along, scale = (surface.y, surface.x) if layer.horizontal else (surface.x, surface.y)
    look, position = surface.looks[layer.group], along.placed(floats(layer.position))
    ends = [(position, scale.bounded(floats(end))) for end in (layer.low, layer.high)]
    weight = 1.0 if position.size <= 40 else 0.5
    segments = _shapes(ends, layer.horizontal)
    bars = LineCollection(segments, colors=look.colour, linewidths=1.5 * weight, zorder=3)
    surface.axes.add_collection(bars, autolim=False)
    centres = (position, floats(layer.estimate))
    surface.axes.plot(
        *(centres[::-1] if layer.horizontal else centres),
        linestyle="none",
        marker=look.marker,
        markersize=5 * weight,
        color=look.colour,
        zorder=3,
    )


def _bars(surface: Surface, layer: Bars, opacity: float) -> None:
    along, scale = (surface.y, surface.x) if layer.horizontal else (surface.x, surface.y)
    top = scale.bounded(floats(layer.length))
    base = scale.bounded(np.zeros_like(top))
    left, right = (
        along.bounded(floats(layer.position) + side * layer.width) for side in (-0.5, 0.5)
    )
    shapes = _shapes([(left, base), (left, top), (right, top), (right, base)], layer.horizontal)
    bars = PolyCollection(shapes, alpha=opacity, zorder=1)
    bars.set(hatch_linewidth=HATCH_WIDTH, **bar_style(surface.looks[layer.group]))
    # Thin bars snapped to whole pixels would form stripes that are not in the data.
    bars.set_snap(len(shapes) < 50)
    surface.axes.add_collection(bars, autolim=False)


def _boxes(surface: Surface, layer: Boxes) -> None:
    look, at = surface.looks[layer.group], floats(layer.position)
    low, first, median, third, high = surface.y.bounded(floats(layer.marks)).T
    left, right = at - layer.width / 2, at + layer.width / 2
    corners = _shapes([(left, first), (left, third), (right, third), (right, first)], False)
    whiskers = _shapes([(at, low), (at, high)], False)
    medians = _shapes([(left, median), (right, median)], False)
    for marks in (
        LineCollection(whiskers, colors=look.colour, linewidths=1.1, zorder=1.1),
        PolyCollection(corners, facecolors=tint(look, 0.3), edgecolors=look.colour, zorder=1.2),
        LineCollection(medians, colors=look.colour, linewidths=2.2, zorder=1.3),
    ):
        surface.axes.add_collection(marks, autolim=False)


def _shapes(corners: Sequence[tuple[Floats, Floats]], horizontal: bool) -> list[Floats]:
    """The complete shapes, as x and y of each corner, from (position, value) arrays per corner."""
    shapes = np.array(corners).transpose(2, 0, 1)[..., :: -1 if horizontal else 1]
    return list(shapes[np.isfinite(shapes).all(axis=(1, 2))])


def _rule(surface: Surface, layer: Rule, colour: str) -> None:
    across = surface.axes.axvline if layer.axis == "x" else surface.axes.axhline
    if np.isfinite(layer.at):
        across(layer.at, color=colour, linewidth=0.9, linestyle="--", zorder=2.5)
