"""A response of classes, and the choice between classes and numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError, FitError, FormulaError, OptionError, quoted, suggestion
from betahat.core.options import require_choice
from betahat.core.values import Finding
from betahat.data.columns import Level, composed, level_text
from betahat.data.opening import Data, open_source
from betahat.formula.frame import ModelFrame, frame_of
from betahat.formula.parser import parse_expression
from betahat.formula.specification import PerRow, per_row, specify
from betahat.formula.syntax import Call
from betahat.formula.variables import Factor

MAX_CLASSES = 200
_FEW_VALUES = 10
Task: TypeAlias = Literal["classification", "regression"] | None


@dataclass(frozen=True)
class Target:
    """A frame and its response as written. `rows.y` is a position in `classes` if there are any."""

    frame: ModelFrame
    text: str
    classes: tuple[Level, ...]
    findings: tuple[Finding, ...] = ()

    def event(self, positive: Level | None) -> int:
        """The position of the class of interest among two."""
        return 1 if positive is None else event_position(self.text, self.classes, positive)


def event_position(text: str, classes: tuple[Level, ...], positive: Level) -> int:
    """Where the class that the option `positive` names is among the response's two."""
    if len(classes) != 2:
        found = f"has {len(classes)}" if classes else "is a number"
        raise OptionError(
            f"The option positive needs a response of two classes, but '{text}' {found}. "
            "Remove the option."
        )
    return class_position("positive", text, classes, positive)


def constant_response(text: str, value: Level) -> FitError:
    return FitError(
        f"The response '{text}' is constant: it is {level_text(value)} in every row that is used, "
        "so there is nothing to explain."
    )


def require_two_levels(text: str, response: Factor) -> None:
    if sum(map(bool, response.counts)) < 2:
        raise constant_response(text, response.levels[int(np.argmax(response.counts))])


def class_position(option: str, text: str, classes: tuple[Level, ...], wanted: object) -> int:
    """Where the class that an option names is among the response's."""
    wanted = wanted.item() if isinstance(wanted, np.generic) else wanted
    names = [level_text(level) for level in classes]
    if isinstance(wanted, str | int | float):
        spelt = composed(level_text(wanted))
        if isinstance(classes[0], bool):
            spelt = {"1": "TRUE", "0": "FALSE"}.get(spelt, spelt.upper())
        for i, level in enumerate(classes):
            if wanted == level or spelt == names[i]:
                return i
    raise OptionError(
        f"The option {option} must be one of the classes of '{text}', {quoted(names)}, "
        f"but it is {wanted!r}.{suggestion(str(wanted), names)}"
    )


def response_frame(
    formula: str,
    data: Data,
    weights: PerRow = None,
    *,
    as_classes: bool,
    gaps: bool = False,
    required: Sequence[str] = (),
) -> tuple[ModelFrame, str]:
    """The frame of a model with no offset, and its response as written."""
    weighting, source = per_row("weights", weights, open_source(data))
    specification = specify(formula, source, [weighting] if weighting else [])
    if specification.offsets:
        raise FormulaError(
            f"This model cannot have the term {specification.offsets[0]}. Remove it, or make it "
            "an ordinary predictor."
        )
    text = specification.response
    node = parse_expression(text)
    if as_classes and not (isinstance(node, Call) and node.function in ("cbind", "factor")):
        specification = replace(specification, response=f"factor({text})")
    return frame_of(specification, source, weighting, required=required, gaps=gaps), text


def classes_of(response: Factor, text: str, n: int) -> tuple[Level, ...]:
    """The levels of a response, as the values that a classifier predicts."""
    levels = response.levels
    if len(levels) > min(MAX_CLASSES, max(20, n / 2)):
        raise DataError(
            f"The response '{text}' has {len(levels):,} different values in {n:,} rows, too many "
            f"to be classes (the limit is {MAX_CLASSES}, with two rows for each). If it is a "
            "measurement, use lm; otherwise group its values."
        )
    whole = all(isinstance(x, float) and x % 1 == 0 and abs(x) < 2**53 for x in levels)
    return tuple(map(int, levels)) if whole else levels


def _few_values(frame: ModelFrame) -> list[float]:
    """The distinct values of a numeric response, or none if they are many."""

    def distinct(y: Floats) -> set[float]:
        return set(np.unique(y)[: _FEW_VALUES + 1].tolist())

    bare = frame.without_terms()
    values: set[float] = bare.fold(lambda rows: distinct(rows.y), set.union)
    return sorted(values) if len(values) <= _FEW_VALUES else []


def target_of(
    formula: str,
    data: Data,
    task: Task,
    weights: PerRow = None,
    *,
    gaps: bool = False,
    required: Sequence[str] = (),
) -> Target:
    """Read a formula for a model of classes or of numbers.

    With no `task`, categories and a response of two values are classes. With `gaps`, a row
    that lacks a predictor is kept. One that lacks a `required` variable is not.
    """
    require_choice("task", task, (None, "classification", "regression"))
    frame, text = response_frame(
        formula, data, weights, as_classes=task == "classification", gaps=gaps, required=required
    )
    response = frame.response
    if isinstance(response, Factor):
        require_two_levels(text, response)
        if task == "regression":
            raise DataError(
                f"A regression needs numbers, but '{text}' holds the categories "
                f"{quoted(response.positions, 5)}. Remove the option task."
            )
        return Target(frame, text, classes_of(response, text, frame.survey.n))
    if len(response.low) > 1:
        raise DataError(f"This model needs a response of one column, and '{text}' has several.")
    if response.low == response.high:
        raise constant_response(text, response.low[0])
    values = [] if task else _few_values(frame)
    if len(values) == 2:
        return target_of(formula, frame.source, "classification", frame.recipe.weights, gaps=gaps)
    if values and all(x % 1 == 0 for x in values) and frame.survey.n > 3 * len(values):
        message = f"The response {text} has only {len(values)} values, and is taken for a number."
        remedy = f"If they are classes, write factor({text})."
        return Target(frame, text, (), (Finding("few_values", message, remedy),))
    return Target(frame, text, ())
