"""The option `by`: a column that colours a map, and takes no part in making it."""

import numpy as np

from betahat.cluster.screening import Screened, screen
from betahat.core.arrays import Floats, Ints, top_k
from betahat.core.charts import Cloud, Layer, Points
from betahat.core.errors import DataError, OptionError
from betahat.core.numbers import number
from betahat.data.columns import Labels, as_labels, level_text, sorted_levels
from betahat.data.selection import Names, as_numbers
from betahat.data.source import Source, scattered

MOST_POINTS, _MOST_COLOURS = 20_000, 12
_REST = _OTHERS, _MISSING = "(others)", "(missing)"


def colour_column(source: Source, by: object) -> str | None:
    if by is None:
        return None
    if not isinstance(by, str):
        raise OptionError(
            f"The option by must be the name of a column, but it is a {type(by).__name__}. To "
            "colour by clusters, give the augment() of a clustering as the data, and by='cluster'."
        )
    if (name := source.resolve(by)) in source.origin.problems:
        raise DataError(source.origin.problems[name])
    return name


def numeric_columns(source: Source, columns: Names, by: str | None) -> Screened:
    """The named columns, or else those that suit, apart from `by`."""
    chosen = screen(source, columns, "numeric")
    if columns is not None or by is None:
        return chosen
    if chosen.numeric == [by]:
        raise DataError(
            f"'{by}' is the only column of numbers, so none is left to analyse. Leave out the "
            "option by, or name the columns."
        )
    return chosen.without(by, "it colours the plot")


def _groups(source: Source, by: str, rows: Ints) -> tuple[Ints, list[str]]:
    """Each row's position among the names of the groups. Measurements are cut at quartiles."""
    column = source.take([by], rows).columns[by]
    labels = as_labels(column)
    counts = labels.counts()
    if np.count_nonzero(counts) > _MOST_COLOURS and not isinstance(column, Labels):
        values = as_numbers(column)
        known = np.flatnonzero(~np.isnan(values))
        order = known[np.argsort(values[known])]
        ends = order[np.arange(5) * (order.size - 1) // 4]
        ends = ends[np.unique(values[ends], return_index=True)[1]]
        dated = column.dtype.kind == "M"
        texts = [str(column[i])[:10] if dated else number(float(values[i])) for i in ends]
        names = [f"{by} {texts[i]} to {texts[i + 1]}" for i in range(len(texts) - 1)]
        codes = np.where(np.isnan(values), -1, np.searchsorted(values[ends[1:-1]], values))
    else:
        common = np.sort(top_k(counts, _MOST_COLOURS))
        levels = [labels.levels[i] for i in common if counts[i]]
        texts = [*map(level_text, levels if labels.declared else sorted_levels(levels))]
        codes = labels.positions({text: i for i, text in enumerate(texts)}, len(texts))
        bare = isinstance(column, Labels) and not column.logical
        names = [text if bare and text else f"{by} = {text}" for text in texts] + [_OTHERS]
    return np.where(codes < 0, len(names), codes), [*names, _MISSING]


def scatter(places: Floats, source: Source | None, by: str | None) -> tuple[list[Layer], str]:
    """Layers from 2 or 3 coordinates for each source row, and what a caption must add."""
    known = np.flatnonzero(~np.isnan(places[:, 0]))
    rows = known[scattered(known.size, MOST_POINTS)]
    note = f" A sample of {rows.size:,} rows is drawn." if rows.size < known.size else ""
    if source is None or by is None:
        groups = {"": places[rows].T}
    else:
        codes, names = _groups(source, by, rows)
        groups = {names[i]: places[rows[codes == i]].T for i in np.unique(codes)}
        note += f" The colours show {by}."
    layers: list[Layer] = [
        Cloud(x[0], x[1], x[2], name, name in _REST)
        if len(x) == 3
        else Points(x[0], x[1], name, name in _REST)
        for name, x in groups.items()
    ]
    return layers, note
