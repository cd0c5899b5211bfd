"""What gradient boosting minimises. Scores have a row for each row, and a column for each tree."""

import math
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import xlogy

from betahat.core.arrays import Floats
from betahat.core.errors import DataError
from betahat.core.numbers import number
from betahat.core.options import require_choice
from betahat.trees.boosted import chances
from betahat.trees.training import Training

Loss: TypeAlias = Literal["squared", "absolute", "poisson", "log_loss"]
MEASURES: dict[Loss, str] = {
    "squared": "mean squared error",
    "absolute": "mean absolute error",
    "poisson": "mean Poisson deviance",
    "log_loss": "log loss",
}


def loss_for(training: Training, wanted: Loss | None) -> Loss:
    allowed: tuple[Loss, ...] = ("squared", "absolute", "poisson")
    allowed = ("log_loss",) if training.n_classes else allowed
    require_choice("loss", wanted, (None, *allowed))
    y, index = training.sample.y, training.sample.index
    if wanted == "poisson" and y.min() < 0:
        raise DataError(
            f"The Poisson loss needs a response of at least 0, but '{training.target.text}' is "
            f"{number(y.min())} in row {index[y.argmin()] + 1}. Use another loss."
        )
    return wanted or allowed[0]


def outputs(loss: Loss, scores: Floats) -> Floats:
    """The numbers or the probabilities that scores stand for."""
    if loss == "log_loss":
        return chances(scores)
    return np.exp(np.minimum(scores, 700)) if loss == "poisson" else scores


def total_loss(loss: Loss, scores: Floats, y: Floats, w: Floats) -> float:
    eta = scores[:, 0]
    if loss == "squared":
        each = (y - eta) ** 2
    elif loss == "absolute":
        each = np.abs(y - eta)
    elif loss == "poisson":
        each = 2 * (xlogy(y, y) - y * (eta + 1) + outputs(loss, eta))
    elif scores.shape[1] == 1:
        each = np.log1p(np.exp(-np.abs(eta))) + np.maximum(eta, 0) - y * eta
    else:
        shifted = scores - scores.max(axis=1, keepdims=True)
        each = np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(y.size), y.astype(np.intp)]
    return float((each * w).sum())


def total_error(loss: Loss, scores: Floats, y: Floats, w: Floats) -> float:
    """The weight of the rows that are put in the wrong class, or the sum of squared errors."""
    if loss != "log_loss":
        return total_loss("squared", outputs(loss, scores), y, w)
    guesses = scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)
    return float((w * (guesses != y)).sum())


def unit_of(loss: Loss, y: Floats) -> float:
    """A power of two near the size of a numeric response, since gradients have single precision."""
    if loss == "log_loss":
        return 1.0
    size = float(np.mean(y if loss == "poisson" else np.abs(y - y.mean())))
    return 2.0 ** round(math.log2(size)) if size else 1.0


def steady_penalty(loss: Loss, y: Floats, w: Floats, rate: float) -> float:
    """The least penalty, from 1 up, with which no first step passes its goal by more than 1.

    Where a leaf has `seen` events and the model `due`, Newton's step on the log scale is
    (seen - due) / (due + penalty) and the goal is only log(seen / due). With a rare class or a
    skewed count, the step would be so large that the fit never recovers.
    """
    if loss == "log_loss":
        seen = np.bincount(y.astype(np.intp), w)
        seen = seen[seen > 0]
        due = seen * (seen / seen.sum())
    elif loss == "poisson":
        mean = np.average(y, weights=w)
        high = np.flatnonzero(y > mean)
        high = high[np.argsort(-y[high], kind="stable")]
        seen, due = np.cumsum(y[high] * w[high]), np.cumsum(mean * w[high])
    else:
        return 1.0
    return float(np.max(rate * (seen - due) / (1 + np.log(seen / due)) - due, initial=1.0))
