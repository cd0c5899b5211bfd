"""What fitted lm and glm results share: their rows, predictions, residuals and pictures."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Chart
from betahat.core.errors import FitError
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Table
from betahat.data.opening import Data, Frame, as_frame, frame_beside, open_source
from betahat.data.source import Source
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame, per_source_row
from betahat.formula.rows import Rows
from betahat.numeric.families import Family
from betahat.regression.comparison import RowsUsed
from betahat.regression.estimates import Estimates
from betahat.regression.residuals import Fitted
from betahat.regression.robust import Robust
from betahat.results.result import NOT_SAVED, Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Regression(Result):
    """A model whose mean is a function of X beta."""

    formula: str
    response: str
    design: Design
    family: Family
    estimates: Estimates
    robust: Robust | None
    rows_used: RowsUsed
    deviance: float
    null_deviance: float
    log_lik: float
    frame: ModelFrame | None = field(default=None, metadata=NOT_SAVED)

    _plot_kinds: ClassVar[tuple[str, ...]] = ("effects", "residuals", "coefficients")
    _augmented: ClassVar[tuple[str, ...]]

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """The coefficients that were estimated, and the variance or shape if there is one."""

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
        frame, model, names = self.training_rows("augment"), self.fitted_model, self._augmented

        def measures(rows: Rows) -> Floats:
            residuals = model.on(rows)
            return np.stack([getattr(residuals, name) for name in names])

        with working("Computing residuals"):
            values = per_source_row(frame.recipe, frame.source, measures, len(names))
            return frame_beside(frame.source, dict(zip(names, values, strict=True)))

    def training_rows(self, purpose: str) -> ModelFrame:
        if self.frame is None:
            raise FitError(
                f"{purpose} needs the rows that the model was fitted to, and a saved model leaves "
                "them out. Fit the model again on the data."
            )
        return self.frame

    @property
    def fitted_model(self) -> Fitted:
        return Fitted(self.family, self.estimates, self.deviance, self.df_residual)

    def _source(self) -> Source | None:
        return self.frame.source if self.frame else None

    def _new_rows(self, new: Data | None) -> Source:
        return (
            self.training_rows("predict without new data").source
            if new is None
            else open_source(new)
        )

    def _interval_frame(self, limits: Sequence[Floats] | Floats) -> Frame:
        low, high = np.array(limits)
        columns: Columns = {"term": list(self.estimates.names), "conf_low": low, "conf_high": high}
        return as_frame(columns, self.library)

    def _coefficient_table(self, note: str) -> Table:
        letter = "z" if np.isinf(self.estimates.df) else "t"
        headers = {
            "term": "",
            "estimate": "Estimate",
            "std_error": "Std. error",
            "statistic": letter,
            "p_value": "p",
            "conf_low": "2.5%",
            "conf_high": "97.5%",
        }
        if self.robust:
            note = f"Standard errors are {self.robust.description}. {note}".strip()
        return Table("Coefficients", self._tidy(), headers, note)

    def _rows_fact(self) -> tuple[str, str]:
        dropped = self.rows_used.n_dropped
        return "Rows", f"{self.n:,} used, {dropped:,} left out" if dropped else f"{self.n:,}"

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

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        from betahat.regression import effect_plots, residual_plots

        if kind == "coefficients" or (kind is None and self.frame is None):
            return [effect_plots.coefficient_chart(self._tidy(), self.design.intercept)]
        frame = self.training_rows(f"The plot of {kind}")
        charts = []
        if kind != "residuals":
            charts.append(effect_plots.effect_chart(self, frame, most=16 if kind else 6))
        if kind != "effects":
            charts.append(residual_plots.residual_chart(frame, self.fitted_model))
        return [chart for chart in charts if chart.panels] or self._charts("coefficients")
