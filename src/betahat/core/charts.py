"""Charts as plain values: what to draw, with nothing about how.

Layers take a `group`. Within a chart, layers of the same group share a colour and a legend entry;
a layer with no group has the default colour, or grey beside groups, and no entry. Colours and
entries follow the order of the layers, and thirteen groups have a colour each. A layer with no
values still holds its group's colour.

A `muted` layer, such as noise, is grey and lies behind the others. Its group has a legend entry
but uses up no colour, so the other groups look the same with it and without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from betahat.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Points:
    """A scatter of any size. Many points are drawn as a density that keeps isolated ones.

    `muted` points are grey, and their group uses up no colour.
    """

    x: Floats
    y: Floats
    group: str = ""
    muted: bool = False


@dataclass(frozen=True)
class Line:
    """A curve. A "guide" is a faint reference; a "trend" stands out from the points under it."""

    x: Floats
    y: Floats
    group: str = ""
    role: Literal["main", "trend", "guide"] = "main"


@dataclass(frozen=True)
class Band:
    """The area between two curves."""

    x: Floats
    low: Floats
    high: Floats
    group: str = ""


@dataclass(frozen=True)
class Intervals:
    """Estimates with error bars, at positions along x, or along y when `horizontal`."""

    position: Floats
    estimate: Floats
    low: Floats
    high: Floats
    group: str = ""
    horizontal: bool = False


@dataclass(frozen=True)
class Bars:
    """Bars centred on positions along x, or along y when `horizontal`."""

    position: Floats
    length: Floats
    width: float = 0.8
    group: str = ""
    horizontal: bool = False


@dataclass(frozen=True)
class Boxes:
    """Upright boxes with whiskers, at positions along x.

    `marks` has a row for each: the lower whisker's end, the three quartiles, the upper one's end.
    """

    position: Floats
    marks: Floats
    width: float = 0.5
    group: str = ""


@dataclass(frozen=True)
class Heatmap:
    """A matrix of colours with row 0 at the top, and the values written in where they fit.

    With a `limit` the colours diverge from zero and end at ±limit.
    """

    values: Floats
    label: str = ""
    limit: float | None = None


@dataclass(frozen=True)
class Rule:
    """A faint line across the panel, where `axis` equals `at`."""

    axis: Literal["x", "y"]
    at: float


@dataclass(frozen=True)
class Tags:
    """Short texts beside a few points.

    `centred` ones are badges on the points themselves, as for a cluster's number at its centre.
    """

    x: Floats
    y: Floats
    texts: Sequence[str]
    centred: bool = False


@dataclass(frozen=True)
class Segments:
    """Any number of straight lines, each from (x, y) to (x_end, y_end).

    With `texts` they are arrows, each named at its head. Without, they are thin, except that
    when all of a panel's lines stand side by side on one baseline, as in a silhouette plot, they
    widen into solid shapes. `muted` ones are grey, and their group uses up no colour.
    """

    x: Floats
    y: Floats
    x_end: Floats
    y_end: Floats
    group: str = ""
    texts: Sequence[str] = ()
    muted: bool = False


@dataclass(frozen=True)
class Cloud:
    """A scatter in three dimensions. Its panel has a `z` axis, and no other kind of layer.

    It is drawn from one fixed viewpoint. `muted` points are grey, and their group uses no colour.
    """

    x: Floats
    y: Floats
    z: Floats
    group: str = ""
    muted: bool = False


@dataclass(frozen=True)
class Branching:
    """A binary tree of boxes, with the root first and each parent before its children.

    It is the only layer of its panel, whose axes are hidden, and the figure takes its size from it.

    Attributes:
        parents: -1 for the root. Of two siblings, the earlier is drawn on the left, or above.
        texts: What each box says, in up to three short lines.
        conditions: The condition that leads into each box from its parent; "" for the root.
        strengths: From 0 to 1, how strongly each box is tinted.
        groups: Each box's class, which picks its hue and legend entry; empty for a single hue.
    """

    parents: Ints
    texts: Sequence[str]
    conditions: Sequence[str]
    strengths: Floats
    groups: Sequence[str] = ()


Layer: TypeAlias = (
    Points
    | Line
    | Band
    | Intervals
    | Bars
    | Boxes
    | Heatmap
    | Rule
    | Tags
    | Segments
    | Cloud
    | Branching
)


@dataclass(frozen=True)
class Axis:
    """An axis. `categories` names the positions 0, 1, 2...; on y they run from the top down.

    With `ticks=False` it has its label but no numbers, names or grid lines. `limits` may be given
    greatest first, to reverse it.
    """

    label: str = ""
    categories: Sequence[str] = ()
    log: bool = False
    limits: tuple[float, float] | None = None
    ticks: bool = True


@dataclass(frozen=True)
class Panel:
    """One pair of axes, or three for a `Cloud`.

    Attributes:
        wide: The panel has a row to itself, above the ordinary ones, and grows until up to 150
            categories are all named on either axis. `Segments` imply it when they lie over
            categories, or are more than ten arrows.
        equal_scales: A unit is as long on one axis as on another. The ranges widen to make it so.
    """

    title: str
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    z: Axis | None = None
    wide: bool = False
    equal_scales: bool = False


@dataclass(frozen=True)
class Chart:
    """Panels in reading order. The caption says how to read them.

    With `matrix`, the panels form a tight square grid that is labelled on its outer edges only.
    """

    title: str
    panels: Sequence[Panel]
    caption: str = ""
    matrix: bool = False
