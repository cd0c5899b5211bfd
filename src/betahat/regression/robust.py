"""Sandwich standard errors: HC0 to HC3 (MacKinnon and White, 1985), and by cluster."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.errors import FitError, OptionError
from betahat.core.options import require_choice
from betahat.core.values import Finding
from betahat.formula.evaluation import columns_of, evaluate
from betahat.formula.frame import ModelFrame, add_each
from betahat.formula.rows import Rows
from betahat.formula.values import labels
from betahat.numeric.families import Family
from betahat.numeric.matrix import Matrix
from betahat.numeric.triangle import ACCURATE, inflation_of, invert
from betahat.regression.estimates import Estimates
from betahat.regression.irls import working_values

KINDS = ("HC0", "HC1", "HC2", "HC3")
_FEW_CLUSTERS = 30


@dataclass(frozen=True)
class Robust:
    """The kind of sandwich and, if it is by cluster, the variable and its number of groups."""

    kind: str
    cluster: str | None = None
    n_clusters: int | None = None

    @property
    def description(self) -> str:
        if self.cluster is None:
            return f"robust ({self.kind})"
        return f"clustered by {self.cluster} ({self.n_clusters:,} clusters, {self.kind})"

    @property
    def findings(self) -> tuple[Finding, ...]:
        if self.n_clusters is None or self.n_clusters >= _FEW_CLUSTERS:
            return ()
        return (
            Finding(
                "few_clusters",
                f"With only {self.n_clusters} clusters, clustered standard errors tend to be too "
                "small.",
                "Read p-values near your threshold as undecided, or analyse the clusters' means.",
            ),
        )


def robust_kind(robust: object, cluster: object, default: str) -> str | None:
    """The sandwich that the options ask for. True means HC3, or the `default` for clusters."""
    if robust is None or isinstance(robust, bool):
        return default if cluster is not None else "HC3" if robust else None
    kind = robust.upper() if isinstance(robust, str) else robust
    require_choice("robust", kind, KINDS)
    if cluster is not None and kind not in KINDS[:2]:
        raise OptionError(f"With cluster, the option robust must be HC0 or HC1, but it is {kind}.")
    return str(kind)


def _scores(rows: Rows, family: Family, beta: Floats) -> tuple[Floats, Floats]:
    """The working weights, and the number by which each row of X makes its score."""
    eta = rows.predictor(beta)
    weights, residuals = working_values(rows, family, eta, family.link.mean(eta))
    return weights, weights * residuals


def _by_row(frame: ModelFrame, family: Family, estimates: Estimates, kind: str) -> Floats:
    power = {"HC2": 1, "HC3": 2}.get(kind, 0)

    inverse = estimates.inverse
    r = invert(inverse[estimates.kept])
    sizes = np.square(r).sum(axis=0)
    # Unwhitened, the sums are of a column's square times a residual's, which may not fit a float.
    moderate = all(1e-100 < x < 1e100 for x in (*sizes, estimates.dispersion))
    direct = moderate and inflation_of(inverse[estimates.kept], sizes) < ACCURATE

    def summarise(rows: Rows) -> tuple[Floats, list[int]]:
        weights, scores = _scores(rows, family, estimates.centred)
        squares = scores * scores
        pinned: list[int] = []
        if power:
            room = 1 - weights * rows.x.squared_norms(estimates.leverage_form)
            pinned = rows.index[room < 1e-9][:1].tolist()
            squares /= np.maximum(room, 1e-9) ** power
        return rows.x.gram(squares) if direct else rows.x.whitened_gram(squares, inverse), pinned

    meat, pinned = (frame if direct else frame.densely()).fold(summarise, add_each)
    if pinned:
        raise FitError(
            f"{kind} standard errors do not exist here: row {pinned[0] + 1} has leverage 1, as "
            "when it is alone in its level. Use HC1, or merge that level with another."
        )
    return np.asarray(inverse.T @ meat @ inverse if direct else meat)


def cluster_totals(frame: ModelFrame, scores: Callable[[Rows], tuple[Matrix, Floats]]) -> Floats:
    """For each cluster that has rows, the sum of a matrix's rows times their scores."""
    assert frame.cluster is not None
    whole = frame.source.take(columns_of([frame.cluster]), np.arange(frame.source.n_rows))
    groups = labels(evaluate(frame.cluster, whole, frame.survey.learnt))

    def summarise(rows: Rows) -> tuple[Ints, Floats, Ints]:
        matrix, values = scores(rows)
        present, codes = np.unique(groups.codes[rows.index], return_inverse=True)
        counted = present[codes[rows.counted_weights > 0]]
        return present, matrix.grouped_sums(codes, present.size, values), counted

    totals, used = None, np.zeros(len(groups.levels), dtype=bool)
    for present, sums, counted in frame.map(summarise):
        totals = np.zeros((used.size, sums.shape[1])) if totals is None else totals
        totals[present] += sums
        used[counted] = True
    assert totals is not None
    return totals[used]


def _by_cluster(frame: ModelFrame, family: Family, estimates: Estimates) -> tuple[Floats, int]:
    beta = estimates.centred
    totals = cluster_totals(frame, lambda rows: (rows.x, _scores(rows, family, beta)[1]))
    whitened, count = totals @ estimates.inverse, len(totals)
    if count < 2:
        raise FitError(
            f"Clustered standard errors need several clusters, but {frame.cluster} has only one."
        )
    return whitened.T @ whitened * (count / (count - 1)), count


def with_sandwich(
    frame: ModelFrame, family: Family, estimates: Estimates, n: int, kind: str
) -> tuple[Estimates, Robust]:
    """The estimates with a robust covariance, as R's sandwich::vcovHC and vcovCL give it."""
    if n <= estimates.rank:
        raise FitError("Robust standard errors need more rows than coefficients. Use fewer terms.")
    count, df = None, estimates.df
    if frame.cluster is None:
        meat = _by_row(frame, family, estimates, kind)
    else:
        meat, count = _by_cluster(frame, family, estimates)
        df = df if np.isinf(df) else min(df, count - 1)
    if kind == "HC1":
        meat *= (n if count is None else n - 1) / (n - estimates.rank)
    values, vectors = np.linalg.eigh(meat)
    real = values > 1e-14 * values.max(initial=0)
    root = estimates.inverse @ (vectors[:, real] * np.sqrt(values[real]))
    return replace(estimates, sandwich=root, df=df), Robust(kind, frame.cluster, count)
