"""What any regression notices about its own coefficients, and how it sums them up."""

from collections.abc import Iterator

import numpy as np

from betahat.core.errors import FitError, listed
from betahat.core.values import Columns, Finding
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame
from betahat.formula.variables import Numeric
from betahat.numeric.triangle import Triangle
from betahat.regression.estimates import Estimates

_NEARLY_ALIASED = 1e12


def require_enough_rows(frame: ModelFrame, n: int, rank: int | None = None) -> None:
    """Refuse a model that has more coefficients than the rows can determine.

    Before the rank is known, only a model without interactions is sure to be too large: empty
    cells can make an interaction much smaller than its number of columns. In a fold, the columns
    beyond what the rows determine are aliased.
    """
    design = frame.design
    if rank is None:
        widths = [
            len(s) for t, s in zip(design.terms, design.spans, strict=True) if len(t.full) == 1
        ]
        rank = max(widths, default=0) + design.intercept
    if rank >= n and design.width > n and not frame.source.resampled:
        dropped = frame.survey.n_dropped
        rows = f"{n:,} complete rows (of {n + dropped:,})" if dropped else f"{n:,} rows"
        raise FitError(
            f"There are fewer rows than terms: the model has {design.width:,} coefficients but "
            f"only {rows}. {design.advice_on_size()}"
        )


def aliased_finding(estimates: Estimates) -> Finding:
    names, first = estimates.names, estimates.aliased[0]
    relation = np.abs(estimates.relations[:, 0])
    relation[first] = 0
    partners = [names[j] for j in np.flatnonzero(relation > 1e-7 * relation.max()) if j]
    aliased = listed(names[j] for j in estimates.aliased)
    if partners:
        message = (
            f"These terms are aliased, so they have no estimate: {aliased}. "
            f"{names[first]} is determined exactly by {listed(partners, 6)}."
        )
    else:
        message = (
            f"These terms are aliased, so they have no estimate: {aliased}. "
            f"{names[first]} is constant, or determined by the first column, in the rows used."
        )
    remedy = "Remove one term of each such set. The fitted values do not change."
    return Finding("aliased", message, remedy)


def _nearly_aliased(design: Design, triangle: Triangle) -> list[str]:
    if triangle.inflation < _NEARLY_ALIASED:
        return []
    sizes = np.linalg.norm(triangle.r, axis=0) * np.linalg.norm(triangle.inverse, axis=1)
    tangled = triangle.kept[sizes**2 > _NEARLY_ALIASED / 1e3]
    return [design.names[j] for j in tangled if j >= design.intercept]


def coefficient_findings(
    design: Design, estimates: Estimates, triangle: Triangle
) -> Iterator[Finding]:
    if estimates.rank < design.width:
        yield aliased_finding(estimates)
    if estimates.sandwich is not None:
        yield from _vanishing_errors(estimates)
    if len(tangled := _nearly_aliased(design, triangle)) > 1:
        names = listed(tangled)
        yield Finding(
            "nearly_aliased",
            f"These columns are almost exact combinations of one another: {names}. Their separate "
            "estimates are unstable.",
            "Remove one of them. For powers of one column, use poly().",
        )


def exact_fit(squares: float, fitted_squares: float, df: int) -> Iterator[Finding]:
    """For a model that estimates its dispersion, from its residual and fitted sums of squares."""
    if not df:
        yield Finding(
            "no_residual_df",
            "The model has as many coefficients as there are rows, so it fits them exactly and "
            "has no standard errors or tests.",
            "Use fewer terms or more rows.",
            "invalid",
        )
    elif squares <= 1e-27 * fitted_squares:
        yield Finding(
            "perfect_fit",
            "The fit is exact up to rounding error, so the standard errors and p-values mean "
            "nothing.",
            "Check whether a predictor was computed from the response.",
            "invalid",
        )


def _vanishing_errors(estimates: Estimates) -> Iterator[Finding]:
    usual = np.linalg.norm(estimates.uncentred(estimates.inverse), axis=1)
    if (
        lost := np.flatnonzero(estimates.std_errors < 1e-7 * usual * estimates.dispersion**0.5)
    ).size:
        yield Finding(
            "vanishing_errors",
            f"The robust standard errors of {listed(estimates.names[j] for j in lost)} are zero, "
            "so their tests mean nothing. Each rests on a single cluster or a single row.",
            "Remove those terms, or do not cluster by the same groups.",
            "invalid",
        )
    elif estimates.root.shape[1] < estimates.rank:
        yield Finding(
            "singular_errors",
            "Some terms rest on a single cluster or row, or there are more coefficients than "
            "clusters. The robust standard errors of such terms are far too small, and there is "
            "no test of all the terms together.",
            "Read only the terms that vary within clusters.",
        )


def curves_and_slopes(design: Design) -> tuple[list[str], list[int]]:
    """The terms with a polynomial or a spline, and the columns of the others.

    One column of such a term says nothing about its curve.
    """
    bases = {x for x, y in design.variables.items() if isinstance(y, Numeric) and y.width(True) > 1}
    curves = {
        term.label: span
        for term, span in zip(design.terms, design.spans, strict=True)
        if bases.intersection(term.variables)
    }
    return [*curves], sorted(
        set(range(design.intercept, design.width)).difference(*curves.values())
    )


def clear_terms(table: Columns, design: Design) -> str:
    """Which coefficients differ clearly from zero, the clearest first."""
    curves, plain = curves_and_slopes(design)
    statistic, p = (np.asarray(table[name], dtype=float) for name in ("statistic", "p_value"))
    order = sorted((j for j in plain if p[j] < 0.05), key=lambda j: -abs(statistic[j]))
    rises = listed((table["term"][j] for j in order if statistic[j] > 0), 5)
    falls = listed((table["term"][j] for j in order if statistic[j] < 0), 5)
    if rises and falls:
        signs = f"At the 5% level, the estimate is positive for {rises}, and negative for {falls}."
    elif rises:
        signs = f"At the 5% level, the estimate is positive for {rises}."
    elif falls:
        signs = f"At the 5% level, the estimate is negative for {falls}."
    elif curves:
        signs = "Curves aside, no estimate differs from zero at the 5% level." if plain else ""
    else:
        signs = "No term's estimate differs from zero at the 5% level." if plain else ""
    if curves:
        return f"{signs} These terms are curves, which anova tests: {listed(curves, 5)}.".lstrip()
    return signs
