"""Quadratic discriminant analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from betahat.classify.discriminant import ALONE, Discriminant, discriminants, squared_lengths
from betahat.classify.generative import Positive, Priors, Setting, read_call
from betahat.classify.scatter import (
    Scatter,
    log_determinant,
    scatter_of,
    singularity,
    triangle_of,
    whitening,
)
from betahat.core.arrays import Floats
from betahat.core.charts import Chart
from betahat.core.errors import FitError, quoted
from betahat.core.options import plain_options
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Columns, Finding, Page
from betahat.data.opening import Data
from betahat.formula.rows import Rows
from betahat.numeric.triangle import Triangle, invert, qr_triangle
from betahat.results.result import announced

_ROWS_PER_COLUMN = 3


@plain_options
def qda(
    formula: str, data: Data, *, priors: Priors = None, positive: Positive = None
) -> "QuadraticDiscriminant":
    """Fit a quadratic discriminant analysis, as R's `MASS::qda` does.

    The classes are normal, each with its own mean and covariance matrix (Smith, 1947). Units do
    not change the answer. A singular class is an error that names the class and the column.

    Args:
        formula: The model in R's notation. A factor becomes its dummy columns.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        priors: The probabilities of the classes: a dict by class, a list in class order, or
            "equal". By default, their shares of the rows.
        positive: Of two classes, the event. By default the later one.

    >>> import betahat as bh
    >>> fit = bh.qda("species ~ bill_length_mm + bill_depth_mm", bh.datasets.penguins())
    >>> fit.predict({"bill_length_mm": [38, 47], "bill_depth_mm": [18, 14]}).tolist()
    ['Adelie', 'Gentoo']
    """
    with working("Fitting the model"):
        setting = read_call(qda, formula, data, priors, positive)
        frame, p = setting.frame, setting.frame.design.width - 1
        with crunching(frame.size):
            scatter = scatter_of(frame, "separate")
            factors = _class_triangles(setting, scatter)
    return announced(
        QuadraticDiscriminant(
            **setting.fields,
            centred_means=scatter.means,
            covariances=scatter.squares / np.maximum(scatter.counts - 1, 1)[:, None, None],
            whiteners=np.array([whitening(triangle, p, df) for triangle, df in factors]),
            log_determinants=np.array([log_determinant(*factor) for factor in factors]),
            findings=(*frame.findings, *_small_classes(setting, scatter)),
        )
    )


def _class_triangles(setting: Setting, scatter: Scatter) -> list[tuple[Triangle, int]]:
    """Each class's factor, with its degrees of freedom."""
    frame, factors = setting.frame, []
    pooled = triangle_of(frame, scatter) if frame.source.resampled else None
    columns = pooled.kept if pooled else np.arange(frame.design.width - 1)
    for k, name in enumerate(setting.names):
        triangle, df = triangle_of(frame, scatter, k, columns), int(scatter.counts[k]) - 1
        if pooled and (triangle.kept.size < columns.size or not df):
            # A fold must go on, so the class gains one row's worth of the pooled covariance.
            own = pooled.inverse.T @ scatter.squares[k][columns[:, None], columns] @ pooled.inverse
            r = np.linalg.cholesky(own + np.eye(columns.size) / max(scatter.df, 1)).T @ pooled.r
            triangle, df = Triangle(columns, r, invert(r), np.inf), df + 1
        elif triangle.kept.size < columns.size:
            lost = np.setdiff1d(columns, triangle.kept)
            raise FitError(
                f"{singularity(frame, scatter, k, name, lost)} Its covariance matrix is singular. "
                "Remove the named columns from the formula, or use lda or naive_bayes."
            )
        factors.append((triangle, df))
    return factors


def _small_classes(setting: Setting, scatter: Scatter) -> list[Finding]:
    least = _ROWS_PER_COLUMN * scatter.means.shape[1]
    if not (small := [x for x, n in zip(setting.names, scatter.counts, strict=True) if n < least]):
        return []
    message = (
        f"There are fewer than {_ROWS_PER_COLUMN} rows for each column in {quoted(small)}, so the "
        "covariances are poorly estimated and the probabilities are too confident."
    )
    return [Finding("small_class", message, "Use fewer columns, or compare the model with lda.")]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class QuadraticDiscriminant(Discriminant):
    """Each field has an item for each class. A whitener turns a covariance into the identity."""

    covariances: Floats
    whiteners: Floats
    log_determinants: Floats

    _plot_kinds: ClassVar[tuple[str, ...]] = ("scores",)

    def _distances(self, rows: Rows) -> Floats:
        """The squared Mahalanobis distance from each class."""
        x, distances = rows.x.toarray(), np.empty((len(self.classes), rows.x.size))
        for k, (mean, whitener) in enumerate(zip(self.centred_means, self.whiteners, strict=True)):
            distances[k] = squared_lengths(np.vstack([-mean @ whitener, whitener]).T @ x)
        return distances

    def log_densities(self, rows: Rows) -> Floats:
        return (self._distances(rows) + self.log_determinants[:, None]) / -2

    def held_out_densities(self, rows: Rows) -> Floats:
        y, n, each = rows.y, self.counts[rows.y].astype(float), np.arange(rows.y.size)
        distances, p = self._distances(rows), self.whiteners.shape[2]
        n[n < p + 2] = np.nan
        # Without the row, its class's mean moves away, and the scatter loses a matrix of rank 1.
        leverage = distances[y, each] * n / (n - 1) ** 2
        left = np.where(1 - leverage < ALONE, np.nan, 1 - leverage)
        own = leverage / left * n * (n - 2) / (n - 1)
        distances[y, each] = own + np.log(left) + p * np.log((n - 1) / (n - 2))
        return (distances + self.log_determinants[:, None]) / -2

    @property
    def sds(self) -> Floats:
        """The standard deviations, in the shape of `means`."""
        return np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))

    def _tidy(self) -> Columns:
        return {
            "class": [name for name in self.class_names for _ in self.terms],
            "term": self.terms * len(self.classes),
            "estimate": self.means.ravel(),
            "sd": self.sds.ravel(),
        }

    def _page(self) -> Page:
        parts = [
            self._by_class("Group means", self.terms, self.means),
            self._by_class("Standard deviations", self.terms, self.sds),
        ]
        return self._with_check_shown(self._page_with("Quadratic discriminant analysis", parts))

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        from betahat.classify.class_plots import score_chart

        # Roots of the covariances keep the digits that the matrices themselves have lost.
        used = np.flatnonzero(self.whiteners[0].any(axis=1))
        roots = np.array([invert(whitener[used]) for whitener in self.whiteners])
        shares = np.sqrt((self.counts - 1) / max(self.n - len(self.classes), 1))
        pooled = np.zeros(self.whiteners.shape[1:])
        pooled[used] = invert(qr_triangle(np.vstack(list(roots * shares[:, None, None]))))
        scaling, ratios = discriminants(self.centred_means, pooled, self.priors, self.n)
        return [score_chart(self, scaling, ratios, list(roots @ scaling[used]))]
