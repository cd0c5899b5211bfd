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
from betahat.kernels.pairs.layout import MEAN, MEAN_OF_KNOWN, ROOT, SQUARES, STORED, Metric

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
    # Numbers come before categories here, and four at a time spare most loads and stores.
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
    metric: Metric, ends: Ints, low: int, found: Floats, neighbours: Ints, room: Floats
) -> None:
    """For the points from `low`, the total distance to their own cluster, and the least mean
    distance to another, in the rows of `found`. The points are sorted by cluster."""
    count, start, sums = len(neighbours), signed(0), room[2]
    for cluster in range(len(ends)):
        end = ends[cluster]
        for j in range(count):
            sums[j] = 0.0
        for i in range(start, end):
            measure(metric, i, low, count, room)
            for j in range(count):
                sums[j] += room[0, j]
        for j in range(count):
            mean = sums[j] / (end - start)
            if start <= low + j < end:
                found[0, j] = sums[j]
            elif not mean >= found[1, j] and found[1, j] == found[1, j]:
                found[1, j], neighbours[j] = mean, cluster
        start = end
