"""Errors of estimates, and the worth of one ranked list, from plain lists of numbers.

>>> import betahat as bh
>>> bh.metrics.mae([10, 2, 3, 7, 8], [7, 2, 3, 6, 8])
0.8
>>> round(bh.metrics.ndcg([10, 2, 3, 7, 8]), 4)
0.9155
"""

import reprlib
from typing import Any

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError
from betahat.core.options import require_choice, require_count
from betahat.numeric import retrieval
from betahat.numeric.moments import root_mean_square
from betahat.numeric.retrieval import DISCOUNTS, Discount

__all__ = ["dcg", "ideal_dcg", "mae", "ndcg", "rmse"]


def _numbers(name: str, values: Any) -> Floats:
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.empty(0)
    rule = f"The {name} must be a list of finite numbers, with none missing"
    if numbers.ndim != 1 or not numbers.size:
        raise DataError(f"{rule}, and not {reprlib.repr(values)}.")
    for at in np.flatnonzero(~(np.abs(numbers) < 1e150))[:1]:
        raise DataError(f"{rule} or above 1e150 in size, but value {at + 1} is {numbers[at]:g}.")
    return numbers


def _errors(truth: Any, estimates: Any) -> Floats:
    one, other = _numbers("truth", truth), _numbers("estimates", estimates)
    if one.size != other.size:
        raise DataError(f"There are {other.size:,} estimates for {one.size:,} true values.")
    return other - one


def mae(truth: Any, estimates: Any) -> float:
    """The mean absolute error."""
    return float(np.abs(_errors(truth, estimates)).mean())


def rmse(truth: Any, estimates: Any) -> float:
    """The root of the mean squared error."""
    return root_mean_square(_errors(truth, estimates))


def dcg(gains: Any, *, k: int | None = None, discount: Discount = "log2") -> float:
    """The discounted cumulative gain of the first `k` items (Järvelin and Kekäläinen, 2002).

    "log2" divides each gain by log2(rank + 1). "original" leaves ranks 1 and 2 whole, and divides
    the others by log2(rank).
    """
    require_count("k", 1 if k is None else k)
    require_choice("discount", discount, DISCOUNTS)
    if (numbers := _numbers("gains", gains)).min() < 0:
        raise DataError(f"A gain cannot be below 0, but one is {numbers.min():g}.")
    return float(retrieval.dcg(numbers[:k], discount))


def ideal_dcg(gains: Any, *, k: int | None = None, discount: Discount = "log2") -> float:
    """The `dcg` of the same gains in the best order."""
    return dcg(np.sort(_numbers("gains", gains))[::-1], k=k, discount=discount)


def ndcg(gains: Any, *, k: int | None = None, discount: Discount = "log2") -> float:
    """The `dcg` over the ideal one, or 0 if nothing has a gain."""
    return dcg(gains, k=k, discount=discount) / (ideal_dcg(gains, k=k, discount=discount) or 1)
