"""Tail areas and quantiles. Infinite degrees of freedom give the normal limit."""

import math
from typing import Any

import numpy as np
from scipy import special


def two_sided(statistic: Any, df: float = math.inf) -> Any:
    """P(|T| > |statistic|)."""
    lower = -np.abs(statistic)
    return 2 * (special.ndtr(lower) if math.isinf(df) else special.stdtr(df, lower))


def critical(level: float, df: float = math.inf) -> float:
    """How many standard errors a two-sided interval reaches on each side."""
    upper = (1 + level) / 2
    return float(special.ndtri(upper) if math.isinf(df) else special.stdtrit(df, upper))


def chi_square(statistic: float, df: float) -> float:
    """The upper tail."""
    return float(special.chdtrc(df, np.maximum(statistic, 0))) if df > 0 else math.nan


def f_ratio(statistic: float, df: float, df_error: float) -> float:
    """The upper tail."""
    if math.isinf(df_error):
        return chi_square(statistic * df, df)
    return float(special.fdtrc(df, df_error, np.maximum(statistic, 0)))
