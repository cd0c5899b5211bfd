"""Information value and weights of evidence: how much each column alone says about an event."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from scipy import special

from betahat.core.arrays import Array, Floats
from betahat.core.charts import Axis, Bars, Chart, Panel, Rule
from betahat.core.errors import DataError, FormulaError, OptionError, listed, quoted, suggestion
from betahat.core.numbers import number, row_count
from betahat.core.options import plain_options, require_count
from betahat.core.progress import report_share, working
from betahat.core.threads import in_threads
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.columns import Level, as_labels, level_text
from betahat.data.opening import Data, Frame, as_frame, open_source
from betahat.data.source import LARGEST_BLOCK, Source, require_rows
from betahat.evaluate.binning import Bins, binned
from betahat.evaluate.variables import levels_in, positions_among, whole_column
from betahat.formula.findings import lost_rows
from betahat.formula.holding import require_room_for
from betahat.formula.response import class_position, constant_response
from betahat.formula.specification import specify
from betahat.results.result import NOT_SAVED, Result, call_text

SMOOTHING = 0.5
_STRENGTHS = {0.02: "negligible", 0.1: "weak", 0.3: "medium", 0.5: "strong", np.inf: "very strong"}
_TABLES_SHOWN, _BARS_SHOWN, _PANELS_SHOWN = 3, 30, 6


@plain_options
def information_value(
    formula: str, data: Data, *, bins: int = 10, positive: Level | None = None
) -> "InformationValue":
    """Rank columns by their information value for an event (Siddiqi, 2006). Base R has none.

    A bin's weight of evidence is the log of its share of the events over its share of the other
    rows. The information value sums that, times the difference of the shares. In a bin that has
    only one class, 0.5 is added to both counts. Missing values form a bin. A column that looks
    like an identifier is not divided, and ranks last.

    Args:
        formula: The response, and the columns to rank: "default ~ ." or "default ~ age + job".
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        bins: The most bins for numbers, cut at quantiles. If a column has more categories than
            this, its rare ones are pooled.
        positive: The event, to be set against the rest. By default the later of two classes.

    >>> import betahat as bh
    >>> bh.information_value("Class ~ .", bh.datasets.house_votes()).glance()["best"]
    'V4'
    """
    require_count("bins", bins, 2)
    source = open_source(data)
    require_rows(source)
    spec = specify(formula, source)
    if not spec.products or spec.offsets or any(len(x) > 1 for x in spec.products):
        raise FormulaError(
            f"Information value judges columns one at a time, so the formula '{formula}' must "
            "list some, joined by '+', with no interaction or offset."
        )
    require_room_for("information_value", source)
    with working("Binning the columns"):
        labels = as_labels(whole_column(spec.response, source))
        classes = levels_in(spec.response, labels)
        truth = positions_among(labels, classes)
        known = slice(None) if truth.min() >= 0 else truth >= 0
        event = _event(spec.response, classes, truth[known], positive)
        events, terms = truth[known] == event, spec.predictors
        columns = ((term, whole_column(term, source)[known]) for term in terms)
        each = in_threads if events.size > LARGEST_BLOCK else map
        found: dict[str, Bins] = {}
        for cut in each(
            lambda x: binned(x[0], x[1], events, bins, doubting=len(terms) > 1), columns
        ):
            found[terms[len(found)]] = cut
            report_share(len(found) / len(terms))
    tables = {term: _evidence(cut) for term, cut in found.items()}
    values = {term: float(table["contribution"].sum()) for term, table in tables.items()}
    ranked = sorted(terms, key=lambda term: (found[term].identifier, -values[term]))
    n_dropped = source.n_rows - events.size
    return InformationValue(
        formula=spec.text,
        event=f"{spec.response} = {level_text(classes[event])}",
        n=events.size,
        n_dropped=n_dropped,
        n_events=int(np.count_nonzero(events)),
        bins={term: tuple(found[term].names) for term in ranked},
        columns={x: np.concatenate([tables[term][x] for term in ranked]) for x in tables[terms[0]]},
        identifiers=tuple(term for term in ranked if found[term].identifier),
        source=source,
        findings=(
            *source.origin.findings,
            *spec.findings,
            *lost_rows(n_dropped, events.size, f"They are in {spec.response}."),
            *_findings(found, values),
        ),
        library=source.library,
        call=call_text(
            "information_value",
            formula,
            source,
            bins=None if bins == 10 else bins,
            positive=positive,
        ),
    )


def _event(text: str, classes: tuple[Level, ...], truth: Array, positive: Level | None) -> int:
    if not truth.size:
        raise DataError(f"The response '{text}' is missing in every row. Use another column.")
    if truth.min() == truth.max():
        raise constant_response(text, classes[truth[0]])
    if positive is not None:
        return class_position("positive", text, classes, positive)
    if len(classes) > 2:
        raise DataError(
            f"Information value needs two classes, but '{text}' has {quoted(classes)}. Name one "
            "with the option positive, to set it against the rest."
        )
    return 1


def _evidence(cut: Bins) -> dict[str, Array]:
    events, others = cut.events, cut.sizes - cut.events
    pure = (events == 0) | (others == 0)
    ours, theirs = ((x + SMOOTHING * pure) / x.sum() for x in (events, others))
    woe = np.log(ours / theirs)
    return {
        "n": cut.sizes,
        "events": events,
        "event_rate": events / cut.sizes,
        "woe": woe,
        "contribution": (ours - theirs) * woe,
        "smoothed": pure,
    }


def _findings(found: Mapping[str, Bins], values: Mapping[str, float]) -> Iterator[Finding]:
    if terms := [term for term, cut in found.items() if cut.identifier]:
        yield Finding(
            "identifier",
            f"These columns look like identifiers, so they are not divided and rank last: "
            f"{listed(terms)}.",
            "Leave them out. If one is a measurement, give it alone in the formula.",
        )
    if terms := [x for x, cut in found.items() if (cut.events % cut.sizes == 0).any()]:
        yield Finding(
            "pure_bin",
            f"Some bins of {listed(terms)} hold only one class. They are smoothed: {SMOOTHING} is "
            "added to both of their counts, which keeps the weight of evidence finite.",
            "Those weights depend on the smoothing. Use fewer bins for steadier ones.",
            "note",
        )
    if terms := [f"{term} ({cut.pooled:,})" for term, cut in found.items() if cut.pooled]:
        yield Finding(
            "levels_pooled",
            f"Rare levels look informative by chance, so they share a bin in {listed(terms)}.",
            "To keep every level, set bins to at least their number.",
            "note",
        )
    if terms := [term for term, value in values.items() if value > 2]:
        yield Finding(
            "possible_leak",
            f"An information value above 2 all but gives the answer away: {listed(terms)}.",
            "Check that such a column is known before the outcome is.",
            "note",
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class InformationValue(Result):
    """`bins` names each term's bins, best term first. `columns` have a value for each of those."""

    formula: str
    event: str
    n: int
    n_dropped: int
    n_events: int
    bins: Mapping[str, tuple[str, ...]]
    columns: Mapping[str, Array]
    identifiers: tuple[str, ...]
    source: Source | None = field(default=None, metadata=NOT_SAVED)

    _plot_kinds: ClassVar[tuple[str, ...]] = ("ranking", "woe")

    def _source(self) -> Source | None:
        return self.source

    def _woe(self, term: str | None = None) -> dict[str, Array]:
        terms = np.array([x for x, names in self.bins.items() for _ in names], object)
        names = np.array([name for names in self.bins.values() for name in names], object)
        rows = slice(None) if term is None else terms == term
        return {k: x[rows] for k, x in {"term": terms, "bin": names, **self.columns}.items()}

    def woe(self, term: str | None = None) -> Frame:
        """The bins of one term, or of all. A positive weight of evidence favours the event."""
        known = {x.strip("`"): x for x in self.bins} | {x: x for x in self.bins}
        if term is not None and (not isinstance(term, str) or term not in known):
            raise OptionError(
                f"There is no term {term!r}.{suggestion(str(term), known)} "
                f"The terms are {quoted(self.bins)}."
            )
        return as_frame(self._woe(None if term is None else known[term]), self.library)

    @property
    def _values(self) -> Floats:
        starts = np.cumsum([0, *map(len, self.bins.values())])[:-1]
        return np.asarray(np.add.reduceat(self.columns["contribution"], starts))

    def _tidy(self) -> Columns:
        sizes = np.array([len(names) for names in self.bins.values()])
        # For an unrelated column, the value over this unit is close to χ² on bins - 1 df.
        unit = 1 / self.n_events + 1 / (self.n - self.n_events)
        values, chance = self._values, (sizes - 1) * unit
        ceiling = special.chdtri(np.maximum(sizes - 1, 1), 0.05) * unit
        words = np.array(list(_STRENGTHS.values()), object)
        strength = words[np.searchsorted(list(_STRENGTHS), values - chance, "right")]
        strength[(values < ceiling) & (values >= min(_STRENGTHS))] = "within chance"
        strength[[term in self.identifiers for term in self.bins]] = "identifier"
        return {
            "term": list(self.bins),
            "information_value": values,
            "by_chance": chance,
            "bins": sizes,
            "strength": strength,
        }

    def glance(self) -> dict[str, Cell]:
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "event": self.event,
            "n_events": self.n_events,
            "n_terms": len(self.bins),
            "best": next(iter(self.bins)),
            "information_value": float(self._values[0]),
            "smoothing": SMOOTHING,
        }

    def _page(self) -> Page:
        headers = {"term": "", "information_value": "Information value", "by_chance": "By chance"}
        headers |= {"bins": "Bins", "strength": "Strength"}
        note = "By chance is what an unrelated column would get. Strength is judged on the excess."
        parts: list[Part] = [Table("Ranking", self._tidy(), headers, note)]
        headers = {"bin": "Bin", "n": "Rows", "events": "Events", "event_rate": "Event rate"}
        headers |= {"woe": "WoE", "contribution": "Contribution"}
        for term in list(self.bins)[:_TABLES_SHOWN]:
            columns = {name: x for name, x in self._woe(term).items() if name in headers}
            parts.append(Table(f"Weights of evidence of {term}", columns, headers))
        facts = [
            ("Rows", row_count(self.n, self.n_dropped)),
            ("Event", f"{self.event} ({self.n_events:,} rows); a positive WoE favours it"),
            ("Smoothing", f"{SMOOTHING} is added to both counts of a bin with one class"),
        ]
        lead = (
            f"Taken alone, {next(iter(self.bins))} says the most about {self.event}, with an "
            f"information value of {number(self._values[0], 3)}."
        )
        if self._tidy()["strength"][0] == "within chance":
            lead += " An unrelated column could score as much by chance."
        parts.append(Facts("", facts))
        return Page("Information value", self.formula, parts, self.findings, lead)

    def _report(self) -> Page:
        page = super()._report()
        return replace(page, parts=[*page.parts, *self._charts("woe")])

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        def panel(title: str, label: str, names: Sequence[str], lengths: Floats) -> Panel:
            bars = Bars(np.arange(len(names), dtype=float), lengths, horizontal=True)
            return Panel(title, Axis(label), Axis("", names), [bars, Rule("x", 0)])

        terms = list(self.bins)[:_BARS_SHOWN]
        if kind == "woe":
            panels = [
                panel(term, "Weight of evidence", self.bins[term], self._woe(term)["woe"])
                for term in terms[:_PANELS_SHOWN]
            ]
            caption = "The event is commoner than usual in a bin whose bar points right."
            return [Chart(f"Weights of evidence for {self.event}", panels, caption)]
        ranking = panel("", "Information value", terms, self._values[:_BARS_SHOWN])
        caption = "Each column is judged alone, so two of them may carry the same information."
        return [Chart(f"Information about {self.event}", [ranking], caption)]
