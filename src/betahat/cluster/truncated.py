"""The largest singular values of a matrix and their vectors, to nearly full precision.

Block Lanczos with thick restarts (Wu and Simon, 2000) works on the matrix's shorter side, by
products with a few vectors at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import eigh, qr, svd

from betahat.core.arrays import Floats
from betahat.core.errors import FitError
from betahat.core.progress import report_share
from betahat.core.threads import in_threads

# Cross-products give a variance to about 16 digits of the largest, so one this small keeps 10.
TRUSTED = 1e-6
_TOLERANCE, _MOST_STEPS = 1e-8, 3_000
# Up to this side, a dense matrix's cross-products cost less than the iteration.
_DIRECT = 1_000
_DENSE_CELLS, _SPARSE_CELLS, _MOST_PARTS = 1_000_000, 500_000, 8

# Multiplies a symmetric matrix by some columns.
Operator: TypeAlias = Callable[[Floats], Floats]


@dataclass(frozen=True)
class _Part:
    """Some rows of `x - outer(down, across)`."""

    x: Any
    down: Floats | None
    across: Floats | None

    def times(self, q: Floats) -> Floats:
        if self.down is None or self.across is None:
            return np.asarray((q.T @ self.x.T).T)
        product: Floats = self.x @ q
        product -= self.down[:, None] * (self.across @ q)
        return product

    def squared(self, q: Floats) -> Floats:
        product = self.times(q)
        if self.down is None or self.across is None:
            return np.asarray((product.T @ self.x).T)
        return np.asarray(self.x.T @ product - self.across[:, None] * (self.down @ product))


def _each(work: Callable[[_Part], Floats], parts: Sequence[_Part]) -> Any:
    return (in_threads if len(parts) > 1 else map)(work, parts)


def _parts(x: Any, down: Floats | None, across: Floats | None) -> list[_Part]:
    """Their number ignores that of the threads, so that results do too."""
    dense = isinstance(x, np.ndarray)
    count = x.size // (_DENSE_CELLS if dense else max(_SPARSE_CELLS, 20 * x.shape[1]))
    count = min(max(1, count + count % 2), _MOST_PARTS)
    edges = np.arange(count + 1) * x.shape[0] // count
    if not dense:
        edges[1:-1] = np.searchsorted(x.indptr, np.arange(1, count) * x.size // count)
    return [_Part(x[a:b], None if down is None else down[a:b], across) for a, b in pairwise(edges)]


def leading(x: Any, count: int, centre: Floats | None = None) -> tuple[Floats, Floats]:
    """The first singular values of `x`, and the right singular vectors as columns.

    A sparse `x` comes with a `centre`, which is subtracted from its rows in every product.
    """
    n, p = x.shape
    if centre is None and 2 * count > min(n, p):
        _, values, rows = svd(x, full_matrices=False, check_finite=False)
        return values[:count], rows[:count].T
    if centre is None:
        parts = _parts(x if n >= p else x.T, None, None)
    else:
        ones = np.ones(n)
        parts = _parts(x, ones, centre) if n >= p else _parts(x.T.tocsr(), centre, ones)
    basis = _subspace(parts, count)
    image = np.vstack(list(_each(lambda part: part.times(basis), parts)))
    if n < p:
        vectors, values, _ = svd(image, full_matrices=False, check_finite=False)
        return values, vectors
    _, values, turn = svd(np.linalg.qr(image, mode="r"), check_finite=False)
    return values, basis @ turn.T


def _subspace(parts: Sequence[_Part], count: int) -> Floats:
    """Directions that are tiny beside the first are sought afresh, without the larger ones."""
    size = parts[0].x.shape[1]
    found: Floats = np.empty((size, 0))

    def rest(q: Floats) -> Floats:
        return q - found @ (found.T @ q) if found.size else q

    def squared(q: Floats) -> Floats:
        q = np.ascontiguousarray(rest(q))
        return rest(reduce(np.add, _each(lambda part: part.squared(q), parts)))

    largest = 0.0
    while wanted := count - found.shape[1]:
        if parts[0].down is None and not found.size and size <= max(_DIRECT, 30 * count):
            gram = reduce(np.add, _each(lambda part: part.x.T @ part.x, parts))
            values, vectors = _eigen(gram, wanted)
        else:
            values, vectors = _lanczos(squared, size, wanted, 1e-26 * largest)
        largest = max(largest, values[0])
        spent = values[0] <= 1e-26 * largest
        found = _orthonormal(
            np.hstack([found, vectors[:, spent | (values >= TRUSTED * values[0])]])
        )
    return found


def _eigen(gram: Floats, count: int) -> tuple[Floats, Floats]:
    size = len(gram)
    if size > 10 * count:
        values, vectors = eigh(gram, subset_by_index=(size - count, size - 1), check_finite=False)
        # LAPACK can return too few where eigenvalues are equal.
        if values.size == count:
            return values[::-1], vectors[:, ::-1]
    values, vectors = np.linalg.eigh(gram)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _orthonormal(x: Floats) -> Floats:
    return np.asarray(qr(x, mode="economic", check_finite=False)[0])


def _lanczos(apply: Operator, size: int, count: int, noise: float) -> tuple[Floats, Floats]:
    """A block has `count` vectors or more, so that equal eigenvalues are all found."""
    width = count + 2
    room = max(10 * width, 100)
    if size <= room + width:
        strips = np.array_split(np.eye(size), -(-size // 32), axis=1)
        return _eigen(np.hstack([apply(strip) for strip in strips]), count)
    basis, small, end = np.empty((size, room), order="F"), np.zeros((room, room)), 0
    block = _orthonormal(np.random.default_rng(0).standard_normal((size, width)))
    for _ in range(_MOST_STEPS):
        new = slice(end, end := end + width)
        basis[:, new], known, image = block, basis[:, :end], apply(block)
        small[new, :end] = overlap = image.T @ known
        image -= (overlap @ known.T).T
        values, turn = (x[..., ::-1] for x in np.linalg.eigh(small[:end, :end]))
        block, link = qr(image, mode="economic", check_finite=False)
        errors = np.linalg.norm(link @ turn[new, :count], axis=0)
        allowed = _TOLERANCE * np.maximum(values[:count], TRUSTED * values[0]) + noise
        if (errors <= allowed).all():
            return values[:count], known @ turn[:, :count]
        report_share(1 - np.log((errors / allowed).max()) / np.log(1 / _TOLERANCE / TRUSTED))
        block = _orthonormal(block - ((block.T @ known) @ known.T).T)
        if end + width > room:
            end = 3 * width
            basis[:, :end], small[:end, :end] = known @ turn[:, :end], np.diag(values[:end])
    raise FitError(
        f"The first {count} components did not settle in {_MOST_STEPS:,} steps, because their "
        "variances are nearly equal to those of the next ones. Ask for another number of them."
    )
