"""Drawing a dendrogram, of five rows or of a hundred thousand."""

from collections.abc import Iterator, Sequence

import numpy as np

from betahat.cluster.dendrogram import Dendrogram
from betahat.core.arrays import Bools, Floats, Ints
from betahat.core.charts import Axis, Chart, Layer, Panel, Rule, Segments
from betahat.data.columns import Level, level_text

NAMED_LEAVES = 150
# Up to this many leaves lie down, so that their names are read across.
_LYING = 40
# In a large tree, a branch with less than this share of the rows is drawn as one line.
_THINNEST = 1 / 250
_COLOURS = 12


def coloured(clusters: Ints, names: Sequence[Level]) -> Iterator[tuple[str, Bools]]:
    """The legend entry and the members of each colour. Clusters count from 1."""
    own = len(names) if len(names) <= _COLOURS else _COLOURS - 1
    for i, name in enumerate(names[:own], 1):
        yield name if isinstance(name, str) else f"Cluster {level_text(name)}", clusters == i
    if own < len(names):
        yield "Other clusters", clusters > own


def _lines(tree: Dendrogram, least: int, k: int) -> tuple[Floats, Ints]:
    """Each line's (place, height, place, height), and the merge or leaf that it belongs to."""
    n, (first, last) = tree.n, tree.runs.T
    opened = (last - first > least) | (np.arange(n - 1) >= n - k)
    places = [*tree.order.argsort().tolist(), *((first + last - 1) / 2).tolist()]
    merges = np.flatnonzero(opened)
    for node, (left, right) in zip(merges + n, tree.children[merges].tolist(), strict=True):
        places[node] = (places[left] + places[right]) / 2
    at, feet = np.array(places, float), np.append(np.zeros(n), tree.heights * opened)
    (left, right), top = tree.children[merges].T, tree.heights[merges]
    bars = [at[left], top, at[right], top]
    legs = [[at[child], top, at[child], feet[child]] for child in (left, right)]
    return np.hstack([bars, *legs]), np.concatenate([merges + n, left, right])


def dendrogram_chart(tree: Dendrogram, leaves: Sequence[str], k: int) -> Chart:
    """With `k` above 1, each cluster's branches have its colour."""
    n, least = tree.n, max(1, int(tree.n * _THINNEST))
    lines, nodes = _lines(tree, least, k)
    clusters = tree.clusters(k)
    owners = np.concatenate([clusters, clusters[tree.order[tree.gaps]]])
    owners[2 * n - k :] = 0
    lying = bool(leaves) and n <= _LYING
    x, y, x_end, y_end = lines[[1, 0, 3, 2]] if lying else lines
    parts = [("", owners[nodes] == 0), *coloured(owners[nodes], range(1, k + 1))]
    parts = parts if k > 1 else [("", nodes >= 0)]
    layers: list[Layer] = [
        Segments(x[own], y[own], x_end[own], y_end[own], name) for name, own in parts
    ]
    caption = "Each bar joins two clusters, at a height that says how far apart they are."
    if k > 1:
        between = np.append(0, tree.heights)[n - k : n - k + 2]
        layers += [Rule("x" if lying else "y", float(between.mean()))] * (not tree.inversions)
    if least > 1:
        caption += f" A branch of up to {least:,} rows is drawn as one line."
    names = [leaves[i] for i in tree.order] if leaves else []
    across = Axis("", names) if leaves else Axis(f"{n:,} rows", ticks=False)
    axes = (Axis("Height"), across) if lying else (across, Axis("Height"))
    return Chart("Dendrogram", [Panel("Dendrogram", *axes, layers, wide=True)], caption)
