"""k-means of document vectors and other sparse matrices, which are never made dense."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from betahat.cluster.clustering import cluster_column, labels_of
from betahat.cluster.engine import TooFewError
from betahat.cluster.matrices import written_names
from betahat.cluster.partition import too_few
from betahat.cluster.sparse_rows import Placed, SparseRows, directions, new_sparse_rows
from betahat.cluster.sparse_search import search, usual_starts
from betahat.core.arrays import Array, Floats, Ints, sums_by, top_k
from betahat.core.charts import Chart
from betahat.core.numbers import number, percent, row_count
from betahat.core.options import no_interval, require_count
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Table
from betahat.data.opening import Data, Frame, as_frame, frame_beside
from betahat.data.source import Source
from betahat.documents.collection import OfDocuments, require_room, term_panel
from betahat.documents.vocabulary import Vocabulary
from betahat.numeric import sparse
from betahat.results.result import NOT_SAVED, call_text, given_options

_SHOWN, _PANELS = 10, 12


def sparse_partition(
    function: Callable[..., Any], data: Any, k: int, options: Mapping[str, Any]
) -> "SparsePartition":
    given = SparseRows.of(data, options["columns"])
    placed = given.placed(options["scale"])
    x, rows = placed.x, placed.points.index
    require_room(k, x.shape[1], "Lower k, or use fewer columns.")
    starts = int(options["starts"] or usual_starts(x, k))
    try:
        found, explained = search(x, k, starts, int(options["seed"]))
    except TooFewError as error:
        raise too_few(k, error.count) from None
    firsts, sizes = np.unique(found.labels, return_index=True, return_counts=True)[1:]
    labels = np.argsort(np.lexsort((firsts, -sizes)))[found.labels]
    centres, sizes = sparse.group_means(x, labels, k).toarray(), np.bincount(labels)
    lengths, members = sparse.row_squares(x), np.full(given.numbers.n_rows, -1, np.int32)
    members[rows] = labels + 1
    findings = list(placed.points.findings)
    if not found.converged:
        message = "Rows were still changing cluster when the search stopped."
        findings.append(Finding("not_converged", message, "Try a smaller k."))
    written = given_options(function, {**options, "columns": written_names(options["columns"])})
    return SparsePartition(
        names=() if given.vocabulary else given.numbers.names,
        vocabulary=given.vocabulary,
        scaled=options["scale"],
        centres=centres,
        members=members,
        squares=(sums_by(labels, lengths) - sizes * np.square(centres).sum(axis=1)).clip(0),
        total_squares=max(float(lengths.sum() - np.square(sizes @ centres).sum() / rows.size), 0),
        starts=starts,
        hits=int(np.count_nonzero(explained >= explained.max() * (1 - 1e-4))),
        source=given.source,
        placed=placed,
        findings=tuple(findings),
        library=given.library,
        call=call_text(function.__name__, data, k, **written),
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SparsePartition(OfDocuments):
    """The columns are a `vocabulary`'s terms, or have `names`. `members` are clusters or -1."""

    names: tuple[str, ...]
    vocabulary: Vocabulary | None
    scaled: bool
    centres: Floats
    members: Ints
    squares: Floats
    total_squares: float
    starts: int
    hits: int
    placed: Placed | None = field(default=None, metadata=NOT_SAVED)

    def require_sound(self) -> None:
        if self.centres.shape != (self.squares.size, len(self.terms)):
            raise ValueError("The centres do not match the clusters and the columns.")
        if self.members.max(initial=0) > self.squares.size:
            raise ValueError("A row is in a cluster that has no centre.")

    @property
    def terms(self) -> tuple[str, ...]:
        return self.vocabulary.terms if self.vocabulary else self.names

    @property
    def labels(self) -> Array:
        """Each row's cluster, from 1. A row that was left out has NaN."""
        return labels_of(self.members)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.members[self.members > 0] - 1)

    def _members_of(self, new: Data) -> Ints:
        whole = new_sparse_rows(new, self.terms, self.vocabulary)
        (x, rows), members = directions(whole, self.scaled), np.full(whole.shape[0], -1)
        members[rows] = (np.square(self.centres).sum(axis=1) - 2 * x @ self.centres.T).argmin(1) + 1
        return members

    def predict(self, new: Data | None = None) -> Array:
        """The cluster of each new document, or of each row of a matrix. By default, the labels."""
        return self.labels if new is None else labels_of(self._members_of(new))

    def prediction_columns(
        self, source: Source, *, interval: str | None = None, level: float = 0.95
    ) -> Columns:
        no_interval(interval)
        return cluster_column(self._members_of(source))

    def augment(self) -> Frame:
        """The table of documents with each one's `cluster`. Without a table, the clusters alone."""
        own = cluster_column(self.members)
        return frame_beside(self.source, own) if self.source else as_frame(own, self.library)

    @cached_property
    def _excess(self) -> Floats:
        """How far each centre is above the mean of all the rows, if there is more than one."""
        overall = self.sizes @ self.centres / self.sizes.sum()
        return np.asarray(self.centres - overall * (self.sizes.size > 1))

    def _tops(self, count: int) -> list[Ints]:
        orders = (top_k(row.round(12), count) for row in self._excess)
        return [order[row[order] > 0] for order, row in zip(orders, self._excess, strict=True)]

    def _spelt(self, places: Ints) -> list[str]:
        return self.vocabulary.spelt(places) if self.vocabulary else [self.names[i] for i in places]

    def top_terms(self, n: int = 10) -> Frame:
        """For each cluster, the `n` terms whose mean `weight` has most `excess` over all rows'."""
        require_count("n", n)
        tops = self._tops(n)
        owners, places = np.arange(len(tops)).repeat([*map(len, tops)]), np.concatenate(tops)
        columns: Columns = {
            "cluster": owners + 1,
            "term": [self.terms[i] for i in places],
            "word": self._spelt(places),
            "weight": self.centres[owners, places],
            "excess": self._excess[owners, places],
        }
        return as_frame(columns, self.library)

    def _tidy(self) -> Columns:
        return {
            "cluster": np.arange(1, self.sizes.size + 1),
            "size": self.sizes,
            "within_ss": self.squares,
            "terms": [", ".join(self._spelt(top)) for top in self._tops(_SHOWN)],
        }

    def glance(self) -> dict[str, Cell]:
        n, within = int(self.sizes.sum()), float(self.squares.sum())
        between = max(self.total_squares - within, 0.0)
        return {
            "n": n,
            "n_dropped": self.members.size - n,
            "n_columns": len(self.terms),
            "k": self.sizes.size,
            "within_ss": within,
            "between_ss": between,
            "total_ss": self.total_squares,
            "explained": between / (self.total_squares or 1),
            "starts": self.starts,
        }

    def _page(self) -> Page:
        figures: Any = self.glance()
        sums = (f"{number(figures[f'{x}_ss'], 6)} {x}" for x in ("within", "between", "total"))
        facts = [
            (
                "Rows",
                row_count(figures["n"], figures["n_dropped"])
                + ", each scaled to length 1" * self.scaled,
            ),
            ("Columns", f"{len(self.terms):,}"),
            ("Sums of squares", ", ".join(sums)),
            ("Explained", f"{percent(figures['explained'])} of the total sum of squares"),
            ("Starts", f"{self.starts:,}, of which {self.hits:,} did as well as the best"),
        ]
        headers = {"cluster": "Cluster", "size": "Size", "within_ss": "Within SS"}
        table = Table("Clusters", self._tidy(), headers | {"terms": "What sets it apart"})
        lead = f"The {figures['n']:,} rows form {figures['k']:,} cluster{'s' * (figures['k'] > 1)}."
        return Page("k-means clustering", "", [Facts("", facts), table], self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        panels = [
            term_panel(
                f"Cluster {i + 1} ({self.sizes[i]:,})",
                self._spelt(top),
                self._excess[i, top],
                "Excess weight",
            )
            for i, top in enumerate(self._tops(_SHOWN)[:_PANELS])
        ]
        caption = "The terms whose mean weight in each cluster most exceeds that in all the rows."
        return [Chart("Clusters", panels, caption)]
