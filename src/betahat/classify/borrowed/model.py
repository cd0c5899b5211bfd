"""What knn, svm and mlp share: reading the training rows, predicting, and the summary."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from betahat.classify.borrowed.features import Features
from betahat.core.arrays import Array, Floats
from betahat.core.charts import Chart
from betahat.core.numbers import number, percent, row_count
from betahat.core.options import require_count, require_flag
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.columns import Level
from betahat.data.source import Source
from betahat.formula.response import Target
from betahat.results.black_box import BlackBox
from betahat.results.fields import learner_fields
from betahat.results.supervised import Predictions

_ROWS_SCORED = 2_000
_TERMS_SHOWN = 30


@dataclass(frozen=True)
class Training:
    """The complete rows as points `x`, with `y` as numbers or as positions among the classes."""

    target: Target
    features: Features
    x: Floats
    y: Array
    event: int

    @classmethod
    def of(cls, target: Target, *, scale: bool, positive: Level | None, seed: int) -> "Training":
        require_flag("scale", scale)
        require_count("seed", seed, 0)
        features, x, y = Features.learn(target.frame, scale=scale)
        y = y.astype(np.intp if target.classes else float, copy=False)
        return cls(target, features, x, y, target.event(positive))

    def standard_response(self, wanted: bool) -> tuple[Array, float, float]:
        """The response, with numbers standardised if that is `wanted`; its centre and scale."""
        if self.target.classes or not wanted:
            return self.y, 0.0, 1.0
        centre, spread = float(self.y.mean()), float(self.y.std(ddof=1))
        return (self.y - centre) / spread, centre, spread

    def fields(
        self, function: Callable[..., Any], findings: Sequence[Finding], **options: Any
    ) -> dict[str, Any]:
        """The fields of a `FeatureModel` that `function` fitted with these options."""
        return {
            **learner_fields(
                function, self.target, (*self.features.findings(), *findings), options
            ),
            "features": self.features,
            "scaled": options["scale"],
            "totals": tuple(np.bincount(self.y).tolist()) if self.target.classes else (),
        }


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FeatureModel(BlackBox):
    """`totals` counts each class's rows. `scores` is filled in for saving."""

    features: Features
    scaled: bool
    totals: tuple[int, ...]
    scores: Mapping[str, float] | None = None

    _title: ClassVar[str]
    _plot_kinds: ClassVar[tuple[str, ...]] = ("effects",)

    @abstractmethod
    def _answers(self, x: Floats, chances: bool) -> Floats:
        """A row of numbers or of class positions; then, with `chances`, a row for each class."""

    @abstractmethod
    def _settings(self) -> dict[str, Cell]:
        """The method's own figures, for `glance`."""

    @abstractmethod
    def _facts(self) -> list[tuple[str, str]]:
        """The same figures, in words."""

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        count = len(self.classes) if chances else 0
        with working("Predicting"):
            found = self.features.per_row(source, lambda x: self._answers(x, count > 0), 1 + count)
        if not self.classes:
            return Predictions(found[0])
        positions = np.nan_to_num(found[0], nan=-1).astype(np.intp)
        return Predictions(positions, found[1:] if count else None)

    @cached_property
    def _scores(self) -> Mapping[str, float]:
        if self.scores is not None:
            return self.scores
        frame = self.training_rows("The summary").with_design(self.features.design)
        points, y = frame.sampled(_ROWS_SCORED).collect(lambda r: (self.features.points(r).T, r.y))
        with working("Scoring the training rows"):
            found = self._answers(np.ascontiguousarray(points.T), False)[0]
        if self.classes:
            return {"training_accuracy": float(np.mean(found == y)), "training_n": y.size}
        error, variance = float(np.mean((found - y) ** 2)), float(y.var())
        return {
            "training_rmse": math.sqrt(error),
            "training_r_squared": 1 - error / variance if variance else math.nan,
            "training_n": y.size,
        }

    def _portable(self) -> Self:
        return replace(super()._portable(), scores=self._scores)

    def glance(self) -> dict[str, Cell]:
        return {
            **self._about(),
            "n_columns": self.features.width,
            **self._settings(),
            **self._scores,
        }

    def _tidy(self) -> Columns:
        return self.features.table()

    def _page(self) -> Page:
        facts, scores = [("Rows", row_count(self.n, self.n_dropped))], self._scores
        scored = int(scores["training_n"])
        where = "the training rows" if scored == self.n else f"{scored:,} of the training rows"
        if self.classes:
            sizes = zip(self.class_names, self.totals, strict=True)
            facts.append(("Classes", ", ".join(f"{name} ({size:,})" for name, size in sizes)))
            measure, score = "accuracy", percent(scores["training_accuracy"])
        else:
            measure = "RMSE"
            score = f"{number(scores['training_rmse'])} (R² {number(scores['training_r_squared'])})"
        if len(self.classes) == 2:
            facts.append(("Event", self.class_names[self.event]))
        advice = "New rows usually fare worse: cross_validate says by how much."
        facts += [*self._facts(), (f"Training {measure}", f"{score} on {where}. {advice}")]
        note = (
            "Numbers are standardised by the mean and standard deviation of the training rows."
            if self.scaled
            else "The columns are not standardised, so their units matter."
        )
        if (width := self.features.design.width) > _TERMS_SHOWN:
            note += f" These are the first {_TERMS_SHOWN} of {width:,} columns; tidy has them all."
        shown = {name: x[:_TERMS_SHOWN] for name, x in self._tidy().items()}
        headers = {"term": "", "kind": "Kind", "centre": "Centre", "scale": "Scale"}
        parts: list[Part] = [Facts("", facts), Table("Columns", shown, headers, note, absent="")]
        lead = f"The model of {self.response} has an {measure} of {score} on {where}. {advice}"
        title = f"{self._title} {'classification' if self.classes else 'regression'}"
        return Page(title, self.formula, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        return [self._effects_chart()]
