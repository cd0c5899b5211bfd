"""Coefficients with their covariance, and the Wald inference that follows from the two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.values import Columns
from betahat.formula.design import Design
from betahat.numeric import tails
from betahat.numeric.matrix import QuadraticForm
from betahat.numeric.triangle import Triangle


@dataclass(frozen=True)
class Estimates:
    """Estimates for the design's centred columns, with zeros where a column is not `kept`.

    `inverse` times its transpose is (X'WX)⁻¹. The covariance is that times `dispersion`, unless
    `sandwich` holds a root of a robust one. `df` is for t tests, and infinite for z tests. Each
    column of `relations` combines the columns into zero on the training rows, in units of the
    aliased column's usual size.
    """

    names: tuple[str, ...]
    centre: Floats
    kept: Ints
    centred: Floats
    inverse: Floats
    relations: Floats
    dispersion: float
    df: float
    sandwich: Floats | None = None

    @classmethod
    def of(
        cls,
        design: Design,
        centred: Floats,
        triangle: Triangle,
        gram: Floats,
        weight: float,
        dispersion: float,
        df: float,
    ) -> "Estimates":
        """`weight` is the sum of the weights in `gram`."""
        inverse = triangle.inverse
        relations: Floats = np.empty((design.width, 0))
        if triangle.kept.size < design.width:
            inverse = np.zeros((design.width, triangle.kept.size))
            inverse[triangle.kept] = triangle.inverse
            aliased = np.setdiff1d(np.arange(design.width), triangle.kept)
            relations = -triangle.solve(gram[:, aliased])
            relations[aliased, np.arange(aliased.size)] = 1
            squares = gram.diagonal()[aliased] + design.centre[aliased] ** 2 * gram[0, 0]
            relations /= np.where(squares > 0, np.sqrt(squares / weight), 1)
        names, kept = design.names, triangle.kept
        return cls(names, design.centre, kept, centred, inverse, relations, dispersion, df)

    @property
    def rank(self) -> int:
        return int(self.kept.size)

    @cached_property
    def aliased(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.names)), self.kept)

    def uncentred(self, values: Floats) -> Floats:
        """Coefficients of the centred columns as those of the user's own, NaN where aliased."""
        plain = values.copy()
        plain[:1] -= self.centre @ values
        if self.rank < len(self.names):
            plain[self.aliased] = np.nan
        return plain

    @cached_property
    def root(self) -> Floats:
        """A matrix that, times its transpose, is the covariance of the centred coefficients."""
        return self.inverse * np.sqrt(self.dispersion) if self.sandwich is None else self.sandwich

    @cached_property
    def variance_form(self) -> QuadraticForm:
        """Gives the variance of a row's linear predictor."""
        return QuadraticForm(self.root)

    @cached_property
    def leverage_form(self) -> QuadraticForm:
        return QuadraticForm(self.inverse)

    @cached_property
    def coefficients(self) -> Floats:
        return self.uncentred(self.centred)

    @cached_property
    def std_errors(self) -> Floats:
        root = self.uncentred(self.root)
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", root, root)))

    @property
    def covariance(self) -> Floats:
        root = self.uncentred(self.root)
        return root @ root.T

    def wald_limits(self, level: float) -> tuple[Floats, Floats]:
        reach = tails.critical(level, self.df) * self.std_errors
        return self.coefficients - reach, self.coefficients + reach

    def columns(self, limits: Sequence[Floats] | Floats) -> Columns:
        """The table of coefficients, in the common vocabulary."""
        with np.errstate(all="ignore"):
            statistic = self.coefficients / self.std_errors
        return {
            "term": list(self.names),
            "estimate": self.coefficients.copy(),
            "std_error": self.std_errors.copy(),
            "statistic": statistic,
            "p_value": tails.two_sided(statistic, self.df),
            "conf_low": np.array(limits[0]),
            "conf_high": np.array(limits[1]),
        }

    def wald_test(self, columns: Sequence[int] | Ints) -> tuple[float, int]:
        """The chi-square statistic for all these coefficients being zero, and how many count."""
        tested = np.intersect1d(np.asarray(columns, dtype=np.intp), self.kept)
        root = self.uncentred(self.root)[tested]
        return wald_statistic(self.coefficients[tested], root), int(tested.size)


def wald_statistic(estimate: Floats, root: Floats) -> float:
    """b' V⁻¹ b for V = root root', or NaN if V is singular, as it is with too few clusters."""
    sizes = np.linalg.norm(root, axis=1)
    if not estimate.size or not (sizes > 0).all() or not np.isfinite(sizes).all():
        return np.nan
    solution, _, rank, _ = np.linalg.lstsq(root / sizes[:, None], estimate / sizes, rcond=1e-10)
    return float(solution @ solution) if rank == estimate.size else np.nan
