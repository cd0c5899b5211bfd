"""How well each row sits in its cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from betahat.cluster.branches import coloured
from betahat.cluster.clustering import Clustering, OfPoints
from betahat.cluster.distances import Distance, Measured, distance_facts, measured, narrowed, opened
from betahat.cluster.hierarchy import Groups, Hierarchy
from betahat.cluster.labelling import given_labels
from betahat.cluster.metrics import metric_of, taken, to_clusters
from betahat.cluster.profile import CLUSTERS_SHOWN
from betahat.core.arrays import Array, Floats, Ints, sums_by
from betahat.core.charts import Axis, Chart, Layer, Panel, Rule, Segments
from betahat.core.errors import DataError, OptionError, listed
from betahat.core.numbers import number, percent, row_count
from betahat.core.options import plain_options
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.columns import Level, level_text
from betahat.data.opening import Data, Frame, frame_beside
from betahat.data.selection import Names, chosen
from betahat.data.source import Source
from betahat.formula.holding import Holding, hold, offer, rows_to_hold
from betahat.kernels.pairs.layout import ROOT, SQUARES, Metric
from betahat.results.result import NOT_SAVED, Result, call_text, given_options

MOST_ROWS, _AMPLE = 5_000_000, 50_000
_DRAWN = 1_000
# Kaufman and Rousseeuw's reading of the mean width, for Euclidean distances.
_STRUCTURE = ((0.7, "strong"), (0.5, "reasonable"), (0.25, "weak"), (-2.0, "little or no"))


@plain_options
def silhouette(
    data: Data,
    labels: Any = None,
    *,
    columns: Names = None,
    distance: Distance | None = None,
    scale: bool = True,
    sample: int | None = None,
) -> "Silhouette":
    """Measure how much nearer each row is to its own cluster than to the next.

    A row's width is (b - a) / max(a, b), where a is its mean distance to the rest of its cluster
    and b is that to the nearest other cluster (Rousseeuw 1987). A row that is alone gets 0. It
    equals R's `cluster::silhouette(labels, dist(scale(x)))`, but never holds all the distances.

    Args:
        data: A table; or a clustering, which brings its own labels, columns and distance.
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
        if isinstance(data, Result):
            rows = _of_result(data, given if labels is None else {"labels": labels})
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
            _require_two(members, levels)
            rows = (
                measured(table, distance, columns, scale, name, members > 0)
                if isinstance(table, Source)
                else table
            )
            call = call_text("silhouette", source, labels=name or np.empty(0), **given, **drawing)
        return _summarised(rows, members[rows.points.index], levels, call)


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


def widths(x: Floats, codes: Ints, gamma: float, clusters: Ints) -> Floats:
    """The silhouette width of each point. Clusters are numbered from 1, and noise (0) gets NaN.

    The distance is Euclidean for numbers, the count of mismatches for codes, and for both the
    squared Euclidean distance plus `gamma` for each mismatch. With one cluster, all are NaN.
    """
    return _widths(_own_metric(x, codes, gamma), clusters)[0]


def _own_metric(x: Floats, codes: Ints, gamma: float) -> Metric:
    return metric_of(SQUARES if codes.shape[1] else ROOT, x, codes, gamma if x.shape[1] else 1.0)


def _widths(metric: Metric, clusters: Ints) -> tuple[Floats, Ints]:
    """Each point's width, and the nearest cluster that is not its own."""
    width, neighbour = np.full(clusters.size, np.nan), np.zeros(clusters.size, np.int64)
    order = np.argsort(clusters, kind="stable")[np.count_nonzero(clusters <= 0) :]
    names, sizes = np.unique(clusters[order], return_counts=True)
    if names.size > 1:
        total, between, nearest = to_clusters(taken(metric, order), sizes)
        mates = (sizes - 1).repeat(sizes)
        within = total / np.maximum(mates, 1)
        larger = np.maximum(within, between)
        width[order] = np.where(mates > 0, between - within, 0) / np.where(larger > 0, larger, 1)
        neighbour[order] = names[nearest]
    return width, neighbour


