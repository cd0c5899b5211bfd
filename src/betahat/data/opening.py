"""Whatever the user gives as `data`, as a source; and our columns as the user's kind of table."""

import json
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from betahat.core.errors import DataError
from betahat.core.output import PathLike
from betahat.core.values import Columns
from betahat.data.memory import MemorySource, adapter
from betahat.data.source import Library, Origin, Source

# A path, a pandas or polars frame, a LazyFrame, a dict of columns or a Dask frame.
Data: TypeAlias = Any
# A pandas frame if the data came as pandas, otherwise a polars frame.
Frame: TypeAlias = Any


def open_source(data: Data, ids: Collection[object] = ()) -> Source:
    """`ids` are the columns of a text file that only name things."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        return open_file(data, ids=ids)
    # By name, so that no frame library is imported only to be ruled out.
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(data).__mro__}
    if ("pandas", "DataFrame") in kinds:
        return MemorySource(data, "pandas")
    if ("polars", "DataFrame") in kinds:
        return MemorySource(data, "polars")
    if ("polars", "LazyFrame") in kinds:
        from betahat.data.batches import open_query

        return open_query(data)
    if kinds & {("dask", "DataFrame"), ("dask_expr", "DataFrame")}:
        from betahat.data.dask_frames import DaskSource

        return DaskSource(data)
    if isinstance(data, Mapping):
        from betahat.data.dicts import frame_of

        return MemorySource(frame_of(data), "polars")
    raise DataError(
        "The data must be a file path, a pandas, polars or Dask frame, or a dict of columns, "
        f"but it is of type {type(data).__name__}."
    )


def open_file(
    path: PathLike,
    code: str | None = None,
    /,
    *,
    stream: bool | None = None,
    sample: int | None = None,
    **options: Any,
) -> Source:
    """A file or a glob. `code` names it in a call; the other options are those of `read`.

    By default, a large file is a `stream` and a small one is read into memory.
    """
    import polars as pl

    from betahat.data.batches import ParquetSource, kept_if_small
    from betahat.data.files.paths import expand
    from betahat.data.files.reader import read_file
    from betahat.data.files.settings import Settings
    from betahat.data.sampling import sampled
    from betahat.data.texts import TextSource, is_streamed

    settings, paths, name = Settings(**options), expand(path), os.fspath(path)
    given = {
        key: x for key, x in {**options, "sample": sample}.items() if x is not None and key != "ids"
    }
    written = "".join(f", {key}={value!r}" for key, value in given.items())
    quoted = json.dumps(name, ensure_ascii=False)
    code = code or (f"bh.read({quoted}{written})" if written else quoted)
    origin = Origin(name, tuple(file.resolve() for file in paths), code)
    if is_streamed(paths, settings, stream):
        return sampled(TextSource(paths, settings, origin), sample)
    table = read_file(path, **options)
    origin = replace(
        origin,
        findings=table.findings,
        problems=table.problems,
        rows=tuple((x.label, x.rows) for x in table.rows),
    )
    if not isinstance(table.frame, pl.LazyFrame):
        return sampled(MemorySource(table.frame, "polars", origin), sample)
    source = ParquetSource(table.parts or [table.frame], origin)
    return sampled(source if stream else kept_if_small(source), sample)


def numbered_rows(n: int, code: str) -> Source:
    """A table that stands for the rows of a matrix, which a call names by `code`."""
    source = open_source({"row": np.arange(1, n + 1)})
    source.origin = Origin(code=code)
    return source


def as_frame(columns: Columns, library: Library) -> Frame:
    return adapter(library).table(columns)


def polars_frame(frame: Frame) -> Frame:
    """A pandas or polars frame as polars, for writing."""
    return (
        frame if hasattr(frame, "lazy") else open_source(dict(frame.items())).frame().fill_nan(None)
    )


def frame_like(source: Source, columns: Columns) -> Frame:
    """Our columns alone, under the index of the user's pandas frame."""
    return adapter(source.library).beside(source.frame()[[]], columns)


def frame_beside(source: Source, columns: Columns) -> Frame:
    """The user's table with our columns after it. A name that is taken gets a dot in front."""
    renamed = {}
    for name, values in columns.items():
        while name in source:
            name = f".{name}"
        renamed[name] = values
    return adapter(source.library).beside(source.frame(), renamed)
