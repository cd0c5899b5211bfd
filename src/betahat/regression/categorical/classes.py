"""The response of a multinomial model: its classes, and which is the reference."""

from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.core.errors import DataError, FitError, quoted
from betahat.core.values import Finding
from betahat.data.columns import Level, level_text
from betahat.data.opening import Data
from betahat.formula.frame import ModelFrame, add_each
from betahat.formula.response import class_position, classes_of, constant_response, response_frame
from betahat.formula.rows import Rows
from betahat.formula.specification import PerRow
from betahat.formula.variables import Factor, Numeric
from betahat.regression.least_squares import weight_sums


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


def _class_totals(rows: Rows) -> tuple[Floats, int]:
    totals = rows.y.sum(axis=1) if rows.weights is None else rows.y @ rows.weights
    return totals.astype(float), weight_sums(rows)[0]


def read_response(formula: str, data: Data, weights: PerRow, reference: object) -> Response:
    frame, text = response_frame(formula, data, weights, as_classes=True)
    found = frame.response
    levels = (
        classes_of(found, text, frame.survey.n)
        if isinstance(found, Factor)
        else _count_columns(frame, found)
    )
    if isinstance(frame.response, Factor) and not frame.recipe.weights:
        totals, n = np.array(frame.response.counts, dtype=float), frame.survey.n
    else:
        bare = frame.without_terms().recoded(Shares(tuple(range(len(levels)))))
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
