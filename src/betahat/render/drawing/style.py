"""Colours, shapes and sizes. Lengths are in points throughout the drawing code."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from matplotlib.colors import to_hex, to_rgb

from betahat.core.charts import Branching, Chart, Layer, Panel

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

# The share of colour in a tint. At the most, ink on the darkest still has a contrast above 4.5.
FAINTEST, DEEPEST = 0.06, 0.55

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


def tint(look: Look, strength: float) -> str:
    """A background for text in a group's colour, at a strength from 0 to 1."""
    share = FAINTEST + strength * (DEEPEST - FAINTEST)
    red, green, blue = (1 - share * (1 - part) for part in to_rgb(look.colour))
    return to_hex((red, green, blue))


def grouped(panels: Sequence[Panel]) -> dict[str, list[Layer]]:
    """The layers of each named group."""
    groups: dict[str, list[Layer]] = {}
    for layer in (layer for panel in panels for layer in panel.layers):
        # Sorted, so that a class keeps its colour when a tree is pruned or grown again.
        several = sorted(set(layer.groups), key=_natural) if isinstance(layer, Branching) else []
        for name in filter(None, [getattr(layer, "group", ""), *several]):
            groups.setdefault(name, []).append(layer)
    return groups


def _natural(name: str) -> tuple[str, str]:
    """A key that sorts "class 2" before "class 10"."""
    return re.sub(r"\d+", lambda digits: digits.group().zfill(20), name), name
