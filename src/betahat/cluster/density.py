"""What dbscan and mean_shift share: a length chosen from the data, and placing new rows."""

import math
import os
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context

import numpy as np

from betahat.cluster.clustering import Predictive
from betahat.cluster.space import Points
from betahat.core.arrays import Floats, Ints
from betahat.core.progress import report_share

# Beyond this many columns a k-d tree no longer saves work.
TREE_COLUMNS = 8
_ROWS_AT_ONCE, _PAIRS_AT_ONCE = 65_536, 100_000_000


def rounded_up(length: float) -> float:
    """To three digits, so that the length that is printed gives the same clusters again."""
    return float(Context(3, ROUND_CEILING).create_decimal(f"{length:.12g}"))


def nearest(points: Floats, x: Floats, count: int, reach: float = math.inf) -> tuple[Floats, Ints]:
    """For each row of `x`, the distances to its nearest points, and their positions.

    One that lies beyond the `reach` may be given as infinitely far, at any position.
    """
    count = min(count, len(points))
    distances, positions = np.empty((len(x), count)), np.empty((len(x), count), np.intp)
    if points.shape[1] <= TREE_COLUMNS or len(points) * len(x) < 1e6:
        from scipy.spatial import KDTree

        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        for part in _parts(len(x), _ROWS_AT_ONCE):
            distances[part], positions[part] = tree.query(
                x[part], [*range(1, count + 1)], distance_upper_bound=reach
            )
        return distances, np.minimum(positions, len(points) - 1)
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points)
    for part in _parts(len(x), max(256, _PAIRS_AT_ONCE // len(points))):
        distances[part], positions[part] = search.kneighbors(x[part])
    return distances, positions


@contextmanager
def openmp_threads(count: int) -> Iterator[None]:
    """Hold scikit-learn's compiled loops to exactly this many threads, once it is imported."""
    from threadpoolctl import threadpool_limits

    # Without this variable, scikit-learn would use no more threads than there are cores.
    unset = "OMP_NUM_THREADS" not in os.environ
    os.environ.setdefault("OMP_NUM_THREADS", str(count))
    try:
        with threadpool_limits(count, "openmp"):
            yield
    finally:
        if unset:
            os.environ.pop("OMP_NUM_THREADS", None)


def _parts(n: int, step: int) -> Iterator[slice]:
    for start in range(0, n, step):
        report_share(start / n)
        yield slice(start, start + step)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DensityClustering(Predictive):
    """`chosen` says that the radius of a neighbourhood came from the data."""

    chosen: bool

    @abstractmethod
    def _clusters_at(self, x: Floats) -> Ints: ...

    @property
    def _unit(self) -> str:
        return "standard deviations" if self.space.scaled else "in the columns' units"

    def _clusters_of(self, points: Points) -> Ints:
        return self._clusters_at(points.x)
