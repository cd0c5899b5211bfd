"""Parsed columns kept on disk, in a file that has no name and so cannot be left behind."""

import io
import tempfile
import threading
import weakref
from dataclasses import dataclass

import polars as pl

from betahat.core.errors import DataError


class Spool:
    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(buffering=0), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, column: pl.Series) -> "Slot":
        buffer = io.BytesIO()
        column.to_frame().write_ipc(buffer)
        data = buffer.getbuffer()
        try:
            with self._lock:
                offset, written = self._file.seek(0, io.SEEK_END), 0
                while written < len(data):
                    written += self._file.write(data[written:])
        except OSError as error:
            raise DataError(
                f"Cannot keep the parsed columns in '{tempfile.gettempdir()}': {error.strerror}. "
                "Name a folder with more room in the variable TMPDIR, or use a Parquet file."
            ) from error
        return Slot(self, offset, len(data))

    def get(self, offset: int, size: int) -> pl.DataFrame:
        with self._lock:
            self._file.seek(offset)
            data = self._file.read(size)
        return pl.read_ipc(data)


@dataclass(frozen=True)
class Slot:
    spool: Spool
    offset: int
    size: int

    def frame(self) -> pl.DataFrame:
        return self.spool.get(self.offset, self.size)
