"""k-means of a table that is not in memory: the starts on a sample, then passes over every row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from betahat.cluster.clustering import cluster_column, labels_of
from betahat.cluster.engine import Search, TooFewError, nearest, search, usual_starts
from betahat.cluster.partition import Partition, search_findings, too_few
from betahat.cluster.profile import Profile
from betahat.cluster.space import Points, Space, Surveyed
from betahat.core.arrays import Array, Floats, Ints, sums_by
from betahat.core.errors import FitError
from betahat.core.progress import report_stage, working
from betahat.core.threads import crunching
from betahat.core.values import Finding
from betahat.data.columns import Block
from betahat.data.opening import Frame, frame_beside
from betahat.data.source import Source, T
from betahat.data.subset import Subset
from betahat.formula.frame import add_each
from betahat.formula.rows import Recipe
from betahat.kernels.clusters.layout import Cloud
from betahat.numeric.hashing import scrambled, seeds_from
from betahat.results.result import NOT_SAVED, call_text, given_options

# A table of up to this many numbers is simply read into memory.
CELLS_HELD = 5_000_000
ROWS_SEARCHED, ROWS_SHOWN = 200_000, 10_000
_FEWEST_SEARCHED, _SEARCHED_EACH = 12_000, 100
# The passes stop once the next would gain less than this share of the sum of squares.
_SETTLED, _MOST_PASSES = 1e-8, 50


def is_too_large(surveyed: Surveyed) -> bool:
    source = surveyed.source
    return not source.in_memory and source.n_rows * len(surveyed.space.numeric) > CELLS_HELD


def _pieces(space: Space, block: Block) -> Iterator[tuple[Floats, Ints]]:
    """The block's points and their positions. There is at least one piece, which may be empty."""
    yield np.empty((0, len(space.numeric))), np.empty(0, np.intp)
    for x, _, index in map(space.encoded, Recipe(space.design).rows(block)):
        yield x, index


def _fold(
    source: Source, space: Space, summarise: Callable[[Floats, Ints], T], merge: Callable[[T, T], T]
) -> T:
    def on_block(block: Block) -> T:
        return reduce(merge, (summarise(*piece) for piece in _pieces(space, block)))

    with crunching(source.n_rows * len(space.numeric)):
        return source.fold(Recipe(space.design).columns, on_block, merge)


def _cloud(x: Floats, weights: Floats | None = None) -> Cloud:
    codes, w = np.empty((len(x), 0), np.int32), np.ones(len(x)) if weights is None else weights
    return Cloud(np.ascontiguousarray(x), codes, w, np.zeros(1, np.int32), 0.0)


def _nearest(x: Floats, means: Floats) -> tuple[Ints, Floats]:
    labels, roots = nearest(_cloud(x), means, np.empty((len(means), 0), np.int32))
    return labels.astype(np.intp), roots


def _standardised(surveyed: Surveyed, scale: bool) -> tuple[Space, int]:
    def moments(x: Floats, _: Ints) -> tuple[int, Floats, Floats]:
        return len(x), np.einsum("ij->j", x), np.einsum("ij,ij->j", x, x)

    n, sums, squares = _fold(surveyed.source, surveyed.space, moments, add_each)
    spread = np.sqrt((squares - sums**2 / n) / (n - 1))
    return surveyed.space.moved(sums / n, spread, scale), n


