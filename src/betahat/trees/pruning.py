"""Cost-complexity pruning, and its cross-validation (Breiman et al., 1984, chapters 3 and 8)."""

import heapq
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Bools, Floats, Ints
from betahat.trees.engine import Grower, Trees
from betahat.trees.summaries import Nodes, Shape, drops
from betahat.trees.training import Sample

# Complexities that are this close, as shares of the root's risk, differ only by rounding.
ROUNDING = 1e-13


def complexities(shape: Shape, risks: Floats) -> Floats:
    """For each split, the cost of a leaf at which pruning removes it. It is 0 for a leaf.

    Splits that go together form a group, whose complexity is the mean of their drops in risk. The
    strongest group that is left either stands, if its parent's does, or joins its parent's.
    """
    sums, parents = drops(shape, risks).tolist(), shape.parents.tolist()
    sizes, heads, found = [1] * len(sums), list(range(len(sums))), dict[int, float]()
    splits = np.flatnonzero(shape.left >= 0).tolist()
    heap = [(-sums[node], node, 1) for node in splits]
    heapq.heapify(heap)

    def head_of(node: int) -> int:
        while heads[node] != node:
            heads[node] = heads[heads[node]]
            node = heads[node]
        return node

    while heap:
        negative, node, size = heapq.heappop(heap)
        if size != sizes[node]:
            continue
        if parents[node] < 0 or (above := head_of(parents[node])) in found:
            found[node] = -negative
            continue
        heads[node] = above
        sums[above] += sums[node]
        sizes[above] += size
        heapq.heappush(heap, (-sums[above] / sizes[above], above, sizes[above]))
    costs = np.zeros(len(sums))
    costs[splits] = [found[head_of(node)] for node in splits]
    return costs


def pruned(trees: Trees, shape: Shape, standing: Bools) -> tuple[Trees, Bools]:
    """One tree with only the `standing` splits, and which of its nodes are left.

    Its leaves have no values, which the summaries of the nodes supply.
    """
    kept = np.append(standing, True)[shape.parents]
    nodes = trees.nodes[kept]
    nodes["child"] = np.where(standing, kept.cumsum()[shape.left] - 1, 0)[kept]
    nodes[nodes["child"] == 0] = 0
    starts = np.array([[0, 0, 0], [nodes.size, trees.subsets.size, 0]], np.int64)
    return Trees(nodes, trees.subsets, np.empty((0, 1)), starts), kept


@dataclass(frozen=True)
class Grown:
    """Trees with the summaries of their nodes. `costs` are complexities for each unit of weight."""

    trees: Trees
    shape: Shape
    nodes: Nodes
    costs: Floats
    leaves: Ints

    @classmethod
    def of(cls, grower: Grower, sample: Sample, inside: Bools, n_classes: int) -> "Grown":
        """A tree for each row of `inside`, on the rows that it marks."""
        weights = inside * sample.w
        trees = grower.grow(weights)[0]
        shape, roots = Shape.of(trees), trees.starts[:, 0]
        leaves = trees.leaves(sample.x, gaps=any(sample.gaps)) + roots[:-1, None]
        y = np.broadcast_to(sample.y, inside.shape)[inside]
        nodes = Nodes.of(shape, leaves[inside], y, weights[inside], n_classes)
        wholes = nodes.weights[roots[:-1]].repeat(np.diff(roots))
        return cls(trees, shape, nodes, complexities(shape, nodes.risks) / wholes, leaves)

    def trials(self, sample: Sample, inside: Bools, classes: bool, unit: float) -> Floats:
        """For each node: the costs between which it is a leaf; and the held-out rows' loss there,
        then its part in their variance. All are in the given unit."""
        tree, row = np.nonzero(~inside)
        at, y, w = self.leaves[tree, row], sample.y[row], sample.w[row]
        guesses = self.nodes.means.argmax(axis=1) if classes else self.nodes.means[:, 0]
        sums = np.zeros((3, guesses.size))
        while at.size:
            loss = guesses[at] != y if classes else (guesses[at] - y) ** 2
            loss = loss / unit
            sums += [
                np.bincount(at, x, guesses.size) for x in (w * loss, w * w * loss, (w * loss) ** 2)
            ]
            above = self.shape.parents[at]
            at, y, w = above[above >= 0], y[above >= 0], w[above >= 0]
        costs = np.append(self.costs / unit, np.inf)
        return np.vstack([costs[:-1], costs[self.shape.parents], sums])


def steps_of(costs: Floats, least: float) -> Floats:
    """The complexities at which the tree changes, from the highest down, and then `least`."""
    distinct = np.unique(costs[costs > least + ROUNDING])[::-1]
    apart = np.append(-np.diff(distinct) > ROUNDING, True)[: distinct.size]
    return np.append(distinct[apart], least)


def held_out_errors(trials: Floats, steps: Floats, w: Floats) -> tuple[Floats, Floats]:
    """The mean held-out loss of each step's tree, and its standard error.

    A step stands for the stretch of complexities
    from the one before it, and is tried in the middle of that.
    """
    tried = np.append(10 * steps[0], np.sqrt(steps[1:] * steps[:-1])) + ROUNDING
    # A node is a leaf for the steps from `first` up to `end`.
    end, first = np.searchsorted(-tried, -trials[:2], side="right")
    size = tried.size + 1
    total, cross, squares = (
        (np.bincount(first, sums, size) - np.bincount(end, sums, size)).cumsum()[:-1]
        for sums in trials[2:]
    )
    # The running sums leave rounding where the loss is none, which must not rank the trees.
    mean = np.maximum(total / w.sum(), 0).round(13)
    return mean, np.sqrt(np.maximum(squares - mean * (2 * cross - mean * (w @ w)), 0)) / w.sum()
