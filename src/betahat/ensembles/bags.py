"""Bootstrap samples of a model's rows, and the model refitted to each."""

from collections.abc import Callable, Iterator
from contextvars import copy_context
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.errors import BetahatError
from betahat.core.progress import report_stage
from betahat.core.threads import in_threads, serial_blas
from betahat.data.source import Source
from betahat.data.subset import Subset
from betahat.ensembles.ensemble import addends, losses
from betahat.formula.frame import ModelFrame
from betahat.results.refitting import quietly, require_same_target, units_of
from betahat.results.supervised import Predictions, Procedure, Supervised

T = TypeVar("T")
# These spend their time in NumPy and touch no global state, so several can run at once.
_LINEAR = {"lm", "glm", "step", "multinom", "lda", "qda", "naive_bayes"}
# These hold no rows out while they fit. Any other might judge itself on a copy of a training row.
_BLIND_TO_COPIES = {*_LINEAR, "knn", "mlp", "forest", "vote"}
_LARGE_CELLS = 200_000
_COPIES = "(copies)"


def _functions(procedure: Procedure) -> set[str]:
    own = procedure.function.__name__.strip("_")
    if own == "vote" and isinstance(procedure.options["weights"], str):
        own = "vote with learnt weights"
    return {own}.union(*map(_functions, procedure.earlier))


def takes_copies(procedure: Procedure) -> bool:
    """Whether a procedure is sure not to be misled by a row that is in its table twice."""
    return _functions(procedure) <= _BLIND_TO_COPIES


def draws(n: int, seed: int, bag: int) -> Ints:
    """How often each of `n` rows is drawn for a bag."""
    # Unlike a generator's methods, its raw bits are the same in every release of NumPy.
    bits = np.random.PCG64([seed, bag]).random_raw(n)
    return np.bincount((bits % np.uint64(n)).astype(np.intp), minlength=n)


@dataclass(frozen=True)
class Bag:
    """A bag's model, and what it says of the rows `outside`, which are positions among the units.

    If the response is constant in the bag, the model is that number or that class's position.
    """

    model: Supervised | float
    outside: Ints
    found: Predictions


def constant_predictions(value: float, classes: int, n: int) -> Predictions:
    if not classes:
        return Predictions(np.full(n, value))
    return Predictions(np.full(n, int(value)), np.eye(classes)[:, [int(value)]].repeat(n, axis=1))


class _Counted(Subset):
    """Each row that was drawn, once, with a column that says how often."""

    def __init__(self, parent: Source, counts: Ints) -> None:
        super().__init__(parent, np.flatnonzero(counts))
        Source.__init__(self, [*parent.names, _COPIES], self.origin)
        self._held[_COPIES] = counts[self._rows].astype(float)


def _by_weight(procedure: Procedure, frame: ModelFrame) -> Procedure | None:
    """The procedure for a `_Counted` bag, where that gives the same model from fewer rows."""
    same = procedure.name in ("lm", "glm", "multinom") and not frame.design.learnt
    if not same or frame.size < _LARGE_CELLS or frame.survey.n < 10 * frame.design.width:
        return None
    own = frame.recipe.weights
    return procedure.changed({"weights": f"({own}) * `{_COPIES}`" if own else _COPIES})


