"""An engine's answers for many people, a block at a time, with the fallbacks for what it lacks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Array, Bools, Floats, Ints
from betahat.core.errors import OptionError
from betahat.core.threads import in_turn
from betahat.numeric import sparse
from betahat.recommend.base import Base, Engine, People
from betahat.recommend.catalogue import Catalogue

MOST_LISTED = 100_000_000
NEW_USER, NEW_ITEM, NO_NEIGHBOURS = 1, 2, 4
FALLBACKS = np.array(
    [None, "unknown user", "unknown item", "unknown user and item", "no neighbours"]
)


def fitted(base: Base, catalogue: Catalogue) -> Engine:
    from betahat.recommend import content, factors, hybrid, implicit, neighbours

    makers: dict[str, Callable[[Base], Engine]] = {
        "hybrid": hybrid.Hybrid.of,
        "item": neighbours.ItemNeighbours.of,
        "user": neighbours.UserNeighbours,
        "factors": lambda base: factors.Sweeper(base).finished(),
        "implicit": implicit.Implicit.of,
        "content": lambda base: content.Content.of(base, catalogue),
    }
    method = base.settings.method
    if not base.ratings.rated and method not in ("implicit", "content", "popular"):
        raise OptionError(
            f"The method '{method}' needs ratings. Name their column with the option rating, or "
            "use 'implicit', 'content' or 'popular'."
        )
    if method == "content" and catalogue.attributes is None:
        raise OptionError(
            "The method 'content' needs the items' features, which this model lacks. Fit the "
            "recommender with that method, and give evaluate the others."
        )
    return makers.get(method, Engine)(base)


def estimates(engine: Engine, users: Ints, items: Ints) -> tuple[Floats, Ints]:
    """Each pair's estimate and its place in `FALLBACKS`. A position of -1 is unknown."""
    base = engine.base
    values, flags = np.empty(users.size), np.zeros(users.size, np.int8)
    order = np.argsort(users, kind="stable")
    people, firsts, rows = np.unique(users[order], return_index=True, return_inverse=True)
    firsts, step = np.append(firsts, users.size), engine.people_at_once

    def block(start: int) -> None:
        pairs = slice(firsts[start], firsts[min(start + step, people.size)])
        own, where = _people(base, people[start : start + step]), order[pairs]
        values[where], flags[where] = pair_estimates(engine, own, rows[pairs] - start, items[where])

    list(in_turn(block, range(0, people.size, step), 100_000 * (people.size > step)))
    return values, flags


def _people(base: Base, users: Ints) -> People:
    """`users` may have -1, for a person of whom nothing is known."""
    if users.min() >= 0:
        return base.people(users)
    known = base.ratings.matrix[users[users >= 0]]
    starts = known.indptr[np.append(0, np.cumsum(users >= 0))]
    return People(sparse.from_rows(known.data, known.indices, starts, known.shape[1]), users)


def pair_estimates(engine: Engine, people: People, rows: Ints, items: Ints) -> tuple[Floats, Ints]:
    """`rows` are positions among the people, in order."""
    base, places = engine.base, items.clip(0)
    values, backed = engine.estimates(people, rows, places)
    flags = NEW_USER * ~engine.knows(people)[rows] + NEW_ITEM * (
        (items < 0) | ~engine.known_items[places]
    )
    if base.ratings.rated:
        plain = base.levels(people.history)[rows] + np.where(items < 0, 0, base.item_biases[places])
    else:
        plain = np.where(items < 0, 0, engine.popularity[places].clip(0))
    plain_only = type(engine) is Engine
    values = np.where((flags > 0) | plain_only, plain, values)
    if base.ratings.rated or base.settings.method != "content":
        values = values.clip(base.low, base.high)
    return values, np.where(flags, flags, NO_NEIGHBOURS * ~np.asarray(backed))


@dataclass(frozen=True)
class Lists:
    """Each person's best items, padded with -1. Those who are not `known` get popular ones."""

    items: Ints
    scores: Floats
    known: Bools


def best_for(engine: Engine, people: People, n: int) -> Lists:
    from betahat.kernels.ratings.choosing import top

    scores, known, history = engine.scores(people), engine.knows(people), people.history
    scores[:, np.flatnonzero(~engine.known_items)] = -np.inf
    scores[~known] = engine.popularity
    scores[sparse.per_cell(history, np.arange(known.size)), history.indices] = -np.inf
    best, kept = np.full((known.size, n), -1, np.int64), np.full((known.size, n), -np.inf)
    # Scores tie if they agree to nine decimals, as all would if the ratings were tiny.
    unit = 10.0 ** np.floor(np.log10(spread)) if (spread := engine.base.spread) < 1e-3 else 1.0
    top(scores if unit == 1 else scores / unit, best, kept)
    return Lists(best, kept * unit, known)


def lists(engine: Engine, users: Ints, n: int) -> Lists:
    base = engine.base
    n, step = min(n, len(base.ratings.items)), min(base.at_once(), engine.people_at_once)
    if users.size * n > MOST_LISTED:
        raise OptionError(
            f"{n:,} items for each of {users.size:,} users are more than the limit of "
            f"{MOST_LISTED:,}. Ask for fewer."
        )
    blocks = [users[start : start + step] for start in range(0, users.size, step)]
    parts = [Lists(np.empty((0, n), np.int64), np.empty((0, n)), np.empty(0, bool))]
    parts += in_turn(
        lambda own: best_for(engine, _people(base, own), n), blocks, 100_000 * (len(blocks) > 1)
    )
    joined: list[Array] = [
        np.concatenate([vars(x)[name] for x in parts]) for name in vars(parts[0])
    ]
    return Lists(*joined)
