"""The default for ratings: two models estimate them, and a third says what a user would pick."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betahat.core.arrays import Bools, Csr, Floats, Ints
from betahat.core.numbers import number
from betahat.core.progress import report_stage
from betahat.core.values import Cell
from betahat.recommend.base import Base, Engine, People, Reasons
from betahat.recommend.factors import Factors, Sweeper
from betahat.recommend.implicit import Implicit
from betahat.recommend.neighbours import ItemNeighbours

# The blend leans to an even one, as if this many held-out ratings had shown that.
_LEANING = 30
# Neighbours found without so small a share of the ratings need not be found again.
_NEGLIGIBLE = 0.03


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
    """Its members are held as their own fields, so that a saved file has the ratings once."""

    tastes: Floats
    taste_penalty: float
    table: Csr
    blend: Floats
    habits: Floats
    habit_penalty: float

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
        implicit = Implicit.of(base)
        return cls(
            base, factors.vectors, factors.penalty, table, blend, implicit.vectors, implicit.penalty
        )

    @cached_property
    def factors(self) -> Factors:
        return Factors(self.base, self.tastes, self.taste_penalty)

    @cached_property
    def neighbours(self) -> ItemNeighbours:
        return ItemNeighbours(self.base, self.table)

    @cached_property
    def implicit(self) -> Implicit:
        return Implicit(self.base, self.habits, self.habit_penalty, 0.0)

    def require_sound(self) -> None:
        for member in self.factors, self.neighbours, self.implicit:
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
        picking, liking = self.implicit.scores(people), self.factors.standard(people)
        # The normal distribution function, as a straight line.
        liking *= 0.4
        liking += 0.5
        np.maximum(picking, 0.001, out=picking)
        picking *= np.clip(liking, 0.02, 1, out=liking)
        return picking

    def reasons(self, person: People, item: int) -> Reasons:
        return self.implicit.reasons(person, item)

    def similar_items(self, item: int) -> Floats:
        return self.neighbours.similar_items(item)

    def facts(self) -> list[tuple[str, str]]:
        shares = (
            f"{number(self.blend[0], 2)} of the factors' and {number(self.blend[1], 2)} of the "
            "item neighbours'"
        )
        return [
            ("Estimate", f"The baseline, plus {shares} departures from it"),
            self.factors.facts()[0],
            ("Ranked by", "How likely a user is to pick an item, and then to like it"),
        ]

    def figures(self) -> dict[str, Cell]:
        return self.factors.figures() | self.neighbours.figures()
