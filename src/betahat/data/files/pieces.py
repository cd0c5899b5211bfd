"""A large text file as pieces of whole rows, each of which can be parsed alone."""

import codecs
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

import numpy as np

from betahat.core.errors import DataError
from betahat.core.values import Finding
from betahat.data.files.bulk import read_bulk
from betahat.data.files.cells import Cells, Origin
from betahat.data.files.delimited import HEAD_BYTES, Layout, from_rows, layout_of, opening_of
from betahat.data.files.dialect import split_rows
from betahat.data.files.header import HEAD_ROWS, Row
from betahat.data.files.settings import Settings
from betahat.data.files.text import (
    decode,
    encoding_of,
    is_compressed,
    open_bytes,
    plain_lines,
    readable,
)

FIRST_BYTES, PIECE_BYTES = 1 << 20, 1 << 24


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
        if data.isascii() and (b"\n" in data or b"\r" not in data):
            return data.removesuffix(b"\x1a")
        return decode(data, self.encoding, self.layout.label, self.row).encode()

    def cells(self, names: Mapping[int, str] | None, texts: Collection[str] = ()) -> Cells | None:
        """The columns at these positions, or all as they are; or None if there is no row.

        Those among the `texts` stay text.
        """
        data, layout = self._text(), self.layout
        opening = plain_lines(opening_of(data[: 65 * HEAD_BYTES].decode(errors="replace")))
        sample: list[Row] = []
        # The opening may end inside a quoted cell.
        with suppress(DataError):
            sample.extend(
                islice(split_rows(opening, layout.separator, layout.label, self.row), HEAD_ROWS)
            )
        plain = [at for at, name in (names or {}).items() if name in texts]
        width, notes, found = len(layout.header.names), list[Finding](), None
        if sample:
            found = read_bulk(
                data, layout.separator, width, sample, sample[0].number - self.row, plain
            )
        if found:
            frame, numbers = found
        else:
            rows = split_rows(plain_lines(data.decode()), layout.separator, layout.label, self.row)
            frame, numbers, notes = from_rows(rows, layout, footer=self.last)
        if not frame.height:
            return None
        columns = (
            frame.get_columns()
            if names is None
            else [frame[:, at].alias(x) for at, x in names.items()]
        )
        return Cells(columns, Origin(layout.label, numbers), layout.separator, notes)


def _whole_rows(data: bytes, newline: bytes) -> tuple[int, int]:
    """The bytes and the rows up to the last line end that is not inside quotes."""
    codes = np.frombuffer(data, np.uint8)
    if b'"' not in data:
        return data.rfind(newline) + 1, int(np.count_nonzero(codes == newline[0]))
    ends = np.flatnonzero(codes == newline[0])
    outside = ends[np.flatnonzero(codes == ord('"')).searchsorted(ends) % 2 == 0]
    # An inch mark can make every later line seem to be inside quotes.
    ends = outside if outside.size and 2 * outside[-1] > len(data) else ends
    return int(ends[-1]) + 1 if ends.size else 0, ends.size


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
        self._newline = b"\r" if "\r" in text and "\n" not in text else b"\n"

    @property
    def can_be_shared(self) -> bool:
        """Whether another process can read a piece from its place in the file."""
        return not (self._wide or is_compressed(self.path))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with readable(self.path), open_bytes(self.path) as file:
            yield _Recoded(file, str(self.encoding), self.layout.label) if self._wide else file

    def pieces(self) -> Iterator[Piece]:
        layout, newline = self.layout, self._newline
        with self._opened() as file:
            data = file.read(max(FIRST_BYTES, 4 * HEAD_BYTES))
            offset = len(data) - len(data.split(newline, layout.lines_above)[-1])
            offset = offset or 3 * data.startswith(codecs.BOM_UTF8)
            data, row, size = data[offset:], layout.head[layout.header.start].number, FIRST_BYTES
            while data:
                # A remainder of a few lines could be a note below the table, so it stays with that.
                data += file.read(max(size + size // 8 + 1 - len(data), 0))
                last = len(data) <= size + size // 8
                end, rows = (len(data), 0) if last else _whole_rows(data[:size], newline)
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
    """A stream's text as UTF-8."""

    def __init__(self, file: Any, encoding: str, label: str) -> None:
        self._reader, self._fault = (
            codecs.getreader(encoding)(file),
            f"{label} is not valid {encoding}",
        )

    def read(self, size: int) -> bytes:
        try:
            return self._reader.read(size, size).encode() if size else b""
        except UnicodeError as error:
            raise DataError(f"The file {self._fault} text. Save it as UTF-8.") from error
