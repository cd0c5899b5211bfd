"""The table of true against predicted classes, and the rates that follow from it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.charts import Axis, Chart, Heatmap, Panel
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.numbers import number, p_clause, percent
from betahat.core.options import as_number, plain_options, require_fraction
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.columns import Level, as_labels, level_text, sorted_levels
from betahat.data.opening import Data, Frame, as_frame
from betahat.evaluate.cases import Cases, chances
from betahat.evaluate.judgement import Judgement
from betahat.evaluate.rates import cell, rate_parts, share
from betahat.evaluate.variables import levels_in, positions_among
from betahat.formula.specification import PerRow
from betahat.numeric.proportions import at_least, exact_limits
from betahat.results.result import call_text
from betahat.results.supervised import Supervised

_CELLS = ("true_positives", "false_positives", "false_negatives", "true_negatives")
_NAMES = {
    "accuracy": "Accuracy",
    "error_rate": "Error rate",
    "kappa": "Cohen's kappa",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "npv": "NPV",
    "f1": "F1",
}


@plain_options
def confusion(
    fit: Supervised | str,
    data: Data | None = None,
    *,
    cutoff: float | None = None,
    positive: Level | None = None,
    weights: PerRow = None,
    level: float = 0.95,
) -> "Confusion":
    """Count true against predicted classes, as R's `caret::confusionMatrix` does.

    It gives accuracy, the error rate, Cohen's (1960) kappa, and each class's sensitivity,
    specificity, precision, negative predictive value and F1. Intervals are Clopper and Pearson's.
    A rate whose denominator is empty is missing.

    Args:
        fit: A model of classes, or "truth ~ column" for a column of predicted classes or scores.
        data: The rows to judge. By default the model's training rows, which flatter it
            unless it can predict them out of bag.
        cutoff: Of two classes, predict the event where its probability or score exceeds this.
            By default the model predicts as it always does.
        positive: The event. By default the model's own, or the later of two classes.
        weights: How many cases each row stands for. By default the model's, if the data has them.
        level: The coverage of the intervals.

    >>> import betahat as bh
    >>> calls = {"truth": [0, 0, 0, 1, 1], "score": [0.1, 0.2, 0.7, 0.4, 0.9]}
    >>> figures = bh.confusion("truth ~ score", calls, cutoff=0.3).glance()
    >>> figures["event"], figures["accuracy"], figures["npv"]
    ('truth = 1', 0.8, 1.0)
    """
    require_fraction("level", level)
    limit = None if cutoff is None else _as_cutoff(cutoff)
    with working("Judging the predictions"):
        cases = Cases.of(fit, data, weights, fold=True, cutoff=limit)
        if limit is not None:
            event = cases.event(positive)
            predicted = _by_cutoff(cases, limit, event)
        elif cases.model:
            event = cases.event(positive)
            predicted = cases.predictions(cases.model, chances=False).values
        else:
            cases, predicted = _from_labels(cases, positive)
            event = cases.event(positive)
        cases, k = cases.complete(predicted < 0), len(cases.classes)
        pairs = cases.truth * k + cases.kept(predicted)
        counts = np.bincount(pairs, cases.weights, k * k).reshape(k, k).astype(float)
        names = tuple(map(level_text, cases.classes))
        common = cases.common(_findings(names, counts))
    options = {"cutoff": cutoff, "positive": positive, "weights": weights}
    arguments = [fit, cases.given] if cases.given else [fit]
    return Confusion(
        classes=names,
        event=event,
        counts=counts,
        cutoff=limit,
        level=level,
        call=call_text("confusion", *arguments, **options, level=None if level == 0.95 else level),
        **common,
    )


def _as_cutoff(cutoff: object) -> float:
    if math.isnan(limit := as_number(cutoff)):
        raise OptionError(f"The option cutoff must be a number, but it is {cutoff!r}.")
    return limit


def _by_cutoff(cases: Cases, limit: float, event: int | None) -> Ints:
    model = cases.model
    if not cases.predictable:
        raise DataError(f"'{cases.response}' is missing in every row. Use another column.")
    if event is None or len(cases.predictable) != 2:
        raise OptionError(
            f"A cutoff chooses between two classes, but those of '{cases.response}' are "
            f"{quoted(cases.predictable)}. Remove the option."
        )
    if model and math.isfinite(limit) and not 0 <= limit <= 1:
        raise OptionError(
            f"A model's cutoff is a probability, from 0 to 1, but it is {limit:g}. Correct it."
        )
    scores = (
        chances(model, cases)[event]
        if model
        else np.asarray(cases.predicted_column(as_numbers=True))
    )
    return np.where(np.isnan(scores), -1, np.where(scores > limit, event, 1 - event))


def _from_labels(cases: Cases, positive: Level | None) -> tuple[Cases, Ints]:
    """The cases with any further classes that the column predicts, and its predictions."""
    text, known = cases.column, {level_text(x) for x in cases.classes}
    column = cases.predicted_column()
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        odd, numeric = (
            column[column > np.floor(column)],
            [x for x in cases.classes if not isinstance(x, str)],
        )
        if (odd := odd[~np.isin(odd, numeric)]).size:
            raise DataError(
                f"'{text}' holds scores such as {odd[0]:g}, not classes of '{cases.response}'. "
                "Give the option cutoff, such as 0.5, to turn them into classes."
            )
    labels = as_labels(column)
    levels = levels_in(text, labels, partial=bool(cases.folded))
    extra = tuple(x for x in levels if level_text(x) not in known)
    if extra and set(levels) <= set(cases.classes):
        # 0 and 1 on one side, and false and true on the other.
        return cases, labels.positions({level_text(x): cases.classes.index(x) for x in levels}, -1)
    if extra and labels.logical and len(known) == 2:
        event = cases.event(positive) or 0
        return cases, labels.spread([1 - event, event], -1)
    if len(extra) == len(levels) > 1 and len(known) > 1:
        raise DataError(
            f"'{text}' holds {quoted(levels, 5)}, none of which is a class of '{cases.response}': "
            f"{quoted(cases.classes, 5)}. Spell them alike, or give a cutoff if they are scores."
        )
    classes = cases.classes + extra
    if extra and cases.classes == sorted_levels(cases.classes):
        classes = sorted_levels(classes)
        moved = np.array([*map(classes.index, cases.classes), -1])
        cases = replace(cases, truth=moved[cases.truth])
    return replace(cases, classes=classes), positions_among(labels, classes)


def _findings(names: Sequence[str], counts: Floats) -> Iterator[Finding]:
    true, called = counts.sum(axis=1), counts.sum(axis=0)
    if absent := [x for x, n in zip(names, true, strict=True) if not n]:
        yield Finding(
            "class_absent",
            f"No row truly has the class {quoted(absent)}, so its sensitivity is missing.",
            "Judge on rows of every class, and check that both sides spell the classes alike.",
        )
    if ignored := [x for x, n, m in zip(names, true, called, strict=True) if n and not m]:
        yield Finding(
            "class_never_predicted",
            f"The class {quoted(ignored)} is never predicted, so its precision is missing.",
            "If it is the rarer of two classes, choose a cutoff with roc.",
        )
    if not absent and np.trace(counts) <= true.max():
        yield Finding(
            "no_better_than_majority",
            f"Always predicting '{names[true.argmax()]}' would be right "
            f"{percent(true.max() / true.sum())} of the time, which these predictions do not beat.",
            "If the errors differ in cost, judge by sensitivity and specificity, not by accuracy.",
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Confusion(Judgement):
    """`counts` has a row for each true class and a column for each predicted one.

    `event` is a position in `classes`. Without one, the rates are means over the classes.
    """

    classes: tuple[str, ...]
    event: int | None
    counts: Floats
    cutoff: float | None

    def _cases(self, values: Array) -> Array:
        return values.astype(np.int64) if self.counted else values

    @cached_property
    def _cells(self) -> Floats:
        """The four `_CELLS` of each class against the rest."""
        right, wrong = np.diag(self.counts), self.counts * (1 - np.eye(len(self.classes)))
        others = 1 - np.eye(len(self.classes))
        # A sum, since a difference of fractional weights would leave rounding error for a zero.
        neither = ((others @ self.counts) * others).sum(axis=1)
        return np.array([right, wrong.sum(axis=0), wrong.sum(axis=1), neither])

    @cached_property
    def _class_rates(self) -> dict[str, Floats]:
        tp, fp, fn, _ = self._cells
        rates = {name: share(*parts) for name, parts in rate_parts(*self._cells).items()}
        undefined = np.isnan(rates["sensitivity"] + rates["precision"])
        return {**rates, "f1": np.where(undefined, np.nan, share(2 * tp, 2 * tp + fp + fn))}

    @cached_property
    def _figures(self) -> dict[str, tuple[float, float, float]]:
        """Each figure with its limits."""
        total, right, true = self.counts.sum(), np.trace(self.counts), self.counts.sum(axis=1)
        by_chance = true @ self.counts.sum(axis=0) / total
        estimates = {"kappa": share(right - by_chance, total - by_chance)}
        parts = {"accuracy": (right, total), "error_rate": (self._cells[1].sum(), total)}
        for name, rates in self._class_rates.items():
            estimates[name] = rates[true > 0].mean() if self.event is None else rates[self.event]
        if self.event is not None:
            parts |= rate_parts(*self._cells[:, self.event])
        estimates |= {name: share(*pair) for name, pair in parts.items()}
        figures = {}
        for name in _NAMES:
            exact = name in parts and self.counted
            low, high = exact_limits(*parts[name], self.level) if exact else (math.nan, math.nan)
            figures[name] = (float(estimates[name]), float(low), float(high))
        return figures

    @property
    def _baseline(self) -> tuple[float, float]:
        """The no-information rate, and the one-sided p-value of the accuracy against it."""
        total = float(self.counts.sum())
        rate = float(self.counts.sum(axis=1).max()) / total
        return rate, at_least(np.trace(self.counts), total, rate) if self.counted else math.nan

    def _table(self) -> Columns:
        columns = zip(self.classes, self._cases(self.counts).T, strict=True)
        return {"truth": self.classes, **{f"predicted_{name}": x for name, x in columns}}

    def table(self) -> Frame:
        """The counts: a row for each `truth`, and a `predicted_` column for each class."""
        return as_frame(self._table(), self.library)

    def _by_class(self) -> Columns:
        sizes = self._cases(self.counts.sum(axis=1))
        return {"class": self.classes, "n": sizes, **self._class_rates}

    def by_class(self) -> Frame:
        """The rates of each class against the rest."""
        return as_frame(self._by_class(), self.library)

    def _tidy(self) -> Columns:
        values = np.array(list(self._figures.values())).T
        names = ("estimate", "conf_low", "conf_high")
        return {"term": list(_NAMES), **dict(zip(names, values, strict=True))}

    def glance(self) -> dict[str, Cell]:
        event, (rate, p_value) = self.event, self._baseline
        cells = [None] * 4 if event is None else self._cases(self._cells[:, event]).tolist()
        return {
            **self._about_rows(),
            "n_cases": self._cases(self.counts).sum().item(),
            "n_classes": len(self.classes),
            "event": None if event is None else f"{self.response} = {self.classes[event]}",
            "cutoff": self.cutoff,
            **{name: cell(figure[0]) for name, figure in self._figures.items()},
            "conf_low": cell(self._figures["accuracy"][1]),
            "conf_high": cell(self._figures["accuracy"][2]),
            "no_information_rate": rate,
            "p_value": cell(p_value),
            **dict(zip(_CELLS, cells, strict=True)),
        }

    def _page(self) -> Page:
        headers = {f"predicted_{name}": f"Predicted {name}" for name in self.classes}
        parts: list[Part] = [
            Table("Counts", self._table(), {"truth": f"True {self.response}", **headers})
        ]
        facts = self._row_facts()
        if self.event is None:
            note = "From sensitivity to F1, each is the mean over the classes that occur."
        else:
            name = self.classes[self.event]
            note = f"From sensitivity to F1, {name} is the event."
            facts.append(("Event", f"{self.response} = {name}"))
        if self.cutoff is not None:
            facts.append(("Cut-off", f"the event is predicted above {number(self.cutoff, 6)}"))
        if len(self.classes) > 2:
            headers = {"class": "Class", "n": "Cases", **_NAMES}
            parts.append(Table("Each class against the rest", self._by_class(), headers))
        figures = {**self._tidy(), "term": list(_NAMES.values())}
        note += " The intervals are exact." if self.counted else ""
        parts.append(Table("Figures", figures, self._headers("Estimate"), note, absent="-"))
        rate, p_value = self._baseline
        test = f" (accuracy above it: {p_clause(p_value)})" if self.counted else ""
        facts.append(("No-information rate", number(rate) + test))
        lead = (
            f"{self._titled('The predictions of ' + self.response)}: "
            f"{percent(self._figures['accuracy'][0])} are right, against {percent(rate)} for "
            "always naming the commonest class."
        )
        title = self._titled("Confusion matrix")
        return Page(title, self.subject, [*parts, Facts("", facts)], self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        x, y = (Axis(f"{side} {self.response}", self.classes) for side in ("Predicted", "True"))
        panel = Panel("", x, y, [Heatmap(self.counts, "Cases")])
        caption = "The cases on the diagonal are predicted rightly."
        return [Chart(self._titled("Confusion matrix"), [panel], caption)]
