"""How well each row sits in its cluster."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.cluster.clustering import Clustering
from betahat.cluster.distances import Distance, Measured, measured, narrowed, opened
from betahat.cluster.hierarchy import Groups, Hierarchy
from betahat.cluster.labelling import given_labels
from betahat.cluster.metrics import taken
from betahat.cluster.sparse_partition import SparsePartition
from betahat.cluster.sparse_rows import Placed, SparseRows, is_sparse, refuse_for_sparse
from betahat.cluster.width_summary import Silhouette, require_two, summarised
from betahat.cluster.widths import own_metric
from betahat.core.arrays import Ints
from betahat.core.errors import DataError, FitError, OptionError, listed
from betahat.core.options import plain_options, require_flag
from betahat.core.progress import working
from betahat.data.columns import Level
from betahat.data.opening import Data
from betahat.data.selection import Names, chosen
from betahat.data.source import Source
from betahat.formula.holding import Holding, hold, offer, rows_to_hold
from betahat.results.result import Result, call_text, given_options

MOST_ROWS, _AMPLE = 5_000_000, 50_000


@plain_options
def silhouette(
    data: Data,
    labels: Any = None,
    *,
    columns: Names = None,
    distance: Distance | None = None,
    scale: bool = True,
    sample: int | None = None,
) -> Silhouette:
    """Measure how much nearer each row is to its own cluster than to the next.

    A row's width is (b - a) / max(a, b), where a is its mean distance to the rest of its cluster
    and b is that to the nearest other cluster (Rousseeuw 1987). A row that is alone gets 0. It
    equals R's `cluster::silhouette(labels, dist(scale(x)))`, but never holds all the distances.

    Args:
        data: A table; or a clustering, which brings its own labels, columns and distance; or
            document vectors or a sparse matrix, whose distance is 1 minus the cosine.
        labels: A cluster for each row, or the name of a column of them, which is then not measured.
            Rows with no label are left out.
        columns: As for `hclust`, and so are `distance` and `scale`.
        sample: Use only this many rows, drawn at random.

    >>> import betahat as bh
    >>> found = bh.silhouette({"x": [0, 1, 4, 6], "g": ["a", "a", "b", "b"]}, "g")
    >>> found.widths.round(2)
    array([0.8 , 0.75, 0.43, 0.64])
    """
    given = given_options(silhouette, {"columns": columns, "distance": distance, "scale": scale})
    drawing = given_options(silhouette, {"sample": sample})
    levels: tuple[Level, ...]
    with working("Measuring silhouettes"):
        if is_sparse(data) and distance != "precomputed":
            require_flag("scale", scale)
            refuse_for_sparse(
                distance=None if scale and distance == "cosine" else distance, sample=sample
            )
            placed = SparseRows.of(data, columns).placed(scale)
            name, members, levels = given_labels(placed.points.source, labels, named=True)
            call = call_text("silhouette", data, labels=name or np.empty(0), **given)
            return _of_sparse(placed, members, levels, call)
        if isinstance(data, Clustering | SparsePartition):
            _require_alone(given if labels is None else {"labels": labels})
        if isinstance(data, SparsePartition):
            refuse_for_sparse(sample=sample)
            levels = tuple(range(1, data.sizes.size + 1))
            return _of_sparse(data.placed, data.members, levels, call_text("silhouette", data))
        if isinstance(data, Result):
            rows = _of_result(data)
            assert isinstance(data, Clustering)
            rows, members = _sampled(rows, data.members, sample)
            levels = tuple(range(1, data.sizes.size + 1))
            call = call_text("silhouette", data, **drawing)
        else:
            table = opened(data, distance, columns, scale, sample)
            if isinstance(table, Source):
                columns = None if columns is None else chosen(table, columns)
                held = _hold(table, sample, columns)
                table, labels = held.source, held.following("labels", labels)
            source = table if isinstance(table, Source) else table.points.source
            name, members, levels = given_labels(source, labels, named=source is table)
            if columns is not None:
                given["columns"] = columns
            require_two(members, levels)
            rows = (
                measured(table, distance, columns, scale, name, members > 0)
                if isinstance(table, Source)
                else table
            )
            call = call_text("silhouette", source, labels=name or np.empty(0), **given, **drawing)
        return summarised(rows.points, rows.metric, rows.distance, members, levels, call)


def _hold(source: Source, sample: int | None, columns: Names) -> Holding:
    if (n := rows_to_hold(source, sample)) > MOST_ROWS:
        raise DataError(
            f"A silhouette of {n:,} rows has {n * (n - 1) // 2:,} distances, which would take many "
            f"hours. The limit is {MOST_ROWS:,} rows. {offer(_AMPLE)}"
        )
    return hold("silhouette", source, sample, columns=columns)


def _sampled(rows: Measured, members: Ints, sample: int | None) -> tuple[Measured, Ints]:
    """A clustering's points and members, within a sample of its table."""
    points = rows.points
    held = _hold(points.source, sample, points.space.names or None)
    if held.rows is None:
        return rows, members
    if rows.distance == "precomputed":
        raise OptionError("A tree of given distances is used whole. Leave out the option sample.")
    kept = np.isin(points.index, held.rows)
    points = narrowed(points, kept)
    index, findings = held.rows.searchsorted(points.index), held.source.origin.findings[-1:]
    points = replace(points, source=held.source, index=index, findings=findings)
    metric = taken(rows.metric, np.flatnonzero(kept))
    return replace(rows, points=points, metric=metric), members[held.rows]


def _of_sparse(
    placed: Placed | None, members: Ints, levels: Sequence[Level], call: str
) -> Silhouette:
    if placed is None:
        raise FitError(
            "A silhouette needs the rows that were analysed, and a saved result leaves them out. "
            "Give the vectors and the clustering's labels."
        )
    distance = "cosine" if placed.points.space.scaled else "squares"
    return summarised(placed.points, placed.x, distance, members, levels, call)


def _require_alone(given: dict[str, Any]) -> None:
    if given:
        raise OptionError(
            f"A clustering brings its own labels, columns and distance, so {listed(given)} cannot "
            "be set. To choose them, give the table and the clustering's labels."
        )


def _of_result(fit: Result) -> Measured:
    if not isinstance(fit, Clustering):
        raise OptionError(
            "This tree is not cut into clusters. Give silhouette(tree.groups(k))."
            if isinstance(fit, Hierarchy)
            else f"A silhouette needs clusters, but this is the result of {fit.call}. Give a "
            "clustering, or a table and its labels."
        )
    points = fit.own_points("A silhouette")
    points = replace(points, findings=tuple(x for x in points.findings if x.code == "sampled"))
    if isinstance(fit, Groups) and fit.metric is not None:
        return Measured(points, fit.metric, fit.distance)
    space = fit.space
    distance = "euclidean" if not space.categorical else "cost" if space.numeric else "mismatches"
    return Measured(points, own_metric(points.x, points.codes, fit.mismatch_weight), distance)
