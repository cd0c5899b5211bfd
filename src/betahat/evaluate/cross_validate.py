"""Cross-validation of any model, and the tuning of its options."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np

from betahat.core.charts import Axis, Chart, Intervals, Layer, Panel, Points
from betahat.core.errors import FitError, OptionError
from betahat.core.numbers import number, row_count
from betahat.core.options import plain_options
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.opening import Frame, frame_beside
from betahat.data.source import Source
from betahat.evaluate.plan import Options, Plan, Trial
from betahat.evaluate.scores import HEADINGS, IN_A_SENTENCE, FoldScores, best_of
from betahat.formula.holding import require_room_for
from betahat.results.refitting import procedure_of, quietly
from betahat.results.result import NOT_SAVED, Result, call_text
from betahat.results.supervised import Procedure, Supervised

MAX_CANDIDATES = 1_000
_TUNED = Finding(
    "tuned_on_folds",
    "The best options were chosen on these same folds, so their figures are a little optimistic.",
    "Test the chosen model on other rows, or cross-validate `best`, which tunes again in each "
    "fold.",
    "note",
)


@plain_options
def cross_validate(
    fit: Supervised,
    *,
    folds: int = 10,
    repeats: int = 1,
    strata: str | bool | None = None,
    groups: str | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    metric: str | None = None,
    seed: int = 0,
) -> "CrossValidation":
    """Estimate how well a model predicts rows that it has not seen.

    The whole procedure is repeated in each fold: levels, scaling, knots, stepwise selection and
    tuning are all learnt again from that fold's training rows. Standard errors are those of
    Nadeau and Bengio (2003). In R this is `caret::train` with `method = "repeatedcv"`.

    Args:
        fit: Any model of classes or numbers.
        folds: As many folds as rows is leave-one-out.
        repeats: How many times to deal the folds afresh.
        strata: A column to balance over the folds. By default the classes, if there are any. True
            balances a numeric response too, and False nothing.
        groups: A column, such as a patient's id, whose rows must stay in one fold.
        grid: Values to try for some of the model's options, such as {"k": [1, 5, 25]}. Every
            combination is run on the same folds, and `best` is the winner fitted to all the rows.
        metric: What to tune for. By default "accuracy" or "rmse".
        seed: Another seed gives other folds.

    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm", bh.datasets.penguins())
    >>> round(bh.cross_validate(fit, folds=342).glance()["rmse"], 1)
    395.3
    """
    procedure, options = (
        procedure_of(fit, "cross_validate"),
        Options(folds, repeats, strata, groups, seed),
    )
    lists = _lists(grid)
    settings = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    candidates = [procedure.changed(setting) for setting in settings]
    with working("Cross-validating"):
        require_room_to_fold(fit)
        plan = Plan.of(fit, options)
        chosen = plan.chosen_metric(metric)
        labels = [", ".join(f"{name}={x!r}" for name, x in setting.items()) for setting in settings]
        trials = [_trial(plan, *pair) for pair in zip(candidates, labels, strict=True)]
        winner = best_of([trial.scores for trial in trials], chosen)[0]
        call = call_text("cross_validate", fit, **options.given, grid=lists or None, metric=metric)
        best = fit
        if lists:
            tuning = {"settings": vars(options) | {"grid": lists, "metric": metric}}
            best = candidates[winner].run(fit.training_rows("cross_validate").source)
            best = replace(
                best, procedure=Procedure(_tuned, procedure, tuning), call=f"{call}.best"
            )
    return CrossValidation(
        formula=procedure.formula,
        model=procedure.name,
        labels=tuple(labels),
        scores=tuple(trial.scores for trial in trials),
        metric=chosen,
        winner=winner,
        n=int(plan.rows.size),
        n_dropped=fit.training_rows("cross_validate").survey.n_dropped,
        scheme=scheme(plan),
        kept=(plan, trials[winner], best),
        findings=(*plan.findings, *trials[winner].findings, *([_TUNED] * (len(trials) > 1))),
        library=fit.library,
        call=call,
    )


def require_room_to_fold(fit: Supervised) -> None:
    frame = fit.training_rows("Cross-validation")
    require_room_for("cross_validate", frame.source, len(frame.design.variables))


def _lists(grid: Mapping[str, Iterable[Any]] | None) -> dict[str, list[Any]]:
    if grid is None:
        return {}
    usable = isinstance(grid, Mapping) and all(
        isinstance(values, Iterable) and not isinstance(values, str) for values in grid.values()
    )
    lists = {name: list(values) for name, values in grid.items()} if usable else {}
    if not lists or not 0 < prod(map(len, lists.values())) <= MAX_CANDIDATES:
        raise OptionError(
            "The option grid must give a list of values for each option to tune, such as "
            f'{{"k": [1, 5, 25]}}, with at most {MAX_CANDIDATES:,} combinations.'
        )
    return {
        name: [x.item() if isinstance(x, np.generic) else x for x in values]
        for name, values in lists.items()
    }


def _trial(plan: Plan, procedure: Procedure, label: str) -> Trial:
    try:
        return plan.run(procedure, label or "Cross-validating")
    except FitError as error:
        if not label:
            raise
        raise FitError(f"With {label}: {error}") from error


def _tuned(fit: Supervised, *, settings: Mapping[str, Any]) -> Supervised:
    with quietly():
        best: Supervised = cross_validate(fit, **settings).best
    return best


def scheme(plan: Plan) -> tuple[tuple[str, str], ...]:
    """How the folds were made, as facts to print."""
    options, dropped = plan.options, plan.fit.training_rows("Cross-validation").survey.n_dropped
    strata = options.strata
    if strata is True or (strata is None and plan.fit.classes):
        strata = plan.fit.response
    facts = {
        "Rows": row_count(plan.rows.size, dropped),
        "Folds": f"{options.folds:,}",
        "Repeats": options.repeats > 1 and f"{options.repeats:,}",
        "Balanced by": strata,
        "Kept together": options.groups,
    }
    return tuple((label, str(text)) for label, text in facts.items() if text)


def score_chart(
    title: str, labels: Sequence[str], scores: Sequence[FoldScores], metric: str
) -> Panel:
    """One metric of several models, with each fold's value behind its interval."""
    at, places = scores[0].metrics.index(metric), np.arange(len(scores), dtype=float)
    estimates = np.array([x[metric] for x in scores])
    low, high = np.array([x.possible_limits() for x in scores])[:, :, at].T
    folds = np.array([x.deviations[at] + x[metric] for x in scores])
    layers: list[Layer] = [Intervals(places, estimates, low, high, "Estimate", horizontal=True)]
    if folds.shape[1] <= 50:
        layers.append(Points(folds.ravel(), places.repeat(folds.shape[1]) + 0.2, "Folds"))
    return Panel(title, Axis(HEADINGS[metric]), Axis(categories=labels), layers)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CrossValidation(Result):
    """`labels` and `scores` have an entry for each combination of options that was tried."""

    formula: str
    model: str
    labels: tuple[str, ...]
    scores: tuple[FoldScores, ...]
    metric: str
    winner: int
    n: int
    n_dropped: int
    scheme: tuple[tuple[str, str], ...]
    kept: tuple[Plan, Trial, Supervised] | None = field(default=None, metadata=NOT_SAVED)

    def _kept(self, what: str) -> tuple[Plan, Trial, Supervised]:
        if self.kept is None:
            raise FitError(f"A saved cross-validation leaves out {what}. Run it again.")
        return self.kept

    def _source(self) -> Source | None:
        return self.kept[2]._source() if self.kept else None

    @property
    def best(self) -> Any:
        """The model with the best options, fitted to all the rows."""
        return self._kept("the model")[2]

    def augment(self) -> Frame:
        """The data with each row's fold and its held-out prediction, from the first repeat."""
        plan, trial, _ = self._kept("the rows")
        fit, found = plan.fit, trial.first
        source = fit.training_rows("augment").source

        def spread(values: Any, blank: Any = np.nan) -> Any:
            whole = np.full(source.n_rows, blank, dtype=np.result_type(values, blank))
            whole[plan.rows] = values
            return whole

        columns = {
            "fold": np.array([*range(1, plan.options.folds + 1), None])[spread(plan.parts[0], -1)]
        }
        if found.chances is None:
            return frame_beside(source, columns | {"estimate": spread(found.values)})
        columns["predicted"] = np.array([*fit.classes, None], dtype=object)[
            spread(found.values, -1)
        ]
        for name, chances in zip(fit.class_names, found.chances, strict=True):
            columns[f"probability_{name}"] = spread(chances)
        return frame_beside(source, columns)

    def glance(self) -> dict[str, Cell]:
        best = self.scores[self.winner]
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "folds": best.folds,
            "repeats": best.deviations.shape[1] // best.folds,
            **({"options": self.labels[self.winner]} if self.labels[0] else {}),
            **{metric: best[metric] for metric in best.metrics},
        }

    def _tidy(self) -> Columns:
        metrics = self.scores[0].metrics
        limits = np.hstack([scores.possible_limits() for scores in self.scores])
        return {
            "term": list(metrics) * len(self.scores),
            "estimate": np.concatenate([scores.estimates for scores in self.scores]),
            "std_error": np.concatenate([scores.std_errors for scores in self.scores]),
            "conf_low": limits[0],
            "conf_high": limits[1],
            "options": [label for label in self.labels for _ in metrics],
        }

    def _page(self) -> Page:
        best, count = self.scores[self.winner], len(self.scores[0].metrics)
        own = slice(self.winner * count, (self.winner + 1) * count)
        columns = {name: x[own] for name, x in self._tidy().items() if name != "options"}
        columns["term"] = [HEADINGS[metric] for metric in best.metrics]
        headers = {"term": "", "estimate": "Estimate", "std_error": "Std. error"}
        headers |= {"conf_low": "2.5%", "conf_high": "97.5%"}
        parts: list[Part] = [Facts("", self.scheme), Table("On held-out rows", columns, headers)]
        figure = f"{IN_A_SENTENCE[self.metric]} on held-out rows is {number(best[self.metric], 3)}"
        lead = f"The {figure}."
        if label := self.labels[self.winner]:
            tried = {metric: [x[metric] for x in self.scores] for metric in best.metrics}
            parts.insert(1, Table("Options tried", {"": list(self.labels), **tried}, HEADINGS))
            parts.insert(2, Facts("", [(f"Best by {HEADINGS[self.metric]}", label)]))
            lead = f"With the best options, {label}, the {figure}."
        return Page(f"Cross-validation of {self.model}", self.formula, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        shown = sorted(best_of(self.scores, self.metric)[:30])
        labels, scores = (
            [self.labels[i] or self.model for i in shown],
            [self.scores[i] for i in shown],
        )
        panels = [score_chart(HEADINGS[x], labels, scores, x) for x in scores[0].metrics]
        return [
            Chart(
                "Held-out figures", panels, "Estimates with 95% intervals, and each fold's value."
            )
        ]
