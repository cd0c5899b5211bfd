"""Writing a table as delimited text, Parquet or an Excel workbook."""

import datetime
import gzip
import io
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any, BinaryIO, cast

import polars as pl
from polars.io.plugins import register_io_source

from betahat.core.errors import OutputError
from betahat.core.output import PathLike, as_path, replacing
from betahat.data.files.spelling import PLAIN
from betahat.data.spool import Spool

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
# A spreadsheet that expects another separator starts a new cell after any of these characters.
_FORMULA = r"(^|[;\t\r\n])(\s*[=+\-@＝＋－＠])"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PRINTABLE = b"\t\n" + bytes(range(0x20, 0x7F))
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767


def write_file(frame: pl.DataFrame, path: PathLike) -> None:
    """Write the table in the format that the extension names, replacing the file only when done.

    That is .csv, .tsv or .txt (tab-separated), each also with .gz; .parquet; or .xlsx.
    """
    write_parts([frame], path)


def write_parts(frames: Iterable[pl.DataFrame], path: PathLike) -> None:
    """The same for a table that comes in one or more parts, which need not all fit in memory."""
    name = as_path(path).name.lower()
    extension = "." + name.removesuffix(".gz").rpartition(".")[2]
    if extension not in _SEPARATORS and not name.endswith((".parquet", ".xlsx")):
        raise OutputError(
            f"Cannot tell which format to write '{path}' in. End its name with .csv, .tsv, .txt, "
            ".csv.gz, .parquet or .xlsx."
        )
    with replacing(path) as file:
        try:
            if extension == ".parquet":
                _write_parquet(iter(frames), file)
            elif extension == ".xlsx":
                _write_sheet(_for_a_sheet(frames, path), file, path)
            elif name.endswith(".gz"):
                with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                    write_text(frames, cast(BinaryIO, packed), _SEPARATORS[extension])
            else:
                write_text(frames, file, _SEPARATORS[extension])
        except pl.exceptions.PolarsError as error:
            raise OutputError(f"Cannot write '{path}': {error}.") from error


def write_text(frames: Iterable[pl.DataFrame], file: IO[Any], separator: str = ",") -> None:
    """A `file` of text is standard output, so control codes are spelt out for it."""
    for done, frame in enumerate(frames):
        text = _inert(frame).write_csv(separator=separator, include_header=not done)
        file.write(_for_a_terminal(text) if isinstance(file, io.TextIOBase) else text.encode())


def _for_a_terminal(text: str) -> str:
    # Searching takes longer than making the text did, and deleting bytes far less.
    if text.isascii() and not text.encode().translate(None, _PRINTABLE):
        return text
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _write_parquet(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    first = next(frames)
    if (second := next(frames, None)) is None:
        return first.write_parquet(file)
    # The parts are made on this thread, so that their errors, warnings and Ctrl-C reach the user.
    spool, schema, slots = Spool(), first.clear(), []
    for frame in chain([first, second], frames):
        schema = _widened(schema, frame.clear())
        slots.append([spool.put(column) for column in frame])

    def parts(*_: object) -> Iterator[pl.DataFrame]:
        for own in slots:
            yield pl.DataFrame([slot.frame().to_series() for slot in own]).cast(schema.schema)

    register_io_source(parts, schema=schema.schema).sink_parquet(file)
    return None


def _widened(one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """An empty table whose types hold those of both. Each part may list its own categories."""
    pairs = zip(one, other, strict=True)
    own = {
        x.name: pl.Categorical()
        for x, y in pairs
        if x.dtype != y.dtype and pl.Enum in (x.dtype, y.dtype)
    }
    return pl.concat([one.cast(own), other.cast(own)], how="vertical_relaxed")  # type: ignore[arg-type]


def _for_a_sheet(frames: Iterable[pl.DataFrame], path: PathLike) -> pl.DataFrame:
    kept: list[pl.DataFrame] = []
    for frame in frames:
        if sum(map(len, kept)) > _SHEET_ROWS:
            raise OutputError(
                f"Cannot write '{path}': a sheet holds {_SHEET_ROWS:,} rows, and this table has "
                "more. Write a .csv or .parquet file."
            )
        kept.append(_flat(frame))
    return pl.concat(kept, how="vertical_relaxed")


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """The table with categories as text, if each of its cells holds one plain value."""
    for name, kind in frame.schema.items():
        if kind.is_nested() or kind in (pl.Binary, pl.Object, pl.Duration):
            raise OutputError(
                f"Column '{name}' has the type {kind}, which a text file or a sheet cannot hold. "
                "Write a .parquet file, or leave the column out."
            )
    return frame.cast({pl.Categorical: pl.String, pl.Enum: pl.String})


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """The table with an apostrophe before any text that a spreadsheet would run as a formula."""
    names = _guarded(pl.Series(frame.columns, dtype=pl.String)).to_list()
    if len(set(names)) < len(names):
        raise OutputError("Two column names differ only by an apostrophe. Rename one of them.")
    columns = (_guarded(column) if column.dtype == pl.String else column for column in _flat(frame))
    # A lone empty cell would make a blank line, which readers skip.
    if frame.width == 1 and frame.to_series().has_nulls():
        columns = (column.cast(pl.String).fill_null("NA") for column in columns)
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])


