"""Shares of cases, which are missing where there is no case to take a share of."""

import math
from typing import Any

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.values import Cell


def share(part: Any, whole: Any) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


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
