"""Growing trees, depth first (Breiman, Friedman, Olshen and Stone, 1984)."""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.chance import uniform
from betahat.kernels.compiling import inlined, kernel, signed
from betahat.kernels.trees.cutting import best_cut
from betahat.kernels.trees.layout import (
    MISSING_LEFT,
    MISSING_RIGHT,
    SUBSET,
    Grove,
    Lists,
    Node,
    Room,
    Rules,
    Table,
)
from betahat.kernels.trees.levels import order_levels
from betahat.kernels.trees.nodes import centre, divide, fetch, key_range

# A gain below this share of the node's spread is rounding.
_NOTHING = 1e-12
# A split of a node with no missing value, which sends one the way of the most weight.
_NO_GAPS = 3


@inlined
def _best_split(
    table: Table, rules: Rules, room: Room, lists: Lists, node: Node, rows: Ints, seed: np.uint64
) -> tuple[float, int, int, int, int]:
    """The gain, the column or -1, the cut, the kind of split and the number of levels chosen."""
    columns, p, tries = lists.columns, len(lists.columns), rules.mtry
    best, column, last, kind, n_chosen = _NOTHING * node.spread, -1, 0, 0, 0
    for j in range(p):
        if j >= tries:
            break
        if j % 4 == 0:
            for i in range(j, min(j + 4, p) if rules.random else 0):
                other = i + int(uniform(seed, i) * (p - i))
                columns[i], columns[other] = columns[other], columns[i]
            fetch(lists.keys, table.ranks, rows, columns[j:])
        keys, levels = lists.keys[j % 4, : node.size], table.levels[columns[j]]
        real, count = 1.0, 0
        if levels:
            doubted = levels > rules.many_levels
            count, real = order_levels(room, node, keys, lists.places, lists.present, doubted)
            low, high, gaps = 0, count - 1, False
            # A small node cannot show what the whole sample does.
            real = max(real, lists.trust[columns[j]])
            # A factor that is turned away does not use up one of the tries.
            tries += doubted and (real == 0 or count == 1)
        else:
            low, high, gaps = key_range(keys)
        for turn in range(1 + gaps if high > low and real > 0 else 0):
            # With the other keys reversed, the missing ones are next to the highest.
            for i in range(node.size * turn):
                keys[i] = low + high + 1 - keys[i] if keys[i] > low else low
            gain, cut = best_cut(room, node, keys, low, high, best / real)
            if cut >= 0:
                best, column, last, n_chosen = gain * real, signed(columns[j]), cut, count
                kind = SUBSET if levels else turn if gaps else _NO_GAPS
                for i in range(node.size):
                    lists.kept[i] = keys[i]
                for i in range(count):
                    lists.chosen[i] = lists.present[i]
    return best, column, last, kind, n_chosen


@kernel
def grow(
    table: Table,
    y: Floats,
    weights: Floats,
    seeds: Ints,
    rules: Rules,
    room: Room,
    lists: Lists,
    grove: Grove,
    gains: Floats,
    stopped: Ints,
) -> None:
    """Grow a tree into `grove` for each row of `weights`, and add to each column's `gains`.

    Another thread can end the work by setting `stopped[0]`.
    """
    waiting, beside = lists.waiting, lists.beside
    for t in range(len(weights)):
        nodes, size = grove.nodes[grove.starts[t, 0] :], 0
        n_nodes, n_subsets, n_shares, n_cuts = 1, 0, 0, 0
        for row in range(len(y)):
            lists.rows[size], lists.y[size], lists.w[size] = row, y[row], weights[t, row]
            size += weights[t, row] > 0
        for j in range(len(lists.columns)):
            lists.columns[j] = j
        waiting[0, 0], waiting[0, 1], waiting[0, 2], waiting[0, 3] = 0, 0, size, 0
        top, least_risk = 0, 0.0
        while top >= 0 and not stopped[0]:
            here, start, end = waiting[top, 0], waiting[top, 1], waiting[top, 2]
            depth, made = waiting[top, 3], nodes[here]
            rows, values, w = lists.rows[start:end], lists.y[start:end], lists.w[start:end]
            node, value, risk = centre(room, rules, values, w)
            least_risk = least_risk if depth else rules.least_risk * node.weight
            enough = (node.weight if rules.counts else node.size) >= rules.min_split
            enough &= node.size >= 2 * rules.min_leaf and depth < rules.max_depth
            gain, column, cut, kind, n_chosen = 0.0, -1, 0, 0, 0
            for j in range(0 if depth or not enough else len(lists.columns)):
                lists.trust[j] = 0
                if risk > 0 and table.levels[j] > rules.many_levels:
                    keys = lists.kept[: node.size]
                    for i in range(node.size):
                        keys[i] = table.ranks[rows[i], j]
                    doubted = node.size > 0
                    lists.trust[j] = order_levels(
                        room, node, keys, lists.places, lists.present, doubted
                    )[1]
            if enough and risk > least_risk:
                seed = seeds[t] ^ np.uint64(here << 24)
                found = _best_split(table, rules, room, lists, node, rows, seed)
                gain, column, cut, kind, n_chosen = found

            if column < 0:
                if rules.width > 1 and risk > 0:
                    for k in range(rules.width):
                        grove.shares[grove.starts[t, 2] + n_shares, k] = room.shares[k]
                    value, n_shares = n_shares, n_shares + 1
                elif rules.width > 1:
                    value = -1 - value
                made.value, made.child, made.column, made.kind = value, 0, 0, 0
                top -= 1
                continue

            lefts, below, above = divide(room, lists.kept, cut, rows, values, w)
            weight = 0.0
            for i in range(lefts):
                weight += w[i]
            rightward = 2 * weight < node.weight
            if kind == SUBSET:
                subset = grove.subsets[grove.starts[t, 1] + n_subsets :]
                made.value, length = n_subsets, table.levels[column] // 8 + 1
                for i in range(length):
                    subset[i] = 255 * rightward
                for i in range(n_chosen):
                    level = lists.chosen[i]
                    subset[level >> 3] ^= ((i > cut) != rightward) << (level & 7)
                n_subsets += length
            else:
                beside[n_cuts, 0], beside[n_cuts, 1], beside[n_cuts, 2] = here, below, above
                n_cuts += 1
            flipped = kind == MISSING_RIGHT
            if kind == _NO_GAPS:
                kind = MISSING_RIGHT if rightward else MISSING_LEFT
            made.child, made.column, made.kind = n_nodes, column, kind
            gains[column] += gain
            middle, depth = start + lefts, depth + 1
            waiting[top, 0], waiting[top, 1], waiting[top, 3] = n_nodes + 1 - flipped, middle, depth
            top += 1
            waiting[top, 0], waiting[top, 1] = n_nodes + flipped, start
            waiting[top, 2], waiting[top, 3] = middle, depth
            n_nodes += 2

        # These values are far apart in memory. Fetched together, their delays overlap.
        for i in range(n_cuts):
            made = nodes[beside[i, 0]]
            a, b = table.x[beside[i, 1], made.column], table.x[beside[i, 2], made.column]
            halfway = (a + b) / 2
            made.value = halfway if halfway > min(a, b) else max(a, b)
            if a != a:
                made.value = -np.inf if made.kind == MISSING_LEFT else np.inf
        grove.starts[t + 1, 0] = grove.starts[t, 0] + n_nodes
        grove.starts[t + 1, 1] = grove.starts[t, 1] + n_subsets
        grove.starts[t + 1, 2] = grove.starts[t, 2] + n_shares
