"""Arithmetic, comparisons and logic inside a variable. Missing values propagate as in R."""

from collections.abc import Callable
from typing import Any

import numpy as np

from betahat.core.arrays import Array
from betahat.data.columns import Labels, is_temporal, level_text, truth
from betahat.formula.values import (
    MisuseError,
    Value,
    constants,
    is_varying,
    labels,
    numbers,
    whole_number,
)

MAX_END = 10_000
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": lambda x, y: x ** (y if y.ndim else float(y)),
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def plain(result: Array) -> Value:
    """A computed array, or a Python number if it has no dimensions."""
    return result if np.ndim(result) else float(result)


def logical(values: Array, unknown: Array) -> Value:
    return truth(values, unknown) if np.ndim(values) else bool(values)


def is_text(value: Value) -> bool:
    return isinstance(value, str) or (isinstance(value, Labels) and not value.logical)


def shared_codes(*values: Value) -> tuple[tuple[str, ...], list[Array]]:
    """Several categorical values, as codes into one list of levels."""
    position: dict[str, int] = {}
    coded = []
    for value in values:
        column = labels(value) if is_varying(value) else None
        levels = constants(value, "value") if column is None else column.levels
        codes = [position.setdefault(level_text(level), len(position)) for level in levels]
        if column is None and len(codes) != 1:
            raise MisuseError("To compare with several values, use %in%.")
        coded.append(np.array(codes[0]) if column is None else column.spread(codes, -1))
    return tuple(position), coded


def unary(operator: str, value: Value) -> Value:
    x = numbers(value)
    if operator == "!":
        return logical(x == 0, np.isnan(x))
    return plain(-x if operator == "-" else x)


def binary(operator: str, left: Value, right: Value) -> Value:
    if operator == ":":
        first, last = (whole_number(x, "ends", -MAX_END, MAX_END) for x in (left, right))
        return tuple(np.linspace(first, last, abs(last - first) + 1).round().tolist())
    if operator == "%in%":
        column = labels(left)
        wanted = {level_text(level): 1 for level in constants(right, "list")}
        return truth(column.positions(wanted, 0) == 1)
    dated = is_temporal(left) or is_temporal(right)
    if operator in ("==", "!=") and (is_text(left) or is_text(right)) and not dated:
        _, (one, other) = shared_codes(left, right)
        return logical(_COMPARISONS[operator](one, other), (one < 0) | (other < 0))
    x, y = numbers(left), numbers(right)
    if operator in _ARITHMETIC:
        return plain(_ARITHMETIC[operator](x, y))
    unknown = np.isnan(x) | np.isnan(y)
    if operator in _COMPARISONS:
        return logical(_COMPARISONS[operator](x, y), unknown)
    # One known operand can settle the answer: FALSE & NA is FALSE, and TRUE | NA is TRUE.
    if operator == "&":
        false = (x == 0) | (y == 0)
        return logical(~false, unknown & ~false)
    true = (np.abs(x) > 0) | (np.abs(y) > 0)
    return logical(true, unknown & ~true)
