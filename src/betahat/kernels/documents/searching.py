"""The rows of a sparse matrix that have the largest products with a query, found exactly.

Weights rounded up to a byte give each row a quick bound on its score. The highest bounds show
roughly what the best rows score, and only a row that could reach that is then scored in full.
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
    """All zeros: a bound for each row of a block, and a slot for each term. `common` and `shares`
    are longer than any query."""

    bounds: Array
    slots: Ints
    common: Ints
    shares: Floats


class Shortlist(NamedTuple):
    """For each query, a heap of its k highest bounds with their `holders`; and `counts` of `rows`
    that are yet to be scored, with their `bounds`. All start as zeros."""

    highest: Floats
    holders: Ints
    counts: Ints
    rows: Ints
    bounds: Array


class Asked(NamedTuple):
    """Queries. Each of their cells has a cursor in its postings, and a factor for its levels.

    A query's score times its scale is less than the sum of its levels times their factors,
    by no more than its slack.
    """

    rows: Rows
    cursors: Ints
    factors: Array
    scales: Floats
    slacks: Floats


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
def _add_common(postings: Postings, asked: Asked, cells: Ints, bounds: Array, first: int) -> None:
    """Add the levels of a query's common terms, three at a time."""
    dense, places, terms, last = postings.dense, postings.places, asked.rows.columns, first + BLOCK
    for at in range(0, cells.size, 3):
        i, j, k = cells[at], cells[min(at + 1, cells.size - 1)], cells[min(at + 2, cells.size - 1)]
        x, y, z = (
            dense[places[terms[i]]][first:last],
            dense[places[terms[j]]][first:last],
            dense[places[terms[k]]][first:last],
        )
        a, b, c = asked.factors[i], asked.factors[j], asked.factors[k]
        b, c = b * np.float32(j > i), c * np.float32(k > j)
        for row in range(x.size):
            bounds[row] += a * np.float32(x[row]) + b * np.float32(y[row]) + c * np.float32(z[row])


@step
def _bound(postings: Postings, asked: Asked, query: int, room: Room, first: int) -> bool:
    """Bound the scores of the block of documents from `first`, and say if any has a term."""
    bounds, count, found = room.bounds, 0, False
    for i in range(asked.rows.starts[query], asked.rows.starts[query + 1]):
        term, factor = asked.rows.columns[i], asked.factors[i]
        if postings.places[term] >= 0:
            room.common[count], count = i, count + 1
            continue
        at, end = asked.cursors[i], postings.starts[term + 1]
        while at < end and postings.documents[np.uint64(at)] < first + BLOCK:
            place = unsigned(postings.documents[np.uint64(at)] - first)
            bounds[place] += factor * np.float32(postings.levels[np.uint64(at)])
            at += 1
        found |= at > asked.cursors[i]
        asked.cursors[i] = at
    _add_common(postings, asked, room.common[:count], bounds, first)
    return found or count > 0


@step
def _score(rows: Rows, document: int, weights: Floats, room: Room) -> float:
    """Summed in the query's order, so that documents with the same terms tie exactly."""
    shares, total = room.shares, 0.0
    for at in range(rows.starts[document], rows.starts[document + 1]):
        slot = room.slots[unsigned(rows.columns[np.uint64(at)])]
        if slot:
            shares[unsigned(slot)] = rows.weights[np.uint64(at)]
    for i in range(weights.size):
        total += weights[i] * shares[i + 1]
        shares[i + 1] = 0
    return total


@step
def _count_above(bounds: Array, least: np.float32) -> int:
    count = np.int32(0)
    for i in range(bounds.size):
        count = np.int32(count + (bounds[i] > least))
    return int(count)


@step
def _least(asked: Asked, query: int, listed: Shortlist, scores: Floats) -> np.float32:
    """The bound that a row must pass to be among the best."""
    sure = listed.highest[query, 0] - asked.slacks[query]
    return np.float32(max(sure, scores[query, 0] * asked.scales[query]))


@step
def _settle(
    rows: Rows, asked: Asked, query: int, room: Room, listed: Shortlist, best: Ints, scores: Floats
) -> None:
    """Score the rows of a query's shortlist that still have a chance, and empty it."""
    begin, end = asked.rows.starts[query], asked.rows.starts[query + 1]
    terms, weights = asked.rows.columns[begin:end], asked.rows.weights[begin:end]
    for i in range(terms.size):
        room.slots[terms[i]] = i + 1
    for i in range(listed.counts[query]):
        if listed.bounds[query, i] > _least(asked, query, listed, scores):
            score = _score(rows, listed.rows[query, i], weights, room)
            if score > scores[query, 0]:
                offer(scores[query], best[query], score, listed.rows[query, i])
    for i in range(terms.size):
        room.slots[terms[i]] = 0
    listed.counts[query] = 0


@kernel
def search(
    rows: Rows,
    postings: Postings,
    asked: Asked,
    room: Room,
    listed: Shortlist,
    best: Ints,
    scores: Floats,
) -> None:
    """For each query, the best rows that score above 0. The earlier row wins a tie.

    `best` and `scores` have a row for each query, and start as -1 and 0. The queries take their
    turns at each block, which stays in the cache meanwhile.
    """
    bounds, n = room.bounds, rows.starts.size - 1
    for first in range(0, n, BLOCK):
        for query in range(len(best)):
            if not _bound(postings, asked, query, room, first):
                continue
            least, highest = _least(asked, query, listed, scores), listed.highest[query]
            for strip in range(0, min(BLOCK, n - first), STRIP):
                if not _count_above(bounds[strip : strip + STRIP], least):
                    continue
                for i in range(strip, strip + STRIP):
                    bound = bounds[unsigned(i)]
                    if bound > least:
                        if bound > highest[0]:
                            offer(highest, listed.holders[query], float(bound), first + i)
                        at = listed.counts[query]
                        listed.rows[query, at], listed.bounds[query, at] = first + i, bound
                        listed.counts[query] += 1
                        if at + 1 == listed.rows.shape[1]:
                            _settle(rows, asked, query, room, listed, best, scores)
                        least = _least(asked, query, listed, scores)
            for i in range(bounds.size):
                bounds[i] = 0
    for query in range(len(best)):
        _settle(rows, asked, query, room, listed, best, scores)
        put_in_order(scores[query], best[query])
