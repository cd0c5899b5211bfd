"""The planned split of units among variants."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from betahat.core.errors import OptionError
from betahat.core.options import require_number

MOST_VARIANTS = 1_000


def by_label(values: Any) -> Any:
    """A pandas series that has labels as a dict, and anything else as it is."""
    index = getattr(values, "index", None)
    if hasattr(index, "dtype") and type(index).__name__ != "RangeIndex" and values.ndim == 1:
        return values.to_dict()
    return values


def weights_of(option: str, weights: Any, *, zero: bool = False) -> list[float]:
    """A list or a dict of weights in any unit, as shares that add up to 1."""
    values = list(weights.values()) if isinstance(weights, Mapping) else weights
    several = np.iterable(values) and not isinstance(values, str | set | frozenset)
    if not several or not 0 < len(values := list(values)) <= MOST_VARIANTS:
        raise OptionError(
            f"The option {option} must be a list with a number for each variant, such as "
            f"[90, 10], but it is {weights!r:.80}."
        )
    for value in values:
        require_number(option, value, zero=zero)
    if not (largest := float(max(values))):
        raise OptionError(f"Every number in the option {option} is 0. Raise at least one.")
    scaled = [float(value) / largest for value in values]
    total = sum(scaled)
    return [value / total for value in scaled]
