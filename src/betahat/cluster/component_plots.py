"""The pictures of principal components: the scree plot, the biplot and the loadings."""

from collections.abc import Sequence

import numpy as np

from betahat.core.arrays import Floats, Ints, top_k
from betahat.core.charts import (
    Axis,
    Bars,
    Chart,
    Heatmap,
    Layer,
    Line,
    Panel,
    Points,
    Rule,
    Segments,
)
from betahat.core.numbers import percent

_BARS, _ARROWS, _TERMS, _COMPONENTS = 20, 15, 30, 8
# Among many columns, arrows under this share of the longest would pile their names at the origin.
_SHORTEST = 0.15


def strongest(loadings: Floats, count: int) -> Ints:
    """The columns that weigh most in these components, in their own order."""
    return np.sort(top_k(np.abs(loadings).max(axis=1), count))


def scree(shares: Floats, average: float) -> Chart:
    shown = 100 * shares[:_BARS]
    at = np.arange(shown.size, dtype=float)
    layers: list[Layer] = [Bars(at, shown, group="Each"), Rule("y", 100 * average)]
    layers += [Line(at, shown.cumsum(), "Cumulative")] * (shown.size > 1)
    across = Axis("Component", [str(i + 1) for i in range(shown.size)])
    caption = "The dashed level line is the average share. Components below it add little."
    if shown.size < shares.size:
        caption += f" The first {_BARS} of {shares.size:,} are shown."
    return Chart(
        "Scree plot", [Panel("Scree plot", across, Axis("% of variance"), layers)], caption
    )


def biplot(
    terms: Sequence[str],
    arrows: Floats,
    shares: dict[str, float],
    points: Sequence[Layer],
    reach: float | None,
    note: str,
) -> Chart:
    """`arrows` has each column's place on two components. The longest reaches `reach` or more."""
    lengths = np.hypot(*arrows.T)
    least = _SHORTEST * lengths.max() if len(terms) > _ARROWS else 0
    count = min(_ARROWS, np.count_nonzero(lengths > least))
    drawn = np.sort(top_k(lengths, count))
    x, y = arrows[drawn].T
    if reach and count:
        x, y = arrows[drawn].T * max(reach / lengths.max(), _room(arrows[drawn], points))
    segments = Segments(0 * x, 0 * y, x, y, texts=[terms[j] for j in drawn])
    across, up = (Axis(f"{name} ({percent(x)} of the variance)") for name, x in shares.items())
    caption = "An arrow points to where its column is high."
    if reach:
        caption += " Points are rows, and the arrows are stretched to their size."
    if len(terms) > _ARROWS:
        caption += f" The {drawn.size} longest of {len(terms):,} arrows are drawn."
    panel = Panel("Biplot", across, up, [*points, segments], equal_scales=True)
    return Chart("Biplot", [panel], caption + note)


def _room(arrows: Floats, layers: Sequence[Layer]) -> float:
    """The stretch at which the first arrow nears the edge of the points."""
    places = [np.column_stack([x.x, x.y]) for x in layers if isinstance(x, Points)]
    extent = np.nanmax(np.abs(np.vstack([np.zeros(2), *places])), axis=0)
    return float(0.85 * extent.max() / np.abs(arrows).max())


def loadings_chart(terms: Sequence[str], rotation: Floats) -> Chart:
    rows = strongest(rotation[:, :_COMPONENTS], _TERMS)
    shown = rotation[rows, :_COMPONENTS]
    limit = float(np.abs(shown).max())
    layer = Heatmap(shown.round(2 if limit > 0.1 else 3) + 0.0, "Loading", limit)
    across = Axis("", [f"PC{i + 1}" for i in range(shown.shape[1])])
    caption = "The weight of each column in each component."
    if rows.size < len(terms):
        caption += f" The {rows.size} of {len(terms):,} columns that weigh most are shown."
    panel = Panel("Loadings", across, Axis("", [terms[j] for j in rows]), [layer])
    return Chart("Loadings", [panel], caption)
