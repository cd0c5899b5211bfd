"""What every method shares: the biases, the people to serve, and the questions that it answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from betahat.core.arrays import Array, Bools, Csr, Floats, Ints, sums_by
from betahat.core.errors import DataError
from betahat.core.numbers import number
from betahat.core.values import Cell
from betahat.data.ids import Ids
from betahat.numeric import sparse
from betahat.recommend.ratings import Ratings
from betahat.recommend.settings import Settings

_BIAS_PASSES, _CELLS_AT_ONCE = 10, 1_000_000


def presence(matrix: Csr) -> Csr:
    """Which cells each row has, as a vector of length 1."""
    return sparse.unit_rows(sparse.pattern(matrix))


def cosines_with(units: Csr, row: int) -> Floats:
    """Each row's cosine with one of them, or NaN where it is 0."""
    cosines: Floats = units @ units[row : row + 1].toarray()[0]
    return np.where(cosines != 0, cosines, np.nan)


@dataclass(frozen=True, eq=False)
class People:
    """A method knows a person by their ratings alone, so a new one is served like any other.

    `selves` has each one's position among the users, or -1. `profile` is a new person's own.
    """

    history: Csr
    selves: Ints
    profile: Csr | None = None


@dataclass(frozen=True)
class Reasons:
    """The users, items or features behind one score, and each one's part in it."""

    kind: Literal["users", "items", "features"]
    who: Ids
    contributions: Floats
    details: Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class Base:
    """A rating's baseline is the `mean` plus the biases of its user and its item (Koren, 2010)."""

    ratings: Ratings
    settings: Settings
    mean: float
    spread: float
    low: float
    high: float
    item_biases: Floats

    @classmethod
    def of(cls, ratings: Ratings, settings: Settings) -> "Base":
        values, items = ratings.matrix.data, ratings.matrix.indices
        biases = np.zeros(len(ratings.items))
        if not ratings.rated:
            return cls(ratings, settings, 0.0, 1.0, 0.0, 1.0, biases)
        least, most = float(values.min()), float(values.max())
        low, high = settings.limits or (least, most)
        if least < low or most > high:
            raise DataError(
                f"The ratings run from {number(least)} to {number(most)}, beyond the limits "
                f"{number(low)} and {number(high)}. Fix those ratings, or the option limits."
            )
        mean, pattern = float(values.mean()), sparse.pattern(ratings.matrix)
        by_item = sums_by(items, values - mean, biases.size)
        by_user, users = sparse.by_row(pattern, values - mean), np.zeros(len(ratings.users))
        for _ in range(_BIAS_PASSES):
            biases = (by_item - users @ pattern) / (ratings.item_counts + settings.damping).clip(1)
            users = (by_user - pattern @ biases) / (ratings.user_counts + settings.damping).clip(1)
        return cls(
            ratings, settings, mean, float(values.std()) or 1.0, float(low), float(high), biases
        )

    def require_sound(self) -> None:
        if self.item_biases.shape != (len(self.ratings.items),):
            raise ValueError("The biases do not match the items.")

    def people(self, users: Ints) -> People:
        return People(self.ratings.matrix[users], users)

    def levels(self, history: Csr) -> Floats:
        """The mean plus each person's bias."""
        totals = sparse.by_row(
            history, history.data - self.mean - self.item_biases[history.indices]
        )
        sizes: Floats = (sparse.row_sizes(history) + self.settings.damping).clip(1)
        return self.mean + totals / sizes

    def residuals(self, history: Csr) -> Floats:
        """Each rating less its baseline."""
        own = sparse.per_cell(history, self.levels(history))
        return np.asarray(history.data - own - self.item_biases[history.indices])

    @cached_property
    def doubts(self) -> Floats:
        """The standard error of each item's mean rating, which is infinite if it has none."""
        with np.errstate(divide="ignore"):
            return np.asarray(self.spread / np.sqrt(self.ratings.item_counts))

    def cautious(self, estimates: Floats) -> Floats:
        """Scores from a row of estimates for each person, so that one rating makes no favourite."""
        np.clip(estimates, self.low, self.high, out=estimates)
        estimates -= self.doubts
        return estimates

    def at_once(self, width: int = 0) -> int:
        """How many people to score every item for in one step, or so many other things."""
        return int(np.clip(_CELLS_AT_ONCE // max(len(self.ratings.items), width), 1, 256))

    @cached_property
    def trusts(self) -> Floats:
        """From 0 to 1, how far each item's factors can be believed, by its number of ratings."""
        counts = self.ratings.item_counts
        return np.asarray(counts / (counts + self.settings.damping).clip(1))

    @cached_property
    def item_means(self) -> Floats:
        own, counts = self.ratings.matrix, self.ratings.item_counts
        return np.asarray(sums_by(own.indices, own.data, counts.size) / counts.clip(1))

    @cached_property
    def raters(self) -> Csr:
        return presence(self.ratings.matrix.T.tocsr())

    def similar_users(self, user: int) -> Floats:
        """The cosine of the items that each user has with this one's, or NaN if they share none."""
        return cosines_with(presence(self.ratings.matrix), user)


@dataclass(frozen=True, eq=False)
class Engine:
    """By itself it estimates by the biases, and ranks by those or by popularity."""

    base: Base

    def estimates(self, people: People, rows: Ints, items: Ints) -> tuple[Floats, Bools | bool]:
        """The rating of each pair, and whether more than the baseline was known for it."""
        return self.base.levels(people.history)[rows] + self.base.item_biases[items], True

    def scores(self, people: People) -> Floats:
        """A row for each person, by which the items are ranked. Minus infinity rules one out."""
        base = self.base
        if base.settings.method == "popular":
            return np.tile(self.popularity, (people.selves.size, 1))
        return base.cautious(base.levels(people.history)[:, None] + base.item_biases)

    @cached_property
    def popularity(self) -> Floats:
        """The share of the users who have each item."""
        ratings = self.base.ratings
        users = max(int(np.count_nonzero(ratings.user_counts)), 1)
        return np.where(ratings.item_counts, ratings.item_counts / users, -np.inf)

    @property
    def people_at_once(self) -> int:
        """How many to estimate for in one step."""
        return 4_000

    def knows(self, people: People) -> Bools:
        return sparse.row_sizes(people.history) > 0

    @property
    def known_items(self) -> Bools:
        return self.base.ratings.item_counts > 0

    def reasons(self, person: People, item: int) -> Reasons | None:
        return None

    def similar_items(self, item: int) -> Floats:
        """Each item's likeness to this one, or NaN. By default, the cosine of their users."""
        return cosines_with(self.base.raters, item)

    def facts(self) -> list[tuple[str, str]]:
        if self.base.settings.method == "popular":
            return [("Ranked by", "The share of the users who have each item")]
        return [CAUTIOUS]

    def figures(self) -> dict[str, Cell]:
        return {}


CAUTIOUS = ("Ranked by", "The estimated rating, less the standard error of the item's mean")
