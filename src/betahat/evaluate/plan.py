"""The rows and folds of a cross-validation, and the running of a procedure on them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.errors import BetahatError, BetahatWarning, FitError, OptionError, quoted
from betahat.core.options import require_choice, require_count
from betahat.core.progress import report_stage
from betahat.core.values import Finding
from betahat.data.subset import Subset
from betahat.evaluate.folds import column_at, deal, groups_of, strata_of
from betahat.evaluate.scores import OF_CLASSES, OF_NUMBERS, FoldScores, score
from betahat.formula.frame import ModelFrame, dropped_rows
from betahat.formula.variables import Factor
from betahat.results.supervised import Predictions, Procedure, Supervised

MAX_FITS, MAX_CASES = 100_000, 10_000_000


def procedure_of(fit: object, purpose: str) -> Procedure:
    if not isinstance(fit, Supervised):
        raise OptionError(
            f"{purpose} needs a fitted model of one response, such as the result of lm, glm or "
            f"lda, but it was given a {type(fit).__name__}."
        )
    fit.training_rows(purpose)
    if fit.procedure is None:
        raise OptionError(
            f"{purpose} needs a model that was fitted on its own. Fit this one again."
        )
    return fit.procedure


@contextmanager
def quietly() -> Iterator[None]:
    """The findings of the fits inside are summed up by the caller."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BetahatWarning)
        yield


@dataclass(frozen=True)
class Options:
    folds: int
    repeats: int
    strata: str | bool | None
    groups: str | None
    seed: int

    def __post_init__(self) -> None:
        require_count("folds", self.folds, 2)
        require_count("repeats", self.repeats)
        require_count("seed", self.seed, 0)

    @property
    def given(self) -> dict[str, Any]:
        """The options that are not the defaults."""
        usual = {"folds": 10, "repeats": 1, "seed": 0}
        return {name: x for name, x in vars(self).items() if x != usual.get(name)}


@dataclass(frozen=True)
class Trial:
    """One procedure on all the folds. `first` has the predictions of the first repeat."""

    scores: FoldScores
    first: Predictions
    truth: Array
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Plan:
    """`rows` are the model's rows in its source. `parts` has each one's fold, for each repeat.

    With `cases`, the table is one of counts, and each row is repeated once for each of its cases.
    """

    fit: Supervised
    rows: Ints
    weights: Floats
    parts: tuple[Ints, ...]
    options: Options
    cases: bool

    @classmethod
    def of(cls, fit: Supervised, options: Options) -> "Plan":
        frame = fit.training_rows("Cross-validation")
        rows, weights, cases = _units(fit)
        source, strata, groups = frame.source, None, None
        if options.folds > rows.size or options.folds * options.repeats > MAX_FITS:
            raise OptionError(
                f"There can be at most as many folds as rows ({rows.size:,}), and {MAX_FITS:,} "
                "over "
                f"all the repeats, but {options.folds:,} were asked for."
            )
        if not isinstance(options.strata, bool | None):
            strata = strata_of(column_at(source, "strata", options.strata, rows))[0]
        elif options.strata or (options.strata is None and fit.classes):
            truth = fit.observed(source)[rows]
            strata = truth if fit.classes else strata_of(truth)[0]
        if (name := options.groups) is not None:
            groups = groups_of(column_at(source, "groups", name, rows), name, rows, options.folds)
        rng, shares = np.random.default_rng(options.seed), np.full(options.folds, 1 / options.folds)
        parts = tuple(deal(rows.size, shares, strata, groups, rng) for _ in range(options.repeats))
        return cls(fit, rows, weights, parts, options, cases)

    def chosen_metric(self, metric: str | None) -> str:
        metrics = OF_CLASSES if self.fit.classes else OF_NUMBERS
        require_choice("metric", metric, (None, *metrics))
        return metric or metrics[0]

    def for_model(self, fit: Supervised) -> "Plan":
        """The same folds for another model of the same rows, which may be in another table."""
        rows, weights, cases = _units(fit)
        return replace(self, fit=fit, rows=rows, weights=weights, cases=cases)

    def _held_out(
        self, procedure: Procedure, inside: Array
    ) -> tuple[Supervised, Predictions, Array]:
        source = self.fit.training_rows("Cross-validation").source
        model, test = (
            procedure.run(Subset(source, self.rows[~inside])),
            Subset(source, self.rows[inside]),
        )
        found = model.predictions(test)
        if model.response != self.fit.response:
            raise FitError(f"Every formula must have the same response, {self.fit.response}.")
        if bool(model.classes) != bool(self.fit.classes):
            raise FitError("One of it and the first model predicts classes, and the other numbers.")
        if set(model.class_names) - set(self.fit.class_names):
            raise FitError(
                f"Its classes, {quoted(model.class_names)}, depend on its rows. Write the "
                "response so that they are fixed, as with the breaks of cut()."
            )
        if found.chances is None:
            return model, found, model.observed(test)
        # The fold's model may lack a class, which then has no chance.
        places = np.array([self.fit.class_names.index(name) for name in model.class_names])
        chances = np.zeros((len(self.fit.classes), test.n_rows))
        chances[places] = found.chances
        values = np.where(found.values < 0, -1, places[found.values])
        return model, Predictions(values, chances), self.fit.observed(test)

    def _repeat(self, procedure: Procedure, parts: Ints, label: str, seen: "_Seen") -> Trial:
        n, classes, folds = self.rows.size, len(self.fit.classes), self.options.folds
        values, truth = np.empty((2, n), dtype=np.intp if classes else float)
        chances = np.empty((classes, n))
        for fold in range(folds):
            report_stage(f"{label}: fold {fold + 1} of {folds}")
            inside = parts == fold
            try:
                model, found, truth[inside] = self._held_out(procedure, inside)
            except BetahatError as error:
                raise FitError(f"The model fails in fold {fold + 1} of {folds}. {error}") from error
            values[inside] = found.values
            if found.chances is not None:
                chances[:, inside] = found.chances
            seen.note(model)
        if (lost := np.flatnonzero(values < 0 if classes else ~np.isfinite(values))).size:
            raise FitError(
                f"The model of the other folds has no prediction for row {self.rows[lost[0]] + 1}. "
                "Use only the rows that are complete in every formula that is tried."
            )
        found = Predictions(values, chances if classes else None)
        return Trial(score(found, truth, self.weights, parts, folds), found, truth, ())

    def run(self, procedure: Procedure, label: str = "Cross-validating") -> Trial:
        seen = _Seen(self.fit)
        if self.cases:
            # A weight of 1 that still keeps its column out of the formula's dot.
            weights = self.fit.training_rows("Cross-validation").recipe.weights
            procedure = procedure.changed({"weights": f"({weights}) / ({weights})"})
        with quietly():
            trials = [self._repeat(procedure, parts, label, seen) for parts in self.parts]
        scores = FoldScores.of_repeats([trial.scores for trial in trials])
        return replace(trials[0], scores=scores, findings=tuple(seen.findings()))

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        frame = self.fit.training_rows("Cross-validation")
        findings = [*frame.source.origin.findings, *dropped_rows(frame.survey)]
        if weights := frame.recipe.weights:
            message = (
                f"The weights {weights} are read as counts, so the folds share out the "
                f"{self.rows.size:,} cases and not the rows."
                if self.cases
                else f"Whole rows are held out, and the figures are weighted by {weights}."
            )
            remedy = "If that is not what the weights mean, use a table with a row for each case."
            findings.append(Finding("weighted_folds", message, remedy, "note"))
        if frame.cluster and not self.options.groups:
            message = (
                f"The rows are clustered by {frame.cluster}, but the folds split the clusters, so "
                "the figures are for new rows of known clusters."
            )
            findings.append(Finding("clusters_split", message, "For new clusters, give groups=."))
        return tuple(findings)


