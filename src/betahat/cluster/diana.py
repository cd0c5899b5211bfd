"""Divisive hierarchical clustering."""

import numpy as np

from betahat.cluster.capacity import holds_matrix, require_room
from betahat.cluster.dendrogram import Dendrogram
from betahat.cluster.distances import Distance
from betahat.cluster.hierarchy import DIVISIVE, Hierarchy
from betahat.cluster.metrics import (
    condensed,
    stored_metric,
    taken,
    to_clusters,
    where_pairs_meet,
)
from betahat.cluster.raising import raised
from betahat.core.arrays import Ints
from betahat.core.options import plain_options
from betahat.core.progress import report_share, report_stage
from betahat.core.threads import in_threads
from betahat.data.opening import Data
from betahat.data.selection import Names
from betahat.kernels.pairs.layout import Division, Metric
from betahat.results.result import given_options

_WIDE, _DISTANCES_A_ROUND, _QUICK = 64, 50_000_000, 1_000


@plain_options
def diana(
    data: Data,
    k: int | None = None,
    *,
    distance: Distance | None = None,
    columns: Names = None,
    scale: bool = True,
    height: float | None = None,
    names: str | None = None,
    max_rows: int | None = None,
    sample: int | None = None,
) -> Hierarchy:
    """Build a tree of clusters by splitting the widest one, until each row stands alone.

    A split starts with the row that is on average farthest from the others. Rows follow it for as
    long as one is on average nearer to the splinter group than to the rest. A height is the
    diameter of the cluster that is split (Kaufman and Rousseeuw 1990, chapter 6). It equals R's
    `as.hclust(cluster::diana(scale(x)))`, and `glance` has the `divisive_coefficient`.

    The options are those of `hclust`. No matrix of distances is needed, so `max_rows` is 100,000
    by default. `sample` uses only so many rows, drawn at random.

    >>> import betahat as bh
    >>> tree = bh.diana({"x": [1, 2, 10, 12, 30]}, scale=False)
    >>> tree.heights
    array([ 1.,  2., 11., 29.])
    >>> tree.cut(height=5)
    array([1, 1, 2, 2, 3])
    """

    def admit(n: int, euclidean: bool) -> None:
        require_room(n, max_rows, matrix=False)

    options = {"distance": distance, "columns": columns, "scale": scale, "names": names}
    given = given_options(diana, options | {"max_rows": max_rows, "sample": sample})
    return raised("diana", DIVISIVE, data, given, k, height, admit, _divided)


def _divided(metric: Metric) -> Dendrogram:
    from betahat.kernels.pairs.dividing import divide

    n = metric.size
    wide = len(metric.x) > _WIDE and holds_matrix(n)
    metric = stored_metric(condensed(metric), n) if wide else taken(metric, np.arange(n))
    sums, room = to_clusters(metric, np.array([n]))[0], np.empty((5, n))
    pending, counts = np.tile([0, n], (n, 1)), np.array([1, 0, 0])
    state = Division(sums, np.zeros(n, np.int64), pending, np.full(n, sums.max()), counts)

    def split(budget: int) -> None:
        divide(metric, state, budget, room)

    report_stage("Splitting clusters")
    while counts[0]:
        if n <= _QUICK:
            split(_DISTANCES_A_ROUND)
            continue
        # One split can be long, so it runs on another thread while this one listens for Ctrl-C.
        list(in_threads(split, [_DISTANCES_A_ROUND], lambda: counts.put(2, 1)))
        counts[2] = 0
        report_share(1 - float(np.sum((np.diff(pending[: counts[0]]) / n) ** 2)))
    report_stage("Measuring diameters")
    return _by_diameter(metric, state.births[1:].argsort()[::-1] + 1)


def _by_diameter(metric: Metric, gaps: Ints) -> Dendrogram:
    """`gaps` has the splits from the last to the first, and the points are in their final order."""
    n = metric.size
    shape = Dendrogram(metric.rows, gaps, np.zeros(n - 1))
    diameters = [0.0] * n + where_pairs_meet(metric, shape.steps, n - 1)[:, 3].tolist()
    for node, (left, right) in enumerate(shape.children.tolist(), n):
        diameters[node] = max(diameters[node], diameters[left], diameters[right])
    # A part can be as wide as the whole, and then the stable sort keeps it below the whole.
    order = np.argsort(diameters[n:], kind="stable")
    return Dendrogram(metric.rows, gaps[order], np.array(diameters[n:])[order])
