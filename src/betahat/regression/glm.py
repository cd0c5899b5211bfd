"""Generalised linear models."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import OptionError
from betahat.core.options import plain_options, require_choice, require_flag, require_fraction
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Finding, Page
from betahat.data.opening import Data, Frame, as_frame
from betahat.formula.frame import ModelFrame, model_frame
from betahat.formula.specification import PerRow
from betahat.formula.variables import Numeric
from betahat.numeric import tails
from betahat.numeric.families import Family
from betahat.regression import glm_fitting
from betahat.regression.comparison import Comparison, RowsUsed, comparable_kind
from betahat.regression.estimates import Estimates
from betahat.regression.findings import (
    coefficient_findings,
    require_enough_rows,
)
from betahat.regression.glm_summary import ratios, summary_page
from betahat.regression.irls import Likelihood, maximise
from betahat.regression.linked import LinkedMean
from betahat.regression.model import Regression
from betahat.regression.outcome import Outcome, prepared_response
from betahat.regression.profile import profile_limits
from betahat.regression.reporting import Reporting, spreads
from betahat.regression.robust import robust_kind, with_sandwich
from betahat.regression.theta import maximise_with_theta
from betahat.results.result import announced, call_text
from betahat.results.supervised import Procedure

Method = Literal["profile", "wald"]
# Summaries show profile intervals while (rows + 1,000) x coefficients is at most this.
PROFILED_SIZE = 60_000


@plain_options
def glm(
    formula: str,
    data: Data,
    *,
    family: str = "gaussian",
    link: str | None = None,
    positive: str | float | bool | None = None,
    weights: PerRow = None,
    offset: PerRow = None,
    theta: float | None = None,
    robust: str | bool | None = None,
    cluster: PerRow = None,
    standardize: bool = False,
) -> "GeneralizedLinearModel":
    """Fit a generalised linear model by maximum likelihood, as R's `glm` and `glm.nb` do.

    The method is iteratively reweighted least squares (Nelder and Wedderburn, 1972) with step
    halving. Separation is detected, and the term that causes it is named.

    Args:
        formula: The model in R's notation. A binomial response has two values of any coding, or
            is a share with the trials as `weights`, or is `cbind(successes, failures)`.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        family: "gaussian", "binomial", "poisson", "gamma", "inverse_gaussian", "quasibinomial",
            "quasipoisson" or "negative_binomial".
        link: By default the family's canonical link, or "log" for the negative binomial.
        positive: The value of a two-valued response that is the event. By default the later one.
        weights: Prior weights. Like `offset` and `cluster`, this is a column's name, an
            expression of columns, or the values.
        offset: A term whose coefficient is fixed at 1, such as "log(exposure)".
        theta: The negative binomial's shape, if it is known. By default it is estimated.
        robust: "HC0" to "HC3" for sandwich standard errors. True is "HC3".
        cluster: Groups within which rows may be correlated, for clustered standard errors.
        standardize: Add the column `std_estimate`: the effect of one standard deviation of each
            column, on the scale of the link.

    >>> import betahat as bh
    >>> fit = bh.glm("sex ~ body_mass_g + species", bh.datasets.penguins(), family="binomial")
    >>> fit.glance()["event"], round(fit.glance()["deviance"], 2)
    ('sex = male', 212.09)
    """
    chosen = glm_fitting.chosen_family(family, link, theta, positive)
    require_flag("standardize", standardize)
    reporting = Reporting(robust_kind(robust, cluster, default="HC0"), standardize)
    with working("Fitting the model"):
        frame = model_frame(formula, data, weights=weights, offset=offset, cluster=cluster)
        options = {"family": family, "link": link, "positive": positive, "weights": weights}
        options |= {"offset": offset, "theta": theta, "robust": robust, "cluster": cluster}
        call = call_text("glm", formula, frame.source, **options, standardize=standardize or None)
        with crunching(frame.size):
            fit = _fit(*prepared_response(frame, chosen, positive), chosen, reporting, call)
    procedure = Procedure.of(glm, formula, **options, standardize=standardize)
    return announced(replace(fit, procedure=procedure))


def _counts_cases(frame: ModelFrame, family: Family, outcome: Outcome | None) -> bool:
    """Whether the weights can only be frequencies: one yes or no has no precision to weight."""
    weights = frame.survey.variables.get(frame.recipe.weights or "")
    suits = bool(outcome and outcome.classes) or family.name == "negative_binomial"
    return (
        suits
        and not family.quasi
        and isinstance(weights, Numeric)
        and weights.low[0] >= 1 < weights.high[0]
    )


def _fit(
    frame: ModelFrame,
    outcome: Outcome | None,
    family: Family,
    reporting: Reporting,
    call: str,
) -> "GeneralizedLinearModel":
    """A negative binomial family with an infinite theta has it estimated."""
    free_theta = family.infinite_theta
    summary = glm_fitting.summarise_response(frame, family)
    design, n = frame.design, summary.n
    require_enough_rows(frame, n)
    likelihood = Likelihood(frame, family, summary.moments.mean, n)
    theta_error = None
    if free_theta:
        likelihood, optimum, theta_error = maximise_with_theta(likelihood)
    else:
        optimum = maximise(likelihood)
    family, triangle, sums = likelihood.family, optimum.triangle, optimum.sums
    require_enough_rows(frame, n, triangle.kept.size)
    dispersion, df = 1.0, math.inf
    if family.free_dispersion:
        dispersion = sums.pearson / ((df := n - triangle.kept.size) or math.nan)
    estimates = Estimates.of(design, optimum.beta, triangle, sums.gram, sums.weight, dispersion, df)
    findings = [
        *frame.findings,
        *glm_fitting.fit_findings(likelihood, summary, optimum, n - triangle.kept.size),
    ]
    if free_theta and math.isinf(family.theta):
        message = "The counts vary no more than a Poisson model allows, so theta is infinite."
        findings.append(Finding("theta_infinite", message, "Use the poisson family.", "note"))
    if _counts_cases(frame, family, outcome):
        message = (
            f"The weights are read as numbers of cases, {summary.weight:,.0f} in all, but BIC, "
            f"robust errors and the degrees of freedom count the {n:,} rows, as in R."
        )
        remedy = "For those figures, use a table with one row for each case."
        findings.append(
            Finding("case_weights", message, remedy, "caution" if reporting.sandwich else "note")
        )
    robust = None
    if kind := reporting.sandwich:
        estimates, robust = with_sandwich(frame, family, replace(estimates, df=math.inf), n, kind)
        findings = [f for f in findings if f.code not in ("overdispersion", "fractional_counts")]
        findings += robust.findings
    noticed = coefficient_findings(design, estimates, triangle)
    findings += (f for f in noticed if optimum.direction is None or f.code != "nearly_aliased")
    return GeneralizedLinearModel(
        formula=frame.specification.text,
        response=frame.specification.response,
        design=design,
        family=family,
        estimates=estimates,
        robust=robust,
        spreads=spreads(frame, n, per_response=False) if reporting.standardize else None,
        rows_used=RowsUsed.of(frame, n, summary.weight, summary.weight * summary.moments.mean),
        deviance=max(sums.deviance, 0.0),
        null_deviance=glm_fitting.null_deviance(likelihood),
        log_lik=glm_fitting.log_likelihood(likelihood, summary, sums.deviance),
        pearson=sums.pearson,
        mean=summary.moments.mean,
        outcome=outcome,
        classes=outcome.classes if outcome else (),
        event=outcome.event if outcome else 1,
        theta_error=theta_error,
        iterations=optimum.iterations,
        converged=optimum.converged,
        frame=frame,
        findings=tuple(findings),
        library=frame.source.library,
        call=call,
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GeneralizedLinearModel(LinkedMean, Regression):
    """`theta_error` is None unless theta was estimated. `profile` is kept for a saved model."""

    pearson: float
    mean: float
    theta_error: float | None
    iterations: int
    converged: bool
    profile: Floats | None = None

    _augmented: ClassVar[tuple[str, ...]] = (
        *("fitted", "linear_predictor", "residual", "deviance_residual", "pearson_residual"),
        *("working_residual", "quantile_residual", "std_residual", "student_residual"),
        *("leverage", "cooks_distance"),
    )

    @property
    def n_parameters(self) -> int:
        return self.estimates.rank + (self.family.free_dispersion or self.theta_error is not None)

    def likelihood(self, purpose: str) -> Likelihood:
        return Likelihood(self.training_rows(purpose), self.family, self.mean, self.n)

    @property
    def summary_method(self) -> Method:
        small = (self.n + 1_000) * self.estimates.rank <= PROFILED_SIZE
        regular = self.converged and not self.robust
        return (
            "profile" if self.profile is not None or (small and regular and self.frame) else "wald"
        )

    def _profile(self, level: float) -> Floats:
        with working("Profiling the likelihood"):
            likelihood = self.likelihood("A profile interval at this level")
            with crunching(likelihood.frame.size):
                return profile_limits(likelihood, self.estimates, self.deviance, level)

    @cached_property
    def _usual_profile(self) -> Floats:
        return self._profile(0.95) if self.profile is None else self.profile

    def _portable(self) -> Self:
        return (
            replace(self, profile=self._usual_profile) if self.summary_method == "profile" else self
        )

    def _limits(self, level: float, method: Method) -> Floats:
        require_fraction("level", level)
        require_choice("method", method, ("profile", "wald"))
        if method == "wald":
            return np.array(self.estimates.wald_limits(level))
        if self.robust:
            raise OptionError(
                'A profile interval ignores robust standard errors. Use method="wald".'
            )
        return self._usual_profile if level == 0.95 else self._profile(level)

    def _tidy(self, level: float = 0.95, method: Method | None = None) -> Columns:
        method = self.summary_method if method is None else method
        return self._coefficient_columns(self._limits(level, method))

    def tidy(
        self, *, level: float = 0.95, method: Method | None = None, exponentiate: bool = False
    ) -> Frame:
        """A row for each coefficient, with its Wald test and an interval.

        By default the interval is by profile likelihood for a small fit and Wald's for a large
        one; `glance()["interval"]` says which. `exponentiate` turns the estimate and the limits
        into odds ratios (logit link) or ratios of means (log link).
        """
        require_flag("exponentiate", exponentiate)
        columns = self._tidy(level, method)
        return as_frame({**columns, **ratios(columns)} if exponentiate else columns, self.library)

    def odds_ratios(self, *, level: float = 0.95, method: Method | None = None) -> Frame:
        """`tidy` with the estimates and limits as odds ratios."""
        if self.family.link_name != "logit":
            raise OptionError(
                f"Odds ratios need the logit link, and this model has the {self.family.link_name} "
                "link. For the log link, tidy(exponentiate=True) gives ratios of means."
            )
        return self.tidy(level=level, method=method, exponentiate=True)

    def confint(self, *, level: float = 0.95, method: Method | None = None) -> Frame:
        """Intervals for the coefficients: by profile likelihood, or Wald's if errors are robust."""
        usual: Method = "wald" if self.robust else "profile"
        return self._interval_frame(self._limits(level, usual if method is None else method))

    def overall_test(self) -> tuple[str, float, float]:
        """The name, statistic and p-value of the test of all terms at once."""
        df, gain = self.df_model, self.null_deviance - self.deviance
        if self.robust:
            gain = self.estimates.wald_test(range(self.design.intercept, self.design.width))[0]
            return "Wald χ²", gain, tails.chi_square(gain, df)
        if not self.family.free_dispersion:
            return "Likelihood ratio χ²", gain, tails.chi_square(gain, df)
        statistic = gain / ((df * self.estimates.dispersion) or math.nan)
        return "F", statistic, tails.f_ratio(statistic, df, self.df_residual)

    @property
    def df_null(self) -> int:
        return self.n - self.design.intercept

    def glance(self) -> dict[str, Cell]:
        _, statistic, p_value = self.overall_test()
        shape = {"theta": self.family.theta, "theta_std_error": self.theta_error}
        return {
            "n": self.n,
            "n_dropped": self.rows_used.n_dropped,
            "family": self.family.name,
            "link": self.family.link_name,
            **({"event": self.outcome.label} if self.outcome else {}),
            **self._likelihood_figures(),
            "null_deviance": self.null_deviance,
            "df_null": self.df_null,
            "deviance_explained": self.deviance_explained,
            "dispersion": self.estimates.dispersion,
            **(shape if self.family.name == "negative_binomial" else {}),
            "statistic": statistic,
            "p_value": p_value,
            "df": self.df_model,
            "interval": self.summary_method,
            "converged": self.converged,
        }

    def prepared(self, frame: ModelFrame) -> tuple[ModelFrame, Outcome | None]:
        """Another frame with its response coded as this model's is."""
        positive = self.classes[self.event] if self.classes else None
        return prepared_response(
            replace(frame, recipe=replace(frame.recipe, recode=None)), self.family, positive
        )

    def refit(self, frame: ModelFrame, call: str) -> "GeneralizedLinearModel":
        family = self.family if self.theta_error is None else replace(self.family, theta=math.inf)
        return _fit(*self.prepared(frame), family, self.reporting, call)

    def comparison(self) -> Comparison:
        kind = comparable_kind(self.family, self.theta_error is not None)
        # Deviances under different thetas are on different scales.
        deviance = self.deviance if self.theta_error is None else -2 * self.log_lik
        return self._comparison(
            kind, self.outcome.label if self.outcome else self.response, deviance
        )

    def _classical_term_tests(self, kind: int) -> Columns:
        from betahat.regression.term_tests import deviance_table

        return deviance_table(self, kind)

    def _summary(self) -> Page:
        return summary_page(self)
