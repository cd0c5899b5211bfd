"""The result of an A/B test, which leads with its decisions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from betahat.core.charts import Axis, Band, Chart, Intervals, Layer, Line, Panel, Points, Rule
from betahat.core.errors import OptionError, listed
from betahat.core.numbers import number, p_clause, percent
from betahat.core.values import Cell, Columns, Facts, Page, Part, Table
from betahat.data.opening import Frame, as_frame
from betahat.data.source import Source
from betahat.experiments.online.analysis import INTERACTS, UNKNOWN
from betahat.results.result import NOT_SAVED, Result

Rows = tuple[Mapping[str, Any], ...]
_SENTENCES, _PANELS, _SEGMENT_ROWS, _MOST_BARS = 12, 12, 60, 40
_HEADERS = {
    **{
        "term": "Metric",
        "kind": "Kind",
        "variant": "Variant",
        "decision": "Decision",
        "control": "Control",
    },
    **{"treatment": "Treated", "estimate": "Difference", "interval": "Interval", "lift": "Lift"},
    **{"p_value": "p", "adjusted_p_value": "Adjusted p", "level": "", "n": "Units"},
}


def _columns(rows: Rows) -> Columns:
    return {name: [row[name] for row in rows] for name in rows[0]}


def _signed(share: float) -> str:
    return "" if math.isnan(share) else "+" * (share > 0) + percent(share)


def _interval(row: Mapping[str, Any]) -> str:
    return (
        ""
        if math.isnan(row["conf_low"])
        else f"{number(row['conf_low'], 3)} to {number(row['conf_high'], 3)}"
    )


def _size(row: Mapping[str, Any]) -> str:
    if not math.isnan(row["lift_low"]):
        return f"{_signed(row['lift'])} ({_signed(row['lift_low'])} to {_signed(row['lift_high'])})"
    return f"{number(row['estimate'], 3)} ({_interval(row) or 'no interval'})"


def _verdict(row: Mapping[str, Any], the: str = "The") -> str:
    if row["decision"] == UNKNOWN:
        return f"{the} effect of {row['variant']} is not yet known: {_size(row)}."
    if row["decision"] == INTERACTS:
        return f"{the} changes {row['variant']} interact: {_size(row)}."
    return f"{row['variant']} is {row['decision']}: {_size(row)}."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Experiment(Result):
    """`arms`, `counts` and `planned` start with the control. `n` counts the complete units."""

    arms: tuple[str, ...]
    counts: tuple[int, ...]
    planned: tuple[float, ...]
    split_p_value: float
    unit: str | None
    n: int
    n_dropped: int
    level: float
    correction: str
    horizon: float | None
    stratified: bool
    results: Rows
    segment_results: Rows
    period_results: Rows
    source: Source | None = field(default=None, metadata=NOT_SAVED)

    _plot_kinds: ClassVar[tuple[str, ...]] = ("effects", "segments", "time")

    def _source(self) -> Source | None:
        return self.source

    def _part(self, rows: Rows, option: str) -> Rows:
        if not rows:
            raise OptionError(
                f"This needs the option {option}, and a metric that is not a quantile."
            )
        return rows

    def segments(self) -> Frame:
        """The results in each segment. `differing_p_value` tests whether they are all the same."""
        return as_frame(_columns(self._part(self.segment_results, "segments")), self.library)

    def over_time(self) -> Frame:
        """Each period's effect, and that of the periods `so_far` with its always-valid interval."""
        return as_frame(_columns(self._part(self.period_results, "time")), self.library)

    def glance(self) -> dict[str, Cell]:
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "n_arms": len(self.arms),
            "control": self.arms[0],
            "split_p_value": self.split_p_value,
            "level": self.level,
            "correction": self.correction,
            "sequential": self.horizon is not None,
            "within_periods": self.stratified,
        }

    def _tidy(self) -> Columns:
        return _columns(self.results)

    def _table(self, title: str, rows: Rows, first: Sequence[str], note: str) -> Table:
        columns: dict[str, Any] = {name: [row[name] for row in rows] for name in first}
        for name in ("control", "treatment", "estimate"):
            columns[name] = ["" if math.isnan(row[name]) else number(row[name]) for row in rows]
        columns |= {"interval": [*map(_interval, rows)], "lift": [_signed(x["lift"]) for x in rows]}
        adjusted = any(row["adjusted_p_value"] > row["p_value"] for row in rows)
        columns |= {
            x: [row[x] for row in rows] for x in ("p_value", "adjusted_p_value")[: 1 + adjusted]
        }
        return Table(title, columns, _HEADERS, note, absent="")

    @property
    def _method(self) -> str:
        several = len({row["variant"] for row in self.results}) > 1 and self.correction != "none"
        scope = (
            "the metrics and variants"
            if self.correction == "all"
            else "the variants of each metric"
        )
        together = f", for {scope} together" * (several or self.correction == "all")
        looks = (
            "They hold however often you look."
            if self.horizon
            else "They hold for one look, at a planned size."
        )
        return f"Intervals are {percent(self.level)}{together}. {looks}"

    def _page(self) -> Page:
        decided = sorted(self.results, key=lambda row: row["decision"] == UNKNOWN)
        shown = self.results if len(decided) <= _SENTENCES else decided[:_SENTENCES]
        parts: list[Part] = [
            Facts("Decisions", [(row["term"], _verdict(row)) for row in shown]),
            self._table("Effects", self.results, ("term", "kind", "variant"), self._method),
        ]
        total = sum(self.counts)
        arms: dict[str, Any] = {
            "variant": self.arms,
            "n": self.counts,
            "Share": [percent(x / total) for x in self.counts],
        }
        note = "The split changes over time."
        if not self.stratified:
            arms["Planned"] = [percent(x) for x in self.planned]
            note = f"The split against the plan: {p_clause(self.split_p_value)}."
        parts.append(
            Table(
                "Variants", arms, _HEADERS, note + f" A unit is one {self.unit}." * bool(self.unit)
            )
        )
        for name in dict.fromkeys(row["segment"] for row in self.segment_results):
            rows = tuple(row for row in self.segment_results if row["segment"] == name)
            note = "Intervals hold for all these segments together." * (self.correction != "none")
            note += f" These are {_SEGMENT_ROWS} of {len(rows):,} rows." * (
                len(rows) > _SEGMENT_ROWS
            )
            parts.append(
                self._table(
                    f"By {name}",
                    rows[:_SEGMENT_ROWS],
                    ("term", "variant", "level") if self.arms[2:] else ("term", "level"),
                    note,
                )
            )
        lead = " ".join(f"On {row['term']}, {_verdict(row, 'the')}" for row in shown[:4])
        lead += " The other metrics are below." * (len(self.results) > 4)
        if doubts := [x.code.replace("_", " ") for x in self.findings if x.severity != "note"]:
            broken = any(x.severity == "invalid" for x in self.findings)
            opening = (
                "Do not act on this before you resolve" if broken else "What could undermine this"
            )
            lead += f" {opening}: {listed(dict.fromkeys(doubts))}."
        return Page(
            "A/B test",
            f"{listed(self.arms[1:], 6)} against {self.arms[0]}",
            parts,
            self.findings,
            lead,
        )

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        charts = [self._effect_chart()] if kind in (None, "effects") else []
        if kind == "segments" or (kind is None and self.segment_results):
            charts.append(self._segment_chart())
        if kind == "time" or (kind is None and self.period_results):
            charts.append(self._time_chart())
        return charts

    def _effect_chart(self) -> Chart:
        if any(math.isnan(row["lift_low"]) for row in self.results):
            groups = _grouped(self.results, "term")
            panels = [
                _forest(x[0], rows, [row["variant"] for row in rows], False) for x, rows in groups
            ]
        else:
            several = len(self.arms) > 2
            names = [row["term"] + f": {row['variant']}" * several for row in self.results]
            panels = [_forest("Lift", self.results, names, True)]
        return Chart("Effects", panels, f"Each variant against {self.arms[0]}. {self._method}")

    def _segment_chart(self) -> Chart:
        groups = _grouped(
            self._part(self.segment_results, "segments"), "term", "variant", "segment"
        )
        panels = [
            _forest("{}: {}, by {}".format(*key), rows, [x["level"] for x in rows], False)
            for key, rows in groups
        ]
        return Chart("Segments", panels, "The difference from the control within each segment.")

    def _time_chart(self) -> Chart:
        panels = []
        for key, rows in _grouped(self._part(self.period_results, "time"), "term", "variant"):
            x, across = (
                np.arange(len(rows), dtype=float),
                Axis("Period", [row["period"] for row in rows]),
            )
            own = {
                name: np.array(values, float) for name, values in list(_columns(rows).items())[4:]
            }
            layers: list[Layer] = [
                Rule("y", 0),
                Band(x, own["so_far_low"], own["so_far_high"], "So far"),
                Line(x, own["so_far"], "So far"),
                Intervals(x, own["estimate"], own["conf_low"], own["conf_high"], "Each period"),
            ]
            # The first periods' band is so wide that it would flatten the rest.
            seen = np.concatenate(
                [
                    [0],
                    own["estimate"],
                    *(own[x][len(rows) // 4 :] for x in ("so_far_low", "so_far_high")),
                ]
            )
            low, high = np.nanmin(seen), np.nanmax(seen)
            up = Axis(
                "Difference",
                limits=(low - (high - low) / 3, high + (high - low) / 3) if high > low else None,
            )
            if len(rows) > _MOST_BARS:
                layers[-1] = Points(x, own["estimate"], "Each period")
            panels.append(Panel("{}: {}".format(*key), across, up, layers))
        if self.stratified:
            share = Axis(f"Share of {self.arms[0]}", limits=(0, 1))
            panels.append(Panel("The split", across, share, [Line(x, own["control_share"])]))
        return Chart(
            "Over time",
            panels,
            "The band holds at every period at once. Units count in the period when they entered.",
        )


def _grouped(rows: Rows, *names: str) -> list[tuple[tuple[str, ...], Rows]]:
    keys = list(dict.fromkeys(tuple(row[name] for name in names) for row in rows))[:_PANELS]
    return [
        (key, tuple(x for x in rows if tuple(x[name] for name in names) == key)) for key in keys
    ]


def _forest(title: str, rows: Rows, names: Sequence[str], relative: bool) -> Panel:
    keys = ("lift", "lift_low", "lift_high") if relative else ("estimate", "conf_low", "conf_high")
    middle, low, high = np.array([[row[key] for row in rows] for key in keys]) * (
        100 if relative else 1
    )
    layers: list[Layer] = [
        Rule("x", 0),
        Intervals(np.arange(len(rows), dtype=float), middle, low, high, horizontal=True),
    ]
    return Panel(title, Axis("Lift (%)" if relative else "Difference"), Axis("", names), layers)
