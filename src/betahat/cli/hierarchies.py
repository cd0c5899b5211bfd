"""The commands for hierarchies and silhouettes."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import betahat as bh
from betahat.cli.columns import Augment, ColumnNames, Scale, analyse
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading
from betahat.core.errors import OptionError

Cut = Annotated[
    int | None,
    Parameter(name=["--k", "-k"], help="Cut the tree into this many clusters, and describe them."),
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Measuring:
    """Options that these commands share.

    Args:
        distance: By default euclidean, or gower for categories named or alone. With precomputed,
            the file is a square table of distances.
    """

    columns: ColumnNames = None
    distance: Literal["euclidean", "manhattan", "cosine", "gower", "precomputed"] | None = None
    scale: Scale = True


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Branching(Measuring):
    """Options that both kinds of hierarchy share.

    Args:
        height: Cut the tree at this height, in place of k.
        names: A column that names the leaves of the dendrogram.
        max_rows: Refuse more rows than this. By default 30,000, or 100,000 if no matrix is needed.
    """

    height: float | None = None
    names: str | None = None
    max_rows: int | None = None


MEASURING, BRANCHING = Measuring(), Branching()


def hclust(
    data: DataFile,
    /,
    k: Cut = None,
    *,
    linkage: Literal[
        "complete", "average", "single", "ward", "ward.D2", "ward.D", "centroid"
    ] = "complete",
    branching: Branching = BRANCHING,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Build a tree of clusters by merging the closest, and cut it into k.

        betahat hclust example:penguins 3 --linkage ward --plot tree.png

    Args:
        linkage: The distance between two clusters. ward is R's ward.D2.
    """
    _tree(bh.hclust, data, output, reading, augment, k=k, linkage=linkage, **asdict(branching))


def diana(
    data: DataFile,
    /,
    k: Cut = None,
    *,
    branching: Branching = BRANCHING,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Build a tree of clusters by splitting the widest, and cut it into k.

    betahat diana example:house_votes 2
    """
    _tree(bh.diana, data, output, reading, augment, k=k, **asdict(branching))


def silhouette(
    data: DataFile,
    /,
    labels: str,
    *,
    measuring: Measuring = MEASURING,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Measure how well each row sits in its cluster.

        betahat silhouette example:wine cultivar --plot widths.png

    Args:
        labels: The column that has each row's cluster.
    """
    analyse(bh.silhouette, data, output, reading, augment, labels, **asdict(measuring))


def _tree(
    method: Callable[..., Any],
    data: str,
    output: Output,
    reading: Reading,
    augment: Path | None,
    **options: Any,
) -> None:
    if augment and options["k"] is None and options["height"] is None:
        raise OptionError("--augment writes each row's cluster, so it needs --k or --height.")
    analyse(method, data, output, reading, augment, **options)


COMMANDS = [hclust, diana, silhouette]
