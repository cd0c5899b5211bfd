"""Exponential families (McCullagh and Nelder, 1989). A family knows nothing of the solver."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from betahat.core.arrays import Floats, Ints
from betahat.numeric.links import EPSILON, LINKS, LOG_TAILS, Link

# The first link of each family is its default.
_PROBABILITY = ("logit", "probit", "cloglog", "cauchit", "log", "identity")
_COUNT = ("log", "identity", "sqrt")
ALLOWED_LINKS = {
    "gaussian": ("identity", "log", "inverse", "sqrt"),
    "binomial": _PROBABILITY,
    "poisson": _COUNT,
    "gamma": ("inverse", "log", "identity", "sqrt"),
    "inverse_gaussian": ("inverse_square", "inverse", "log", "identity"),
    "quasibinomial": _PROBABILITY,
    "quasipoisson": _COUNT,
    "negative_binomial": _COUNT,
}
_FAR = 1e-9
_VARIANCE_POWER = {"gaussian": 0, "poisson": 1, "gamma": 2, "inverse_gaussian": 3}
# Above these a variance is negative, or overflows.
_HIGHEST_MEAN = {"binomial": 1, "gamma": 1e150, "inverse_gaussian": 1e100}


def _y_log_ratio(y: Floats, mu: Floats) -> Floats:
    """y log(y / mu), which is 0 at y = 0."""
    return np.asarray(y * np.log(np.maximum(y / mu, 1e-300)))


@dataclass(frozen=True)
class Family:
    """A distribution and a link. `theta` is the shape of the negative binomial."""

    name: str = "gaussian"
    link_name: str = "identity"
    theta: float = math.inf

    @property
    def infinite_theta(self) -> bool:
        """Before a fit, this asks for the negative binomial's theta to be estimated."""
        return self.name == "negative_binomial" and math.isinf(self.theta)

    @cached_property
    def kind(self) -> str:
        """The distribution whose variance function and deviance this family uses."""
        return "poisson" if self.infinite_theta else self.name.removeprefix("quasi")

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def quasi(self) -> bool:
        return self.name.startswith("quasi")

    @property
    def free_dispersion(self) -> bool:
        return self.name not in ("binomial", "poisson", "negative_binomial")

    @property
    def counts(self) -> bool:
        return self.kind in ("poisson", "negative_binomial")

    def variance(self, mu: Floats) -> Floats:
        if self.kind == "binomial":
            return mu * (1 - mu)
        if self.kind == "negative_binomial":
            return mu + mu * mu / self.theta
        return mu ** _VARIANCE_POWER[self.kind]

    def allows(self, mu: Floats) -> bool:
        """Whether every mean is possible. NaN is not."""
        low = -np.inf if self.kind == "gaussian" else 0
        return bool(low < mu.min() and mu.max() < _HIGHEST_MEAN.get(self.kind, np.inf))

    def first_means(self, y: Floats, weights: Floats | None, mean: float) -> Floats:
        """Means near the data and inside the family's range, to start from."""
        if self.kind == "binomial":
            trials = 1 if weights is None else weights
            return (trials * y + 0.5) / (trials + 1)
        if self.counts:
            return y + 0.1 * min(mean, 1)
        if self.kind == "gaussian" and self.link_name != "identity":
            return np.where(y * np.sign(mean) > 0, y, mean / 10)
        return y

    def _far(self, mu: Floats) -> Ints | None:
        """The rows whose probability is too near 0 or 1 to compute with, if there are any."""
        if self.link_name not in LOG_TAILS or not (mu.min() < _FAR or mu.max() > 1 - _FAR):
            return None
        return np.flatnonzero(np.abs(mu - 0.5) > 0.5 - _FAR)

    def _far_scores(self, y: Floats, eta: Floats) -> Floats:
        log_p, log_q, log_slope = LOG_TAILS[self.link_name](eta)
        return np.asarray(y * np.exp(log_slope - log_p) - (1 - y) * np.exp(log_slope - log_q))

    def working(self, y: Floats, eta: Floats, mu: Floats) -> tuple[Floats, Floats]:
        """The working weights at a prior weight of 1, and the working residuals."""
        slope = self.link.slope(eta, mu)
        weights, residuals = slope / self.variance(mu) * slope, (y - mu) / slope
        if (far := self._far(mu)) is not None:
            # The expected curvature vanishes out here even for a row that is badly missed, so the
            # observed one takes its place.
            y, eta = y[far], np.clip(eta[far], -1e4, 1e4)
            before, scores, after = (self._far_scores(y, eta + h) for h in (-1e-3, 0, 1e-3))
            weights[far] = np.maximum((before - after) / 2e-3, np.abs(scores) * EPSILON + 1e-300)
            residuals[far] = scores / weights[far]
        return weights, residuals

    def deviances(self, y: Floats, mu: Floats, eta: Floats | None = None) -> Floats:
        """Each row's deviance at weight 1: twice its log-likelihood below a perfect fit's.

        With `eta`, it is exact also where a probability rounds to 0 or 1.
        """
        if eta is not None and (far := self._far(mu)) is not None:
            deviances, y = self.deviances(y, mu), y[far]
            log_p, log_q, _ = LOG_TAILS[self.link_name](eta[far])
            best = special.xlogy(y, y) + special.xlogy(1 - y, 1 - y)
            deviances[far] = 2 * (best - y * log_p - (1 - y) * log_q)
            return deviances
        if self.kind == "gaussian":
            return (y - mu) ** 2
        if self.kind == "binomial":
            failure = 1 - y
            if not np.dot(y, failure):
                return np.asarray(-2 * np.log(np.abs(failure - mu)))
            return 2 * (_y_log_ratio(y, mu) + _y_log_ratio(failure, 1 - mu))
        if self.kind == "poisson":
            return 2 * (_y_log_ratio(y, mu) - (y - mu))
        if self.kind == "negative_binomial":
            shrinkage = (y + self.theta) * np.log1p((y - mu) / (mu + self.theta))
            return np.asarray(2 * (_y_log_ratio(y, mu) - shrinkage))
        if self.kind == "gamma":
            return np.asarray(2 * ((y - mu) / mu - np.log(y / mu)))
        return (y - mu) ** 2 / (y * mu * mu)

    def saturated_log_lik(self, y: Floats, dispersion: float = 1.0) -> Floats:
        """Each row's log-likelihood at mu = y, for the families that are not binomial."""
        if self.kind == "poisson":
            return np.asarray(special.xlogy(y, y) - y - special.gammaln(y + 1))
        if self.kind == "negative_binomial":
            ways = -special.betaln(y + 1, self.theta) - np.log(y + self.theta)
            share = special.xlogy(y, y / (y + self.theta))
            return np.asarray(ways + share - self.theta * np.log1p(y / self.theta))
        if self.kind == "gamma":
            shape = 1 / dispersion
            return np.asarray(shape * (math.log(shape) - 1) - math.lgamma(shape) - np.log(y))
        return np.asarray(-0.5 * np.log(2 * np.pi * dispersion * y**3))

    def probability_below(
        self, y: Floats, mu: Floats, weights: Floats, dispersion: float
    ) -> Floats:
        """P(Y <= y). A binomial y is a number of successes, and its weights are the trials."""
        if self.kind == "binomial":
            below = special.betainc(np.maximum(weights - y, 1e-300), y + 1, 1 - mu)
        elif self.kind == "poisson":
            below = special.gammaincc(y + 1, mu)
        elif self.kind == "negative_binomial":
            below = special.betainc(self.theta, y + 1, self.theta / (self.theta + mu))
        elif self.kind == "gamma":
            return np.asarray(special.gammainc(weights / dispersion, weights / dispersion * y / mu))
        elif self.kind == "inverse_gaussian":
            shape = weights / dispersion
            root = np.sqrt(shape / y)
            far = np.exp(2 * shape / mu + special.log_ndtr(-root * (y / mu + 1)))
            return np.asarray(special.ndtr(root * (y / mu - 1)) + far)
        else:
            return np.asarray(special.ndtr((y - mu) * np.sqrt(weights / dispersion)))
        return np.where(y < 0, 0.0, below)


GAUSSIAN = Family()


def gaussian_log_lik(squares: float, n: int, log_weights: float) -> float:
    """The maximised log-likelihood, from the weighted residual sum of squares."""
    if squares <= 0:
        return math.inf
    return 0.5 * (log_weights - n * (math.log(2 * math.pi * squares / n) + 1))


def binomial_saturated_log_lik(share: Floats, trials: Floats) -> Floats:
    """Each row's log-likelihood where the probability equals its own share of successes."""
    successes, failures = share * trials, (1 - share) * trials
    ways = -special.betaln(successes + 1, failures + 1) - np.log(trials + 1)
    return np.asarray(ways + special.xlogy(successes, share) + special.xlogy(failures, 1 - share))
