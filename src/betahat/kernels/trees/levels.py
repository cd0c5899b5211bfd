"""Putting a factor's levels in the order in which the best subset is a cut."""

import math

from betahat.core.arrays import Ints
from betahat.kernels.compiling import signed, step, unsigned
from betahat.kernels.trees.cutting import TIE, information, squared_pull
from betahat.kernels.trees.layout import COUNT, PATH, PULL, WEIGHT, Node, Room
from betahat.kernels.trees.sorting import sort
from betahat.kernels.vectors import add_four

_MOST_ENUMERATED = 10


@step
def order_levels(
    room: Room, node: Node, keys: Ints, places: Ints, present: Ints, doubted: bool
) -> tuple[int, float]:
    """Replace each key, which is a level, by its place in order. Gives their count and real share.

    `present` gets the levels of the node, in order. The real share of a `doubted` factor is the
    part of the differences between them that exceeds chance by two standard deviations. `places` is
    left as it came: all 0.
    """
    records, cells, tallies = room.records, room.cells, room.tallies
    # A plain 0 would have the steps below compiled a second time, for that very value.
    count, width = signed(0), node.width
    for i in range(node.size):
        if not places[keys[i]]:
            present[count] = keys[i]
            for j in range(4):
                cells[count, j] = 0
            for k in range(width):
                tallies[count, k] = 0
            count += 1
            places[keys[i]] = count
        at = unsigned(places[keys[i]] - 1)
        add_four(cells, at, records, i)
        if width > 1:
            tallies[at, room.classes[i]] += records[i, WEIGHT]

    between = usual = 0.0
    for at in range(count):
        square = cells[at, PULL] * cells[at, PULL]
        if width > 1:
            square = squared_pull(tallies[at], cells[at, WEIGHT], room.shares, room.scales)
        cells[at, PATH] = square / cells[at, WEIGHT]
        between += cells[at, PATH]
    # In units of one row's variance: what the levels would differ by through chance alone.
    for i in range(node.size if doubted else 0):
        weight = records[i, WEIGHT]
        usual += (
            weight * weight * (1 / cells[unsigned(places[keys[i]] - 1), WEIGHT] - 1 / node.weight)
        )
    real = 1.0
    if doubted and count > 1:
        # The variance within the levels, as if two more rows had shown that of the whole node.
        left = node.size - count + 2
        variance = (node.spread - between + 2 * node.spread / node.size) / (
            node.weight - usual + node.weight / node.size
        )
        chance = usual * variance * (1 + 2 * math.sqrt(2 / (count - 1) + 2 / left))
        real = 1 - chance / between if between > chance else 0.0

    if width > 2 and count <= _MOST_ENUMERATED:
        _mark_best_subset(room, node, count)
    elif width > 1:
        _project(room, node, count)
    for at in range(count):
        score = cells[at, PULL] / (cells[at, WEIGHT] * node.reach)
        room.packed[at] = signed((score + 1.5) * 2**29) << 32 | present[at]
    sort(room.packed, room.ordered, room.digits, count, signed(2**31 - 1))
    for at in range(count):
        present[at] = unsigned(room.ordered[at])
        places[present[at]] = at
    for i in range(node.size):
        keys[i] = places[keys[i]]
    for at in range(count):
        places[present[at]] = 0
    return count, real


@step
def _mark_best_subset(room: Room, node: Node, count: int) -> None:
    """Try every subset, a level's change at a time, and give the best one's levels a pull."""
    cells, left = room.cells, room.left
    for k in range(node.width):
        left[k] = 0
    rows = weight = best = 0.0
    subset = chosen = 0
    for turn in range(1, 1 << (count - 1)):
        at = 0
        while not turn >> at & 1:
            at += 1
        subset ^= 1 << at
        sign = 1.0 if subset >> at & 1 else -1.0
        rows, weight = rows + sign * cells[at, COUNT], weight + sign * cells[at, WEIGHT]
        for k in range(node.width):
            left[k] += sign * room.tallies[at, k]
        square = squared_pull(left, weight, room.shares, room.scales)
        gain = square * node.weight / (weight * (node.weight - weight))
        if gain > best and min(rows, node.size - rows) >= node.min_leaf:
            if node.entropy:
                gain = information(left, weight, room.shares, node.weight)
            if gain > best * (1 + TIE):
                best, chosen = gain, subset
    for at in range(count):
        cells[at, PULL] = (chosen >> at & 1) * cells[at, WEIGHT] * node.reach


@step
def _project(room: Room, node: Node, count: int) -> None:
    """Give each level its pull along their first principal axis (Coppersmith et al., 1999)."""
    cells, tallies, axis = room.cells, room.tallies, room.left
    strongest = 0
    for at in range(count):
        strongest = at if cells[at, PATH] > cells[strongest, PATH] else strongest
        cells[at, PULL] = 0
        for k in range(node.width):
            tallies[at, k] -= room.shares[k] * cells[at, WEIGHT]
    cells[strongest, PULL] = 1
    for _ in range(1 if node.width == 2 else 6):
        for k in range(node.width):
            axis[k] = 0
        for at in range(count):
            for k in range(node.width):
                axis[k] += tallies[at, k] * (cells[at, PULL] / cells[at, WEIGHT])
        length = math.sqrt(squared_pull(axis, 0.0, room.shares, room.scales)) + 1e-300
        for at in range(count):
            pull = 0.0
            for k in range(node.width):
                pull += room.scales[k] * tallies[at, k] * axis[k]
            cells[at, PULL] = pull / length
