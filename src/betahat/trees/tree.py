"""One classification or regression tree, pruned by cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from betahat.core.arrays import Floats, Ints, sums_by
from betahat.core.charts import Chart
from betahat.core.errors import FitError, OptionError
from betahat.core.options import plain_options, require_choice, require_count, require_number
from betahat.core.progress import working
from betahat.core.threads import in_turn
from betahat.core.values import Cell, Columns, Finding, Page
from betahat.data.columns import Level
from betahat.data.opening import Data, Frame, as_frame
from betahat.formula.holding import hold
from betahat.formula.response import Task
from betahat.formula.specification import PerRow
from betahat.results.result import call_text
from betahat.results.supervised import Procedure
from betahat.trees import tree_display
from betahat.trees.conditions import Condition
from betahat.trees.engine import Grower, Trees, batches, rules_for
from betahat.trees.model import TreeModel, importance_chart
from betahat.trees.outline import Entry, outline
from betahat.trees.pruning import ROUNDING, Grown, held_out_errors, pruned, steps_of
from betahat.trees.summaries import Nodes, Shape
from betahat.trees.training import MANY_LEVELS, Training

_USUAL_CP = 0.01
_CHOICES = ("cp_limit", "no_splits")


@plain_options
def tree(
    formula: str,
    data: Data,
    *,
    prune: bool | Literal["one_se", "min"] = True,
    cp: float | None = None,
    folds: int = 10,
    max_depth: int | None = 30,
    min_split: int | None = None,
    min_leaf: int | None = None,
    criterion: Literal["gini", "entropy", "variance"] | None = None,
    many_levels: int = MANY_LEVELS,
    weights: PerRow = None,
    task: Task = None,
    positive: Level | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> "DecisionTree":
    """A tree of yes-or-no questions (Breiman, Friedman, Olshen and Stone, 1984), as R's `rpart`.

    Each split is the best one there is, a factor splits into any two sets of levels, and rows with
    missing predictors are kept.

    Args:
        formula: The response and the columns to split, in R's notation.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        prune: Keep the smallest tree whose cross-validated error is within one standard error of
            the lowest (True or "one_se"), or the one with the lowest ("min"). False keeps it all.
        cp: A split must lower the error by this share of the root's. By default 0.01, or 0
            without pruning.
        folds: The folds of the cross-validation.
        max_depth: The most splits on the way to a leaf.
        min_split: The fewest rows in a node that is split. By default 20, or 3 times `min_leaf`.
        min_leaf: The fewest rows in a leaf. By default a third of `min_split`.
        criterion: What splits reduce. By default "gini" for classes and "variance" for numbers.
        many_levels: A factor with more levels than this is credited only with what it gains
            beyond chance.
        weights: A column, or a value for each row.
        task: "classification" or "regression". By default categories and a response of two
            values are classes.
        positive: Which of two classes is the event. By default the later.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the folds.

    >>> import betahat as bh
    >>> fit = bh.tree("species ~ .", bh.datasets.penguins(), max_depth=1)
    >>> fit.rules()["rule"].to_list()
    ['flipper_length_mm < 206.5 or missing', 'flipper_length_mm ≥ 206.5']
    """
    options = {name: x for name, x in locals().items() if name not in ("formula", "data")}
    if not isinstance(prune, bool):
        require_choice("prune", prune, ("one_se", "min", True, False))
    least = _USUAL_CP * bool(prune) if cp is None else cp
    require_number("cp", least, zero=True)
    require_count("folds", folds, 2)
    require_count("min_leaf", 1 if min_leaf is None else min_leaf)
    min_split = (3 * min_leaf if min_leaf else 20) if min_split is None else min_split
    require_count("min_split", min_split)
    with working("Growing the tree"):
        held = hold("tree", data, sample, seed, formula=formula)
        weights = held.following("weights", weights)
        training = Training.of(formula, held.source, task, weights, positive, seed, many_levels)
        table, n_classes = training.sample, training.n_classes
        allowed = ("gini", "entropy") if n_classes else ("variance",)
        require_choice("criterion", criterion, (None, *allowed))
        lone = Shape(np.array([-1]), np.array([-1]), [])
        root = Nodes.of(lone, np.zeros(table.y.size, np.intp), table.y, table.w, n_classes)
        if (rate := float(root.risks[0] / root.weights[0])) <= 1e-12 * bool(n_classes):
            raise FitError(
                "The weights leave the response all but constant. Make them less unequal."
            )
        rules = rules_for(
            training,
            max_depth=max_depth,
            min_split=min_split,
            min_leaf=min_leaf or max(1, (min_split + 1) // 3),
            many_levels=many_levels,
            entropy=criterion == "entropy",
            least_risk=least * rate,
        )
        grower, n = Grower.of(table, rules), table.y.size
        count = min(folds, n) if prune else 0
        parts = _dealt(n, count or 1, seed)

        def grow(left_out: range) -> Grown | Floats:
            inside = parts != np.array(left_out)[:, None]
            grown = Grown.of(grower, table, inside, n_classes)
            return grown if left_out.start < 0 else grown.trials(table, inside, n_classes > 0, rate)

        jobs = [range(-1, 0), *batches(count, n)]
        grown, *trials = in_turn(grow, jobs, table.x.size * count, grower.stop)
    assert isinstance(grown, Grown)
    costs = grown.costs / rate
    standing, steps = costs > least + ROUNDING, steps_of(costs, least)
    if cp is None and not prune and (standing != (grown.shape.left >= 0)).any():
        # A split that changes no predicted class still changes the probabilities.
        costs, standing, steps = costs * standing, grown.shape.left >= 0, np.append(steps, 0)
    whole, kept = pruned(grown.trees, grown.shape, standing)
    errors: Floats = np.empty(0)
    spreads = errors
    chosen = steps.size - 1
    if prune:
        errors, spreads = held_out_errors(np.hstack(trials), steps, table.w)  # type: ignore[arg-type]
        chosen = int(errors.argmin())
        if prune != "min":
            chosen = int(np.argmax(errors <= errors[chosen] + spreads[chosen]))
    nodes = grown.nodes[kept]
    fit = DecisionTree(
        whole=whole,
        nodes=replace(nodes, weights=nodes.weights * table.unit, risks=nodes.risks * table.unit),
        costs=np.where(whole.nodes["child"] > 0, costs[kept], 0),
        steps=steps,
        cv_errors=errors,
        cv_std_errors=spreads,
        step=chosen,
        folds=count,
        criterion=criterion or allowed[0],
        **training.fields(tree, (), **options),
    )
    return replace(fit, findings=(*fit.findings, *_findings(fit, min_split)))


def _dealt(n: int, folds: int, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(n) % folds


def _findings(fit: "DecisionTree", min_split: int) -> Iterator[Finding]:
    errors, last = fit.cv_errors, fit.steps.size - 1
    if fit.n < min_split:
        yield Finding(
            "no_splits",
            f"The tree has no split, because a node needs {min_split:,} rows to be split and there "
            f"are {fit.n:,}.",
            "Lower min_split, or gather more rows.",
        )
    elif not fit.step:
        yield Finding(
            "no_splits",
            "The tree has no split, because none "
            + ("helped on held-out rows." if last else "lowered the error enough."),
            "Only a split that changes the likeliest class counts. For a rare class, weight its "
            "rows more, or do not prune."
            if fit.classes and fit.nodes.means[0].max() > 0.75
            else "The columns may say little about the response. A forest can find more.",
        )
    elif fit.step == last and errors.size and fit.steps[-1] and fit.n >= 50 * min_split:
        yield Finding(
            "cp_limit",
            f"The held-out error was still falling when cp = {fit.steps[-1]:g} stopped the growth.",
            "For a larger tree that may predict better, lower cp, even to 0.",
            "note",
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DecisionTree(TreeModel):
    """`whole` is the tree before pruning, with `nodes` and `costs` for each of its nodes.

    `steps` has the complexity of each pruned tree, from the root alone up, and `step` is the one
    in use. Errors and complexities are shares of the root's risk.
    """

    whole: Trees
    nodes: Nodes
    costs: Floats
    steps: Floats
    cv_errors: Floats
    cv_std_errors: Floats
    step: int
    folds: int
    criterion: str

    _plot_kinds: ClassVar[tuple[str, ...]] = ("tree", "cp", "importance", "effects")
    _size: ClassVar[int] = 1

    def require_sound(self) -> None:
        self.whole.require_fit(self.predictors, 1)

    @cached_property
    def in_use(self) -> tuple[Trees, Nodes, Floats]:
        """The pruned tree, with the summaries and the complexities of its nodes."""
        shape, least = Shape.of(self.whole), self.steps[self.step - 1] if self.step else np.inf
        trees, kept = pruned(self.whole, shape, (self.costs >= least) & (shape.left >= 0))
        return trees, self.nodes[kept], self.costs[kept]

    def outline(self, most_leaves: int | None = None) -> list[Entry]:
        always = [*map(Condition.always, self.predictors, self.gaps)]
        return outline(self.in_use[0], always, self.in_use[2], most_leaves)

    def _outputs(self, x: Floats) -> Floats:
        trees, nodes, _ = self.in_use
        return np.asarray(nodes.means.take(trees.leaves(x)[0], axis=0))

    @cached_property
    def cp_columns(self) -> Columns:
        shape = Shape.of(self.whole)
        splits = np.flatnonzero(shape.left >= 0)
        costs = np.sort(self.costs[splits])[::-1]
        counts = np.append(0, np.searchsorted(-costs, -self.steps[:-1], side="right"))
        # A group's complexity is the mean of its drops, so the complexities add up to the drop.
        errors = np.maximum(1 - np.append(0, costs.cumsum())[counts], 0)
        held_out = {"cv_error": self.cv_errors, "cv_std_error": self.cv_std_errors}
        columns = {"cp": self.steps, "splits": counts, "error": errors}
        return columns | held_out if self.folds else columns

    def cp_table(self) -> Frame:
        """Each tree that pruning can give, with its errors as shares of the root's."""
        return as_frame(self.cp_columns, self.library)

    def rules(self) -> Frame:
        """A row for each leaf, with all that must hold to reach it and what it predicts."""
        return as_frame(tree_display.rule_columns(self, self.outline()), self.library)

    def prune(self, *, cp: float | None = None, leaves: int | None = None) -> "DecisionTree":
        """Another tree of the `cp_table`: that of a complexity, or the largest with `leaves`."""
        if (cp is None) == (leaves is None):
            raise OptionError("prune needs either the option cp or the option leaves.")
        if cp is None:
            require_count("leaves", leaves)
            step = np.searchsorted(np.asarray(self.cp_columns["splits"]), leaves or 1) - 1
        else:
            require_number("cp", cp, zero=True)
            step = np.count_nonzero(self.steps[:-1] > cp + ROUNDING)
        options = {"cp": cp} if leaves is None else {"leaves": leaves}
        written = call_text("prune", **options).removeprefix("bh")
        return replace(
            self,
            step=int(step),
            curves=None,
            findings=tuple(x for x in self.findings if x.code not in _CHOICES),
            call=self.call + written,
            procedure=self.procedure and Procedure(DecisionTree.prune, self.procedure, options),
        )

    def _impurity(self) -> Columns:
        trees, nodes, _ = self.in_use
        gains = nodes.gains(Shape.of(trees), self.criterion == "entropy")
        return self._ranked(self._by_term(sums_by(trees.nodes["column"], gains, len(self.gaps))))

    def importance(self, new: Data | None = None, *, repeats: int = 5, seed: int = 0) -> Frame:
        """How much each term's splits lower the impurity.

        With `new`, it is the rise in the error on those rows when the term is shuffled.
        """
        if new is None:
            return as_frame(self._impurity(), self.library)
        return super().importance(new, repeats=repeats, seed=seed)

    def glance(self) -> dict[str, Cell]:
        trees, nodes, _ = self.in_use
        shape = Shape.of(trees)
        risk, weight = float(nodes.risks[shape.left < 0].sum()), float(nodes.weights[0])
        figures = self._about()
        figures |= {
            "leaves": (shape.left.size + 1) // 2,
            "depth": len(shape.layers),
            "cp": float(self.steps[self.step]),
            "criterion": self.criterion,
            "deviance": risk,
            "training_error": risk / weight,
        }
        if self.folds:
            figures["cv_error"] = float(self.cv_errors[self.step] * nodes.risks[0] / weight)
        return figures

    def _tidy(self) -> Columns:
        return tree_display.node_columns(self, self.outline())

    def _page(self) -> Page:
        return tree_display.page(self, self._row_facts())

    def _report(self) -> Page:
        page = super()._report()
        pruning = [tree_display.cp_chart(self)] if self.folds else []
        return replace(page, parts=[*page.parts, *tree_display.rule_tables(self), *pruning])

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        if kind == "effects":
            return [self._effects_chart()]
        if kind == "importance":
            caption = "The fall in impurity from each term's splits, on the training rows."
            return [importance_chart(self._impurity(), "Fall in impurity", caption)]
        return [tree_display.cp_chart(self) if kind == "cp" else tree_display.drawing(self)]
