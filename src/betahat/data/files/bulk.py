"""Handing a large, regular file to polars, and checking what polars lets through."""

import io
import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias, cast

import numpy as np
import polars as pl

from betahat.core.threads import in_threads
from betahat.data.files.body import FOOTER_ROWS
from betahat.data.files.cells import any_match
from betahat.data.files.shape import Row
from betahat.data.files.spelling import EITHER_WAY, LETTERED_CODE, PLAIN
from betahat.data.files.text import open_bytes

_Schema: TypeAlias = dict[str, pl.DataType]

_BLOCK = 1 << 18
_WHOLE = "-?(?:0|[1-9][0-9]{0,17})"
_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_FORMS: dict[str, pl.DataType] = {
    _WHOLE: pl.Int64(),
    f"{PLAIN}|NaN|nan": pl.Float64(),
    "(?i:true|false)": pl.Boolean(),
    _DATE: pl.Date(),
    _DATE + r"[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,6})?": pl.Datetime("us"),
}


class Bulk(NamedTuple):
    """The columns at the positions `guessed` were read as decimals, from cells such as 1.234."""

    frame: pl.DataFrame
    numbers: Sequence[int]
    guessed: Sequence[int] = ()


def read_bulk(
    source: Path | bytes,
    separator: str,
    width: int,
    sample: Sequence[Row],
    skip: int,
    texts: Collection[int],
    decimal: str | None,
) -> Bulk | None:
    """The rows after `skip` lines and their numbers, or None if the file is not regular.

    polars parses the columns that `sample` shows to be plain, but for those at the positions
    `texts`. If a later cell is not plain, the file is read again as text.
    """
    if not separator.isascii() or any(len(row.cells) != width for row in sample):
        return None
    numbers = range(sample[0].number, 2**62)
    columns = zip(*(row.cells for row in sample), strict=True)
    present = [[cell for cell in cells if cell not in ("", "NA")] for cells in columns]
    names = [str(at) for at in range(width)]
    read = partial(
        pl.read_csv, source, has_header=False, separator=separator, skip_lines=skip, glob=False
    )
    as_text: _Schema = dict.fromkeys(names, pl.String())
    plain = dict(zip(names, _types(present, separator == ";" or decimal == ","), strict=True))
    plain |= {names[at]: pl.String() for at in texts}
    wholes = [name for name in names if plain[name] == pl.Int64]
    wholes = wholes if wholes and _has_leading_zero(source, separator, skip) else []
    plain |= dict.fromkeys(wholes, pl.String())
    floats = (at for at in range(width) if plain[names[at]] == pl.Float64)
    either = [
        at for at in floats if all(re.fullmatch(f"{EITHER_WAY}|NaN|nan", x) for x in present[at])
    ]
    attempts: list[tuple[_Schema, str | None]] = [(plain, "NA"), (as_text, None)]
    if not any("NA" in row.cells for row in sample):
        # Looking for NA in every cell slows polars down.
        attempts.insert(0, (plain, None))
    for schema, missing in attempts:
        try:
            frame = _with_wholes(read(schema=schema, null_values=missing), wholes)
            again = [at for at in range(width) if not _is_faithful(frame[:, at])]
            guessed = [at for at in either if frame[:, at].dtype == pl.Float64]
            if again := sorted(again + _maybe_thousands(frame, guessed)):
                frame = frame.with_columns(read(schema=as_text, columns=again))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            continue
        guessed = [at for at in guessed if at not in again]
        if not _agrees(frame, sample[0]):
            return None
        if separator == " " and not missing and any(frame.null_count().row(0)):
            return None  # Polars finds an empty cell between two spaces.
        if not frame[:, -1].has_nulls() and not _may_be_blank(frame):
            return Bulk(_without_nan(frame), numbers, guessed)
        # Polars pads a short row with nulls, and makes a row of them from a blank line.
        blank = _blank_rows(frame)
        if _may_have_footer(frame, blank):
            return None
        lacking = _lacking_separators(source, separator, skip, frame)
        if lacking == (width - 1) * blank.sum() and (width > 1 or not missing):
            return Bulk(*_without(_without_nan(frame), blank, numbers), guessed)
        if not blank.any():
            return None
        # As text, "NA,NA" differs from a row of bare separators.
        if not missing and not lacking:
            return Bulk(*_without(_without_nan(frame), blank, numbers), guessed)
    return None


def _types(columns: Sequence[Sequence[str]], commas: bool) -> list[pl.DataType]:
    """The type of each column whose sampled cells are plain and have no other reading."""
    texts = ["\n".join(cells) + "\n" for cells in columns]
    commas = commas or any("," in text and re.search("[0-9],[0-9]", text) for text in texts)
    types = []
    for text in texts:
        forms = (kind for form, kind in _FORMS.items() if re.fullmatch(f"(?:(?:{form})\n)++", text))
        kind = next(forms, pl.String())
        if kind == pl.Float64 and _is_doubtful(text, commas):
            kind = pl.String()
        types.append(kind)
    return types


def _is_doubtful(text: str, commas: bool) -> bool:
    """Whether lines of numbers could be identifiers, or could have points between thousands."""
    if re.search(f"(?m)^(?:0[0-9]|{LETTERED_CODE}$)", text):
        return True
    if not re.fullmatch(f"(?:(?:{EITHER_WAY}|NaN|nan)\n)++", text):
        return False
    # Three varied decimals in every cell are ordinary, unless the file has decimal commas.
    return commas or not re.fullmatch(r"(?:.*\..*\n)++", text) or not re.search("[1-9].?\n", text)


