"""Link functions: from the mean mu to the linear predictor eta, and back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from betahat.core.arrays import Floats

EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Link:
    """`slope` is d mu / d eta, from eta and mu."""

    eta: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    slope: Callable[[Floats, Floats], Floats]
    ends_at_zero: bool = False

    def band(self, eta: Floats, reach: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean, and the lower and upper means over eta ± reach."""
        below, above = eta - reach, eta + reach
        if self.ends_at_zero:
            # An interval that crosses eta = 0 stops there, where the mean ends.
            below = np.where(eta > 0, np.maximum(below, 0.0), below)
            above = np.where(eta < 0, np.minimum(above, -0.0), above)
        with np.errstate(all="ignore"):
            ends = self.mean(below), self.mean(above)
            return self.mean(eta), np.minimum(*ends), np.maximum(*ends)


def _inside(probability: Floats) -> Floats:
    """A mean of exactly 0 or 1 would have no variance."""
    return np.minimum(np.maximum(probability, EPSILON), 1 - EPSILON)


LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, lambda eta, mu: np.ones_like(mu)),
    "log": Link(np.log, lambda eta: np.maximum(np.exp(eta), 1e-150), lambda eta, mu: mu),
    "logit": Link(
        special.logit,
        lambda eta: _inside(1 / (1 + np.exp(np.minimum(-eta, 700)))),
        lambda eta, mu: mu * (1 - mu),
    ),
    "probit": Link(
        special.ndtri,
        lambda eta: _inside(special.ndtr(eta)),
        lambda eta, mu: np.maximum(np.exp(-eta * eta / 2) / np.sqrt(2 * np.pi), EPSILON),
    ),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: _inside(-np.expm1(-np.exp(np.minimum(eta, 700)))),
        lambda eta, mu: np.maximum(np.exp(eta - np.exp(np.minimum(eta, 700))), EPSILON),
    ),
    "cauchit": Link(
        lambda mu: np.tan(np.pi * (mu - 0.5)),
        lambda eta: _inside(np.arctan2(1, -eta) / np.pi),
        lambda eta, mu: 1 / (np.pi * (1 + eta * eta)),
    ),
    "inverse": Link(np.reciprocal, np.reciprocal, lambda eta, mu: -mu * mu, True),
    "sqrt": Link(
        np.sqrt, lambda eta: np.where(eta >= 0, eta * eta, np.nan), lambda eta, mu: 2 * eta, True
    ),
    "inverse_square": Link(
        lambda mu: mu**-2.0, lambda eta: eta**-0.5, lambda eta, mu: -(mu**3) / 2, True
    ),
}


def _cloglog_logs(eta: Floats) -> tuple[Floats, Floats, Floats]:
    rate = np.exp(np.minimum(eta, 300))
    return np.where(eta < -30, eta, np.log(-np.expm1(-rate) + 1e-300)), -rate, eta - rate


# log p, log(1 - p) and log(dp / d eta), exact where p itself would round to 0 or 1.
LOG_TAILS: dict[str, Callable[[Floats], tuple[Floats, Floats, Floats]]] = {
    "logit": lambda eta: (p := special.log_expit(eta), q := special.log_expit(-eta), p + q),
    "probit": lambda eta: (
        special.log_ndtr(eta),
        special.log_ndtr(-eta),
        -(eta * eta + np.log(2 * np.pi)) / 2,
    ),
    "cloglog": _cloglog_logs,
}
