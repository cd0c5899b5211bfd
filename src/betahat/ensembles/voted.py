"""The result of a vote: how it predicts, and how its members are measured and shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.charts import Axis, Bars, Chart, Heatmap, Intervals, Panel
from betahat.core.errors import DataError, FitError
from betahat.core.numbers import number, percent, row_count
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Page, Part, Table
from betahat.data.opening import Frame, as_frame
from betahat.data.source import Source, require_rows, scattered
from betahat.data.subset import Subset
from betahat.ensembles.ensemble import Ensemble, addends, losses
from betahat.formula.evaluation import columns_of
from betahat.formula.frame import ModelFrame
from betahat.results.supervised import Predictions, Supervised

_ROWS_SCORED = 2_000
# Sums of weights or probabilities this near each other differ only by rounding.
_TIE = 1e-12


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Vote(Ensemble):
    """`weights` add up to 1. `errors` are the members' out of bag, if the weights were learnt.

    `apart` says why the members have no rows in common, if they have none. `scores` is what
    `measured` gave for the user's rows, or is filled in for saving.
    """

    names: tuple[str, ...]
    method: str
    weights: Floats
    apart: str
    errors: Floats | None = None
    scores: Mapping[str, Any] | None = None

    _plot_kinds: ClassVar[tuple[str, ...]] = ("members", "effects")

    def training_rows(self, purpose: str) -> ModelFrame:
        if self.apart:
            raise FitError(
                f"{purpose} needs the rows that the members were fitted to, and this vote has no "
                f"such table: {self.apart} Fit every member again to the same table."
            )
        return super().training_rows(purpose)

    def _asked(self, member: Supervised, source: Source, chances: bool) -> Predictions:
        found = member.predictions(source, chances=chances)
        found = found if chances else Predictions(found.values)
        return found.among(member.class_names, self.class_names)

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        majority, n = self.method == "majority", source.n_rows
        averaged = chances or not majority
        means = np.zeros((len(self.classes) or 1, n * averaged))
        votes, lacking = np.zeros((len(self.classes), n * majority)), np.zeros(n, bool)
        with working("Predicting"):
            for member, weight in zip(self.members, self.weights, strict=True):
                found = self._asked(member, source, averaged)
                lacking |= found.values < 0 if self.classes else np.isnan(found.values)
                if averaged and weight:
                    means += weight * addends(found)
                for k, own in enumerate(votes if majority else ()):
                    own += weight * (found.values == k)
            if averaged:
                means[:, lacking] = np.nan
            if not self.classes:
                return Predictions(means[0])
            scores = votes if majority else means
            leading = scores >= scores.max(axis=0) - _TIE
            if (tied := np.flatnonzero((leading.sum(axis=0) > 1) & ~lacking)).size and majority:
                # Some members' probabilities are costly, so they are asked for only in a tie.
                close = (
                    means[:, tied] if averaged else addends(self.predictions(Subset(source, tied)))
                )
                close = np.where(leading[:, tied], close, -1)
                leading[:, tied] = close >= close.max(axis=0) - _TIE
        return Predictions(
            np.where(lacking, -1, leading.argmax(axis=0)), means if averaged else None
        )

    def measured(self, source: Source, on: str = "given rows") -> dict[str, Any]:
        """How alike the members' predictions are, and how right. The vote itself comes last."""
        require_rows(source)
        with working("Measuring the members"):
            own = self.predictions(source, chances=False).values
            said = np.array([*(self._asked(x, source, False).values for x in self.members), own])
        usable = self._known(own)
        if not usable.any():
            raise DataError(
                f"None of the {source.n_rows:,} rows has every predictor that the members need, so "
                "there is nothing to measure them on. Check for missing values."
            )
        truth, figures = self._truth(source), None
        if truth is not None and (usable & self._known(truth)).any():
            usable &= self._known(truth)
            wrong = losses(said[:, usable], truth[usable], bool(self.classes))
            figures = (1 - wrong).mean(axis=1) if self.classes else np.sqrt(wrong.mean(axis=1))
        said = said[:, usable]
        scores = {"on": on, "n": said.shape[1], "figures": figures, "alike": self._alike(said)}
        return scores | {"unanimous": float((said == said[0]).all(axis=0).mean())}

    def _known(self, values: Array) -> Array:
        return values >= 0 if self.classes else np.isfinite(values)

    def _truth(self, source: Source) -> Array | None:
        """The response, unless the table lacks it or it is a count for each class."""
        counts = bool(self.classes) and self.response.startswith("cbind(")
        names = {name.casefold() for name in source.names}
        if counts or not all(x.casefold() in names for x in columns_of([self.response])):
            return None
        return self.observed(source, unknown=len(self.classes))

    def _alike(self, said: Array) -> Floats:
        if self.classes:
            return np.array([(said == one).mean(axis=1) for one in said])
        centred = said - said.mean(axis=1, keepdims=True)
        sizes = np.where(np.ptp(said, axis=1) > 0, np.linalg.norm(centred, axis=1), np.nan)
        return np.asarray(np.clip(centred @ centred.T / sizes / sizes[:, None], -1, 1))

    @cached_property
    def _scores(self) -> Mapping[str, Any] | None:
        if self.scores is not None or self.frame is None:
            return self.scores
        rows: Ints = self.frame.without_terms().collect(lambda rows: [rows.index])[0]
        sample = Subset(self.frame.source, rows[scattered(rows.size, _ROWS_SCORED)])
        return self.measured(sample, "training rows")

    def without_rows(self) -> Self:
        members = tuple(member.without_rows() for member in self.members)
        return replace(super().without_rows(), members=members)

    def _portable(self) -> Self:
        members = tuple(member._portable() for member in self.members)
        return replace(self, members=members, scores=self._scores, curves=self._curves)

    def agreement(self) -> Frame:
        """For each pair of members, the share of rows on which they agree, or their correlation."""
        if self._scores is None:
            raise FitError(
                "The members share no training rows to be compared on. Give vote some rows as data."
            )
        alike = self._scores["alike"][:-1, :-1]
        first, second = np.triu_indices(len(self.names), 1)
        names = np.array(self.names)
        columns: Columns = {"term": names[first].tolist(), "other": names[second].tolist()}
        return as_frame({**columns, "agreement": alike[first, second]}, self.library)

    @property
    def _metric(self) -> str:
        return "accuracy" if self.classes else "rmse"

    @property
    def _heading(self) -> str:
        return "Accuracy" if self.classes else "RMSE"

    def glance(self) -> dict[str, Cell]:
        figures = self._about()
        figures |= {"members": len(self.members), "method": self.method}
        if (scores := self._scores) is None:
            return figures
        pairs = scores["alike"][np.triu_indices(len(self.names), 1)]
        figures |= {"measured_on": scores["on"], "measured_n": scores["n"]}
        figures["agreement"] = float(pairs.mean())
        if self.classes:
            figures["unanimous"] = scores["unanimous"]
        if scores["figures"] is not None:
            prefix = "training_" * (scores["on"] == "training rows")
            figures[prefix + self._metric] = float(scores["figures"][-1])
        return figures

    def _tidy(self) -> Columns:
        scores, blank = self._scores or {}, np.full(len(self.names) + 1, np.nan)
        figures = scores.get("figures")
        return {
            "term": list(self.names),
            "formula": [member.formula for member in self.members],
            "weight": self.weights,
            "oob_error": blank[:-1] if self.errors is None else self.errors,
            "agreement": (scores["alike"][-1] if scores else blank)[:-1],
            self._metric: (blank if figures is None else figures)[:-1],
            "measured_on": [scores.get("on")] * len(self.names),
        }

    @property
    def _rule(self) -> str:
        weighted = "weighted " * bool(np.ptp(self.weights))
        if self.method == "majority":
            return f"{weighted}majority, with ties settled by the mean probability"
        return f"{weighted}average of the {'probabilities' if self.classes else 'predictions'}"

    def _page(self) -> Page:
        figures, scores, table = self.glance(), self._scores, self._tidy()
        facts = [("Rows", row_count(self.n, self.n_dropped))] * (not self.apart)
        facts += [*self._event_facts(), ("Method", self._rule)]
        shown = ["term", "weight", *["oob_error"] * (self.errors is not None)]
        lead = f"{len(self.members)} models predict {self.response} by the {self._rule}."
        note = "To measure the members and their agreement, give vote some rows as data."
        if scores is not None:
            note = self._where(scores)
            shown.append("agreement")
            alike: Any = figures["agreement"]
            if self.classes:
                share = percent(scores["unanimous"])
                facts.append(("Agreement", f"{percent(alike)} between two, {share} among all"))
            elif not math.isnan(alike):
                facts.append(("Agreement", f"a mean correlation of {number(alike, 3)}"))
        if scores is not None and scores["figures"] is not None:
            shown.append(self._metric)
            score = (percent if self.classes else number)(scores["figures"][-1])
            facts.append((f"{self._heading} on {scores['on']}", score))
            lead += f" {self._heading} on {scores['on']} is {score}."
        headers = {"term": "", "weight": "Weight", self._metric: self._heading}
        headers["oob_error"] = "Out-of-bag error" if self.classes else "Out-of-bag MSE"
        headers["agreement"] = "Agrees with vote" if self.classes else "Correlation with vote"
        parts: list[Part] = [
            Facts("", facts),
            Table("Members", {name: table[name] for name in shown}, headers, note),
        ]
        if len(set(formulas := [member.formula for member in self.members])) > 1:
            parts.append(Facts("Formulas", list(zip(self.names, formulas, strict=True))))
        return Page(f"Vote of {len(self.members)} models", self.formula, parts, self.findings, lead)

    def _where(self, scores: Mapping[str, Any]) -> str:
        if scores["on"] == "training rows":
            return (
                f"Measured on {scores['n']:,} training rows. New rows usually fare worse: "
                "cross_validate says by how much."
            )
        return (
            f"Measured on {scores['n']:,} given rows. The figures flatter any member that was "
            "fitted to them."
        )

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        charts = [] if kind == "effects" else [self._member_chart()]
        return [*charts, *self._effect_charts(kind)]

    def _member_chart(self) -> Chart:
        scores, names, panels = self._scores, [*self.names, "The vote"], []
        places = np.arange(float(len(names)))
        if scores is None or np.ptp(self.weights):
            bars = Bars(places[:-1], self.weights, horizontal=True)
            panels.append(Panel("Weights", Axis("Weight"), Axis(categories=self.names), [bars]))
        if scores is None:
            return Chart("Members", panels)
        if (x := scores["figures"]) is not None:
            dots, title = Intervals(places, x, x, x, horizontal=True), f"On {scores['on']}"
            panels.append(Panel(title, Axis(self._heading), Axis(categories=names), [dots]))
        heat = Heatmap(scores["alike"], "Share of rows" if self.classes else "Correlation")
        panels.append(Panel("Agreement", Axis(categories=names), Axis(categories=names), [heat]))
        caption = f"A vote gains most from good members that disagree. {self._where(scores)}"
        return Chart("Members", panels, caption)
