"""The choice among parameters that give the same curve.

Two like terms can trade places, a squared width can change its sign, and a phase can move by whole
turns. The choice is the one nearest the start. Without a start it has positive parameters, a small
phase, and like terms in rising order.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.curves.nonlinear.box import Box
from betahat.curves.nonlinear.curve import Curve
from betahat.curves.nonlinear.problem import Points
from betahat.curves.nonlinear.sifting import projected


def _as_written(curve: Curve) -> list[int]:
    steps = curve.graph.steps
    order = (int(step.value) for step in steps if step.operation == "parameter")
    return [j for j in order if not curve.linear[j]]


@lru_cache(maxsize=256)
def terms_of(curve: Curve) -> list[list[int]]:
    """The nonlinear parameters of each term that has a linear one as its coefficient."""
    order, uses = _as_written(curve), curve.graph.uses
    groups = dict.fromkeys(uses[curve.slopes[j]] for j in np.flatnonzero(curve.linear))
    return [[j for j in order if j in group] for group in groups if group]


@lru_cache(maxsize=256)
def _moves(curve: Curve) -> tuple[Ints, Floats]:
    """Exchanges and changes of sign that might leave the curve alone, as places and signs."""
    own, same = _as_written(curve), np.arange(len(curve.names))
    pairs = [list(pair) for pair in combinations(own, 2)] if len(own) <= 12 else []
    moves = [(same, np.ones(same.size))]
    for flipped in [*([j] for j in own), *pairs]:
        moves.append((same, np.where(np.isin(same, flipped), -1.0, 1.0)))
    alike = (x for x in combinations(terms_of(curve), 2) if len(x[0]) == len(x[1]))
    for one, other in [*(([i], [j]) for i, j in pairs), *alike]:
        places = same.copy()
        places[one], places[other] = other, one
        moves.append((places, np.ones(same.size)))
    return np.array([places for places, _ in moves]), np.array([signs for _, signs in moves])


def _half_turns(points: Points, theta: Floats) -> Floats:
    """For each phase, the change that turns its wave by half a cycle. Zero for other parameters."""
    curve, turns = points.curve, np.zeros(theta.size)
    if curve.angles:
        shifts = np.where(theta, np.abs(theta), 1)
        trials = np.vstack([theta, theta + np.diag(shifts)])
        for angles in curve.angle_program.run(trials, points.inputs):
            changes = angles[1:] - angles[0]
            even = np.ptp(changes, axis=1) < 1e-6 * np.abs(changes[:, 0])
            turns[even] = np.abs(np.pi * shifts / changes[:, 0])[even]
    return turns


def _turned(theta: Floats, turns: Floats, aim: Floats) -> Iterator[Floats]:
    for j in np.flatnonzero(turns):
        for count in np.round((aim[j] - theta[j]) / turns[j]) + np.array([-1, 0, 1]):
            yield theta + count * turns * (np.arange(theta.size) == j)


def _distances(theta: Floats, start: Floats, turns: Floats) -> Floats:
    """From each parameter to its start, on a scale that is the same whatever their units."""
    ratios = np.log(np.maximum(np.abs(theta / start), 1e-30)) ** 2 + 50 * (theta * start < 0)
    distances = np.where(turns, ((theta - start) / turns) ** 2, np.where(start, ratios, 0))
    return np.nan_to_num(distances)


def arranged(points: Points, theta: Floats, box: Box, start: Floats, *, own: bool) -> Floats:
    """If theta is the start's `own` optimum, it changes only where nothing gets farther from it."""
    curve, turns = points.curve, _half_turns(points, theta)
    places, signs = _moves(curve)
    order = _as_written(curve)
    for _ in range(4 * theta.size):
        trials = np.vstack([theta[places] * signs, *_turned(theta, turns, np.nan_to_num(start))])
        trials = trials[(trials == box.clipped(trials)).all(axis=1)]
        if own:
            distances = _distances(trials, start, turns)[:, order]
            trials = trials[(distances <= distances[0]).all(axis=1)]
        if len(trials) < 2:
            break
        solved = projected(points, trials, box)[0]
        residuals = points.residuals(solved)
        gaps = np.linalg.norm(residuals - residuals[0], axis=1)
        solved = solved[gaps <= 1e-6 * np.linalg.norm(residuals[0]) + 1e-10 * points.size]
        if len(solved) < 2:
            break
        negative = (solved < 0) & (turns == 0)
        distances = _distances(solved, start, turns)
        if own:
            distances[(distances > distances[0] + 1e-6).any(axis=1)] = np.inf
        keys = [
            distances.sum(axis=1).round(6),
            negative[:, order].sum(axis=1),
            negative.sum(axis=1),
            np.abs(solved[:, turns > 0]).sum(axis=1),
            *solved[:, order].T,
        ]
        if not (best := np.lexsort(keys[::-1])[0]):
            break
        theta = solved[best]
    return theta
