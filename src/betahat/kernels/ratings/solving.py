"""One side of alternating least squares: a small ridge regression for each row."""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.kernels.compiling import kernel, step, unsigned
from betahat.kernels.ratings.layout import Cells
from betahat.kernels.vectors import dot


@step
def _add(total: Floats, factor: float, vector: Floats) -> None:
    for i in range(total.size):
        total[i] += factor * vector[i]


@kernel
def solve(
    rows: Cells,
    weights: Floats,
    fixed: Floats,
    diagonal: Floats,
    spread: Floats,
    steps: int,
    vectors: Floats,
    room: Floats,
) -> None:
    """Move each vector x towards the solution of (D + sum of w y y') x = sum of value × y.

    The y are the rows of `fixed` that its cells name, and `spread` is their mean squares. With no
    `weights`, each is 1. These are `steps` of preconditioned conjugate gradients.
    """
    residual, direction, image, scales = room[0], room[1], room[2], room[3]
    for row in range(len(vectors)):
        x, first, last, mass = vectors[row], rows.starts[row], rows.starts[row + 1], 0.0
        for i in range(x.size):
            residual[i], direction[i] = -diagonal[i] * x[i], 0
        for at in range(first, last):
            y, w = fixed[unsigned(rows.columns[at])], weights[at] if weights.size else 1.0
            _add(residual, rows.values[at] - w * dot(x, y), y)
            mass += w
        for i in range(x.size):
            scales[i] = 1 / (diagonal[i] + mass * spread[i] + 1e-300)
        before, enough = np.inf, 0.0
        for done in range(steps):
            for i in range(x.size):
                image[i] = scales[i] * residual[i]
            size = dot(image, residual)
            if size <= enough:
                break
            enough, carried, before = enough if done else 1e-22 * size, size / before, size
            for i in range(x.size):
                direction[i] = image[i] + carried * direction[i]
                image[i] = diagonal[i] * direction[i]
            for at in range(first, last):
                y, w = fixed[unsigned(rows.columns[at])], weights[at] if weights.size else 1.0
                _add(image, w * dot(direction, y), y)
            length = size / dot(direction, image)
            _add(x, length, direction)
            _add(residual, -length, image)


@kernel
def products(left: Floats, rows: Ints, right: Floats, columns: Ints, out: Floats) -> None:
    """The dot product of each pair of rows."""
    for pair in range(out.size):
        out[pair] = dot(left[rows[pair]], right[columns[pair]])
