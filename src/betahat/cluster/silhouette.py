"""How well each row sits in its cluster."""

import numpy as np

from betahat.cluster.metrics import metric_of, taken
from betahat.core.arrays import Floats, Ints
from betahat.core.progress import report_share
from betahat.core.threads import in_threads
from betahat.kernels.pairs.layout import ROOT, SQUARES, Metric

_BLOCK = 384


def widths(x: Floats, codes: Ints, gamma: float, clusters: Ints) -> Floats:
    """The silhouette width of each point. Clusters are numbered from 1, and noise (0) gets NaN.

    The distance is Euclidean for numbers, the count of mismatches for codes, and for both the
    squared Euclidean distance plus `gamma` for each mismatch. With one cluster, all are NaN.
    """
    kind = SQUARES if codes.shape[1] else ROOT
    return _measured(metric_of(kind, x, codes, gamma if x.shape[1] else 1.0), clusters)[0]


def _measured(metric: Metric, clusters: Ints) -> tuple[Floats, Ints]:
    """Each point's width, and the nearest cluster that is not its own."""
    from betahat.kernels.pairs.measuring import nearest_clusters

    width, neighbour = np.full(clusters.size, np.nan), np.zeros(clusters.size, np.int64)
    order = np.argsort(clusters, kind="stable")[np.count_nonzero(clusters <= 0) :]
    names, sizes = np.unique(clusters[order], return_counts=True)
    if names.size < 2:
        return width, neighbour
    metric, ends, n = taken(metric, order), sizes.cumsum(), order.size

    def block(low: int) -> tuple[Floats, Ints]:
        count = min(_BLOCK, n - low)
        found, nearest = np.full((2, count), np.inf), np.zeros(count, np.int64)
        nearest_clusters(metric, ends, low, found, nearest, np.empty((3, _BLOCK)))
        return found, nearest

    blocks = []
    for done in (in_threads if n > 2 * _BLOCK else map)(block, range(0, n, _BLOCK)):
        blocks.append(done)
        report_share(len(blocks) * _BLOCK / n)
    (total, between), mates = np.hstack([x for x, _ in blocks]), (sizes - 1).repeat(sizes)
    within = total / np.maximum(mates, 1)
    larger = np.maximum(within, between)
    width[order] = np.where(mates > 0, between - within, 0) / np.where(larger == 0, 1, larger)
    neighbour[order] = names[np.concatenate([x for _, x in blocks])]
    return width, neighbour
