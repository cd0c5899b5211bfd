"""The commands that fit a regression and then check it, test its terms or select them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading
from betahat.cli.regression import (
    DISTRIBUTION,
    FITTING,
    Augment,
    Distribution,
    Fitting,
    Formula,
    fitted,
)
from betahat.core.errors import OptionError


def check(
    formula: Formula,
    data: DataFile,
    /,
    *,
    distribution: Distribution = DISTRIBUTION,
    fitting: Fitting = FITTING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Test the assumptions of an lm, or with --family of a glm.

    betahat check "body_mass_g ~ flipper_length_mm + species" example:penguins
    """
    source = reading.open(data)
    output.deliver(
        source.origin.files, lambda: fitted(formula, source, distribution, fitting).check()
    )


def anova(
    *models: str,
    type: Literal["1", "2", "3", "I", "II", "III"] | None = None,
    distribution: Distribution = DISTRIBUTION,
    fitting: Fitting = FITTING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Test each term of a model, or several nested models against one another.

        betahat anova "body_mass_g ~ species * sex" example:penguins --type 2

    Args:
        models: One or more formulas and then the data file; or else saved models.
        type: For one model: 1 (the default) adds the terms in order, 2 adjusts each for all that
            do not contain it, and 3 for all the others.
    """
    kind = int(type) if type and type.isdecimal() else type
    if models and all(Path(model).suffix == ".bh" or "~" not in model for model in models):
        if distribution != DISTRIBUTION or fitting != FITTING:
            raise OptionError("Saved models are already fitted, so they take no options of a fit.")
        output.deliver(tuple(map(Path, models)), lambda: bh.anova(*map(bh.load, models), type=kind))
        return
    if len(models) < 2:
        raise OptionError('Give a formula and then the data, as in: anova "y ~ a * b" data.csv')
    *formulas, data = models
    source = reading.open(data)

    def compute() -> Any:
        return bh.anova(*(fitted(x, source, distribution, fitting) for x in formulas), type=kind)

    output.deliver(source.origin.files, compute)


def step(
    formula: Formula,
    data: DataFile,
    /,
    *,
    direction: Literal["both", "backward", "forward"] = "both",
    scope: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    keep: str | None = None,
    criterion: Literal["aic", "bic"] = "aic",
    distribution: Distribution = DISTRIBUTION,
    fitting: Fitting = FITTING,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Select the terms of an lm, or with --family of a glm, one step at a time.

        betahat step "Alcohol ~ . - cultivar" example:wine --criterion bic

    Args:
        direction: With forward and no --scope, the search starts from no terms and chooses among
            those of the formula.
        scope: The terms that may be added, such as `'x + z + x:z'`.
        keep: Terms to force in.
        criterion: What to minimise.
    """
    source = reading.open(data)

    def compute() -> Any:
        fit = fitted(formula, source, distribution, fitting)
        return bh.step(fit, direction=direction, scope=scope, keep=keep, criterion=criterion)

    output.deliver(source.origin.files, compute, augment)


COMMANDS: list[Any] = [check, anova, step]
