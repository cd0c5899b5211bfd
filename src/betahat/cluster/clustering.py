"""What every result about points shares, and what every division of them into clusters does."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from betahat.cluster.maps import cluster_map
from betahat.cluster.profile import CLUSTERS_SHOWN, Profile
from betahat.cluster.space import Points, Space
from betahat.core.arrays import Array, Ints
from betahat.core.charts import Chart
from betahat.core.errors import FitError
from betahat.core.numbers import percent, row_count
from betahat.core.options import no_interval, require_count
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Page, Part, Table
from betahat.data.opening import Data, Frame, as_frame, frame_beside, open_source
from betahat.data.source import Source
from betahat.results.result import NOT_SAVED, Result

_COLUMNS_SHOWN, _ABREAST = 40, 10


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class OfPoints(Result):
    """A result about rows as points."""

    space: Space
    n: int
    n_dropped: int
    points: Points | None = field(default=None, metadata=NOT_SAVED)

    def own_points(self, purpose: str) -> Points:
        if self.points is None:
            raise FitError(
                f"{purpose} needs the rows that were analysed, and a saved result leaves them out. "
                "Run the analysis again on the data."
            )
        return self.points

    def _source(self) -> Source | None:
        return self.points.source if self.points else None

    def columns(self) -> Frame:
        """Each column that was considered, and how it was `used` or the `reason` why it was not."""
        space, unused = self.space, [*self.space.left_out]
        roles = ["numeric"] * len(space.numeric) + ["categorical"] * len(space.categorical)
        table: Columns = {
            "term": [*space.names, *unused],
            "used": roles + ["no"] * len(unused),
            "reason": [""] * len(roles) + [*space.left_out.values()],
        }
        return as_frame(table, self.library)

    def _counts(self) -> dict[str, Cell]:
        """The first entries of `glance`."""
        width = len(self.space.names) + self.space.sparse
        return {"n": self.n, "n_dropped": self.n_dropped, "n_columns": width}

    def _row_facts(self) -> list[tuple[str, str]]:
        return [("Rows", row_count(self.n, self.n_dropped)), *self.space.facts()]


def as_members(points: Points, clusters: Ints) -> Ints:
    """Each source row's cluster, or -1, in the smallest type that holds it."""
    return points.per_row(
        clusters.astype(np.min_scalar_type(-1 - int(clusters.max(initial=0)))), -1
    )


