"""The search for the best k means of sparse rows."""

from concurrent.futures import CancelledError
from dataclasses import dataclass

import numpy as np

from betahat.cluster.engine import TooFewError
from betahat.core.arrays import Csr, Floats, Ints
from betahat.core.progress import report_stage
from betahat.core.threads import in_turn
from betahat.numeric import sparse
from betahat.numeric.hashing import seeds_from

_MOST_PASSES, _SAMPLE, _SAMPLE_EACH = 1_000, 10_000, 300
# Starts are compared once a pass gains less than this share of what the clusters explain.
_NEARLY = 1e-3


@dataclass(frozen=True)
class Found:
    """`explained` is the sum of squares of the rows less that within the clusters."""

    labels: Ints
    explained: float
    converged: bool


def _seeds(x: Csr, k: int, rng: np.random.Generator, stopped: list[bool]) -> Ints:
    """Labels for `k` rows that k-means++ picks, and -1 for the others."""
    labels, lengths = np.full(x.shape[0], -1), sparse.row_squares(x)
    gaps, row = np.full(labels.size, np.inf), int(rng.integers(labels.size))
    for cluster in range(k - 1):
        if stopped:
            raise CancelledError
        labels[row] = cluster
        sizes = lengths + lengths[row]
        own = sizes - 2 * (x @ x[row : row + 1].toarray()[0])
        gaps = np.minimum(gaps, np.where(own > 1e-12 * sizes, own, 0))
        if not gaps.any():
            raise TooFewError(cluster + 1)
        row = rng.choice(labels.size, p=gaps / gaps.sum())
    labels[row] = k - 1
    return labels


def _improved(x: Csr, labels: Ints, k: int, tolerance: float, stopped: list[bool]) -> Found:
    from betahat.kernels.clusters.sparse_exchange import exchange

    sizes = np.bincount(labels[labels >= 0], minlength=k).astype(float)
    sums = np.ascontiguousarray(sparse.group_means(x, labels, k).toarray().T * sizes)
    squares, starts = np.einsum("ij,ij->j", sums, sums), x.indptr.astype(np.int64)
    arrays = (starts, np.asarray(x.indices, np.int32), x.data, labels, sums, sizes, squares)
    exchange(*arrays, np.empty(k))
    common = np.square(sums.sum(axis=1)).sum() / labels.size
    for _ in range(_MOST_PASSES):
        gain, explained = exchange(*arrays, np.empty(k)), float(squares @ (1 / sizes))
        if stopped or gain <= tolerance * max(explained - common, 0):
            return Found(labels, explained, True)
    return Found(labels, explained, False)


def usual_starts(x: Csr, k: int) -> int:
    cells = x.nnz * min(1, 2 * max(_SAMPLE, _SAMPLE_EACH * k) / x.shape[0])
    return int(np.clip(5e7 // (cells * (k + 8) + 1), 10, 100))


def search(x: Csr, k: int, starts: int, seed: int) -> tuple[Found, Floats]:
    """The best of many starts, and what each explained. With many rows, they run on a sample."""
    n, size, stopped = x.shape[0], max(_SAMPLE, _SAMPLE_EACH * k), list[bool]()

    def stop() -> None:
        stopped.append(True)

    def best_of(rows: Ints) -> tuple[Ints, Floats]:
        some, labels = x if rows.size == n else x[rows], np.full(n, -1)

        def start(own: np.uint64) -> Found:
            seeds = _seeds(some, k, np.random.default_rng(own), stopped)
            return _improved(some, seeds, k, _NEARLY, stopped)

        found = list(in_turn(start, seeds_from(seed, range(starts)), some.nnz * k, stop))  # type: ignore[arg-type]
        explained = np.array([own.explained for own in found])
        labels[rows] = found[explained.argmax()].labels
        return labels, explained

    sampled = n > 2 * size
    try:
        sample = np.random.default_rng(seed).permutation(n)[: size if sampled else n]
        labels, explained = best_of(np.sort(sample))
    except TooFewError:
        if not sampled:
            raise
        # The sample lacks some rare rows.
        stopped.clear()
        labels, explained = best_of(np.arange(n))
    report_stage("Refining on all the rows")
    return _improved(x, labels, k, 0, stopped), explained
