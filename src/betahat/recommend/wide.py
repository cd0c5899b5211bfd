"""Ratings from a table with a row for each user and a column for each item."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Bools, Floats
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.numbers import percent
from betahat.core.values import Finding
from betahat.data.documents import column_named
from betahat.data.files.spelling import is_word
from betahat.data.identifiers import named_as_identifier
from betahat.data.ids import Ids, coded, row_ids
from betahat.data.opening import open_source
from betahat.data.source import Source
from betahat.numeric import sparse
from betahat.recommend.ratings import UNKNOWN, Ratings, numbers_in

RATING_NAMES = re.compile(
    "ratings?|stars|score|(califica|valora|puntua)ci[oó]n|avalia[cç][aã]o|nota|estrel+as|"
    "điểm|đánh giá",
    re.I,
)
_USERS = re.compile(
    r"(user|usu[aá]rio|cliente?|customer|persona?|pessoa|ng[uư][oờ]i d[uù]ng|)s?[\W_]?(id)?", re.I
)
_AS_LONG = "If each row is one rating, give the options user, item and rating"
# So many counts in a row are no coincidence, and so few columns may be those of a long table.
_FEWEST_COUNTED, _LONG_WIDTH = 5, 4


def read_wide(source: Source, user: Any) -> tuple[Ratings, list[Finding]]:
    named, column = _users(source, user)
    users = named or Ids("user", np.arange(1, source.n_rows + 1))
    names = [name for name in source.names if name != column]
    if not names or any(RATING_NAMES.fullmatch(name) for name in names):
        raise _unnamed(source)
    values: Array = numbers_in(source, names, marks=True).T
    given, findings = ~np.isnan(values), list[Finding]()
    if not given.any():
        raise DataError("The table has no rating, so there is nothing to learn.")
    if ticks := (values[given] == 1).all() or (np.isin(values, (0, 1)).all() and values.any()):
        given = values == 1
    elif given.all():
        if named is None and len(names) <= _LONG_WIDTH < len(users):
            raise _unnamed(source, " If each column is an item, add a first column of users.")
        findings += _zeros(values)
    for name in (names[i] for i in np.flatnonzero(_off_scale(values))[:1]):
        raise DataError(
            f"The numbers in '{name}' are far above those of the other columns, so they are not "
            f"an item's ratings. Name it with the option user, or remove it. {_AS_LONG}."
        )
    starts = np.append(0, given.sum(axis=1).cumsum())
    matrix = sparse.from_rows(values[given], np.nonzero(given)[1], starts, len(names))
    whole = all(re.fullmatch("0|[1-9][0-9]{0,17}", name) for name in names)
    items = Ids(
        "item" + "_" * (users.name == "item"), np.array(names, np.int64) if whole else tuple(names)
    )
    message = (
        f"The table is read as {len(users):,} users in rows and {len(names):,} items in columns."
    )
    findings.append(Finding("wide_table", message, f"{_AS_LONG}.", "note"))
    return Ratings(users, items, matrix, None if ticks else "rating", wide=True), findings


def _unnamed(source: Source, more: str = "") -> OptionError:
    return OptionError(
        f"Name the columns with the options user, item and rating, among {quoted(source.names)}."
        + more
    )


def _off_scale(values: Floats) -> Bools:
    """Which columns are full, and mostly far above the others and their likely scale."""
    tops = np.fmax.reduce(np.abs(values), axis=0, initial=0)
    others = np.sort(np.append(tops, 0))[-2]
    bound = max(2 * others, 10 if others <= 10 else 100) if others else np.inf
    return np.asarray(np.median(values, axis=0) > bound)


def _zeros(values: Floats) -> Iterator[Finding]:
    """Of a table with no blanks."""
    if values.min() != 0:
        return
    share = float(np.mean(values == 0))
    message = (
        f"The table has no blank cell, and {percent(share)} of its cells are 0, so 0 may mean no "
        "rating."
    )
    if share > 0.3:
        raise DataError(
            f"{message} Leave those cells blank; or if they are ratings, give a table with a row "
            "for each."
        )
    yield Finding("zeros_as_ratings", message, "They count as ratings. If not, leave them blank.")


def _first_has_users(source: Source, guessing: bool) -> bool:
    """Whether the first column has text, or is named as ids, or if `guessing` looks like them."""
    first = source.names[0]
    if source.kinds()[first] != "numeric":
        texts = {x.strip() for x in chain.from_iterable(source.texts(first)) if x is not None}
        marked = not texts.isdisjoint(UNKNOWN) and not any(map(is_word, texts - {*UNKNOWN}))
        return bool(texts) and not marked
    own = numbers_in(source, [first])[0]
    if (own % 1 != 0).any():
        return False
    if _USERS.fullmatch(first) or named_as_identifier(first):
        return True
    if not guessing or np.unique(own).size < own.size:
        return False
    counted = own.size >= _FEWEST_COUNTED and (np.diff(own) == 1).all()
    return bool(counted or _off_scale(numbers_in(source, list(source.names), marks=True).T)[0])


def _users(source: Source, user: Any) -> tuple[Ids | None, str | None]:
    """The users if the table names them, and their column if they have one."""
    index = source.frame().index if source.library == "pandas" and source.in_memory else None
    # An index of plain numbers is only what filtering or stacking left behind.
    labelled = index is not None and (index.name is not None or index.dtype.kind not in "iu")
    if index is not None and user is not None and user == index.name:
        name = None
    elif user is not None:
        name = column_named(source, "user", user)
    else:
        name = source.names[0] if _first_has_users(source, not labelled) else None
    if name is None:
        if index is None or (type(index).__name__ == "RangeIndex" and not labelled):
            return None, None
        own = str(index.name or "user")
        return row_ids(open_source({own: index.tolist()}), own), None
    if len(coded(source, name)[1]) < source.n_rows:
        raise OptionError(
            f"'{name}' does not have a different user in each row, as a table with a column for "
            f"each item would. {_AS_LONG}, among {quoted(source.names)}."
        )
    return replace(row_ids(source, name), name=name or "user"), name
