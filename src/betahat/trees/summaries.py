"""The shape of trees, and what the training rows in each of their nodes are like."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from betahat.core.arrays import Bools, Floats, Ints, sums_by
from betahat.trees.engine import Trees


@dataclass(frozen=True)
class Shape:
    """Positions among all the nodes of some trees, with -1 for none.

    The right child follows the `left` one. `layers` has the splits of each depth.
    """

    left: Ints
    parents: Ints
    layers: list[Ints]

    @classmethod
    def of(cls, trees: Trees) -> "Shape":
        roots, child = trees.starts[:, 0], trees.nodes["child"]
        left = np.where(child > 0, child + roots[:-1].repeat(np.diff(roots)), -1)
        parents, layers, layer = np.full(left.size, -1), [], roots[:-1]
        while (layer := layer[left[layer] >= 0]).size:
            layers.append(layer)
            parents[left[layer]] = parents[left[layer] + 1] = layer
            layer = np.concatenate([left[layer], left[layer] + 1])
        return cls(left, parents, layers)

    def add_up(self, values: Floats) -> Floats:
        """Add to each node's values those of all the nodes below it."""
        for splits in reversed(self.layers):
            values[splits] += values[self.left[splits]] + values[self.left[splits] + 1]
        return values


@dataclass(frozen=True, eq=False)
class Nodes:
    """For each node: its rows, their weight, and their mean or the share of each class.

    `risks` is the squared error, or the weight outside the likeliest class.
    """

    counts: Ints
    weights: Floats
    means: Floats
    risks: Floats

    @classmethod
    def of(cls, shape: Shape, leaves: Ints, y: Floats, w: Floats, n_classes: int) -> "Nodes":
        """From the leaf, the response and the weight of each row that a tree was grown on."""
        size = shape.left.size
        if n_classes:
            cells = sums_by(leaves * n_classes + y.astype(np.intp), w, size * n_classes)
            sums, origin = cells.reshape(size, n_classes), 0.0
        else:
            origin = float(np.median(y[:: 1 + y.size // 99]))
            sums = sums_by(leaves, w * (y - origin), size)[:, None]
        own = np.column_stack([np.bincount(leaves, None, size), np.bincount(leaves, w, size), sums])
        totals = shape.add_up(own)
        counts, weights, sums = totals[:, 0].astype(np.int64), totals[:, 1], totals[:, 2:]
        means = sums / weights[:, None] + origin
        if n_classes:
            risks = sums.sum(axis=1) - sums.max(axis=1)
            return cls(counts, weights, means, risks)
        risks = sums_by(leaves, w * (y - means[leaves, 0]) ** 2, size)
        return cls(counts, weights, means, shape.add_up(risks + _gains(shape, weights, means)))

    def __getitem__(self, kept: Bools) -> "Nodes":
        return Nodes(self.counts[kept], self.weights[kept], self.means[kept], self.risks[kept])

    def gains(self, shape: Shape, entropy: bool) -> Floats:
        """How much each split lowers the entropy, or else the Gini impurity or squared error."""
        if not entropy:
            return _gains(shape, self.weights, self.means)
        return drops(shape, -self.weights * xlogy(self.means, self.means).sum(axis=1))


def _gains(shape: Shape, weights: Floats, means: Floats) -> Floats:
    left, right = shape.left, shape.left + 1
    squares = ((means[left] - means[right]) ** 2).sum(axis=1)
    return np.where(left < 0, 0, squares * weights[left] * (weights[right] / weights))


def drops(shape: Shape, values: Floats) -> Floats:
    """How much each split's value exceeds the sum of its children's, and 0 for a leaf."""
    return np.where(shape.left < 0, 0, values - values[shape.left] - values[shape.left + 1])
