"""A number for each row that depends only on its values, to match the rows of two tables."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from betahat.core.arrays import Array, Ints
from betahat.data.columns import Block, Column, Labels, Level
from betahat.data.source import Source
from betahat.formula.values import numbers


def fingerprints(source: Source, columns: Sequence[str], rows: Ints | None) -> Array:
    whole = np.concatenate(list(source.map(columns, lambda block: fingerprints_in(block, columns))))
    return whole if rows is None else whole[rows]


def fingerprints_in(block: Block, columns: Sequence[str]) -> Array:
    mixed = np.zeros(block.size, np.uint64)
    for name in columns:
        mixed ^= _bits(block.columns[name])
        mixed *= 0x9E3779B97F4A7C15
        mixed ^= mixed >> 32
    return mixed


def _bits(column: Column) -> Array:
    if isinstance(column, Labels):
        column = column.spread([_as_number(level) for level in column.levels], np.nan)
    values = numbers(column) + 0.0
    values[np.isnan(values)] = np.nan
    # A trip through a text file or a 32-bit column changes the last digits of fractions.
    with np.errstate(all="ignore"):
        rounded = np.where(values % 1 == 0, values, values.astype(np.float32))
    return rounded.view(np.uint64) ^ rounded.view(np.uint64) >> 29


def _as_number(level: Level) -> float:
    if not isinstance(level, str):
        return float(level)
    return float(int.from_bytes(blake2b(level.encode(errors="replace"), digest_size=8).digest()))
