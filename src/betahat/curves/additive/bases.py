"""Thin plate regression splines (Wood, 2003) and cubic regression splines.

Each function is a polynomial of degree 1 plus a weighted sum of radial functions about the knots.
The columns of a basis are turned so that its penalty on curvature is diagonal.
"""

from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats, sums_by

# A direction this much flatter than the first is lost in rounding.
_LOST = 1e-13
# As many distinct values as mgcv builds a basis on.
_CANDIDATES = 2_000


def _radial(points: Floats, knots: Floats) -> Floats:
    """The Green's function of the penalty, with a row for each knot."""
    if knots.shape[1] == 1:
        gaps = np.abs(knots - points.T)
        return np.asarray(gaps * gaps * gaps / 12)
    squares = np.square(knots[:, :1] - points[:, 0]) + np.square(knots[:, 1:] - points[:, 1])
    return np.asarray(squares * np.log(squares + 1e-300) / (16 * np.pi))


def _linear(points: Floats) -> Floats:
    return np.column_stack([np.ones(len(points)), points])


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions of `(x - centre) / scale`, for a point x of one or two variables.

    A function's column of `weights` has those of the knots, and then its polynomial. For one
    variable, `table` has the same functions as piecewise cubics.
    """

    centre: Floats
    scale: Floats
    knots: Floats
    weights: Floats
    table: Floats

    @classmethod
    def of(cls, centre: Floats, scale: Floats, knots: Floats, weights: Floats) -> "Basis":
        if knots.shape[1] > 1:
            return cls(centre, scale, knots, weights, np.empty((0, 0, 4)))
        origins, (m, count) = np.append(knots[0], knots), (len(knots), weights.shape[1])
        gaps = origins[:, None] - knots.T
        signs = np.where(np.arange(m + 1)[:, None] > np.arange(m), 1.0, -1.0) / 12
        powers = signs * gaps * gaps * gaps, 3 * signs * gaps * gaps, 3 * signs * gaps, signs
        table = np.stack([power @ weights[:m] for power in powers], axis=2)
        table[..., 0] += _linear(origins) @ weights[m:]
        table[..., 1] += weights[-1]
        # Beyond the knots the curve is straight, which rounding must not spoil.
        table[[0, -1], :, 2:] = 0
        return cls(centre, scale, knots, np.empty((0, count)), table)

    @property
    def width(self) -> int:
        return int(self.weights.shape[1])

    def require_sound(self) -> None:
        if not self.centre.shape == self.scale.shape == self.knots.shape[1:]:
            raise ValueError("A spline's knots do not match its variables.")
        if self.knots.shape[1] == 1 and (
            not self.knots.size or self.table.shape != (len(self.knots) + 1, self.width, 4)
        ):
            raise ValueError("A spline's pieces do not match its knots.")

    def fill(self, out: Floats, *values: Floats) -> Floats:
        """Put each function's values in a row of `out`."""
        own = [(x - a) / b for x, a, b in zip(values, self.centre, self.scale, strict=True)]
        if len(own) == 1:
            from betahat.kernels.splines.cubics import evaluate_cubics

            evaluate_cubics(
                own[0], self.knots[:, 0], self.table, np.empty(own[0].size, np.uint32), out
            )
            return out
        points, m = np.column_stack(own), len(self.knots)
        for start in range(0, len(points), step := 2**15 // m + 1):
            part = points[start : start + step]
            radial = self.weights[:m].T @ _radial(part, self.knots)
            out[:, start : start + step] = radial + self.weights[m:].T @ _linear(part).T
        return out


def _grouped(points: Floats, most: int) -> tuple[Floats, Floats]:
    """Up to about `most` knots that stand for the distinct points, and how many each stands for.

    The cells are narrow both where the points are dense and where they are far apart.
    """
    if len(points) <= most:
        return points, np.ones(len(points))
    steps, cells = np.linspace(0, 1, int(most ** (1 / points.shape[1])) // 2 + 1), 0
    for column in points.T:
        ordered = np.sort(column)
        edges = ordered[(steps * (ordered.size - 1)).astype(np.intp)]
        edges = np.unique([*edges, ordered[1], *(ordered[0] + steps * np.ptp(ordered))])
        cells = cells * (edges.size + 1) + np.searchsorted(edges, column, side="right")
    counts = np.bincount(cells)
    sums = np.column_stack([sums_by(np.asarray(cells), column) for column in points.T])
    return sums[counts > 0] / counts[counts > 0, None], counts[counts > 0].astype(float)


def _orthonormal(
    knots: Floats, radial: Floats, deltas: Floats, constant: bool
) -> tuple[Floats, Floats]:
    """The weights of functions that are orthonormal at the knots, and their penalties.

    The polynomials come first, with no penalty.
    """
    values, linear, m = radial @ deltas, _linear(knots), len(knots)
    lengths, turn = np.linalg.eigh(deltas.T @ values)
    real = lengths > _LOST * lengths.max(initial=0)
    turn = turn[:, real] / np.sqrt(lengths[real])
    q, r = np.linalg.qr(linear)
    flat = q.T @ values
    _, sizes, rotation = np.linalg.svd((values - q @ flat) @ turn / np.sqrt(m), full_matrices=False)
    curved = np.vstack([deltas, -np.linalg.solve(r, flat)]) @ turn @ rotation.T / sizes
    straight = np.vstack([np.zeros(linear.shape), np.linalg.inv(r) * np.sqrt(m)])[:, not constant :]
    return np.hstack([straight, curved]), np.append(np.zeros(straight.shape[1]), sizes**-2.0)


def thin_plate(points: Floats, k: int, most: int, constant: bool) -> tuple[Floats, Floats, Floats]:
    """The knots, weights and penalties of the best k functions for these distinct points."""
    if points.shape[1] == 1 and len(points) > (count := max(_CANDIDATES, most)):
        # The very ends of a long tail would otherwise take most of the functions. A far outlier
        # keeps its knot, since extrapolating to it would swamp the other rows.
        inner = points[((np.arange(count) + 0.5) * len(points) / count).astype(np.intp)]
        points = inner if np.ptp(inner) > 1e-3 * np.ptp(points) else points
    knots, counts = _grouped(points, most)
    radial, roots = _radial(knots, knots), np.sqrt(counts)[:, None]
    lengths, vectors = np.linalg.eigh(radial * roots * roots.T)
    deltas = vectors[:, np.argsort(-np.abs(lengths))[:k]] * roots
    free = np.linalg.qr(deltas.T @ _linear(knots), mode="complete").Q[:, knots.shape[1] + 1 :]
    return knots, *_orthonormal(knots, radial, deltas @ free, constant)


def _cardinal(points: Floats, k: int) -> tuple[Floats, Floats, Floats]:
    """Knots at quantiles, their radial matrix, and the weights of splines that are 1 at one."""
    knots = np.quantile(points, np.linspace(0, 1, k), axis=0)
    radial, linear = _radial(knots, knots), _linear(knots)
    system = np.block([[radial, linear], [linear.T, np.zeros((2, 2))]])
    return knots, radial, np.linalg.solve(system, np.eye(k + 2, k))


def cubic(points: Floats, k: int, constant: bool) -> tuple[Floats, Floats, Floats]:
    knots, radial, _ = _cardinal(points, k)
    free = np.linalg.qr(_linear(knots), mode="complete").Q[:, 2:]
    return knots, *_orthonormal(knots, radial, free, constant)


def margin(points: Floats, k: int) -> tuple[Floats, Floats, Floats]:
    """A cubic spline for a tensor product, whose penalty depends on the values at the knots."""
    knots, _, weights = _cardinal(points, k)
    q = np.linalg.qr(_linear(knots), mode="complete").Q
    penalties, turn = np.linalg.eigh(q[:, 2:].T @ weights[:k] @ q[:, 2:])
    columns = np.hstack([q[:, :2], q[:, 2:] @ turn]) * np.sqrt(k)
    return knots, weights @ columns, np.append([0, 0], np.abs(penalties))
