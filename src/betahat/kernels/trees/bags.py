"""Bootstrap samples, and what the rows that they leave out say about the trees."""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.chance import uniform
from betahat.kernels.compiling import kernel, step, unsigned
from betahat.kernels.trees.descending import add_leaf, goes_right, warm
from betahat.kernels.trees.layout import Grove

# Each use of a tree's seed reads its own part of the stream.
_DRAWS, _SHUFFLES = 2**60, 2**61


@kernel
def draw(seeds: Ints, size: int, counts: Floats) -> None:
    """For each seed, add to a row of `counts` how often each row is among `size` draws."""
    for t in range(len(seeds)):
        for i in range(size):
            counts[t, unsigned(uniform(seeds[t], _DRAWS + i) * counts.shape[1])] += 1


@step
def _likeliest(table: Floats, row: int) -> int:
    best = 0
    for k in range(table.shape[1]):
        best = k if table[row, k] > table[row, best] else best
    return best


@step
def _loss(estimate: float, truth: float, classes: bool) -> float:
    """`estimate` is a number, a class, or the probability of the second of two."""
    if classes:
        return 1.0 if np.ceil(estimate - 0.5) != truth else 0.0
    return (estimate - truth) * (estimate - truth)


@kernel
def tally(
    grove: Grove,
    leaves: Ints,
    y: Floats,
    classes: bool,
    w: Floats,
    totals: Floats,
    state: Floats,
    changes: Floats,
) -> None:
    """Add each tree's predictions to the `totals` of the rows that have a leaf in it.

    A row's `state` is its number of trees and its loss. A tree's `changes` are what it adds to the
    weighted loss, and to the weight of the rows that have a prediction.
    """
    for t in range(len(leaves)):
        nodes, shares = grove.nodes[grove.starts[t, 0] :], grove.shares[grove.starts[t, 2] :]
        count, change, joined = 0, 0.0, 0.0
        for row in range(len(y)):
            state[count, 2] = row
            count += leaves[t, row] >= 0
        for i in range(count):
            row = unsigned(state[i, 2])
            add_leaf(totals, row, nodes[unsigned(leaves[t, row])].value, shares)
            joined += w[row] * (state[row, 0] == 0)
            state[row, 0] += 1
            several = totals.shape[1] > 1
            estimate = _likeliest(totals, row) if several else totals[row, 0] / state[row, 0]
            loss = _loss(estimate, y[row], classes)
            change, state[row, 1] = change + w[row] * (loss - state[row, 1]), loss
        changes[t, 0], changes[t, 1] = change, joined


@step
def _leaf_loss(value: float, shares: Floats, truth: float, classes: bool) -> float:
    if shares.shape[1] > 1:
        value = -1 - value if value < 0 else _likeliest(shares, unsigned(value))
    return _loss(value, truth, classes)


@kernel
def shuffle_terms(
    grove: Grove,
    seeds: Ints,
    counts: Floats,
    x: Floats,
    y: Floats,
    classes: bool,
    w: Floats,
    terms: Ints,
    most: int,
    rows: Ints,
    visits: Ints,
    rises: Floats,
) -> None:
    """Put in a tree's row of `rises` how much its mean loss rises when each term is shuffled.

    It is measured on at most `most` of the rows whose count is 0, and is NaN without two of those.
    `terms` has the term of each column. A row is followed again only for the terms on its path.
    """
    visit = 0
    for t in range(len(seeds)):
        nodes, subsets = (
            grove.nodes[grove.starts[t, 0] : grove.starts[t + 1, 0]],
            grove.subsets[grove.starts[t, 1] :],
        )
        shares, left_out, whole = grove.shares[grove.starts[t, 2] :], 0, 0.0
        for row in range(len(y)):
            rows[left_out] = row
            left_out += counts[t, row] == 0
        size = min(left_out, most) if left_out > 1 else 0
        rows[left_out] = warm(nodes, size)
        for i in range(size):
            other = i + int(uniform(seeds[t], _SHUFFLES + i) * (left_out - i))
            rows[i], rows[other] = rows[other], rows[i]
        for i in range(size):
            row, node, visit = rows[i], nodes[0], visit + 1
            while node.child:
                node = nodes[node.child + goes_right(node, subsets, x[row, node.column])]
            loss, node = _leaf_loss(node.value, shares, y[row], classes), nodes[0]
            whole += w[row]
            while node.child:
                term, right = terms[node.column], goes_right(node, subsets, x[row, node.column])
                # The rows are in a random order, so a shift along them is a shuffle.
                shifted = i + 1 + int(uniform(seeds[t], _SHUFFLES - 1 - term) * (size - 1))
                donor = rows[shifted - size * (shifted >= size)]
                differs = right != goes_right(node, subsets, x[donor, node.column])
                if differs and visits[term] != visit:
                    visits[term], astray = visit, node
                    while astray.child:
                        value = x[donor if terms[astray.column] == term else row, astray.column]
                        astray = nodes[astray.child + goes_right(astray, subsets, value)]
                    rise = _leaf_loss(astray.value, shares, y[row], classes) - loss
                    rises[t, term] += w[row] * rise
                node = nodes[node.child + right]
        for term in range(rises.shape[1]):
            rises[t, term] /= whole
