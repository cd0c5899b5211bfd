"""Linear discriminant analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from betahat.classify.discriminant import ALONE, Discriminant, discriminants, squared_lengths
from betahat.classify.generative import Positive, Priors, read_call
from betahat.classify.scatter import (
    ROUNDING,
    Scatter,
    column_label,
    flat_columns,
    predictors,
    scatter_of,
    triangle_of,
    whitening,
)
from betahat.core.arrays import Floats
from betahat.core.charts import Chart
from betahat.core.errors import FitError, listed
from betahat.core.options import plain_options
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Finding, Page, Table
from betahat.data.opening import Data, Frame
from betahat.formula.frame import ModelFrame
from betahat.formula.rows import Recipe, Rows
from betahat.numeric.triangle import Triangle
from betahat.results.result import announced

# Beyond this squared distance, expanding the square would cost the posteriors their digits.
_FAR = 1e6
# MASS takes a column for collinear if less than this share of its spread is its own.
_NEARLY = 1e-4


@plain_options
def lda(
    formula: str, data: Data, *, priors: Priors = None, positive: Positive = None
) -> "LinearDiscriminant":
    """Fit a linear discriminant analysis, as R's `MASS::lda` does.

    The classes are normal, with their own means and one covariance matrix (Fisher, 1936; Rao,
    1948). The discriminants have a variance of 1 within classes. Units do not change the answer.

    Args:
        formula: The model in R's notation. A factor becomes its dummy columns.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        priors: The probabilities of the classes: a dict by class, a list in class order, or
            "equal". By default, their shares of the rows.
        positive: Of two classes, the event. By default the later one.

    >>> import betahat as bh
    >>> fit = bh.lda("species ~ bill_length_mm + bill_depth_mm", bh.datasets.penguins())
    >>> fit.predict({"bill_length_mm": [38, 47], "bill_depth_mm": [18, 14]}).tolist()
    ['Adelie', 'Gentoo']
    """
    with working("Fitting the model"):
        setting = read_call(lda, formula, data, priors, positive)
        frame = setting.frame
        with crunching(frame.size):
            scatter = scatter_of(frame, "pooled")
            whitener, findings = _pooled_whitener(frame, scatter)
            scaling, ratios = discriminants(scatter.means, whitener, setting.priors, frame.survey.n)
    return announced(
        LinearDiscriminant(
            **setting.fields,
            centred_means=scatter.means,
            whitener=whitener,
            scaling=scaling,
            singular_values=ratios,
            findings=(*frame.findings, *findings),
        )
    )


def _pooled_whitener(frame: ModelFrame, scatter: Scatter) -> tuple[Floats, list[Finding]]:
    flat, triangle = flat_columns(frame, scatter), triangle_of(frame, scatter)
    whitener = whitening(triangle, flat.size, scatter.df)
    findings: list[Finding] = []

    def named(columns: Sequence[int]) -> str:
        return listed((column_label(frame.design, j) for j in columns), 8)

    if not frame.source.resampled:
        _require_variation(frame, scatter)
    if flat.any():
        message = f"The model leaves out what is constant: {named(flat.nonzero()[0].tolist())}."
        findings.append(Finding("constant_column", message, "Remove it from the formula.", "note"))
    if collinear := sorted(set(np.flatnonzero(~flat).tolist()) - set(triangle.kept.tolist())):
        # The pseudo-inverse on the scale of correlations favours no column, order or unit.
        spread = np.where(flat, 1, np.sqrt(scatter.squares.diagonal()))[:, None]
        span = np.linalg.qr(~flat[:, None] * (scatter.squares @ whitener) / spread).Q
        whitener = ~flat[:, None] * (span @ (span.T @ (whitener * spread))) / spread
        message = (
            f"The columns are collinear: within classes, earlier ones exactly determine "
            f"{named(collinear)}. The related columns share their coefficients."
        )
        remedy = "Remove the named columns before reading the coefficients."
        if scatter.df < np.count_nonzero(~flat):
            remedy = f"Use fewer columns: these rows can support at most {scatter.df:,}."
        elif _relation_separates(scatter, triangle, collinear):
            message += " The relation itself separates classes exactly, which lda cannot use."
            remedy = "Check whether one of these columns was computed from the response."
        findings.append(Finding("collinear", message, remedy))
    own = np.abs(triangle.r.diagonal()) / np.sqrt(scatter.squares.diagonal()[triangle.kept])
    if nearly := triangle.kept[own < _NEARLY].tolist():
        message = (
            "The columns are nearly collinear: within classes, earlier ones determine "
            f"{named(nearly)} to four digits. The model uses what is left."
        )
        remedy = "If that is only rounding error, remove the named columns."
        findings.append(Finding("nearly_collinear", message, remedy))
    return whitener, findings


def _relation_separates(scatter: Scatter, triangle: Triangle, columns: list[int]) -> bool:
    """Whether what determines these columns has a different constant in some class."""
    means = scatter.means
    constants = means[:, columns] - means @ triangle.solve(scatter.squares[:, columns])
    sds = np.sqrt(scatter.squares.diagonal()[columns] / scatter.df)
    return bool((np.ptp(constants, axis=0) > _NEARLY * sds).any())


def _require_variation(frame: ModelFrame, scatter: Scatter) -> None:
    if not scatter.df:
        raise FitError(
            "Each class has only one row, so the spread within classes cannot be estimated. "
            "Give more rows, or check that the response is a column of classes."
        )
    flat, sizes = flat_columns(frame, scatter), np.abs(scatter.means + frame.design.centre[1:])
    differs = np.ptp(scatter.means, axis=0) > 10 * ROUNDING * sizes.max(axis=0)
    for j in np.flatnonzero(flat & differs).tolist():
        raise FitError(
            f"The column {column_label(frame.design, j)} is constant within every class and "
            "differs between them, so it has no spread to estimate. It may be the response under "
            "another name. Remove it from the formula, or use naive_bayes."
        )
    if flat.all():
        raise FitError(
            f"Every predictor is constant, starting with {column_label(frame.design, 0)}, so "
            "nothing tells the classes apart. Use columns that vary."
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LinearDiscriminant(Discriminant):
    """`scaling` has the coefficients, with a row for each of `terms` and a column for each LD.

    `whitener` turns the pooled covariance into the identity.
    """

    whitener: Floats
    scaling: Floats
    singular_values: Floats

    _plot_kinds: ClassVar[tuple[str, ...]] = ("scores",)

    @property
    def proportion_of_trace(self) -> Floats:
        """Each discriminant's share of the variance between the classes."""
        squares = self.singular_values**2
        return squares / squares.sum() if squares.any() else np.full(squares.size, np.nan)

    @property
    def _axes(self) -> list[str]:
        return [f"LD{i + 1}" for i in range(self.singular_values.size)]

    @cached_property
    def _origin(self) -> Floats:
        return self.priors @ self.centred_means @ self.scaling

    @cached_property
    def _centres(self) -> Floats:
        return self.centred_means @ self.scaling - self._origin

    def _scores(self, rows: Rows) -> Floats:
        return rows.x.times(np.vstack([-self._origin, self.scaling]))

    def scores(self, new: Data | None = None) -> Frame:
        """LD1, LD2... for each row of `new`, which by default is the training data."""
        source = self.opened(new)
        values = self._per_row(Recipe(self.design), source, self._scores, len(self._axes))
        return self._table_for(source, dict(zip(self._axes, values, strict=True)))

    def log_densities(self, rows: Rows) -> Floats:
        scores, lengths = self._scores(rows), squared_lengths(self._centres.T)
        if lengths.max() > _FAR:
            return np.array([squared_lengths(scores - x[:, None]) for x in self._centres]) / -2
        return self._centres @ scores - lengths[:, None] / 2

    def held_out_densities(self, rows: Rows) -> Floats:
        y, size, df = rows.y, self.counts[rows.y], self.n - len(self.classes)
        centres, each = self.centred_means @ self.whitener, np.arange(y.size)
        residuals = self.whitener.T @ (predictors(rows) - self.centred_means[y].T)
        own, along = squared_lengths(residuals), centres @ residuals
        along = along[y, each] - along
        apart = np.array([squared_lengths((centres - x).T) for x in centres])
        # Without the row, its class's mean moves away, and the scatter loses a matrix of rank 1.
        stretch = size / np.maximum(size - 1, 1)
        left = 1 - stretch * own / df
        left[left < ALONE] = np.nan
        distances = own + 2 * along + apart[:, y] + stretch * (own + along) ** 2 / (df * left)
        distances[y, each] = np.where(size > 1, stretch**2 * own / left, np.inf)
        return np.asarray(distances * (df - (size > 1)) / (-2 * df))

    def _tidy(self) -> Columns:
        return {
            "discriminant": [axis for axis in self._axes for _ in self.terms],
            "term": self.terms * len(self._axes),
            "estimate": self.scaling.T.ravel(),
        }

    def glance(self) -> dict[str, Cell]:
        return {**super().glance(), "n_discriminants": len(self._axes)}

    def _page(self) -> Page:
        coefficients = {"term": self.terms, **dict(zip(self._axes, self.scaling.T, strict=True))}
        shares = self.proportion_of_trace[:, None]
        parts = [
            self._by_class("Group means", self.terms, self.means),
            Table("Coefficients of the linear discriminants", coefficients, {"term": ""}),
        ]
        if len(shares) > 1:
            parts.append(Table("Proportion of trace", dict(zip(self._axes, shares, strict=True))))
        return self._with_check_shown(self._page_with("Linear discriminant analysis", parts))

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        from betahat.classify.class_plots import score_chart

        spreads = [np.eye(len(self._axes))] * len(self.classes)
        return [score_chart(self, self.scaling, self.singular_values, spreads)]
