"""The training rows of a model of trees, in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.errors import FitError, FormulaError, quoted
from betahat.core.options import require_count
from betahat.core.values import Finding
from betahat.data.columns import Level
from betahat.data.opening import Data
from betahat.formula.frame import ModelFrame
from betahat.formula.response import Target, Task, target_of
from betahat.formula.rows import Rows
from betahat.formula.specification import PerRow
from betahat.formula.variables import Factor, Variable
from betahat.results.fields import learner_fields
from betahat.trees.predictors import Predictor, points, predictors_of

MAX_COLUMNS = 2**16 - 1
MANY_LEVELS = 10


def _pooled(variable: Variable, many_levels: int) -> Variable:
    """A split on levels of one row each could only learn those rows by heart."""
    if isinstance(variable, Factor) and variable.contrast != "polynomial":
        return replace(variable, pooled=len(variable.levels) > many_levels and 1 in variable.counts)
    return variable


@dataclass(frozen=True)
class Sample:
    """`x` has a row for each row, and `index` their positions in the source.

    `y` is numbers, or positions among the classes. `w` is the weights over a `unit` that
    keeps their squares in range.
    """

    predictors: tuple[Predictor, ...]
    x: Floats
    y: Floats
    w: Floats
    unit: float
    index: Ints
    gaps: tuple[bool, ...]

    @cached_property
    def weighted(self) -> bool:
        return bool((self.w != 1).any())

    @classmethod
    def of(cls, frame: ModelFrame) -> "Sample":
        predictors, n = predictors_of(frame.design), frame.survey.n
        x, y, w = np.empty((n, len(predictors))), np.empty(n), np.empty(n)
        index, gaps, start = np.empty(n, np.intp), np.zeros(len(predictors), bool), 0
        subsets = [j for j, predictor in enumerate(predictors) if predictor.subsets]

        def piece(rows: Rows) -> tuple[Floats, Floats, Floats, Ints]:
            own = points(predictors, rows.values, rows.index.size)
            return own, rows.y, rows.counted_weights, rows.index

        for own, *rest in frame.map(piece):
            part = slice(start, start := start + own.shape[1])
            x[part], (y[part], w[part], index[part]) = own.T, rest
            gaps |= np.isnan(own.min(axis=1))
            gaps[subsets] |= own[subsets].min(axis=1) == 0
        unit = float(w[0] if w.min() == w.max() else 2.0 ** np.round(np.log2(w.mean())))
        return cls(predictors, x, y, w / unit, unit, index, tuple(gaps.tolist()))


@dataclass(frozen=True)
class Training:
    target: Target
    sample: Sample

    @classmethod
    def of(
        cls,
        formula: str,
        data: Data,
        task: Task,
        weights: PerRow,
        positive: Level | None,
        seed: int,
        many_levels: int = MANY_LEVELS,
    ) -> "Training":
        require_count("seed", seed, 0)
        target = target_of(formula, data, task, weights, gaps=True)
        target.event(positive)
        frame = target.frame
        if not frame.specification.predictors:
            raise FormulaError("A tree needs a column to split. Name one after the '~'.")
        if not frame.design.variables:
            raise FitError(
                f"No row has a value of {quoted(frame.specification.predictors)}, so there is "
                "nothing to split. Use other columns."
            )
        if (count := len(predictors_of(frame.design))) > MAX_COLUMNS:
            raise FitError(f"The model has {count:,} columns, and the limit is {MAX_COLUMNS:,}.")
        require_count("many_levels", many_levels)
        variables = {text: _pooled(x, many_levels) for text, x in frame.design.variables.items()}
        frame = frame.with_design(replace(frame.design, variables=variables))
        return cls(replace(target, frame=frame), Sample.of(frame))

    @property
    def n_classes(self) -> int:
        return len(self.target.classes)

    def fields(
        self, function: Callable[..., Any], findings: Sequence[Finding], **options: Any
    ) -> dict[str, Any]:
        """The fields of a `TreeModel` that `function` fitted with these options."""
        counts = np.bincount(self.sample.y.astype(np.intp)) if self.n_classes else np.empty(0)
        return {
            **learner_fields(function, self.target, (*self._findings(), *findings), options),
            "totals": tuple(counts.tolist()),
            "gaps": self.sample.gaps,
        }

    def _findings(self) -> Iterator[Finding]:
        frame, sample = self.target.frame, self.sample
        if empty := [x for x in frame.specification.predictors if x not in frame.design.variables]:
            message = f"No row has a value of {quoted(empty)}, so the model does without."
            yield Finding("empty_columns", message, "Check that the right file was read.", "note")
        if holed := [x.name for x, gap in zip(sample.predictors, sample.gaps, strict=True) if gap]:
            yield Finding(
                "missing_values_used",
                f"Rows that lack {quoted(holed)} are kept. Each split sends them to the side that "
                "suits them best, so that a gap is itself a clue.",
                "Make sure that values will be missing for the same reasons in new rows.",
                "note",
            )
