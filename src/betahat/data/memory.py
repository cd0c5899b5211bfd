"""A frame in memory as a source. Numeric columns are used in place."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

from betahat.core.threads import in_threads
from betahat.core.values import Columns
from betahat.data.columns import Block, Column
from betahat.data.source import LARGEST_BLOCK, Library, Origin, Source, T, Texts, cut, run


def adapter(library: Library) -> ModuleType:
    """The module that knows a frame library. Neither library is imported before it is needed."""
    if library == "pandas":
        from betahat.data import pandas_frames

        return pandas_frames
    from betahat.data import polars_frames

    return polars_frames


class MemorySource(Source):
    in_memory = True

    def __init__(
        self,
        frame: Any,
        library: Library,
        origin: Origin | None = None,
        extra: Mapping[str, Column] | None = None,
    ) -> None:
        """`extra` columns can be mapped over, but are not part of the user's frame."""
        self.library = library
        self._frame, names = adapter(library).snapshot(frame)
        self._extra = dict(extra or {})
        self._converted: dict[Any, Column] = dict(self._extra)
        super().__init__([*names, *self._extra], origin)

    @property
    def n_rows(self) -> int:
        return len(self._frame)

    def frame(self) -> Any:
        return self._frame

    def series(self, name: str) -> Any:
        """A column of the frame as its library has it."""
        return self._frame[self._locate([name])[name]]

    def types(self) -> Sequence[object]:
        return list(self._frame.dtypes)

    def texts(self, name: str) -> Iterator[Texts]:
        key = self._original[self.resolve(name)]
        own = None if key in self._extra else adapter(self.library).texts(self._frame[key])
        return own or super().texts(name)

    def aligned(self, values: Any, name: str) -> Any:
        labelled = self.library == "pandas" and hasattr(values, "reindex") and values.ndim == 1
        return adapter("pandas").aligned(values, self._frame, name) if labelled else values

    def with_columns(self, columns: Columns) -> Source:
        library = adapter(self.library)
        table = library.table(columns)
        extra = self._extra | {name: library.column(table[name]) for name in columns}
        return MemorySource(self._frame, self.library, self.origin, extra)

    def map(self, columns: Sequence[str], work: Callable[[Block], T]) -> Iterator[T]:
        located, n_rows = self._locate(columns), self.n_rows
        if new := [name for name in located.values() if name not in self._converted]:
            convert = adapter(self.library).column
            each = in_threads if n_rows > LARGEST_BLOCK else map
            series = [self._frame[name] for name in new]
            self._converted.update(zip(new, list(each(convert, series)), strict=True))
        whole = Block(0, n_rows, {name: self._converted[key] for name, key in located.items()})
        return run(self.origin.placing(work), cut(whole), n_rows, len(located))
