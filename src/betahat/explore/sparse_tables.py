"""P-values for a table of counts that hold however small the counts are."""

from collections.abc import Iterator

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.progress import report_share

# NumPy draws from no larger hypergeometric distribution.
MOST_SIMULATED = 10**9 - 1
_MOST_DRAWS, _FEWEST_DRAWS = 9_999, 199
_EFFORT = 2 * 10**8
# Drawing one cell takes about as long as shuffling this many rows.
_CELL_COST = 8
# Tables that tie with the observed one but for rounding count as just as extreme.
_SLACK = 1e-7


def fisher_p(table: Ints) -> float:
    """The two-sided exact test of a 2 by 2 table: the chance of one no likelier than it."""
    (a, b), (c, d) = table.tolist()
    shifts = np.arange(-min(a, d), min(b, c), dtype=float)
    # From each table to the next, which keeps its digits where factorials would not.
    ratios = (b - shifts) * (c - shifts) / ((a + shifts + 1) * (d + shifts + 1))
    logs = np.concatenate([[0], np.cumsum(np.log(ratios))])
    chances = np.exp(logs - logs.max())
    return float(chances[logs <= logs[min(a, d)] + _SLACK].sum() / chances.sum())


def simulated_p(table: Ints, expected: Floats, seed: int) -> tuple[float, int]:
    """The Monte Carlo p-value of Hope (1968) with both margins fixed, and its number of draws."""
    total, rng = int(table.sum()), np.random.default_rng(seed)
    cost = min(_CELL_COST * table.size, total + table.size)
    draws = min(_MOST_DRAWS, max(_FEWEST_DRAWS, _EFFORT // cost))
    simulate = _cell_by_cell if cost == _CELL_COST * table.size else _by_shuffling
    statistics = np.fromiter(simulate(table, expected, draws, rng), float)
    observed = (np.square(table - expected) / expected).sum()
    return (1 + int((statistics >= observed * (1 - _SLACK)).sum())) / (draws + 1), draws


def _cell_by_cell(
    table: Ints, expected: Floats, draws: int, rng: np.random.Generator
) -> Iterator[float]:
    """Given the cells before it, a cell is hypergeometric (Patefield, 1981)."""
    left, statistics = np.repeat(table.sum(axis=0)[:, None], draws, axis=1), np.zeros(draws)
    for i, row_total in enumerate(table.sum(axis=1)):
        wanted, later = np.full(draws, row_total), left.sum(axis=0)
        for j, available in enumerate(left):
            later -= available
            cell = rng.hypergeometric(available, later, wanted)
            wanted -= cell
            available -= cell
            statistics += np.square(cell - expected[i, j]) / expected[i, j]
        report_share((i + 1) / len(table))
    yield from statistics


def _by_shuffling(
    table: Ints, expected: Floats, draws: int, rng: np.random.Generator
) -> Iterator[float]:
    height, width = table.shape
    rows = np.repeat(np.arange(height) * width, table.sum(axis=1))
    columns = np.repeat(np.arange(width), table.sum(axis=0))
    means = expected.ravel()
    for done in range(draws):
        rng.shuffle(columns)
        gaps = np.bincount(rows + columns, minlength=table.size) - means
        report_share(done / draws)
        yield float(gaps @ (gaps / means))
