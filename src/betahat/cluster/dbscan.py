"""Clusters of any shape, as regions where the rows lie close together."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from betahat.cluster.capacity import distinct_at_top
from betahat.cluster.clustering import Clustering, as_members
from betahat.cluster.density import DensityClustering, nearest, rounded_up
from betahat.cluster.distinct import Distinct, numbers_by_size
from betahat.cluster.space import Points
from betahat.core.arrays import Floats, Ints
from betahat.core.charts import Axis, Chart, Line, Panel, Rule
from betahat.core.errors import FitError
from betahat.core.numbers import number, percent
from betahat.core.options import plain_options, require_count, require_number
from betahat.core.progress import working
from betahat.core.threads import abandonable, thread_count
from betahat.core.values import Cell, Columns, Finding, Page
from betahat.data.opening import Data
from betahat.data.selection import Names
from betahat.data.source import Source, scattered
from betahat.formula.holding import hold, offer
from betahat.results.result import call_text, given_options

# scikit-learn holds every pair of neighbours, in 8 bytes.
MOST_PAIRS = 300_000_000
# Centring and scaling must not push a neighbour at exactly eps out of reach.
_SLACK = 1 + 1e-9
_CURVE_ROWS, _SHORT = 2_000, 5_000


@plain_options
def dbscan(
    data: Data,
    *,
    columns: Names = None,
    eps: float | None = None,
    min_points: int | None = None,
    scale: bool = True,
    sample: int | None = None,
) -> "Dbscan":
    """Cluster by density (Ester, Kriegel, Sander and Xu, 1996), like R's `dbscan::dbscan`.

    A core row has at least `min_points` rows within `eps`, counting itself. Core rows within `eps`
    of each other form a cluster, with the other rows that they reach. The rest are noise, which is
    cluster 0. scikit-learn does the clustering.

    Args:
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        columns: The columns to use. By default, the numeric ones that are not identifiers.
        eps: The radius of a neighbourhood. By default, the knee of the sorted distances within
            which each row has `min_points` distinct rows.
        min_points: By default twice the columns, or 1.5 log(rows) if that is more; but at most 100
            and a tenth of the rows, and at least 3.
        scale: Standardise the columns, so that `eps` is in standard deviations.
        sample: Use only this many rows, drawn at random.

    >>> import betahat as bh
    >>> fit = bh.dbscan({"x": [1, 2, 3, 4, 20, 31, 32, 33]}, eps=1, min_points=3, scale=False)
    >>> fit.labels.tolist()
    [1, 1, 1, 1, 0, 2, 2, 2]
    """
    require_number("eps", 1 if eps is None else eps)
    require_count("min_points", 1 if min_points is None else min_points)
    with working("Finding dense regions"):
        source = hold("dbscan", data, sample, columns=columns, most=_most_rows).source
        _require_few_rows(source, *distinct_at_top(source, columns, _most_rows))
        points = Points.of(source, columns, "numeric", scale=scale)
        distinct = Distinct.of(points.x)
        _require_few_rows(source, *distinct.x.shape)
        least = int(min_points or _usual_min_points(*distinct.x.shape))
        curve = _curve(distinct.x, least) if eps is None else None
        radius = float(eps or 0) if curve is None else _knee(curve)
        _require_few_pairs(distinct.x, radius)
        found, cores = _clusters(distinct, radius, min(least, points.n + 1))
    labels = found[distinct.places]
    numbers = numbers_by_size(labels, int(found.max()) + 1)
    clusters = numbers[labels]
    core_counts = np.bincount(numbers[found[cores]], distinct.counts[cores], minlength=1)[1:]
    # In the order in which the clusters were found, which settles a row that two of them reach.
    cores = cores[np.argsort(found[cores], kind="stable")]
    named = columns if columns is None else list(points.space.names)
    options = {"columns": named, "eps": eps, "min_points": min_points, "scale": scale}
    options["sample"] = sample
    return Dbscan(
        members=as_members(points, clusters),
        eps=radius,
        min_points=least,
        chosen=eps is None,
        cores=distinct.x[cores],
        core_clusters=numbers[found[cores]],
        core_counts=core_counts.astype(np.int64),
        curve=curve,
        findings=(*points.findings, *_findings(np.bincount(clusters), points.x.shape[1])),
        call=call_text("dbscan", points.source, **given_options(dbscan, options)),
        **points.fields(),
    )


def _usual_min_points(n: int, width: int) -> int:
    return max(3, min(max(2 * width, round(1.5 * math.log(n))), n // 10, 100))


def _curve(x: Floats, min_points: int) -> Floats:
    """For a sample of the points, the radius within which each has `min_points`; sorted."""
    count = min(max(min_points, 2), len(x))
    rows = scattered(len(x), min(_CURVE_ROWS, max(50, 10_000_000 // count)))
    return np.sort(nearest(x, x[rows], count)[0][:, -1])


def _knee(curve: Floats) -> float:
    """Where the curve lies farthest below the straight line between its ends."""
    below = np.linspace(curve[0], curve[-1], curve.size) - curve
    knee = curve[below.argmax()] if below.max() > 1e-9 * curve[-1] else curve[-1]
    return rounded_up(knee or curve[-1] or 1.0)


def _most_rows(width: int) -> int:
    """The search slows from n log n towards n² as the columns grow in number."""
    return int(5e6 if width <= 4 else 1e6 if width <= 7 else 1e6 / math.sqrt(width + 10))


def _require_few_rows(source: Source, n: int, width: int) -> None:
    if n > (most := _most_rows(width)):
        raise FitError(
            f"The data has {source.estimated_rows:,} rows, of which at least {n:,} are distinct, "
            f"and with {width:,} columns the limit of dbscan is {most:,}. {offer(most)} The "
            "result can predict the rest. Or use a few principal components, or kmeans."
        )


def _require_few_pairs(x: Floats, eps: float) -> None:
    if (n := len(x)) ** 2 <= MOST_PAIRS:
        return
    from scipy.spatial.distance import cdist

    # Two samples that share no row, since a row is always its own neighbour.
    rows = scattered(n // 2, min(max(n // 1_000, 300), 3_000))
    each = n * np.mean(cdist(x[::2][rows], x[1::2][rows]) <= eps)
    if n * each > MOST_PAIRS:
        raise FitError(
            f"With eps = {number(eps)}, each of the {n:,} distinct rows has about {each:,.0f} "
            f"neighbours, which would take {number(8e-9 * n * each, 2)} GB. The limit is "
            f"{MOST_PAIRS:,} pairs. Lower eps, round the values so that more rows are equal, or "
            f"cluster some rows and predict the rest. {offer(math.sqrt(MOST_PAIRS * n / each))}"
        )


def _clusters(distinct: Distinct, eps: float, min_points: int) -> tuple[Ints, Ints]:
    """Each distinct point's label, with -1 for noise, and the positions of the core points."""
    from sklearn.cluster import DBSCAN

    x, short = distinct.x, len(distinct.x) < _SHORT
    weights = distinct.counts if len(x) < distinct.places.size else None
    radius = min(eps * _SLACK, 1e150)
    model = DBSCAN(radius, min_samples=min_points, n_jobs=1 if short else thread_count())
    abandonable(lambda: model.fit(x, sample_weight=weights))
    return model.labels_, model.core_sample_indices_


