"""The triangle R of X = QR, from cross-products, as accurate as a QR decomposition.

The Cholesky factor of X'X loses twice as many digits as QR does. So while the columns are nearly
collinear, they are whitened by the factor found so far and their cross-products are taken again
(shifted CholeskyQR: Fukaya, Kannan, Nakatsukasa, Yamamoto and Yanagisawa, 2020). Ordinary data
needs one pass.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack, qr_delete, solve_triangular

from betahat.core.arrays import Floats, Ints

# One pass keeps about 16 - log10(inflation) digits.
ACCURATE = 1e5
ALIAS_TOLERANCE = 1e-11
_MOST_PASSES = 4

# Takes a matrix B and gives the cross-products of the columns X B.
Regram: TypeAlias = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Triangle:
    """R and its inverse for the `kept` columns, which are those that earlier ones do not explain.

    `inflation` is the largest variance inflation factor, with the intercept counted as a column.
    """

    kept: Ints
    r: Floats
    inverse: Floats
    inflation: float

    def solve(self, score: Floats) -> Floats:
        """(X'X)⁻¹ score, with zeros for the columns that are not kept."""
        solution = np.zeros(score.shape)
        solution[self.kept] = self.inverse @ (self.inverse.T @ score[self.kept])
        return solution


def invert(r: Floats) -> Floats:
    """The inverse of an upper triangle."""
    return np.asarray(lapack.dtrtri(r)[0]) if r.size else r


def qr_triangle(x: Floats) -> Floats:
    return np.asarray(np.linalg.qr(x, mode="r"))


def inflation_of(inverse: Floats, squares: Floats) -> float:
    return float((np.einsum("ij,ij->i", inverse, inverse) * squares).max(initial=1))


def _cholesky(gram: Floats) -> tuple[Floats, Floats, float]:
    """The factor, its inverse and the inflation, which is infinite if a shift was needed."""
    if not gram.size:
        return gram, gram, 1.0
    squares = gram.diagonal()
    r, failed = lapack.dpotrf(gram)
    if not failed:
        inverse = invert(r)
        if (inflation := inflation_of(inverse, squares)) < 1e13:
            return r, inverse, inflation
    for shift in (1e-13, 1e-11, 1e-9, 1e-7):
        r, failed = lapack.dpotrf(gram + np.diag(shift * squares + 1e-300))
        if not failed:
            break
    return r, invert(r), np.inf


def independent_columns(
    r: Floats, sizes: Floats, tolerance: float = ALIAS_TOLERANCE
) -> tuple[Ints, Floats]:
    """Drop, from the left, each column that the earlier ones explain. Gives the rest and their R.

    What is left of a column counts as rounding error if it is tiny beside the `sizes` of all the
    columns that went into it: an end time minus a start time is only as exact as those times.
    """
    kept = np.arange(r.shape[1])
    j = 0
    while j < kept.size:
        left = abs(r[j, j]) if j < r.shape[0] else 0.0
        size = sizes[kept[j]]
        if j and tolerance * size < left < 1e-7 * size:
            size += np.abs(solve_triangular(r[:j, :j], r[:j, j])) @ sizes[kept[:j]]
        if left > tolerance * size:
            j += 1
        else:
            r = qr_delete(np.eye(r.shape[0]), r, j, which="col", check_finite=False)[1]
            kept = np.delete(kept, j)
    return kept, r[: kept.size]


def triangulate(
    gram: Floats,
    regram: Regram,
    *,
    centre: Floats | None = None,
    among: Ints | None = None,
    accuracy: float = ACCURATE,
) -> Triangle:
    """Factor `gram`, the cross-products of columns from which `centre` has been subtracted.

    Aliased columns are found and dropped, unless `among` says which columns to keep.
    """
    squares = gram.diagonal()
    kept: Ints
    if among is None:
        sizes = np.sqrt(squares if centre is None else squares + centre**2 * squares[:1])
        kept = np.flatnonzero(np.sqrt(squares) > ALIAS_TOLERANCE * sizes)
    else:
        kept = among
    whole = kept.size == len(gram)
    r, inverse, inflation = _cholesky(gram if whole else gram[np.ix_(kept, kept)])
    passes = 1
    while inflation > accuracy and passes < _MOST_PASSES:
        basis = np.zeros((len(gram), kept.size))
        basis[kept] = inverse
        factor, _, inflation = _cholesky(regram(basis))
        r, passes = factor @ r, passes + 1
        if among is None:
            independent, r = independent_columns(r, sizes[kept])
            if independent.size < kept.size:
                kept = kept[independent]
                r, _, inflation = _cholesky(gram[np.ix_(kept, kept)])
                passes = 1
        inverse = invert(r)
    if passes > 1:
        inflation = inflation_of(inverse, squares[kept])
    return Triangle(kept, r, inverse, inflation)
