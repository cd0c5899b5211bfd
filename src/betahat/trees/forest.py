"""Random forests."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from betahat.core.arrays import Floats, sums_by
from betahat.core.charts import Axis, Chart, Line, Panel
from betahat.core.errors import OptionError
from betahat.core.numbers import number, percent
from betahat.core.options import plain_options, require_choice, require_count, require_number
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.columns import Level
from betahat.data.opening import Data, Frame, as_frame
from betahat.formula.holding import hold
from betahat.formula.response import Task
from betahat.formula.specification import PerRow
from betahat.results.supervised import Bagged
from betahat.trees.bags import Bags
from betahat.trees.engine import Grower, Trees, rules_for
from betahat.trees.model import TERMS_SHOWN, TreeModel, as_predictions, by_class, importance_chart
from betahat.trees.training import MANY_LEVELS, Sample, Training

MAX_TREES = 100_000
_CLASSES_SHOWN = 10


@plain_options
def forest(
    formula: str,
    data: Data,
    *,
    trees: int = 500,
    mtry: int | Literal["all"] | None = None,
    max_depth: int | None = None,
    min_split: int | None = None,
    min_leaf: int = 1,
    fraction: float = 1.0,
    many_levels: int = MANY_LEVELS,
    weights: PerRow = None,
    task: Task = None,
    positive: Level | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> "Forest":
    """The average of many deep trees, each on a bootstrap sample (Breiman, 2001).

    The defaults are those of R's `randomForest`. The rows that a tree's sample leaves out give an
    honest error without a test set.

    Args:
        formula: The response and the columns to split, in R's notation.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        trees: The number of trees. More never overfit.
        mtry: The columns that each split draws and tries. By default the square root of their
            number for classes, and a third for numbers. "all" is bagging.
        max_depth: The most splits on the way to a leaf.
        min_split: The fewest draws in a node that is split: R's node size plus 1. By default 2
            for classes and 6 for numbers.
        min_leaf: The fewest different rows in a leaf.
        fraction: The size of each sample, as a share of the rows.
        many_levels: A factor with more levels than this is credited only with what it gains
            beyond chance.
        weights: A column, or a value for each row. It weights the splits, leaves and errors.
        task: "classification" or "regression". By default categories and a response of two
            values are classes.
        positive: Which of two classes is the event. By default the later.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the samples and the columns tried.

    >>> import betahat as bh
    >>> fit = bh.forest("species ~ .", bh.datasets.penguins())
    >>> fit.glance()["oob_error"] < 0.03, fit.importance()["term"][0]
    (True, 'bill_length_mm')
    """
    options = {name: x for name, x in locals().items() if name not in ("formula", "data")}
    require_count("trees", trees, most=MAX_TREES)
    require_number("fraction", fraction, most=1)
    with working("Growing trees"):
        held = hold(
            "forest",
            data,
            sample,
            seed,
            formula=formula,
            more=lambda n, _: trees * _tree_bytes(n * fraction, max_depth, min_leaf),
        )
        weights = held.following("weights", weights)
        training = Training.of(formula, held.source, task, weights, positive, seed, many_levels)
        table, n_classes = training.sample, training.n_classes
        rules = rules_for(
            training,
            max_depth=max_depth,
            min_split=(2 if n_classes else 6) if min_split is None else min_split,
            min_leaf=min_leaf,
            many_levels=many_levels,
            mtry=_tries(mtry, training),
        )
        bags = Bags(table, n_classes > 0, float(fraction), int(seed))
        grown, gains, curve, outputs = bags.grow(Grower.of(table, rules), int(trees))
    seen = np.flatnonzero(~np.isnan(outputs[:, 0]))
    y, w, baseline = table.y[seen], table.w[seen], math.nan
    mix: Floats = np.empty((0, 0))
    if n_classes:
        guesses = outputs[seen, 0] > 0.5 if n_classes == 2 else outputs[seen].argmax(axis=1)
        cells = sums_by(y.astype(np.intp) * n_classes + guesses, w * table.unit, n_classes**2)
        mix = cells.reshape(n_classes, n_classes)
    if seen.size and n_classes:
        baseline = float(1 - mix.sum(axis=1).max() / mix.sum())
    elif seen.size:
        baseline = float(np.average((y - np.average(y, weights=w)) ** 2, weights=w))
    rows = np.full((training.target.frame.source.n_rows, outputs.shape[1]), np.nan)
    rows[table.index] = outputs
    fit = Forest(
        trees=grown,
        mtry=rules.mtry,
        min_split=rules.min_split,
        fraction=bags.fraction,
        seed=bags.seed,
        # For two classes the engine's gain is in variance, which is half of that in Gini impurity.
        gains=gains * table.unit / trees * (2 if n_classes == 2 else 1),
        errors=curve,
        baseline=baseline,
        oob_confusion=mix,
        n_oob=seen.size,
        oob=as_predictions(by_class(rows, n_classes), n_classes),
        **training.fields(forest, (), **options),
    )
    return replace(fit, findings=(*fit.findings, *_findings(fit)))


def _tree_bytes(draws: float, max_depth: int | None, min_leaf: int) -> float:
    """A full tree keeps about 2 bytes a draw for classes and 10 for numbers, twice at the peak."""
    require_count("min_leaf", min_leaf)
    require_count("max_depth", 1 if max_depth is None else max_depth)
    return min(10 * draws / max(1, min_leaf / 4), 64 * 2.0 ** min(max_depth or 64, 64))


def _tries(mtry: int | Literal["all"] | None, training: Training) -> int:
    p = len(training.sample.predictors)
    if mtry is None:
        return math.isqrt(p) if training.n_classes else max(1, p // 3)
    if isinstance(mtry, str) and mtry == "all":
        return p
    require_count("mtry", mtry)
    if int(mtry) > p and not training.target.frame.source.resampled:
        raise OptionError(f"The option mtry is {mtry}, but there are only {p:,} columns. Lower it.")
    return min(int(mtry), p)


def _findings(fit: "Forest") -> Iterator[Finding]:
    if fit.n_oob < 0.99 * fit.n:
        yield Finding(
            "rows_never_left_out",
            f"{fit.n - fit.n_oob:,} of the {fit.n:,} rows were in every tree's sample, so the "
            "out-of-bag figures leave them out.",
            "Grow more trees, lower fraction, or use cross_validate.",
        )
    if fit.errors[-1] >= fit.baseline > 0:
        guess = "the most common class" if fit.classes else "the mean"
        yield Finding(
            "no_better_than_guessing",
            f"Out of bag, the forest does no better than always predicting {guess}.",
            "See with roc whether its probabilities still rank the rows."
            if fit.classes
            else "The columns may say little about the response. Try a larger min_leaf.",
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Forest(TreeModel, Bagged):
    """`errors` is the out-of-bag error after each tree, and `baseline` that of a constant guess.

    `gains` is each column's mean fall in impurity. `shuffles` is filled in for saving.
    """

    trees: Trees
    mtry: int
    min_split: int
    fraction: float
    seed: int
    gains: Floats
    errors: Floats
    baseline: float
    oob_confusion: Floats
    n_oob: int
    shuffles: Floats | None = None

    _plot_kinds: ClassVar[tuple[str, ...]] = ("importance", "error", "effects")

    def require_sound(self) -> None:
        self.trees.require_fit(self.predictors, len(self.classes) if len(self.classes) > 2 else 1)

    @property
    def _size(self) -> int:
        return len(self.trees)

    def _outputs(self, x: Floats) -> Floats:
        return self.trees.totals(x) / len(self.trees)

    def oob_curve(self) -> Frame:
        """The out-of-bag error of the first tree, the first two, and so on."""
        trees = np.arange(1, self._size + 1)
        return as_frame({"trees": trees, "oob_error": self.errors}, self.library)

    @cached_property
    def _shuffles(self) -> Floats:
        """Each term's mean rise in error over the trees, and its standard error."""
        if self.shuffles is not None:
            return self.shuffles
        with working("Shuffling the terms"):
            sample = Sample.of(self.training_rows("Importance"))
            rises = Bags(sample, bool(self.classes), self.fraction, self.seed).shuffled(self.trees)
        rises = rises[~np.isnan(rises[:, 0])]
        found = np.full((2, rises.shape[1]), np.nan)
        if len(rises):
            found[0] = rises.mean(axis=0)
        if len(rises) > 1:
            unit = np.abs(rises).max() or 1
            found[1] = unit * (rises / unit).std(axis=0, ddof=1) / math.sqrt(len(rises))
        return found

    def _portable(self) -> Self:
        return replace(super()._portable(), shuffles=self._shuffles)

    def importance(
        self,
        new: Data | None = None,
        *,
        kind: Literal["permutation", "impurity"] = "permutation",
        repeats: int = 5,
        seed: int = 0,
    ) -> Frame:
        """How much a tree's out-of-bag error rises, on average, when each term is shuffled.

        With `new`, it is the rise in the whole forest's error on those rows. The "impurity" `kind`
        is the mean gain of a term's splits, which favours terms with many different values.
        """
        require_choice("kind", kind, ("permutation", "impurity"))
        if kind == "impurity" and new is not None:
            raise OptionError("Impurity is measured on the training rows. Leave out the new data.")
        if new is not None:
            return super().importance(new, repeats=repeats, seed=seed)
        ranked = self._ranked(self._by_term(self.gains)) if kind == "impurity" else self._tidy()
        return as_frame(ranked, self.library)

    def _tidy(self) -> Columns:
        rises, spreads = self._shuffles
        return self._ranked(rises, std_error=spreads, impurity=self._by_term(self.gains))

    def glance(self) -> dict[str, Cell]:
        error = float(self.errors[-1])
        settings = {"trees": self._size, "mtry": self.mtry, "min_split": self.min_split}
        figures = self._about() | settings | {"oob_error": error}
        if not self.classes:
            explained = 1 - error / self.baseline if self.baseline else math.nan
            figures |= {"oob_rmse": math.sqrt(error), "oob_r_squared": explained}
        return figures

    @property
    def _measure(self) -> str:
        return "error rate" if self.classes else "mean squared error"

    def _confusion_table(self) -> Table:
        mix = self.oob_confusion
        columns: dict[str, Any] = {"truth": self.class_names}
        if len(mix) <= _CLASSES_SHOWN:
            whole = mix if (mix % 1).any() or mix.max() > 2**53 else mix.astype(np.int64)
            columns |= {f"as {name}": x for name, x in zip(self.class_names, whole.T, strict=True)}
        with np.errstate(invalid="ignore"):
            columns["error"] = 1 - mix.diagonal() / mix.sum(axis=1)
        return Table("Out-of-bag predictions", columns, {"truth": "Truth", "error": "Error rate"})

    def _page(self) -> Page:
        figures: Any = self.glance()
        error, p = figures["oob_error"], len(self.predictors)
        if self.classes:
            score = f"{percent(error)}, against {percent(self.baseline)} for the most common class"
        else:
            score = f"RMSE {number(figures['oob_rmse'])} (R² {number(figures['oob_r_squared'], 3)})"
        score = score if self.n_oob else "unknown"
        size = f"{self._size:,}, which try {self.mtry:,} of {p:,} columns at each split"
        facts = [*self._row_facts(), ("Trees", size), ("Out-of-bag error", score)]
        ranked = self._tidy()
        note = f"The rise in a tree's out-of-bag {self._measure} when the term is shuffled."
        if (count := len(ranked["term"])) > TERMS_SHOWN:
            note += f" These are the first {TERMS_SHOWN} of {count:,} terms; tidy has them all."
        shown = {name: ranked[name][:TERMS_SHOWN] for name in ("term", "importance", "std_error")}
        headers = {"term": "", "importance": "Importance", "std_error": "Std. error"}
        parts: list[Part] = [Facts("", facts), *([self._confusion_table()] if self.classes else [])]
        parts.append(Table("Importance", shown, headers, note))
        lead = f"On rows that its trees did not see, the error for {self.response} is {score}."
        if ranked["importance"][0] > 0:  # type: ignore[operator]
            lead += f" It leans most on {ranked['term'][0]}."
        title = "Bagged trees" if self.mtry == p > 1 else "Random forest"
        return Page(f"{title}: {self._task}", self.formula, parts, self.findings, lead)

    def _report(self) -> Page:
        page = super()._report()
        return replace(page, parts=[*page.parts, self._effects_chart()])

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        if kind == "effects":
            return [self._effects_chart()]
        line = Line(np.arange(1.0, self._size + 1), self.errors)
        panel = Panel("Out-of-bag error", Axis("Trees"), Axis(self._measure.capitalize()), [line])
        curve = Chart(
            "Out-of-bag error", [panel], "Once the curve is level, more trees add nothing."
        )
        if kind == "error":
            return [curve]
        caption = (
            "How much worse a tree does on the rows that it did not see when a term is shuffled."
        )
        bars = importance_chart(self._tidy(), f"Rise in {self._measure}", caption)
        return [bars] if kind else [bars, curve]
