"""Shares of cases, which are missing where there is no case to take a share of."""

import math
from typing import Any

import numpy as np
from scipy import special

from betahat.core.arrays import Floats
from betahat.core.values import Cell


def share(part: Any, whole: Any) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def exact_limits(part: Any, whole: Any, level: float) -> tuple[Floats, Floats]:
    """The interval of Clopper and Pearson (1934), as in R's `binom.test`."""
    tail, rest = (1 - level) / 2, whole - part
    low = np.where(part > 0, special.betaincinv(part, rest + 1, tail), 0.0)
    high = np.where(rest > 0, special.betaincinv(part + 1, rest, 1 - tail), 1.0)
    return np.where(whole > 0, low, np.nan), np.where(whole > 0, high, np.nan)


def at_least(part: float, whole: float, chance: float) -> float:
    """The binomial probability of `part` or more."""
    return float(special.betainc(part, whole - part + 1, chance)) if part else 1.0


def rate_parts(tp: Any, fp: Any, fn: Any, tn: Any) -> dict[str, tuple[Any, Any]]:
    """The numerator and denominator of each rate of a table of two classes."""
    return {
        "sensitivity": (tp, tp + fn),
        "specificity": (tn, tn + fp),
        "precision": (tp, tp + fp),
        "npv": (tn, tn + fn),
    }


def cell(value: Any) -> Cell:
    """A figure for `glance`."""
    return None if math.isnan(value) else float(value)
