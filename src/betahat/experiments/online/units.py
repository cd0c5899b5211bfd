"""Rolling the rows of each randomised unit up into one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from betahat.core.arrays import Array, Floats, Ints, sums_by
from betahat.core.errors import DataError, FormulaError
from betahat.core.numbers import percent
from betahat.core.values import Finding
from betahat.data.columns import Block, Column, Labels, as_labels, joined, level_text
from betahat.data.keys import keys_of
from betahat.data.source import Source
from betahat.data.subset import Held
from betahat.experiments.online.metrics import Metric, Value, is_roll_up
from betahat.experiments.online.periods import Periods, moments
from betahat.experiments.online.tallies import values_of
from betahat.formula.evaluation import columns_of, evaluate, incomplete_rows, learn_calls
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Call, Constant, Name, Node


def _whole(source: Source, name: str) -> Column:
    return joined(list(source.map([name], lambda block: block.columns[name])))


def arm_codes(source: Source, variants: Sequence[str], rows: Ints | slice = slice(None)) -> Ints:
    """A number for each combination of variants, or -1 where one is missing."""
    codes: Ints = np.zeros(source.n_rows if isinstance(rows, slice) else rows.size, np.int64)
    for name in variants:
        column = (
            _whole(source, name)[rows]
            if isinstance(rows, slice)
            else source.take([name], rows).columns[name]
        )
        labels = as_labels(column)
        own = labels.positions({level_text(x): i for i, x in enumerate(labels.levels)}, -1)
        codes = np.where((codes < 0) | (own < 0), -1, codes * len(labels.levels) + own)
    return codes


def numbered(keys: Array) -> tuple[Ints, Ints]:
    """Each row's unit, numbered in the order of their first rows; and those rows."""
    if keys.dtype.kind in "iu" and int(keys.max()) - int(keys.min()) < 4 * keys.size:
        units = (keys - keys.min()).astype(np.intp)
    else:
        units = np.unique(keys, return_inverse=True)[1]
    firsts = np.full(units.max() + 1, keys.size)
    firsts[units[::-1]] = np.arange(keys.size)[::-1]
    rows = np.sort(firsts[firsts < keys.size])
    firsts[units[rows]] = np.arange(rows.size)
    return firsts[units], rows


def _extreme(ufunc: np.ufunc, units: Ints, values: Array, count: int) -> Floats:
    found = np.full(count, np.nan)
    ufunc.at(found, units, values.astype(float))
    return found


@dataclass(frozen=True)
class RolledUp:
    """A table with a row for each unit, and the metrics in terms of its columns.

    `rows` has each unit's first row in the data. Each metric of `fading` is its late part over its
    early one.
    """

    source: Source
    metrics: list[Metric]
    fading: list[Metric]
    rows: Ints
    n_dropped: int
    findings: list[Finding]


def roll_up(
    source: Source,
    unit: str,
    variants: Sequence[str],
    metrics: Sequence[Metric],
    segments: Sequence[str],
    periods: Periods | None,
) -> RolledUp:
    """By default a number is summed, and a yes or no is yes if any row is.

    A unit enters at its earliest time, and has the segment of its first row.
    """
    keys, nameless = keys_of(source, unit)
    arms = arm_codes(source, variants)
    if not (rows := np.arange(keys.size) if nameless is None else np.flatnonzero(~nameless)).size:
        raise DataError(f"The unit '{unit}' has no values. Name another column.")
    named = slice(None) if rows.size == keys.size else rows
    (units, firsts), arms = numbered(keys[named]), arms[named]
    count, known = firsts.size, np.flatnonzero(arms >= 0)
    # A unit's variant may be recorded on only some of its rows.
    firsts[units[known[::-1]]] = known[::-1]
    crossed = sums_by(units, (arms != arms[firsts][units]) & (arms >= 0), count) > 0
    if (kept := np.flatnonzero(~crossed)).size < count / 2:
        raise DataError(
            f"{percent(crossed.mean())} of the units in '{unit}' are in more than one variant, so "
            "they are not what was randomised. Name the column that was."
        )
    columns: dict[str, Column] = {
        x: _whole(source, x)[rows[firsts[kept]]] for x in (*variants, *segments)
    }
    late = None
    if periods:
        times = moments(periods.column, _whole(source, periods.column))[named]
        entries = _extreme(np.fmin, units, times, count)
        columns[periods.column], late = (
            entries[kept],
            times - entries[units] > periods.span * periods.unit / 4,
        )
    roller = _Roller(source, unit, named, units, count)
    own = [
        replace(
            x,
            value=roller.value(x.value),
            per=x.per and roller.value(x.per),
            covariates=tuple(map(roller.value, x.covariates)),
        )
        for x in metrics
    ]
    fading = [y for x in metrics if late is not None and late.any() for y in roller.fading(x, late)]
    columns |= {name: x[kept] for name, x in roller.columns.items()}
    findings = [*_about_units(unit, keys.size - rows.size, count - kept.size, count)]
    findings += _about_blanks(roller.blanks, arms[firsts])
    held = Held(Block(0, kept.size, columns), source)
    return RolledUp(held, own, fading, rows[firsts[kept]], count - kept.size, findings)


