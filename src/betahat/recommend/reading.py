"""Ratings from a table with a row for each."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.values import Finding
from betahat.data.columns import Labels, as_dates, days, is_temporal, joined
from betahat.data.documents import column_named
from betahat.data.ids import coded
from betahat.data.source import Source, require_rows
from betahat.formula.findings import lost_rows
from betahat.numeric import sparse
from betahat.recommend.ratings import Ratings, numbers_in
from betahat.recommend.wide import RATING_NAMES, read_wide


def _times(source: Source, name: str) -> Floats:
    column = joined(list(source.map([name], lambda block: block.columns[name])))
    if isinstance(column, Labels) and (dates := as_dates(column.levels)) is not None:
        column = column.spread(dates, np.datetime64("NaT", "us"))
    times = days(np.asarray(column)) if is_temporal(column) else numbers_in(source, [name])[0]
    for row in np.flatnonzero(np.isnan(times))[:1]:
        raise DataError(
            f"The time '{name}' is missing in row {row + 1}. Fill it in, or drop the row."
        )
    return times


def read_ratings(
    source: Source, user: Any, item: Any, rating: Any, time: Any, duplicates: str
) -> tuple[Ratings, int, list[Finding]]:
    """The ratings, the rows that were left out, and what reading them showed."""
    require_rows(source)
    if item is None and rating is None and time is None:
        ratings, noticed = read_wide(source, user)
        return ratings, 0, [*source.origin.findings, *noticed]
    if user is None or item is None:
        raise OptionError(
            f"Name the columns with the options user and item, among {quoted(source.names)}."
        )
    roles = {"user": user, "item": item, "rating": rating, "time": time}
    names = {role: column_named(source, role, x) for role, x in roles.items() if x is not None}
    if len(set(names.values())) < len(names):
        raise OptionError(f"The options {', '.join(names)} must name different columns.")
    (users, user_ids), (items, item_ids) = (
        coded(source, names["user"]),
        coded(source, names["item"]),
    )
    values: Floats = np.ones(users.size)
    if rating is not None:
        [values] = numbers_in(source, [names["rating"]], marks=True)
    times = None if time is None else _times(source, names["time"])
    complete = (users >= 0) & (items >= 0) & ~np.isnan(values)
    if not complete.any():
        raise DataError(
            f"No row has all of {quoted(names.values())}, so there is nothing to learn."
        )
    keys: Ints = users.astype(np.int64) * len(item_ids) + items
    if lost := complete.size - int(np.count_nonzero(complete)):
        keys, values, times = (
            keys[complete],
            values[complete],
            None if times is None else times[complete],
        )
    given = keys.size
    keys, values, times = _distinct(keys, values, times, "sum" if rating is None else duplicates)
    starts = keys.searchsorted(np.arange(len(user_ids) + 1) * len(item_ids))
    matrix = sparse.from_rows(values, keys % len(item_ids), starts, len(item_ids))
    findings = [
        *source.origin.findings,
        *lost_rows(lost, given, "They lack a user, an item or a rating."),
        *_repeated(given - keys.size, names, duplicates),
    ]
    if rating is None and (unused := [x for x in source.names if RATING_NAMES.fullmatch(x)]):
        message = (
            f"The column '{unused[0]}' is not used, so every row counts as a sign of interest."
        )
        findings.append(
            Finding("rating_unused", message, "To use it, give the option rating.", "note")
        )
    return (
        Ratings(
            user_ids,
            item_ids,
            matrix,
            names.get("rating"),
            names.get("time"),
            times,
            duplicates=duplicates,
        ),
        lost,
        findings,
    )


def _distinct(
    keys: Ints, values: Floats, times: Floats | None, rule: str
) -> tuple[Ints, Floats, Floats | None]:
    """One cell for each pair, in order."""
    if (keys[1:] > keys[:-1]).all():
        return keys, values, times
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    lasts = np.flatnonzero(np.append(keys[1:] != keys[:-1], True))
    if lasts.size < keys.size and times is not None:
        order = order[np.lexsort((times[order], keys))]
    own, sizes = values[order[lasts]], np.diff(lasts, prepend=-1)
    if rule != "last" and lasts.size < keys.size:
        own = np.add.reduceat(values[order], lasts - sizes + 1) / (sizes if rule == "mean" else 1)
    return keys[lasts], own, None if times is None else times[order[lasts]]


def _repeated(count: int, names: dict[str, str], duplicates: str) -> Iterator[Finding]:
    if count and "rating" in names:
        last = (
            f"The latest by {names['time']} counts." if "time" in names else "The last row counts."
        )
        rule = {"last": last, "mean": "Their mean counts.", "sum": "Their sum counts."}[duplicates]
        yield Finding(
            "repeated_ratings",
            f"In {count:,} of the rows, a user rates an item again. {rule}",
            "The option duplicates can be 'last', 'mean' or 'sum'.",
            "note",
        )
