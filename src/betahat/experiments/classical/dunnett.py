"""Dunnett's (1955) allowance for several comparisons with one control."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from betahat.core.arrays import Floats
from betahat.experiments.classical.roots import root

_NODES, _STEP = np.linspace(-9, 9, 1201, retstep=True)
_WEIGHTS = np.exp(-(_NODES**2) / 2) * _STEP / math.sqrt(2 * math.pi)
# Beyond this the integrand is too steep for the nodes. A smaller loading errs on the safe side.
_MOST_LOADING = 0.9995


def any_beyond(z: float, loadings: Floats, sides: int) -> float:
    """The chance that some statistic passes z. Each has its loading on the control's error."""
    distinct, counts = np.unique(np.minimum(loadings, _MOST_LOADING), return_counts=True)
    common, own = np.outer(distinct, _NODES), np.sqrt(1 - distinct**2)[:, None]
    outside = sum(special.ndtr((sign * common - z) / own) for sign in (1, -1)[:sides])
    return float(-np.expm1(counts @ np.log1p(-np.minimum(outside, 1 - 1e-16))) @ _WEIGHTS)


@lru_cache(maxsize=64)
def alpha_each(alpha: float, sizes: tuple[float, ...], sides: int) -> float:
    """The level of each comparison that holds all to `alpha`. `sizes` has the control first.

    It is the level for normal statistics, which is slightly strict for t statistics.
    """
    control, *others = sizes
    if len(others) < 2:
        return alpha
    return level_each(alpha, np.sqrt(np.divide(others, np.add(others, control))), sides)


def level_each(alpha: float, loadings: Floats, sides: int) -> float:
    """The same for statistics with these loadings."""
    start = -float(special.ndtri(alpha / sides))
    z = root(lambda z: 1 - any_beyond(z, loadings, sides) / alpha, start, 0.25)
    return max(sides * float(special.ndtr(-z)), alpha / len(loadings))
