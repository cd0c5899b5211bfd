"""How well scores rank the events above the other cases."""

import math

import numpy as np

from betahat.core.arrays import Bools, Floats


def area(scores: Floats, events: Bools, weights: Floats | None = None) -> float:
    """The chance that an event outranks another case, with ties counted half.

    It is NaN if either class is absent.
    """
    values, position = np.unique(scores, return_inverse=True)
    counted = np.ones(scores.size) if weights is None else weights
    hits, others = (np.bincount(position, counted * x, values.size) for x in (events, ~events))
    pairs = float(hits.sum() * others.sum())
    return float(hits @ (others.cumsum() - others / 2)) / pairs if pairs else math.nan
