"""Iteratively reweighted least squares with step halving. Each iteration is one fold."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.errors import FitError
from betahat.core.values import Finding
from betahat.formula.frame import ModelFrame, add_each
from betahat.formula.rows import Rows
from betahat.formula.variables import Factor
from betahat.numeric.families import Family
from betahat.numeric.triangle import ACCURATE, Triangle, triangulate
from betahat.regression.separation import is_unbounded

_MOST_ITERATIONS = 100
_MOST_HALVINGS = 40
_DAMPED_RESIDUAL, _WILD_MOVEMENT = 4.0, 15.0
# A step towards the optimum needs only a few digits of the curvature.
_ROUGH = 1e11
_UNITLESS_LINKS = ("logit", "probit", "cloglog", "cauchit", "log")
_LEAST_SAMPLE, _SAMPLE_SHARE = 20_000, 16


@dataclass(frozen=True)
class Sums:
    """The deviance at some coefficients and, where it is finite, its derivatives.

    `misses` is above zero if some row's own deviance is huge. If a penalty has been added, `plain`
    has the sums without it.
    """

    deviance: float
    pearson: float
    weight: float
    misses: int
    score: Floats
    gram: Floats
    plain: "Sums | None" = None


@dataclass(frozen=True)
class Optimum:
    """`direction`, if any, is one in which the likelihood rises for ever."""

    beta: Floats
    triangle: Triangle
    sums: Sums
    iterations: int
    converged: bool
    direction: Floats | None = None

    def unconverged(self, remedy: str) -> Finding:
        return Finding(
            "not_converged",
            f"The fit had not converged when it stopped after {self.iterations} iterations, so "
            "its estimates are not the best ones.",
            f"Look for extreme values in the predictors, or {remedy}.",
            "invalid",
        )


def working_values(
    rows: Rows, family: Family, eta: Floats, mu: Floats, damped: bool = False
) -> tuple[Floats, Floats]:
    """The working weights and the working residuals.

    Damping raises the weights until no residual is large. That keeps the gradient, and stops a
    badly fitted level from throwing its coefficient far past the optimum.
    """
    weights, residuals = family.working(rows.y, eta, mu)
    if damped:
        excess = np.maximum(np.abs(residuals) / _DAMPED_RESIDUAL, 1)
        weights, residuals = weights * excess, residuals / excess
    return weights if rows.weights is None else weights * rows.weights, residuals


@dataclass(frozen=True)
class Likelihood:
    """A family on a frame. `mean` is the mean response, and `n` counts the weighted rows.

    Each squared coefficient, times its `penalty`, is added to the deviance.
    """

    frame: ModelFrame
    family: Family
    mean: float
    n: int
    damped: bool = False
    penalty: Floats | None = None

    def _state(self, beta: Floats | None) -> Callable[[Rows], tuple[Floats, Floats]]:
        """A function from rows to eta and mu. With no coefficients, they come from the data."""
        family, mean = self.family, self.mean
        # Under separation the start decides where the fit stops, and a class with a weight of 2
        # must give the coefficients that a repeated row does.
        weighted = not isinstance(self.frame.response, Factor)

        def state(rows: Rows) -> tuple[Floats, Floats]:
            if beta is None:
                mu = family.first_means(rows.y, rows.weights if weighted else None, mean)
                return family.link.eta(mu), mu
            eta = rows.predictor(beta)
            return eta, family.link.mean(eta)

        return state

    def sums(self, beta: Floats | None, *, curvature: bool = True) -> Sums:
        """One pass. Without coefficients, the score is that of a step from zero."""
        family, state, damped = self.family, self._state(beta), self.damped

        def summarise(rows: Rows) -> tuple[Any, ...]:
            with np.errstate(all="ignore"):
                eta, mu = state(rows)
                if not family.allows(mu):
                    return math.inf, 0.0, 0.0, 0, 0.0, 0.0
                weights, residuals = working_values(rows, family, eta, mu, damped)
                if beta is None:
                    residuals += eta if rows.offset is None else eta - rows.offset
                weighted = weights * residuals
                deviances = family.deviances(rows.y, mu, eta)
                deviance = deviances.sum() if rows.weights is None else deviances @ rows.weights
                gram = rows.x.gram(weights) if curvature else 0.0
                totals = float(deviance), float(weighted @ residuals), float(weights.sum())
                return *totals, int(deviances.max() > 40), rows.x.dot(weighted), gram

        sums = Sums(*self.frame.fold(summarise, add_each))
        finite = math.isfinite(sums.deviance + sums.pearson) and np.isfinite(sums.gram).all()
        if not finite:
            return replace(sums, deviance=math.inf)
        if self.penalty is None:
            return sums
        at = np.zeros(self.penalty.size) if beta is None else beta
        deviance, score = (
            sums.deviance + float(self.penalty @ at**2),
            sums.score - self.penalty * at,
        )
        gram = sums.gram + np.diag(self.penalty)
        return replace(sums, deviance=deviance, score=score, gram=gram, plain=sums)

    def triangle(
        self, beta: Floats | None, gram: Floats, kept: Ints | None, accuracy: float = _ROUGH
    ) -> Triangle:
        """The factor of `gram`. Aliased columns are looked for if `kept` is None."""
        family, state, damped = self.family, self._state(beta), self.damped

        def regram(basis: Floats) -> Floats:
            own = self.frame.densely().fold(
                lambda rows: rows.x.whitened_gram(
                    working_values(rows, family, *state(rows), damped=damped)[0], basis
                )
            )
            return own if self.penalty is None else own + basis.T * self.penalty @ basis

        centre = self.frame.design.centre
        return triangulate(gram, regram, centre=centre, among=kept, accuracy=accuracy)

    def first_triangle(self, first: Sums, kept: Ints | None = None) -> Triangle:
        """The factor of the pass that starts from the data, where aliased columns show best."""
        return self.triangle(None, first.gram, kept, ACCURATE)

    def unit(self, sums: Sums) -> float:
        """The change in deviance that a move of about one standard error makes."""
        if not self.family.free_dispersion:
            return 1.0
        # The floor is the rounding error of a perfect fit.
        mean = np.array(self.mean or 1.0)
        return max(sums.pearson / self.n, 1e-12 * float(mean * mean / self.family.variance(mean)))

    def movement(self, step: Floats) -> float:
        """The most that one coefficient's step changes any row's eta, where eta has no units."""
        if self.family.link_name not in _UNITLESS_LINKS:
            return 0.0
        return float((np.abs(step) * self.frame.design.reach).max(initial=0))

    def negligible(self, size: float, movement: float) -> bool:
        """Whether a step of this squared size, in standard errors, would change no figure."""
        return size <= min(max(1e-20 * self.n**2, 1e-16), 1e-7) and movement < 1e-6

    def exhausted(self, size: float) -> bool:
        """Whether to stop at a step of this squared size, where there is no optimum to reach."""
        return size < 1e-8

    def flat_start(self) -> Floats:
        """Coefficients that give about the mean response in every row."""
        beta = np.zeros(self.frame.design.width)
        if self.frame.design.intercept:
            variables = self.frame.survey.variables
            offsets = (
                getattr(variables[text], "centre", [0])[0] for text in self.frame.design.offsets
            )
            with np.errstate(all="ignore"):
                beta[0] = self.family.link.eta(np.array(self.mean)) - sum(offsets)
        return beta


def descend(
    likelihood: Likelihood, beta: Floats, step: Floats, deviance: float, curvature: bool = True
) -> tuple[Floats, Sums] | None:
    """Take a step, halving it until the means are possible and the deviance has not risen."""
    allowed = deviance + 1e-11 * (
        abs(deviance) + likelihood.n * (not likelihood.family.free_dispersion)
    )
    for _ in range(_MOST_HALVINGS):
        sums = likelihood.sums(beta + step, curvature=curvature)
        if sums.deviance < math.inf and sums.deviance <= allowed:
            return beta + step, sums
        step = step / 2
    return None


def damped_step(likelihood: Likelihood, beta: Floats, kept: Ints) -> Floats:
    damped = replace(likelihood, damped=True)
    sums = damped.sums(beta)
    return damped.triangle(beta, sums.gram, kept).solve(sums.score)


def _cold_start(likelihood: Likelihood, kept: Ints | None) -> tuple[Floats, Sums, Ints]:
    """R's first step from the data, drawn back towards a flat fit if it is far worse than that."""
    first, flat = likelihood.sums(None), likelihood.flat_start()
    moved = None
    if first.deviance < math.inf:
        triangle = likelihood.first_triangle(first, kept)
        beta, level = triangle.solve(first.score), likelihood.sums(flat, curvature=False).deviance
        if level == math.inf:
            flat = beta
        moved = descend(likelihood, flat, beta - flat, 100 * level)
        if moved is None and level < math.inf:
            moved = flat, likelihood.sums(flat)
    if moved is None:
        family = likelihood.family
        raise FitError(
            f"No coefficients were found for which the {family.link_name} link gives possible "
            f"{family.name} means in every row. Keep the intercept, or use another link."
        )
    return *moved, triangle.kept


