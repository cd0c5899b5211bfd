"""Held-out ratings: a share of a recommender's own, or another table's."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Bools, Floats, Ints
from betahat.core.errors import DataError, OptionError
from betahat.core.values import Finding
from betahat.data.source import Source
from betahat.recommend.ratings import Ratings
from betahat.recommend.reading import read_ratings


@dataclass(frozen=True)
class Held:
    """Ratings in order of their users. A new user or item comes after the known ones."""

    users: Ints
    items: Ints
    values: Floats
    findings: tuple[Finding, ...] = ()


def _chosen(ratings: Ratings, share: float, split: str, seed: int) -> Bools:
    n, rng = ratings.matrix.nnz, np.random.default_rng(seed)
    if split == "time":
        if ratings.times is None:
            raise OptionError("A split by time needs the times. Give recommender the option time.")
        # Ratings made at one moment stay together, so that none is tested on its own time.
        return np.asarray(ratings.times > np.quantile(ratings.times, 1 - share, method="lower"))
    if split == "random":
        return np.asarray(rng.permutation(n) < round(share * n))
    order, sizes = np.argsort(ratings.rows + rng.random(n) / 2), ratings.user_counts
    # Rounding at random keeps the share right among users with few ratings. Each keeps one.
    quotas = np.minimum(np.floor(share * sizes + rng.random(sizes.size)), sizes - 1)
    held = np.empty(n, bool)
    held[order] = np.arange(n) < (ratings.matrix.indptr[:-1] + quotas)[ratings.rows]
    return held


def split_off(ratings: Ratings, share: float, split: str, seed: int) -> tuple[Ratings, Held]:
    held = _chosen(ratings, share, split, seed)
    if held.all() or not held.any():
        raise OptionError(
            f"A split by {split} with test={share} leaves one side of the {held.size:,} ratings "
            "empty. Change the share, or split in another way."
        )
    own = ratings.rows[held], ratings.matrix.indices[held], ratings.matrix.data[held]
    return ratings.only(~held), Held(*own)


def other_ratings(ratings: Ratings, table: Source) -> Held:
    """A test table's ratings, without the pairs that the recommender has seen."""
    user, item = ratings.users.name, ratings.items.name
    if ratings.wide and item not in table:
        own = user if user in table else None
        test, _, findings = read_ratings(table, own, None, None, None, ratings.duplicates)
    else:
        time = ratings.time if ratings.time and ratings.time in table else None
        test, _, findings = read_ratings(
            table, user, item, ratings.rating, time, ratings.duplicates
        )
    users, items = (
        np.where((at := known.positions(ids)) < 0, len(known) + np.arange(at.size), at)[cells]
        for known, ids, cells in (
            (ratings.users, test.users, test.rows),
            (ratings.items, test.items, test.matrix.indices),
        )
    )
    width = len(ratings.items) + len(test.items)
    seen = np.isin(
        users * width + items, ratings.rows.astype(np.int64) * width + ratings.matrix.indices
    )
    if seen.all():
        raise DataError(
            "The recommender was fitted to every one of these pairs, so they cannot test it. Give "
            "other ratings, or call evaluate with no table to hold some out."
        )
    kept = np.flatnonzero(~seen)
    kept = kept[np.argsort(users[kept], kind="stable")]
    noticed = (
        *(x for x in findings if x.code not in ("wide_table", "rating_unused")),
        *_overlap(seen),
    )
    return Held(users[kept], items[kept], test.matrix.data[kept], noticed)


def _overlap(seen: Bools) -> Iterator[Finding]:
    if count := int(np.count_nonzero(seen)):
        yield Finding(
            "training_rows",
            f"The recommender was fitted to {count:,} of the {seen.size:,} test pairs, so those "
            "are left out.",
            "It would never recommend them, and its estimates of them would flatter it.",
        )
