"""How a stepwise search judges sets of columns: from a triangle for lm, by refitting for glm."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from betahat.core.arrays import Ints
from betahat.core.errors import FitError
from betahat.formula.frame import ModelFrame
from betahat.numeric.families import gaussian_log_lik
from betahat.numeric.triangle import Triangle, inflation_of
from betahat.regression import glm_fitting
from betahat.regression.estimates import Estimates
from betahat.regression.glm import GeneralizedLinearModel
from betahat.regression.irls import Likelihood, Optimum
from betahat.regression.least_squares import Solution, least_squares
from betahat.regression.lm import LinearModel, linear_model
from betahat.regression.outcome import numeric_response
from betahat.regression.submodels import Neighbourhood, Projection
from betahat.regression.theta import maximise_with_theta


@dataclass(frozen=True)
class Score:
    """`value` is the criterion. It is infinite for a model that was ruled out without a fit."""

    value: float
    deviance: float
    rank: int


class LinearSearch:
    """`pool` has every column that may be used. Its rows are read once, or not at all."""

    def __init__(self, fit: LinearModel, pool: ModelFrame, penalty: float | None) -> None:
        self.fit, self.pool = fit, pool
        if fit.frame and pool.survey is fit.frame.survey and pool.design.terms == fit.design.terms:
            estimates, effects, squares = fit.estimates, fit.effects, fit.deviance
            self.n, self.weight, self.total = fit.n, fit.rows_used.weight, fit.rows_used.total
            self.log_weights = 2 * (fit.log_lik - gaussian_log_lik(squares, fit.n, 0))
        else:
            found = least_squares(numeric_response(pool, fit.family))
            estimates = found.estimates(pool.design, 0)
            effects, squares = found.effects[:, 0], float(found.residual[0, 0])
            self.n, self.weight, self.total = found.n, found.weight, float(found.totals[0])
            self.log_weights = found.log_weights
        self.penalty = math.log(self.n) if penalty is None else penalty
        self.whole = Projection.of(estimates, effects, squares if estimates.rank < self.n else 0.0)
        self.noise = 1e-24 * float(effects @ effects)

    def _score(self, squares: float, rank: int) -> Score:
        # Among exact fits, the smallest must win and not the one with least rounding error.
        log_lik = gaussian_log_lik(max(squares, self.noise), self.n, self.log_weights)
        value = self.penalty * (rank + 1) - 2 * log_lik
        return Score(value if rank < self.n else math.inf, squares, rank)

    def scores(self, current: Ints, others: Sequence[Ints]) -> list[Score]:
        """The score of the current columns, and then of each other set."""
        here = self.whole.fit(current)
        pairs = [(here.squares, here.rank), *map(here.neighbour, others)]
        return [self._score(*pair) for pair in pairs]

    def result(self, frame: ModelFrame, columns: Ints, call: str) -> LinearModel:
        here = self.whole.fit(columns)
        x, kept = self.whole.x[:, columns], np.flatnonzero(np.isin(columns, here.kept))
        gram, beta = x.T @ x, np.zeros((columns.size, 1))
        beta[kept] = here.beta
        inflation = inflation_of(here.inverse, gram.diagonal()[kept])
        triangle = Triangle(kept, here.r, here.inverse, inflation)
        sums = self.n, self.log_weights, self.weight, np.array([self.total])
        solution = Solution(triangle, gram, beta, here.residual, *sums)
        return linear_model(
            numeric_response(frame, self.fit.family), solution, 0, self.fit.reporting, call
        )


class GeneralizedSearch:
    def __init__(
        self, fit: GeneralizedLinearModel, pool: ModelFrame, penalty: float | None
    ) -> None:
        self.fit = fit
        self.pool = pool = fit.prepared(pool)[0]
        self.summary = glm_fitting.summarise_response(pool, fit.family)
        self.n = n = self.summary.n
        self.penalty = math.log(n) if penalty is None else penalty
        likelihood = Likelihood(pool, fit.family, self.summary.moments.mean, n)
        first = likelihood.sums(None)
        triangle = likelihood.first_triangle(first)
        zeros = np.zeros(pool.design.width)
        shape = Estimates.of(pool.design, zeros, triangle, first.gram, first.weight, 1, math.inf)
        self.whole = Projection.of(shape)
        self.around = Neighbourhood(likelihood, None)
        self.known: dict[bytes, tuple[Likelihood, Optimum]] = {}
        self.saturated = glm_fitting.log_likelihood(likelihood, self.summary, 0.0)

    def _value(self, likelihood: Likelihood, deviance: float, rank: int) -> float:
        if self.fit.n_parameters == self.fit.estimates.rank:
            return self.penalty * rank - 2 * self.saturated + deviance
        if rank >= self.summary.n:
            return math.inf
        log_lik = glm_fitting.log_likelihood(likelihood, self.summary, deviance)
        return self.penalty * (rank + 1) - 2 * log_lik

    def _fit(self, kept: Ints) -> tuple[Likelihood, Optimum]:
        key = np.sort(kept).tobytes()
        if key not in self.known:
            likelihood, optimum = self.around.likelihood, self.around.fit(kept)
            if self.fit.theta_error is not None:
                start = optimum.beta if optimum.converged else None
                likelihood, optimum, _ = maximise_with_theta(likelihood, start, kept)
            lean = replace(optimum, sums=replace(optimum.sums, gram=np.empty(0)))
            self.known[key] = likelihood, lean
        return self.known[key]

    def scores(self, current: Ints, others: Sequence[Ints]) -> list[Score]:
        """The score of the current columns, and then of each other set that could be the best."""
        sets = [self.whole.kept(np.sort(columns)) for columns in (current, *others)]
        likelihood, optimum = self._fit(sets[0])
        self.known = {sets[0].tobytes(): (likelihood, optimum)}
        self.around = Neighbourhood(likelihood, optimum.beta if optimum.converged else None)
        bounds = [-math.inf] * len(sets)
        if self.fit.theta_error is None:
            least = map(self.around.least_deviance, sets[1:])
            bounds[1:] = (
                self._value(likelihood, d, k.size) for d, k in zip(least, sets[1:], strict=True)
            )
        scores, best = [Score(math.inf, math.nan, kept.size) for kept in sets], math.inf
        for i in np.argsort(bounds, kind="stable"):
            if bounds[i] < best or sets[i].size == sets[0].size:
                try:
                    likelihood, optimum = self._fit(sets[i])
                except FitError:
                    continue
                deviance, rank = optimum.sums.deviance, sets[i].size
                scores[i] = Score(self._value(likelihood, deviance, rank), deviance, rank)
                best = min(best, scores[i].value)
        return scores

    def result(self, frame: ModelFrame, columns: Ints, call: str) -> GeneralizedLinearModel:
        return self.fit.refit(frame, call)
