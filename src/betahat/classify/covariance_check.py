"""Whether classes share one covariance matrix, as lda assumes and qda does not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from betahat.classify.scatter import log_determinant, scatter_of, singularity, triangle_of
from betahat.core.arrays import Floats, Ints
from betahat.core.charts import Axis, Chart, Panel, Points, Rule
from betahat.core.errors import FitError
from betahat.core.numbers import number, p_clause
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Paragraph, Part, Table
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame
from betahat.formula.terms import Product
from betahat.formula.variables import Numeric
from betahat.numeric import tails
from betahat.results.result import Result

# Two classes of equal size are this far apart if one is about 1.7 times as wide in one direction.
LIMIT = 0.25
_COMPARE = "Compare lda with qda by leave_one_out or cross_validate, and keep the better."
_WORDS = {
    "problem": ("The covariances of the classes differ by enough to matter to lda.", _COMPARE),
    "minor": (
        "The covariances of the classes differ, but only slightly.",
        "Expect lda to do about as well as qda.",
    ),
    "unclear": ("There are too few rows to tell whether the covariances differ.", _COMPARE),
    "ok": (
        "The data rule out a large difference between the covariances of the classes.",
        "Prefer lda, which has less to estimate than qda.",
    ),
    "singular": (
        "Box's M cannot be computed.",
        "Only lda and naive_bayes can use these columns. Judge them by cross_validate.",
    ),
}


def check_covariances(frame: ModelFrame, names: Sequence[str], call: str) -> "CovarianceCheck":
    """Box's M (1949) with its chi-square approximation, on the numeric columns of a frame."""
    if not (products := measured_terms(frame.design)):
        raise FitError("Box's M compares numeric columns, and this model has only factors.")
    skipped = len(products) < len(frame.design.terms)
    frame = frame.with_design(frame.design_of(products))
    with working("Comparing the covariances"), crunching(frame.size):
        scatter = scatter_of(frame, "separate")
        pooled = triangle_of(frame, scatter)
        if not (kept := pooled.kept).size:
            raise FitError("Box's M compares numeric columns, and none varies in this model.")
        triangles = [triangle_of(frame, scatter, k, kept) for k in range(len(names))]
    logs, ratios = np.full(len(names), np.nan), np.full((len(names), 2), np.nan)
    reason = ""
    for k, (triangle, df) in enumerate(zip(triangles, (scatter.counts - 1).tolist(), strict=True)):
        if (lost := np.setdiff1d(kept, triangle.kept)).size:
            reason = reason or singularity(frame, scatter, k, names[k], lost)
            continue
        logs[k] = log_determinant(triangle, df)
        spreads = np.linalg.svd(triangle.r @ pooled.inverse, compute_uv=False)
        ratios[k] = spreads[[-1, 0]] * math.sqrt(scatter.df / df)
    gaps = log_determinant(pooled, scatter.df) - logs
    check = CovarianceCheck(
        formula=frame.specification.text,
        classes=tuple(names),
        counts=scatter.counts,
        n_dropped=frame.survey.n_dropped,
        n_columns=kept.size,
        skips_factors=skipped,
        log_determinants=logs,
        sd_ratios=ratios,
        box_m=float(np.maximum((scatter.counts - 1) @ gaps, 0)),
        singular=reason,
        findings=(),
        library=frame.source.library,
        call=call,
    )
    codes = {"problem": "unequal_covariances", "singular": "singular_class"}
    if check.verdict in codes:
        return replace(check, findings=(Finding(codes[check.verdict], *check.advice),))
    return check


