"""Backfitting, and local scoring around it (Hastie and Tibshirani, 1990, chapters 4 to 6).

The linear terms and each smooth's polynomial are fitted together, and a smoother supplies only its
bend. That is the modified backfitting of Buja, Hastie and Tibshirani (1989).
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from betahat.core.arrays import Floats, Ints, sums_by
from betahat.core.errors import FitError
from betahat.core.progress import report_stage
from betahat.curves.backfit.bends import Bending, shifted
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Rows
from betahat.numeric.families import GAUSSIAN, Family
from betahat.numeric.triangle import Triangle, triangulate
from betahat.regression.irls import Likelihood, Optimum, working_values
from betahat.regression.theta import maximise_with_theta

_MOST_ITERATIONS, _MOST_SWEEPS, _MOST_HALVINGS = 200, 2_000, 30
_SWEEPS_REMEMBERED = 12
# Changes are measured in units of the working residuals' spread.
_SWEPT, _SETTLED, _ROUNDING = 1e-10, 1e-9, 1e-6


@dataclass(frozen=True)
class Additive:
    """The coefficients, the bends' states end to end, and the sum of the bends in each row."""

    beta: Floats
    state: Floats
    bends: Floats

    def towards(self, other: "Additive", share: float) -> "Additive":
        pairs = (self.beta, other.beta), (self.state, other.state), (self.bends, other.bends)
        return Additive(*(own + share * (far - own) for own, far in pairs))


class Backfitter:
    """Weighted additive fits to all the rows, which are held in memory."""

    def __init__(self, rows: Rows, bendings: Sequence[Bending], kept: Ints) -> None:
        self.rows, self.bendings, self._kept, self.sweeps = rows, bendings, kept, 0
        ends = np.cumsum([0, *(bending.size for bending in bendings)])
        self.spans = [slice(*ends[i : i + 2]) for i in range(len(bendings))]
        self.size = int(ends[-1])

    def reweigh(self, weights: Floats) -> None:
        x = self.rows.x
        self.weights = weights
        self.triangle: Triangle = triangulate(
            x.gram(weights), lambda basis: x.whitened_gram(weights, basis), among=self._kept
        )
        for bending in self.bendings:
            bending.reweigh(weights)

    def projection(self, values: Floats) -> Floats:
        """The coefficients of the linear terms for these values."""
        return self.triangle.solve(self.rows.x.dot(self.weights * values))

    def _sweep(self, target: Floats, state: Floats) -> tuple[Floats, Floats, float]:
        """Fit the linear terms and then each bend to what the others leave of the target.

        Gives the new state, the sum of its bends, and the weighted size of the change.
        """
        before = [x.values(state[span]) for x, span in zip(self.bendings, self.spans, strict=True)]
        left = target.copy()
        for bending, values in zip(self.bendings, before, strict=True):
            left -= values.take(bending.places)
        linear = self.rows.x.times(self.projection(left))
        left -= linear
        state, squares = np.empty_like(state), 0.0
        for bending, span, old in zip(self.bendings, self.spans, before, strict=True):
            totals = sums_by(bending.places, self.weights * left) + bending.weights * old
            state[span], change = bending.smoothed(totals)
            change -= old
            left -= change.take(bending.places)
            squares += float(np.square(change) @ bending.weights)
        self.sweeps += 1
        return state, target - linear - left, math.sqrt(squares)

    def fit(
        self, residuals: Floats, start: Additive, least: float, share: float
    ) -> tuple[Additive, float]:
        """Sweep until the change is `least`, or `share` of the first; and give the last change.

        Sweeps alone crawl where the terms are nearly dependent, so each starts from the blend of
        the last few that would change least (Anderson, 1965).
        """
        target, state = residuals + start.bends, start.state
        history: deque[tuple[Floats, Floats]] = deque(maxlen=_SWEEPS_REMEMBERED)
        best, idle = math.inf, 0
        while True:
            swept, bends, change = self._sweep(target, state)
            least = least if history else max(least, share * change)
            best, idle = (change, 0) if change < best else (best, idle + 1)
            stuck = idle > (2 if change < 1e3 * least else 3 * _SWEEPS_REMEMBERED)
            if not least < change < 1e6 * best or stuck or self.sweeps >= _MOST_SWEEPS:
                return Additive(start.beta + self.projection(target - bends), swept, bends), change
            history.append((swept, swept - state))
            outcomes, moves = np.diff(np.array(history), axis=0).transpose(1, 2, 0)
            sizes = np.linalg.norm(moves, axis=0) + 1e-300
            blend = np.linalg.lstsq(moves / sizes, history[-1][1], rcond=1e-10)[0] / sizes
            state = swept - outcomes @ blend


