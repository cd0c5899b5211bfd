"""A Dask frame as a source. Blocks are summarised where their partitions are."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any

import dask
import pandas as pd

from betahat.core.threads import serial_blas
from betahat.data import pandas_frames
from betahat.data.columns import Block
from betahat.data.source import Source, T, cut

_FAN_IN = 8
_delayed: Any = dask.delayed  # type: ignore[attr-defined]
_compute: Any = dask.compute  # type: ignore[attr-defined]


def _blocks(
    partition: pd.DataFrame, start: int, located: dict[str, Any], unordered: set[Any]
) -> list[Block]:
    columns = {
        name: pandas_frames.column(partition[key], declared=key not in unordered)
        for name, key in located.items()
    }
    return cut(Block(start, len(partition), columns))


class DaskSource(Source):
    library = "pandas"

    def __init__(self, frame: Any) -> None:
        self._frame = frame.copy()
        super().__init__(frame.columns.tolist())

    @cached_property
    def _lengths(self) -> list[int]:
        first = self._frame[self._frame.columns[:1].tolist()]
        return list(_compute(*map(_delayed(len), self._partitions(first))))

    @staticmethod
    def _partitions(frame: Any) -> list[Any]:
        # Tuning joins partitions according to the columns read, which would move their boundaries
        # between passes.
        with dask.config.set({"optimization.tune.active": False}):
            return list(frame.to_delayed())

    @property
    def n_rows(self) -> int:
        return sum(self._lengths)

    def frame(self) -> Any:
        return self._frame.compute()

    def types(self) -> Sequence[object]:
        return list(self._frame.dtypes)

    def _tasks(self, columns: Sequence[str], finish: Callable[[list[Block]], Any]) -> list[Any]:
        located = self._locate(columns)
        chosen = self._frame[list(dict.fromkeys(located.values())) or [self._frame.columns[0]]]
        # Where Dask does not know the categories, each partition lists its own in no set order.
        unordered = {
            key
            for key, dtype in chosen.dtypes.items()
            if isinstance(dtype, pd.CategoricalDtype) and not chosen[key].cat.known
        }

        def task(partition: pd.DataFrame, start: int) -> Any:
            return finish(_blocks(partition, start, located, unordered))

        starts = [0, *accumulate(self._lengths)][:-1]
        parts = zip(self._partitions(chosen), starts, self._lengths, strict=True)
        return [_delayed(task)(part, start) for part, start, length in parts if length]

    def map(self, columns: Sequence[str], work: Callable[[Block], T]) -> Iterator[T]:
        tasks = self._tasks(columns, lambda blocks: [work(block) for block in blocks])
        with serial_blas():
            return (outcome for outcomes in _compute(*tasks) for outcome in outcomes)

    def fold(
        self, columns: Sequence[str], summarise: Callable[[Block], T], merge: Callable[[T, T], T]
    ) -> T:
        tasks = self._tasks(columns, lambda blocks: reduce(merge, map(summarise, blocks)))
        merged = _delayed(lambda *summaries: reduce(merge, summaries))
        while len(tasks) > 1:
            tasks = [merged(*tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
        with serial_blas():
            total: T = tasks[0].compute()
        return total
