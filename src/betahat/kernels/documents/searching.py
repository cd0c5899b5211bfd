"""The rows of a sparse matrix that have the largest products with a query, found exactly.

Weights rounded up to a byte give each row a quick bound on its score. Only a row whose bound could
put it among the best is then scored in full.
"""

from typing import NamedTuple

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.kernels.compiling import kernel, step, unsigned
from betahat.kernels.heaps import offer, put_in_order

BLOCK, STRIP, LEVELS = 4_096, 64, 255


class Rows(NamedTuple):
    """A matrix in compressed rows."""

    starts: Ints
    columns: Ints
    weights: Floats


class Postings(NamedTuple):
    """Each term's weights as `levels` of its `steps`.

    A common term has the row of `dense` that `places` names. Any other has -1 there, and lists its
    documents from its place in `starts`.
    """

    steps: Floats
    starts: Ints
    documents: Ints
    levels: Array
    places: Ints
    dense: Array


class Room(NamedTuple):
    """All zeros: a bound for each row of a block, a slot for each term, and one more share than
    the longest query has terms."""

    bounds: Array
    slots: Ints
    shares: Floats


class Asked(NamedTuple):
    """Queries. Each of their cells has a cursor in its postings, and a factor for its levels.

    A query's score times its scale is less than the sum of its levels times their factors.
    """

    rows: Rows
    cursors: Ints
    factors: Array
    scales: Floats


@kernel
def largest(rows: Rows, tops: Floats) -> None:
    """Raise each column's top to its largest weight."""
    for at in range(rows.columns.size):
        term = unsigned(rows.columns[at])
        tops[term] = max(tops[term], rows.weights[at])


@kernel
def invert(rows: Rows, postings: Postings, cursors: Ints) -> None:
    """Fill in the postings. `cursors` is a copy of their starts."""
    for document in range(rows.starts.size - 1):
        for at in range(rows.starts[document], rows.starts[document + 1]):
            term = unsigned(rows.columns[at])
            level = min(np.ceil(rows.weights[at] / postings.steps[term]), LEVELS)
            if postings.places[term] >= 0:
                postings.dense[postings.places[term], document] = level
            else:
                postings.documents[cursors[term]] = document
                postings.levels[cursors[term]] = level
                cursors[term] += 1


@step
def _add(bounds: Array, levels: Array, factor: np.float32) -> None:
    for i in range(levels.size):
        bounds[i] += factor * np.float32(levels[i])


@step
def _bound(postings: Postings, asked: Asked, query: int, bounds: Array, first: int) -> bool:
    """Bound the scores of the block of documents from `first`, and say if any has a term."""
    found = False
    for i in range(asked.rows.starts[query], asked.rows.starts[query + 1]):
        term, factor = asked.rows.columns[i], asked.factors[i]
        if postings.places[term] >= 0:
            _add(bounds, postings.dense[postings.places[term]][first : first + BLOCK], factor)
            found = True
            continue
        at, end = asked.cursors[i], postings.starts[term + 1]
        while at < end and postings.documents[np.uint64(at)] < first + BLOCK:
            place = unsigned(postings.documents[np.uint64(at)] - first)
            bounds[place] += factor * np.float32(postings.levels[np.uint64(at)])
            at += 1
        found |= at > asked.cursors[i]
        asked.cursors[i] = at
    return found


@step
def _score(rows: Rows, document: int, weights: Floats, room: Room) -> float:
    """Summed in the query's order, so that documents with the same terms tie exactly."""
    shares, total = room.shares, 0.0
    for at in range(rows.starts[document], rows.starts[document + 1]):
        term = unsigned(rows.columns[np.uint64(at)])
        shares[unsigned(room.slots[term])] = rows.weights[np.uint64(at)]
    for i in range(weights.size):
        total += weights[i] * shares[i + 1]
        shares[i + 1] = 0
    return total


@step
def _count_above(bounds: Array, first: int, least: np.float32) -> int:
    count = np.int32(0)
    for i in range(STRIP):
        count = np.int32(count + (bounds[np.uint64(first + i)] > least))
    return int(count)


@kernel
def search(
    rows: Rows, postings: Postings, asked: Asked, room: Room, best: Ints, scores: Floats
) -> None:
    """For each query, the best rows that score above 0. The earlier row wins a tie.

    `best` and `scores` have a row for each query, and start as -1 and 0. The queries take their
    turns at each block, which stays in the cache meanwhile.
    """
    bounds, queries, n = room.bounds, asked.rows, rows.starts.size - 1
    for first in range(0, n, BLOCK):
        for query in range(len(best)):
            begin, end = queries.starts[query], queries.starts[query + 1]
            terms, weights = queries.columns[begin:end], queries.weights[begin:end]
            if not _bound(postings, asked, query, bounds, first):
                continue
            least = np.float32(scores[query, 0] * asked.scales[query])
            for i in range(terms.size):
                room.slots[terms[i]] = i + 1
            for strip in range(0, min(BLOCK, n - first), STRIP):
                for i in range(strip, strip + STRIP * (_count_above(bounds, strip, least) > 0)):
                    if bounds[unsigned(i)] > least:
                        score = _score(rows, first + i, weights, room)
                        if score > scores[query, 0]:
                            offer(scores[query], best[query], score, first + i)
                            least = np.float32(scores[query, 0] * asked.scales[query])
            for i in range(bounds.size):
                bounds[i] = 0
            for i in range(terms.size):
                room.slots[terms[i]] = 0
    for query in range(len(best)):
        put_in_order(scores[query], best[query])
