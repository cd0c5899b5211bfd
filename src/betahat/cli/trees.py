"""The commands for a tree and for a forest."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, fit_and_deliver
from betahat.cli.regression import Formula


@Parameter(name="*", group=Group("The response and the rows", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Growing:
    """Options that all models of trees share.

    Args:
        weights: A column of weights.
        task: By default, categories and a response of two values are classes.
        positive: Which of two classes is the event. By default the later.
        seed: Fixes whatever is random.
    """

    weights: str | None = None
    task: Literal["classification", "regression"] | None = None
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    seed: int = 0


GROWING = Growing()
ManyLevels = Annotated[
    int, Parameter(help="A factor with more levels is credited only with its gain beyond chance.")
]


def tree(
    formula: Formula,
    data: DataFile,
    /,
    *,
    prune: Literal["one_se", "min"] = "one_se",
    no_prune: bool = False,
    cp: float | None = None,
    folds: int = 10,
    max_depth: int = 30,
    min_split: int | None = None,
    min_leaf: int | None = None,
    criterion: Literal["gini", "entropy", "variance"] | None = None,
    many_levels: ManyLevels = 10,
    augment: Path | None = None,
    growing: Growing = GROWING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Grow a decision tree, and prune it by cross-validation.

        betahat tree "species ~ ." example:penguins --plot tree.png

    Args:
        prune: Keep the smallest tree within one standard error of the best, or the best itself.
        no_prune: Keep the whole tree.
        cp: A split must lower the error by this share. By default 0.01, or 0 without pruning.
        folds: The folds of the cross-validation.
        max_depth: The most splits on the way to a leaf.
        min_split: The fewest rows in a node that is split. By default 20.
        min_leaf: The fewest rows in a leaf. By default a third of min-split.
        criterion: By default gini for classes and variance for numbers.
        augment: Write the data, with the predictions, to this file.
    """
    pruning = False if no_prune else prune == "one_se" or prune
    sizes = {"max_depth": max_depth, "min_split": min_split, "min_leaf": min_leaf}
    options = {"prune": pruning, "cp": cp, "folds": folds, **sizes, "criterion": criterion}
    fit_and_deliver(
        bh.tree,
        formula,
        data,
        growing,
        output,
        reading,
        augment,
        many_levels=many_levels,
        **options,
    )


def forest(
    formula: Formula,
    data: DataFile,
    /,
    *,
    trees: int = 500,
    mtry: int | Literal["all"] | None = None,
    max_depth: int | None = None,
    min_split: int | None = None,
    min_leaf: int = 1,
    fraction: float = 1.0,
    many_levels: ManyLevels = 10,
    augment: Path | None = None,
    growing: Growing = GROWING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Grow a random forest, and show its out-of-bag error and the terms that matter.

        betahat forest "species ~ ." example:penguins --report forest.html

    Args:
        trees: The number of trees.
        mtry: The columns tried at each split. By default their square root, or a third for numbers.
        max_depth: The most splits on the way to a leaf.
        min_split: The fewest draws in a node that is split. By default 2, or 6 for numbers.
        min_leaf: The fewest different rows in a leaf.
        fraction: The size of each tree's sample, as a share of the rows.
        augment: Write the data, with the out-of-bag predictions, to this file.
    """
    sizes = {"max_depth": max_depth, "min_split": min_split, "min_leaf": min_leaf}
    options = {"trees": trees, "mtry": mtry, **sizes, "fraction": fraction}
    fit_and_deliver(
        bh.forest,
        formula,
        data,
        growing,
        output,
        reading,
        augment,
        many_levels=many_levels,
        **options,
    )


COMMANDS = [tree, forest]
