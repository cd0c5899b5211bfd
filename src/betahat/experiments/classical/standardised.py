"""Differences of means in units of the standard deviation."""

import math

from scipy import special

from betahat.experiments.classical.roots import root
from betahat.numeric import tails

# Beyond these the series of the noncentral t is slow, and the closed form is as good.
_LARGEST_T, _LARGEST_DF = 200.0, 1e6


def noncentral_below(t: float, df: float, shift: float) -> float:
    """The noncentral t distribution function."""
    chance = float(special.nctdtr(df, shift, t))
    # SciPy's series fails far out in the tails.
    return float(t > shift) if math.isnan(chance) else chance


def exact_limits(t: float, df: float, tail: float) -> tuple[float, float]:
    """The noncentralities that leave `t` in either tail (Steiger and Fouladi, 1997)."""
    low, high = recovered_limits(t, tails.critical(1 - 2 * tail), df, tail)
    if abs(t) > _LARGEST_T or df > _LARGEST_DF:
        return low, high
    step = (high - low) / 20
    return (
        -root(lambda shift: tail - noncentral_below(-t, df, shift), -low, step),
        root(lambda shift: tail - noncentral_below(t, df, shift), high, step),
    )


def recovered_limits(t: float, reach: float, df: float, tail: float) -> tuple[float, float]:
    """Limits for a difference over an sd, in standard errors, from the limits of each.

    The difference is `t`, give or take `reach`, and the sd has `df` degrees of freedom. This is
    the method of variance estimates recovery for a ratio (Donner and Zou, 2012).
    """
    if abs(t) > 1e100:
        # The limits are proportional to both, and the square of this t would overflow.
        low, high = recovered_limits(t / abs(t), reach / abs(t), df, tail)
        return low * abs(t), high * abs(t)
    largest, least = (math.sqrt(df / special.chdtri(df, p)) for p in (1 - tail, tail))

    def lower(t: float) -> float:
        sd = largest if t > reach else least
        product = (t - reach) * (t + reach)
        spread = math.sqrt(max(t * t - product * sd * (2 - sd), 0))
        return product / (t + spread) if t > 0 else (t - spread) / (sd * (2 - sd))

    return lower(t), -lower(-t)


def hedges_factor(df: float) -> float:
    """What removes the bias of Cohen's d (Hedges, 1981). With one df, d has no mean to correct."""
    return float(special.poch((df - 1) / 2, 0.5)) / math.sqrt(df / 2) if df > 1 else math.nan
