"""What is printed of a generalised linear model."""

import math
from typing import TYPE_CHECKING

import numpy as np

from betahat.core.numbers import number, p_clause, percent
from betahat.core.values import Columns, Facts, Page, Part, Table
from betahat.regression.findings import (
    clear_terms,
    curves_and_slopes,
)

if TYPE_CHECKING:
    from betahat.regression.glm import GeneralizedLinearModel


def summary_page(fit: "GeneralizedLinearModel") -> Page:
    family, (name, statistic, p_value) = fit.family, fit.overall_test()
    kind = "by profile likelihood" if fit.summary_method == "profile" else "Wald's"
    table = fit.coefficient_table(f"The intervals are {kind}.")
    facts = [
        fit.rows_fact(),
        ("Null deviance", f"{number(fit.null_deviance, 6)} on {fit.df_null:,} df"),
        ("Residual deviance", f"{number(fit.deviance, 6)} on {fit.df_residual:,} df"),
    ]
    if fit.df_model:
        df = f"{fit.df_model:,} and {fit.df_residual:,}" if name == "F" else fit.df_model
        facts.append((name, f"{number(statistic)} on {df} df, {p_clause(p_value)}"))
    if family.free_dispersion:
        facts.append(("Dispersion", number(fit.estimates.dispersion)))
    if family.name == "negative_binomial":
        error = "fixed" if fit.theta_error is None else f"std. error {number(fit.theta_error)}"
        facts.append(("Theta", f"{number(family.theta)} ({error})"))
    if not math.isnan(fit.log_lik):
        facts.append(("AIC", f"{fit.aic:.2f} (BIC {fit.bic:.2f})"))
    parts: list[Part] = [table, *_ratio_table(fit, table.columns), Facts("", facts)]
    if fit.outcome:
        parts.insert(0, Facts("", [("Event", fit.outcome.label)]))
    subject = f"the probability of {fit.outcome.label}" if fit.outcome else fit.response
    lead = (
        f"The model of {subject} explains {percent(fit.deviance_explained)} of the deviance "
        f"over {fit.n:,} rows. {clear_terms(table.columns, fit.design)}"
    )
    if family.link_name in ("inverse", "inverse_square") and fit.df_model:
        lead += " Under this link, a positive estimate lowers the mean."
    logistic = (family.name, family.link_name) == ("binomial", "logit")
    title = f"Generalised linear model: {family.name} family, {family.link_name} link"
    return Page(
        "Logistic regression" if logistic else title, fit.formula, parts, fit.findings, lead
    )


def _ratio_table(fit: "GeneralizedLinearModel", columns: Columns) -> list[Table]:
    _, plain = curves_and_slopes(fit.design)
    if fit.family.link_name not in ("logit", "log") or not (fit.df_model and plain):
        return []
    if fit.family.link_name == "logit":
        title, note = "Odds ratio", "These multiply the odds, not the probability."
    else:
        title, note = "Risk ratio" if fit.outcome else "Ratio of means", ""
    if any(len(term.variables) > 1 for term in fit.design.terms):
        note += " An interaction's figure is a ratio of such ratios."
    shown = {"term": columns["term"], **ratios(columns)}
    headers = {"term": "", "estimate": title, "conf_low": "2.5%", "conf_high": "97.5%"}
    slopes = {name: [values[j] for j in plain] for name, values in shown.items()}
    return [Table("Effect of one more unit", slopes, headers, note.strip())]


def ratios(columns: Columns) -> Columns:
    with np.errstate(over="ignore"):
        return {name: np.exp(columns[name]) for name in ("estimate", "conf_low", "conf_high")}  # type: ignore[arg-type]
