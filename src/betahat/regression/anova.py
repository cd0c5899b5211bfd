"""Analysis of variance and of deviance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.core.charts import Axis, Bars, Chart, Layer, Panel, Rule
from betahat.core.errors import FitError, OptionError, listed
from betahat.core.numbers import p_clause
from betahat.core.options import plain_options, require_choice
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.regression.comparison import Comparable, Comparison, Testable
from betahat.regression.nested import nested_table, require_comparable
from betahat.regression.penalised import PenalisedComparison, penalised_table
from betahat.results.result import Result, announced, call_text

_TYPES: dict[int | str | None, int] = {1: 1, 2: 2, 3: 3, "I": 1, "II": 2, "III": 3, None: 1}
_MEANINGS = {
    1: "Each term is tested after those above it (type I), so their order matters.",
    2: "Each term is tested after all the others that do not contain it (type II).",
    3: "Each term is tested after all the others, with sum-to-zero contrasts (type III).",
}
# A fit's findings about its data and its Wald tests say nothing new about these tests.
_INHERITED = {"after_selection", "overdispersion", "not_converged", "boundary", "few_clusters"}
_INHERITED |= {"perfect_fit", "no_residual_df", "fractional_counts", "rows_dropped", "aliased"}


@plain_options
def anova(*fits: Any, type: int | str | None = None) -> "Anova":
    """Test each term of one model, or test several nested models against one another.

    For `lm` the tests are F tests, and Pillai's with several responses. For `glm` they are
    likelihood-ratio tests, or F tests where the dispersion is estimated. A model with robust
    standard errors gets Wald tests. This is R's `anova` and `car::Anova`. Tests between models
    with smooths are approximate, and are made on at least one degree of freedom.

    Args:
        fits: One model, or several that were fitted to the same rows.
        type: For one model: 1 (the default) adds the terms in order, 2 adjusts each for all that
            do not contain it, and 3 for all the others.

    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ species * sex", bh.datasets.penguins())
    >>> bh.anova(fit, type=2).tidy()["statistic"].round(2).to_list()
    [749.02, 387.46, 8.76, None]
    """
    require_choice("type", type, tuple(_TYPES))
    if not fits or not all(isinstance(fit, Comparable) for fit in fits):
        raise OptionError(
            "anova needs one or more models, fitted by lm, glm, gam, nls, multinom or loglinear."
        )
    if len(fits) > 1 and type is not None:
        raise OptionError("The option type is for the terms of one model. Remove it.")
    models: list[Comparison] = [fit.comparison() for fit in fits]
    findings = {f.code: f for fit in fits[::-1] for f in fit.findings if f.code in _INHERITED}
    if len(fits) > 1:
        # A smaller model shows overdispersion merely because it lacks the terms under test.
        largest = fits[int(np.argmin([model.df_residual for model in models]))]
        if not any(finding.code == "overdispersion" for finding in largest.findings):
            findings.pop("overdispersion", None)
    kind = models[0].types[0] if type is None else _TYPES[type]
    with working("Testing"):
        doubts: list[Finding] = []
        if len(fits) > 1:
            require_comparable(models)
            smooth = any(isinstance(model, PenalisedComparison) for model in models)
            table, doubts = (penalised_table if smooth else nested_table)(models)
        elif not (models[0].products and isinstance(fits[0], Testable)):
            raise FitError(f"The model {models[0].formula} has no terms to test.")
        else:
            require_choice("type", kind, models[0].types)
            table = fits[0].term_tests(kind)
    model = min(models, key=lambda model: model.df_residual)
    return announced(
        Anova(
            table={
                name: tuple(np.asarray(values, object).tolist()) for name, values in table.items()
            },
            type=None if len(fits) > 1 else kind,
            formula=model.formula,
            test=_test_name(model),
            linear=model.kind.startswith("linear"),
            n=model.rows.n,
            n_dropped=model.rows.n_dropped,
            df_residual=model.df_residual,
            findings=(*findings.values(), *doubts),
            library=fits[0].library,
            call=call_text("anova", *fits, type=type),
        )
    )


def _test_name(model: Comparison) -> str:
    if model.robust:
        return "Wald χ²" if math.isinf(model.robust.df) else "Wald F"
    return "χ²" if model.dispersion is None else "F"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Anova(Result):
    """`type` is None for a comparison of models, and `formula` is then the largest one's."""

    table: dict[str, tuple[Cell, ...]]
    type: int | None
    formula: str
    test: str
    linear: bool
    n: int
    n_dropped: int
    df_residual: float

    def _tidy(self) -> Columns:
        return {name: list(values) for name, values in self.table.items()}

    def glance(self) -> dict[str, Cell]:
        """For a comparison of models, this includes the test of the last two."""
        figures: dict[str, Cell] = {"n": self.n, "n_dropped": self.n_dropped, "test": self.test}
        if self.type:
            return figures | {"type": self.type, "df_residual": self.df_residual}
        last = {name: self.table[name][-1] for name in ("df", "statistic", "p_value")}
        return figures | {"df_residual": self.df_residual} | last

    @property
    def _tested(self) -> list[tuple[str, float]]:
        labels = self.table["term"] if self.type else range(1, len(self.table["term"]) + 1)
        pairs = zip(labels, np.array(self.table["p_value"], dtype=float), strict=True)
        return [(str(label), p) for label, p in pairs if not math.isnan(p)]

    def _lead(self) -> str:
        if not self.type:
            return " ".join(
                f"Models {int(place) - 1} and {place} differ by more than chance would explain "
                f"({p_clause(p)}), which favours the larger."
                if p < 0.05
                else f"The data does not show that the larger of models {int(place) - 1} and "
                f"{place} fits better ({p_clause(p)})."
                for place, p in self._tested
            )
        if clear := [term for term, p in self._tested if p < 0.05]:
            return f"At the 5% level, these terms improve the fit: {listed(clear)}."
        return "No term is shown to improve the fit at the 5% level."

    def _page(self) -> Page:
        headers = {"term": "", "statistic": self.test, "p_value": "p", "pillai": "Pillai"}
        headers |= {"sum_sq": "Sum sq", "mean_sq": "Mean sq", "partial_eta_squared": "Partial η²"}
        headers |= {"df_numerator": "Num. df", "df_denominator": "Den. df", "aic": "AIC"}
        headers |= {"df_residual": "Resid. df", "deviance": "Sum sq" if self.linear else "Deviance"}
        headers |= {"residual_deviance": "RSS" if self.linear else "Resid. deviance"}
        title = "Analysis of variance" if self.linear else "Analysis of deviance"
        columns = dict(self._tidy())
        if self.type:
            parts: list[Part] = [Table("", columns, headers, _MEANINGS[self.type], absent="")]
            return Page(title, self.formula, parts, self.findings, self._lead())
        formulas = [(f"Model {i}", str(text)) for i, text in enumerate(columns["term"], 1)]
        columns["term"] = [label for label, _ in formulas]
        note = "Each model is tested against the one above it."
        parts = [Facts("", formulas), Table("", columns, headers, note, absent="")]
        return Page(title, "", parts, self.findings, self._lead())

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        labels = [x if self.type else f"Model {x}" for x, _ in self._tested]
        evidence = np.minimum(-np.log10([max(p, 1e-300) for _, p in self._tested]), 16)
        places = np.arange(len(labels), dtype=float)
        layers: list[Layer] = [Bars(places, evidence, horizontal=True), Rule("x", -np.log10(0.05))]
        panel = Panel("Evidence", Axis("−log₁₀ p"), Axis(categories=labels), layers)
        caption = (
            "A bar beyond the line has p below 0.05, and bars stop at 16. A long bar means clear "
            "evidence, which need not mean a large effect."
        )
        return [Chart("Tests", [panel], caption)]
