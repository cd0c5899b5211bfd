"""The smooth terms of a formula, as they are written."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.core.errors import FormulaError, listed, suggestion
from betahat.formula.functions import SMOOTHS
from betahat.formula.parser import parse_expression
from betahat.formula.specification import Specification
from betahat.formula.syntax import Call, Constant, Node

MAX_K = 300
MAX_SMOOTHS = 1_000
_OPTIONS = {"s": ("k", "by", "bs", "fx", "scale"), "te": ("k", "by", "fx")}
_BACKFIT = 'That belongs to method="backfit". Here the smoothness is estimated, and k only caps it.'


@dataclass(frozen=True)
class Request:
    """`sizes` has k, or for a tensor product each variable's. `fixed` means unpenalised."""

    function: str
    variables: tuple[str, ...]
    sizes: tuple[int, ...]
    by: str | None
    basis: str
    fixed: bool
    scaled: bool

    @property
    def label(self) -> str:
        return f"{self.function}({', '.join(self.variables)})"


def _constant(term: Call, name: str, node: Node) -> Any:
    if isinstance(node, Call) and node.function == "c" and name == "k":
        return tuple(_constant(term, "each k", operand) for operand in node.operands)
    if not isinstance(node, Constant):
        raise FormulaError(f"In {term.text}, {name} must be written out, as a constant.")
    return node.value


def _sizes(term: Call, given: Any, count: int) -> tuple[int, ...]:
    tensor = term.function == "te"
    usual, least = (5, 3) if tensor else (10, 3) if count == 1 else (30, 4)
    sizes = (
        given
        if isinstance(given, tuple)
        else (usual if given is None else given,) * (count if tensor else 1)
    )
    whole = all(type(k) in (int, float) and k >= least and k % 1 == 0 for k in sizes)
    if not (whole and len(sizes) == (count if tensor else 1) and np.prod(sizes) <= MAX_K):
        each = " for each variable, with a product" if tensor else ", and"
        raise FormulaError(
            f"In {term.text}, k must be a whole number of at least {least}{each} of at most "
            f"{MAX_K}."
        )
    return tuple(map(int, sizes))


def _request(term: Call) -> Request:
    named = {name: x for name, x in zip(term.keywords, term.operands, strict=True) if name}
    variables = [x for name, x in zip(term.keywords, term.operands, strict=True) if not name]
    if term.function == "lo" or "df" in named or any(not x.columns for x in variables):
        raise FormulaError(f"The term {term.text} fixes its own smoothness. {_BACKFIT}")
    allowed = _OPTIONS[term.function]
    for name in (name for name in named if name not in allowed):
        raise FormulaError(
            f"{term.function}() has no option '{name}'.{suggestion(name, allowed)} Its options "
            f"are {listed(allowed)}."
        )
    texts = tuple(dict.fromkeys(x.text for x in variables))
    if len(texts) != len(variables) or len(texts) not in (
        (1, 2) if term.function == "s" else (2, 3)
    ):
        raise FormulaError(
            f"The term {term.text} has the wrong variables: s() takes one or two different ones, "
            "and te() two or three."
        )
    given = {name: _constant(term, name, x) for name, x in named.items() if name != "by"}
    basis = given.get("bs", "tp")
    if basis not in (("tp", "cr") if len(texts) == 1 else ("tp",)):
        raise FormulaError(f'In {term.text}, bs must be "tp", or for one variable "cr".')
    if any(given.get(name, True) not in (True, False) for name in ("fx", "scale")):
        raise FormulaError(f"In {term.text}, fx and scale must be TRUE or FALSE.")
    by = named["by"].text if "by" in named else None
    sizes, flags = (
        _sizes(term, given.get("k"), len(texts)),
        (given.get("fx", 0), given.get("scale", 1)),
    )
    return Request(term.function, texts, sizes, by, basis, *map(bool, flags))


def take_smooths(
    specification: Specification,
    remedy: str = "For a curve in each group write s(x, by = group), and for a surface te(x, z).",
) -> tuple[Specification, list[Call]]:
    """The specification with only its ordinary terms, and the smooth ones."""
    ordinary, smooths = [], []
    for product in specification.products:
        nodes = map(parse_expression, product)
        calls = [x for x in nodes if isinstance(x, Call) and x.function in SMOOTHS]
        if calls and len(product) > 1:
            raise FormulaError(
                f"The smooth {calls[0].text} cannot be part of an interaction. {remedy}"
            )
        smooths += calls
        ordinary += [] if calls else [product]
    if len(smooths) > MAX_SMOOTHS:
        raise FormulaError(
            f"The formula has {len(smooths):,} smooths, and the limit is {MAX_SMOOTHS:,}. "
            "Use fewer."
        )
    return replace(specification, products=tuple(ordinary)), smooths


def requests_of(smooths: list[Call]) -> list[Request]:
    requests, seen = list(map(_request, smooths)), set()
    for request in requests:
        if (key := (frozenset(request.variables), request.by)) in seen:
            raise FormulaError(f"The formula smooths {listed(request.variables)} twice. Keep one.")
        seen.add(key)
    return requests
