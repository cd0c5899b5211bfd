"""The weights of a vote's members: given, or learnt from rows that they were not fitted to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import BetahatError, FitError, OptionError, quoted
from betahat.core.options import as_number
from betahat.ensembles.bags import Units
from betahat.ensembles.ensemble import losses
from betahat.ensembles.voted import Vote

Weights: TypeAlias = Mapping[str, float] | Sequence[float] | Floats | str | None
_BAGS = 20


def given_weights(weights: Weights, names: Sequence[str]) -> Floats:
    """A number for each member. They are equal unless numbers were given."""
    if weights is None or (isinstance(weights, str) and weights == "oob"):
        return np.ones(len(names))
    values: list[Any]
    if isinstance(weights, Mapping):
        if set(weights) != set(names):
            raise OptionError(
                f"The option weights has the names {quoted(weights)}, but the members are "
                f"{quoted(names)}. Give a weight for each."
            )
        values = [weights[name] for name in names]
    elif isinstance(weights, list | tuple) or np.ndim(weights) == 1:
        values = list(weights)
    else:
        raise OptionError(
            "The option weights must be 'oob', or a list or a dict with a number for each member, "
            f"but it is {weights!r}."
        )
    if len(values) != len(names):
        raise OptionError(
            f"The option weights has {len(values):,} values, but the vote has the {len(names)} "
            f"members {quoted(names)}. Give one for each, in that order."
        )
    for name, x in zip(names, values, strict=True):
        if not 0 <= as_number(x) < 1e300:
            raise OptionError(
                f"Each weight must be a finite number of at least 0, but that of {name} is {x!r}."
            )
    if not any(values):
        raise OptionError("Every weight is 0, so no member has a vote. Make one of them positive.")
    return np.array(values, dtype=float)


def learnt_weights(vote: Vote, seed: int) -> Vote:
    """The vote with the weights that are best for members whose errors are independent.

    For classes that is the log odds of being right against guessing (Nitzan and Paroush, 1982),
    and for numbers 1 over the mean squared error (Bates and Granger, 1969).
    """
    vote.training_rows("Learning the weights")
    assert vote.procedure is not None
    units, errors = Units.of(vote), []
    for name, procedure in zip(vote.names, vote.procedure.earlier, strict=True):
        loss = total = 0.0
        label = f"Judging {name}"
        for bag in units.bags(procedure, _BAGS, seed, copies=False, label=label):
            if isinstance(bag, BetahatError):
                raise FitError(
                    f"The weights cannot be learnt, since {name} fails on a sample of the rows. "
                    f"{bag}"
                )
            weights = units.weights[bag.outside]
            wrong = losses(bag.found.values, units.truth[bag.outside], bool(vote.classes))
            loss += float(wrong @ weights)
            total += weights.sum()
        errors.append(loss / (total or math.nan))
    shares = _merits(np.array(errors), len(vote.classes), units.rows.size)
    return replace(vote, weights=shares / shares.sum(), errors=np.array(errors))


def _merits(errors: Floats, classes: int, n: int) -> Floats:
    with np.errstate(all="ignore"):
        if classes:
            # A member with no error counts as having made half of one.
            errors = np.maximum(errors, 0.5 / n)
            merits = np.log((1 - errors) / errors * (classes - 1))
        else:
            merits = 1 / errors if errors.all() else (errors == 0) * 1.0
    return np.fmax(merits, 0) if (merits > 0).any() else np.ones(errors.size)
