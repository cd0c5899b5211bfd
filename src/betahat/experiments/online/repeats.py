"""The rows of a random part of the identifiers in a column, to see whether any repeats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from operator import add

import numpy as np

from betahat.core.arrays import Array, Bools, Ints
from betahat.data.columns import Block, Column, Labels, Level, is_temporal
from betahat.data.source import Source
from betahat.formula.values import missing
from betahat.results.fingerprints import fingerprints_in

ROWS_COMPARED = 500_000


@dataclass(frozen=True)
class Visits:
    """The rows of a `share` of the identifiers. Each entry stands for `counts` of them.

    An identifier's first entry is that of its first row. `arms` are -1 where a variant is missing.
    """

    keys: Array
    arms: Ints
    counts: Ints
    share: float


def share_compared(rows: int) -> float:
    return float(2 ** -max(0, math.ceil(math.log2(max(rows, 1) / ROWS_COMPARED))))


def is_compared(keys: Array, share: float) -> Bools:
    """Whether each key is in the share, which is under 1."""
    mixed = keys.astype(np.int64, copy=False).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(mixed < int(share * 2**64))


def _level_key(level: Level) -> int:
    if isinstance(level, int):
        return level % 2**64
    return int.from_bytes(blake2b(str(level).encode(errors="replace"), digest_size=8).digest())


def _keys(column: Column) -> Ints:
    """The same for an identifier in every block, of which only those with gaps may be floats."""
    if isinstance(column, Labels):
        keys = np.fromiter(map(_level_key, column.levels), np.uint64, len(column.levels))
        return keys.view(np.int64)[column.codes]
    if column.dtype.kind != "f":
        return column.astype(np.int64)
    values = column.astype(float)
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return np.where(whole == values, whole, values.view(np.int64))


def streamed_visits(source: Source, name: str, variants: Sequence[str]) -> Visits | None:
    """By folds, for a table that is not in memory. None if no identifier repeats."""
    share = 1.0
    if source.n_rows > ROWS_COMPARED:
        named = source.fold([name], lambda x: int(np.sum(~missing(x.columns[name]))), add)
        share = share_compared(named)

    def summarise(block: Block) -> list[Array]:
        if is_temporal(column := block.columns[name]):
            return []
        rows = np.flatnonzero(~missing(column))
        keys = _keys(column[rows])
        if share < 1:
            chosen = is_compared(keys, share)
            rows, keys = rows[chosen], keys[chosen]
        if not rows.size:
            return []
        own = Block(0, rows.size, {x: block.columns[x][rows] for x in variants})
        arms = (fingerprints_in(own, variants) >> 1).astype(np.int64)
        for variant in own.columns.values():
            arms[missing(variant)] = -1
        # A shop's identifier can be on millions of rows, which become one entry for each arm.
        order = np.lexsort((arms, keys))
        changes = (np.diff(keys[order]) != 0) | (np.diff(arms[order]) != 0)
        starts = np.flatnonzero(np.append(True, changes))
        firsts, counts = order[starts], np.diff(starts, append=order.size)
        return [np.stack([keys[firsts], arms[firsts], counts])[:, np.argsort(firsts)]]

    if not (parts := source.fold([name, *variants], summarise, add)):
        return None
    keys, arms, counts = np.hstack(parts)
    return Visits(keys, arms, counts, share) if np.unique(keys).size < counts.sum() else None
