"""Multinomial logistic regression."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.core.charts import Chart
from betahat.core.numbers import number, p_clause, percent, row_count
from betahat.core.options import plain_options, require_flag, require_fraction
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Facts, Page, Part, Table
from betahat.data.opening import Data, Frame, as_frame
from betahat.data.source import Source
from betahat.formula.frame import per_source_row
from betahat.formula.rows import Recipe, Rows
from betahat.formula.specification import PerRow
from betahat.numeric import tails
from betahat.regression.categorical.class_fitting import fit_classes
from betahat.regression.categorical.classes import read_response, reference_first
from betahat.regression.categorical.softmax import Multinomial, log_odds, softmax
from betahat.regression.categorical.term_tests import class_term_tests
from betahat.regression.comparison import Comparison, RowsUsed
from betahat.regression.estimates import Estimates
from betahat.regression.prediction import estimable, warn_if_not_estimable
from betahat.regression.term_tests import needs_sum_contrasts
from betahat.results.result import announced, call_text
from betahat.results.supervised import Learner, Predictions, Procedure


@plain_options
def multinom(
    formula: str,
    data: Data,
    *,
    weights: PerRow = None,
    reference: str | float | bool | None = None,
) -> "MultinomialModel":
    """Fit a multinomial logistic regression by maximum likelihood, as R's `nnet::multinom` does.

    Each class has its own linear model for its log odds against a reference class (Agresti, 2013,
    chapter 8). The method is Newton's, with step halving. Separation is detected, and the terms
    and classes involved are named.

    Args:
        formula: The model in R's notation. The response is a column of categories, which may be
            numbers, or `cbind()` of a column of counts for each class.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        weights: How many cases each row stands for: a column's name, an expression of columns,
            or the values.
        reference: The class that the others are compared with. By default the first.

    >>> import betahat as bh
    >>> fit = bh.multinom("species ~ bill_length_mm", bh.datasets.penguins())
    >>> fit.predict({"bill_length_mm": [38, 47, None]}).tolist()
    ['Adelie', 'Gentoo', None]
    """
    with working("Fitting the model"):
        response = read_response(formula, data, weights, reference)
        frame, totals = response.frame, response.totals
        with crunching(frame.size * totals.size):
            likelihood, optimum, estimates, findings = fit_classes(response)
    return announced(
        MultinomialModel(
            formula=frame.specification.text,
            response=response.text,
            design=frame.design,
            classes=response.classes,
            reference=response.reference,
            totals=totals[np.argsort(reference_first(totals.size, response.reference))],
            estimates=estimates,
            # The length of the totals stands for them whatever the order of the classes.
            rows_used=RowsUsed.of(frame, response.n, float(totals.sum()), math.hypot(*totals)),
            deviance=max(optimum.sums.deviance, 0.0),
            null_deviance=likelihood.null_deviance,
            converged=optimum.converged,
            frame=frame,
            procedure=Procedure.of(multinom, formula, weights=weights, reference=reference),
            event=1 - response.reference if totals.size == 2 else 1,
            findings=findings,
            library=frame.source.library,
            call=call_text("multinom", formula, frame.source, weights=weights, reference=reference),
        )
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MultinomialModel(Learner):
    """`reference` is a position in `classes`, and `totals` counts the cases in each class.

    `estimates` has an item for each other class. Their roots are rows of one joint root.
    """

    reference: int
    totals: Floats
    estimates: tuple[Estimates, ...]
    rows_used: RowsUsed
    deviance: float
    null_deviance: float
    converged: bool

    _plot_kinds: ClassVar[tuple[str, ...]] = ("effects", "coefficients")

    @cached_property
    def _order(self) -> list[int]:
        return reference_first(len(self.classes), self.reference)

    @property
    def n_parameters(self) -> int:
        return sum(estimates.rank for estimates in self.estimates)

    @property
    def df_model(self) -> int:
        return self.n_parameters - self.design.intercept * len(self.estimates)

    def _tidy(self, level: float = 0.95) -> dict[str, Array]:
        require_fraction("level", level)
        tables = [e.columns(e.wald_limits(level)) for e in self.estimates]
        names = np.array(self.class_names, dtype=object)[self._order[1:]]
        columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
        columns["term"] = columns["term"].astype(object)
        return {"class": np.repeat(names, self.design.width), **columns}

    def tidy(self, *, level: float = 0.95, exponentiate: bool = False) -> Frame:
        """A row for each class and term, with Wald's test and interval.

        `exponentiate` turns the estimate and the limits into ratios of the odds of the class
        against the reference.
        """
        require_flag("exponentiate", exponentiate)
        columns = self._tidy(level)
        with np.errstate(over="ignore"):
            for name in ("estimate", "conf_low", "conf_high") if exponentiate else ():
                columns[name] = np.exp(columns[name])
        return as_frame(columns, self.library)

    def confint(self, *, level: float = 0.95) -> Frame:
        """Wald's intervals for the coefficients."""
        columns, names = self._tidy(level), ("class", "term", "conf_low", "conf_high")
        return as_frame({name: columns[name] for name in names}, self.library)

    def vcov(self) -> Floats:
        """The covariance matrix of the estimates, in the order of `tidy`."""
        root = np.vstack([estimates.uncentred(estimates.root) for estimates in self.estimates])
        return root @ root.T

    def glance(self) -> dict[str, Cell]:
        gain = self.null_deviance - self.deviance
        return {
            "n": self.rows_used.n,
            "n_dropped": self.rows_used.n_dropped,
            "n_cases": self.rows_used.weight,
            "n_classes": len(self.classes),
            "reference": self.class_names[self.reference],
            "log_lik": -self.deviance / 2,
            "aic": self.aic,
            "bic": self.bic,
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
            "deviance_explained": gain / self.null_deviance,
            "statistic": gain,
            "p_value": tails.chi_square(gain, self.df_model),
            "df": self.df_model,
            "converged": self.converged,
        }

    @property
    def aic(self) -> float:
        return self.deviance + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        return self.deviance + math.log(self.rows_used.weight) * self.n_parameters

    def comparison(self) -> Comparison:
        return Comparison(
            kind="multinomial model",
            formula=self.formula,
            response=self.response,
            rows=self.rows_used,
            products=self.design.products,
            df_residual=self.rows_used.n * len(self.estimates) - self.n_parameters,
            deviance=self.deviance,
            aic=self.aic,
            frame=self.frame,
        )

    def term_tests(self, kind: int) -> Columns:
        """The likelihood-ratio test of each term in all the classes at once, for `anova`."""
        frame = self.training_rows("An analysis of deviance")
        if kind == 3 and needs_sum_contrasts(self.design, self.estimates[0]):
            frame = frame.with_design(self.design.with_sum_contrasts())
        likelihood = Multinomial.of(frame, self.totals[self._order], self.rows_used.n)
        with crunching(frame.size * len(self.classes)):
            return class_term_tests(likelihood, kind)

    def log_odds(self, rows: Rows) -> Floats:
        """A row for each of `classes`, with its log odds against the reference."""
        eta = log_odds(rows.x, np.concatenate([e.centred for e in self.estimates]))
        return eta[np.argsort(self._order)] if self.reference else eta

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        first = self.estimates[0]
        strict = first.relations.size and not source.resampled

        def probabilities(rows: Rows) -> Floats:
            values = softmax(self.log_odds(rows))[0]
            if strict:
                values[:, ~estimable(rows, first)] = -1
            return values

        with working("Predicting"):
            values = per_source_row(Recipe(self.design), source, probabilities, len(self.classes))
        if strict:
            warn_if_not_estimable(unknown := values[0] < 0)
            values[:, unknown] = np.nan
        return Predictions.most_probable(values)

    def _page(self) -> Page:
        reference, used = self.class_names[self.reference], self.rows_used
        headers = {"term": "", "estimate": "Estimate", "std_error": "Std. error", "statistic": "z"}
        headers |= {"p_value": "p", "conf_low": "2.5%", "conf_high": "97.5%"}
        parts: list[Part] = [
            Table(
                f"Log odds of {self.class_names[k]} against {reference}",
                estimates.columns(estimates.wald_limits(0.95)),
                headers,
                "The intervals are Wald's." if k == self._order[-1] else "",
            )
            for k, estimates in zip(self._order[1:], self.estimates, strict=True)
        ]
        sizes = zip(self.class_names, self.totals.tolist(), strict=True)
        facts = [
            ("Rows", row_count(used.n, used.n_dropped)),
            ("Classes", ", ".join(f"{name} ({number(total, 6)})" for name, total in sizes)),
            ("Null deviance", number(self.null_deviance, 6)),
            ("Residual deviance", number(self.deviance, 6)),
        ]
        if df := self.df_model:
            gain = self.null_deviance - self.deviance
            test = f"{number(gain)} on {df:,} df, {p_clause(tails.chi_square(gain, df))}"
            facts.append(("Likelihood ratio χ²", test))
        facts.append(("AIC", f"{self.aic:.2f} (BIC {self.bic:.2f})"))
        lead = (
            f"The model of the {len(self.classes)} classes of {self.response} explains "
            f"{percent(max(1 - self.deviance / self.null_deviance, 0))} of the deviance over "
            f"{used.n:,} rows. Each class is compared with {reference}."
        )
        title = "Multinomial logistic regression"
        return Page(title, self.formula, [*parts, Facts("", facts)], self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        from betahat.regression.categorical import class_plots

        if kind == "effects" or (kind is None and self.frame):
            frame = self.training_rows("The plot of effects")
            if (chart := class_plots.probability_chart(self, frame, 16 if kind else 6)).panels:
                return [chart]
        return [class_plots.class_coefficient_chart(self._tidy(), self.design)]
