"""A table that is not in memory, whose parts are read here or summarised on Dask's workers."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from betahat.core.arrays import Ints
from betahat.core.memory import require_memory
from betahat.core.progress import report_share
from betahat.data import workers
from betahat.data.columns import Block
from betahat.data.memory import MemorySource, adapter
from betahat.data.source import Source, T, Texts, cut, run

# A function that gives a part's frames from some inputs; those inputs; and the part's rows.
Remote: TypeAlias = tuple[Callable[..., Iterable[Any]], Sequence[Any], int]
_BYTES_A_CELL = 12


def _blocks(
    frames: Iterable[Any], start: int, located: dict[str, Any], convert: Callable[[Any], Any]
) -> Iterator[Block]:
    for frame in frames:
        if len(frame):
            yield from cut(
                Block(start, len(frame), {x: convert(frame[key]) for x, key in located.items()})
            )
        start += len(frame)


class Parted(Source):
    @abstractmethod
    def _frames(self, keys: list[Any]) -> Iterator[Any]:
        """These columns, some rows at a time. There is at least one column, and one frame."""

    def _remote(self, keys: list[Any]) -> list[Remote] | None:
        """The parts, if Dask is to read them."""
        return None

    def _converter(self) -> Callable[[Any], Any]:
        return adapter(self.library).column  # type: ignore[no-any-return]

    def _keys(self, located: dict[str, Any]) -> list[Any]:
        return [*dict.fromkeys(located.values())] or [self._original[self.names[0]]]

    def _tasks(
        self, columns: Sequence[str], finish: Callable[[Iterator[Block]], Any]
    ) -> list[Any] | None:
        located, convert = self._locate(columns), self._converter()
        if (parts := self._remote(self._keys(located))) is None:
            return None

        def job(read: Callable[..., Iterable[Any]], start: int) -> Callable[..., Any]:
            return lambda *inputs: finish(_blocks(read(*inputs), start, located, convert))

        starts = np.cumsum([0, *(size for *_, size in parts)]).tolist()
        return [
            workers.task(job(read, start), *inputs)
            for (read, inputs, size), start in zip(parts, starts, strict=False)
            if size
        ]

    def _here(self, columns: Sequence[str], work: Callable[[Block], T]) -> Iterator[T]:
        located = self._locate(columns)
        blocks = _blocks(self._frames(self._keys(located)), 0, located, self._converter())
        return run(work, blocks, self.n_rows, len(columns))

    def map(self, columns: Sequence[str], work: Callable[[Block], T]) -> Iterator[T]:
        self.expect(columns)
        work = self.origin.placing(work)
        if (tasks := self._tasks(columns, lambda blocks: [*map(work, blocks)])) is None:
            return self._here(columns, work)
        return (outcome for outcomes in workers.each_outcome(tasks) for outcome in outcomes)

    def fold(
        self, columns: Sequence[str], summarise: Callable[[Block], T], merge: Callable[[T, T], T]
    ) -> T:
        self.expect(columns)
        summarise = self.origin.placing(summarise)
        tasks = self._tasks(columns, lambda blocks: reduce(merge, map(summarise, blocks)))
        return (
            reduce(merge, self._here(columns, summarise))
            if tasks is None
            else workers.merged(tasks, merge)
        )

    def _whole_rows(self, names: Sequence[str]) -> Iterator[tuple[int, Any]]:
        self.expect(names)
        start = 0
        for frame in self._frames([self._original[name] for name in names]):
            report_share(start / max(self.n_rows, 1))
            yield start, frame
            start += len(frame)

    def batches(self) -> Iterator[Source]:
        self.expect(self.names)
        return (
            MemorySource(frame, self.library, self.origin.part(start, len(frame)))
            for start, frame in self._whole_rows(self.names)
        )

    def texts(self, name: str) -> Iterator[Texts]:
        for _, frame in self._whole_rows([name := self.resolve(name)]):
            yield from MemorySource(frame, self.library).texts(name) if len(frame) else ()

    def _require_room(self, rows: int, columns: int) -> None:
        require_memory(
            f"Holding {rows:,} rows of {columns:,} columns", _BYTES_A_CELL * rows * columns
        )

    def take(self, columns: Sequence[str], rows: Ints) -> Block:
        self._require_room(rows.size, len(columns))
        return super().take(columns, rows)

    def rows(self, rows: Ints) -> Any:
        self._require_room(rows.size, len(self.names))

        def chosen(start: int, frame: Any) -> Any:
            first, last = rows.searchsorted([start, start + len(frame)])
            return MemorySource(frame, self.library).rows(rows[first:last] - start)

        return adapter(self.library).stacked(
            [chosen(*part) for part in self._whole_rows(self.names)]
        )

    def frame(self) -> Any:
        self._require_room(self.estimated_rows, len(self.names))
        return adapter(self.library).stacked([frame for _, frame in self._whole_rows(self.names)])
