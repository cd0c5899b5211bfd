"""The silhouette width of each point."""

import numpy as np

from betahat.cluster.metrics import metric_of, taken, to_clusters
from betahat.core.arrays import Csr, Floats, Ints, sums_by
from betahat.kernels.pairs.layout import ROOT, SQUARES, Metric
from betahat.numeric import sparse

_CELLS = 2**21


def own_metric(x: Floats, codes: Ints, gamma: float) -> Metric:
    """Euclidean for numbers, the count of mismatches for codes, and for both the squared Euclidean
    distance plus `gamma` for each mismatch."""
    return metric_of(SQUARES if codes.shape[1] else ROOT, x, codes, gamma if x.shape[1] else 1.0)


def widths(metric: Metric | Csr, clusters: Ints) -> tuple[Floats, Ints]:
    """Each point's width, and the nearest cluster that is not its own.

    Clusters are numbered from 1, and noise (0) gets NaN. With one cluster, all are NaN. Sparse rows
    are apart by their squared distance, which at length 1 is twice 1 minus their cosine.
    """
    width, neighbour = np.full(clusters.size, np.nan), np.zeros(clusters.size, np.int64)
    order = np.argsort(clusters, kind="stable")[np.count_nonzero(clusters <= 0) :]
    names, sizes = np.unique(clusters[order], return_counts=True)
    if names.size > 1:
        if isinstance(metric, Metric):
            total, between, nearest = to_clusters(taken(metric, order), sizes)
        else:
            total, between, nearest = _squares_to_clusters(metric[order], sizes)
        mates = (sizes - 1).repeat(sizes)
        within = total / np.maximum(mates, 1)
        larger = np.maximum(within, between)
        width[order] = np.where(mates > 0, between - within, 0) / np.where(larger > 0, larger, 1)
        neighbour[order] = names[nearest]
    return width, neighbour


def _squares_to_clusters(x: Csr, sizes: Ints) -> tuple[Floats, Floats, Ints]:
    """As `to_clusters`. A mean of squared distances follows from the centre, with no pairs."""
    own, lengths = np.arange(sizes.size).repeat(sizes), sparse.row_squares(x)
    centres = sparse.group_means(x, own, sizes.size).T.tocsr()
    mean_lengths, step = sums_by(own, lengths) / sizes, max(1, _CELLS // sizes.size)
    (within, between), nearest = np.empty((2, own.size)), np.empty(own.size, np.int64)
    for start in range(0, own.size, step):
        part = slice(start, start + step)
        both = lengths[part, None] + mean_lengths
        means = both - 2 * (x[part] @ centres).toarray()
        means[means < 1e-12 * both] = 0
        cells = np.arange(len(means)), own[part]
        within[part], means[cells] = means[cells], np.inf
        between[part], nearest[part] = means.min(axis=1), means.argmin(axis=1)
    return within * sizes[own], between, nearest
