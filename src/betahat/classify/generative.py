"""What lda, qda and naive_bayes share: priors, and Bayes' rule over the densities of classes."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.errors import FormulaError, OptionError, quoted
from betahat.core.numbers import percent, row_count
from betahat.core.options import as_number
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Facts, Page, Part, Table
from betahat.data.columns import level_text
from betahat.data.opening import Data
from betahat.data.source import Source
from betahat.formula.frame import ModelFrame, per_source_row
from betahat.formula.response import Target, class_position, target_of
from betahat.formula.rows import Recipe, Rows
from betahat.formula.variables import Factor
from betahat.results.result import call_text
from betahat.results.supervised import Learner, Predictions, Procedure

Priors: TypeAlias = Mapping[Any, float] | Sequence[float] | Floats | str | None
Positive: TypeAlias = str | float | bool | None
_ROUNDING = 2e-3


@dataclass(frozen=True)
class Setting:
    """A call, read and checked. `fields` are those that every `Generative` model has."""

    frame: ModelFrame
    names: list[str]
    priors: Floats
    fields: dict[str, Any]


def read_call(
    function: Callable[..., Any],
    formula: str,
    data: Data,
    priors: Priors,
    positive: Positive,
    **options: Any,
) -> Setting:
    target = target_of(formula, data, "classification")
    frame, classes = target.frame, target.classes
    if not frame.design.terms:
        raise FormulaError(
            f"The formula '{formula}' has no predictor to tell the classes apart. Add one after ~."
        )
    if not frame.design.intercept:
        frame = frame.with_design(frame.design_of(frame.design.products, True))
    assert isinstance(frame.response, Factor)
    counts, names = np.array(frame.response.counts), [level_text(x) for x in classes]
    shares = counts / counts.sum() if priors is None else _given_priors(priors, target)
    if not isinstance(priors, str | None):
        # By name, so that they still fit in a fold that lacks a class.
        priors = dict(zip(names, shares.tolist(), strict=True))
    options = {"priors": priors, "positive": positive, **options}
    fields = {
        "formula": frame.specification.text,
        "response": target.text,
        "design": frame.design,
        "classes": classes,
        "event": target.event(positive),
        "counts": counts,
        "priors": shares / shares.sum(),
        "n_dropped": frame.survey.n_dropped,
        "frame": frame,
        "procedure": Procedure.of(function, formula, **options),
        "library": frame.source.library,
        "call": call_text(function.__name__, formula, frame.source, **options),
    }
    return Setting(frame, names, fields["priors"], fields)


def _given_priors(priors: Any, target: Target) -> Floats:
    names, resampled = [level_text(x) for x in target.classes], target.frame.source.resampled
    if isinstance(priors, str) and priors == "equal":
        return np.full(len(names), 1 / len(names))
    if hasattr(priors, "items"):
        values = _in_class_order(priors, target, names)
    elif isinstance(priors, list | tuple) or np.ndim(priors) == 1:
        values = list(priors)
    else:
        raise OptionError(
            "The option priors must be 'equal', a dict by class or a list in class order, but it "
            f"is {priors!r}."
        )
    if len(values) != len(names):
        raise OptionError(
            f"The option priors has {len(values)} values, but '{target.text}' has the "
            f"{len(names)} classes {quoted(names)}. Give one for each, in that order."
        )
    for name, value in zip(names, values, strict=True):
        if not 0 < as_number(value) < 1:
            raise OptionError(
                f"Each prior must be a number between 0 and 1, but that of '{name}' is {value!r}."
            )
    if abs((total := math.fsum(values)) - 1) > _ROUNDING and not resampled:
        raise OptionError(f"The priors must add up to 1, but they add up to {total:g}.")
    return np.array(values, dtype=float)


def _in_class_order(priors: Any, target: Target, names: list[str]) -> list[Any]:
    found = {}
    for key, value in priors.items():
        try:
            found[class_position("priors", target.text, target.classes, key)] = value
        except OptionError:
            if not target.frame.source.resampled:
                raise
    if lacking := [name for k, name in enumerate(names) if k not in found]:
        raise OptionError(
            f"The option priors has no value for {quoted(lacking)}. Give one for each class."
        )
    return [found[k] for k in range(len(names))]


def posteriors(log_densities: Floats, priors: Floats) -> Floats:
    """Bayes' rule, in place, for a row for each class."""
    log_densities += np.log(priors)[:, None]
    log_densities -= log_densities.max(axis=0)
    np.exp(log_densities, out=log_densities)
    log_densities /= log_densities.sum(axis=0)
    return log_densities


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Generative(Learner):
    """`counts` and `priors` follow `classes`. `saved_hits` stands for the rows in a saved model."""

    counts: Ints
    priors: Floats
    n_dropped: int
    saved_hits: Ints | None = None

    def log_densities(self, rows: Rows) -> Floats:
        """A row for each class, up to a term that is the same for all of them."""
        raise NotImplementedError

    def _reading(self, recipe: Recipe) -> Recipe:
        """The recipe for the rows that `log_densities` takes."""
        return replace(recipe, dense=True)

    def _for_blocks_of(self, source: Source) -> Self:
        """The model as work on a source may refer to it: Dask sends that to other processes."""
        return self if source.in_memory else self.without_rows()

    def _per_row(
        self, recipe: Recipe, source: Source, work: Callable[[Rows], Floats], count: int
    ) -> Floats:
        with working("Predicting"), crunching(source.n_rows * self.design.width):
            return per_source_row(self._reading(recipe), source, work, count)

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        model = self._for_blocks_of(source)

        def work(rows: Rows) -> Floats:
            # A value too large to square has no density in any class, and so no prediction.
            with np.errstate(over="ignore", invalid="ignore"):
                return posteriors(model.log_densities(rows), model.priors)

        recipe = Recipe(self.design)
        return Predictions.most_probable(self._per_row(recipe, source, work, len(self.classes)))

    @cached_property
    def _hits(self) -> Ints:
        """How many training rows of each class are assigned to it."""
        if self.saved_hits is not None:
            return self.saved_hits

        frame = self.training_rows("The training accuracy")
        model = self._for_blocks_of(frame.source)

        def count(rows: Rows) -> Ints:
            best = (model.log_densities(rows) + np.log(model.priors)[:, None]).argmax(axis=0)
            return np.bincount(rows.y[best == rows.y], minlength=len(model.classes))

        with working("Classifying the training rows"), crunching(frame.size):
            return replace(frame, recipe=self._reading(frame.recipe)).fold(count)

    def _portable(self) -> Self:
        return replace(self, saved_hits=self._hits)

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def training_accuracy(self) -> float:
        """The share of the training rows that are classified correctly, which is optimistic."""
        return int(self._hits.sum()) / self.n

    def glance(self) -> dict[str, Cell]:
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "n_classes": len(self.classes),
            "event": self.class_names[self.event] if len(self.classes) == 2 else None,
            "training_accuracy": self.training_accuracy,
        }

    def _by_class(self, title: str, terms: Sequence[str], values: Floats, note: str = "") -> Table:
        """A table with a row for each term, from `values` with a row for each class."""
        headers = {f"class {k}": name for k, name in enumerate(self.class_names)}
        columns = {"term": terms, **dict(zip(headers, values, strict=True))}
        return Table(title, columns, {"term": "", **headers}, note)

    def _page_with(self, title: str, parts: Sequence[Part]) -> Page:
        classes = Table(
            "Classes",
            {
                "class": self.class_names,
                "n": self.counts,
                "prior": self.priors,
                "hits": self._hits / self.counts,
            },
            {"class": "", "n": "Rows", "prior": "Prior", "hits": "Right on training rows"},
        )
        accuracy = percent(self.training_accuracy)
        facts = [("Rows", row_count(self.n, self.n_dropped))]
        if len(self.classes) == 2:
            facts.append(("Event", f"{self.response} = {self.class_names[self.event]}"))
        facts.append(("Training accuracy", f"{accuracy} (optimistic: see cross_validate)"))
        lead = (
            f"The model assigns {accuracy} of its {self.n:,} training rows to the right one of the "
            f"{len(self.classes)} classes of {self.response}. Expect less on new rows."
        )
        shown = [classes, *parts, Facts("", facts)]
        return Page(title, self.formula, shown, self.findings, lead)
