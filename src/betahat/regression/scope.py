"""The terms among which a stepwise search may move."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

from betahat.core.errors import FormulaError, OptionError
from betahat.formula.frame import ModelFrame
from betahat.formula.parser import parse_formula
from betahat.formula.specification import matched, other_columns
from betahat.formula.syntax import Dot
from betahat.formula.terms import MAX_TERMS, Product, expand

ScopeOption: TypeAlias = str | Sequence[str] | Mapping[str, str] | None


@dataclass(frozen=True)
class Scope:
    """`upper` includes `lower` and `start`. Equal terms are the same tuple throughout."""

    lower: tuple[Product, ...]
    start: tuple[Product, ...]
    upper: tuple[Product, ...]

    def moves(self, current: Sequence[Product], direction: str) -> list[tuple[str, Product]]:
        """The terms that may go or come, so that no interaction is left without its parts."""
        moves = []
        if direction != "forward":
            needed = {part for product in current for part in _parts(product)}
            free = (x for x in current if x not in self.lower and frozenset(x) not in needed)
            moves += [("drop", product) for product in free]
        if direction != "backward":
            absent = {frozenset(x): x for x in self.upper}
            for product in current:
                del absent[frozenset(product)]
            moves += [("add", x) for x in absent.values() if absent.keys().isdisjoint(_parts(x))]
        return moves


def _parts(product: Product) -> list[frozenset[str]]:
    return [frozenset(part) for part in _subproducts(product)]


def _subproducts(product: Product) -> list[Product]:
    if 2 ** len(product) > MAX_TERMS:
        raise FormulaError(
            f"The interaction {':'.join(product)} has too many parts to select from."
        )
    return [part for size in range(1, len(product)) for part in combinations(product, size)]


def _terms(option: str, text: object, frame: ModelFrame) -> tuple[Product, ...]:
    if isinstance(text, list | tuple) and all(isinstance(item, str) for item in text):
        text = " + ".join(text) or "1"
    if not isinstance(text, str):
        raise OptionError(f'The option {option} needs terms such as "x + z", but it is {text!r}.')
    parsed = parse_formula(text if "~" in text else f"~ {text}")
    model = frame.specification
    dot = model.products
    if not dot or (parsed.response and parsed.response.columns):
        roles = [model.response, *model.offsets, frame.recipe.weights, frame.cluster]
        dot = other_columns(frame.source, [role for role in roles if role])
    expansion = expand(matched(parsed.predictors, frame.source), dot)
    products = expansion.products
    if set(expansion.offsets) - set(model.offsets):
        raise OptionError(f"The option {option} cannot add an offset. Put it in the model.")
    if dot is model.products and any(isinstance(x, Dot) for x in parsed.predictors.walk()):
        for term in {*map(frozenset, dot)} - {*map(frozenset, products)}:
            raise OptionError(
                f"The option {option} cannot take {':'.join(term)} out of the model that the "
                "search starts from. Fit that model without it."
            )
    if any(model.response in product for product in products):
        raise FormulaError(f"The option {option} has the response {model.response} as a term.")
    return products


def scope_of(
    frame: ModelFrame, scope: ScopeOption, keep: str | Sequence[str] | None, direction: str
) -> Scope:
    """Read the options of `step`. An interaction that they bring in brings its parts too."""
    if isinstance(scope, tuple) and len(scope) == 2:
        scope = {"lower": scope[0], "upper": scope[1]}
    limits = scope if isinstance(scope, Mapping) else {} if scope is None else {"upper": scope}
    if set(limits) - {"lower", "upper"}:
        raise OptionError(f"The keys of scope are 'lower' and 'upper', but it has {list(limits)}.")
    own = frame.specification.products
    known = {frozenset(product): product for product in own}
    present = set(known)

    def closed(products: Sequence[Product]) -> list[Product]:
        parts: dict[Product, None] = {}
        for product in (x for x in products if frozenset(x) not in present):
            parts |= dict.fromkeys(_subproducts(product))
            if len(parts) > MAX_TERMS:
                raise FormulaError(
                    f"With their parts, the interactions to select from are over {MAX_TERMS:,} "
                    "terms, which is the limit. Use fewer, or ones of lower order."
                )
        return [known.setdefault(frozenset(product), product) for product in (*parts, *products)]

    lower = closed(
        [
            *_terms("scope", limits.get("lower", "1"), frame),
            *_terms("keep", "1" if keep is None else keep, frame),
        ]
    )
    upper = closed(_terms("scope", limits.get("upper", "1"), frame))
    start = [*own, *lower]
    if direction == "forward" and "upper" not in limits:
        start = [x for x in start if any(set(x) <= set(forced) for forced in lower)]
    if not (own or lower or upper):
        raise OptionError(
            'The model has no terms to drop. Say which may be added, as in scope="x + z".'
        )
    return Scope(*(ordered(terms) for terms in (lower, start, [*own, *lower, *upper])))


def ordered(products: Sequence[Product]) -> tuple[Product, ...]:
    """Without repeats, and with interactions after the terms of lower order."""
    return tuple(sorted(dict.fromkeys(products), key=len))
