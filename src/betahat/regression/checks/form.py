"""Checks of the model's terms: whether they miss a curve, and whether they repeat one another."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from betahat.core.errors import listed
from betahat.core.numbers import number, p_clause
from betahat.core.values import Cell, as_columns
from betahat.formula.evaluation import columns_of
from betahat.formula.frame import ModelFrame
from betahat.numeric import tails
from betahat.numeric.triangle import invert, qr_triangle
from betahat.regression.checks.evidence import Evidence, curved_columns, score_covariance
from betahat.regression.checks.verdict import Check, Verdict, excess, judge

if TYPE_CHECKING:
    from betahat.regression.model import Regression


class _Additions:
    """Score tests of the extra columns in the evidence. For lm they are exact F tests.

    A model with robust standard errors gets robust tests.
    """

    def __init__(self, model: "Regression", frame: ModelFrame, found: Evidence) -> None:
        p = model.design.width
        cross = model.estimates.inverse.T @ found.curvature[:p, p:]
        self.model, self.sizes = model, found.curvature.diagonal()[p:]
        self.left = found.curvature[p:, p:] - cross.T @ cross
        slopes = model.estimates.inverse @ cross
        self.robust = score_covariance(model, frame, slopes) if model.robust else None

    def test(self, columns: list[int]) -> tuple[float, int, float, float]:
        """The statistic, its df, its p-value and its chi-square form; df is 0 if nothing is new."""
        model, places = self.model, [0, *columns]
        left, gain, df = self.left[np.ix_(places, places)], 0.0, 0
        total = left[0, 0]
        for j, column in enumerate(columns, 1):
            if left[j, j] > 1e-9 * self.sizes[column]:
                gain, df = gain + left[0, j] * (left[0, j] / left[j, j]), df + 1
                left = left - np.outer(left[j], left[j] / left[j, j])
        df_error = model.df_residual - df
        if not df or df_error < 1:
            return math.nan, 0, math.nan, math.nan
        if self.robust is not None:
            score, covariance = self.left[0, columns], self.robust[np.ix_(columns, columns)]
            statistic = float(score @ np.linalg.lstsq(covariance, score)[0])
            return statistic, df, tails.chi_square(statistic, df), gain * model.df_residual / total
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


def linearity(model: "Regression", frame: ModelFrame, found: Evidence) -> Iterator[Check]:
    additions = _Additions(model, frame, found)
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
        name = min(tests, key=lambda name: (tests[name][2], -tests[name][3]))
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
            remedy=f"Try a spline of {listed(columns_of([name]))}, such as ns(x, 3), in place "
            f"of {name}.",
        )


def _inflation(model: "Regression", chosen: Sequence[int]) -> list[dict[str, Cell]]:
    """The generalised inflation factors (Fox and Monette, 1992) among some of the terms."""
    estimates, design = model.estimates, model.design
    slopes = estimates.kept[1:]
    used = np.isin(slopes, design.columns_of(chosen))
    r = invert(estimates.inverse[slopes, 1:])[:, used]
    inverse, kept = invert(qr_triangle(r)), slopes[used]
    rows: list[dict[str, Cell]] = []
    for i in chosen:
        if df := (own := np.flatnonzero(np.isin(kept, design.spans[i]))).size:
            blocks = inverse[own].T, r[:, own]
            log = 2 * sum(np.log(np.abs(qr_triangle(x).diagonal())).sum() for x in blocks)
            figures = {"vif": math.exp(min(log, 700)), "vif_per_df": math.exp(log / df)}
            rows.append({"term": design.terms[i].label, "df": df, **figures})
    return rows


def inflation_factors(model: "Regression") -> dict[str, list[Cell]]:
    """Without an intercept they would measure the columns' means, so there are none."""
    several = model.design.intercept and model.df_model > 1
    rows = _inflation(model, range(len(model.design.terms))) if several else []
    return as_columns(rows if len(rows) > 1 else [], ("term", "df", "vif", "vif_per_df"))


def collinearity(model: "Regression", factors: dict[str, list[Cell]]) -> Iterator[Check]:
    if not factors["term"]:
        return
    inflation = dict(zip(map(str, factors["term"]), np.array(factors["vif_per_df"]), strict=True))
    high = sorted((x for x in inflation if inflation[x] >= 5), key=lambda x: -inflation[x])
    # A term overlaps with its own powers and interactions by construction, which does no harm. So
    # the verdict rests on the first term of each column.
    seen: set[str] = set()
    first = []
    for i, term in enumerate(model.design.terms):
        if not seen.issuperset(columns := columns_of(term.variables)):
            first.append(i)
        seen.update(columns)
    basic = {str(row["term"]): cast(float, row["vif_per_df"]) for row in _inflation(model, first)}
    apart = sorted((x for x in basic if basic[x] >= 5), key=lambda x: -basic[x])
    worst = max(inflation.values())
    verdict: Verdict = "minor" if high else "ok"
    if severe := [x for x in apart if basic[x] >= 10]:
        verdict = "problem"
        message = (
            f"Other terms largely determine {listed(severe, 6)}, which makes standard errors up to "
            f"{number(math.sqrt(basic[severe[0]]), 2)} times as large."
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
