"""The sum of squares to minimise, over rows in memory or as a fold over a source of any size."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Protocol

import numpy as np
from scipy.linalg import lapack

from betahat.core.arrays import Floats, Ints
from betahat.curves.nonlinear.curve import Curve
from betahat.data.source import scattered
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Rows

HELD_ROWS = 10_000
# Longer pieces push the steps of a curve out of the processor's cache.
_PIECE = 12_000


class Problem(Protocol):
    """`size` is the length of the weighted response, and `precision` is how near a fit should get
    to its optimum, in standard errors."""

    @property
    def curve(self) -> Curve: ...
    @property
    def n(self) -> int: ...
    @property
    def size(self) -> float: ...
    @property
    def precision(self) -> float: ...

    def residuals(self, theta: Floats) -> Floats: ...

    def tangent(self, theta: Floats) -> Floats:
        """A row for the derivative of the curve by each parameter, and one for the residuals."""

    def triangle(self, theta: Floats) -> Floats:
        """A square matrix with the same cross-products as `tangent`, whose rows are its columns."""


@dataclass(frozen=True)
class Points:
    """Rows in memory. `roots` are the square roots of their weights."""

    curve: Curve
    inputs: tuple[Floats, ...]
    y: Floats
    roots: Floats | None
    precision: float = 1e-9

    @classmethod
    def of(cls, curve: Curve, rows: Rows) -> "Points":
        roots = None if rows.weights is None else np.sqrt(rows.weights)
        return cls(curve, inputs_of(curve, rows), rows.y, roots)

    @property
    def n(self) -> int:
        return int(self.y.size)

    @cached_property
    def size(self) -> float:
        return float(np.linalg.norm(self.weighted(self.y)))

    def weighted(self, values: Floats) -> Floats:
        return values if self.roots is None else values * self.roots

    def residuals(self, theta: Floats) -> Floats:
        return self.weighted(self.y - self.curve.values(theta, self.inputs))

    def about_response(self, rows: Floats) -> Floats:
        """Rows that end with the curve's values, weighted and with residuals in their place."""
        np.subtract(self.y, rows[..., -1, :], out=rows[..., -1, :])
        if self.roots is not None:
            rows *= self.roots
        return rows

    def tangent(self, theta: Floats) -> Floats:
        return self.about_response(self.curve.tangent(theta, self.inputs))

    def triangle(self, theta: Floats) -> Floats:
        return _triangle(self.tangent(theta))

    def has_pole(self, theta: Floats) -> bool:
        return any(
            x.min() < 0 < x.max() for x in self.curve.divisor_program.run(theta, self.inputs)
        )

    def part(self, rows: Ints | slice) -> "Points":
        roots = None if self.roots is None else self.roots[rows]
        return replace(
            self, inputs=tuple(x[rows] for x in self.inputs), y=self.y[rows], roots=roots
        )

    def sample(self, rows: Ints, chances: Floats | float) -> "Points":
        """Rows that were drawn with these chances, weighted to stand for all of them.

        The ends of each input are added, since that is where a curve stops being defined.
        """
        ends = [f(x) for x in self.inputs for f in (np.argmin, np.argmax)]
        scales = np.append(np.broadcast_to(chances, rows.shape) ** -0.5, [1.0] * len(ends))
        part = self.part(np.append(rows, ends))
        return replace(part, roots=part.weighted(scales))

    def joined(self, other: "Points") -> "Points":
        inputs = tuple(map(np.append, self.inputs, other.inputs))
        roots = None if self.roots is None or other.roots is None else (self.roots, other.roots)
        return Points(self.curve, inputs, np.append(self.y, other.y), roots and np.append(*roots))


def inputs_of(curve: Curve, rows: Rows) -> tuple[Floats, ...]:
    # The codes of FALSE and TRUE are 0 and 1.
    return tuple(np.asarray(rows.values[text], float) for text in curve.inputs)


def _triangle(rows: Floats) -> Floats:
    count, n = rows.shape
    if n > 1_000:
        # Cross-products are several times faster, and safe while the rows are far from collinear.
        gram = np.array([rows @ row for row in rows]) if count < 8 else rows @ rows.T
        factor, failed = lapack.dpotrf(gram)
        sizes = gram.diagonal()
        if not failed and (factor.diagonal() ** 2 > 1e-4 * sizes).all() and sizes.min() > 1e-280:
            return np.asarray(factor)
    triangle = np.zeros((count, count))
    triangle[:n] = lapack.dgeqrf(rows.T, overwrite_a=True)[0][:count]
    for i in range(1, count):
        triangle[i, :i] = 0
    return triangle


def _merged(one: Floats, other: Floats) -> Floats:
    return _triangle(np.vstack([one, other]).T)


@dataclass(frozen=True)
class Folded:
    """All the rows of a frame. Its triangle stands in for them, as a problem of a few rows."""

    curve: Curve
    frame: ModelFrame
    size: float
    precision: float = 9e-6
    _last: dict[bytes, Floats] = field(default_factory=dict)

    @property
    def n(self) -> int:
        return self.frame.survey.n

    def triangle(self, theta: Floats) -> Floats:
        curve = self.curve

        def summary(rows: Rows) -> Floats:
            points, count = Points.of(curve, rows), -(-rows.y.size // _PIECE)
            edges = [points.n * i // count for i in range(count + 1)]
            with np.errstate(all="ignore"):
                parts = [points.part(x).triangle(theta) for x in map(slice, edges, edges[1:])]
                return _triangle(np.vstack(parts).T)

        if (key := theta.tobytes()) not in self._last:
            self._last.clear()
            self._last[key] = self.frame.fold(summary, _merged)
        return self._last[key]

    def tangent(self, theta: Floats) -> Floats:
        return self.triangle(theta).T.copy()

    def residuals(self, theta: Floats) -> Floats:
        return self.triangle(theta)[:, -1].copy()


@dataclass(frozen=True)
class Training:
    """`held` is all of `whole`, or a sample of it. The sums are weighted, and over all the rows.

    `total` sums the response, and `spread` its squared distances from its mean.
    """

    whole: Problem
    held: Points
    weight: float
    log_weights: float
    total: float
    spread: float

    @classmethod
    def of(cls, curve: Curve, frame: ModelFrame) -> "Training":
        n, n_rows = frame.survey.n, frame.source.n_rows
        centre = getattr(frame.response, "centre", [0.0])[0]
        drawn = scattered(n_rows, HELD_ROWS * n_rows // n) if n > 2 * HELD_ROWS else None

        def summary(rows: Rows) -> tuple[Points, Floats]:
            points, weights, gaps = Points.of(curve, rows), rows.weights, rows.y - centre
            if drawn is not None:
                within = drawn[slice(*np.searchsorted(drawn, rows.index[[0, -1]] + [0, 1]))]
                places = np.searchsorted(rows.index, within)
                points = points.sample(places[rows.index[places] == within], drawn.size / n_rows)
            if weights is None:
                return points, np.array([gaps.size, 0, gaps.sum(), gaps @ gaps])
            sums = [weights.sum(), np.log(weights).sum(), weights @ gaps, weights @ gaps**2]
            return points, np.array(sums)

        parts: list[Any] = list(frame.map(summary))
        held = reduce(Points.joined, (points for points, _ in parts))
        weight, log_weights, gaps, squares = np.sum([sums for _, sums in parts], axis=0).tolist()
        total, spread = gaps + weight * centre, squares - gaps * (gaps / weight)
        size = float(np.sqrt(spread + total * (total / weight)))
        whole: Problem = held if drawn is None else Folded(curve, frame, size)
        return cls(whole, held, weight, log_weights, total, spread)
