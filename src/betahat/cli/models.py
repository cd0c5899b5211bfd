"""The commands that use a saved result."""

import sys
from pathlib import Path
from typing import Literal

import betahat as bh
from betahat.cli.analysis import rows_for
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, require_separate
from betahat.core.progress import working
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
    from betahat.data.files.writer import write_parts, write_text
    from betahat.render.json import result_json
    from betahat.results.predicting import Predicting

    source = rows_for(fit := bh.load(model), data, reading)
    require_separate((model, *source.origin.files), output)
    job = Predicting(fit, source, interval, level, f"'{model}'")
    with working("Predicting"):
        if output:
            write_parts(job.tables(), output)
        if json:
            columns = job.columns()
        elif not output:
            write_text(job.tables(), sys.stdout)
    if json:
        print(result_json({"n": source.n_rows}, columns, source.origin.findings))
    notes = [*(x.message for x in source.origin.findings), *fit.prediction_notes, *job.warnings()]
    for note in notes:
        print(safe_text(note), file=sys.stderr)


def show(model: Path, /, *, output: Output = OUTPUT) -> None:
    """Print, plot or report a saved result.

    Args:
        model: A file written by --save.
    """
    output.deliver((model,), lambda: bh.load(model))


COMMANDS = [predict, show]
