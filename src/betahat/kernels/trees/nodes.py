"""A node's rows: their summary, their keys, and their division between the children."""

import math

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import signed, step, unsigned
from betahat.kernels.trees.layout import COUNT, PATH, PULL, WEIGHT, Node, Room, Rules


@step
def centre(room: Room, rules: Rules, y: Floats, w: Floats) -> tuple[Node, float, float]:
    """Fill in the rows' records. Gives the node, its mean or likeliest class, and its risk."""
    records, shares, scales, size = room.records, room.shares, room.scales, len(y)
    whole = reach = spread = square = 0.0
    if rules.width == 1:
        # Measured from the first row, equal responses have deviations of exactly zero.
        total = 0.0
        for i in range(size):
            whole, total = whole + w[i], total + w[i] * (y[i] - y[0])
        value = y[0] + total / whole
        for i in range(size):
            deviation = y[i] - value
            pull = w[i] * deviation
            records[i, COUNT], records[i, WEIGHT] = 1, w[i]
            records[i, PULL], records[i, PATH] = pull, abs(pull)
            reach, spread = max(reach, abs(deviation)), spread + pull * deviation
        risk = whole * min(value, 1 - value) if rules.binary else spread
    else:
        for k in range(rules.width):
            shares[k] = 0
        for i in range(size):
            room.classes[i] = y[i]
            shares[room.classes[i]] += w[i]
        likeliest = 0
        for k in range(rules.width):
            whole += shares[k]
            likeliest = k if shares[k] > shares[likeliest] else likeliest
        value, risk = float(likeliest), whole - shares[likeliest]
        for k in range(rules.width):
            shares[k] /= whole
            scales[k] = 1 / shares[k] if rules.entropy and shares[k] > 0 else 1.0
            square += scales[k] * shares[k] * shares[k]
        for k in range(rules.width):
            room.left[k] = math.sqrt(max(square + scales[k] * (1 - 2 * shares[k]), 0.0))
        for i in range(size):
            length = room.left[room.classes[i]]
            records[i, COUNT], records[i, WEIGHT] = 1, w[i]
            records[i, PULL], records[i, PATH] = 0, w[i] * length
            reach, spread = max(reach, length), spread + w[i] * length * length
    node = Node(size, whole, reach, spread, square, rules.width, rules.entropy, rules.min_leaf)
    return node, value, risk


@step
def fetch(keys: Ints, ranks: Ints, rows: Ints, columns: Ints) -> None:
    """Copy the rows' ranks in the first four columns. A row's ranks share a line of the cache."""
    last = len(columns) - 1
    a, b, c, d = columns[0], columns[min(1, last)], columns[min(2, last)], columns[min(3, last)]
    for i in range(len(rows)):
        row = rows[i]
        keys[0, i], keys[1, i] = ranks[row, a], ranks[row, b]
        keys[2, i], keys[3, i] = ranks[row, c], ranks[row, d]


@step
def key_range(keys: Ints) -> tuple[int, int, bool]:
    """The lowest and highest key, and whether any is missing. Those get the key below the rest."""
    low, high = unsigned(2**32 - 1), unsigned(0)
    for i in range(len(keys)):
        low, high = min(low, keys[i]), max(high, keys[i])
    gaps = low == 0 and high > 0
    if gaps:
        low = high
        for i in range(len(keys)):
            low = min(low, unsigned(keys[i] - 1))
        for i in range(len(keys)):
            keys[i] = max(keys[i], low)
    return signed(low), signed(high), gaps


@step
def divide(
    room: Room, keys: Ints, cut: int, rows: Ints, y: Floats, w: Floats
) -> tuple[int, int, int]:
    """Move the rows with keys up to `cut` to the front.

    Gives their number, and the two rows whose keys are next to the cut.
    """
    lefts, rights, below, above = 0, 0, 0, 2**63 - 1
    for i in range(len(rows)):
        mark = signed(keys[i]) << 32 | rows[i]
        left = signed(keys[i]) - cut - 1 >> 63
        below, above = max(below, mark & left), min(above, mark | left & 2**63 - 1)
    spare, others = room.records, room.packed
    for i in range(len(rows)):
        row, value, weight, right = rows[i], y[i], w[i], keys[i] > cut
        front, back = np.uint64(lefts), np.uint64(rights)
        rows[front], y[front], w[front] = row, value, weight
        others[back], spare[back, 0], spare[back, 1] = row, value, weight
        lefts, rights = lefts + 1 - right, rights + right
    for i in range(rights):
        back = np.uint64(lefts + i)
        rows[back], y[back], w[back] = others[i], spare[i, 0], spare[i, 1]
    return lefts, below & 2**32 - 1, above & 2**32 - 1
