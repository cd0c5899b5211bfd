"""The commands for k-means and its kin."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

import betahat as bh
from betahat.cli.columns import Augment, ColumnNames, Scale, analyse
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading

K = Annotated[int, Parameter(name=["--k", "-k"], help="The number of clusters.")]
Missing = Annotated[
    Literal["drop", "category"],
    Parameter(help="Leave out a row that lacks a category, or take the gap for one."),
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Searching:
    """Options that these commands share.

    Args:
        starts: By default 100, or as few as 10 on a large table.
        seed: Fixes the starts.
    """

    columns: ColumnNames = None
    starts: int | None = None
    seed: int = 0


SEARCHING = Searching()


def kmeans(
    data: DataFile,
    /,
    k: K,
    *,
    searching: Searching = SEARCHING,
    scale: Scale = True,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Divide the rows into k clusters by their numbers, and describe each.

    betahat kmeans example:penguins 3 --augment clustered.csv
    """
    analyse(bh.kmeans, data, output, reading, augment, k, scale=scale, **asdict(searching))


def kmodes(
    data: DataFile,
    /,
    k: K,
    *,
    searching: Searching = SEARCHING,
    missing: Missing = "drop",
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Divide the rows into k clusters by their categories, and describe each.

    betahat kmodes example:house_votes 2 --missing category
    """
    analyse(bh.kmodes, data, output, reading, augment, k, missing=missing, **asdict(searching))


def kprototypes(
    data: DataFile,
    /,
    k: K,
    *,
    searching: Searching = SEARCHING,
    gamma: float | None = None,
    scale: Scale = True,
    missing: Missing = "drop",
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Divide the rows into k clusters by their numbers and categories, and describe each.

        betahat kprototypes example:penguins 3 --report segments.html

    Args:
        gamma: The cost of a category that differs. By default it balances the two kinds of column.
    """
    options = {"gamma": gamma, "scale": scale, "missing": missing, **asdict(searching)}
    analyse(bh.kprototypes, data, output, reading, augment, k, **options)


def choose_k(
    data: DataFile,
    /,
    *,
    max_k: int = 10,
    method: Literal["kmeans", "kmodes", "kprototypes"] | None = None,
    references: int = 50,
    searching: Searching = SEARCHING,
    scale: Scale = True,
    missing: Missing = "drop",
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Recommend a number of clusters, by the elbow, the silhouette and the gap.

        betahat choose-k example:wine --plot k.png

    Args:
        max_k: The most clusters to try.
        method: By default kmeans, or kmodes if no column holds measurements.
        references: The uniform tables that the gap compares with. 0 leaves the gap out.
    """
    options = {"max_k": max_k, "method": method, "references": references, **asdict(searching)}
    analyse(bh.choose_k, data, output, reading, None, scale=scale, missing=missing, **options)


COMMANDS = [kmeans, kmodes, kprototypes, choose_k]
