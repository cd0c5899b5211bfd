"""Straight lines in any number: thin, or merged into solid shapes when they stand in a row."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from betahat.core.arrays import Floats, Ints
from betahat.core.charts import Segments, Tags
from betahat.render.drawing.scales import LARGEST, floats
from betahat.render.drawing.style import look_of
from betahat.render.drawing.surface import Surface
from betahat.render.drawing.thinning import thinned

# In an SVG or a PDF, the longest lines stay sharp and the rest become one image.
MOST_SHARP = 1500
# Agg slows down, and then fails, on a single path that covers too many pixels.
LINES_PER_PATH = 200
FEWEST_IN_ROW = 3
MOST_BADGES = 13


def draw_segments(surface: Surface, layers: Sequence[Segments]) -> None:
    """All the plain lines of a panel together, since their number sets their weight."""
    if not layers:
        return
    parts = [_complete(surface, layer) for layer in layers]
    colours = [look_of(layer, surface.looks).colour for layer in layers]
    lines = np.concatenate(parts)
    for along in (0, 1):
        if pitch := _pitch(lines, along):
            for part, colour in zip(parts, colours, strict=True):
                _fill(surface, part, along, pitch, colour)
            return

    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    starts, ends = (surface.places(*lines[:, end].T) for end in (0, 1))
    order = np.argsort(-np.hypot(*(ends - starts).T), kind="stable")
    sharp, rest = order[:MOST_SHARP], order[MOST_SHARP:]
    weight = float(np.interp(np.log10(max(len(lines), 1)), [2, 3.5], [1.2, 0.55]))
    for chosen, as_image in [(rest, True), (sharp, False)]:
        if chosen.size:
            strokes = _strokes(lines[chosen], owners[chosen], colours)
            strokes.set(linewidth=weight, rasterized=as_image)
            surface.axes.add_collection(strokes, autolim=False)


def group_badges(surface: Surface, layers: Sequence[Segments]) -> Tags:
    """Each group's name on the line nearest its middle, since lines differ only in colour."""
    places = {}
    for layer in layers:
        middles = _complete(surface, layer).mean(axis=1)
        if layer.group and len(middles):
            drawn = surface.places(*middles.T)
            centre = (drawn.min(axis=0) + drawn.max(axis=0)) / 2
            places[layer.group] = middles[np.hypot(*(drawn - centre).T).argmin()]
    if not 1 < len(places) <= MOST_BADGES:
        places = {}
    x, y = np.reshape(list(places.values()), (-1, 2)).T
    return Tags(x, y, list(places), centred=True)


def _complete(surface: Surface, layer: Segments) -> Floats:
    """The lines whose ends both have a place, indexed by line, end and direction."""
    x, y = floats(np.array([layer.x, layer.x_end])), floats(np.array([layer.y, layer.y_end]))
    lines = np.stack([surface.x.placed(x).T, surface.y.placed(y).T], axis=-1)
    complete: Floats = lines[(np.abs(lines) <= LARGEST).all(axis=(1, 2))]
    return complete


def _strokes(lines: Floats, owners: Ints, colours: Sequence[str]) -> PathCollection:
    paths, edges = [], []
    for owner in np.unique(owners):
        own = lines[owners == owner]
        for start in range(0, len(own), LINES_PER_PATH):
            piece = own[start : start + LINES_PER_PATH]
            codes = np.tile([Path.MOVETO, Path.LINETO], len(piece))
            paths.append(Path(piece.reshape(-1, 2), codes))
            edges.append(colours[owner])
    # Projecting ends close the corner where two lines meet.
    return PathCollection(
        paths, facecolors="none", edgecolors=edges, capstyle="projecting", zorder=2.2
    )


def _pitch(lines: Floats, along: int) -> float:
    """The usual step between lines that stand in a row on one baseline, or 0 if they do not."""
    positions, bases = lines[:, 0, along], lines[:, 0, 1 - along]
    if len(lines) < FEWEST_IN_ROW or np.ptp(bases) or (positions != lines[:, 1, along]).any():
        return 0
    steps = np.diff(np.unique(positions))
    return float(np.quantile(steps, 0.5, method="lower")) if steps.size else 0


def _fill(surface: Surface, lines: Floats, along: int, pitch: float, colour: str) -> None:
    """One outline round the lines, since separate ones would show seams and stripes."""
    if not len(lines):
        return
    lines = lines[np.argsort(lines[:, 0, along])]
    positions, tips, base = lines[:, 0, along], lines[:, 1, 1 - along], lines[0, 0, 1 - along]
    low, high = positions - pitch / 2, positions + pitch / 2
    # A sample of rows has uneven steps, which are not gaps.
    joined = np.diff(positions) <= 2.5 * pitch
    high[:-1][joined] = low[1:][joined] = (positions[:-1] + positions[1:])[joined] / 2
    after = np.where(np.append(joined, True), tips, base)
    before = np.where(np.append(True, joined), tips, base)
    edge, (outline,) = thinned(
        np.column_stack([low, low, high, high]).ravel(),
        [np.column_stack([before, tips, tips, after]).ravel()],
        (surface.x, surface.y)[along],
    )
    fill = surface.axes.fill_betweenx if along else surface.axes.fill_between
    # The hairline keeps a tail of a few rows among thousands in sight.
    fill(edge, base, outline, color=colour, linewidth=0.3, zorder=2.2, snap=False)