@dataclass(frozen=True)
class Units:
    """What is drawn: `rows` of the fit's source, or the cases that they count. `table` has them."""

    fit: Supervised
    table: Source
    rows: Ints
    weights: Floats
    truth: Array
    cases: bool

    @classmethod
    def of(cls, fit: Supervised) -> "Units":
        source = fit.training_rows("Resampling").source
        rows, weights, cases = units_of(fit)
        whole = source.in_memory and rows.size == source.n_rows and not cases
        table = source if whole else Subset(source, rows)
        return cls(fit, table, rows, weights, fit.observed(table), cases)

    def single(self) -> Supervised:
        """The fit without its rows, once predicting has made it learn what it leaves until then."""
        self.fit.predictions(Subset(self.table, np.arange(1)))
        return self.fit.without_rows()

    def _bag(self, procedure: Procedure, counts: Ints, counted: bool) -> Bag:
        inside, outside = np.arange(counts.size).repeat(counts), np.flatnonzero(counts == 0)
        if (truth := self.truth[inside]).min() == truth.max() and not self.fit.design.offsets:
            value = float(truth[0])
            found = constant_predictions(value, len(self.fit.classes), outside.size)
            return Bag(value, outside, found)
        rows = _Counted(self.table, counts) if counted else Subset(self.table, inside)
        model: Supervised = procedure.run(rows)
        require_same_target(model, self.fit)
        # It predicts even with no row outside, for the same reason as `single`.
        found = model.predictions(Subset(self.table, outside if outside.size else inside[:1]))
        found = found.among(model.class_names, self.fit.class_names)
        known = np.flatnonzero(~np.isnan(addends(found)[0, : outside.size]))
        if known.size < found.values.size:
            chances = None if found.chances is None else found.chances[:, known]
            outside, found = outside[known], Predictions(found.values[known], chances)
        return Bag(model.without_rows(), outside, found)

    def bags(
        self, procedure: Procedure, count: int, seed: int, *, copies: bool, label: str
    ) -> Iterator[Bag | BetahatError]:
        """Each bag, or why it failed. Without `copies`, a row that is drawn is in it only once."""
        frame, seeded = self.fit.training_rows("Resampling"), "seed" in procedure.tunable
        if self.cases:
            procedure = procedure.on_cases(frame.recipe.weights)
        weighted = _by_weight(procedure, frame) if copies and not self.cases else None
        procedure = weighted or procedure

        def one(bag: int) -> Bag | BetahatError:
            counts = draws(self.rows.size, seed, bag)
            own = procedure.changed({"seed": int(seed + 1 + bag)}) if seeded else procedure
            try:
                return self._bag(own, counts if copies else np.minimum(counts, 1), bool(weighted))
            except BetahatError as error:
                # The traceback would keep the bag's rows alive.
                return error.with_traceback(None)

        threaded = _functions(procedure) <= _LINEAR and frame.size >= _LARGE_CELLS
        with quietly(), serial_blas():
            for done, outcome in enumerate(_each(one, count, threaded)):
                report_stage(f"{label}: bag {done + 1} of {count}")
                yield outcome


def _each(work: Callable[[int], T], count: int, threaded: bool) -> Iterator[T]:
    if not threaded:
        return map(work, range(count))
    # In a fresh context, each fit would open a progress bar of its own.
    context = copy_context()
    return in_threads(lambda i: context.copy().run(work, i), range(count))


class OutOfBag:
    """Each unit's mean prediction by the bags that left it out, as the bags come in.

    `errors` has the error of that mean after each bag, and `own_errors` that of each bag alone.
    """

    def __init__(self, units: Units) -> None:
        self.units, self._classes, n = units, bool(units.fit.classes), units.rows.size
        self._sums = np.zeros((len(units.fit.classes) or 1, n))
        self.counts, self.losses, self._judged = np.zeros(n, np.intp), np.zeros(n), np.zeros(n)
        self.errors: list[float] = []
        self.own_errors: list[float] = []

    def add(self, bag: Bag) -> None:
        rows, truth = bag.outside, self.units.truth[bag.outside]
        sums = self._sums.take(rows, axis=1) + addends(bag.found)
        self._sums[:, rows] = sums
        self.counts[rows] += 1
        self._judged[rows] = weights = self.units.weights[rows]
        values = sums.argmax(axis=0) if self._classes else sums[0] / self.counts[rows]
        self.losses[rows] = losses(values, truth, self._classes)
        self.errors.append(_mean(self.losses, self._judged))
        self.own_errors.append(_mean(losses(bag.found.values, truth, self._classes), weights))

    def class_errors(self) -> Floats:
        truth, count = self.units.truth, len(self.units.fit.classes)
        return np.array([_mean(self.losses, self._judged * (truth == k)) for k in range(count)])

    def by_row(self) -> Predictions:
        """For each row of the fit's source. The cases of one row are pooled."""
        rows, n = self.units.rows, self.units.fit.training_rows("Resampling").source.n_rows
        counts = np.bincount(rows, self.counts, n)
        sums = np.array([np.bincount(rows, x, n) for x in self._sums])
        means = sums / np.where(counts > 0, counts, np.nan)
        return Predictions.most_probable(means) if self._classes else Predictions(means[0])


def _mean(values: Floats, weights: Floats) -> float:
    return float(values @ weights / total) if (total := weights.sum()) else np.nan
