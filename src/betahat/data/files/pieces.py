"""A large text file as pieces of whole rows, each of which can be parsed alone."""

import codecs
import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

import numpy as np

from betahat.core.arrays import Array
from betahat.core.errors import DataError
from betahat.core.values import Finding
from betahat.data.files.bulk import read_bulk
from betahat.data.files.cells import Cells, Origin
from betahat.data.files.delimited import HEAD_BYTES, Layout, from_rows, layout_of, opening_of
from betahat.data.files.dialect import split_rows
from betahat.data.files.header import HEAD_ROWS
from betahat.data.files.settings import Settings
from betahat.data.files.shape import Row
from betahat.data.files.text import (
    decode,
    encoding_of,
    is_compressed,
    open_bytes,
    plain_lines,
    readable,
)

FIRST_BYTES, PIECE_BYTES = 1 << 20, 1 << 24
_LONGEST_ROW = 1 << 26


@dataclass(frozen=True)
class Piece:
    """`row` is the number of its first row. Without `data`, its bytes are read from the file."""

    path: Path
    layout: Layout
    encoding: str
    offset: int
    size: int
    row: int
    last: bool
    data: bytes | None

    def _text(self) -> bytes:
        """As UTF-8."""
        if (data := self.data) is None:
            with readable(self.path), self.path.open("rb") as file:
                file.seek(self.offset)
                data = file.read(self.size)
        if data.isascii():
            return data.removesuffix(b"\x1a")
        return decode(data, self.encoding, self.layout.label, self.row).encode()

    def cells(self, decimal: str | None, texts: Collection[int] = ()) -> Cells | None:
        """Every column, or None if there is no row. Those at the positions `texts` stay text."""
        data, layout = self._text(), self.layout
        opening = plain_lines(opening_of(data[: 65 * HEAD_BYTES].decode(errors="replace")))
        sample: list[Row] = []
        # The opening may end inside a quoted cell.
        with suppress(DataError):
            sample.extend(
                islice(split_rows(opening, layout.separator, layout.label, self.row), HEAD_ROWS)
            )
        width, notes, found = len(layout.header.names), list[Finding](), None
        if sample:
            found = read_bulk(
                data, layout.separator, width, sample, sample[0].number - self.row, texts, decimal
            )
        if found:
            frame, numbers, guessed = found
        else:
            guessed, rows = (
                (),
                split_rows(plain_lines(data.decode()), layout.separator, layout.label, self.row),
            )
            frame, numbers, notes = from_rows(rows, layout, footer=self.last)
        if not frame.height:
            return None
        return Cells(
            frame.get_columns(),
            Origin(layout.label, numbers),
            layout.separator,
            notes,
            [frame.columns[at] for at in guessed],
        )


def _whole_rows(data: bytes, separator: str) -> tuple[int, int]:
    """The bytes and the rows up to the last line end that is not inside quotes."""
    codes = np.frombuffer(data, np.uint8)
    if b'"' not in data:
        return data.rfind(b"\n") + 1, int(np.count_nonzero(codes == ord("\n")))
    ends, quotes = np.flatnonzero(codes == ord("\n")), np.flatnonzero(codes == ord('"'))
    openings, starts = quotes[::2], separator.encode()[-1:] + b"\n"
    if not np.isin(codes[openings[openings > 0] - 1], [*starts, *b'"']).all():
        quotes = _quoted_cells(data, starts)
    ends = ends[quotes.searchsorted(ends) % 2 == 0]
    return int(ends[-1]) + 1 if ends.size else 0, ends.size


def _quoted_cells(data: bytes, starts: bytes) -> Array:
    """Where each opens and closes. A quote within a cell, as in 5" nail, opens nothing."""
    escaped = rb'\\"|' if b" " in starts else b""
    cell = rb'(?<![^%s]) *+"(?:%s[^"\\]++|""|\\)*+(?:"|\Z)' % (re.escape(starts), escaped)
    spans = [(found.start(), found.end() - 1) for found in re.finditer(cell, data)]
    return np.array(spans, np.intp).ravel()


class TextFile:
    """`encoding` is None for as long as the file has shown nothing but ASCII."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, label = path, f"'{path}'"
        with readable(path), open_bytes(path) as file:
            head = file.read(HEAD_BYTES) + file.readline(HEAD_BYTES)
            whole = not file.read(1)
        plain = head.isascii() and b"\0" not in head
        self.encoding = settings.encoding or (None if plain else encoding_of(head, label))
        # In such an encoding, a byte that looks like a line end may be half of a letter.
        self._wide = self.encoding is not None and "\n".encode(self.encoding)[-2:] not in (
            b"\n",
            b"\xbf\n",
        )
        text = head.decode(self.encoding or "ascii", errors="replace")
        self.layout = layout_of(plain_lines(text), settings, label, whole=whole)
        self._recoded = self._wide or bool(re.search("\r[^\n]", text))

    @property
    def can_be_shared(self) -> bool:
        """Whether another process can read a piece from its place in the file."""
        return not (self._recoded or is_compressed(self.path))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with readable(self.path), open_bytes(self.path) as file:
            encoding = self.encoding if self._wide else None
            yield _Recoded(file, encoding, self.layout.label) if self._recoded else file

    def pieces(self) -> Iterator[Piece]:
        layout = self.layout
        with self._opened() as file:
            data = file.read(max(FIRST_BYTES, 4 * HEAD_BYTES))
            offset = len(data) - len(data.split(b"\n", layout.lines_above)[-1])
            offset = offset or 3 * data.startswith(codecs.BOM_UTF8)
            data, row, size = data[offset:], layout.head[layout.header.start].number, FIRST_BYTES
            while data:
                # A remainder of a few lines could be a note below the table, so it stays with that.
                data += file.read(max(size + size // 8 + 1 - len(data), 0))
                last = len(data) <= size + size // 8
                end, rows = (len(data), 0) if last else _whole_rows(data[:size], layout.separator)
                if not end and size > _LONGEST_ROW:
                    raise DataError(
                        f"Row {row} of {layout.label} does not end within {size:,} bytes. If it "
                        "opens a quote that is not closed, close the quote or remove it."
                    )
                if not end:
                    size *= 2
                    continue
                own, data = data[:end], data[end:]
                yield Piece(
                    self.path.resolve(), layout, self._encoding_of(own), offset, end, row, last, own
                )
                offset, row, size = offset + end, row + rows, PIECE_BYTES

    def _encoding_of(self, data: bytes) -> str:
        if self.encoding is None and not data.isascii():
            lines = islice(filterfalse(bytes.isascii, data.splitlines(keepends=True)), 2_000)
            self.encoding = encoding_of(b"".join(lines), self.layout.label)
        return "utf-8" if self._wide else self.encoding or "utf-8"


class _Recoded:
    """A stream with newlines for its line ends and, if it has this `encoding`, as UTF-8."""

    def __init__(self, file: Any, encoding: str | None, label: str) -> None:
        # Latin-1 gives every byte back as it was.
        self._text = io.TextIOWrapper(file, encoding or "latin-1")
        self._target = "utf-8" if encoding else "latin-1"
        self._fault = f"{label} is not valid {encoding}"

    def read(self, size: int) -> bytes:
        try:
            return self._text.read(size).encode(self._target)
        except UnicodeError as error:
            raise DataError(f"The file {self._fault} text. Save it as UTF-8.") from error
