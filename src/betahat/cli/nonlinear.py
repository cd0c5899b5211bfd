"""The command for nonlinear least squares."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, fit_and_deliver
from betahat.cli.regression import Augment
from betahat.core.errors import OptionError


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Searching:
    """The options of nls that are not given by parameter.

    Args:
        weights: A column of weights, or an expression such as `'1 / x^2'`.
        search: Look for the best optimum. With --no-search, the fit only descends from the start.
        seed: Fixes the guesses of the search.
    """

    weights: str | None = None
    search: Annotated[bool, Parameter(negative="--no-search")] = True
    seed: int = 0


SEARCHING = Searching()
Curve = Annotated[
    str, Parameter(help="The curve, in quotes: `'y ~ a * exp(b * x)'` or `'y ~ logistic(x)'`.")
]


def _by_name(option: str, settings: list[str] | None) -> dict[str, float | None]:
    values = {}
    for setting in (x for text in settings or () for x in text.split(",")):
        name, _, text = (x.strip() for x in setting.partition("="))
        try:
            values[name] = None if text in ("", "None") else float(text)
        except ValueError:
            raise OptionError(
                f"Write --{option} as NAME=NUMBER, such as a=1,b=-0.5, and not as '{setting}'."
            ) from None
    return values


def nls(
    formula: Curve,
    data: DataFile,
    /,
    *,
    start: list[str] | None = None,
    lower: list[str] | None = None,
    upper: list[str] | None = None,
    searching: Searching = SEARCHING,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Fit a curve by nonlinear least squares.

        betahat nls "body_mass_g ~ a * exp(b * flipper_length_mm)" example:penguins

    Args:
        start: First values for any of the parameters, as `a=1,b=-0.5`. A name alone says that it
            is a parameter.
        lower: Lower bounds, in the same form.
        upper: Upper bounds. A parameter whose two bounds are equal is fixed.
    """
    given = {"start": start, "lower": lower, "upper": upper}
    options = {option: _by_name(option, settings) for option, settings in given.items()}
    fit_and_deliver(bh.nls, formula, data, searching, output, reading, augment, **options)


COMMANDS = [nls]
