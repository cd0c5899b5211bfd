"""A start for Newton's method where curvature is dear, by L-BFGS (Liu and Nocedal, 1989).

With k coefficients, a pass that finds the curvature costs about k / 15 passes that do not.
"""

from collections import deque
from functools import partial

import numpy as np

from betahat.core.arrays import Floats
from betahat.regression.categorical.softmax import Multinomial
from betahat.regression.irls import Optimum, descend, maximise

_LEAST_COEFFICIENTS, _LEAST_ROWS, _MOST_ROWS = 30, 2_000, 100_000
_MEMORY, _MOST_STEPS = 30, 100
_SUSPECT_VARIANCE = 1e6


def _flat_covariances(likelihood: Multinomial) -> Floats:
    """At the flat start, the covariance is the Kronecker product of this and (X'WX)⁻¹."""
    shares = likelihood.shares
    return np.asarray(np.diag(1 / shares[1:]) + 1 / shares[0])


def _quasi_newton(likelihood: Multinomial) -> Floats:
    classes, columns = _flat_covariances(likelihood), likelihood.columns

    def guess(score: Floats) -> Floats:
        return (classes @ columns.solve(score.reshape(len(classes), -1).T).T).ravel()

    beta, scale = likelihood.flat_start(), 1.0
    sums = likelihood.sums(beta, curvature=False)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    for _ in range(_MOST_STEPS):
        left, amounts = sums.score.copy(), []
        for move, fall, curve in reversed(history):
            amounts.append(move @ left / curve)
            left -= amounts[-1] * fall
        step = scale * guess(left)
        for (move, fall, curve), amount in zip(history, reversed(amounts), strict=True):
            step += (amount - fall @ step / curve) * move
        size = float(step @ sums.score) / likelihood.unit(sums)
        # The step is only an estimate, so it must be well below what Newton's method accepts.
        if likelihood.negligible(100 * size, 10 * likelihood.movement(step)):
            return beta + step
        if (moved := descend(likelihood, beta, step, sums.deviance, curvature=False)) is None:
            break
        move, fall = moved[0] - beta, sums.score - moved[1].score
        beta, sums = moved
        if not (curve := float(move @ fall)) > 0:
            break
        history.append((move, fall, curve))
        scale = curve / float(fall @ guess(fall))
    return beta


def maximise_classes(likelihood: Multinomial) -> Optimum:
    """Very many rows are left to `maximise`, which starts from a sample of them."""
    columns = likelihood.columns
    kept = likelihood.in_every_class(columns.kept)
    if likelihood.n > _MOST_ROWS:
        return maximise(likelihood)
    plain = partial(maximise, likelihood, likelihood.flat_start(), kept)
    if kept.size < _LEAST_COEFFICIENTS or likelihood.n < _LEAST_ROWS:
        return plain()
    optimum = maximise(likelihood, _quasi_newton(likelihood), kept)
    flat = np.outer(_flat_covariances(likelihood).diagonal(), (columns.inverse**2).sum(axis=1))
    growth = (optimum.triangle.inverse**2).sum(axis=1) / flat.ravel()
    # Under separation, a long stride can land where the likelihood is too level to show it.
    trusted = optimum.converged and growth.max() < _SUSPECT_VARIANCE
    return optimum if trusted or optimum.direction is not None else plain()
