"""Opening a Parquet file without reading its rows."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

import polars as pl

from betahat.core.errors import DataError


def scan_parquet(path: Path) -> pl.LazyFrame:
    """The file's columns with their stored types, and names and text tidied as in other files."""
    try:
        frame = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        schema = frame.collect_schema()
    except pl.exceptions.PolarsError as error:
        raise DataError(
            f"The Parquet file '{path}' is damaged or incomplete. Copy or export it again."
        ) from error
    # pandas stores an unnamed index under these names. It labels the rows, and is no variable.
    indexes = [name for name in schema if re.fullmatch(r"__index_level_\d+__", name)]
    frame = frame.drop(indexes)
    names = {
        name: unicodedata.normalize("NFC", name.strip()) for name in schema if name not in indexes
    }
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise DataError(
                f"{count} columns of '{path}' are named {name!r}, apart from spaces and the coding "
                "of accents. Give each column a name of its own."
            )
    return frame.rename(names).with_columns(pl.col(pl.String).str.strip_chars().str.normalize())
