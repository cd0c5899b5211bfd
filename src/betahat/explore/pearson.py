"""Sums of products for every pair of columns, as a summary that merges with `+`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Array, Bools, Floats
from betahat.formula.survey import SMALLEST

_CELLS_IN_CACHE = 100_000
# Squares that shrink by more than this once centred have lost too many digits.
_CANCELLED = 1e-5


@dataclass(frozen=True)
class Products:
    """Entry i, j is about column i in the rows where column j also has a value.

    An array has one column, or one entry, where all would be the same. The mean is `centre` plus
    `offset`, kept apart so that a large mean costs no digits. `touched` counts incomplete rows.
    """

    n: Floats
    centre: Floats
    offset: Floats
    squares: Floats
    cross: Floats
    touched: int

    def __add__(self, other: "Products") -> "Products":
        """The pairwise update of Chan, Golub and LeVeque (1979)."""
        n = self.n + other.n
        share = other.n / np.maximum(n, 1)
        centre = np.where(self.n > 0, self.centre, other.centre)
        with np.errstate(all="ignore"):
            gap = (other.centre - centre) + (other.offset - self.offset)
            weighted = gap * (self.n * share)
            squares = self.squares + other.squares + weighted * gap
            cross = self.cross + other.cross + weighted * gap.T
            offset = self.offset + gap * share
        return Products(n, centre, offset, squares, cross, self.touched + other.touched)

    @property
    def correlations(self) -> Floats:
        with np.errstate(all="ignore"):
            spread = np.sqrt(np.where(np.isfinite(self.squares), self.squares, np.nan))
            r: Floats = np.clip(self.cross / (spread * spread.T), -1, 1)
        return r


def products(columns: Sequence[Array], *, complete: bool = False) -> Products:
    """The summary of some rows. With `complete`, only of those that have every value."""
    size = columns[0].size
    if complete and (lacking := _lacking(columns)).any():
        kept = np.flatnonzero(~lacking)
        return _summary([x[kept] for x in columns], size - kept.size)
    return _summary(columns, 0)


def _lacking(columns: Sequence[Array]) -> Bools:
    lacking = np.zeros(columns[0].size, bool)
    for x in columns:
        lacking |= np.isnan(x)
    return lacking


def _summary(columns: Sequence[Array], dropped: int, *, refine: bool = True) -> Products:
    count, size = len(columns), columns[0].size
    if not size:
        zeros = np.zeros((count, 1))
        return Products(zeros[:1], zeros, zeros, zeros, np.zeros((count, count)), dropped)
    sample = np.sort(np.array([x[:: 1 + size // 64] for x in columns], float))
    present = np.count_nonzero(~np.isnan(sample), axis=1)
    # A value of the column itself, so that a constant column becomes exactly zero.
    centre = sample[np.arange(count), present // 2]
    centre[~np.isfinite(centre)] = 0
    holed = present < sample.shape[1]
    with np.errstate(all="ignore"):
        n, sums, raw, cross = _sums(columns, centre, holed)
        if (late := np.isnan(sums[:, 0]) & ~holed).any():
            n, sums, raw, cross = _sums(columns, centre, holed := holed | late)
        centres = centre[:, None]
        if holed.any():
            which = np.cumsum(holed) * holed
            n, sums, raw = n[np.ix_(which, which)], sums[:, which], raw[:, which]
            centres = np.repeat(centres, count, axis=1)
            dropped += int(_lacking([columns[i] for i in np.flatnonzero(holed).tolist()]).sum())
        offset = sums / np.maximum(n, 1)
        squares, cross = raw - sums * offset, cross - offset * sums.T
        largest = np.fmax.reduce(np.abs(sample), axis=1)
        squares[(largest > 0) & (largest < SMALLEST)] = np.nan
        doubtful = (squares < _CANCELLED * raw) & (holed.any() and refine)
    # Where one column has values, the other can lie far from its centre, or be constant.
    for i, j in np.argwhere(np.triu(doubtful | doubtful.T)).tolist():
        kept = ~_lacking([columns[i], columns[j]])
        pair, at = _summary([columns[i][kept], columns[j][kept]], 0, refine=False), ([i, j], [j, i])
        centres[at], offset[at] = pair.centre[:, 0], pair.offset[:, 0]
        squares[at], cross[at] = pair.squares[:, 0], pair.cross[0, 1]
    return Products(n, centres, offset, squares, cross, dropped)


def _sums(
    columns: Sequence[Array], centre: Floats, holed: Bools
) -> tuple[Floats, Floats, Floats, Floats]:
    """Counts, sums, squares and products: over all rows, then where each holed column is known."""
    count, size, gaps = len(columns), columns[0].size, np.flatnonzero(holed).tolist()
    step = min(size, max(4096, _CELLS_IN_CACHE // count))
    # The centred columns, a row of ones, and a row of ones and zeros for each holed column.
    buffer = np.ones((count + 1 + len(gaps), step))
    gram, squares = np.zeros((len(buffer),) * 2), np.zeros((count, 1 + len(gaps)))
    for start in range(0, size, step):
        rows = buffer[:, : min(step, size - start)]
        for row, x, middle in zip(rows, columns, centre, strict=False):
            np.subtract(x[start : start + step], middle, out=row)
        for known, i in zip(rows[count + 1 :], gaps, strict=True):
            missing = np.isnan(rows[i])
            np.logical_not(missing, out=known)
            rows[i][missing.nonzero()] = 0
        gram += rows @ rows.T
        if gaps:
            squares += np.square(rows[:count], out=rows[:count]) @ rows[count:].T
    squares[:, 0] = gram.diagonal()[:count]
    return gram[count:, count:], gram[:count, count:], squares, gram[:count, :count]
