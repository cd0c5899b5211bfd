"""Large layers reduced to what the eye can tell apart, in a few passes over their values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Bools, Floats, Ints
from betahat.render.drawing.scales import Scale

# Strips across the x axis, each narrower than a pixel of a printed panel.
STRIPS = 2000
# An occupied cell is isolated when few others are occupied within this many cells of it.
REACH = 2
MOST_NEIGHBOURS = 3
# Enough for a curve one cell thick, as in a Q-Q plot, which would be too faint without markers.
MOST_NEIGHBOURS_OF_PILE = 7
# Values are binned in pieces that stay in the processor's cache.
PIECE = 1 << 15


@dataclass(frozen=True)
class Density:
    """Counts in a grid with row 0 at the bottom, and the index of a point in each isolated cell.

    A lone point is not counted as well. A pile of equal points is, and is also given as isolated.
    """

    counts: Ints
    isolated: Ints


def density(x: Floats, y: Floats, scales: tuple[Scale, Scale], shape: tuple[int, int]) -> Density:
    """Bin the points that lie within the scales."""
    rows, columns = shape
    cells = np.empty(x.size, dtype=np.intp)
    for start in range(0, x.size, PIECE):
        piece = slice(start, start + PIECE)
        row, column = (
            _bin(scales[1].share(y[piece]), rows),
            _bin(scales[0].share(x[piece]), columns),
        )
        cells[piece] = row * (columns + 2) + column
    bordered = np.bincount(cells, minlength=(rows + 2) * (columns + 2)).reshape(rows + 2, -1)
    counts = bordered[1:-1, 1:-1]
    allowed = np.where(counts > 1, MOST_NEIGHBOURS_OF_PILE, MOST_NEIGHBOURS)
    alone = (counts > 0) & (_nearby(counts > 0) - 1 <= allowed)
    member = np.empty(bordered.size, dtype=np.intp)
    member[cells] = np.arange(x.size)
    isolated = member.reshape(bordered.shape)[1:-1, 1:-1][alone]
    return Density(np.where(alone & (counts == 1), 0, counts), isolated)


def _bin(shares: Floats, count: int) -> Floats:
    """Bins 1 to `count`, with 0 and `count` + 1 for what is missing or off the axis."""
    # The stretch falls just short of the count so that a point on the far edge is still inside.
    bins: Floats = np.floor(np.fmin(np.fmax(shares, -1e-9), 1 + 1e-9) * (count - 1e-10)) + 1
    return bins


def _nearby(occupied: Bools) -> Ints:
    """For each cell, the occupied cells in the square around it."""
    rows, columns = occupied.shape
    padded = np.pad(occupied.astype(np.int8), REACH)
    shifts = range(2 * REACH + 1)
    across = np.sum([padded[:, shift : shift + columns] for shift in shifts], axis=0)
    total: Ints = np.sum([across[shift : shift + rows] for shift in shifts], axis=0)
    return total


def thinned(x: Floats, curves: Sequence[Floats], scale: Scale) -> tuple[Floats, list[Floats]]:
    """Curves cut to the first, least, greatest and last value of each pass through a strip.

    That draws the same pixels, spikes and gaps included (Jugel et al. 2014, "M4").
    """
    if x.size <= 4 * STRIPS:
        return x, list(curves)
    strips = _bin(scale.share(x), STRIPS)
    for curve in curves:
        strips[~(np.isfinite(curve) & np.isfinite(x))] = -1
    first = np.flatnonzero(np.diff(strips, prepend=-2))
    if 4 * first.size >= x.size:
        return x, list(curves)
    last = np.append(first[1:], x.size) - 1

    def extremes(y: Floats) -> Floats:
        least, greatest = np.minimum.reduceat(y, first), np.maximum.reduceat(y, first)
        rising = y[first] <= y[last]
        between = np.where(rising, [least, greatest], [greatest, least])
        return np.column_stack([y[first], *between, y[last]]).ravel()

    return x[np.column_stack([first, first, last, last]).ravel()], [extremes(y) for y in curves]
