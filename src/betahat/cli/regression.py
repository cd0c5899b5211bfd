"""The commands that fit a regression."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading

if TYPE_CHECKING:
    from betahat.data.source import Source

Formula = Annotated[
    str, Parameter(help="The model in R's notation, in quotes: `'y ~ log(x) + group'`.")
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Fitting:
    """The options of both lm and glm.

    Args:
        weights: A column of weights, or an expression such as `'1 / x^2'`.
        offset: A term whose coefficient is fixed at 1, such as `'log(exposure)'`.
        robust: HC0, HC1, HC2 or HC3, for standard errors that allow unequal variances.
        cluster: A column of groups whose rows may be correlated, for clustered standard errors.
        standardize: Also show the effect of one standard deviation of each column.
    """

    weights: str | None = None
    offset: str | None = None
    robust: str | None = None
    cluster: str | None = None
    standardize: bool = False


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Distribution:
    """The options of glm alone.

    Args:
        family: gaussian (the default), binomial, poisson, gamma, inverse_gaussian, quasibinomial,
            quasipoisson or negative_binomial.
        link: identity, log, logit, probit, cloglog, cauchit, inverse, sqrt or inverse_square.
            By default, the family's usual one.
        positive: The value of a two-valued response that is the event. By default the later one.
        theta: The negative binomial's shape, if it is known.
    """

    family: str | None = None
    link: str | None = None
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    theta: float | None = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


FITTING, DISTRIBUTION = Fitting(), Distribution()
Augment = Annotated[
    Path | None, Parameter(help="Write the data, with fitted values and residuals, to this file.")
]


def fitted(formula: str, source: "Source", distribution: Distribution, fitting: Fitting) -> Any:
    """An lm, or a glm if any of its own options is given."""
    if distribution.given:
        return bh.glm(formula, source, **asdict(fitting), **distribution.given)
    return bh.lm(formula, source, **asdict(fitting))


def lm(
    formula: Formula,
    data: DataFile,
    /,
    *,
    fitting: Fitting = FITTING,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Fit a linear regression.

    betahat lm "body_mass_g ~ flipper_length_mm + species" example:penguins --report mass.html
    """
    source = reading.open(data)
    output.deliver(source.origin.files, lambda: bh.lm(formula, source, **asdict(fitting)), augment)


def glm(
    formula: Formula,
    data: DataFile,
    /,
    *,
    distribution: Distribution = DISTRIBUTION,
    fitting: Fitting = FITTING,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Fit a logistic, Poisson or other generalised linear model.

    betahat glm "sex ~ body_mass_g + species" example:penguins --family binomial
    """
    source, options = reading.open(data), asdict(fitting) | distribution.given
    output.deliver(source.origin.files, lambda: bh.glm(formula, source, **options), augment)


COMMANDS = [lm, glm]
