"""A surface inside a cell, from the values and slopes at its vertices (Cleveland and Grosse, 1991).

It is linear in them, so it is given as weights: a row for each vertex's value, followed by a row
for each of its slopes.
"""

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.curves.local.cells import Cells


def _hermite(x: Floats, start: Floats | float, end: Floats | float) -> tuple[Floats, Floats]:
    """A cubic's weights on the values at the two ends, and on the slopes there."""
    gone, left = x - start, end - x
    u = gone / (end - start)
    squares = u * u
    far = squares * (3 - 2 * u)
    return np.array([1 - far, far]), np.array([gone * np.square(1 - u), -left * squares])


def _from_corners(cubics: list[tuple[Floats, Floats]]) -> Floats:
    """The product of a cubic along each predictor, with no mixed derivatives."""
    weights = np.stack(cubics[0], axis=1)
    for values, slopes in cubics[1:]:
        corners, known, size = weights.shape
        grown = np.empty((corners, 2, known + 1, size))
        np.multiply(weights[:, None], values[:, None], out=grown[:, :, :-1])
        np.multiply(weights[:, :1], slopes, out=grown[:, :, -1])
        weights = grown.reshape(2 * corners, known + 1, size)
    return weights


def blend(cells: Cells, cell: int, points: Floats) -> tuple[Ints, Floats]:
    """The vertices that a cell's surface rests on, and their weights at some points in it."""
    corners = cells.corners[cell]
    box = cells.vertices[:, corners[[0, -1]]]
    cubics = [_hermite(x, *ends) for x, ends in zip(points, box, strict=True)]
    weights = _from_corners(cubics)
    if len(points) == 2:
        corners, weights = _with_edges(cells, corners, points, cubics, weights)
    return corners, weights.reshape(-1, points.shape[1])


def _with_edges(
    cells: Cells,
    corners: Ints,
    points: Floats,
    cubics: list[tuple[Floats, Floats]],
    weights: Floats,
) -> tuple[Ints, Floats]:
    """Make a cell meet its smaller neighbours, by passing through their vertices on its edges.

    What they add to an edge is carried across the cell by a cubic (Gordon's blending).
    """
    box = cells.vertices[:, corners[[0, -1]]]
    touching = np.asarray(((cells.vertices >= box[:, :1]) & (cells.vertices <= box[:, 1:])).all(0))
    touching[corners] = False
    if not touching.any():
        return corners, weights
    used = np.concatenate([corners, np.flatnonzero(touching)])
    places, each = cells.vertices[:, used], np.arange(points.shape[1])
    weights = np.concatenate([weights, np.zeros((used.size - 4, *weights.shape[1:]))])
    for along, across, side in ((0, 1, 0), (0, 1, 1), (1, 0, 0), (1, 0, 1)):
        edge = np.flatnonzero(places[across] == box[across, side])
        if edge.size == 2:
            continue
        edge = edge[places[along, edge].argsort()]
        stops = places[along, edge]
        piece = stops[1:-1].searchsorted(points[along])
        fine = _hermite(points[along], stops[piece], stops[piece + 1])
        fading, tilting = (cubic[side] for cubic in cubics[across])
        for (values, slopes), ends, columns, sign in (
            (fine, edge[[piece, piece + 1]], each, 1),
            (cubics[along], edge[[0, -1]], slice(None), -1),
        ):
            weights[ends, 0, columns] += values * (sign * fading)
            weights[ends, 1 + along, columns] += slopes * (sign * fading)
            weights[ends, 1 + across, columns] += values * (sign * tilting)
    return used, weights
