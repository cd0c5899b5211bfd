"""A fitted projection pursuit model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from betahat.classify.borrowed.features import Features
from betahat.core.arrays import Floats
from betahat.core.charts import Chart
from betahat.core.errors import OptionError
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Page
from betahat.curves.pursuit import display
from betahat.curves.pursuit.choosing import Choice
from betahat.curves.pursuit.ridges import Ridges
from betahat.data.opening import Data, Frame, as_frame
from betahat.data.source import Source
from betahat.results.dependence import Curves, dependence, dependence_chart
from betahat.results.supervised import Learner, Predictions


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ProjectionPursuit(Learner):
    """The response is the `intercept` plus the `ridges`, whose directions are over the `features`.

    `variance` is the response's, and `training_error` the mean squared residual. `choice` is None
    unless the number of terms was cross-validated. `effects` is filled in for saving.
    """

    features: Features
    ridges: Ridges
    reach: Floats
    shares: Floats
    intercept: float
    max_terms: int
    choice: Choice | None
    variance: float
    training_error: float
    converged: bool
    n: int
    n_dropped: int
    effects: Curves | None = None

    _plot_kinds: ClassVar[tuple[str, ...]] = ("ridges", "directions", "error", "effects")

    def require_sound(self) -> None:
        terms, count = self.ridges.knots.shape
        shapes = (self.ridges.coefficients.shape, self.ridges.directions.shape, self.reach.shape)
        wanted = ((terms, count + 1), (terms, max(self.features.width, 1)), (terms, 2))
        kinds = {self.ridges.knots.dtype, self.ridges.coefficients.dtype}
        if count < 2 or shapes != wanted or kinds != {np.dtype(float)}:
            raise ValueError("The splines do not match the directions.")

    @property
    def terms(self) -> int:
        return len(self.ridges)

    def parts(self, points: Floats) -> tuple[Floats, Floats]:
        """The projections of points and the terms' values there, with a row for each term."""
        z = self.ridges.directions @ points.T
        return z, self.ridges.within(self.reach, z)

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        def total(points: Floats) -> Floats:
            return np.asarray(self.intercept + self.parts(points)[1].sum(axis=0))

        with working("Predicting"):
            return Predictions(self.features.per_row(source, total, 1)[0])

    def projections(self, new: Data | None = None) -> Frame:
        """Each row's `projection_1`, `projection_2`... and the terms' values, `ridge_1`...

        A prediction is the `intercept` plus those values. By default it is the training data.
        """
        source, numbers = self.opened(new), range(1, self.terms + 1)
        names = [f"{kind}_{k}" for kind in ("projection", "ridge") for k in numbers]
        with working("Projecting"):
            values = self.features.per_row(source, lambda x: np.vstack(self.parts(x)), len(names))
        return self._table_for(source, dict(zip(names, values, strict=True)))

    def curve(self) -> Frame:
        """The held-out error of each number of terms that cross-validation tried."""
        return as_frame(display.choice_columns(self._chosen("curve")), self.library)

    def _chosen(self, purpose: str) -> Choice:
        if self.choice is None:
            raise OptionError(
                f"{purpose} needs a number of terms that was chosen by cross-validation. Fit the "
                "model without the option terms, on at least 10 rows."
            )
        return self.choice

    @cached_property
    def directions(self) -> tuple[Floats, Floats]:
        """In the columns' own units, and standardised: a row of length 1 for each term."""
        standardised = np.zeros((self.terms, self.features.used.size))
        standardised[:, self.features.used] = self.ridges.directions[:, : self.features.width]
        own = standardised / self.features.scale
        lengths = np.linalg.norm(own, axis=1, keepdims=True)
        return own / np.where(lengths > 0, lengths, 1), standardised

    def _tidy(self) -> Columns:
        names, (own, standardised) = self.features.design.names, self.directions
        return {
            "ridge": np.arange(1, self.terms + 1).repeat(len(names)),
            "term": list(names) * self.terms,
            "estimate": own.ravel(),
            "std_estimate": standardised.ravel(),
            "share": self.shares.repeat(len(names)),
        }

    def glance(self) -> dict[str, Cell]:
        held = float(self.choice.errors[self.terms]) if self.choice else None
        guessing = float(self.choice.errors[0]) if self.choice else 0.0
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "n_columns": self.features.width,
            "terms": self.terms,
            "max_terms": self.max_terms,
            "edf": 1 + float(self.ridges.freedom.sum()),
            "converged": self.converged,
            "training_rmse": math.sqrt(self.training_error),
            "training_r_squared": 1 - self.training_error / self.variance,
            "held_out_rmse": None if held is None else math.sqrt(held),
            "held_out_r_squared": 1 - held / guessing if held is not None and guessing else None,
        }

    @cached_property
    def _effects(self) -> Curves:
        if self.effects is not None:
            return self.effects
        with working("Tracing the effects"):
            return dependence(self, self.ridges.directions.size + 100 * self.terms)

    def _portable(self) -> Self:
        return replace(self, effects=self._effects)

    def _page(self) -> Page:
        return display.page(self)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        if kind == "effects":
            return [dependence_chart(self, self._effects)]
        if kind == "error":
            return [display.error_chart(self._chosen("The plot of errors"))]
        charts = [display.ridge_chart(self)] if kind != "directions" else []
        charts += [display.direction_chart(self)] if kind != "ridges" else []
        return charts + ([display.error_chart(self.choice)] if self.choice and not kind else [])
