"""The commands for boosting."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, fit_and_deliver
from betahat.cli.regression import Formula
from betahat.cli.trees import GROWING, Growing, ManyLevels

Rounds = Annotated[
    int | Literal["auto"],
    Parameter(
        help="The number of rounds, or auto to choose it on held-out rows.", show_choices=False
    ),
]
Holdout = Annotated[
    float | None,
    Parameter(help="A share of the rows to hold out. The rounds that suit them best are kept."),
]
Patience = Annotated[
    int, Parameter(help="Stop after this many rounds without progress on the held-out rows.")
]


def adaboost(
    formula: Formula,
    data: DataFile,
    /,
    *,
    rounds: Rounds = 100,
    max_depth: int = 1,
    min_leaf: int = 1,
    learning_rate: float = 1.0,
    holdout: Holdout = None,
    patience: Patience = 100,
    many_levels: ManyLevels = 10,
    augment: Path | None = None,
    growing: Growing = GROWING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Classify by AdaBoost, and show each round's split, error and alpha.

        betahat adaboost "Class ~ ." example:house_votes --rounds 20

    Args:
        max_depth: The most splits on the way to a leaf. 1 gives stumps.
        min_leaf: The fewest rows in a leaf.
        learning_rate: Multiplies every alpha.
        augment: Write the data, with the predictions, to this file.
    """
    options = {"rounds": rounds, "max_depth": max_depth, "min_leaf": min_leaf}
    pace = {"learning_rate": learning_rate, "holdout": holdout, "patience": patience}
    shared = formula, data, growing, output, reading, augment
    fit_and_deliver(bh.adaboost, *shared, **options, **pace, many_levels=many_levels)


def boost(
    formula: Formula,
    data: DataFile,
    /,
    *,
    rounds: Rounds = "auto",
    learning_rate: float = 0.1,
    leaves: int | None = None,
    max_depth: int | None = None,
    min_leaf: int | None = None,
    column_share: float | None = None,
    penalty: float | None = None,
    loss: Literal["squared", "absolute", "poisson", "log_loss"] | None = None,
    holdout: Holdout = None,
    patience: Patience = 20,
    augment: Path | None = None,
    growing: Growing = GROWING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Fit gradient-boosted trees, with as many rounds as help on held-out rows.

        betahat boost "body_mass_g ~ ." example:penguins --plot boost.png

    Args:
        learning_rate: The share of each tree's step that is taken.
        leaves: The most leaves in a tree. By default from 4 to 31, as the rows allow.
        max_depth: The most splits on the way to a leaf.
        min_leaf: The fewest rows in a leaf. By default 20, or fewer in a small table.
        column_share: The share of the columns that a split tries. By default 0.5 below 10,000
            rows, and otherwise 1.
        penalty: The ridge penalty on a leaf's value. By default 1, or more for rare events.
        loss: By default squared for numbers, and log_loss for classes.
        augment: Write the data, with the predictions, to this file.
    """
    pace = {"rounds": rounds, "learning_rate": learning_rate, "holdout": holdout}
    sizes = {"leaves": leaves, "max_depth": max_depth, "min_leaf": min_leaf}
    options = {"column_share": column_share, "penalty": penalty, "loss": loss, "patience": patience}
    shared = formula, data, growing, output, reading, augment
    fit_and_deliver(bh.boost, *shared, **pace, **sizes, **options)


COMMANDS = [adaboost, boost]
