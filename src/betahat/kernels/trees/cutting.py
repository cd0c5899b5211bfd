"""The best cut of a node's rows along one column: exact, but seldom by sorting them all.

Rows are summed in buckets of keys, and the cuts between buckets are tried. Let D be the weighted
sum of the deviations from the node's mean on the left of a cut. The gain in variance or Gini
impurity is |D|² W / (W_left W_right). Inside a bucket, D cannot stray from the middle of its two
ends by more than half of the path that the bucket's rows make, which bounds the gain there. Only
the buckets that could beat the best cut so far are opened, and their rows sorted.

With each class's square divided by its share, the same expression is Pearson's chi-square, which
bounds the gain in entropy.
"""

import math

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import step, unsigned
from betahat.kernels.trees.layout import COUNT, MOST_BUCKETS, PATH, PULL, WEIGHT, Node, Room
from betahat.kernels.trees.sorting import sort
from betahat.kernels.vectors import add_four

# Gains this close are a tie, which the earlier column and the lower cut win.
TIE = 1e-9
# A side with less than this share of the weight is lost in rounding.
_SLIVER = 1e-10
_FEW_ROWS = 24
_DENSITY = 2.0


@step
def squared_pull(left: Floats, weight: float, shares: Floats, scales: Floats) -> float:
    """|D|² for rows with these weights in each class."""
    total = 0.0
    for k in range(len(shares)):
        gap = left[k] - shares[k] * weight
        total += scales[k] * gap * gap
    return total


@step
def information(left: Floats, weight: float, shares: Floats, whole: float) -> float:
    """The gain in entropy when the left side has these weights in each class."""
    total = 0.0
    for k in range(len(shares)):
        right = shares[k] * whole - left[k]
        if left[k] > 0:
            total += left[k] * math.log(left[k] / (weight * shares[k]))
        if right > 0:
            total += right * math.log(right / ((whole - weight) * shares[k]))
    return total


@step
def _allowed(node: Node, rows: float, weight: float) -> bool:
    enough = (rows >= node.min_leaf) & (node.size - rows >= node.min_leaf)
    return enough & (weight > _SLIVER * node.weight) & (weight < (1 - _SLIVER) * node.weight)


@step
def best_cut(
    room: Room, node: Node, keys: Ints, low: int, high: int, best: float
) -> tuple[float, int]:
    """The gain of the best cut and the last key on its left, or -1 if none gains over `best`.

    The `keys` run from `low` to `high`.
    """
    records, packed = room.records, room.packed
    cells, tallies, shares, scales = room.cells, room.tallies, room.shares, room.scales
    size, whole, width, cut = node.size, node.weight, node.width, -1
    # The lowest key has a bucket to itself, since it is often that of many zeros or gaps.
    shift, lift, count = 32, 0, size
    bar = best * (1 + TIE)
    wanted = min(_DENSITY * math.sqrt(size), MOST_BUCKETS / 2, 4.0 * size / width)
    if (size > _FEW_ROWS and wanted > 8) or high - low < wanted:
        shift = 0
        while (high - low) >> shift > 2 * wanted:
            shift += 1
        lift = (1 << shift) - 1
        buckets = ((high - low + lift) >> shift) + 1
        for b in range(buckets + 1):
            for j in range(4):
                cells[b, j] = 0
        base = lift - low + (1 << shift)
        for i in range(size):
            add_four(cells, (keys[i] + base) >> shift, records, i)
        if width > 1:
            for b in range(buckets + 1):
                for k in range(width):
                    tallies[b, k] = 0
            for i in range(size):
                tallies[unsigned((keys[i] + base) >> shift), room.classes[i]] += records[i, WEIGHT]

        # Each bucket takes in those before it, so that row b has the left side of the cut after b.
        rows = weight = pull = 0.0
        for b in range(buckets):
            rows += cells[b + 1, COUNT]
            weight += cells[b + 1, WEIGHT]
            pull += cells[b + 1, PULL]
            cells[b + 1, COUNT], cells[b + 1, WEIGHT] = rows, weight
            if width > 1:
                for k in range(width):
                    tallies[b + 1, k] += tallies[b, k]
                pull = math.sqrt(squared_pull(tallies[b + 1], weight, shares, scales))
            cells[b + 1, PULL] = pull
            sides = weight * (whole - weight)
            if pull * pull * whole > bar * sides and _allowed(node, rows, weight):
                gain = pull * pull * whole / sides
                if node.entropy:
                    gain = information(tallies[b + 1], weight, shares, whole)
                if gain > bar:
                    best, bar, cut = gain, gain * (1 + TIE), low + (b << shift)
        if shift == 0:
            return best, cut

        bar, opened, per_pull = best * (1 - TIE), 0, 1 / node.reach
        room.open[1] = 0
        for b in range(1, buckets):
            farthest = (abs(cells[b, PULL] + cells[b + 1, PULL]) + cells[b + 1, PATH]) / 2
            lighter = min(cells[b, WEIGHT], whole - cells[b + 1, WEIGHT])
            lighter = min(max(lighter, farthest * per_pull), whole / 2)
            promising = farthest * farthest * whole > bar * lighter * (whole - lighter)
            promising &= cells[b + 1, COUNT] - cells[b, COUNT] > 1
            room.open[b + 1] = promising
            opened += promising
        if not opened:
            return best, cut
        count = 0
        for i in range(size):
            packed[unsigned(count)] = (keys[i] - low) << 32 | i
            count += room.open[unsigned((keys[i] + base) >> shift)]
    else:
        for i in range(size):
            packed[i] = (keys[i] - low) << 32 | i
        for j in range(4):
            cells[0, j] = 0
        for k in range(width):
            tallies[0, k] = 0

    ordered, left = room.ordered, room.left
    sort(packed, ordered, room.digits, count, high - low)
    bucket, rows, weight, pull, own, cross = -1, 0.0, 0.0, 0.0, 0.0, 0.0
    for j in range(count - 1):
        key, at = ordered[j] >> 32, unsigned(ordered[j])
        if (key + lift) >> shift != bucket:
            bucket = (key + lift) >> shift
            rows, weight, pull = cells[bucket, COUNT], cells[bucket, WEIGHT], cells[bucket, PULL]
            if width > 1:
                own = cross = 0.0
                for k in range(width):
                    left[k] = tallies[bucket, k]
                    own += scales[k] * left[k] * left[k]
                    cross += scales[k] * left[k] * shares[k]
        added = records[at, WEIGHT]
        rows, weight = rows + 1, weight + added
        if width > 1:
            c = room.classes[at]
            own += scales[c] * added * (2 * left[c] + added)
            cross += scales[c] * added * shares[c]
            left[c] += added
            square = own + weight * (weight * node.square - 2 * cross)
        else:
            pull += records[at, PULL]
            square = pull * pull
        sides = weight * (whole - weight)
        promising = (square * whole > bar * sides) & (ordered[j + 1] >> 32 != key)
        if promising and _allowed(node, rows, weight):
            gain = square * whole / sides
            if node.entropy:
                gain = information(left, weight, shares, whole)
            if gain > best * (1 + TIE) or (gain > bar and low + key < cut):
                best, bar, cut = gain, gain * (1 + TIE), low + key
    return best, cut
