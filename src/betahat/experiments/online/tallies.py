"""The one fold of an A/B test: each metric's sums of products, in each cell of the rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from betahat.core.arrays import Array, Bools, Floats, Ints
from betahat.core.errors import DataError
from betahat.core.threads import crunching
from betahat.data.columns import Block, Column, Labels, as_labels, level_text
from betahat.data.source import Source, require_rows, scattered
from betahat.experiments.online.metrics import Metric
from betahat.formula.evaluation import (
    Learnt,
    columns_of,
    evaluate,
    incomplete_rows,
    learn_calls,
    numeric,
)
from betahat.formula.survey import LARGEST, SMALLEST
from betahat.numeric.matrix import row_products

# The text of each column that divides the rows, with None where it is missing.
Key: TypeAlias = tuple[str | None, ...]
MAX_CELLS = 20_000
_SAMPLE = 4_000
# A value is extreme at this many times as far from the median as 95% of those that differ from it.
_EXTREME = 30
_ANSWERS = dict.fromkeys(("no", "n", "não", "nao", "không", "false"), 0) | dict.fromkeys(
    ("yes", "y", "sí", "si", "sim", "có", "true"), 1
)


def values_of(text: str, block: Block, learnt: Learnt) -> Array:
    """An expression as numbers, in their own type if they have no gaps."""
    value = evaluate(text, block, learnt)
    if isinstance(value, np.ndarray) and value.dtype.kind in "iuf":
        return value
    if isinstance(value, Labels) and value.logical and value.codes.min() >= 0:
        return value.codes
    if isinstance(value, Labels) and not value.logical:
        answers = [_ANSWERS.get(level_text(level).strip().casefold()) for level in value.levels]
        if answers and None not in answers:
            return value.spread(np.array(answers, float), np.nan)
        if 0 < np.count_nonzero(value.counts()) <= 2:
            example = f'{text} == "{level_text(value.levels[-1])}"'
            raise DataError(f"The metric {text} holds text. For a rate, write '{example}'.")
    return numeric(text, value, block)


@dataclass(frozen=True)
class Reading:
    """How to read the metrics from a block. It holds no rows.

    Sums are of values less their `shifts`, which keeps squares accurate, and a missing covariate
    counts as its shift. With `trimmed`, a value beyond its `fences` counts as missing.
    """

    metrics: Sequence[Metric]
    learnt: Learnt
    shifts: Mapping[str, float]
    fences: Mapping[str, tuple[float, float]]
    binary: frozenset[str]
    trimmed: bool = False

    @classmethod
    def of(cls, metrics: Sequence[Metric], source: Source) -> "Reading":
        require_rows(source)
        texts = list(dict.fromkeys(x.text for metric in metrics for x in metric.values))
        learnt, shifts, fences, binary = learn_calls(texts, source), {}, {}, set()
        sample = source.take(columns_of(texts), scattered(source.n_rows, _SAMPLE))
        for text in texts:
            try:
                x = values_of(text, sample, learnt).astype(float)
            except DataError:
                # The fold meets the same fault, and knows its row.
                x = np.empty(0)
            x = np.sort(x[np.abs(x) < LARGEST])
            middle = float(x[x.size // 2]) if x.size else 0.0
            gaps = np.sort(np.abs(x[x != middle] - middle))
            reach = (
                _EXTREME * float(gaps[int(0.95 * (gaps.size - 1))]) if gaps.size >= 10 else math.inf
            )
            fences[text], rates = (middle - reach, middle + reach), not (x * (1 - x)).any()
            shifts[text] = 0.0 if rates else float(np.clip(x, *fences[text]).mean())
            binary |= {text} if rates else set()
        return cls(metrics, learnt, shifts, fences, frozenset(binary))

    @cached_property
    def texts(self) -> list[str]:
        return list(self.shifts)

    def places(self, metric: Metric) -> list[int]:
        """Where the metric's values are among the `texts`."""
        return [self.texts.index(value.text) for value in metric.values]

    def matrix(self, block: Block, order: Ints | None) -> tuple[Floats, Floats]:
        """A row of shifted values for each text and one of ones; and each text's extremes."""
        x, ends = np.empty((len(self.texts) + 1, block.size)), np.empty((len(self.texts), 2))
        x[-1] = 1
        for row, end, text in zip(x[:-1], ends, self.texts, strict=True):
            values = values_of(text, block, self.learnt)
            # Reading them in order first brings them into the cache.
            end[:] = values.min(), values.max()
            own = values.astype(float, copy=False)
            own = own if order is None else own.take(order, mode="clip", out=row)
            low, high = self.fences[text]
            beyond = (own < low) | (own > high) if self.trimmed else None
            np.subtract(own, self.shifts[text], out=row)
            if not np.abs(end).max() < LARGEST:
                incomplete_rows({text: values.astype(float)}, block, self.learnt)
                if np.fmax.reduce(np.abs(row)) >= LARGEST:
                    raise DataError(
                        f"The values of {text} are too large to be squared. Change their units."
                    )
            if beyond is not None:
                row[beyond] = end[:] = np.nan
        return x, ends

    def rows_of(self, metric: Metric, x: Floats, gappy: Bools) -> tuple[list[Floats], Bools | None]:
        """The metric's rows of the matrix with 0 for a gap, and which points count if not all."""
        places, count = self.places(metric), len(metric.outcomes)
        if not gappy[places].any():
            return [x[j] for j in places], None
        counted = np.asarray(~np.isnan(x[places[:count]]).any(axis=0))
        return list(np.nan_to_num(x[places]) * counted), counted


