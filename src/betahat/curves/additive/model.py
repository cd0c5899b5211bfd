"""A fitted generalised additive model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Chart
from betahat.core.errors import FitError, listed
from betahat.core.numbers import number, percent, row_count
from betahat.core.options import require_choice, require_fraction
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.curves.additive.comparing import shapes_of, sum_coded
from betahat.curves.additive.effects import effect_at, effect_chart, grid_of, in_own_units
from betahat.curves.additive.smooths import AdditiveDesign
from betahat.curves.local.predictors import grid_points
from betahat.data.opening import Data, Frame, as_frame
from betahat.data.source import Source
from betahat.formula.specification import PerRow
from betahat.numeric import tails
from betahat.numeric.families import GAUSSIAN
from betahat.regression.comparison import Comparison, RowsUsed, comparable_kind
from betahat.regression.linked import LinkedMean
from betahat.regression.penalised import PenalisedComparison
from betahat.regression.prediction import augmented, new_variance, with_limits
from betahat.regression.residuals import Fitted
from betahat.results.result import NOT_SAVED

if TYPE_CHECKING:
    from betahat.regression.checks.check import Checks

_AUGMENTED = (
    "fitted",
    "linear_predictor",
    "residual",
    "deviance_residual",
    "pearson_residual",
    "leverage",
)
_HEADERS = {
    **{"term": "", "estimate": "Estimate", "std_error": "Std. error", "p_value": "p"},
    **{"conf_low": "2.5%", "conf_high": "97.5%", "ref_df": "Ref. df", "max_edf": "At most"},
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AdditiveModel(LinkedMean):
    """`edf`, `ref_df`, `statistics` and `p_values` have an entry for each smooth.

    `total_edf` has the ordinary terms too, and `charged_edf` is the total for AIC. The covariance
    of the estimates is the Bayesian one.
    """

    design: AdditiveDesign
    method: str
    rows_used: RowsUsed
    log_lik: float
    edf: Floats
    ref_df: Floats
    statistics: Floats
    p_values: Floats
    total_edf: float
    testing_edf: float
    charged_edf: float
    column_means: Floats
    estimated_theta: bool
    converged: bool
    weights: str | None = None
    gram: Floats | None = field(default=None, metadata=NOT_SAVED)

    _plot_kinds: ClassVar[tuple[str, ...]] = ("effects", "residuals")

    @property
    def n(self) -> int:
        return self.rows_used.n

    @property
    def fitted_model(self) -> Fitted:
        return Fitted(self.family, self.estimates, self.deviance, round(self.n - self.total_edf))

    @property
    def effect_label(self) -> str:
        link = self.family.link_name
        return f"Effect on {self.response}" if link == "identity" else f"Effect on the {link} scale"

    def _portable(self) -> Self:
        return replace(self, weights=self.frame.recipe.weights) if self.frame else self

    def confint(self, *, level: float = 0.95) -> Frame:
        """Wald's intervals for the coefficients of the ordinary terms."""
        require_fraction("level", level)
        columns = self._ordinary(level)
        return as_frame({x: columns[x] for x in ("term", "conf_low", "conf_high")}, self.library)

    def predict(
        self,
        new: Data | None = None,
        *,
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
        scale: Literal["response", "link"] = "response",
        weights: PerRow = None,
    ) -> Any:
        """The mean response for each row of `new`, or of the training data, as for `glm`.

        A Gaussian model with the identity link also has `interval="prediction"`, for a single new
        row. As for `lm`, the `weights` of such rows come by default from the fit's own columns.
        """
        source = self.opened(new)
        columns = self.prediction_columns(
            source, interval=interval, level=level, scale=scale, weights=weights
        )
        return self._table_for(source, columns) if interval else columns["estimate"]

    def prediction_columns(
        self,
        source: Source,
        *,
        interval: str | None,
        level: float,
        scale: str = "response",
        weights: PerRow = None,
    ) -> dict[str, Floats]:
        require_choice("interval", interval, (None, "confidence", "prediction"))
        if interval != "prediction" or self.family != GAUSSIAN:
            return super().prediction_columns(source, interval=interval, level=level, scale=scale)
        band = super().prediction_columns(source, interval="confidence", level=level, scale=scale)
        noise = new_variance(
            self.estimates.dispersion, self.design, source, weights, self._portable().weights
        )
        mean, errors = band["estimate"], np.hypot(band["std_error"], np.sqrt(noise))
        return with_limits(mean, errors, level, self.estimates.df)

    def partial_effect(self, term: str, *, points: int | None = None, level: float = 0.95) -> Frame:
        """A smooth such as "s(x)" at so many `points` along each variable, with its band."""
        labels = [smooth.label for smooth in self.design.smooths]
        spelt = {label.replace(" ", ""): label for label in labels}.get(
            str(term).replace(" ", ""), term
        )
        require_choice("term", spelt, labels)
        require_fraction("level", level)
        position = labels.index(spelt)
        variables = self.design.smooths[position].variables
        count = grid_points(points, len(variables))
        grid = grid_of(self, position, count)
        places = {
            text.strip("`"): in_own_units(self, text, x)
            for text, x in zip(variables, grid, strict=True)
        }
        return as_frame(places | effect_at(self, position, grid, level), self.library)

    def augment(self) -> Frame:
        """The data with each row's fitted value, residuals and leverage."""
        frame, fitted = self.training_rows("augment"), self.fitted_model
        return augmented(frame, fitted.on, _AUGMENTED)

    def check(self) -> "Checks":
        """Test whether each smooth's k is large enough, and the smooths can be told apart."""
        from betahat.curves.additive.checks import basis_checks, concurvity_check
        from betahat.regression.checks.check import Checks

        self.training_rows("check")
        if not self.design.smooths or self.gram is None:
            raise FitError("The model has no smooth to check. Fit it with glm, and check that.")
        with working("Checking the model"):
            checks = (*basis_checks(self, range(self.edf.size)), *concurvity_check(self, self.gram))
        problems = (Finding(x.name, x.message, x.remedy) for x in checks if x.verdict == "problem")
        return Checks(
            formula=self.formula,
            checks=checks,
            factors={"term": ()},
            rows={"row": ()},
            n=self.n,
            n_dropped=self.rows_used.n_dropped,
            model=self,
            findings=(*(x for x in self.findings if x.severity == "invalid"), *problems),
            library=self.library,
            call=f"{self.call}.check()",
        )

    def _criterion(self, price: float) -> float:
        return (
            price * (self.charged_edf + (self.family.free_dispersion or self.estimated_theta))
            - 2 * self.log_lik
        )

    def glance(self) -> dict[str, Cell]:
        explained = self.deviance_explained
        left, dispersion = self.n - self.total_edf, self.estimates.dispersion
        figures: dict[str, Cell] = {"n": self.n, "n_dropped": self.rows_used.n_dropped}
        figures |= {"family": self.family.name, "link": self.family.link_name}
        figures |= {"event": self.outcome.label} if self.outcome else {}
        figures |= {"method": self.method, "edf": self.total_edf, "df_residual": left}
        if self.family == GAUSSIAN:
            adjusted = 1 - (1 - explained) * (self.n - self.design.intercept) / (left or math.nan)
            figures |= {"r_squared": explained, "adj_r_squared": adjusted, "sigma": dispersion**0.5}
        figures |= {"theta": self.family.theta} if self.family.name == "negative_binomial" else {}
        return figures | {
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
            "deviance_explained": explained,
            "dispersion": dispersion,
            "log_lik": self.log_lik,
            "aic": self._criterion(2),
            "bic": self._criterion(math.log(self.n)),
            "converged": self.converged,
        }

    def _ordinary(self, level: float = 0.95) -> Columns:
        columns = self.estimates.columns(self.estimates.wald_limits(level))
        return {name: x[: self.design.n_ordinary] for name, x in columns.items()}

    def _smooth(self) -> dict[str, Any]:
        """The statistic is F where the scale is estimated, and otherwise chi-square."""
        shown = (
            self.statistics / np.maximum(self.ref_df, 1)
            if self.family.free_dispersion
            else self.statistics
        )
        labels, widths = (
            [x.label for x in self.design.smooths],
            [x.width for x in self.design.smooths],
        )
        figures = {"edf": self.edf, "max_edf": widths, "ref_df": self.ref_df}
        return {"term": labels, **figures, "statistic": shown, "p_value": self.p_values}

    def _tidy(self) -> Columns:
        ordinary, smooth = self._ordinary(), self._smooth()
        gaps = [math.nan] * self.design.n_ordinary, [math.nan] * self.edf.size
        names = (*ordinary, "edf", "ref_df")
        return {x: [*ordinary.get(x, gaps[0]), *smooth.get(x, gaps[1])] for x in names}

    def comparison(self) -> Comparison:
        family, smooths = self.family, tuple((x.label,) for x in self.design.smooths)
        deviance = -2 * self.log_lik if self.estimated_theta else self.deviance
        plain = Comparison(
            kind="linear model"
            if family == GAUSSIAN
            else comparable_kind(family, self.estimated_theta),
            formula=self.formula,
            response=self.outcome.label if self.outcome else self.response,
            rows=self.rows_used,
            products=(*self.design.products, *smooths),
            df_residual=self.n - self.testing_edf,
            deviance=deviance,
            aic=self._criterion(2),
            dispersion=self.estimates.dispersion if family.free_dispersion else None,
            offsets=self.design.offsets,
            frame=self.frame,
            types=(3,),
        )
        if not smooths:
            return plain
        return PenalisedComparison(**vars(plain), shapes=frozenset(shapes_of(self.design)))

    def term_tests(self, kind: int) -> Columns:
        """Wald's test of each ordinary term, and then those of the smooths."""
        estimates = sum_coded(self)
        tests = [estimates.wald_test(span) for span in self.design.spans]
        free, smooth = self.family.free_dispersion, self._smooth()
        return {
            "term": [label for label, _ in self.design.labelled_spans],
            "df": [*(float(df) for _, df in tests), *self.ref_df],
            "statistic": [*(x / max(df * free, 1) for x, df in tests), *smooth["statistic"]],
            "p_value": [
                *(tails.f_ratio(x / max(df, 1), df, self.estimates.df) for x, df in tests),
                *self.p_values,
            ],
        }

    def _page(self) -> Page:
        figures: Any = self.glance()
        free, smooth = self.family.free_dispersion, self._smooth()
        parts: list[Part] = []
        if self.design.n_ordinary:
            parts.append(
                Table(
                    "Ordinary terms",
                    self._ordinary(),
                    _HEADERS | {"statistic": "t" if free else "z"},
                )
            )
        if self.edf.size:
            note = "An edf of 1 is a straight line. The p-values, for no effect, are approximate."
            parts.append(
                Table("Smooth terms", smooth, _HEADERS | {"statistic": "F" if free else "χ²"}, note)
            )
        facts = [("Rows", row_count(self.n, self.rows_used.n_dropped))]
        facts += [("Event", self.outcome.label)] if self.outcome else []
        facts.append(
            ("Smoothness", f"By {self.method.upper()}, {number(self.total_edf)} edf in all")
        )
        facts.append(("Deviance explained", explained := percent(figures["deviance_explained"])))
        if self.family == GAUSSIAN:
            facts += [
                ("Adjusted R²", number(figures["adj_r_squared"])),
                ("Residual SD", number(figures["sigma"])),
            ]
        elif free:
            facts.append(("Dispersion", number(figures["dispersion"])))
        facts += [("Theta", number(self.family.theta))] if "theta" in figures else []
        facts += [] if math.isnan(self.log_lik) else [("AIC", number(figures["aic"], 6))]
        lead = f"The model explains {explained} of the deviance of {self.response}."
        clear = self.p_values < 0.05
        for shape, own in (
            ("curved", clear & (self.edf >= 2)),
            ("nearly straight", clear & (self.edf < 2)),
        ):
            if own.any():
                names = listed(np.array(smooth["term"])[own])
                lead += f" These smooths are clear and {shape}: {names}."
        title = f"Additive model: {self.family.name} family, {self.family.link_name} link"
        return Page(title, self.formula, [*parts, Facts("", facts)], self.findings, lead)

    def _report(self) -> Page:
        page = super()._report()
        if not (self.frame and self.edf.size):
            return page
        checks, known = self.check(), {finding.message for finding in page.findings}
        findings = [*page.findings, *(x for x in checks.findings if x.message not in known)]
        return replace(
            page, parts=checks.around([*page.parts, *self._charts("residuals")]), findings=findings
        )

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        from betahat.regression import effect_plots, residual_plots

        if kind == "residuals":
            return [
                residual_plots.residual_chart(
                    self.training_rows("The plot of residuals"), self.fitted_model
                )
            ]
        if self.edf.size:
            return [effect_chart(self)]
        return [effect_plots.coefficient_chart(self._ordinary(), self.design.intercept)]