def _units(fit: Supervised) -> tuple[Ints, Floats, bool]:
    """What is dealt into folds: the rows with their weights, or the cases of a table of counts.

    Holding out a whole cell of such a table would leave a model with no sign that it exists.
    """
    frame = fit.training_rows("Cross-validation")
    rows, weights = used_rows(frame)
    if fit.classes and weights.max() > 1 and not (weights % 1).any():
        direction = np.random.default_rng(0).random(frame.design.width)
        place, y = frame.collect(lambda rows: [rows.x.times(direction).round(9), rows.index])
        cells = np.unique(np.stack([place, fit.observed(frame.source)[y]]), axis=1).shape[1]
        # In such a table, the classes share their predictors' values and the counts vary.
        if np.unique(place).size <= 0.75 * cells and np.unique(weights).size > len(fit.classes):
            if weights.sum() > MAX_CASES:
                raise FitError(
                    f"The weights count {weights.sum():,.0f} cases, and at most {MAX_CASES:,} can "
                    "be dealt into folds. With so many, confusion() of the fit itself is honest."
                )
            rows = rows.repeat(weights.astype(np.intp))
            return rows, np.ones(rows.size), True
    return rows, weights, False


def used_rows(frame: ModelFrame) -> tuple[Ints, Floats]:
    """The positions and the weights of the rows that count in a fit."""
    bare = frame.without_terms()
    rows, weights = bare.collect(lambda rows: [rows.index, rows.counted_weights])
    return rows[weights > 0], weights[weights > 0]


class _Seen:
    """What the models of the folds lacked, or found wrong with themselves."""

    def __init__(self, fit: Supervised) -> None:
        self.fit, self.count = fit, 0
        self.levels: dict[str, None] = {}
        self.classes: dict[str, None] = {}
        self.faults: dict[str, list[Finding]] = {}

    def note(self, model: Supervised) -> None:
        self.count += 1
        self.classes |= dict.fromkeys(x for x in self.fit.class_names if x not in model.class_names)
        known = self.fit.training_rows("Cross-validation").survey.variables
        for text, own in model.design.variables.items():
            if isinstance(own, Factor) and isinstance(whole := known.get(text), Factor):
                lacking = (x for x in whole.positions if x not in own.positions)
                self.levels |= dict.fromkeys(f"{text} = {level}" for level in lacking)
        for finding in model.findings:
            if finding.severity == "invalid" or finding.code == "not_converged":
                self.faults.setdefault(finding.code, []).append(finding)

    def findings(self) -> Iterator[Finding]:
        if self.levels:
            yield Finding(
                "unseen_levels",
                f"Some folds trained without these rare levels: {quoted(self.levels)}. Their rows "
                "were predicted as if they had the most common level.",
                "Merge rare levels. On new data, an unseen level is an error.",
                "note",
            )
        if self.classes:
            yield Finding(
                "unseen_classes",
                f"Some folds trained without these classes, and so could not predict them: "
                f"{quoted(self.classes)}.",
                "Merge rare classes, or gather more of their rows.",
            )
        for code, faults in self.faults.items():
            message = f"In {len(faults)} of the {self.count} folds: {faults[0].message}"
            yield Finding(
                code, message, "The held-out figures hold for the model as it was fitted.", "note"
            )
