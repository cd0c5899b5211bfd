"""Means of a figure over queries or users, with their uncertainty."""

import math
from collections.abc import Mapping

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.values import Columns, as_columns
from betahat.numeric import tails

HEADERS = {"term": "", "estimate": "Estimate", "std_error": "Std. error"}
HEADERS |= {"conf_low": "2.5%", "conf_high": "97.5%"}
_AT_K = {"precision": "Precision", "recall": "Recall", "ndcg": "nDCG", "dcg": "DCG"}
_AT_K |= {"ideal_dcg": "Ideal DCG", "coverage": "Coverage", "diversity": "Diversity"}


def ranking_label(metric: str, k: int) -> str:
    return f"{_AT_K[metric]} at {k}" if metric in _AT_K else metric.upper()


def average(values: Floats, least: float = 0, most: float = math.inf) -> dict[str, float]:
    """The mean, its standard error and its 95% t interval, cut to the possible values."""
    n = values.size
    mean = float(values.mean()) if n else math.nan
    error = float(values.std(ddof=1)) / math.sqrt(n) if n > 1 else math.nan
    low, high = np.clip(mean + np.array([-1, 1]) * tails.critical(0.95, n - 1) * error, least, most)
    return {"estimate": mean, "std_error": error, "conf_low": float(low), "conf_high": float(high)}


def averages(figures: Mapping[str, Floats], most: float = math.inf) -> Columns:
    rows = [{"term": name, **average(values, 0, most)} for name, values in figures.items()]
    return as_columns(rows, HEADERS)  # type: ignore[arg-type]
