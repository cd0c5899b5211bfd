"""Cubic smoothing splines of given degrees of freedom (Hastie and Tibshirani, 1990, chapter 2)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from betahat.core.arrays import Floats
from betahat.core.errors import FitError

# R's smoothing splines have so many knots for so many values, and grow geometrically in between.
_VALUES, _KNOTS = (50, 200, 800, 3_200), (50, 100, 140, 200)
# R's penalty has this in place of 1/3, which moves a fit in about its fifth digit.
_THIRD = 0.333
_MOST_STEPS = 60
# A gap between knots that is so many times the usual one costs digits, or overflows a cube.
_FAR, _TOO_FAR = 10_000, 1e90


def knots_of(x: Floats) -> Floats:
    """Some of the increasing values, evenly spread through them, with both ends."""
    count = x.size
    if count >= _VALUES[-1]:
        count = int(_KNOTS[-1] + (count - _VALUES[-1]) ** 0.2)
    elif count >= _VALUES[0]:
        # At the first of the given sizes, R's rounding leaves one knot fewer.
        count = int(2 ** np.interp(count, _VALUES, np.log2(_KNOTS)) + 1e-9) - (count == _VALUES[0])
    return x[np.arange(count) * (x.size - 1) // (count - 1)]


def _basis(knots: Floats, x: Floats) -> Any:
    """Cubic B-splines, continued as straight lines: a sparse matrix with four entries a row."""
    from scipy.interpolate import BSpline

    inside = np.clip(x, knots[0], knots[-1])
    basis = BSpline.design_matrix(inside, np.pad(knots, 3, mode="edge"), 3, extrapolate=True)
    entries, beyond = basis.data.reshape(-1, 4), x - inside
    if beyond.any():
        entries[:, :2] += np.minimum(beyond, 0)[:, None] * [-3, 3] / (knots[1] - knots[0])
        entries[:, 2:] += np.maximum(beyond, 0)[:, None] * [-3, 3] / (knots[-1] - knots[-2])
    return basis


@dataclass(frozen=True)
class Spline:
    """Row k of `bands` is the k-th diagonal of the inverse of the penalised cross-products."""

    knots: Floats
    coefficients: Floats
    bands: Floats

    def require_sound(self) -> None:
        ordered = np.isfinite(self.knots).all() and (np.diff(self.knots) >= 0).all()
        if not ordered or self.coefficients.shape != (self.knots.size + 2,):
            raise ValueError("The knots are out of order, or do not match the coefficients.")

    def measure(self, points: Floats, *wanted: str) -> Floats:
        """The "value" and the "influence" at each point, as for a loess `Smoother`."""
        basis = _basis(self.knots, points[0])
        found = {"value": basis @ self.coefficients}
        if "influence" in wanted:
            entries, first = basis.data.reshape(-1, 4).T, basis.indices[::4]
            found["influence"] = sum(
                (1 + (j > i)) * entries[i] * entries[j] * self.bands[j - i].take(first + i)
                for i in range(4)
                for j in range(i, 4)
            )
        return np.array([found[name] for name in wanted])


def _by_curvature(knots: Floats) -> tuple[Floats, Floats]:
    """B-spline coefficients from a level, a slope and the knots' second derivatives; the penalty.

    In these terms the penalty is well conditioned however uneven the knots are, which it is not in
    the B-splines' own. Integrating from the middle keeps a far outlier out of the other side.
    """

    def integral(steps: Floats) -> Floats:
        half = len(steps) // 2
        before = -np.cumsum(steps[:half][::-1], axis=0)[::-1]
        return np.vstack([before, np.zeros(steps.shape[1]), np.cumsum(steps[half:], axis=0)])

    padded, gaps = np.pad(knots, 2, mode="edge"), np.diff(knots)
    slopes = integral(np.diag((padded[3:-1] - padded[1:-3]) / 2))
    slopes = np.column_stack([np.ones(len(slopes)), slopes])
    levels = integral(slopes * ((padded[3:] - padded[:-3]) / 3)[:, None])
    own = np.diag(np.pad(gaps, (0, 1)) + np.pad(gaps, (1, 0))) * _THIRD
    shared = np.diag(gaps * (0.5 - _THIRD), 1)
    return np.column_stack([np.ones(len(levels)), levels]), np.pad(own + shared + shared.T, (2, 0))


def _conditioned(knots: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """`_by_curvature`, in terms that stay distinct where a far outlier would swamp them all."""
    expand, penalty = _by_curvature(knots)
    rows = _basis(knots, knots) @ expand * np.sqrt(weights / weights.mean())[:, None]
    root = np.pad(np.linalg.cholesky(penalty[2:, 2:]).T, ((0, 0), (2, 0)))
    stacked = np.vstack([rows, root * np.median(np.diff(knots)) ** 1.5 * knots.size])
    stacked = stacked[np.argsort(-np.abs(stacked).max(axis=1))]
    turn = lapack.dtrtri(np.linalg.qr(stacked, mode="r"))[0]
    return expand @ turn, (root @ turn).T @ (root @ turn)


class SplineSmoother:
    """A spline on increasing values, whose smoother matrix has the trace `df` + 1."""

    def __init__(self, x: Floats, df: float, label: str) -> None:
        self._x, self._label, self._knots = x, label, knots_of(x)
        self._basis = _basis(self._knots, x)
        self._transposed = self._basis.T
        self._expand, self._penalty = _by_curvature(self._knots)
        self._sparse_penalty, self.size = csr_array(self._penalty), len(self._expand)
        # Passing through every value would need no penalty, and leave the ends undetermined.
        self._wanted = min(df - 1, min(x.size, self.size) - 2 - 1e-6)
        self._stiffness = math.nan

    def _too_uneven(self) -> FitError:
        return FitError(
            f"The spline {self._label} cannot be computed, because its values or their weights "
            "are too uneven. Look for an extreme value, or take a logarithm."
        )

    def _cross_products(self, weights: Floats) -> Floats:
        entries, first = self._basis.data.reshape(-1, 4).T, self._basis.indices[::4]
        starts = np.flatnonzero(np.diff(first, prepend=-1))
        gram, at = np.zeros((self.size, self.size)), first[starts]
        for i in range(4):
            weighted = entries[i] * weights
            for j in range(i + 1):
                gram[at + i, at + j] += np.add.reduceat(weighted * entries[j], starts)
        return np.asarray(self._expand.T @ (gram + np.tril(gram, -1).T) @ self._expand)

    def reweigh(self, weights: Floats) -> None:
        """Find the penalty for these weights, by Newton's method inside a bracket."""
        if (gaps := np.diff(self._knots)).max() > _FAR * np.median(gaps):
            if gaps.max() > _TOO_FAR * np.median(gaps):
                raise self._too_uneven()
            own = weights[np.searchsorted(self._x, self._knots)]
            self._expand, self._penalty = _conditioned(self._knots, own)
            self._sparse_penalty = csr_array(self._penalty)
        gram, unit = self._cross_products(weights), weights.sum() / self._knots.size
        stiffness = self._stiffness
        if math.isnan(stiffness):
            # Silverman's equivalent kernel gives about the right degrees of freedom.
            reach = np.sum(np.diff(self._knots) ** 0.75)
            stiffness = 4 * math.log(reach / (math.sqrt(8) * (self._wanted + 1)))
        low, high, found = -math.inf, math.inf, None
        for _ in range(_MOST_STEPS):
            penalty = unit * math.exp(stiffness)
            r, failed = lapack.dpotrf(gram + penalty * self._penalty)
            step = 5.0
            if not failed:
                # The identity less the smoother, whose trace and its slope follow from this.
                inverse = lapack.dtrtri(r)[0]
                shrinkage = self._sparse_penalty @ (inverse @ inverse.T) * penalty
                lost = float(shrinkage.trace())
                slope = max(lost - float(np.einsum("ij,ji->", shrinkage, shrinkage)), 1e-300)
                found = stiffness, inverse, (df := max(self.size - 2 - lost, 1e-300))
                step = float(np.clip(math.log(df / self._wanted) * df / slope, -5, 5))
                if abs(df - self._wanted) < 1e-9 or high - low < 1e-9:
                    break
            low, high = (stiffness, high) if step > 0 else (low, stiffness)
            stiffness = stiffness + step if low < stiffness + step < high else (low + high) / 2
        if found is None:
            raise self._too_uneven()
        self._stiffness, inverse, self.df = found
        self._root = self._expand @ inverse

    def coefficients(self, totals: Floats) -> Floats:
        """From the weighted sum of the responses at each value."""
        return np.asarray(self._root @ (self._root.T @ (self._transposed @ totals)))

    def values(self, coefficients: Floats) -> Floats:
        return np.asarray(self._basis @ coefficients)

    def shape(self, totals: Floats) -> Spline:
        inverse = self._root @ self._root.T
        bands = np.array([np.pad(inverse.diagonal(k), (0, k)) for k in range(4)])
        return Spline(self._knots, self.coefficients(totals), bands)