@dataclass(frozen=True)
class Scored:
    """`likelihood` has the bends as an offset."""

    fit: Additive
    likelihood: Likelihood
    iterations: int
    converged: bool
    theta_error: float | None


def _with_bends(frame: ModelFrame, index: Ints, bends: Floats) -> ModelFrame:
    by_row = np.zeros(index[-1] + 1)
    by_row[index] = bends
    return shifted(frame, lambda rows: by_row[rows.index])


def _evaluated(rows: Rows, family: Family, fit: Additive) -> tuple[Floats, Floats, float]:
    """Eta, mu and the deviance, which is infinite if some mean is impossible."""
    with np.errstate(all="ignore"):
        mu = family.link.mean(eta := rows.predictor(fit.beta) + fit.bends)
        if not family.allows(mu):
            return eta, mu, math.inf
        return eta, mu, float(family.deviances(rows.y, mu, eta) @ rows.counted_weights)


def local_scoring(
    backfitter: Backfitter, likelihood: Likelihood, start: Optimum, free_theta: bool
) -> Scored:
    """Backfit the working response under the working weights, until neither changes.

    No criterion is being minimised, since the smoothers change with the weights. So a step is
    shortened only if it is far worse, or if the steps swing back and forth.
    """
    rows, family, frame = backfitter.rows, likelihood.family, likelihood.frame
    fit = proposal = Additive(start.beta, np.zeros(backfitter.size), np.zeros(rows.x.size))
    eta, mu, deviance = _evaluated(rows, family, fit)
    # The coefficients of a separating term never settle, though all that matters does.
    settled = _SETTLED if start.direction is None else _ROUNDING
    share, last, earlier, error, converged = 1.0, math.inf, np.zeros(rows.x.size), None, False
    for iteration in range(1, _MOST_ITERATIONS + 1):
        report_stage(f"Backfitting, iteration {iteration}")
        weights, residuals = working_values(rows, family, eta, mu)
        backfitter.reweigh(weights)
        unit = math.sqrt(np.square(residuals) @ weights) + 1e-5 * math.sqrt(
            np.square(eta) @ weights
        )
        proposal, change = backfitter.fit(
            residuals, fit, _SWEPT * unit, 0 if family == GAUSSIAN else 0.03
        )
        swept = change <= _ROUNDING * unit
        if family == GAUSSIAN:
            converged = swept
            break
        reached = _evaluated(rows, family, proposal)
        step = reached[0] - eta
        size = math.sqrt(np.square(step) @ weights) / unit
        # Rows whose weights have vanished can still be on their way to infinity.
        still = start.direction is not None or np.abs(step).max() < 1e-4 * (
            np.abs(eta).max() + 1e-9
        )
        converged = swept and still and (size < settled or last <= size < _ROUNDING / 10)
        # The first iteration has the Poisson family, whatever theta should be.
        converged &= not (free_theta and iteration == 1)
        if converged or backfitter.sweeps >= _MOST_SWEEPS or deviance < 1e-9 * start.sums.deviance:
            break
        swinging = size > last / 2 and (step * weights) @ earlier < 0
        share = max(share / 2, 1 / 16) if swinging else min(1.0, share * 1.2)
        for halving in range(_MOST_HALVINGS):
            moved = fit.towards(proposal, share / 2**halving)
            found = reached if share == 1 and not halving else _evaluated(rows, family, moved)
            if found[2] <= 1.1 * deviance:
                break
        else:
            break
        fit, (eta, mu, deviance), last, earlier = moved, found, size, step
        if free_theta:
            bent = replace(
                likelihood, frame=_with_bends(frame, rows.index, fit.bends), family=family
            )
            better, _, error = maximise_with_theta(bent, fit.beta, start.triangle.kept)
            deviance = _evaluated(rows, family := better.family, fit)[2]
    if not _evaluated(rows, family, proposal)[2] < math.inf:
        raise FitError(
            f"Backfitting found no curves for which the {family.link_name} link gives possible "
            f"{family.name} means in every row. Use another link, or smoother terms."
        )
    bent = replace(likelihood, frame=_with_bends(frame, rows.index, proposal.bends), family=family)
    return Scored(proposal, bent, iteration, bool(converged), error)
