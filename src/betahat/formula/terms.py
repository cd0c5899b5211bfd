"""From the right-hand side of a formula to its terms, by the algebra of Wilkinson and Rogers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from operator import and_
from typing import TypeAlias

from betahat.core.errors import FormulaError
from betahat.formula.syntax import Call, Chain, Constant, Dot, Group, Node, Unary

MAX_TERMS = 5_000
MAX_ORDER = 50
_MAX_PRODUCTS = 500_000

# The texts of the variables that are multiplied together.
Product: TypeAlias = tuple[str, ...]
_Terms: TypeAlias = list[frozenset[str]]


@dataclass(frozen=True)
class Expansion:
    """`idle_powers` are those such as `x^2`, which cross a term with itself and so do nothing."""

    products: tuple[Product, ...]
    intercept: bool
    offsets: tuple[str, ...]
    idle_powers: tuple[str, ...]


@dataclass(frozen=True)
class Term:
    """A product of variables. A factor marked `full` has a column for each of its levels."""

    variables: Product
    full: tuple[bool, ...]

    @property
    def label(self) -> str:
        return ":".join(self.variables)


class _Expander:
    def __init__(self, others: Sequence[Sequence[str]]) -> None:
        self.others = others
        self.seen: dict[str, int] = {}
        self.offsets: list[str] = []
        self.idle_powers: list[str] = []
        self.intercept = True
        self.work = 0

    def term(self, *variables: str) -> frozenset[str]:
        for variable in variables:
            self.seen.setdefault(variable, len(self.seen))
        return frozenset(variables)

    @cached_property
    def dot(self) -> _Terms:
        return [self.term(*variables) for variables in self.others]

    def expand(self, node: Node, adding: bool) -> _Terms:
        """The terms of `node`. Where they are to be removed, 1 and 0 swap their meanings."""
        if isinstance(node, Dot):
            self.spend(len(self.dot) // 10)
            return list(self.dot)
        if isinstance(node, Group) or (isinstance(node, Unary) and node.operator == "+"):
            return self.expand(node.operands[0], adding)
        if isinstance(node, Unary) and node.operator == "-":
            self.expand(node.operands[0], not adding)
            return []
        if isinstance(node, Constant):
            if node.value not in (0, 1):
                raise FormulaError(
                    f"The constant {node.text} cannot be a term. Put arithmetic inside I(), as in "
                    "I(2 * x), and a column's name in backticks."
                )
            self.intercept = bool(node.value) == adding
            return []
        if isinstance(node, Chain) and node.operators[0] == "^":
            return self.power(node, adding)
        if isinstance(node, Chain) and {*node.operators} <= {"+", "-", "*", "/", ":", "%in%"}:
            return self.chain(node, adding)
        if isinstance(node, Chain) and node.operators[0] == "|":
            raise FormulaError(
                f"The term '{node.text}' looks like a random effect, which is not supported. "
                "Add the group as a factor, or use cluster=. For a logical 'or', write I(a | b)."
            )
        if isinstance(node, Call) and node.function == "offset":
            if adding and node.text not in self.offsets:
                self.offsets.append(node.text)
            return []
        return [self.term(node.text)]

    def chain(self, node: Chain, adding: bool) -> _Terms:
        left = self.expand(node.operands[0], adding)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            right = self.expand(operand, adding != (operator == "-"))
            if operator == "+":
                left += right
            elif operator == "-":
                removed = set(right)
                left = [term for term in left if term not in removed]
            elif operator == ":":
                left = self.cross(left, right)
            elif operator == "*":
                left = left + right + self.cross(left, right)
            elif operator == "/":
                left = left + self.cross([frozenset().union(*left)], right)
            else:
                left = self.cross(left, [frozenset().union(*right)])
            self.spend(len(left) if operator == "-" else len(right))
        return _distinct(left)

    def power(self, node: Chain, adding: bool) -> _Terms:
        base, exponent = node.operands
        order = exponent.value if isinstance(exponent, Constant) else None
        if not isinstance(order, float) or order < 1 or order % 1 != 0:
            raise FormulaError(
                f"In '{node.text}', ^ crosses terms and needs a whole number after it. "
                f"For a power, write I({node.text})."
            )
        terms = crossed = self.expand(base, adding)
        if len(terms) == 1 and order > 1 and not isinstance(base, Dot):
            self.idle_powers.append(node.text)
        for _ in range(int(min(order, len(terms))) - 1):
            crossed = self.cross(terms, crossed)
        return crossed

    def cross(self, left: _Terms, right: _Terms) -> _Terms:
        order = max(map(len, left), default=0) + max(map(len, right), default=0)
        self.spend(len(left) * len(right) * (1 + order // 16))
        return _distinct(one | other for one in left for other in right)

    def spend(self, products: int) -> None:
        self.work += products
        if self.work > _MAX_PRODUCTS:
            raise _too_many()


def _too_many() -> FormulaError:
    return FormulaError(
        f"The formula expands to too many terms; the limit is {MAX_TERMS:,}. "
        "Use fewer columns or fewer interactions."
    )


def _distinct(terms: Iterable[frozenset[str]]) -> _Terms:
    distinct: dict[frozenset[str], None] = {}
    for term in terms:
        distinct[term] = None
        if len(distinct) > MAX_TERMS:
            raise _too_many()
        if len(term) > MAX_ORDER:
            raise FormulaError(
                f"The formula has an interaction of {len(term):,} variables, and the limit is "
                f"{MAX_ORDER}. For a product of numbers, write I(a * b)."
            )
    return list(distinct)


def expand(predictors: Node, others: Sequence[Sequence[str]] = ()) -> Expansion:
    """The terms in R's order: by degree, then as written. `others` are the terms of `.`."""
    expander = _Expander(others)
    terms = sorted(_distinct(expander.expand(predictors, adding=True)), key=len)
    products = tuple(tuple(sorted(term, key=expander.seen.__getitem__)) for term in terms)
    offsets, idle_powers = tuple(expander.offsets), tuple(expander.idle_powers)
    return Expansion(products, expander.intercept, offsets, idle_powers)


def code_terms(
    products: Sequence[Product], intercept: bool, is_factor: Callable[[str], bool]
) -> tuple[Term, ...]:
    """Decide which factors are coded by contrasts, by the rule of Chambers and Hastie (1992).

    A factor has contrasts if the rest of its term is part of an earlier term. Without an
    intercept, the first factor stands in for it and keeps all its levels.
    """
    terms = []
    # For each variable, a bit for each earlier term that has it.
    terms_with: dict[str, int] = {}
    needs_constant = not intercept
    for position, product in enumerate(products):
        full = []
        masks = [terms_with.get(variable, 0) for variable in product]
        for variable, mask, shared in zip(product, masks, _without_each(masks), strict=True):
            factor = is_factor(variable)
            full.append(factor and (needs_constant or not shared))
            needs_constant = needs_constant and not factor
            terms_with[variable] = mask | 1 << position
        terms.append(Term(product, tuple(full)))
    return tuple(terms)


def _without_each(masks: Sequence[int]) -> list[int]:
    """For each mask, the bits that all the others have."""
    if len(masks) < 2:
        return [-1] * len(masks)
    before, after = (list(accumulate(x[:-1], and_, initial=-1)) for x in (masks, masks[::-1]))
    return list(map(and_, before, reversed(after)))


def contains(outer: Product, inner: Product) -> bool:
    """Whether `outer` is an interaction of higher order that includes `inner`."""
    return len(outer) > len(inner) and set(inner) <= set(outer)
