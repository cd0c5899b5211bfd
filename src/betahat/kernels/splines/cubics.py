"""Many piecewise cubics with the same knots."""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import kernel, unsigned


@kernel
def evaluate_cubics(x: Floats, knots: Floats, table: Floats, pieces: Ints, out: Floats) -> None:
    """Put each function's values at `x` in a row of `out`.

    A value with i knots at or below it is on piece i. `table[i, j]` has function j's Taylor
    coefficients there, about the knot before it, or about the first.
    """
    for i in range(len(x)):
        pieces[i] = 0
    # All the values take each step of the search together, so that none waits for another.
    left = len(knots)
    while left > 1:
        half = left // 2
        for i in range(len(x)):
            pieces[i] += half * (knots[unsigned(pieces[i] + half)] <= x[i])
        left -= half
    for i in range(len(x)):
        t = x[i] - knots[pieces[i]]
        piece = np.uint64(pieces[i] + (t >= 0))
        for j in range(len(out)):
            tail = table[piece, j, 2] + t * table[piece, j, 3]
            out[j, i] = table[piece, j, 0] + t * (table[piece, j, 1] + t * tail)
