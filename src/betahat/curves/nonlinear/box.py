"""The options that give a number for some of the parameters: the start and the bounds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from betahat.core.arrays import Bools, Floats
from betahat.core.errors import OptionError
from betahat.core.options import as_number
from betahat.data.columns import composed

ByName: TypeAlias = Mapping[str, float | None]


def by_name(option: str, given: object) -> dict[str, float | None]:
    """An option as plain values."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise OptionError(
            f"The option {option} must be a dict from parameters' names to numbers, such as "
            f'{{"a": 1, "b": -0.5}}, but it is {given!r}.'
        )
    for name, value in given.items():
        size = as_number(value)
        endless = {"lower": -math.inf, "upper": math.inf}.get(option)
        if not (value is None or math.isfinite(size) or size == endless):
            raise OptionError(
                f"In the option {option}, '{name}' must be a finite number or None, but it is "
                f"{value!r}."
            )
    return {
        composed(name): None if value is None or math.isinf(value) else float(value)
        for name, value in given.items()
    }


def in_order(given: ByName, names: Sequence[str], absent: float) -> Floats:
    return np.array([absent if (x := given.get(name)) is None else x for name in names])


@dataclass(frozen=True)
class Box:
    """The bounds of the parameters. Where the two are equal, a parameter is fixed."""

    lower: Floats
    upper: Floats

    @classmethod
    def around(cls, start: Floats, lower: ByName, upper: ByName, names: Sequence[str]) -> "Box":
        """The user's bounds, once they are known to hold the start."""
        box = cls(in_order(lower, names, -math.inf), in_order(upper, names, math.inf))
        for name, low, value, high in zip(names, box.lower, start, box.upper, strict=True):
            if low > high:
                raise OptionError(
                    f"The lower bound of '{name}', {low:g}, is above its upper bound, {high:g}. "
                    "Correct one of them."
                )
            if value < low or value > high:
                raise OptionError(
                    f"The start of '{name}', {value:g}, is outside its bounds, {low:g} to "
                    f"{high:g}. Move it inside them, or leave it out."
                )
        return box

    @cached_property
    def fixed(self) -> Bools:
        return np.asarray(self.lower == self.upper)

    @cached_property
    def open(self) -> bool:
        """Whether there is no bound at all."""
        return bool(np.isinf(self.lower).all() and np.isinf(self.upper).all())

    def clipped(self, theta: Floats) -> Floats:
        return theta if self.open else np.minimum(np.maximum(theta, self.lower), self.upper)

    def pinned(self, theta: Floats, pull: Floats) -> Bools:
        """The parameters that are fixed, or that the fit would `pull` through a bound."""
        return ((theta <= self.lower) & (pull <= 0)) | ((theta >= self.upper) & (pull >= 0))

    def holding(self, which: Bools, theta: Floats) -> "Box":
        """The box with some more parameters fixed, at their values in `theta`."""
        return Box(np.where(which, theta, self.lower), np.where(which, theta, self.upper))
