"""The user's own names for documents, users and items. They match by their text, so 4 is "4"."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Ints
from betahat.core.errors import DataError, OptionError, quoted, suggestion
from betahat.data.columns import EXACT_INTEGERS, Labels, as_labels, composed, joined, level_text
from betahat.data.source import Source

_DIRECT_SPAN = 1 << 16


def id_text(value: object) -> str:
    """How an id that the user typed is written."""
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float):
        raise OptionError(f"An id must be a number or a text, but this is {value!r:.60}.")
    return composed(level_text(value))


def several(value: Any) -> list[Any]:
    """One id or many, as a list."""
    if hasattr(value, "columns"):
        raise OptionError("A list is needed here, and this is a table. Give one of its columns.")
    value = value.tolist() if isinstance(value, np.ndarray) else value
    many = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return list(value) if many else [value]


def beside(name: str, ids: Array, columns: dict[str, Any]) -> dict[str, Any]:
    """The user's ids, and then our columns. A name that the ids have taken gets a dot in front."""
    return {name: ids} | {"." * (x == name) + x: values for x, values in columns.items()}


@dataclass(frozen=True, eq=False)
class Ids:
    """Distinct ids, as whole numbers or else as texts, from the column called `name`."""

    name: str
    values: Ints | tuple[str, ...]

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def array(self) -> Array:
        return np.array(self.values, object) if isinstance(self.values, tuple) else self.values

    @cached_property
    def texts(self) -> tuple[str, ...]:
        values = self.values
        return values if isinstance(values, tuple) else tuple(map(str, values.tolist()))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self.texts, range(len(self)), strict=True))

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.array, kind="stable")

    def position(self, value: object) -> int:
        """Where one id is, or -1."""
        return self._positions.get(id_text(value), -1)

    def place_of(self, value: object) -> int:
        """Where one id is, which must be among them."""
        if (place := self.position(value)) < 0:
            hint = suggestion(id_text(value), self.texts[:5_000]) * isinstance(self.values, tuple)
            raise OptionError(
                f"There is no id {value!r:.60} in '{self.name}'.{hint} Its ids begin with "
                f"{quoted(self[:3].texts) or 'nothing'}."
            )
        return place

    def positions(self, others: "Ids") -> Ints:
        """Where each of some other ids is, or -1."""
        if isinstance(self.values, tuple) or isinstance(others.values, tuple) or not len(self):
            return np.array([self._positions.get(text, -1) for text in others.texts], np.intp)
        order = self._order
        at = order[np.minimum(self.values.searchsorted(others.values, sorter=order), len(self) - 1)]
        return np.where(self.values[at] == others.values, at, -1)

    def __getitem__(self, positions: Any) -> "Ids":
        values = self.array[positions]
        return Ids(self.name, tuple(values) if values.dtype == object else values)

    def beside(self, places: Any, columns: dict[str, Any]) -> dict[str, Any]:
        """The ids at these places, and then our columns."""
        return beside(self.name, self.array[places], columns)

    def __add__(self, others: "Ids") -> "Ids":
        if isinstance(self.values, tuple) or isinstance(others.values, tuple):
            return Ids(self.name, self.texts + others.texts)
        return Ids(self.name, np.concatenate([self.values, others.values]))


def coded(source: Source, name: str) -> tuple[Ints, Ids]:
    """Each row's position among the column's ids, or -1 if it has none. The ids are sorted."""
    parts = list(source.map([name], lambda block: block.columns[name]))
    column = joined(parts) if parts else np.empty(0, int)
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu" and column.size:
        low, high = int(column.min()), int(column.max())
        if high - low < max(_DIRECT_SPAN, 4 * column.size) and high < 2**63:
            offsets = np.subtract(column, low, dtype=np.int64)
            present = np.zeros(high - low + 1, bool)
            present[offsets] = True
            ranks = np.cumsum(present, dtype=np.int32) - 1
            return ranks[offsets], Ids(name, np.flatnonzero(present) + low)
    return _of_labels(as_labels(column), name)


def _of_labels(labels: Labels, name: str) -> tuple[Ints, Ids]:
    used = np.flatnonzero(labels.counts())
    levels: list[Any] = [labels.levels[i] for i in used.tolist()]
    if any(isinstance(x, float) and abs(x) >= EXACT_INTEGERS for x in levels):
        raise DataError(
            f"The ids in '{name}' are decimal numbers too large to be exact, so different ones "
            "may have become equal. Read the column as text."
        )
    if all(not isinstance(x, str | bool) and x % 1 == 0 and abs(x) < 2**63 for x in levels):
        numbers, places = np.unique(np.array(levels, np.int64), return_inverse=True)
        ids = Ids(name, numbers)
    else:
        texts = list(map(level_text, levels))
        ids = Ids(name, tuple(sorted(set(texts))))
        places = np.array([ids._positions[text] for text in texts], np.intp)
    codes = np.full(len(labels.levels), -1, np.int32)
    codes[used] = places
    return labels.spread(codes, np.int32(-1)), ids


def row_ids(source: Source, name: str) -> Ids:
    """The ids of a table's rows, each of which must have its own."""
    if "str" in str(source.types()[source.names.index(name)]).lower():
        texts = [text and composed(text) for text in chain.from_iterable(source.texts(name))]
        if None not in (distinct := set(texts)) and len(distinct) == len(texts):
            return Ids(name, tuple(map(str, texts)))
    codes, ids = coded(source, name)
    for row in np.flatnonzero(codes < 0)[:1]:
        raise DataError(f"The id '{name}' is missing in row {row + 1}. Give every row an id.")
    if len(ids) < codes.size:
        repeated = int(np.bincount(codes).argmax())
        first, second = np.flatnonzero(codes == repeated)[:2] + 1
        raise DataError(
            f"Rows {first} and {second} both have '{ids.texts[repeated]}' in '{name}'. Give each "
            "row an id of its own."
        )
    return ids[codes]
