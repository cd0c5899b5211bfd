"""The degrees of freedom and the residual scale of a loess fit (Cleveland and Devlin, 1988)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from betahat.core.arrays import Floats
from betahat.curves.local.robustness import pseudovalues
from betahat.curves.local.smoother import Smoother

# The second delta needs products of whole matrices, which are formed up to these sizes.
_MOST_ROWS, _MOST_OPERATIONS = 5_000, 2e9


@dataclass(frozen=True)
class Statistics:
    """`edf` is the trace of L, and `enp` that of LL'.

    The deltas are the traces of (I - L)(I - L)' and of its square. `squares` is the weighted sum of
    squares behind sigma, and `r_squared` is the share of variation that the fit accounts for.
    """

    edf: float
    enp: float
    delta1: float
    delta2: float
    squares: float
    r_squared: float

    @property
    def saturated(self) -> bool:
        return self.delta1 < 1e-6

    @property
    def sigma(self) -> float:
        return math.nan if self.saturated else math.sqrt(self.squares / self.delta1)

    @property
    def df(self) -> float:
        """The degrees of freedom of the t distribution for intervals."""
        return math.nan if self.saturated else self.delta1**2 / self.delta2


def _trace(one: Floats, other: Floats) -> float:
    return float(np.einsum("ij,ji->", one, other))


def _traces(smoother: Smoother) -> tuple[float, float, float, float]:
    n, slopes = smoother.y.size, smoother.cells is not None
    rank = smoother.fits.radii.size * (1 + slopes * len(smoother.x))
    if n > _MOST_ROWS or n * rank * min(n, rank) > _MOST_OPERATIONS:
        influence, squares = smoother.measure(smoother.x, "influence", "squares")
        edf, enp = float(influence @ smoother.weights), float(squares.sum())
        # The deltas differ by a fraction of edf, which among so many rows hardly moves t.
        return edf, enp, n - 2 * edf + enp, n - 2 * edf + enp
    outward, inward = smoother.factors()
    if 2 * rank > n:
        whole = outward @ inward
        left = np.eye(n) - whole
        square = left @ left.T
        edf, enp = float(whole.trace()), _trace(whole, whole.T)
        return edf, enp, float(square.trace()), _trace(square, square)
    # A trace is the same when factors are moved round, so these stand in for L and LL'.
    once, twice = inward @ outward, (inward @ inward.T) @ (outward.T @ outward)
    edf, enp = float(once.trace()), float(twice.trace())
    higher = 2 * _trace(once, once) - 4 * _trace(once, twice) + _trace(twice, twice)
    return edf, enp, n - 2 * edf + enp, n - 4 * edf + 4 * enp + higher


def statistics_of(fit: Smoother, plain: Smoother) -> Statistics:
    """`plain` is the same as `fit`, but without any robustness weights."""
    y, weights = fit.y, fit.weights
    squares = left = float(np.square(y - fit.fitted) @ weights)
    total = float(np.square(y - y @ weights / weights.sum()) @ weights)
    if fit.robustness is not None:
        pseudo = replace(plain, y=pseudovalues(fit))
        squares = float(np.square(pseudo.y - pseudo.fitted) @ weights)
    return Statistics(*_traces(plain), squares, 1 - left / total if total else math.nan)
