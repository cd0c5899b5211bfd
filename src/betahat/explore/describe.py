"""A summary of every column of a table, and of what looks wrong in them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from betahat.core.arrays import Array
from betahat.core.charts import Chart
from betahat.core.errors import OptionError
from betahat.core.numbers import percent
from betahat.core.options import plain_options
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Finding, Page, Table
from betahat.data.columns import Column, Labels, as_labels
from betahat.data.opening import Data, open_source
from betahat.data.selection import Names, as_numbers, chosen, classified, each_column
from betahat.data.source import Source, require_rows
from betahat.explore import faults, plots
from betahat.explore.summaries import (
    MOST_BARS,
    Distribution,
    Figures,
    Groups,
    Sorted,
    bars,
    date_text,
    histogram,
    level_figures,
)
from betahat.formula.holding import require_room_for
from betahat.results.result import NOT_SAVED, Result, call_text

_QUANTILES = ("min", "q1", "median", "q3", "max")
_MEASURES = ("mean", "sd", *_QUANTILES, "skewness")
_FIELDS = (
    *("term", "group", "kind", "n", "missing", *_MEASURES),
    *("distinct", "top", "top_share", "earliest", "latest"),
)


@plain_options
def describe(data: Data, *, columns: Names = None, by: str | None = None) -> "Description":
    """Summarise each column, as R's `summary` does, and say what looks wrong in the data.

    Quartiles are exact, and of type 7 in Hyndman and Fan (1996), as in R's `quantile`. Skewness
    is G1 in Joanes and Gill (1998). Missing and infinite values are counted and left out of the
    figures. A column that cannot be read is listed with the reason.

    Args:
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        columns: The columns to describe. By default all.
        by: A column of groups, each of which gets its own figures and colour.

    >>> import betahat as bh
    >>> table = bh.describe(bh.datasets.penguins(), columns=["body_mass_g"]).tidy()
    >>> table["median"][0], table["missing"][0]
    (4050.0, 2)
    """
    if not isinstance(by, str | None):
        raise OptionError(f"The option by must be the name of one column, but it is {by!r}.")
    with working("Describing the columns"):
        source = open_source(data)
        require_rows(source)
        asked, by = chosen(source, columns), None if by is None else source.resolve(by)
        if not (names := [name for name in asked if name != by]):
            raise OptionError(f"There is no column to describe besides '{by}'. Name another.")
        require_room_for("describe", source)
        kinds, reasons = classified(source, names)
        groups = None if by is None else next(each_column(source, [by], Groups.of))
        readable = [name for name in names if name not in reasons]
        with crunching(source.n_rows):
            found = each_column(source, readable, lambda x, c: _examine(x, kinds[x], c, groups))
            summaries = dict(zip(readable, found, strict=True))
    rows = [
        row
        for name in names
        for row in (summaries[name].rows if name in summaries else [{"term": name}])
    ]
    rows = [{**row, "kind": kinds[str(row["term"])]} for row in rows]
    blank = dict.fromkeys((*_MEASURES, "top_share"), math.nan)
    return Description(
        n=source.n_rows,
        by=by,
        groups=groups.names if groups else (),
        figures={key: tuple(row.get(key, blank.get(key)) for row in rows) for key in _FIELDS},
        distributions={name: x.shape for name, x in summaries.items() if x.shape},
        source=source,
        findings=(
            *source.origin.findings,
            *(
                Finding("unreadable_column", reason, f"Until then, '{name}' has no figures.")
                for name, reason in reasons.items()
            ),
            *faults.findings_of([fault for x in summaries.values() for fault in x.faults]),
        ),
        library=source.library,
        call=call_text("describe", source, columns=None if columns is None else asked, by=by),
    )


@dataclass(frozen=True)
class _Summary:
    rows: list[Figures]
    shape: Distribution | None
    faults: list[faults.Fault]


def _examine(name: str, kind: str, column: Column, groups: Groups | None) -> _Summary:
    if kind in ("categorical", "logical"):
        summary = _of_levels(name, as_labels(column), groups)
    else:
        summary = _of_numbers(name, kind, as_numbers(column), groups)
    for row, group in zip(summary.rows, groups.names if groups else [None], strict=True):
        row.update(term=name, group=group)
    return summary


def _of_levels(name: str, labels: Labels, groups: Groups | None) -> _Summary:
    counts = labels.counts()
    figures = level_figures(labels, counts)
    parts = [labels[rows] for rows in groups.rows] if groups else []
    tallies = [part.counts() for part in parts]
    # Bars of one row each would show nothing, and would put identifiers in a saved file.
    drawn = "top" in figures or 0 < np.count_nonzero(counts) <= MOST_BARS
    return _Summary(
        list(map(level_figures, parts, tallies)) or [figures],
        bars(labels, counts, tallies or [counts]) if drawn else None,
        [*faults.count_faults(name, figures), *faults.level_faults(name, labels, counts)],
    )


def _of_numbers(name: str, kind: str, x: Array, groups: Groups | None) -> _Summary:
    parts = [Sorted.of(x[rows]) for rows in groups.rows] if groups else []
    whole = Sorted.of(x)
    figures = whole.figures()
    rows = [part.figures() for part in parts] or [figures]
    found = list(faults.count_faults(name, figures))
    if kind == "date":
        timed = not whole.whole
        for row in rows:
            ends: dict[str, Any] = {"earliest": "min", "latest": "max", "top": "top"}
            ends = {key: row[end] for key, end in ends.items() if end in row}
            row.update({key: date_text(float(day), timed) for key, day in ends.items()})
    else:
        found += faults.number_faults(name, whole, figures)
    shape = histogram(whole, parts or [whole]) if whole.values.size else None
    return _Summary(rows, shape, found)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Description(Result):
    """`figures` is the tidy table. In it, dates and durations are numbers of days."""

    n: int
    by: str | None
    groups: tuple[str, ...]
    figures: Mapping[str, tuple[Any, ...]]
    distributions: Mapping[str, Distribution]
    source: Source | None = field(default=None, metadata=NOT_SAVED)

    _plot_kinds: ClassVar[tuple[str, ...]] = ("distributions", "pairs")

    @property
    def _kinds(self) -> dict[str, str]:
        return dict(zip(self.figures["term"], self.figures["kind"], strict=True))

    def glance(self) -> dict[str, Cell]:
        kinds = list(self._kinds.values())
        return {
            "n": self.n,
            "n_dropped": 0,
            "n_columns": len(kinds),
            "n_numeric": kinds.count("numeric"),
            "n_categorical": kinds.count("categorical") + kinds.count("logical"),
            "n_missing": sum(filter(None, self.figures["missing"])),
        }

    def _tidy(self) -> Columns:
        return self.figures

    def _source(self) -> Source | None:
        return self.source

    def _tables(self) -> Iterator[Table]:
        opening = ("term", *(["group"] if self.by else []), "n", "missing")
        headers = {"term": "column", "group": self.by or "", "top": "most common"}
        measures = _MEASURES if self.by else (*_MEASURES, "distinct")
        for title, kinds, keys in [
            ("Numbers", ["numeric"], measures),
            ("Durations, in days", ["duration"], measures),
            ("Dates", ["date"], ("earliest", "median", "latest", "distinct")),
            ("Categories", ["categorical", "logical"], ("distinct", "top", "top_share")),
        ]:
            if rows := [i for i, kind in enumerate(self.figures["kind"]) if kind in kinds]:
                columns = {key: [self._shown(key, i) for i in rows] for key in (*opening, *keys)}
                yield Table(title, columns, {**headers, "top_share": "share"})

    def _shown(self, key: str, row: int) -> Cell:
        value = self.figures[key][row]
        if key == "top" and value and len(value) > 30:
            return f"{value[:27]}..."
        if not isinstance(value, float) or math.isnan(value):
            return value  # type: ignore[no-any-return]
        if self.figures["kind"][row] == "date":
            return date_text(value, " " in self.figures["earliest"][row])
        if key == "top_share":
            return percent(value)
        return round(value, 2) if key == "skewness" else value

    def _page(self) -> Page:
        whole: dict[str, Any] = self.glance()
        size = f"Rows: {self.n:,}. Columns: {whole['n_columns']:,}."
        share = percent(whole["n_missing"] / (self.n * whole["n_columns"]))
        size += f" Missing cells: {whole['n_missing']:,} ({share})."
        title = f"Description by {self.by}" if self.by else "Description"
        return Page(title, size, list(self._tables()), self.findings, self._lead())

    def _lead(self) -> str:
        gaps = dict.fromkeys(self.figures["term"], 0)
        for name, count in zip(self.figures["term"], self.figures["missing"], strict=True):
            gaps[name] += count or 0
        worst = max(gaps, key=gaps.__getitem__)
        rows = "one row" if self.n == 1 else f"{self.n:,} rows"
        if not gaps[worst]:
            return f"No value is missing in the {rows}."
        incomplete = sum(map(bool, gaps.values()))
        if incomplete == 1:
            return f"Only {worst} has missing values: {gaps[worst]:,} in the {rows}."
        return (
            f"Values are missing in {incomplete:,} of the {len(gaps):,} columns. The most are in "
            f"{worst}: {gaps[worst]:,} in the {rows}."
        )

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        kinds = self._kinds
        if kind != "pairs" and not self.distributions:
            return [plots.count_chart(self.figures["term"], self.figures["n"])]
        if kind != "pairs":
            return [plots.distribution_chart(self.distributions, kinds, self.groups)]
        names = [
            name
            for name, shape in self.distributions.items()
            if kinds[name] == "numeric" and np.shape(shape["counts"])[1] > 1
        ]
        return [plots.scatter_matrix(self.source, names[: plots.MOST_PAIRED], len(names), self.by)]
