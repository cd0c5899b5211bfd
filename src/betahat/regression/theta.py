"""The shape theta of a negative binomial model, by maximum likelihood (Lawless, 1987)."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from betahat.core.arrays import Floats, Ints
from betahat.formula.rows import Rows
from betahat.regression.irls import Likelihood, Optimum, maximise

# Beyond this many times the mean count, the extra variance is lost in rounding error.
_POISSON_LIMIT = 1e7


def _derivatives(likelihood: Likelihood, beta: Floats, theta: float) -> Floats:
    """The log-likelihood's slope in theta, and minus its curvature, at fixed means."""
    link = likelihood.family.link

    def summarise(rows: Rows) -> Floats:
        y, mu = rows.y, link.mean(rows.predictor(beta))
        weights = rows.counted_weights
        # Counts repeat, and these special functions are slow.
        counts, codes = np.unique(y, return_inverse=True)
        totals, shape = np.bincount(codes, weights), counts + theta
        slope = totals @ (special.digamma(shape) - special.digamma(theta))
        bend = totals @ (special.zeta(2, theta) - special.zeta(2, shape))
        near = 1 / (theta + mu)
        slope += weights @ ((mu - y) * near - np.log1p(mu / theta))
        bend += weights @ ((mu - y) * near * near - mu * near / theta)
        return np.array([slope, bend])

    return likelihood.frame.fold(summarise)


def moment_estimate(likelihood: Likelihood, beta: Floats) -> float:
    """Infinite where the counts vary no more than a Poisson allows."""
    link = likelihood.family.link

    def summarise(rows: Rows) -> Floats:
        mu = link.mean(rows.predictor(beta))
        parts = np.stack([mu * mu, (rows.y - mu) ** 2 - rows.y])
        return np.asarray(parts.sum(axis=1) if rows.weights is None else parts @ rows.weights)

    squares, excess = likelihood.frame.fold(summarise)
    return float(squares / excess) if excess > 0 else math.inf


def best_theta(
    likelihood: Likelihood, beta: Floats, theta: float, pull: float = 0.0
) -> tuple[float, float]:
    """Newton's method in log theta, kept inside a bracket. Gives theta and its standard error.

    `pull` is taken from the log-likelihood's slope.
    """
    low, high = 0.0, math.inf
    for _ in range(100):
        if theta > _POISSON_LIMIT * max(1, likelihood.mean):
            return math.inf, math.nan
        slope, bend = _derivatives(likelihood, beta, theta)
        slope -= pull
        low, high = (theta, high) if slope > 0 else (low, theta)
        curvature = theta * bend - slope
        step = (
            float(np.clip(slope / curvature, -2, 2)) if curvature > 0 else math.copysign(2, slope)
        )
        theta *= math.exp(step)
        if abs(step) < 1e-6 or high < low * (1 + 1e-9):
            break
        if not low < theta < high:
            theta = math.sqrt(low * high)
    return theta, 1 / math.sqrt(bend) if bend > 0 else math.nan


def maximise_with_theta(
    likelihood: Likelihood, start: Floats | None = None, kept: Ints | None = None
) -> tuple[Likelihood, Optimum, float]:
    """Alternate between beta and theta, which are nearly independent. Also gives theta's error."""
    optimum = maximise(likelihood, start, kept)
    theta = likelihood.family.theta
    theta = moment_estimate(likelihood, optimum.beta) if math.isinf(theta) else theta
    error = math.nan
    for _ in range(100):
        if math.isfinite(theta):
            theta, error = best_theta(likelihood, optimum.beta, theta)
        previous = likelihood.family.theta
        if theta == previous or abs(theta - previous) < 1e-8 * error:
            return likelihood, optimum, error
        likelihood = replace(likelihood, family=replace(likelihood.family, theta=theta))
        warm = optimum.beta if optimum.direction is None else None
        optimum = maximise(likelihood, warm, optimum.triangle.kept)
    return likelihood, replace(optimum, converged=False), error
