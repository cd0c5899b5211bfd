"""Robust loess, by Tukey's biweight (Cleveland, 1979; Cleveland, Grosse and Shyu, 1992)."""

from dataclasses import replace

import numpy as np

from betahat.core.arrays import Floats
from betahat.curves.local.smoother import Smoother


def robust_fit(fit: Smoother, iterations: int) -> Smoother:
    """The last of some fits, each weighted by the residuals of the one before."""
    for _ in range(iterations - 1):
        u = _relative(np.abs(fit.y - fit.fitted), fit.y)
        # The two thresholds are those of Cleveland's lowess.
        biweights = np.square(1 - np.square(np.where(u > 0.999, 1, u)))
        fit = replace(fit, robustness=np.where(u > 0.001, biweights, 1))
    return fit


def pseudovalues(fit: Smoother) -> Floats:
    """Responses whose least-squares fit varies as the robust one does.

    They are the fitted values plus psi(residual) / mean(psi'), for the biweight's psi.
    """
    assert fit.robustness is not None
    residuals, roots = fit.y - fit.fitted, np.sqrt(fit.weights)
    u = _relative(np.abs(residuals) * roots, fit.y * roots)
    slopes = np.sqrt(fit.robustness) * (1 - 5 * np.square(u))
    return np.asarray(fit.fitted + fit.robustness * residuals / slopes.mean())


def _relative(sizes: Floats, y: Floats) -> Floats:
    """Residuals in units of six times their median, unless that is only rounding error."""
    rounding = 1e-13 * float(np.abs(y).max()) + 1e-10 * float(np.ptp(y))
    return sizes / max(6 * float(np.median(sizes)), rounding, 1e-300)
