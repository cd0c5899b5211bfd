"""Clusters around centres: the result of k-means, k-modes and k-prototypes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat.cluster.clustering import Predictive, as_members
from betahat.cluster.engine import (
    Search,
    TooFewError,
    cloud_of,
    modes_of,
    nearest,
    search,
    usual_starts,
)
from betahat.cluster.space import Points
from betahat.core.arrays import Floats, Ints
from betahat.core.errors import OptionError
from betahat.core.numbers import number, percent
from betahat.core.options import require_count
from betahat.core.progress import report_stage
from betahat.core.values import Cell, Columns, Finding
from betahat.formula.variables import Factor
from betahat.kernels.clusters.layout import Cloud
from betahat.results.result import call_text, given_options

MAX_STARTS = 100_000


def require_search(k: int, starts: int | None, seed: int) -> None:
    require_count("k", k)
    require_count("seed", seed, 0)
    if starts is not None:
        require_count("starts", starts, most=MAX_STARTS)


def too_few(k: int, count: int) -> OptionError:
    return OptionError(
        f"The option k is {k:,}, but only {count:,} of the rows differ in the columns that are "
        "used. Lower it."
    )


def total_cost(cloud: Cloud) -> tuple[float, float]:
    """The squares and the mismatches of a single cluster."""
    counts = np.bincount(cloud.codes.ravel(), minlength=cloud.firsts[-1])
    return float(np.einsum("ij,ij->", cloud.x, cloud.x)), float(modes_of(cloud, counts[None])[1][0])


def partition(
    function: Callable[..., Any], points: Points, k: int, gamma: float, options: Mapping[str, Any]
) -> "Partition":
    """What `function` gives for these points and options."""
    cloud, k = cloud_of(points, gamma), int(k)
    starts = int(options["starts"] or usual_starts(cloud, k))
    report_stage("Trying starts")
    try:
        if k > points.n:
            raise TooFewError(len(np.unique(np.hstack([points.x, points.codes]), axis=0)))
        found = search(cloud, k, starts, int(options["seed"]))
    except TooFewError as error:
        raise too_few(k, error.count) from None
    best = found.best
    assert best.labels is not None
    # Equal sizes are ordered by their first rows, so that the numbers do not depend on the seed.
    firsts = np.empty(k, np.intp)
    firsts[best.labels[::-1]] = np.arange(points.n)[::-1]
    order = np.lexsort((firsts, -np.bincount(best.labels, minlength=k)))
    numbers = np.argsort(order) + 1
    squares, mismatches = total_cost(cloud)
    fit = Partition(
        method=function.__name__,
        means=best.means[order],
        modes=best.modes[order] - cloud.firsts[:-1],
        precedence=numbers - 1,
        gamma=float(gamma),
        squares=best.squares[order],
        mismatches=best.mismatches[order],
        total_squares=squares,
        total_mismatches=mismatches,
        starts=starts,
        hits=found.hits,
        sampled=found.sampled,
        members=as_members(points, numbers[best.labels]),
        findings=(),
        call=call_text(function.__name__, points.source, k, **given_options(function, options)),
        **points.fields(),
    )
    return replace(fit, findings=(*points.findings, *search_findings(fit, found)))


def search_findings(fit: "Partition", found: Search) -> Iterator[Finding]:
    if not found.best.converged:
        message = "Rows were still changing cluster when the search stopped."
        yield Finding(
            "not_converged", message, "The rows may have no clear groups. Try a smaller k."
        )
    if fit.hits == 1 and fit.starts >= 10 and np.median(found.costs) > 1.01 * found.costs.min():
        yield Finding(
            "best_found_once",
            f"Only one of the {fit.starts:,} starts found this partition, so a better one may "
            "exist.",
            "Raise starts, or see with choose_k whether another k suits the rows better.",
            "note",
        )
    if (
        1 < fit.sizes.size <= fit.n / 50
        and (tiny := np.flatnonzero(fit.sizes <= max(2, fit.n / 1_000))).size
    ):
        yield Finding(
            "tiny_clusters",
            f"Cluster {tiny[-1] + 1} has only {fit.sizes[-1]:,} of the rows, which may be "
            "outliers.",
            "Look at them. The logarithm of a skewed column often gives more useful clusters.",
            "note",
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Partition(Predictive):
    """The clusters are in order of size. `precedence` lists them in the order that breaks ties.

    `means` and `squares` are in the units of the points. A cluster's cost is its `squares` plus
    `gamma` times its `mismatches`. `hits` counts the starts that did as well as the best, on all
    the rows or on so many `sampled` ones.
    """

    method: str
    means: Floats
    modes: Ints
    precedence: Ints
    gamma: float
    squares: Floats
    mismatches: Floats
    total_squares: float
    total_mismatches: float
    starts: int
    hits: int
    sampled: int

    def require_sound(self) -> None:
        if self.members.max(initial=0) > self.precedence.size:
            raise ValueError("A row is in a cluster that has no centre.")
        k, counts = self.precedence.size, [len(levels) for levels in self.space.levels]
        shapes = (self.means.shape, self.modes.shape) == (
            (k, len(self.space.numeric)),
            (k, len(counts)),
        )
        if not (k and shapes and ((self.modes >= 0) & (self.modes < counts)).all()):
            raise ValueError("The centres do not match the columns.")
        # A number in a factor's place would be taken for a code, and the kernel indexes by those.
        factors = [isinstance(x, Factor) for x in self.space.design.variables.values()]
        if factors != [False] * len(self.space.numeric) + [True] * len(self.space.categorical):
            raise ValueError("The variables do not match the columns.")

    @property
    def mismatch_weight(self) -> float:
        return self.gamma

    def _clusters_of(self, points: Points) -> Ints:
        cloud, order = cloud_of(points, self.gamma), self.precedence
        return (
            order[nearest(cloud, self.means[order], self.modes[order] + cloud.firsts[:-1])[0]] + 1
        )

    @property
    def _title(self) -> str:
        return f"{self.method[0]}-{self.method[1:]} clustering"

    @cached_property
    def _costs(self) -> tuple[float, float]:
        within = self.squares.sum() + self.gamma * self.mismatches.sum()
        return float(within), self.total_squares + self.gamma * self.total_mismatches

    def _figures(self) -> dict[str, Cell]:
        within, total = self._costs
        figures: dict[str, Cell] = {}
        if self.space.numeric:
            own = float(self.squares.sum())
            figures = {"within_ss": own, "between_ss": max(self.total_squares - own, 0.0)}
            figures["total_ss"] = self.total_squares
        if self.space.categorical:
            figures |= {
                "mismatches": int(self.mismatches.sum()),
                "cost": within,
                "total_cost": total,
            }
        if self.method == "kprototypes":
            figures["gamma"] = self.gamma
        return figures | {"explained": max(1 - within / total, 0.0), "starts": self.starts}

    def _facts(self) -> list[tuple[str, str]]:
        figures: Any = self._figures()
        facts = []
        if self.space.numeric:
            sums = (f"{number(figures[f'{x}_ss'], 6)} {x}" for x in ("within", "between", "total"))
            facts.append(("Sums of squares", ", ".join(sums)))
        if self.space.categorical:
            counts = (
                f"{figures['mismatches']:,}, against {self.total_mismatches:,.0f} in one cluster"
            )
            facts.append(("Mismatches", counts))
        if self.method == "kprototypes":
            facts.append(("Gamma", f"{number(self.gamma)}, the cost of a mismatch"))
        whole = "cost" if self.space.categorical else "sum of squares"
        where = f", on a sample of {self.sampled:,} rows" if self.sampled else ""
        return [
            *facts,
            ("Explained", f"{percent(figures['explained'])} of the total {whole}"),
            ("Starts", f"{self.starts:,}, of which {self.hits:,} found the best partition{where}"),
        ]

    def _per_cluster(self) -> Columns:
        squares = {"within_ss": self.squares} if self.space.numeric else {}
        counts = {"mismatches": self.mismatches.astype(np.int64)} if self.space.categorical else {}
        return {**squares, **counts}

    def _typical(self) -> dict[str, Any]:
        space = self.space
        centres: dict[str, Any] = dict(
            zip(space.numeric, space.in_units(self.means).T, strict=True)
        )
        for name, levels, modes in zip(space.categorical, space.levels, self.modes.T, strict=True):
            centres[name] = [levels[mode] for mode in modes]
        return centres
