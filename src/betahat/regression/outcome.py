"""The response of a model: whether it suits the family, and which value is the event."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Array, Bools, Floats
from betahat.core.errors import DataError, OptionError, quoted
from betahat.data.columns import Level, level_text
from betahat.formula.frame import ModelFrame
from betahat.formula.response import class_position, constant_response, require_two_levels
from betahat.formula.variables import Factor, Numeric
from betahat.numeric.families import GAUSSIAN, Family


@dataclass(frozen=True)
class Outcome:
    """How a binomial response becomes a share of events, with the trials in the weights.

    `classes` are the two values of a binary response, and `event` is a position among them.
    `marker` is the event as it is encoded in the rows.
    """

    label: str
    classes: tuple[Level, ...] = ()
    event: int = 1
    marker: float = 1.0

    def __call__(self, y: Array, weights: Floats | None) -> tuple[Array, Floats | None]:
        if self.classes:
            return (y == self.marker).astype(float), weights
        if y.ndim == 1:
            return y, weights
        trials = y[0] + y[1]
        return y[0] / np.where(
            trials > 0, trials, 1
        ), trials if weights is None else trials * weights


def _as_float(y: Array, weights: Floats | None) -> tuple[Array, Floats | None]:
    return y.astype(float), weights


def _refuse(frame: ModelFrame, test: Callable[[Array], Bools], rule: str, remedy: str) -> None:
    """Raise an error if some value of the response passes the test."""
    text = frame.specification.response
    found = frame.first_row(lambda rows: np.atleast_2d(test(rows.values[text])).max(axis=0), text)
    if found:
        value = ", ".join(f"{x:g}" for x in np.atleast_1d(found[1]))
        raise DataError(f"{rule} In row {found[0]}, {text} is {value}. {remedy}")


def numeric_response(frame: ModelFrame, family: Family, *, several: bool = False) -> ModelFrame:
    """The frame, once its response is known to be numbers that vary and that the family allows."""
    text, response = frame.specification.response, frame.response
    if isinstance(response, Factor):
        require_two_levels(text, response)
        if isinstance(response.levels[0], bool) and family.kind not in (
            "gamma",
            "inverse_gaussian",
        ):
            return frame.recoded(_as_float)
        other = 'glm with family="binomial"' if len(response.levels) == 2 else "multinom"
        raise DataError(
            f"The response '{text}' must be numbers, but it holds the categories "
            f"{quoted(response.positions, 5)}. To model categories, use {other}."
        )
    if len(response.low) > 1 and not several:
        raise DataError(
            f"The response '{text}' has {len(response.low)} columns. Only lm, and the binomial "
            "family as cbind(successes, failures), take more than one."
        )
    for suffix, low, high in zip(response.suffixes, response.low, response.high, strict=True):
        if low == high and not (frame.design.offsets and low):
            raise constant_response(suffix if len(response.low) > 1 else text, low)
    if family.counts and response.low[0] < 0:
        rule = f"The {family.name} family needs counts, which cannot be negative."
        _refuse(frame, lambda y: y < 0, rule, "Correct it, or use another family.")
    if family.kind in ("gamma", "inverse_gaussian") and response.low[0] <= 0:
        rule = f"The {family.name} family needs a response above zero."
        _refuse(
            frame, lambda y: y <= 0, rule, "Correct it, or use quasipoisson, which allows zero."
        )
    if family != GAUSSIAN:
        _require_workable_size(frame, family, max(-response.low[0], response.high[0]))
    return frame


def _require_workable_size(frame: ModelFrame, family: Family, size: float) -> None:
    """The fit weights each row by a power of its mean, and must then square the predictors."""
    if 1e-5 < size < 1e5:
        return
    mu, reach = np.array([size]), frame.design.reach
    with np.errstate(all="ignore"):
        weight = family.working(mu, family.link.eta(mu), mu)[0]
        squares = np.concatenate([weight, family.variance(mu), weight * reach[reach > 0] ** 2])
    if not ((squares > 1e-290) & (squares < 1e290)).all():
        raise DataError(
            f"The values of '{frame.specification.response}' are about {size:.0e} in size, too "
            f"extreme for the {family.name} family with the {family.link_name} link and these "
            "predictors. Change their units."
        )


def _numeric_classes(frame: ModelFrame, response: Numeric, named: bool) -> tuple[Level, ...]:
    """The two values of a numeric response, or none if it is a share."""
    text, low, high = frame.specification.response, response.low[0], response.high[0]
    share = low >= 0 and high <= 1
    if low == high and not 0 < low < 1:
        raise constant_response(text, low)
    third = frame.first_row(lambda rows: (rows.y != low) & (rows.y != high), text)
    if third and not share:
        raise DataError(
            f"A binomial response needs two values, but '{text}' has more: {low:g}, {high:g}, and "
            f"{third[1]:g} in row {third[0]}. Use a comparison such as I({text} > {low:g}), "
            "cbind(successes, failures) for counts, or multinom for several classes."
        )
    if third or low == high or (share and (low, high) != (0, 1) and not named):
        return ()
    return tuple(int(value) if value % 1 == 0 else value for value in (low, high))


def binomial_outcome(frame: ModelFrame, positive: object) -> Outcome:
    """Read a response of two values, of shares, or of successes and failures."""
    text, response = frame.specification.response, frame.response
    if isinstance(response, Factor):
        require_two_levels(text, response)
        if len(response.levels) > 2:
            raise DataError(
                f"A binomial response needs two values, but '{text}' has {len(response.levels):,}: "
                f"{quoted(response.positions, 5)}. Use multinom, or a comparison such as "
                f'I({text} == "{level_text(response.levels[-1])}").'
            )
        classes, label = response.levels, text
    elif len(response.low) == 1:
        classes, label = _numeric_classes(frame, response, positive is not None), text
    elif len(response.low) == 2:
        classes, label = (), response.suffixes[0]
        if min(response.low) < 0:
            rule = "Numbers of successes and failures cannot be negative."
            _refuse(frame, lambda y: y < 0, rule, "The second column is failures, not the total.")
    else:
        raise DataError(
            f"The response '{text}' has {len(response.low)} columns, and a binomial one needs two: "
            "cbind(successes, failures)."
        )
    if not classes:
        if positive is not None:
            raise OptionError(
                f"The option positive needs a response with two values, and '{text}' holds "
                "shares or counts. Remove the option."
            )
        return Outcome(label)
    event = 1 if positive is None else class_position("positive", text, classes, positive)
    marker = event if isinstance(response, Factor) else float(classes[event])
    return Outcome(f"{text} = {level_text(classes[event])}", classes, event, marker)


def prepared_response(
    frame: ModelFrame, family: Family, positive: object
) -> tuple[ModelFrame, Outcome | None]:
    """The frame with its response checked and coded for the family."""
    if family.kind != "binomial":
        return numeric_response(frame, family), None
    outcome = binomial_outcome(frame, positive)
    return frame.recoded(outcome), outcome
