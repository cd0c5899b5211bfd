"""Nearest neighbours, for classes and for numbers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Literal

import numpy as np

from betahat.classify.borrowed.features import most_rows
from betahat.classify.borrowed.model import FeatureModel, Training
from betahat.core.arrays import Array, Floats, Ints
from betahat.core.errors import OptionError
from betahat.core.options import plain_options, require_choice, require_count
from betahat.core.progress import working
from betahat.core.threads import thread_count
from betahat.core.values import Cell, Finding
from betahat.data.columns import Level
from betahat.data.opening import Data
from betahat.formula.holding import hold
from betahat.formula.response import Task, target_of

# With more columns, a tree prunes too little to beat comparing every pair.
_MOST_TREE_COLUMNS = 9
# Distances and votes within this share of each other differ only by rounding.
_TIE = 1e-9


@plain_options
def knn(
    formula: str,
    data: Data,
    *,
    k: int = 5,
    weighting: Literal["equal", "distance"] = "equal",
    task: Task = None,
    scale: bool = True,
    positive: Level | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> "NearestNeighbours":
    """Predict by the vote, or the mean, of the nearest training rows (Cover and Hart, 1967).

    Distance is Euclidean. As in R's `class::knn`, every row as near as the k-th counts too. A tied
    vote goes to the class whose voters are nearer in total, and failing that is drawn by lot.

    Args:
        formula: The model in R's notation.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        k: The number of neighbours.
        weighting: With "distance", a neighbour counts by 1 / distance, and exact matches alone
            count if there are any.
        task: "classification" or "regression". By default categories and a response of two
            values are classes.
        scale: Standardise the numeric columns.
        positive: Which of two classes is the event. By default the later.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the lots.

    >>> import betahat as bh
    >>> fit = bh.knn("species ~ bill_length_mm + bill_depth_mm", bh.datasets.penguins())
    >>> fit.predict({"bill_length_mm": [38, 47], "bill_depth_mm": [19, 14]}).tolist()
    ['Adelie', 'Gentoo']
    """
    require_count("k", k)
    require_choice("weighting", weighting, ("equal", "distance"))
    with working("Reading the rows"):
        source = hold("knn", data, sample, seed, formula=formula, most=most_rows).source
        target = target_of(formula, source, task)
        training = Training.of(target, scale=scale, positive=positive, seed=seed)
    if k > (n := len(training.x)) and not target.frame.source.resampled:
        raise OptionError(f"The option k is {k}, but there are only {n:,} complete rows. Lower it.")
    capped = Finding(
        "k_capped",
        f"There are only {n:,} rows, so k is {n:,} and not {k:,}.",
        "Lower k.",
        "invalid",
    )
    shared = training.fields(
        knn,
        [capped] * (k > n),
        k=k,
        weighting=weighting,
        task=task,
        scale=scale,
        positive=positive,
        sample=sample,
        seed=seed,
    )
    return NearestNeighbours(
        x=training.x, y=training.y, k=min(int(k), n), weighting=weighting, seed=int(seed), **shared
    )


def _searcher(points: Floats) -> Callable[[Floats, int, int], Ints]:
    """A function from rows, a count and a number of threads to the nearest points' positions."""
    if points.shape[1] <= _MOST_TREE_COLUMNS:
        from scipy.spatial import KDTree

        tree = KDTree(points, balanced_tree=False)
        return partial(_in_tree, tree)
    from sklearn.neighbors import NearestNeighbors

    return partial(_by_brute_force, NearestNeighbors(algorithm="brute").fit(points))


def _in_tree(tree: Any, x: Floats, count: int, threads: int) -> Ints:
    return np.asarray(tree.query(x, count, workers=threads)[1]).reshape(len(x), count)


def _by_brute_force(index: Any, x: Floats, count: int, threads: int) -> Ints:
    return np.asarray(index.set_params(n_jobs=threads).kneighbors(x, count, return_distance=False))


