"""Who rated what: a sparse matrix with a row for each user, from a long or a wide table."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Bools, Csr, Floats, Ints
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.values import Finding
from betahat.data.columns import Block, Labels, as_dates, days, is_temporal, joined
from betahat.data.documents import column_named
from betahat.data.identifiers import named_as_identifier
from betahat.data.ids import Ids, coded, row_ids
from betahat.data.opening import open_source
from betahat.data.source import Source, require_rows
from betahat.formula.evaluation import numeric
from betahat.formula.frame import lost_rows
from betahat.formula.syntax import Name
from betahat.numeric import sparse

_USERS = re.compile(r"user|usu[aá]rio|client|customer|cliente|person|ng[uư][oờ]i|^$", re.I)
_RATINGS = re.compile(
    r"ratings?|stars|calificaci[oó]n|valoraci[oó]n|avaliação|nota|estrel+as", re.I
)


@dataclass(frozen=True, eq=False)
class Ratings:
    """A rating of 0 is a cell like any other. With no `rating` column, the cells are counts.

    `times` has one for each cell, if the column `time` was named.
    """

    users: Ids
    items: Ids
    matrix: Csr
    rating: str | None
    time: str | None = None
    times: Floats | None = None
    wide: bool = False

    def require_sound(self) -> None:
        if self.matrix.shape != (len(self.users), len(self.items)):
            raise ValueError("The ratings do not match the users and the items.")

    @property
    def rated(self) -> bool:
        return self.rating is not None

    @cached_property
    def rows(self) -> Ints:
        """The user of each cell."""
        return sparse.per_cell(self.matrix, np.arange(len(self.users), dtype=np.int32))

    @cached_property
    def item_counts(self) -> Ints:
        return sparse.column_sizes(self.matrix)

    @cached_property
    def user_counts(self) -> Ints:
        return sparse.row_sizes(self.matrix)

    @property
    def noise(self) -> float:
        """About the largest singular value that standard noise in these cells would have."""
        counts = self.user_counts, self.item_counts
        return sum(math.sqrt(self.matrix.nnz / np.count_nonzero(x)) for x in counts)

    def only(self, kept: Bools) -> "Ratings":
        """Some of the cells, with all the users and items."""
        cells, own = np.flatnonzero(kept), self.matrix
        matrix = sparse.from_rows(
            own.data[cells], own.indices[cells], cells.searchsorted(own.indptr), own.shape[1]
        )
        return replace(self, matrix=matrix, times=None if self.times is None else self.times[cells])

    def with_items(self, others: Ids) -> "Ratings":
        """The same ratings, with those of these items that are new after the others."""
        items, own = self.items + others[self.items.positions(others) < 0], self.matrix
        return replace(
            self,
            items=items,
            matrix=sparse.from_rows(own.data, own.indices, own.indptr, len(items)),
        )

    def with_users(self, others: Ids) -> "Ratings":
        users, own = self.users + others[self.users.positions(others) < 0], self.matrix
        starts = np.pad(own.indptr, (0, len(users) - len(self.users)), "edge")
        return replace(
            self, users=users, matrix=sparse.from_rows(own.data, own.indices, starts, own.shape[1])
        )

    @classmethod
    def none(cls, user: str, item: str) -> "Ratings":
        nothing = np.empty(0, np.int64)
        matrix = sparse.from_rows(np.empty(0), nothing, np.zeros(1, int), 0)
        return cls(Ids(user, nothing), Ids(item, nothing), matrix, None)


def numbers_in(source: Source, names: list[str]) -> Floats:
    """A row for each column, with NaN where a value is missing."""

    def on_block(block: Block) -> Floats:
        return np.array([numeric(Name(x).text, block.columns[x], block) for x in names], float)

    values = np.hstack([np.empty((len(names), 0)), *source.map(names, on_block)])
    for column, row in np.argwhere(np.abs(values) > 1e100)[:1]:
        raise DataError(
            f"Column '{names[column]}' has the value {values[column, row]} in row {row + 1}, which "
            "is too large. Fix the cell."
        )
    return values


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
    source: Source, user: Any, item: Any, rating: Any, time: Any, repeats: str
) -> tuple[Ratings, int, list[Finding]]:
    """The ratings, the rows that were left out, and what reading them showed."""
    require_rows(source)
    if item is None and rating is None and time is None:
        ratings, noticed = _wide(source, user)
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
    values = np.ones(users.size) if rating is None else numbers_in(source, [names["rating"]])[0]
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
    keys, values, times = _distinct(keys, values, times, "sum" if rating is None else repeats)
    starts = keys.searchsorted(np.arange(len(user_ids) + 1) * len(item_ids))
    matrix = sparse.from_rows(values, keys % len(item_ids), starts, len(item_ids))
    findings = [
        *source.origin.findings,
        *lost_rows(lost, given, "They lack a user, an item or a rating."),
        *_repeated(given - keys.size, names, repeats),
    ]
    if rating is None and (unused := [x for x in source.names if _RATINGS.fullmatch(x)]):
        message = (
            f"The column '{unused[0]}' is not used, so every row counts as a sign of interest."
        )
        findings.append(
            Finding("rating_unused", message, "To use it, give the option rating.", "note")
        )
    return (
        Ratings(user_ids, item_ids, matrix, names.get("rating"), names.get("time"), times),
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


def _repeated(count: int, names: dict[str, str], repeats: str) -> Iterator[Finding]:
    if count and "rating" in names:
        last = (
            f"The latest by {names['time']} counts." if "time" in names else "The last row counts."
        )
        rule = {"last": last, "mean": "Their mean counts.", "sum": "Their sum counts."}[repeats]
        yield Finding(
            "repeated_ratings",
            f"In {count:,} of the rows, a user rates an item again. {rule}",
            "The option repeats can be 'last', 'mean' or 'sum'.",
            "note",
        )


def _wide_users(source: Source, user: Any) -> tuple[Ids, str | None]:
    """The users of a table with a row for each, and their column if they have one."""
    first, index = source.names[0], None
    if source.library == "pandas" and source.in_memory:
        index = source.frame().index
        index = None if type(index).__name__ == "RangeIndex" and not index.name else index
    named = source.kinds()[first] != "numeric" or _USERS.search(first) or named_as_identifier(first)
    if index is not None and (
        user == index.name or not (user or source.kinds()[first] != "numeric")
    ):
        name = str(index.name or "user")
        return row_ids(open_source({name: index.tolist()}), name), None
    if user is None and not named:
        return Ids("user", np.arange(1, source.n_rows + 1)), None
    name = first if user is None else column_named(source, "user", user)
    if len(coded(source, name)[1]) < source.n_rows:
        raise OptionError(
            f"'{name}' does not have a different user in each row, as a table with a column for "
            "each item would. If each row is one rating, give the options user, item and rating, "
            f"among {quoted(source.names)}."
        )
    return replace(row_ids(source, name), name=name or "user"), name


def _wide(source: Source, user: Any) -> tuple[Ratings, list[Finding]]:
    users, column = _wide_users(source, user)
    names = [name for name in source.names if name != column]
    if not names or any(_RATINGS.fullmatch(name) for name in names):
        raise OptionError(
            "Name the columns with the options user, item and rating, among "
            f"{quoted(source.names)}."
        )
    values: Array = numbers_in(source, names).T
    given, findings = ~np.isnan(values), []
    if ticks := given.all() and np.isin(values, (0, 1)).all():
        given = values == 1
    elif given.all() and np.mean(values == 0) > 0.3 and values.min() == 0:
        raise DataError(
            f"The table has no blank cell, and {np.mean(values == 0):.0%} of its cells are 0, so 0 "
            "may mean no rating. Leave those cells blank; or if they are ratings, give a table "
            "with a row for each."
        )
    if not given.any():
        raise DataError("The table has no rating, so there is nothing to learn.")
    starts = np.append(0, given.sum(axis=1).cumsum())
    matrix = sparse.from_rows(values[given], np.nonzero(given)[1], starts, len(names))
    whole = all(re.fullmatch("0|[1-9][0-9]{0,17}", name) for name in names)
    items = Ids(
        "item" + "_" * (users.name == "item"), np.array(names, np.int64) if whole else tuple(names)
    )
    message = (
        f"The table is read as {len(users):,} users in rows and {len(names):,} items in columns."
    )
    remedy = "If each row is one rating, give the options user, item and rating."
    findings.append(Finding("wide_table", message, remedy, "note"))
    return Ratings(users, items, matrix, None if ticks else "rating", wide=True), findings
