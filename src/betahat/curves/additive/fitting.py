"""Penalised IRLS, with the smoothing parameters chosen afresh from each pass over the rows."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.errors import FitError
from betahat.curves.additive.smoothness import Point, Problem, best_point, rougher_start
from betahat.formula.frame import add_each
from betahat.formula.rows import Rows
from betahat.numeric.families import GAUSSIAN
from betahat.numeric.matrix import QuadraticForm
from betahat.numeric.triangle import ACCURATE, invert
from betahat.regression.irls import Likelihood, Sums, descend, maximise, working_values
from betahat.regression.theta import best_theta, moment_estimate

_MOST_ITERATIONS, _UNDAMPED = 100, 12
# With more rows than this, a sample gives the start, and the weights' drift no longer matters.
_SAMPLE, _MANY = 20_000, 60_000
# A likelihood, coefficients, their sums, and the penalties in good units.
_Start = tuple[Likelihood, Floats, Sums, Floats]


@dataclass(frozen=True)
class Smoothed:
    """`sums` are without the penalty. `point` has only the `kept` columns."""

    likelihood: Likelihood
    beta: Floats
    penalty: Floats
    sums: Sums
    kept: Ints
    point: Point
    converged: bool
    iterations: int


def _balanced(penalties: Floats, gram: Floats) -> Floats:
    """The penalties in units at which each takes away about half of its columns' freedom."""
    sizes = np.maximum(gram.diagonal(), 1e-10 * gram.diagonal().max())
    units = [np.median(sizes[row > 0] / row[row > 0]) for row in penalties]
    return penalties * np.reshape(units, (-1, 1))


def _pulls(likelihood: Likelihood, beta: Floats, point: Point, kept: Ints) -> tuple[Floats, float]:
    """The slopes of ½ log|X'WX + S| through W: in each smoothing parameter, and in theta."""
    root = np.zeros((beta.size, kept.size))
    root[kept] = invert(point.r)
    form, family = QuadraticForm(root), likelihood.family
    wider = replace(family, theta=family.theta * 1.0001)
    relative = family.link_name in ("identity", "sqrt", "inverse", "inverse_square")

    def summarise(rows: Rows) -> tuple[Floats, float]:
        eta, variances = rows.predictor(beta), rows.x.squared_norms(form)
        nudge = 1e-5 * (np.abs(eta) + 1e-300 if relative else 1)
        with np.errstate(all="ignore"):
            here, above, other = (
                working_values(rows, own, x, own.link.mean(x))[0]
                for own, x in ((family, eta), (family, eta + nudge), (wider, eta))
            )
            slopes = np.nan_to_num(variances * (above - here) / nudge)
        return rows.x.dot(slopes), float(variances @ (other - here)) / (1e-4 * family.theta)

    of_beta, of_theta = likelihood.frame.fold(summarise, add_each)
    return point.drifts @ of_beta[kept] / 2, of_theta / 2


def _warm_start(
    likelihood: Likelihood, penalties: Floats, method: str, free_theta: bool
) -> _Start | None:
    """The fit to a sample, if it beats a flat fit on all the rows. With rare events it may not."""
    part = replace(likelihood, frame=likelihood.frame.sampled(_SAMPLE), n=_SAMPLE)
    if not (pilot := smoothed(part, penalties, method, free_theta)).converged:
        return None
    own = replace(likelihood, family=pilot.likelihood.family)
    sums, flat = own.sums(pilot.beta), replace(own, frame=own.frame.without_terms())
    if not sums.deviance < flat.sums(flat.flat_start(), curvature=False).deviance:
        return None
    return own, pilot.beta, sums, _balanced(penalties, sums.gram)


