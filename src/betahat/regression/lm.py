"""Linear regression."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Union

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.numbers import number, p_clause, percent
from betahat.core.options import plain_options, require_choice, require_flag, require_fraction
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Facts, Page
from betahat.data.opening import Data, Frame, as_frame
from betahat.data.source import Source
from betahat.formula.frame import ModelFrame, model_frame
from betahat.formula.specification import PerRow
from betahat.formula.variables import Numeric
from betahat.numeric import tails
from betahat.numeric.families import GAUSSIAN, gaussian_log_lik
from betahat.regression.comparison import Comparison, RowsUsed
from betahat.regression.findings import (
    clear_terms,
    coefficient_findings,
    exact_fit,
    require_enough_rows,
)
from betahat.regression.least_squares import Solution, least_squares
from betahat.regression.model import Regression
from betahat.regression.outcome import numeric_response
from betahat.regression.prediction import linear_predictor, new_variance, with_limits
from betahat.regression.reporting import Reporting, spreads
from betahat.regression.robust import robust_kind, with_sandwich
from betahat.results.result import announced, call_text
from betahat.results.supervised import Predictions, Procedure


@plain_options
def lm(
    formula: str,
    data: Data,
    *,
    weights: PerRow = None,
    offset: PerRow = None,
    robust: str | bool | None = None,
    cluster: PerRow = None,
    standardize: bool = False,
) -> Union["LinearModel", Any]:  # jedi cannot follow a union that is all in quotes.
    """Fit a linear model by least squares, as R's `lm` does.

    Rows that lack a value are left out and counted. A term that earlier ones determine is
    reported as aliased.

    Args:
        formula: The model in R's notation, such as "y ~ log(x) + group". With
            `cbind(y1, y2)` on the left, the result holds a model for each response.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        weights: Weights inversely proportional to each row's variance. Like `offset` and
            `cluster`, this is a column's name, an expression of columns, or the values.
        offset: A term whose coefficient is fixed at 1.
        robust: "HC0" to "HC3" for standard errors that allow unequal variances. True is "HC3".
        cluster: Groups within which rows may be correlated, for clustered standard errors.
        standardize: Add the column `std_estimate`: the effect of one standard deviation of each
            column, in standard deviations of the response.

    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + species", bh.datasets.penguins())
    >>> round(fit.glance()["r_squared"], 4)
    0.7826
    """
    require_flag("standardize", standardize)
    reporting = Reporting(robust_kind(robust, cluster, default="HC1"), standardize)
    with working("Fitting the model"):
        frame = model_frame(formula, data, weights=weights, offset=offset, cluster=cluster)
        options = {"weights": weights, "offset": offset, "robust": robust, "cluster": cluster}
        call = call_text("lm", formula, frame.source, **options, standardize=standardize or None)
        frame = numeric_response(frame, GAUSSIAN, several=True)
        require_enough_rows(frame, frame.survey.n)
        with crunching(frame.size):
            if isinstance(frame.response, Numeric) and len(frame.response.low) > 1:
                from betahat.regression.multivariate import fit_multivariate

                fit: Any = fit_multivariate(frame, reporting, call)
            else:
                fit = linear_model(frame, least_squares(frame), 0, reporting, call)
    if isinstance(fit, LinearModel):
        fit = replace(fit, procedure=Procedure.of(lm, formula, **options, standardize=standardize))
    return announced(fit)


def linear_model(
    frame: ModelFrame, solution: Solution, which: int, reporting: Reporting, call: str
) -> "LinearModel":
    """The model of one response of a solution."""
    design, triangle, n = frame.design, solution.triangle, solution.n
    require_enough_rows(frame, n, triangle.kept.size)
    df = n - triangle.kept.size
    effects = solution.effects[:, which]
    squares = float(solution.residual[which, which]) if df else 0.0
    estimates, robust = solution.estimates(design, which), None
    if reporting.sandwich:
        estimates, robust = with_sandwich(frame, GAUSSIAN, estimates, n, reporting.sandwich)
    return LinearModel(
        formula=frame.specification.text,
        response=frame.specification.response,
        design=design,
        family=GAUSSIAN,
        estimates=estimates,
        robust=robust,
        spreads=spreads(frame, n, per_response=True) if reporting.standardize else None,
        rows_used=RowsUsed.of(frame, n, solution.weight, float(solution.totals[which])),
        deviance=squares,
        null_deviance=squares + float(np.square(effects[design.intercept :]).sum()),
        log_lik=gaussian_log_lik(squares, n, solution.log_weights),
        effects=effects,
        weights=frame.recipe.weights,
        frame=frame,
        findings=(
            *frame.findings,
            *coefficient_findings(design, estimates, triangle),
            *exact_fit(squares, float(effects @ effects), df),
            *(robust.findings if robust else ()),
        ),
        library=frame.source.library,
        call=call,
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LinearModel(Regression):
    """`effects` is Q'y: its squares are the sequential sums of squares of the kept columns."""

    effects: Floats
    weights: str | None

    _augmented: ClassVar[tuple[str, ...]] = (
        *("fitted", "residual", "pearson_residual", "std_residual", "student_residual"),
        *("leverage", "cooks_distance"),
    )

    @property
    def n_parameters(self) -> int:
        return self.estimates.rank + 1

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self.estimates.dispersion)

    @property
    def _explained(self) -> float:
        return float(np.square(self.effects[self.design.intercept :]).sum())

    @property
    def r_squared(self) -> float:
        return self._explained / self.null_deviance if self.null_deviance else math.nan

    @property
    def adj_r_squared(self) -> float:
        ratio = (self.n - self.design.intercept) / (self.df_residual or math.nan)
        return 1 - (1 - self.r_squared) * ratio

    def _f_test(self) -> tuple[float, float]:
        """The test of all terms at once. With robust errors it is a Wald test."""
        if not self.df_model:
            return math.nan, math.nan
        if self.robust:
            total = self.estimates.wald_test(range(self.design.intercept, self.design.width))[0]
        else:
            variance = self.estimates.dispersion
            total = self._explained / variance if variance else math.inf
        statistic = total / self.df_model
        return statistic, tails.f_ratio(statistic, self.df_model, self.estimates.df)

    def glance(self) -> dict[str, Cell]:
        statistic, p_value = self._f_test()
        return {
            "n": self.n,
            "n_dropped": self.rows_used.n_dropped,
            "r_squared": self.r_squared,
            "adj_r_squared": self.adj_r_squared,
            "sigma": self.sigma,
            "statistic": statistic,
            "p_value": p_value,
            "df": self.df_model,
            **self._likelihood_figures(),
        }

    def _tidy(self, level: float = 0.95) -> Columns:
        return self._coefficient_columns(self.estimates.wald_limits(level))

    def tidy(self, *, level: float = 0.95) -> Frame:
        """A row for each coefficient, with its t test and its interval at `level`."""
        require_fraction("level", level)
        return as_frame(self._tidy(level), self.library)

    def confint(self, *, level: float = 0.95) -> Frame:
        """Confidence intervals for the coefficients."""
        require_fraction("level", level)
        return self._interval_frame(self.estimates.wald_limits(level))

    def predict(
        self,
        new: Data | None = None,
        *,
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
        weights: PerRow = None,
    ) -> Any:
        """One prediction for each row of `new`, or of the training data.

        Args:
            new: A table with the predictors. A row that lacks one gets a missing prediction.
            interval: "confidence" for the mean, or "prediction" for a single new row. The answer
                is then a table of `estimate`, `std_error`, `conf_low` and `conf_high`.
            level: The coverage of the interval.
            weights: For the prediction interval of a weighted model, the new rows' weights. By
                default they are read from the same columns as in the fit.
        """
        source = self.opened(new)
        columns = self.prediction_columns(source, interval=interval, level=level, weights=weights)
        return self._table_for(source, columns) if interval else columns["estimate"]

    def prediction_columns(
        self, source: Source, *, interval: str | None, level: float, weights: PerRow = None
    ) -> dict[str, Floats]:
        require_choice("interval", interval, (None, "confidence", "prediction"))
        require_fraction("level", level)
        mean, errors = linear_predictor(
            self.design, self.estimates, source, with_errors=interval is not None
        )
        if interval is None:
            return {"estimate": mean}
        if interval == "prediction":
            errors = np.hypot(
                errors,
                np.sqrt(
                    new_variance(
                        self.estimates.dispersion, self.design, source, weights, self.weights
                    )
                ),
            )
        return with_limits(mean, errors, level, self.estimates.df)

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        return Predictions(self.predict(source))

    def refit(self, frame: ModelFrame, call: str) -> "LinearModel":
        return linear_model(frame, least_squares(frame), 0, self.reporting, call)

    def comparison(self) -> Comparison:
        return self._comparison("linear model", self.response, self.deviance)

    def _classical_term_tests(self, kind: int) -> Columns:
        from betahat.regression.submodels import Projection
        from betahat.regression.term_tests import variance_table

        whole = Projection.of(self.estimates, self.effects, self.deviance)
        return variance_table(self.design, whole, self.df_residual, kind)

    def _summary(self) -> Page:
        statistic, p_value = self._f_test()
        facts = [
            self.rows_fact(),
            ("Residual standard error", f"{number(self.sigma)} on {self.df_residual:,} df"),
            ("R²", f"{number(self.r_squared)} (adjusted {number(self.adj_r_squared)})"),
            (
                "Wald F" if self.robust else "F",
                f"{number(statistic)} on {self.df_model:,} and {self.estimates.df:,} df, "
                f"{p_clause(p_value)}",
            ),
            ("AIC", f"{self.aic:.2f} (BIC {self.bic:.2f})"),
        ]
        if not self.df_model:
            del facts[2:4]
        note = "" if self.design.intercept else "With no intercept, R² is measured about zero."
        table = self.coefficient_table(note)
        lead = (
            f"The model accounts for {percent(self.r_squared)} of the variation in "
            f"{self.response} over {self.n:,} rows, and its residual standard error is "
            f"{number(self.sigma)}. {clear_terms(table.columns, self.design)}"
        )
        title = "Weighted linear regression" if self.weights else "Linear regression"
        return Page(title, self.formula, [table, Facts("", facts)], self.findings, lead)