def _of_result(fit: Result, given: dict[str, Any]) -> Measured:
    if not isinstance(fit, Clustering):
        raise OptionError(
            "This tree is not cut into clusters. Give silhouette(tree.groups(k))."
            if isinstance(fit, Hierarchy)
            else f"A silhouette needs clusters, but this is the result of {fit.call}. Give a "
            "clustering, or a table and its labels."
        )
    if given:
        raise OptionError(
            f"A clustering brings its own labels, columns and distance, so {listed(given)} cannot "
            "be set. To choose them, give the table and the clustering's labels."
        )
    points = fit.own_points("A silhouette")
    points = replace(points, findings=tuple(x for x in points.findings if x.code == "sampled"))
    if isinstance(fit, Groups) and fit.metric is not None:
        return Measured(points, fit.metric, fit.distance)
    space = fit.space
    distance = "euclidean" if not space.categorical else "cost" if space.numeric else "mismatches"
    return Measured(points, _own_metric(points.x, points.codes, fit.mismatch_weight), distance)


def _require_two(clusters: Ints, levels: Sequence[Level]) -> None:
    present = [level_text(levels[i - 1]) for i in np.unique(clusters[clusters > 0])[:2]]
    if len(present) < 2:
        found = f"all in cluster {present[0]}" if present else "in no cluster"
        raise DataError(
            f"A silhouette compares a row's cluster with another, but the usable rows are {found}. "
            "Give at least two clusters."
        )


