"""A table's cells before they have types, and where in the file each one came from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from betahat.core.values import Finding

# Most columns that do not fit a pattern show it at once, so this many cells are tried first.
_PROBE = 200


@dataclass(frozen=True)
class Origin:
    """The file or sheet as messages name it, and its row number for each row of the table."""

    label: str
    rows: Sequence[int]

    def cell(self, column: pl.Series, index: int) -> str:
        """The opening of a message about one cell."""
        return (
            f"Column '{column.name}' of {self.label} has {column[index]!r} "
            f"in row {self.rows[index]}"
        )


@dataclass(frozen=True)
class Cells:
    """The rows under a header, as named columns.

    A column is String unless it was read straight into numbers. `separator` is None for a sheet.
    The `guessed` columns were read as decimals from cells such as 1.234, which prove nothing.
    """

    columns: Sequence[pl.Series]
    origin: Origin
    separator: str | None
    findings: Sequence[Finding]
    guessed: Collection[str] = ()


@dataclass(frozen=True)
class Problem:
    """Why a column cannot be typed without guessing."""

    message: str


def all_match(texts: pl.Series, pattern: str) -> bool:
    """Whether the pattern spans every text that is not null."""
    whole = f"^(?:{pattern})$"
    if len(texts) > 10 * _PROBE and not texts.head(_PROBE).str.contains(whole).all():
        return False
    return bool(texts.str.contains(whole).all())


def any_match(texts: pl.Series, pattern: str) -> bool:
    """Whether the pattern is found in some text."""
    return bool(texts.str.contains(pattern).any())


def first(marks: pl.Series) -> int:
    """The position of the first True."""
    return int(marks.arg_true()[0])


def without(texts: pl.Series, missing: Sequence[str]) -> pl.Series:
    """The texts, with null in place of these."""
    marks = texts.is_in(missing)
    return texts.set(marks, None) if marks.any() else texts
