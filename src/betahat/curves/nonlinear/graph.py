"""Arithmetic as a list of steps that share their results, and its exact derivatives."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from betahat.core.arrays import Floats


def _as_number(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda x, y: test(x, y) * 1.0


_SMOOTH: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": np.power,
    "minus": operator.neg,
    "square": np.square,
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "sqrt")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(np, f"arc{name[1:]}") for name in ("asin", "acos", "atan")},
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
    "pnorm": special.ndtr,
}
COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
# These are flat between their jumps.
_STAIRS: dict[str, Callable[..., Any]] = {
    "sign": np.sign,
    "floor": np.floor,
    "ceiling": np.ceil,
    "%/%": np.floor_divide,
    "&": _as_number(np.logical_and),
    "|": _as_number(np.logical_or),
    **{name: _as_number(test) for name, test in COMPARISONS.items()},
}
ROUGH: dict[str, Callable[..., Any]] = {
    **_STAIRS,
    "abs": np.abs,
    "pmin": np.minimum,
    "pmax": np.maximum,
    "%%": np.mod,
}
# The chain rule has products and ratios of its own, so that they can be told from the user's.
_CHAIN = {"times": operator.mul, "over": operator.truediv}
OPERATIONS: dict[str, Callable[..., Any]] = {
    **_SMOOTH,
    **ROUGH,
    **_CHAIN,
    "ifelse": lambda test, yes, no: np.where(test != 0, yes, no),
}
# In the chain rule, zero times an overflow stands for a limit, which is zero.
_CAREFUL: dict[str, Callable[..., Any]] = {
    **OPERATIONS,
    "times": lambda x, y: np.nan_to_num(x * y, posinf=1e150, neginf=-1e150),
    "over": lambda x, y: np.nan_to_num(x / y, posinf=1e150, neginf=-1e150),
}


class Step(NamedTuple):
    """An operation on earlier steps. A "parameter" or "input" has its position as its `value`."""

    operation: str
    operands: tuple[int, ...] = ()
    value: float = 0.0


class Graph:
    """Steps by number, each after its operands. No step is there twice.

    `uses` has the parameters that each step depends on, and `varies` whether it depends on rows.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.uses: list[frozenset[int]] = []
        self.varies: list[bool] = []
        self._numbers: dict[Step, int] = {}
        self.zero, self.one = self.constant(0), self.constant(1)

    def _number(self, step: Step) -> int:
        if step not in self._numbers:
            self._numbers[step] = len(self.steps)
            self.steps.append(step)
            own = frozenset([int(step.value)] if step.operation == "parameter" else [])
            self.uses.append(own.union(*(self.uses[i] for i in step.operands)))
            self.varies.append(
                step.operation == "input" or any(self.varies[i] for i in step.operands)
            )
        return self._numbers[step]

    def constant(self, value: float) -> int:
        return self._number(Step("constant", value=float(value)))

    def parameter(self, position: int) -> int:
        return self._number(Step("parameter", value=position))

    def input(self, position: int) -> int:
        return self._number(Step("input", value=position))

    def apply(self, operation: str, *operands: int) -> int:
        steps = [self.steps[i] for i in operands]
        if all(step.operation == "constant" for step in steps):
            with np.errstate(all="ignore"):
                return self.constant(OPERATIONS[operation](*(np.float64(x.value) for x in steps)))
        first, last = operands[0], operands[-1]
        if operation in ("*", "times") and first == self.one:
            return last
        if operation in ("*", "times", "/", "^") and last == self.one:
            return first
        if operation in ("+", "-") and last == self.zero:
            return first
        if operation == "^" and steps[1] == Step("constant", value=2):
            return self.apply("square", first)
        return self._number(Step(operation, operands))

    def gradient(self, output: int, count: int) -> list[int]:
        """The derivative by each parameter, by the chain rule from the output inwards."""
        slopes = {output: self.one}
        for number in range(output, -1, -1):
            for place, operand in enumerate(
                self.steps[number].operands if number in slopes else ()
            ):
                if self.uses[operand] and self.steps[number].operation not in _STAIRS:
                    part = self._passed(slopes[number], number, place)
                    slopes[operand] = self.apply("+", part, slopes.get(operand, self.zero))
        return [slopes.get(self.parameter(j), self.zero) for j in range(count)]

    def _passed(self, slope: int, number: int, place: int) -> int:
        """`slope` times the derivative of a step by its operand at `place`."""
        do, one = self.apply, self.one
        operation, operands, _ = self.steps[number]
        x, y = operands[0], operands[-1]

        def times(factor: int) -> int:
            return do("times", slope, factor)

        def over(divisor: int) -> int:
            return do("over", slope, divisor)

        match operation, place:
            case ("+", _) | ("-" | "%%", 0):
                return slope
            case "-" | "minus", _:
                return do("minus", slope)
            case "*", _:
                return times(operands[1 - place])
            case "/", 0:
                return over(y)
            case "/", _:
                return do("minus", do("times", over(y), number))
            case "%%", _:
                return do("minus", times(do("%/%", x, y)))
            case "^", 0:
                return do("times", times(y), do("^", x, do("-", y, one)))
            case "^", _:
                return do("times", times(number), do("log", do("+", x, do("==", x, self.zero))))
            case "pmin" | "pmax", _:
                return times(do("!=" if place else "==", number, x))
            case "ifelse", 0:
                return self.zero
            case "ifelse", _:
                return times(do("!=" if place == 1 else "==", x, self.zero))
            case "log", _:
                return over(x)
            case "log1p", _:
                return over(do("+", x, one))
            case "sqrt", _:
                return over(do("+", number, number))
            case "asin" | "acos", _:
                arc = over(do("sqrt", do("-", one, do("square", x))))
                return arc if operation == "asin" else do("minus", arc)
            case "atan", _:
                return over(do("+", one, do("square", x)))
            case "tan" | "tanh", _:
                return over(do("square", do("cos" if operation == "tan" else "cosh", x)))
        return times(self._derivative(operation, x, number))

    def _derivative(self, operation: str, x: int, value: int) -> int:
        do = self.apply
        match operation:
            case "exp":
                return value
            case "square":
                return do("+", x, x)
            case "cos":
                return do("minus", do("sin", x))
            case "plogis":
                return do("*", value, do("-", self.one, value))
            case "pnorm":
                return self.normal_density(x)
        partners = {"expm1": "exp", "sin": "cos", "sinh": "cosh", "cosh": "sinh", "abs": "sign"}
        return do(partners[operation], x)

    def normal_density(self, x: int) -> int:
        bell = self.apply("exp", self.apply("*", self.apply("square", x), self.constant(-0.5)))
        return self.apply("*", bell, self.constant(1 / math.sqrt(2 * math.pi)))

    def program(self, outputs: Sequence[int]) -> "Program":
        needed, last = set(outputs), max(outputs, default=0)
        for number in range(last, -1, -1):
            if number in needed:
                needed.update(self.steps[number].operands)
        steps = [(number, self.steps[number]) for number in sorted(needed)]
        slots: list[Any] = [None] * (last + 1)
        for number, step in steps:
            slots[number] = np.float64(step.value)

        def leaves(kind: str) -> tuple[tuple[int, int], ...]:
            return tuple((i, int(step.value)) for i, step in steps if step.operation == kind)

        work = tuple((i, step.operation, step.operands) for i, step in steps if step.operands)
        return Program(tuple(slots), leaves("parameter"), leaves("input"), work, tuple(outputs))


@dataclass(frozen=True)
class Program:
    """The steps that some outputs need. `slots` starts with the constants in their places."""

    slots: tuple[Any, ...]
    parameters: tuple[tuple[int, int], ...]
    inputs: tuple[tuple[int, int], ...]
    work: tuple[tuple[int, str, tuple[int, ...]], ...]
    outputs: tuple[int, ...]

    def run(self, theta: Floats, inputs: Sequence[Floats], *, careful: bool = False) -> list[Any]:
        """The outputs. If `theta` has a row for each of several curves, they have too."""
        parameters = theta if theta.ndim == 1 else theta.T[:, :, None]
        slots, operations = list(self.slots), _CAREFUL if careful else OPERATIONS
        for number, position in self.parameters:
            slots[number] = parameters[position]
        for number, position in self.inputs:
            slots[number] = inputs[position]
        for number, operation, operands in self.work:
            if len(operands) == 2:
                slots[number] = operations[operation](slots[operands[0]], slots[operands[1]])
            else:
                slots[number] = operations[operation](*map(slots.__getitem__, operands))
        return [slots[number] for number in self.outputs]
