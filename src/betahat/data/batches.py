"""Parquet files and polars LazyFrames as a source that is read again at each pass."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import polars as pl

from betahat.core.errors import DataError
from betahat.core.values import Columns
from betahat.data import polars_frames
from betahat.data.columns import Block
from betahat.data.memory import MemorySource
from betahat.data.source import LARGEST_BLOCK, Origin, Source, T, Texts, run

# A table of up to this many cells (200 MB of numbers) is read once and kept.
CELLS_KEPT = 25_000_000


@contextmanager
def _reading(origin: Origin) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise DataError(f"Cannot read '{origin.path or 'the LazyFrame'}': {reason}") from error


class BatchSource(Source):
    library = "polars"

    def __init__(self, query: pl.LazyFrame, origin: Origin) -> None:
        self._query, self._paths = query.clone(), origin.files
        with _reading(origin):
            self._stamps = self._stamp()
            super().__init__(query.collect_schema().names(), origin)

    def _stamp(self) -> list[tuple[int, int]]:
        return [(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, self._paths)]

    def _require_unchanged(self, n_rows: int) -> None:
        if self._stamp() != self._stamps or n_rows != self.n_rows:
            raise DataError(
                f"The data in '{self.origin.path or 'the LazyFrame'}' has changed since it was "
                "first read. Fit the model again."
            )

    @cached_property
    def n_rows(self) -> int:
        with _reading(self.origin):
            return int(self._query.select(pl.len()).collect().item())

    def frame(self) -> pl.DataFrame:
        with _reading(self.origin):
            self._require_unchanged(self.n_rows)
            return self._query.collect()

    def types(self) -> Sequence[object]:
        return self._query.collect_schema().dtypes()

    def with_columns(self, columns: Columns) -> Source:
        return MemorySource(self.frame(), "polars", self.origin).with_columns(columns)

    def _batches(self, keys: Iterable[str]) -> Iterator[tuple[int, pl.DataFrame]]:
        # By position, since polars takes some names for patterns.
        positions = [list(self._original.values()).index(name) for name in keys]
        query = self._query.select(pl.nth(sorted(set(positions)) or [0]))
        start = 0
        with _reading(self.origin):
            self._require_unchanged(self.n_rows)
            for batch in query.collect_batches(chunk_size=LARGEST_BLOCK):
                if batch.height:
                    yield start, batch
                    start += batch.height
            self._require_unchanged(start)

    def _blocks(self, located: dict[str, str]) -> Iterator[Block]:
        for start, batch in self._batches(located.values()):
            columns = {name: polars_frames.column(batch[key]) for name, key in located.items()}
            yield Block(start, batch.height, columns)

    def texts(self, name: str) -> Iterator[Texts]:
        for _, batch in self._batches([self._original[self.resolve(name)]]):
            yield from MemorySource(batch, "polars").texts(name)

    def map(self, columns: Sequence[str], work: Callable[[Block], T]) -> Iterator[T]:
        return run(work, self._blocks(self._locate(columns)), self.n_rows, len(columns))


def open_query(query: pl.LazyFrame, origin: Origin) -> Source:
    """Keep a small table in memory, and read a large one in batches."""
    source = BatchSource(query, origin)
    if source.n_rows * len(source.names) > CELLS_KEPT:
        return source
    return MemorySource(source.frame(), "polars", origin)
