"""Where each panel goes, and how large the figure is.

The margins come from the measured labels. matplotlib's layout engines would find much the same
by drawing everything twice more.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from betahat.core.charts import Axis, Bars, Branching, Chart, Heatmap, Panel, Segments
from betahat.render.drawing.cloud import CloudFrame, cloud_frame, is_cloud
from betahat.render.drawing.frame import EDGE, Frame
from betahat.render.drawing.legend import key_for
from betahat.render.drawing.scales import scale_of
from betahat.render.drawing.style import Look, looks
from betahat.render.drawing.ticks import LINE, TIGHT_LINE, ticks_for
from betahat.render.drawing.tree import TreeFrame, tree_frame, tree_in

Size: TypeAlias = tuple[float, float]
Looked: TypeAlias = tuple[Panel, Mapping[str, Look]]

# The width of a panel with its margins, and the height of its data.
ALONE: Size = (440, 250)
AMONG_OTHERS: Size = (300, 160)
WIDE: Size = (600, 280)
TALLEST = 620.0
MOST_NAMED = 150
MOST_ARROWS_AMONG_OTHERS = 10
# The height of the data as a share of the panel's width, where no direction is the main one.
SQUARE = 0.72
MATRIX_GAP = 5.0


@dataclass(frozen=True)
class Place:
    """The box of a frame's data, from its block's top left, and its left and bottom margins."""

    frame: Frame | CloudFrame | TreeFrame
    left: float
    top: float
    width: float
    height: float
    margins: Size


@dataclass(frozen=True)
class Block:
    """Placed panels under a heading. The blocks of a figure go one below another."""

    heading: str
    places: Sequence[Place]
    width: float
    height: float


def blocks_for(charts: Sequence[Chart]) -> list[Block]:
    """A block for each tree or wide panel, one grid for the others, and one for each matrix."""
    charts = [chart for chart in charts if chart.panels]
    ordinary = [chart for chart in charts if not chart.matrix]
    titled = [each for chart in ordinary for each in _titled(chart)]
    panels = [(panel, groups) for panel, groups in titled if not (tree_in(panel) or is_wide(panel))]
    blocks = [grid(panels, ALONE if len(panels) == 1 else AMONG_OTHERS)] if panels else []
    width = max((block.width for block in blocks), default=0)
    blocks[:0] = [
        branching(panel, tree, groups) if (tree := tree_in(panel)) else wide(panel, groups, width)
        for panel, groups in titled
        if tree_in(panel) or is_wide(panel)
    ]
    if len(ordinary) == 1 and len(titled) > 1:
        blocks[0] = replace(blocks[0], heading=ordinary[0].title)
    return [*blocks, *(matrix(chart, chart.title) for chart in charts if chart.matrix)]


def _titled(chart: Chart) -> list[Looked]:
    """A chart's panels with its looks. An only panel with no title takes the chart's."""
    panels, groups = list(chart.panels), looks(chart)
    if len(panels) == 1:
        panels[0] = replace(panels[0], title=panels[0].title or chart.title)
    return [(panel, groups) for panel in panels]


def grid(panels: Sequence[Looked], size: Size) -> Block:
    """Panels in reading order, with their axes in line along each row and column."""
    columns = 3 if len(panels) == 3 else min(4, math.ceil(math.sqrt(len(panels))))
    rows = [panels[start : start + columns] for start in range(0, len(panels), columns)]
    heights = [max(_height(panel, size) for panel, _ in row) for row in rows]
    frames = [
        [_frame(panel, groups, size[0], height) for panel, groups in row]
        for row, height in zip(rows, heights, strict=True)
    ]
    places, top = [], 0.0
    for row, height in zip(frames, heights, strict=True):
        top += max(frame.top for frame in row)
        for column, frame in enumerate(row):
            lefts = [other[column].left for other in frames if column < len(other)]
            # A neighbour's long category names are not worth matching.
            left = max(each for each in lefts if each <= frame.left + 2 * LINE)
            width = size[0] - left - frame.right
            margins = (left, frame.bottom)
            scaled = frame.scaled_to(width, height) if isinstance(frame, Frame) else frame
            places.append(Place(scaled, column * size[0] + left, top, width, height, margins))
        top += height + max(frame.bottom for frame in row)
    return Block("", places, columns * size[0], top)


def is_wide(panel: Panel) -> bool:
    """Whether the panel needs a row to itself."""
    named = bool(panel.x.categories or panel.y.categories)
    arrows = [len(layer.texts) for layer in panel.layers if isinstance(layer, Segments)]
    return panel.wide or (named and bool(arrows)) or sum(arrows) > MOST_ARROWS_AMONG_OTHERS


def wide(panel: Panel, groups: Mapping[str, Look], least: float = 0) -> Block:
    """A panel on its own, `least` wide or more, with room for all its names."""
    width = max(WIDE[0], least)
    (place,) = grid([(panel, groups)], (width, WIDE[1])).places
    lacking = _room_for_names(panel.x) - place.width
    return grid([(panel, groups)], (width + max(0, lacking), WIDE[1]))


def _room_for_names(axis: Axis) -> float:
    """The length at which an axis shows every name, unless they are too many for any."""
    count = len(axis.categories)
    return (count + 1) * TIGHT_LINE if axis.ticks and count <= MOST_NAMED else 0


def _height(panel: Panel, size: Size) -> float:
    """Taller for many categories, and shorter for a few unless they are a heatmap's rows."""
    count = len(panel.y.categories)
    if panel.equal_scales or is_cloud(panel):
        return SQUARE * min(size[0], WIDE[0])
    if count == 0 or not panel.y.ticks:
        return size[1]
    least = size[1] if any(isinstance(layer, Heatmap) for layer in panel.layers) else 0
    height = min(TALLEST, max(least, min(size[1], 40 + 24 * count), 1.2 * LINE * count))
    return max(height, _room_for_names(panel.y)) if is_wide(panel) else height


