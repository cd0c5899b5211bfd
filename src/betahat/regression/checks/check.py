"""`fit.check()`: every check of an lm or a glm, as one result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from betahat.core.charts import Axis, Bars, Chart, Layer, Panel, Rule
from betahat.core.errors import FitError, listed
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table, as_columns
from betahat.data.opening import Frame, as_frame
from betahat.data.source import Source
from betahat.regression.checks import errors, form, means, rows
from betahat.regression.checks.evidence import gather
from betahat.regression.checks.verdict import Check
from betahat.regression.glm import GeneralizedLinearModel
from betahat.regression.model import Regression
from betahat.results.result import NOT_SAVED, Result

_ROW_COLUMNS = ("row", "student_residual", "leverage", "cooks_distance")
_MOST_FACTORS_SHOWN = 20


def check(model: Regression) -> "Checks":
    frame = model.training_rows("check")
    if not model.has_residuals:
        raise FitError("The model fits every row exactly, so it has no residuals to check.")
    original, cases = model, any(finding.code == "case_weights" for finding in model.findings)
    if cases:
        model = replace(model, rows_used=replace(model.rows_used, n=round(model.rows_used.weight)))
    with working("Checking the model"), crunching(frame.size):
        found, factors = gather(model, frame, cases), form.inflation_factors(model)
        checks = [
            *errors.normal_errors(model, frame, found),
            *errors.constant_variance(model, found),
            *(() if cases else errors.independence(model, frame, found)),
            *form.linearity(model, frame, found),
            *form.collinearity(model, factors),
        ]
    of_means: list[Check] = []
    if isinstance(model, GeneralizedLinearModel):
        for test in (
            means.overdispersion,
            means.excess_zeros,
            means.calibration,
            means.binned_residuals,
        ):
            of_means += test(model, found)
    # Under overdispersion many rows look extreme, and the fault is the family's, not theirs.
    spread = [x.estimate for x in of_means if (x.name, x.verdict) == ("overdispersion", "problem")]
    extremes = found.unusual.deflated(spread[0] if spread else 1.0)
    for of_rows in (rows.outliers, rows.leverage, rows.influence):
        checks += of_rows(model, extremes)
    checks += of_means
    unusual = extremes.values[:, np.argsort(-extremes.values[3], kind="stable")]
    listing = [unusual[0].astype(int).tolist(), *unusual[1:].tolist()]
    problems = [Finding(x.name, x.message, x.remedy) for x in checks if x.verdict == "problem"]
    return Checks(
        formula=model.formula,
        checks=tuple(checks),
        factors={name: tuple(values) for name, values in factors.items()},
        rows=dict(zip(_ROW_COLUMNS, map(tuple, listing), strict=True)),
        n=original.n,
        n_dropped=model.rows_used.n_dropped,
        model=original,
        findings=(*(x for x in model.findings if x.severity == "invalid"), *problems),
        library=model.library,
        call=f"{model.call}.check()",
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Checks(Result):
    """Each check has a verdict, and each "problem" is also a finding."""

    formula: str
    checks: tuple[Check, ...]
    factors: dict[str, tuple[Cell, ...]]
    rows: dict[str, tuple[Cell, ...]]
    n: int
    n_dropped: int
    model: Result | None = field(default=None, metadata=NOT_SAVED)

    def vif(self) -> Frame:
        """Each term's variance inflation factor, generalised where it has several columns."""
        return as_frame(self.factors, self.library)

    def unusual_rows(self) -> Frame:
        """The rows, counted from 1, with the largest residuals, leverages and Cook's distances."""
        return as_frame(self.rows, self.library)

    def _source(self) -> Source | None:
        return self.model._source() if self.model else None

    def _with(self, verdict: str) -> list[str]:
        return [check.name.replace("_", " ") for check in self.checks if check.verdict == verdict]

    def glance(self) -> dict[str, Cell]:
        counts = {f"n_{x}": len(self._with(x)) for x in ("problem", "minor", "unclear", "ok")}
        return {"n": self.n, "n_dropped": self.n_dropped, **counts}

    def _tidy(self) -> Columns:
        names = ("term", "test", "statistic", "df", "p_value", "effect", "estimate", "verdict")
        listing = [{"term": check.name, **vars(check)} for check in self.checks]
        return as_columns(listing, (*names, "message", "remedy"))

    @property
    def conclusion(self) -> str:
        invalid = [x.code.replace("_", " ") for x in self.findings if x.severity == "invalid"]
        if problems := invalid + self._with("problem"):
            return f"The checks found problems with: {listed(problems)}."
        if unclear := self._with("unclear"):
            return f"The checks found no problem, but the data cannot settle: {listed(unclear)}."
        return "The checks found no problem large enough to matter."

    @property
    def tables(self) -> list[Part]:
        shown = dict(self._tidy()) | {"term": [x.name.replace("_", " ") for x in self.checks]}
        columns = {
            name: shown[name] for name in ("term", "verdict", "test", "statistic", "df", "p_value")
        }
        headers = {"term": "", "verdict": "Verdict", "test": "Test", "statistic": "Statistic"}
        sentences = [
            (x.name.replace("_", " ").capitalize(), x.message)
            for x in self.checks
            if x.verdict != "problem"
        ]
        parts: list[Part] = [Table("Checks", columns, headers | {"p_value": "p"}, absent="")]
        if sentences:
            parts.append(Facts("", sentences))
        if self.factors["term"]:
            headers = {"term": "", "vif": "VIF", "vif_per_df": "VIF per df"}
            largest = np.sort(np.argsort(self.factors["vif_per_df"])[-_MOST_FACTORS_SHOWN:])  # type: ignore[arg-type]
            factors = {name: [values[i] for i in largest] for name, values in self.factors.items()}
            note = (
                "These are the largest; vif() has all."
                if largest.size < len(self.factors["term"])
                else ""
            )
            parts.append(Table("Variance inflation", factors, headers, note))
        headers = {"row": "Row", "student_residual": "Studentised residual"}
        headers |= {"leverage": "Leverage", "cooks_distance": "Cook's distance"}
        return parts + [Table("The most unusual rows", self.rows, headers)] * bool(self.rows["row"])

    def around(self, parts: Sequence[Part]) -> list[Part]:
        """A model's report, with the verdicts before its parts and their details after."""
        verdicts, *details = self.tables
        if details and isinstance(details[0], Facts):
            details[0] = Facts("What the checks found", details[0].items)
        return [verdicts, *parts, *details]

    def _page(self) -> Page:
        return Page("Model checks", self.formula, self.tables, self.findings, self.conclusion)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        labels = [f"{x.name.replace('_', ' ')}: {x.verdict}" for x in self.checks]
        sizes = np.array([min(abs(x.estimate) / x.limit, 5) for x in self.checks])
        layers: list[Layer] = [
            Bars(np.arange(sizes.size, dtype=float), sizes, horizontal=True),
            Rule("x", 1),
        ]
        panel = Panel(
            "Size of each departure",
            Axis("Multiple of the size that matters"),
            Axis(categories=labels),
            layers,
        )
        caption = (
            "A problem is a bar beyond the line that is also unlikely to be chance. Bars stop at 5."
        )
        residuals = self.model._charts("residuals") if self.model else []
        return [*residuals, Chart("Checks", [panel], caption)]
