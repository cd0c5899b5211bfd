"""What every model that predicts a response offers, so that any of them can be judged."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.errors import DataError, OptionError, listed, quoted, suggestion
from betahat.core.options import no_interval
from betahat.core.values import Columns
from betahat.data.columns import Block, Labels, Level, as_labels, level_text
from betahat.data.opening import Data, Frame, frame_beside, open_source
from betahat.data.source import Source
from betahat.formula.design import Design
from betahat.formula.evaluation import columns_of, evaluate, incomplete_rows, numeric
from betahat.formula.frame import ModelFrame, require_frame
from betahat.formula.parser import parse_formula
from betahat.formula.values import Basis, Varying
from betahat.results.importance import permutation_importance
from betahat.results.left_out import predictable_source
from betahat.results.result import NOT_SAVED, Result

_PER_ROW = ("weights", "offset", "cluster")


@dataclass(frozen=True)
class Procedure:
    """Everything that was done to get a model, so that it can all be done again on other rows.

    `first` is the formula, or the procedure of each model that `function` takes. A function that
    takes the data first has None there, and a `title` in place of its formula.
    """

    function: Callable[..., Any]
    first: "str | Procedure | tuple[Procedure, ...] | None"
    options: Mapping[str, Any]
    title: str = field(default="", kw_only=True)

    @classmethod
    def of(
        cls, function: Callable[..., Any], first: "str | Procedure", **options: Any
    ) -> "Procedure":
        # Values that were given for each row have become columns of the fit's source.
        for name in _PER_ROW:
            if not isinstance(options.get(name), str | None):
                options[name] = f"({name})"
        # That source is already the sample, if one was drawn.
        options.pop("sample", None)
        return cls(function, first, options)

    @property
    def earlier(self) -> "tuple[Procedure, ...]":
        """The procedures of the models that `function` takes."""
        if isinstance(self.first, str | None):
            return ()
        return self.first if isinstance(self.first, tuple) else (self.first,)

    @property
    def name(self) -> str:
        """The functions in the order in which they run, such as "lm + step"."""
        own = self.function.__name__.strip("_")
        return f"{self.first.name} + {own}" if isinstance(self.first, Procedure) else own

    @property
    def formula(self) -> str:
        """The formula that it starts from, or each of them."""
        if not isinstance(self.first, str):
            return self.title or "; ".join(dict.fromkeys(x.formula for x in self.earlier))
        parsed = parse_formula(self.first)
        return f"{parsed.response.text if parsed.response else ''} ~ {parsed.predictors.text}"

    @property
    def _own(self) -> list[str]:
        parameters = inspect.signature(self.function).parameters.values()
        own = [x.name for x in parameters if x.kind == x.KEYWORD_ONLY and x.name != "sample"]
        return [*own, "formula"] if isinstance(self.first, str) else own

    @property
    def tunable(self) -> list[str]:
        return list(dict.fromkeys(chain(self._own, *(x.tunable for x in self.earlier))))

    def _after(self, change: "Callable[[Procedure], Procedure]") -> "Procedure":
        earlier = tuple(map(change, self.earlier))
        return replace(self, first=earlier if isinstance(self.first, tuple) else earlier[0])

    def changed(self, changes: Mapping[str, Any]) -> "Procedure":
        """The procedure with other options, each given to the last functions that have it."""
        for name in set(changes) - set(self.tunable):
            raise OptionError(
                f"The model has no option '{name}'.{suggestion(name, self.tunable)} "
                f"Its options are {listed(self.tunable, 30)}."
            )
        own = {name: changes[name] for name in self._own if name in changes}
        if isinstance(self.first, str | None):
            first = own.pop("formula", self.first)
            return replace(self, first=first, options={**self.options, **own})

        def rest(earlier: Procedure) -> Procedure:
            wanted = (name for name in earlier.tunable if name in changes and name not in own)
            return earlier.changed({name: changes[name] for name in wanted})

        return replace(self._after(rest), options={**self.options, **own})

    def on_cases(self, counts: str | None) -> "Procedure":
        """The procedure for a table of `counts` whose rows are repeated, once for each case."""
        if self.earlier:
            return self._after(lambda earlier: earlier.on_cases(counts))
        # A weight of 1 that still keeps its column out of the formula's dot.
        return self.changed({"weights": f"({counts}) / ({counts})"})

    def run(self, source: Source) -> Any:
        if self.first is None:
            return self.function(source, **self.options)
        if isinstance(self.first, str):
            return self.function(self.first, source, **self.options)
        return self.function(*(x.run(source) for x in self.earlier), **self.options)


@dataclass(frozen=True)
class Predictions:
    """For every row of a source. A row that cannot be predicted has NaN, or the position -1.

    `values` is numbers, or positions among the classes. `chances` has a row for each class.
    """

    values: Array
    chances: Floats | None = None

    @classmethod
    def most_probable(cls, chances: Floats) -> "Predictions":
        return cls(np.where(np.isnan(chances[0]), -1, chances.argmax(axis=0)), chances)

    def among(self, own: Sequence[str], every: Sequence[str]) -> "Predictions":
        """Predictions of the classes `own` as those of `every` class. The others have no chance."""
        if own == every:
            return self
        places = np.array([*map(every.index, own), -1])
        if self.chances is None:
            return Predictions(places[self.values])
        chances = np.zeros((len(every), self.values.size))
        chances[places[:-1]] = self.chances
        chances[:, self.values < 0] = np.nan
        return Predictions(places[self.values], chances)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Supervised(Result):
    """`classes` is empty for a model of numbers. Of two classes, `event` is the one of interest."""

    formula: str
    response: str
    design: Design
    classes: tuple[Level, ...] = ()
    event: int = 1
    frame: ModelFrame | None = field(default=None, metadata=NOT_SAVED)
    procedure: Procedure | None = field(default=None, metadata=NOT_SAVED)

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        """A model of classes may leave out the `chances` if they are not wanted and cost more."""
        raise NotImplementedError

    def out_of_bag(self) -> Predictions | None:
        """For each row of the training data, what the members that never saw it predict."""
        return None

    @property
    def text_columns(self) -> list[str]:
        """The columns that the model reads as documents, outside its design."""
        return []

    def require_tabular(self, purpose: str) -> None:
        if self.text_columns:
            raise OptionError(
                f"{purpose} is for models of a table's columns, and not of text. To use text among "
                "them, add the scores of pca on its vectors to the table."
            )

    @cached_property
    def class_names(self) -> list[str]:
        return [level_text(level) for level in self.classes]

    def training_rows(self, purpose: str) -> ModelFrame:
        return require_frame(self.frame, purpose)

    def without_rows(self) -> Self:
        """The model for predicting only, which unlike `_portable` computes nothing.

        A field that is filled in from a cached property of its name keeps what has been cached.
        """
        cached = vars(self)
        changes: dict[str, Any] = {}
        for x in fields(self):
            if not x.metadata.get("saved", True):
                changes[x.name] = x.default
            elif f"_{x.name}" in cached:
                changes[x.name] = cached[f"_{x.name}"]
        return replace(self, **changes)

    def _source(self) -> Source | None:
        return self.frame.source if self.frame else None

    def opened(self, new: Data | None) -> Source:
        if new is None:
            return predictable_source(self.training_rows("predict without new data"))
        return open_source(new, self.design.codes)

    def observed(self, source: Source, *, unknown: int | None = None) -> Array:
        """Each row's response, in the form of `Predictions.values`.

        A class that the model has not seen is an error, unless `unknown` gives it a position.
        """
        text, known = self.response, self.design.learnt
        positions, share = {x: i for i, x in enumerate(self.class_names)}, self._as_number

        if self.classes == (0, 1):
            positions = {"0": 0, "1": 1, "FALSE": 0, "TRUE": 1} | positions

        def on_block(block: Block) -> Array:
            value = evaluate(text, block, known)
            incomplete_rows({text: value}, block, known)
            if not positions:
                return share(text, value, block)
            if isinstance(value, Basis):
                raise DataError(f"The response {text} holds counts, not one class for each row.")
            return _class_positions(text, as_labels(value), positions, unknown, block)

        return np.concatenate([np.empty(0, int), *source.map(columns_of([text]), on_block)])

    @staticmethod
    def _as_number(text: str, value: Varying, block: Block) -> Floats:
        return numeric(text, value, block)


def _class_positions(
    text: str, labels: Labels, positions: dict[str, int], unknown: int | None, block: Block
) -> Ints:
    codes = labels.positions(positions, -2 if unknown is None else unknown)
    if unknown is None and codes.min() == -2:
        row = int(codes.argmin())
        raise DataError(
            f"'{text}' is '{level_text(labels.levels[labels.codes[row]])}' in row "
            f"{block.start + row + 1}, a class that the model has not seen. Its classes are "
            f"{quoted(positions)}."
        )
    return codes


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Learner(Supervised):
    """A model whose public predictions all follow from `predictions`."""

    def labels(self, positions: Ints) -> Array:
        """The classes at these positions, in the response's own type, with None for -1."""
        if positions.min(initial=0) < 0 or any(isinstance(x, str) for x in self.classes):
            return np.array([*self.classes, None], dtype=object)[positions]
        return np.asarray(np.array(self.classes)[positions])

    def _predicted(self, new: Data | None, *, chances: bool = True) -> tuple[Source, Predictions]:
        source, own = self.opened(new), self.out_of_bag() if new is None else None
        return source, own or self.predictions(source, chances=chances)

    def predict(self, new: Data | None = None) -> Array:
        """The class or the number for each row of `new`, or None or NaN where there can be none.

        By default it is the training data, which a forest or a bagging predicts out of bag.
        """
        values = self._predicted(new, chances=False)[1].values
        return self.labels(values) if self.classes else values

    def predict_proba(self, new: Data | None = None) -> Frame:
        """The probability of each class, in a column named after it."""
        source, found = self._predicted(new)
        if (chances := found.chances) is None:
            raise OptionError(f"This model of {self.response} predicts numbers. Use predict.")
        return self._table_for(source, dict(zip(self.class_names, chances, strict=True)))

    def prediction_columns(
        self, source: Source, *, interval: str | None = None, level: float = 0.95
    ) -> Columns:
        no_interval(interval, "This model's predictions")
        return self.as_columns(self.predictions(source))

    def as_columns(self, found: Predictions) -> Columns:
        if found.chances is None:
            return {"estimate": found.values}
        names = (f"probability_{name}" for name in self.class_names)
        return {
            "predicted": self.labels(found.values),
            **dict(zip(names, found.chances, strict=True)),
        }

    def importance(self, new: Data | None = None, *, repeats: int = 5, seed: int = 0) -> Frame:
        """How much the error rate, or the RMSE, rises when each term is shuffled.

        Without `new` it is measured on the training rows, and so includes what was overfitted.
        The column `measured_on` says which.
        """
        return permutation_importance(self, new, repeats=repeats, seed=seed)

    def augment(self) -> Frame:
        """The training data with the model's predictions for it."""
        self.training_rows("augment")
        source, found = self._predicted(None)
        return frame_beside(source, self.as_columns(found))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Bagged(Learner):
    """A model whose members each leave out some rows. `oob` is what they predict for those."""

    oob: Predictions | None = field(default=None, metadata=NOT_SAVED)

    def out_of_bag(self) -> Predictions | None:
        return self.oob

    def oob_predictions(self) -> Frame:
        """Each row of the data as predicted by the members that left it out, if there are any."""
        self.training_rows("oob_predictions")
        source, found = self._predicted(None)
        return self._table_for(source, self.as_columns(found))
