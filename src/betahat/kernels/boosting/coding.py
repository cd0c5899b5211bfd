"""Putting values in bins."""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import kernel


@kernel
def put_in_bins(
    x: Floats, rows: Ints, columns: Ints, cuts: Floats, codes: Floats, values: Floats, lanes: Ints
) -> None:
    """Fill `codes[i, j]` with the number of `cuts[j]` that `x[rows[i], columns[j]]` reaches.

    Each row of `cuts` has 255 in order, and a NaN stays one. `values` and `lanes` are scratch.
    """
    for first in range(0, len(rows), len(lanes)):
        count = min(len(lanes), len(rows) - first)
        for j in range(len(cuts)):
            own, column = cuts[j], np.uint64(columns[j])
            for i in range(count):
                values[i], lanes[i] = x[np.uint64(rows[first + i]), column], 0
            # The rows take each step of the search together, so that none waits for another.
            for bit in range(7, -1, -1):
                below = np.uint32((1 << bit) - 1)
                for i in range(count):
                    lanes[i] += np.uint32(values[i] >= own[np.uint32(lanes[i] + below)]) << bit
            for i in range(count):
                codes[np.uint64(first + i), j] = lanes[i] if values[i] == values[i] else np.nan
