"""One pass over a fit's rows that gathers what every check needs, in memory that does not grow."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.core.arrays import Floats, top_k
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Rows
from betahat.formula.variables import Numeric
from betahat.numeric.matrix import Matrix
from betahat.numeric.smoothing import bin_edges
from betahat.regression.binned import Binned
from betahat.regression.residuals import Fitted, Residuals
from betahat.regression.robust import cluster_totals

if TYPE_CHECKING:
    from betahat.regression.model import Regression

MOST_NAMED = 5
_MOST_CURVES = 60
_ROWS_FOR_BINS = 20_000


@dataclass(frozen=True)
class Steps:
    """The sum of squared differences between neighbours, with the values at both ends."""

    first: float
    last: float
    squares: float

    @classmethod
    def of(cls, x: Floats) -> "Steps":
        steps = np.diff(x)
        return cls(x[0], x[-1], float(steps @ steps)) if x.size else cls(np.nan, np.nan, 0.0)

    def __add__(self, other: "Steps") -> "Steps":
        if np.isnan(self.first + other.first):
            return other if np.isnan(self.first) else self
        joint = (other.first - self.last) ** 2
        return Steps(self.first, other.last, self.squares + other.squares + joint)


@dataclass(frozen=True)
class Unusual:
    """The rows that lead in some measure.

    Each column of `values` has a row's number, studentised residual, leverage and Cook's distance.
    """

    values: Floats

    @classmethod
    def of(cls, *measures: Floats) -> "Unusual":
        chosen: list[Any] = []
        for measure in measures[1:]:
            size = np.fmax(np.abs(measure), -1)
            count = min(MOST_NAMED, size.size)
            chosen.append(
                np.argpartition(size, size.size - count)[size.size - count :] if count else []
            )
        rows = np.unique(np.concatenate(chosen)).astype(np.intp)
        return cls(np.stack([measure[rows] for measure in measures]))

    def __add__(self, other: "Unusual") -> "Unusual":
        return Unusual.of(*np.hstack([self.values, other.values]))

    def deflated(self, dispersion: float) -> "Unusual":
        """The measures as they would be if the model had this dispersion."""
        return Unusual(self.values / np.array([[1], [dispersion**0.5], [1], [dispersion]]))

    def leading(self, measure: int) -> tuple[list[int], Floats]:
        """The row numbers and the values of one measure, the largest in size first."""
        values = self.values[measure]
        order = top_k(np.abs(values), MOST_NAMED)
        order = order[~np.isnan(values[order])]
        return self.values[0, order].astype(int).tolist(), values[order]


@dataclass(frozen=True)
class Evidence:
    """Sums over the rows of positive weight. Residuals are Pearson's, in units of their spread.

    `curvature` has the weighted cross-products of X, the working residual, the squared residual,
    the second and third powers of the linear predictor, and the squares of some predictors.
    `spread` has the plain ones of X, 1 and the squared residual, unless `curvature` serves.
    `zeros` is the number of zero counts, with its mean and variance under the model.
    """

    power_sums: Floats
    steps: Steps
    curvature: Floats
    spread: Floats | float
    unusual: Unusual
    zeros: Floats | float
    deciles: Floats | float
    bins: Floats | float

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(*(getattr(self, x.name) + getattr(other, x.name) for x in fields(self)))


def curved_columns(model: "Regression") -> dict[str, int]:
    """The numeric terms whose squares are tried, each with its column."""
    design = model.design
    single = {
        term.label: span.start
        for term, span in zip(design.terms, design.spans, strict=True)
        if len(span) == len(term.variables) == 1
        and isinstance(design.variables[term.label], Numeric)
    }
    return dict(list(single.items())[:_MOST_CURVES])


def _of_one_case(r: Residuals) -> tuple[Floats, Floats, Floats]:
    """The residual, leverage and influence of one of the cases that a weighted row stands for."""
    weights = r.rows.counted_weights
    leverage, pearson = r.leverage / weights, r.pearson_residual**2 / weights
    odds = leverage / np.maximum(1 - leverage, 1e-10)
    residual = np.copysign(np.sqrt(r.deviance_residual**2 / weights + odds * pearson), r.residual)
    return residual, leverage, pearson * odds * (1 + odds) / r.model.estimates.rank


@dataclass(frozen=True)
class _Gatherer:
    model: Fitted
    scale: float
    reach: Floats
    curved: list[int]
    edges: tuple[Floats, Floats] | None = None
    cases: bool = False

    def __call__(self, rows: Rows) -> Evidence:
        r, family = self.model.on(rows), self.model.family
        used: Any = slice(None) if rows.weights is None else rows.weights > 0
        standard = r.pearson_residual / self.scale
        e, squares = standard[used], standard * standard
        own = squares[used]
        spread: Floats | float = 0.0
        if family.free_dispersion and (r.working_weight is not None or not rows.x.constant):
            counted = None if rows.weights is None else used.astype(float)
            spread = rows.x.gram(counted, np.stack([np.ones(squares.size), squares]))
        # A quasi family's deviance is a poor scale for sparse counts.
        student = r.deletion_residual / self.scale if family.quasi else r.student_residual
        measures = rows.index + 1, student, r.leverage, r.cooks_distance
        if self.cases:
            measures = rows.index + 1, *_of_one_case(r)
        deciles, bins = self._binned(r) if self.edges else (0.0, 0.0)
        return Evidence(
            power_sums=np.array([e.size, e.sum(), own.sum(), own @ e, own @ own]),
            steps=Steps.of(e),
            curvature=rows.x.gram(r.working_weight, self.additions(r, squares)),
            spread=spread,
            unusual=Unusual.of(*(measure[used] for measure in measures)),
            zeros=self._zeros(r, used) if family.counts and not family.quasi else 0.0,
            deciles=deciles,
            bins=bins,
        )

    def additions(self, r: Residuals, squares: Floats) -> Floats:
        x, beta = r.rows.x, self.model.estimates.centred
        eta = r.linear_predictor if r.rows.offset is None else r.linear_predictor - r.rows.offset
        typical = beta[0] if x.constant else 0
        eta = (eta - typical) / (np.abs(beta * self.reach)[x.constant :].max(initial=0) or 1)
        added = np.empty((4 + len(self.curved), x.size))
        added[0], added[2] = r.working_residual / self.scale, eta * eta
        # With weights the squares are regressed apart, and here they could only overflow.
        added[1] = squares if r.working_weight is None else 0
        np.multiply(added[2], eta, out=added[3])
        x.dense.take(np.searchsorted(x.places, self.curved), axis=0, out=added[4:], mode="clip")
        if self.curved and not 1e-30 < self.reach[self.curved].min() <= self.reach.max() < 1e30:
            added[4:] /= np.maximum(self.reach[self.curved, None], 1e-300)
        added[4:] **= 2
        return added

    def _zeros(self, r: Residuals, used: Any) -> Floats:
        mu = r.fitted[used]
        chance = self.model.family.probability_below(np.zeros(mu.size), mu, mu, 1.0)
        return np.array(
            [np.count_nonzero(r.rows.y[used] == 0), chance.sum(), chance @ (1 - chance)]
        )

    def _binned(self, r: Residuals) -> tuple[Floats, Floats]:
        assert self.edges is not None
        family, rows = self.model.family, r.rows
        coarse, fine = (Binned.sums(x, family, rows.y, r.fitted, rows.weights) for x in self.edges)
        return coarse, fine


def gather(model: "Regression", frame: ModelFrame, cases: bool) -> Evidence:
    """With `cases`, each row stands for as many cases as its weight."""
    fitted, edges = model.fitted_model, None
    if model.family.kind != "gaussian":
        means, weights = frame.sampled(_ROWS_FOR_BINS).collect(
            lambda rows: [fitted.on(rows).fitted, rows.counted_weights]
        )
        means = means[weights > 0]
        edges = bin_edges(means, 10), bin_edges(means, Binned.usual_count(model.n))
    return frame.fold(replace(_gatherer(model), edges=edges, cases=cases))


def _gatherer(model: "Regression") -> _Gatherer:
    scale, curved = float(np.sqrt(model.estimates.dispersion)), [*curved_columns(model).values()]
    return _Gatherer(model.fitted_model, scale, model.design.reach, curved)


def score_covariance(model: "Regression", frame: ModelFrame, slopes: Floats) -> Floats:
    """A robust covariance of the extra columns' scores. Their regression on X is `slopes`."""
    gatherer = _gatherer(model)

    def scores(rows: Rows) -> tuple[Matrix, Floats]:
        r = gatherer.model.on(rows)
        added = gatherer.additions(r, np.zeros(rows.x.size))
        own = added[0] if r.working_weight is None else added[0] * r.working_weight
        added -= rows.x.times(slopes)
        return Matrix(len(added), added, np.arange(len(added)), (), False), own

    if frame.cluster is not None:
        totals = cluster_totals(frame, scores)
        return np.asarray(totals.T @ totals)
    return frame.fold(lambda rows: (found := scores(rows))[0].gram(found[1] ** 2))
