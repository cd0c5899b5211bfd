"""Sending rows down trees."""

from typing import Any

from betahat.core.arrays import Array, Floats, Ints
from betahat.kernels.compiling import kernel, step, unsigned
from betahat.kernels.trees.layout import ABREAST, SUBSET, Grove

_STRIDE = 6


@step
def goes_right(node: Any, subsets: Ints, value: float) -> int:
    right: int = value >= node.value
    if node.kind == SUBSET:
        level = unsigned(value)
        return unsigned(subsets[unsigned(unsigned(node.value) + (level >> 3))] >> (level & 7) & 1)
    return unsigned(node.kind if value != value else right)


@step
def warm(nodes: Array, rows: int) -> int:
    """Read a tree straight through if many rows will use it, which is faster than as they do."""
    total = 0
    for i in range(0, len(nodes) if 20 * rows > len(nodes) else 0, 4):
        total += nodes[unsigned(i)].child
    return total


@step
def _descend(nodes: Array, subsets: Ints, x: Floats, plain: bool, lanes: Ints, count: int) -> None:
    """Put in `lanes[2]` the leaves of the `count` rows in `lanes[0]`.

    The rows take each step together, so that none waits for memory or mispredicts a branch. Those
    that have arrived mark time until they are next weeded out. With no missing value and no subset,
    the steps are `plain`, and twice as fast.
    """
    rows, places, owners = lanes[1], lanes[3], lanes[4]
    for i in range(count):
        rows[i], places[i], owners[i] = lanes[0, i], 0, i
    # A small tree is shallow.
    stride = 1 if len(nodes) <= 3 else _STRIDE if len(nodes) > 100 else 3
    while count:
        for _ in range(stride):
            for j in range(count if plain else 0):
                place = places[j]
                node = nodes[place]
                child = node.child + (x[rows[j], node.column] >= node.value)
                places[j] = child if node.child else place
            for j in range(0 if plain else count):
                place = places[j]
                node = nodes[place]
                child = node.child + goes_right(node, subsets, x[rows[j], node.column])
                places[j] = child if node.child else place
        for j in range(count):
            lanes[2, owners[j]], lanes[5, j] = places[j], nodes[places[j]].child > 0
        kept = 0
        for j in range(count):
            at = unsigned(kept)
            rows[at], places[at], owners[at] = rows[j], places[j], owners[j]
            kept += lanes[5, j]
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
def add_predictions(grove: Grove, x: Floats, gaps: bool, totals: Floats, lanes: Ints) -> None:
    """Add every tree's prediction for each row of `x` to that row of `totals`."""
    for t in range(len(grove.starts) - 1):
        nodes, subsets = (
            grove.nodes[grove.starts[t, 0] : grove.starts[t + 1, 0]],
            grove.subsets[grove.starts[t, 1] :],
        )
        shares = grove.shares[grove.starts[t, 2] :]
        plain = not gaps and grove.starts[t, 1] == grove.starts[t + 1, 1]
        lanes[0, 0] = warm(nodes, len(x))
        for first in range(0, len(x), ABREAST):
            count = min(ABREAST, len(x) - first)
            for i in range(count):
                lanes[0, i] = first + i
            _descend(nodes, subsets, x, plain, lanes, count)
            for i in range(count):
                add_leaf(totals, lanes[0, i], nodes[lanes[2, i]].value, shares)


@kernel
def find_leaves(grove: Grove, x: Floats, gaps: bool, leaves: Ints, lanes: Ints) -> None:
    """Replace each 0 in `leaves`, which has a row for each tree, by the leaf of that row of `x`."""
    for t in range(len(leaves)):
        nodes, subsets = (
            grove.nodes[grove.starts[t, 0] : grove.starts[t + 1, 0]],
            grove.subsets[grove.starts[t, 1] :],
        )
        plain, count = not gaps and grove.starts[t, 1] == grove.starts[t + 1, 1], 0
        for row in range(len(x)):
            lanes[0, count] = row
            count += leaves[t, row] == 0
            if count == ABREAST or row == len(x) - 1:
                _descend(nodes, subsets, x, plain, lanes, count)
                for i in range(count):
                    leaves[t, lanes[0, i]] = lanes[2, i]
                count = 0
