"""The test of each term of one model: sequential, or of type II or III as in Fox and Weisberg."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.errors import FitError, listed
from betahat.core.progress import report_stage
from betahat.core.values import Cell, Columns, as_columns
from betahat.formula.design import Design
from betahat.formula.variables import Factor
from betahat.numeric import tails
from betahat.regression.comparison import adjusted_for
from betahat.regression.estimates import Estimates, wald_statistic
from betahat.regression.submodels import Neighbourhood, Projection

if TYPE_CHECKING:
    from betahat.regression.glm import GeneralizedLinearModel

T = TypeVar("T")


def needs_sum_contrasts(design: Design, estimates: Estimates) -> bool:
    """Whether type III tests depend on how the factors are coded. Refuses if they do not exist."""
    interactions = [term for term in design.terms if len(term.variables) > 1]
    if interactions and estimates.aliased.size:
        raise FitError(
            "Type III tests do not exist for a model with aliased terms, as when a combination of "
            f"levels has no rows: {listed(design.names[j] for j in estimates.aliased)}. Use type=2."
        )
    return any(isinstance(design.variables[x], Factor) for t in interactions for x in t.variables)


def _pairs(design: Design, kind: int, fit: Callable[[Ints], T]) -> Iterator[tuple[str, T, T]]:
    """Each term's label, with the fits without it and with it."""
    once = cache(lambda terms: fit(design.columns_of(terms)))
    for i, others in enumerate(adjusted_for(design.products, kind)):
        report_stage(f"Testing term {i + 1} of {len(design.terms)}")
        yield design.terms[i].label, once(others), once(tuple(sorted((*others, i))))


def scaled_test(change: float, df: float, dispersion: float, df_error: float) -> dict[str, Cell]:
    """F for a change in deviance, or chi-square if the error's degrees of freedom are infinite."""
    if df <= 0 or not dispersion > 0:
        return {"statistic": math.nan, "p_value": math.nan}
    ratio = change / dispersion / df
    statistic = ratio * df if math.isinf(df_error) else ratio
    return {"statistic": statistic, "p_value": tails.f_ratio(ratio, df, df_error)}


def variance_table(design: Design, whole: Projection, df_residual: int, kind: int) -> Columns:
    squares = float(whole.residual[0, 0])
    variance = squares / df_residual if df_residual else math.nan
    rows: list[dict[str, Cell]] = []
    # Differences are taken before the residual is added, which would round small ones away.
    explained = Projection(whole.x, whole.y, np.zeros((1, 1))).fit(np.arange(design.width))
    for label, (without, small), (within, large) in _pairs(design, kind, explained.neighbour):
        df, change = large - small, max(without - within, 0.0)
        row: dict[str, Cell] = {"term": label, "df": df, "sum_sq": change if df else 0.0}
        if df and change + squares:
            row |= {"mean_sq": change / df, "partial_eta_squared": change / (change + squares)}
        rows.append(row | scaled_test(change, df, variance, df_residual))
    rows.append({"term": "Residuals", "df": df_residual, "sum_sq": squares, "mean_sq": variance})
    names = ("term", "df", "sum_sq", "mean_sq", "statistic", "p_value", "partial_eta_squared")
    return as_columns(rows, names)


def pillai_test(change: Floats, df: int, residual: Floats, df_residual: int) -> dict[str, Cell]:
    """Pillai's trace of a hypothesis matrix, with its F approximation."""
    count, sizes = len(residual), np.sqrt(residual.diagonal())
    scale = np.outer(sizes, sizes)
    if df_residual < count or not sizes.all() or np.linalg.eigvalsh(residual / scale)[0] < 1e-12:
        raise FitError(
            "The responses' residuals are linearly dependent, so they have no joint test. "
            "Leave out a response that the others determine, or use more rows."
        )
    if df <= 0:
        return {}
    trace = float(np.trace(np.linalg.solve((change + residual) / scale, change / scale)))
    least = min(count, df)
    above, below = count * df, least * (df_residual - count + least)
    ratio = below / above * trace / (least - trace)
    return {
        "pillai": trace,
        "statistic": ratio,
        "df_numerator": above,
        "df_denominator": below,
        "p_value": tails.f_ratio(ratio, above, below),
    }


PILLAI_COLUMNS = ("df", "pillai", "statistic", "df_numerator", "df_denominator", "p_value")


def multivariate_table(design: Design, whole: Projection, df_residual: int, kind: int) -> Columns:
    rows = []
    for label, small, large in _pairs(design, kind, whole.fit):
        df, change = large.rank - small.rank, small.residual - large.residual
        rows.append(
            {"term": label, "df": df, **pillai_test(change, df, whole.residual, df_residual)}
        )
    return as_columns(rows, ("term", *PILLAI_COLUMNS))


def deviance_table(model: "GeneralizedLinearModel", kind: int) -> Columns:
    estimates, likelihood = model.estimates, model.likelihood("An analysis of deviance")
    around = Neighbourhood(likelihood, estimates.centred if model.converged else None)
    whole = Projection.of(estimates)

    def fit(columns: Ints) -> tuple[float, int]:
        kept = whole.kept(columns)
        complete = kept.size == estimates.rank
        try:
            return model.deviance if complete else around.fit(kept).sums.deviance, kept.size
        except FitError:
            # With no intercept, some links have no possible means until there are enough terms.
            return math.nan, kept.size

    rows: list[dict[str, Cell]] = []
    for label, (without, small), (within, large) in _pairs(model.design, kind, fit):
        df, change = large - small, max(without - within, 0.0)
        test = scaled_test(change, df, estimates.dispersion, estimates.df)
        left = {"df_residual": model.n - large, "residual_deviance": within}
        rows.append({"term": label, "df": df, "deviance": change, **left, **test})
    names = ("term", "df", "deviance", "df_residual", "residual_deviance", "statistic", "p_value")
    return as_columns(rows, names)


def wald_table(design: Design, estimates: Estimates, kind: int) -> Columns:
    """For a robust covariance: the hypotheses of the classical tests, judged by the sandwich."""
    whole, rows = Projection.of(estimates), []
    for i, others in enumerate(adjusted_for(design.products, kind)):
        base = design.columns_of(others)
        kept = whole.kept(np.append(base, design.spans[i]).astype(np.intp))
        added = np.linalg.qr(whole.x[:, kept]).Q[:, np.isin(kept, design.spans[i])]
        contrasts = added.T @ whole.x
        statistic = wald_statistic(contrasts @ estimates.centred, contrasts @ estimates.root)
        test = scaled_test(statistic, len(contrasts), 1.0, estimates.df)
        rows.append({"term": design.terms[i].label, "df": len(contrasts), **test})
    return as_columns(rows, ("term", "df", "statistic", "p_value"))
