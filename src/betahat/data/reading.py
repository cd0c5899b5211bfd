"""The public `read`."""

import warnings
from typing import Any, Literal

import polars as pl

from betahat.core.errors import BetahatWarning, DataError
from betahat.core.output import PathLike
from betahat.core.progress import working
from betahat.data.opening import open_file


def read(
    path: PathLike,
    *,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    dates: Literal["dmy", "mdy"] | None = None,
    sample: int | None = None,
) -> pl.DataFrame:
    """Read delimited text, an Excel workbook or Parquet, or all the files that match a pattern.

    The layout, the encoding and each column's type are found from the file. Where it is ambiguous,
    the error names the option that settles it.

    Args:
        path: A file, or a pattern such as `sales-*.csv`.
        separator: The character between cells, or "none" for a single column.
        decimal: The decimal mark.
        encoding: The text encoding, such as "cp1252".
        sheet: A worksheet's name, or its number counted from 1.
        dates: Whether the day or the month comes first.
        sample: Keep only this many rows, drawn at random. The file need not fit in memory.

    >>> import betahat as bh
    >>> bh.read(bh.datasets.path("penguins")).shape
    (344, 8)
    """
    with working("Reading the file"):
        options: dict[str, Any] = {"separator": separator, "decimal": decimal, "encoding": encoding}
        options |= {"sheet": sheet, "dates": dates, "sample": sample}
        source = open_file(path, stream=False if sample is None else None, **options)
        frame: pl.DataFrame = source.frame()
        if source.origin.problems:
            raise DataError(next(iter(source.origin.problems.values())))
    for finding in source.origin.findings:
        if finding.severity != "note":
            warnings.warn(f"{finding.message} {finding.remedy}", BetahatWarning, stacklevel=2)
    return frame
