"""The commands that judge a classifier, or the columns that it could use."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import betahat as bh
from betahat.cli.analysis import rows_for
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading
from betahat.cli.regression import Formula

Judged = Annotated[
    str,
    Parameter(help="A model written by --save, or `'truth ~ column'` for a column of the data."),
]
Positive = Annotated[
    str | None,
    Parameter(help="The event. By default the later of two classes.", allow_leading_hyphen=True),
]
Weights = Annotated[str | None, Parameter(help="A column that counts the cases in each row.")]


def _opened(text: str, *, is_file: bool) -> tuple[Any, tuple[Path, ...]]:
    """A saved model with its file, or else the text itself."""
    with suppress(OSError):
        is_file = is_file or Path(text).is_file()
    if is_file:
        return bh.load(text), (Path(text).expanduser(),)
    return text, ()


def confusion(
    model: Judged,
    data: DataFile,
    /,
    *,
    cutoff: float | None = None,
    positive: Positive = None,
    weights: Weights = None,
    level: float = 0.95,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Count true against predicted classes, with accuracy, sensitivity and the other rates.

        betahat confusion "sex ~ body_mass_g" example:penguins --cutoff 4000

    Args:
        cutoff: Predict the event where its probability or score exceeds this.
        level: The coverage of the intervals.
    """
    fit, files = _opened(model, is_file="~" not in model[1:])
    source = rows_for(fit, data, reading)
    output.deliver(
        (*files, *source.origin.files),
        lambda: bh.confusion(
            fit, source, cutoff=cutoff, positive=positive, weights=weights, level=level
        ),
    )


def roc(
    model: Judged,
    data: DataFile,
    /,
    *,
    positive: Positive = None,
    against: str | None = None,
    costs: tuple[float, float] | None = None,
    weights: Weights = None,
    level: float = 0.95,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Measure the area under the ROC curve, compare two curves, and choose a cut-off.

        betahat roc "sex ~ body_mass_g" example:penguins --against bill_depth_mm --costs 1 3

    Args:
        against: A second saved model, or a column of scores, for DeLong's paired test.
        costs: Two numbers: the cost of a false positive, then that of a false negative.
        level: The coverage of the intervals.
    """
    fit, files = _opened(model, is_file="~" not in model[1:])
    source = rows_for(fit, data, reading)
    rival: Any = against
    if against is not None and against not in source:
        rival, more = _opened(against, is_file=against.endswith(".bh"))
        files += more
    output.deliver(
        (*files, *source.origin.files),
        lambda: bh.roc(
            fit, source, positive=positive, against=rival, costs=costs, weights=weights, level=level
        ),
    )


def information_value(
    formula: Formula,
    data: DataFile,
    /,
    *,
    bins: int = 10,
    positive: Positive = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Rank columns by how much each says about an event, with weights of evidence.

        betahat information-value "sex ~ ." example:penguins --bins 5

    Args:
        bins: The most bins for a column of numbers.
    """
    source = reading.open(data)
    output.deliver(
        source.origin.files,
        lambda: bh.information_value(formula, source, bins=bins, positive=positive),
    )


COMMANDS = [confusion, roc, information_value]