def _frame(
    panel: Panel, groups: Mapping[str, Look], width: float, height: float
) -> Frame | CloudFrame:
    if is_cloud(panel):
        return cloud_frame(panel, groups, width, height)
    pitch = TIGHT_LINE if is_wide(panel) else LINE
    x, y = scale_of([panel], "x"), scale_of([panel], "y")
    y_ticks = ticks_for(panel.y, y, "y", height, pitch=pitch)
    frame = Frame(panel, groups, x, y, None, y_ticks, key_for([], groups, width))
    room = width - frame.left - frame.right
    if panel.equal_scales:
        scaled = frame.scaled_to(room, height)
        x, frame = scaled.x, replace(frame, y_ticks=ticks_for(panel.y, scaled.y, "y", height))
    x_ticks = ticks_for(panel.x, x, "x", room, pitch=pitch)
    return replace(frame, x_ticks=x_ticks, key=key_for([panel], groups, room))


def branching(panel: Panel, tree: Branching, groups: Mapping[str, Look]) -> Block:
    """A panel's tree at the size that it needs."""
    frame = tree_frame(panel, tree, groups)
    place = Place(frame, EDGE, frame.top, frame.width, frame.height, (EDGE, EDGE))
    return Block("", [place], frame.width + 2 * EDGE, frame.top + frame.height + EDGE)


def matrix(chart: Chart, heading: str = "") -> Block:
    """A tight square of panels that share scales by row and by column."""
    count = math.ceil(math.sqrt(len(chart.panels)))
    side = min(150.0, max(68.0, 500 / count))
    step, groups = side + MATRIX_GAP, looks(chart)
    rows = [chart.panels[start : start + count] for start in range(0, len(chart.panels), count)]
    columns = [chart.panels[start::count] for start in range(count)]
    xs = [scale_of(column, "x") for column in columns]
    frames = {}
    for down, row in enumerate(rows):
        # A histogram keeps its counts to itself, and the labels beside it describe its row.
        scatters = [panel for panel in row if not _is_histogram(panel)] or row
        y = scale_of(scatters, "y")
        for across, panel in enumerate(row):
            x, last = xs[across], down == len(columns[across]) - 1
            frames[down, across] = Frame(
                replace(panel, title="", y=scatters[0].y),
                groups,
                x,
                y,
                ticks_for(panel.x, x, "x", side, upright=True) if last else None,
                ticks_for(scatters[0].y, y, "y", side) if across == 0 else None,
                key_for(chart.panels if down == across == 0 else [], groups, count * step),
                in_matrix=True,
                own_y=scale_of([panel], "y") if _is_histogram(panel) else None,
            )
    left, top = max(frame.left for frame in frames.values()), frames[0, 0].top
    bottom = max(frame.bottom for frame in frames.values())
    places = [
        Place(frame, left + across * step, top + down * step, side, side, (left, bottom))
        for (down, across), frame in frames.items()
    ]
    return Block(heading, places, left + count * step + EDGE, top + len(rows) * step + bottom)


def _is_histogram(panel: Panel) -> bool:
    return any(isinstance(layer, Bars) for layer in panel.layers)
