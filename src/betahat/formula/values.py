"""What an expression evaluates to, and how one kind of value becomes another."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from betahat.core.arrays import Bools, Floats
from betahat.data.columns import Column, Labels, Level, as_dates, as_labels, days, level_text
from betahat.data.files.stray import stray_text


@dataclass(frozen=True)
class Basis:
    """Several numeric columns that form one variable, as the rows of `values`."""

    values: Floats
    suffixes: tuple[str, ...]

    def __getitem__(self, rows: Any) -> "Basis":
        return Basis(self.values[:, rows], self.suffixes)


Varying: TypeAlias = Column | Basis
Value: TypeAlias = Varying | Level | tuple[Level, ...]


class MisuseError(Exception):
    """A function or operator got the wrong kind of value. The caller knows where, and says so."""


class TextError(Exception):
    """Text stands where numbers are needed. `row` is the worst place in the block."""

    def __init__(self, labels: Labels, stray: str | None = None) -> None:
        self.labels = labels
        counts = labels.counts()
        texts = [level_text(x) for x, n in zip(labels.levels, counts, strict=True) if n]
        self.stray = stray or stray_text(texts)
        self.text = self.stray or texts[0]
        self.row = int(np.argmax(labels.positions({self.text: 1}, 0)))


def is_varying(value: object) -> bool:
    return isinstance(value, np.ndarray | Labels | Basis)


def numbers(value: Value) -> Floats:
    """A value as 64-bit floats: TRUE is 1, and time is in days. A constant has no dimensions."""
    if isinstance(value, str) and (date := as_dates([value])) is not None:
        return days(date).reshape(())
    if isinstance(value, np.ndarray) and value.dtype.kind in "Mm":
        return days(value)
    if isinstance(value, np.ndarray | float | int):
        return np.asarray(value, dtype=np.float64)
    if isinstance(value, Basis):
        if len(value.values) > 1:
            raise MisuseError("It needs a single column, but it was given several.")
        return np.asarray(value.values[0])
    if isinstance(value, Labels):
        if value.logical:
            return value.spread([0.0, 1.0], np.nan)
        if (value.codes >= 0).any():
            raise TextError(value)
        return np.full(len(value.codes), np.nan)
    raise MisuseError(f"It needs numbers, but it was given {value!r}.")


def labels(value: Value) -> Labels:
    if isinstance(value, Labels | np.ndarray):
        return as_labels(value)
    raise MisuseError("It needs one column of the data.")


def constants(value: object, what: str) -> tuple[Level, ...]:
    """An option that is one constant or a `c(...)` of them."""
    if is_varying(value):
        raise MisuseError(f"Its {what} must be written out, not taken from a column.")
    return value if isinstance(value, tuple) else (value,)


def constant_numbers(value: object, what: str) -> Floats:
    values = constants(value, what)
    if any(isinstance(x, str) or x != x for x in values):
        raise MisuseError(f"Its {what} must be given as numbers.")
    return np.array(values, dtype=float)


def whole_number(value: object, what: str, least: int, most: int) -> int:
    if not isinstance(value, float | int) or value % 1 != 0 or not least <= value <= most:
        raise MisuseError(f"Its {what} must be a whole number from {least} to {most}.")
    return int(value)


def flag(value: object, what: str) -> bool:
    if not isinstance(value, float | int) or value not in (0, 1):
        raise MisuseError(f"Its option {what} must be TRUE or FALSE.")
    return bool(value)


def undefined(value: Varying) -> Bools:
    """The rows that are missing or infinite."""
    if isinstance(value, Labels):
        return value.codes < 0
    if isinstance(value, Basis):
        return np.asarray(~np.isfinite(value.values).all(axis=0))
    return ~np.isfinite(value)


def missing(column: Column) -> Bools:
    return column.codes < 0 if isinstance(column, Labels) else np.isnan(column)
