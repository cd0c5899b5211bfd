"""Correlations between columns, with tests and intervals."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import ClassVar, Literal

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.charts import Axis, Chart, Heatmap, Panel
from betahat.core.errors import DataError, listed, quoted
from betahat.core.numbers import number, percent
from betahat.core.options import plain_options, require_choice, require_fraction
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Finding, Page, Table
from betahat.data.opening import Data, Frame, as_frame, open_source
from betahat.data.selection import Names, chosen, classified
from betahat.data.source import Source, require_rows
from betahat.explore import plots, significance
from betahat.explore.pairs import Pairs, pearson_pairs, rank_pairs
from betahat.results.result import NOT_SAVED, Result, call_text

MOST_COLUMNS = 5_000
_SYMBOLS = {"pearson": "r", "spearman": "rho", "kendall": "tau"}
_LARGEST_PRINTED = 12
_STRONGEST = 10


@plain_options
def cor(
    data: Data,
    *,
    columns: Names = None,
    method: Literal["pearson", "spearman", "kendall"] = "pearson",
    level: float = 0.95,
    missing: Literal["pairwise", "complete"] = "pairwise",
    adjust: str | None = None,
) -> "Correlations":
    """Correlate every pair of numeric columns, and test each as R's `cor.test` does.

    Rank tests without ties are exact for few rows: Kendall's below 50, and Spearman's by
    algorithm AS 89 (Best and Roberts, 1975). Intervals use Fisher's z, with the variances of
    Bonett and Wright (2000) for Spearman and of Fieller, Hartley and Pearson (1957) for Kendall.

    Args:
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        columns: The columns to correlate, which may include logical ones and dates. By default
            all the numeric ones.
        method: "pearson" for straight lines; "spearman" or "kendall" (tau-b) for any steady rise
            or fall.
        level: The coverage of each interval.
        missing: "pairwise" uses the rows in which both columns of a pair have a value, and
            "complete" those in which all the columns do.
        adjust: "holm", "hochberg", "bonferroni", "BH" (or "fdr") or "BY", to adjust the p-values
            for the number of pairs as R's `p.adjust` does.

    >>> import betahat as bh
    >>> found = bh.cor(bh.datasets.penguins(), columns=["flipper_length_mm", "body_mass_g"])
    >>> round(found.tidy()["estimate"][0], 4)
    0.8712
    """
    require_choice("method", method, tuple(_SYMBOLS))
    require_fraction("level", level)
    require_choice("missing", missing, ("pairwise", "complete"))
    require_choice("adjust", adjust, (None, *significance.ADJUSTMENTS))
    complete = missing == "complete"
    with working("Correlating the columns"):
        source = open_source(data)
        require_rows(source)
        asked = chosen(source, columns)
        names, others = _numeric_columns(source, asked, named=columns is not None)
        with crunching(source.n_rows * len(names)):
            if method == "pearson":
                pairs = pearson_pairs(source, names, complete)
            else:
                pairs = rank_pairs(source, names, complete, method)
        if pairs.n.max() < 3:
            raise DataError(
                f"A correlation needs 3 rows with values, but no pair has more than "
                f"{pairs.n.max()} of the {source.n_rows:,}. Use more rows, or leave out the "
                "columns with the most missing values."
            )
        figures = _tested(pairs, method, level, adjust)
    dropped = pairs.incomplete if complete else 0
    return Correlations(
        names=tuple(names),
        method=method,
        level=float(level),
        missing=missing,
        adjust=adjust,
        n=source.n_rows - dropped,
        n_dropped=dropped,
        figures=figures,
        varying=~(pairs.constant | pairs.extreme),
        source=source,
        findings=(*source.origin.findings, *_findings(pairs, names, others, source, complete)),
        library=source.library,
        call=call_text(
            "cor",
            source,
            columns=None if columns is None else asked,
            method=None if method == "pearson" else method,
            level=None if level == 0.95 else level,
            missing=missing if complete else None,
            adjust=adjust,
        ),
    )


def _numeric_columns(source: Source, asked: list[str], named: bool) -> tuple[list[str], list[str]]:
    """The columns to use, and those to leave out."""
    kinds, reasons = classified(source, asked)
    usable = ("numeric", "logical", "date", "duration") if named else ("numeric",)
    names = [name for name, kind in kinds.items() if kind in usable]
    others = [name for name, kind in kinds.items() if kind not in usable]
    if len(names) < 2:
        raise DataError(
            f"A correlation needs two numeric columns, but there are {len(names)} among "
            f"{quoted(kinds)}. "
            + next(iter(reasons.values()), "describe() shows how each column was read.")
        )
    if len(names) > MOST_COLUMNS:
        raise DataError(
            f"There are {len(names):,} numeric columns, and at most {MOST_COLUMNS:,} can be "
            "correlated at once. Choose some with columns=."
        )
    return names, others


def _tested(pairs: Pairs, method: str, level: float, adjust: str | None) -> dict[str, Array]:
    n = pairs.n
    # Two points always lie on a line, so their correlation says nothing.
    r = np.where(n > 2, pairs.estimate, np.nan)
    if method == "pearson":
        statistic, p = significance.pearson_test(r, n)
    elif method == "spearman":
        statistic, p = significance.spearman_test(r, n, pairs.tied)
    else:
        statistic, p = significance.kendall_test(r, n, pairs.tied, pairs.variance)
    low, high = significance.limits(method, r, n, pairs.variance, level)
    p = significance.adjusted(p, adjust) if adjust else p
    return {
        **{"estimate": r, "statistic": statistic, "p_value": p},
        **{"conf_low": low, "conf_high": high, "n": n},
    }


def _findings(
    pairs: Pairs, names: Sequence[str], others: Sequence[str], source: Source, complete: bool
) -> Iterator[Finding]:
    if others:
        yield Finding(
            "not_numeric",
            f"These columns are not numeric and were left out: {quoted(others)}.",
            "describe() shows how each was read, and chisq_test() relates two categorical ones.",
            "note",
        )
    if pairs.incomplete:
        share = pairs.incomplete / source.n_rows
        rows = f"{pairs.incomplete:,} of the {source.n_rows:,} rows ({percent(share)})"
        yield Finding(
            "rows_dropped" if complete else "pairwise_rows",
            f"Missing values left out {rows}."
            if complete
            else f"Some value is missing in {rows}. Each pair uses the rows that have both.",
            "If these rows differ from the rest, the results describe only the complete ones."
            if complete
            else 'Use missing="complete" for the same rows in every pair.',
            "note" if share < 0.05 or not complete else "caution",
        )
    if constant := list(compress(names, pairs.constant)):
        yield Finding(
            "constant_columns",
            f"These columns have no correlations, since they do not vary: {quoted(constant)}.",
            "Leave them out.",
        )
    if extreme := list(compress(names, pairs.extreme)):
        yield Finding(
            "infinite_values",
            "These columns have no correlations, since they have values that are infinite or too "
            f"extreme in size to be squared: {quoted(extreme)}.",
            'Correct the values or change their units, or use method="spearman".',
        )
    if not (lacking := np.isnan(pairs.estimate) | (pairs.n < 3)).any():
        return
    first, second = np.triu_indices(len(names), 1)
    usable = ~(pairs.constant | pairs.extreme)
    lost = np.flatnonzero(lacking & usable[first] & usable[second])
    if lost.size:
        yield Finding(
            "no_shared_rows",
            "These pairs have no correlation, since they share under 3 rows or one does not vary "
            f"in them: {listed(f'{names[first[i]]} with {names[second[i]]}' for i in lost)}.",
            "describe() shows which columns lack many values.",
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Correlations(Result):
    """Each of the `figures` has an entry for each pair, along the rows of the upper triangle."""

    names: tuple[str, ...]
    method: str
    level: float
    missing: str
    adjust: str | None
    n: int
    n_dropped: int
    figures: Mapping[str, Array]
    varying: Array
    source: Source | None = field(default=None, metadata=NOT_SAVED)

    _plot_kinds: ClassVar[tuple[str, ...]] = ("heatmap", "pairs")

    def glance(self) -> dict[str, Cell]:
        """With only two columns, it also has the figures of their pair."""
        only = self.figures if len(self.names) == 2 else {}
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "method": self.method,
            "n_columns": len(self.names),
            **{key: values.item() for key, values in only.items() if key != "n"},
        }

    def _rows(self, which: Ints | slice) -> dict[str, Array]:
        names = np.array(self.names, object)
        term, other = (names[side[which]] for side in np.triu_indices(names.size, 1))
        return {"term": term, "other": other} | {k: x[which] for k, x in self.figures.items()}

    def _tidy(self) -> Columns:
        return self._rows(slice(None))

    def _source(self) -> Source | None:
        return self.source

    @property
    def _square(self) -> Floats:
        square = np.diag(np.where(self.varying, 1.0, np.nan))
        upper = np.triu_indices(len(self.names), 1)
        square[upper] = square.T[upper] = self.figures["estimate"]
        return square

    def _labelled(self, square: Floats) -> Columns:
        key = "term"
        while key in self.names:
            key = f".{key}"
        return {key: self.names, **dict(zip(self.names, square, strict=True))}

    def matrix(self) -> Frame:
        """The square table of correlations, with the columns' names in `term`."""
        return as_frame(self._labelled(self._square), self.library)

    def _strongest(self) -> Ints:
        return np.argsort(-np.abs(self.figures["estimate"]), kind="stable")

    def _matrix_table(self) -> Table:
        """Numbered, so that long names do not make it wide."""
        numbered = [f"{i:>{len(str(len(self.names)))}} {x}" for i, x in enumerate(self.names, 1)]
        columns = {str(i): row for i, row in enumerate(self._square.round(2), 1)}
        return Table("", {"": numbered, **columns})

    def _page(self) -> Page:
        total, symbol = self.figures["n"].size, _SYMBOLS[self.method]
        rows = self._rows(self._strongest()[:_STRONGEST])
        del rows["statistic"]
        note = f"Intervals are {percent(self.level)}."
        if self.adjust:
            note += f" The p-values, but not the intervals, are adjusted ({self.adjust})."
        elif total > 1:
            note += f' The p-values ignore that there are {total:,} pairs; adjust="holm" does not.'
        title = f"The {_STRONGEST} strongest of {total:,} pairs" if total > _STRONGEST else ""
        parts = [Table(title, rows, {"estimate": symbol}, note)]
        if 2 < len(self.names) <= _LARGEST_PRINTED:
            parts.insert(0, self._matrix_table())
        lead = (
            f"The strongest correlation is between {rows['term'][0]} and {rows['other'][0]}, with "
            f"{symbol} = {number(rows['estimate'][0], 3)} over {rows['n'][0]:,} rows."
        )
        return Page(
            f"{self.method.capitalize()} correlations",
            f"{len(self.names):,} columns, {self.n:,} rows",
            parts,
            self.findings,
            "" if np.isnan(rows["estimate"][0]) else lead,
        )

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        if kind == "pairs":
            ranked = np.column_stack(np.triu_indices(len(self.names), 1))[self._strongest()].ravel()
            leading = list(dict.fromkeys(ranked[self.varying[ranked]].tolist()))
            names = [self.names[i] for i in sorted(leading[: plots.MOST_PAIRED])]
            required = self.names if self.n_dropped else ()
            return [plots.scatter_matrix(self.source, names, len(self.names), None, required)]
        axis, layer = Axis("", self.names), Heatmap(self._square, _SYMBOLS[self.method], 1.0)
        caption = "Blue pairs rise together and orange ones move apart; deeper is stronger."
        title = f"{self.method.capitalize()} correlations"
        return [Chart(title, [Panel("", axis, axis, [layer])], caption)]