@dataclass(frozen=True)
class Tally:
    """`cells` has for each key its number of rows, and each metric's flattened sums of products of
    (1, values). `ends` has each text's least and greatest value, and `fractional` those that looked
    like rates but are not. `incomplete` counts the rows that lack a metric or a variant."""

    cells: dict[Key, Floats]
    ends: Floats
    fractional: frozenset[str] = field(default_factory=frozenset)
    incomplete: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        cells = self.cells | {key: x + self.cells.get(key, 0) for key, x in other.cells.items()}
        _require_few(len(cells))
        ends = np.column_stack(
            [np.fmin(self.ends[:, 0], other.ends[:, 0]), np.fmax(self.ends[:, 1], other.ends[:, 1])]
        )
        return Tally(
            cells, ends, self.fractional | other.fractional, self.incomplete + other.incomplete
        )


def _require_few(count: int) -> None:
    if count > MAX_CELLS:
        raise DataError(
            f"The variants, periods and segments divide the rows into over {MAX_CELLS:,} groups. "
            "Check that none of them is an identifier or a measurement."
        )


def cells_of(columns: Sequence[Column]) -> tuple[Ints, Ints, list[Key]]:
    """An order of the rows by cell, where each cell starts and the last ends, and their keys."""
    column = columns[0]
    first = column.codes if isinstance(column, Labels) else column
    if len(columns) == 1 and first.dtype.kind in "iu":
        # Two variants, the usual case, need no sorting.
        ones, others = np.flatnonzero(same := first == first[0]), np.flatnonzero(~same)
        if others.size and np.count_nonzero(first == first[others[0]]) == others.size:
            pair = as_labels(column[np.array([0, others[0]])])
            keys: list[Key] = [
                (level_text(pair.levels[i]) if i >= 0 else None,) for i in pair.codes
            ]
            return np.concatenate([ones, others]), np.array([0, ones.size, first.size]), keys
    labels = [as_labels(column) for column in columns]
    sizes = [len(x.levels) + 1 for x in labels]
    for own in labels:
        _require_few(int(np.count_nonzero(own.counts())) if len(own.levels) > MAX_CELLS else 0)
    codes = np.zeros(len(labels[0].codes), np.min_scalar_type(math.prod(sizes)))
    for own, size in zip(labels, sizes, strict=True):
        codes = codes * codes.dtype.type(size) + (own.codes.astype(codes.dtype) + 1)
    order = np.argsort(codes, kind="stable")
    ordered = codes[order]
    starts = np.append(0, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)
    _require_few(starts.size)
    parts = np.unravel_index(ordered[starts].astype(np.intp), sizes)
    texts = (
        [level_text(x.levels[i - 1]) if i else None for i in at]
        for x, at in zip(labels, parts, strict=True)
    )
    return order, np.append(starts, order.size), list(zip(*texts, strict=True))


