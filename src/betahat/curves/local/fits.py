"""Polynomials fitted to the rows nearest to given centres (Cleveland, Devlin and Grosse, 1988).

Points are the columns of an array that has a row for each predictor.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from betahat.core.arrays import Bools, Floats, Ints
from betahat.core.threads import in_turn
from betahat.numeric.triangle import independent_columns, invert, qr_triangle

# Pairs of a centre and a row that are worked on at once, so that their arrays stay in the cache.
_PAIRS = 65_536
_ROWS = 16_384
# Below this eigenvalue, cross-products keep fewer than about nine digits.
_WELL_POSED = 1e-7
# A row on the edge of a neighbourhood must have no weight, whichever way its distance was rounded.
_INSIDE = 1 - 1e-11


def term_count(predictors: int, degree: int) -> int:
    """The coefficients of a local polynomial."""
    return math.comb(predictors + degree, degree)


def neighbour_count(n: int, span: float) -> int:
    return min(n, int(n * min(span, 1) + 1e-5))


def _tricube(u: Floats) -> Floats:
    squares = u[0] * u[0] if len(u) == 1 else np.einsum("i...,i...->...", u, u)
    np.minimum(squares, 1, out=squares)
    squares *= np.sqrt(squares)
    left = np.subtract(1, squares, out=squares)
    cubes = left * left
    cubes *= left
    return np.asarray(cubes)


def monomials(u: Floats, degree: int, spare: int = 0) -> Floats:
    """1, each predictor, and their products, with `spare` rows after them left to fill."""
    d = len(u)
    terms = np.empty((term_count(d, degree) + spare, *u.shape[1:]))
    terms[0] = 1
    if degree:
        terms[1 : d + 1] = u
    if degree == 2:
        for row, (i, j) in enumerate(combinations_with_replacement(range(d), 2), d + 1):
            np.multiply(u[i], u[j], out=terms[row])
    return terms


@dataclass(frozen=True)
class Neighbourhoods:
    """Rows with their weights, in increasing order of the first predictor."""

    x: Floats
    weights: Floats
    span: float
    degree: int

    @cached_property
    def size(self) -> int:
        return neighbour_count(self.weights.size, self.span)

    def effort(self, centres: int) -> int:
        """The size of the work. NumPy needs far more than a kernel does to gain by threads."""
        return centres * self.size * term_count(len(self.x), self.degree) // 50

    @cached_property
    def _turning_points(self) -> Floats:
        """With one predictor, the centres at which the nearest rows move on by one."""
        return (self.x[0, : -self.size] + self.x[0, self.size :]) / 2

    def _nearest(self, table: Floats, centres: Floats) -> tuple[Floats, Floats]:
        """For each centre, columns of `table` that include its nearest rows, and their radius."""
        x, size = self.x, self.size
        if len(x) == 1:
            first = np.searchsorted(self._turning_points, centres[0])
            radii = np.maximum(centres[0] - x[0, first], x[0, first + size - 1] - centres[0])
            if first.size == 1:
                return table[:, None, first[0] : first[0] + size], radii
            return sliding_window_view(table, size, axis=1)[:, first], radii
        squares = np.square(x[0] - centres[0, :, None])
        for j in range(1, len(x)):
            squares += np.square(x[j] - centres[j, :, None])
        if 2 * size > x.shape[1]:
            squares.partition(size - 1)
            return table[:, None], np.sqrt(squares[:, size - 1])
        near = squares.argpartition(size - 1)[:, :size]
        return table.take(near, axis=1), np.sqrt(squares[np.arange(len(near)), near[:, -1]])

    def _sums(self, table: Floats, centres: Floats) -> tuple[Floats, Floats]:
        """Each centre's radius, and the weighted cross-products of its terms with them and y."""
        near, radii = self._nearest(table, centres)
        radii *= math.sqrt(max(1, self.span)) * _INSIDE
        shrink = 1 / np.where(radii > 0, radii, np.inf)[:, None]
        sums = np.zeros(1)
        for start in range(0, near.shape[2], _ROWS):
            part = near[:, :, start : start + _ROWS]
            u = part[:-2] - centres[:, :, None]
            u *= shrink
            weights, terms = _tricube(u), monomials(u, self.degree, spare=1)
            weights *= part[-2]
            terms[-1] = part[-1]
            sums = sums + (terms[:-1] * weights).transpose(1, 0, 2) @ terms.transpose(1, 2, 0)
        return radii, sums * (radii > 0)[:, None, None]

    def _carefully(self, y: Floats, centre: Floats, radius: float) -> tuple[float, Floats, Floats]:
        """The radius, root and coefficients by QR, without the terms that the rows cannot tell.

        A neighbourhood that has no weight in it is widened until it has.
        """
        gaps = self.x - centre[:, None]
        distances = np.sqrt(np.einsum("ij,ij->j", gaps, gaps))
        if radius * _INSIDE <= (nearest := distances[self.weights > 0].min()):
            further = distances[distances * _INSIDE**2 > nearest * (1 + 1e-9)]
            radius = float(further.min() * _INSIDE if further.size else 2 * nearest or 1)
        near = np.flatnonzero(distances < radius)
        u = gaps[:, near] / radius
        terms = monomials(u, self.degree, spare=1)
        terms[-1] = y[near]
        terms *= np.sqrt(_tricube(u) * self.weights[near])
        count = len(terms) - 1
        whole = np.zeros((count + 1, count + 1))
        whole[: min(near.size, count + 1)] = qr_triangle(terms.T)
        kept = independent_columns(whole[:, :-1], np.linalg.norm(whole[:, :-1], axis=0))[0]
        r = qr_triangle(whole[:, [*kept, count]])
        root = np.zeros((count, count))
        root[kept, : kept.size] = invert(r[:-1, :-1])
        return radius, root, root[:, : kept.size] @ r[:-1, -1]

    def fit(self, centres: Floats, y: Floats) -> "LocalFits":
        level = y.mean()
        table = np.vstack([self.x, self.weights, y - level])
        pairs = self.size if len(self.x) == 1 else y.size
        step = max(1, _PAIRS // pairs)

        def solve(start: int) -> tuple[Floats, Floats, Floats, Bools]:
            own = centres[:, start : start + step]
            radii, sums = self._sums(table, own)
            sizes = np.sqrt(np.einsum("cii->ci", sums[:, :, :-1]))[:, :, None] + 1e-150
            values, vectors = np.linalg.eigh(sums[:, :, :-1] / sizes / sizes.mT)
            roots = vectors / np.sqrt(np.maximum(values, _WELL_POSED))[:, None] / sizes
            coefficients = (roots @ (roots.mT @ sums[:, :, -1:]))[:, :, 0]
            for i in np.flatnonzero(delicate := values[:, 0] < _WELL_POSED):
                radii[i], roots[i], coefficients[i] = self._carefully(
                    table[-1], own[:, i], radii[i]
                )
            return radii, roots, coefficients, delicate

        starts = range(0, centres.shape[1], step)
        parts = in_turn(solve, starts, self.effort(centres.shape[1]))
        radii, roots, coefficients, delicate = map(np.concatenate, zip(*parts, strict=True))
        coefficients[:, 0] += level
        return LocalFits(self, centres, radii, roots, coefficients, delicate)


@dataclass(frozen=True)
class LocalFits:
    """A polynomial in (x - centre) / radius for each centre.

    A root times its transpose is the inverse of that centre's weighted cross-products, which
    are nearly singular where it is `delicate`.
    """

    rows: Neighbourhoods
    centres: Floats
    radii: Floats
    roots: Floats
    coefficients: Floats
    delicate: Bools

    @property
    def reduced(self) -> Bools:
        """The centres whose rows could not determine every term."""
        return np.asarray(~self.roots[:, :, -1].any(axis=1))

    def _in_units(self, which: Ints | slice, leading: Floats, slopes: bool) -> Floats:
        """What gives the value and, if wanted, each slope, from what gives each coefficient."""
        if not slopes:
            return leading[:, :1]
        wanted = np.zeros((len(leading), len(self.centres) + 1, leading.shape[2]))
        wanted[:, : leading.shape[1]] = leading[:, : wanted.shape[1]]
        wanted[:, 1:] /= self.radii[which, None, None]
        return wanted

    @cached_property
    def values_and_slopes(self) -> Floats:
        return self._in_units(slice(None), self.coefficients[:, :, None], True)[:, :, 0]

    @property
    def own_influence(self) -> Floats:
        """How much each value would follow a row of weight 1 at its own centre."""
        return np.asarray(np.square(self.roots[:, 0]).sum(axis=1))

    def influence(self, which: Ints | slice, x: Floats, slopes: bool) -> Floats:
        """How much some centres' values, each followed by its slopes, follow rows of weight 1."""
        u = x[:, None] - self.centres[:, which, None]
        u *= 1 / self.radii[which, None]
        # A row beyond the radius has no influence, but the powers of a far one would overflow.
        np.clip(u, -2, 2, out=u)
        roots, terms = self.roots[which], monomials(u, self.rows.degree).transpose(1, 0, 2)
        # Multiplying the two roots first would square the rounding error of a near-singular fit.
        left = self._in_units(which, roots, slopes)
        influence = (
            left @ (roots.mT @ terms) if self.delicate[which].any() else left @ roots.mT @ terms
        )
        influence *= _tricube(u)[:, None]
        return np.asarray(influence.reshape(-1, x.shape[1]))

    def stretches(self, which: Ints | slice) -> list[slice]:
        """Runs of rows that together include all those near some centres."""
        x, along, radii = self.rows.x, self.centres[0, which], self.radii[which]
        first = int(x[0].searchsorted((along - radii).min()))
        last = int(x[0].searchsorted((along + radii).max(), "right"))
        step = max(256, _PAIRS // radii.size)
        return [slice(start, min(start + step, last)) for start in range(first, last, step)]

    def operator(self, which: Ints | slice, rows: slice, slopes: bool) -> Floats:
        """The matrix that takes some rows' y into some centres' fits."""
        influence = self.influence(which, self.rows.x[:, rows], slopes)
        influence *= self.rows.weights[rows]
        return influence

    def groups(self) -> list[slice]:
        """The centres in runs that are worth working on together."""
        step = max(1, min(64, _PAIRS // self.rows.size))
        return [slice(start, start + step) for start in range(0, self.radii.size, step)]
