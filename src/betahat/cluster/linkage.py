"""Building a hierarchy from the bottom up, with or without the matrix of distances."""

from collections.abc import Iterator

import numpy as np

from betahat.cluster.dendrogram import Dendrogram
from betahat.cluster.metrics import condensed, in_strips, rows_a_task, scratch, taken
from betahat.core.arrays import Floats, Ints
from betahat.core.progress import report_share, report_stage
from betahat.kernels.pairs.layout import SQUARES, Forest, Metric


def _forest(sizes: Floats, nearest: Ints, bound: Floats) -> Forest:
    return Forest(sizes, nearest, bound, bound.view(np.int64), np.zeros(sizes.size, np.int64))


def _seedlings(n: int, bound: float) -> Forest:
    return _forest(np.ones(n), np.full(n, -1), np.full(n, bound, float))


def _rounds(pairs: Ints, heights: Floats, size: int) -> Iterator[tuple[int, Ints, Floats]]:
    """The merges in runs of `size`: how many came before, and the places for these."""
    report_stage("Merging clusters")
    for done in range(0, len(pairs), size):
        report_share(1 - (1 - done / len(pairs)) ** 2)
        yield done, pairs[done : done + size], heights[done : done + size]


def by_matrix(metric: Metric, linkage: int, squared: bool) -> Dendrogram:
    """Any linkage. If `squared`, it works on squared distances and the heights are their roots."""
    from betahat.kernels.pairs.joining import join_stored

    n, distances = metric.size, condensed(metric, squared)
    pairs, heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    forest, alive, bits = _seedlings(n, 0), np.arange(n), distances.view(np.int64)
    for done, which, at in _rounds(pairs, heights, max(1, 10_000_000 // n)):
        join_stored(distances, bits, linkage, forest, alive[: n - done], which, at)
    return Dendrogram.of(pairs, np.sqrt(heights) if squared else heights)


def by_centroids(metric: Metric, linkage: int) -> Dendrogram:
    """Ward's or the centroid linkage of Euclidean distances, in memory that grows only with n."""
    from betahat.kernels.pairs.joining import join_centroids, look_ahead

    n, room = metric.size, scratch()
    pairs, heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    metric = metric._replace(kind=SQUARES, x=metric.x - metric.x.mean(axis=1, keepdims=True))
    forest, size = _seedlings(n, 0), min(256, rows_a_task(metric))

    def strip(first: int, last: int) -> None:
        own = scratch()
        look_ahead(metric, linkage, forest, first, last, own, own[0].view(np.int64))

    list(in_strips(metric, strip, n, size))
    for done, which, at in _rounds(pairs, heights, size):
        if n - done < 0.9 * forest.sizes.size:
            kept = np.flatnonzero(forest.gone == 0)
            nearest = forest.nearest[kept]
            nearest = np.where(nearest < 0, -1, kept.searchsorted(nearest))
            metric = taken(metric, kept)
            forest = _forest(forest.sizes[kept], nearest, forest.bound[kept])
        join_centroids(metric, linkage, forest, which, at, room, room[0].view(np.int64))
    return Dendrogram.of(pairs, np.sqrt(heights))


def by_spanning_tree(metric: Metric) -> Dendrogram:
    """The single linkage, in memory that grows only with n (Gower and Ross 1969)."""
    from betahat.kernels.pairs.joining import span

    n = metric.size
    pairs, heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    metric, forest = taken(metric, np.arange(n)), _seedlings(n, np.inf)
    for done, which, at in _rounds(pairs, heights, rows_a_task(metric)):
        span(metric, forest, done + 1, which, at, scratch())
    order = heights.argsort(kind="stable")
    return Dendrogram.of(pairs[order], heights[order])