def _products(rows: Sequence[Floats], counted: Bools | None, starts: Ints) -> Floats:
    """For each cell, the sums of the products of 1 and the rows."""
    sums, firsts = np.empty((starts.size - 1, len(rows) + 1, len(rows) + 1)), starts[:-1]
    sums[:, 0, 0] = (
        np.diff(starts) if counted is None else np.add.reduceat(counted, firsts, dtype=float)
    )
    for i, row in enumerate(rows, 1):
        sums[:, 0, i] = sums[:, i, 0] = np.add.reduceat(row, firsts)
        for j, other in enumerate(rows[:i], 1):
            sums[:, i, j] = sums[:, j, i] = np.add.reduceat(row * other, firsts)
    return sums.reshape(firsts.size, -1)


def tally(
    reading: Reading,
    source: Source,
    variants: Sequence[str],
    others: Mapping[str, Callable[[Column], Column]],
) -> Tally:
    """Divide the rows by their variants, and by what each function makes of its column."""

    def summarise(block: Block) -> Tally:
        further = (divide(block.columns[name]) for name, divide in others.items())
        dividing = [*(block.columns[name] for name in variants), *further]
        order, starts, keys = (
            cells_of(dividing) if dividing else (None, np.array([0, block.size]), [()])
        )
        x, ends = reading.matrix(block, order)
        gappy, lacking = np.isnan(ends[:, 0]), None
        sums: list[Floats] = [np.diff(starts)[:, None] * 1.0]
        # For a few long cells, BLAS gives every product sooner than NumPy gives those needed.
        few = len(keys) <= 8 and len(x) <= 64
        grams = np.array([row_products(x[:, a:b]) for a, b in pairwise(starts) if few])
        for metric in reading.metrics:
            if few and not gappy[places := reading.places(metric)].any():
                sums.append(grams[:, [-1, *places]][:, :, [-1, *places]].reshape(len(keys), -1))
                continue
            rows, counted = reading.rows_of(metric, x, gappy)
            sums.append(_products(rows, counted, starts))
            if counted is not None:
                lacking = ~counted if lacking is None else lacking | ~counted
        for j in np.flatnonzero(gappy):
            ends[j] = (
                np.array([np.fmin.reduce(x[j]), np.fmax.reduce(x[j])])
                + reading.shifts[reading.texts[j]]
            )
        rates = (j for j, text in enumerate(reading.texts) if text in reading.binary)
        fractional = (
            reading.texts[j] for j in rates if np.fmax.reduce(np.abs(x[j] - x[j] * x[j])) > 0
        )
        cells: dict[Key, Floats] = {}
        missing = (
            np.zeros(len(keys))
            if lacking is None
            else np.add.reduceat(lacking, starts[:-1], dtype=float)
        )
        for i, (key, row) in enumerate(zip(keys, np.hstack(sums), strict=True)):
            cells[key] = cells.get(key, 0) + row
            missing[i] = row[0] if None in key[: len(variants)] else missing[i]
        return Tally(cells, ends, frozenset(fractional), int(missing.sum()))

    columns = list(dict.fromkeys([*variants, *others, *columns_of(reading.texts)]))
    with crunching(source.n_rows * len(columns)):
        total = source.fold(columns, summarise, Tally.__add__)
    for text, size in zip(reading.texts, np.abs(total.ends).max(axis=1), strict=True):
        if 0 < size <= SMALLEST and not reading.trimmed:
            raise DataError(
                f"The values of {text} are too small to be squared. Change their units."
            )
    return total


def trimmed(reading: Reading, metric: Metric, fences: Mapping[str, tuple[float, float]]) -> Reading:
    """The reading of one metric, without what lies beyond these fences."""
    shifts = {x.text: reading.shifts[x.text] for x in metric.values}
    own = {text: fences.get(text, (-math.inf, math.inf)) for text in shifts}
    return replace(reading, metrics=[metric], shifts=shifts, fences=own, trimmed=True)
