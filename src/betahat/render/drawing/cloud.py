"""A scatter in three dimensions, projected onto ordinary axes.

matplotlib's own 3-D axes paint one group over another whatever their depth, and put their labels
where no margin can be measured for them.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import IdentityTransform

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Cloud, Panel
from betahat.render.drawing.cube import NEARER, OUTWARDS, UP, Cube
from betahat.render.drawing.frame import (
    EDGE,
    TICK_LENGTH,
    draw_title,
    room_above,
)
from betahat.render.drawing.legend import Key, key_for
from betahat.render.drawing.lettering import lettered
from betahat.render.drawing.scales import Direction, equalised, floats, scale_of
from betahat.render.drawing.scatter import MOST_DRAWN, marker_style
from betahat.render.drawing.style import (
    BORDER,
    PAPER,
    Look,
    look_of,
    tint,
    with_default,
)

DIRECTIONS: tuple[Direction, ...] = ("x", "y", "z")
WALL, FLOOR, WALL_GRID = "#fafbfc", "#f5f6f8", "#e1e4e8"
SHADOW = 0.25
HEADROOM = 5.0


@dataclass(frozen=True)
class CloudFrame:
    """A panel of clouds with its cube, key and margins settled."""

    panel: Panel
    looks: Mapping[str, Look]
    cube: Cube
    key: Key
    left: float
    bottom: float
    right: float

    @property
    def top(self) -> float:
        return room_above(self.panel.title, self.key)

    def draw(self, axes: Axes, width: float, height: float, margins: tuple[float, float]) -> None:
        """Fill axes of this size, on which a unit is a point."""
        axes.set_axis_off()
        left, bottom = (self.cube.size - (width, height - HEADROOM)) / 2
        axes.set(xlim=(left, left + width), ylim=(bottom, bottom + height))
        draw_title(axes, self.panel.title, self.key, width + self.right - EDGE)
        self.key.draw(axes)
        self._draw_walls(axes)
        self._draw_points(axes)
        for each in self.cube.writings():
            style = lettered(each.text, each.size, each.colour)
            style |= {"rotation": math.degrees(each.angle), "rotation_mode": "anchor"}
            x, y = each.middle
            axes.text(x, y, each.text, ha="center", va="center_baseline", **style)

    def _draw_walls(self, axes: Axes) -> None:
        """The floor and the two far walls, ruled at the ticks."""
        cube, far = self.cube, (0, 1, 0)
        square = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
        walls = [cube.project(np.insert(square, index, far[index], axis=1)) for index in range(3)]
        rules, marks = [], []
        for index, outwards in enumerate(OUTWARDS):
            first, second = (other for other in range(3) if other != index)
            for tick in cube.ticks(index)[0]:
                bent = np.tile(far, (3, 1)).astype(float)
                bent[:, index] = tick[index]
                bent[0, first], bent[2, second] = 1 - far[first], 1 - far[second]
                rules.append(cube.project(bent))
                marks.append(cube.project(tick) + np.outer([0, TICK_LENGTH], outwards))
        for shapes in (
            PolyCollection(walls, facecolors=[WALL, WALL, FLOOR], linewidths=0, zorder=0.5),
            LineCollection(rules, colors=WALL_GRID, linewidths=0.6, zorder=0.7),
            PolyCollection(walls, facecolors="none", edgecolors=BORDER, linewidths=0.7, zorder=1),
            LineCollection(marks, colors=BORDER, linewidths=0.8, zorder=1),
        ):
            shapes.set_clip_on(False)
            axes.add_collection(shapes, autolim=False)

    def _draw_points(self, axes: Axes) -> None:
        """From the farthest to the nearest, over shadows that place them on the floor."""
        layers = [layer for layer in self.panel.layers if isinstance(layer, Cloud)]
        parts = [self._shares(layer) for layer in layers]
        if not sum(map(len, parts)):
            return
        looks = [look_of(layer, with_default(self.looks, self.panel)) for layer in layers]
        shares, owners = np.vstack(parts), np.repeat(range(len(parts)), list(map(len, parts)))
        order = np.lexsort((shares @ NEARER, np.array([not look.muted for look in looks])[owners]))
        shares, owners = shares[order], owners[order]
        size, opacity = marker_style(len(shares), self.cube.size[0])
        many = len(shares) > MOST_DRAWN // 3
        for index, look in enumerate(looks):
            if not look.muted:
                axes.plot(
                    *self.cube.project(parts[index] * [1, 1, 0]).T,
                    linestyle="none",
                    marker="o",
                    markersize=0.6 * size,
                    markeredgewidth=0,
                    color=tint(look, SHADOW),
                    zorder=1.5,
                    rasterized=many,
                )
        markers = [MarkerStyle(look.marker) for look in looks]
        shapes = [marker.get_path().transformed(marker.get_transform()) for marker in markers]
        nearness = (shares - 0.5) @ NEARER
        points = PathCollection(
            [shapes[owner] for owner in owners],
            sizes=(size * (1 + 0.3 * nearness)) ** 2,
            offsets=self.cube.project(shares),
            offset_transform=axes.transData,
            transform=IdentityTransform(),
            facecolors=to_rgba_array([look.colour for look in looks], opacity + 0.2)[owners],
            # Without rims, a dense group would be one flat patch.
            edgecolors=[(*to_rgb(PAPER), 0.5)],
            linewidths=0.2,
            zorder=2,
            rasterized=many,
        )
        axes.add_collection(points, autolim=False)

    def _shares(self, layer: Cloud) -> Floats:
        """The points that lie within the limits, as points of the unit cube."""
        pairs = zip(self.cube.scales, (layer.x, layer.y, layer.z), strict=True)
        shares = np.column_stack([scale.share(floats(values)) for scale, values in pairs])
        inside: Floats = shares[((shares >= 0) & (shares <= 1)).all(axis=1)]
        return inside


def is_cloud(panel: Panel) -> bool:
    """Whether the panel has three dimensions."""
    return panel.z is not None or any(isinstance(layer, Cloud) for layer in panel.layers)


def cloud_frame(panel: Panel, looks: Mapping[str, Look], width: float, height: float) -> CloudFrame:
    """The frame with the largest cube that is at most `height` tall and fits with its labels."""
    scales = [scale_of([panel], direction) for direction in DIRECTIONS]
    if panel.equal_scales:
        scales = equalised(scales, [1, 1, 1])
    cube = Cube(
        [panel.x, panel.y, panel.z or Axis()], scales, (height - HEADROOM) / np.abs(UP).sum()
    )
    left, bottom, right = (EDGE + each for each in cube.overhang())
    while left + cube.size[0] + right > width and cube.size[0] > width / 4:
        cube = replace(cube, side=0.96 * cube.side)
        left, bottom, right = (EDGE + each for each in cube.overhang())
    key = key_for([panel], looks, width - left - EDGE)
    return CloudFrame(panel, looks, cube, key, left, bottom, right)
