"""The documents that have the largest products with each query."""

from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Csr, Floats, Ints
from betahat.core.errors import OptionError
from betahat.core.threads import in_turn, thread_count
from betahat.kernels.documents import searching
from betahat.kernels.documents.searching import (
    BLOCK,
    LEVELS,
    STRIP,
    Asked,
    Postings,
    Room,
    Rows,
    Shortlist,
)
from betahat.numeric.sparse import by_row, column_sizes, per_cell, row_sizes

MOST_HITS = 100_000_000
# A term in more than this share of the documents is quicker to add up as a whole column.
_COMMON = 1 / 24
_THREADED_CELLS, _CELLS_A_JOB = 3_000_000, 100_000_000


def _rows(matrix: Csr) -> Rows:
    columns, weights = np.asarray(matrix.indices, np.int32), np.asarray(matrix.data, float)
    return Rows(matrix.indptr.astype(np.int64), columns, weights)


def _shortlist(queries: int, k: int, n: int) -> Shortlist:
    """Among n rows in a random order, about k log(n / k) are ever among the best so far."""
    heaps, lists = (queries, k), (queries, min(n, 64 + 20 * k))
    return Shortlist(
        np.zeros(heaps),
        np.zeros(heaps, np.int64),
        np.zeros(queries, np.int64),
        np.zeros(lists, np.int64),
        np.zeros(lists, np.float32),
    )


@dataclass(frozen=True)
class Ranker:
    rows: Rows
    postings: Postings

    @classmethod
    def of(cls, weights: Csr) -> "Ranker":
        """`weights` has a row for each document, and none below 0."""
        (n, width), rows, sizes = weights.shape, _rows(weights), column_sizes(weights)
        tops, common = np.full(width, 1e-300), sizes > max(_COMMON * n, STRIP / 2)
        searching.largest(rows, tops)
        starts = np.append(0, np.where(common, 0, sizes).cumsum())
        postings = Postings(
            tops / LEVELS,
            starts,
            np.empty(starts[-1], np.int32),
            np.empty(starts[-1], np.uint8),
            np.where(common, common.cumsum() - 1, -1).astype(np.int32),
            np.zeros((np.count_nonzero(common), n), np.uint8),
        )
        searching.invert(rows, postings, starts.copy())
        return cls(rows, postings)

    def _asked(self, queries: Csr) -> Asked:
        rows = _rows(queries)
        factors = rows.weights * self.postings.steps[rows.columns]
        tops = by_row(queries, factors, np.maximum).clip(1e-300)
        factors = (factors / per_cell(queries, tops)).clip(1e-30).astype(np.float32)
        # This allows for the rounding of sums in single precision.
        rounding = 2e-7 * (row_sizes(queries) + 4)
        scales = (1 - rounding).clip(0) / tops
        slacks = by_row(queries, factors.astype(float)) * (1 + 3 * LEVELS * rounding)
        return Asked(rows, self.postings.starts[rows.columns], factors, scales, slacks)

    def best(self, queries: Csr, k: int) -> tuple[Ints, Floats]:
        """A row for each query of its best documents and their scores, padded with -1 and 0."""
        n, count = self.rows.starts.size - 1, queries.shape[0]
        if count * (k := min(k, n)) > MOST_HITS:
            raise OptionError(
                f"{count:,} queries with {k:,} hits each are more than the limit of {MOST_HITS:,} "
                "hits. Lower k, or search in parts."
            )
        best, scores = np.full((count, k), -1, np.int64), np.zeros((count, k))
        asked, longest = self._asked(queries), int(row_sizes(queries).max(initial=0))

        def run(part: slice) -> None:
            slots = np.zeros(self.postings.steps.size, np.int32)
            # A vector that straddles two lines of the cache takes twice as long.
            bounds = np.zeros(BLOCK + 16, np.float32)
            room = Room(
                bounds[-bounds.ctypes.data % 64 // 4 :][:BLOCK],
                slots,
                np.zeros(longest + 1, np.int64),
                np.zeros(longest + 1),
            )
            listed = _shortlist(len(best[part]), k, n)
            rows = asked.rows._replace(starts=asked.rows.starts[part.start :])
            own = asked._replace(rows=rows, scales=asked.scales[part], slacks=asked.slacks[part])
            searching.search(self.rows, self.postings, own, room, listed, best[part], scores[part])

        cells = count * (n + 1_000 * k)
        jobs = max(-(-cells // _CELLS_A_JOB), thread_count() if cells > _THREADED_CELLS else 1)
        size = max(1, -(-count // jobs))
        parts = [slice(start, start + size) for start in range(0, count, size)]
        list(in_turn(run, parts, _CELLS_A_JOB * (len(parts) > 1)))
        return best, scores
