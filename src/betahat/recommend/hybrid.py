"""The default for ratings: two models estimate them, and a third says what a user would pick."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from betahat.core.arrays import Bools, Csr, Floats, Ints
from betahat.core.progress import report_stage
from betahat.core.values import Cell
from betahat.numeric import sparse
from betahat.recommend.base import Base, Engine, People, Reasons
from betahat.recommend.factors import Factors, Sweeper
from betahat.recommend.implicit import Implicit
from betahat.recommend.neighbours import ItemNeighbours
from betahat.recommend.ratings import Ratings

# The blend leans to an even one, as if this many held-out ratings had shown that.
_LEANING = 30
# Neighbours found without so small a share of the ratings need not be found again.
_NEGLIGIBLE = 0.03
# How many times its size under chance a pattern must have, and the steps in which to find it.
_BEYOND_CHANCE, _POWER_STEPS = 1.1, 20


def _picks_have_pattern(ratings: Ratings) -> bool:
    """Whether who rates what says more than it would if each user chose the items at random.

    With each user's row of 0 and 1 centred and of length 1, chance gives a largest singular value
    near 1 + sqrt(users / items) (Marchenko and Pastur, 1967).
    """
    rated, counts = ratings.item_counts > 0, ratings.user_counts
    width = np.count_nonzero(rated)
    squares = counts * (1 - counts / width)
    if not squares.any():
        return False
    weights, pattern = 1 / np.where(squares > 0, squares, np.inf), sparse.pattern(ratings.matrix)
    least = _BEYOND_CHANCE * (1 + np.sqrt(np.count_nonzero(squares) / (width - 1)))
    x = ratings.item_counts + np.random.default_rng(0).normal(size=rated.size)
    for _ in range(_POWER_STEPS):
        x = (x - x[rated].mean()) * rated
        y = pattern @ (x / (np.linalg.norm(x) or 1))
        if y @ (weights * y) > least**2:
            return True
        x = (weights * y) @ pattern
    return False


def _blend(sweeper: Sweeper, neighbours: ItemNeighbours, base: Base) -> Floats:
    """The weights of the two models' departures from the baseline that suit held-out ratings."""
    from scipy.optimize import nnls

    held, inner = base.ratings.only(sweeper.held), neighbours.base
    pairs = inner.people(np.arange(len(held.users))), held.rows, held.matrix.indices
    plain = Engine(inner).estimates(*pairs)[0]
    x = (
        np.column_stack([sweeper.trial - plain, neighbours.estimates(*pairs)[0] - plain])
        / base.spread
    )
    pull = np.sqrt(_LEANING * np.square(x).mean() + 1e-12)
    y = np.append((held.matrix.data - plain) / base.spread, [pull / 2] * 2)
    return np.asarray(nnls(np.vstack([x, pull * np.eye(2)]), y)[0])


@dataclass(frozen=True, eq=False)
class Hybrid(Engine):
    """Its members are held as their own fields, so that a saved file has the ratings once.

    There are no `habits` where they would be noise, and the factors then rank by themselves.
    """

    tastes: Floats
    taste_penalty: float
    table: Csr
    blend: Floats
    habits: Floats | None = None
    habit_penalty: float = 0.0

    @classmethod
    def of(cls, base: Base) -> "Hybrid":
        sweeper, blend, neighbours = Sweeper(base), np.array([0.5, 0.5]), None
        factors = sweeper.finished()
        report_stage("Finding the neighbours")
        if sweeper.trial.size:
            neighbours = ItemNeighbours.of(Base.of(base.ratings.only(~sweeper.held), base.settings))
            blend = _blend(sweeper, neighbours, base)
        if neighbours is None or sweeper.held.mean() > _NEGLIGIBLE:
            neighbours = ItemNeighbours.of(base)
        table = neighbours.table
        del sweeper, neighbours
        engine = cls(base, factors.vectors, factors.penalty, table, blend)
        if not _picks_have_pattern(base.ratings):
            return engine
        implicit = Implicit.of(base)
        return replace(engine, habits=implicit.vectors, habit_penalty=implicit.penalty)

    @cached_property
    def factors(self) -> Factors:
        return Factors(self.base, self.tastes, self.taste_penalty)

    @cached_property
    def neighbours(self) -> ItemNeighbours:
        return ItemNeighbours(self.base, self.table)

    @cached_property
    def ranker(self) -> Factors | Implicit:
        if self.habits is None:
            return self.factors
        return Implicit(self.base, self.habits, self.habit_penalty, 0.0)

    def require_sound(self) -> None:
        for member in self.factors, self.neighbours, self.ranker:
            member.require_sound()

    def estimates(self, people: People, rows: Ints, items: Ints) -> tuple[Floats, Bools | bool]:
        plain = super().estimates(people, rows, items)[0]
        gaps = [
            member.estimates(people, rows, items)[0] - plain
            for member in (self.factors, self.neighbours)
        ]
        return plain + self.blend[0] * gaps[0] + self.blend[1] * gaps[1], True

    def scores(self, people: People) -> Floats:
        """How likely a person is to pick each item, times how likely to rate it above the mean."""
        if self.habits is None:
            return self.factors.scores(people)
        picking, liking = self.ranker.scores(people), self.factors.standard(people)
        # The normal distribution function, as a straight line.
        liking *= 0.4
        liking += 0.5
        np.maximum(picking, 0.001, out=picking)
        picking *= np.clip(liking, 0.02, 1, out=liking)
        return picking

    def reasons(self, person: People, item: int) -> Reasons:
        return self.ranker.reasons(person, item)

    def similar_items(self, item: int) -> Floats:
        return self.neighbours.similar_items(item)

    def facts(self) -> list[tuple[str, str]]:
        estimate = (
            f"The baseline, plus {self.blend[0]:.0%} of the factors' departure from it and "
            f"{self.blend[1]:.0%} of the item neighbours'"
        )
        ranking = "How likely a user is to pick an item, and then to like it"
        if self.habits is None:
            ranking = "The factors' estimate less a standard error, as who rates what says little"
        return [("Estimate", estimate), self.factors.facts()[0], ("Ranked by", ranking)]

    def figures(self) -> dict[str, Cell]:
        return self.factors.figures() | self.neighbours.figures()
