"""Reading a table from a file, or from several files with the same columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import polars as pl

from betahat.core.errors import OptionError
from betahat.core.output import PathLike
from betahat.core.values import Finding
from betahat.data.files.cells import Origin
from betahat.data.files.columns import type_columns
from betahat.data.files.delimited import read_delimited
from betahat.data.files.parquet import scan_parquet
from betahat.data.files.paths import expand
from betahat.data.files.settings import Settings
from betahat.data.files.stacking import (
    Spelt,
    clashes,
    common_type,
    require_same_columns,
    those_with_rows,
    without_repeats,
)
from betahat.data.files.text import readable
from betahat.data.files.totals import check_totals

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class FileTable:
    """A table and the files behind it. For Parquet it is lazy, and several files are `parts`.

    `problems` has a message for each column that cannot be typed without guessing. Such a column
    stays String, and its message is for whoever comes to use it. `rows` says where each file
    has its rows, and `spelt` how a single file of text or a sheet writes its numbers.
    """

    frame: pl.DataFrame | pl.LazyFrame
    paths: tuple[Path, ...]
    findings: tuple[Finding, ...]
    problems: Mapping[str, str]
    parts: tuple[pl.LazyFrame, ...] = ()
    rows: tuple[Origin, ...] = ()
    spelt: Spelt | None = None


def read_file(
    path: PathLike,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    dates: str | None = None,
    ids: Collection[object] = (),
) -> FileTable:
    """Read delimited text, an Excel workbook or Parquet, or all the files that match a pattern.

    The options settle what a file leaves ambiguous: `separator` is one of `, ; |`, a tab or a
    space; `decimal` is "." or ","; `encoding` is a Python codec; `sheet` is a name or a number
    counted from 1; `dates` is "dmy" or "mdy". The columns `ids` stay text unless
    they are plain whole numbers.
    """
    settings = Settings(separator, decimal, encoding, sheet, dates, ids)
    tables, notes = those_with_rows(expand(path), lambda file: _read_one(file, settings))
    table = tables[0] if len(tables) == 1 else _stack(tables, settings)
    return replace(table, findings=(*notes, *table.findings))


def format_of(path: Path, settings: Settings) -> Literal["workbook", "parquet", "text"]:
    with readable(path), path.open("rb") as file:
        signature = file.read(5)
    if signature.startswith(_WORKBOOK_SIGNATURES):
        return "workbook"
    if settings.sheet is not None:
        raise OptionError(f"The option sheet is for Excel workbooks, and '{path}' is not one.")
    # Text can start with these letters too, as a column named PAR1 does.
    parquet = signature.startswith(b"PAR1") and signature[4:] not in b",;| \t\r\n0123456789_"
    return "parquet" if parquet else "text"


def _read_one(path: Path, settings: Settings, plain: Collection[str] = ()) -> FileTable:
    """In delimited text, the `plain` columns stay as they are written."""
    separator = None
    with readable(path):
        if (kind := format_of(path, settings)) == "parquet":
            return FileTable(scan_parquet(path), (path,), (), {})
        if kind == "workbook":
            from betahat.data.files.workbook import read_workbook

            typed, origin = read_workbook(path, settings)
        else:
            cells = read_delimited(path, settings, plain)
            typed = type_columns(cells, settings, plain)
            origin, separator = cells.origin, cells.separator
    findings = (*typed.findings, *check_totals(typed.frame, origin))
    return FileTable(
        typed.frame,
        (path,),
        findings,
        typed.problems,
        rows=(replace(origin, rows=origin.rows[: typed.frame.height]),),
        spelt=Spelt(path, separator, typed.spellings, typed.guessed),
    )


def _stack(tables: Sequence[FileTable], settings: Settings) -> FileTable:
    """The rows of all the tables, with the columns in the order of the first."""
    schemas = [table.frame.collect_schema() for table in tables]
    paths = tuple(table.paths[0] for table in tables)
    require_same_columns(paths, schemas)
    types = {name: common_type(name, _types_of(name, tables, schemas)) for name in schemas[0]}
    problems = clashes([table.spelt for table in tables if table.spelt])
    problems |= {name: text for table in reversed(tables) for name, text in table.problems.items()}
    texts = [name for name, kind in types.items() if kind == pl.String]
    tables = [_as_written(table, texts, settings) for table in tables]
    places = [{name: at for at, name in enumerate(schema)} for schema in schemas]
    parts = tuple(
        table.frame.lazy().select(pl.nth(place[name]).cast(kind) for name, kind in types.items())
        for table, place in zip(tables, places, strict=True)
    )
    frame, lazy = pl.concat(parts), any(isinstance(x.frame, pl.LazyFrame) for x in tables)
    findings = without_repeats(finding for table in tables for finding in table.findings)
    if lazy:
        return FileTable(frame, paths, findings, problems, parts)
    return FileTable(
        frame.collect(), paths, findings, problems, rows=tuple(x.rows[0] for x in tables)
    )


def _as_written(table: FileTable, texts: Sequence[str], settings: Settings) -> FileTable:
    """Where another file shows that a column is text, 1.10 must not come back as 1.1."""
    schema = table.frame.collect_schema()
    if table.spelt and table.spelt.separator and any(schema[name] != pl.String for name in texts):
        return replace(table, frame=_read_one(table.paths[0], settings, texts).frame)
    return table


def _types_of(
    name: str, tables: Sequence[FileTable], schemas: Sequence[pl.Schema]
) -> dict[pl.DataType, Path]:
    """An empty column has no say, unless all are."""
    found = {
        schema[name]: table.paths[0]
        for table, schema in zip(tables, schemas, strict=True)
        if schema[name] != pl.Null
        and (isinstance(table.frame, pl.LazyFrame) or table.frame[name].count())
    }
    return found or {schemas[0][name]: tables[0].paths[0]}
