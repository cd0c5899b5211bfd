"""The result of bagging a model other than a tree."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from betahat.core.arrays import Bools, Floats
from betahat.core.charts import Axis, Bars, Chart, Layer, Line, Panel
from betahat.core.numbers import number, percent, row_count
from betahat.core.progress import report_share, working
from betahat.core.values import Cell, Columns, Facts, Page, Part, Table
from betahat.data.columns import Block
from betahat.data.opening import Frame, as_frame
from betahat.data.source import Source
from betahat.ensembles.bags import constant_predictions
from betahat.ensembles.ensemble import Ensemble, addends
from betahat.formula.frame import per_source_row
from betahat.formula.rows import Recipe
from betahat.results.importance import Rearranged
from betahat.results.supervised import Bagged, Predictions, Supervised

_TERMS_SHOWN = 30


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Bagging(Ensemble, Bagged):
    """`single` is the model of all the rows, and `members` are those of the bags.

    A bag whose response was constant has that number, or that class's position, in `constants`.
    `errors` has the out-of-bag error after each bag, and `own_errors` that of each bag alone.
    `baseline` is the error with no predictors.
    """

    model: str
    single: Supervised
    constants: tuple[float, ...]
    bags: int
    copies: bool
    errors: Floats
    own_errors: Floats
    class_errors: Floats
    baseline: float

    _plot_kinds: ClassVar[tuple[str, ...]] = ("error", "effects")

    @property
    def _first(self) -> Supervised:
        return self.single

    def predictions(self, source: Source, *, chances: bool = True) -> Predictions:
        means = np.empty((len(self.classes) or 1, source.n_rows))
        with working("Predicting"):
            refused = self._refused(source)
            # The work stays on this thread, where Ctrl-C reaches it, and reads the rows once.
            for block in source.map(Recipe(self.design).columns, lambda block: block):
                means[:, block.start : block.start + block.size] = self._mean(block, source.n_rows)
        means[:, refused] = np.nan
        return Predictions.most_probable(means) if self.classes else Predictions(means[0])

    def _refused(self, source: Source) -> Bools:
        """The rows that get no prediction.

        A bag must guess at a level or a cell that it lacks, so only the model of all the rows can
        say what the training data knows nothing about.
        """
        values = self.single.predictions(source, chances=False).values
        refused: Bools = values < 0 if self.classes else np.isnan(values)
        if self.design.variables.keys() - self.single.design.variables.keys():
            recipe = Recipe(self.design)
            found = per_source_row(recipe, source, lambda rows: np.zeros(rows.index.size), 1)
            refused |= np.isnan(found[0])
        return refused

    def _mean(self, block: Block, n_rows: int) -> Floats:
        rows = np.arange(block.size)
        table, total = Rearranged(block, rows, (), rows), np.zeros((len(self.classes) or 1, 1))
        for value in self.constants:
            total += addends(constant_predictions(value, len(self.classes), 1))
        total = total.repeat(block.size, axis=1)
        for i, member in enumerate(self.members):
            report_share((block.start + block.size * i / len(self.members)) / n_rows)
            total += addends(member.predictions(table).among(member.class_names, self.class_names))
        return total / self.errors.size

    def oob_curve(self) -> Frame:
        """The out-of-bag error of the first bag, the first two, and so on. This is also `tidy`."""
        return self.tidy()

    @cached_property
    def _inclusion(self) -> dict[str, float]:
        """The share of the bags that use each term, the largest first."""
        counts = Counter(dict.fromkeys(map(frozenset, self.single.design.products), 0))
        labels = {frozenset(term.variables): term.label for term in self.single.design.terms}
        for term in (term for member in self.members for term in member.design.terms):
            counts[frozenset(term.variables)] += 1
            labels.setdefault(frozenset(term.variables), term.label)
        return {labels[x]: count / (len(self.members) or 1) for x, count in counts.most_common()}

    def inclusion(self) -> Frame:
        """Each `term` and the `share` of the bags that use it, which after `step` varies."""
        shares = self._inclusion
        return as_frame({"term": list(shares), "share": list(shares.values())}, self.library)

    @property
    def _selects(self) -> bool:
        return any(0 < share < 1 for share in self._inclusion.values())

    @property
    def _member_error(self) -> float:
        known = self.own_errors[~np.isnan(self.own_errors)]
        return float(known.mean()) if known.size else math.nan

    @property
    def _r_squared(self) -> float:
        return 1 - float(self.errors[-1]) / (self.baseline or math.nan)

    def glance(self) -> dict[str, Cell]:
        error = float(self.errors[-1])
        explained = {"oob_rmse": math.sqrt(error), "oob_r_squared": self._r_squared}
        return {
            **self._about(),
            "model": self.model,
            "bags": self.bags,
            "bags_failed": self.bags - self.errors.size,
            "oob_error": error,
            **({} if self.classes else explained),
            "member_error": self._member_error,
        }

    def _tidy(self) -> Columns:
        count = np.arange(1, self.errors.size + 1)
        return {"bags": count, "oob_error": self.errors, "member_error": self.own_errors}

    @property
    def _measure(self) -> str:
        return "error rate" if self.classes else "mean squared error"

    def _worded(self, error: float) -> str:
        return percent(error) if self.classes and not math.isnan(error) else number(error)

    def _error_table(self) -> Table:
        errors = np.array([self.errors[-1], self._member_error, self.baseline])
        plain = "Always the most common class" if self.classes else "Always the mean"
        columns: Columns = {"": ["The bags together", "One bag alone", plain], "error": errors}
        if not self.classes:
            explained = 1 - errors / (self.baseline or math.nan)
            columns = {**columns, "RMSE": np.sqrt(errors), "R²": explained}
        return Table("Out of bag", columns, {"error": self._measure.capitalize()})

    def _page(self) -> Page:
        error, used = float(self.errors[-1]), self.errors.size
        count = f"{used:,}" if used == self.bags else f"{used:,} of {self.bags:,}"
        kind = "bootstrap samples"
        if not self.copies:
            kind += " without their repeated rows, which would leak into the model's own validation"
        facts = [("Rows", row_count(self.n, self.n_dropped)), *self._event_facts()]
        parts: list[Part] = [Facts("", [*facts, ("Bags", f"{count} {kind}")]), self._error_table()]
        if self.classes:
            columns: Columns = {"class": self.class_names, "error": self.class_errors}
            parts.append(Table("Classes", columns, {"class": "", "error": "Out-of-bag error rate"}))
        if self._selects:
            terms, shares = zip(*list(self._inclusion.items())[:_TERMS_SHOWN], strict=True)
            more = len(self._inclusion) > _TERMS_SHOWN
            note = f"These are the first {_TERMS_SHOWN} terms; inclusion has them all." * more
            headers = {"term": "", "share": "Share of the bags"}
            parts.append(Table("Terms chosen", {"term": terms, "share": shares}, headers, note))
        lead = (
            f"The out-of-bag {self._measure} is {self._worded(error)} for the {used:,} bags "
            f"together, and {self._worded(self._member_error)} for one alone."
        )
        return Page(f"Bagging of {self.model}", self.formula, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        return [*([self._error_chart()] * (kind != "effects")), *self._effect_charts(kind)]

    def _error_chart(self) -> Chart:
        count = np.arange(1.0, self.errors.size + 1)
        layers: list[Layer] = [
            Line(count, self.errors, "Together"),
            Line(count[[0, -1]], np.full(2, self._member_error), "One bag alone"),
        ]
        axes = Axis("Bags"), Axis(self._measure.capitalize())
        panels = [Panel("Out-of-bag error", *axes, layers)]
        if self._selects:
            terms, shares = zip(*list(self._inclusion.items())[:_TERMS_SHOWN], strict=True)
            bars = Bars(np.arange(float(len(terms))), np.array(shares), horizontal=True)
            across = Axis("Share of the bags", limits=(0, 1))
            panels.append(Panel("Terms chosen", across, Axis(categories=terms), [bars]))
        caption = (
            "Each row is predicted by the bags that left it out. Where the curve is flat, more "
            "bags would change little."
        )
        return Chart("Bagging", panels, caption)
