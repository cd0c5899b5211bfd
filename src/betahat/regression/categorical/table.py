"""A contingency table and the hierarchical model of it, from a formula and a source."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError, FitError, FormulaError, listed
from betahat.core.values import Finding
from betahat.data.columns import Block
from betahat.data.source import Source
from betahat.formula.design import Design
from betahat.formula.findings import dropped_rows
from betahat.formula.parser import parse_formula
from betahat.formula.rows import Recipe
from betahat.formula.specification import Specification, matched, other_columns, specify
from betahat.formula.survey import Survey, survey
from betahat.formula.terms import MAX_TERMS, Product, expand
from betahat.formula.variables import Factor, Numeric

MAX_CELLS = 1_000_000


@dataclass(frozen=True)
class Tabulation:
    """`counts` has an axis for each of the design's variables."""

    formula: str
    design: Design
    counts: Floats
    n_dropped: int
    findings: tuple[Finding, ...]


def _read_formula(formula: str, source: Source) -> Specification:
    """Like `specify`, except that the response may be empty."""
    try:
        parsed = parse_formula(formula)
        right = matched(parsed.predictors, source)
    except FormulaError:
        # This fails too, and adds advice on names that need backticks.
        specify(formula, source)
        raise
    if parsed.response is None:
        terms = expand(right, other_columns(source, ()))
        whole = Specification(f"~ {right.text}", "", terms.products, True, terms.offsets)
    else:
        whole = specify(formula, source)
    if offsets := whole.offsets:
        raise FormulaError(
            f"A log-linear model of a table cannot have the term {offsets[0]}. For rates, use glm "
            'with family="poisson".'
        )
    if not whole.products:
        raise FormulaError(
            f"The formula '{formula}' names no column to tabulate. Name some, as in ~ a + b."
        )
    return whole


def _hierarchy(products: Sequence[Product]) -> list[Product]:
    """The terms, and all the terms that they contain."""
    terms = dict.fromkeys(products)
    for size in range(max(map(len, products)), 1, -1):
        for product in [term for term in terms if len(term) == size]:
            terms |= dict.fromkeys(combinations(product, size - 1))
        if len(terms) > MAX_TERMS:
            raise FormulaError(
                f"With the terms that its interactions contain, the model has over {MAX_TERMS:,} "
                "terms. Use interactions of fewer columns."
            )
    return sorted(terms, key=len)


def _require_size(factors: Iterable[tuple[str, Factor]]) -> None:
    sizes = {text: len(factor.levels) for text, factor in factors}
    if (cells := math.prod(sizes.values())) > MAX_CELLS:
        widest = sorted(sizes, key=sizes.__getitem__, reverse=True)
        raise FitError(
            f"The table would have {f'{cells:,}' if cells < 1e15 else 'over 1e15'} cells, and the "
            f"limit is {MAX_CELLS:,}. The numbers of levels are "
            f"{listed((f'{sizes[text]:,} in {text}' for text in widest), 6)}. Use fewer columns, "
            "or group the values of a measurement with cut()."
        )


def _count(source: Source, found: Survey, axes: list[str], count: str | None) -> Floats:
    shape = [len(found.variables[axis].names(full=True)) for axis in axes]
    bare = Design.of((), False, (), {}, found.learnt)
    recipe = Recipe(bare, found.variables, weights=count, complete=not found.n_dropped)

    def summarise(block: Block) -> Floats:
        cells = [np.empty(0, dtype=np.intp)]
        weights: list[Floats] = [np.empty(0)]
        for rows in recipe.rows(block):
            cells.append(cell := rows.values[axes[0]].astype(np.intp))
            for axis, size in zip(axes[1:], shape[1:], strict=True):
                cell *= size
                cell += rows.values[axis]
            if rows.weights is not None:
                weights.append(rows.weights)
                if rows.weights[at := rows.weights.argmin()] < 0:
                    raise DataError(
                        f"Counts cannot be negative, but {count} is {rows.weights[at]:g} in row "
                        f"{rows.index[at] + 1}. Correct it."
                    )
        added = np.concatenate(weights) if count else None
        return np.bincount(np.concatenate(cells), added, math.prod(shape)).astype(float)

    return source.fold(recipe.columns, summarise, lambda a, b: a + b).reshape(shape)


def tabulate(formula: str, source: Source) -> Tabulation:
    whole = _read_formula(formula, source)
    text, count, products = whole.text, whole.response or None, whole.products
    axes = {variable: f"factor({variable})" for product in products for variable in product}
    found = survey([*axes.values(), *([count] if count else [])], source)
    factors = {t: v for t, axis in axes.items() if isinstance(v := found.variables[axis], Factor)}
    _require_size(factors.items())
    if count and not (isinstance(v := found.variables[count], Numeric) and len(v.low) == 1):
        raise DataError(
            f"The left of the '~' must be one column of counts, and {count} is not. To count "
            f"rows, leave it empty: '~ {text.partition(' ~ ')[2]}'."
        )
    design = Design.of(_hierarchy(products), True, (), factors, {})
    counts = _count(source, found, [axes[variable] for variable in design.variables], count)
    if not counts.any():
        raise FitError(f"Every count in {count} is zero, so there is nothing to fit.")
    findings = (*source.origin.findings, *whole.findings, *dropped_rows(found))
    return Tabulation(text, design, counts, found.n_dropped, findings)
