"""The bootstrap samples of a forest, and what is measured on the rows that each leaves out."""

from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.threads import in_threads, in_turn
from betahat.data.workers import active_client, spread
from betahat.numeric.hashing import seeds_from
from betahat.trees.engine import Grower, Trees, batches
from betahat.trees.training import Sample

# Importance is measured on at least this many rows of each tree, and this many in all.
_ROWS_EACH, _ROWS_IN_ALL = 1_000, 200_000


@dataclass(frozen=True)
class Bags:
    """Each tree's bag is `fraction` times as many draws as there are rows."""

    sample: Sample
    classes: bool
    fraction: float
    seed: int

    def seeds(self, trees: range) -> Ints:
        return seeds_from(self.seed, trees)

    def counts(self, trees: range) -> Floats:
        from betahat.kernels.trees.bags import draw

        counts = np.zeros((len(trees), n := self.sample.y.size))
        draw(self.seeds(trees), max(1, round(self.fraction * n)), counts)
        return counts

    def grow(self, grower: Grower, count: int) -> tuple[Trees, Floats, Floats, Floats]:
        """The trees; each column's gain; the out-of-bag error after each tree; and each row's
        out-of-bag outputs, which are NaN if every bag had the row."""
        from betahat.kernels.trees.bags import tally

        x, y, w = self.sample.x, self.sample.y, self.sample.w

        def grow(trees: range) -> tuple[Trees, Floats, Floats]:
            counts = self.counts(trees)
            weights = counts * w if self.sample.weighted else counts
            return *grower.grow(weights, self.seeds(trees)), counts

        def placed(grown: Trees, gains: Floats, counts: Floats) -> tuple[Trees, Floats, Ints]:
            return grown, gains, grown.leaves(x, counts > 0, gaps=any(self.sample.gaps))

        totals, state = np.zeros((y.size, grower.rules.width)), np.zeros((y.size + 1, 3))
        parts, gains, changes, jobs = (
            [],
            np.zeros(x.shape[1]),
            np.empty((count, 2)),
            batches(count, y.size),
        )
        outcomes = in_turn(lambda job: placed(*grow(job)), jobs, y.size * count, grower.stop)
        if client := active_client():
            # Only the trees come back. Which rows each left out follows from its seed.
            own_trees = zip(spread(client, lambda job: grow(job)[:2], jobs), jobs, strict=True)
            outcomes = in_threads(lambda pair: placed(*pair[0], self.counts(pair[1])), own_trees)
        for (grown, own, leaves), job in zip(outcomes, jobs, strict=True):
            tally(
                grown.grove,
                leaves,
                y,
                self.classes,
                w,
                totals,
                state,
                changes[job.start : job.stop],
            )
            parts.append(grown)
            gains += own
        losses, weights = changes.cumsum(axis=0).T
        with np.errstate(invalid="ignore"):
            curve, outputs = np.maximum(losses, 0) / weights, totals / state[:-1, :1]
        return Trees.joined(parts), gains, curve, outputs

    def shuffled(self, trees: Trees) -> Floats:
        """For each tree and term, the rise in the out-of-bag error when the term is shuffled."""
        from betahat.kernels.trees.bags import shuffle_terms

        x, y, w = self.sample.x, self.sample.y, self.sample.w
        terms = np.array([predictor.term for predictor in self.sample.predictors], np.int64)
        most, width = max(_ROWS_EACH, _ROWS_IN_ALL // len(trees)), terms[-1] + 1

        def work(job: range) -> Floats:
            own, rises = trees.part(job.start, job.stop), np.zeros((len(job), width))
            room = np.empty(y.size + 1, np.uint32), np.zeros(width, np.int64)
            bags = own.grove, self.seeds(job), self.counts(job)
            shuffle_terms(*bags, x, y, self.classes, w, terms, most, *room, rises)
            return rises

        return np.concatenate(list(in_turn(work, batches(len(trees), y.size), y.size * len(trees))))
