"""Parquet files and polars LazyFrames as a source that is read again at each pass."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from betahat.core.errors import DataError
from betahat.core.values import Columns
from betahat.data import workers
from betahat.data.columns import Block
from betahat.data.memory import MemorySource
from betahat.data.parted import Parted, Remote
from betahat.data.source import LARGEST_BLOCK, Origin, Source, T
from betahat.data.spool import Slot, Spool

# A table of up to this many cells (200 MB of numbers) is read once and kept.
CELLS_KEPT = 25_000_000
_CELLS_A_SLICE, _TASKS_A_THREAD = 10_000_000, 4
_UNORDERED = re.compile(
    r"\b(?:AGGREGATE|JOIN|UNIQUE|SORT)\b|\.(?:unique|shuffle|sample|value_counts)"
)

# A file's query, and the first and the end of some of its rows.
Stretch: TypeAlias = tuple[pl.LazyFrame, int, int]


@contextmanager
def _reading(path: str | None) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise DataError(f"Cannot read '{path or 'the LazyFrame'}': {reason}") from error


class Filed(Parted):
    """A polars table whose files must stay as they were."""

    library = "polars"

    def __init__(self, names: Sequence[str], origin: Origin) -> None:
        super().__init__(names, origin)
        self._stamps = self._stamp()

    def _stamp(self) -> list[tuple[int, int]]:
        with _reading(self.origin.path):
            return [(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, self.origin.files)]

    def _require_unchanged(self, same: bool = True) -> None:
        if not same or self._stamp() != self._stamps:
            raise DataError(
                f"The data in '{self.origin.path or 'the LazyFrame'}' has changed since it was "
                "first read. Fit the model again."
            )

    def with_columns(self, columns: Columns) -> Source:
        return MemorySource(self.frame(), "polars", self.origin).with_columns(columns)


class QuerySource(Filed):
    def __init__(self, query: pl.LazyFrame, origin: Origin) -> None:
        self._query = query.clone()
        with _reading(origin.path):
            self._schema = query.collect_schema()
        super().__init__(self._schema.names(), origin)

    @cached_property
    def n_rows(self) -> int:
        with _reading(self.origin.path):
            return int(self._query.select(pl.len()).collect().item())

    def types(self) -> Sequence[object]:
        return self._schema.dtypes()

    def _chosen(self, keys: list[str]) -> pl.Expr:
        # By position, since polars takes some names for patterns.
        return pl.nth([*map({name: at for at, name in enumerate(self._schema)}.__getitem__, keys)])

    def _frames(self, keys: list[str]) -> Iterator[pl.DataFrame]:
        self._require_unchanged()
        query, rows = self._query.select(self._chosen(keys)), 0
        with _reading(self.origin.path):
            yield query.clear().collect()
            for batch in query.collect_batches(chunk_size=LARGEST_BLOCK):
                rows += batch.height
                yield batch
        self._require_unchanged(rows == self.n_rows)

    def kept(self) -> Source:
        self._require_unchanged()
        with _reading(self.origin.path):
            return MemorySource(self._query.collect(), "polars", self.origin)


class SpooledQuery(QuerySource):
    """A query that may order its rows differently at each run is run once, and its rows kept."""

    @cached_property
    def _held(self) -> list[dict[str, Slot]]:
        spool = Spool()
        with _reading(None):
            frames = chain(
                [self._query.clear().collect()],
                self._query.collect_batches(chunk_size=LARGEST_BLOCK),
            )
            return [{column.name: spool.put(column) for column in frame} for frame in frames]

    def __reduce__(self) -> Any:
        return SpooledQuery, (self._query, self.origin)

    def _frames(self, keys: list[str]) -> Iterator[pl.DataFrame]:
        for slots in self._held:
            yield pl.DataFrame([slots[key].frame().to_series() for key in keys])


def open_query(query: pl.LazyFrame) -> Source:
    source = kept_if_small(QuerySource(query, Origin()))
    if source.in_memory or not _UNORDERED.search(query.explain(optimized=False)):
        return source
    spooled = SpooledQuery(query, Origin())
    spooled.n_rows = source.n_rows
    return spooled


def _slices(
    stretches: Sequence[Stretch], chosen: pl.Expr, step: int, path: str | None
) -> Iterator[pl.DataFrame]:
    with _reading(path):
        for query, first, end in stretches:
            for start in range(first, max(end, first + 1), step):
                yield query.slice(start, min(step, end - start)).select(chosen).collect()


class ParquetSource(QuerySource):
    """Any rows of a Parquet file can be read alone, so each worker reads its own."""

    def __init__(self, files: Sequence[pl.LazyFrame], origin: Origin) -> None:
        super().__init__(pl.concat(files), origin)
        with _reading(origin.path):
            sizes = pl.collect_all([file.select(pl.len()) for file in files])
        self._files = [(file, 0, int(size.item())) for file, size in zip(files, sizes, strict=True)]
        self.n_rows = sum(size for *_, size in self._files)

    def _read(
        self, keys: list[str], stretches: Sequence[Stretch]
    ) -> "partial[Iterator[pl.DataFrame]]":
        self._require_unchanged()
        step = max(1, min(8 * LARGEST_BLOCK, _CELLS_A_SLICE // len(keys)))
        return partial(_slices, stretches, self._chosen(keys), step, self.origin.path)

    def _frames(self, keys: list[str]) -> Iterator[pl.DataFrame]:
        yield from self._read(keys, self._files)()
        self._require_unchanged()

    def fold(
        self, columns: Sequence[str], summarise: Callable[[Block], T], merge: Callable[[T, T], T]
    ) -> T:
        total = super().fold(columns, summarise, merge)
        self._require_unchanged()  # The workers do not look.
        return total

    def _between(self, first: int, end: int) -> Iterator[Stretch]:
        for file, _, size in self._files:
            if max(first, 0) < min(end, size):
                yield file, max(first, 0), min(end, size)
            first, end = first - size, end - size

    def _remote(self, keys: list[str]) -> list[Remote] | None:
        if not (client := workers.active_client()):
            return None
        # The number of tasks follows the cluster and not the rows, and so does the traffic.
        count = _TASKS_A_THREAD * workers.threads_of(client)
        edges = pairwise(self.n_rows * i // count for i in range(count + 1))
        return [(self._read(keys, [*self._between(a, b)]), (), b - a) for a, b in edges]


def kept_if_small(source: QuerySource) -> Source:
    return source if source.n_rows * len(source.names) > CELLS_KEPT else source.kept()
