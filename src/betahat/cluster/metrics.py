"""Points laid out for the loops that measure the distances between them, and passes over them."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import TypeVar

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.progress import report_share
from betahat.core.threads import in_threads, serial_blas
from betahat.kernels.pairs.layout import BLOCK, SQUARES, STORED, Metric

T = TypeVar("T")
# The differences of one column that make a few hundredths of a second's work.
_TASK = 100_000_000
# From this many columns a product of matrices is faster, in pieces of this many cells.
_WIDE, _PRODUCTS = 24, 3_000_000
# The numbers that stay in the fastest cache.
_CACHED = 4096


def metric_of(kind: int, x: Floats, codes: Ints, gamma: float = 1.0) -> Metric:
    """A mismatch of `codes` adds `gamma`. A negative code is missing."""
    (n, p), q = x.shape, codes.shape[1]
    columns = np.empty((p + q, n))
    columns[:p], columns[p:] = x.T, np.where(codes < 0, np.nan, codes * (1.0 + gamma)).T
    caps = np.repeat([np.inf, gamma], [p, q])
    return Metric(kind, columns, caps, np.empty(0), n, np.arange(n))


def stored_metric(distances: Floats, n: int) -> Metric:
    return Metric(STORED, np.empty((0, n)), np.empty(0), distances, n, np.arange(n))


def taken(metric: Metric, order: Ints) -> Metric:
    """A copy with these points, in this order."""
    return metric._replace(x=metric.x.take(order, axis=1), rows=metric.rows[order])


def scratch() -> Floats:
    """The room that a loop over blocks of points works in."""
    return np.empty((3, BLOCK))


def rows_a_task(metric: Metric) -> int:
    """How many points to measure from between two chances to report progress or to stop."""
    return max(1, _TASK // (metric.rows.size * (len(metric.x) + 20)))


def in_strips(metric: Metric, work: Callable[[int, int], T], count: int, size: int) -> Iterator[T]:
    """Call `work(first, last)` on runs of `size` of the first `count` points, on all cores."""
    each = in_threads if 4 * metric.rows.size > rows_a_task(metric) else map
    strips = [(first, min(first + size, count)) for first in range(0, count, size)]
    for done, outcome in enumerate(each(lambda strip: work(*strip), strips), 1):
        report_share(done / len(strips))
        yield outcome


def condensed(metric: Metric, squared: bool = False) -> Floats:
    """Every distance, in the order (0, 1), (0, 2)... (1, 2)..."""
    from betahat.kernels.pairs.measuring import store

    n = metric.rows.size
    if metric.kind == STORED:
        return np.square(metric.stored) if squared else metric.stored.copy()
    distances = np.empty(n * (n - 1) // 2)

    def strip(first: int, last: int) -> None:
        store(metric, first, last, squared, distances, scratch())

    list(in_strips(metric, strip, n - 1, min(256, max(32, rows_a_task(metric)))))
    return distances


def where_pairs_meet(metric: Metric, steps: Ints, merges: int) -> Floats:
    """For each merge, the count, sum, sum of squares and greatest of the distances across it.

    The points are in a dendrogram's order, and `steps` has the merge of the gap before each.
    """
    from betahat.kernels.pairs.measuring import across

    def strip(first: int, last: int) -> Floats:
        found = np.zeros((merges, 4))
        across(metric, steps, first, last, found, scratch())
        return found

    whole, n = np.zeros((merges, 4)), metric.rows.size
    for found in in_strips(metric, strip, n - 1, min(256, rows_a_task(metric))):
        whole[:, :3] += found[:, :3]
        np.maximum(whole[:, 3], found[:, 3], out=whole[:, 3])
    return whole


def to_clusters(metric: Metric, sizes: Ints) -> tuple[Floats, Floats, Ints]:
    """Each point's total distance to its cluster, its least mean distance to another, and which.

    The points are sorted by cluster.
    """
    from betahat.kernels.pairs.measuring import nearest_clusters

    ends, x, n = sizes.cumsum(), metric.x, metric.rows.size
    wide = metric.kind <= SQUARES and len(x) >= _WIDE and bool(np.isinf(metric.caps).all())
    norms = np.einsum("ij,ij->j", x, x) if wide else np.empty(0)

    def strip(first: int, last: int) -> tuple[Floats, Ints]:
        found, nearest = np.full((2, last - first), np.inf), np.zeros(last - first, np.int64)
        products = x.T @ x[:, first:last] if wide else np.empty((0, 0))
        nearest_clusters(metric, ends, first, norms, products, found, nearest, scratch())
        return found, nearest

    cached = max(128, _CACHED // max(1, len(x)) // 32 * 32)
    size = min(BLOCK, max(16, _PRODUCTS // n if wide else min(cached, 5 * _TASK // n)))
    with serial_blas() if wide else nullcontext():
        found, nearest = zip(*in_strips(metric, strip, n, size), strict=True)
    total, between = np.hstack(found)
    return total, between, np.concatenate(nearest)
