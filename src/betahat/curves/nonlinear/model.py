"""The result of nonlinear least squares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from betahat.core.arrays import Bools, Floats
from betahat.core.charts import Chart
from betahat.core.numbers import number, row_count
from betahat.core.options import require_choice, require_fraction
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.curves.nonlinear.box import Box
from betahat.curves.nonlinear.curve import curve_of
from betahat.curves.nonlinear.plots import Traces, curve_chart, traced_chart, traces_of
from betahat.curves.nonlinear.tangent import Tangent
from betahat.data.opening import Data, Frame, as_frame
from betahat.data.source import Source
from betahat.formula.frame import per_source_row
from betahat.formula.rows import Recipe, Rows
from betahat.formula.specification import PerRow
from betahat.numeric import tails
from betahat.numeric.families import GAUSSIAN
from betahat.regression.comparison import Comparison, RowsUsed
from betahat.regression.estimates import Estimates
from betahat.regression.prediction import augmented, new_variance, with_limits
from betahat.results.result import warn
from betahat.results.supervised import Learner, Predictions

Method: TypeAlias = Literal["profile", "wald"]
# Up to this many rows times squared parameters, the summary's intervals are by profiling.
_PROFILED_SIZE = 1_000_000
_AUGMENTED = (
    "fitted",
    "residual",
    "pearson_residual",
    "std_residual",
    "leverage",
    "cooks_distance",
)
_HEADERS = {"term": "", "estimate": "Estimate", "std_error": "Std. error", "statistic": "t"}
_HEADERS |= {"p_value": "p", "conf_low": "2.5%", "conf_high": "97.5%"}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class NonlinearModel(Learner):
    """`expanded` is the right side with named curves written out, and `theta` has the estimates.

    `estimates` is the linear model that touches the curve there. Only the `determined` parameters
    have standard errors. `profile` and `traces` are filled in for a saved model.
    """

    expanded: str
    theta: Floats
    estimates: Estimates
    determined: Bools
    lower: Floats
    upper: Floats
    n_at_bounds: int
    rows_used: RowsUsed
    weights: str | None
    deviance: float
    log_lik: float
    converged: bool
    exact: bool
    n_guesses: int
    profile: Floats | None = None
    traces: Traces | None = None

    _plot_kinds: ClassVar[tuple[str, ...]] = ("curve", "residuals")

    @property
    def n(self) -> int:
        return self.rows_used.n

    @property
    def df_residual(self) -> int:
        return self.n - self.estimates.rank

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self.deviance / (self.df_residual or math.nan))

    @property
    def aic(self) -> float:
        return 2 * (self.estimates.rank + 1) - 2 * self.log_lik

    @property
    def bic(self) -> float:
        return math.log(self.n) * (self.estimates.rank + 1) - 2 * self.log_lik

    @property
    def coefficients(self) -> dict[str, float]:
        """The estimates by name, which can be the start of another fit."""
        return dict(zip(self.estimates.names, self.theta.tolist(), strict=True))

    @property
    def std_errors(self) -> Floats:
        errors = np.hypot.reduce(self.estimates.root, axis=1, initial=0)
        return np.where(self.determined, errors, np.nan)

    def vcov(self) -> Floats:
        """The covariance matrix of the estimates, in the order of `tidy`."""
        known = np.outer(self.determined, self.determined)
        with np.errstate(all="ignore"):
            return np.where(known, self.estimates.root @ self.estimates.root.T, np.nan)

    @property
    def _tangent(self) -> Tangent:
        curve = curve_of(self.expanded, self.estimates.names)
        return Tangent(GAUSSIAN, self.estimates, self.deviance, self.df_residual, curve, self.theta)

    def glance(self) -> dict[str, Cell]:
        return {
            "n": self.n,
            "n_dropped": self.rows_used.n_dropped,
            "sigma": self.sigma,
            "log_lik": self.log_lik,
            "aic": self.aic,
            "bic": self.bic,
            "deviance": self.deviance,
            "df_residual": self.df_residual,
            "interval": self._summary_method,
            "converged": self.converged,
            "n_at_bounds": self.n_at_bounds,
            "n_guesses": self.n_guesses,
        }

    @property
    def _has_profile(self) -> bool:
        return self.converged and not self.exact and self.df_residual > 0

    @property
    def _summary_method(self) -> Method:
        small = (self.n + 2_000) * self.theta.size**2 <= _PROFILED_SIZE
        wanted = self.profile is not None or ((small or self.n_at_bounds) and self.frame)
        return "profile" if wanted and self._has_profile else "wald"

    def _profiled(self, level: float) -> Floats:
        from betahat.curves.nonlinear.problem import Training
        from betahat.curves.nonlinear.profile import profile_limits

        frame = self.training_rows("A profile interval at this level")
        with working("Profiling"), crunching(frame.size), np.errstate(all="ignore"):
            problem, box = (
                Training.of(self._tangent.curve, frame).whole,
                Box(self.lower, self.upper),
            )
            return profile_limits(problem, self.theta, box, self.df_residual, level)

    @cached_property
    def _profile(self) -> Floats:
        return self._profiled(0.95) if self.profile is None else self.profile

    def _limits(self, level: float, method: Method) -> Floats:
        require_fraction("level", level)
        require_choice("method", method, ("profile", "wald"))
        if method == "wald" or (self.exact and self.converged):
            reach = tails.critical(level, self.estimates.df) * self.std_errors
            return Box(self.lower, self.upper).clipped(self.theta + np.outer([-1, 1], reach))
        if not self._has_profile:
            return np.full((2, self.theta.size), np.nan)
        return self._profile.copy() if level == 0.95 else self._profiled(level)

    def _tidy(self, level: float = 0.95, method: Method | None = None) -> Columns:
        low, high = self._limits(level, self._summary_method if method is None else method)
        with np.errstate(all="ignore"):
            statistic = self.theta / self.std_errors
        return {
            "term": list(self.estimates.names),
            "estimate": self.theta.copy(),
            "std_error": self.std_errors,
            "statistic": statistic,
            "p_value": tails.two_sided(statistic, self.estimates.df),
            "conf_low": low,
            "conf_high": high,
        }

    def tidy(self, *, level: float = 0.95, method: Method | None = None) -> Frame:
        """A row for each parameter, with its t test against zero and an interval.

        By default the interval is by profiling for a small fit and Wald's for a large one;
        `glance()["interval"]` says which.
        """
        return as_frame(self._tidy(level, method), self.library)

    def confint(self, *, level: float = 0.95, method: Method = "profile") -> Frame:
        """Intervals for the parameters. A limit that the profile never reaches is missing."""
        table = self._tidy(level, method)
        return as_frame({x: table[x] for x in ("term", "conf_low", "conf_high")}, self.library)

    def predict(
        self,
        new: Data | None = None,
        *,
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
        weights: PerRow = None,
    ) -> Any:
        """The curve at each row of `new`, or of the training data.

        The options are those of a linear model's `predict`. Intervals are by the delta method.
        """
        source = self.opened(new)
        columns = self.prediction_columns(source, interval=interval, level=level, weights=weights)
        return self._table_for(source, columns) if interval else columns["estimate"]

    def prediction_columns(
        self,
        source: Source,
        *,
        interval: str | None = None,
        level: float = 0.95,
        weights: PerRow = None,
    ) -> dict[str, Floats]:
        require_choice("interval", interval, (None, "confidence", "prediction"))
        require_fraction("level", level)
        work = self._tangent.mean_and_error if interval else self._tangent.mean

        def marked(rows: Rows) -> Floats:
            # NaN is kept for the rows that lack a value.
            values = np.atleast_2d(work(rows))
            values[0, np.isnan(values[0])] = np.inf
            return values

        with working("Predicting"):
            values = per_source_row(Recipe(self.design), source, marked, 2 if interval else 1)
        if (undefined := np.flatnonzero(np.isinf(values[0]))).size:
            values[:, undefined] = np.nan
            message = (
                f"The curve is undefined or infinite in {undefined.size:,} of these rows (the "
                f"first is row {undefined[0] + 1}), so their predictions are missing."
            )
            warn(Finding("undefined_curve", message, "Predict nearer the data.", "invalid"))
        if interval is None:
            return {"estimate": values[0]}
        mean, errors = values
        if interval == "prediction":
            variance = new_variance(
                self.estimates.dispersion, self.design, source, weights, self.weights
            )
            errors = np.hypot(errors, np.sqrt(variance))
        return with_limits(mean, errors, level, self.estimates.df)

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        return Predictions(self.predict(source))

    @property
    def prediction_notes(self) -> tuple[str, ...]:
        return () if self.converged else ("The fit of this model did not converge.",)

    def augment(self) -> Frame:
        """The data with fitted values and residuals, and the tangent's leverage and influence."""
        frame, tangent = self.training_rows("augment"), self._tangent
        return augmented(frame, tangent.on, _AUGMENTED)

    def comparison(self) -> Comparison:
        return Comparison(
            # Its F tests are those of a linear model, against which it can so be tested.
            kind="linear model",
            formula=self.formula,
            response=self.response,
            rows=self.rows_used,
            # No list of terms can show that one curve is a special case of another.
            products=(),
            offsets=(self.expanded,),
            df_residual=self.df_residual,
            deviance=self.deviance,
            aic=self.aic,
            dispersion=self.sigma**2,
        )

    def _page(self) -> Page:
        table = self._tidy()
        note = ""
        if self.determined.any():
            profiled = self._summary_method == "profile"
            note = "The intervals are by profiling." if profiled else "The intervals are Wald's."
            limits = np.array([table["conf_low"], table["conf_high"]])[:, self.determined]
            if profiled and np.isnan(limits).any():
                note += " A limit that the profile never reaches is missing."
        if (self.lower == self.upper).any():
            note += " A parameter with equal bounds is fixed, and has no standard error."
        search = f"after a search of {self.n_guesses:,} guesses" if self.n_guesses else "no search"
        facts = [
            ("Rows", row_count(self.n, self.rows_used.n_dropped)),
            ("Residual standard error", f"{number(self.sigma)} on {self.df_residual:,} df"),
            ("Converged", f"{'yes' if self.converged else 'NO'} ({search})"),
        ]
        if math.isfinite(self.aic):
            facts.insert(2, ("AIC", f"{self.aic:.2f} (BIC {self.bic:.2f})"))
        if not self.formula.endswith(f"~ {self.expanded}"):
            facts.insert(0, ("Curve", self.expanded))
        lead = (
            f"The curve fits {self.response} over {self.n:,} rows with a residual standard error "
            f"of {number(self.sigma)}."
            if self.converged
            else "The fit did not converge to one answer, so its estimates cannot be relied on."
        )
        title = "Weighted nonlinear regression" if self.weights else "Nonlinear regression"
        parts: list[Part] = [Table("Parameters", table, _HEADERS, note.strip()), Facts("", facts)]
        return Page(title, self.formula, parts, self.findings, lead)

    def _curve_chart(self) -> Chart:
        if self.traces is not None:
            return traced_chart(self.traces, self.response)
        reach = tails.critical(0.95, self.estimates.df)
        return curve_chart(self.training_rows("The plot of the curve"), self._tangent, reach)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        from betahat.regression.residual_plots import residual_chart

        charts = [] if kind == "residuals" else [self._curve_chart()]
        usable = self.frame is not None and self.determined.any() and not self.exact
        if kind == "residuals" or (kind is None and usable):
            charts.append(
                residual_chart(self.training_rows("The plot of residuals"), self._tangent)
            )
        return charts

    def _portable(self) -> Self:
        if self.frame is None:
            return self
        profile = self._profile if self._summary_method == "profile" else None
        return replace(self, profile=profile, traces=traces_of(self._curve_chart()))
