"""Judging many guesses at once, by variable projection (Golub and Pereyra, 1973; Kaufman, 1975).

The parameters in which the curve is linear are solved for, so that only the others are searched.
"""

import numpy as np

from betahat.core.arrays import Bools, Floats
from betahat.curves.nonlinear.box import Box
from betahat.curves.nonlinear.problem import Points

_CELLS = 30_000


def projected(points: Points, theta: Floats, box: Box) -> tuple[Floats, Floats]:
    """Each row of `theta` with its best linear parameters, and its sum of squares or infinity."""
    step = max(1, _CELLS // points.n)
    if len(theta) <= step:
        return _projected(points, theta, box)
    parts = [_projected(points, theta[i : i + step], box) for i in range(0, len(theta), step)]
    return np.concatenate([x for x, _ in parts]), np.concatenate([x for _, x in parts])


def _projected(points: Points, theta: Floats, box: Box) -> tuple[Floats, Floats]:
    linear = points.curve.linear
    theta = np.where(linear, 0.0, theta)
    rows = points.about_response(points.curve.basis(theta, points.inputs))
    residuals = rows[:, -1]
    if linear.any():
        gram, scales = _gram(rows)
        beta: Floats = _solve(gram[:, :-1, :-1], gram[:, :-1, -1:])[..., 0] * scales
        if not box.open:
            beta = _bounded(beta, gram, scales, Box(box.lower[linear], box.upper[linear]))
        residuals = residuals - (beta[:, None] @ rows[:, :-1])[:, 0]
        theta[:, linear] = beta
    squares = np.einsum("ij,ij->i", residuals, residuals)
    return theta, np.where(np.isfinite(squares + theta.sum(axis=1)), squares, np.inf)


def _bounded(beta: Floats, gram: Floats, scales: Floats, box: Box) -> Floats:
    """Hold the coefficients that passed a bound there, and solve for the others again."""
    held = (inside := box.clipped(beta)) != beta
    if not held.any():
        return beta
    fixed = np.where(held, inside / scales, 0)
    right = gram[:, :-1, -1:] - gram[:, :-1, :-1] @ fixed[..., None]
    rest = _solve(_without(gram[:, :-1, :-1], held), right)[..., 0] * scales
    return box.clipped(np.where(held, inside, rest))


def _gram(rows: Floats) -> tuple[Floats, Floats]:
    """Cross-products with all but the last row scaled to a length of 1, and those scales."""
    gram = rows @ rows.transpose(0, 2, 1)
    lengths = np.sqrt(np.einsum("ijj->ij", gram))
    # The squares of a term such as exp(rate * year) can leave the range of a float.
    extreme = ((lengths > 1e150) | (lengths < 1e-150)).any(axis=1)
    scales = 1 / lengths
    scales[:, -1] = 1
    gram *= scales[:, None] * scales[..., None]
    if extreme.any():
        part = rows[extreme]
        small = 1 / np.maximum(np.abs(part).max(axis=2), 1e-300)
        small[:, -1] = 1
        part *= small[..., None]
        products = part @ part.transpose(0, 2, 1)
        more = np.maximum(np.einsum("ijj->ij", products), 1) ** -0.5
        more[:, -1] = 1
        gram[extreme], scales[extreme] = products * more[:, None] * more[..., None], small * more
    gram[~np.isfinite(gram.sum(axis=(1, 2)))] = 0
    return gram, scales[:, :-1]


def _without(gram: Floats, held: Bools) -> Floats:
    return gram * ~(held[:, None] | held[..., None])


def _solve(matrices: Floats, right: Floats, ridge: Floats | float = 0.0) -> Floats:
    """Solutions of systems whose diagonals are at most 1. A tiny ridge keeps them regular."""
    size = matrices.shape[-1]
    if size == 1:
        return right / (matrices * (1 + ridge) + 1e-15)
    return np.linalg.solve(matrices + np.eye(size) * (matrices * ridge + 1e-14 * size), right)


def improved(
    points: Points, theta: Floats, squares: Floats, damping: Floats, box: Box
) -> tuple[Floats, Floats, Floats]:
    """One Levenberg-Marquardt step for each row of `theta`, with its new squares and damping."""
    linear = points.curve.linear
    own, given = np.flatnonzero(~linear), np.flatnonzero(linear)
    gram, scales = _gram(points.tangent(theta))
    if not box.open:
        pinned = box.pinned(theta, gram[:, :-1, -1])
        gram = _without(gram, np.column_stack([pinned, np.zeros(len(theta), bool)]))
    wanted = np.append(own, -1)
    system = gram[:, own[:, None], wanted]
    if given.size:
        cross = gram[:, given[:, None], wanted]
        taken = _solve(gram[:, given[:, None], given], cross)
        system = system - cross[..., :-1].transpose(0, 2, 1) @ taken
    trial = theta.copy()
    step = _solve(system[..., :-1], system[..., -1:], damping[:, None, None])
    trial[:, own] += step[..., 0] * scales[:, own]
    trial, reached = projected(points, box.clipped(trial), box)
    better = reached < squares
    return (
        np.where(better[:, None], trial, theta),
        np.minimum(reached, squares),
        np.where(better, damping / 8, np.maximum(damping * 10, 1e-6)),
    )
