"""The search for the best k centres, which k-means, k-modes and k-prototypes share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from betahat.cluster.space import Points
from betahat.core.arrays import Floats, Ints, sums_by
from betahat.core.progress import report_stage
from betahat.core.threads import in_turn
from betahat.kernels.clusters.layout import LANES, Centres, Cloud, Places, Tallies
from betahat.numeric.hashing import seeds_from

_MOST_PASSES = 1_000
# Starts are compared once a pass gains less than this share of the cost.
_NEARLY = 1e-5
# Beyond twice this many rows, the starts run on a sample of this many.
_SAMPLE, _SAMPLE_EACH = 12_000, 100
# A start that is within this share of the best on the sample may be the best on all the rows.
_CONTENDING, _MOST_CONTENDERS = 0.01, 10


@dataclass(frozen=True)
class Solution:
    """`modes` are levels as a `Cloud` numbers them. Each cluster's cost has two parts."""

    means: Floats
    modes: Ints
    squares: Floats
    mismatches: Floats
    cost: float
    converged: bool
    labels: Ints | None = None


class TooFewError(Exception):
    """Only `count` points differ."""

    def __init__(self, count: int) -> None:
        self.count = count


def cloud_of(points: Points, gamma: float) -> Cloud:
    firsts = np.cumsum([0, *map(len, points.space.levels)], dtype=np.int32)
    return Cloud(points.x, points.codes + firsts[:-1], np.ones(points.n), firsts, float(gamma))


