"""The result of loess."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.charts import Chart
from betahat.core.errors import OptionError
from betahat.core.numbers import number, percent, row_count
from betahat.core.options import require_choice, require_fraction
from betahat.core.progress import working
from betahat.core.threads import crunching, serial_blas
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.curves.local.predictors import as_written
from betahat.curves.local.smoother import Smoother
from betahat.curves.local.statistics import Statistics, statistics_of
from betahat.data.opening import Data, Frame, as_frame, frame_beside
from betahat.data.source import Source
from betahat.formula.frame import per_source_row
from betahat.formula.rows import Recipe
from betahat.formula.specification import PerRow
from betahat.regression.prediction import new_variance, with_limits
from betahat.results.result import NOT_SAVED, warn
from betahat.results.supervised import Learner, Predictions


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LocalRegression(Learner):
    """The model is its training rows, so a saved file holds them.

    Attributes:
        scales: What each predictor is divided by in the smoother.
        weights: The variable that holds the weights, if any.
        tried: If the span was chosen, a row each for the spans, their edf and their errors.
        summary: The statistics, if they have been computed.
        index: Where each of the smoother's rows is in the data.
    """

    smoother: Smoother
    scales: Floats
    weights: str | None
    tried: Floats | None
    extrapolates: bool
    n_dropped: int
    summary: Statistics | None = None
    index: Ints | None = field(default=None, metadata=NOT_SAVED)

    _plot_kinds: ClassVar[tuple[str, ...]] = ("curve", "residuals", "span")

    @property
    def n(self) -> int:
        return int(self.smoother.y.size)

    @property
    def robust(self) -> bool:
        return self.smoother.robustness is not None

    @cached_property
    def _plain(self) -> Smoother:
        return replace(self.smoother, robustness=None) if self.robust else self.smoother

    @cached_property
    def statistics(self) -> Statistics:
        with working("Computing the degrees of freedom"), serial_blas():
            return self.summary or statistics_of(self.smoother, self._plain)

    def _portable(self) -> Self:
        return replace(self, summary=self.statistics)

    def standard_errors(self, points: Floats) -> Floats:
        """Of the surface, at points in the smoother's units."""
        # As in R, the robustness weights count here only for a direct surface.
        smoother = self.smoother if self.smoother.cells is None else self._plain
        variances = np.maximum(smoother.measure(points, "variance")[0], 0)
        return np.asarray(self.statistics.sigma * np.sqrt(variances))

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
            new: A table with the predictors. A row that lacks one gets a missing prediction. So,
                with a warning, does a row outside the training range, unless the surface is direct.
            interval: "confidence" for the mean, or "prediction" for a single new row. The answer
                is then a table of `estimate`, `std_error`, `conf_low` and `conf_high`.
            level: The coverage of the interval.
            weights: For the prediction interval of a weighted model, the new rows' weights. By
                default they are read from the same columns as in the fit.
        """
        source = self.opened(new)
        columns = self.prediction_columns(source, interval=interval, level=level, weights=weights)
        return self._table_for(source, columns) if interval else columns["estimate"]

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        return Predictions(self.prediction_columns(source)["estimate"])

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
        mean, errors = np.full((2, source.n_rows), np.nan)
        with working("Predicting"), serial_blas(), crunching(source.n_rows):
            rows, points = self._points(source)
            mean[rows] = self.smoother.measure(points, "value")[0]
            if interval is None:
                return {"estimate": mean.copy()}
            errors[rows] = self.standard_errors(points)
        if interval == "prediction":
            noise = new_variance(
                self.statistics.sigma**2, self.design, source, weights, self.weights
            )
            errors = np.hypot(errors, np.sqrt(noise))
        return with_limits(mean, errors, level, self.statistics.df)

    @cached_property
    def ranges(self) -> Floats:
        """The least and the greatest value of each predictor, in the smoother's units."""
        return np.array([self.smoother.x.min(axis=1), self.smoother.x.max(axis=1)])

    def _points(self, source: Source) -> tuple[Ints | slice, Floats]:
        """The rows that can be predicted, and their predictors in the smoother's units."""
        names = list(self.design.variables)
        points = per_source_row(
            Recipe(self.design),
            source,
            lambda r: np.array([r.values[x] for x in names]),
            len(names),
        )
        with np.errstate(over="ignore"):
            points /= self.scales[:, None]
        # A held-out row needs some prediction, even if it was the most extreme of the data.
        reach = 1e100 if self.extrapolates or source.resampled else 0
        beyond = (points < self.ranges[0, :, None] - reach) | (
            points > self.ranges[1, :, None] + reach
        )
        outside = beyond.any(axis=0)
        if (rows := np.flatnonzero(outside)).size:
            j = int(beyond[:, rows[0]].argmax())
            figures = np.append(self.ranges[:, j], points[j, rows[0]]) * self.scales[j]
            low, high, value = (as_written(self.design, names[j], x) for x in figures)
            message = (
                f"{rows.size:,} of these rows lie outside the range of the training data, so their "
                f"predictions are missing. In row {rows[0] + 1}, {names[j]} is {value}, and its "
                f"range is {low} to {high}."
            )
            remedy = "Correct the value." if reach else 'To extrapolate, fit with surface="direct".'
            warn(Finding("outside_range", message, remedy, "invalid"))
        if (unusable := outside | np.isnan(points[0])).any():
            return np.flatnonzero(~unusable), points[:, ~unusable]
        return slice(None), points

    def augment(self) -> Frame:
        """The data with each row's `fitted` value, its `std_error`, `residual` and `leverage`.

        A robust fit adds `robust_weight`. Rows that were left out have missing values.
        """
        source, smoother = self.training_rows("augment").source, self.smoother
        with working("Computing residuals"), serial_blas():
            measures = {
                "fitted": smoother.fitted,
                "std_error": self.standard_errors(smoother.x),
                "residual": smoother.y - smoother.fitted,
                "leverage": smoother.leverages,
            }
        if smoother.robustness is not None:
            measures["robust_weight"] = smoother.robustness
        table = np.full((len(measures), source.n_rows), np.nan)
        table[:, self.index] = list(measures.values())
        return frame_beside(source, dict(zip(measures, table, strict=True)))

    def spans(self) -> Frame:
        """For a span that was chosen, each one's `edf` and its leave-one-out error."""
        return as_frame(self.span_columns(), self.library)

    @property
    def _error_name(self) -> str:
        return "cv_mae" if self.robust else "cv_rmse"

    def span_columns(self) -> dict[str, Floats]:
        if self.tried is None:
            raise OptionError(
                'This span was given, not chosen. Fit with span="cv" to compare some.'
            )
        return dict(zip(("span", "edf", self._error_name), self.tried.copy(), strict=True))

    def glance(self) -> dict[str, Cell]:
        smoother, statistics = self.smoother, self.statistics
        figures: dict[str, Cell] = {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "span": smoother.span,
            "degree": smoother.degree,
            "family": "symmetric" if self.robust else "gaussian",
            "surface": "interpolate" if smoother.cells else "direct",
            "edf": statistics.edf,
            "enp": statistics.enp,
            "sigma": statistics.sigma,
            "df_residual": statistics.df,
            "training_r_squared": statistics.r_squared,
        }
        if self.tried is not None:
            figures[self._error_name] = float(np.fmin.reduce(self.tried[2]))
        return figures

    def _tidy(self) -> Columns:
        low, high = self.ranges * self.scales
        # Only the ratios of the scales matter, so equal ones are no scaling at all.
        scales = self.scales.copy() if np.ptp(self.scales) else np.ones(self.scales.size)
        return {"term": list(self.design.variables), "min": low, "max": high, "scale": scales}

    def _page(self) -> Page:
        smoother, statistics = self.smoother, self.statistics
        span = f"{number(smoother.span)} ({smoother.neighbourhoods.size:,} rows in a neighbourhood)"
        facts = [
            ("Rows", row_count(self.n, self.n_dropped)),
            ("Span", span),
            ("Local fits", ("constant", "linear", "quadratic")[smoother.degree]),
            ("Surface", "interpolated" if smoother.cells else "direct"),
            ("Effective df", f"{number(statistics.edf)} ({number(statistics.enp)} parameters)"),
            (
                "Residual standard error",
                f"{number(statistics.sigma)} on {number(statistics.df)} df",
            ),
            ("R² on the training rows", number(statistics.r_squared)),
        ]
        if smoother.robustness is not None:
            rejected = np.count_nonzero(smoother.robustness == 0)
            facts.append(("Outliers with no weight", f"{rejected:,}"))
        if self.tried is not None:
            error = f"{'MAE' if self.robust else 'RMSE'} {number(np.fmin.reduce(self.tried[2]))}"
            chosen = f"leave-one-out {error}, the least of {self.tried.shape[1]} spans"
            facts.insert(2, ("Chosen by", chosen))
        headers = {"term": "", "min": "From", "max": "To", "scale": "Divided by"}
        shown = {name: x for name, x in self._tidy().items() if name != "scale" or len(x) > 1}
        if self.design.dates:
            for end, values in zip(("min", "max"), self.ranges * self.scales, strict=True):
                pairs = zip(self.design.variables, values, strict=True)
                shown[end] = [as_written(self.design, *pair) for pair in pairs]
        note = "" if self.extrapolates else "There are no predictions outside this range."
        parts: list[Part] = [Facts("", facts), Table("Predictors", shown, headers, note)]
        lead = (
            f"With {number(statistics.edf, 3)} effective degrees of freedom, the smooth accounts "
            f"for {percent(statistics.r_squared)} of the variation in {self.response} over its "
            f"{self.n:,} training rows."
        )
        title = "Robust local regression (loess)" if self.robust else "Local regression (loess)"
        return Page(title, self.formula, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        from betahat.curves.local import plots

        makers = {
            "curve": plots.curve_chart,
            "residuals": plots.residual_chart,
            "span": plots.span_chart,
        }
        usual = ["curve", "residuals", *["span"] * (self.tried is not None)]
        with serial_blas():
            return [makers[name](self) for name in ([kind] if kind else usual)]
