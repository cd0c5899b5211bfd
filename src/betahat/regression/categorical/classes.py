"""The response of a multinomial model: its classes, and which is the reference."""

from dataclasses import dataclass, replace

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.core.errors import DataError, FitError, FormulaError, quoted
from betahat.core.values import Finding
from betahat.data.columns import Level, level_text
from betahat.data.opening import Data, open_source
from betahat.formula.frame import ModelFrame, add_each, frame_of
from betahat.formula.parser import parse_expression
from betahat.formula.rows import Rows
from betahat.formula.specification import PerRow, per_row, specify
from betahat.formula.syntax import Call
from betahat.formula.variables import Factor, Numeric
from betahat.regression.least_squares import weight_sums
from betahat.regression.outcome import class_position, constant_response

MAX_CLASSES = 200


@dataclass(frozen=True)
class Shares:
    """Turns the response into a row of shares for each class in `order`.

    Counts leave their totals in the weights.
    """

    order: tuple[int, ...]

    def __call__(self, y: Array, weights: Floats | None) -> tuple[Array, Floats | None]:
        order = np.array(self.order)
        if y.ndim == 1:
            return y == order[:, None], weights
        counts = y[order]
        totals = counts.sum(axis=0)
        shares = counts / np.where(totals > 0, totals, 1)
        return shares, totals if weights is None else totals * weights


@dataclass(frozen=True)
class Response:
    """`classes` are in their own order. `totals` and the frame's rows have `reference` first."""

    frame: ModelFrame
    text: str
    classes: tuple[Level, ...]
    reference: int
    totals: Floats
    n: int
    findings: tuple[Finding, ...]


def reference_first(count: int, reference: int) -> list[int]:
    return [reference, *(k for k in range(count) if k != reference)]


def _frame(formula: str, data: Data, weights: PerRow) -> tuple[ModelFrame, str]:
    """The frame with a response of numbers read as categories, and the response as written."""
    weighting, source = per_row("weights", weights, open_source(data))
    specification = specify(formula, source, [weighting] if weighting else [])
    if specification.offsets:
        raise FormulaError(
            f"A multinomial model cannot have the term {specification.offsets[0]}. Remove it, or "
            "make it an ordinary predictor."
        )
    text = specification.response
    node = parse_expression(text)
    if not (isinstance(node, Call) and node.function in ("cbind", "factor")):
        specification = replace(specification, response=f"factor({text})")
    return frame_of(specification, source, weighting), text


def _count_columns(frame: ModelFrame, response: Numeric) -> tuple[Level, ...]:
    text = frame.specification.response
    if len(set(response.suffixes)) < max(2, len(response.suffixes)):
        raise DataError(
            f"The response '{text}' needs a different column of counts for each of two or more "
            "classes, as in cbind(bus, car, train)."
        )
    if min(response.low) < 0 and (found := frame.first_row(lambda r: r.y.min(0) < 0, text)):
        raise DataError(
            f"Counts cannot be negative, but {text} has {found[1].min():g} in row {found[0]}. "
            "Correct it."
        )
    return response.suffixes


def _levels(frame: ModelFrame, text: str) -> tuple[Level, ...]:
    response, n = frame.response, frame.survey.n
    if not isinstance(response, Factor):
        return _count_columns(frame, response)
    levels = response.levels
    if len(levels) > min(MAX_CLASSES, max(20, n / 2)):
        raise DataError(
            f"The response '{text}' has {len(levels):,} different values in {n:,} rows, too many "
            f"to be classes (the limit is {MAX_CLASSES}, with two rows for each). If it is a "
            "measurement, use lm; otherwise group its values."
        )
    whole = all(
        isinstance(level, float) and level % 1 == 0 and abs(level) < 2**53 for level in levels
    )
    return tuple(map(int, levels)) if whole else levels


def _class_totals(rows: Rows) -> tuple[Floats, int]:
    totals = rows.y.sum(axis=1) if rows.weights is None else rows.y @ rows.weights
    return totals.astype(float), weight_sums(rows)[0]


def read_response(formula: str, data: Data, weights: PerRow, reference: object) -> Response:
    frame, text = _frame(formula, data, weights)
    levels = _levels(frame, text)
    if isinstance(frame.response, Factor) and not frame.recipe.weights:
        totals, n = np.array(frame.response.counts, dtype=float), frame.survey.n
    else:
        bare = frame.with_design(frame.design_of(())).recoded(Shares(tuple(range(len(levels)))))
        totals, n = bare.fold(_class_totals, add_each)
    used = np.flatnonzero(totals)
    if not used.size:
        raise FitError("No row has any counts or weight, so there is nothing to fit.")
    if used.size == 1:
        raise constant_response(text, levels[used[0]])
    findings = []
    if empty := [level_text(levels[k]) for k in np.flatnonzero(totals == 0)]:
        message = f"These classes have no cases, and are left out: {quoted(empty)}."
        remedy = "The model never predicts them. Add rows for them if they can occur."
        findings.append(Finding("empty_class", message, remedy))
    classes = tuple(levels[k] for k in used)
    first = 0 if reference is None else class_position("reference", text, classes, reference)
    order = used[reference_first(used.size, first)]
    frame = frame.recoded(Shares(tuple(order.tolist())))
    return Response(frame, text, classes, first, totals[order], n, tuple(findings))