def labels_of(members: Ints) -> Array:
    """Clusters as users get them: whole numbers, or floats if some rows have none."""
    return (
        np.where(members < 0, np.nan, members)
        if members.min(initial=0) < 0
        else members.astype(np.int64)
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Clustering(OfPoints):
    """`members` has each source row's cluster from 1, with 0 for noise and -1 for a row left out.

    `summary` is filled in for saving.
    """

    members: Ints
    summary: Profile | None = None

    _plot_kinds: ClassVar[tuple[str, ...]] = ("clusters", "components", "3d", "profile")

    def require_sound(self) -> None:
        if self.members.max(initial=0) > self.members.size:
            raise ValueError("There are more clusters than rows.")

    @property
    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _figures(self) -> dict[str, Cell]:
        """The method's own figures, for `glance`."""

    @abstractmethod
    def _facts(self) -> list[tuple[str, str]]:
        """The same figures, in words."""

    def _per_cluster(self) -> Columns:
        """The method's own columns of `tidy`."""
        return {}

    @property
    def mismatch_weight(self) -> float:
        """What a differing category adds to a squared distance."""
        return 2.0

    @property
    def labels(self) -> Array:
        """Each row's cluster, from 1, in the order of the data. A row that was left out has NaN."""
        return labels_of(self.members)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.members[self.members >= 0], minlength=1)[1:]

    @cached_property
    def _summary(self) -> Profile:
        if self.summary is not None:
            return self.summary
        points = self.own_points("A profile")
        return Profile.of(points, self.members[points.index], self.sizes.size)

    def _portable(self) -> Self:
        return replace(self, summary=self._summary)

    def profile(self) -> Frame:
        """Each cluster's mean of each number and share of each level, beside the `overall` one.

        The `difference` is in standard deviations, and the largest come first.
        """
        return as_frame(self._summary.columns(self.space), self.library)

    def descriptions(self, count: int | None = None) -> list[str]:
        """A sentence for each cluster, or the first `count`, on what sets it apart."""
        require_count("count", 1 if count is None else count)
        rows = enumerate(self._summary.differences(self.space)[:count])
        return [self._summary.sentence(self.space, i, row) for i, row in rows]

    def augment(self) -> Frame:
        """The data with each row's `cluster`."""
        source = self.own_points("augment").source
        return frame_beside(source, cluster_column(self.members))

    def glance(self) -> dict[str, Cell]:
        return {**self._counts(), "k": self.sizes.size, **self._figures()}

    def _typical(self) -> dict[str, Any]:
        """For each column, the value that stands for each cluster."""
        return self._summary.typical(self.space)

    def _tidy(self) -> Columns:
        own = {
            "cluster": np.arange(1, self.sizes.size + 1),
            "size": self.sizes,
            **self._per_cluster(),
        }
        return own | {x + "_" * (x in own): column for x, column in self._typical().items()}

    def _typical_table(self) -> Table:
        """Its columns are the clusters, since a table usually has more columns than clusters."""
        typical, count = self._typical(), min(self.sizes.size, _ABREAST)
        names = list(typical)[:_COLUMNS_SHOWN]
        columns: dict[str, Any] = {"term": names}
        for i in range(count):
            cells = enumerate(typical[name][i] for name in names)
            columns[str(i + 1)] = [
                x if isinstance(x, str | None) else self.space.worded(j, x, 4) for j, x in cells
            ]
        cut = count < self.sizes.size or len(names) < len(typical)
        note = "Some clusters or columns are not shown; tidy has them all." if cut else ""
        return Table("Centres", columns, {"term": ""}, note)

    def _page(self) -> Page:
        k, sizes = self.sizes.size, self.sizes[:CLUSTERS_SHOWN]
        parts: list[Part] = [Facts("", [*self._row_facts(), *self._facts()])]
        if k:
            own = {"cluster": np.arange(1, k + 1), "size": self.sizes, "share": self.sizes / self.n}
            shown = {name: x[:CLUSTERS_SHOWN] for name, x in {**own, **self._per_cluster()}.items()}
            note = f"These are the first {sizes.size} of {k:,} clusters." if k > sizes.size else ""
            headers = {x: x.replace("_", " ").capitalize().replace(" ss", " SS") for x in shown}
            sentences = enumerate(self.descriptions(CLUSTERS_SHOWN), 1)
            parts += [Table("Clusters", shown, headers, note), self._typical_table()]
            parts += [
                Facts("What sets each apart", [(f"Cluster {i}", x) for i, x in sentences])
            ] * (k > 1)
        lead = f"The {self.n:,} rows form {k:,} cluster{'s' * (k != 1)}."
        if k > 1:
            low, high = (percent(x / self.n) for x in (self.sizes.min(), self.sizes.max()))
            lead += f" The largest has {high} of them, and the smallest {low}."
        return Page(self._title, "", parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        profiles = [self._summary.chart(self.space)] if self.sizes.size else []
        if profiles and (kind == "profile" or (kind is None and self.points is None)):
            return profiles
        points = self.own_points("This plot")
        scatter = cluster_map(points, self.members[points.index], kind, self.mismatch_weight)
        if points.n < self.n and "sample" not in scatter.caption:
            caption = f"{scatter.caption} A sample of {points.n:,} rows is drawn."
            scatter = replace(scatter, caption=caption.strip())
        return [scatter] if kind else [scatter, *profiles]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Predictive(Clustering):
    """Clusters in which new rows can be placed."""

    @abstractmethod
    def _clusters_of(self, points: Points) -> Ints: ...

    def _members_of(self, source: Source) -> Ints:
        with working("Placing the rows"):
            points = self.space.points(source)
            return as_members(points, self._clusters_of(points) if points.n else points.index)

    def predict(self, new: Data | None = None) -> Array:
        """The cluster of each row of `new`, or NaN if it lacks a value. By default, the labels."""
        if new is None:
            return self.labels
        return labels_of(self._members_of(open_source(new, self.space.design.codes)))

    def prediction_columns(
        self, source: Source, *, interval: str | None = None, level: float = 0.95
    ) -> Columns:
        no_interval(interval, "Clusters")
        return cluster_column(self._members_of(source))


def cluster_column(members: Ints) -> Columns:
    """Clusters as a column of a table, in which they stay whole numbers beside missing ones."""
    whole = members.min(initial=0) >= 0
    return {
        "cluster": members.astype(np.int64)
        if whole
        else [x if x >= 0 else None for x in members.tolist()]
    }
