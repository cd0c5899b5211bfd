"""The rows that a classifier is judged on: each one's class, and what was predicted for it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Bools, Floats, Ints
from betahat.core.errors import DataError, FormulaError, OptionError, quoted
from betahat.core.values import Finding
from betahat.data.columns import Column, Level, as_labels, level_text
from betahat.data.opening import Data, open_source
from betahat.data.source import Source, require_rows
from betahat.data.subset import Subset
from betahat.evaluate.alike import Folded, Sorter
from betahat.evaluate.overlap import (
    WORST_FIRST,
    Standing,
    filter_of,
    on_training,
    rows_used,
    standing,
)
from betahat.evaluate.variables import (
    levels_in,
    positions_among,
    require_countable,
    weights_in,
    whole_column,
)
from betahat.formula.evaluation import columns_of, learn_calls
from betahat.formula.findings import lost_rows
from betahat.formula.response import class_position
from betahat.formula.rows import Recipe
from betahat.formula.specification import PerRow, per_row, specify
from betahat.results.fingerprints import fingerprints
from betahat.results.result import Result
from betahat.results.supervised import Predictions, Supervised


def require_classifier(fit: object, role: str) -> Supervised:
    if not isinstance(fit, Supervised):
        found = fit.call if isinstance(fit, Result) else f"of type {type(fit).__name__}"
        raise OptionError(
            f"{role} must be a model of classes, or text that names columns, but it is {found}."
        )
    if not fit.classes:
        raise OptionError(
            f"The model {fit.formula} predicts numbers, and only a model with one class for each "
            "row can be judged in this way. Use cross_validate for it, or fit a classifier such "
            'as glm with family="binomial".'
        )
    return fit


def chances(model: Supervised, cases: "Cases") -> Floats:
    """A row for each class, with its probability in each row of the cases' source."""
    if (found := cases.predictions(model).chances) is None:
        raise OptionError(
            f"The model {model.formula} gives classes but no probabilities, so it has no cutoff "
            "and no curve. Use confusion without a cutoff."
        )
    return found