def _cold_start(likelihood: Likelihood, penalties: Floats) -> _Start:
    if likelihood.family == GAUSSIAN:
        sums = likelihood.sums(beta := likelihood.flat_start())
        return likelihood, beta, sums, _balanced(penalties, sums.gram)
    if (first := likelihood.sums(None)).deviance < math.inf:
        penalties = _balanced(penalties, first.gram)
    rough = maximise(replace(likelihood, penalty=penalties.sum(axis=0)), rough=True)
    return likelihood, rough.beta, rough.sums.plain or rough.sums, penalties


def smoothed(likelihood: Likelihood, penalties: Floats, method: str, free_theta: bool) -> Smoothed:
    """The coefficients and the smoothing parameters that agree with each other.

    With REML, that is where Laplace's approximation to the restricted likelihood is level.
    """
    if likelihood.family != GAUSSIAN and likelihood.n > _MANY:
        # What goes wrong from a sample's fit need not go wrong from the rows themselves.
        with suppress(FitError):
            start = _warm_start(likelihood, penalties, method, free_theta)
            if start and (found := _iterated(start, method, free_theta)).converged:
                return found
    return _iterated(_cold_start(likelihood, penalties), method, free_theta)


def _iterated(start: _Start, method: str, free_theta: bool) -> Smoothed:
    likelihood, beta, sums, penalties = start
    logs: Floats = np.zeros(len(penalties))
    first = replace(likelihood, penalty=penalties.sum(axis=0))
    kept = first.triangle(beta, sums.gram + np.diag(penalties.sum(axis=0)), None, ACCURATE).kept
    linear, converged, of_theta = likelihood.family == GAUSSIAN, False, 0.0
    pull: Floats = np.zeros(logs.size)
    drifting = method == "reml" and not linear and likelihood.n <= _MANY and logs.size > 0
    for iteration in range(1, _MOST_ITERATIONS + 1):
        own = beta[kept], sums.deviance, sums.score[kept], sums.gram[np.ix_(kept, kept)]
        problem = Problem(
            *own, penalties[:, kept], likelihood.n, likelihood.family.free_dispersion, pull
        )
        if iteration == 1 and (shift := rougher_start(problem, method)).any():
            penalties = penalties * np.exp(shift)[:, None]
            problem = replace(problem, penalties=penalties[:, kept])
        point, level = best_point(problem, logs, method)
        if iteration > _UNDAMPED:
            # The two can chase each other in a circle, which shorter moves break.
            point = problem.at(logs + (point.logs - logs) * _UNDAMPED / (2 * iteration))
        if not point.possible:
            raise FitError("The terms are too nearly collinear to be estimated. Remove some.")
        logs, penalty, step = point.logs, np.exp(point.logs) @ penalties, np.zeros(beta.size)
        step[kept] = point.beta - beta[kept]
        size = float(np.sum((point.r @ step[kept]) ** 2)) / likelihood.unit(sums)
        # For least squares the quadratic is exact, unless what it leaves is mostly rounding.
        if linear and (point.deviance > 1e-6 * sums.deviance or iteration > 2):
            sums = replace(sums, deviance=point.deviance, pearson=point.deviance)
            beta, converged = beta + step, level
            break
        if size < 1e-7 and iteration > drifting + free_theta:
            beta, converged = beta + step, level
            break
        if drifting and size < 100:
            pull, of_theta = _pulls(likelihood, beta, point, kept)
        now = sums.deviance + float(penalty @ beta**2)
        if (moved := descend(replace(likelihood, penalty=penalty), beta, step, now)) is None:
            converged = size < 1e-4
            break
        beta, sums = moved[0], moved[1].plain or moved[1]
        if free_theta:
            theta = likelihood.family.theta
            theta = moment_estimate(likelihood, beta) if math.isinf(theta) else theta
            theta = best_theta(likelihood, beta, theta, of_theta)[0] if theta < math.inf else theta
            likelihood = replace(likelihood, family=replace(likelihood.family, theta=theta))
            sums = likelihood.sums(beta)
    return Smoothed(likelihood, beta, penalty, sums, kept, point, converged, iteration)
