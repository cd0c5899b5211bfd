"""Matrix factorisation with biases (Koren, Bell and Volinsky, 2009), by alternating least squares.

The ratings are standardised. The first number of each user's or item's vector is its bias.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betahat.core.arrays import Bools, Csr, Floats, Ints
from betahat.core.numbers import number
from betahat.core.progress import report_stage
from betahat.core.values import Cell
from betahat.kernels.ratings.layout import Cells, cells_of
from betahat.numeric import sparse
from betahat.recommend.alternating import contributions, cosines, paired, require_vectors, solved
from betahat.recommend.base import CAUTIOUS, Base, Engine, People, Reasons

USUAL_FACTORS = 15
_HELD_SHARE, _MOST_HELD, _FEWEST_RATINGS = 0.1, 100_000, 200
_EASING, _MOST_STAGES = 0.8, 30


def _as_predictors(vectors: Floats) -> Floats:
    fixed = vectors.copy()
    fixed[:, 0] = 1
    return fixed


def _less_biases(cells: Cells, others: Floats) -> Cells:
    return cells._replace(values=cells.values - others[:, 0].copy()[cells.columns])


def _diagonal(base: Base, penalty: float, size: int) -> Floats:
    return np.array([base.settings.damping, *[penalty] * (size - 1)], float)


class Sweeper:
    """Alternating least squares in progress.

    Unless the penalty is given or the ratings are few, it begins by choosing one. `held` then says
    which ratings judged that, and `trial` has their estimates.
    """

    def __init__(self, base: Base) -> None:
        ratings, settings = base.ratings, base.settings
        size = (settings.factors or USUAL_FACTORS) + 1
        self._base, self._rng = base, np.random.default_rng(settings.seed)
        self._users = np.zeros((len(ratings.users), size))
        self._items = self._rng.normal(0, 0.1, (len(ratings.items), size))
        self._items[:, 0] = base.item_biases / base.spread
        self._penalty, self.trial = settings.penalty or ratings.noise / 2, np.empty(0)
        self.held = np.zeros(ratings.matrix.nnz, bool)
        if _is_tuned(base):
            count = min(int(_HELD_SHARE * self.held.size), _MOST_HELD)
            self.held[self._rng.choice(self.held.size, count, replace=False)] = True
            self._ease(1.5 * ratings.noise)

    def _learn(self, matrix: Csr) -> None:
        standard = sparse.with_values(matrix, (matrix.data - self._base.mean) / self._base.spread)
        self._by_user, self._by_item = cells_of(standard), cells_of(standard.T.tocsr())

    def _sweep(self, penalty: float, count: int) -> None:
        diagonal = _diagonal(self._base, penalty, self._items.shape[1])
        sides = (self._by_user, self._users, self._items), (self._by_item, self._items, self._users)
        for cells, own, others in sides * count:
            solved(_less_biases(cells, others), _as_predictors(others), diagonal, own)

    def _ease(self, penalty: float) -> None:
        """Lower the penalty for as long as the held-out ratings gain by it."""
        ratings, base, held = self._base.ratings, self._base, self.held
        rows, columns, truth = (
            x[held] for x in (ratings.rows, ratings.matrix.indices, ratings.matrix.data)
        )
        self._learn(ratings.only(~held).matrix)
        best, least = (self._users, self._items), math.inf
        for stage in range(_MOST_STAGES):
            report_stage(f"Factorising, with the penalty {number(penalty, 2)}")
            # A factor that a high penalty has flattened would be slow to grow again from nothing.
            self._items[:, 1:] += self._rng.uniform(-0.03, 0.03, self._items[:, 1:].shape)
            self._sweep(penalty, 2)
            own = paired(self._users, rows, _as_predictors(self._items), columns)
            fitted = base.mean + base.spread * (own + self._items[columns, 0])
            error = float(np.square(fitted - truth).mean())
            if error < least:
                best, least = (self._users.copy(), self._items.copy()), error
                self._penalty, self.trial = penalty, fitted
            elif error > 1.003 * least and stage > 1:
                break
            penalty *= _EASING
        self._users, self._items = best

    def finished(self) -> "Factors":
        base, sweeps = self._base, self._base.settings.iterations
        self._learn(base.ratings.matrix)
        self._sweep(self._penalty, -(-sweeps // 3) if self.trial.size else sweeps)
        self._items[base.ratings.item_counts == 0] = 0
        return Factors(base, self._items, float(self._penalty))


def _is_tuned(base: Base) -> bool:
    return base.settings.penalty is None and base.ratings.matrix.nnz >= _FEWEST_RATINGS


@dataclass(frozen=True, eq=False)
class Factors(Engine):
    vectors: Floats
    penalty: float

    def require_sound(self) -> None:
        require_vectors(self.vectors, len(self.base.ratings.items))

    @cached_property
    def _fixed(self) -> Floats:
        return _as_predictors(self.vectors)

    def _cells(self, history: Csr) -> Cells:
        base = self.base
        return cells_of(
            history, (history.data - base.mean) / base.spread - self.vectors[history.indices, 0]
        )

    def _tastes(self, people: People) -> Floats:
        diagonal = _diagonal(self.base, self.penalty, self.vectors.shape[1])
        return solved(self._cells(people.history), self._fixed, diagonal)

    def estimates(self, people: People, rows: Ints, items: Ints) -> tuple[Floats, Bools | bool]:
        own = paired(self._tastes(people), rows, self._fixed, items) + self.vectors[items, 0]
        return self.base.mean + self.base.spread * own, True

    def standard(self, people: People) -> Floats:
        """Every item's estimate for each person, in standard deviations from the mean rating."""
        own: Floats = self._tastes(people) @ self._fixed.T
        own += self.vectors[:, 0].copy()
        return own

    def scores(self, people: People) -> Floats:
        return self.base.cautious(self.base.mean + self.base.spread * self.standard(people))

    def reasons(self, person: People, item: int) -> Reasons:
        own, diagonal = person.history, _diagonal(self.base, self.penalty, self.vectors.shape[1])
        # The part that goes through the person's bias is the same for every item.
        target = np.append(0, self.vectors[item, 1:])
        pulls = contributions(self._fixed[own.indices], np.ones(own.nnz), diagonal, target)
        parts = pulls * self._cells(own).values * self.base.spread
        details = {"rating": own.data, "similarity": self.similar_items(item, own.indices)}
        return Reasons("items", self.base.ratings.items[own.indices], parts, details)

    def similar_items(self, item: int, among: Ints | slice = slice(None)) -> Floats:
        return np.asarray(
            cosines(self.vectors[among, 1:], self.vectors[item, 1:]) * self.base.trusts[among]
        )

    def facts(self) -> list[tuple[str, str]]:
        penalty = number(self.penalty, 3) + ", chosen on held-out ratings" * _is_tuned(self.base)
        return [("Factors", f"{self.vectors.shape[1] - 1}, with the penalty {penalty}"), CAUTIOUS]

    def figures(self) -> dict[str, Cell]:
        return {"factors": self.vectors.shape[1] - 1, "penalty": self.penalty}