def measured_terms(design: Design) -> list[Product]:
    """The terms of numbers that vary. A dummy's variance follows from its mean, so is no test."""

    def measured(text: str) -> bool:
        variable = design.variables[text]
        return isinstance(variable, Numeric) and variable.low != variable.high

    return [product for product in design.products if all(map(measured, product))]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CovarianceCheck(Result):
    """`sd_ratios` has each class's least and greatest spread in any direction, over the pooled.

    `singular` says which class, if any, has no covariance matrix of full rank.
    """

    formula: str
    classes: tuple[str, ...]
    counts: Ints
    n_dropped: int
    n_columns: int
    skips_factors: bool
    log_determinants: Floats
    sd_ratios: Floats
    box_m: float
    singular: str

    @property
    def _df_within(self) -> int:
        return int(self.counts.sum()) - len(self.classes)

    @property
    def df(self) -> int:
        return (len(self.classes) - 1) * self.n_columns * (self.n_columns + 1) // 2

    @property
    def statistic(self) -> float:
        """M, scaled to follow a chi-square distribution."""
        if self.singular:
            return math.nan
        p, smallness = self.n_columns, float(np.sum(1 / (self.counts - 1))) - 1 / self._df_within
        scale = (2 * p * p + 3 * p - 1) / (6 * (p + 1) * (len(self.classes) - 1))
        return self.box_m * (1 - smallness * scale)

    @property
    def p_value(self) -> float:
        return tails.chi_square(self.statistic, self.df)

    @property
    def effect_size(self) -> float:
        """About the root sum of squares of a class's log SD ratios, beyond what chance gives."""
        return math.sqrt(np.maximum(self.statistic - self.df, 0) / (2 * self._df_within))

    @property
    def verdict(self) -> Literal["problem", "minor", "unclear", "ok", "singular"]:
        if self.singular:
            return "singular"
        if self.p_value < 0.05:
            return "problem" if self.effect_size >= LIMIT else "minor"
        # An all-clear needs a test that rejects a difference as large as the limit.
        chance = special.chndtr(self.statistic, self.df, 2 * self._df_within * LIMIT**2)
        return "ok" if chance < 0.05 else "unclear"

    @property
    def advice(self) -> tuple[str, str]:
        """What the check found, and what to do."""
        message, remedy = _WORDS[self.verdict]
        return f"{message} {self.singular}".strip(), remedy

    def glance(self) -> dict[str, Cell]:
        return {
            "n": int(self.counts.sum()),
            "n_dropped": self.n_dropped,
            "box_m": self.box_m,
            "statistic": self.statistic,
            "df": self.df,
            "p_value": self.p_value,
            "effect_size": self.effect_size,
            "verdict": self.verdict,
        }

    def _tidy(self) -> Columns:
        return {
            "class": self.classes,
            "n": self.counts,
            "log_determinant": self.log_determinants,
            "sd_ratio_low": self.sd_ratios[:, 0],
            "sd_ratio_high": self.sd_ratios[:, 1],
        }

    def parts(self) -> list[Part]:
        """What is shown, here and under a model."""
        headers = {"class": "", "n": "Rows", "log_determinant": "Log determinant"}
        headers |= {"sd_ratio_low": "Least SD ratio", "sd_ratio_high": "Greatest SD ratio"}
        note = "An SD ratio is a class's spread in one direction, over the pooled spread."
        note += " Terms with factors are left out." if self.skips_factors else ""
        parts: list[Part] = [Table("Covariances of the classes", self._tidy(), headers, note)]
        if self.singular:
            return parts
        test = f"χ² {number(self.statistic)} on {self.df:,} df, {p_clause(self.p_value)}"
        facts = [
            ("Box's M", f"{number(self.box_m)} ({test})"),
            ("Effect size", f"{number(self.effect_size, 2)} (it matters from {LIMIT})"),
            ("Verdict", self.verdict),
        ]
        advice = (
            "Heavy tails and outliers also raise M." if self.findings else " ".join(self.advice)
        )
        return [*parts, Facts("", facts), Paragraph(advice)]

    def _page(self) -> Page:
        title = "Check of equal covariances"
        return Page(title, self.formula, self.parts(), self.findings, self.advice[0])

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        places = np.arange(len(self.classes), dtype=float)
        low, high = self.sd_ratios.T
        layers = [Points(low, places, "Narrowest"), Points(high, places, "Widest")]
        x, y = Axis("SD of the class over the pooled SD"), Axis(categories=self.classes)
        panel = Panel("", x, y, [Rule("x", 1.0), *layers])
        caption = "With equal covariances, the points approach 1 as the classes grow."
        return [Chart("Each class in its narrowest and widest direction", [panel], caption)]
