"""The commands for principal components, t-SNE and clusters by density."""

from typing import Annotated

from cyclopts import Parameter

import betahat as bh
from betahat.cli.columns import Augment, ColumnNames, Scale, analyse
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading


def dbscan(
    data: DataFile,
    /,
    *,
    columns: ColumnNames = None,
    eps: float | None = None,
    min_points: int | None = None,
    scale: Scale = True,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Find clusters of any shape where rows lie close together, and call the rest noise.

        betahat dbscan example:penguins --columns bill_depth_mm,flipper_length_mm

    Args:
        eps: The radius of a neighbourhood. By default it is chosen from the data.
        min_points: The rows that a core row has within eps, counting itself.
    """
    options = {"columns": columns, "eps": eps, "min_points": min_points, "scale": scale}
    analyse(bh.dbscan, data, output, reading, augment, **options)


def mean_shift(
    data: DataFile,
    /,
    *,
    columns: ColumnNames = None,
    bandwidth: float | None = None,
    starts: int = 500,
    scale: Scale = True,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Find a cluster around each peak in the density of the rows.

        betahat mean-shift example:penguins --columns bill_length_mm,bill_depth_mm --starts 50

    Args:
        bandwidth: The radius of the kernel. By default it is chosen from the data.
        starts: The most rows to climb from.
    """
    options = {"columns": columns, "bandwidth": bandwidth, "starts": starts, "scale": scale}
    analyse(bh.mean_shift, data, output, reading, augment, **options)


def pca(
    data: DataFile,
    /,
    *,
    columns: ColumnNames = None,
    components: int | None = None,
    scale: Scale = True,
    center: Annotated[bool, Parameter(negative="--no-center")] = True,
    by: str | None = None,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Find the principal components: the few directions in which the rows vary most.

        betahat pca example:wine --by cultivar

    Args:
        components: How many to compute. By default all, or 10 for over 1,000 columns.
        center: Subtract each column's mean.
        by: A column that colours the biplot, and is not analysed.
    """
    options = {"columns": columns, "components": components, "scale": scale, "center": center}
    analyse(bh.pca, data, output, reading, augment, by=by, **options)


def tsne(
    data: DataFile,
    /,
    *,
    columns: ColumnNames = None,
    perplexity: float | None = None,
    dimensions: int = 2,
    iterations: int = 1_000,
    scale: Scale = True,
    by: str | None = None,
    seed: int = 0,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Map the rows in two or three dimensions, keeping near neighbours together.

        betahat tsne example:wine --by cultivar

    Args:
        perplexity: About how many neighbours each row heeds. By default 30, or less for few rows.
        dimensions: 2 or 3.
        iterations: The most steps.
        by: A column that colours the map, and is not analysed.
        seed: Fixes the start.
    """
    options = {"columns": columns, "perplexity": perplexity, "dimensions": dimensions}
    options |= {"iterations": iterations, "scale": scale, "seed": seed}
    analyse(bh.tsne, data, output, reading, augment, by=by, **options)


COMMANDS = [dbscan, mean_shift, pca, tsne]
