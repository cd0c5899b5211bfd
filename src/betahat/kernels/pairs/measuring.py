"""Distances from one point to a run of others.

A distance adds its columns up in order, with no fused or reordered arithmetic, so it has the same
bits on any processor and from either end. Ties in a hierarchy depend on that.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import kernel, signed, step
from betahat.kernels.pairs.layout import BLOCK, MEAN, MEAN_OF_KNOWN, ROOT, SQUARES, STORED, Metric

# An unsigned index as wide as an address, which lets a loop over it run on vectors.
place = cast(Callable[[Any], int], np.uint64)


@step
def offset(i: int, n: int) -> int:
    """The stored distance between points i and j > i is at this place plus j."""
    return i * (2 * n - i - 3) // 2 - 1


@step
def measure(metric: Metric, i: int, low: int, count: int, room: Floats) -> None:
    """Put in `room[0]` the distances from point i to the `count` points that start at `low`."""
    kind, x, caps, stored, size, rows = metric
    out, known, c = room[0], room[1], 0
    if kind == STORED:
        for j in range(count):
            one, other = min(rows[i], rows[low + j]), max(rows[i], rows[low + j])
            out[j] = stored[offset(one, size) + other] if one < other else 0.0
        return
    for j in range(count):
        out[j] = 0.0
    for j in range(count if kind == MEAN_OF_KNOWN else 0):
        known[j] = 0.0
    # Under SQUARES and ROOT the numbers come first, and four at a time spare loads and stores.
    while kind <= SQUARES and c + 4 <= len(x) and caps[c + 3] == math.inf:
        s, t, u, v = x[c, i], x[c + 1, i], x[c + 2, i], x[c + 3, i]
        for j in range(count):
            at = place(low + j)
            e, f, g, h = x[c, at] - s, x[c + 1, at] - t, x[c + 2, at] - u, x[c + 3, at] - v
            out[j] = out[j] + e * e + f * f + g * g + h * h
        c += 4
    while c < len(x):
        own, cap = x[c, i], caps[c]
        if kind <= SQUARES:
            for j in range(count):
                e = x[c, place(low + j)] - own
                out[j] += e * e if e * e < cap else cap
        elif kind == MEAN_OF_KNOWN:
            for j in range(count):
                e = abs(x[c, place(low + j)] - own)
                out[j] += e if e < cap else cap if e >= cap else 0.0
                known[j] += 1.0 if e == e else 0.0
        else:
            for j in range(count):
                e = abs(x[c, place(low + j)] - own)
                out[j] += e if e < cap else cap
        c += 1
    for j in range(count if kind == ROOT else 0):
        out[j] = math.sqrt(out[j])
    for j in range(count if kind == MEAN else 0):
        out[j] /= len(x)
    for j in range(count if kind == MEAN_OF_KNOWN else 0):
        out[j] /= known[j]


@kernel
def nearest_clusters(
    metric: Metric,
    ends: Ints,
    low: int,
    norms: Floats,
    products: Floats,
    found: Floats,
    neighbours: Ints,
    room: Floats,
) -> None:
    """For the points from `low`, put two rows in `found`: the total distance to their own cluster,
    and the least mean distance to another. The points are sorted by cluster, which `ends` bound.

    `products` may have every point's inner product with each of these, and `norms` with itself.
    """
    count, start, sums = len(neighbours), signed(0), room[2]
    for cluster in range(len(ends)):
        end = ends[cluster]
        for j in range(count):
            sums[j] = 0.0
        for i in range(start, end):
            doubtful = not len(norms)
            for j in range(count if len(norms) else 0):
                both = norms[i] + norms[place(low + j)]
                square = both - 2 * products[i, j]
                # Between near points the subtraction leaves too few digits.
                doubtful |= square < 1e-4 * both
                room[0, j] = math.sqrt(square) if metric.kind == ROOT else square
            if doubtful:
                measure(metric, i, low, count, room)
            for j in range(count):
                sums[j] += room[0, j]
        for j in range(count):
            mean = sums[j] / (end - start)
            if start <= low + j < end:
                found[0, j] = sums[j]
            elif mean < found[1, j]:
                found[1, j], neighbours[j] = mean, cluster
        start = end


@kernel
def store(metric: Metric, first: int, last: int, squared: bool, out: Floats, room: Floats) -> None:
    """Store the distances from each of these points to every later one."""
    n = len(metric.rows)
    for low in range(first + 1, n, BLOCK):
        for i in range(first, last):
            start = max(low, i + 1)
            count, at = min(low + BLOCK, n) - start, offset(i, n) + start
            measure(metric, i, start, count, room)
            for j in range(count):
                out[place(at + j)] = room[0, j] * room[0, j] if squared else room[0, j]


@kernel
def across(metric: Metric, steps: Ints, first: int, last: int, found: Floats, room: Floats) -> None:
    """Summarise the distances from each of these points to every later one, by where they meet.

    The points are in a dendrogram's order, and `steps` has the merge that closes the gap before
    each. Each merge's row of `found` gains its count of pairs, the sum and the sum of squares of
    their distances, and the greatest.
    """
    n = len(metric.rows)
    for i in range(first, last):
        meeting = steps[i + 1]
        pairs = total = squares = most = 0.0
        for low in range(i + 1, n, BLOCK):
            count = min(BLOCK, n - low)
            measure(metric, i, low, count, room)
            for j in range(count):
                if steps[place(low + j)] > meeting:
                    _record(found[meeting], pairs, total, squares, most)
                    meeting = steps[low + j]
                    pairs = total = squares = most = 0.0
                d = room[0, j]
                pairs, total, squares, most = pairs + 1, total + d, squares + d * d, max(most, d)
        _record(found[meeting], pairs, total, squares, most)


@step
def _record(found: Floats, pairs: float, total: float, squares: float, most: float) -> None:
    found[0] += pairs
    found[1] += total
    found[2] += squares
    found[3] = max(found[3], most)
