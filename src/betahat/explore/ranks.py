"""Ranks, and Spearman's and Kendall's correlations of two ranked columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Bools, Floats, Ints

_WORD = 64
_IN_CACHE = 1 << 16


@dataclass(frozen=True)
class Ranked:
    """Each row's place among the distinct values, or -1 if missing; and each value's count."""

    codes: Ints
    counts: Ints

    @classmethod
    def of(cls, x: Array) -> "Ranked":
        missing = np.isnan(x)
        known = np.flatnonzero(~missing) if missing.any() else None
        order = x.argsort() if known is None else known[x[known].argsort()]
        ordered = x.take(order)
        opens = np.ones(order.size, bool)
        np.not_equal(ordered[1:], ordered[:-1], out=opens[1:])
        codes = np.full(x.size, -1, np.int32)
        if opens.all():
            codes[order] = np.arange(order.size, dtype=np.int32)
            return cls(codes, np.broadcast_to(np.intp(1), order.size))
        codes[order] = np.cumsum(opens, dtype=np.int32) - 1
        return cls(codes, np.diff(np.flatnonzero(opens), append=order.size))

    @cached_property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def holed(self) -> bool:
        return self.n < self.codes.size

    @property
    def tied(self) -> bool:
        return self.counts.size < self.n

    def within(self, kept: Bools) -> "Ranked":
        """The ranks among some rows, all of which have a value. It takes no new sort."""
        codes = self.codes[kept]
        counts = np.bincount(codes, minlength=self.counts.size)
        used = counts > 0
        return Ranked((np.cumsum(used, dtype=np.int32) - 1).take(codes), counts[used])

    @property
    def midranks(self) -> Array:
        """Ranks up to a shift and a scale, with ties given the mean of theirs."""
        return (
            (2 * np.cumsum(self.counts) - self.counts).take(self.codes) if self.tied else self.codes
        )

    @cached_property
    def tie_sums(self) -> tuple[float, float]:
        """How many pairs, and how many triples, of rows share a value."""
        if not self.tied:
            return 0.0, 0.0
        t = self.counts[self.counts > 1].astype(float)
        return float((t * (t - 1)).sum()) / 2, float((t * (t - 1) * (t - 2)).sum()) / 6


def shared_rows(x: Ranked, y: Ranked) -> tuple[Ranked, Ranked]:
    """Both columns, ranked among the rows in which both have a value."""
    if not (x.holed or y.holed):
        return x, y
    kept = (x.codes >= 0) & (y.codes >= 0)
    return x.within(kept), y.within(kept)


def spearman(x: Ranked, y: Ranked) -> float:
    if min(x.counts.size, y.counts.size) < 2:
        return math.nan
    a, b = (ranks - ranks.mean() for ranks in (x.midranks, y.midranks))
    return float(a @ b / math.sqrt((a @ a) * (b @ b)))


def kendall(x: Ranked, y: Ranked) -> tuple[float, float]:
    """Tau-b by Knight's (1966) method, and its variance under independence."""
    if min(x.counts.size, y.counts.size) < 2:
        return math.nan, math.nan
    discordant, both = _discordant_and_tied(x, y)
    score = math.comb(x.n, 2) - x.tie_sums[0] - y.tie_sums[0] + both - 2 * discordant
    return _tau(score, x.n, x.tie_sums, y.tie_sums)


def kendall_matrix(columns: Sequence[Ranked]) -> tuple[Floats, Floats]:
    """The same for all pairs of short, complete columns, as one product of signs."""
    codes = np.array([x.codes for x in columns], np.float32)
    count, n = codes.shape
    scores, step = np.zeros((count, count)), max(1, _IN_CACHE // codes.size)
    for start in range(0, n, step):
        signs = np.clip(codes[:, start : start + step, None] - codes[:, None], -1, 1)
        signs = signs.reshape(count, -1)
        scores += signs @ signs.T
    ties = np.array([x.tie_sums for x in columns]).T
    with np.errstate(divide="ignore", invalid="ignore"):
        return _tau(scores / 2, n, ties[:, :, None], ties[:, None, :])


def _tau(score: Any, n: int, x_ties: Any, y_ties: Any) -> tuple[Any, Any]:
    """The variance is Kendall's (1970), factored so that heavy ties cause no cancellation."""
    pairs, triples = max(1.0, n * (n - 1) / 2), max(1.0, n * (n - 1) * (n - 2) / 6)
    untied = (pairs - x_ties[0]) * (pairs - y_ties[0])
    variance = untied / pairs + 2 / 3 * (triples - x_ties[1]) * (triples - y_ties[1]) / triples
    return score / untied**0.5, variance / untied


def _discordant_and_tied(x: Ranked, y: Ranked) -> tuple[int, int]:
    """The pairs of rows that x and y order in opposite ways, and those tied in both."""
    n, shape = x.n, (x.counts.size, y.counts.size)
    if not (x.tied or y.tied):
        permutation = np.empty(n, np.int32)
        permutation[x.codes] = y.codes
        return inversions(permutation), 0
    if math.prod(shape) <= max(4 * n, 10_000):
        cells = x.codes.astype(np.intp) * shape[1] + y.codes
        table = np.bincount(cells, minlength=math.prod(shape)).reshape(shape)
        above_right = table[:-1, :0:-1].cumsum(axis=0).cumsum(axis=1)[:, ::-1]
        return int((table[1:, :-1] * above_right).sum()), int((table * (table - 1)).sum()) // 2
    keys = x.codes.astype(np.int64) << 32 | y.codes
    keys.sort()
    runs = np.diff(np.flatnonzero(keys[1:] != keys[:-1]), prepend=-1, append=n - 1)
    # Ties in y are broken by position, so that they count as no inversion.
    places = keys << 32 | np.arange(n)
    places.sort()
    return inversions(places.astype(np.int32)), int((runs * (runs - 1)).sum()) // 2


def inversions(permutation: Ints) -> int:
    """The pairs that are out of order in a permutation of 0 to n - 1, in n log n steps.

    The values are split by their highest bit, keeping their order. The positions of the low ones
    tell how many high ones came before them, and each half is then the same problem.
    """
    n = permutation.size
    if n <= _WORD:
        return _within_words(permutation[None])
    half = 1 << (n - 1).bit_length() - 1
    if n < 2 * half or n > _IN_CACHE:
        low = permutation < half
        places = low.nonzero()[0]
        below, above = permutation.take(places), permutation.compress(~low) - half
        return int(places.sum()) - math.comb(half, 2) + inversions(below) + inversions(above)
    total, values = 0, permutation.astype(np.uint16)
    while half >= _WORD:
        # The n / (2 half) problems of this size lie end to end, and are split in one go.
        low = (values & half) == 0
        places, problems = low.nonzero()[0], n // (2 * half)
        starts = 2 * half * half * math.comb(problems, 2)
        total += int(places.sum()) - starts - problems * math.comb(half, 2)
        values = np.concatenate([values.take(places), values.compress(~low)])
        half //= 2
    return total + _within_words((values & _WORD - 1).reshape(-1, _WORD))


def _within_words(rows: Array) -> int:
    """Inversions within rows of distinct values below 64, with the values seen held as bits."""
    values = rows.astype(np.uint64)
    seen = np.bitwise_or.accumulate(1 << values, axis=1)
    return int(np.bitwise_count(seen >> values).sum()) - values.size
