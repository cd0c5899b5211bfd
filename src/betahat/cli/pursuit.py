"""The command for projection pursuit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cyclopts import Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, fit_and_deliver
from betahat.cli.regression import Formula


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Pursuing:
    """The options of ppr.

    Args:
        terms: The number of terms. By default it is chosen by cross-validation.
        max_terms: How many terms are added before the weakest are removed.
        folds: The number of folds that choose the number of terms.
        iterations: The most iterations of the final fit.
        weights: A column of weights, or an expression such as `'1 / x^2'`.
        task: Take a response of two numbers for a number, and not for classes.
        seed: Fixes whatever is random.
    """

    terms: int | None = None
    max_terms: int | None = None
    folds: int = 5
    iterations: int = 200
    weights: str | None = None
    task: Literal["regression"] | None = None
    seed: int = 0


PURSUING = Pursuing()


def ppr(
    formula: Formula,
    data: DataFile,
    /,
    *,
    pursuing: Pursuing = PURSUING,
    augment: Path | None = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Fit a sum of smooth functions of linear combinations of the columns.

        betahat ppr "body_mass_g ~ ." example:penguins --plot ridges.png

    Args:
        augment: Write the data, with the predictions, to this file.
    """
    fit_and_deliver(bh.ppr, formula, data, pursuing, output, reading, augment)


COMMANDS = [ppr]
