"""Reading delimited text: the general way, and polars' way for a large and regular file."""

import io
import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import polars as pl

from betahat.core.errors import DataError
from betahat.core.values import Finding
from betahat.data.files.body import FOOTER_ROWS, name_columns, split_footer
from betahat.data.files.bulk import read_bulk
from betahat.data.files.cells import Cells, Origin
from betahat.data.files.dialect import find_separator, split_rows, strip_declarations
from betahat.data.files.header import HEAD_ROWS, Header, find_header
from betahat.data.files.settings import SEPARATOR_NAMES, Settings, spelt
from betahat.data.files.shape import Row
from betahat.data.files.text import decode, encoding_note, encoding_of, open_bytes, plain_lines

# A file up to this size is split in Python, and the layout of a larger one is learnt from as much.
HEAD_BYTES = 1 << 17
_BATCH_CELLS = 500_000


@dataclass(frozen=True)
class Layout:
    """What the start of a file shows: its separator, its header and some rows of data."""

    label: str
    separator: str
    header: Header
    head: Sequence[Row]

    @property
    def lines_above(self) -> int:
        """The lines before the first row of data."""
        above = self.head[: self.header.start]
        breaks = sum(cell.count("\n") for row in above for cell in row.cells)
        return self.head[self.header.start].number - 1 + breaks


def read_delimited(path: Path, settings: Settings, plain: Collection[str] = ()) -> Cells:
    """The cells of a text file. Those of the `plain` columns are sure to be text."""
    label = f"'{path}'"
    with open_bytes(path) as file:
        data = file.read(HEAD_BYTES) + b"".join(islice(file, 30))
        large = len(data) > HEAD_BYTES
    encoding = settings.encoding or encoding_of(data, label)
    direct = large and encoding.lower() in ("utf-8", "utf8")
    if direct and (cells := _in_bulk(path, data.decode(errors="replace"), settings, label, plain)):
        return cells
    if large:
        with open_bytes(path) as file:
            data = file.read()
        encoding = settings.encoding or encoding_of(data, label)
    text = decode(data, encoding, label)
    del data
    cells = _in_bulk(text.encode(), opening_of(text), settings, label, plain) if large else None
    cells = cells or _row_by_row(text, settings, label)
    if encoding == "utf-8" or settings.encoding:
        return cells
    return replace(cells, findings=[encoding_note(encoding, label), *cells.findings])


def opening_of(text: str) -> str:
    """The first whole lines of a text."""
    rest = io.StringIO(text[HEAD_BYTES : 64 * HEAD_BYTES])
    return text[:HEAD_BYTES] + "".join(islice(rest, 30))


def layout_of(opening: str, settings: Settings, label: str, *, whole: bool) -> Layout:
    if markup := re.match(
        r'\s*(?:(<(?:\?xml|!doctype|html|table)\b)|\[?\s*\{\s*"[^"\n]*"\s*:)', opening, re.I
    ):
        raise DataError(
            f"The file {label} holds {'HTML or XML' if markup[1] else 'JSON'}, and not a table of "
            "delimited text. Open it in a spreadsheet or a frame library, and save it as CSV or "
            "xlsx."
        )
    opening, declared = strip_declarations(opening)
    chosen = settings.separator or declared or find_separator(opening)
    separator = SEPARATOR_NAMES.get(chosen, chosen)
    head: list[Row] = []
    try:
        head.extend(islice(split_rows(opening, separator, label), HEAD_ROWS))
    except DataError:
        # The opening of a longer text may end inside a quoted cell.
        if whole or len(head) < 2:
            raise
    return Layout(label, separator, find_header(head, label), head)


def _in_bulk(
    source: Path | bytes, opening: str, settings: Settings, label: str, plain: Collection[str]
) -> Cells | None:
    """The cells as polars splits them, or None if the file needs reading row by row."""
    if opening.count("\r") != opening.count("\r\n"):
        return None  # Polars would count the lines above the data differently.
    try:
        layout = layout_of(plain_lines(opening), settings, label, whole=False)
    except DataError:
        return None
    above, sample = layout.head[: layout.header.start], layout.head[layout.header.start :]
    if any("\ufffd" in cell for row in above for cell in row.cells):
        return None
    names = layout.header.names
    texts = [at for at, name in enumerate(names) if name in plain or settings.is_id(name)]
    found = read_bulk(
        source, layout.separator, len(names), sample, layout.lines_above, texts, settings.decimal
    )
    if not found:
        return None
    return replace(
        _named(found.frame, found.numbers, layout), guessed=[names[at] for at in found.guessed]
    )


def _row_by_row(text: str, settings: Settings, label: str) -> Cells:
    opening = opening_of(text)
    layout = layout_of(opening, settings, label, whole=len(opening) == len(text))
    rows = split_rows(strip_declarations(text)[0], layout.separator, label)
    frame, numbers, notes = from_rows(islice(rows, layout.header.start, None), layout)
    cells = _named(frame, numbers, layout)
    return replace(cells, findings=[*cells.findings, *notes])


def from_rows(
    rows: Iterator[Row], layout: Layout, *, footer: bool = True
) -> tuple[pl.DataFrame, Sequence[int], list[Finding]]:
    """The rows as text, their numbers, and a note on any `footer` that was left out."""
    size = max(_BATCH_CELLS // len(layout.header.names), FOOTER_ROWS)
    numbers, frames, notes = array("q"), [], list[Finding]()
    batch: Sequence[Row] = list(islice(rows, size))
    while len(following := list(islice(rows, size))) == size:
        frames.append(_frame(batch, layout))
        numbers.extend(row.number for row in batch)
        batch = following
    if (batch := [*batch, *following]) and footer:
        batch, notes = split_footer(batch, layout.label)
    numbers.extend(row.number for row in batch)
    return pl.concat([*frames, _frame(batch, layout)]), numbers, notes


def _frame(rows: Iterable[Row], layout: Layout) -> pl.DataFrame:
    width = len(layout.header.names)
    table = [row.cells if len(row.cells) == width else _fitted(row, layout) for row in rows]
    cells = pl.Series(list(chain.from_iterable(zip(*table, strict=True))), dtype=pl.String)
    height = len(table)
    return pl.DataFrame([cells.slice(at * height, height).alias(str(at)) for at in range(width)])


def _fitted(row: Row, layout: Layout) -> Sequence[str]:
    """A row that differs from the header only by trailing separators; any other is refused."""
    names, count = layout.header.names, len(row.cells)
    if not any(names[count:]) and not any(map(str.strip, row.cells[len(names) :])):
        return [*row.cells, *[""] * len(names)][: len(names)]
    if count < len(names):
        fault = f"it ends before column {next(filter(None, names[count:]))!r}"
        remedy = "Give the row a cell for every column, with NA for a missing value"
    else:
        fault = f"{row.cells[len(names)][:40]!r} lies beyond the last column"
        remedy = "Put quotes around any value that contains the separator"
    raise DataError(
        f"Row {row.number} of {layout.label} has {count} {'cell' if count == 1 else 'cells'} "
        f"where the table has {len(names)}: {fault}. {remedy}. If the cells are split in the "
        f"wrong places, name the separator, as in {spelt('separator', 'semicolon')}."
    )


def _named(frame: pl.DataFrame, rows: Sequence[int], layout: Layout) -> Cells:
    origin = Origin(layout.label, rows)
    columns, findings = name_columns(frame.get_columns(), layout.header, origin, layout.separator)
    return Cells(list(columns.values()), origin, layout.separator, findings)
