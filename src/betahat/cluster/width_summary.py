"""The widths of a silhouette, summarised for each cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from betahat.cluster.branches import coloured
from betahat.cluster.clustering import OfPoints
from betahat.cluster.distances import distance_facts, narrowed
from betahat.cluster.profile import CLUSTERS_SHOWN
from betahat.cluster.space import Points
from betahat.cluster.widths import widths
from betahat.core.arrays import Array, Csr, Floats, Ints, sums_by
from betahat.core.charts import Axis, Chart, Layer, Panel, Rule, Segments
from betahat.core.errors import DataError, listed
from betahat.core.numbers import number, percent, row_count
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.columns import Level, level_text
from betahat.data.opening import Frame, frame_beside
from betahat.kernels.pairs.layout import Metric
from betahat.results.result import NOT_SAVED

_DRAWN = 1_000
# Kaufman and Rousseeuw's reading of the mean width, for Euclidean distances.
_STRUCTURE = ((0.7, "strong"), (0.5, "reasonable"), (0.25, "weak"), (-2.0, "little or no"))


def require_two(clusters: Ints, levels: Sequence[Level]) -> None:
    present = [level_text(levels[i - 1]) for i in np.unique(clusters[clusters > 0])[:2]]
    if len(present) < 2:
        found = f"all in cluster {present[0]}" if present else "in no cluster"
        raise DataError(
            f"A silhouette compares a row's cluster with another, but the usable rows are {found}. "
            "Give at least two clusters."
        )


def summarised(
    points: Points,
    metric: Metric | Csr,
    distance: str,
    members: Ints,
    levels: Sequence[Level],
    call: str,
) -> "Silhouette":
    clusters = members[points.index]
    require_two(clusters, levels)
    kept = clusters > 0
    width, neighbour = widths(metric, clusters)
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
        distance=distance,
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
        readable = self.distance != "cost" and not self.space.sparse
        negative = percent(float(self.misplaced @ self.sizes / self.n))
        facts = [
            ("Rows", row_count(self.n, self.n_dropped)),
            *distance_facts(self.space, self.distance),
            ("Mean width", number(mean) + f" ({structure})" * readable),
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
