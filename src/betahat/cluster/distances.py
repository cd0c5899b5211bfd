"""A table's rows with a distance between them: Euclidean, Manhattan, cosine, Gower's or given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from betahat.cluster.given import LARGEST, count_of, given_distances
from betahat.cluster.metrics import metric_of, stored_metric
from betahat.cluster.screening import screen
from betahat.cluster.space import Points, Space
from betahat.cluster.sparse_rows import is_vectors
from betahat.core.arrays import Bools, Floats, Ints
from betahat.core.errors import DataError, OptionError, listed, quoted
from betahat.core.options import require_choice, require_flag
from betahat.core.values import Finding
from betahat.data.columns import Block, as_labels
from betahat.data.opening import Data, open_source
from betahat.data.selection import Names, as_numbers, chosen
from betahat.data.source import Source, T
from betahat.kernels.pairs.layout import ABSOLUTE, MEAN, MEAN_OF_KNOWN, ROOT, SQUARES, Metric

Distance: TypeAlias = Literal["euclidean", "manhattan", "cosine", "gower", "precomputed"]
_WORDS = {
    "euclidean": "Euclidean",
    "manhattan": "Manhattan",
    "cosine": "1 minus the cosine",
    "gower": "Gower's",
    "precomputed": "As given",
    "squares": "Squared Euclidean",
    "mismatches": "The count of mismatches",
    "cost": "Squared Euclidean, plus gamma for each mismatch",
}
_CONSTANT, _STRIP = "it is constant", 128


@dataclass(frozen=True)
class Measured:
    """`names` are those that a table of distances gives its objects."""

    points: Points
    metric: Metric
    distance: str
    names: Sequence[str] = ()


def distance_facts(space: Space, distance: str) -> list[tuple[str, str]]:
    """What a summary says about the columns and the distance."""
    facts = dict(space.facts())
    if distance == "gower" and space.numeric:
        facts["Numbers"] = f"{listed(space.numeric, 30)}; each divided by its range"
    return [*facts.items(), ("Distance", _WORDS[distance])]


def opened(
    data: Data, distance: Distance | None, columns: Names, scale: bool, sample: int | None
) -> Source | Measured:
    """Check the options. Given distances are then ready; a table is yet to be `measured`."""
    require_choice("distance", distance, (None, *get_args(Distance)))
    require_flag("scale", scale)
    if is_vectors(data):
        raise DataError(
            "Document vectors are not a table. Give vectors.distances(), with "
            "distance='precomputed'."
        )
    if distance != "precomputed":
        if isinstance(data, np.ndarray):
            raise DataError(
                "An array has no column names. If it holds distances, add distance='precomputed'. "
                "If it holds measurements, make a frame of it."
            )
        return open_source(data)
    if columns is not None:
        raise OptionError(
            f"The option columns is {columns!r}, but given distances have no columns to choose "
            "from. Leave it out."
        )
    if sample is not None:
        raise OptionError(
            f"The option sample is {sample!r}, but given distances are used whole. Leave it out, "
            "or give the distances of fewer objects."
        )
    source, distances, names = given_distances(data)
    n = count_of(distances)
    return Measured(Points.bare(source, np.arange(n)), stored_metric(distances, n), distance, names)


def measured(
    source: Source,
    distance: Distance | None,
    columns: Names,
    scale: bool,
    aside: str | None,
    wanted: Bools | None = None,
) -> Measured:
    """The `wanted` rows, without the column `aside`. Named categories get Gower's distance."""
    table = source
    if aside is not None:
        table = _Without(source, aside)
        columns = None if columns is None else [x for x in chosen(source, columns) if x != aside]
        if columns == [] or not table.names:
            raise DataError(
                f"Distances need a column besides '{aside}', but there is no other. Add some."
            )
    notes = []
    if distance is None:
        found = screen(table, columns, "mixed")
        needed = columns is not None or not found.numeric
        distance = "gower" if needed and found.categorical else "euclidean"
        notes = [_about_default(found.categorical)] * (distance == "gower" and bool(found.numeric))
    if distance == "gower" and not scale:
        raise OptionError(
            "Gower's distance divides each number by its range, so scale cannot be False. Leave "
            "scale out, or choose a distance for numbers alone, such as 'euclidean'."
        )
    if distance == "gower":
        points = Points.of(table, columns, "mixed", missing="keep")
    else:
        points = Points.of(table, columns, "numeric", scale=scale)
    findings = (*notes, *points.findings, *_like_distances(points))
    points = replace(points, source=source, findings=findings)
    if wanted is not None:
        points = narrowed(points, wanted[points.index])
    return _between(_comparable(points) if distance == "gower" else points, distance)


def narrowed(points: Points, kept: Bools) -> Points:
    if kept.all():
        return points
    if (count := np.count_nonzero(kept)) < 2:
        raise DataError(
            f"Distances need at least 2 rows, but missing values leave {count}. Leave out the "
            "columns that have gaps."
        )
    return replace(points, x=points.x[kept], codes=points.codes[kept], index=points.index[kept])


