"""k-modes: clusters of categories around their most common levels."""

from typing import Literal

from betahat.cluster.partition import Partition, partition, require_search
from betahat.cluster.space import Points
from betahat.core.options import plain_options, require_choice
from betahat.core.progress import working
from betahat.data.opening import Data
from betahat.data.selection import Names
from betahat.formula.holding import hold


@plain_options
def kmodes(
    data: Data,
    k: int,
    *,
    columns: Names = None,
    starts: int | None = None,
    missing: Literal["drop", "category"] = "drop",
    sample: int | None = None,
    seed: int = 0,
) -> Partition:
    """Divide the rows into `k` clusters with the fewest values unlike their modes (Huang, 1998).

    In R this is `klaR::kmodes`, which makes a single start.

    Args:
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        k: The number of clusters. They are numbered from 1, the largest first.
        columns: By default those of categories, or of up to 20 whole numbers, without identifiers.
        starts: By default 100, or as few as 10 on a large table.
        missing: Leave out a row that lacks a value, or take the gap for a category.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the starts.

    >>> import betahat as bh
    >>> fit = bh.kmodes(bh.datasets.house_votes().drop("Class"), 2, missing="category")
    >>> fit.glance()["mismatches"]
    1701
    """
    options = {name: x for name, x in locals().items() if name not in ("data", "k")}
    require_search(k, starts, seed)
    require_choice("missing", missing, ("drop", "category"))
    with working("Clustering"):
        source = hold("kmodes", data, sample, seed, columns=columns).source
        points = Points.of(source, columns, "categorical", missing=missing)
        return partition(kmodes, points, k, 1, options)
