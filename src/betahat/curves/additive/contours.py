"""The lines along which a surface on a grid is level."""

import math

import numpy as np

from betahat.core.arrays import Floats

_MOST_LEVELS = 10


def round_levels(values: Floats) -> Floats:
    """Multiples of a round step within the range of the values that are not missing."""
    known = values[np.isfinite(values)]
    if not (known.size and (least := float(np.ptp(known)) / _MOST_LEVELS)):
        return np.empty(0)
    power = 10.0 ** math.floor(math.log10(least))
    step = next((x * power for x in (1, 2, 5) if x * power >= least), 10 * power)
    return step * np.arange(math.ceil(known.min() / step), math.floor(known.max() / step) + 1)


def contour(grid: Floats, level: float) -> Floats:
    """Rows of x, y, x_end and y_end, from a `grid` that stacks matrices of x, y and the value.

    Each cell is cut into two triangles, which a level crosses on two edges or on none.
    """
    low, high = grid[:, :-1, :-1], grid[:, 1:, 1:]
    halves = [np.stack([low, side, high], axis=3) for side in (grid[:, 1:, :-1], grid[:, :-1, 1:])]
    corners = np.stack(halves, axis=1).reshape(3, -1, 3)
    corners = corners[:, np.isfinite(corners[2]).all(axis=1)]
    following = np.roll(corners, 1, axis=2)
    crossed = (corners[2] > level) != (following[2] > level)
    start, end = corners[:, crossed], following[:, crossed]
    points = (start + (level - start[2]) / (end[2] - start[2]) * (end - start))[:2]
    return np.vstack([points[:, ::2], points[:, 1::2]])
