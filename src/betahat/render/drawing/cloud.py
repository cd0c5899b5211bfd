"""A scatter in three dimensions, projected onto ordinary axes.

matplotlib's own 3-D axes paint one group over another whatever their depth, and put their labels
where no margin can be measured for them.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import IdentityTransform

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Cloud, Panel
from betahat.render.drawing.frame import (
    EDGE,
    LABEL_GAP,
    TICK_GAP,
    TICK_LENGTH,
    draw_title,
    room_above,
)
from betahat.render.drawing.legend import Key, key_for
from betahat.render.drawing.lettering import length, lettered
from betahat.render.drawing.scales import Direction, Scale, equalised, floats, scale_of
from betahat.render.drawing.scatter import MOST_DRAWN, marker_style
from betahat.render.drawing.style import (
    BORDER,
    INK,
    LABEL_SIZE,
    MUTED,
    TICK_SIZE,
    Look,
    look_of,
    with_default,
)
from betahat.render.drawing.ticks import Ticks, ticks_for
from betahat.render.drawing.wrapping import wrapped

DIRECTIONS: tuple[Direction, ...] = ("x", "y", "z")
# Turned by less than 45 degrees, so that the nearest corner does not hide the farthest.
TURN, TILT = math.radians(36), math.radians(22)
# How far a step along x, y and z goes to the right, upwards and towards the viewer.
RIGHT = np.array([math.cos(TURN), math.sin(TURN), 0])
UP = np.array([-math.sin(TURN) * math.sin(TILT), math.cos(TURN) * math.sin(TILT), math.cos(TILT)])
NEARER = np.cross(RIGHT, UP)
# The corner of the unit cube where each labelled edge starts, and the way that its ticks point.
STARTS = np.array([[0.0, 0, 0], [1, 0, 0], [0, 0, 0]])
OUTWARDS = np.array([[-0.45, -0.89], [0.8, -0.6], [-1, 0]])
WALL, FLOOR, WALL_GRID, SHADOW = "#fafbfc", "#f3f5f7", "#e1e4e8", "#dde1e6"
LEADING = 1.2 * LABEL_SIZE


@dataclass(frozen=True)
class Writing:
    """A line of text by its middle, in points from the bottom left of the cube's outline."""

    text: str
    middle: Floats
    size: float
    colour: str
    angle: float = 0

    @property
    def half(self) -> Floats:
        """Half of the width and the height that it covers."""
        cos, sin = abs(math.cos(self.angle)), abs(math.sin(self.angle))
        return np.array([[cos, sin], [sin, cos]]) @ [length(self.text, self.size), self.size] / 2


@dataclass(frozen=True)
class Cube:
    """The box round the data, whose edges are `side` points long before they are foreshortened."""

    axes: Sequence[Axis]
    scales: Sequence[Scale]
    side: float

    @property
    def size(self) -> Floats:
        return self.side * np.array([RIGHT.sum(), np.abs(UP).sum()])

    def project(self, shares: Floats) -> Floats:
        """Where points of the unit cube fall, from the bottom left of its outline."""
        return self.side * np.stack([shares @ RIGHT, shares @ UP - UP[0]], axis=-1)

    def ticks(self, index: int) -> tuple[Floats, Sequence[str]]:
        """The ticks of one edge, as points of the unit cube, and their labels."""
        axis, scale = self.axes[index], self.scales[index]
        step = np.abs(self.side * np.array([RIGHT[index], UP[index]]))
        ticks: Ticks = ticks_for(axis, scale, "y", float(step[1]))
        if index < 2 and not axis.categories:
            ticks = ticks_for(axis, scale, "x", float(step[0]))
        shares = scale.share(floats(ticks.locator()))
        return STARTS[index] + shares[:, None] * np.eye(3)[index], ticks.labels

    def writings(self) -> Iterator[Writing]:
        """The numbers along each edge, and its label beyond them."""
        for index, outwards in enumerate(OUTWARDS):
            start, end = self.project(STARTS[index] + np.outer([0, 1], np.eye(3)[index]))
            span = float(np.hypot(*(end - start)))
            along = (end - start) / span
            normal = np.array([along[1], -along[0]]) * (-1 if index == 2 else 1)
            depth = 0.0
            shares, labels = self.ticks(index)
            for place, label in zip(self.project(shares), labels, strict=True):
                half = np.array([length(label, TICK_SIZE), 0.8 * TICK_SIZE]) / 2
                middle = place + TICK_GAP * outwards + half * np.clip(1.5 * outwards, -1, 1)
                depth = max(depth, (middle - start) @ normal + half @ np.abs(normal))
                yield Writing(label, middle, TICK_SIZE, MUTED)
            lines = wrapped(self.axes[index].label, LABEL_SIZE, span + 15, 2)
            for row, line in enumerate(lines[::-1] if index == 2 else lines):
                middle = (start + end) / 2 + (depth + LABEL_GAP + (row + 0.4) * LEADING) * normal
                yield Writing(line, middle, LABEL_SIZE, INK, math.atan2(along[1], along[0]))

    def overhang(self) -> tuple[float, float, float]:
        """How far the writing reaches to the left of the outline, below it and to its right."""
        reach = [each.middle + side * each.half for each in self.writings() for side in (-1, 1)]
        corners = np.array([(0, 0), self.size, *reach])
        left, bottom = -corners.min(axis=0)
        return left, bottom, corners[:, 0].max() - self.size[0]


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
        left, bottom = (self.cube.size - (width, height)) / 2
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
        axes.plot(
            *self.cube.project(shares * [1, 1, 0]).T,
            linestyle="none",
            marker="o",
            markersize=0.7 * size,
            markeredgewidth=0,
            color=SHADOW,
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
            facecolors=to_rgba_array([look.colour for look in looks], opacity + 0.1)[owners],
            linewidths=0,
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
    cube = Cube([panel.x, panel.y, panel.z or Axis()], scales, height / np.abs(UP).sum())
    left, bottom, right = (EDGE + each for each in cube.overhang())
    while left + cube.size[0] + right > width and cube.size[0] > width / 4:
        cube = replace(cube, side=0.96 * cube.side)
        left, bottom, right = (EDGE + each for each in cube.overhang())
    key = key_for([panel], looks, width - left - EDGE)
    return CloudFrame(panel, looks, cube, key, left, bottom, right)
