"""Splitting clusters by a splinter group (Macnaughton-Smith et al. 1964).

Each point's total distance to its cluster is updated as points move, and handed down to the two
parts. So a split costs a row of distances for each point that moves, not one for every point.
"""

import math

from betahat.core.arrays import Floats
from betahat.kernels.compiling import inlined, kernel, signed, step
from betahat.kernels.pairs.layout import Division, Metric
from betahat.kernels.pairs.measuring import measure, place

# Running totals are trusted to this share of the greatest, which is far above their rounding.
_TIED = 1e-9
# Totals that have shrunk by more than this factor have lost too many digits, and are redone.
_SHRUNK = 1e4
_MOST_RIVALS = 32
# The rows of `room`. The first two belong to `measure`.
_OUTSIDE, _GAIN, _MOVED = 2, 3, 4


@step
def _greatest(values: Floats, count: int) -> float:
    most = -math.inf
    for j in range(count):
        most = max(most, values[j])
    return most


@inlined
def _next_to_move(metric: Metric, low: int, m: int, moved: int, slack: float, room: Floats) -> int:
    """The point that gains most by moving, or -1. Its distances are left in `room[0]`.

    Those that are nearly tied are added up afresh, so that no earlier rounding decides between
    them. Exact ties go to the first.
    """
    gain, floor = room[_GAIN], _greatest(room[_GAIN], m) - slack
    best, most, held, rivals = -1, 0.0, -1, 0
    for i in range(m):
        if gain[i] < floor or rivals == _MOST_RIVALS:
            continue
        if held >= 0 and room[0, i] == 0 and gain[i] == gain[held]:
            continue
        measure(metric, low + i, low, m, room)
        held, rivals, inside, outside = i, rivals + 1, 0.0, 0.0
        for j in range(m):
            away = room[0, j] * room[_MOVED, j]
            inside, outside = inside + (room[0, j] - away), outside + away
        own = inside / (m - moved - 1) - outside / moved if moved else inside
        if own > most:
            best, most = i, own
    if best >= 0 and best != held:
        measure(metric, low + best, low, m, room)
    return best


@step
def _gather(values: Floats, moved: Floats, spare: Floats) -> None:
    """Put first the values on the side of the first one, and keep the order on each side."""
    kept = others = 0
    for j in range(len(values)):
        same = moved[j] == moved[0]
        values[place(kept)] = spare[place(others)] = values[j]
        kept, others = kept + same, others + 1 - same
    for j in range(others):
        values[kept + j] = spare[j]


@kernel
def divide(metric: Metric, state: Division, budget: int, room: Floats) -> None:
    """Split pending clusters until about `budget` distances have been measured."""
    counts, outside, gain, side = state.counts, room[_OUTSIDE], room[_GAIN], room[_MOVED]
    while counts[0] and budget > 0:
        top = counts[0] = counts[0] - 1
        low, high, scale = state.pending[top, 0], state.pending[top, 1], state.scales[top]
        m, sums, moved = high - low, state.sums[low:high], signed(0)
        if not _SHRUNK * _greatest(sums, m) > scale:
            for j in range(m):
                sums[j] = 0.0
            for i in range(low, high):
                measure(metric, i, low, m, room)
                for j in range(m):
                    sums[j] += room[0, j]
                if counts[2]:
                    return
            scale, budget = _greatest(sums, m), budget - m * m
        if not scale:
            # The points are all alike.
            for gap in range(low + 1, high):
                state.births[gap], counts[1] = counts[1], counts[1] + 1
            continue
        slack = _TIED * _greatest(sums, m)
        for j in range(m):
            outside[j], side[j], gain[j] = 0.0, 0.0, sums[j]
        while moved < m - 1:
            i = _next_to_move(metric, low, m, moved, slack / (m if moved else 1), room)
            if counts[2]:
                return
            if i < 0:
                break
            side[i], moved, budget = 1.0, moved + 1, budget - m
            stay, leave = 1 / max(m - moved - 1, 1), 1 / moved
            for j in range(m):
                outside[j] += room[0, j]
                own = (sums[j] - outside[j]) * stay - outside[j] * leave
                gain[j] = -math.inf if side[j] else own
        for j in range(m):
            sums[j] = outside[j] if side[j] else sums[j] - outside[j]
            gain[j] = metric.rows[low + j]
        for c in range(len(metric.x)):
            _gather(metric.x[c, low:high], side, outside)
        _gather(sums, side, outside)
        _gather(gain[:m], side, outside)
        for j in range(m):
            metric.rows[low + j] = signed(gain[j])
        middle = low + (moved if side[0] else m - moved)
        state.births[middle], counts[1] = counts[1], counts[1] + 1
        for start, end in ((middle, high), (low, middle)):
            if end - start > 1:
                top, counts[0] = counts[0], counts[0] + 1
                state.pending[top, 0], state.pending[top, 1], state.scales[top] = start, end, scale
