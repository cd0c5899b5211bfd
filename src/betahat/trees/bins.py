"""The columns of a sample as at most 255 bins each, which is all that a histogram can hold."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from betahat.core.arrays import Floats, Ints, top_k
from betahat.core.threads import in_turn
from betahat.kernels.trees.layout import ABREAST
from betahat.trees.training import Sample

MOST_BINS = 255
# scikit-learn looks for the bins in 200,000 rows, and could overlook one with a smaller share.
_LEAST_SHARE = 1 / 25_000
# The share of the rows, at each end of a column, in which bins shrink in proportion.
_TAIL = 0.04
# scikit-learn never singles out a level with fewer rows.
_RARE = 10
_CELLS_AT_ONCE = 2**19


@dataclass(frozen=True)
class Bins:
    """The first binned columns are those in order. A value's code is the number of `cuts` up to it.

    The rest are factors, with the code of each level in their `tables`. `sources` has the sample's
    column for each, since a factor of many levels takes several.
    """

    sources: Ints
    cuts: Floats
    tables: tuple[Floats, ...]

    @classmethod
    def of(cls, sample: Sample) -> "Bins":
        x, predictors = sample.x, sample.predictors
        sources = [j for j, predictor in enumerate(predictors) if not predictor.subsets]
        cuts = np.full((len(sources), MOST_BINS), np.inf)

        def cut(i: int) -> None:
            own = cuts_of(np.ascontiguousarray(x[:, sources[i]]), sample.y)
            cuts[i, : own.size] = own

        list(in_turn(cut, range(len(sources)), x.size // 10))
        tables: list[Floats] = []
        for j, predictor in enumerate(predictors):
            if predictor.subsets:
                counts = np.bincount(x[:, j].astype(np.intp), minlength=len(predictor.levels) + 1)
                own = _tables(counts[1:])
                sources, tables = sources + [j] * len(own), tables + own
        return cls(np.array(sources, np.intp), cuts, tuple(tables))

    def codes(self, x: Floats, rows: Ints) -> Floats:
        """The binned columns of some rows, with NaN for a missing value."""
        from betahat.kernels.boosting.coding import put_in_bins

        codes = np.empty((rows.size, self.sources.size))

        def fill(part: slice) -> None:
            room = np.empty(ABREAST), np.empty(ABREAST, np.uint32)
            put_in_bins(x, rows[part], self.sources, self.cuts, codes[part], *room)
            for j, table in enumerate(self.tables, len(self.cuts)):
                codes[part, j] = table[x[rows[part], self.sources[j]].astype(np.intp)]

        size = max(ABREAST, _CELLS_AT_ONCE // self.sources.size)
        parts = [slice(start, start + size) for start in range(0, rows.size, size)]
        list(in_turn(fill, parts, codes.size // 10))
        return codes


def _tables(counts: Ints) -> list[Floats]:
    """For each column that a factor takes, the code of a missing value and of each level.

    Too many levels are dealt among several columns. In each, all the others share the code 0.
    """
    if counts.size <= MOST_BINS:
        return [np.append(np.nan, np.arange(counts.size))]
    common = 1 + top_k(counts, max(1, np.count_nonzero(counts >= _RARE)))
    tables = []
    for levels in np.array_split(common, -(-common.size // (MOST_BINS - 1))):
        table = np.append(np.nan, np.zeros(counts.size))
        table[levels] = np.arange(1, levels.size + 1)
        tables.append(table)
    return tables


def cuts_of(column: Floats, y: Floats) -> Floats:
    """Up to 254 thresholds, closer together in the tails, and one at each tail's sharpest step."""
    # NumPy's fast sort gives way to a slow one if it meets a NaN.
    values = np.fmin(column, np.inf)
    values.sort()
    values = values[: np.searchsorted(values, np.inf)]
    # A threshold is known by the number of rows below it.
    rises: Ints = np.flatnonzero(values[1:] != values[:-1]) + 1
    if rises.size >= MOST_BINS:
        least = _LEAST_SHARE * values.size
        rises = _spread(rises, values.size)
        for sign, rows in _tails(column, values):
            if (step := _sharpest_step(sign * column[rows], y[rows])) is not None:
                rise = np.searchsorted(values, sign * step, "left" if sign > 0 else "right")
                rises = np.union1d(rises[np.abs(rises - rise) >= least], [rise])
    below, above = values[rises - 1], values[rises]
    # As in scikit-learn, a value that is just halfway goes with the lower one.
    return np.asarray(np.minimum(np.nextafter(below / 2 + above / 2, np.inf), above))


@cache
def _marks(n: int) -> Floats:
    """Where thresholds fall among `n` rows: geometrically from each end, and evenly between."""
    start = max(1.0, _LEAST_SHARE * n)
    # Nearer to an end than this, a bin of the geometric series would hold too few rows.
    distances = np.append(0, np.geomspace(start, n / 2, 400))
    widths = np.maximum(np.minimum(distances, _TAIL * n) / 7, start)
    bins = np.append(0, np.cumsum(np.diff(distances) / widths[1:]))
    count = (MOST_BINS - 3) // 2
    half = np.interp(np.arange(1, count + 1) * bins[-1] / (count + 0.5), bins, distances)
    return np.concatenate([half, n - half[::-1]])


def _spread(rises: Ints, n: int) -> Ints:
    """The rises nearest to the marks. A value that many rows share counts for two bins only."""
    places = rises
    if rises.size < 0.999 * n:
        sizes = np.diff(rises, prepend=0, append=n)
        for _ in range(4):
            sizes = np.minimum(sizes, max(2 * int(sizes.sum()) // 150, 1))
        places, n = sizes.cumsum()[:-1], int(sizes.sum())
    marks = _marks(n).round().astype(places.dtype)
    at = np.searchsorted(places, marks).clip(1, places.size - 1)
    return np.unique(rises[at - (marks - places[at - 1] < places[at] - marks)])


def _tails(column: Floats, values: Floats) -> list[tuple[int, Ints]]:
    """The rows at the top of a column and, with the sign -1, those at the bottom."""
    size = int(_TAIL * values.size)
    high, low = column > values[-1 - size], column < values[size]
    return [(1, np.flatnonzero(high)), (-1, np.flatnonzero(low))]


def _sharpest_step(x: Floats, y: Floats) -> float | None:
    """The lowest `x` above the cut that explains most of the variance of `y`, if any does."""
    order = x.argsort()
    x, y = x[order], y[order]
    if not x.size or y.min() == y.max():
        return None
    pulls, counts = np.cumsum(y - y.mean())[:-1], np.arange(1.0, x.size)
    gains = np.abs(pulls) / np.sqrt(counts * counts[::-1]) * (x[1:] > x[:-1])
    return float(x[1 + gains.argmax()]) if gains.max() > 0 else None
