"""The commands that use a saved result."""

import sys
import warnings
from pathlib import Path
from typing import Literal

import betahat as bh
from betahat.cli.analysis import rows_for
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, require_separate
from betahat.core.errors import BetahatWarning, OptionError
from betahat.render.characters import safe_text


def predict(
    model: Path,
    data: DataFile,
    /,
    *,
    interval: Literal["confidence", "prediction"] | None = None,
    level: float = 0.95,
    output: Path | None = None,
    json: bool = False,
    reading: Reading = READING,
) -> None:
    """Add a saved model's predictions to each row of a table.

        betahat predict mass.bh new.csv --interval prediction --output predicted.csv

    Args:
        model: A file written by --save.
        interval: Add an interval for the mean (confidence) or for a single new row (prediction).
        level: The coverage of the interval.
        output: Write a CSV, TSV, xlsx or Parquet file. By default CSV goes to standard output.
        json: Print the predictions as JSON.
    """
    from betahat.data.files.writer import csv_text, write_file
    from betahat.data.opening import frame_beside
    from betahat.render.json import result_json

    source = rows_for(fit := bh.load(model), data, reading)
    require_separate((model, *source.origin.files), output)
    if not hasattr(fit, "prediction_columns"):
        raise OptionError(f"'{model}' holds the result of {fit.call}, which makes no predictions.")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BetahatWarning)
        columns = fit.prediction_columns(source, interval=interval, level=level)
    notes = [finding.message for finding in source.origin.findings]
    notes += [*fit.prediction_notes, *(str(warning.message) for warning in caught)]
    if output:
        write_file(frame_beside(source, columns), output)
    if json:
        print(result_json({"n": source.n_rows}, columns, source.origin.findings))
    elif not output:
        sys.stdout.write(csv_text(frame_beside(source, columns)))
    for note in notes:
        print(safe_text(note), file=sys.stderr)


def show(model: Path, /, *, output: Output = OUTPUT) -> None:
    """Print, plot or report a saved result.

    Args:
        model: A file written by --save.
    """
    output.deliver((model,), lambda: bh.load(model))


COMMANDS = [predict, show]