def _has_leading_zero(source: Path | bytes, separator: str, skip: int) -> bool:
    """Whether any cell may open with 0 and another digit, which polars would make a number of."""

    def found_in(text: bytes) -> bool:
        codes = np.frombuffer(text, np.uint8)
        for start in range(0, codes.size, _BLOCK):
            own = codes[start : start + _BLOCK + 2]
            # Line ends, spaces and the quote are the lowest codes.
            found = own[:-2] <= ord('"')
            found |= own[:-2] == ord(separator)
            found &= own[1:-1] == ord("0")
            found &= own[2:] >= ord("0")
            if found.any() and (own[2:][found] <= ord("9")).any():
                return True
        return False

    def pieces(file: io.BufferedIOBase) -> Iterator[bytes]:
        tail = b"\n"
        while block := file.read(16 * _BLOCK):
            yield from (tail + block[:2], block)
            tail = block[-2:]

    with _opened(source, skip) as file:
        return any(in_threads(found_in, pieces(file)))


def _with_wholes(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """These columns of text as whole numbers, where all are such and none has a leading zero."""
    if not names:
        return frame
    texts = pl.col(names)
    padded = frame.select((texts.str.starts_with("0") & (texts.str.len_bytes() > 1)).any())
    return frame.with_columns(
        x
        for x in frame.select(texts.cast(pl.Int64, strict=False))
        if not padded[x.name].item() and x.null_count() == frame[x.name].null_count()
    )


@contextmanager
def _opened(source: Path | bytes, skip: int) -> Iterator[io.BufferedIOBase]:
    with open_bytes(source) if isinstance(source, Path) else io.BytesIO(source) as file:
        list(islice(file, skip))
        yield file


def _is_faithful(column: pl.Series) -> bool:
    """Polars takes a later 25-04-03 for the year 25."""
    return not (column.dtype.is_temporal() and str(column.min()).startswith("0"))


def _maybe_thousands(frame: pl.DataFrame, guessed: Sequence[int]) -> list[int]:
    """Those that later rows put in doubt, by a 950 among them or a decimal comma beside them."""
    texts = (column for column in frame if column.dtype == pl.String)
    if guessed and any(any_match(column, "[0-9],[0-9]") for column in texts):
        return [*guessed]
    sizes = ((at, frame[:, at].abs()) for at in guessed)
    return [
        at
        for at, size in sizes
        if not size.is_between(0, 1, "none").any() and (size.filter(size >= 100) % 1 == 0).any()
    ]


def _agrees(frame: pl.DataFrame, opening: Row) -> bool:
    """Whether polars began at the sample's first row, and missed no quote that follows a space."""
    if any(column.dtype == pl.String and column.str.starts_with(' "').any() for column in frame):
        return False
    return frame.height > 0 and all(
        not isinstance(value, str) or value.split() == cell.split()
        for value, cell in zip(frame.row(0), opening.cells, strict=True)
    )


def _may_be_blank(frame: pl.DataFrame) -> bool:
    """Whether a row of quoted empty cells, or of spaces, may have passed for text."""
    last = frame[:, -1]
    possible = all(column.dtype == pl.String or column.has_nulls() for column in frame)
    return possible and last.dtype == pl.String and (last.str.strip_chars() == "").any()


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


def _may_have_footer(frame: pl.DataFrame, blank: pl.Series) -> bool:
    """Whether a blank row near the end has a single text, or a label and its value, after it."""
    rows, gaps = frame.tail(2 * FOOTER_ROWS).rows(), blank.tail(2 * FOOTER_ROWS)
    filled = ([cell for cell in row if cell not in (None, "")] for row in rows[1:])
    return frame.width > 1 and any(
        gap
        and len(cells) in (1, 2)
        and isinstance(cells[0], str)
        and (len(cells) == 1 or cells[0].strip().endswith(":"))
        for gap, cells in zip(gaps, filled, strict=False)
    )


def _lacking_separators(
    source: Path | bytes, separator: str, skip: int, frame: pl.DataFrame
) -> int:
    """How many fewer separators the file has than full rows would have."""
    found, quoted, code = 0, False, ord(separator)
    with _opened(source, skip) as file:
        while block := file.read(_BLOCK):
            found += int(np.count_nonzero(np.frombuffer(block, np.uint8) == code))
            quoted = quoted or b'"' in block
    if quoted:
        texts = [column for column in frame if column.dtype == pl.String]
        found -= sum(int(text.str.count_matches(separator, literal=True).sum()) for text in texts)
    return frame.height * (frame.width - 1) - found


def _without_nan(frame: pl.DataFrame) -> pl.DataFrame:
    floats = (column for column in frame if column.dtype == pl.Float64)
    # A sum is NaN if any of its terms is, and is quicker to find.
    return frame.with_columns(
        column.fill_nan(None) for column in floats if math.isnan(column.sum())
    )


def _without(
    frame: pl.DataFrame, blank: pl.Series, numbers: range
) -> tuple[pl.DataFrame, Sequence[int]]:
    height = frame.height - int(blank.sum())
    if not blank.head(height).any():
        return frame.head(height), numbers
    kept = (~blank).arg_true() + numbers.start
    return frame.filter(~blank), cast(Sequence[int], kept)
