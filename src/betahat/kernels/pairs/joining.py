"""Merging the closest clusters, again and again.

Each cluster keeps a lower bound on its distance to the later ones, and looks for its nearest only
when that bound is the least of all (Müllner 2011, the generic algorithm). Of tied pairs, the one
with the earliest rows merges first. A chain of nearest neighbours would break ties otherwise, and
so give other heights.
"""

import math

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import kernel, signed, step
from betahat.kernels.pairs.layout import (
    AVERAGE,
    BLOCK,
    CENTROID,
    COMPLETE,
    GONE,
    SINGLE,
    WARD,
    Forest,
    Metric,
)
from betahat.kernels.pairs.measuring import measure, offset, place


@step
def _least(bits: Ints, base: int, gone: Ints, low: int, high: int) -> int:
    """The first j from `low` that is not gone and has the least `bits[base + j]`, or else -1."""
    best, where = signed(GONE), signed(-1)
    for start in range(low, high, BLOCK):
        own = signed(GONE)
        for j in range(min(BLOCK, high - start)):
            own = min(own, bits[place(base + start + j)] | gone[place(start + j)])
        if own < best:
            best, where = own, start
    while where >= 0 and bits[base + where] | gone[where] != best:
        where += 1
    return where


@step
def _updated(linkage: int, a: float, b: float, d: float, p: float, q: float, r: float) -> float:
    """The Lance-Williams distance from a cluster of r points to the union of two others.

    Those have p and q points, and are a and b from it and d from each other.
    """
    if linkage == AVERAGE:
        return (p * a + q * b) / (p + q)
    if linkage == COMPLETE:
        return max(a, b)
    if linkage == SINGLE:
        return min(a, b)
    if linkage == WARD:
        return ((p + r) * a + (q + r) * b - r * d) / (p + q + r)
    return (p * a + q * b - p * q * d / (p + q)) / (p + q)


@kernel
def join_stored(
    d: Floats, bits: Ints, linkage: int, forest: Forest, alive: Ints, pairs: Ints, heights: Floats
) -> None:
    """Make a merge for each row of `pairs`. `alive` has the places in use. `bits` views `d`."""
    sizes, nearest, bound, _, gone = forest
    n, count, zero = len(sizes), len(alive), signed(0)
    for merge in range(len(pairs)):
        i = _least(forest.bits, zero, gone, zero, n)
        while nearest[i] < 0:
            nearest[i] = j = _least(bits, offset(i, n), gone, i + 1, n)
            bound[i] = d[offset(i, n) + j] if j >= 0 else math.inf
            i = _least(forest.bits, zero, gone, zero, n)
        j, height = nearest[i], bound[i]
        pairs[merge, 0], pairs[merge, 1], heights[merge] = i, j, height
        p, q, row, other, at = sizes[i], sizes[j], offset(i, n), offset(j, n), 0
        while alive[place(at)] < i:
            k = alive[place(at)]
            base = offset(k, n)
            one, two = place(base + i), place(base + j)
            d[one] = new = _updated(linkage, d[one], d[two], height, p, q, sizes[place(k)])
            if new < bound[place(k)]:
                bound[k], nearest[k] = new, i
            elif nearest[place(k)] == i or nearest[place(k)] == j:
                nearest[k] = -1
            at += 1
        least, nearest[i], at = math.inf, -1, at + 1
        while alive[place(at)] < j:
            k = alive[place(at)]
            one, two = place(row + k), place(offset(k, n) + j)
            d[one] = new = _updated(linkage, d[one], d[two], height, p, q, sizes[place(k)])
            least = min(least, new)
            if nearest[place(k)] == j:
                nearest[k] = -1
            at += 1
        count -= 1
        while at < count:
            alive[place(at)] = k = alive[place(at + 1)]
            one, two = place(row + k), place(other + k)
            d[one] = new = _updated(linkage, d[one], d[two], height, p, q, sizes[place(k)])
            least = min(least, new)
            at += 1
        sizes[i], bound[i], gone[j] = p + q, least, GONE


