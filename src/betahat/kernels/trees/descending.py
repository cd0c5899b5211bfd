"""Sending rows down trees."""

from typing import Any

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.kernels.compiling import kernel, step, unsigned
from betahat.kernels.trees.layout import ABREAST, MISSING_RIGHT, SUBSET, Grove

# The bytes of rows that meet every tree before more are read.
_CACHED = 2**19


@step
def goes_right(node: Any, subsets: Ints, value: float) -> bool:
    if node.kind == SUBSET:
        level = unsigned(value)
        return subsets[unsigned(node.value) + (level >> 3)] >> (level & 7) & 1 == 1  # type: ignore[no-any-return]
    return (value >= node.value) | ((value != value) & (node.kind == MISSING_RIGHT))  # type: ignore[no-any-return]


@step
def _descend(nodes: Array, subsets: Ints, x: Floats, lanes: Ints, count: int) -> None:
    """Put in `lanes[2]` the leaves of the `count` rows in `lanes[0]`.

    The rows take each step together, so that none waits for memory or mispredicts a branch.
    """
    moving = lanes[1]
    for i in range(count):
        moving[i], lanes[2, i] = i, 0
    count *= nodes[0].child > 0
    while count:
        kept = 0
        for j in range(count):
            i = moving[j]
            node = nodes[lanes[2, i]]
            child = node.child + goes_right(node, subsets, x[lanes[0, i], node.column])
            lanes[2, i], moving[np.uint64(kept)] = child, i
            kept += nodes[np.uint64(child)].child > 0
        count = kept


@step
def add_leaf(totals: Floats, row: int, value: float, shares: Floats) -> None:
    """Add a leaf's prediction to a row of `totals`."""
    if totals.shape[1] == 1:
        totals[row, 0] += value
    elif value < 0:
        totals[row, unsigned(-1 - value)] += 1
    else:
        for k in range(totals.shape[1]):
            totals[row, k] += shares[unsigned(value), k]


@kernel
def add_predictions(grove: Grove, x: Floats, totals: Floats, lanes: Ints) -> None:
    """Add every tree's prediction for each row of `x` to that row of `totals`."""
    stretch = max(_CACHED // (8 * x.shape[1]), 4 * ABREAST)
    for start in range(0, len(x), stretch):
        end = min(start + stretch, len(x))
        for t in range(len(grove.starts) - 1):
            nodes, subsets = grove.nodes[grove.starts[t, 0] :], grove.subsets[grove.starts[t, 1] :]
            shares = grove.shares[grove.starts[t, 2] :]
            for first in range(start, end, ABREAST):
                count = min(ABREAST, end - first)
                for i in range(count):
                    lanes[0, i] = first + i
                _descend(nodes, subsets, x, lanes, count)
                for i in range(count):
                    add_leaf(totals, lanes[0, i], nodes[lanes[2, i]].value, shares)


@kernel
def find_leaves(grove: Grove, x: Floats, leaves: Ints, lanes: Ints) -> None:
    """Replace each 0 in `leaves`, which has a row for each tree, by the leaf of that row of `x`."""
    for t in range(len(leaves)):
        nodes, subsets = grove.nodes[grove.starts[t, 0] :], grove.subsets[grove.starts[t, 1] :]
        count = 0
        for row in range(len(x)):
            lanes[0, count] = row
            count += leaves[t, row] == 0
            if count == ABREAST or row == len(x) - 1:
                _descend(nodes, subsets, x, lanes, count)
                for i in range(count):
                    leaves[t, lanes[0, i]] = lanes[2, i]
                count = 0
