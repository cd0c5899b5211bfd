"""What the user asks a recommender about: pairs, known users, and new people."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from betahat.core.arrays import Bools, Ints
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.values import Finding
from betahat.data.ids import Ids, coded, id_text, several
from betahat.data.opening import open_source
from betahat.data.source import Source
from betahat.numeric import sparse
from betahat.recommend.base import Base, People
from betahat.recommend.catalogue import Catalogue
from betahat.recommend.ratings import Ratings
from betahat.results.result import warn


def _alike(ids: list[Any]) -> list[Any]:
    """Ids of one type. Where texts are mixed with numbers, all become texts."""
    if len({type(x) for x in ids} - {type(None)}) < 2:
        return ids
    return [None if x is None or x != x else id_text(x) for x in ids]


def pairs_table(pairs: Any, ratings: Ratings) -> Source:
    """A table, a list of (user, item), or one such pair."""
    if not isinstance(pairs, list | tuple | np.ndarray | zip):
        return open_source(pairs, ratings.keys)
    rows = several(pairs)
    rows = [rows] if rows and not isinstance(rows[0], list | tuple) else rows
    for row in (x for x in rows if not (isinstance(x, list | tuple) and len(x) == 2)):
        raise DataError(f"Each pair must be a user and an item, but one is {row!r:.60}.")
    names = ratings.users.name, ratings.items.name
    return open_source({name: _alike([row[i] for row in rows]) for i, name in enumerate(names)})


def places_of(table: Source, ratings: Ratings) -> tuple[Ints, Ints, Bools]:
    """Each row's user and item, or -1 for one that is unknown; and whether it lacks either."""
    places, lacking = [], np.zeros(table.n_rows, bool)
    for known in ratings.users, ratings.items:
        codes, ids = coded(table, table.resolve(known.name))
        places.append(np.append(known.positions(ids), -1)[codes])
        lacking |= codes < 0
    return places[0], places[1], lacking


def listed_ids(name: str, values: Any) -> tuple[Ints, Ids]:
    """One id or many, as each one's position among the distinct ones."""
    if isinstance(values, Mapping):
        raise OptionError("Give users' ids here, and a new person's dict as the option ratings.")
    codes, ids = coded(open_source({name: _alike(several(values))}), name)
    if codes.min(initial=0) < 0:
        raise DataError(f"One of the ids for '{name}' is missing.")
    return codes, ids


def _is_labelled(values: Any) -> bool:
    """Whether it is a pandas Series, whose labels are lost when it is taken for a list."""
    return hasattr(values, "dropna") and values.ndim == 1 and hasattr(values, "to_dict")


def new_person(base: Base, catalogue: Catalogue, ratings: Any, profile: Any) -> People:
    """From a dict of ratings by item or a list of items, and from a profile of features."""
    items = base.ratings.items
    if _is_labelled(ratings) and ratings.name != items.name:
        ratings = ratings.dropna().to_dict()
    if not isinstance(ratings, Mapping):
        own = base.high if base.ratings.rated else 1.0
        ratings = dict.fromkeys(map(id_text, () if ratings is None else several(ratings)), own)
    places = np.array([items.position(item) for item in ratings], np.int64)
    values = np.array([x if isinstance(x, Real) else np.nan for x in ratings.values()], float)
    low, high = (base.low, base.high) if base.ratings.rated else (0, 1e100)
    for wrong in np.flatnonzero(~((values >= low) & (values <= high)))[:1]:
        item, value = [*ratings.items()][wrong]
        raise DataError(
            f"The ratings must be numbers from {low:g} to {high:g}, but that of '{item}' is "
            f"{value!r:.60}. If the scale is wider, fit the recommender with the option limits."
        )
    if unknown := [item for item, place in zip(ratings, places, strict=True) if place < 0]:
        message = f"The recommender does not know these items, and ignores them: {quoted(unknown)}."
        warn(Finding("fallback", message, "Check their ids."))
    places, firsts = np.unique(places, return_index=True)
    firsts, places = firsts[places >= 0], places[places >= 0]
    history = sparse.from_rows(values[firsts], places, np.array([0, places.size]), len(items))
    return People(
        history, np.array([-1]), None if profile is None else _profile(catalogue, profile)
    )


def _profile(catalogue: Catalogue, profile: Any) -> Any:
    if (attributes := catalogue.attributes) is None:
        raise OptionError("A profile is for the method 'content'. Give this one ratings instead.")
    if _is_labelled(profile) and profile.index.dtype.kind not in "iu":
        profile = profile.dropna().to_dict()
    if not isinstance(profile, Mapping):
        if len(values := several(profile)) != len(attributes.numeric):
            raise OptionError(
                "A profile must be a dict by feature, or have a number for each of "
                f"{quoted(attributes.numeric) or 'the numeric features'}."
            )
        profile = dict(zip(attributes.numeric, values, strict=True))
    cells = {
        name: ["|".join(map(str, x)) if isinstance(x, list | tuple | set) else x]
        for name, x in profile.items()
    }
    vector = attributes.profiles(open_source(cells), None)
    if not vector.data.any():
        raise DataError("The profile has no tag, word or number that tells the items apart.")
    return vector
