"""The range that each axis of a panel shows, and where a value falls in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import (
    Axis,
    Band,
    Bars,
    Boxes,
    Cloud,
    Heatmap,
    Intervals,
    Layer,
    Line,
    Panel,
    Points,
    Rule,
    Segments,
    Tags,
)

Direction: TypeAlias = Literal["x", "y", "z"]

PADDING = 0.05
# Beyond the head of an arrow, for its name.
NAME_ROOM = 0.12
# matplotlib's transforms and tick search overflow on values near the largest float.
LARGEST = 1e250


@dataclass(frozen=True)
class Scale:
    """A range from the left or bottom to the right or top; in powers of ten on a log axis.

    `whole` says that the values are whole numbers, so that ticks between them would mean nothing.
    """

    start: float
    end: float
    log: bool = False
    whole: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        """The ends in the units of the data."""
        return (10**self.start, 10**self.end) if self.log else (self.start, self.end)

    def share(self, values: Floats) -> Floats:
        """How far along the axis the values are: 0 to 1 within it, NaN where they have no place."""
        with np.errstate(all="ignore"):
            shares: Floats = (np.log10(values) if self.log else values) - self.start
            shares /= self.end - self.start
        return shares

    def at(self, shares: Floats) -> Floats:
        """The values that lie so far along the axis."""
        values = self.start + shares * (self.end - self.start)
        return 10**values if self.log else values

    def placed(self, values: Floats) -> Floats:
        """The values, with NaN for those that have no place, such as zero on a log axis."""
        return np.where(np.isfinite(self.share(values)), values, np.nan)

    def bounded(self, values: Floats) -> Floats:
        """The values, with those far outside the axis, such as infinities, brought nearer."""
        reach = 0.1 * (self.end - self.start)
        beyond = Scale(self.start - reach, self.end + reach, self.log)
        return np.clip(values, min(beyond.limits), max(beyond.limits))


def floats(values: Floats | Sequence[float]) -> Floats:
    """The values in double precision, copied only if they are not already."""
    return np.asarray(values, dtype=np.float64)


def equalised(scales: Sequence[Scale], lengths: Sequence[float]) -> list[Scale]:
    """Scales widened about their middles until a unit is equally long on axes of these lengths."""
    if len({scale.log for scale in scales}) > 1:
        return list(scales)
    spans = [scale.end - scale.start for scale in scales]
    unit = max(abs(span) / length for span, length in zip(spans, lengths, strict=True))
    extras = (
        float(np.copysign(unit * length, span)) - span
        for span, length in zip(spans, lengths, strict=True)
    )
    return [
        replace(scale, start=scale.start - extra / 2, end=scale.end + extra / 2)
        for scale, extra in zip(scales, extras, strict=True)
    ]


def scale_of(panels: Sequence[Panel], direction: Direction) -> Scale:
    """The scale that shows everything in panels that share an axis."""
    axis: Axis = getattr(panels[0], direction) or Axis()
    layers = [layer for panel in panels for layer in panel.layers]
    shapes = [layer.values.shape for layer in layers if isinstance(layer, Heatmap)]
    if count := len(axis.categories) or (shapes[0][direction == "x"] if shapes else 0):
        first, last = axis.limits or (-0.5, count - 0.5)
        start, end = (last, first) if direction == "y" else (first, last)
        return Scale(start, end, whole=True)

    # A guide may run far beyond the data, as the contours of Cook's distance do.
    leading = [layer for layer in layers if not (isinstance(layer, Line) and layer.role == "guide")]
    arrays = [floats(each) for layer in leading or layers for each in _extent(layer, direction)]
    whole = all(each.size <= 1000 and np.array_equal(each, np.round(each)) for each in arrays)
    given = _ends(floats(axis.limits or ()), axis.log)
    if axis.limits and given and given[0] < given[1]:
        start, end = given if axis.limits[0] < axis.limits[1] else given[::-1]
        return Scale(start, end, axis.log, whole and end - start > 1)

    ends = [end for each in arrays for end in _ends(each, axis.log)] or [0.0, 1.0]
    low, high = min(ends), max(ends)
    size = max(abs(low), abs(high))
    constant = high - low <= max(1e-12 * size, 1 / LARGEST)
    lines = [layer for layer in layers if isinstance(layer, Segments)]
    share = 0.015 if lines and not axis.ticks else PADDING
    padding = max(0.05 * size, 0.5) if constant else share * (high - low)
    arrows = [
        floats(each) for layer in lines if len(layer.texts) for each in _extent(layer, direction)
    ]
    if reach := [end for each in arrows for end in _ends(each, axis.log)]:
        room = NAME_ROOM * (high - low)
        low, high = min(low, min(reach) - room), max(high, max(reach) + room)
    # The leaves of a dendrogram reach down to their names.
    other = panels[0].y if direction == "x" else panels[0].x
    leaves = bool(lines) and bool(other.categories or not other.ticks)
    standing = leaves or any(_stands(layer, direction) for layer in layers)
    grounded = low == 0 and not axis.log and standing
    return Scale(low if grounded else low - padding, high + padding, axis.log, whole)


def _stands(layer: Layer, direction: Direction) -> bool:
    """Whether the layer is bars that grow from zero along this direction."""
    return isinstance(layer, Bars) and layer.horizontal == (direction == "x")


def _extent(layer: Layer, direction: Direction) -> Iterator[Floats | Sequence[float]]:
    """The values of a layer that the axis has to reach."""
    match layer:
        case Points() | Line() | Tags():
            yield layer.x if direction == "x" else layer.y
        case Cloud():
            yield getattr(layer, direction)
        case Segments():
            yield from [layer.x, layer.x_end] if direction == "x" else [layer.y, layer.y_end]
        case Band():
            yield from [layer.x] if direction == "x" else [layer.low, layer.high]
        case Intervals() if layer.horizontal == (direction == "x"):
            yield from [layer.estimate, layer.low, layer.high]
        case Intervals():
            yield layer.position
        case Bars() if _stands(layer, direction):
            yield layer.length
            yield [0.0]
        case Boxes() if direction == "y":
            yield np.ravel(layer.marks)
        case Bars() | Boxes():
            yield from [floats(layer.position) + side * layer.width for side in (-0.5, 0.5)]
        case Rule() if layer.axis == direction:
            yield [layer.at]


def _ends(values: Floats, log: bool) -> list[float]:
    """The least and greatest of the values that the axis can show, or nothing."""
    floor = 1 / LARGEST if log else -LARGEST
    ends = [values.min(), values.max()] if values.size else []
    if ends and not (floor <= ends[0] and ends[1] <= LARGEST):
        return _ends(values[(values >= floor) & (values <= LARGEST)], log)
    return [float(np.log10(end) if log else end) for end in ends]
