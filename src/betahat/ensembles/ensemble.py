"""What a vote and a bagging share: members, errors and the plot of effects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.core.charts import Chart
from betahat.core.errors import OptionError
from betahat.core.progress import working
from betahat.core.values import Cell
from betahat.data.columns import Level
from betahat.data.source import Source
from betahat.formula.response import event_position
from betahat.results.dependence import Curves, dependence, dependence_chart
from betahat.results.supervised import Learner, Predictions, Supervised


def event_of(model: Supervised, positive: Level | None) -> int:
    """The class that `positive` names, or else the model's own event."""
    if positive is None:
        return model.event
    return event_position(model.response, model.classes, positive)


def addends(found: Predictions) -> Floats:
    """What is averaged: a row for each class, or one row of numbers. NaN is no prediction."""
    return found.values[None] if found.chances is None else found.chances


def losses(values: Array, truth: Array, classes: bool) -> Floats:
    """For each row, 1 for the wrong class, or the squared error."""
    with np.errstate(over="ignore"):
        return np.asarray(values != truth if classes else np.square(values - truth), dtype=float)


def _effort_of(model: Supervised) -> int:
    guess = 100 * model.design.width + 1_000 * getattr(model, "_size", 0)
    return int(getattr(model, "_effort", guess))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Ensemble(Learner):
    """`curves` is filled in for saving."""

    members: tuple[Supervised, ...]
    n: int
    n_dropped: int
    curves: Curves | None = None

    @property
    def _first(self) -> Supervised:
        """A model that knows how to read the response."""
        return self.members[0]

    def observed(self, source: Source, *, unknown: int | None = None) -> Array:
        if self.classes:
            return super().observed(source, unknown=unknown)
        return self._first.observed(source)

    @property
    def _effort(self) -> int:
        """About how many multiplications one prediction takes."""
        return sum(map(_effort_of, self.members)) + 1

    @cached_property
    def _curves(self) -> Curves:
        if self.curves is not None or self.frame is None or not self.design.terms:
            return self.curves or ()
        with working("Tracing the effects"):
            return dependence(self, self._effort)

    def _effect_charts(self, kind: str | None) -> list[Chart]:
        if kind == "effects" and not self._curves:
            self.training_rows("The plot of effects")
            raise OptionError("This model has no predictor whose effect can be drawn.")
        wanted = kind in (None, "effects") and self._curves
        return [dependence_chart(self, self._curves)] if wanted else []

    def _about(self) -> dict[str, Cell]:
        """The figures that open `glance`."""
        about: dict[str, Any] = {"n": self.n, "n_dropped": self.n_dropped}
        about["task"] = "classification" if self.classes else "regression"
        if self.classes:
            about["n_classes"] = len(self.classes)
        if len(self.classes) == 2:
            about["event"] = self.class_names[self.event]
        return about

    def _event_facts(self) -> list[tuple[str, str]]:
        if len(self.classes) != 2:
            return []
        return [("Event", f"{self.response} = {self.class_names[self.event]}")]
