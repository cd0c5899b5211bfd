"""A map of the rows in which near neighbours stay together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from betahat.cluster.capacity import distinct_at_top
from betahat.cluster.clustering import OfPoints
from betahat.cluster.colouring import colour_column, numeric_columns, scatter
from betahat.cluster.density import nearest, openmp_threads
from betahat.cluster.distinct import Distinct
from betahat.cluster.space import Points
from betahat.cluster.truncated import leading
from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Chart, Panel
from betahat.core.errors import FitError, OptionError
from betahat.core.numbers import number, percent
from betahat.core.options import plain_options, require_choice, require_count, require_number
from betahat.core.output import PathLike
from betahat.core.progress import working
from betahat.core.threads import serial_blas
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Part, Table
from betahat.data.opening import Data, Frame, frame_beside
from betahat.data.selection import Names
from betahat.data.source import Source, scattered
from betahat.formula.holding import hold, offer
from betahat.results.result import call_text, given_options

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS, MOST_PAIRS, MOST_COLUMNS = {2: 100_000, 3: 30_000}, 30_000_000, 50
_FEWEST_ROWS, _THREADED_ROWS, _ROWS_JUDGED, _NEIGHBOURS, _ROWS_SHOWN = 4, 2_000, 500, 10, 6
_READING = Finding(
    "map_distances",
    "In a t-SNE map, the distances between groups and the sizes of groups mean little, and even "
    "random data can form clumps.",
    "Read only which rows lie together, and see whether that holds at another perplexity.",
    "note",
)


@plain_options
def tsne(
    data: Data,
    *,
    columns: Names = None,
    perplexity: float | None = None,
    dimensions: int = 2,
    iterations: int = 1_000,
    scale: bool = True,
    by: str | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> "Tsne":
    """Map the rows by Barnes-Hut t-SNE (van der Maaten, 2014), like R's `Rtsne::Rtsne`.

    Equal rows share one point, and more than 50 columns are first reduced to 50 principal
    components. scikit-learn does the fitting. A map cannot place new rows.

    Args:
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        columns: The columns to use. By default, the numeric ones that are not identifiers.
        perplexity: About how many neighbours each row heeds. By default 30, or a third of the
            other rows if that is less.
        dimensions: 2 or 3.
        iterations: The most steps, of which the first 250 only sort the rows roughly.
        scale: Standardise the columns.
        by: A column that colours the map. It is analysed only if `columns` names it.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the jitter that is added to the start, which is the principal components.

    >>> import betahat as bh
    >>> bh.tsne(bh.datasets.wine(), by="cultivar").coordinates.shape
    (178, 2)
    """
    require_number("perplexity", 1 if perplexity is None else perplexity)
    require_count("dimensions", dimensions)
    require_choice("dimensions", dimensions, (2, 3))
    require_count("iterations", iterations, 300)
    require_count("seed", seed, 0)
    with working("Mapping the rows"), serial_blas():
        most = MOST_ROWS[dimensions]
        source = hold("tsne", data, sample, seed, columns=columns, most=lambda _: most).source
        by = colour_column(source, by)
        _require_few_rows(
            source, distinct_at_top(source, columns, lambda _: most, by)[0], dimensions
        )
        chosen = numeric_columns(source, columns, by)
        points = Points.of(source, chosen.numeric, "numeric", scale=scale)
        distinct = Distinct.of(points.x)
        n = len(distinct.x)
        heeded = float(min(30, (n - 1) // 3) if perplexity is None else perplexity)
        _require_few_rows(source, n, dimensions)
        _require_feasible(n, heeded)
        x, start = _prepared(distinct.x, int(dimensions), int(seed))
        model = _fitted(x, start, heeded, int(iterations))
        places = model.embedding_.astype(float)
        kept = _neighbours_kept(distinct.x, places)
    left_out = chosen.left_out | dict(points.space.left_out)
    points = replace(points, space=replace(points.space, left_out=left_out))
    named = columns if columns is None else chosen.numeric
    options: dict[str, Any] = {"columns": named, "perplexity": perplexity, "dimensions": dimensions}
    options |= {"iterations": iterations, "scale": scale, "by": by, "sample": sample, "seed": seed}
    findings = (*chosen.findings, *points.findings, *_crowding(n, heeded), _READING)
    return Tsne(
        coordinates=points.per_row(places[distinct.places], np.nan),
        perplexity=heeded,
        chosen=perplexity is None,
        n_distinct=n,
        iterations=int(model.n_iter_) + 1,
        divergence=float(model.kl_divergence_),
        neighbours_kept=kept,
        by=by,
        findings=tuple(dict.fromkeys(findings)),
        call=call_text("tsne", source, **given_options(tsne, options)),
        **points.fields(),
    )


def _require_few_rows(source: Source, n: int, dimensions: int) -> None:
    if n > (most := MOST_ROWS[dimensions]):
        raise FitError(
            f"The data has {source.estimated_rows:,} rows, of which at least {n:,} are distinct, "
            f"and the limit for a map in {dimensions} dimensions is {most:,}. {offer(most)} Or use "
            "pca."
        )


def _require_feasible(n: int, perplexity: float) -> None:
    if n < _FEWEST_ROWS:
        raise FitError(
            f"A map needs at least {_FEWEST_ROWS} distinct rows, and the data has {n}. "
            "Use more rows, or pca."
        )
    most = min(n - 1, MOST_PAIRS // (3 * n))
    if not 1 <= perplexity <= most:
        raise OptionError(
            f"With {n:,} distinct rows, the option perplexity must be from 1 to {most:,}, but it "
            f"is {number(perplexity)}. Leave it out to have one chosen."
        )


def _crowding(n: int, perplexity: float) -> Iterator[Finding]:
    if 3 * perplexity > n - 1:
        yield Finding(
            "large_perplexity",
            f"A perplexity of {number(perplexity)} makes nearly all the {n:,} distinct rows "
            "neighbours of each other, which blurs any groups.",
            f"Use at most {(n - 1) // 3:,}.",
        )


def _prepared(x: Floats, dimensions: int, seed: int) -> tuple[Floats, Floats]:
    """The points that scikit-learn gets, and where they start in the map."""
    # Its distances are 32-bit floats, which points of unit size neither overflow nor underflow.
    x = x - x.mean(axis=0)
    x /= x.std()
    wide = x.shape[1] > MOST_COLUMNS
    scores = x @ leading(x, min(MOST_COLUMNS if wide else dimensions, *x.shape))[1]
    start = np.random.default_rng(seed).normal(0, 0.01, (len(x), dimensions))
    start[:, : scores.shape[1]] += scores[:, :dimensions] / scores[:, 0].std()
    return scores if wide else x, (1e-4 * start).astype(np.float32)


def _fitted(x: Floats, start: Floats, perplexity: float, iterations: int) -> Any:
    from sklearn.manifold import TSNE

    # scikit-learn's own rate, but for its floor of 50, which scatters a 3-D map of few rows.
    rate = max(len(x) / 48, min(50, len(x) / 12))
    options = {"perplexity": perplexity, "max_iter": iterations, "learning_rate": rate}
    # The usual 12 shrinks a map of few rows to a single point.
    model = TSNE(
        start.shape[1], init=start, early_exaggeration=12 if len(x) > 250 else 4, **options
    )
    # Each step adds up a sum from every thread, and t-SNE magnifies the rounding of that. Only a
    # fixed number of threads, of at most two, always gives the same total.
    with openmp_threads(1 if len(x) < _THREADED_ROWS else 2):
        return model.fit(x)


def _neighbour_count(n: int) -> int:
    return min(_NEIGHBOURS, max(1, n // 4))


def _neighbours_kept(x: Floats, places: Floats) -> float:
    rows, count = scattered(len(x), _ROWS_JUDGED), _neighbour_count(len(x))
    with openmp_threads(1):
        before, after = (nearest(z, z[rows], count + 1)[1][:, 1:] for z in (x, places))
    return float((before[:, :, None] == after[:, None]).sum() / before.size)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Tsne(OfPoints):
    """`coordinates` has a row for each of the data, in order, with NaN if it was left out.

    `neighbours_kept` is the share of a row's nearest neighbours that are so in the map too.
    """

    coordinates: Floats
    perplexity: float
    chosen: bool
    n_distinct: int
    iterations: int
    divergence: float
    neighbours_kept: float
    by: str | None

    _plot_kinds: ClassVar[tuple[str, ...]] = ("map",)

    def _axes(self) -> dict[str, Floats]:
        return {f"TSNE{i}": x for i, x in enumerate(self.coordinates.T, 1)}

    def _tidy(self) -> Columns:
        return {"row": np.arange(1, len(self.coordinates) + 1), **self._axes()}

    def augment(self) -> Frame:
        """The data with each row's place in the map, as TSNE1, TSNE2 and perhaps TSNE3."""
        return frame_beside(self.own_points("augment").source, self._axes())

    def glance(self) -> dict[str, Cell]:
        return {
            **self._counts(),
            "n_distinct": self.n_distinct,
            "dimensions": self.coordinates.shape[1],
            "perplexity": self.perplexity,
            "iterations": self.iterations,
            "kl_divergence": self.divergence,
            "neighbours_kept": self.neighbours_kept,
        }

    def _page(self) -> Page:
        facts, count = self._row_facts(), _neighbour_count(self.n_distinct)
        if len(self.space.numeric) > MOST_COLUMNS:
            facts.append(("Reduced to", f"At most {MOST_COLUMNS} principal components"))
        if self.n_distinct < self.n:
            facts.append(("Points", f"{self.n_distinct:,}, since equal rows share one"))
        rule = ", chosen as a third of the other rows" if self.perplexity < 30 else ", the default"
        kept = (
            f"{percent(self.neighbours_kept)} of each row's {count} nearest neighbours are among "
            f"its {count} nearest in the map"
        )
        facts += [
            ("Perplexity", number(self.perplexity) + rule * self.chosen),
            ("KL divergence", f"{number(self.divergence)} after {self.iterations:,} iterations"),
            ("Faithfulness", kept),
        ]
        first = {name: x[:_ROWS_SHOWN] for name, x in self._tidy().items()}
        note = "These are the first rows; tidy has them all." * (
            len(self.coordinates) > _ROWS_SHOWN
        )
        parts: list[Part] = [Facts("", facts), Table("Map", first, {"row": "Row"}, note)]
        lead = f"The {self.n:,} rows are mapped in {self.coordinates.shape[1]} dimensions. {kept}."
        return Page("t-SNE map", "", parts, self.findings, lead)

    def plot(
        self, kind: str | None = None, *, by: str | None = None, path: PathLike | None = None
    ) -> "Figure":
        """The map, coloured `by` any column of the data. With `path`, it is also written there."""
        if by is None:
            return super().plot(kind, path=path)
        name = colour_column(self.own_points("The option by").source, by)
        return replace(self, by=name).plot(kind, path=path)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        layers, note = scatter(self.coordinates, self._source(), self.by)
        x, y, *z = (Axis(name, ticks=False) for name in self._axes())
        panel = Panel("t-SNE map", x, y, layers, z[0] if z else None, equal_scales=True)
        caption = "Rows that lie together are alike. Gaps and the sizes of groups mean little."
        return [Chart("t-SNE map", [panel], caption + note)]
