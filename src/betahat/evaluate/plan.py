"""The rows and folds of a cross-validation, and the running of a procedure on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.errors import BetahatError, FitError, OptionError
from betahat.core.options import require_choice, require_count
from betahat.core.progress import report_stage
from betahat.core.values import Finding
from betahat.data.memory import MemorySource
from betahat.data.source import Source
from betahat.data.subset import Subset
from betahat.data.workers import active_client, spread
from betahat.evaluate.folds import column_at, deal, groups_of, strata_of
from betahat.evaluate.scores import OF_CLASSES, OF_NUMBERS, FoldScores, score
from betahat.formula.findings import dropped_rows
from betahat.results.refitting import Outline, Seen, quietly, require_same_target, units_of
from betahat.results.supervised import Predictions, Procedure, Supervised

MAX_FITS = 100_000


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
class _Fold:
    """Fits the other folds' rows and predicts one fold's. It can be sent to another process."""

    procedure: Procedure
    fit: Supervised
    source: Source
    rows: Ints
    parts: Ints
    folds: int

    def __call__(self, fold: int) -> tuple[Outline, Predictions, Array]:
        fit, inside = self.fit, self.parts == fold
        test = Subset(self.source, self.rows[inside])
        try:
            with quietly():
                model = self.procedure.run(Subset(self.source, self.rows[~inside]))
                found = model.predictions(test)
            require_same_target(model, fit)
            truth = (fit if model.classes else model).observed(test)
        except BetahatError as error:
            raise FitError(
                f"The model fails in fold {fold + 1} of {self.folds}. {error}"
            ) from error
        outline = Outline(model.design, model.class_names, model.findings)
        return outline, found.among(model.class_names, fit.class_names), truth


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
        rows, weights, cases = units_of(fit)
        source, strata, groups = frame.source, None, None
        if options.folds > rows.size or options.folds * options.repeats > MAX_FITS:
            raise OptionError(
                f"There can be at most as many folds as rows ({rows.size:,}), and {MAX_FITS:,} "
                f"over all the repeats, but {options.folds:,} were asked for."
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
        rows, weights, cases = units_of(fit)
        return replace(self, fit=fit, rows=rows, weights=weights, cases=cases)

    def _runner(self, procedure: Procedure, parts: Ints, *, portable: bool) -> "_Fold":
        source = self.fit.training_rows("Cross-validation").source
        if portable and not source.in_memory:
            # The workers cannot reach a table that is read in batches from here.
            source = MemorySource(source.frame(), source.library, source.origin)
        fit = self.fit.without_rows() if portable else self.fit
        return _Fold(procedure, fit, source, self.rows, parts, self.options.folds)

    def _repeat(self, procedure: Procedure, parts: Ints, label: str, seen: Seen) -> Trial:
        n, classes, folds = self.rows.size, len(self.fit.classes), self.options.folds
        values, truth = np.empty((2, n), dtype=np.intp if classes else float)
        chances = np.empty((classes, n))
        client = active_client()
        run = self._runner(procedure, parts, portable=bool(client))
        outcomes = spread(client, run, range(folds)) if client else map(run, range(folds))
        for fold in range(folds):
            report_stage(f"{label}: fold {fold + 1} of {folds}")
            inside = parts == fold
            model, found, truth[inside] = next(outcomes)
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
        seen = Seen(self.fit, "folds")
        if self.cases:
            weights = self.fit.training_rows("Cross-validation").recipe.weights
            procedure = procedure.on_cases(weights)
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
