"""User-based (Resnick and others, 1994) and item-based (Sarwar and others, 2001) neighbours."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from betahat.core.arrays import Bools, Csr, Floats, Ints
from betahat.core.threads import in_turn
from betahat.core.values import Cell
from betahat.kernels.ratings.layout import Cells, cells_of
from betahat.numeric import sparse
from betahat.recommend.base import CAUTIOUS, Base, Engine, People, Reasons

KEPT = 300
_WORK_A_JOB, _MOST_ROWS = 10_000_000, 4_000
_MEASURES = {
    "baseline": "Correlation about the baselines",
    "pearson": "Pearson's correlation",
    "cosine": "Cosine",
    "adjusted": "Adjusted cosine",
}


def _row_means(history: Csr) -> Floats:
    return np.asarray(sparse.by_row(history, history.data) / sparse.row_sizes(history).clip(1))


@dataclass(frozen=True, eq=False)
class Comparer:
    """Compares users, or else items, over the ratings that they share."""

    base: Base
    of_users: bool

    def compared(self, history: Csr) -> Csr:
        """The values whose cosines are taken."""
        base, values, measure = self.base, history.data, self.base.settings.measure
        if measure == "baseline":
            values = base.residuals(history)
        elif measure == "pearson":
            values = values - base.mean
        elif measure == "adjusted" and self.of_users:
            values = values - base.item_means[history.indices]
        elif measure == "adjusted":
            values = values - sparse.per_cell(history, _row_means(history))
        # In units of the spread, what is left of a rating that equals its mean is seen as rounding.
        return sparse.with_values(history, (values / base.spread).round(13))

    @cached_property
    def _sides(self) -> tuple[Csr, Cells]:
        """The rows that are compared, and their transpose."""
        by_user = self.compared(self.base.ratings.matrix)
        by_item = by_user.T.tocsr()
        return (by_user, cells_of(by_item)) if self.of_users else (by_item, cells_of(by_user))

    def nearest(self, rows: Csr, selves: Ints, count: int, least: float = 0.0) -> Csr:
        """For each row, up to `count` others that are more similar than `least`, the best first."""
        from betahat.kernels.ratings.similarities import nearest

        (own, turned), settings = self._sides, self.base.settings
        n, shape = own.shape[0], (rows.shape[0], min(count, own.shape[0]))
        best, scores = np.full(shape, -1, np.int64), np.full(shape, least)
        room = np.zeros((n, 6 if settings.measure == "pearson" else 4)), np.empty(n + 1, np.int32)
        options = int(settings.min_overlap), float(settings.shrinkage)
        nearest(cells_of(rows), selves.astype(np.int64), turned, *options, *room, best, scores)
        found = best >= 0
        return sparse.from_rows(
            scores[found], best[found], np.append(0, found.sum(axis=1).cumsum()), n
        )

    def table(self, count: int) -> Csr:
        """Every row's nearest, found a block of rows at a time."""
        own, turned = self._sides
        work = sparse.by_row(own, np.diff(turned.starts)[own.indices]) + _WORK_A_JOB / _MOST_ROWS
        jobs = 2 * int(-(-work.sum() // (2 * max(_WORK_A_JOB, 20 * work.size))))
        edges = np.unique(
            [0, *work.cumsum().searchsorted(np.arange(1, jobs) * work.sum() / jobs), work.size]
        )

        def block(rows: tuple[int, int]) -> Csr:
            return self.nearest(own[rows[0] : rows[1]], np.arange(*rows), count)

        return sparse.stacked(list(in_turn(block, [*pairwise(edges.tolist())], own.nnz)))

    def with_one(self, row: int) -> Floats:
        """The similarity of every other row to this one, or NaN where they share too little."""
        own = self._sides[0]
        found = self.nearest(own[row : row + 1], np.array([row]), own.shape[0], -2.0)
        scores = np.full(own.shape[0], np.nan)
        scores[found.indices] = found.data
        return scores


@dataclass(frozen=True, eq=False)
class Neighbours(Engine):
    """An estimate is a centre plus the mean of the neighbours' deviations from their centres."""

    @property
    def comparer(self) -> Comparer:
        raise NotImplementedError

    @property
    def _kept(self) -> int:
        return max(KEPT, self.base.settings.neighbours)

    def _centres(self, history: Csr) -> tuple[Floats, Floats]:
        """A pair's centre is its person's plus its item's."""
        base, comparer = self.base, self.comparer
        people, items = np.zeros(history.shape[0]), np.zeros(history.shape[1])
        if base.settings.center == "baseline":
            return base.levels(history), base.item_biases
        if base.settings.center == "none":
            return people, items
        return (_row_means(history), items) if comparer.of_users else (people, base.item_means)

    def _deviations(self, history: Csr) -> Cells:
        people, items = self._centres(history)
        return cells_of(
            history, history.data - sparse.per_cell(history, people) - items[history.indices]
        )

    def _weights(self, table: Csr) -> Cells:
        return cells_of(table, None if self.base.settings.weighted else np.ones(table.nnz))

    @property
    def _doubt(self) -> float:
        """The weight of a neighbour with no deviation, which keeps a faint one from deciding."""
        settings = self.base.settings
        return settings.shrinkage / 1_000 * (settings.weighted and settings.center != "none")

    def _finished(
        self, people: People, rows: Ints, items: Ints, totals: Floats
    ) -> tuple[Floats, Bools]:
        (own, theirs), backed = self._centres(people.history), totals[2] > 0
        estimates = (
            own[rows] + theirs[items] + totals[0] / np.maximum(totals[1] + self._doubt, 1e-300)
        )
        if self.base.settings.center != "baseline":
            estimates = np.where(backed, estimates, super().estimates(people, rows, items)[0])
        return estimates, backed

    def _totals(self, people: People) -> Floats:
        raise NotImplementedError

    def scores(self, people: People) -> Floats:
        n, width = people.history.shape
        totals = self._totals(people).reshape(3, n, width)
        estimates = self._finished(people, np.arange(n)[:, None], np.arange(width), totals)[0]
        return self.base.cautious(estimates)

    def _reasons(
        self, places: Ints, similarities: Floats, ratings: Floats, deviations: Floats
    ) -> Reasons:
        base, first = self.base, slice(self.base.settings.neighbours)
        weights = similarities[first] if base.settings.weighted else np.ones(places[first].size)
        parts = weights * deviations[first] / max(weights.sum() + self._doubt, 1e-300)
        of_users, details = (
            self.comparer.of_users,
            {"rating": ratings[first], "similarity": similarities[first]},
        )
        who = (base.ratings.users if of_users else base.ratings.items)[places[first]]
        return Reasons("users" if of_users else "items", who, parts, details)

    def facts(self) -> list[tuple[str, str]]:
        settings = self.base.settings
        shrunk = f", shrunk by {settings.shrinkage:g}" * bool(settings.shrinkage)
        centre = {"baseline": " about the baselines", "mean": " about the means", "none": ""}
        mean = f"{'Weighted' if settings.weighted else 'Simple'} mean{centre[settings.center]}"
        return [
            (
                "Similarity",
                f"{_MEASURES[settings.measure]}, on {settings.min_overlap} or more shared "
                f"ratings{shrunk}",
            ),
            ("Estimate", f"{mean}, of up to {settings.neighbours:,} neighbours"),
            CAUTIOUS,
        ]

    def figures(self) -> dict[str, Cell]:
        return {"neighbours": self.base.settings.neighbours}


@dataclass(frozen=True, eq=False)
class ItemNeighbours(Neighbours):
    """`table` lists each item's nearest, the best first."""

    table: Csr

    @classmethod
    def of(cls, base: Base) -> "ItemNeighbours":
        return cls(base, Comparer(base, False).table(max(KEPT, base.settings.neighbours)))

    def require_sound(self) -> None:
        if self.table.shape != (len(self.base.ratings.items),) * 2:
            raise ValueError("The neighbours do not match the items.")

    @cached_property
    def comparer(self) -> Comparer:
        return Comparer(self.base, False)

    @cached_property
    def _table(self) -> Cells:
        return self._weights(self.table)

    @cached_property
    def _turned(self) -> Cells:
        return self._weights(self.table.T.tocsr())

    def estimates(self, people: People, rows: Ints, items: Ints) -> tuple[Floats, Bools]:
        from betahat.kernels.ratings.averaging import item_pairs

        marks, totals = np.full(self.table.shape[0], np.nan), np.zeros((3, rows.size))
        own, k = self._deviations(people.history), int(self.base.settings.neighbours)
        item_pairs(
            own, self._table, k, rows.astype(np.int64), items.astype(np.int64), marks, totals
        )
        return self._finished(people, rows, items, totals)

    def _totals(self, people: People) -> Floats:
        from betahat.kernels.ratings.averaging import item_rows

        marks = np.full(self.table.shape[0], np.nan)
        totals, k = (
            np.zeros((3, people.selves.size * marks.size)),
            int(self.base.settings.neighbours),
        )
        item_rows(self._deviations(people.history), self._table, self._turned, k, marks, totals)
        return totals

    def reasons(self, person: People, item: int) -> Reasons:
        near, own = slice(*self.table.indptr[item : item + 2]), person.history
        cells = np.full(own.shape[1], -1)
        cells[own.indices] = np.arange(own.nnz)
        rated = (cells := cells[self.table.indices[near]]) >= 0
        cells, deviations = cells[rated], self._deviations(own).values
        return self._reasons(
            own.indices[cells], self.table.data[near][rated], own.data[cells], deviations[cells]
        )

    def similar_items(self, item: int) -> Floats:
        return self.comparer.with_one(item)


@dataclass(frozen=True, eq=False)
class UserNeighbours(Neighbours):
    """A person's neighbours are found when they are needed."""

    @cached_property
    def comparer(self) -> Comparer:
        return Comparer(self.base, True)

    @property
    def people_at_once(self) -> int:
        return self.base.at_once()

    @cached_property
    def _users(self) -> Cells:
        return self._deviations(self.base.ratings.matrix)

    def _nearest(self, people: People) -> Csr:
        return self.comparer.nearest(
            self.comparer.compared(people.history), people.selves, self._kept
        )

    def _totals(self, people: People) -> Floats:
        from betahat.kernels.ratings.averaging import user_rows

        n, width = people.history.shape
        totals, k = np.zeros((3, n * width)), int(self.base.settings.neighbours)
        user_rows(self._weights(self._nearest(people)), self._users, k, width, totals)
        return totals

    def estimates(self, people: People, rows: Ints, items: Ints) -> tuple[Floats, Bools]:
        totals = self._totals(people)[:, rows * people.history.shape[1] + items]
        return self._finished(people, rows, items, totals)

    def reasons(self, person: People, item: int) -> Reasons:
        near, ratings = self._nearest(person), self.base.ratings
        cells, own = np.full(len(ratings.users), -1), np.flatnonzero(ratings.matrix.indices == item)
        cells[ratings.rows[own]] = own
        rated = (cells := cells[near.indices]) >= 0
        values, deviations = ratings.matrix.data[cells[rated]], self._users.values[cells[rated]]
        return self._reasons(near.indices[rated], near.data[rated], values, deviations)

    def similar_items(self, item: int) -> Floats:
        return Comparer(self.base, False).with_one(item)
