"""How many clusters: the elbow, the silhouette and the gap, side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from betahat.cluster import sparse_search
from betahat.cluster.clustering import OfPoints
from betahat.cluster.engine import TooFewError, cloud_of, search, usual_starts
from betahat.cluster.gap import first_within_error, gap_statistic
from betahat.cluster.kprototypes import balanced_gamma
from betahat.cluster.partition import require_search, too_few, total_cost
from betahat.cluster.screening import Kinds, NoColumnsError, screen
from betahat.cluster.space import Missing, Points
from betahat.cluster.sparse_rows import SparseRows, is_sparse, refuse_for_sparse
from betahat.cluster.widths import own_metric, widths
from betahat.core.arrays import Csr, Floats
from betahat.core.charts import Axis, Chart, Intervals, Layer, Line, Panel, Rule
from betahat.core.numbers import number
from betahat.core.options import plain_options, require_choice, require_count, require_flag
from betahat.core.progress import report_stage, working
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Table
from betahat.data.opening import Data
from betahat.data.selection import Names
from betahat.data.source import Source, scattered
from betahat.documents.collection import require_room
from betahat.formula.holding import hold
from betahat.numeric import sparse
from betahat.results.result import call_text, given_options

MAX_K, MAX_REFERENCES = 200, 10_000
GAP_ROWS, SILHOUETTE_ROWS = 2_000, 5_000
_GAP_STARTS = 10
# Kaufman and Rousseeuw find no substantial structure below this mean width.
_WEAK = 0.25
_KINDS: dict[str, Kinds] = {"kmeans": "numeric", "kmodes": "categorical", "kprototypes": "mixed"}


@plain_options
def choose_k(
    data: Data,
    *,
    max_k: int = 10,
    method: Literal["kmeans", "kmodes", "kprototypes"] | None = None,
    columns: Names = None,
    starts: int | None = None,
    references: int = 50,
    scale: bool = True,
    missing: Literal["drop", "category"] = "drop",
    sample: int | None = None,
    seed: int = 0,
) -> "ChoiceOfK":
    """Cluster the rows for each k from 1, and recommend one.

    The gap is R's `cluster::clusGap` with `d.power = 2`, read by Tibshirani's rule of one standard
    error. It is for k-means of a table only.

    Args:
        data: A file, a pandas, polars or Dask frame, or a dict of columns. Or document vectors
            or a SciPy sparse matrix, as for `kmeans`.
        max_k: The most clusters to try.
        method: By default "kmeans", or for categories that stand alone or are named, one of
            the others.
        columns: By default those that suit the method, without identifiers.
        starts: The starts for each k. By default the method's own, and 10 for the gap.
        references: The uniform tables that the gap compares with. 0 leaves the gap out.
        scale: Standardise the numeric columns.
        missing: Leave out a row that lacks a category, or take the gap for one.
        sample: Use only this many rows, drawn at random by `seed`.
        seed: Fixes the starts and the references.

    >>> import betahat as bh
    >>> bh.choose_k(bh.datasets.wine().drop("cultivar"), max_k=6).k
    3
    """
    options = {name: x for name, x in locals().items() if name != "data"}
    require_count("max_k", max_k, 2, MAX_K)
    require_search(max_k, starts, seed)
    require_count("references", references, 0)
    require_count("references", references, 2 if references else 0, MAX_REFERENCES)
    require_choice("method", method, (None, *_KINDS))
    require_choice("missing", missing, ("drop", "category"))
    with working("Choosing k"):
        gaps: Floats = np.empty((2, 0))
        if is_sparse(data):
            require_flag("scale", scale)
            refuse_for_sparse(method=None if method == "kmeans" else method, sample=sample)
            placed = SparseRows.of(data, columns).placed(scale)
            chosen, points, gamma = "kmeans", placed.points, 0.0
            tried = _tried_sparse(placed.x, max_k, starts, seed)
        else:
            data = hold("choose_k", data, sample, seed, columns=columns).source
            chosen, points = _points(data, method, columns, scale, missing)
            gamma = balanced_gamma(points)
            tried = _tried(points, gamma, max_k, starts, seed)
        costs, silhouettes = np.array(list(tried)).T.copy()
        if costs.size < 2:
            raise too_few(2, 1)
        if chosen == "kmeans" and references and not points.space.sparse:
            report_stage("Clustering uniform tables for the gap")
            x = points.x[scattered(points.n, GAP_ROWS)]
            gaps = gap_statistic(
                x, costs.size, int(references), int(starts or _GAP_STARTS), int(seed)
            )
    choice = ChoiceOfK(
        method=chosen,
        gamma=gamma,
        costs=costs,
        silhouettes=silhouettes,
        gaps=gaps,
        references=int(references),
        findings=(),
        call=call_text("choose_k", data, **given_options(choose_k, options)),
        **points.fields(),
    )
    return replace(choice, findings=(*points.findings, *_findings(choice, max_k)))


def _points(
    source: Source, method: str | None, columns: Names, scale: bool, missing: Missing
) -> tuple[str, Points]:
    """The method, by default the first that suits the columns, and its points."""
    chosen = method or "kmeans"
    try:
        return chosen, Points.of(source, columns, _KINDS[chosen], scale=scale, missing=missing)
    except NoColumnsError:
        if method:
            raise
    chosen = "kprototypes" if screen(source, columns, "mixed").numeric else "kmodes"
    return chosen, Points.of(source, columns, _KINDS[chosen], scale=scale, missing=missing)


def _tried(
    points: Points, gamma: float, max_k: int, starts: int | None, seed: int
) -> Iterator[tuple[float, float]]:
    """The cost and the mean silhouette of each k, for as long as enough rows differ."""
    cloud, rows = cloud_of(points, gamma), scattered(points.n, SILHOUETTE_ROWS)
    squares, mismatches = total_cost(cloud)
    yield squares + gamma * mismatches, np.nan
    for k in range(2, max_k + 1):
        report_stage(f"Trying {k} clusters")
        try:
            best = search(cloud, k, int(starts or usual_starts(cloud, k)), int(seed)).best
        except TooFewError:
            return
        assert best.labels is not None
        own = np.unique(best.labels[rows], return_inverse=True)[1] + 1
        found = widths(own_metric(points.x[rows], points.codes[rows], gamma), own)[0]
        yield best.cost * (best.cost > 1e-20 * squares), float(np.mean(found))


def _tried_sparse(
    x: Csr, max_k: int, starts: int | None, seed: int
) -> Iterator[tuple[float, float]]:
    require_room(max_k, x.shape[1], "Lower max_k, or use fewer columns.")
    squares = float(sparse.row_squares(x).sum())
    yield max(squares - np.square(x.sum(axis=0)).sum() / x.shape[0], 0), np.nan
    for k in range(2, max_k + 1):
        report_stage(f"Trying {k} clusters")
        try:
            best, _ = sparse_search.search(
                x, k, int(starts or sparse_search.usual_starts(x, k)), int(seed)
            )
        except TooFewError:
            return
        cost = squares - best.explained
        yield cost * (cost > 1e-12 * squares), float(widths(x, best.labels + 1)[0].mean())


def _findings(choice: "ChoiceOfK", max_k: int) -> Iterator[Finding]:
    if (count := choice.costs.size) < max_k:
        message = f"Only {count:,} of the rows differ, so no more clusters than that were tried."
        yield Finding("few_distinct_rows", message, "Use more columns, if there are any.", "note")
    if choice.k == max_k:
        message = "The recommended k is the largest that was tried."
        yield Finding(
            "k_at_limit", message, "Raise max_k, to see whether more clusters are better."
        )
    # The cost of k-prototypes is a squared distance, whose widths are larger.
    weak = 1 - (1 - _WEAK) ** 2 if choice.method == "kprototypes" else _WEAK
    if 1 < choice.k < choice.n and (width := choice.silhouettes[choice.k - 1]) < weak:
        yield Finding(
            "weak_clusters",
            f"The mean silhouette of {choice.k} clusters is only {number(width, 2)}, so they "
            "overlap.",
            "They may still be useful segments, but do not take them for natural groups.",
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ChoiceOfK(OfPoints):
    """The arrays have an entry for each k from 1. `gaps` has them, then their standard errors."""

    method: str
    gamma: float
    costs: Floats
    silhouettes: Floats
    gaps: Floats
    references: int

    @cached_property
    def votes(self) -> dict[str, int]:
        """The k that each criterion picks. The elbow is farthest below the curve's chord."""
        line = np.linspace(self.costs[0], self.costs[-1], self.costs.size)
        votes = {"elbow": 2 + int(np.argmax((line - self.costs)[1:]))}
        votes["silhouette"] = 2 + int(np.argmax(np.nan_to_num(self.silhouettes[1:], nan=-1)))
        return votes | ({"gap": first_within_error(*self.gaps)} if self.gaps.size else {})

    @cached_property
    def _verdict(self) -> tuple[int, str]:
        votes, (gaps, errors) = self.votes, self.gaps
        if (
            votes.get("gap") == 1
            and not (gaps - 3 * errors > gaps[0]).any()
            and not np.isnan(gaps).any()
        ):
            return (
                1,
                f"No k up to {gaps.size} fits these rows better than it would fit uniform ones.",
            )
        clearest = votes["silhouette"]
        if (early := votes.get("gap", clearest)) < clearest and (gaps - 3 * errors)[
            clearest - 1
        ] > gaps[early - 1]:
            return (
                clearest,
                "The silhouette picks it, and the gap is far higher there than at its own pick.",
            )
        for k in votes.values():
            if len(agreed := [name for name in votes if votes[name] == k]) > 1:
                return k, f"The {', the '.join(agreed[:-1])} and the {agreed[-1]} agree on it."
        # Of three answers, the middle one is the least rash.
        k = sorted(votes.values())[1] if votes.get("gap", 1) > 1 else votes["silhouette"]
        name = next(name for name in votes if votes[name] == k)
        return k, f"The criteria disagree. This is the {name}'s choice; look at the others too."

    @property
    def k(self) -> int:
        """The recommended number of clusters."""
        return self._verdict[0]

    def glance(self) -> dict[str, Cell]:
        votes = {f"{name}_k": k for name, k in self.votes.items()}
        width = float(self.silhouettes[self.k - 1])
        return {**self._counts(), "method": self.method, "k": self.k, **votes, "silhouette": width}

    def _tidy(self) -> Columns:
        within, between = (
            ("within_ss", "between_ss") if self.method == "kmeans" else ("cost", "saved")
        )
        columns = {"k": np.arange(1, self.costs.size + 1), within: self.costs}
        columns |= {between: self.costs[0] - self.costs, "silhouette": self.silhouettes}
        gaps = {"gap": self.gaps[0], "gap_std_error": self.gaps[1]} if self.gaps.size else {}
        return {**columns, **gaps}

    def _page(self) -> Page:
        columns: dict[str, Any] = dict(self._tidy())
        picked = ([x for x, own in self.votes.items() if own == k] for k in columns["k"])
        columns["picked"] = [", ".join(names) for names in picked]
        headers = {
            **{
                "within_ss": "Within SS",
                "between_ss": "Between SS",
                "cost": "Cost",
                "saved": "Saved",
            },
            **{"silhouette": "Silhouette", "gap": "Gap", "gap_std_error": "Std. error"},
            "picked": "Picked by",
        }
        notes = [f"The gap compares with {self.references:,} uniform tables."] * bool(
            self.gaps.size
        )
        notes += [f"It uses {GAP_ROWS:,} of the rows."] * (bool(notes) and self.n > GAP_ROWS)
        notes += [f"The silhouette uses {SILHOUETTE_ROWS:,} of the rows."] * (
            self.n > SILHOUETTE_ROWS and not self.space.sparse
        )
        facts = self._row_facts() + [("Gamma", number(self.gamma))] * (self.method == "kprototypes")
        advice = f"k = {self.k}. {self._verdict[1]}"
        table = Table("Criteria", columns, headers, " ".join(notes), absent="")
        parts = [Facts("", [*facts, ("Recommended", advice)]), table]
        title = f"The number of clusters for k-{self.method[1:]}"
        return Page(title, "", parts, self.findings, f"The recommendation is {advice}")  # type: ignore[arg-type]

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        ks, costs = np.arange(1.0, self.costs.size + 1), self.costs
        label = "Sum of squares" if self.method == "kmeans" else "Cost"
        curves: dict[str, tuple[str, list[Layer]]] = {
            "elbow": (label, [Line(ks, costs, "Within"), Line(ks, costs[0] - costs, "Between")]),
            "silhouette": ("Mean width", [Line(ks[1:], self.silhouettes[1:])]),
        }
        if self.gaps.size:
            gaps, errors = self.gaps
            curves["gap"] = (
                "Gap",
                [Line(ks, gaps), Intervals(ks, gaps, gaps - errors, gaps + errors)],
            )
        across = Axis("k", limits=(0.5, ks[-1] + 0.5))
        panels = [
            Panel(
                f"{name.capitalize()}: {k}",
                across,
                Axis(curves[name][0]),
                [*curves[name][1], Rule("x", k)],
            )
            for name, k in self.votes.items()
        ]
        return [Chart("Choosing k", panels, "The upright line is the k that each criterion picks.")]
