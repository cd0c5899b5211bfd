"""Columns as the methods see them, whatever library they came from.

A column is `Labels`, or an array of numbers, dates or durations with NaN or NaT for missing.
"""

import datetime
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from betahat.core.arrays import Array, Floats, Ints
from betahat.core.errors import DataError
from betahat.core.options import as_number

Level: TypeAlias = str | int | float | bool
TRUTH_LEVELS = (False, True)
# Whole numbers this large are identifiers. With gaps they become levels, since floats merge them.
EXACT_INTEGERS = 2**53
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")
_DIRECT_RANGE = 1024


@dataclass(frozen=True)
class Labels:
    """A categorical column: positions in `levels`, with -1 for missing.

    Levels may be unused. `declared` says that their order is the user's. `first` is a level, or
    its position from 1, to put before the others; `ordered` asks for polynomial contrasts.
    """

    codes: Ints
    levels: tuple[Level, ...]
    declared: bool = False
    first: str | float | None = None
    ordered: bool = False

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.codes[rows], self.levels, self.declared, self.first, self.ordered)

    @property
    def logical(self) -> bool:
        return self.levels == TRUTH_LEVELS and isinstance(self.levels[0], bool)

    def counts(self) -> Ints:
        """How many rows have each level."""
        # Counting in a few bins waits on memory at every row, which comparing does not.
        if len(self.levels) <= 4:
            return np.array(
                [np.count_nonzero(self.codes == i) for i in range(len(self.levels))], int
            )
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), minlength=len(self.levels) + 1)[1:]

    def trimmed(self) -> "Labels":
        """The column without its unused levels, where those are many and not the user's."""
        if (
            self.declared
            or self.first is not None
            or len(self.levels) <= max(len(self.codes), 1000)
        ):
            return self
        return self.without_unused()

    def without_unused(self) -> "Labels":
        used, codes = np.unique(np.append(self.codes, -1), return_inverse=True)
        return replace(self, codes=codes[:-1] - 1, levels=tuple(self.levels[i] for i in used[1:]))

    def spread(self, per_level: Sequence[Any] | Array, missing: Any) -> Array:
        """A value for each row, from a value for each level."""
        return (
            np.append(per_level, missing).take(self.codes)
            if len(per_level)
            else np.full(len(self.codes), missing)
        )

    def positions(self, position_of: Mapping[str, int], unknown: int) -> Ints:
        """Each row's position among other levels, which are matched by their text."""
        return self.spread([position_of.get(level_text(x), unknown) for x in self.levels], -1)


Column: TypeAlias = Array | Labels


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a source. `start` counts from 0."""

    start: int
    size: int
    columns: Mapping[str, Column]


def composed(text: str) -> str:
    """One spelling for accented letters, which can be stored in two ways."""
    return unicodedata.normalize("NFC", text)


def level_text(level: Level) -> str:
    """How a level is written. Two levels are the same if this is."""
    if isinstance(level, str):
        return level
    if isinstance(level, bool):
        return "TRUE" if level else "FALSE"
    if level % 1 == 0 and abs(level) < 2**64:
        return str(int(level))
    return f"{as_number(level) if isinstance(level, int) else level:.15g}"


def _alphabetical(level: Level) -> tuple[bool, float, str, str, str]:
    if not isinstance(level, str):
        return False, level, "", "", ""
    accented = unicodedata.normalize("NFD", level).casefold()
    plain = "".join(c for c in accented if not unicodedata.combining(c)).replace("đ", "d")
    return True, 0, plain, accented, level.swapcase()


def sorted_levels(levels: Iterable[Level]) -> tuple[Level, ...]:
    """Levels in an order that no locale changes: by letter, then by accent, then by case."""
    return tuple(sorted(levels, key=_alphabetical))


def truth(values: Array, missing: Array | None = None) -> Labels:
    """True and false as a column."""
    codes = values.astype(np.int8)
    if missing is not None:
        codes[missing] = -1
    return Labels(codes, TRUTH_LEVELS, declared=True)


def as_labels(column: Column) -> Labels:
    """A column's distinct values as levels."""
    if isinstance(column, Labels):
        return column
    if column.dtype.kind == "m":
        column = days(column)
    if column.size and column.dtype.kind != "M":
        low, high = column.min().item(), column.max().item()
        # Small whole numbers, the usual codes for categories, need no sorting.
        if high - low < _DIRECT_RANGE and abs(low) < 2**52:
            codes = column.astype(np.intp)
            if column.dtype.kind != "f" or (codes == column).all():
                return Labels(codes - int(low), tuple(range(int(low), int(high) + 1)))
    values, codes = np.unique(column, return_inverse=True)
    if values.size and np.isnan(values[-1]):
        values = values[:-1]
        codes[codes == values.size] = -1
    if column.dtype.kind == "M":
        return Labels(codes, tuple(np.datetime_as_string(values.astype("M8[us]"), "auto").tolist()))
    # The shortest decimal of a 32-bit float is the number that the user wrote.
    exact = values.astype(str).astype(float) if values.dtype == np.float32 else values
    return Labels(codes, tuple(exact.tolist()))