class _Roller:
    """Makes `columns` with a value for each unit. `blanks` has the units that a sum took for 0."""

    def __init__(
        self, source: Source, unit: str, named: Ints | slice, units: Ints, count: int
    ) -> None:
        self._source, self._unit, self._named, self._units, self._count = (
            source,
            unit,
            named,
            units,
            count,
        )
        self.columns: dict[str, Floats] = {}
        self.blanks: dict[str, Array] = {}

    def _read(self, text: str) -> tuple[Floats, bool]:
        """The values of the rows, and whether they are yes or no."""
        learnt = learn_calls([text], self._source)

        def read(block: Block) -> tuple[Array, bool]:
            own = evaluate(text, block, learnt)
            incomplete_rows({text: own}, block, learnt)
            return values_of(text, block, learnt), isinstance(own, Labels)

        parts = list(self._source.map(columns_of([text]) or [self._unit], read))
        return np.concatenate([x for x, _ in parts], dtype=float)[self._named], parts[0][1]

    def _column(self, how: str | None, text: str) -> Name:
        if (name := f"{how or ''}({text})") not in self.columns:
            x, logical = self._read(text)
            how = how or ("any" if logical else "sum")
            self.columns[name] = _rolled(how, self._units, x, self._count)
            if how in ("sum", "any") and (gaps := np.isnan(x)).any():
                blank = sums_by(self._units, ~gaps * 1.0, self._count) == 0
                if x.size == self._count:
                    # With a row for each unit, a blank is a value that is not known.
                    self.columns[name][blank] = np.nan
                elif blank.any():
                    self.blanks[text] = blank
        return Name(name)

    def _rewritten(self, node: Node) -> Node:
        if isinstance(node, Call) and is_roll_up(node):
            return self._column(node.function, node.operands[0].text if node.operands else "1")
        if isinstance(node, Name):
            raise FormulaError(
                f"Beside a roll-up, {node.text} needs its own, such as sum({node.text})."
            )
        parts = tuple(map(self._rewritten, node.children))
        return replace(node, operands=parts) if parts else node  # type: ignore[call-arg]

    def value(self, value: Value) -> Value:
        node = parse_expression(value.text)
        named = any(map(is_roll_up, node.walk()))
        return Value(
            (self._rewritten(node) if named else self._column(value.usual, value.text)).text
        )

    def fading(self, metric: Metric, late: Array) -> Iterator[Metric]:
        """The metric's total in units' late rows over that in early ones, if it has totals."""
        node = parse_expression(metric.value.text)
        if isinstance(node, Call) and node.function in ("sum", "any", "count"):
            node = node.operands[0] if node.function != "count" else Constant(1.0)
        if not (metric.quantile or any(map(is_roll_up, node.walk()))):
            x, names = (
                np.nan_to_num(self._read(node.text)[0]),
                [f"{x} {node.text}" for x in ("late", "early")],
            )
            for name, rows in zip(names, (late, ~late), strict=True):
                self.columns[name] = sums_by(self._units, x * rows, self._count)
            yield Metric(metric.name, Value(Name(names[0]).text), Value(Name(names[1]).text))


def _about_blanks(blanks: Mapping[str, Array], arms: Ints) -> Iterator[Finding]:
    groups = np.unique(arms, return_inverse=True)[1]
    for text, blank in blanks.items():
        shares = sums_by(groups, blank * 1.0) / np.bincount(groups)
        yield Finding(
            "blanks_as_zero",
            f"{np.count_nonzero(blank):,} units have only blanks in {text}, and count as 0. That "
            f"is from {percent(shares.min())} to {percent(shares.max())} of a variant.",
            "That is right if nothing happened to them. If their values were lost, it biases the "
            "result.",
        )


def _rolled(how: str, units: Ints, x: Floats, count: int) -> Floats:
    """An event with no amount adds nothing to a sum."""
    if how in ("max", "min"):
        return _extreme(np.fmax if how == "max" else np.fmin, units, x, count)
    present = ~np.isnan(x)
    if how == "count":
        return sums_by(units, present, count)
    totals = sums_by(units, np.where(present, x != 0 if how == "any" else x, 0), count)
    if how == "mean":
        return totals / np.where((sizes := sums_by(units, present, count)) > 0, sizes, np.nan)
    return (totals > 0) * 1.0 if how == "any" else totals


def _about_units(unit: str, nameless: int, crossed: int, count: int) -> Iterator[Finding]:
    if nameless:
        message = f"{nameless:,} rows have no '{unit}', and are left out."
        yield Finding("missing_units", message, "Find out whether they fall more in one variant.")
    if crossed:
        yield Finding(
            "unit_in_two_variants",
            f"{crossed:,} of the {count:,} units in '{unit}' ({percent(crossed / count)}) are in "
            "more than one variant, and are left out.",
            "Assignment should never change. Find the fault, since active units are likelier to "
            "meet it.",
            "invalid" if crossed > 0.01 * count else "caution",
        )
