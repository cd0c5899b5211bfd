"""A pair of axes, with what a layer needs to know to draw itself on it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from betahat.core.arrays import Floats
from betahat.render.drawing.scales import Scale, floats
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

    def places(self, x: Floats, y: Floats) -> Floats:
        """A row for each value: how many points it lies from the left and from the bottom."""
        across, up = self.x.share(floats(x)), self.y.share(floats(y))
        with np.errstate(over="ignore"):
            return np.column_stack([across * self.width, up * self.height])

    def values(self, places: Floats) -> Floats:
        """The x and y at places, which may be arranged in any shape."""
        across, up = places[..., 0] / self.width, places[..., 1] / self.height
        return np.stack([self.x.at(across), self.y.at(up)], axis=-1)
