"""From the user's data to a hierarchy: the steps that hclust and diana share."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from betahat.cluster.branches import NAMED_LEAVES
from betahat.cluster.dendrogram import TIED, Dendrogram
from betahat.cluster.distances import Measured, measured, opened
from betahat.cluster.hierarchy import Hierarchy, require_cut
from betahat.core.options import require_column_name
from betahat.core.progress import working
from betahat.core.values import Finding
from betahat.data.columns import as_labels, level_text
from betahat.data.opening import Data
from betahat.data.selection import chosen
from betahat.data.source import Source
from betahat.formula.holding import hold, rows_to_hold
from betahat.kernels.pairs.layout import Metric
from betahat.results.result import call_text


def raised(
    function: str,
    method: str,
    data: Data,
    options: dict[str, Any],
    k: int | None,
    height: float | None,
    admit: Callable[[int, bool], None],
    build: Callable[[Metric], Dendrogram],
) -> Hierarchy:
    """`options` are those that the user gave.

    `admit` refuses too many rows, given their number and whether the distance may be Euclidean.
    """
    distance, columns, names = map(options.get, ("distance", "columns", "names"))
    scale, sample = options.get("scale", True), options.get("sample")
    if names is not None:
        require_column_name("names", names)
    with working("Measuring distances"):
        rows = opened(data, distance, columns, scale, sample)
        if isinstance(rows, Source):
            admit(rows_to_hold(rows, sample), distance in (None, "euclidean"))
            if columns is not None:
                options = options | {"columns": (columns := chosen(rows, columns))}
            rows = hold("hierarchy", rows, sample, columns=columns).source
            aside = rows.resolve(names) if names and columns is None else None
            rows = measured(rows, distance, columns, scale, aside)
        points = rows.points
        names = names and points.source.resolve(names)
        admit(points.n, rows.distance == "euclidean")
        if cut := k is not None or height is not None:
            require_cut(k, height, points.n)
        tree = build(rows.metric)
        cophenetic = tree.cophenetic(rows.metric)
    whole = Hierarchy(
        **points.fields(),
        findings=(*points.findings, *_about(tree, method, rows.distance)),
        call=call_text(function, points.source, **options),
        method=method,
        distance=rows.distance,
        tree=tree,
        placed=points.per_row(np.ones(points.n, bool), False),
        leaves=_leaves(rows, names) if points.n <= NAMED_LEAVES else (),
        cophenetic_correlation=cophenetic,
        metric=rows.metric,
    )
    return whole.groups(k, height=height) if cut else whole


def _leaves(rows: Measured, names: str | None) -> tuple[str, ...]:
    """The named column; else text that tells every row apart; else the rows' numbers from 1."""
    source, index = rows.points.source, rows.points.index
    if rows.names and not names:
        return tuple(rows.names)
    kinds = source.kinds()
    unused = [x for x in rows.points.space.left_out if kinds[x] == "categorical"]
    for name in [names] if names else [x for x in unused if x not in source.origin.problems]:
        column = as_labels(source.take([name], index).columns[name])
        if names or np.count_nonzero(column.counts()) == index.size:
            return tuple(column.spread([level_text(x) for x in column.levels], "NA").tolist())
    if source.library == "pandas" and source.in_memory:
        labels = source.frame().index[index].tolist()
        if all(isinstance(label, str) for label in labels):
            return tuple(labels)
    return tuple(str(i + 1) for i in index.tolist())


def _about(tree: Dendrogram, method: str, distance: str) -> Iterator[Finding]:
    if tree.inversions:
        yield Finding(
            "inversions",
            f"In {tree.inversions:,} of the {tree.n - 1:,} merges the height falls, because a new "
            "centroid lies closer to a cluster than either of its parts did.",
            "Cut by the number of clusters, not by height, or use the ward linkage.",
            "note",
        )
    if method == "centroid" and distance not in ("euclidean", "precomputed"):
        yield Finding(
            "not_euclidean",
            "The centroid linkage assumes Euclidean distances, so with this distance its heights "
            "are not distances between centroids.",
            "The average linkage suits any distance.",
        )
    above = tree.heights[tree.heights > 0]
    tied = np.count_nonzero(np.abs(np.diff(above)) <= TIED * above[1:])
    if method != "single" and tied > max(1, above.size / 10):
        yield Finding(
            "tied_distances",
            f"Many distances are tied: {tied:,} of the {tree.n - 1:,} heights equal the one "
            "before. The order of the rows breaks ties, so another order can give another tree.",
            "Trust the clusters that remain when the rows are shuffled.",
            "note",
        )
