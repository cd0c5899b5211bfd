"""The rounds of gradient boosting, run by scikit-learn's HistGradientBoosting on our bins."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from betahat.core.arrays import Bools, Floats, Ints
from betahat.core.progress import report_share
from betahat.core.threads import thread_count
from betahat.trees.bins import Bins
from betahat.trees.conversion import Conversion
from betahat.trees.engine import Trees
from betahat.trees.losses import Loss, total_error, total_loss, unit_of
from betahat.trees.stopping import Stopping
from betahat.trees.training import Sample

_THEIR_NAMES = {"squared": "squared_error", "absolute": "absolute_error"}
# Below this many cells, threads spend longer waiting for one another than they save.
_THREADED_CELLS = 300_000
# scikit-learn fails on a column that has no value in the rows which it draws to look for bins.
_SCARCE = 1e-4


@dataclass(frozen=True)
class Problem:
    """What every run shares. `options` are scikit-learn's, and `most` limits the rounds."""

    sample: Sample
    bins: Bins
    loss: Loss
    options: Mapping[str, Any]
    most: int


class Watched:
    """Some rows, with their total loss and error after each round that they have been through."""

    def __init__(self, problem: Problem, rows: Ints) -> None:
        sample, self._loss, self._gaps = problem.sample, problem.loss, any(problem.sample.gaps)
        self.x, self.y, self.w = sample.x[rows], sample.y[rows], sample.w[rows]
        self.losses: list[float] = []
        self.errors: list[float] = []

    def start(self, baseline: Floats) -> None:
        self._scores = np.asfortranarray(np.tile(baseline, (self.y.size, 1)))
        self._note()

    def follow(self, stage: Sequence[Trees]) -> None:
        """Go through more rounds. `stage` has their trees for each column of the scores."""
        for t in range(len(stage[0])):
            for scores, trees in zip(self._scores.T, stage, strict=True):
                tree = trees.part(t, t + 1)
                scores += tree.nodes["value"].take(tree.leaves(self.x, gaps=self._gaps)[0])
            self._note()

    def _note(self) -> None:
        self.losses.append(total_loss(self._loss, self._scores, self.y, self.w))
        self.errors.append(total_error(self._loss, self._scores, self.y, self.w))


class _Scorer:
    """The one call that scikit-learn makes after each round. It goes on while the score rises."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.enough: Callable[[int], bool] | None = None

    def __call__(self, estimator: Any, *_: Any, **__: Any) -> int:
        done = len(estimator._predictors)
        report_share(done / self._most)
        return -1 if self.enough and self.enough(done) else done


class Descent:
    """Gradient boosting on the rows that are not `held`.

    Of scikit-learn's private attributes it reads only the trees and the score that they start from.
    """

    def __init__(self, problem: Problem, held: Bools | None = None) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        sample, loss = problem.sample, problem.loss
        held = np.zeros(sample.y.size, bool) if held is None else held
        self._problem, self.rows = problem, np.flatnonzero(~held)
        self.held = Watched(problem, np.flatnonzero(held))
        self.held_losses = self.held.losses
        y, w = sample.y[self.rows], sample.w[self.rows]
        self._unit = unit_of(loss, y)
        self._y, self._w = y / self._unit, None if w.min() == w.max() else w / w.mean()
        self._codes = problem.bins.codes(sample.x, self.rows)
        self._conversion = _prepared(problem, self._codes, w)
        self._stages: list[list[Trees]] = []
        self._taken = 0
        self._scorer = _Scorer(problem.most)
        kind = (
            HistGradientBoostingClassifier if loss == "log_loss" else HistGradientBoostingRegressor
        )
        self.estimator = kind(
            loss=_THEIR_NAMES.get(loss, loss),
            categorical_features=self._conversion.categorical,
            warm_start=True,
            scoring=self._scorer,
            early_stopping=True,
            validation_fraction=None,
            n_iter_no_change=1,
            **problem.options,
        )

    def extend(self, rounds: int) -> None:
        threads = thread_count() if self._codes.size >= _THREADED_CELLS else 1
        with _openmp().limit(limits=threads), warnings.catch_warnings():
            # The task is settled by now, so its doubt whether these are classes is of no use.
            warnings.filterwarnings("ignore", "The number of unique classes")
            self.estimator.set_params(max_iter=rounds).fit(self._codes, self._y, self._w)
        self._take_in()

    def settle(self, stopping: Stopping) -> Floats:
        """`stopping.search` for this run alone, which spares it the cost of resuming."""
        goal = stopping.patience

        def enough(done: int) -> bool:
            nonlocal goal
            if done == goal:
                self._take_in()
                goal = stopping.wanted(np.array(self.held_losses))
            return done >= goal

        self._scorer.enough = enough
        self.extend(stopping.most)
        self._scorer.enough = None
        return np.asarray(np.divide(self.held_losses, stopping.weight))

    @property
    def baseline(self) -> Floats:
        """The scores before the first round."""
        theirs: Floats = self.estimator._baseline_prediction[0]
        logged = self._problem.loss == "poisson"
        return theirs + math.log(self._unit) if logged else theirs * self._unit

    def _take_in(self) -> None:
        """Convert the rounds that are new, and send the held-out rows through them."""
        if not (new := self.estimator._predictors[self._taken :]):
            return
        unit = 1.0 if self._problem.loss == "poisson" else self._unit
        stage = [self._conversion.trees(theirs, unit) for theirs in zip(*new, strict=True)]
        if self.held.y.size:
            if not self._taken:
                self.held.start(self.baseline)
            self.held.follow(stage)
        self._stages.append(stage)
        self._taken += len(new)

    def trees(self) -> list[Trees]:
        """Every round so far, for each column of the scores."""
        return [Trees.joined(parts) for parts in zip(*self._stages, strict=True)]

    def gains(self, rounds: int) -> Floats:
        """Each column's gain in the first `rounds`."""
        theirs = [tree for trees in self.estimator._predictors[:rounds] for tree in trees]
        return self._conversion.gains(theirs, len(self._problem.sample.predictors))


def _prepared(problem: Problem, codes: Floats, w: Floats) -> Conversion:
    """Make constant the columns that scikit-learn could not handle, and note what it will see."""
    bins, ordered = problem.bins, len(problem.bins.cuts)
    categorical, present = np.zeros(bins.sources.size, bool), []
    for j, column in enumerate(codes.T):
        if j >= ordered:
            present.append(np.flatnonzero(np.bincount(column[column >= 0].astype(np.intp))) * 1.0)
            categorical[j] = present[-1].size > 1
            useless = not categorical[j]
        else:
            useless = (
                problem.sample.gaps[bins.sources[j]] and w[column >= 0].sum() < _SCARCE * w.sum()
            )
        if useless:
            column[:] = 0
    return Conversion(bins, categorical, present)


@cache
def _openmp() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")
