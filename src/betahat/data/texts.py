"""Large text files as a source. A column is parsed once, however many passes then read it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from betahat.core.memory import require_memory
from betahat.data import workers
from betahat.data.batches import Filed
from betahat.data.files.reader import format_of
from betahat.data.files.settings import Settings
from betahat.data.files.stacking import (
    clashes,
    common_type,
    require_same_columns,
    those_with_rows,
    without_repeats,
)
from betahat.data.files.streamed import StreamedFile, column_from, fetched
from betahat.data.files.text import text_size
from betahat.data.parted import Remote
from betahat.data.source import Origin
from betahat.data.spool import Spool

# Text files of up to this many bytes in all are read into memory.
BYTES_KEPT = 256_000_000


def is_streamed(paths: Sequence[Path], settings: Settings, stream: bool | None) -> bool:
    """Whether these are text files that are to be a `stream`, by default because they are large."""
    if any(format_of(path, settings) != "text" for path in paths):
        return False
    size = sum(map(text_size, paths))
    if stream is False:
        require_memory(f"Reading {size / 1e9:.3g} GB of text", size)
    return size > BYTES_KEPT if stream is None else stream


def _assembled(types: Mapping[str, pl.DataType], *held: Any) -> list[pl.DataFrame]:
    columns = zip(held, types.items(), strict=True)
    return [pl.DataFrame([column_from(own, name).cast(kind) for own, (name, kind) in columns])]


class TextSource(Filed):
    """Until a column has been parsed, its type is the one that the first file's opening shows."""

    def __init__(self, paths: Sequence[Path], settings: Settings, origin: Origin) -> None:
        self._arguments = paths, settings, origin
        self._files, self._notes = those_with_rows(paths, lambda path: StreamedFile(path, settings))
        require_same_columns([x.path for x in self._files], [x.types for x in self._files])
        self._types, self._keeper = dict(self._files[0].types), None
        super().__init__([*self._types], origin)
        self._note()

    def __reduce__(self) -> Any:
        return TextSource, self._arguments

    def _note(self) -> None:
        findings = without_repeats(finding for file in self._files for finding in file.findings)
        problems = clashes([file.spelt for file in self._files])
        problems |= {name: x for file in self._files[::-1] for name, x in file.problems.items()}
        rows = tuple((f"'{file.path}'", file.rows) for file in self._files if file.rows)
        self.origin = replace(
            self.origin,
            findings=(*self._notes, *findings),
            problems=problems,
            rows=rows if len(rows) == len(self._files) else (),
        )

    def _keep_with(self, client: Any) -> None:
        """Columns on a spool stay good. Those on workers last only as long as their client."""
        if not isinstance(self._keeper, Spool) and (client is None or client is not self._keeper):
            shared = client and all(file.can_be_shared for file in self._files)
            self._keeper = client if shared else Spool()  # type: ignore[assignment]
            for file in self._files:
                file.held.clear()

    def expect(self, columns: Iterable[str]) -> None:
        self._keep_with(workers.active_client())
        keys = dict.fromkeys(self._original[self.resolve(name)] for name in columns)
        if not (new := [key for key in keys if key not in self._files[-1].held]):
            return
        self._require_unchanged()
        for file in self._files:
            file.load(new, self._keeper)
        for key in new:
            found = {file.types[key]: file.path for file in self._files if key in file.filled}
            self._types[key] = common_type(key, found) if found else pl.Float64()
        texts = [key for key in new if self._types[key] == pl.String]
        for file in self._files:
            file.load_as_written([x for x in texts if file.types[x] != pl.String], self._keeper)
        self._require_unchanged()
        self._note()

    def _keys(self, located: dict[str, Any]) -> list[Any]:
        keys = [*dict.fromkeys(located.values())] or [*self._files[-1].held][:1] or [self.names[0]]
        self.expect(keys)
        return keys

    @property
    def n_rows(self) -> int:
        if not self._files[-1].sizes:
            self._keys({})
        return self.estimated_rows

    @property
    def estimated_rows(self) -> int:
        return sum(file.estimated_rows for file in self._files)

    def types(self) -> Sequence[object]:
        return [*self._types.values()]

    def _parts(self, keys: list[str]) -> list[Remote]:
        read = partial(_assembled, {key: self._types[key] for key in keys})
        return [
            (read, held, size)
            for file in self._files
            for size, *held in zip(file.sizes, *(file.held[key] for key in keys), strict=True)
        ]

    def _frames(self, keys: list[str]) -> Iterator[pl.DataFrame]:
        for read, held, _ in self._parts(keys):
            once = {id(own): fetched(own) for own in {id(own): own for own in held}.values()}
            yield from read(*(once[id(own)] for own in held))

    def _remote(self, keys: list[str]) -> list[Remote] | None:
        return None if isinstance(self._keeper, Spool) else self._parts(keys)
