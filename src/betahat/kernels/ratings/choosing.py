"""The best few of each row of scores."""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import kernel
from betahat.kernels.heaps import offer, put_in_order


@kernel
def top(scores: Floats, best: Ints, kept: Floats) -> None:
    """`best` starts at -1 and `kept` at minus infinity. The earlier column wins a tie."""
    for row in range(len(scores)):
        least = -np.inf
        for column in range(scores.shape[1]):
            if scores[row, column] > least:
                # Equal items differ in their last bits, according to the rows that come with them.
                score = np.rint(scores[row, column] * 1e9) / 1e9
                if score > least:
                    offer(kept[row], best[row], score, column)
                    least = kept[row, 0]
        put_in_order(kept[row], best[row])
