"""The values that a plot draws: every row's, or a sample's if the data is not in memory."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from betahat.core.arrays import Array, Ints
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Rows
from betahat.numeric.hashing import scrambled

MOST_ROWS, LABELLED = 50_000, 3
# The values of the sample, and those of the other rows that lead in some measure.
_Found: TypeAlias = tuple[list[Array], list[Array]]


def largest(size: Array) -> Ints:
    """The positions of the few greatest finite values."""
    if not size.size:
        return np.empty(0, np.intp)
    top = np.argpartition(np.nan_to_num(size, nan=-np.inf), -min(LABELLED, size.size))[-LABELLED:]
    return top[np.isfinite(size[top])]


def is_sampled(frame: ModelFrame) -> bool:
    return not frame.source.in_memory and frame.survey.n > MOST_ROWS


def drawn_values(
    frame: ModelFrame, work: Callable[[Rows], Sequence[Array]], leading: Sequence[int] = ()
) -> tuple[list[Array], int]:
    """Like `frame.collect`, with the number of rows in the sample. The first value is the index.

    The sample is followed by the rows in which a value at one of the `leading` positions is
    largest in size.
    """
    if not is_sampled(frame):
        values = frame.collect(work)
        return values, values[0].size
    limit = np.uint64(2**64 * MOST_ROWS // frame.survey.n)

    def leaders(values: Sequence[Array]) -> list[Array]:
        tops = [np.empty(0, np.intp), *(largest(np.abs(values[i])) for i in leading)]
        rows = np.unique(np.concatenate(tops))
        return [x[rows] for x in values]

    def summarise(rows: Rows) -> _Found:
        values = work(rows)
        # Twice, since a quantile residual is spread by the first scrambling of its row's number.
        chosen = scrambled(scrambled(values[0])) < limit
        return [x[chosen] for x in values], leaders([x[~chosen] for x in values])

    def merge(one: _Found, other: _Found) -> _Found:
        return _stacked([one[0], other[0]]), leaders(_stacked([one[1], other[1]]))

    sample, others = frame.fold(summarise, merge)
    return _stacked([sample, others]), sample[0].size


def _stacked(parts: Sequence[Sequence[Array]]) -> list[Array]:
    return [np.concatenate(values) for values in zip(*parts, strict=True)]