@dataclass(frozen=True)
class Cases:
    """Either `model` predicts the classes, or `column` holds the predictions.

    `truth` has positions in `classes`, which go on past the model's own if the data has others.
    `given` is the user's data, or None for the training rows. `rows` are the positions in
    `source` that remain, or None for all. If the rows are `folded`, each case is a kind of row,
    with their total weight, and `rows` are positions among the kinds.
    """

    model: Supervised | None
    column: str
    subject: str
    response: str
    given: Source | None
    source: Source
    classes: tuple[Level, ...]
    truth: Ints
    weighting: str | None
    weights: Floats | None
    n_dropped: int
    rows: Ints | None = None
    folded: Folded | None = None

    @classmethod
    def of(
        cls,
        fit: object,
        data: Data | None,
        weights: PerRow,
        *,
        fold: bool = False,
        cutoff: float | None = None,
    ) -> "Cases":
        """With `fold`, data that is not in memory gives one case for each kind of row.

        Rows are of a kind if they have the same class and prediction, or side of the `cutoff`.
        """
        if isinstance(fit, str):
            return cls._of_columns(fit, data, weights, fold, cutoff)
        model = require_classifier(fit, "The first argument")
        given = None if data is None else model.opened(data)
        source = given or model.training_rows("Judging a model without data").source
        weighting, source = per_row("weights", weights, source)
        own = model.frame.recipe.weights if model.frame else None
        if not weighting and own and all(name in source for name in columns_of([own])):
            weighting = own
        classes, text, learnt = model.classes, model.response, model.design.learnt
        _expect(source, [text, weighting], Recipe(model.design).columns + model.text_columns)
        trained = None if given else model.frame
        n_dropped, folded = trained.survey.n_dropped if trained else 0, None
        if fold and not (
            source.in_memory or model.text_columns or (trained and model.out_of_bag())
        ):
            known = {**learn_calls([weighting] if weighting else [], source), **learnt}
            among = filter_of(trained) if trained else None
            sorter = Sorter(text, model.without_rows(), "", cutoff, weighting, known, among)
            folded = Folded(sorter, sorter.fold(source))
        elif trained and (used := rows_used(trained)) is not None:
            source = Subset(source, used)
        table = folded.table if folded else source
        truth = model.observed(table, unknown=len(classes))
        if truth.max() == len(classes):
            labels = as_labels(whole_column(text, table, learnt))
            found = levels_in(text, labels, partial=bool(folded))
            classes += tuple(x for x in found if level_text(x) not in model.class_names)
            truth = np.where(truth < len(model.classes), truth, positions_among(labels, classes))
        counts = folded.alike.weights if folded else weights_in(weighting, source)
        about = (model, "", model.formula, text, given, source)
        return cls(*about, classes, truth, weighting, counts, n_dropped, folded=folded)

    @classmethod
    def _of_columns(
        cls, formula: str, data: Data | None, weights: PerRow, fold: bool, cutoff: float | None
    ) -> "Cases":
        if data is None:
            raise OptionError(f"The formula '{formula}' names columns, so it needs data too.")
        given = open_source(data)
        weighting, source = per_row("weights", weights, given)
        spec = specify(formula, source, [weighting] if weighting else [])
        if len(spec.predictors) != 1 or spec.offsets:
            raise FormulaError(
                f"The formula '{formula}' must have the true classes before the '~' and one column "
                "of predictions after it. To judge several predictors, fit a model to them first."
            )
        text, column, folded = spec.response, spec.predictors[0], None
        _expect(source, [text, column, weighting])
        if fold and not source.in_memory:
            learnt = learn_calls([x for x in (text, column, weighting) if x], source)
            sorter = Sorter(text, None, column, cutoff, weighting, learnt)
            folded = Folded(sorter, sorter.fold(source))
        labels = as_labels(_variable(text, source, folded))
        classes = levels_in(text, labels, partial=bool(folded))
        if classes in ((0,), (1,)):
            # The other class of a 0/1 column is implied, unless the predictions name another.
            others = as_labels(_variable(column, source, folded))
            if not any(
                n and x not in (0, 1) and (isinstance(x, str) or x % 1 == 0)
                for x, n in zip(others.levels, others.counts(), strict=True)
            ):
                classes = (0, 1)
        about = (None, column, spec.text, text, given, source)
        counts = folded.alike.weights if folded else weights_in(weighting, source)
        return cls(
            *about, classes, positions_among(labels, classes), weighting, counts, 0, folded=folded
        )

    def predicted_column(self, *, as_numbers: bool = False) -> Column:
        """The `column`, for every case that there was at first."""
        return _variable(self.column, self.source, self.folded, as_numbers)

    def _count(self, chosen: Bools | None = None) -> int:
        """The rows that the cases, or some of them, stand for."""
        if self.folded is None:
            return self.truth.size if chosen is None else int(np.count_nonzero(chosen))
        return int(
            self.kept(self.folded.alike.counts).sum(where=True if chosen is None else chosen)
        )

    def complete(self, lacking: Bools) -> "Cases":
        """The cases that have a class and a weight, and are not `lacking` a prediction."""
        lacking = lacking | (self.truth < 0)
        unused = lacking
        if self.weights is not None:
            lacking = (lacking | np.isnan(self.weights)) & (self.weights != 0)
            unused = lacking | (self.weights == 0)
            require_countable(self.weighting, self.weights[~unused])
        if not unused.any():
            return self
        if unused.all():
            raise DataError(
                f"None of the {self._count():,} rows has a class in '{self.response}', a "
                "prediction and a weight above zero, so there is nothing to judge. Check for "
                "missing values."
            )
        rows = np.flatnonzero(~unused)
        weights = None if self.weights is None else self.weights[rows]
        n_dropped = self.n_dropped + self._count(lacking)
        return replace(
            self, truth=self.truth[rows], weights=weights, n_dropped=n_dropped, rows=rows
        )

    @property
    def predictable(self) -> tuple[Level, ...]:
        return self.model.classes if self.model else self.classes

    def event(self, positive: Level | None) -> int | None:
        """The position of the class of interest. Of several classes, none is unless it is named."""
        if positive is not None:
            return class_position("positive", self.response, self.predictable, positive)
        if len(self.predictable) != 2:
            return None
        return self.model.event if self.model else 1

    @cached_property
    def counted(self) -> bool:
        if self.folded:
            return not self.kept(self.folded.alike.fractional).any()
        return self.weights is None or not (self.weights % 1).any()

    def _out_of_bag(self, model: Supervised) -> Predictions | None:
        """The model's out-of-bag predictions, if the cases are simply its training rows."""
        own = self.model and self.model.frame
        if self.given or not (own and model.frame and (found := model.out_of_bag())):
            return None
        names, ours, its = model.frame.recipe.columns, own.source, model.frame.source
        if ours is not its and not (
            all(name in ours for name in names)
            and np.array_equal(fingerprints(ours, names, None), fingerprints(its, names, None))
        ):
            return None
        rows = slice(None) if (used := rows_used(own)) is None else used
        shares = None if found.chances is None else found.chances[:, rows]
        return Predictions(found.values[rows], shares)

    def predictions(self, model: Supervised, *, chances: bool = True) -> Predictions:
        if self.folded:
            return self.folded.alike.predictions
        return self._out_of_bag(model) or model.predictions(self.source, chances=chances)

    def kept(self, values: Array) -> Array:
        """Those of a value for each row of the source that belong to the cases."""
        return values if self.rows is None else values[self.rows]

    def common(
        self, findings: Iterable[Finding], rival: Supervised | None = None
    ) -> dict[str, Any]:
        """The fields of a `Judgement`, but for its call and level, with these findings last."""
        verdicts: list[tuple[Standing, tuple[Finding, ...]]] = []
        for model, name in (self.model, "the model"), (rival, "the second model"):
            if model and self._out_of_bag(model):
                verdicts.append(("out-of-bag rows", ()))
            elif model and model is self.model and not self.given:
                verdicts.append(on_training(name))
            elif model:
                rows = (
                    self.folded.sorter.judged
                    if self.folded and self.rows is not None
                    else self.rows
                )
                verdicts.append(standing(model, self.source, rows, name))
        about_rows = [finding for _, found in verdicts for finding in found]
        return {
            "subject": self.subject,
            "response": self.response,
            "n": self._count(),
            "n_dropped": self.n_dropped,
            "measured_on": min((x for x, _ in verdicts), key=WORST_FIRST.index, default=None),
            "weights": self.weighting,
            "counted": self.counted,
            "source": self.source,
            "library": self.source.library,
            "findings": (*about_rows, *self._findings(), *findings),
        }

    def _findings(self) -> Iterator[Finding]:
        if self.given:
            yield from self.given.origin.findings
        yield from lost_rows(
            self.n_dropped, self._count(), "They lack a class, a prediction or a weight."
        )
        known = len(self.predictable)
        if known < len(self.classes) and (count := self._count(self.truth >= known)):
            yield Finding(
                "unseen_class",
                f"The model was not fitted to the class {quoted(self.classes[known:])} of "
                f"{self.response}, which {count:,} of these rows have. It cannot get them right.",
                "Check that the classes are spelt as in the training rows, or fit it to all.",
            )
        if not self.counted:
            yield Finding(
                "fractional_weights",
                f"The weights in {self.weighting} are not whole numbers of cases, so the figures "
                "have no intervals or tests.",
                "For intervals, give weights that count cases.",
                "note",
            )


def _expect(source: Source, texts: Sequence[str | None], columns: Sequence[str] = ()) -> None:
    needed = [*columns_of([text for text in texts if text]), *columns]
    source.expect([name for name in needed if name in source])
    require_rows(source)


def _variable(text: str, source: Source, folded: Folded | None, as_numbers: bool = False) -> Column:
    table, learnt = (folded.table, folded.sorter.learnt) if folded else (source, None)
    return whole_column(text, table, learnt, as_numbers=as_numbers)
