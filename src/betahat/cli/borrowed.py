"""The commands for nearest neighbours, support vector machines and neural networks."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, fit_and_deliver
from betahat.cli.regression import Formula
from betahat.core.errors import OptionError


@Parameter(name="*", group=Group("The response and the columns", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Learning:
    """Options that the three models share.

    Args:
        task: By default, categories and a response of two values are classes.
        scale: Standardise the numeric columns.
        positive: Which of two classes is the event. By default the later.
        seed: Fixes whatever is random.
    """

    task: Literal["classification", "regression"] | None = None
    scale: Annotated[bool, Parameter(negative="--no-scale")] = True
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    seed: int = 0


LEARNING = Learning()


def knn(
    formula: Formula,
    data: DataFile,
    /,
    *,
    k: Annotated[int, Parameter(name=["--k", "-k"])] = 5,
    weighting: Literal["equal", "distance"] = "equal",
    learning: Learning = LEARNING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Predict a class or a number from the nearest rows.

        betahat knn "species ~ bill_length_mm + bill_depth_mm" example:penguins --k 7

    Args:
        k: The number of neighbours.
        weighting: With distance, a neighbour counts by 1 / distance.
    """
    fit_and_deliver(bh.knn, formula, data, learning, output, reading, k=k, weighting=weighting)


def svm(
    formula: Formula,
    data: DataFile,
    /,
    *,
    kernel: Literal["radial", "linear", "polynomial", "sigmoid"] = "radial",
    cost: float = 1.0,
    gamma: float | None = None,
    degree: int = 3,
    coef0: float = 0.0,
    epsilon: float = 0.1,
    tolerance: float = 0.001,
    learning: Learning = LEARNING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Fit a support vector machine, for classes or numbers.

        betahat svm "species ~ bill_length_mm + bill_depth_mm" example:penguins --cost 10

    Args:
        kernel: How the likeness of two rows is measured.
        cost: The penalty for a row on the wrong side of its margin. More fits more closely.
        gamma: The kernel's scale. By default, 1 over the number of columns.
        degree: The power of the polynomial kernel.
        coef0: The constant of the polynomial and sigmoid kernels.
        epsilon: In a regression, errors up to this many standard deviations cost nothing.
        tolerance: How nearly the optimum must be reached.
    """
    options = {"kernel": kernel, "cost": cost, "gamma": gamma, "degree": degree, "coef0": coef0}
    options |= {"epsilon": epsilon, "tolerance": tolerance}
    fit_and_deliver(bh.svm, formula, data, learning, output, reading, **options)


def mlp(
    formula: Formula,
    data: DataFile,
    /,
    *,
    hidden: str = "16",
    decay: float = 1.0,
    iterations: int | None = None,
    learning: Learning = LEARNING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Fit a neural network, for classes or numbers.

        betahat mlp "body_mass_g ~ flipper_length_mm + species" example:penguins --hidden 8,4

    Args:
        hidden: The number of units in each hidden layer, with commas between them.
        decay: The penalty on the weights. More gives a smoother model.
        iterations: The most passes over the rows.
    """
    try:
        layers = [int(size) for size in hidden.split(",")]
    except ValueError:
        raise OptionError(
            f"The option hidden must be whole numbers such as 16 or 32,8, but it is {hidden!r}."
        ) from None
    options = {"hidden": layers, "decay": decay, "iterations": iterations}
    fit_and_deliver(bh.mlp, formula, data, learning, output, reading, **options)


COMMANDS = [knn, svm, mlp]
