"""The fitted counts of a hierarchical log-linear model: those that match its margins.

Iterative proportional fitting (Deming and Stephan, 1940) needs no matrix, which makes it much
faster than Newton's method on a model of many coefficients. It crawls when some fitted counts tend
to zero although no margin is zero, and then the Poisson glm takes over and finds those cells.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from string import ascii_letters

import numpy as np
from scipy.linalg import lapack, solve_triangular

from betahat.core.arrays import Bools, Floats, Ints
from betahat.core.errors import FitError
from betahat.formula.design import Design
from betahat.formula.frame import model_frame
from betahat.formula.terms import Product
from betahat.formula.variables import Factor
from betahat.numeric.families import Family
from betahat.numeric.matrix import Matrix
from betahat.numeric.triangle import triangulate
from betahat.regression.estimates import Estimates
from betahat.regression.irls import Likelihood, maximise

POISSON = Family("poisson", "log")
_MOST_CYCLES, _TOLERANCE = 200, 1e-11
_MATRIX_CELLS = 2**22
# This inflation leaves eight digits in the standard errors.
_ENOUGH = 1e8


def highest(products: Sequence[Product]) -> list[Product]:
    """The terms of a hierarchical model that no other contains."""
    inner = {frozenset(product) - {variable} for product in products for variable in product}
    return [product for product in products if frozenset(product) not in inner]


@dataclass(frozen=True)
class TableModel:
    """A design on a table. `axes` names the axes of `counts`; the design may use only some."""

    design: Design
    axes: tuple[str, ...]
    counts: Floats

    @cached_property
    def generators(self) -> list[Product]:
        return highest(self.design.products)

    def margin(self, table: Floats, product: Product) -> Floats:
        """The sums over the other variables, in a shape that broadcasts to the table's."""
        kept = sorted(map(self.axes.index, product))
        shape = [size if i in kept else 1 for i, size in enumerate(table.shape)]
        script = f"{ascii_letters[: table.ndim]}->{''.join(ascii_letters[i] for i in kept)}"
        return np.asarray(np.einsum(script, table)).reshape(shape)

    def matrices(self, cells: Ints) -> Iterator[tuple[Ints, Matrix]]:
        """The model matrix of some cells, in pieces."""
        size = max(2_048, _MATRIX_CELLS // self.design.width)
        for start in range(0, cells.size, size):
            part = cells[start : start + size]
            codes = dict(zip(self.axes, np.unravel_index(part, self.counts.shape), strict=True))
            yield part, self.design.matrix(codes, part.size)

    def independent(self, cells: Ints) -> tuple[Ints, Bools]:
        """Columns that span the model on these cells, and which coefficients the cells fix."""
        width = self.design.width
        if cells.size == self.counts.size:
            return np.arange(width), np.ones(width, dtype=bool)
        gram = reduce(add, (x.gram() for _, x in self.matrices(cells)))
        sizes = np.sqrt(np.maximum(gram.diagonal(), 1))
        r, pivots, rank, _ = lapack.dpstrf(gram / sizes / sizes[:, None], tol=1e-10)
        kept, fixed = pivots[:rank] - 1, np.zeros(width, dtype=bool)
        relations = solve_triangular(r[:rank, :rank], r[:rank, rank:])
        fixed[kept] = np.abs(relations).max(axis=1, initial=0) < 1e-7
        return np.sort(kept), fixed

    def _scaled(self, start: Floats) -> tuple[Floats, bool]:
        """Proportional fitting from `start`, whose zeros stay, and whether it converged."""
        products = self.generators or [()]
        fitted, observed = start.copy(), [self.margin(self.counts, p) for p in products]
        last = np.inf
        for cycle in range(_MOST_CYCLES):
            gap = 0.0
            for product, wanted in zip(products, observed, strict=True):
                found = self.margin(fitted, product)
                ratio = np.divide(wanted, found, out=np.ones(found.shape), where=found > 0)
                gap = max(gap, float(np.abs(ratio - 1).max()))
                fitted *= ratio
            if gap < _TOLERANCE:
                return fitted, True
            if cycle > 10 and gap > 0.9 * last:
                break
            last = gap
        return fitted, False

    def _by_newton(self, cells: Ints) -> tuple[Floats, bool]:
        """The glm's means and True; or, if some tend to zero, 1 in the other cells and False."""
        means, counts = np.zeros(self.counts.size), self.counts.ravel()[cells]
        optimum = maximise(self.likelihood(cells), kept=self.independent(cells)[0])
        beta = optimum.beta if optimum.direction is None else optimum.direction
        eta = np.concatenate([x.times(beta) for _, x in self.matrices(cells)])
        if optimum.direction is not None:
            means[cells] = (counts > 0) | (eta > 1e-3 * eta.min())
        elif optimum.converged:
            means[cells] = np.exp(eta)
        else:
            raise FitError(
                "The fit did not converge, because the table is too sparse for this model. "
                "Merge rare levels, or use fewer interactions."
            )
        return means.reshape(self.counts.shape), optimum.direction is None

    def likelihood(self, cells: Ints) -> Likelihood:
        """The glm of these cells. Variables are renamed, so that none is evaluated again."""
        names = {text: f"v{i}" for i, text in enumerate(self.axes)}
        codes = zip(names.values(), np.unravel_index(cells, self.counts.shape), strict=True)
        counts = self.counts.ravel()[cells]
        frame = model_frame("count ~ 1", dict(codes, count=counts))
        factors = {
            names[text]: replace(factor, levels=tuple(range(len(factor.levels))))
            for text, factor in self.design.variables.items()
            if isinstance(factor, Factor)
        }
        products = [tuple(names[text] for text in term.variables) for term in self.design.terms]
        frame = frame.with_design(Design.of(products, True, (), factors, {}))
        return Likelihood(frame, POISSON, float(counts.mean()), cells.size)

    @cached_property
    def fitted(self) -> Floats:
        """The extended maximum likelihood estimate (Fienberg and Rinaldo, 2012)."""
        fitted, converged = self._scaled(np.ones(self.counts.shape))
        while not converged:
            fitted, converged = self._by_newton(np.flatnonzero(fitted))
        return fitted

    @cached_property
    def support(self) -> Ints:
        """The cells whose fitted count is above zero."""
        return np.flatnonzero(self.fitted)

    @cached_property
    def columns(self) -> tuple[Ints, Bools]:
        return self.independent(self.support)

    @property
    def df_residual(self) -> int:
        return self.support.size - self.columns[0].size

    @cached_property
    def used(self) -> tuple[Floats, Floats]:
        """The observed and the fitted counts of the `support`."""
        return self.counts.ravel()[self.support], self.fitted.ravel()[self.support]

    @cached_property
    def deviance(self) -> float:
        return max(float(POISSON.deviances(*self.used).sum()), 0.0) if self.df_residual else 0.0

    @cached_property
    def pearson(self) -> float:
        observed, fitted = self.used
        return float(((observed - fitted) ** 2 / fitted).sum()) if self.df_residual else 0.0

    def with_terms(self, products: Sequence[Product]) -> "TableModel":
        """Another hierarchical model of the same table."""
        return replace(self, design=Design.of(products, True, (), self.design.variables, {}))

    def gain_on(self, smaller: "TableModel") -> tuple[int, float]:
        """The df and likelihood ratio against a nested model, on the cells that it can fill."""
        same = smaller.support.size == self.support.size
        kept = (self.columns if same else self.independent(smaller.support))[0]
        return kept.size - smaller.columns[0].size, max(smaller.deviance - self.deviance, 0.0)

    @cached_property
    def estimates(self) -> Estimates:
        """The log of the fitted counts is exactly linear, so one regression on it finds beta."""
        fitted, design = self.fitted.ravel(), self.design

        def summed(work: Callable[[Matrix, Floats], Floats]) -> Floats:
            return reduce(add, (work(x, fitted[part]) for part, x in self.matrices(self.support)))

        def regram(basis: Floats) -> Floats:
            return summed(lambda x, mu: x.whitened_gram(mu, basis))

        gram = summed(lambda x, mu: x.gram(mu))
        triangle = triangulate(gram, regram, among=self.columns[0], accuracy=_ENOUGH)
        beta = triangle.solve(summed(lambda x, mu: x.dot(mu * np.log(mu))))
        beta += triangle.solve(summed(lambda x, mu: x.dot(mu * (np.log(mu) - x.times(beta)))))
        return Estimates.of(design, beta, triangle, gram, float(fitted.sum()), 1.0, np.inf)

    @cached_property
    def std_residuals(self) -> Floats:
        """Haberman's (1973) adjusted residuals, with NaN in a cell that the model must fit."""
        (observed, fitted), values = self.used, np.full(self.counts.size, np.nan)
        if self.df_residual:
            form = self.estimates.leverage_form
            norms = np.concatenate([x.squared_norms(form) for _, x in self.matrices(self.support)])
            free = 1 - fitted * norms
            variances = np.where(free > 1e-7, fitted * free, np.nan)
            values[self.support] = (observed - fitted) / np.sqrt(variances)
        return values
