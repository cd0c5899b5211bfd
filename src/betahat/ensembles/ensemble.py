"""What a vote and a bagging share: members, errors and the plot of effects."""

from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.core.charts import Chart
from betahat.data.columns import Level
from betahat.data.source import Source
from betahat.formula.response import event_position
from betahat.results.black_box import BlackBox
from betahat.results.supervised import Predictions, Supervised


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
class Ensemble(BlackBox):
    """Several models that predict together."""

    members: tuple[Supervised, ...]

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

    def _effect_charts(self, kind: str | None) -> list[Chart]:
        return (
            [self._effects_chart()] if kind == "effects" or (kind is None and self._curves) else []
        )

    def _event_facts(self) -> list[tuple[str, str]]:
        if len(self.classes) != 2:
            return []
        return [("Event", f"{self.response} = {self.class_names[self.event]}")]
