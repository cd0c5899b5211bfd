"""An additive model that was fitted by backfitting."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Chart
from betahat.core.errors import listed
from betahat.core.numbers import number, percent, row_count
from betahat.core.options import require_choice, require_fraction
from betahat.core.progress import working
from betahat.core.threads import serial_blas
from betahat.core.values import Cell, Columns, Facts, Page, Part, Table
from betahat.curves.backfit import effects
from betahat.curves.backfit.bends import Bend, shifted, total_of
from betahat.curves.backfit.terms import Smooth
from betahat.curves.local.predictors import grid_points
from betahat.data.opening import Frame, as_frame
from betahat.data.source import Source
from betahat.formula.frame import ModelFrame, per_source_row
from betahat.formula.rows import Recipe
from betahat.numeric import tails
from betahat.numeric.families import GAUSSIAN
from betahat.regression.comparison import Comparison, RowsUsed, comparable_kind
from betahat.regression.linked import LinkedMean
from betahat.regression.prediction import (
    augmented,
    without_impossible_means,
)
from betahat.regression.residuals import Fitted

_AUGMENTED = ("fitted", "linear_predictor", "residual", "deviance_residual", "pearson_residual")
_HEADERS = {"term": "", "estimate": "Estimate", "std_error": "Std. error", "p_value": "p"}
_HEADERS |= {"conf_low": "2.5%", "conf_high": "97.5%"}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BackfittedModel(LinkedMean):
    """The design has the linear terms and each smooth's polynomial, and the `bends` are the rest.

    For each smooth, `df` and `gains` have its bend's degrees of freedom and score statistic, and
    `means` those of its polynomial's columns. A smooth that is straight has no bend.
    """

    smooths: tuple[Smooth, ...]
    bends: tuple[Bend, ...]
    df: Floats
    gains: Floats
    means: tuple[Floats, ...]
    rows_used: RowsUsed
    df_residual: float
    log_lik: float
    estimated_theta: bool
    iterations: int
    sweeps: int
    converged: bool

    _plot_kinds: ClassVar[tuple[str, ...]] = ("effects", "residuals", "coefficients")

    @property
    def n(self) -> int:
        return self.rows_used.n

    @property
    def edf(self) -> float:
        return self.estimates.rank + round(float(self.df.sum()), 8)

    def prediction_columns(
        self, source: Source, *, interval: str | None, level: float, scale: str = "response"
    ) -> dict[str, Floats]:
        require_choice("scale", scale, ("response", "link"))
        with np.errstate(all="ignore"):
            linear = super().prediction_columns(
                source, interval=interval, level=level, scale="link"
            )
        work = partial(total_of, self.bends, with_variances=bool(interval))
        with working("Predicting"), serial_blas():
            bends = per_source_row(Recipe(self.design), source, work, 1 + bool(interval))
        eta, link = (
            linear["estimate"] + bends[0],
            (GAUSSIAN if scale == "link" else self.family).link,
        )
        if scale != "link" and not source.resampled:
            eta = without_impossible_means(eta, self.family)
        with np.errstate(all="ignore"):
            if interval is None:
                return {"estimate": link.mean(eta)}
            errors = np.sqrt(linear["std_error"] ** 2 + self.estimates.dispersion * bends[1])
            mean, low, high = link.band(eta, tails.critical(level, self.estimates.df) * errors)
            errors *= np.abs(link.slope(eta, mean))
        return {"estimate": mean, "std_error": errors, "conf_low": low, "conf_high": high}

    def as_glm(self, purpose: str) -> tuple[ModelFrame, Fitted]:
        """The training rows with the bends as an offset, and the model of the linear terms."""
        bends = self.bends
        frame = shifted(self.training_rows(purpose), lambda rows: total_of(bends, rows)[0])
        return frame, Fitted(self.family, self.estimates, self.deviance, round(self.df_residual))

    def augment(self) -> Frame:
        """The data with each row's fitted value and residuals."""
        frame, fitted = self.as_glm("augment")
        return augmented(frame, fitted.on, _AUGMENTED)

    def partial_effect(self, term: str, *, points: int | None = None, level: float = 0.95) -> Frame:
        """A smooth such as "s(x)" at so many `points` along each variable, with its band."""
        labels = [smooth.label for smooth in self.smooths]
        unspaced = {label.replace(" ", ""): label for label in labels}
        require_choice("term", label := unspaced.get(str(term).replace(" ", ""), term), labels)
        require_fraction("level", level)
        variables = self.smooths[position := labels.index(label)].variables
        count = grid_points(points, len(variables))
        axes = (effects.steps_along(self.design, text, count) for text in variables)
        grid = np.array([x.ravel() for x in np.meshgrid(*axes, indexing="ij")])
        places = {text.strip("`"): x for text, x in zip(variables, grid, strict=True)}
        return as_frame(places | effects.effect_at(self, position, grid, level), self.library)

    def _criterion(self, price: float) -> float:
        scale = self.family.free_dispersion or self.estimated_theta
        return price * (self.edf + scale) - 2 * self.log_lik

    def glance(self) -> dict[str, Cell]:
        family, dispersion = self.family, float(self.estimates.dispersion)
        normal = {"r_squared": self.deviance_explained, "sigma": math.sqrt(dispersion)}
        return {
            "n": self.n,
            "n_dropped": self.rows_used.n_dropped,
            "family": family.name,
            "link": family.link_name,
            **({"event": self.outcome.label} if self.outcome else {}),
            "method": "backfit",
            "edf": self.edf,
            "df_residual": self.df_residual,
            **(normal if family == GAUSSIAN else {}),
            **({"theta": family.theta} if family.name == "negative_binomial" else {}),
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
            "deviance_explained": self.deviance_explained,
            "dispersion": dispersion,
            "log_lik": self.log_lik,
            "aic": self._criterion(2),
            "bic": self._criterion(math.log(self.n)),
            "iterations": self.iterations,
            "sweeps": self.sweeps,
            "converged": self.converged,
        }

    def _linear(self) -> Columns:
        return self.estimates.columns(self.estimates.wald_limits(0.95))

    def _nonparametric(self) -> dict[str, Any]:
        """The statistic is F where the dispersion is estimated, and otherwise chi-square."""
        df = np.where(self.df > 0, self.df, np.nan)
        ratios = self.gains / (df * (self.estimates.dispersion or np.nan))
        tests = zip(ratios, df, strict=True)
        return {
            "term": [smooth.label for smooth in self.smooths],
            "edf": self.df.round(8),
            "statistic": ratios if self.family.free_dispersion else ratios * df,
            "p_value": np.array([tails.f_ratio(*test, self.estimates.df) for test in tests]),
        }

    def _tidy(self) -> Columns:
        linear, bends = self._linear(), self._nonparametric()
        above, below = [math.nan] * self.design.width, [math.nan] * self.df.size
        return {x: [*linear.get(x, above), *bends.get(x, below)] for x in (*linear, "edf")}

    def comparison(self) -> Comparison:
        family = self.family
        return Comparison(
            kind="linear model"
            if family == GAUSSIAN
            else comparable_kind(family, self.estimated_theta),
            formula=self.formula,
            response=self.outcome.label if self.outcome else self.response,
            rows=self.rows_used,
            products=(*self.design.products, *((bend.smooth.label,) for bend in self.bends)),
            df_residual=self.df_residual,
            deviance=-2 * self.log_lik if self.estimated_theta else self.deviance,
            aic=self._criterion(2),
            dispersion=self.estimates.dispersion if family.free_dispersion else None,
            offsets=self.design.offsets,
            types=(3,),
        )

    def term_tests(self, kind: int) -> Columns:
        """Wald's test of each linear term, and then the score tests of the bends."""
        tests, bends = (
            [self.estimates.wald_test(x) for x in self.design.spans],
            self._nonparametric(),
        )
        totals, df = np.array(tests, float).T
        ratios = totals / np.maximum(df, 1)
        p_values = [
            tails.f_ratio(*test, self.estimates.df) for test in zip(ratios, df, strict=True)
        ]
        return {
            "term": [*(term.label for term in self.design.terms), *bends["term"]],
            "df": [*df, *bends["edf"]],
            "statistic": [
                *(ratios if self.family.free_dispersion else totals),
                *bends["statistic"],
            ],
            "p_value": [*p_values, *bends["p_value"]],
        }

    def _page(self) -> Page:
        family, free, bends = self.family, self.family.free_dispersion, self._nonparametric()
        note = "A smooth's straight part is here. The standard errors take the curves as known."
        headers = _HEADERS | {"statistic": "t" if free else "z"}
        parts: list[Part] = [
            Table("Linear terms", self._linear(), headers, note * bool(self.bends))
        ]
        if self.smooths:
            note = "Each approximate test asks whether a smooth adds anything to its linear terms."
            headers = _HEADERS | {"statistic": "F" if free else "χ²"}
            parts.append(Table("Nonparametric effects", bends, headers, note))
        effort = f"{self.sweeps:,} sweep{'s' * (self.sweeps > 1)}"
        facts = [
            ("Rows", row_count(self.n, self.rows_used.n_dropped)),
            *([("Event", self.outcome.label)] if self.outcome else []),
            ("Effective df", number(self.edf)),
            ("Residual deviance", f"{number(self.deviance, 6)} on {number(self.df_residual)} df"),
            ("Deviance explained", explained := percent(self.deviance_explained)),
            *[("Dispersion", number(self.estimates.dispersion))] * free,
            *[("Theta", number(family.theta))] * (family.name == "negative_binomial"),
            *[("AIC", f"{self._criterion(2):.2f}")] * (not math.isnan(self.log_lik)),
            ("Backfitting", f"{'converged' if self.converged else 'not converged'} in {effort}"),
        ]
        subject = f"the probability of {self.outcome.label}" if self.outcome else self.response
        lead = f"The model of {subject} explains {explained} of the deviance over {self.n:,} rows."
        if curved := [x for x, p in zip(bends["term"], bends["p_value"], strict=True) if p < 0.05]:
            lead += f" At the 5% level, these add to their linear terms: {listed(curved)}."
        title = f"Additive model by backfitting: {family.name} family, {family.link_name} link"
        return Page(title, self.formula, [*parts, Facts("", facts)], self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        from betahat.regression.effect_plots import coefficient_chart

        if kind == "residuals":
            return [effects.residual_chart(self)]
        if kind == "coefficients" or not self.smooths:
            return [coefficient_chart(self._linear(), self.design.intercept)]
        return [effects.effect_chart(self)]