def _between(points: Points, distance: str) -> Measured:
    """The values are read again, since a point's centring would part distances that are tied."""
    source, space = points.source, points.space
    constant = [x for x, why in space.left_out.items() if why == _CONSTANT]
    if distance != "gower" and (distance != "cosine" or space.scaled):
        constant = []
    columns = source.take([*space.numeric, *constant], points.index).columns
    x = np.array([as_numbers(columns[name]) for name in space.numeric], float).reshape(-1, points.n)
    if distance == "gower":
        gaps = [np.minimum(as_labels(columns[name]).codes, 0) for name in constant]
        metric = _gower(points, x, np.column_stack([points.codes, *gaps]), constant)
    else:
        extra = [np.nan_to_num(as_numbers(columns[name])) for name in constant]
        x = _standardised(x) if space.scaled else _in_range(np.vstack([x, *extra]))
        x = _directions(x, points.index) if distance == "cosine" else x
        kind = {"euclidean": ROOT, "manhattan": ABSOLUTE, "cosine": SQUARES}[distance]
        metric = metric_of(kind, x.T, points.codes)
    if constant:
        note = Finding(
            "constant_columns",
            f"These columns are constant: {quoted(constant)}.",
            "They tell no rows apart, yet this distance counts them as agreeing.",
            "note",
        )
        findings = tuple(note if x.code == note.code else x for x in points.findings)
        points = replace(points, findings=findings)
    return Measured(points, metric, distance)


def _standardised(x: Floats) -> Floats:
    """Totals in extended precision give R's bits, and so break ties as R does."""
    n = x.shape[1]
    x -= (x.sum(axis=1, dtype=np.longdouble) / n).astype(float)[:, None]
    spread = np.sqrt((x * x).sum(axis=1, dtype=np.longdouble).astype(float) / (n - 1))
    x /= np.where(spread > 0, spread, 1)[:, None]
    return x


def _in_range(x: Floats) -> Floats:
    if not 1 / LARGEST < (largest := float(np.abs(x).max())) < LARGEST:
        raise DataError(
            f"The largest value is {largest:g}, whose square cannot be computed safely. "
            "Let the columns be standardised, or change their units."
        )
    return x


def _directions(x: Floats, index: Ints) -> Floats:
    """At a length of √½, the squared distance between two points is 1 minus their cosine."""
    lengths = np.sqrt(2 * np.einsum("ij,ij->j", x, x))
    if not lengths.all():
        raise DataError(
            f"Row {index[lengths.argmin()] + 1:,} is 0 in every column, after any standardising, "
            "so it has no direction and no cosine. Leave it out, or use another distance."
        )
    return np.asarray(x / lengths)


def _gower(points: Points, x: Floats, codes: Ints, constant: list[str]) -> Metric:
    x -= np.fmin.reduce(x, axis=1, keepdims=True)
    ranges = np.fmax.reduce(x, axis=1, keepdims=True)
    metric = metric_of(MEAN, (x / np.where(ranges > 0, ranges, 1)).T, codes)
    # The columns are added up in the table's order, as R does.
    places = {name: i for i, name in enumerate(points.source.names)}
    order = np.argsort([places[name] for name in (*points.space.names, *constant)])
    metric = metric._replace(x=metric.x[order], caps=metric.caps[order])
    return metric._replace(kind=MEAN_OF_KNOWN) if np.isnan(metric.x).any() else metric


def _comparable(points: Points) -> Points:
    """Without the rows that share no column with a fuller row, and so have no distance to it."""
    known = np.hstack([~np.isnan(points.x), points.codes >= 0])
    if known.all(axis=0).any():
        return points
    counts = known.sum(axis=1)
    # Two rows with more values between them than there are columns must share one.
    rows = np.flatnonzero(counts + counts.min() <= known.shape[1])
    patterns, own, sizes = np.unique(known[rows], axis=0, return_inverse=True, return_counts=True)
    order = np.lexsort((-sizes, -patterns.sum(axis=1)))
    fullest, lost = patterns[order].astype(np.float32), np.zeros(order.size, bool)
    for start in range(0, order.size, _STRIP):
        apart = fullest[start : start + _STRIP] @ fullest[: start + _STRIP].T == 0
        lost[order[start : start + _STRIP]] = np.tril(apart, start).any(axis=1)
    kept = np.ones(points.n, bool)
    kept[rows] = ~lost[own.ravel()]
    if kept.all():
        return points
    finding = Finding(
        "rows_not_comparable",
        "These rows are left out, because each has no column in common with a fuller row, and so "
        f"no distance to it: {listed(points.index[~kept] + 1)}.",
        "To keep them, fill their gaps or add a column that every row has.",
    )
    return replace(narrowed(points, kept), findings=(*points.findings, finding))


def _about_default(categories: list[str]) -> Finding:
    return Finding(
        "gower_distance",
        f"The distance is Gower's, because these columns hold categories: {quoted(categories)}.",
        "A category that differs counts as much as a number's whole range, so categories tend to "
        "decide the clusters. To use the numbers alone, choose the distance 'euclidean'.",
        "note",
    )


def _like_distances(points: Points) -> Iterator[Finding]:
    if points.n == points.x.shape[1] > 2:
        x = points.space.in_units(points.x)
        slack = 1e-9 * np.abs(x).max()
        if np.abs(x.diagonal()).max() <= slack and np.abs(x - x.T).max() <= slack:
            yield Finding(
                "looks_like_distances",
                "The table is square and symmetric, with zeros on its diagonal, yet its columns "
                "were taken for measurements.",
                "If it holds distances, choose the distance 'precomputed'.",
            )


class _Without(Source):
    """A table with one column out of sight."""

    def __init__(self, source: Source, name: str) -> None:
        super().__init__([x for x in source.names if x != name], source.origin)
        self._whole, self._hidden = source, source.names.index(name)
        self.library, self.in_memory = source.library, source.in_memory

    @property
    def n_rows(self) -> int:
        return self._whole.n_rows

    def map(self, columns: Sequence[str], work: Callable[[Block], T]) -> Iterator[T]:
        return self._whole.map(columns, work)

    def frame(self) -> Any:
        return self._whole.frame()

    def types(self) -> Sequence[object]:
        return [x for i, x in enumerate(self._whole.types()) if i != self._hidden]
