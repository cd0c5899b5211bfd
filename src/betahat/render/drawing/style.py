"""Colours, shapes and sizes. Lengths are in points throughout the drawing code."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Literal, TypeAlias

from matplotlib.colors import to_hex, to_rgb

from betahat.core.charts import Bars, Branching, Chart, Cloud, Layer, Line, Panel, Points, Segments

INK = "#22272e"
MUTED = "#57606a"
GUIDE = "#8c959f"
BORDER = "#b9c0c8"
GRID = "#ebedf0"
PAPER = "#ffffff"

# Seven of Okabe and Ito's colours. Each of the rest is as far as it can be from those before it,
# for an eye that lacks red cones, green cones or neither.
BLUE, VERMILION = "#0072b2", "#d55e00"
COLOURS = (
    *(BLUE, "#e69f00", "#009e73", "#cc79a7", VERMILION, "#56b4e9", "#333333"),
    *("#773311", "#4466ee", "#bbcc77", "#880077", "#ee2255", "#7799ff"),
)

Dashes: TypeAlias = Literal["-", "--", ":", "-."] | tuple[float, tuple[float, ...]]
# Plain dashes come late, because "the dashed line" of a caption is a guide.
DASHES: tuple[Dashes, ...] = (
    "-",
    (0, (1, 0.9)),
    (0, (4.5, 1, 1, 1)),
    (0, (7, 1.4)),
    (0, (3.5, 1, 1, 1, 1, 1)),
    (0, (2.4, 1.4)),
)
OUTLINES: tuple[Dashes, ...] = ("-", "--", ":", "-.")
HATCHES = ("", "/////", "....", "xxxx", "\\" * 5, "oo", "++++", "OO")
HATCH_WIDTH = 0.45
# Seven shapes against thirteen colours, so that a pair comes round again only after 91 groups.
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
    """What tells one group from the others. Each kind of mark has a cue besides its colour."""

    colour: str = BLUE
    marker: str = "o"
    dashes: Dashes = "-"
    muted: bool = False
    hatch: str = ""
    outline: Dashes = "-"


MUTED_LOOKS = (Look("#a4abb3", "X", muted=True), Look("#737c86", "o", muted=True))


def looks(chart: Chart) -> dict[str, Look]:
    """A look for each group of a chart, in order of appearance."""
    groups = grouped(chart.panels)
    muted = [name for name, layers in groups.items() if any(map(is_muted, layers))]
    coloured = (name for name in groups if name not in muted)
    curves = [name for name, layers in groups.items() if any(map(_is_curve, layers))]
    bars = [name for name, layers in groups.items() if any(isinstance(x, Bars) for x in layers)]
    dashes, hatches = dict(zip(curves, cycle(DASHES))), dict(zip(bars, cycle(HATCHES)))
    return dict(zip(muted, cycle(MUTED_LOOKS))) | {
        name: Look(
            COLOURS[index % len(COLOURS)],
            MARKERS[index % len(MARKERS)],
            dashes.get(name, "-"),
            hatch=hatches.get(name, ""),
            outline=OUTLINES[index // len(COLOURS) % len(OUTLINES)],
        )
        for index, name in enumerate(coloured)
    }


def _is_curve(layer: Layer) -> bool:
    return isinstance(layer, Line) and layer.role != "guide"


def bar_style(look: Look) -> dict[str, Any]:
    """The properties of a bar, and of its sample in the key."""
    return {"facecolor": look.colour, "edgecolor": INK, "linewidth": 0, "hatch": look.hatch}


def is_muted(layer: Layer) -> bool:
    """Whether the layer asks to be grey."""
    return isinstance(layer, Points | Segments | Cloud) and layer.muted


def look_of(layer: Points | Segments | Cloud, looks: Mapping[str, Look]) -> Look:
    """The look of a layer that can be muted, with or without a group."""
    return MUTED_LOOKS[0] if layer.muted and not layer.group else looks[layer.group]


def with_default(looks: Mapping[str, Look], panel: Panel) -> dict[str, Look]:
    """With a look for no group. Beside groups, blue would claim a layer for the first of them."""
    return {"": Look(GUIDE) if grouped([panel]) else Look(), **looks}


def contrasting(colour: str) -> str:
    """A colour that stands out from points whose default colour is this."""
    # Beside groups, which is when the default is not blue, vermilion could be one of them.
    return VERMILION if colour == BLUE else INK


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
