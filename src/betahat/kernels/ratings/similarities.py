"""The rows of a table that are most like some given rows, over the cells that they share."""

import math

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import kernel, signed, unsigned
from betahat.kernels.heaps import offer, put_in_order
from betahat.kernels.ratings.layout import Cells


@kernel
def nearest(
    rows: Cells,
    selves: Ints,
    turned: Cells,
    least_overlap: int,
    shrinkage: float,
    sums: Floats,
    touched: Ints,
    best: Ints,
    scores: Floats,
) -> None:
    """For each row, the others with the highest cosines, the best first.

    `turned` is the table's transpose, and `selves` says which of its rows each is. `sums` has zeros
    in a row for each; with six columns in place of four, the cosines are correlations. `scores`
    starts at the least that counts, and `best` at -1.
    """
    centring = sums.shape[1] == 6
    for row in range(len(best)):
        count = 0
        for cell in range(rows.starts[row], rows.starts[row + 1]):
            x, column = rows.values[cell], rows.columns[cell]
            for at in range(turned.starts[column], turned.starts[column + 1]):
                other, y = unsigned(turned.columns[np.uint64(at)]), turned.values[np.uint64(at)]
                touched[unsigned(count)] = other
                count += sums[other, 0] == 0
                sums[other, 0] += 1
                sums[other, 1] += x * y
                sums[other, 2] += x * x
                sums[other, 3] += y * y
                if centring:
                    sums[other, 4] += x
                    sums[other, 5] += y
        for i in range(count):
            other = unsigned(touched[i])
            n, xy, xx, yy = sums[other, 0], sums[other, 1], sums[other, 2], sums[other, 3]
            if centring:
                x, y = sums[other, 4], sums[other, 5]
                sums[other, 4] = sums[other, 5] = 0
                # What is left of ratings that are all equal is rounding.
                varied = xx - x * x / n > 1e-12 * xx and yy - y * y / n > 1e-12 * yy
                xy, xx, yy = xy - x * y / n, (xx - x * x / n) * varied, yy - y * y / n
            sums[other, 0] = sums[other, 1] = sums[other, 2] = sums[other, 3] = 0
            if n < least_overlap or other == selves[row] or xx * yy <= 0:
                continue
            trust = (n - 1) / (n - 1 + shrinkage) if shrinkage else 1.0
            score = np.rint(xy / math.sqrt(xx * yy) * trust * 1e12) / 1e12 + 0.0
            if score > scores[row, 0] or (score == scores[row, 0] and other < best[row, 0]):
                offer(scores[row], best[row], score, signed(other))
        put_in_order(scores[row], best[row])
