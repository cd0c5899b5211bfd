"""Order statistics of all the sums of two samples, in memory that grows only with the samples."""

import math
from collections.abc import Sequence

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.threads import in_threads

# So few sums are quicker to list than to narrow down.
_LISTED = 20_000
_MOST_DRAWS, _THINNED = 250_000, 2_000
_PIECE, _BATCH = 8_192, 131_072
_ROUNDING = 4 * np.finfo(float).eps


def differences_at(x: Floats, y: Floats, ranks: Sequence[int]) -> list[float]:
    """The differences x - y that have these ranks, from 0. Both samples are sorted."""
    rows, columns = sorted((x, -y[::-1]), key=len)
    return _Sums(rows, columns).at(ranks, np.zeros(rows.size, np.intp))


def averages_at(x: Floats, ranks: Sequence[int]) -> list[float]:
    """The same for Walsh's averages of each value with itself and with each later one."""
    return _Sums(x / 2, x / 2).at(ranks, np.arange(x.size))


class _Sums:
    """A table of sums that rise along each row, in which a stretch of each row is in question.

    As in Monahan (1984), sums drawn at random cut the stretches down. Two are taken at a time, on
    either side of the ranks wanted, as in Floyd and Rivest (1975). The draws affect only the time.
    """

    def __init__(self, rows: Floats, columns: Floats) -> None:
        self.rows, self.columns = rows[::-1].copy(), columns
        self.slack = _ROUNDING * np.abs(self.rows)

    def at(self, ranks: Sequence[int], starts: Ints) -> list[float]:
        wanted, first = sorted(set(ranks)), starts[::-1].copy()
        ends, found = np.full(starts.size, self.columns.size), {}
        if starts.size < _THINNED:
            found = self._select(wanted, first, ends, 0)
        else:
            for (low, high), near in self._guesses(wanted, starts).items():
                found |= self._between(near, low, high, first, ends, 0)
        return [found[rank] for rank in ranks]

    def _guesses(self, ranks: list[int], starts: Ints) -> dict[tuple[float, float], list[int]]:
        """Pairs of sums, each likely to lie just on either side of some of the ranks.

        One row in s, evenly spaced, places a rank to within about s / 3√rows times the columns.
        """
        count, width = 8 * math.isqrt(starts.size), self.columns.size
        kept = ((np.arange(count) + 0.5) * (starts.size / count)).astype(np.intp)
        sums = count * width - int(starts[kept].sum())
        share = sums / (starts.size * width - int(starts.sum()))
        runs = np.split(np.array(ranks), np.flatnonzero(np.diff(ranks) > 1) + 1)
        ends = share * np.array([(run[0] - width / 6, run[-1] + width / 6) for run in runs])
        places = ends.astype(np.int64).clip(0, sums - 1).ravel().tolist()
        guesses = _Sums(self.rows[::-1][kept], self.columns).at(places, starts[kept])
        found: dict[tuple[float, float], list[int]] = {}
        for low, high, run in zip(guesses[::2], guesses[1::2], runs, strict=True):
            found.setdefault((low, high), []).extend(run.tolist())
        return found

    def _cut(self, pivot: float, side: int, starts: Ints, ends: Ints) -> Ints:
        """Where each row's sums reach the pivot (side -1), or pass it (1), rounding aside."""
        cuts, edge = np.empty_like(starts), pivot + side * _ROUNDING * abs(pivot)

        def search(first: int) -> None:
            for start in range(first, min(first + _BATCH, cuts.size), _PIECE):
                part = slice(start, start + _PIECE)
                keys = edge - self.rows[part] + side * self.slack[part]
                # Neighbouring rows are cut at neighbouring columns, so a short stretch holds all.
                low, high = self.columns.searchsorted(
                    [keys.min(), np.nextafter(keys.max(), np.inf)]
                )
                cuts[part] = low + self.columns[low:high].searchsorted(
                    keys, "right" if side > 0 else "left"
                )

        batches = range(0, cuts.size, _BATCH)
        list((in_threads if len(batches) > 1 else map)(search, batches))
        return np.asarray(np.clip(cuts, starts, ends, out=cuts))

    def _select(
        self, ranks: list[int], starts: Ints, ends: Ints, passed: int, stuck: bool = False
    ) -> dict[int, float]:
        """`passed` sums lie before the stretches. `stuck` says that the last cut removed none."""
        widths = ends - starts
        totals = widths.cumsum()
        total = int(totals[-1])
        if total <= max(_LISTED, self.columns.size // 2):
            row = np.repeat(np.arange(widths.size), widths)
            sums = self.rows[row] + self.columns[np.arange(total) + (ends - totals)[row]]
            sums.sort()
            return {rank: float(sums[rank - passed]) for rank in ranks}
        draws = min(max(widths.size // 4, 2_000), _MOST_DRAWS)
        places = [(rank - passed) / total * draws for rank in ranks]
        margin = 1.5 * math.sqrt(draws)
        if len(ranks) > 1 and (stuck or places[-1] - places[0] > 2 * margin):
            half = int(np.diff(ranks).argmax()) + 1
            found = self._select(ranks[:half], starts, ends, passed)
            return found | self._select(ranks[half:], starts, ends, passed)
        picks = np.sort(np.random.default_rng(total).integers(total, size=draws))
        row = totals.searchsorted(picks, "right")
        drawn = np.sort(self.rows[row] + self.columns[picks + ends[row] - totals[row]])
        reach = 0 if stuck else margin
        low, high = drawn.take([int(places[0] - reach), int(places[-1] + reach)], mode="clip")
        return self._between(ranks, low, high, starts, ends, passed)

    def _between(
        self, ranks: list[int], low: float, high: float, starts: Ints, ends: Ints, passed: int
    ) -> dict[int, float]:
        """Cut the stretches at two sums, and go on in the parts that have the ranks."""
        edges = [starts, self._cut(low, -1, starts, ends), self._cut(high, 1, starts, ends), ends]
        before = [passed + int((edge - starts).sum()) for edge in edges]
        found: dict[int, float] = {}
        for part in range(3):
            inside = [rank for rank in ranks if before[part] <= rank < before[part + 1]]
            if part == 1 and low == high:
                found |= dict.fromkeys(inside, float(low))
            elif inside:
                same = before[part + 1] - before[part] == before[-1] - passed
                found |= self._select(inside, edges[part], edges[part + 1], before[part], same)
        return found
