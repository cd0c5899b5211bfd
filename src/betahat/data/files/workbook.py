"""Reading a table from an Excel workbook."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import fastexcel
import polars as pl

from betahat.core.errors import DataError, OptionError, quoted, suggestion
from betahat.core.values import Finding
from betahat.data.files.body import FOOTER_ROWS, name_columns, split_footer
from betahat.data.files.cells import Cells, Origin, first
from betahat.data.files.columns import Typed, tidy, type_columns
from betahat.data.files.doubts import doubts
from betahat.data.files.header import HEAD_ROWS, find_header
from betahat.data.files.settings import Settings, spelt
from betahat.data.files.shape import Row
from betahat.data.files.spelling import is_value


def read_workbook(path: Path, settings: Settings) -> tuple[Typed, Origin]:
    """The table on the chosen sheet, or on the first one that holds a table."""
    try:
        # Given bytes, the reader tells the format from the content and not from the name.
        book = fastexcel.read_excel(path.read_bytes())
        name, texts, notes = _choose(book, settings.sheet, path)
        numbers = _load(book, name, "float").to_polars()
        truths = _load(book, name, "boolean").to_polars()
    except fastexcel.FastExcelError as error:
        raise DataError(
            f"The file '{path}' is not a readable Excel workbook: it is damaged, protected by a "
            "password or another kind of archive. Save the table again as xlsx or CSV."
        ) from error
    label = f"'{path}'" if len(book.sheet_names) == 1 else f"'{path}' (sheet '{name}')"
    filled = _filled_rows(texts)
    header = find_header(_rows(texts, filled[:HEAD_ROWS]), label)
    filled = filled[header.start :]
    tail = _rows(texts, filled[-FOOTER_ROWS:])
    kept, footer = split_footer(tail, label)
    filled = filled[: len(filled) - len(tail) + len(kept)]
    origin = Origin(label, [index + 1 for index in filled])
    columns, findings = name_columns(texts[filled].get_columns(), header, origin, None)

    # A cell that Excel holds as a number has no spelling to interpret, and its text is rounded.
    numbers, truths = numbers[filled], truths[filled]
    stored = {at: _stored_numbers(columns[at], numbers[:, at], truths[:, at]) for at in columns}
    written = [columns[at].set(stored[at].is_not_null(), None) for at in columns]
    typed = type_columns(Cells(written, origin, None, [*notes, *findings, *footer]), settings)
    merged = [_merge(typed.frame[texts.name], texts, stored[at]) for at, texts in columns.items()]
    findings, problems = [*typed.findings], dict(typed.problems)
    for at, column, text in zip(columns, merged, written, strict=True):
        if not (stored[at].count() and text.count()) or column.name in problems:
            continue
        if typed.spellings.get(column.name, ("", ()))[1] == ("%",) and stored[at].abs().sum():
            problems[column.name] = _two_percents(text, stored[at], origin)
        elif column.dtype == pl.String and not settings.is_id(column.name):
            findings += [x for x in doubts(column, None, origin) if x not in findings]
    frame = pl.DataFrame(
        _as_text(columns[at], stored[at]) if column.name in problems else column
        for at, column in zip(columns, merged, strict=True)
    )
    return replace(typed, frame=frame, findings=findings, problems=problems), origin


def _two_percents(texts: pl.Series, stored: pl.Series, origin: Origin) -> str:
    """A number cell that shows 12% holds 0.12, and the text 12% is read as 12."""
    number = first(stored != 0)
    return (
        f"{origin.cell(texts, first(texts.str.contains('%')))} as text, but the number "
        f"{stored[number]:g} in row {origin.rows[number]}. Store every value in the column as a "
        "number."
    )


def _load(book: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _choose(
    book: fastexcel.ExcelReader, wanted: str | int | None, path: Path
) -> tuple[str, pl.DataFrame, list[Finding]]:
    """The sheet's name and its cells as text, with a note if there was a choice."""
    names = book.sheet_names
    if wanted is not None:
        choices = {str(number): name for number, name in enumerate(names, start=1)}
        if isinstance(wanted, str):
            choices |= {name.casefold(): name for name in names}
        if (name := choices.get(str(wanted).casefold())) is None:
            raise OptionError(
                f"The workbook '{path}' has no sheet {wanted!r}. Its sheets, counted from 1, are "
                f"{quoted(names)}.{suggestion(str(wanted), names)}"
            )
        return name, _load(book, name, "string").to_polars(), []
    sheets = {name: _load(book, name, "string") for name in names}
    shown = {name: sheet for name, sheet in sheets.items() if sheet.visible == "visible"} or sheets
    frames = {name: sheet.to_polars() for name, sheet in shown.items()}
    sizes = {name: _size(frame) for name, frame in frames.items()}
    # A cover or a page of notes is small beside the data that it describes.
    name = next(name for name in frames if 4 * sizes[name] >= max(sizes.values()))
    others = [other for other, size in sizes.items() if size and other != name]
    if not others:
        return name, frames[name], []
    message = f"The sheet '{name}' of '{path}' is read, and not {quoted(others)}."
    remedy = f"To read another, use {spelt('sheet', others[0])}."
    return name, frames[name], [Finding("sheet", message, remedy, "note")]


def _size(texts: pl.DataFrame) -> int:
    """How many cells a sheet fills, with more weight if it has numbers or dates."""
    rows = _rows(texts, _filled_rows(texts)[:HEAD_ROWS][-5:])
    weight = 10 if any(is_value(cell) for row in rows for cell in row.cells) else 1
    return weight * sum(column.count() for column in texts)


def _filled_rows(texts: pl.DataFrame) -> list[int]:
    if not texts.width:
        return []
    filled = texts.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    return filled.arg_true().to_list()


def _rows(texts: pl.DataFrame, indices: Sequence[int]) -> list[Row]:
    return [Row(index + 1, [cell or "" for cell in texts.row(index)]) for index in indices]


def _stored_numbers(texts: pl.Series, numbers: pl.Series, truths: pl.Series) -> pl.Series:
    """The cells of a column that Excel holds as numbers.

    Asked for numbers, the reader also converts booleans and texts such as 00123. Asked for
    booleans, it converts numbers but no text.
    """
    return numbers.set(truths.is_null() | texts.is_in(["true", "false"]), None).alias(texts.name)


def _merge(typed: pl.Series, texts: pl.Series, stored: pl.Series) -> pl.Series:
    """One column from its typed text cells and its number cells."""
    if not stored.count():
        return _simplest_time(typed, texts)
    whole = ((stored % 1 == 0) & (stored.abs() <= 2**53)).all()
    if whole and (typed.dtype == pl.Int64 or not typed.count()):
        return stored.cast(pl.Int64).fill_null(typed.cast(pl.Int64))
    if typed.dtype.is_numeric():
        return stored.fill_null(typed.cast(pl.Float64))
    return _as_text(texts, stored)


def _as_text(texts: pl.Series, stored: pl.Series) -> pl.Series:
    exact = stored.cast(pl.String).str.strip_suffix(".0")
    return exact.fill_null(tidy(texts))


def _simplest_time(typed: pl.Series, texts: pl.Series) -> pl.Series:
    """Excel holds a date as its midnight, and a time of day as a moment on its day zero."""
    if typed.dtype != pl.Datetime:
        return typed
    if texts.str.starts_with("1899-12-31 ").all():
        return texts.str.strip_prefix("1899-12-31 ")
    return typed.dt.date() if (typed == typed.dt.truncate("1d")).all() else typed
