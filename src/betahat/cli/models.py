"""The commands that use a saved result."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import betahat as bh
from betahat.cli.analysis import rows_for
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, require_separate
from betahat.core.characters import safe_text
from betahat.core.errors import OptionError, quoted
from betahat.core.progress import working

Names = Annotated[
    list[str] | None,
    Parameter(consume_multiple=True, help="A heading for each of the files, in their order."),
]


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


def report(*results: Path, output: Path, title: str | None = None, names: Names = None) -> None:
    """Put saved results into one HTML report, with a table of contents.

        betahat report mass.bh clusters.bh --output penguins.html --title Penguins

    Args:
        results: Files written by --save.
        output: The HTML file to write.
        title: The heading of the whole report.
    """
    require_separate(results, output)
    bh.report(_loaded(results, names), path=output, title=title)


def export(result: Path, /, *, table: str | None = None, output: Path | None = None) -> None:
    """Write a saved result's tables as Markdown or LaTeX.

        betahat export mass.bh --table Coefficients --output mass.tex

    Args:
        result: A file written by --save.
        table: Only the table with this title, or this number counted from 1, or tidy.
        output: Write a .md or .tex file. By default Markdown goes to standard output.
    """
    require_separate((result,), output)
    loaded, which = bh.load(result), int(table) if table and table.isdecimal() else table
    if output:
        loaded.export(output, which)
    else:
        print(loaded.to_markdown(which), end="")


def model_table(
    *models: Path,
    names: Names = None,
    uncertainty: Literal["std_error", "interval"] | None = None,
    level: float = 0.95,
    exponentiate: bool = False,
    stars: bool = False,
    digits: int | None = None,
    terms: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    title: str | None = None,
    output: Path | None = None,
) -> None:
    """Set saved regressions side by side, as journals print them.

        betahat model-table small.bh large.bh --names Crude Adjusted --output models.tex

    Args:
        models: Files written by --save.
        uncertainty: What goes beneath each estimate. By default its standard error, or its
            interval with --exponentiate or --level.
        level: The coverage of the intervals.
        exponentiate: Show ratios for the models on a log or log-odds scale.
        stars: Mark p-values under 0.05, 0.01 and 0.001.
        digits: The decimals of the estimates. By default 3, or more for small numbers.
        terms: The terms to show, in order.
        title: The caption.
        output: Write a .md or .tex file. By default plain text goes to standard output.
    """
    require_separate(models, output)
    table = bh.model_table(
        _loaded(models, names),
        uncertainty=uncertainty,
        level=level,
        exponentiate=exponentiate,
        stars=stars,
        digits=digits,
        terms=terms,
        title=title,
    )
    if output:
        table.export(output)
    else:
        print(table)


def _loaded(paths: tuple[Path, ...], names: list[str] | None) -> Any:
    if not paths:
        raise OptionError("Name at least one file that --save wrote.")
    if names and not len(paths) == len(names) == len(set(names)):
        raise OptionError(
            f"The option --names needs a different name for each file, {len(paths)} in all, but "
            f"it has {quoted(names)}."
        )
    results = [bh.load(path) for path in paths]
    return dict(zip(names, results, strict=True)) if names else results


COMMANDS = [predict, show, report, export, model_table]