def as_dates(texts: Sequence[Level]) -> Array | None:
    """The texts as dates, if they all are in the form 2025-04-03, with or without a time."""
    if not all(isinstance(text, str) and _ISO_DATE.fullmatch(text) for text in texts):
        return None
    try:
        return np.array(texts, "datetime64[us]")
    except ValueError:
        return None


def joined(parts: Sequence[Column]) -> Column:
    """Parts of a column end to end. Each may have its own list of levels."""
    if dated := [part for part in parts if is_temporal(part)]:
        # A part with no values can arrive with another type.
        blank = np.array(["NaT"], np.asarray(dated[0]).dtype)
        parts = [x if is_temporal(x) else blank.repeat(len(as_labels(x).codes)) for x in parts]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate([np.asarray(part) for part in parts])
    labels = [as_labels(part) for part in parts]
    if all(part.levels == labels[0].levels for part in labels):
        return replace(labels[0], codes=np.concatenate([part.codes for part in labels]))
    levels = {level_text(level): level for part in labels for level in part.levels}
    position = {text: i for i, text in enumerate(levels)}
    codes = np.concatenate([part.positions(position, -1) for part in labels])
    return Labels(codes, tuple(levels.values()))


def is_temporal(column: object) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "Mm"


def days(moments: Array) -> Floats:
    """Durations as a number of days, and dates as days since 1970."""
    spans = moments - np.datetime64(0, "D") if moments.dtype.kind == "M" else moments
    return np.asarray(spans / np.timedelta64(1, "D"))


def lookalikes(texts: Iterable[str]) -> tuple[str, str] | None:
    """The first two texts that differ only in letter case or surrounding spaces."""
    seen: dict[str, str] = {}
    pairs = ((seen.setdefault(text.strip().casefold(), text), text) for text in texts)
    return next((pair for pair in pairs if pair[0] != pair[1]), None)


def from_distinct(name: str, codes: Ints, values: Sequence[Any], *, declared: bool) -> Column:
    """A column from its distinct Python values and each row's position among them.

    Numbers stay categories only if they were `declared` as such.
    """
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    raw = Labels(codes, tuple(values), declared)
    if values and not declared:
        if all(isinstance(value, bool) for value in values):
            return Labels(raw.spread(np.array(values, np.int8), -1), TRUTH_LEVELS, declared=True)
        if all(isinstance(value, Real | Decimal) for value in values):
            return raw.spread([float(value) for value in values], np.nan)
        if all(isinstance(value, datetime.date) for value in values):
            return raw.spread(np.array(values, "datetime64[us]"), np.datetime64("NaT", "us"))
    if any(isinstance(value, list | tuple | dict | set | complex) for value in values):
        raise unusable(name, "nested or complex")
    levels = [x if isinstance(x, int | float) else composed(str(x)) for x in values]
    return replace(raw, levels=tuple(levels))


def unusable(name: str, kind: object) -> DataError:
    """The error for a column that is neither numbers nor categories."""
    return DataError(
        f"Column '{name}' holds {kind} values, which cannot be analysed. "
        "Convert it to numbers or text, or leave it out."
    )
