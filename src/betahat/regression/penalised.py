"""Approximate tests between models of which some have penalised smooths."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from betahat.core.values import Cell, Columns, Finding
from betahat.regression.comparison import Comparison
from betahat.regression.nested import doubt_of, is_nested, nested_table
from betahat.regression.term_tests import scaled_test


@dataclass(frozen=True)
class Shape:
    """A term that is any smooth function of the `curved` variables, times the `straight` ones."""

    curved: frozenset[str]
    straight: frozenset[str]

    def holds(self, other: "Shape") -> bool:
        return (
            other.curved <= self.curved
            and other.straight - self.curved == self.straight
            and bool((other.curved | other.straight) & self.curved)
        )


@dataclass(frozen=True, kw_only=True)
class PenalisedComparison(Comparison):
    """`shapes` has every term, and what the smooths can stand in for."""

    shapes: frozenset[Shape]


def ordinary_shape(product: Sequence[str]) -> Shape:
    """The empty product is the intercept."""
    return Shape(frozenset(), frozenset(product))


def _shapes(model: Comparison) -> frozenset[Shape]:
    if isinstance(model, PenalisedComparison):
        return model.shapes
    intercept = model.frame is None or model.frame.design.intercept
    return frozenset(map(ordinary_shape, (*model.products, *[()] * intercept)))


def _within(small: Comparison, large: Comparison) -> bool:
    """Smooths are judged by their variables, since two bases seldom hold one another exactly."""
    outer = _shapes(large)
    return small.offsets == large.offsets and all(
        any(shape.holds(inner) for shape in outer) for inner in _shapes(small) - outer
    )


def penalised_table(models: Sequence[Comparison]) -> tuple[Columns, list[Finding]]:
    """Each model against the one before, on at least one degree of freedom.

    As a curve shrinks to a line, its gain in deviance and its extra degrees of freedom vanish
    together, and a test on the latter would call almost any such gain significant.
    """
    table, _ = nested_table([replace(model, frame=None) for model in models])
    largest = min(models, key=lambda model: model.df_residual)
    scale = (
        (1.0, math.inf) if largest.dispersion is None else (largest.dispersion, largest.df_residual)
    )
    tests: list[dict[str, Cell]] = [{} for _ in models]
    findings = []
    for place, pair in enumerate(pairwise(models), 2):
        small, large = sorted(pair, key=lambda model: -model.df_residual)
        # The penalty can leave the more general model with the fewer degrees of freedom.
        if _within(large, small) and not _within(small, large):
            small, large = large, small
        if not (nested := _within(small, large) or is_nested(small, large)):
            findings.append(doubt_of(place, nested))
        if nested is not False:
            gain, df = small.deviance - large.deviance, small.df_residual - large.df_residual
            tests[place - 1] = scaled_test(max(gain, 0), max(df, 1), *scale)
    if any(tests):
        findings.append(
            Finding(
                "approximate_test",
                "Tests between models with smooths are approximate, since the smoothness was "
                "estimated. Each is made on at least 1 degree of freedom.",
                "Treat a p-value near 0.05 as undecided, and compare the AIC too.",
                "note",
            )
        )
    return {
        **table,
        **{x: [test.get(x) for test in tests] for x in ("statistic", "p_value")},
    }, findings
