"""A search index measured against judgments of relevance."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.charts import Axis, Bars, Chart, Line, Panel, Rule
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.numbers import number, percent
from betahat.core.options import require_choice, require_count
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.documents import as_source, column_named
from betahat.data.ids import Ids, coded, several
from betahat.data.opening import Frame, as_frame, open_source
from betahat.data.source import Source, require_rows
from betahat.documents.queries import QUERY, queries_of
from betahat.formula.specification import row_values
from betahat.numeric.retrieval import DISCOUNTS, Discount, gains_at, measures
from betahat.results.averages import HEADERS, averages, ranking_label
from betahat.results.result import Result, given_options, method_text

if TYPE_CHECKING:
    from betahat.documents.searcher import Index

_METRICS = ("map", "precision", "recall", "ndcg", "mrr")
_GAIN_NAMES = ("gain", "relevance", "relevant", "rel", "relevancia", "relevância")
_CURVE = 50


def judged(
    index: "Index",
    queries: Any,
    judgments: Any,
    k: int,
    gain: str | None,
    discount: Discount,
    depth: int,
) -> "SearchQuality":
    require_count("k", k)
    require_count("depth", depth)
    require_choice("discount", discount, DISCOUNTS)
    given = as_source(queries, None, aside=[...]) if isinstance(queries, str | Path) else queries
    table = _as_table(judgments, index.ids.name, given.names if isinstance(given, Source) else ())
    asked = queries_of(given, table)
    assert asked.ids is not None
    lists, items, gains, lost = _judgments(table, asked.ids, index.ids, gain)
    kept, lists = np.unique(lists, return_inverse=True)
    ranked = index.ranked(asked, max(k, depth))[kept]
    figures = measures(ranked, lists, items, gains, k, discount)
    hits = gains_at(ranked[:, :_CURVE], lists, items, gains) > 0
    options = given_options(
        index.evaluate, {"k": k, "gain": gain, "discount": discount, "depth": depth}
    )
    call = method_text(index, "evaluate", {"queries": queries, "judgments": judgments}, options)
    unknown = int(np.count_nonzero(items >= len(index)))
    return SearchQuality(
        method=index.method,
        k=int(k),
        depth=int(max(k, depth)),
        discount=discount,
        queries=asked.ids[kept],
        figures={name: figures[name] for name in _METRICS},
        curve=hits.cumsum(axis=1).mean(axis=0) / np.arange(1, hits.shape[1] + 1),
        n_dropped=len(asked.ids) - kept.size,
        findings=(*table.origin.findings, *_findings(len(asked.ids) - kept.size, lost, unknown)),
        library=index.library,
        call=call,
    )


def _as_table(judgments: Any, name: str, of_queries: Sequence[str]) -> Source:
    if isinstance(judgments, Mapping) and not (name in judgments and len(judgments) > 1):
        rows = [
            (query, document, gain)
            for query, own in judgments.items()
            for document, gain in (
                own if isinstance(own, Mapping) else dict.fromkeys(several(own), 1)
            ).items()
        ]
        judgments = {x: [row[i] for row in rows] for i, x in enumerate((QUERY, name, "gain"))}
    require_rows(table := open_source(judgments, (name, QUERY, *of_queries)))
    return table


def _judgments(
    table: Source, queries: Ids, documents: Ids, gain: str | None
) -> tuple[Ints, Ints, Floats, int]:
    """The query, document and gain of each relevant pair, and how many are of other queries.

    A document that is not in the index has a position past its end.
    """
    item = table.resolve(documents.name)
    gain = None if gain is None else column_named(table, "gain", gain)
    rest = [name for name in table.names if name not in (item, gain)]
    if not rest or not (queries.name in rest or QUERY in rest or queries.name == QUERY):
        raise DataError(
            f"The judgments need the column '{queries.name}', to say which query each is for, but "
            f"they have {quoted(table.names)}."
        )
    rest.remove(query := next(name for name in (queries.name, QUERY, *rest) if name in rest))
    gain = gain or next((name for name in rest if name.casefold() in _GAIN_NAMES), None)
    if rest and not gain:
        raise OptionError(
            f"It is unclear whether one of {quoted(rest)} says how relevant a document is. Name it "
            "with the option gain, or leave those columns out if every row is relevant."
        )
    gains = row_values("gain", gain or 1, table, {})
    (lists, query_ids), (items, item_ids) = coded(table, query), coded(table, item)
    for row in np.flatnonzero((lists < 0) | (items < 0) | ~np.isfinite(gains))[:1]:
        raise DataError(f"Row {row + 1} of the judgments lacks a query, a document or a gain.")
    pairs = lists.astype(np.int64) * len(item_ids) + items
    _, first, same = np.unique(pairs, return_index=True, return_inverse=True)
    for row in np.flatnonzero(gains != gains[first][same])[:1]:
        raise DataError(
            f"Rows {first[same[row]] + 1} and {row + 1} of the judgments give one document "
            "different gains for the same query. Keep one of them."
        )
    rows, places = first[gains[first] > 0], documents.positions(item_ids)
    places = np.where(places < 0, len(documents) + np.arange(places.size), places)
    lists, items = queries.positions(query_ids)[lists[rows]], places[items[rows]]
    if not ((lists >= 0) & (items < len(documents))).any():
        raise DataError(
            f"No judgment is of a relevant document of the index for one of these queries. Check "
            f"that '{query}' has ids such as {quoted(queries[:3].texts)}, and '{item}' such as "
            f"{quoted(documents[:3].texts)}."
        )
    own = lists >= 0
    return lists[own], items[own], gains[rows][own], int(np.count_nonzero(~own))


def _findings(unjudged: int, lost: int, unknown: int) -> Iterator[Finding]:
    if unjudged:
        message = f"No document is judged relevant to {unjudged:,} of the queries."
        remedy = "Those are left out. If that is a surprise, check that the ids match."
        yield Finding("queries_unjudged", message, remedy, "caution" if lost else "note")
    if lost:
        message = f"The queries of {lost:,} of the judgments were not given."
        yield Finding("queries_missing", message, "Those judgments are ignored.", "note")
    if unknown:
        message = f"The index lacks the documents of {unknown:,} of the judgments."
        yield Finding("documents_missing", message, "They count as relevant and not found.")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SearchQuality(Result):
    """`figures` has each query's value of each metric, and `curve` the precision at each rank."""

    method: str
    k: int
    depth: int
    discount: str
    queries: Ids
    figures: Mapping[str, Floats]
    curve: Floats
    n_dropped: int

    def by_query(self) -> Frame:
        """Each query's own figures. Its `map` is its average precision."""
        return as_frame(self.queries.beside(slice(None), dict(self.figures)), self.library)

    def _tidy(self) -> Columns:
        return averages(self.figures, most=1)

    def glance(self) -> dict[str, Cell]:
        means = {name: float(values.mean()) for name, values in self.figures.items()}
        return {"n": len(self.queries), "n_dropped": self.n_dropped, "k": self.k, **means}

    def _page(self) -> Page:
        means: Any = self.glance()
        facts = [("Queries", f"{len(self.queries):,}"), ("Score", self.method)]
        columns = {**self._tidy(), "term": [ranking_label(name, self.k) for name in self.figures]}
        note = f"MAP and MRR look at the first {self.depth:,} hits."
        note += " The discount of nDCG is the original one." * (self.discount == "original")
        lead = (
            f"On average, {percent(means['precision'])} of the first {self.k} hits are relevant, "
            f"and the mean average precision is {number(means['map'], 3)}."
        )
        parts: list[Part] = [
            Facts("", facts),
            Table("Means over the queries", columns, HEADERS, note),
        ]
        return Page("Quality of search", "", parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        ranks = np.arange(1.0, self.curve.size + 1)
        counts = np.histogram(self.figures["map"].clip(0, 1), 20, (0, 1))[0].astype(float)
        bars = Bars(np.arange(20) / 20 + 0.025, counts, 0.047)
        mean = Rule("x", float(self.figures["map"].mean()))
        panels = [
            Panel("Precision by rank", Axis("Hits"), Axis("Precision"), [Line(ranks, self.curve)]),
            Panel("Each query", Axis("Average precision"), Axis("Queries"), [bars, mean]),
        ]
        return [Chart("Quality of search", panels, "The dashed line is the mean, or MAP.")]
