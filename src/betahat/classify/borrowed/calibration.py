"""From the decision values of pairs of classes to the probability of each class."""

import math

import numpy as np
from scipy.special import expit

from betahat.core.arrays import Bools, Floats

# A slope this small keeps the order of the decision values and claims nothing from them.
_LEAST_SLOPE = 1e-6


def sigmoid(decisions: Floats, first: Bools) -> tuple[float, float]:
    """The intercept and slope of the log odds of a pair's first class (Platt, 1999).

    Platt's targets stop short of 0 and 1, so the answer is finite even under separation.
    """
    count, others = int(first.sum()), int((~first).sum())
    targets = np.where(first, (count + 1) / (count + 2), 1 / (others + 2))
    level = math.log(targets.sum() / (1 - targets).sum())
    centre, spread = float(decisions.mean()), float(decisions.std())
    if spread <= 1e-12 * max(abs(centre), 1e-100):
        return level, 0.0
    x = np.array([np.ones(first.size), (decisions - centre) / spread])

    def loss(beta: Floats) -> float:
        eta = beta @ x
        return float(np.sum(np.logaddexp(0, eta) - targets * eta))

    beta = np.array([level, 0.0])
    for _ in range(100):
        p = expit(beta @ x)
        step = np.linalg.solve((x * p * (1 - p)) @ x.T + 1e-12 * np.eye(2), x @ (targets - p))
        before = loss(beta)
        while np.abs(step).max() > 1e-9 and loss(beta + step) > before:
            step /= 2
        beta += step
        if np.abs(step).max() <= 1e-9:
            break
    # By chance, held-out values of a useless model can point the wrong way.
    intercept, slope = beta.tolist() if beta[1] > _LEAST_SLOPE else (level, _LEAST_SLOPE)
    return intercept - slope * centre / spread, slope / spread


def coupled(pairwise: Floats, count: int) -> Floats:
    """A row of probabilities for each class, from a row for the first class of each pair.

    This is the second method of Wu, Lin and Weng (2004), solved exactly.
    """
    if count == 2:
        return np.vstack([pairwise, 1 - pairwise])
    (i, j), size = np.triu_indices(count, 1), pairwise.shape[1]
    r = np.zeros((size, count, count))
    r[:, i, j] = np.clip(pairwise.T, 1e-7, 1 - 1e-7)
    r[:, j, i] = 1 - r[:, i, j]
    q = -r * r.transpose(0, 2, 1)
    q[:, range(count), range(count)] = (r * r).sum(axis=1)
    # Where the probabilities sum to 1, adding 1 throughout moves no minimum, and q becomes regular.
    p = np.linalg.solve(q + 1, np.ones((size, count, 1)))[..., 0].clip(0).T
    return np.asarray(p / p.sum(axis=0))
