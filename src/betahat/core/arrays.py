"""Names for the kinds of array that functions take and give, sums by group and the top k."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
# A SciPy `csr_array`.
Csr: TypeAlias = Any


def sums_by(groups: Ints, values: Floats | None, count: int = 0) -> Floats:
    """The total of the values in each group, or else its size, for at least `count` groups."""
    return np.asarray(np.bincount(groups, values, count), float)


def top_k(values: Array, count: Any) -> Ints:
    """The positions of the `count` largest values, from the largest. Ties keep their order."""
    return np.argsort(-values, kind="stable")[:count]