def _centres(cloud: Cloud, means: Floats, modes: Ints) -> Centres:
    width = -(-(k := len(means)) // LANES) * LANES
    centres = Centres(
        np.zeros((means.shape[1], width)), np.full((cloud.firsts[-1], width), cloud.gamma)
    )
    centres.means[:, :k] = means.T
    if modes.size:
        centres.misses[modes, np.arange(k)[:, None]] = 0
    return centres


def _places(n: int, k: int) -> Places:
    return Places(np.empty(n, np.uint32), np.empty(n), np.empty(n), np.empty(k + LANES))


def nearest(cloud: Cloud, means: Floats, modes: Ints) -> tuple[Ints, Floats]:
    """For each point, the first of its nearest centres, and the square root of its cost there."""
    from betahat.kernels.clusters.exchange import assign

    places = _places(cloud.w.size, len(means))
    assign(cloud, _centres(cloud, means, modes), len(means), places)
    return places.labels, places.upper


class _Bench:
    """Room to run starts on one cloud, one after another."""

    def __init__(self, cloud: Cloud, k: int, stopped: Ints) -> None:
        (n, p), q = cloud.x.shape, cloud.codes.shape[1]
        self.cloud, self.k, self.stopped, self.places = cloud, k, stopped, _places(n, k)
        counts, ties = np.empty((k, cloud.firsts[-1]), np.int64), np.empty((k, q), np.int64)
        self.tallies = Tallies(
            np.empty(k), np.empty((k, p)), counts, ties, np.empty((k, p)), np.empty(k)
        )
        self._rivals = _centres(cloud, cloud.x[:1], cloud.codes[:1])
        self._room = (
            np.empty(LANES, np.int64),
            np.empty(LANES * n),
            self.places.upper,
            self.places.lower,
        )

    def start(self, seed: np.uint64, tries: int, tolerance: float) -> Solution:
        from betahat.kernels.clusters.seeding import seed_centres

        cloud, picks = self.cloud, np.empty(self.k, np.int64)
        count = seed_centres(cloud, seed, tries, picks, self._rivals, *self._room, self.stopped)
        if count < self.k:
            raise TooFewError(count)
        return self.improve(cloud.x[picks], cloud.codes[picks], tolerance)

    def improve(
        self, means: Floats, modes: Ints, tolerance: float, labels: Ints | None = None
    ) -> Solution:
        """Go on from these centres, or from `labels`. The solution's labels last until the next."""
        from betahat.kernels.clusters.exchange import assign, exchange, own_costs, recentre

        cloud, places, tallies = self.cloud, self.places, self.tallies
        centres, enough, squares = _centres(cloud, means, modes), 0.0, np.zeros(self.k)
        if labels is None:
            enough = tolerance * assign(cloud, centres, self.k, places)
        else:
            places.labels[:], places.upper[:] = labels, np.inf
        recentre(cloud, places.labels, centres, tallies)
        converged = exchange(cloud, centres, places, tallies, enough, _MOST_PASSES, self.stopped)
        if not tolerance:
            # The running sums have gathered rounding.
            recentre(cloud, places.labels, centres, tallies)
        own_costs(cloud, places.labels, centres, squares)
        modes, mismatches = modes_of(cloud, tallies.counts)
        cost = float(squares.sum() + cloud.gamma * mismatches.sum())
        means = centres.means[:, : self.k].T.copy()
        return Solution(means, modes, squares, mismatches, cost, converged, places.labels)


def modes_of(cloud: Cloud, counts: Ints) -> tuple[Ints, Floats]:
    """From each cluster's counts of the levels, its first modes and its number of mismatches."""
    if not counts.size:
        return np.empty((len(counts), 0), np.int32), np.zeros(len(counts))
    size = counts.shape[1]
    ranked = np.maximum.reduceat(counts * size + np.arange(size)[::-1], cloud.firsts[:-1], axis=1)
    mismatches = counts.sum(axis=1) - (ranked // size).sum(axis=1)
    return (size - 1 - ranked % size).astype(np.int32), mismatches.astype(float)


@dataclass(frozen=True)
class Search:
    """`costs` has each start's, on the rows that it ran on."""

    best: Solution
    costs: Floats
    sampled: int = 0

    @property
    def hits(self) -> int:
        """The starts that ended at about the best one's cost."""
        return int(np.count_nonzero(self.costs <= self.costs.min() * (1 + 10 * _NEARLY)))


def usual_starts(cloud: Cloud, k: int) -> int:
    """As many starts as take a fraction of a second, from 10 to 100."""
    rows = min(cloud.w.size, 2 * _sample_size(k))
    work = rows * (k + LANES) * (cloud.x.shape[1] + cloud.codes.shape[1] + LANES)
    return int(np.clip(10**8 // work, 10, 100))


def _sample_size(k: int) -> int:
    return max(_SAMPLE, _SAMPLE_EACH * k)


def _sample(cloud: Cloud, size: int, seed: int) -> Cloud:
    """For numbers, far points are drawn more often and weigh less (Bachem et al., 2018)."""
    rng, n = np.random.default_rng(seed), cloud.w.size
    if cloud.codes.size:
        rows, w = np.flatnonzero(rng.random(n) * n < size), None
    else:
        squares = np.einsum("ij,ij->i", cloud.x, cloud.x)
        squares *= cloud.w
        chances = np.minimum((squares / squares.sum() + cloud.w / cloud.w.sum()) * (size / 2), 1)
        rows = np.flatnonzero(rng.random(n) < chances)
        w = cloud.w[rows] / chances[rows]
    return cloud._replace(
        x=cloud.x[rows], codes=cloud.codes[rows], w=np.ones(rows.size) if w is None else w
    )


def _contenders(cloud: Cloud, found: Sequence[Solution]) -> list[Solution]:
    """The best solutions on a sample, without those that divide it much as a better one does."""
    kept: list[tuple[Solution, Ints]] = []
    for solution in sorted(found, key=lambda x: x.cost):
        if kept and (
            solution.cost > kept[0][0].cost * (1 + _CONTENDING) or len(kept) == _MOST_CONTENDERS
        ):
            break
        labels, k = (
            nearest(cloud, solution.means, solution.modes)[0].astype(np.int64),
            len(solution.means),
        )

        def agreement(other: Ints, labels: Ints = labels, k: int = k) -> float:
            pairs, counts = np.unique(labels * k + other, return_counts=True)
            most = np.zeros(k, np.int64)
            np.maximum.at(most, pairs // k, counts)
            return float(most.sum() / labels.size)

        if all(agreement(other) < 0.98 for _, other in kept):
            kept.append((solution, labels))
    return [solution for solution, _ in kept]


def search(cloud: Cloud, k: int, starts: int, seed: int, *, rough: bool = False) -> Search:
    """The best of many starts. A `rough` search stays on this thread, and stops a little early."""
    stopped, n, tolerance = np.zeros(1, np.int64), cloud.w.size, _NEARLY * (30 if rough else 1)
    effort, seeds = (k + LANES) * (not rough), seeds_from(seed, range(starts))

    def stop() -> None:
        stopped[0] = 1

    def on_all(rows: Cloud, keep: bool) -> list[Solution]:
        def some(numbers: range) -> list[Solution]:
            bench, found = _Bench(rows, k, stopped), list[Solution]()
            for i in numbers:
                # Greedy seeds are better, and less greedy ones differ more from one another.
                own = bench.start(seeds[i], 2 if i % 2 else LANES, tolerance)
                leading = keep and all(own.cost < x.cost for x in found)
                found.append(replace(own, labels=bench.places.labels.copy() if leading else None))
            return found

        size = starts if rough else max(1, min(-(-starts // 4), 10**6 // (rows.w.size * k)))
        jobs = [range(i, min(i + size, starts)) for i in range(0, starts, size)]
        return [
            x
            for part in in_turn(some, jobs, rows.w.size * starts * effort // 10, stop)
            for x in part
        ]

    found, sampled = [], 0
    if n > 2 * _sample_size(k):
        sample = _sample(cloud, _sample_size(k), seed)
        try:
            found, sampled = on_all(sample, False), sample.w.size
        except TooFewError:
            # The sample lacks some rare points, which all the rows may have.
            stopped[0] = 0
    found = found or on_all(cloud, True)
    costs = np.array([solution.cost for solution in found])
    if sampled:
        report_stage("Refining on all the rows")
        contenders = _contenders(sample, found)[: 1 if rough else None]
        tolerance *= len(contenders) > 1 or rough

        def refine(solution: Solution) -> Solution:
            return _Bench(cloud, k, stopped).improve(solution.means, solution.modes, tolerance)

        found = list(in_turn(refine, contenders, n * effort, stop))
    best = min(found, key=lambda solution: solution.cost)
    if tolerance and not rough:
        bench = _Bench(cloud, k, stopped)
        [best] = in_turn(
            lambda x: bench.improve(x.means, x.modes, 0, x.labels), [best], n * effort // 10, stop
        )
    return Search(_settled(cloud, best) if cloud.codes.size else best, costs, sampled)


def _settled(cloud: Cloud, solution: Solution) -> Solution:
    """Send each point to the first of its nearest centres, as `predict` will.

    Mismatches often tie. Breaking the ties can move a mode, which only lowers the cost further.
    """
    k, size = len(solution.means), int(cloud.firsts[-1])
    means, modes, previous = solution.means.copy(), solution.modes.copy(), None
    for _ in range(_MOST_PASSES):
        labels, roots = nearest(cloud, means, modes)
        sizes = np.bincount(labels, minlength=k)
        if not sizes.all():
            means[sizes.argmin()], modes[sizes.argmin()] = (
                cloud.x[roots.argmax()],
                cloud.codes[roots.argmax()],
            )
            continue
        if previous is not None and np.array_equal(labels, previous):
            break
        cells = labels[:, None] * np.int64(size) + cloud.codes
        counts, previous = np.bincount(cells.ravel(), minlength=k * size).reshape(k, size), labels
        modes, mismatches = modes_of(cloud, counts)
        for j, column in enumerate(cloud.x.T):
            means[:, j] = sums_by(labels, column, k) / sizes
    gaps = cloud.x - means[labels]
    squares = sums_by(labels, np.einsum("ij,ij->i", gaps, gaps), k)
    cost = float(squares.sum() + cloud.gamma * mismatches.sum())
    return Solution(means, modes, squares, mismatches, cost, solution.converged, labels)
