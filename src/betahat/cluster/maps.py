"""Scatter plots of clusters: on their own columns, or on principal components."""

import numpy as np

from betahat.cluster.branches import coloured
from betahat.cluster.profile import CLUSTERS_SHOWN
from betahat.cluster.space import Points
from betahat.core import charts
from betahat.core.arrays import Floats, Ints
from betahat.core.charts import Axis, Chart, Cloud, Layer, Panel, Tags
from betahat.core.numbers import percent
from betahat.data.source import scattered

_MOST_POINTS, _MOST_CELLS = 20_000, 4_000_000


def _components(points: Points, rows: Ints, gamma: float, count: int) -> tuple[Floats, list[Axis]]:
    """With these dummies, a squared distance is that of the numbers plus `gamma` for a mismatch."""
    pairs = zip(points.codes[rows].T, points.space.levels, strict=True)
    dummies = [np.sqrt(gamma / 2) * (x[:, None] == np.arange(len(levels))) for x, levels in pairs]
    x = np.hstack([np.nan_to_num(points.x[rows]), *dummies])
    x -= x.mean(axis=0)
    x = np.pad(x, [(0, max(0, count - size)) for size in x.shape])
    _, lengths, directions = np.linalg.svd(x, full_matrices=False)
    directions = directions[:count]
    directions *= np.sign(directions[np.arange(count), np.abs(directions).argmax(axis=1)])[:, None]
    shares = lengths**2 / (lengths @ lengths or 1)
    axes = [Axis(f"PC{i + 1} ({percent(shares[i])} of the variance)") for i in range(count)]
    return x[: rows.size] @ directions.T, axes


def _most_central(places: Floats) -> Floats:
    """The middle of a curved cluster can lie in another, so this is one of its own points."""
    gaps = (places - places.mean(axis=0)) / (places.std(axis=0) + 1e-300)
    return np.asarray(places[np.einsum("ij,ij->i", gaps, gaps).argmin()])


def cluster_map(points: Points, clusters: Ints, kind: str | None, gamma: float) -> Chart:
    """`clusters` numbers each point's from 1, with 0 for noise. `kind` is "components" or "3d"."""
    space = points.space
    width = len(space.numeric) + sum(map(len, space.levels))
    rows = scattered(points.n, min(_MOST_POINTS, max(500, _MOST_CELLS // width)))
    # A small cluster is often the interesting one, so each has at least one point.
    rows = np.union1d(rows, np.unique(clusters, return_index=True)[1][: 10 * CLUSTERS_SHOWN])
    own, caption = clusters[rows], ""
    direct = not space.categorical and kind != "components" and len(space.numeric) <= 3
    if direct and (kind != "3d" or len(space.numeric) == 3):
        places, axes = space.in_units(points.x[rows]), [Axis(name) for name in space.numeric]
        if len(axes) == 1:
            places, axes = np.column_stack([places, own]), [*axes, Axis("Cluster")]
    else:
        places, axes = _components(points, rows, gamma, 3 if kind == "3d" else 2)
        caption = "Clusters that overlap here may be apart in the directions that are not shown."
    layers: list[Layer] = []
    noise = [("Noise", own == 0)] * (not own.all())
    for name, members in (*noise, *coloured(own, range(1, own.max() + 1))):
        at, cluster = places[members].T, name != "Noise"
        layers.append(
            Cloud(at[0], at[1], at[2], name, muted=not cluster)
            if len(at) == 3
            else charts.Points(at[0], at[1], name, muted=not cluster)
        )
    if len(axes) == 2 and (
        named := [x for x in np.unique(own).tolist() if 0 < x <= CLUSTERS_SHOWN]
    ):
        middles = np.array([_most_central(np.nan_to_num(places[own == x])) for x in named])
        layers.append(Tags(middles[:, 0], middles[:, 1], [str(x) for x in named], centred=True))
    if rows.size < points.n:
        caption += f" A sample of {rows.size:,} rows is drawn."
    panel = Panel("Clusters", axes[0], axes[1], layers, axes[2] if len(axes) == 3 else None)
    return Chart("Clusters", [panel], caption.strip())
