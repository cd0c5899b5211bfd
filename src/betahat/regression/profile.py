"""Profile-likelihood intervals (Venables and Ripley, 2002, section 8.4).

A coefficient is stepped away from its estimate while the others are refitted, and the limit is
read off a spline through the signed root of the rise in deviance. The steps and the spline are
those that R documents, so the limits agree with its `confint`.
"""

import math
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.progress import report_stage
from betahat.numeric import tails
from betahat.numeric.triangle import Triangle
from betahat.regression.estimates import Estimates
from betahat.regression.irls import Likelihood, descend

_EVEN_STEPS, _MOST_STEPS = 9, 24
# A wider gap between the roots on the two sides of a limit is too coarse to interpolate.
_WIDEST_GAP = 1.0


@dataclass(frozen=True)
class _Point:
    value: float
    root: float
    beta: Floats
    slope: Floats


@dataclass(frozen=True)
class _Profile:
    """The profile of the coefficient `contrast` @ beta. `guide` is the curvature at the optimum."""

    likelihood: Likelihood
    guide: Triangle
    contrast: Floats
    deviance: float
    dispersion: float

    def refit(self, start: Floats) -> tuple[float, Floats] | None:
        """The root and the best fit that keep the coefficient as in `start`, if it is possible."""
        likelihood, triangle, beta = self.likelihood, self.guide, start
        sums, last, exact = likelihood.sums(beta, curvature=False), math.inf, False
        for _ in range(50):
            if sums.deviance == math.inf:
                return None
            free, along = triangle.solve(sums.score), triangle.solve(self.contrast)
            step = free - along * ((self.contrast @ free) / (self.contrast @ along))
            gain = float(step @ sums.score)
            if gain < 1e-6 * self.dispersion:
                break
            # The guide is kept while it works, since a pass with it costs far less.
            if not exact and (gain > last / 30 or gain > self.dispersion):
                sums, exact = likelihood.sums(beta), True
            elif moved := descend(likelihood, beta, step, sums.deviance, curvature=exact):
                (beta, sums), last = moved, gain
            else:
                break
            if exact:
                triangle = likelihood.triangle(beta, sums.gram, triangle.kept)
        rise = max(sums.deviance - min(gain, 1e-6 * self.dispersion) - self.deviance, 0)
        return math.sqrt(rise / self.dispersion), beta + step

    def advance(self, last: _Point, stride: float, detours: int = 3) -> _Point | None:
        """The next point. If its start has impossible means, it is reached in two halves."""
        if refitted := self.refit(last.beta + last.slope * stride):
            root, beta = refitted
            return _Point(last.value + stride, root, beta, (beta - last.beta) / stride)
        halfway = self.advance(last, stride / 2, detours - 1) if detours else None
        return halfway and self.advance(halfway, stride / 2, detours - 1)

    def trace(self, origin: _Point, stride: float, cutoff: float, reach: float) -> list[_Point]:
        """Points on one side, out to where the root passes `reach`."""
        points = [origin]
        for count in range(_MOST_STEPS):
            last = points[-1]
            if last.root >= (reach if count < _EVEN_STEPS else cutoff):
                break
            point = self.advance(last, stride)
            if point is None and last.root >= cutoff:
                break
            if point is None or (
                last.root < cutoff < point.root and point.root - last.root > _WIDEST_GAP
            ):
                stride /= 4
                continue
            points.append(point)
            stride *= 2 if count >= _EVEN_STEPS and point.root < last.root + 0.1 else 1
        return points


def _spline(x: Floats, y: Floats, at: Floats) -> Floats:
    """The cubic spline of Forsythe, Malcolm and Moler, whose ends follow the last four points."""
    n, h = x.size, np.diff(x)
    if n < 4:
        return np.asarray(np.interp(at, x, y))
    system, right = np.zeros((n, n)), np.zeros(n)
    slopes = np.diff(y) / h
    inner = np.arange(1, n - 1)
    system[inner, inner - 1], system[inner, inner + 1] = h[:-1], h[1:]
    system[inner, inner], right[inner] = 2 * (h[:-1] + h[1:]), 6 * np.diff(slopes)
    third = np.diff(np.diff(slopes) / (x[2:] - x[:-2])) / (x[3:] - x[:-3])
    system[0, :2], system[-1, -2:] = (-1, 1), (-1, 1)
    right[[0, -1]] = 6 * third[[0, -1]] * h[[0, -1]]
    bends = np.linalg.solve(system, right)
    i = np.clip(np.searchsorted(x, at) - 1, 0, n - 2)
    t = (at - x[i]) / h[i]
    curve = ((1 - t) ** 3 - (1 - t)) * bends[i] + (t**3 - t) * bends[i + 1]
    return np.asarray((1 - t) * y[i] + t * y[i + 1] + curve * h[i] ** 2 / 6)


def _limits(below: list[_Point], above: list[_Point], cutoff: float) -> list[float]:
    values = np.array([point.value for point in (*below[:0:-1], *above)])
    roots = np.array([-point.root for point in below[:0:-1]] + [point.root for point in above])
    grid = np.linspace(values[0], values[-1], 3 * values.size)
    gaps = np.diff(values)
    if gaps.size and gaps.max() < 5 * gaps.min():
        # The spline takes third differences, which in the coefficient's own units may overflow.
        unit = math.ldexp(1, math.frexp(gaps.max())[1])
        values, roots = grid, _spline(values / unit, roots, grid / unit)
    return [
        float(np.interp(sign * cutoff, roots, values)) if side[-1].root >= cutoff else math.nan
        for sign, side in ((-1, below), (1, above))
    ]


def profile_limits(
    likelihood: Likelihood, estimates: Estimates, deviance: float, level: float
) -> Floats:
    """The lower and the upper limits. NaN marks one that the profile does not reach."""
    limits = np.full((2, len(estimates.names)), np.nan)
    if not estimates.dispersion > 0:
        return limits
    inverse = estimates.inverse[estimates.kept]
    guide = Triangle(estimates.kept, inverse, inverse, 1.0)
    cutoff = tails.critical(level)
    exact = likelihood.family.name in ("binomial", "poisson")
    df = math.inf if exact else max(1, likelihood.n - estimates.rank)
    reach = tails.critical(1 - (1 - level) / 4, df)
    for j in estimates.kept:
        report_stage(f"Profiling coefficient {j + 1} of {len(estimates.names)}")
        contrast = -estimates.centre if j == 0 else np.zeros(len(estimates.names))
        contrast[j] = 1
        profile = _Profile(likelihood, guide, contrast, deviance, estimates.dispersion)
        along = guide.solve(contrast)
        origin = _Point(
            estimates.coefficients[j], 0.0, estimates.centred, along / (contrast @ along)
        )
        stride = reach / 5 * estimates.std_errors[j]
        with np.errstate(all="ignore"):
            sides = [profile.trace(origin, sign * stride, cutoff, reach) for sign in (-1, 1)]
            limits[:, j] = _limits(sides[0], sides[1], cutoff)
    return limits
