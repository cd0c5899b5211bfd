"""Hartigan's k-means on sparse rows. A cluster is held as the sum of its rows."""

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import kernel, step, unsigned


@step
def _add(columns: Ints, values: Floats, sums: Floats, cluster: int, sign: float) -> None:
    for at in range(columns.size):
        sums[unsigned(columns[at]), unsigned(cluster)] += sign * values[at]


@kernel
def exchange(
    starts: Ints,
    columns: Ints,
    values: Floats,
    labels: Ints,
    sums: Floats,
    sizes: Floats,
    squares: Floats,
    products: Floats,
) -> float:
    """Move each row in turn to where it costs least, and give the fall in the sum of squares.

    `sums` has a column for each cluster, and `squares` has their squared lengths. A row whose label
    is -1 is in none yet. `products` is room for one row's.
    """
    gain = 0.0
    for row in range(labels.size):
        own, length = labels[row], 0.0
        if own >= 0 and sizes[own] == 1:
            continue
        terms, weights = (
            columns[starts[row] : starts[row + 1]],
            values[starts[row] : starts[row + 1]],
        )
        for cluster in range(sizes.size):
            products[cluster] = 0
        for at in range(terms.size):
            length += weights[at] ** 2
            for cluster in range(sizes.size):
                products[cluster] += weights[at] * sums[unsigned(terms[at]), cluster]
        best, least, staying = -1, 1e308, 1e308
        for cluster in range(sizes.size):
            n = sizes[cluster]
            distance = length - 2 * products[cluster] / n + squares[cluster] / n**2
            if cluster == own:
                staying = distance * n / (n - 1)
            elif distance * n / (n + 1) < least:
                best, least = cluster, distance * n / (n + 1)
        if best < 0 or least >= staying - 1e-12 * length:
            continue
        if own >= 0:
            gain += staying - least
            _add(terms, weights, sums, own, -1.0)
            sizes[own] -= 1
            squares[own] += length - 2 * products[own]
        _add(terms, weights, sums, best, 1.0)
        sizes[best] += 1
        squares[best] += length + 2 * products[best]
        labels[row] = best
    return gain