@step
def _look(metric: Metric, linkage: int, forest: Forest, i: int, room: Floats, bits: Ints) -> None:
    """Find the nearest later cluster from the centroids. `bits` views `room[0]`."""
    sizes, nearest, bound, _, gone = forest
    n, own = len(sizes), sizes[i]
    nearest[i], bound[i] = -1, math.inf
    for low in range(i + 1, n, BLOCK):
        count = min(BLOCK, n - low)
        measure(metric, i, low, count, room)
        for j in range(count if linkage == WARD else 0):
            room[0, j] *= 2 * own * sizes[place(low + j)] / (own + sizes[place(low + j)])
        best = _least(bits, -low, gone, low, low + count)
        if best >= 0 and room[0, best - low] < bound[i]:
            nearest[i], bound[i] = best, room[0, best - low]


@kernel
def look_ahead(
    metric: Metric, linkage: int, forest: Forest, first: int, last: int, room: Floats, bits: Ints
) -> None:
    """Find the nearest later cluster of each of these."""
    for i in range(first, last):
        _look(metric, linkage, forest, i, room, bits)


@kernel
def join_centroids(
    metric: Metric,
    linkage: int,
    forest: Forest,
    pairs: Ints,
    heights: Floats,
    room: Floats,
    bits: Ints,
) -> None:
    """Make a merge for each row of `pairs`, keeping each cluster's centroid in `metric.x`."""
    sizes, nearest, bound, _, gone = forest
    x, n, zero = metric.x, len(sizes), signed(0)
    for merge in range(len(pairs)):
        i = _least(forest.bits, zero, gone, zero, n)
        while nearest[i] < 0:
            _look(metric, linkage, forest, i, room, bits)
            i = _least(forest.bits, zero, gone, zero, n)
        j = nearest[i]
        pairs[merge, 0], pairs[merge, 1], heights[merge] = metric.rows[i], metric.rows[j], bound[i]
        sizes[i], gone[j] = sizes[i] + sizes[j], GONE
        for c in range(len(x)):
            x[c, i] += (x[c, j] - x[c, i]) * (sizes[j] / sizes[i])
        for k in range(j):
            nearest[k] = -1 if nearest[k] == i or nearest[k] == j else nearest[k]
        # Under Ward's rule a union is never closer than both of its parts. A centroid can be.
        for low in range(0, i if linkage == CENTROID else 0, BLOCK):
            count = min(BLOCK, i - low)
            measure(metric, i, low, count, room)
            for k in range(count):
                if room[0, k] < bound[place(low + k)]:
                    nearest[low + k], bound[low + k] = i, room[0, k]
        _look(metric, linkage, forest, i, room, bits)


@kernel
def span(
    metric: Metric, forest: Forest, done: int, pairs: Ints, heights: Floats, room: Floats
) -> None:
    """Add an edge to Prim's minimum spanning tree for each row of `pairs`.

    The first `done` points are in the tree. For the others, `nearest` is a point of it.
    """
    _, nearest, bound, bits, gone = forest
    x, rows, n = metric.x, metric.rows, len(bound)
    for edge in range(len(pairs)):
        at, newest = done + edge, rows[done + edge - 1]
        for low in range(at, n, BLOCK):
            count = min(BLOCK, n - low)
            measure(metric, at - 1, low, count, room)
            for j in range(count):
                k = place(low + j)
                nearest[k] = newest if room[0, j] < bound[k] else nearest[k]
                bound[k] = min(room[0, j], bound[k])
        i = _least(bits, signed(0), gone, at, n)
        pairs[edge, 0], pairs[edge, 1], heights[edge] = nearest[i], rows[i], bound[i]
        nearest[i], bound[i], rows[i], rows[at] = nearest[at], bound[at], rows[at], rows[i]
        for c in range(len(x)):
            x[c, i], x[c, at] = x[c, at], x[c, i]
