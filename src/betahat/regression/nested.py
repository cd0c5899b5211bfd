"""Tests between models that were fitted to the same rows."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from betahat.core.arrays import Floats, Ints, sums_by
from betahat.core.errors import FitError
from betahat.core.values import Cell, Columns, Finding, as_columns
from betahat.formula.frame import ModelFrame, add_each
from betahat.formula.rows import Rows
from betahat.numeric.hashing import scrambled
from betahat.regression.comparison import Comparison
from betahat.regression.term_tests import PILLAI_COLUMNS, pillai_test, scaled_test

_SPARE_SUMS = 1_000


def require_comparable(models: Sequence[Comparison]) -> None:
    first = models[0]
    for place, other in enumerate(models[1:], 2):
        if other.response != first.response:
            raise FitError(
                f"Model 1 is of {first.response} but model {place} is of {other.response}. "
                "Only models of the same response can be compared."
            )
        if other.kind != first.kind:
            raise FitError(
                f"Model 1 is a {first.kind} but model {place} is a {other.kind}. "
                "A test needs models of the same kind."
            )
        if not first.rows.same_rows(other.rows):
            raise FitError(
                f"The models were fitted to different rows: model 1 uses {first.rows.n:,} and "
                f"leaves out {first.rows.n_dropped:,} for missing values, while model {place} uses "
                f"{other.rows.n:,} and leaves out {other.rows.n_dropped:,}. Fit them all to the "
                "rows that are complete in every column that any of them needs."
            )
        if not first.rows.same_values(other.rows):
            raise FitError(
                f"Models 1 and {place} were fitted to different rows or with different weights, "
                f"although both have {first.rows.n:,} rows. Fit them to the same data."
            )


def is_nested(small: Comparison, large: Comparison) -> bool | None:
    """Whether the large model can match every fit of the small one. None if that is unknown."""
    inner, outer = small.frame, large.frame
    if inner is None or outer is None:
        inside = {frozenset(product) for product in large.products}
        terms = all(frozenset(product) in inside for product in small.products)
        return (terms and small.offsets == large.offsets) or None
    # If the large model can match one fit that is drawn at random, it can match them all.
    reach = inner.design.reach
    beta = np.random.default_rng(0).uniform(1, 2, reach.size) / np.where(reach > 0, reach, 1)
    if not (inner.source.in_memory and outer.source.in_memory):
        return _matched_in_sums(inner, beta, outer) if inner.survey.n == outer.survey.n else None
    (target,) = inner.collect(lambda rows: [rows.predictor(beta)])
    (index,) = outer.collect(lambda rows: [rows.index])
    if index.size != target.size:
        return None

    def left(rows: Rows, match: Floats) -> Floats:
        first = np.searchsorted(index, rows.index[0])
        return np.asarray(target[first : first + rows.x.size] - rows.predictor(match))

    triangle = outer.triangle(outer.fold(lambda rows: rows.x.gram()), weighted=False)

    def improved(match: Floats) -> Floats:
        return match + triangle.solve(outer.fold(lambda rows: rows.x.dot(left(rows, match))))

    match = improved(improved(np.zeros(outer.design.width)))
    return outer.fold(lambda rows: float(np.abs(left(rows, match)).max()), max) < 1e-6


def _matched_in_sums(inner: ModelFrame, beta: Floats, outer: ModelFrame) -> bool:
    """Whether the outer model matches a fit of the inner one, in random sums of the rows.

    The sums depend only on the rows' numbers, so neither table is held, and they may be cut
    differently. Even one row that is not matched leaves its sum unmatched.
    """
    count, scale = outer.design.width + _SPARE_SUMS, math.sqrt(_SPARE_SUMS / outer.survey.n)

    def lots(rows: Rows) -> tuple[Ints, Floats]:
        bits = scrambled(rows.index)
        signs = 1.0 - 2.0 * (bits & 1)
        return ((bits >> 1) % count).astype(np.intp), signs * (1 + bits / 2.0**64)

    def of_fit(rows: Rows) -> Floats:
        groups, weights = lots(rows)
        return sums_by(groups, weights * rows.predictor(beta), count)

    def of_columns(rows: Rows) -> tuple[Floats, Floats]:
        groups, weights = lots(rows)
        offsets = sums_by(groups, weights * (0 if rows.offset is None else rows.offset), count)
        return rows.x.grouped_sums(groups, count, weights), offsets

    x, offsets = outer.fold(of_columns, add_each)
    left, sizes = inner.fold(of_fit) - offsets, np.linalg.norm(x, axis=0)
    x /= np.where(sizes > 0, sizes, 1)
    left -= x @ np.linalg.lstsq(x, left, 1e-12)[0]
    # Rounding grows with the root of the number of rows in a sum.
    return bool(np.abs(left).max() * min(scale, 1) < 1e-6)


def _wald(small: Comparison, large: Comparison) -> dict[str, Cell]:
    assert small.robust is not None
    assert large.robust is not None
    shared = {frozenset(name.split(":")) for name in small.robust.names}
    extra = [j for j, x in enumerate(large.robust.names) if frozenset(x.split(":")) not in shared]
    statistic, df = large.robust.wald_test(extra)
    if df != small.df_residual - large.df_residual or small.offsets != large.offsets:
        raise FitError(
            "With robust standard errors, the larger model must have every term and offset of the "
            "smaller one, written in the same way."
        )
    return scaled_test(statistic, df, 1.0, large.robust.df)


def doubt_of(place: int, nested: bool | None) -> Finding:
    if nested is None:
        return Finding(
            "nesting_unknown",
            f"The formulas do not show that one of models {place - 1} and {place} is a special "
            "case of the other, which their test assumes.",
            "If neither is, compare them by AIC.",
        )
    return Finding(
        "not_nested",
        f"Neither of models {place - 1} and {place} is a special case of the other, so there is "
        "no test between them.",
        "Compare them by AIC: the lower is better.",
        "invalid",
    )


def nested_table(models: Sequence[Comparison]) -> tuple[Columns, list[Finding]]:
    """Each model against the one before, with the dispersion of the largest, as in R."""
    largest = min(models, key=lambda model: model.df_residual)
    df_error = math.inf if largest.dispersion is None else largest.df_residual
    rows: list[dict[str, Cell]] = [
        {
            "term": model.formula,
            "df_residual": model.df_residual,
            "residual_deviance": model.deviance,
            "aic": model.aic,
        }
        for model in models
    ]
    findings = []
    for place, (before, after) in enumerate(pairwise(models), 2):
        small, large = sorted((before, after), key=lambda model: -model.df_residual)
        df, row = small.df_residual - large.df_residual, rows[place - 1]
        row |= {"df": before.df_residual - after.df_residual}
        row |= {"deviance": before.deviance - after.deviance}
        if not (nested := is_nested(small, large)):
            findings.append(doubt_of(place, nested))
        if nested is False:
            continue
        if small.residual is not None and large.residual is not None:
            assert largest.residual is not None
            change = small.residual - large.residual
            row |= pillai_test(change, int(df), largest.residual, int(largest.df_residual))
        elif large.robust:
            row |= _wald(small, large)
        else:
            dispersion = 1.0 if largest.dispersion is None else largest.dispersion
            row |= scaled_test(max(small.deviance - large.deviance, 0), df, dispersion, df_error)
    if largest.residual is not None:
        return as_columns(rows, ("term", "df_residual", *PILLAI_COLUMNS)), findings
    names = ("df_residual", "residual_deviance", "aic", "df", "deviance", "statistic", "p_value")
    return as_columns(rows, ("term", *names)), findings
