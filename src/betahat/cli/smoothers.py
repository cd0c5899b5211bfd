"""The command for loess."""

from typing import Any, Literal

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading
from betahat.cli.regression import Augment, Formula


def _spans(text: str) -> Any:
    """Numbers, or else the text, which loess accepts or explains."""
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        return text


def loess(
    formula: Formula,
    data: DataFile,
    /,
    *,
    span: str = "0.75",
    degree: int = 2,
    weights: str | None = None,
    family: Literal["gaussian", "symmetric"] = "gaussian",
    iterations: int = 4,
    surface: Literal["interpolate", "direct"] = "interpolate",
    scale: bool = True,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Fit a smooth curve or surface by local regression.

        betahat loess "body_mass_g ~ flipper_length_mm" example:penguins --span cv --plot mass.png

    Args:
        span: The share of the rows in each neighbourhood. To choose it by cross-validation, give
            cv, or several such as 0.2,0.4,0.8.
        degree: Of the local polynomials: 0, 1 or 2.
        weights: A column of weights, or an expression such as `'1 / x^2'`.
        family: With symmetric, outlying responses get less weight.
        iterations: The number of fits for the symmetric family.
        surface: A direct surface is slower, and predicts beyond the range of the data.
        scale: Divide several predictors by their trimmed standard deviations.
    """
    source = reading.open(data)
    options: dict[str, Any] = {"degree": degree, "weights": weights, "family": family}
    options |= {"span": _spans(span), "iterations": iterations, "surface": surface, "scale": scale}
    output.deliver(source.origin.files, lambda: bh.loess(formula, source, **options), augment)


COMMANDS = [loess]
