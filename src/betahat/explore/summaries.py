"""The figures and the distribution of one column, whole and in groups."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from betahat.core.arrays import Array, Floats, Ints, top_k
from betahat.core.errors import DataError
from betahat.core.values import Cell
from betahat.data.columns import Column, Labels, as_labels, level_text, sorted_levels

Figures: TypeAlias = dict[str, Cell]
# `counts` has a row for each group. Its columns lie between `edges`, or belong to `levels`.
Distribution: TypeAlias = Mapping[str, Any]

MOST_GROUPS = 100
MOST_BARS = 10
_MOST_BINS = 40
_PIECE = 1 << 15
# In quartile ranges beyond a quartile. Tukey's 3 would mark every large skewed column.
_FENCE = 10


@dataclass(frozen=True)
class Groups:
    """The name of each group, and its rows."""

    names: tuple[str, ...]
    rows: tuple[Ints, ...]

    @classmethod
    def of(cls, name: str, column: Column) -> "Groups":
        """Rows that lack the value are a group of their own."""
        labels = as_labels(column)
        used = np.flatnonzero(labels.counts())
        if used.size > MOST_GROUPS:
            raise DataError(
                f"Column '{name}' has {used.size:,} different values, and by= can take at most "
                f"{MOST_GROUPS}. Choose a column with fewer, or group its values."
            )
        codes = _in_order(labels, used)
        names = [level_text(labels.levels[code]) for code in codes]
        if labels.codes.min() < 0:
            codes, names = [*codes, -1], [*names, "(missing)"]
        return cls(tuple(names), tuple(np.flatnonzero(labels.codes == code) for code in codes))


def _in_order(labels: Labels, codes: Ints) -> list[int]:
    position = {labels.levels[code]: code for code in codes.tolist()}
    return [position[x] for x in (position if labels.declared else sorted_levels(position))]


@dataclass(frozen=True)
class Sorted:
    """A numeric column's finite values in increasing order, and a count of the others."""

    values: Array
    missing: int
    infinite: int

    @classmethod
    def of(cls, x: Array) -> "Sorted":
        """Sorts `x` in place. Integers stay so, since large ones are not distinct as floats."""
        x = x.astype(np.float64 if x.dtype.kind == "f" else x.dtype, copy=False)
        x.sort()
        if x.dtype.kind != "f":
            return cls(x, 0, 0)
        first, last, present = x.searchsorted([np.finfo(float).min, np.inf, np.nan]).tolist()
        return cls(x[first:last], x.size - present, present - last + first)

    def quantile(self, share: float) -> float:
        """Type 7 of Hyndman and Fan (1996)."""
        below, part = divmod(share * (self.values.size - 1), 1)
        low, high = float(self.values[int(below)]), float(self.values[int(below) + (part > 0)])
        return low if low == high else (1 - part) * low + part * high

    def count(self, low: float, high: float) -> int:
        """How many values lie from `low` to `high`."""
        return int(self.values.searchsorted(high, "right") - self.values.searchsorted(low))

    @property
    def whole(self) -> bool:
        sample = self.values[:: 1 + self.values.size // 64]
        return self.values.dtype.kind != "f" or all(
            np.array_equal(x, np.rint(x)) for x in (sample, self.values)
        )

    @property
    def fences(self) -> tuple[float, float]:
        """Beyond these a value is extreme. With half of the values equal, none is."""
        low, high = self.quantile(0.25), self.quantile(0.75)
        reach = _FENCE * (high - low) or math.inf
        return low - reach, high + reach

    def figures(self) -> Figures:
        x = self.values
        counts: Figures = {"n": x.size + self.infinite, "missing": self.missing, "distinct": 0}
        if not x.size:
            return counts
        shares = {"min": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1}
        quantiles = {name: self.quantile(share) for name, share in shares.items()}
        distinct = 1 + int(np.count_nonzero(x[1:] != x[:-1]))
        moments = _moments(x, quantiles["median"])
        return {**counts, **quantiles, **moments, "distinct": distinct, **self._mode(distinct)}

    def _mode(self, distinct: int) -> Figures:
        x = self.values
        if distinct == x.size > 1:
            return {}
        ends = np.concatenate([[-1], np.flatnonzero(x[1:] != x[:-1]), [x.size - 1]])
        runs = ends[1:] - ends[:-1]
        longest = runs.argmax()
        top = level_text(x[ends[longest + 1]].item())
        return {"top": top, "top_share": int(runs[longest]) / (x.size + self.infinite)}

    def edges(self) -> Floats:
        """Histogram bins that leave out extreme values, and hold whole numbers evenly."""
        low, high = self.fences
        inside = self.values[
            self.values.searchsorted(low) : self.values.searchsorted(high, "right")
        ]
        low, high = float(inside[0]), float(inside[-1])
        bins = min(_MOST_BINS, math.ceil(2 * inside.size ** (1 / 3)))
        if high == low or (max(-low, high) < 2**50 and self.whole):
            width = 1 if high - low < 25 else math.ceil((high - low + 1) / bins)
            return low - 0.5 + width * np.arange((high - low) // width + 2)
        return 2 * np.linspace(low / 2, high / 2, bins + 1)

    def binned(self, edges: Floats) -> Ints:
        starts = self.values.searchsorted(edges)
        starts[-1] = self.values.searchsorted(edges[-1], "right")
        return starts[1:] - starts[:-1]


def _moments(x: Array, median: float) -> Figures:
    """The median is within one sd of the mean, so sums of powers about it lose no digits."""
    n, size = x.size, max(-float(x[0]), float(x[-1]))
    # A power of two changes no digit, and keeps cubes within the range of a float.
    unit = 1.0 if 1e-80 < size < 1e80 else math.ldexp(0.5, math.frexp(size)[1])
    first = second = third = 0.0
    for start in range(0, n, _PIECE):
        piece = x[start : start + _PIECE]
        gaps = (piece if unit == 1 else piece / unit) - median / unit
        first += float(gaps.sum()) / n
        second += float(gaps @ gaps) / n
        third += float((gaps * gaps) @ gaps) / n
    variance, cubes = second - first**2, third - 3 * first * second + 2 * first**3
    figures: Figures = {"mean": median + first * unit}
    if n > 1:
        figures["sd"] = math.sqrt(variance * n / (n - 1)) * unit
    if n > 2 and variance:
        figures["skewness"] = cubes / variance**1.5 * math.sqrt(n * (n - 1)) / (n - 2)
    return figures


def histogram(whole: Sorted, parts: Sequence[Sorted]) -> Distribution:
    edges = whole.edges()
    counts = np.array([part.binned(edges) for part in parts])
    return {"edges": edges, "counts": counts, "beyond": whole.values.size - int(counts.sum())}


def level_figures(labels: Labels, counts: Ints) -> Figures:
    n, distinct = int(counts.sum()), int(np.count_nonzero(counts))
    figures: Figures = {"n": n, "missing": labels.codes.size - n, "distinct": distinct}
    if not n or distinct == n > 1:
        return figures
    top = _in_order(labels, np.flatnonzero(counts == counts.max()))[0]
    return {**figures, "top": level_text(labels.levels[top]), "top_share": int(counts[top]) / n}


def bars(labels: Labels, counts: Ints, parts: Sequence[Ints]) -> Distribution:
    """Every level in its order, or the most common ones if there are too many."""
    used = np.flatnonzero(counts)
    few = used.size <= MOST_BARS
    shown = _in_order(labels, used) if few else top_k(counts, MOST_BARS).tolist()
    return {
        "levels": tuple(level_text(labels.levels[code]) for code in shown),
        "counts": np.array([part[shown] for part in parts]),
        "beyond": used.size - len(shown),
    }


def date_text(days: float, with_time: bool) -> str:
    """A number of days since 1970 as a date, to the second or to the day."""
    moment = np.datetime64(round(days * 86_400), "s")
    return str(moment).replace("T", " ") if with_time else str(moment.astype("datetime64[D]"))
