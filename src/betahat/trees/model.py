"""What every model of trees shares: reading new rows, predicting, and the head of its summary."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betahat.core.arrays import Floats, sums_by
from betahat.core.charts import Axis, Bars, Chart, Panel
from betahat.core.numbers import row_count
from betahat.core.progress import working
from betahat.core.threads import in_turn
from betahat.core.values import Columns
from betahat.data.source import Source
from betahat.formula.frame import per_source_row
from betahat.formula.rows import Recipe, Rows
from betahat.results.black_box import BlackBox
from betahat.results.supervised import Predictions
from betahat.trees.predictors import Predictor, points, predictors_of

TERMS_SHOWN = 20


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TreeModel(BlackBox):
    """`totals` counts each class's rows, and `gaps` says which columns lacked values."""

    totals: tuple[int, ...]
    gaps: tuple[bool, ...]

    @abstractmethod
    def _outputs(self, x: Floats) -> Floats:
        """For each row of `x`, a number, the chance of the second class, or that of each class."""

    @abstractmethod
    def require_sound(self) -> None:
        """Raise ValueError if the trees of a loaded model could lead a kernel astray."""

    @property
    @abstractmethod
    def _size(self) -> int:
        """The number of trees that a prediction goes through."""

    @cached_property
    def predictors(self) -> tuple[Predictor, ...]:
        return predictors_of(self.design)

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        def outputs(rows: Rows) -> Floats:
            x = np.ascontiguousarray(points(self.predictors, rows.values, rows.index.size).T)
            # Long stretches keep a tree in the cache, and short ones let Ctrl-C through.
            count = (
                2 * (1 + max(len(x) * self._size // 2**25, x.size // 2**20)) if len(x) > 1 else 1
            )
            found = in_turn(self._outputs, np.array_split(x, count), len(x) * self._size)
            return by_class(np.concatenate(list(found)), len(self.classes))

        with working("Predicting"):
            found = per_source_row(Recipe(self.design), source, outputs, len(self.classes) or 1)
        return as_predictions(found, len(self.classes))

    @property
    def _effort(self) -> int:
        return 1_000 * self._size

    def _row_facts(self) -> list[tuple[str, str]]:
        facts = [("Rows", row_count(self.n, self.n_dropped))]
        if self.classes:
            sizes = zip(self.class_names, self.totals, strict=False)
            facts.append(("Classes", ", ".join(f"{name} ({size:,})" for name, size in sizes)))
        if len(self.classes) == 2:
            facts.append(("Event", self.class_names[self.event]))
        return facts

    def _by_term(self, per_column: Floats) -> Floats:
        return sums_by(np.array([x.term for x in self.predictors]), per_column)

    def _ranked(self, importance: Floats, **others: Floats) -> Columns:
        """A table of figures for each term, with the most important first."""
        order = np.argsort(-importance, kind="stable")
        terms = [self.design.terms[i].label for i in order]
        figures = {"importance": importance, **others}
        return {"term": terms, **{name: x[order] for name, x in figures.items()}}


def by_class(outputs: Floats, n_classes: int) -> Floats:
    """A model's `_outputs` with a row for each class, or one row of numbers."""
    if n_classes > outputs.shape[1]:
        return np.stack([1 - outputs[:, 0], outputs[:, 0]])
    return outputs.T


def as_predictions(rows: Floats, n_classes: int) -> Predictions:
    return Predictions.most_probable(rows) if n_classes else Predictions(rows[0])


def importance_chart(ranked: Columns, label: str, caption: str) -> Chart:
    """Bars for the first terms of a table from `_ranked`."""
    terms = [str(term) for term in ranked["term"][:TERMS_SHOWN]]
    lengths = np.asarray(ranked["importance"][:TERMS_SHOWN], float)
    if (count := len(ranked["term"])) > TERMS_SHOWN:
        caption += f" These are the first {TERMS_SHOWN} of {count:,} terms."
    bars = Bars(np.arange(len(terms), dtype=float), lengths, horizontal=True)
    return Chart("Importance", [Panel("Importance", Axis(label), Axis("", terms), [bars])], caption)
