"""Gradient boosting, for numbers and for classes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import FitError
from betahat.core.numbers import number, percent
from betahat.core.options import plain_options, require_count, require_number
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Finding, Page
from betahat.data.columns import Level
from betahat.data.opening import Data
from betahat.data.source import scattered
from betahat.formula.holding import hold
from betahat.formula.response import Task
from betahat.formula.specification import PerRow
from betahat.results.result import announced
from betahat.trees.bins import Bins
from betahat.trees.boosted import Boosted, shares
from betahat.trees.descent import Descent, Problem, Watched
from betahat.trees.engine import Trees
from betahat.trees.losses import MEASURES, Loss, loss_for, outputs, steady_penalty, unit_of
from betahat.trees.stopping import MANY_ROWS, Rounds, Stopping, require_pace
from betahat.trees.training import Training

_ROWS_SCORED = 10_000
# Resuming predicts every round so far, so each stage adds half as many again.
_GROWTH = 1.5
_NO_LIMIT = 2**31 - 1


@plain_options
def boost(
    formula: str,
    data: Data,
    *,
    rounds: Rounds = "auto",
    learning_rate: float = 0.1,
    leaves: int | None = None,
    max_depth: int | None = None,
    min_leaf: int | None = None,
    column_share: float | None = None,
    penalty: float | None = None,
    loss: Loss | None = None,
    holdout: float | None = None,
    patience: int = 20,
    weights: PerRow = None,
    task: Task = None,
    positive: Level | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> "GradientBoosting":
    """A sum of small trees, each fitted to what those before it got wrong (Friedman, 2001).

    The trees are grown on binned columns by scikit-learn's HistGradientBoosting, with Newton steps
    in the leaves. R's nearest equivalents are `gbm` and `lightgbm`.

    Args:
        formula: The response and the columns to split, in R's notation.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        rounds: The number of rounds. "auto" chooses it, up to 1,000, on a tenth of a large table
            or by cross-validation on a small one.
        learning_rate: The share of each tree's step that is taken.
        leaves: The most leaves in a tree. By default from 4 to 31, as the rows allow, or no limit
            if `max_depth` is given.
        max_depth: The most splits on the way to a leaf.
        min_leaf: The fewest rows in a leaf. By default 20, or fewer in a small table.
        column_share: The share of the columns that each split draws and tries. By default half
            of them below 10,000 rows, and otherwise all.
        penalty: The ridge penalty on a leaf's value. By default 1, or more where a rare class or
            a skewed count would make the first steps overshoot.
        loss: For numbers, "squared" (the default) fits the mean, "absolute" the median, and
            "poisson" the mean of counts on a log scale. Classes have "log_loss".
        holdout: A share of the rows to hold out, to keep the number of rounds that does best on
            them. `rounds` is then the most.
        patience: Stop after this many rounds without progress on the held-out rows.
        weights: A column, or a value for each row.
        task: "classification" or "regression". By default categories and a response of two
            values are classes.
        positive: Which of two classes is the event. By default the later.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the rows that are held out and the columns tried.

    >>> import betahat as bh
    >>> fit = bh.boost("body_mass_g ~ .", bh.datasets.penguins())
    >>> fit.glance()["held_out_r_squared"] > 0.8
    True
    """
    options = {name: x for name, x in locals().items() if name not in ("formula", "data")}
    require_pace(rounds, learning_rate, holdout, patience)
    with working("Boosting"), np.errstate(over="ignore", invalid="ignore"):
        held = hold("boost", data, sample, seed, formula=formula)
        weights = held.following("weights", weights)
        training = Training.of(formula, held.source, task, weights, positive, seed)
        table, loss = training.sample, loss_for(training, loss)
        settings = _settings(training, loss, options)
        stopping = Stopping.of(training, rounds, holdout, patience, seed)
        problem = Problem(table, Bins.of(table), loss, settings, stopping.most)
        runs = [Descent(problem, part) for part in stopping.parts]
        curve = runs[0].settle(stopping) if len(runs) == 1 else stopping.search(runs, _GROWTH)
        count = stopping.chosen(curve)
        missed = sum(run.held.errors[count] for run in runs) / stopping.weight if runs else math.nan
        if stopping.refit:
            runs.clear()
            runs.append(Descent(replace(problem, most=count)))
            runs[0].extend(count)
        run = runs[0]
        scored = Watched(problem, run.rows[scattered(run.rows.size, _ROWS_SCORED)])
        scored.start(run.baseline)
        scored.follow(grown := run.trees())
    model = [_first(count, *each) for each in zip(grown, run.baseline, strict=True)]
    findings = (
        *_divergence(model, scored.losses[0], scored.losses[count]),
        *stopping.findings(curve, count),
    )
    fit = GradientBoosting(
        trees=Trees.joined(model),
        rounds=count,
        learning_rate=float(learning_rate),
        loss=loss,
        leaves=settings["max_leaf_nodes"],
        max_depth=settings["max_depth"],
        min_leaf=settings["min_samples_leaf"],
        penalty=settings["l2_regularization"],
        gains=shares(run.gains(count)),
        training_curve=np.array(scored.losses) / scored.w.sum(),
        training_n=scored.y.size,
        training_score=scored.errors[count] / float(scored.w.sum()),
        held_out_curve=curve,
        held_out_score=missed,
        n_held_out=stopping.n_held,
        folds=len(stopping.parts),
        refitted=stopping.refit,
        **training.fields(boost, findings, **options),
    )
    return announced(fit)


def _settings(training: Training, loss: Loss, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options under scikit-learn's names, checked, with the defaults that suit the table."""
    for name, least in (("leaves", 2), ("max_depth", 1), ("min_leaf", 1)):
        require_count(name, least if given[name] is None else given[name], least)
    y, w, rate = training.sample.y, training.sample.w, float(given["learning_rate"])
    share, penalty = given["column_share"], given["penalty"]
    if share is None:
        share = 0.5 if y.size < MANY_ROWS else 1.0
    require_number("column_share", share, most=1)
    if penalty is None:
        penalty = steady_penalty(loss, y / unit_of(loss, y), w / w.mean(), rate)
    require_number("penalty", penalty, zero=True)
    usual = None if given["max_depth"] else np.clip(math.isqrt(y.size) // 3, 4, 31)
    limits = {
        "max_leaf_nodes": given["leaves"] or usual,
        "max_depth": given["max_depth"],
        "min_samples_leaf": given["min_leaf"] or np.clip(math.isqrt(y.size) // 3, 1, 20),
    }
    return {
        **{name: x and min(int(x), _NO_LIMIT) for name, x in limits.items()},
        "learning_rate": rate,
        "l2_regularization": float(penalty),
        "max_features": float(share),
        "random_state": int(given["seed"]) % 2**32,
    }


def _first(rounds: int, trees: Trees, baseline: float) -> Trees:
    """The first rounds of some trees, whose first leaves are changed to include the baseline."""
    nodes = trees.part(0, 1).nodes
    nodes["value"][nodes["child"] == 0] += baseline
    return trees.part(0, rounds)


def _divergence(model: Sequence[Trees], start: float, end: float) -> Iterator[Finding]:
    message = "The steps overshot, and the loss on the training rows grew instead of falling."
    remedy = "Lower learning_rate, or raise penalty."
    if not all(np.isfinite(x.nodes["value"][x.nodes["child"] == 0]).all() for x in model):
        raise FitError(f"{message} {remedy}")
    if end > 10 * start > 0:
        yield Finding("diverged", message, remedy, "invalid")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GradientBoosting(Boosted):
    """With more than two classes, `trees` has all the rounds of one class, then of the next.

    The scores are error rates or mean squared errors. `training_n` rows measure the training ones.
    """

    loss: Loss
    leaves: int | None
    max_depth: int | None
    min_leaf: int
    penalty: float
    training_n: int
    training_score: float
    held_out_score: float

    _plot_kinds: ClassVar[tuple[str, ...]] = ("error", "importance", "effects")

    def require_sound(self) -> None:
        self.trees.require_fit(self.predictors, 1)
        self._require_figures()
        width = len(self.classes) if len(self.classes) > 2 else 1
        if len(self.trees) != width * self.rounds or (self.loss == "log_loss") != bool(
            self.classes
        ):
            raise ValueError("The rounds do not match the trees.")

    @cached_property
    def _model(self) -> list[Trees]:
        starts = range(0, len(self.trees), self.rounds)
        return [self.trees.part(start, start + self.rounds) for start in starts]

    def _outputs(self, x: Floats) -> Floats:
        return outputs(self.loss, np.hstack([trees.totals(x) for trees in self._model]))

    @property
    def _measure(self) -> str:
        return MEASURES[self.loss]

    def _tidy(self) -> Columns:
        return self._importance()

    def glance(self) -> dict[str, Cell]:
        figures = self._about() | {"loss": self.loss, "leaves": self.leaves}
        figures |= {"max_depth": self.max_depth, "min_leaf": self.min_leaf, "penalty": self.penalty}
        figures["training_n"] = self.training_n
        sets = [("training", self.training_curve, self.training_score)]
        sets += [("held_out", self.held_out_curve, self.held_out_score)] * bool(self.folds)
        for name, curve, score in sets:
            figures[f"{name}_loss"] = float(curve[self.rounds])
            if self.classes:
                figures[f"{name}_error"] = score
            else:
                figures[f"{name}_rmse"] = math.sqrt(score)
            if self.loss == "squared":
                figures[f"{name}_r_squared"] = float(1 - score / curve[0]) if curve[0] else math.nan
        return figures

    def _in_words(self, name: str, curve: Floats) -> str:
        figures: Any = self.glance()
        if self.loss == "squared":
            explained = number(figures[f"{name}_r_squared"], 3)
            return f"RMSE {number(figures[f'{name}_rmse'])} (R² {explained})"
        loss = f"{self._measure} {number(curve[self.rounds])}, against {number(curve[0])} at first"
        if self.classes:
            return f"{percent(figures[f'{name}_error'])} ({loss})"
        return f"RMSE {number(figures[f'{name}_rmse'])} ({loss})"

    def _page(self) -> Page:
        limits = [f"{self.leaves:,} leaves"] if self.leaves else []
        limits += [f"depth {self.max_depth:,}"] if self.max_depth else []
        size = f"at most {' and '.join(limits)}, with {self.min_leaf:,} or more rows in a leaf"
        size += "; one for each class in a round" * (len(self.classes) > 2)
        trained = self._in_words("training", self.training_curve)
        if self.training_n < (self.n if self.refitted else self.n - self.n_held_out):
            trained += f" on {self.training_n:,} of the rows"
        held = self._in_words("held_out", self.held_out_curve) if self.folds else None
        return self._summary(f"Gradient boosting: {self._task}", size, trained, held)
