"""Residuals of every kind, leverage and influence, as R defines them for lm and glm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from betahat.core.arrays import Floats
from betahat.formula.rows import Rows
from betahat.numeric.families import GAUSSIAN, Family
from betahat.numeric.hashing import scrambled
from betahat.regression.estimates import Estimates
from betahat.regression.irls import working_values


@dataclass(frozen=True)
class Fitted:
    """What is needed of a model to judge its rows. It holds no data."""

    family: Family
    estimates: Estimates
    deviance: float
    df_residual: int

    def on(self, rows: Rows) -> "Residuals":
        return Residuals(self, rows)


@dataclass(frozen=True)
class Residuals:
    """Values for each of some training rows, each computed when it is first asked for."""

    model: Fitted
    rows: Rows

    @cached_property
    def linear_predictor(self) -> Floats:
        return self.rows.predictor(self.model.estimates.centred)

    @cached_property
    def fitted(self) -> Floats:
        return self.model.family.link.mean(self.linear_predictor)

    @cached_property
    def residual(self) -> Floats:
        return np.asarray(self.rows.y - self.fitted)

    @cached_property
    def _working(self) -> tuple[Floats | None, Floats]:
        if self.model.family == GAUSSIAN:
            return self.rows.weights, self.residual
        return working_values(self.rows, self.model.family, self.linear_predictor, self.fitted)

    @property
    def working_weight(self) -> Floats | None:
        return self._working[0]

    @property
    def working_residual(self) -> Floats:
        return self._working[1]

    def _weighted(self, values: Floats) -> Floats:
        return values if self.rows.weights is None else values * np.sqrt(self.rows.weights)

    @cached_property
    def pearson_residual(self) -> Floats:
        if self.model.family.kind == "gaussian":
            return self._weighted(self.residual)
        return self._weighted(self.residual / np.sqrt(self.model.family.variance(self.fitted)))

    @cached_property
    def deviance_residual(self) -> Floats:
        if self.model.family.kind == "gaussian":
            return self.pearson_residual
        deviances = np.maximum(
            self.model.family.deviances(self.rows.y, self.fitted, self.linear_predictor), 0
        )
        return self._weighted(np.copysign(np.sqrt(deviances), self.residual))

    @cached_property
    def leverage(self) -> Floats:
        norms = self.rows.x.squared_norms(self.model.estimates.leverage_form)
        return np.minimum(norms if self.working_weight is None else norms * self.working_weight, 1)

    @cached_property
    def _room(self) -> Floats:
        """1 - leverage, or NaN for a row that has no weight or that the fit must pass through."""
        room = 1 - self.leverage
        room[room < 1e-10] = np.nan
        if self.rows.weights is not None:
            room[self.rows.weights == 0] = np.nan
        return room

    @property
    def _dispersion(self) -> float:
        return self.model.estimates.dispersion or np.nan

    @cached_property
    def std_residual(self) -> Floats:
        return np.asarray(self.deviance_residual / np.sqrt(self._dispersion * self._room))

    @cached_property
    def std_pearson_residual(self) -> Floats:
        return np.asarray(self.pearson_residual / np.sqrt(self._dispersion * self._room))

    @cached_property
    def deletion_residual(self) -> Floats:
        """The root of the fall in deviance if the row is left out; for a glm, after Williams."""
        squares = self.deviance_residual**2 + self.leverage * self.pearson_residual**2 / self._room
        return np.asarray(np.copysign(np.sqrt(squares), self.residual))

    @cached_property
    def student_residual(self) -> Floats:
        """Scaled by a dispersion that leaves the row out, where there is one to estimate."""
        if not self.model.family.free_dispersion:
            return self.deletion_residual
        left = np.maximum(self.model.deviance - self.deviance_residual**2 / self._room, 0)
        df = self.model.df_residual - 1
        with np.errstate(all="ignore"):
            return np.asarray(self.deletion_residual * np.sqrt((df if df > 0 else np.nan) / left))

    @cached_property
    def cooks_distance(self) -> Floats:
        odds = self.leverage / self._room
        return np.asarray(
            self.std_pearson_residual**2 * odds / (self.model.estimates.rank or np.nan)
        )

    @cached_property
    def quantile_residual(self) -> Floats:
        """Normal if the model is right, whatever the family (Dunn and Smyth, 1996).

        A discrete value is spread over its step by a fixed function of the row's number.
        """
        family, rows = self.model.family, self.rows
        if family.quasi:
            return np.full(rows.x.size, np.nan)
        weights = rows.counted_weights
        y = np.round(rows.y * weights, 8) if family.kind == "binomial" else rows.y
        with np.errstate(all="ignore"):
            below = family.probability_below(y, self.fitted, weights, self._dispersion)
            if not family.free_dispersion:
                before = family.probability_below(y - 1, self.fitted, weights, 1.0)
                below = before + (below - before) * (scrambled(rows.index) / 2.0**64)
        return np.where(weights > 0, special.ndtri(np.clip(below, 1e-16, 1 - 1e-16)), np.nan)
