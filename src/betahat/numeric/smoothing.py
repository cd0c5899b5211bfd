"""Quick summaries of a scatter for plots and checks: a smooth trend, and equal bins."""

import numpy as np

from betahat.core.arrays import Floats

_MOST_POINTS = 20_000


def trend(x: Floats, y: Floats, span: float = 0.7) -> tuple[Floats, Floats]:
    """A local linear fit with tricube weights, on at most 20,000 evenly spaced rows."""
    stride = -(-x.size // _MOST_POINTS) or 1
    x, y = x[::stride], y[::stride]
    usable = np.isfinite(x) & np.isfinite(y)
    x, y = x[usable], y[usable]
    if x.size < 8 or x.min() == x.max():
        return np.empty(0), np.empty(0)
    grid = np.unique(np.quantile(x, np.linspace(0, 1, 41), method="nearest"))
    gaps = x - grid[:, None]
    reach = np.quantile(np.abs(gaps), span, axis=1, keepdims=True) + 1e-9 * np.ptp(x)
    gaps /= reach
    weights = np.maximum(1 - np.abs(gaps) * gaps * gaps, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    middle = (weights * gaps).sum(axis=1, keepdims=True)
    tilted = weights * (gaps - middle)
    slope = (tilted @ y) / ((tilted * (gaps - middle)).sum(axis=1) + 1e-6)
    return grid, weights @ y - slope * middle[:, 0]


def bin_edges(x: Floats, count: int) -> Floats:
    """The upper ends of all but the last of about `count` equal bins. Ties share a bin."""
    sample = x[:: -(-x.size // (10 * _MOST_POINTS))]
    edges = np.unique(np.quantile(sample, np.arange(1, count) / count))
    # Equal values that were computed in different blocks can differ in their last digit.
    return np.asarray(edges + 1e-12 * np.abs(edges))
