"""The commands that model categories."""

from typing import Annotated

from cyclopts import Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading
from betahat.cli.regression import Formula


def multinom(
    formula: Formula,
    data: DataFile,
    /,
    *,
    weights: str | None = None,
    reference: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Fit a multinomial logistic regression, for a response of several classes.

        betahat multinom "species ~ bill_length_mm" example:penguins --reference Gentoo

    Args:
        weights: A column that says how many cases each row stands for.
        reference: The class that the others are compared with. By default the first.
    """
    source = reading.open(data)
    output.deliver(
        source.origin.files,
        lambda: bh.multinom(formula, source, weights=weights, reference=reference),
    )


def loglinear(
    formula: str, data: DataFile, /, *, output: Output = OUTPUT, reading: Reading = READING
) -> None:
    """Fit a log-linear model to a contingency table.

        betahat loglinear "~ Class * V3 + Class * V2" example:house_votes

    Args:
        formula: `'~ a * b + c'` counts the rows, and `'count ~ a * b + c'` adds up a column.
    """
    source = reading.open(data)
    output.deliver(source.origin.files, lambda: bh.loglinear(formula, source))


COMMANDS = [multinom, loglinear]
