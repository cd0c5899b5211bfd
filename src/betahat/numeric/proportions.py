"""Intervals for a share of events."""

import numpy as np

from betahat.core.arrays import Floats


def wilson_limits(share: Floats, trials: Floats | int) -> tuple[Floats, Floats]:
    """Wilson's 95% limits."""
    pull = 1.959964**2 / trials
    middle = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return middle - reach, middle + reach
