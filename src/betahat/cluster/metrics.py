"""Points laid out for the loops that measure the distances between them."""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.pairs.layout import STORED, Metric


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
