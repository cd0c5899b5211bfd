"""A Dask frame as a source. Blocks are summarised where their partitions are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import dask
import pandas as pd

from betahat.core.errors import DataError
from betahat.data import pandas_frames, workers
from betahat.data.parted import Parted, Remote

# With no cluster, the columns in use stay in memory up to this many cells.
CELLS_KEPT = 25_000_000


# Each pass must find the same rows in the same places. Tuning joins partitions according to the
# columns read, and the other ways to shuffle leave the rows in the order of their arrival.
_STEADY = {"optimization.tune.active": False, "dataframe.shuffle.method": "tasks"}


def _alone(size: int, partition: pd.DataFrame) -> list[pd.DataFrame]:
    if len(partition) != size:
        raise DataError(
            f"A partition of the Dask frame had {size:,} rows, and now has {len(partition):,}. If "
            "its files have changed, fit the model again. If it is random, persist it first."
        )
    return [partition]


class DaskSource(Parted):
    library = "pandas"

    def __init__(self, frame: Any) -> None:
        self._frame = frame.copy()
        self._wanted: dict[Any, None] = {}
        self._kept: tuple[Any, set[Any], list[Any]] = None, set(), []
        super().__init__(frame.columns.tolist())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": (None, set(), [])}

    def expect(self, columns: Iterable[str]) -> None:
        self._wanted |= dict.fromkeys(self._locate([*columns]).values())

    def _partitions(self, keys: list[Any]) -> list[Any]:
        """Tasks for frames that have at least these columns. Those worth keeping are kept."""
        client, (keeper, kept, partitions) = workers.active_client(), self._kept
        if keeper is client and kept.issuperset(keys):
            return partitions
        wanted = [*self._wanted | dict.fromkeys(keys)]
        # Parquet is about as quick to read again as a worker's own spilled copy would be.
        costly = not any("parquet" in type(x).__name__.lower() for x in self._frame.expr.walk())
        small = "_lengths" in vars(self) and self.n_rows * len(wanted) <= CELLS_KEPT
        keep = costly and (client or small)
        with dask.config.set(_STEADY), workers.on_workers():
            partitions = list(self._frame[wanted if keep else keys].to_delayed())
            if keep:
                partitions = list(dask.persist(*partitions))  # type: ignore[attr-defined,no-untyped-call]
                self._kept = client, set(wanted), partitions
        return partitions

    @cached_property
    def _lengths(self) -> list[int]:
        partitions = self._partitions([*self._wanted][:1] or self._keys({}))
        return workers.computed([workers.task(len, partition) for partition in partitions])

    @property
    def n_rows(self) -> int:
        return sum(self._lengths) if self.names else 0

    def types(self) -> Sequence[object]:
        return list(self._frame.dtypes)

    def _converter(self) -> Callable[[Any], Any]:
        # Where Dask does not know the categories, each partition lists its own in no set order.
        unordered = {
            key
            for key, dtype in self._frame.dtypes.items()
            if isinstance(dtype, pd.CategoricalDtype) and not self._frame[key].cat.known
        }
        return lambda series: pandas_frames.column(series, declared=series.name not in unordered)

    def _remote(self, keys: list[Any]) -> list[Remote]:
        sizes = self._lengths
        return [
            (partial(_alone, size), [x], size)
            for x, size in zip(self._partitions(keys), sizes, strict=True)
        ]

    def _frames(self, keys: list[Any]) -> Iterator[pd.DataFrame]:
        for read, (partition,), _ in self._remote(keys):
            chosen = workers.task(lambda frame: frame[keys], partition)
            yield from read(*workers.computed([chosen]))
