"""Choosing the number of terms by cross-validation."""

import math
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.progress import report_stage
from betahat.curves.pursuit.ridges import Ridges, reach_of
from betahat.curves.pursuit.sample import Sample
from betahat.curves.pursuit.search import IDLE, Search

USUAL_MOST = 12
_PATIENCE, _ENOUGH_HELD = 2, 10_000


@dataclass(frozen=True)
class Choice:
    """`errors` has the held-out mean squared error of 0, 1, 2... terms, on `n` rows in `folds`.

    `std_errors` are those of each error's difference from the lowest, since the rows are the same.
    """

    terms: int
    errors: Floats
    std_errors: Floats
    folds: int
    n: int

    @property
    def most(self) -> int:
        return self.errors.size - 1


def _trifle(errors: Floats) -> float:
    """A fall in the error that is small beside both what is explained and what is not."""
    lowest = float(errors.min())
    return max(0.005 * min(lowest, float(errors[0]) - lowest), 1e-6 * float(errors[0]))


class _Fold:
    def __init__(self, sample: Sample, held: Ints, seed: int) -> None:
        kept = np.ones(sample.n, bool)
        kept[held] = False
        self.search = Search(sample.rows(np.flatnonzero(kept)), seed)
        self._x, self._y = sample.x[held], sample.y[held]

    def losses(self, ridges: Ridges | None) -> Floats:
        """The squared error of each held-out row, under some terms or under the mean."""
        training = self.search.whole
        if ridges is None:
            return np.asarray((self._y - float(training.w @ training.y) / training.n) ** 2)
        reach = reach_of(ridges.directions @ training.x.T)
        heights = ridges.within(reach, ridges.directions @ self._x.T)
        return np.asarray((self._y - heights.sum(axis=0)) ** 2)


def choose(sample: Sample, most: int | None, folds: int, seed: int) -> Choice:
    """Try up to `most` terms, or else go on until two more have brought nothing.

    Of a large table, only as many of the folds are used as hold enough rows to judge by.
    """
    folds = min(folds, sample.n)
    order = np.random.default_rng(seed).permutation(sample.n)
    count = min(folds, math.ceil(_ENOUGH_HELD * folds / sample.n))
    held = [np.sort(order[i::folds]) for i in range(count)]
    parts = [_Fold(sample, rows, seed) for rows in held]
    w = sample.w[np.concatenate(held)]
    w /= w.sum()
    losses = [np.concatenate([part.losses(None) for part in parts])]
    errors = np.array([w @ losses[0]])
    for terms in range(1, (most or USUAL_MOST) + 1):
        report_stage(f"Cross-validating term {terms}")
        for part in parts:
            part.search.grow()
        latest = np.concatenate([part.losses(part.search.fits[-1].ridges) for part in parts])
        errors = np.append(errors, w @ latest)
        stalled = terms > _PATIENCE and (
            errors[-_PATIENCE:].min() > errors[1:-_PATIENCE].min() - _trifle(errors)
        )
        if stalled and not most:
            break
    report_stage("Cross-validating the removal of terms")
    for part in parts:
        part.search.prune(1)
    for terms in range(1, errors.size):
        losses.append(
            np.concatenate([x.losses(x.search.on_every_row(terms).ridges) for x in parts])
        )
    active = [np.sum(part.search.variances(errors.size - 1) >= IDLE) for part in parts]
    return _judged(np.array(losses), w, max(1, int(np.median(active))), count)


def _judged(losses: Floats, w: Floats, active: int, folds: int) -> Choice:
    """The fewest terms whose error is as good as the lowest, up to chance and a trifle.

    No more are taken than are `active` in the folds, since flat terms differ only by luck.
    """
    errors = losses @ w
    best = 1 + int(errors[1:].argmin())
    excess = losses - losses[best] - (errors - errors[best])[:, None]
    std_errors = np.sqrt(excess**2 @ w**2)
    good = errors - std_errors - _trifle(errors) <= errors[best]
    return Choice(min(1 + int(good[1:].argmax()), active), errors, std_errors, folds, w.size)
