"""The result of hclust and diana: a tree of clusters, and the same tree cut into groups."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import ClassVar

import numpy as np

from betahat.cluster.branches import dendrogram_chart
from betahat.cluster.clustering import Clustering, OfPoints, labels_of
from betahat.cluster.dendrogram import COPHENETIC_ROWS, TIED, Dendrogram
from betahat.cluster.distances import distance_facts
from betahat.cluster.profile import CLUSTERS_SHOWN, Profile
from betahat.core.arrays import Array, Bools, Floats, Ints
from betahat.core.charts import Chart
from betahat.core.errors import FitError, OptionError
from betahat.core.numbers import number, percent, row_count
from betahat.core.options import require_count, require_number
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Table
from betahat.data.opening import Frame, as_frame
from betahat.kernels.pairs.layout import Metric
from betahat.results.result import NOT_SAVED

DIVISIVE = "divisive"
_CUTS_SHOWN = 10
_ONE_SIDED, _CUT_AT_TIE = "one_large_cluster", "cut_at_tie"


def require_cut(k: int | None, height: float | None, n: int) -> None:
    """Refuse what is not one cut of a tree of `n` rows."""
    if (k is None) == (height is None):
        raise OptionError(
            "A cut needs either k, the number of clusters, or a height, but "
            f"{'neither was' if k is None else 'both were'} given. Give one."
        )
    if k is None:
        require_number("height", height, zero=True)
        return
    require_count("k", k)
    if k > n:
        raise OptionError(
            f"The option k is {k:,}, but the tree has only {n:,} rows. Ask for fewer clusters."
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Hierarchy(OfPoints):
    """`method` is the linkage, or "divisive". `placed` says which rows of the data are leaves.

    `leaves` names them, if they are few enough to be named in a plot.
    """

    method: str
    distance: str
    tree: Dendrogram
    placed: Bools
    leaves: tuple[str, ...]
    cophenetic_correlation: float | None
    metric: Metric | None = field(default=None, metadata=NOT_SAVED)

    _plot_kinds: ClassVar[tuple[str, ...]] = ("dendrogram",)

    def require_sound(self) -> None:
        if not self.n == self.tree.n == self.tree.gaps.size + 1 == self.tree.heights.size + 1:
            raise ValueError("The merges do not match the rows.")

    @property
    def heights(self) -> Floats:
        """The height of each merge, from the first to the last."""
        return self.tree.heights.copy()

    @property
    def order(self) -> Ints:
        """The rows' positions in the data, from 0, as the dendrogram lines them up."""
        return np.flatnonzero(self.placed)[self.tree.order]

    def cut(self, k: int | None = None, *, height: float | None = None) -> Array:
        """Each row's cluster, when the tree is cut into `k` clusters or at a `height`.

        Clusters are numbered from 1 as they first appear in the data, like R's `cutree`. A row that
        was left out has NaN.
        """
        return labels_of(self._members(self._count(k, height)))

    def groups(self, k: int | None = None, *, height: float | None = None) -> "Groups":
        """The same cut as a result, with `labels`, `augment`, profiles and coloured plots."""
        count = self._count(k, height)
        own = {x.name: getattr(self, x.name) for x in fields(Hierarchy)}
        kept = (x for x in self.findings if x.code not in (_ONE_SIDED, _CUT_AT_TIE))
        own["findings"] = (*kept, *self._about_cut(count))
        own["call"] = re.sub(r"\.groups\(\d+\)$", "", self.call) + f".groups({count})"
        blank = Profile(np.empty((count, 0)), np.empty(0))
        described = self.points is not None and bool(self.space.names)
        return Groups(**own, members=self._members(count), summary=None if described else blank)

    def merges(self) -> Frame:
        """A row for each merge. As in R, a part is an earlier `step`, or minus a row's number."""
        return as_frame(Hierarchy._tidy(self), self.library)

    def to_scipy(self) -> Floats:
        """The tree as a linkage matrix for `scipy.cluster.hierarchy`, over the rows used."""
        return np.column_stack([self.tree.children, self.tree.heights, np.diff(self.tree.runs)])

    def _count(self, k: int | None, height: float | None) -> int:
        require_cut(k, height, self.n)
        if k is not None:
            return int(k)
        assert height is not None
        heights = self.tree.heights
        below = int(np.append(heights > height, True).argmax())
        if (heights[below:] < height * (1 - TIED)).any():
            raise OptionError(
                f"The tree has no single cut at the height {height}, because a merge at "
                f"{number(heights[below])} is followed by one at {number(heights[below:].min())}. "
                "Cut by k, the number of clusters."
            )
        return self.n - below

    def _members(self, k: int) -> Ints:
        members = np.full(self.placed.size, -1, np.min_scalar_type(-1 - k))
        members[self.placed] = self.tree.clusters(k)
        return members

    def _about_cut(self, k: int) -> Iterator[Finding]:
        if not 1 < k < self.n:
            return
        below, above = self.tree.heights[self.n - k - 1 : self.n - k + 1]
        if abs(above - below) <= TIED * above:
            yield Finding(
                _CUT_AT_TIE,
                f"The cut into {k:,} clusters falls between two merges of the same height, "
                f"{number(above)}, so the heights give no reason to prefer it.",
                "Try a number of clusters at which the height jumps.",
            )
        largest = np.diff(self.tree.edges(k)).max() / self.n
        if largest > 0.95:
            yield Finding(
                _ONE_SIDED,
                f"One cluster has {percent(largest)} of the rows, so this cut only sets a few "
                "outlying rows apart.",
                "For groups of more even sizes, use hclust with the ward linkage, or kmeans.",
            )

    @property
    def _title(self) -> str:
        if self.method == DIVISIVE:
            return "Divisive hierarchical clustering (DIANA)"
        return f"Hierarchical clustering, {self.method.replace('ward', 'Ward')} linkage"

    @property
    def _coefficient_name(self) -> str:
        return f"{DIVISIVE if self.method == DIVISIVE else 'agglomerative'}_coefficient"

    def _figures(self) -> dict[str, Cell]:
        return {
            **({} if self.method == DIVISIVE else {"linkage": self.method}),
            "distance": self.distance,
            self._coefficient_name: self.tree.coefficient(),
            "cophenetic_correlation": self.cophenetic_correlation,
        }

    def _row_facts(self) -> list[tuple[str, str]]:
        rows = ("Rows", row_count(self.n, self.n_dropped))
        return [rows, *distance_facts(self.space, self.distance)]

    def _facts(self) -> list[tuple[str, str]]:
        facts = []
        if (coefficient := self.tree.coefficient()) is not None:
            name = self._coefficient_name.replace("_", " ").capitalize()
            facts.append((name, number(coefficient)))
        if self.cophenetic_correlation is not None:
            sample = f", on a sample of {COPHENETIC_ROWS:,} rows" * (self.n > COPHENETIC_ROWS)
            facts.append(("Cophenetic correlation", number(self.cophenetic_correlation) + sample))
        return facts

    def glance(self) -> dict[str, Cell]:
        return {**self._counts(), **self._figures()}

    def _tidy(self) -> Columns:
        numbers = np.append(-1 - np.flatnonzero(self.placed), np.arange(1, self.n))
        left, right = numbers[self.tree.children.T]
        return {
            "step": np.arange(1, self.n),
            "left": left,
            "right": right,
            "height": self.heights,
            "size": np.diff(self.tree.runs).ravel(),
        }

    def _page(self) -> Page:
        ks = np.arange(2, min(self.n, _CUTS_SHOWN) + 1)
        heights = np.append(self.tree.heights[::-1], 0)
        sizes = [np.sort(np.diff(self.tree.edges(k)))[::-1] for k in ks.tolist()]
        jumps = heights[ks - 2] - heights[ks - 1]
        cuts = {"k": ks, "height": heights[ks - 2], "jump": jumps}
        table = Table(
            "Cuts",
            {**cuts, "sizes": [", ".join(map(str, x)) for x in sizes]},
            {"height": "Merged at", "jump": "Jump", "sizes": "Sizes"},
            "A large jump from the merge before marks clusters that stay apart for long. Give k "
            "to describe the clusters of a cut.",
        )
        lead = (
            f"The {self.n:,} rows form one tree. Of its cuts into up to {ks[-1]} clusters, the one "
            f"into {ks[jumps.argmax()]} holds over the widest range of heights."
        )
        facts = Facts("", [*self._row_facts(), *self._facts()])
        return Page(self._title, "", [facts, table], self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        return [dendrogram_chart(self.tree, self.leaves, 1)]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Groups(Clustering, Hierarchy):
    """A hierarchy with one cut chosen. `tidy` has the clusters, and `merges` the tree."""

    _plot_kinds: ClassVar[tuple[str, ...]] = ("dendrogram", *Clustering._plot_kinds)

    @property
    def _title(self) -> str:
        return super(Clustering, self)._title

    def _figures(self) -> dict[str, Cell]:
        return Hierarchy._figures(self)

    def _facts(self) -> list[tuple[str, str]]:
        k, heights = self.sizes.size, np.append(0, self.tree.heights)
        around = " and ".join(number(x) for x in heights[self.n - k : self.n - k + 2])
        return [*Hierarchy._facts(self), *[("Cut", f"Between the heights {around}")] * (k > 1)]

    @property
    def mismatch_weight(self) -> float:
        """Under Gower's distance a mismatch is a whole range: about four standard deviations."""
        return 16.0

    @property
    def _described(self) -> bool:
        return bool(self._summary.overall.size)

    def _require_columns(self) -> None:
        if not self._described:
            if self.space.names:
                self.own_points("Describing a new cut")
            raise FitError(
                "Given distances have no columns to describe or to plot the clusters by. "
                "Add the labels to your own table, and see describe with the option by."
            )

    def profile(self) -> Frame:
        self._require_columns()
        return super().profile()

    def descriptions(self, count: int | None = None) -> list[str]:
        self._require_columns()
        return super().descriptions(count)

    def _typical(self) -> dict[str, Array]:
        return super()._typical() if self._described else {}

    def _page(self) -> Page:
        if self._described:
            return super()._page()
        sizes = self.sizes[:CLUSTERS_SHOWN]
        columns = {"Cluster": np.arange(1, sizes.size + 1), "Size": sizes, "Share": sizes / self.n}
        note = "The others are in tidy." * (sizes.size < self.sizes.size)
        facts = Facts("", [*self._row_facts(), *self._facts()])
        lead = f"The tree of {self.n:,} rows is cut into {self.sizes.size:,}."
        table = Table("Clusters", columns, note=note)
        return Page(self._title, "", [facts, table], self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        if kind not in (None, "dendrogram"):
            self._require_columns()
            return super()._charts(kind)
        tree = dendrogram_chart(self.tree, self.leaves, self.sizes.size)
        return [tree, *super()._charts(None)] if kind is None and self._described else [tree]
