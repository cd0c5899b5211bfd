"""Any model's predictions from file to file, a batch of rows at a time."""

import os
import re
import warnings
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from betahat.core.errors import BetahatError, BetahatWarning, OptionError
from betahat.core.memory import require_memory
from betahat.core.output import PathLike, is_among
from betahat.core.progress import working
from betahat.core.values import Columns
from betahat.data.documents import open_for
from betahat.data.opening import Data, frame_beside, open_source, polars_frame
from betahat.data.source import Source
from betahat.results.result import Result, warn

_WARNINGS_KEPT, _BYTES_A_ROW = 3, 1_000


def predict(
    model: Result,
    data: Data,
    output: PathLike,
    *,
    interval: Literal["confidence", "prediction"] | None = None,
    level: float = 0.95,
) -> None:
    """Write a table with a model's predictions beside each row. It need not fit in memory.

    Args:
        model: Any result that predicts.
        data: A file, a pattern, or a pandas, polars or Dask frame.
        output: A CSV, TSV, xlsx or Parquet file.
        interval: Add an interval for the mean, or for a single new row.
        level: The coverage of the interval.

    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm", bh.datasets.penguins())
    >>> bh.predict(fit, bh.datasets.path("penguins"), "predicted.parquet")
    >>> bh.read("predicted.parquet").columns[-1]
    'estimate'
    """
    from betahat.data.files.writer import write_parts

    with working("Predicting"):
        source = open_for(model, data) if isinstance(data, str | os.PathLike) else open_source(data)
        job = Predicting(model, source, interval, level, "The first argument")
        if is_among(output, source.origin.files):
            raise OptionError(f"'{output}' is the data itself. Write to another file.")
        model._require_other_file(output)
        write_parts(job.tables(), output)
    for finding in source.origin.findings:
        if finding.severity != "note":
            warn(finding)
    for message in job.warnings():
        warnings.warn(message, BetahatWarning, stacklevel=2)


class Predicting:
    """`name` is what an error calls the model."""

    def __init__(
        self, model: Any, source: Source, interval: str | None, level: float, name: str
    ) -> None:
        if not hasattr(model, "prediction_columns"):
            what = (
                f"the result of {model.call}"
                if isinstance(model, Result)
                else f"a {type(model).__name__}"
            )
            raise OptionError(f"{name} holds {what}, which makes no predictions.")
        self.model, self.source = model, source
        self._options, self._warned = {"interval": interval, "level": level}, dict[str, None]()

    def _batches(self) -> Iterator[tuple[Source, Columns]]:
        start, empty = 0, None
        for batch in self.source.batches():
            if batch.n_rows:
                yield batch, self._predicted(batch, start)
            start, empty = start + batch.n_rows, None if start else batch
        if not start and empty:
            yield empty, self._predicted(empty, 0)

    def _predicted(self, batch: Source, start: int) -> Columns:
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", BetahatWarning)
                columns: Columns = self.model.prediction_columns(batch, **self._options)
        except BetahatError as error:
            raise type(error)(_from_row(str(error), start)) from error
        where = "" if self.source.in_memory else f"In rows {start + 1} to {start + batch.n_rows}: "
        self._warned |= dict.fromkeys(where + _from_row(str(x.message), start) for x in caught)
        return columns

    def tables(self) -> Iterator[Any]:
        """polars frames of the rows with their predictions."""
        return (polars_frame(frame_beside(*pair)) for pair in self._batches())

    def columns(self) -> Columns:
        """The predictions alone, all at once."""
        rows = self.source.estimated_rows
        require_memory(
            f"JSON of {rows:,} predictions", _BYTES_A_ROW * rows, "Write them with --output."
        )
        parts = [columns for _, columns in self._batches()]
        return {
            name: np.concatenate([np.asarray(x[name], object) for x in parts]) for name in parts[0]
        }

    def warnings(self) -> list[str]:
        messages = [*self._warned]
        if self.source.in_memory or len(messages) <= _WARNINGS_KEPT:
            return messages
        more = len(messages) - _WARNINGS_KEPT
        return [*messages[:_WARNINGS_KEPT], f"Later rows gave {more:,} more such warnings."]


def _from_row(message: str, start: int) -> str:
    """A message about a batch, with its row numbers counted in the whole table.

    The file's own row, which follows in brackets, is right already.
    """
    return (
        re.sub(
            r"(?<=\b[Rr]ow )(?<!\(row )\d+(?:,\d{3})*",
            lambda n: str(int(n[0].replace(",", "")) + start),
            message,
        )
        if start
        else message
    )
