"""Improving the directions and the ridge functions of a given set of terms."""

import math
from dataclasses import dataclass, replace

import numpy as np

from betahat.core.arrays import Floats
from betahat.curves.pursuit.ridges import Ridges, knots_for, levels
from betahat.curves.pursuit.sample import Sample

# The most parameters that move in one step, whose cost grows with the cube of their number.
_GROUP = 400
# Knots follow the projections at these iterations, and then stay so that the fit can settle.
_REGRIDS = (0, 4, 12)
# A degree of freedom counts for more than one row, against overfitting (Kim and Gu, 2004).
_PRICE = 1.4
# An error below this share of the response's variance is as good as none.
_EXACT = 1e-8
_SHORTEST, _LONGEST = 0.01, 4.0
# A term that has been made straight or flat would stay so, even once there is reason to bend.
_MOST_STRENGTHS = np.array([10.0, 100.0])


@dataclass(frozen=True)
class Tolerance:
    """A gain is little if it is under so many residual `variances`, or this `share` of the RSS."""

    variances: float
    share: float


@dataclass(frozen=True)
class Fit:
    """Terms, and their residual sum of squares on `n` rows."""

    ridges: Ridges
    rss: float
    n: int
    converged: bool

    @property
    def score(self) -> float:
        """Generalised cross-validation."""
        return self.rss * self.n / _spare(self.n, float(self.ridges.freedom.sum())) ** 2


def backfit(
    sample: Sample, ridges: Ridges, iterations: int, tolerance: Tolerance, elsewhere: float = 0.0
) -> Fit:
    """Refit each group of terms in turn to the residuals of the others, until little is gained.

    The terms of a group move together, which spares the slow zigzag between related ones.
    `elsewhere` is the degrees of freedom of terms that have already been taken from the response.
    """
    ridges = replace(ridges, strengths=np.minimum(ridges.strengths, _MOST_STRENGTHS))
    size = max(1, _GROUP // (sample.x.shape[1] + sample.knot_count))
    groups = [_Group(ridges[start : start + size]) for start in range(0, len(ridges), size)]
    rss, converged = math.inf, False
    for iteration in range(iterations):
        gain = 0.0
        for group in groups:
            rest, used = sample, elsewhere
            for other in (x.ridges for x in groups if x is not group):
                rest, used = rest.less(other), used + float(other.freedom.sum())
            if iteration in _REGRIDS:
                group.regrid(sample)
            gained, rss = group.improve(rest, used)
            gain += gained
        little = max(rss, _EXACT * sample.n) * max(tolerance.share, tolerance.variances / sample.n)
        if converged := iteration > 0 and gain < little:
            break
    return Fit(Ridges.joined([group.ridges for group in groups]), rss, sample.n, converged)


def _spare(n: int, freedom: float) -> float:
    return max(n - 1 - _PRICE * freedom, 0.5)


class _Group:
    """Terms that take Gauss-Newton steps together."""

    def __init__(self, ridges: Ridges) -> None:
        self.ridges = ridges

    def regrid(self, sample: Sample) -> None:
        """Give the projections a variance of 1, and knots that suit these rows."""
        from betahat.kernels.pursuit.penalties import fill_forms

        old, count = self.ridges, sample.knot_count
        spreads = sample.spreads(old.directions)
        directions = old.directions / spreads
        knots = knots_for(directions @ sample.x.T, count)
        coefficients = old.on_knots(knots * spreads)
        self.ridges = Ridges(directions, knots, coefficients, old.strengths, old.freedom.copy())
        self._forms = np.zeros((len(old), 2, count + 1, count + 1))
        self._pulls = np.empty((2, count + 1))
        fill_forms(knots, levels(count), self._forms)

    def _state(self, ridges: Ridges) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        return ridges.directions, ridges.coefficients, self._forms, ridges.strengths, self._pulls

    def improve(self, sample: Sample, elsewhere: float) -> tuple[float, float]:
        """Step and retune the penalties. Gives the fall in the penalised sum, and the RSS."""
        from betahat.kernels.pursuit.penalties import penalise, penalty, retune

        old, gram = self.ridges, sample.gram(self.ridges)
        matrix, gradient = np.empty((len(gram) - 1,) * 2), np.empty(len(gram) - 1)
        penalise(*self._state(old), sample.variances, sample.n, gram, matrix, gradient)
        inverse = np.linalg.inv(matrix)
        step, rss = inverse @ gradient, float(gram[0, 0])
        start, promised = rss + penalty(*self._state(old)), float(step @ gradient)

        def tried(length: float) -> tuple[float, float, Ridges]:
            new = old.moved(length * step)
            left = sample.rss(new)
            return start - left - penalty(*self._state(new)), left, new

        length = 1.0
        trials = [(0.0, rss, old), tried(length)]
        if (gain := trials[-1][0]) > 1.4 * promised > 0:
            # The lowest point of the parabola through what is known of this line.
            trials.append(tried(1 / max(2 - gain / promised, 1 / _LONGEST)))
        else:
            while trials[-1][0] < 0.3 * length * promised and length > _SHORTEST:
                length /= 2.5
                trials.append(tried(length))
        gain, rss, self.ridges = max(trials, key=lambda trial: trial[0])
        variance = rss / _spare(sample.n, elsewhere + float(old.freedom.sum()))
        retune(*self._state(self.ridges), sample.n, variance, gram, inverse, self.ridges.freedom)
        return gain, rss
