"""The marks along an axis: round numbers, or as many category names as stay legible."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axis import Axis as DrawnAxis
from matplotlib.ticker import FixedLocator, Formatter, Locator, MaxNLocator, NullLocator

from betahat.core.charts import Axis
from betahat.render.drawing.lettering import fitted, length, lettered
from betahat.render.drawing.scales import Direction, Scale
from betahat.render.drawing.style import MUTED, TICK_SIZE

LINE = 1.3 * TICK_SIZE
# The least distance between names, in a panel that has grown to show them all.
TIGHT_LINE = 1.1 * TICK_SIZE
LONGEST_BESIDE = 115.0
LONGEST_SLANTED = 85.0


@dataclass(frozen=True)
class Ticks:
    """Labelled positions. `named` ones stay put; the others follow a change of limits."""

    locator: Locator
    labels: Sequence[str]
    named: bool = False
    angle: float = 0

    @property
    def longest(self) -> float:
        return max((length(label, TICK_SIZE) for label in self.labels), default=0)

    @property
    def depth(self) -> float:
        """The room that the labels need under an x axis."""
        angle = math.radians(self.angle)
        return self.longest * math.sin(angle) + LINE * math.cos(angle) * bool(self.labels)

    def apply(self, axis: DrawnAxis) -> None:
        axis.set_minor_locator(NullLocator())
        if not self.named:
            axis.set_major_locator(self.locator)
            axis.set_major_formatter(PlainNumbers())
            axis.set_tick_params(labelrotation=self.angle)
            return
        style = lettered("".join(self.labels), TICK_SIZE, MUTED)
        if self.angle:
            style |= {"rotation": self.angle, "rotation_mode": "anchor", "ha": "right"}
            style |= {"va": "center" if self.angle == 90 else "top"}
        axis.set_ticks(self.locator(), self.labels, **style)


class RoundNumbers(Locator):
    """At most about `count` round values, on a linear or a log axis."""

    def __init__(self, scale: Scale, count: int) -> None:
        self.scale = scale
        self.count = count

    def __call__(self) -> list[float]:
        return self.tick_values(
            *(self.axis.get_view_interval() if self.axis else self.scale.limits)
        )

    def tick_values(self, vmin: float, vmax: float) -> list[float]:
        low, high = sorted((vmin, vmax))
        if self.scale.log and low > 0 and high > 8 * low:
            return self._by_decades(low, high)
        search = MaxNLocator(self.count, steps=[1, 2, 5, 10], integer=self.scale.whole)
        return [value for value in search.tick_values(low, high) if low <= value <= high]

    def _by_decades(self, low: float, high: float) -> list[float]:
        powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
        for multiples in [(1, 2, 5), (1, 3), (1,)]:
            every = (float(f"{multiple}e{power}") for power in powers for multiple in multiples)
            values = [value for value in every if low <= value <= high]
            if len(values) <= self.count + 1:
                break
        return values[:: math.ceil(len(values) / (self.count + 1))]


class PlainNumbers(Formatter):
    """Numbers written in full, with no offset or multiplier in a corner to be overlooked."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        rounded = [float(f"{value:.14g}") + 0.0 for value in values]
        largest = max(map(abs, rounded), default=0)
        if largest >= 1e7 or 0 < largest < 1e-3 or any(0 < abs(each) < 1e-5 for each in rounded):
            labels = [_with_exponent(value) for value in rounded]
        else:
            labels = [np.format_float_positional(value, trim="-") for value in rounded]
        return [label.replace("-", "−") for label in labels]


def _with_exponent(value: float) -> str:
    text = np.format_float_scientific(value, trim="-", exp_digits=1)
    return text.replace("+", "").removesuffix("e0")


def ticks_for(
    axis: Axis,
    scale: Scale,
    direction: Direction,
    room: float,
    *,
    upright: bool = False,
    pitch: float = LINE,
) -> Ticks:
    """The ticks of an axis that is `room` long. `upright` numbers keep clear of the next panel.

    Names are left out until the rest are at least `pitch` apart.
    """
    if not axis.ticks:
        return Ticks(NullLocator(), [])
    if axis.categories:
        return _named(axis.categories, direction, room, pitch)
    for count in range(max(3, min(7, round(room / 30))), 1, -1):
        locator = RoundNumbers(scale, count)
        ticks = Ticks(locator, PlainNumbers().format_ticks(locator()), angle=90 * upright)
        if direction == "y" or upright or len(ticks.labels) * (ticks.longest + 7) <= room:
            return ticks
    return Ticks(RoundNumbers(scale, 1), ticks.labels)


def _named(names: Sequence[str], direction: Direction, room: float, pitch: float) -> Ticks:
    stride = math.ceil(len(names) * pitch / room)
    positions = range(0, len(names), stride)
    slot = room * stride / len(names)

    def cut_to(longest: float, angle: float = 0) -> Ticks:
        labels = [fitted(names[position], TICK_SIZE, longest) for position in positions]
        return Ticks(FixedLocator(positions), labels, named=True, angle=angle)

    if direction == "y":
        return cut_to(LONGEST_BESIDE)
    level = cut_to(max(slot - 5, LONGEST_SLANTED))
    if level.longest <= slot - 5:
        return level
    return cut_to(LONGEST_SLANTED, 40 if slot > 1.6 * LINE else 90)
