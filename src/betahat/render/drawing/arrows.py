"""Arrows, with their names placed clear of one another."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.transforms import Bbox

from betahat.core.arrays import Bools, Floats
from betahat.core.charts import Segments
from betahat.render.drawing.lettering import fitted, length
from betahat.render.drawing.style import MUTED, TAG_SIZE, contrasting, look_of
from betahat.render.drawing.surface import Surface
from betahat.render.drawing.tags import BACKING, write

HEAD_LENGTH, HEAD_WIDTH = 6.0, 4.2
LONGEST_NAME = 110.0
# A name is tried at each of these distances from its head, turned by each of these angles.
GAPS = np.array([1.5, 5, 10, 16, 23, 31, 40, 52, 66, 84])
TURNS = np.radians(np.arange(-180, 180, 15))
# From this distance, a faint line leads from the head to the name.
LED_FROM = 4.0
# What a place costs, in points of distance from the head.
PER_RADIAN, PER_SHAFT, PER_HEAD, PER_CROSSING, PER_OVERLAP = 4.0, 45.0, 60.0, 25.0, 1000.0
ROUNDS = 3


def draw_arrows(surface: Surface, layers: Sequence[Segments], taken: list[Bbox]) -> None:
    """All the arrows of a panel together. The places of their names are added to `taken`."""
    if not layers:
        return
    tails = np.vstack([surface.places(layer.x, layer.y) for layer in layers])
    heads = np.vstack([surface.places(layer.x_end, layer.y_end) for layer in layers])
    texts = [text for layer in layers for text in layer.texts]
    colours = [_colour(surface, layer) for layer in layers for _ in layer.texts]
    corner = np.array([surface.width, surface.height])
    near = (np.abs(np.hstack([tails, heads])) < 100 * corner.max()).all(axis=1)
    _draw_shapes(surface, tails[near], heads[near], [colours[i] for i in np.flatnonzero(near)])

    named = np.flatnonzero(near & ((heads >= 0) & (heads <= corner)).all(axis=1))
    names = [fitted(texts[i], TAG_SIZE, min(LONGEST_NAME, 0.4 * surface.width)) for i in named]
    halves = np.array([(length(name, TAG_SIZE) + 3, TAG_SIZE + 2.5) for name in names]) / 2
    middles = _arranged(tails[named], heads[named], halves, corner)
    leaders = []
    for index, name, middle, half in zip(named, names, middles, halves, strict=True):
        head, place = heads[index], Bbox([middle - half, middle + half])
        taken.append(place)
        write(surface, name, head, place, TAG_SIZE, colours[index], BACKING)
        nearest = np.clip(head, place.min, place.max)
        if np.hypot(*(nearest - head)) > LED_FROM:
            leaders.append(surface.values(np.array([head, nearest])))
    lines = LineCollection(leaders, colors=MUTED, linewidths=0.6, linestyles=":", zorder=4.5)
    surface.axes.add_collection(lines, autolim=False)


def _colour(surface: Surface, layer: Segments) -> str:
    colour = look_of(layer, surface.looks).colour
    return colour if layer.group or layer.muted else contrasting(colour)


def _draw_shapes(surface: Surface, tails: Floats, heads: Floats, colours: list[str]) -> None:
    spans = np.hypot(*(heads - tails).T)[:, None]
    along = (heads - tails) / np.maximum(spans, HEAD_LENGTH)
    necks, across = heads - HEAD_LENGTH * along, HEAD_WIDTH / 2 * along[:, ::-1] * [1, -1]
    shafts = surface.values(np.stack([tails, necks], axis=1))
    tips = surface.values(np.stack([heads, necks + across, necks - across], axis=1))
    for shapes in (
        LineCollection(list(shafts), colors=colours, linewidths=0.9, zorder=3.5),
        PolyCollection(list(tips), facecolors=colours, linewidths=0, zorder=3.5),
    ):
        surface.axes.add_collection(shapes, autolim=False)


def _arranged(tails: Floats, heads: Floats, halves: Floats, corner: Floats) -> Floats:
    """The middle of each name. In turn, each moves to its cheapest place given the others'."""
    angles = np.arctan2(*(heads - tails).T[::-1])
    options = []
    for head, angle, half in zip(heads, angles, halves, strict=True):
        places, costs = _options(head, angle, half, corner)
        low, high = places - half, places + half
        costs += PER_SHAFT * np.sqrt(
            _crossed(low[:, None], high[:, None], tails, heads).sum(axis=1)
        )
        costs += PER_HEAD * (np.abs(places[:, None] - heads) < half + 1).all(axis=2).sum(axis=1)
        options.append((places, costs, np.clip(head, low, high)))

    middles, ends = np.full_like(heads, np.nan), np.full_like(heads, np.nan)
    for index in np.tile(np.argsort(-np.hypot(*(heads - tails).T), kind="stable"), ROUNDS):
        (places, costs, nearest), half = options[index], halves[index]
        middles[index] = ends[index] = np.nan
        overlaps = (np.abs(places[:, None] - middles) < half + halves).all(axis=2)
        covers = _crossed((places - half)[:, None], (places + half)[:, None], heads, ends)
        pierces = _crossed(middles - halves, middles + halves, heads[index], nearest[:, None])
        crossings = covers.sum(axis=1) + pierces.sum(axis=1)
        best = np.argmin(costs + PER_OVERLAP * overlaps.sum(axis=1) + PER_CROSSING * crossings)
        middles[index], ends[index] = places[best], nearest[best]
    return middles


def _options(head: Floats, angle: float, half: Floats, corner: Floats) -> tuple[Floats, Floats]:
    """Places inside the panel for a name's middle, and the cost of straying to each."""
    directions = np.column_stack([np.cos(angle + TURNS), np.sin(angle + TURNS)])
    touching = head + half * directions / np.abs(directions).max(axis=1, keepdims=True)
    places = np.clip(
        (touching + GAPS[:, None, None] * directions).reshape(-1, 2), half + 1, corner - half
    )
    distances = np.hypot(*np.maximum(np.abs(places - head) - half, 0).T)
    return places, distances + PER_RADIAN * np.tile(np.abs(TURNS), GAPS.size)


def _crossed(low: Floats, high: Floats, start: Floats, end: Floats) -> Bools:
    """Whether lines pass through boxes (Liang and Barsky 1984). One with a NaN does not."""
    with np.errstate(all="ignore"):
        first, second = (low - start) / (end - start), (high - start) / (end - start)
    enters, leaves = np.minimum(first, second).max(axis=-1), np.maximum(first, second).min(axis=-1)
    crossed: Bools = np.maximum(enters, 0) < np.minimum(leaves, 1)
    return crossed
