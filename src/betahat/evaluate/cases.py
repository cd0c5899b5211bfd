"""The rows that a classifier is judged on: each one's class, and what was predicted for it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Bools, Floats, Ints
from betahat.core.errors import DataError, FormulaError, OptionError, quoted
from betahat.core.values import Finding
from betahat.data.columns import (
    Block,
    Column,
    Labels,
    Level,
    as_labels,
    joined,
    level_text,
    sorted_levels,
)
from betahat.data.opening import Data, open_source
from betahat.data.source import Source, require_rows
from betahat.data.subset import Subset
from betahat.evaluate.overlap import WORST_FIRST, Standing, on_training, rows_used, standing
from betahat.formula.evaluation import (
    Learnt,
    columns_of,
    evaluate,
    incomplete_rows,
    learn_calls,
    numeric,
)
from betahat.formula.frame import lost_rows
from betahat.formula.response import MAX_CLASSES, class_position
from betahat.formula.specification import PerRow, per_row, specify
from betahat.formula.values import Basis
from betahat.results.fingerprints import fingerprints
from betahat.results.result import Result
from betahat.results.supervised import Predictions, Supervised


def whole_column(
    text: str, source: Source, known: Learnt | None = None, *, as_numbers: bool = False
) -> Column:
    """A variable in every row of a source."""
    learnt = learn_calls([text], source) if known is None else known

    def on_block(block: Block) -> Column:
        value = evaluate(text, block, learnt)
        incomplete_rows({text: value}, block, learnt)
        if isinstance(value, Basis) and len(value.values) > 1:
            raise FormulaError(f"'{text}' has several columns, and only one can be used here.")
        return numeric(text, value, block) if as_numbers or isinstance(value, Basis) else value

    return joined(list(source.map(columns_of([text]), on_block)))


def number_column(text: str, source: Source) -> Floats:
    return np.asarray(whole_column(text, source, as_numbers=True))


def levels_in(text: str, labels: Labels) -> tuple[Level, ...]:
    """The classes that a column holds, in order. Two declared ones count even if one is absent."""
    present = np.flatnonzero(labels.counts())
    if present.size > MAX_CLASSES:
        raise DataError(
            f"'{text}' has {present.size:,} different values, too many to be classes (the limit "
            f"is {MAX_CLASSES}). Name the column of true classes before the '~'."
        )
    if labels.declared and len(labels.levels) == 2:
        return labels.levels
    levels = tuple({level_text(labels.levels[i]): labels.levels[i] for i in present}.values())
    return levels if labels.declared else sorted_levels(levels)


def positions_among(labels: Labels, classes: Sequence[Level]) -> Ints:
    return labels.positions({level_text(level): i for i, level in enumerate(classes)}, -1)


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
    `source` that remain, or None for all.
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

    @classmethod
    def of(cls, fit: object, data: Data | None, weights: PerRow) -> "Cases":
        if isinstance(fit, str):
            return cls._of_columns(fit, data, weights)
        model = require_classifier(fit, "The first argument")
        given = None if data is None else model.opened(data)
        source = given or model.training_rows("Judging a model without data").source
        require_rows(source)
        weighting, source = per_row("weights", weights, source)
        own = model.frame.recipe.weights if model.frame else None
        if not weighting and own and all(name in source for name in columns_of([own])):
            weighting = own
        n_dropped = 0
        if not given and model.frame and (used := rows_used(model.frame)) is not None:
            source, n_dropped = Subset(source, used), model.frame.survey.n_dropped
        classes, text = model.classes, model.response
        truth = model.observed(source, unknown=len(classes))
        if truth.max() == len(classes):
            labels = as_labels(whole_column(text, source, model.design.learnt))
            found = levels_in(text, labels)
            classes += tuple(x for x in found if level_text(x) not in model.class_names)
            truth = np.where(truth < len(model.classes), truth, positions_among(labels, classes))
        counts = _weights(weighting, source)
        about = (model, "", model.formula, text, given, source)
        return cls(*about, classes, truth, weighting, counts, n_dropped)

    @classmethod
    def _of_columns(cls, formula: str, data: Data | None, weights: PerRow) -> "Cases":
        if data is None:
            raise OptionError(f"The formula '{formula}' names columns, so it needs data too.")
        given = open_source(data)
        require_rows(given)
        weighting, source = per_row("weights", weights, given)
        spec = specify(formula, source, [weighting] if weighting else [])
        if len(spec.predictors) != 1 or spec.offsets:
            raise FormulaError(
                f"The formula '{formula}' must have the true classes before the '~' and one column "
                "of predictions after it. To judge several predictors, fit a model to them first."
            )
        labels = as_labels(whole_column(spec.response, source))
        classes = levels_in(spec.response, labels)
        if classes in ((0,), (1,)):
            # The other class of a 0/1 column is implied, unless the predictions name another.
            others = as_labels(whole_column(spec.predictors[0], source))
            if not any(
                n and x not in (0, 1) and (isinstance(x, str) or x % 1 == 0)
                for x, n in zip(others.levels, others.counts(), strict=True)
            ):
                classes = (0, 1)
        about = (None, spec.predictors[0], spec.text, spec.response, given, source)
        truth, counts = positions_among(labels, classes), _weights(weighting, source)
        return cls(*about, classes, truth, weighting, counts, 0)

    def complete(self, lacking: Bools) -> "Cases":
        """The cases that have a class and a weight, and are not `lacking` a prediction."""
        lacking = lacking | (self.truth < 0)
        unused = lacking
        if self.weights is not None:
            lacking = (lacking | np.isnan(self.weights)) & (self.weights != 0)
            unused = lacking | (self.weights == 0)
        if not unused.any():
            return self
        if unused.all():
            raise DataError(
                f"None of the {unused.size:,} rows has a class in '{self.response}', a prediction "
                "and a weight above zero, so there is nothing to judge. Check for missing values."
            )
        rows = np.flatnonzero(~unused)
        weights = None if self.weights is None else self.weights[rows]
        n_dropped = self.n_dropped + int(np.count_nonzero(lacking))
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
                verdicts.append(standing(model, self.source, self.rows, name))
        about_rows = [finding for _, found in verdicts for finding in found]
        return {
            "subject": self.subject,
            "response": self.response,
            "n": self.truth.size,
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
            self.n_dropped, self.truth.size, "They lack a class, a prediction or a weight."
        )
        known = len(self.predictable)
        if known < len(self.classes) and (count := np.count_nonzero(self.truth >= known)):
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


def _weights(text: str | None, source: Source) -> Floats | None:
    if text is None:
        return None
    weights = number_column(text, source)
    if (negative := weights < 0).any():
        row = int(negative.argmax())
        raise DataError(
            f"Weights cannot be negative, but {text} is {weights[row]:g} in row {row + 1}. "
            "Correct it, or use 0 to leave the row out."
        )
    return weights
