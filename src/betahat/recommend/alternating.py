"""The ridge regressions of alternating least squares, for all the rows of a sparse matrix."""

from itertools import pairwise

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.threads import in_threads
from betahat.kernels.ratings.layout import Cells

# From the last sweep's answer, this many steps of conjugate gradients are nearly as good as all.
ROUGH_STEPS = 2
_THREADED_CELLS, _CELLS_A_JOB = 30_000, 500_000
_NO_WEIGHTS = np.empty(0)


def solved(
    rows: Cells,
    fixed: Floats,
    diagonal: Floats,
    start: Floats | None = None,
    weights: Floats = _NO_WEIGHTS,
) -> Floats:
    """Each row's vector: exactly, or else roughly from a `start`, which is overwritten."""
    from betahat.kernels.ratings.solving import solve

    n, k, size = rows.starts.size - 1, fixed.shape[1], rows.columns.size
    vectors, steps = (np.zeros((n, k)), 3 * k + 10) if start is None else (start, ROUGH_STEPS)
    sample = (
        fixed[rows.columns[:: size // 2_000 + 1]]
        if start is not None
        else fixed[:: len(fixed) // 500 + 1]
    )
    spread = np.einsum("ij,ij->j", sample, sample) / max(len(sample), 1)

    def run(part: tuple[int, int]) -> None:
        own = rows._replace(starts=rows.starts[part[0] :])
        solve(
            own,
            weights,
            fixed,
            diagonal,
            spread,
            steps,
            vectors[part[0] : part[1]],
            np.empty((4, k)),
        )

    if start is None or size < _THREADED_CELLS:
        run((0, n))
        return vectors
    # A row costs about as much as four of its cells.
    work, jobs = rows.starts + 4 * np.arange(n + 1), 2 * -(-size // (2 * _CELLS_A_JOB))
    edges = work.searchsorted(np.arange(jobs + 1) * work[-1] // jobs).tolist()
    list(in_threads(run, pairwise(edges)))
    return vectors


def paired(left: Floats, rows: Ints, right: Floats, columns: Ints) -> Floats:
    """The dot product of each pair of rows."""
    from betahat.kernels.ratings.solving import products

    out = np.empty(rows.size)
    products(left, rows.astype(np.int64), right, columns.astype(np.int64), out)
    return out


def contributions(own: Floats, weights: Floats, diagonal: Floats, target: Floats) -> Floats:
    """What a unit of each cell's value adds to the product of a row's vector with `target`."""
    return np.asarray(own @ np.linalg.lstsq(np.diag(diagonal) + (own.T * weights) @ own, target)[0])


def require_vectors(vectors: Floats, count: int) -> None:
    if vectors.dtype != float or vectors.ndim != 2 or len(vectors) != count or not vectors.size:
        raise ValueError("The factors do not match the items.")


def cosines(vectors: Floats, target: Floats) -> Floats:
    """Each vector's cosine with the `target`, or NaN for a vector of zeros."""
    lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(target)
    with np.errstate(invalid="ignore"):
        return np.asarray(vectors @ target / lengths)
