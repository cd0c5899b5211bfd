"""Fitting a model again on some of its rows: what cross-validation and bagging share."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.errors import BetahatWarning, FitError, OptionError, quoted
from betahat.core.values import Finding
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Recipe
from betahat.formula.variables import Factor
from betahat.results.fingerprints import fingerprints
from betahat.results.supervised import Procedure, Supervised

MAX_CASES = 10_000_000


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


def numbered(names: Sequence[str]) -> list[str]:
    """The names of several models, with a number after each one that is repeated."""
    counts = Counter(names)
    return [
        f"{name} {names[: i + 1].count(name)}" if counts[name] > 1 else name
        for i, name in enumerate(names)
    ]


def require_same_target(model: Supervised, fit: Supervised) -> None:
    """Refuse a model of some of `fit`'s rows that predicts something else."""
    if model.response != fit.response:
        raise FitError(f"Every formula must have the same response, {fit.response}.")
    if bool(model.classes) != bool(fit.classes):
        raise FitError("One of it and the first model predicts classes, and the other numbers.")
    if set(model.class_names) - set(fit.class_names):
        raise FitError(
            f"Its classes, {quoted(model.class_names)}, depend on its rows. Write the "
            "response so that they are fixed, as with the breaks of cut()."
        )


def units_of(fit: Supervised) -> tuple[Ints, Floats, bool]:
    """What is resampled: the rows with their weights, or the cases of a table of counts.

    Holding out a whole cell of such a table would leave a model with no sign that it exists.
    """
    frame = fit.training_rows("Resampling")
    rows, weights = _used_rows(frame)
    if fit.classes and weights.max() > 1 and not (weights % 1).any():
        place = fingerprints(frame.source, Recipe(frame.design).columns, rows)
        y = fit.observed(frame.source)[rows].astype(np.uint64)
        cells = np.unique(np.stack([place, y]), axis=1).shape[1]
        # In such a table, the classes share their predictors' values and the counts vary.
        if np.unique(place).size <= 0.75 * cells and np.unique(weights).size > len(fit.classes):
            if weights.sum() > MAX_CASES:
                raise FitError(
                    f"The weights count {weights.sum():,.0f} cases, and at most {MAX_CASES:,} can "
                    "be resampled. With so many, confusion() of the fit itself is honest."
                )
            rows = rows.repeat(weights.astype(np.intp))
            return rows, np.ones(rows.size), True
    return rows, weights, False


def _used_rows(frame: ModelFrame) -> tuple[Ints, Floats]:
    """The positions and the weights of the rows that count in a fit."""
    bare = frame.without_terms()
    rows, weights = bare.collect(lambda rows: [rows.index, rows.counted_weights])
    return rows[weights > 0], weights[weights > 0]


class Outline(NamedTuple):
    """All that `Seen` needs of a model."""

    design: Design
    class_names: list[str]
    findings: tuple[Finding, ...]


class Seen:
    """What the models of the `parts`, folds or bags, lacked or found wrong with themselves."""

    def __init__(self, fit: Supervised, parts: str) -> None:
        self.fit, self.parts, self.count = fit, parts, 0
        self.levels: dict[str, None] = {}
        self.classes: dict[str, None] = {}
        self.faults: dict[str, list[Finding]] = {}

    def note(self, model: Supervised | Outline) -> None:
        self.count += 1
        self.classes |= dict.fromkeys(x for x in self.fit.class_names if x not in model.class_names)
        known = self.fit.training_rows("Resampling").survey.variables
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
                f"Some {self.parts} trained without these rare levels: {quoted(self.levels)}. "
                "Their rows were predicted as if they had the most common level.",
                "Merge rare levels. On new data, an unseen level is an error.",
                "note",
            )
        if self.classes:
            yield Finding(
                "unseen_classes",
                f"Some {self.parts} trained without these classes, and so could not predict "
                f"them: {quoted(self.classes)}.",
                "Merge rare classes, or gather more of their rows.",
            )
        for code, faults in self.faults.items():
            message = f"In {len(faults)} of the {self.count} {self.parts}: {faults[0].message}"
            yield Finding(
                code, message, "The held-out figures hold for the model as it was fitted.", "note"
            )
