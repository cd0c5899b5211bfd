"""Handing a large, regular file to polars, and checking what polars lets through."""

import io
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from betahat.data.files.header import Row
from betahat.data.files.spelling import PLAIN
from betahat.data.files.text import open_bytes

_WHOLE = "-?(?:0|[1-9][0-9]{0,17})"
# A fraction that cannot be a thousands group: not 1.234, but 0.234, 1.23, 1.2345 or 1234.567.
_PROOF = r"(?m)^[+-]?(?:0?\.[0-9]|[0-9]{4,}\.|[0-9]+\.(?:[0-9]{0,2}$|[0-9]{4}|[0-9]*[eE]))"


def read_bulk(
    source: Path | bytes, separator: str, width: int, sample: Sequence[Row], skip: int
) -> tuple[pl.DataFrame, Sequence[int]] | None:
    """The rows after `skip` lines and their numbers, or None if the file is not regular.

    Columns that `sample` shows to be plain numbers are parsed as such. If a later cell is not,
    the file is read again as text.
    """
    if not separator.isascii() or any(len(row.cells) != width for row in sample):
        return None
    numbers = range(sample[0].number, 2**62)
    for types in (_types(sample), None):
        try:
            frame = pl.read_csv(
                source,
                has_header=False,
                separator=separator,
                skip_lines=skip,
                schema={str(at): types[at] if types else pl.String for at in range(width)},
                null_values="NA" if types else None,
                glob=False,
            )
        except pl.exceptions.PolarsError:
            continue
        if not _agrees(frame, sample[0]):
            return None
        if not frame[:, -1].has_nulls() and not _may_be_blank(frame):
            return _without_nan(frame), numbers
        # Polars pads a short row with nulls, and makes a row of them from a blank line.
        blank = _blank_rows(frame)
        lacking = _lacking_separators(source, separator, skip, frame)
        if lacking == (width - 1) * blank.sum() and (width > 1 or not types):
            return _without(_without_nan(frame), blank, numbers)
        if not blank.any():
            return None
        # As text, "NA,NA" differs from a row of bare separators.
        if not types and not lacking:
            return _without(frame, blank, numbers)
    return None


def _types(sample: Sequence[Row]) -> list[type[pl.DataType]]:
    """Int64 or Float64 for each column of plain numbers that can have no other reading."""
    columns = zip(*(row.cells for row in sample), strict=True)
    present = [[cell for cell in cells if cell not in ("", "NA")] for cells in columns]
    types: list[type[pl.DataType]] = []
    for cells in present:
        joined = "\n".join(cells) + "\n"
        if re.fullmatch(f"(?:{_WHOLE}\n)+", joined):
            # Codes have one length, and a later one may start with a zero.
            coded = len(set(map(len, cells))) == 1 and len(cells[0]) > 1
            types.append(pl.String if coded else pl.Int64)
        elif re.fullmatch(f"(?:(?:{PLAIN}|NaN|nan)\n)+", joined) and re.search(_PROOF, joined):
            types.append(pl.Float64)
        else:
            types.append(pl.String)
    return types


def _agrees(frame: pl.DataFrame, opening: Row) -> bool:
    """Whether polars split the texts of the first row as the sample has them."""
    return frame.height > 0 and all(
        not isinstance(value, str) or value.split() == cell.split()
        for value, cell in zip(frame.row(0), opening.cells, strict=True)
    )


def _may_be_blank(frame: pl.DataFrame) -> bool:
    """Whether the last column has an empty text, as a row of quoted empty cells gives."""
    last = frame[:, -1]
    return last.dtype == pl.String and last.str.len_bytes().min() == 0


def _blank_rows(frame: pl.DataFrame) -> pl.Series:
    blank = pl.repeat(True, frame.height, eager=True)
    for column in sorted(frame.get_columns(), key=lambda column: column.dtype == pl.String):
        if column.dtype == pl.String:
            blank &= (column.str.strip_chars() == "").fill_null(True)
        else:
            blank &= column.is_null()
        if not blank.any():
            break
    return blank


def _lacking_separators(
    source: Path | bytes, separator: str, skip: int, frame: pl.DataFrame
) -> int:
    """How many fewer separators the file has than full rows would have."""
    found, quoted, code = 0, False, ord(separator)
    with open_bytes(source) if isinstance(source, Path) else io.BytesIO(source) as file:
        list(islice(file, skip))
        while block := file.read(1 << 18):
            found += int(np.count_nonzero(np.frombuffer(block, np.uint8) == code))
            quoted = quoted or b'"' in block
    if quoted:
        texts = [column for column in frame if column.dtype == pl.String]
        found -= sum(int(text.str.count_matches(separator, literal=True).sum()) for text in texts)
    return frame.height * (frame.width - 1) - found


def _without_nan(frame: pl.DataFrame) -> pl.DataFrame:
    floats = (column for column in frame if column.dtype == pl.Float64)
    return frame.with_columns(column.fill_nan(None) for column in floats if column.is_nan().any())


def _without(
    frame: pl.DataFrame, blank: pl.Series, numbers: range
) -> tuple[pl.DataFrame, Sequence[int]]:
    height = frame.height - int(blank.sum())
    if not blank.head(height).any():
        return frame.head(height), numbers
    kept = (~blank).arg_true() + numbers.start
    return frame.filter(~blank), cast(Sequence[int], kept)