def _summarised(rows: Measured, clusters: Ints, levels: Sequence[Level], call: str) -> "Silhouette":
    _require_two(clusters, levels)
    points, kept = rows.points, clusters > 0
    width, neighbour = _widths(rows.metric, clusters)
    width, neighbour = width[kept], neighbour[kept]
    used, own, sizes = np.unique(clusters[kept], return_inverse=True, return_counts=True)
    neighbour, k, n = used.searchsorted(neighbour), used.size, own.size
    pairs, counts = np.unique(own * k + neighbour, return_counts=True)
    commonest = np.lexsort((-counts, pairs // k))[(pairs // k).searchsorted(np.arange(k))]
    ranked = np.lexsort((-width, own))
    ends = sizes.cumsum()[: _DRAWN // 10]
    places = np.union1d(np.linspace(0, n - 1, _DRAWN).round().astype(int), [*ends - 1, *ends % n])
    points = narrowed(points, kept)
    result = Silhouette(
        **points.fields(),
        findings=points.findings,
        call=call,
        distance=rows.distance,
        clusters=tuple(levels[i - 1] for i in used.tolist()),
        sizes=sizes,
        means=sums_by(own, width) / sizes,
        misplaced=sums_by(own, (width < 0) * 1.0) / sizes,
        nearest=pairs[commonest] % k,
        outline=np.vstack([places, width[ranked[places]]]),
        by_row=(width, own, neighbour),
    )
    return replace(result, findings=(*result.findings, *result._concerns()))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Silhouette(OfPoints):
    """For each of the `clusters`: its mean width, its share of negative ones, and its neighbour.

    `outline` has some places in the plot's order, and their widths. `by_row` has each point's
    width, and its cluster and its neighbour as positions in `clusters`.
    """

    distance: str
    clusters: tuple[Level, ...]
    sizes: Ints
    means: Floats
    misplaced: Floats
    nearest: Ints
    outline: Floats
    by_row: tuple[Floats, Ints, Ints] | None = field(default=None, metadata=NOT_SAVED)

    def _per_row(self, which: int, fill: float) -> Array:
        points = self.own_points("A value for each row")
        assert self.by_row is not None
        return points.per_row(self.by_row[which].copy(), fill)

    @property
    def widths(self) -> Floats:
        """Each row's width, in the order of the data. A row that was left out has NaN."""
        return self._per_row(0, np.nan)

    @property
    def neighbours(self) -> Array:
        """Each row's nearest other cluster. A row that was left out has NaN, or None among text."""
        positions, names = self._per_row(2, -1), np.array(self.clusters)
        if self.n_dropped:
            numbers = names.dtype.kind in "iuf"
            names = np.array(
                [*self.clusters, np.nan if numbers else None], None if numbers else "O"
            )
        return names[positions]

    def augment(self) -> Frame:
        """The data with each row's `cluster`, its `neighbour` and its `silhouette` width."""
        names = [*self.clusters, None]
        columns: Columns = {
            "cluster": [names[i] for i in self._per_row(1, -1).tolist()],
            "neighbour": [names[i] for i in self._per_row(2, -1).tolist()],
            "silhouette": self.widths,
        }
        return frame_beside(self.own_points("augment").source, columns)

    @property
    def _mean(self) -> float:
        return float(self.means @ self.sizes / self.n)

    def glance(self) -> dict[str, Cell]:
        return {
            **self._counts(),
            "k": len(self.clusters),
            "distance": self.distance,
            "silhouette": self._mean,
            "share_negative": float(self.misplaced @ self.sizes / self.n),
        }

    def _tidy(self) -> Columns:
        return {
            "cluster": list(self.clusters),
            "size": self.sizes,
            "silhouette": self.means,
            "share_negative": self.misplaced,
            "neighbour": [self.clusters[i] for i in self.nearest.tolist()],
        }

    def _concerns(self) -> Iterator[Finding]:
        if poor := [level_text(self.clusters[i]) for i in np.flatnonzero(self.means < 0)]:
            yield Finding(
                "overlapping_clusters",
                f"In these clusters, rows are on average nearer to another one: {listed(poor)}.",
                "Merge each with its neighbour, or try another number of clusters.",
            )
        if 2 * (alone := np.count_nonzero(self.sizes == 1)) > self.n:
            yield Finding(
                "singletons",
                f"{alone:,} of the {self.n:,} rows are alone in their cluster, and so have a "
                "width of 0.",
                "Check that the labels are clusters, not identifiers or measurements.",
            )

    def _page(self) -> Page:
        k, mean = len(self.clusters), self._mean
        structure = next(word for least, word in _STRUCTURE if mean > least) + " structure"
        negative = percent(float(self.misplaced @ self.sizes / self.n))
        facts = [
            ("Rows", row_count(self.n, self.n_dropped)),
            *distance_facts(self.space, self.distance),
            ("Mean width", number(mean) + f" ({structure})" * (self.distance != "cost")),
            ("Negative widths", f"{negative} of the rows"),
        ]
        headers = ("Cluster", "Size", "Mean width", "Share negative", "Neighbour")
        shown = dict(zip(headers, (x[:CLUSTERS_SHOWN] for x in self._tidy().values()), strict=True))
        note = "A width near 1 is deep inside its cluster, 0 is on a border, and below 0 is nearer "
        note += "to the neighbour."
        note += f" These are the first {CLUSTERS_SHOWN} of {k:,} clusters." * (k > CLUSTERS_SHOWN)
        lead = (
            f"The {k:,} clusters have a mean silhouette width of {number(mean, 3)}, and {negative} "
            "of the rows are nearer to another cluster than to their own."
        )
        parts: list[Part] = [Facts("", facts), Table("Clusters", shown, note=note)]
        return Page("Silhouette", "", parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        places, width = self.outline
        own = self.sizes.cumsum().searchsorted(places, "right")
        # A blank strip parts each cluster from the next.
        gap = max(2.0, self.n / 100) * (len(self.clusters) <= CLUSTERS_SHOWN)
        y = places + gap * own
        layers: list[Layer] = [
            Segments(0 * y[at], y[at], width[at], y[at], name)
            for name, at in coloured(own + 1, self.clusters)
        ]
        across = Axis("Silhouette width", limits=(min(0, width.min()) - 0.03, 1))
        down = Axis(f"{self.n:,} rows", limits=(1.02 * y[-1] + 1, -0.02 * y[-1] - 1), ticks=False)
        panel = Panel("Silhouette", across, down, [*layers, Rule("x", self._mean)])
        caption = (
            f"Each cluster's rows, from the best placed to the worst. The line marks the mean, "
            f"{number(self._mean, 3)}."
        )
        return [Chart("Silhouette", [panel], caption)]