def _warm_start(likelihood: Likelihood) -> Floats | None:
    """For many rows: fit a sample, then let its curvature guide cheap passes over them all."""
    frame = likelihood.frame
    count = max(
        _LEAST_SAMPLE, 200 * frame.design.width, min(likelihood.n // _SAMPLE_SHARE, 100_000)
    )
    if likelihood.n < 4 * count or count * frame.design.width > 2e7:
        return None
    try:
        pilot = maximise(replace(likelihood, frame=frame.sampled(count), n=count), rough=True)
    except FitError:
        return None
    if not pilot.converged or pilot.direction is not None:
        return None
    return approach(likelihood, pilot.beta, pilot.triangle, count / likelihood.n)


def approach(
    likelihood: Likelihood, beta: Floats, guide: Triangle, scale: float = 1.0
) -> Floats | None:
    """Newton steps with a fixed curvature, for as long as they converge quickly."""
    best, deviance, last = None, math.inf, math.inf
    while True:
        sums = likelihood.sums(beta, curvature=False)
        if not sums.deviance < deviance + 1e-11 * abs(deviance):
            return best
        step = guide.solve(sums.score) * scale
        size = float(step @ sums.score) / likelihood.unit(sums)
        if not size < last / 10:
            return beta
        shrinkage = size / last if last < math.inf else 1
        if likelihood.negligible(size * shrinkage, likelihood.movement(step) * shrinkage**0.5):
            return beta + step
        best, beta, deviance, last = beta, beta + step, sums.deviance, size


def maximise(
    likelihood: Likelihood,
    start: Floats | None = None,
    kept: Ints | None = None,
    *,
    rough: bool = False,
) -> Optimum:
    """Fit the columns in `kept`, or all that are not aliased. `rough` stops early."""
    beta = _warm_start(likelihood) if start is None and kept is None and not rough else start
    sums = None if beta is None else likelihood.sums(beta)
    if beta is None or sums is None or sums.deviance == math.inf:
        beta, sums, kept = _cold_start(likelihood, kept)
    converged, direction, last = False, None, math.inf
    iteration = 0
    while iteration < (8 if rough else _MOST_ITERATIONS):
        iteration += 1
        triangle = likelihood.triangle(beta, sums.gram, kept, ACCURATE if kept is None else _ROUGH)
        kept, step = triangle.kept, triangle.solve(sums.score)
        size = float(step @ sums.score) / likelihood.unit(sums)
        movement = likelihood.movement(step)
        # Near a finite optimum the steps shrink fast, until they are rounding error.
        stalling = direction is None and last / 50 < size < 1e-3 and movement > 1e-3
        if stalling and is_unbounded(likelihood.frame, likelihood.family, step):
            direction = step
        if direction is None:
            settled = (
                size < 1 and movement < 0.1 if rough else likelihood.negligible(size, movement)
            )
            converged = settled or last <= size < 1e-10
        if converged or (direction is not None and likelihood.exhausted(size)):
            break
        if movement > _WILD_MOVEMENT and direction is None and sums.pearson > sums.deviance:
            step = damped_step(likelihood, beta, kept)
        moved = descend(likelihood, beta, step, sums.deviance)
        if moved is None or np.array_equal(moved[0], beta):
            converged = size < 1e-6 and direction is None
            break
        (beta, sums), last = moved, size
    if not rough and (triangle.inflation > ACCURATE or not converged):
        triangle = likelihood.triangle(beta, sums.gram, kept, ACCURATE)
    return Optimum(
        beta + step if converged else beta, triangle, sums, iteration, converged, direction
    )
