"""A hierarchy as an order of its points and the merge that closes each gap between them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betahat.cluster.metrics import taken, where_pairs_meet
from betahat.core.arrays import Floats, Ints
from betahat.data.source import scattered
from betahat.kernels.pairs.layout import Metric

# Heights that differ by less than this share differ only by rounding.
TIED = 1e-12
COPHENETIC_ROWS = 3_000


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """`order` has the points from left to right, so that every cluster is a run of them.

    Merge i, at `heights[i]`, joins the run that ends before place `gaps[i]` to the one that starts
    there. A node is a point below n, or n + i for merge i.
    """

    order: Ints
    gaps: Ints
    heights: Floats

    @classmethod
    def of(cls, pairs: Ints, heights: Floats) -> "Dendrogram":
        """From a point of each of the two clusters of every merge. The older goes on the left."""
        n = len(pairs) + 1
        above, sizes, children = list(range(2 * n - 1)), [1] * n, []

        def top(node: int) -> int:
            while above[node] != node:
                above[node] = above[above[node]]
                node = above[node]
            return node

        for new, (one, other) in enumerate(pairs.tolist(), n):
            left, right = sorted((top(one), top(other)))
            above[left] = above[right] = new
            children.append((left, right))
            sizes.append(sizes[left] + sizes[right])
        starts = [0] * (2 * n - 1)
        for node, (left, right) in zip(range(2 * n - 2, 0, -1), reversed(children), strict=False):
            starts[left], starts[right] = starts[node], starts[node] + sizes[left]
        return cls(np.argsort(starts[:n]), np.array([starts[x] for _, x in children]), heights)

    @property
    def n(self) -> int:
        return self.order.size

    @cached_property
    def _merges(self) -> Ints:
        # Only the two ends of a run are ever asked about.
        node, far_end, merges = self.order.tolist(), list(range(self.n)), []
        for new, gap in enumerate(self.gaps.tolist(), self.n):
            first, last = far_end[gap - 1], far_end[gap]
            merges.append((node[gap - 1], node[gap], first, last + 1))
            node[first] = node[last] = new
            far_end[first], far_end[last] = last, first
        return np.array(merges)

    @property
    def children(self) -> Ints:
        """Each merge's left and right nodes."""
        return self._merges[:, :2]

    @property
    def runs(self) -> Ints:
        """Each merge's first place, and the place after its last."""
        return self._merges[:, 2:]

    @cached_property
    def steps(self) -> Ints:
        """The merge of the gap before each place. The first place has none, and gets 0."""
        steps = np.zeros(self.n, np.int64)
        steps[self.gaps] = np.arange(self.n - 1)
        return steps

    @property
    def inversions(self) -> int:
        """How many merges are lower than the one before."""
        return int(np.count_nonzero(self.heights[1:] < self.heights[:-1] * (1 - TIED)))

    def edges(self, k: int) -> Ints:
        """The k + 1 places that bound the runs of k clusters."""
        return np.concatenate([[0], np.sort(self.gaps[self.n - k :]), [self.n]])

    def clusters(self, k: int) -> Ints:
        """Each point's cluster, numbered from 1 in the order in which they first appear."""
        edges, clusters = self.edges(k), np.empty(self.n, np.int64)
        firsts = np.minimum.reduceat(self.order, edges[:-1])
        clusters[self.order] = (firsts.argsort().argsort() + 1).repeat(np.diff(edges))
        return clusters

    def coefficient(self) -> float | None:
        """The mean of 1 - (the height at which a point first merges) / (the last height)."""
        if self.inversions or not self.heights[-1]:
            return None
        lone = np.count_nonzero(self.children < self.n, axis=1)
        return float(1 - lone @ self.heights / self.heights[-1] / self.n)

    def cophenetic(self, metric: Metric) -> float | None:
        """The correlation of the distances with the heights at which their pairs meet."""
        places = scattered(self.n, COPHENETIC_ROWS)
        steps = np.maximum.reduceat(self.steps[: places[-1] + 1], np.append(0, places[:-1] + 1))
        found = where_pairs_meet(taken(metric, self.order[places]), steps, self.n - 1)
        pairs, totals, squares, _ = found.T
        heights = self.heights - pairs @ self.heights / pairs.sum()
        ours, theirs = pairs @ heights**2, squares.sum() - totals.sum() ** 2 / pairs.sum()
        if ours <= TIED**2 * (pairs @ self.heights**2) or theirs <= TIED * squares.sum():
            return None
        return float(np.clip(heights @ totals / np.sqrt(ours) / np.sqrt(theirs), -1, 1))
