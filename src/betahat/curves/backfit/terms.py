"""The terms s() and lo() as they are written, and the polynomials that they add to the design."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

from betahat.core.errors import FormulaError, listed, suggestion
from betahat.curves.additive.terms import take_smooths
from betahat.curves.local.predictors import MOST_PREDICTORS
from betahat.formula.parser import parse_expression
from betahat.formula.specification import Specification
from betahat.formula.syntax import Call, Constant, Name, Node
from betahat.formula.terms import Product

_DEFAULTS: dict[str, dict[str, Any]] = {
    "s": {"df": 4.0},
    "lo": {"span": 0.5, "degree": 1, "scale": True},
}
_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "df": ("a number of at least 1", lambda x: type(x) is float and 1 <= x < math.inf),
    "span": ("a number above 0", lambda x: type(x) is float and 0 < x < math.inf),
    "degree": ("1 or 2", lambda x: type(x) is float and x in (1, 2)),
    "scale": ("TRUE or FALSE", lambda x: type(x) is bool),
}
_PENALISED = 'belongs to the default method, so leave out method="backfit" to use it.'


@dataclass(frozen=True)
class Smooth:
    """A spline of `df` degrees of freedom, or else a loess of `span` and `degree`."""

    function: str
    variables: tuple[str, ...]
    df: float = math.nan
    span: float = math.nan
    degree: int = 1
    scale: bool = True

    def require_sound(self) -> None:
        if self.degree not in (1, 2):
            raise ValueError("A smooth has an unknown degree.")

    @property
    def label(self) -> str:
        return f"{self.function}({', '.join(self.variables)})"

    @property
    def products(self) -> list[Product]:
        """The polynomial that the smoother leaves as it is, in the order of `monomials`."""
        pairs = combinations_with_replacement(self.variables, 2) if self.degree == 2 else ()
        second = [(_square(a),) if a == b else (a, b) for a, b in pairs]
        return [*((text,) for text in self.variables), *second]


def _square(text: str) -> str:
    whole = isinstance(parse_expression(text), Name | Call)
    return f"I({text}^2)" if whole else f"I(({text})^2)"


def _options(term: Call, given: list[tuple[str, Node]]) -> dict[str, Any]:
    options = dict(_DEFAULTS[term.function])
    for name, node in given:
        if name in ("k", "by", "bs", "fx"):
            raise FormulaError(f"In {term.text}, the option {name} {_PENALISED}")
        if name not in options:
            raise FormulaError(
                f"{term.function}() has no option '{name}'.{suggestion(name, options)} With "
                f'method="backfit" it takes {listed(options)}.'
            )
        rule, holds = _RULES[name]
        if not (isinstance(node, Constant) and holds(node.value)):
            raise FormulaError(f"In {term.text}, {name} must be {rule}, but it is {node.text}.")
        options[name] = int(node.value) if name == "degree" else node.value
    if len({name for name, _ in given}) < len(given):
        raise FormulaError(f"The term {term.text} gives an option twice. Keep one.")
    return options


def _smooth(term: Call) -> Smooth:
    if term.function == "te":
        raise FormulaError(f"The term {term.text} {_PENALISED} Here a surface is lo(x, z).")
    arguments = list(zip(term.keywords, term.operands, strict=True))
    if term.function == "s" and term.keywords[1:2] == ("",) and not term.operands[1].columns:
        arguments[1] = "df", term.operands[1]
    options = _options(term, [(name, node) for name, node in arguments if name])
    variables = [node for name, node in arguments if not name]
    texts = tuple(dict.fromkeys(node.text for node in variables if node.columns))
    if not 0 < len(variables) == len(texts) <= (1 if term.function == "s" else MOST_PREDICTORS):
        raise FormulaError(
            f'The term {term.text} has the wrong variables. With method="backfit", s() takes one, '
            "as in s(x, df = 4), and lo() up to four different ones, as in lo(x, z, span = 0.5)."
        )
    return Smooth(term.function, texts, **options)


def with_polynomials(written: Specification) -> tuple[Specification, list[Smooth]]:
    """The specification with each smooth term replaced by its polynomial, and those terms."""
    terms = take_smooths(written, "For a surface write lo(x, z), or use the default method.")[1]
    smooths = {term.text: _smooth(term) for term in terms}
    seen: set[frozenset[str]] = set()
    for smooth in smooths.values():
        if written.response in smooth.variables:
            raise FormulaError(f"{smooth.label} smooths the response itself. Remove that term.")
        if (variables := frozenset(smooth.variables)) in seen:
            raise FormulaError(f"The formula smooths {listed(smooth.variables)} twice. Keep one.")
        seen.add(variables)
    products: dict[frozenset[str], Product] = {}
    for product in written.products:
        for part in smooths[product[0]].products if product[0] in smooths else [product]:
            products.setdefault(frozenset(part), part)
    ordered = tuple(sorted(products.values(), key=len))
    return replace(written, products=ordered), list(smooths.values())
