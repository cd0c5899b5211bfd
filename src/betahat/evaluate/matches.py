"""How often the rows of two tables equal one another, exactly or in a sample of their values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Array, Ints
from betahat.data.columns import Block
from betahat.data.source import Source, T
from betahat.formula.frame import add_each
from betahat.formula.rows import Recipe
from betahat.numeric.hashing import scrambled
from betahat.results.fingerprints import fingerprints, fingerprints_in

# Of a table that is not in memory, up to this many different rows are compared.
MOST_COMPARED = 100_000


@dataclass(frozen=True)
class Filter:
    """Some rows of a source: from a block of these `columns`, their `positions` in it."""

    columns: Sequence[str]
    positions: Callable[[Block], Ints]

    @classmethod
    def of_recipe(cls, recipe: Recipe) -> "Filter":
        def positions(block: Block) -> Ints:
            found = (rows.index - block.start for rows in recipe.rows(block))
            return np.concatenate([np.empty(0, np.intp), *found])

        return cls(recipe.columns, positions)

    @classmethod
    def of_rows(cls, rows: Ints) -> "Filter":
        def positions(block: Block) -> Ints:
            first, last = rows.searchsorted([block.start, block.start + block.size])
            return np.asarray(rows[first:last] - block.start)

        return cls((), positions)


@dataclass(frozen=True)
class Seen:
    """The `counts` of the fingerprints that lie in the lowest `share` of their range.

    Equal rows are in such a sample together or not at all. `n` counts all the rows.
    """

    keys: Array
    counts: Ints
    n: int
    share: float = 1.0

    @classmethod
    def of(cls, keys: Array) -> "Seen":
        return cls(*np.unique(keys, return_counts=True), keys.size)

    def within(self, share: float) -> "Seen":
        if share >= self.share:
            return self
        end = self.keys.searchsorted(np.uint64(share * 2**64))
        return Seen(self.keys[:end], self.counts[:end], self.n, share)

    def bounded(self) -> "Seen":
        if self.keys.size <= MOST_COMPARED:
            return self
        return self.within(float(self.keys[MOST_COMPARED]) / 2**64)

    def __add__(self, other: "Seen") -> "Seen":
        one, two = self.within(other.share), other.within(self.share)
        keys, counts = np.append(one.keys, two.keys), np.append(one.counts, two.counts)
        order = np.argsort(keys, kind="stable")
        keys, counts = keys[order], counts[order]
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: keys.size])
        totals = np.add.reduceat(counts, starts)
        return Seen(keys[starts], totals, one.n + two.n, one.share).bounded()

    def counts_of(self, keys: Array) -> Ints:
        if not self.keys.size:
            return np.zeros(keys.size, np.int64)
        places = np.minimum(self.keys.searchsorted(keys), self.keys.size - 1)
        return np.where(self.keys[places] == keys, self.counts[places], 0)


def matches(
    training: Source,
    used: Ints | Filter | None,
    source: Source,
    rows: Ints | Filter | None,
    columns: Sequence[str],
) -> tuple[Seen, Seen, Ints]:
    """The training rows, the others, and how many training rows equal each key of the others."""
    filtered = isinstance(used, Filter) or isinstance(rows, Filter)
    if training.in_memory and source.in_memory and not filtered:
        assert not isinstance(used, Filter)
        assert not isinstance(rows, Filter)
        old = Seen.of(fingerprints(training, columns, used))
        new = Seen.of(fingerprints(source, columns, rows))
        return old, new, old.counts_of(new.keys)
    new = _fold(source, rows, columns, Seen.bounded, Seen.__add__)
    keys = new.keys
    old, before = _fold(
        training, used, columns, lambda seen: (seen.bounded(), seen.counts_of(keys)), add_each
    )
    return old.within(new.share), new, before


def _fold(
    source: Source,
    rows: Ints | Filter | None,
    columns: Sequence[str],
    summarise: Callable[[Seen], T],
    merge: Callable[[T, T], T],
) -> T:
    among = Filter.of_rows(rows) if isinstance(rows, np.ndarray) else rows

    def on_block(block: Block) -> T:
        # Scrambled, or a row of zeros would be in every sample.
        keys = scrambled(fingerprints_in(block, columns))
        return summarise(Seen.of(keys[among.positions(block)] if among else keys))

    needed = [*dict.fromkeys([*columns, *(among.columns if among else ())])]
    return source.fold(needed, on_block, merge)
