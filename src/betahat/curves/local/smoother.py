"""A loess surface as a linear function of the response: its values and their variances."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.threads import in_turn
from betahat.curves.local.blending import blend
from betahat.curves.local.cells import Cells, cells_of
from betahat.curves.local.fits import LocalFits, Neighbourhoods
from betahat.curves.local.predictors import distinct

# So few are cheaper to work on all at once than again for each cell that shares them.
_FEW_VERTICES = 40


@dataclass(frozen=True)
class Smoother:
    """Rows in increasing order of the first predictor. `x` has a row for each predictor.

    The surface is interpolated within the `cells`. Beyond them, or without them, a polynomial is
    fitted at each point. L is the matrix that takes `y` to the surface. `robustness` multiplies the
    weights in the fits, but says nothing of the rows' variances.
    """

    x: Floats
    y: Floats
    weights: Floats
    span: float
    degree: int
    cells: Cells | None
    robustness: Floats | None = None

    def require_sound(self) -> None:
        if (
            self.degree not in (0, 1, 2)
            or not self.x.shape[1:] == self.y.shape == self.weights.shape
        ):
            raise ValueError("The smoother does not match its rows.")

    @classmethod
    def of(
        cls, x: Floats, y: Floats, weights: Floats, span: float, degree: int, direct: bool = False
    ) -> "Smoother":
        return cls(x, y, weights, span, degree, None if direct else cells_of(x, span))

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        weights = self.weights if self.robustness is None else self.weights * self.robustness
        return Neighbourhoods(self.x, weights, self.span, self.degree)

    def _at(self, points: Floats) -> tuple[LocalFits, Ints]:
        """Fits at the distinct points, and each point's place among them."""
        centres, places = distinct(points)
        return self.neighbourhoods.fit(centres, self.y), places

    @cached_property
    def _at_rows(self) -> tuple[LocalFits, Ints]:
        return self._at(self.x)

    @cached_property
    def fits(self) -> LocalFits:
        """The polynomials behind the fitted values: at the vertices, or else at the rows."""
        if self.cells is None:
            return self._at_rows[0]
        return self.neighbourhoods.fit(self.cells.vertices, self.y)

    def blends(self, points: Floats) -> Iterator[tuple[int, Ints, Ints, Floats]]:
        """For points within the cells: a cell, some points in it, its vertices and weights."""
        assert self.cells is not None
        for cell, own in self.cells.locate(points):
            yield cell, own, *blend(self.cells, cell, points.take(own, axis=1))

    def measure(self, points: Floats, *wanted: str) -> Floats:
        """A row for each of these that is `wanted`, at each point:

        - "value": the surface.
        - "influence": how much it would follow a row of weight 1 at that point.
        - "variance": its variance, if each row's is 1 / weight.
        - "squares": the sum of the squares of its row of L.
        """
        found = np.empty((len(wanted), points.shape[1]))
        if self.cells is None:
            return self._directly(points, wanted) if points.size else found
        if not (inside := self.cells.holds(points)).all():
            found[:, ~inside] = self._directly(points[:, ~inside], wanted)
            found[:, inside] = self.measure(points[:, inside], *wanted)
            return found
        for cell, own, vertices, weights in self.blends(points):
            for row, name in zip(found, wanted, strict=True):
                if name == "value":
                    row[own] = self.fits.values_and_slopes[vertices].ravel() @ weights
                    continue
                if name == "influence":
                    other = self.fits.influence(vertices, points.take(own, axis=1), slopes=True)
                else:
                    other = self._products(cell, vertices, name) @ weights
                row[own] = np.einsum("ij,ij->j", weights, other)
        return found

    @cached_property
    def _known_products(self) -> dict[tuple[int, bool], Floats]:
        return {}

    @cached_property
    def _weighted(self) -> bool:
        return bool((self.weights != 1).any())

    def _products(self, cell: int, vertices: Ints, name: str) -> Floats:
        """The covariance of the values and slopes at a cell's vertices."""
        fits, each, weighted = self.fits, len(self.x) + 1, name == "variance" and self._weighted
        together = fits.radii.size <= _FEW_VERTICES
        key, which = (0 if together else cell, weighted), slice(None) if together else vertices

        def products(rows: slice) -> Floats:
            operator = fits.operator(which, rows, slopes=True)
            return (operator / self.weights[rows] if weighted else operator) @ operator.T

        if key not in self._known_products:
            effort = self.neighbourhoods.effort(fits.radii[which].size)
            self._known_products[key] = reduce(
                add, in_turn(products, fits.stretches(which), effort)
            )
        own = (vertices[:, None] * each + np.arange(each)).ravel() if together else slice(None)
        return self._known_products[key][own][:, own]

    def _directly(self, points: Floats, wanted: tuple[str, ...]) -> Floats:
        fits, places = self._at_rows if points is self.x else self._at(points)

        def measured(name: str) -> Floats:
            if name in ("value", "influence"):
                return fits.coefficients[:, 0] if name == "value" else fits.own_influence
            factors = 1 / self.weights if name == "variance" else np.ones(self.y.size)

            def squares(group: slice) -> Floats:
                total = np.zeros(fits.radii[group].size)
                for rows in fits.stretches(group):
                    total += np.square(fits.operator(group, rows, slopes=False)) @ factors[rows]
                return total

            effort = self.neighbourhoods.effort(fits.radii.size)
            return np.concatenate(list(in_turn(squares, fits.groups(), effort)))

        return np.array([measured(name)[places] for name in wanted])

    @cached_property
    def fitted(self) -> Floats:
        return np.asarray(self.measure(self.x, "value")[0])

    @property
    def leverages(self) -> Floats:
        """The diagonal of L."""
        return np.asarray(self.measure(self.x, "influence")[0] * self.neighbourhoods.weights)

    def factors(self) -> tuple[Floats, Floats]:
        """L as a product: from the local fits to the rows, and from y to the local fits."""
        n, slopes = self.y.size, self.cells is not None
        each = len(self.x) + 1 if slopes else 1
        outward = np.zeros((self.fits.radii.size, each, n))
        inward = np.zeros_like(outward)
        for group in self.fits.groups():
            for rows in self.fits.stretches(group):
                operator = self.fits.operator(group, rows, slopes)
                inward[group, :, rows] = operator.reshape(-1, each, operator.shape[1])
        if self.cells is None:
            outward[self._at_rows[1], 0, np.arange(n)] = 1
        else:
            for _, own, vertices, weights in self.blends(self.x):
                outward[vertices[:, None], :, own] = weights.reshape(-1, each, own.size).mT
        return outward.reshape(-1, n).T, inward.reshape(-1, n)
