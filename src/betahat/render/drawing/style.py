"""Colours, shapes and sizes. Lengths are in points throughout the drawing code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from betahat.core.charts import Chart, Layer, Panel

INK = "#22272e"
MUTED = "#57606a"
GUIDE = "#8c959f"
BORDER = "#b9c0c8"
GRID = "#ebedf0"
PAPER = "#ffffff"

# Okabe and Ito's palette, with its yellow darkened so that it shows on white.
BLUE, VERMILION = "#0072b2", "#d55e00"
COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", VERMILION, "#56b4e9", "#333333", "#b8ab00")

Dashes = Literal["-", "--", ":", "-."]
DASHES: tuple[Dashes, ...] = ("-", "--", ":", "-.")
# Seven shapes against eight colours, so that a pair comes round again only after 56 groups.
MARKERS = ("o", "^", "s", "D", "v", "P", "X")

HEADING_SIZE = 12.5
TITLE_SIZE = 10.5
LABEL_SIZE = 9.5
TICK_SIZE = 8.5
TAG_SIZE = 7.5


@dataclass(frozen=True)
class Look:
    """What tells one group from the others."""

    colour: str = BLUE
    marker: str = "o"
    dashes: Dashes = "-"


def looks(chart: Chart) -> dict[str, Look]:
    """A look for each group of a chart, in order of appearance."""
    return {
        name: Look(
            COLOURS[index % len(COLOURS)],
            MARKERS[index % len(MARKERS)],
            DASHES[index // len(COLOURS) % len(DASHES)],
        )
        for index, name in enumerate(grouped(chart.panels))
    }


def grouped(panels: Sequence[Panel]) -> dict[str, list[Layer]]:
    """The layers of each named group."""
    groups: dict[str, list[Layer]] = {}
    for layer in (layer for panel in panels for layer in panel.layers):
        if name := getattr(layer, "group", ""):
            groups.setdefault(name, []).append(layer)
    return groups
