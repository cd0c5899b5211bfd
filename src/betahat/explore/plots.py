"""Histograms, bar charts and the scatter matrix."""

from collections.abc import Mapping, Sequence

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Bars, Chart, Layer, Panel, Points
from betahat.core.errors import DataError
from betahat.data.selection import as_numbers
from betahat.data.source import Source, scattered
from betahat.explore.summaries import MOST_BARS, Distribution, Groups, Sorted, date_text

MOST_PAIRED = 8
_MOST_PANELS = 24
_MOST_COLOURS = 8
_MOST_POINTS = 1_000_000


def _histogram(edges: Floats, counts: Floats, groups: Sequence[str]) -> list[Layer]:
    """Groups overlap, unless the values are a few whole numbers and there is room between."""
    width = float(edges[1] - edges[0]) or 1.0
    centres = edges[:-1] + width / 2
    if width == 1 and edges[0] % 1 == 0.5 and centres.size <= MOST_BARS:
        return side_by_side(counts, groups, first=float(centres[0]), horizontal=False)
    return [Bars(centres, row, width, group) for row, group in zip(counts, groups, strict=True)]


def side_by_side(
    lengths: Floats, groups: Sequence[str], *, first: float = 0, horizontal: bool = True
) -> list[Layer]:
    """Bars for each category, one for each group. `lengths` has a row a group."""
    width = 0.8 / len(groups)
    starts = first + np.arange(lengths.shape[1]) - 0.4 + width / 2
    return [
        Bars(starts + i * width, lengths[i], width, group, horizontal)
        for i, group in enumerate(groups)
    ]


def _panel(name: str, kind: str, shape: Distribution, groups: Sequence[str]) -> Panel:
    counts, beyond = shape["counts"].astype(float), shape["beyond"]
    if not 0 < len(groups) <= _MOST_COLOURS:
        counts, groups = counts.sum(axis=0, keepdims=True), [""]
    if "levels" in shape:
        label = f"Rows (rarer levels not shown: {beyond:,})" if beyond else "Rows"
        return Panel(name, Axis(label), Axis("", shape["levels"]), side_by_side(counts, groups))
    edges, x = shape["edges"], Axis(f"Extreme values not shown: {beyond:,}" if beyond else "")
    if kind == "date":
        timed = edges[1] - edges[0] < 1
        x = Axis(x.label, [date_text(day, timed)[:16] for day in (edges[1:] + edges[:-1]) / 2])
        edges = np.arange(edges.size) - 0.5
    return Panel(name, x, Axis("Rows"), _histogram(edges, counts, groups))


def distribution_chart(
    shapes: Mapping[str, Distribution], kinds: Mapping[str, str], groups: Sequence[str]
) -> Chart:
    names = list(shapes)[:_MOST_PANELS]
    title = "Distributions"
    if len(names) < len(shapes):
        title = f"Distributions of the first {len(names)} of {len(shapes):,} columns"
    caption = "Each bar counts rows. Look for long tails, gaps, two humps and rare levels."
    return Chart(title, [_panel(x, kinds[x], shapes[x], groups) for x in names], caption)


def count_chart(names: Sequence[str], counts: Sequence[int | None]) -> Chart:
    """What can be shown when no column has a distribution to draw."""
    bars = side_by_side(np.array([counts], float), [""])
    return Chart("Rows with a value", [Panel("", Axis("Rows"), Axis("", names), bars)])


def scatter_matrix(
    source: Source | None,
    names: Sequence[str],
    total: int,
    by: str | None = None,
    complete_in: Sequence[str] = (),
) -> Chart:
    """Each of `names`, which are some of `total` columns, against each of the others."""
    if source is None:
        raise DataError(
            "A scatter matrix needs the rows of the data, which a saved result does not hold. "
            "Compute the result again from the data."
        )
    if len(names) < 2:
        raise DataError(
            f"A scatter matrix needs two numeric columns that vary, but there are {len(names)}."
        )
    rows = scattered(source.n_rows, _MOST_POINTS)
    taken = source.take(list(dict.fromkeys([*names, *complete_in, *filter(None, [by])])), rows)
    values = {name: as_numbers(taken.columns[name]) * 1.0 for name in (*names, *complete_in)}
    kept = np.ones(rows.size, bool)
    for name in complete_in:
        kept &= ~np.isnan(values[name])
    groups = Groups.of(by, taken.columns[by]) if by else None
    if groups is None or len(groups.names) > _MOST_COLOURS:
        groups = Groups(("",), (np.flatnonzero(kept),))
    parts = {name: [values[name][members] for members in groups.rows] for name in names}

    def layers(across: str, down: str) -> list[Layer]:
        pieces = zip(parts[across], parts[down], groups.names, strict=True)
        if across != down:
            return [Points(x, y, group) for x, y, group in pieces]
        if not (whole := Sorted.of(np.concatenate(parts[across]))).values.size:
            return []
        edges = whole.edges()
        counts = np.array([Sorted.of(x.copy()).binned(edges) for x in parts[across]], float)
        return _histogram(edges, counts, groups.names)

    title = "Scatter matrix"
    title += f" of {len(names)} of the {total:,} columns" if len(names) < total else ""
    title += f", from {rows.size:,} of the rows" if rows.size < source.n_rows else ""
    panels = [Panel("", Axis(x), Axis(y), layers(x, y)) for y in names for x in names]
    caption = "Look for curves, clusters and lone points, which a correlation does not show."
    return Chart(title, panels, caption, matrix=True)