@dataclass(frozen=True)
class _Sample:
    """Each point stands for `weights` rows. Those of the lowest `lots` are a simple sample."""

    x: Floats
    index: Ints
    weights: Floats
    lots: Floats

    @classmethod
    def of(cls, source: Source, space: Space, n: int, total: float, k: int, seed: int) -> "_Sample":
        """As in the engine, far points are drawn more often and weigh less."""
        affordable = max(_FEWEST_SEARCHED, CELLS_HELD // len(space.numeric))
        size, (origin,) = (
            max(min(ROWS_SEARCHED, affordable), _SEARCHED_EACH * k),
            seeds_from(seed, range(1)),
        )

        def draw(x: Floats, index: Ints) -> list[tuple[Array, ...]]:
            chances = np.minimum((np.einsum("ij,ij->i", x, x) / total + 1 / n) * (size / 2), 1)
            lots = scrambled(index.astype(np.uint64) + origin) / 2.0**64
            kept = np.flatnonzero(lots < chances)
            return [
                (
                    x[kept],
                    index[kept],
                    1 / chances[kept],
                    lots[kept] * n / min(size / 2, ROWS_SHOWN),
                )
            ]

        def merge(one: list[tuple[Array, ...]], other: list[tuple[Array, ...]]) -> Any:
            parts = one + other
            return [tuple(map(np.concatenate, zip(*parts, strict=True)))] if parts[16:] else parts

        return cls(*map(np.concatenate, zip(*_fold(source, space, draw, merge), strict=True)))


def _searched(source: Source, space: Space, cloud: Cloud, k: int, starts: int, seed: int) -> Search:
    def distinct(x: Floats) -> Floats:
        return np.unique(x, axis=0)[:k]

    try:
        if k > cloud.w.size:
            raise TooFewError(cloud.w.size)
        return search(cloud, k, starts, seed)
    except TooFewError:
        # The sample lacks some rare points, which all the rows may have.
        x = _fold(source, space, lambda x, _: distinct(x), lambda *two: distinct(np.vstack(two)))
    try:
        if k > len(x):
            raise TooFewError(len(x))
        fuller = _cloud(np.vstack([cloud.x, x]), np.append(cloud.w, np.ones(k)))
        return search(fuller, k, starts, seed)
    except TooFewError as error:
        raise too_few(k, error.count) from None


@dataclass(frozen=True)
class _Pass:
    """For the rows nearest to each centre: their number, sum, squared distances and first row."""

    centres: Floats
    sizes: Ints
    sums: Floats
    distances: Floats
    firsts: Floats

    @classmethod
    def of(cls, source: Source, space: Space, centres: Floats) -> "_Pass":
        k = len(centres)

        def summarise(x: Floats, index: Ints) -> "_Pass":
            (labels, roots), firsts = _nearest(x, centres), np.full(k, np.inf)
            firsts[labels[::-1]] = index[::-1]
            sums = np.column_stack([sums_by(labels, column, k) for column in x.T])
            sizes = np.bincount(labels, minlength=k)
            return cls(centres, sizes, sums, sums_by(labels, roots**2, k), firsts)

        return _fold(source, space, summarise, cls.__add__)

    def __add__(self, other: "_Pass") -> "_Pass":
        sizes, sums = self.sizes + other.sizes, self.sums + other.sums
        distances, firsts = self.distances + other.distances, np.fmin(self.firsts, other.firsts)
        return _Pass(self.centres, sizes, sums, distances, firsts)

    @property
    def means(self) -> Floats:
        return self.sums / self.sizes[:, None]

    @property
    def gains(self) -> Floats:
        """What each cluster saves when its centre moves to its mean."""
        return np.asarray(self.sizes * np.square(self.means - self.centres).sum(axis=1))


def _refined(source: Source, space: Space, centres: Floats, total: float) -> tuple[_Pass, bool]:
    """Lloyd's (1982) passes, and whether the centres settled."""
    found = _Pass.of(source, space, centres)
    for count in range(2, _MOST_PASSES + 2):
        if found.gains.sum() <= _SETTLED * found.distances.sum() + 1e-24 * total:
            return found, True
        report_stage(f"Refining on all the rows, pass {count}")
        if (
            count > _MOST_PASSES
            or not (following := _Pass.of(source, space, found.means)).sizes.all()
        ):
            break
        found = following
    return found, False


def streamed_partition(
    function: Callable[..., Any], surveyed: Surveyed, k: int, options: Mapping[str, Any]
) -> "StreamedPartition":
    source, seed = surveyed.source, int(options["seed"])
    space, n = _standardised(surveyed, options["scale"])
    total = (n - 1) * float(np.square(space.spread / space.scale).sum())
    sample = _Sample.of(source, space, n, total, k, seed)
    cloud = _cloud(sample.x, sample.weights)
    starts = int(options["starts"] or usual_starts(cloud, k))
    report_stage("Trying starts")
    found = _searched(source, space, cloud, k, starts, seed)
    last, settled = _refined(source, space, found.best.means, total)
    order = np.lexsort((last.firsts, -last.sizes))
    precedence = np.argsort(order)
    members = precedence[_nearest(sample.x, last.centres)[0]] + 1
    # A cluster too small for the simple sample still gets a point.
    shown = np.flatnonzero(sample.lots < 1)
    clusters, firsts = np.unique(members, return_index=True)
    shown = np.union1d(shown, firsts[~np.isin(clusters, members[shown])])
    fit = StreamedPartition(
        method=function.__name__,
        space=space,
        n=n,
        n_dropped=source.n_rows - n,
        means=last.centres[order],
        modes=np.empty((k, 0), np.int32),
        precedence=precedence,
        gamma=0.0,
        counts=last.sizes[order],
        squares=np.maximum(last.distances - last.gains, 0)[order],
        mismatches=np.zeros(k),
        total_squares=total,
        total_mismatches=0.0,
        starts=starts,
        hits=found.hits,
        sampled=found.sampled or sample.index.size,
        summary=Profile(space.in_units(last.means[order]), space.in_units(last.sums.sum(0) / n)),
        points=_shown(source, space, sample.x[shown], sample.index[shown], n),
        members=members[shown],
        source=source,
        findings=(),
        library=source.library,
        call=call_text(function.__name__, source, k, **given_options(function, options)),
    )
    found = replace(found, best=replace(found.best, converged=settled))
    return replace(fit, findings=(*surveyed.findings(space, n), *search_findings(fit, found)))


def _shown(source: Source, space: Space, x: Floats, index: Ints, n: int) -> Points:
    note = Finding(
        "sampled",
        f"This is of a random sample of {index.size:,} of the {n:,} rows.",
        "Small clusters have few rows in it.",
        "note",
    )
    codes, places = np.empty((index.size, 0), np.int32), np.arange(index.size)
    return Points(Subset(source, index), space, x, codes, places, (note,))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class StreamedPartition(Partition):
    """The `points` and their `members` are a sample, and the figures are of all the rows.

    `counts` are the sizes of the clusters.
    """

    counts: Ints
    members: Ints = field(default_factory=lambda: np.empty(0, np.intp), metadata=NOT_SAVED)
    source: Source | None = field(default=None, metadata=NOT_SAVED)

    def _source(self) -> Source | None:
        return self.source

    @cached_property
    def sizes(self) -> Ints:
        return self.counts

    def _own_source(self) -> Source:
        if self.source is None:
            raise FitError(
                "These clusters are of a table that was not in memory, so the saved result has no "
                "label for each row. Give the data to predict."
            )
        return self.source

    @property
    def labels(self) -> Array:
        """Each row's cluster, from a pass over the data. A row that was left out has NaN."""
        return labels_of(self._members_of(self._own_source()))

    def augment(self) -> Frame:
        """The data with each row's `cluster`, all in memory."""
        source = self._own_source()
        return frame_beside(source, cluster_column(self._members_of(source)))

    def _members_of(self, source: Source) -> Ints:
        space, centres, numbers = self.space, self.means[self.precedence], self.precedence + 1
        small = np.min_scalar_type(-1 - numbers.size)

        def place(block: Block) -> Ints:
            members = np.full(block.size, -1, small)
            for x, index in _pieces(space, block):
                members[index - block.start] = numbers[_nearest(x, centres)[0]]
            return members

        with working("Placing the rows"):
            parts: Sequence[Ints] = [*source.map(Recipe(space.design).columns, place)]
        return np.concatenate([np.empty(0, small), *parts])
