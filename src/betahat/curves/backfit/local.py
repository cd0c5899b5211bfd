"""Loess as a smoother that is applied again and again under the same weights."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from betahat.core.arrays import Floats
from betahat.curves.local.smoother import Smoother

# Beyond this many numbers, the local fits' matrices are made afresh in each sweep.
_MOST_HELD = 30_000_000


class LocalSmoother:
    """Its coefficients are the values and slopes at the vertices."""

    def __init__(self, points: Floats, span: float, degree: int) -> None:
        ones = np.ones(points.shape[1])
        self._smoother = Smoother.of(points, ones, ones, span, degree)
        self._blends = list(self._smoother.blends(points))
        self._each = len(points) + 1
        assert self._smoother.cells is not None
        self.size = self._smoother.cells.vertices.shape[1] * self._each

    def _operators(self) -> Iterator[tuple[slice, slice, Floats]]:
        fits = self._smoother.fits
        for group in fits.groups():
            own = slice(group.start * self._each, group.stop * self._each)
            for rows in fits.stretches(group):
                yield own, rows, fits.operator(group, rows, slopes=True)

    def reweigh(self, weights: Floats) -> None:
        self._smoother = replace(self._smoother, weights=weights)
        small = self.size * self._smoother.neighbourhoods.size <= _MOST_HELD
        self._held = list(self._operators()) if small else None

    @property
    def df(self) -> float:
        """Beyond those of the polynomial."""
        return float(self._smoother.leverages.sum() - self._smoother.fits.roots.shape[1])

    def coefficients(self, totals: Floats) -> Floats:
        """From the weighted sum of the responses at each point."""
        if self._held is None:
            return self.shape(totals).fits.values_and_slopes.ravel()
        y, coefficients = totals / self._smoother.weights, np.zeros(self.size)
        for own, rows, operator in self._held:
            coefficients[own] += operator @ y[rows]
        return coefficients

    def values(self, coefficients: Floats) -> Floats:
        values, by_vertex = np.empty(self._smoother.y.size), coefficients.reshape(-1, self._each)
        for _, own, vertices, weights in self._blends:
            values[own] = by_vertex[vertices].ravel() @ weights
        return values

    def shape(self, totals: Floats) -> Smoother:
        return replace(self._smoother, y=totals / self._smoother.weights)