class _Places:
    """The distinct training points, so that a search among many equal rows stays short.

    `of_row` is each row's place, and `counts` has the number of rows at each place.
    """

    def __init__(self, x: Floats) -> None:
        # Sorting by any projection brings equal rows together. If it fails to, they merely tie.
        projection = np.einsum("ij,j->i", x, np.random.default_rng(0).random(x.shape[1]))
        order = np.argsort(projection)
        repeats = np.flatnonzero(np.diff(projection[order]) == 0)
        fresh = np.ones(len(x), bool)
        fresh[repeats + 1] = (x[order[repeats]] != x[order[repeats + 1]]).any(axis=1)
        self.of_row = np.arange(len(x))
        if not fresh.all():
            self.of_row[order], x = np.cumsum(fresh) - 1, x[order[fresh]]
        self.points, self.counts = x, np.bincount(self.of_row)
        # The search expands squared distances, which loses digits far from the origin.
        self._origin = x.mean(axis=0)
        self._search = _searcher(x - self._origin)

    def around(self, x: Floats, k: int) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Some rows of `x`, the places near each, and their distances: infinite past the k-th."""
        waiting, count = np.arange(len(x)), k + 1
        while waiting.size:
            count, unsettled = min(count, len(self.points)), []
            step = max(1, min(2**23 // (count * x.shape[1]), max(512, 2**36 // self.points.size)))
            for start in range(0, waiting.size, step):
                rows = waiting[start : start + step]
                near, distances = self._nearest(x[rows], count)
                last = (self.counts[near].cumsum(axis=1) >= k).argmax(axis=1)
                radius = np.take_along_axis(distances, last[:, None], axis=1)
                distances[distances > radius * (1 + _TIE)] = np.inf
                settled = np.isinf(distances[:, -1]) | (count == len(self.points))
                unsettled.append(rows[~settled])
                yield rows[settled], near[settled], distances[settled]
            waiting, count = np.concatenate(unsettled), 4 * count

    def _nearest(self, x: Floats, count: int) -> tuple[Ints, Floats]:
        # Starting threads costs more than a short search.
        threads = thread_count() if len(x) * self.points.size > 10**9 else 1
        near = self._search(x - self._origin, count, threads)
        gaps = self.points[near]
        gaps -= x[:, None]
        distances = np.sqrt(np.einsum("ijk,ijk->ij", gaps, gaps))
        order = distances.argsort(axis=1, kind="stable")
        return np.take_along_axis(near, order, 1), np.take_along_axis(distances, order, 1)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class NearestNeighbours(FeatureModel):
    """The model is its training rows, `x` and `y`, so a saved file holds them."""

    x: Floats
    y: Array
    k: int
    weighting: str
    seed: int

    _title: ClassVar[str] = "Nearest-neighbour"

    def require_sound(self) -> None:
        if not self.n == len(self.x) == len(self.y):
            raise ValueError("The neighbours do not match the rows.")
        if self.classes and not 0 <= self.y.min() <= self.y.max() < len(self.classes):
            raise ValueError("A row is of an unknown class.")

    @cached_property
    def _places(self) -> _Places:
        return _Places(self.x)

    def _by_place(self, values: Floats) -> Any:
        """The totals of the rows' values, with a row for each place and a column for each class."""
        from scipy.sparse import csr_array

        columns = self.y if self.classes else np.zeros(self.n, np.intp)
        return csr_array((values, (self._places.of_row, columns)))

    @cached_property
    def _ballots(self) -> Any:
        return self._by_place(np.ones(self.n) if self.classes else self.y)

    @cached_property
    def _lots(self) -> Any:
        # Unlike a generator's methods, its raw bits are the same in every release of NumPy.
        return self._by_place(np.random.PCG64(self.seed).random_raw(self.n) / 2.0**64)

    def _answers(self, x: Floats, chances: bool) -> Floats:
        answers = np.empty((1 + chances * len(self.classes), len(x)))
        for rows, near, distances in self._places.around(x, self.k):
            weights = self._weights(distances)
            totals = _gathered(self._ballots, near, weights)
            totals /= (weights * self._places.counts[near]).sum(axis=1, keepdims=True)
            if self.classes:
                answers[0, rows] = self._winners(totals, near, np.where(weights, distances, np.inf))
            else:
                answers[0, rows] = totals[:, 0]
            if chances:
                answers[1:, rows] = totals.T
        return answers

    def _weights(self, distances: Floats) -> Floats:
        if self.weighting == "equal":
            return np.isfinite(distances).astype(float)
        ones = np.ones_like(distances)
        return np.divide(distances[:, :1], distances, out=ones, where=distances > 0)

    def _winners(self, shares: Floats, near: Ints, distances: Floats) -> Ints:
        leading = shares >= shares.max(axis=1, keepdims=True) * (1 - _TIE)
        winners: Ints = leading.argmax(axis=1)
        if (tied := np.flatnonzero(leading.sum(axis=1) > 1)).size:
            near, voting = near[tied], np.isfinite(distances[tied])
            total = _gathered(self._ballots, near, np.where(voting, distances[tied], 0))
            total[~leading[tied]] = np.inf
            nearest = total <= total.min(axis=1, keepdims=True) * (1 + _TIE)
            lots = _gathered(self._lots, near, voting.astype(float))
            winners[tied] = np.where(nearest, lots, -1).argmax(axis=1)
        return winners

    @property
    def _effort(self) -> int:
        return self.x.size

    def _settings(self) -> dict[str, Cell]:
        return {"k": self.k, "weighting": self.weighting}

    def _facts(self) -> list[tuple[str, str]]:
        manner = "equally" if self.weighting == "equal" else "by 1 / distance"
        return [("Neighbours", f"{self.k:,}, weighted {manner}. A training row is one of its own.")]


def _gathered(table: Any, near: Ints, weights: Floats) -> Floats:
    """For each row of `near`, the weighted sum of those rows of a sparse table."""
    from scipy.sparse import csr_array

    starts = np.arange(0, near.size + 1, near.shape[1])
    choice = csr_array((weights.ravel(), near.ravel(), starts), shape=(len(near), table.shape[0]))
    return np.asarray((choice @ table).toarray())
