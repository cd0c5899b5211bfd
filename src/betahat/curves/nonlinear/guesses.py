"""Random parameters of a sensible size, for any curve and in any units.

The sizes come from dimensional analysis: the terms of a sum are alike, what stands inside `exp` or
a like function is about 1, and the curve is about as large as the response. In logarithms these
are linear equations. A parameter that is added to something is instead put where the sum is zero.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from betahat.core.arrays import Bools, Floats, Ints
from betahat.curves.nonlinear.box import Box
from betahat.curves.nonlinear.curve import Curve
from betahat.curves.nonlinear.graph import COMPARISONS, Program
from betahat.curves.nonlinear.problem import Points

_SUMS = ("+", "-", "pmin", "pmax", "%%", *COMPARISONS)
_UNCHANGED = ("minus", "abs", "floor", "ceiling")


@dataclass(frozen=True)
class _Place:
    """A parameter that matches the output of `other` when it is `sign` times that."""

    parameter: int
    other: Program
    sign: float
    logged: bool


class _Dimensions:
    """The log sizes of the parameters are `inverse` times the misses of the equations.

    `known` has each equation's terms in the log sizes of the inputs, the response and e.
    A `logarithm` is a parameter that stands alone in `exp`, and so is its own log size.
    """

    def __init__(self, curve: Curve) -> None:
        graph, count = curve.graph, len(curve.names)
        self._graph, self._count = graph, count
        self._unit = np.eye(count + len(curve.inputs) + 2)
        self._equations: list[Floats] = []
        self._angles = dict.fromkeys(curve.angles, -1)
        self.places: list[_Place] = []
        self.bases: dict[int, Program] = {}
        self.logarithms = np.zeros(count, bool)
        steps = graph.steps[: curve.output + 1]
        for step in steps:
            if (
                step.operation == "exp"
                and (j := self._alone(step.operands[0], "minus")) is not None
            ):
                self.logarithms[j] = True
        self._sizes: list[Floats] = []
        for number in range(len(steps)):
            self._sizes.append(self._size(number))
        self._require(self._sizes[-1] - self._unit[-2])
        equations = np.array(self._equations)
        self.inverse, self.known = np.linalg.pinv(equations[:, :count]), equations[:, count:]
        tuned = {x: i for x, i in self._angles.items() if equations[i, :count].any()}
        self.waves = list(tuned.values())
        self.angles = graph.program(list(tuned)) if tuned else None

    def _alone(self, number: int, wrapper: str = "") -> int | None:
        """The parameter that a step is, bare or inside the wrapper."""
        step = self._graph.steps[number]
        if step.operation == wrapper:
            step = self._graph.steps[step.operands[0]]
        return int(step.value) if step.operation == "parameter" else None

    def _require(self, zero: Floats) -> None:
        self._equations.append(zero)

    def _size(self, number: int) -> Floats:
        graph, unit = self._graph, self._unit
        one: Floats = 0 * unit[0]
        operation, operands, value = graph.steps[number]
        sizes = [self._sizes[i] for i in operands]
        if operation == "constant":
            return np.asarray(unit[-1] * np.log(abs(value))) if 0 < abs(value) < np.inf else one
        if operation == "parameter":
            return one if self.logarithms[int(value)] else np.asarray(unit[int(value)])
        if operation == "input":
            return np.asarray(unit[self._count + int(value)])
        if operation in _SUMS or operation == "ifelse":
            size = self._sum(operation, *operands[-2:])
            return one if operation in COMPARISONS else size
        if operation in ("*", "/", "%/%"):
            return np.asarray(sizes[0] + (sizes[1] if operation == "*" else -sizes[1]))
        if operation in ("square", "sqrt", *_UNCHANGED):
            return sizes[0] * {"square": 2, "sqrt": 0.5}.get(operation, 1)
        if operation == "^":
            return self._power(*operands)
        if operation == "exp" and (j := self._alone(operands[0], "minus")) is not None:
            return np.asarray(unit[j] * (1 if self._alone(operands[0]) == j else -1))
        if operands[0] in self._angles:
            self._angles[operands[0]] = len(self._equations)
        if operation not in ("sign", "&", "|") and self._alone(operands[0]) is None:
            self._require(sizes[0] * (0.2 if operation == "log" else 1))
        return one

    def _sum(self, operation: str, left: int, right: int) -> Floats:
        graph = self._graph
        for own, other in ((left, right), (right, left)):
            if graph.varies[other] and (j := self._alone(own, "log")) is not None:
                sign, logged = -1 if operation == "+" else 1, self._alone(own) is None
                self.places.append(_Place(j, graph.program([other]), sign, logged))
        terms = [x for x in (left, right) if x != graph.zero]
        self._require(self._sizes[terms[0]] - self._sizes[terms[-1]])
        return self._sizes[min(terms, key=lambda x: (bool(graph.uses[x]), not graph.varies[x]))]

    def _power(self, base: int, exponent: int) -> Floats:
        graph = self._graph
        if graph.steps[exponent].operation == "constant":
            return self._sizes[base] * float(
                np.nan_to_num(graph.steps[exponent].value, posinf=1, neginf=1)
            )
        if not graph.varies[exponent]:
            self._require(self._sizes[exponent])
            return self._sizes[base]
        if (j := self._alone(base)) is not None:
            self.bases[j] = graph.program([exponent])
        self._require(self._sizes[exponent])
        return np.zeros(len(self._unit[0]))


_dimensions = lru_cache(maxsize=256)(_Dimensions)


@dataclass(frozen=True)
class Guesser:
    points: Points
    box: Box
    random: np.random.Generator

    @cached_property
    def _ranges(self) -> Floats:
        return np.array([np.ptp(x) or abs(x[0]) or 1 for x in self.points.inputs])

    @cached_property
    def widest_angle(self) -> float:
        """The angle that a wave spans with two of the closer rows in a cycle.

        On evenly spaced rows, any faster wave has a slower alias.
        """
        gaps = [np.diff(np.unique(x)) for x in self.points.inputs]
        steps = max((x.sum() / np.quantile(x, 0.2) for x in gaps if x.size), default=1)
        return float(np.pi * min(steps, 20 * self.points.n))

    def aliased(self, theta: Floats, points: Points) -> Bools:
        """Which of these parameters make a wave that is too fast for the rows to follow."""
        program = _dimensions(points.curve).angles
        if program is None:
            return np.zeros(len(theta), bool)
        spans = [np.ptp(x, axis=-1) for x in program.run(theta, points.inputs)]
        return np.asarray(np.max(spans, axis=0) > self.widest_angle * (1 + 1e-9))

    def draw(self, count: int, rows: Ints) -> Floats:
        """`count` vectors of parameters, whose features lie at some of these rows."""
        form, random = _dimensions(self.points.curve), self.random
        sizes = self._log_sizes(form, count, rows)
        signs = np.where(random.random(sizes.shape) < 0.65, 1, -1)
        theta = np.where(form.logarithms, sizes, signs * np.exp(sizes))
        for place in form.places:
            at = place.sign * self._somewhere(place.other, theta, rows)
            # Exactly on a row, a pole would make the curve undefined.
            at = at * (1 + 1e-7 * random.standard_normal(count))
            chosen = random.random(count) < (0.8 if place.sign > 0 else 0.5)
            theta[chosen, place.parameter] = (np.exp(at) if place.logged else at)[chosen]
        for j, exponent in form.bases.items():
            power = self._somewhere(exponent, theta, rows)
            rate = np.exp(random.normal(0.3, 1.2, count)) / power
            theta[:, j] = np.exp(rate * random.choice([-1, 1], count))
        return theta if self.box.open else self._inside(theta)

    def _some_inputs(self, count: int, rows: Ints) -> list[Floats]:
        """Each input in `count` random rows, as a column."""
        chosen = rows[self.random.integers(rows.size, size=(count, 1))]
        return [x[chosen] for x in self.points.inputs]

    def _somewhere(self, program: Program, theta: Floats, rows: Ints) -> Floats:
        """An output for each row of `theta`, in a random row of the data."""
        return np.asarray(program.run(theta, self._some_inputs(len(theta), rows))[0][:, 0])

    def _log_sizes(self, form: _Dimensions, count: int, rows: Ints) -> Floats:
        points, random = self.points, self.random
        # An input's size may be its value in some row, its range, or a small part of that.
        kind, share, loose = random.random((3, count, 1))
        values = np.abs(np.hstack(self._some_inputs(count, rows)))
        parts = self._ranges * (points.n / 2) ** -(share**2)
        inputs = np.where((kind < 0.4) & (values > 0), values, parts)
        misses = random.standard_normal((count, len(form.known))) * (0.5 + 2.5 * loose**2)
        if form.waves:
            inputs = np.where(kind < 0.15, inputs, self._ranges)
            even, slow = random.random((2, count, len(form.waves)))
            spans = np.where(slow < 0.4, self.widest_angle**even, self.widest_angle * even**2)
            misses[:, form.waves] = np.log(spans)
        known = np.ones((count, len(points.inputs) + 2))
        known[:, :-2], known[:, -2] = np.log(inputs), np.log(np.abs(points.y).mean() or 1)
        sizes = (misses - known @ form.known.T) @ form.inverse.T
        return np.asarray(sizes + 0.3 * random.standard_normal(sizes.shape))

    def _inside(self, theta: Floats) -> Floats:
        lower, upper = self.box.lower, self.box.upper
        even, anyway = self.random.random((2, *theta.shape))
        beside = np.where(np.isfinite(lower), lower + np.abs(theta), upper - np.abs(theta))
        closed = np.isfinite(upper - lower)
        moved = (theta < lower) | (theta > upper) | (closed & (anyway < 0.3))
        return np.where(moved, np.where(closed, lower + even * (upper - lower), beside), theta)
