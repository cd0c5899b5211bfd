"""Clusters around the peaks of the density of the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from betahat.cluster.bandwidth import Ladder
from betahat.cluster.clustering import Clustering, as_members
from betahat.cluster.density import DensityClustering, nearest, openmp_threads
from betahat.cluster.distinct import Distinct, numbers_by_size
from betahat.cluster.space import Points
from betahat.core import charts
from betahat.core.arrays import Floats, Ints
from betahat.core.charts import Axis, Chart, Line, Panel, Rule
from betahat.core.errors import FitError
from betahat.core.numbers import number, percent
from betahat.core.options import plain_options, require_count, require_number
from betahat.core.progress import report_share, working
from betahat.core.threads import serial_blas
from betahat.core.values import Cell, Finding
from betahat.data.opening import Data, Frame, as_frame
from betahat.data.selection import Names
from betahat.data.source import scattered
from betahat.formula.holding import hold
from betahat.results.result import call_text, given_options

# The density is that of a sample of at most this many rows, and of fewer if they are wide.
MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 50_000, 2_000, 2_000_000
MOST_EFFORT = 20_000_000_000
_MOST_MOVES = 300


@plain_options
def mean_shift(
    data: Data,
    *,
    columns: Names = None,
    bandwidth: float | None = None,
    starts: int = 500,
    scale: bool = True,
    sample: int | None = None,
) -> "MeanShift":
    """Cluster by mean shift with a flat kernel (Comaniciu and Meer, 2002). Base R has none.

    Each start moves to the mean of the rows within `bandwidth` until it rests at a mode. Modes
    within `bandwidth` of a denser one are dropped, and each row joins the nearest that is left.
    scikit-learn does the climbing, among at most 50,000 of the rows.

    Args:
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        columns: The columns to use. By default, the numeric ones that are not identifiers.
        bandwidth: The radius of the kernel. By default, the middle of the longest range over
            which the number of clusters stays the same.
        starts: The most rows to climb from. Of more rows, starts are spread over the data.
        scale: Standardise the columns, so that `bandwidth` is in standard deviations.
        sample: Use only this many rows, drawn at random.

    >>> import betahat as bh
    >>> fit = bh.mean_shift({"x": [1, 2, 3, 4, 31, 32, 33]}, bandwidth=5, scale=False)
    >>> fit.labels.tolist(), fit.modes()["x"].to_list()
    ([1, 1, 1, 1, 2, 2, 2], [2.5, 32.0])
    """
    require_number("bandwidth", 1 if bandwidth is None else bandwidth)
    require_count("starts", starts)
    with working("Climbing to the modes"), serial_blas():
        source = hold("mean_shift", data, sample, columns=columns).source
        points = Points.of(source, columns, "numeric", scale=scale)
        x = _sample(points)
        distinct = Distinct.of(x).x
        ladder = Ladder.of(distinct) if bandwidth is None else None
        radius = float((ladder.steady or ladder.usual) if ladder else bandwidth or 0)
        seeds, missed = _starts(distinct, radius, int(starts))
        modes, moves = _climb(x, seeds, radius)
        distances, labels = nearest(modes, points.x, 1)
    numbers = numbers_by_size(labels[:, 0], len(modes))
    clusters = numbers[labels[:, 0]]
    far = float(np.mean(distances > 3 * radius)) if missed else 0.0
    findings = _findings(np.bincount(clusters)[1:], ladder, far, moves)
    named = columns if columns is None else list(points.space.names)
    options = {"columns": named, "bandwidth": bandwidth, "starts": starts, "scale": scale}
    options["sample"] = sample
    return MeanShift(
        members=as_members(points, clusters),
        bandwidth=radius,
        chosen=ladder is not None,
        peaks=modes[np.argsort(numbers[:-1])[np.count_nonzero(numbers[:-1] == 0) :]],
        n_starts=len(seeds),
        n_sampled=len(x),
        ladder=ladder,
        findings=(*points.findings, *findings),
        call=call_text("mean_shift", points.source, **given_options(mean_shift, options)),
        **points.fields(),
    )


def _sample(points: Points) -> Floats:
    count = min(MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // points.x.shape[1]))
    return points.x[scattered(points.n, count)]


def _starts(x: Floats, bandwidth: float, most: int) -> tuple[Floats, bool]:
    """Every point, or else one from each cell of a grid; and whether any cell goes without."""
    if len(x) <= most:
        return x, False
    with np.errstate(over="ignore"):
        cells = Distinct.of(np.floor(2 * x / bandwidth))
    first = np.unique(cells.places, return_index=True)[1]
    if first.size <= most:
        return x[first], False
    # Half are the fullest cells, and the others are spread so that a small cluster has a chance.
    order = first[np.argsort(-cells.counts, kind="stable")]
    fullest, others = order[: most // 2], np.sort(order[most // 2 :])
    return x[np.append(fullest, others[scattered(others.size, most - most // 2)])], True


class _Reporting(list[Floats]):
    """scikit-learn has no way to call back, but it takes the starts one by one."""

    def __iter__(self) -> Iterator[Floats]:
        for i in range(len(self)):
            report_share(i / len(self))
            yield self[i]


def _climb(x: Floats, seeds: Floats, bandwidth: float) -> tuple[Floats, int]:
    if (effort := len(seeds) * len(x) * (x.shape[1] + 10)) > MOST_EFFORT:
        raise FitError(
            f"{len(seeds):,} starts among {len(x):,} rows of {x.shape[1]:,} columns would take too "
            f"long. The limit for this data is {MOST_EFFORT * len(seeds) // effort:,}: lower the "
            "option starts, or use a few principal components."
        )
    from sklearn import cluster, config_context

    reach = min(bandwidth, 1e150)
    model = cluster.MeanShift(bandwidth=reach, seeds=_Reporting(seeds), max_iter=_MOST_MOVES)
    # A move is too small a job to repay threads, or a check of its arguments.
    with config_context(assume_finite=True, skip_parameter_validation=True), openmp_threads(1):
        try:
            model.fit(x)
        except ValueError as error:
            if "No point was within" not in str(error):
                raise
            raise FitError(
                f"The bandwidth {number(bandwidth)} is lost in the rounding of the distances. "
                "Raise it, or leave it out to have one chosen."
            ) from None
    return model.cluster_centers_, int(model.n_iter_)


def _findings(sizes: Ints, ladder: Ladder | None, far: float, moves: int) -> Iterator[Finding]:
    look = "plot('bandwidths') shows how the number of clusters changes."
    if sizes.size == 1:
        yield Finding(
            "single_cluster",
            "There is only one cluster: at this bandwidth, the density has a single peak.",
            f"Lower the bandwidth, or use kmeans. {look}",
        )
    elif ladder and ladder.steady is None:
        yield Finding(
            "unsteady_clusters",
            "The number of clusters changes with every small change of the bandwidth, so the rows "
            "may form no distinct groups.",
            f"Try other bandwidths before relying on these clusters. {look}",
        )
    if 10 * (strays := int(sizes[sizes < 3].sum())) > sizes.sum() and sizes.size > 1:
        yield Finding(
            "tiny_clusters",
            f"{percent(strays / sizes.sum())} of the rows are in clusters of one or two rows.",
            "Raise the bandwidth.",
        )
    if far > 0.01:
        yield Finding(
            "few_starts",
            f"{percent(far)} of the rows lie over three bandwidths from every mode, so some modes "
            "may have been missed.",
            "Raise starts or the bandwidth.",
        )
    if moves >= _MOST_MOVES:
        yield Finding(
            "not_converged",
            f"A start was still climbing after {_MOST_MOVES} moves, so its mode may be false.",
            "Raise the bandwidth.",
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MeanShift(DensityClustering):
    """`peaks` has each cluster's mode as a point. The density is that of `n_sampled` rows."""

    bandwidth: float
    peaks: Floats
    n_starts: int
    n_sampled: int
    ladder: Ladder | None

    _plot_kinds: ClassVar[tuple[str, ...]] = (*Clustering._plot_kinds, "bandwidths")

    @property
    def _title(self) -> str:
        return "Mean shift clustering"

    def _clusters_at(self, x: Floats) -> Ints:
        return nearest(self.peaks, x, 1)[1][:, 0] + 1

    def modes(self) -> Frame:
        """Each cluster's peak of density, in the columns' own units. `tidy` has the means."""
        places = zip(self.space.numeric, self.space.in_units(self.peaks).T, strict=True)
        named = {name + "_" * (name == "cluster"): x for name, x in places}
        return as_frame({"cluster": np.arange(1, len(self.peaks) + 1), **named}, self.library)

    def _figures(self) -> dict[str, Cell]:
        return {"bandwidth": self.bandwidth, "starts": self.n_starts, "n_sampled": self.n_sampled}

    def _facts(self) -> list[tuple[str, str]]:
        rule = ""
        if self.chosen and self.ladder:
            rule = (
                ", chosen where the number of clusters is steadiest"
                if self.ladder.steady
                else ", chosen to reach 30% of the rows on average"
            )
        sample = f", among a sample of {self.n_sampled:,} rows" * (self.n_sampled < self.n)
        return [
            ("Bandwidth", f"{number(self.bandwidth)} {self._unit}{rule}"),
            ("Starts", f"{self.n_starts:,}{sample}"),
        ]

    @cached_property
    def _ladder(self) -> Ladder:
        if self.ladder is not None:
            return self.ladder
        with serial_blas():
            return Ladder.of(Distinct.of(_sample(self.own_points("This plot"))).x)

    def _portable(self) -> Self:
        return replace(super()._portable(), ladder=self._ladder)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        if kind not in (None, "bandwidths"):
            return super()._charts(kind)
        x, y = self._ladder.bandwidths[::-1], self._ladder.counts[::-1].astype(float)
        layers = (Line(x, y), charts.Points(x, y), Rule("x", self.bandwidth))
        panel = Panel("Clusters by bandwidth", Axis("Bandwidth"), Axis("Clusters"), layers)
        caption = (
            "Clusters with at least 2% of a sample of the rows. Real groups show as a long level "
            "stretch. The dashed line is the bandwidth that was used."
        )
        chart = Chart(panel.title, [panel], caption)
        return [chart] if kind else [*super()._charts(None), chart]
