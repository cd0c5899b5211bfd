"""A pair of axes, with what a layer needs to know to draw itself on it."""

from collections.abc import Mapping
from dataclasses import dataclass

from matplotlib.axes import Axes

from betahat.render.drawing.scales import Scale
from betahat.render.drawing.style import Look


@dataclass(frozen=True)
class Surface:
    """The axes, their scales, their size in points and the look of each group."""

    axes: Axes
    x: Scale
    y: Scale
    width: float
    height: float
    looks: Mapping[str, Look]
