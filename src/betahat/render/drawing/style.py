"""Colours, shapes and sizes. Lengths are in points throughout the drawing code."""

from dataclasses import dataclass
from typing import Literal

from betahat.core.charts import Chart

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
    """A look for each group of a chart, in order of appearance. "" is the absence of a group."""
    names = (getattr(layer, "group", "") for panel in chart.panels for layer in panel.layers)
    groups = {
        name: Look(
            COLOURS[index % len(COLOURS)],
            MARKERS[index % len(MARKERS)],
            DASHES[index // len(COLOURS) % len(DASHES)],
        )
        for index, name in enumerate(dict.fromkeys(filter(None, names)))
    }
    # Beside groups, blue would claim an ungrouped layer for the first of them.
    return {"": Look(GUIDE) if groups else Look(), **groups}
