"""Checks of the model's terms: whether they miss a curve, and whether they repeat one another."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from betahat.core.errors import listed
from betahat.core.numbers import number, p_clause
from betahat.core.values import Cell, as_columns
from betahat.formula.evaluation import columns_of
from betahat.numeric import tails
from betahat.numeric.triangle import invert, qr_triangle
from betahat.regression.checks.evidence import Evidence, curved_columns
from betahat.regression.checks.verdict import Check, Verdict, excess, judge

if TYPE_CHECKING:
    from betahat.regression.model import Regression


class _Additions:
    """Score tests of the extra columns in the evidence. For lm they are exact F tests."""

    def __init__(self, model: "Regression", found: Evidence) -> None:
        p = model.design.width
        cross = model.estimates.inverse.T @ found.curvature[:p, p:]
        self.model, self.sizes = model, found.curvature.diagonal()[p:]
        self.left = found.curvature[p:, p:] - cross.T @ cross

    def test(self, columns: list[int]) -> tuple[float, int, float, float]:
        """The statistic, its df, its p-value and its chi-square form; df is 0 if nothing is new."""
        model, places = self.model, [0, *columns]
        left, gain, df = self.left[np.ix_(places, places)], 0.0, 0
        total = left[0, 0]
        for j, column in enumerate(columns, 1):
            if left[j, j] > 1e-9 * self.sizes[column]:
                gain, df = gain + left[0, j] ** 2 / left[j, j], df + 1
                left = left - np.outer(left[j], left[j]) / left[j, j]
        df_error = model.df_residual - df
        if not df or df_error < 1:
            return math.nan, 0, math.nan, math.nan
        if model.family.free_dispersion:
            ratio = gain / df / (max(total - gain, 1e-16 * total) / df_error)
            return ratio, df, tails.f_ratio(ratio, df, df_error), ratio * df
        # Overdispersion would otherwise pass for curvature.
        gain /= max(1.0, total / model.df_residual)
        return gain, df, tails.chi_square(gain, df), gain


def _figures(size: float, margin: float, p: float) -> str:
    if p < 0.05:
        return f"by {number(size, 2)} residual standard deviations, {p_clause(p)}"
    return f"at most {number(size + margin, 2)} residual standard deviations, {p_clause(p)}"


def linearity(model: "Regression", found: Evidence) -> Iterator[Check]:
    additions = _Additions(model, found)
    statistic, df, p, chi_square = additions.test([2, 3])
    if df:
        size, margin = excess(chi_square, df, model.n)
        verdict = judge(p, size, margin, 0.1)
        figures = _figures(size, margin, p)
        yield Check(
            name="linearity",
            test="RESET",
            statistic=statistic,
            df=df,
            p_value=p,
            effect="missed curve",
            estimate=size,
            limit=0.1,
            verdict=verdict,
            message={
                "problem": f"The residuals curve against the fitted values ({figures}).",
                "minor": "The residuals curve only slightly against the fitted values "
                f"({figures}).",
                "unclear": f"No curve shows against the fitted values ({p_clause(p)}), but there "
                "are too few rows to rule one out.",
                "ok": f"Any curve against the fitted values is small ({figures}).",
            }[verdict],
            remedy="Add an interaction or a spline such as ns(x, 3), or change the scale of the "
            "response or the link.",
        )
    tests = {name: additions.test([4 + i]) for i, name in enumerate(curved_columns(model))}
    tests = {name: test for name, test in tests.items() if test[1]}
    if tests:
        name = max(tests, key=lambda name: tests[name][3])
        statistic, df, p, chi_square = tests[name]
        size, margin = excess(chi_square, df, model.n)
        p = min(1.0, p * len(tests))
        verdict = judge(p, size, margin, 0.1)
        figures = _figures(size, margin, p)
        yield Check(
            name="curvature",
            test="Square of each term, Bonferroni",
            statistic=statistic,
            df=df,
            p_value=p,
            effect="missed curve",
            estimate=size,
            limit=0.1,
            verdict=verdict,
            message={
                "problem": f"The effect of {name} is curved ({figures}).",
                "minor": f"The effect of {name} is only slightly curved ({figures}).",
                "unclear": f"No term's effect is shown to be curved ({p_clause(p)}), but there are "
                "too few rows to rule it out.",
                "ok": f"Any curve in a term's effect is small ({figures}).",
            }[verdict],
            remedy=f"Try ns({name}, 3) or poly({name}, 2) in place of {name}.",
        )


def inflation_factors(model: "Regression") -> dict[str, list[Cell]]:
    """Each term's generalised variance inflation factor (Fox and Monette, 1992)."""
    estimates, design = model.estimates, model.design
    inverse = estimates.inverse[estimates.kept][design.intercept :, design.intercept :]
    kept, r = estimates.kept[design.intercept :], invert(inverse)
    rows: list[dict[str, Cell]] = []
    for term, span in zip(design.terms, design.spans, strict=True):
        if df := (own := np.flatnonzero((span.start <= kept) & (kept < span.stop))).size:
            blocks = inverse[own].T, r[:, own]
            log = 2 * sum(np.log(np.abs(qr_triangle(x).diagonal())).sum() for x in blocks)
            figures = {"vif": math.exp(min(log, 700)), "vif_per_df": math.exp(log / df)}
            rows.append({"term": term.label, "df": df, **figures})
    return as_columns(rows if len(rows) > 1 else [], ("term", "df", "vif", "vif_per_df"))


def collinearity(model: "Regression", factors: dict[str, list[Cell]]) -> Iterator[Check]:
    if not factors["term"]:
        return
    inflation = dict(zip(map(str, factors["term"]), np.array(factors["vif_per_df"]), strict=True))
    uses = {term.label: set(columns_of(term.variables)) for term in model.design.terms}
    high = sorted((x for x in inflation if inflation[x] >= 5), key=lambda x: -inflation[x])
    # A term overlaps with its own powers and interactions by construction, which does no harm.
    apart = [x for x in high if not any(uses[x] & uses[y] for y in uses if y != x)]
    worst = max(inflation.values())
    verdict: Verdict = "minor" if high else "ok"
    if severe := [x for x in apart if inflation[x] >= 10]:
        verdict = "problem"
        message = (
            f"Other terms largely determine {listed(severe, 6)}, which makes standard errors up to "
            f"{number(math.sqrt(inflation[severe[0]]), 2)} times as large."
        )
    elif apart:
        message = f"Other terms partly determine {listed(apart, 6)}, which widens their intervals."
    elif high:
        message = (
            f"The VIF is high for {listed(high, 6)}, as is usual for terms that share a column "
            "with a power or an interaction."
        )
    else:
        message = f"No term is much determined by the others (largest VIF {number(worst, 3)})."
    yield Check(
        name="collinearity",
        test="Variance inflation",
        statistic=float(worst),
        effect="largest VIF per df",
        estimate=float(worst),
        limit=10.0,
        verdict=verdict,
        message=message,
        remedy="Predictions are unharmed. To read the coefficients, drop or combine terms that "
        "overlap, and centre columns that have powers or interactions.",
    )
