"""A chart as the images of a report: one for each panel, so that they can reflow on a phone."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, replace

from betahat.core.charts import Chart, Heatmap, Panel
from betahat.core.errors import listed
from betahat.render.drawing.canvas import compact_png, figure_of, file_bytes
from betahat.render.drawing.layout import (
    AMONG_OTHERS,
    Block,
    Size,
    branching,
    grid,
    is_wide,
    matrix,
    wide,
)
from betahat.render.drawing.style import Look, looks
from betahat.render.drawing.tree import tree_in

# Narrower than a figure on its own, so that its labels are still legible on a phone.
ALONE = (330, 200)
# A heatmap needs room for its colour bar and its numbers.
HEATMAP_ALONE = (380, 220)
PIXELS_PER_POINT = 1.5
# Any smaller, and the labels could not be read.
LEAST_PIXELS_PER_POINT = 0.9
PHONE_PIXELS = 350


@dataclass(frozen=True)
class Picture:
    """A PNG as a data URL, with its size on the page and a description for screen readers.

    A `wide` one would be illegible in a column beside others. One that would be illegible on a
    phone has a `least_width`, and scrolls sideways where the page is narrower than that.
    """

    url: str
    width: int
    height: int
    alt: str
    wide: bool = False
    least_width: int = 0


def pictures(chart: Chart) -> list[Picture]:
    """The images of a chart. A matrix stays in one piece."""
    if chart.matrix and chart.panels:
        names = listed(dict.fromkeys(panel.x.label for panel in chart.panels))
        return [_picture(matrix(chart), f"{chart.title}: each pair of {names}.")]
    alone = HEATMAP_ALONE if any(map(_is_heatmap, chart.panels)) else ALONE
    size, groups = alone if len(chart.panels) == 1 else AMONG_OTHERS, looks(chart)
    # The page already shows the chart's title as a heading.
    shown = [
        replace(each, title="") if each.title == chart.title else each for each in chart.panels
    ]
    return [_panel_picture(panel, groups, size, _described(panel, chart)) for panel in shown]


def _panel_picture(panel: Panel, groups: Mapping[str, Look], size: Size, alt: str) -> Picture:
    if tree := tree_in(panel):
        return _tree_picture(branching(panel, tree, groups), alt)
    if is_wide(panel):
        return replace(_picture(wide(panel, groups), alt), wide=True)
    return _picture(grid([(panel, groups)], size), alt)


def _tree_picture(block: Block, alt: str) -> Picture:
    """In full colour: a palette would merge the pale tints of different classes."""
    return replace(_picture(block, alt, file_bytes(figure_of([block]), "png")), wide=True)


def _picture(block: Block, alt: str, png: bytes | None = None) -> Picture:
    url = "data:image/png;base64," + base64.b64encode(png or compact_png(block)).decode("ascii")
    width, height = (round(PIXELS_PER_POINT * side) for side in (block.width, block.height))
    least = round(LEAST_PIXELS_PER_POINT * block.width)
    return Picture(url, width, height, alt, least_width=least if least > PHONE_PIXELS else 0)


def _is_heatmap(panel: Panel) -> bool:
    return any(isinstance(layer, Heatmap) for layer in panel.layers)


def _described(panel: Panel, chart: Chart) -> str:
    title = panel.title or chart.title
    if tree := tree_in(panel):
        leaves = len(tree.parents) - len(set(tree.parents[1:]))
        return f"{title}: a tree with {leaves} {'leaf' if leaves == 1 else 'leaves'}."
    y, x = (axis.label or listed(axis.categories) for axis in (panel.y, panel.x))
    if _is_heatmap(panel):
        return f"{title}: a heatmap of {y} by {x}." if x and y else f"{title}: a heatmap."
    if panel.z and x and y and panel.z.label:
        return f"{title}: {x}, {y} and {panel.z.label} in three dimensions."
    return f"{title}: {y} against {x}." if x and y else f"{title}."
