"""What sets each cluster apart: as a table, a picture and a sentence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.cluster.space import Points, Space
from betahat.core.arrays import Floats, Ints, sums_by, top_k
from betahat.core.charts import Axis, Chart, Heatmap, Panel
from betahat.core.numbers import percent
from betahat.core.values import Columns

# A difference of fewer standard deviations than this is not worth a mention.
_NOTABLE = 0.3
_TRAITS_NAMED, _TRAITS_DRAWN, CLUSTERS_SHOWN = 4, 30, 20


@dataclass(frozen=True)
class Profile:
    """A trait is a numeric column, or a level of a categorical one.

    `means` has a row for each cluster and a column for each trait: its mean, or its share of the
    rows. `overall` is the same for all the rows.
    """

    means: Floats
    overall: Floats

    @classmethod
    def of(cls, points: Points, clusters: Ints, k: int) -> "Profile":
        """`clusters` numbers each point's from 1, with 0 for none."""
        space, clusters, sums, counts = points.space, clusters.astype(np.intp), [], []
        sizes = sums_by(clusters, None, k + 1)
        for column in points.x.T:
            known = ~np.isnan(column) if space.missing == "keep" else slice(None)
            sums.append(sums_by(clusters[known], column[known], k + 1))
            counts.append(
                sizes if isinstance(known, slice) else sums_by(clusters, known * 1.0, k + 1)
            )
        for codes, levels in zip(points.codes.T, space.levels, strict=True):
            cells = sums_by(
                (codes + 1) * np.intp(k + 1) + clusters, None, (len(levels) + 1) * (k + 1)
            )
            sums += list(tally := cells.reshape(-1, k + 1)[1:])
            counts += [tally.sum(axis=0)] * len(levels)
        with np.errstate(invalid="ignore"):
            means = np.divide(sums, counts).T[1:]
            overall = np.sum(sums, axis=1) / np.sum(counts, axis=1)
        p = len(space.numeric)
        means[:, :p], overall[:p] = space.in_units(means[:, :p]), space.in_units(overall[:p])
        return cls(np.ascontiguousarray(means), overall)

    def differences(self, space: Space) -> Floats:
        """How many of a trait's standard deviations each cluster is from all the rows."""
        shares = self.overall[len(space.numeric) :]
        spread = np.append(space.spread, np.sqrt(shares * (1 - shares)))
        return np.nan_to_num((self.means - self.overall) / np.where(spread > 0, spread, np.inf))

    def columns(self, space: Space) -> Columns:
        """A row for each cluster and trait, with what sets each cluster most apart first."""
        traits, differences = _traits(space), self.differences(space)
        order = np.argsort(-np.abs(differences), axis=1, kind="stable")
        return {
            "cluster": np.arange(1, len(order) + 1).repeat(len(traits)),
            "term": [traits[j][0] for j in order.flat],
            "level": [traits[j][1] for j in order.flat],
            "estimate": np.take_along_axis(self.means, order, 1).ravel(),
            "overall": self.overall[order].ravel(),
            "difference": np.take_along_axis(differences, order, 1).ravel(),
        }

    def typical(self, space: Space) -> dict[str, Any]:
        """For each column, each cluster's mean or most common level."""
        start = len(space.numeric)
        typical: dict[str, Any] = dict(zip(space.numeric, self.means.T, strict=False))
        for name, levels in zip(space.categorical, space.levels, strict=True):
            shares = np.nan_to_num(self.means[:, start : (start := start + len(levels))])
            typical[name] = [levels[x.argmax()] if x.any() else None for x in shares]
        return typical

    def sentence(self, space: Space, cluster: int, difference: Floats) -> str:
        """What sets a cluster apart, given its row of the `differences`."""
        traits, named = _traits(space), dict[str, str]()
        for j in np.argsort(-np.abs(difference), kind="stable"):
            (name, level), own, overall = traits[j], self.means[cluster, j], self.overall[j]
            if abs(difference[j]) < _NOTABLE or len(named) == _TRAITS_NAMED:
                break
            if level is None:
                side = "high" if own > overall else "low"
                named[name] = (
                    f"{side} {name} ({space.worded(j, own, 3)} against "
                    f"{space.worded(j, overall, 3)})"
                )
            elif own > overall:
                named.setdefault(
                    name, f"{name} = {level} ({percent(own)} against {percent(overall)})"
                )
        text = ", ".join(named.values()) or "close to all the rows in every column"
        # A column's name keeps its own case.
        return (
            (text[0].upper() if text.startswith(("high ", "low ", "close ")) else text[0])
            + text[1:]
            + "."
        )

    def chart(self, space: Space) -> Chart:
        traits, differences = _traits(space), self.differences(space)[:CLUSTERS_SHOWN]
        strength = np.abs(differences).max(axis=0, initial=0)
        # Of two levels, one mirrors the other.
        start = len(space.numeric)
        for levels in space.levels:
            strength[start] = -1 if len(levels) == 2 else strength[start]
            start += len(levels)
        count = min(_TRAITS_DRAWN, worthy := int(np.count_nonzero(strength >= 0)))
        drawn = np.sort(top_k(strength, count))
        names = [
            name if level is None else f"{name} = {level}"
            for name, level in map(traits.__getitem__, drawn)
        ]
        layer = Heatmap(differences[:, drawn].T.round(1) + 0.0, "Standard deviations", 2.0)
        across = Axis("Cluster", [str(i + 1) for i in range(len(differences))])
        caption = "How far each cluster's mean, or share of a level, is from that of all the rows."
        if count < worthy:
            caption += f" The {count} traits that differ most are shown."
        if len(differences) < len(self.means):
            caption += f" The first {CLUSTERS_SHOWN} clusters are shown."
        return Chart("Profiles", [Panel("Profiles", across, Axis("", names), [layer])], caption)


def _traits(space: Space) -> list[tuple[str, str | None]]:
    pairs = zip(space.categorical, space.levels, strict=True)
    return [*((x, None) for x in space.numeric), *((x, y) for x, levels in pairs for y in levels)]
