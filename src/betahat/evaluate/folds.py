"""Dealing rows into parts at random, evenly within strata and keeping groups whole."""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.errors import DataError
from betahat.core.numbers import number
from betahat.core.options import require_column_name
from betahat.data.columns import Column, Labels, as_labels, level_text, sorted_levels
from betahat.data.source import Source
from betahat.formula.values import numbers
from betahat.numeric.smoothing import bin_edges

_MOST_NUMERIC_STRATA, _NUMERIC_BINS = 20, 5
_MOST_GROUPS_PLACED = 2_000


def column_at(source: Source, option: str, name: object, rows: Ints) -> Column:
    name = require_column_name(option, name)
    return source.take([name], rows).columns[name]


def strata_of(column: Column) -> tuple[Ints, list[str]]:
    """Each row's stratum, and their names. A measurement is cut into fifths."""
    labels = as_labels(column)
    used = np.flatnonzero(labels.counts())
    if isinstance(column, Labels) or used.size <= _MOST_NUMERIC_STRATA:
        levels = [labels.levels[i] for i in used]
        names = [
            *dict.fromkeys(map(level_text, levels if labels.declared else sorted_levels(levels)))
        ]
        codes = labels.positions({name: i for i, name in enumerate(names)}, -1)
    else:
        values = numbers(column)
        edges = bin_edges(values[np.isfinite(values)], _NUMERIC_BINS)
        codes = np.where(labels.codes < 0, -1, np.searchsorted(edges, values))
        names = [*(f"up to {number(edge)}" for edge in edges), f"above {number(edges[-1])}"]
    if codes.min() < 0:
        return np.where(codes < 0, len(names), codes), [*names, "(missing)"]
    return codes, names


def groups_of(column: Column, name: str, rows: Ints, parts: int) -> Ints:
    """Each row's group, numbered by first appearance so that the column's type does not matter."""
    codes = as_labels(column).codes
    if codes.min() < 0:
        raise DataError(
            f"The group '{name}' is missing in row {rows[codes.argmin()] + 1}, so it is unknown "
            "which rows must stay with that one. Fill it in, or leave the row out."
        )
    _, first, groups = np.unique(codes, return_index=True, return_inverse=True)
    if first.size < parts:
        raise DataError(
            f"'{name}' has {first.size} groups, too few for {parts} parts. Use fewer folds, or "
            "another column."
        )
    return np.asarray(np.argsort(np.argsort(first))[groups])


def _in_turn(count: int, shares: Floats) -> Ints:
    """Deal items in order, so that every stretch of them is divided in about these shares.

    The shares are equal, or else there are two.
    """
    if shares.min() == shares.max():
        return np.arange(count) % shares.size
    due: Floats = np.floor(np.arange(count + 1) * shares[1] + 0.5)
    return np.asarray(np.diff(due), dtype=np.intp)


def _placed(counts: Floats, shares: Floats, rng: np.random.Generator) -> Ints:
    """Put each group, the large ones first, in the part that most lacks its strata."""
    order = np.argsort(-counts.sum(axis=1) * rng.uniform(0.5, 1.5, len(counts)))
    portions = counts / np.maximum(counts.sum(axis=0), 1)
    held, parts = np.zeros((shares.size, counts.shape[1])), np.empty(len(counts), dtype=np.intp)
    for done, group in enumerate(order):
        cost = (held + portions[group] / 2) @ portions[group] / shares
        empty = ~held.any(axis=1)
        if empty.sum() >= len(order) - done:
            cost[~empty] = np.inf
        parts[group] = cost.argmin()
        held[parts[group]] += portions[group]
    return parts


def deal(
    n: int, shares: Floats, strata: Ints | None, groups: Ints | None, rng: np.random.Generator
) -> Ints:
    """Each row's part, from 0."""
    strata = np.zeros(n, dtype=np.intp) if strata is None else strata
    if groups is None:
        sizes, own = np.ones(n), strata
    else:
        sizes, count = np.bincount(groups).astype(float), int(strata.max()) + 1
        if sizes.size == shares.size:
            return np.asarray(rng.permutation(sizes.size)[groups])
        if sizes.size <= max(_MOST_GROUPS_PLACED, 20 * shares.size):
            counts = np.bincount(groups * count + strata, minlength=sizes.size * count)
            return _placed(counts.reshape(-1, count).astype(float), shares, rng)[groups]
        own = np.empty(sizes.size, dtype=np.intp)
        own[groups] = strata
    order = rng.permutation(sizes.size)
    order = order[np.lexsort((sizes[order], own[order]))]
    parts = np.empty(sizes.size, dtype=np.intp)
    parts[order] = _in_turn(sizes.size, shares)
    return parts if groups is None else parts[groups]