def _guarded(texts: pl.Series) -> pl.Series:
    harmless = texts.str.contains(f"^(?:{PLAIN}|[+-])$").fill_null(True)
    return texts.zip_with(harmless, texts.str.replace_all(_FORMULA, "${1}'${2}"))


class _Exact(float):
    """A float that keeps all 17 digits when xlsxwriter formats it with 16."""

    def __format__(self, spec: str) -> str:
        return repr(float(self))


def _write_sheet(frame: pl.DataFrame, file: BinaryIO, path: PathLike) -> None:
    import xlsxwriter

    longest = [*map(len, frame.columns), *frame.select(pl.col(pl.String).str.len_chars().max())]
    characters = max((n if isinstance(n, int) else n.item() or 0 for n in longest), default=0)
    if frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS or characters > _CELL_CHARACTERS:
        raise OutputError(
            f"Cannot write '{path}': a sheet holds {_SHEET_ROWS:,} rows, {_SHEET_COLUMNS:,} "
            f"columns and {_CELL_CHARACTERS:,} characters a cell, and this table needs "
            f"{frame.height:,}, {frame.width:,} and {characters:,}. Write a .csv or .parquet file."
        )
    book = xlsxwriter.Workbook(file, {"in_memory": True, "remove_timezone": True})
    sheet = book.add_worksheet()
    formats = {
        datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }
    for at, column in enumerate(frame):
        sheet.set_column(at, at, min(max(len(column.name) + 2, 12), 40))
        if column.dtype == pl.Datetime:
            sheet.set_column(at, at, 20)
        for row, value in enumerate([column.name, *column]):
            _write_cell(sheet, (row, at), value, formats)
    sheet.freeze_panes(1, 0)
    try:
        book.close()
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise OutputError(f"Cannot write '{path}': {error}.") from error


def _write_cell(sheet: Any, place: tuple[int, int], value: Any, formats: dict[Any, Any]) -> None:
    """Write a value with its own type. Text is stored as text, so it is never a formula."""
    if value is None or value != value:
        return
    if isinstance(value, bool):
        sheet.write_boolean(*place, value)
    elif isinstance(value, float) and math.isinf(value):
        sheet.write_string(*place, "Inf" if value > 0 else "-Inf")
    elif isinstance(value, float) or (isinstance(value, int) and abs(value) <= 2**53):
        sheet.write_number(*place, _Exact(value))
    elif isinstance(value, datetime.date) and value.year >= 1900:
        sheet.write_datetime(*place, value, formats[type(value)])
    elif re.fullmatch("(?s)<r>.*</r>", text := str(value)):
        # xlsxwriter would take this text for markup of its own, and store it unescaped.
        sheet.write_rich_string(*place, text[0], text[1], text[2:])
    else:
        sheet.write_string(*place, text)
