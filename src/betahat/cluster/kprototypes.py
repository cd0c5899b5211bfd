"""k-prototypes: clusters of numbers and categories together."""

from typing import Literal

import numpy as np

from betahat.cluster.partition import Partition, partition, require_search
from betahat.cluster.space import Points
from betahat.core.errors import OptionError
from betahat.core.options import plain_options, require_choice, require_number
from betahat.core.progress import working
from betahat.data.opening import Data
from betahat.data.selection import Names
from betahat.formula.holding import hold


@plain_options
def kprototypes(
    data: Data,
    k: int,
    *,
    columns: Names = None,
    starts: int | None = None,
    gamma: float | None = None,
    scale: bool = True,
    missing: Literal["drop", "category"] = "drop",
    sample: int | None = None,
    seed: int = 0,
) -> Partition:
    """Divide rows of numbers and categories into `k` clusters (Huang, 1998).

    A row's cost is its squared distance from its cluster's means, plus `gamma` for each category
    that is not the cluster's mode. In R this is `clustMixType::kproto`, on standardised numbers.

    Args:
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        k: The number of clusters. They are numbered from 1, the largest first.
        columns: By default all but identifiers and dates.
        starts: By default 100, or as few as 10 on a large table.
        gamma: By default the numbers' mean variance over the categories' mean Gini impurity, so
            that a column of either kind counts about as much.
        scale: Standardise the numeric columns, so that their units do not matter.
        missing: Leave out a row that lacks a category, or take the gap for one.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the starts.

    >>> import betahat as bh
    >>> fit = bh.kprototypes(bh.datasets.penguins().drop("year", "sex"), 3)
    >>> fit.tidy()["species"].to_list()
    ['Adelie', 'Gentoo', 'Chinstrap']
    """
    options = {name: x for name, x in locals().items() if name not in ("data", "k")}
    require_search(k, starts, seed)
    require_choice("missing", missing, ("drop", "category"))
    if gamma is not None:
        require_number("gamma", gamma)
        if gamma > 1e100:
            raise OptionError(f"The option gamma is {gamma:g}, too large to add up. Use kmodes.")
    with working("Clustering"):
        source = hold("kprototypes", data, sample, seed, columns=columns).source
        points = Points.of(source, columns, "mixed", scale=scale, missing=missing)
        return partition(kprototypes, points, k, gamma or balanced_gamma(points), options)


def balanced_gamma(points: Points) -> float:
    if not (points.x.size and points.codes.size):
        return 1.0
    impurities = [1 - np.sum((np.bincount(codes) / points.n) ** 2) for codes in points.codes.T]
    return float(np.mean((points.space.spread / points.space.scale) ** 2) / np.mean(impurities))
