"""A column cut into bins, with the events and the other rows in each."""

import math
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Array, Bools, Floats, Ints
from betahat.data.columns import Column, Labels, level_text, sorted_levels
from betahat.data.identifiers import named_as_identifier
from betahat.formula.values import missing, numbers

_LEAST_EXPECTED = 5
_LEAST_SERIAL = 20


@dataclass(frozen=True)
class Bins:
    """`pooled` counts the levels that were too rare for bins of their own."""

    names: list[str]
    sizes: Ints
    events: Ints
    identifier: bool = False
    pooled: int = 0


def binned(name: str, column: Column, events: Bools, count: int, *, doubting: bool) -> Bins:
    """Missing values come last, as a bin. If `doubting`, an identifier's values share one bin."""
    absent, known = missing(column), events
    if lacking := int(np.count_nonzero(absent)):
        column, known = column[~absent], events[~absent]
    if not known.size:
        bins = Bins([], np.empty(0, int), np.empty(0, int))
    elif isinstance(column, Labels):
        bins = _by_level(name, column, known, count, doubting)
    else:
        bins = _by_quantile(name, column, known, count, doubting)
    if not lacking:
        return bins
    sizes, hits = np.append(bins.sizes, lacking), np.append(bins.events, events[absent].sum())
    return Bins([*bins.names, "(missing)"], sizes, hits, bins.identifier, bins.pooled)


def _one_bin(events: Bools) -> Bins:
    return Bins(["(any)"], np.array([events.size]), np.array([events.sum()]), identifier=True)


def _named_as_identifier(name: str, distinct: int, n: int, count: int) -> bool:
    """Its name says so, and each value has only a few rows."""
    return named_as_identifier(name) and (distinct == n or distinct > max(count, n / 20))


def _by_level(name: str, column: Labels, events: Bools, count: int, doubting: bool) -> Bins:
    sizes, n = column.counts(), events.size
    present = np.flatnonzero(sizes)
    unique = present.size > max(2, 0.9 * n)
    if doubting and (unique or _named_as_identifier(name, present.size, n, count)):
        return _one_bin(events)
    hits, rare = column[events].counts(), present[:0]
    if present.size > count:
        rarer_share = max(min(hits.sum(), n - hits.sum()), 1) / n
        least = max(_LEAST_EXPECTED / rarer_share, n / (10 * count))
        if np.count_nonzero(small := sizes[present] < least) > 1:
            rare, present = present[small], present[~small]
    places = {column.levels[i]: i for i in present.tolist()}
    levels = list(places if column.declared else sorted_levels(places))
    names, order = [level_text(x) for x in levels], [places[x] for x in levels]
    if not rare.size:
        return Bins(names, sizes[order], hits[order])
    sizes, hits = (np.append(x[order], x[rare].sum()) for x in (sizes, hits))
    return Bins([*names, "(rare)"], sizes, hits, pooled=rare.size)


def _is_serial(name: str, values: Array, ordered: Array, distinct: int, count: int) -> bool:
    """Whole numbers that are named as a key, or hardly repeat and are dense or in row order."""
    n = values.size
    named = _named_as_identifier(name, distinct, n, count)
    unrepeated = n >= _LEAST_SERIAL and distinct > 0.95 * n
    if not (named or unrepeated) or ordered[0] % 1 or (values % 1).any():
        return False
    # Measurements as dense as this would repeat far more often, in ten pairs at the least.
    reach = max(2 * n, n * n / 20) if distinct == n else 2 * n
    dense = float(ordered[-1]) - float(ordered[0]) < reach
    return named or dense or bool((values == ordered).all() or (values == ordered[::-1]).all())


def _by_quantile(name: str, column: Array, events: Bools, count: int, doubting: bool) -> Bins:
    dated = column.dtype.kind == "M"
    values = column if column.dtype.kind in "iuf" else numbers(column)
    ordered, n = np.sort(values), values.size
    changes = ordered[1:] != ordered[:-1]
    distinct = 1 + int(np.count_nonzero(changes))
    if doubting and values is column and _is_serial(name, values, ordered, distinct, count):
        return _one_bin(events)
    if distinct <= count:
        tops = np.append(ordered[:-1][changes], ordered[-1])
        names = _written(tops, dated)
    else:
        cuts = ordered[-(-n * np.arange(1, count) // count) - 1]
        # A heap of values at the maximum gets a bin of its own, as one at the minimum does.
        below_top = ordered[ordered.searchsorted(ordered[-1]) - 1]
        tops = np.append(np.unique(np.minimum(cuts, below_top)), ordered[-1])
        ends = _written(np.append(ordered[0], tops), dated)
        names = [f"{'(' if i else '['}{ends[i]}, {ends[i + 1]}]" for i in range(tops.size)]
    sizes, hits = (
        np.diff(x.searchsorted(tops, "right"), prepend=0)
        for x in (ordered, np.sort(values.compress(events)))
    )
    return Bins(names, sizes, hits)


def _written(values: Floats, dated: bool) -> list[str]:
    """With as few digits, from six, as tell the values apart."""
    if dated:
        moments = np.round(values * 86_400).astype("M8[s]")
        return list(np.datetime_as_string(moments, "auto").tolist())
    different = np.unique(values).size
    for digits in range(6, 18):
        texts = [
            level_text(x) if x == math.floor(x) else f"{x:.{digits}g}" for x in values.tolist()
        ]
        if len(set(texts)) == different:
            break
    return texts
