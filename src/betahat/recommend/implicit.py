"""Matrix factorisation of who has what (Hu, Koren and Volinsky, 2008).

Every cell of the table is fitted: to 0 with the weight 1 if it is empty, and otherwise to 1 with
more weight.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betahat.core.arrays import Bools, Csr, Floats, Ints
from betahat.core.errors import DataError
from betahat.core.numbers import number
from betahat.core.progress import report_share, report_stage
from betahat.core.values import Cell
from betahat.kernels.ratings.layout import Cells, cells_of
from betahat.numeric import sparse
from betahat.recommend.alternating import contributions, cosines, paired, require_vectors, solved
from betahat.recommend.base import Base, Engine, People, Reasons

USUAL_FACTORS = 32


def _extra_weights(base: Base, history: Csr, usual: float) -> Csr:
    """They grow with the log of a count over the `usual` one. If that is 0, all are equal."""
    sizes = np.log2(1 + history.data.clip(0) / usual) if usual else np.ones(history.nnz)
    return sparse.with_values(history, base.settings.confidence * sizes)


def _cells(weights: Csr) -> Cells:
    """Each cell's whole weight times its target, which for a count of 0 is 0."""
    return cells_of(weights, weights.data + (weights.data > 0))


@dataclass(frozen=True, eq=False)
class Implicit(Engine):
    """The items' `vectors` are orthogonal factors. `usual` is the median count, or else 0."""

    vectors: Floats
    penalty: float
    usual: float

    @classmethod
    def of(cls, base: Base) -> "Implicit":
        ratings, settings, usual = base.ratings, base.settings, 0.0
        if settings.method == "implicit":
            counts = ratings.matrix.data
            if counts.min() < 0 or not counts.any():
                raise DataError(
                    f"Implicit feedback is a count or an amount of use, from 0 up, but "
                    f"'{ratings.rating}' runs from {number(counts.min())} to "
                    f"{number(counts.max())}. Remove the option rating, or use another method."
                )
            usual = float(np.median(counts[counts > 0]))
        by_user = _extra_weights(base, ratings.matrix, usual)
        sides = [(_cells(x), x.data) for x in (by_user, by_user.T.tocsr())]
        n, size = ratings.matrix.nnz, settings.factors or USUAL_FACTORS
        # A small table would lose its signal with its noise.
        penalty = 0.7 * ratings.noise * (1 + settings.confidence) * min(1, math.sqrt(n / 10_000))
        penalty = (
            settings.penalty if settings.penalty and settings.method == "implicit" else penalty
        )
        fixed: Floats = np.random.default_rng(settings.seed).normal(
            0, 0.1, (len(ratings.items), size)
        )
        fixed[ratings.item_counts == 0] = 0
        own = np.zeros((len(ratings.users), size))
        report_stage("Factorising who has what")
        for done, (cells, weights) in enumerate(sides * settings.iterations):
            report_share(done / (2 * settings.iterations))
            # Along these axes, the empty cells add only to the diagonal.
            squares, axes = np.linalg.eigh(fixed.T @ fixed)
            own, fixed = (
                fixed @ axes,
                solved(cells, fixed @ axes, squares.clip(0) + penalty, own @ axes, weights),
            )
        fixed[ratings.item_counts == 0] = 0
        return cls(base, fixed @ np.linalg.eigh(fixed.T @ fixed)[1], float(penalty), usual)

    def require_sound(self) -> None:
        require_vectors(self.vectors, len(self.base.ratings.items))

    @cached_property
    def _diagonal(self) -> Floats:
        return np.asarray(np.square(self.vectors).sum(axis=0) + self.penalty)

    def _tastes(self, people: People) -> Floats:
        weights = _extra_weights(self.base, people.history, self.usual)
        return solved(_cells(weights), self.vectors, self._diagonal, None, weights.data)

    def estimates(self, people: People, rows: Ints, items: Ints) -> tuple[Floats, Bools | bool]:
        if self.base.ratings.rated:
            return super().estimates(people, rows, items)
        return paired(self._tastes(people), rows, self.vectors, items), True

    def scores(self, people: People) -> Floats:
        return np.asarray(self._tastes(people) @ self.vectors.T)

    def reasons(self, person: People, item: int) -> Reasons:
        own, ratings = person.history, self.base.ratings
        weights = _extra_weights(self.base, own, self.usual)
        pulls = contributions(
            self.vectors[own.indices], weights.data, self._diagonal, self.vectors[item]
        )
        details = {"rating" if ratings.rated else "count": own.data}
        details["similarity"] = self.similar_items(item, own.indices)
        return Reasons("items", ratings.items[own.indices], pulls * _cells(weights).values, details)

    def similar_items(self, item: int, among: Ints | slice = slice(None)) -> Floats:
        return np.asarray(
            cosines(self.vectors[among], self.vectors[item]) * self.base.trusts[among]
        )

    def facts(self) -> list[tuple[str, str]]:
        return [
            ("Factors", f"{self.vectors.shape[1]}, with the penalty {number(self.penalty, 3)}"),
            ("Ranked by", "The fitted preference, which is near 1 for an item that a user has"),
        ]

    def figures(self) -> dict[str, Cell]:
        return {"factors": self.vectors.shape[1], "penalty": self.penalty}
