"""A bandwidth for mean shift: one around which the number of clusters stays the same.

The idea is that of Comaniciu and Meer (2002).
"""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.spatial.distance import cdist

from betahat.cluster.density import rounded_up
from betahat.core.arrays import Floats, Ints
from betahat.data.source import scattered
from betahat.numeric.triangle import qr_triangle

STEP, STEADY_STEPS = 1.1, 4
_ROWS, _STARTS, _MOST_STEPS, _MOST_MOVES = 1_000, 200, 30, 50


@dataclass(frozen=True)
class Ladder:
    """Bandwidths from wide to narrow. `counts` are of the clusters with 2% of the rows or more.

    `usual` is scikit-learn's default: the mean radius that holds 30% of the rows.
    """

    bandwidths: Floats
    counts: Ints
    totals: Ints
    usual: float

    @classmethod
    def of(cls, points: Floats) -> "Ladder":
        """`points` are distinct. The rungs run from one cluster to a scatter of small ones."""
        x = points[scattered(len(points), _ROWS)]
        if x.shape[1] > (n := len(x)):
            x = qr_triangle(x.T).T
        rank = min(n - 1, max(1, int(0.3 * n) - 1))
        usual = rounded_up(np.partition(cdist(x, x), rank, axis=1)[:, rank].mean() or 1.0)
        rungs = {}
        for steps in (range(0, -_MOST_STEPS, -1), range(1, _MOST_STEPS)):
            for step in steps:
                sizes = _sizes(x, bandwidth := rounded_up(usual * STEP**step))
                large = sizes[sizes >= max(3, 0.02 * n)]
                rungs[bandwidth] = large.size, sizes.size
                if large.size <= 1 if step > 0 else large.sum() < 0.9 * n:
                    break
        bandwidths = sorted(rungs, reverse=True)
        counts, totals = np.array([rungs[x] for x in bandwidths]).T
        return cls(np.array(bandwidths), counts, totals, usual)

    @property
    def steady(self) -> float | None:
        """One from the longest stretch with the same several clusters, if that is long.

        It is the middle of those in the stretch that leave the fewest small clusters.
        """
        steps = groupby(range(self.counts.size), self.counts.__getitem__)
        run = max((list(x) for count, x in steps if count > 1), key=len, default=[])
        if len(run) < STEADY_STEPS:
            return None
        tidiest = self.bandwidths[run][self.totals[run] == self.totals[run].min()]
        return float(tidiest[(tidiest.size - 1) // 2])


def _sizes(x: Floats, bandwidth: float) -> Ints:
    """A rough mean shift of a small sample, with every start moving at once."""
    modes, halves = x[scattered(len(x), _STARTS)], np.einsum("ij,ij->i", x, x) / 2
    for _ in range(_MOST_MOVES):
        floor = (np.einsum("ij,ij->i", modes, modes) - bandwidth**2) / 2
        near = modes @ x.T - halves >= floor[:, None]
        support = near.sum(axis=1)
        before = modes
        modes = np.where(support[:, None], near @ x / np.maximum(support, 1)[:, None], modes)
        if np.abs(modes - before).max() <= 1e-3 * bandwidth:
            break
    apart, kept = cdist(modes, modes) > bandwidth, list[int]()
    for i in np.argsort(-support, kind="stable").tolist():
        if apart[i, kept].all():
            kept.append(i)
    distances = cdist(x, modes[kept])
    # Where there are more modes than starts, the rows of those that were missed count for none.
    return np.bincount(distances.argmin(axis=1)[distances.min(axis=1) <= 3 * bandwidth])
