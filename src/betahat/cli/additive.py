"""The command for gam."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, fit_and_deliver
from betahat.cli.regression import Formula


def gam(
    formula: Formula,
    data: DataFile,
    /,
    *,
    family: str = "gaussian",
    link: str | None = None,
    method: Literal["reml", "gcv", "backfit"] = "reml",
    select: bool = False,
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    weights: str | None = None,
    offset: str | None = None,
    theta: float | None = None,
    augment: Path | None = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Fit a model with smooth terms, such as s(x), s(x, by = group) and te(x, z).

        betahat gam "body_mass_g ~ s(bill_length_mm) + sex" example:penguins --plot effects.png

    Args:
        family: Any family of glm.
        link: By default the family's own.
        method: How smoothness is chosen. With backfit you give it, as in s(x, df = 4).
        select: Let a useless smooth vanish altogether.
        positive: The value of a two-valued response that is the event. By default the later one.
        weights: A column, or an expression of columns.
        offset: A term whose coefficient is fixed at 1, such as log(exposure).
        theta: The negative binomial's shape, if it is known.
        augment: Write the data, with fitted values and residuals, to this file.
    """
    options = {"family": family, "link": link, "method": method, "select": select, "theta": theta}
    options |= {"positive": positive, "weights": weights, "offset": offset}
    fit_and_deliver(bh.gam, formula, data, None, output, reading, augment, **options)


COMMANDS = [gam]
