"""Agglomerative hierarchical clustering."""

from typing import Literal, TypeAlias, get_args

from betahat.cluster.capacity import holds_matrix, require_room, too_large
from betahat.cluster.dendrogram import Dendrogram
from betahat.cluster.distances import Distance
from betahat.cluster.hierarchy import Hierarchy
from betahat.cluster.linkage import by_centroids, by_matrix, by_spanning_tree
from betahat.cluster.raising import raised
from betahat.core.options import plain_options, require_choice
from betahat.data.opening import Data
from betahat.data.selection import Names
from betahat.kernels.pairs.layout import AVERAGE, CENTROID, COMPLETE, ROOT, SINGLE, WARD, Metric
from betahat.results.result import given_options

Linkage: TypeAlias = Literal[
    "complete", "average", "single", "ward", "ward.D2", "ward.D", "centroid"
]
_RULES = {"single": SINGLE, "complete": COMPLETE, "average": AVERAGE, "centroid": CENTROID}
# These work on squared distances, which for Euclidean ones follow from the centroids.
_SQUARED = ("ward", "ward.D2", "centroid")
# Up to these sizes the matrix is used even where it need not be, since it breaks ties as R does.
_FEW_FOR_SINGLE, _FEW_FOR_CENTROIDS = 2_000, 10_000
_WIDE = 64


@plain_options
def hclust(
    data: Data,
    k: int | None = None,
    *,
    linkage: Linkage = "complete",
    distance: Distance | None = None,
    columns: Names = None,
    scale: bool = True,
    height: float | None = None,
    names: str | None = None,
    max_rows: int | None = None,
    sample: int | None = None,
) -> Hierarchy:
    """Build a tree of clusters by merging the closest two, until one is left.

    It equals R's `hclust(dist(scale(x)), method)` (Lance and Williams 1967), also where distances
    are tied. "ward" is R's "ward.D2", and "centroid" has the square roots of the heights of
    `hclust(dist(scale(x))^2, "centroid")`, which are the distances between the centroids.

    Args:
        k: Also cut the tree into this many clusters, and describe them.
        linkage: The distance between two clusters.
        distance: By default "euclidean", or "gower" if categories are named or alone. With
            "precomputed", `data` is a square table or array of distances, or a condensed vector.
        columns: By default all that suit; the result says which were left out, and why.
        scale: Standardise the numbers first.
        height: Cut the tree at this height, in place of `k`.
        names: A column that names the leaves. It is not clustered on, unless `columns` has it.
        max_rows: More rows are refused: by default 30,000, or 100,000 if no matrix is needed.
        sample: Use only this many rows, drawn at random.

    >>> import betahat as bh
    >>> tree = bh.hclust({"x": [1, 2, 10, 12, 30]}, linkage="average", scale=False)
    >>> tree.heights
    array([ 1.  ,  2.  ,  9.5 , 23.75])
    >>> tree.cut(3)
    array([1, 1, 2, 2, 3])
    """
    require_choice("linkage", linkage, get_args(Linkage))
    rule, squared = _RULES.get(linkage, WARD), linkage in _SQUARED

    def admit(n: int, euclidean: bool) -> None:
        require_room(n, max_rows, matrix=not (rule == SINGLE or (squared and euclidean)))

    def build(metric: Metric) -> Dendrogram:
        n = metric.size
        if rule == SINGLE and n > _FEW_FOR_SINGLE:
            return by_spanning_tree(metric)
        # Centroids are measured several times over, which costs more than the matrix if wide.
        lean = n > _FEW_FOR_CENTROIDS and not (len(metric.x) > _WIDE and holds_matrix(n))
        if squared and metric.kind == ROOT and lean:
            return by_centroids(metric, rule)
        try:
            return by_matrix(metric, rule, squared)
        except MemoryError:
            raise too_large(n, "That much is not free.", n // 2, matrix=True) from None

    options = {"linkage": linkage, "distance": distance, "columns": columns, "scale": scale}
    given = given_options(
        hclust, options | {"names": names, "max_rows": max_rows, "sample": sample}
    )
    method = "ward" if linkage == "ward.D2" else linkage
    return raised("hclust", method, data, given, k, height, admit, build)
