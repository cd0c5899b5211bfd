"""Tests between models that were fitted to the same rows."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import FitError
from betahat.core.values import Cell, Columns, Finding, as_columns
from betahat.data.source import scattered
from betahat.formula.frame import ModelFrame
from betahat.regression.comparison import Comparison
from betahat.regression.term_tests import PILLAI_COLUMNS, pillai_test, scaled_test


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


def _sample(frame: ModelFrame, count: int) -> tuple[Floats, Floats]:
    """The model matrix and the offset at evenly spread places among the complete rows."""
    (index,) = frame.collect(lambda rows: [rows.index])
    x, offset = frame.on_rows(index[scattered(index.size, count)]).collect(
        lambda r: [r.x.toarray(), np.zeros(r.x.size) if r.offset is None else r.offset]
    )
    return x.T, offset


def _is_nested(small: Comparison, large: Comparison) -> bool | None:
    """Whether the large model can match every fit of the small one. None if that is unknown."""
    if small.frame is None or large.frame is None:
        inside = {frozenset(product) for product in large.products}
        return all(frozenset(product) in inside for product in small.products) or None
    count = 2 * large.frame.design.width + 1_000
    (inner, own), (outer, offset) = _sample(small.frame, count), _sample(large.frame, count)
    if len(inner) != len(outer):
        return None
    inner = np.column_stack([inner, own - offset])
    inner, outer = (x / np.maximum(np.linalg.norm(x, axis=0), 1e-300) for x in (inner, outer))
    left = inner - outer @ np.linalg.lstsq(outer, inner, rcond=1e-13)[0]
    return bool(np.linalg.norm(left, axis=0).max() < 1e-6)


def _wald(small: Comparison, large: Comparison) -> dict[str, Cell]:
    assert small.robust is not None
    assert large.robust is not None
    shared = {frozenset(name.split(":")) for name in small.robust.names}
    extra = [j for j, x in enumerate(large.robust.names) if frozenset(x.split(":")) not in shared]
    statistic, df = large.robust.wald_test(extra)
    if df != small.df_residual - large.df_residual:
        raise FitError(
            "With robust standard errors, the larger model must have every term of the smaller "
            "one, written in the same way."
        )
    return scaled_test(statistic, df, 1.0, large.robust.df)


def _doubt(place: int, nested: bool | None) -> Finding:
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
        if not (nested := _is_nested(small, large)):
            findings.append(_doubt(place, nested))
        if nested is False:
            continue
        if small.residual is not None and large.residual is not None:
            assert largest.residual is not None
            change = small.residual - large.residual
            row |= pillai_test(change, df, largest.residual, largest.df_residual)
        elif large.robust:
            row |= _wald(small, large)
        else:
            dispersion = 1.0 if largest.dispersion is None else largest.dispersion
            row |= scaled_test(max(small.deviance - large.deviance, 0), df, dispersion, df_error)
    if largest.residual is not None:
        return as_columns(rows, ("term", "df_residual", *PILLAI_COLUMNS)), findings
    names = ("df_residual", "residual_deviance", "aic", "df", "deviance", "statistic", "p_value")
    return as_columns(rows, ("term", *names)), findings