def _findings(sizes: Ints, width: int) -> Iterator[Finding]:
    """`sizes` begins with that of the noise."""
    noise, n = int(sizes[0]), int(sizes.sum())
    looser = "Raise eps or lower min_points. plot('distances') shows what suits the data."
    if noise == n:
        yield Finding("all_noise", "No row has enough neighbours, so every row is noise.", looser)
    elif 2 * noise > n:
        yield Finding("mostly_noise", f"{percent(noise / n)} of the rows are noise.", looser)
    if sizes.size == 2:
        yield Finding(
            "single_cluster",
            "There is only one cluster: at this eps, no gap separates groups of rows.",
            "Lower eps, or use kmeans, which also divides groups that touch."
            + " In so many columns gaps are rare, so try a few principal components." * (width > 8),
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Dbscan(DensityClustering):
    """`cores` are the distinct core points, which new rows are placed by.

    `core_counts` has each cluster's core rows. `curve` has the distances that `eps` is chosen from.
    """

    eps: float
    min_points: int
    cores: Floats
    core_clusters: Ints
    core_counts: Ints
    curve: Floats | None

    _plot_kinds: ClassVar[tuple[str, ...]] = (*Clustering._plot_kinds, "distances")

    @property
    def _title(self) -> str:
        return "DBSCAN clustering"

    @property
    def _noise(self) -> int:
        return self.n - int(self.sizes.sum())

    @property
    def prediction_notes(self) -> tuple[str, ...]:
        return ("Cluster 0 is noise: no core row lies within eps.",)

    def _clusters_at(self, x: Floats) -> Ints:
        if not len(self.cores):
            return np.zeros(len(x), np.intp)
        # A row that two clusters reach is no core row, so it has under `min_points` neighbours.
        clusters, reach = [], self.eps * _SLACK
        for part in np.array_split(x, 1 + len(x) * min(self.min_points, len(self.cores)) // 2**24):
            distances, positions = nearest(self.cores, part, self.min_points, reach)
            first = np.where(distances <= reach, positions, len(self.cores)).min(axis=1)
            clusters.append(np.append(self.core_clusters, 0)[first])
        return np.concatenate(clusters)

    def _figures(self) -> dict[str, Cell]:
        return {
            "n_noise": self._noise,
            "n_core": int(self.core_counts.sum()),
            "eps": self.eps,
            "min_points": self.min_points,
        }

    def _facts(self) -> list[tuple[str, str]]:
        rule = ", chosen at the knee of the distances to neighbours" * self.chosen
        return [
            ("eps", f"{number(self.eps)} {self._unit}{rule}"),
            ("Core rows", f"{self.core_counts.sum():,} have {self.min_points:,} rows within eps"),
            ("Noise", f"{self._noise:,} ({percent(self._noise / self.n)}), labelled 0"),
        ]

    def _per_cluster(self) -> Columns:
        return {"core": self.core_counts}

    def _page(self) -> Page:
        k = self.sizes.size
        lead = (
            f"Of the {self.n:,} rows, {self.n - self._noise:,} form {k:,} cluster{'s' * (k != 1)} "
            f"and {self._noise:,} {'is' if self._noise == 1 else 'are'} noise."
        )
        return replace(super()._page(), lead=lead)

    @cached_property
    def _distances(self) -> Floats:
        if self.curve is not None:
            return self.curve
        return _curve(Distinct.of(self.own_points("This plot").x).x, self.min_points)

    def _portable(self) -> Self:
        return replace(super()._portable(), curve=self._distances)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        if kind not in (None, "distances"):
            return super()._charts(kind)
        curve = self._distances
        layers = (Line(np.linspace(0, 100, curve.size), curve), Rule("y", self.eps))
        up = Axis(f"Radius that holds {self.min_points:,} rows")
        panel = Panel("Distances to neighbours", Axis("% of rows, densest first"), up, layers)
        caption = "The dashed line is eps, and rows below it are core rows. A good eps is where "
        chart = Chart(panel.title, [panel], f"{caption}the curve turns sharply up.")
        alone = kind or (self.points is None and not self.sizes.size)
        return [chart] if alone else [*super()._charts(None), chart]
