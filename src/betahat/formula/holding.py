"""What each method that holds its rows needs of memory, and the option `sample` of the models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.core.arrays import Ints
from betahat.core.errors import OptionError
from betahat.core.memory import memory_limit, require_memory
from betahat.core.options import require_count
from betahat.data.opening import Data, open_source
from betahat.data.sampling import drawn, sampled
from betahat.data.selection import Names, chosen
from betahat.data.source import Source
from betahat.data.subset import Subset
from betahat.formula.specification import specify

_NUMBERS, _CATEGORIES = ("numeric", "duration"), ("categorical", "logical")
_ROUND_SIZES = [digit * 10**power for power in range(11, -1, -1) for digit in (5, 2, 1)]


@dataclass(frozen=True)
class Need:
    """Bytes at the peak, beyond the table itself, for each `cell` that is used and each `row`.

    `kinds` are those of the columns that a method with no formula takes unasked.
    """

    work: str
    cell: float
    row: float
    kinds: tuple[str, ...] = _NUMBERS


# Measured on 300,000 rows of 3 and of 15 numbers, and on documents of ten words.
NEEDS = {
    "tree": Need("A tree", 10, 180),
    "forest": Need("A forest", 12, 200),
    "adaboost": Need("AdaBoost", 10, 170),
    "boost": Need("Boosting", 20, 90),
    "bagging": Need("Bagging", 24, 180),
    "knn": Need("A nearest-neighbour model", 16, 32),
    "svm": Need("A support vector machine", 16, 40),
    "mlp": Need("A neural network", 8, 40),
    "loess": Need("A loess", 70, 60),
    "ppr": Need("Projection pursuit", 16, 50),
    "gam": Need("A gam", 0, 0),
    "backfit": Need("A backfitted gam", 130, 150),
    "kmodes": Need("A k-modes clustering", 16, 50, _CATEGORIES),
    "kprototypes": Need("A k-prototypes clustering", 8, 40, _NUMBERS + _CATEGORIES),
    "choose_k": Need("A choice of k", 8, 40),
    "hierarchy": Need("A hierarchy", 24, 80),
    "silhouette": Need("A silhouette", 24, 80),
    "dbscan": Need("A clustering by density", 24, 150),
    "mean_shift": Need("A mean shift", 12, 45),
    "tsne": Need("A t-SNE map", 24, 50),
    "roc": Need("A ROC curve", 0, 60),
    "information_value": Need("The information value", 0, 64),
    "split": Need("A split", 0, 48),
    "cross_validate": Need("A cross-validation", 20, 140),
    "describe": Need("A description", 0, 24),
    "ranks": Need("The rank correlations", 4, 45),
    "mann_whitney": Need("A rank test", 0, 120),
    "pairs": Need("A pairing", 0, 150),
    "boxes": Need("The box plots", 0, 24),
    "assign": Need("An assignment", 8, 64),
    "aa_test": Need("An A/A test", 0, 32),
    "cluster": Need("The clustered errors", 0, 40),
    "terms": Need("Counting the terms", 0, 300),
    "tokenize": Need("The tokens", 0, 200),
    "sentiment": Need("The sentiment", 0, 170),
    "recommender": Need("A recommender", 0, 130),
}


def require_room_for(method: str, source: Source, width: int = 0) -> None:
    """Refuse a method that has no option `sample`, if `width` columns of the rows would not fit."""
    need, n = NEEDS[method], source.estimated_rows
    require_memory(f"{need.work} of {n:,} rows", n * (need.row + need.cell * width))


def offer(most: float, size: Callable[[int], float] = lambda n: 0) -> str:
    """A sentence with a round sample of at most so many rows, whose `size` in bytes fits well."""
    room = memory_limit() / 2
    count = next((n for n in _ROUND_SIZES if n <= most and size(n) <= room), 1)
    return f"Give sample={count}, or --sample {count}, to use a random sample of the rows."


def rows_to_hold(source: Source, sample: int | None) -> int:
    if sample is None:
        return source.estimated_rows
    require_count("sample", sample)
    return min(int(sample), source.estimated_rows)


def first_rows(source: Source, limit: int) -> Source | None:
    """The top of a table that is far longer than a limit on its complete or distinct rows.

    If these few already pass the limit, the rest need not be read.
    """
    return Subset(source, np.arange(limit * 5 // 4)) if source.estimated_rows > 2 * limit else None


@dataclass(frozen=True)
class Holding:
    """`source` has the rows to use, which are at the positions `rows` of the `whole`, or all."""

    source: Source
    whole: Source
    rows: Ints | None

    def following(self, option: str, values: Any) -> Any:
        """An option that may have a value for each row of the whole, for the rows to use."""
        if self.rows is None or isinstance(values, str) or not np.iterable(values):
            return values
        values = self.whole.aligned(values, option)
        values = values if hasattr(values, "shape") else list(values)
        if len(values) != self.whole.n_rows:
            raise OptionError(
                f"The option {option} needs a value for each of the {self.whole.n_rows:,} rows "
                f"that the sample is drawn from, but it has {len(values):,}."
            )
        if isinstance(values, list):
            return [values[row] for row in self.rows.tolist()]
        if not hasattr(values, "iloc"):
            return values[self.rows]
        return values.iloc[self.rows].set_axis(self._labels())

    def _labels(self) -> Any:
        return self.source.frame().index if self.source.library == "pandas" else self.rows


def hold(
    method: str,
    data: Data,
    sample: int | None,
    seed: int = 0,
    *,
    formula: str | None = None,
    columns: Names = None,
    more: Callable[[int, int], float] = lambda n, width: 0,
    most: Callable[[int], float] = lambda width: np.inf,
) -> Holding:
    """The rows that a method is to use, or a refusal that has read none of them.

    `more` gives the bytes that depend on the method's options. `most` is its own limit on the
    rows, which it checks itself, and which the sample that is offered must respect.
    """
    if formula is None and isinstance(data, np.ndarray) and data.ndim == 2:
        data = {f"V{j}": column for j, column in enumerate(data.T, 1)}
    need, whole = NEEDS[method], open_source(data)
    n, width = rows_to_hold(whole, sample), width_of(method, whole, formula, columns)

    def size(count: int) -> float:
        # A sample is a table of its own, with every column.
        copy = 8 * len(whole.names) * (count < whole.estimated_rows)
        return count * (need.row + need.cell * width + copy) + more(count, width)

    work = f"{need.work} of {n:,} rows and {width:,} column{'s' * (width != 1)}"
    require_memory(work, size(n), lambda: offer(min(n - 1, most(width)), size))
    if (source := sampled(whole, sample, seed)) is whole:
        return Holding(whole, whole, None)
    return Holding(source, whole, drawn(whole.n_rows, source.n_rows, seed))


def width_of(method: str, source: Source, formula: str | None, columns: Names) -> int:
    """The columns that will be used, as far as their names and types tell."""
    if formula is not None:
        return len(specify(formula, source).predictors)
    if columns is not None:
        return len(chosen(source, columns))
    return max(1, sum(kind in (*NEEDS[method].kinds, None) for kind in source.kinds().values()))
