"""Content-based recommendation: the cosine of a user's profile with each item's features."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from betahat.core.arrays import Bools, Csr, Floats, Ints
from betahat.core.values import Cell
from betahat.data.ids import Ids
from betahat.data.source import scattered
from betahat.numeric import sparse
from betahat.recommend.base import Base, Engine, People, Reasons, cosines_with
from betahat.recommend.catalogue import Catalogue

_USERS_SAMPLED = 2_000
# Of items that suit a person equally, the one that more users have comes first.
_TIE_BREAK = 1e-7


@dataclass(frozen=True, eq=False)
class Content(Engine):
    """A rating is estimated as its baseline plus `slope` times its cosine."""

    catalogue: Catalogue
    slope: float = 0.0

    @classmethod
    def of(cls, base: Base, catalogue: Catalogue) -> "Content":
        engine, users = cls(base, catalogue), np.flatnonzero(base.ratings.user_counts > 1)
        if not (base.ratings.rated and users.size):
            return engine
        users, step = users[scattered(users.size, _USERS_SAMPLED)], engine.people_at_once
        parts = (
            engine._left_out(base.people(users[i : i + step])) for i in range(0, users.size, step)
        )
        cosines, residuals = np.hstack(list(parts))
        return replace(engine, slope=max(float(cosines @ residuals / (cosines @ cosines + 1)), 0.0))

    def require_sound(self) -> None:
        (users, items), profiles = self.base.ratings.matrix.shape, self.catalogue.profiles
        if self.catalogue.vectors.shape[0] != items:
            raise ValueError("The features do not match the items.")
        if profiles is not None and profiles.shape[0] != users:
            raise ValueError("The profiles do not match the users.")

    @property
    def people_at_once(self) -> int:
        return self.base.at_once(self.catalogue.vectors.shape[1])

    def _likings(self, history: Csr) -> Csr:
        """Each rating less the person's usual one, which is drawn to the middle of the scale."""
        base, sizes = self.base, sparse.row_sizes(history)
        if not base.ratings.matrix.nnz:
            # With no scale to go by, a new person's ratings are the weights.
            return history
        if not base.ratings.rated or base.low == base.high:
            return sparse.pattern(history)
        usual = (sparse.by_row(history, history.data) + (base.low + base.high) / 2) / (sizes + 1)
        return sparse.with_values(history, history.data - sparse.per_cell(history, usual))

    def _given(self, people: People) -> Csr:
        if people.profile is not None or self.catalogue.profiles is None:
            return people.profile
        own = self.catalogue.profiles[people.selves.clip(0)]
        return sparse.with_values(own, own.data * sparse.per_cell(own, people.selves >= 0))

    def _sums(self, people: People) -> tuple[Floats, Bools]:
        """Each person's profile at any length, and whether it was learnt."""
        sums = (self._likings(people.history) @ self.catalogue.vectors).toarray()
        learnt = np.ones(len(sums), bool)
        if (given := self._given(people)) is not None:
            learnt = sparse.row_squares(given) == 0
            sums[~learnt] = given[~learnt].toarray()
        return sums, learnt

    def profiles(self, people: People) -> Floats:
        sums = self._sums(people)[0]
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        return np.asarray(sums / np.where(lengths > 1e-12 * self.base.spread, lengths, np.inf))

    def _products(self, profiles: Floats, rows: Ints, items: Ints) -> Floats:
        own = self.catalogue.vectors[items]
        return sparse.by_row(own, own.data * profiles[sparse.per_cell(own, rows), own.indices])

    def _left_out(self, people: People) -> Floats:
        """Each rated item's cosine with the profile from the person's others, and its residual."""
        history, (sums, learnt) = people.history, self._sums(people)
        rows = sparse.per_cell(history, np.arange(len(sums)))
        own = self._likings(history).data * learnt[rows] * self.known_items[history.indices]
        products, whole = (
            self._products(sums, rows, history.indices),
            np.square(sums).sum(axis=1)[rows],
        )
        squares = whole - 2 * own * products + own**2
        cosines = (products - own) / np.sqrt(np.where(squares > 1e-9 * whole, squares, np.inf))
        return np.stack([cosines, self.base.residuals(history)])

    def knows(self, people: People) -> Bools:
        return np.asarray(self.profiles(people).any(axis=1))

    @cached_property
    def known_items(self) -> Bools:
        return sparse.row_squares(self.catalogue.vectors) > 0

    def estimates(self, people: People, rows: Ints, items: Ints) -> tuple[Floats, Bools | bool]:
        cosines = self._products(self.profiles(people), rows, items)
        if not self.base.ratings.rated:
            return cosines, True
        return super().estimates(people, rows, items)[0] + self.slope * cosines, True

    def scores(self, people: People) -> Floats:
        cosines = np.ascontiguousarray((self.catalogue.vectors @ self.profiles(people).T).T)
        return np.asarray(
            cosines
            - _TIE_BREAK * (1 - self.popularity.clip(0)) * bool(self.base.ratings.matrix.nnz)
        )

    def reasons(self, person: People, item: int) -> Reasons:
        own, attributes = self.catalogue.vectors[item : item + 1], self.catalogue.attributes
        assert attributes is not None
        profile = self.profiles(person)[0, own.indices]
        names = Ids("term", tuple(attributes.names[i] for i in own.indices))
        return Reasons(
            "features", names, own.data * profile, {"in_item": own.data, "in_profile": profile}
        )

    def similar_items(self, item: int) -> Floats:
        return cosines_with(self.catalogue.vectors, item)

    def facts(self) -> list[tuple[str, str]]:
        assert self.catalogue.attributes is not None
        return [
            *self.catalogue.attributes.facts(),
            ("Ranked by", "The cosine of each item with the user's profile"),
        ]

    def figures(self) -> dict[str, Cell]:
        return {"n_features": int(self.catalogue.vectors.shape[1])}
