"""Some rows of a source, as a source: one side of a split, or a resample."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.core.arrays import Ints
from betahat.data.columns import Block, Column
from betahat.data.source import Source, T, Texts, cut, run


class Subset(Source):
    """`rows` are positions that never decrease. The columns that are used are held in memory."""

    in_memory = resampled = True

    def __init__(self, parent: Source, rows: Ints) -> None:
        self.library, self._parent, self._rows = parent.library, parent, rows
        self._held: dict[str, Column] = {}
        super().__init__(parent.names, replace(parent.origin, findings=()))

    @property
    def n_rows(self) -> int:
        return int(self._rows.size)

    def types(self) -> Sequence[object]:
        return self._parent.types()

    def texts(self, name: str) -> Iterator[Texts]:
        start = 0
        for texts in self._parent.texts(name):
            first, last = np.searchsorted(self._rows, [start, start + len(texts)])
            yield [texts[row] for row in (self._rows[first:last] - start).tolist()]
            start += len(texts)

    def frame(self) -> Any:
        return self._parent.rows(self._rows)

    def map(self, columns: Sequence[str], work: Callable[[Block], T]) -> Iterator[T]:
        if new := [name for name in columns if name not in self._held]:
            self._held.update(self._parent.take(new, self._rows).columns)
        whole = Block(0, self.n_rows, {name: self._held[name] for name in columns})
        return run(work, cut(whole), self.n_rows, len(columns))


class Held(Source):
    """Columns that were computed from a source, as a source of their own."""

    in_memory = True

    def __init__(self, block: Block, parent: Source | None = None) -> None:
        self._block, self.library = block, parent.library if parent else "polars"
        super().__init__(
            list(block.columns), replace(parent.origin, problems={}) if parent else None
        )

    @property
    def n_rows(self) -> int:
        return self._block.size

    def types(self) -> Sequence[object]:
        return [None] * len(self.names)

    def frame(self) -> Any:
        raise TypeError("These columns are not a table of the user's.")

    def map(self, columns: Sequence[str], work: Callable[[Block], T]) -> Iterator[T]:
        whole = replace(self._block, columns={name: self._block.columns[name] for name in columns})
        return run(work, cut(whole), self.n_rows, len(columns))
