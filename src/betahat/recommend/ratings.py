"""Who rated what: a sparse matrix with a row for each user."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from betahat.core.arrays import Bools, Csr, Floats, Ints
from betahat.core.errors import DataError, quoted
from betahat.data.columns import Block, Column, Labels, level_text
from betahat.data.files.spelling import MISSING_NUMBER
from betahat.data.ids import Ids
from betahat.data.source import Source
from betahat.formula.values import MisuseError, TextError, numbers
from betahat.numeric import sparse

# How textbooks print a rating that is not known.
UNKNOWN = ("?", "-", "–", "—")
# A mark before three digits could part thousands.
_RATING = re.compile(r"[-+]?[0-9]+([.,]([0-9]{1,2}|[0-9]{4,}))?")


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
    duplicates: str = "last"

    def require_sound(self) -> None:
        if self.matrix.shape != (len(self.users), len(self.items)) or not len(self.items):
            raise ValueError("The ratings do not match the users and the items.")
        if self.times is not None and self.times.shape != (self.matrix.nnz,):
            raise ValueError("The times do not match the ratings.")

    @property
    def keys(self) -> tuple[str, str]:
        """The columns of users and of items."""
        return self.users.name, self.items.name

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


def _rating_in(text: str) -> float | None:
    """NaN for a mark of no rating, and None for a text that is neither that nor a plain number."""
    if (text := text.strip()) in (*UNKNOWN, *MISSING_NUMBER):
        return math.nan
    return float(text.replace(",", ".")) if _RATING.fullmatch(text) else None


def _unmarked(column: Column) -> Column:
    """The numbers in a column that a mark such as ? has made text."""
    if not isinstance(column, Labels) or column.logical:
        return column
    values = [_rating_in(x) if isinstance(x, str) else float(x) for x in column.levels]
    if (strays := column.spread([x is None for x in values], False)).any():
        raise TextError(column, level_text(column.levels[column.codes[strays.argmax()]]))
    return column.spread(np.array(values, float), np.nan)


def numbers_in(source: Source, names: list[str], *, marks: bool = False) -> Floats:
    """A row for each column, with NaN where a value is missing, or with `marks` is `UNKNOWN`."""

    def column_of(block: Block, name: str) -> Floats:
        try:
            return numbers(_unmarked(block.columns[name]) if marks else block.columns[name])
        except TextError as error:
            row = block.start + error.row + 1
            raise DataError(
                f"Column '{name}' has the text '{error.text}' in row {row}, where a number is "
                "needed. Write a number there, or leave the cell blank."
            ) from None
        except MisuseError:
            raise DataError(
                f"Column '{name}' must hold numbers. Convert it, or leave it out."
            ) from None

    def on_block(block: Block) -> Floats:
        return np.array([column_of(block, name) for name in names], float)

    values = np.hstack([np.empty((len(names), 0)), *source.map(names, on_block)])
    for column, row in np.argwhere(np.abs(values) > 1e100)[:1]:
        raise DataError(
            f"Column '{names[column]}' has the value {values[column, row]} in row {row + 1}, which "
            "is too large. Fix the cell."
        )
    if 0 < (size := np.fmax.reduce(np.abs(values), axis=None, initial=0)) < 1e-100:
        raise DataError(
            f"The values of {quoted(names)} are at most {size:.0e} in size, too small to compute "
            "with. Change their units."
        )
    return values
