"""What fitted lm and glm results share: their rows, predictions, residuals and pictures."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Chart
from betahat.core.errors import OptionError
from betahat.core.numbers import row_count
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Page, Table
from betahat.data.opening import Frame, as_frame, frame_beside
from betahat.formula.frame import ModelFrame, per_source_row
from betahat.formula.rows import Rows
from betahat.numeric.families import Family
from betahat.regression.comparison import Comparison, RowsUsed
from betahat.regression.estimates import Estimates
from betahat.regression.reporting import Reporting
from betahat.regression.residuals import Fitted
from betahat.regression.robust import Robust
from betahat.regression.selection import Selection
from betahat.results.supervised import Supervised

if TYPE_CHECKING:
    from betahat.regression.checks.check import Checks


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Regression(Supervised):
    """A model whose mean is a function of X beta. `spreads` standardise the coefficients."""

    family: Family
    estimates: Estimates
    robust: Robust | None
    rows_used: RowsUsed
    deviance: float
    null_deviance: float
    log_lik: float
    spreads: Floats | None
    selection: Selection | None = None

    _plot_kinds: ClassVar[tuple[str, ...]] = ("effects", "residuals", "coefficients", "path")
    _augmented: ClassVar[tuple[str, ...]]

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """The coefficients that were estimated, and the variance or shape if there is one."""

    @abstractmethod
    def refit(self, frame: ModelFrame, call: str) -> "Regression":
        """The same kind of model, with the same options, on another frame."""

    @abstractmethod
    def _classical_term_tests(self, kind: int) -> Columns: ...

    @abstractmethod
    def _summary(self) -> Page: ...

    @property
    def reporting(self) -> Reporting:
        return Reporting(self.robust.kind if self.robust else None, self.spreads is not None)

    @property
    def n(self) -> int:
        return self.rows_used.n

    @property
    def df_residual(self) -> int:
        return self.n - self.estimates.rank

    @property
    def df_model(self) -> int:
        return self.estimates.rank - self.design.intercept

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_lik

    @property
    def bic(self) -> float:
        return float(np.log(self.n)) * self.n_parameters - 2 * self.log_lik

    @property
    def coefficients(self) -> dict[str, float]:
        """The estimates by term, with NaN for an aliased one."""
        return dict(zip(self.estimates.names, self.estimates.coefficients.tolist(), strict=True))

    @property
    def mean_label(self) -> str:
        """What the model predicts, for an axis."""
        return self.response

    def vcov(self) -> Floats:
        """The covariance matrix of the estimates, in the order of `tidy`."""
        return self.estimates.covariance

    def augment(self) -> Frame:
        """The data with fitted values, residuals, leverage and influence for each row.

        Rows that were left out of the fit are kept, with missing values in the new columns.
        """
        return frame_beside(self.training_rows("augment").source, self.row_measures())

    def row_measures(self) -> dict[str, Floats]:
        frame, model, names = self.training_rows("augment"), self.fitted_model, self._augmented

        def measures(rows: Rows) -> Floats:
            residuals = model.on(rows)
            return np.stack([getattr(residuals, name) for name in names])

        with working("Computing residuals"):
            values = per_source_row(frame.recipe, frame.source, measures, len(names))
        return dict(zip(names, values, strict=True))

    def check(self) -> "Checks":
        """Test the model's assumptions, and say what to do about those that fail."""
        from betahat.regression.checks.check import check

        return check(self)

    def path(self) -> Frame:
        """For a model chosen by `step`, a row for the start and one for each step."""
        return as_frame(self._selected().columns, self.library)

    def _selected(self) -> Selection:
        if self.selection is None:
            raise OptionError("Only a model that was chosen by step has a path.")
        return self.selection

    def term_tests(self, kind: int) -> Columns:
        from betahat.regression.term_tests import needs_sum_contrasts, wald_table

        model = self
        with crunching(self.n * self.design.width):
            if kind == 3 and needs_sum_contrasts(self.design, self.estimates):
                frame = self.training_rows("A type III test")
                model = self.refit(frame.with_design(self.design.with_sum_contrasts()), self.call)
            if model.robust:
                return wald_table(model.design, model.estimates, kind)
            return model._classical_term_tests(kind)

    def _comparison(self, kind: str, response: str, deviance: float) -> Comparison:
        return Comparison(
            kind=f"{kind} whose errors are {self.robust.description}" if self.robust else kind,
            formula=self.formula,
            response=response,
            rows=self.rows_used,
            products=self.design.products,
            df_residual=self.df_residual,
            deviance=deviance,
            aic=self.aic,
            dispersion=self.estimates.dispersion if self.family.free_dispersion else None,
            offsets=self.design.offsets,
            frame=self.frame,
            robust=self.estimates if self.robust else None,
        )

    @property
    def has_residuals(self) -> bool:
        """Whether the fit leaves anything over to check."""
        return self.df_residual > 0 and self.deviance > 1e-24 * abs(self.null_deviance)

    @property
    def fitted_model(self) -> Fitted:
        return Fitted(self.family, self.estimates, self.deviance, self.df_residual)

    def _interval_frame(self, limits: Sequence[Floats] | Floats) -> Frame:
        low, high = np.array(limits)
        columns: Columns = {"term": list(self.estimates.names), "conf_low": low, "conf_high": high}
        return as_frame(columns, self.library)

    def _coefficient_columns(self, limits: Sequence[Floats] | Floats) -> Columns:
        columns = self.estimates.columns(limits)
        if self.spreads is None:
            return columns
        return {**columns, "std_estimate": self.estimates.coefficients * self.spreads}

    def coefficient_table(self, note: str) -> Table:
        letter = "z" if np.isinf(self.estimates.df) else "t"
        headers = {
            "term": "",
            "estimate": "Estimate",
            "std_error": "Std. error",
            "statistic": letter,
            "p_value": "p",
            "conf_low": "2.5%",
            "conf_high": "97.5%",
            "std_estimate": "Standardised",
        }
        if self.robust:
            note = f"Standard errors are {self.robust.description}. {note}".strip()
        return Table("Coefficients", self._tidy(), headers, note)

    def rows_fact(self) -> tuple[str, str]:
        return "Rows", row_count(self.n, self.rows_used.n_dropped)

    def _likelihood_figures(self) -> dict[str, Cell]:
        robust = self.robust
        return {
            "log_lik": self.log_lik,
            "aic": self.aic,
            "bic": self.bic,
            "deviance": self.deviance,
            "df_residual": self.df_residual,
            **({"std_errors": robust.kind, "n_clusters": robust.n_clusters} if robust else {}),
        }

    def _page(self) -> Page:
        page = self._summary()
        return replace(page, parts=[*page.parts, self.selection.table]) if self.selection else page

    def _report(self) -> Page:
        page = super()._report()
        if self.frame is None or not self.has_residuals:
            return page
        checks = self.check()
        parts = checks.around(page.parts)
        known = {finding.code for finding in page.findings}
        findings = [*page.findings, *(f for f in checks.findings if f.code not in known)]
        return replace(
            page, parts=parts, findings=findings, lead=f"{page.lead} {checks.conclusion}"
        )

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        from betahat.regression import effect_plots, residual_plots

        if kind == "path":
            return [self._selected().chart]
        if kind == "coefficients" or (kind is None and self.frame is None):
            return [effect_plots.coefficient_chart(self._tidy(), self.design.intercept)]
        frame = self.training_rows(f"The plot of {kind}")
        charts = []
        if kind != "residuals":
            charts.append(effect_plots.effect_chart(self, frame, most=16 if kind else 6))
        if kind != "effects":
            charts.append(residual_plots.residual_chart(frame, self.fitted_model))
        if kind is None and self.selection:
            charts.append(self.selection.chart)
        return [chart for chart in charts if chart.panels] or self._charts("coefficients")
