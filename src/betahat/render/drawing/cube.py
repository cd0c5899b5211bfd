"""The box of a three-dimensional panel: its projection, and the writing along its edges."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Axis
from betahat.render.drawing.frame import (
    LABEL_GAP,
    TICK_GAP,
)
from betahat.render.drawing.lettering import length
from betahat.render.drawing.scales import Scale, floats
from betahat.render.drawing.style import (
    INK,
    LABEL_SIZE,
    MUTED,
    TICK_SIZE,
)
from betahat.render.drawing.ticks import ticks_for
from betahat.render.drawing.wrapping import wrapped

# Turned by less than 45 degrees, so that the nearest corner does not hide the farthest.
TURN, TILT = math.radians(36), math.radians(22)
# How far a step along x, y and z goes to the right, upwards and towards the viewer.
RIGHT = np.array([math.cos(TURN), math.sin(TURN), 0])
UP = np.array([-math.sin(TURN) * math.sin(TILT), math.cos(TURN) * math.sin(TILT), math.cos(TILT)])
NEARER = np.cross(RIGHT, UP)
# The corner of the unit cube where each labelled edge starts, and the way that its ticks point.
STARTS = np.array([[0.0, 0, 0], [1, 0, 0], [0, 0, 0]])
OUTWARDS = np.array([[-0.45, -0.89], [0.8, -0.6], [-1, 0]])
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
        width = length(self.text, self.size)
        return floats([cos * width + sin * self.size, sin * width + cos * self.size]) / 2

    def overlaps(self, other: "Writing") -> bool:
        return bool((np.abs(self.middle - other.middle) < self.half + other.half).all())


@dataclass(frozen=True)
class Cube:
    """The box round the data, whose edges are `side` points long before they are foreshortened."""

    axes: Sequence[Axis]
    scales: Sequence[Scale]
    side: float

    @property
    def size(self) -> Floats:
        return floats(self.side * np.array([RIGHT.sum(), np.abs(UP).sum()]))

    def project(self, shares: Floats) -> Floats:
        """Where points of the unit cube fall, from the bottom left of its outline."""
        return floats(self.side * np.stack([shares @ RIGHT, shares @ UP - UP[0]], axis=-1))

    def ticks(self, index: int) -> tuple[Floats, Sequence[str]]:
        """The ticks of one edge, as points of the unit cube, and their labels."""
        axis, scale = self.axes[index], self.scales[index]
        step = np.abs(self.side * np.array([RIGHT[index], UP[index]]))
        ticks = ticks_for(axis, scale, "y", float(step[1]))
        if index < 2 and not axis.categories:
            ticks = ticks_for(axis, scale, "x", float(step[0]))
        shares = scale.share(floats(ticks.locator()))
        return STARTS[index] + shares[:, None] * np.eye(3)[index], ticks.labels

    def writings(self) -> Iterator[Writing]:
        """The numbers along each edge, and its label beyond them."""
        numbers: list[Writing] = []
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
                number = Writing(label, middle, TICK_SIZE, MUTED)
                # Two edges may each have a tick at the corner where they meet.
                if not any(number.overlaps(other) for other in numbers):
                    numbers.append(number)
                    yield number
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
