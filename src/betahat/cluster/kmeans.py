"""k-means: clusters of numbers around their means."""

from typing import TYPE_CHECKING

from betahat.cluster.partition import Partition, partition, require_search
from betahat.cluster.space import Surveyed
from betahat.cluster.sparse_rows import is_sparse
from betahat.cluster.streamed import is_too_large, streamed_partition
from betahat.core.options import plain_options, require_flag
from betahat.core.progress import working
from betahat.data.opening import Data
from betahat.data.selection import Names

if TYPE_CHECKING:
    from betahat.cluster.sparse_partition import SparsePartition


@plain_options
def kmeans(
    data: Data,
    k: int,
    *,
    columns: Names = None,
    starts: int | None = None,
    scale: bool = True,
    seed: int = 0,
) -> "Partition | SparsePartition":
    """Divide the rows into `k` clusters with the least sum of squares within them.

    Each start is seeded by k-means++, and ends where no single row can gain by moving, as Hartigan
    and Wong's algorithm (1979) does. In R this is `kmeans(scale(x), k, nstart = 100)`.

    On a large table that is not in memory, the search runs on a sample. Lloyd's (1982) passes over
    all the rows then settle the centres.

    Args:
        data: A file, a pandas, polars or Dask frame, or a dict of columns. Or document vectors
            or a SciPy sparse matrix, which stay sparse.
        k: The number of clusters. They are numbered from 1, the largest first.
        columns: By default the numeric ones, without identifiers.
        starts: By default 100, or as few as 10 on a large table.
        scale: Standardise the columns, so that their units do not matter. Sparse rows are instead
            scaled to length 1, so that the lengths of documents do not.
        seed: Fixes the starts.

    >>> import betahat as bh
    >>> fit = bh.kmeans(bh.datasets.wine().drop("cultivar"), 3)
    >>> fit.tidy()["size"].to_list(), round(fit.glance()["within_ss"], 1)
    ([65, 62, 51], 1270.7)
    """
    options = {"columns": columns, "starts": starts, "scale": scale, "seed": seed}
    require_search(k, starts, seed)
    require_flag("scale", scale)
    with working("Clustering"):
        if is_sparse(data):
            from betahat.cluster.sparse_partition import sparse_partition

            return sparse_partition(kmeans, data, int(k), options)
        surveyed = Surveyed.of(data, columns, "numeric")
        if is_too_large(surveyed):
            return streamed_partition(kmeans, surveyed, int(k), options)
        return partition(kmeans, surveyed.points(scale), k, 0, options)
