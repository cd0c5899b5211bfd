"""Checks for single rows that fit badly, lie far out, or move the estimates."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from betahat.core.errors import listed
from betahat.core.numbers import number, p_clause
from betahat.numeric import tails
from betahat.regression.checks.evidence import Unusual
from betahat.regression.checks.verdict import Check, Verdict

if TYPE_CHECKING:
    from betahat.regression.model import Regression

_LOOK = "Look for errors in those rows, and report the fit with and without them."


def _named(rows: list[int], flagged: object) -> str:
    chosen = np.array(rows)[np.asarray(flagged)]
    return f"row {chosen[0]}" if chosen.size == 1 else f"rows {listed(chosen)}"


def outliers(model: "Regression", unusual: Unusual) -> Iterator[Check]:
    rows, residuals = unusual.leading(1)
    if not rows:
        return
    df = model.df_residual - 1 if model.family.free_dispersion else math.inf
    p = np.minimum(tails.two_sided(residuals, df) * model.n, 1)
    largest = f"studentised residual {number(residuals[0], 3)}, {p_clause(p[0])}"
    # One row matters once it holds about 1% of the squared residuals.
    limit = max(float(np.sqrt(model.n / 100)), tails.critical(1 - 0.05 / model.n, df))
    verdict: Verdict = "problem" if abs(residuals[0]) > limit else "minor" if p[0] < 0.05 else "ok"
    if verdict == "ok":
        message = f"No residual is beyond chance; the largest is in row {rows[0]} ({largest})."
    elif verdict == "minor":
        message = (
            f"The model misses {_named(rows, p < 0.05)} by more than chance allows ({largest}), "
            "but among so many rows that has little effect."
        )
    else:
        message = (
            f"The model misses {_named(rows, p < 0.05)} by more than chance allows ({largest})."
        )
    yield Check(
        name="outliers",
        test="Largest residual, Bonferroni",
        statistic=float(residuals[0]),
        p_value=float(p[0]),
        effect="studentised residual",
        estimate=float(residuals[0]),
        limit=limit,
        verdict=verdict,
        message=message,
        remedy=_LOOK,
    )


def leverage(model: "Regression", unusual: Unusual) -> Iterator[Check]:
    rows, values = unusual.leading(2)
    if not (rows and model.df_model):
        return
    average = model.estimates.rank / model.n
    high = (values > max(0.2, 3 * average)) | (values > 1 - 1e-9)
    verdict: Verdict = "ok" if not high[0] else "problem" if values[0] > 0.5 else "minor"
    figures = f"leverage {number(values[0], 2)}, against an average of {number(average, 2)}"
    yield Check(
        name="leverage",
        test="Hat values",
        statistic=float(values[0]),
        effect="largest leverage",
        estimate=float(values[0]),
        limit=min(1.0, max(0.5, 3 * average)),
        verdict=verdict,
        message=f"The predictors are unusual in {_named(rows, high)} ({figures}), so the fit "
        "follows the response there closely."
        if high[0]
        else f"No row has very unusual predictors; the most is row {rows[0]} ({figures}).",
        remedy="Check those values. Merge a level that has very few rows, or take the log of a "
        "skewed predictor.",
    )


def influence(model: "Regression", unusual: Unusual) -> Iterator[Check]:
    rows, distances = unusual.leading(3)
    if not rows:
        return
    # With many coefficients, a row can move one of them far and still have a small distance.
    rank = model.estimates.rank
    limit, shift = max(min(0.5, 4 / rank), 0.1), math.sqrt(distances[0] * rank)
    verdict: Verdict = "problem" if distances[0] > limit else "minor" if shift > 1 else "ok"
    figures = f"Cook's distance {number(distances[0], 2)}"
    message = (
        f"Leaving out any one row moves no estimate by more than {number(shift, 2)} standard "
        f"errors (row {rows[0]}, {figures})."
    )
    pinned, leverages = unusual.leading(2)
    if (alone := leverages > 1 - 1e-9).any():
        verdict = "problem"
        message = (
            f"Some coefficient is decided by a single row, and would not exist without it: "
            f"{_named(pinned, alone)}."
        )
    elif verdict == "problem":
        message = (
            f"The estimates depend heavily on {_named(rows, distances > limit)}: leaving one out "
            f"moves them by up to {number(shift, 2)} standard errors ({figures})."
        )
    yield Check(
        name="influence",
        test="Cook's distance",
        statistic=float(distances[0]),
        effect="largest distance",
        estimate=float(distances[0]),
        limit=limit,
        verdict=verdict,
        message=message,
        remedy=_LOOK,
    )
