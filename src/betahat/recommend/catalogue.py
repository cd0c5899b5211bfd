"""What is known of the items apart from their ratings: their titles and their features."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from betahat.core.arrays import Csr, Ints
from betahat.core.errors import DataError, OptionError, quoted
from betahat.data.identifiers import named_as_identifier
from betahat.data.ids import Ids, row_ids
from betahat.data.selection import Names, chosen, classified
from betahat.data.source import Source, require_rows
from betahat.numeric import sparse
from betahat.recommend.attributes import Attributes, is_prose
from betahat.recommend.ratings import Ratings

_TITLES = re.compile("title|name|t[ií]tulo|nombre|nome|tên|tiêu đề", re.I)


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Each item has a title, if there is a column `title`, and a row of `vectors`.

    `profiles` has a row for each user, which is empty unless it was given.
    """

    title: str | None = None
    titles: tuple[str | None, ...] = ()
    attributes: Attributes | None = None
    vectors: Csr = None
    profiles: Csr = None

    def require_sound(self) -> None:
        widths = {x.shape[1] for x in (self.vectors, self.profiles) if x is not None}
        if self.attributes and widths != {len(self.attributes.names)}:
            raise ValueError("The vectors do not match the features.")

    def named(self, ids: Ids, places: Ints) -> list[str]:
        """Each item's title, or else its id."""
        return [(self.titles and self.titles[i]) or str(ids.array[i]) for i in places.tolist()]

    def extended(self, ratings: Ratings, table: Source) -> tuple[Ratings, "Catalogue"]:
        """With what this table says of its items, in place of what was known of them."""
        require_rows(table)
        ids, catalogue = row_ids(table, id_column(table, ratings.items.name)), self
        if self.vectors is None and len(ratings.items) and ratings.items.positions(ids).max() < 0:
            raise DataError(
                f"None of the items, such as {quoted(ids[:3].texts)}, is among those that were "
                f"rated, such as {quoted(ratings.items[:3].texts)}. Use the same ids in both "
                "tables."
            )
        ratings = ratings.with_items(ids) if self.attributes else ratings
        rows = ids.positions(ratings.items)
        if self.title:
            new = (
                [*chain.from_iterable(table.texts(self.title))]
                if self.title in table
                else [None] * len(ids)
            )
            old = [*self.titles, *[None] * (rows.size - len(self.titles))]
            titles = (
                title if row < 0 else new[row]
                for row, title in zip(rows.tolist(), old, strict=True)
            )
            catalogue = replace(catalogue, titles=tuple(titles))
        if self.attributes:
            vectors = _placed(self.attributes.vectors(table), rows, self.vectors)
            catalogue = replace(catalogue, vectors=vectors)
        return ratings, catalogue


def _placed(new: Csr, rows: Ints, old: Csr) -> Csr:
    """These `rows` of a matrix. Where one is -1 it has the old matrix's row there, or none."""
    blank = sparse.from_rows(
        np.empty(0), np.empty(0, int), np.zeros(rows.size + 1, int), new.shape[1]
    )
    whole = sparse.stacked([new, *[old] * (old is not None), blank])
    return whole[np.where(rows < 0, new.shape[0] + np.arange(rows.size), rows)]


def id_column(table: Source, name: str) -> str:
    """After a wide table of ratings, which gives the column no name, it is the first."""
    return table.names[0] if name in ("item", "user") and name not in table else table.resolve(name)


def _kinds(table: Source, aside: list[str], options: Mapping[str, Names]) -> dict[str, str]:
    """Each column to use, as numbers, tags or text."""
    named = {role: chosen(table, x) for role, x in options.items() if x is not None}
    usual = [x for x in table.names if x not in aside and not named_as_identifier(x)]
    names = [*dict.fromkeys(chain(*named.values()))] or usual or aside[1:]
    if not names:
        raise DataError(f"The table of items has no features, but only {quoted(table.names)}.")
    kinds, found = {}, classified(table, names)[0]
    for name in names:
        if roles := [role for role in ("tags", "text") if name in named.get(role, ())]:
            kinds[name] = roles[0]
        elif found[name] == "categorical":
            kinds[name] = "text" if is_prose(table, name) else "tags"
        else:
            kinds[name] = "numbers"
    return kinds


def read_catalogue(
    ratings: Ratings,
    items: Source | None,
    profiles: Source | None,
    options: Mapping[str, Any],
    content: bool,
) -> tuple[Ratings, Catalogue]:
    """The ratings gain the items and the users that only these tables have."""
    if items is None:
        if content:
            raise OptionError(
                "The method 'content' needs a table of the items: give the option items."
            )
        return ratings, Catalogue()
    require_rows(items)
    key = id_column(items, ratings.items.name)
    title = next((name for name in items.names if name != key and _TITLES.fullmatch(name)), None)
    attributes = None
    if content:
        roles = {role: options[role] for role in ("features", "tags", "text")}
        kinds = _kinds(items, [key, *filter(None, [title])], roles)
        plain = profiles is not None or not ratings.matrix.nnz
        attributes = Attributes.learn(items, kinds, options["scale"], plain, options["language"])
    ratings, catalogue = Catalogue(title, (), attributes).extended(ratings, items)
    if attributes and not catalogue.vectors.data.any():
        raise DataError(f"The features {quoted(attributes.columns)} do not tell the items apart.")
    if attributes and profiles is not None:
        require_rows(profiles)
        ids = row_ids(profiles, key := id_column(profiles, ratings.users.name))
        ratings = ratings.with_users(ids)
        given = _placed(attributes.profiles(profiles, key), ids.positions(ratings.users), None)
        catalogue = replace(catalogue, profiles=given)
    return ratings, catalogue
