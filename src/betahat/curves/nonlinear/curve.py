"""The right side of a nonlinear formula, ready to compute, with what its form reveals."""

import inspect
import math
from collections.abc import Sequence
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np

from betahat.core.arrays import Bools, Floats
from betahat.core.errors import FormulaError, listed
from betahat.curves.nonlinear.graph import OPERATIONS, ROUGH, Graph, Program
from betahat.data.columns import Block
from betahat.formula.evaluation import evaluate
from betahat.formula.functions import FUNCTIONS
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Call, Chain, Constant, Group, Name, Node, Unary

MAX_STEPS = 2_000
_REWRITTEN = ("I", "as.numeric", "log2", "log10", "dnorm")
_DIFFERENTIABLE = {name for name in FUNCTIONS if name in OPERATIONS or name in _REWRITTEN}


@lru_cache(maxsize=256)
def curve_of(text: str, names: tuple[str, ...]) -> "Curve":
    return Curve(text, names)


class Curve:
    """An expression in the parameters `names`.

    Its `inputs` are the largest parts that have no parameter, such as `log(dose)`. They are
    variables like those of any formula. `theta` is one vector of parameters, or a row for each of
    many, and the results then have a first axis to match.
    """

    def __init__(self, text: str, names: tuple[str, ...]) -> None:
        self.names, self.graph = names, Graph()
        self.inputs: list[str] = []
        self.output = self._step(parse_expression(text))
        self.slopes = self.graph.gradient(self.output, len(names))
        self._value = self.graph.program([self.output])
        self._all = self.graph.program([*self.slopes, self.output])

    def _step(self, node: Node) -> int:
        graph = self.graph
        if len(graph.steps) > MAX_STEPS:
            raise FormulaError(
                f"The curve has over {MAX_STEPS:,} parameters, numbers and operations, which is "
                "the limit. Use a simpler curve."
            )
        if isinstance(node, Group):
            return self._step(node.operands[0])
        if isinstance(node, Unary):
            inner = self._step(node.operands[0])
            if node.operator == "!":
                return graph.apply("==", inner, graph.zero)
            return graph.apply("minus", inner) if node.operator == "-" else inner
        if isinstance(node, Constant) and not isinstance(node.value, str):
            return graph.constant(node.value)
        if not node.columns:
            constant: Any = evaluate(f"as.numeric({node.text})", Block(0, 1, {}), {})
            return graph.constant(constant[0])
        if set(node.columns).isdisjoint(self.names):
            self.inputs += [node.text] * (node.text not in self.inputs)
            return graph.input(self.inputs.index(node.text))
        if isinstance(node, Name):
            return graph.parameter(self.names.index(node.name))
        if isinstance(node, Call):
            return self._call(node)
        assert isinstance(node, Chain)
        if unusable := set(node.operators) - set(OPERATIONS):
            raise FormulaError(
                f"In '{node.text}', a parameter stands beside '{unusable.pop()}', which is not "
                "arithmetic. For a product, write '*'."
            )
        total = self._step(node.operands[0])
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            total = graph.apply(operator, total, self._step(operand))
        return total

    def _call(self, node: Call) -> int:
        graph, name = self.graph, node.function
        if name not in _DIFFERENTIABLE:
            inside = [x for x in node.columns if x in self.names]
            raise FormulaError(
                f"In '{node.text}', '{inside[0]}' is not a column, and {name}() cannot hold a "
                f"parameter. Those that can are {listed(sorted(_DIFFERENTIABLE), 99)}."
            )
        pairs = [(k, self._step(x)) for k, x in zip(node.keywords, node.operands, strict=True)]
        signature = inspect.signature(FUNCTIONS[name])
        try:
            bound = signature.bind(*(x for k, x in pairs if not k), **{k: x for k, x in pairs if k})
        except TypeError:
            raise FormulaError(
                f"The formula cannot compute '{node.text}'. The arguments of {name}() are "
                f"{listed(signature.parameters)}."
            ) from None
        given, x = bound.arguments, bound.args[0]
        if name in ("plogis", "pnorm", "dnorm"):
            centre = given.get("mean", given.get("location", graph.zero))
            spread = given.get("sd", given.get("scale", graph.one))
            z = graph.apply("/", graph.apply("-", x, centre), spread)
            if name == "dnorm":
                return graph.apply("/", graph.normal_density(z), spread)
            return graph.apply(name, z)
        if name in ("log", "log2", "log10"):
            base = given.get("base", graph.constant(float(name[3:] or math.e)))
            return graph.apply("/", graph.apply("log", x), graph.apply("log", base))
        if name in ("pmin", "pmax"):
            return int(reduce(lambda one, other: graph.apply(name, one, other), bound.args))
        return x if name in _REWRITTEN else graph.apply(name, *bound.args)

    def values(self, theta: Floats, inputs: Sequence[Floats]) -> Floats:
        return np.asarray(self._value.run(theta, inputs)[0])

    def tangent(self, theta: Floats, inputs: Sequence[Floats]) -> Floats:
        """A row for the derivative by each parameter, and a last one for the value."""
        return _stacked(self._all, theta, inputs)

    def basis(self, theta: Floats, inputs: Sequence[Floats]) -> Floats:
        """Like `tangent`, with the derivatives by the `linear` parameters only."""
        return _stacked(self._linear_part, theta, inputs)

    @cached_property
    def _linear_part(self) -> Program:
        slopes = (self.slopes[j] for j in np.flatnonzero(self.linear))
        return self.graph.program([*slopes, self.output])

    @cached_property
    def rough(self) -> frozenset[int]:
        """The parameters that move a corner or a jump of the curve."""
        graph, found = self.graph, frozenset[int]()
        for number, step in enumerate(graph.steps[: self.output + 1]):
            if step.operation in ROUGH or step.operation == "ifelse":
                found |= graph.uses[step.operands[0] if step.operation == "ifelse" else number]
        return found

    @cached_property
    def linear(self) -> Bools:
        """Parameters in which the curve is linear, all at once, when the others are given."""
        partners = [self.graph.uses[slope] for slope in self.slopes]
        alone = {j for j, used in enumerate(partners) if j not in used and j not in self.rough}
        chosen = np.zeros(len(self.names), bool)
        for j in sorted(alone, key=lambda j: (len(partners[j] & alone), j)):
            chosen[j] = not chosen[list(partners[j])].any()
        return chosen

    def _last_operands(self, *operations: str) -> list[int]:
        """Those of these operations that depend on both rows and parameters."""
        graph = self.graph
        steps = (x for x in graph.steps[: self.output + 1] if x.operation in operations)
        inner = dict.fromkeys(step.operands[-1] for step in steps)
        return [number for number in inner if graph.uses[number] and graph.varies[number]]

    @cached_property
    def angles(self) -> list[int]:
        return self._last_operands("sin", "cos", "tan")

    @cached_property
    def divisor_program(self) -> Program:
        return self.graph.program(self._last_operands("/"))

    @cached_property
    def angle_program(self) -> Program:
        return self.graph.program(self.angles)


def _stacked(program: Program, theta: Floats, inputs: Sequence[Floats]) -> Floats:
    rows = np.empty((*theta.shape[:-1], len(program.outputs), inputs[0].size))
    for i, values in enumerate(program.run(theta, inputs)):
        rows[..., i, :] = values
    sound = np.isfinite(rows.sum(axis=-1))
    if sound.all():
        return rows
    # A vector is mended even where its value is undefined, since its other rows may be wanted.
    mend: Any = sound[:, -1] & ~sound.all(axis=1) if theta.ndim > 1 else ...
    if theta[mend].size:
        for i, values in enumerate(program.run(theta[mend], inputs, careful=True)):
            rows[..., i, :][mend] = values
    return rows
