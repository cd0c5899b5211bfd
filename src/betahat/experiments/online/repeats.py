"""Noticing that a unit has several rows, from a random part of the identifiers in a column."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from operator import add

import numpy as np

from betahat.core.arrays import Array, Bools, Ints
from betahat.core.values import Finding
from betahat.data.columns import Block, Column, Labels, Level, is_temporal
from betahat.data.identifiers import FEWEST_IDENTIFIED, named_as_identifier
from betahat.data.keys import keys_of
from betahat.data.source import Source
from betahat.experiments.online.units import arm_codes, numbered
from betahat.formula.values import missing
from betahat.results.fingerprints import fingerprints_in

ROWS_COMPARED = 500_000
_PERSON = re.compile(
    r"(?i)^(user|usu[aá]rio|customer|cliente?|visitor|player|member|account|device|uid|e?mail|cookie)[\W_]?(id)?$"
)
_USER = re.compile(r"(?i)(user|usu[aá]rio|customer|cliente|visitor|player|uid)[\W_]?(id)?$")


@dataclass(frozen=True)
class Visits:
    """The rows of a `share` of the identifiers. Each entry stands for `counts` of them.

    An identifier's first entry is that of its first row. `arms` are -1 where a variant is missing.
    """

    keys: Array
    arms: Ints
    counts: Ints
    share: float


def _share_compared(rows: int) -> float:
    return float(2 ** -max(0, math.ceil(math.log2(max(rows, 1) / ROWS_COMPARED))))


def _is_compared(keys: Array, share: float) -> Bools:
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


def _streamed_visits(source: Source, name: str, variants: Sequence[str]) -> Visits | None:
    """By folds, for a table that is not in memory. None if no identifier repeats."""
    share = 1.0
    if source.n_rows > ROWS_COMPARED:
        named = source.fold([name], lambda x: int(np.sum(~missing(x.columns[name]))), add)
        share = _share_compared(named)

    def summarise(block: Block) -> list[Array]:
        if is_temporal(column := block.columns[name]):
            return []
        rows = np.flatnonzero(~missing(column))
        keys = _keys(column[rows])
        if share < 1:
            chosen = _is_compared(keys, share)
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


def identifier_columns(source: Source, used: Sequence[str]) -> list[str]:
    """The first few unused columns that are named like identifiers."""
    free = [x for x in source.names if x not in used and x not in source.origin.problems]
    people = [name for name in free if _PERSON.search(name)]
    return [*dict.fromkeys([*people, *filter(named_as_identifier, free)])][:4]


def _visits(source: Source, name: str, variants: Sequence[str]) -> Visits | None:
    """None if no identifier repeats."""
    if not source.in_memory:
        return _streamed_visits(source, name, variants)
    keys, nameless = keys_of(source, name)
    if keys.dtype.kind not in "iuf" or (keys[1:] > keys[:-1]).all():
        return None
    rows: Ints = np.arange(keys.size) if nameless is None else np.flatnonzero(~nameless)
    if (share := _share_compared(rows.size)) < 1:
        with np.errstate(invalid="ignore"):
            chosen = _is_compared(keys, share)
        rows = np.flatnonzero(chosen & (True if nameless is None else ~nameless))
    ordered = np.sort(keys[rows])
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    return Visits(keys[rows], arm_codes(source, variants, rows), np.ones(rows.size, int), share)


def repeated_units(
    source: Source, variants: Sequence[str], used: Sequence[str]
) -> Iterator[Finding]:
    """Look in the columns that are named like identifiers for rows that are not independent."""
    for name in identifier_columns(source, used):
        if (visits := _visits(source, name, variants)) is None:
            continue
        (units, firsts), arms, share = numbered(visits.keys), visits.arms, visits.share
        n_rows = int(visits.counts.sum())
        repeated = int(np.count_nonzero(np.bincount(units, visits.counts) > 1))
        crossed = np.unique(units[(arms != arms[firsts][units]) & (arms >= 0)]).size
        # The identifiers of shops or products repeat too, but in every variant.
        unique, nested = firsts.size > 0.8 * n_rows, crossed < repeated / 4
        if not (unique or (firsts.size >= FEWEST_IDENTIFIED and (nested or _USER.match(name)))):
            continue
        about, severe = "About " * (share < 1), firsts.size < 0.99 * n_rows
        remedy = f"If '{name}' is what was randomised, give it as the option unit."
        yield Finding(
            "repeated_units",
            f"{about}{repeated / share:,.0f} values of '{name}' are on more than one row. Each "
            "row was "
            "counted as a unit of its own, which makes the intervals too narrow.",
            remedy,
            "invalid" if severe else "caution",
        )
        if crossed:
            message = (
                f"{about}{crossed / share:,.0f} values of '{name}' are in more than one variant."
            )
            yield Finding(
                "unit_in_two_variants", message, f"Assignment should never change. {remedy}"
            )
        return
