"""The correlation of every pair of columns of a source, before any test."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import add

import numpy as np

from betahat.core.arrays import Bools, Floats, Ints
from betahat.core.progress import report_share
from betahat.core.threads import in_threads
from betahat.data.columns import Block
from betahat.data.selection import as_numbers, each_column
from betahat.data.source import Source
from betahat.explore.pearson import Products, products
from betahat.explore.ranks import Ranked, kendall, kendall_matrix, shared_rows, spearman
from betahat.formula.holding import require_room_for

_THREADED_ROWS = 30_000
# Up to here, comparing all rows at once can beat a sort for each pair of columns.
_SHORT = 1000


@dataclass(frozen=True)
class Pairs:
    """The first four have an entry for each pair, along the rows of the upper triangle.

    `variance` is that of Kendall's tau under independence. `constant` and `extreme` have an entry
    for each column. `incomplete` counts the rows that lack some value.
    """

    estimate: Floats
    n: Ints
    tied: Bools
    variance: Floats
    constant: Bools
    extreme: Bools
    incomplete: int


def pearson_pairs(source: Source, names: Sequence[str], complete: bool) -> Pairs:
    def summarise(block: Block) -> Products:
        return products([as_numbers(block.columns[name]) for name in names], complete=complete)

    total = source.fold(names, summarise, add)
    upper, square = np.triu_indices(len(names), 1), total.cross.shape
    n = np.broadcast_to(total.n, square)[upper].astype(np.int64)
    own = np.broadcast_to(total.squares, square).diagonal()
    r, untied = total.correlations[upper], np.zeros(n.size, bool)
    return Pairs(r, n, untied, np.zeros(n.size), own == 0, ~np.isfinite(own), total.touched)


def rank_pairs(source: Source, names: Sequence[str], complete: bool, method: str) -> Pairs:
    """Each column is sorted once. A pair with missing values is ranked among its own rows."""
    require_room_for("ranks", source, len(names))
    columns = list(each_column(source, names, lambda _, x: Ranked.of(as_numbers(x))))
    kept = np.ones(source.n_rows, bool)
    for column in columns:
        kept &= column.codes >= 0 if column.holed else True
    if complete and not kept.all():
        columns = [column.within(kept) for column in columns]
    first, second = np.triu_indices(len(names), 1)
    estimate, variance = np.full(first.size, np.nan), np.zeros(first.size)
    n, ties = np.full(first.size, columns[0].n), np.array([x.tied for x in columns])
    tied = ties[first] | ties[second]
    holed = np.array([x.holed for x in columns])
    singly = np.flatnonzero(holed[first] | holed[second]).tolist()
    if method == "spearman":
        estimate = products([x.midranks for x in columns]).correlations[first, second]
    elif 0 < columns[0].codes.size <= min(_SHORT, 100 * len(columns) ** 0.5):
        estimate[:], variance[:] = (square[first, second] for square in kendall_matrix(columns))
    else:
        singly = list(range(first.size))

    def one(pair: int) -> tuple[float, float, int, bool]:
        x, y = shared_rows(columns[first[pair]], columns[second[pair]])
        r, spread = kendall(x, y) if method == "kendall" else (spearman(x, y), 0.0)
        return r, spread, x.n, x.tied or y.tied

    each = in_threads if source.n_rows > _THREADED_ROWS else map
    for pair, outcome in zip(singly, each(one, singly), strict=True):
        estimate[pair], variance[pair], n[pair], tied[pair] = outcome
        report_share(pair / first.size)
    constant = np.array([x.counts.size < 2 for x in columns])
    extreme = np.zeros_like(constant)
    return Pairs(estimate, n, tied, variance, constant, extreme, int((~kept).sum()))
