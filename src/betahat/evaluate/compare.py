"""Several models on the same folds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from betahat.core.charts import Axis, Chart, Intervals, Layer, Panel, Rule
from betahat.core.errors import BetahatError, FitError, OptionError, listed
from betahat.core.numbers import number
from betahat.core.options import plain_options, require_choice
from betahat.core.progress import report_stage, working
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.opening import open_source
from betahat.data.source import Source
from betahat.evaluate.cross_validate import require_room_to_fold, scheme, score_chart
from betahat.evaluate.plan import Options, Plan, Trial
from betahat.evaluate.scores import HEADINGS, IN_A_SENTENCE, FoldScores, best_of
from betahat.formula.holding import require_room_for
from betahat.formula.response import target_of
from betahat.formula.specification import specify
from betahat.numeric import tails
from betahat.results.fingerprints import fingerprints
from betahat.results.refitting import numbered, procedure_of, quietly
from betahat.results.result import NOT_SAVED, Result, call_text
from betahat.results.supervised import Supervised

_CHOSEN = Finding(
    "best_of_several",
    "The best model was chosen on these same folds, so its figures are a little optimistic.",
    "Test it on rows that had no part in the choice.",
    "note",
)
_UNWEIGHTED = Finding(
    "different_weights",
    "The models were fitted with different weights, so they are all judged with none.",
    "If some rows matter more than others, give every model the same weights.",
    "note",
)


@plain_options
def compare(
    *fits: Any,
    methods: Sequence[str] | None = None,
    folds: int = 10,
    repeats: int = 1,
    strata: str | bool | None = None,
    groups: str | None = None,
    metric: str | None = None,
    seed: int = 0,
) -> "ModelComparison":
    """Cross-validate several models on the same folds, and say which differences are beyond chance.

    Each model is set against the best by the corrected resampled t test (Nadeau and Bengio, 2003).
    In R this is `caret::resamples` and its `diff`. The other options are those of `cross_validate`.

    Args:
        fits: Models of the same response and rows, or a dict of them by name. Or else a formula
            and the data, to try every method that suits the response.
        methods: With a formula, the methods to try.
        metric: What to rank by. By default "accuracy" or "rmse".

    >>> import betahat as bh
    >>> penguins = bh.datasets.penguins().drop_nulls()
    >>> fits = [bh.lm(f"body_mass_g ~ {terms}", penguins) for terms in ("sex", "sex + species")]
    >>> bh.compare(*fits).best.formula
    'body_mass_g ~ sex + species'
    """
    options, automatic = (
        Options(folds, repeats, strata, groups, seed),
        bool(fits) and isinstance(fits[0], str),
    )
    with working("Comparing models"):
        if automatic:
            models, findings, arguments = _tried(fits, methods)
        else:
            models, findings, arguments = _named(fits, methods), [], fits
        for model in models.values():
            require_room_to_fold(model)
        # Trees can use rows with gaps, but all must be judged on the rows that every method can.
        first = min(models.values(), key=lambda x: x.training_rows("compare").survey.n * automatic)
        plan = Plan.of(first, options)
        chosen = plan.chosen_metric(metric)
        alike = {name: replace(plan, fit=model) for name, model in models.items()}
        plans = alike if automatic else dict(_shared(plan, models))
        if any(not np.array_equal(x.weights, plan.weights) for x in plans.values()):
            plans = {name: replace(x, weights=np.ones(x.rows.size)) for name, x in plans.items()}
            plan = plans[next(iter(models))]
            findings.append(_UNWEIGHTED)
        trials: dict[str, Trial] = {}
        failures: list[FitError] = []
        for name, model in models.items():
            try:
                trials[name] = plans[name].run(procedure_of(model, "compare"), name)
            except FitError as error:
                if not automatic:
                    raise FitError(f"With {name}: {error}") from error
                findings.append(_skipped(name, error))
                failures.append(error)
    if not trials:
        raise failures[0]
    names = list(trials)
    names = [names[i] for i in best_of([trial.scores for trial in trials.values()], chosen)]
    for name, trial in trials.items():
        known = {finding.message for finding in findings}
        own = (
            x if x.code.startswith("unseen") else replace(x, message=f"{name}: {x.message}")
            for x in trial.findings
        )
        findings += (finding for finding in own if finding.message not in known)
    given = {"methods": methods and list(methods), **options.given, "metric": metric}
    return ModelComparison(
        response=plan.fit.response,
        names=tuple(names),
        formulas=tuple(procedure_of(models[name], "compare").formula for name in names),
        scores=tuple(trials[name].scores for name in names),
        metric=chosen,
        baseline=_baseline(plan, next(iter(trials.values()))),
        n=int(plan.rows.size),
        n_dropped=plan.fit.training_rows("compare").survey.n_dropped,
        scheme=scheme(plan),
        fitted={name: models[name] for name in names},
        findings=(
            *(
                x
                for x in plan.findings
                if x.code != "weighted_folds" or _UNWEIGHTED not in findings
            ),
            *findings,
            *([_CHOSEN] * (len(names) > 1)),
        ),
        library=plan.fit.library,
        call=call_text("compare", *arguments, **given),
    )


def _skipped(name: str, reason: object) -> Finding:
    return Finding(
        "method_skipped", f"{name} was left out. {reason}", "The others are unaffected.", "note"
    )


def _tried(
    arguments: Sequence[Any], methods: Sequence[str] | None
) -> tuple[dict[str, Supervised], list[Finding], Sequence[Any]]:
    from betahat.evaluate.methods import suited_to

    if len(arguments) != 2:
        raise OptionError('With a formula, compare needs the data too: compare("y ~ .", data).')
    table = open_source(arguments[1])
    require_room_for("cross_validate", table, len(specify(arguments[0], table).predictors))
    target = target_of(arguments[0], table, None)
    suited, source, n = suited_to(len(target.classes)), target.frame.source, target.frame.survey.n
    models, findings, errors = {}, list(target.findings), []
    for name in suited if methods is None else [methods] if isinstance(methods, str) else methods:
        require_choice("methods", name, suited)
        if methods is None and n > suited[name].most_rows:
            findings.append(
                _skipped(name, f"It is slow on {n:,} rows. Name it in methods to run it.")
            )
            continue
        report_stage(f"Fitting {name}")
        try:
            with quietly():
                models[name] = suited[name].fit(arguments[0], source)
        except BetahatError as error:
            errors.append(error)
            findings.append(_skipped(name, error))
    if not models:
        raise errors[0] if errors else OptionError("The option methods names no method.")
    return models, findings, (arguments[0], source)


def _named(fits: Sequence[Any], methods: object) -> dict[str, Supervised]:
    if methods is not None:
        raise OptionError("The option methods goes with a formula, not with fitted models.")
    given = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping) else None
    models = list(given.values() if given else fits)
    if len(models) < 2:
        raise OptionError("compare needs two or more fitted models, or a formula and the data.")
    names = numbered([procedure_of(model, "compare").name for model in models])
    return dict(zip(map(str, given or names), models, strict=True))


def _shared(plan: Plan, models: Mapping[str, Supervised]) -> Iterator[tuple[str, Plan]]:
    """The plan for each model, once it is known to have the same rows and response."""

    def truth(own: Plan) -> Any:
        values = own.fit.observed(own.fit.training_rows("compare").source)[own.rows]
        return np.array(own.fit.class_names)[values] if own.fit.classes else values

    first, expected = next(iter(models)), truth(plan)
    for name, model in models.items():
        own = plan.for_model(model)
        if own.rows.size != plan.rows.size:
            raise FitError(
                f"The models were fitted to different rows: {first} uses {plan.rows.size:,} and "
                f"{name} uses {own.rows.size:,}. Fit them all to the rows that are complete in "
                "every column that any of them needs."
            )
        if bool(model.classes) != bool(plan.fit.classes):
            raise FitError(f"Of {first} and {name}, one predicts classes and the other numbers.")
        if not (np.array_equal(truth(own), expected) and _same_predictors(plan, own)):
            same = model.response == plan.fit.response
            raise FitError(
                f"{first} and {name} were fitted to different rows, or to rows in another order, "
                "coding or units. Fit them to the same table."
                if same
                else f"{first} models {plan.fit.response} but {name} models {model.response}. "
                "Only models of the same response can be compared."
            )
        yield name, own


def _same_predictors(one: Plan, other: Plan) -> bool:
    """Whether the columns that both tables have agree. Sorted classes alone can hide other rows."""
    frames = [plan.fit.training_rows("compare") for plan in (one, other)]
    if frames[0].source is frames[1].source:
        return bool(np.array_equal(one.rows, other.rows))
    used = dict.fromkeys(name for frame in frames for name in frame.recipe.columns)
    names = [name for name in used if all(name in frame.source for frame in frames)]
    if not names:
        return True
    first, second = frames[0].source, frames[1].source
    return np.array_equal(
        fingerprints(first, names, one.rows), fingerprints(second, names, other.rows)
    )


def _baseline(plan: Plan, trial: Trial) -> float:
    """The accuracy of the most common class, or the RMSE of the mean."""
    if plan.fit.classes:
        return float(np.bincount(trial.truth, plan.weights).max() / plan.weights.sum())
    mean = np.average(trial.truth, weights=plan.weights)
    return float(np.sqrt(np.average((trial.truth - mean) ** 2, weights=plan.weights)))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ModelComparison(Result):
    """The models are in order from the best. `baseline` is the first metric with no predictors."""

    response: str
    names: tuple[str, ...]
    formulas: tuple[str, ...]
    scores: tuple[FoldScores, ...]
    metric: str
    baseline: float
    n: int
    n_dropped: int
    scheme: tuple[tuple[str, str], ...]
    fitted: dict[str, Supervised] | None = field(default=None, metadata=NOT_SAVED)

    @property
    def models(self) -> dict[str, Any]:
        """Each model by its name, fitted to all the rows."""
        if self.fitted is None:
            raise FitError("A saved comparison leaves out the models. Run it again.")
        return dict(self.fitted)

    @property
    def best(self) -> Any:
        return self.models[self.names[0]]

    def _source(self) -> Source | None:
        return self.best._source() if self.fitted else None

    def glance(self) -> dict[str, Cell]:
        best = self.scores[0]
        figures = {metric: best[metric] for metric in best.metrics}
        chosen = {"best": self.names[0], "metric": self.metric}
        return {"n": self.n, "n_dropped": self.n_dropped, "folds": best.folds, **chosen, **figures}

    def _tidy(self) -> Columns:
        """`estimate` is the difference from the best. Its test allows for every pair."""
        metrics, count = self.scores[0].metrics, len(self.scores)
        at, pairs = metrics.index(self.metric), max(1, count * (count - 1) // 2)
        gaps = [scores - self.scores[0] for scores in self.scores]
        estimates = np.array([gap[self.metric] for gap in gaps])
        errors = np.array([np.nan, *(gap.std_errors[at] for gap in gaps[1:])])
        reach = tails.critical(1 - 0.05 / pairs, gaps[0].df) * errors
        with np.errstate(all="ignore"):
            ratios = np.where((errors == 0) & (estimates == 0), 0, estimates / errors)
        return {
            "term": list(self.names),
            **{metric: [scores[metric] for scores in self.scores] for metric in metrics},
            "estimate": estimates,
            "std_error": errors,
            "conf_low": estimates - reach,
            "conf_high": estimates + reach,
            "p_value": np.minimum(tails.two_sided(ratios, gaps[0].df) * pairs, 1),
        }

    def _lead(self) -> str:
        best = f"{self.names[0]} has the best held-out {IN_A_SENTENCE[self.metric]}, "
        best += f"{number(self.scores[0][self.metric], 3)}."
        p = np.asarray(self._tidy()["p_value"], dtype=float)
        if close := [name for name, x in zip(self.names[1:], p[1:], strict=True) if not x < 0.05]:
            return f"{best} These folds cannot tell it from {listed(close)}."
        return f"{best} It beats the others by more than chance." if p.size > 1 else best

    def _page(self) -> Page:
        table, metrics = self._tidy(), self.scores[0].metrics
        plain = "always the most common class" if metrics[0] == "accuracy" else "always the mean"
        note = f"{HEADINGS[metrics[0]]} with no predictors ({plain}) is {number(self.baseline, 3)}."
        figures = {name: table[name] for name in ("term", *metrics)}
        parts: list[Part] = [
            Facts("", self.scheme),
            Table("On held-out rows", figures, {"term": ""} | HEADINGS, note),
        ]
        if len(self.names) > 1:
            gaps = {
                x: table[x][1:] for x in ("term", "estimate", "conf_low", "conf_high", "p_value")
            }
            headers = {
                "term": "",
                "estimate": "Difference",
                "conf_low": "From",
                "conf_high": "To",
                "p_value": "p",
            }
            note = "The 95% intervals and the p-values allow for comparing every pair of models."
            parts.append(
                Table(f"{HEADINGS[self.metric]} against {self.names[0]}", gaps, headers, note)
            )
        same = len(set(self.formulas)) == 1
        if not same:
            parts.insert(0, Facts("", list(zip(self.names, self.formulas, strict=True))))
        parts.append(Facts("", [("Conclusion", self._lead())]))
        subject = self.formulas[0] if same else f"Models of {self.response}"
        return Page("Comparison of models", subject, parts, self.findings, self._lead())

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        table, name = self._tidy(), HEADINGS[self.metric]
        estimate, low, high = (
            np.asarray(table[x], float) for x in ("estimate", "conf_low", "conf_high")
        )
        places = np.arange(len(self.names), dtype=float)
        layers: list[Layer] = [
            Rule("x", 0),
            Intervals(places, estimate, low, high, horizontal=True),
        ]
        panels = [
            score_chart(f"Held-out {name}", self.names, self.scores, self.metric),
            Panel(
                "Against the best",
                Axis(f"Difference in {name}"),
                Axis(categories=self.names),
                layers,
            ),
        ]
        caption = "A model whose interval on the right reaches zero may be as good as the best."
        return [Chart("Comparison", panels, caption)]
