"""The naive Bayes classifier, for numeric and categorical columns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from betahat.classify.generative import Generative, Positive, Priors, read_call
from betahat.classify.scatter import ROUNDING, Scatter, uncentred
from betahat.core.arrays import Floats
from betahat.core.charts import Chart
from betahat.core.errors import FormulaError, OptionError, listed, quoted
from betahat.core.options import as_number, plain_options
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Finding, Page, as_columns
from betahat.data.opening import Data
from betahat.formula.design import Design
from betahat.formula.frame import add_each
from betahat.formula.rows import Recipe, Rows
from betahat.formula.variables import Factor, Numeric
from betahat.results.result import announced

# Without smoothing, an empty cell counts as this, so that one column cannot rule out every class.
_EMPTY_CELL = 0.001


@plain_options
def naive_bayes(
    formula: str,
    data: Data,
    *,
    priors: Priors = None,
    laplace: float = 1,
    positive: Positive = None,
) -> "NaiveBayes":
    """Fit a naive Bayes classifier, as R's `e1071::naiveBayes` does with the same `laplace`.

    The predictors are taken to be independent within each class (Hand and Yu, 2001). A numeric one
    is normal, and a categorical one has a table of probabilities. A class in which a numeric column
    is constant borrows the column's pooled standard deviation.

    Args:
        formula: The model in R's notation, without interactions.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        priors: The probabilities of the classes: a dict by class, a list in class order, or
            "equal". By default, their shares of the rows.
        laplace: The count added to each cell of the tables. R's default is 0.
        positive: Of two classes, the event. By default the later one.

    >>> import betahat as bh
    >>> fit = bh.naive_bayes("species ~ bill_length_mm + island", bh.datasets.penguins())
    >>> fit.predict({"bill_length_mm": [48, 48], "island": ["Dream", "Biscoe"]}).tolist()
    ['Chinstrap', 'Gentoo']
    """
    if not 0 <= as_number(laplace) < 1e100:
        raise OptionError(f"The option laplace must be a number from 0 up, but it is {laplace!r}.")
    with working("Fitting the model"):
        setting = read_call(naive_bayes, formula, data, priors, positive, laplace=float(laplace))
        frame, count = setting.frame, len(setting.names)
        for product in filter(lambda product: len(product) > 1, frame.design.products):
            raise FormulaError(
                f"Naive Bayes treats the predictors as independent, so it cannot have the term "
                f"{':'.join(product)}. Join them with +, or use qda."
            )
        design, factors = frame.design, _factors(frame.design)

        def summarise(rows: Rows) -> tuple[Any, ...]:
            cells = (
                np.bincount(rows.values[t].astype(np.intp) * count + rows.y, None, count * size)
                for t, size in ((t, len(x.levels)) for t, x in factors.items())
            )
            return Scatter.of(_numbers(design, rows), rows.y, count, "diagonal"), *cells

        with crunching(frame.size):
            bare = replace(frame, recipe=_without_matrix(frame.recipe))
            scatter, *cells = bare.fold(summarise, add_each)
    tables = {
        text: (table.reshape(-1, count) + laplace).T
        / (scatter.counts + laplace * (table.size // count))[:, None]
        for text, table in zip(factors, cells, strict=True)
    }
    sds, findings = _spreads(scatter, design, setting.names)
    return announced(
        NaiveBayes(
            **setting.fields,
            laplace=float(laplace),
            centred_means=scatter.means,
            sds=sds,
            tables=tables,
            findings=(*frame.findings, *findings),
        )
    )


def _without_matrix(recipe: Recipe) -> Recipe:
    """The variables are read as they are, so no dummy column need be made."""
    return replace(recipe, design=replace(recipe.design, terms=()))


def _factors(design: Design) -> dict[str, Factor]:
    return {text: x for text, x in design.variables.items() if isinstance(x, Factor)}


def _numeric_names(design: Design) -> list[str]:
    variables = design.variables.items()
    return [t + end for t, x in variables if isinstance(x, Numeric) for end in x.names(True)]


def _centre(design: Design) -> Floats:
    return np.array(
        [c for x in design.variables.values() if isinstance(x, Numeric) for c in x.centre]
    )


def _numbers(design: Design, rows: Rows) -> Floats:
    values = [rows.values[t] for t, x in design.variables.items() if isinstance(x, Numeric)]
    x = np.vstack([np.empty((0, rows.index.size)), *values], dtype=float)
    x -= _centre(design)[:, None]
    return x


def _spreads(scatter: Scatter, design: Design, classes: list[str]) -> tuple[Floats, list[Finding]]:
    """Each class's standard deviations. They are zero only in a column that is left out."""
    terms, df = _numeric_names(design), (scatter.counts - 1)[:, None]
    sds = np.sqrt(scatter.squares / np.maximum(df, 1))
    noise = ROUNDING * np.abs(scatter.means + _centre(design))
    flat, constant, borrowed = sds <= noise, [], []
    for j in np.flatnonzero(flat.any(axis=0)).tolist():
        gaps = np.diff(np.sort(scatter.means[:, j]))
        gaps = gaps[gaps > noise[:, j].max()]
        if not flat[:, j].all():
            varying = ~flat[:, j]
            sds[~varying, j] = math.sqrt(scatter.squares[varying, j].sum() / df[varying].sum())
        elif gaps.size:
            # With no spread anywhere, the nearest two classes are put four deviations apart.
            sds[:, j] = gaps.min() / 4
        else:
            sds[:, j] = 0
            constant.append(terms[j])
            continue
        borrowed += [f"'{terms[j]}' in '{classes[k]}'" for k in np.flatnonzero(flat[:, j])]
    findings = []
    if constant:
        message = f"The model leaves out what is constant: {quoted(constant, 8)}."
        findings.append(Finding("constant_column", message, "Remove it from the formula.", "note"))
    if borrowed:
        message = (
            "Where a column is constant within a class, its standard deviation comes from the "
            f"other classes: {listed(borrowed, 6)}."
        )
        remedy = "If the column holds codes or few values, put it inside factor()."
        findings.append(Finding("constant_in_class", message, remedy))
    return sds, findings


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class NaiveBayes(Generative):
    """`means` and `sds` have a row for each class and a column for each of `numeric_terms`.

    `tables` has, for each factor, the probability of each level in a row for each class.
    """

    laplace: float
    centred_means: Floats
    sds: Floats
    tables: Mapping[str, Floats]

    _plot_kinds: ClassVar[tuple[str, ...]] = ("densities",)

    @property
    def numeric_terms(self) -> list[str]:
        return _numeric_names(self.design)

    @cached_property
    def means(self) -> Floats:
        return uncentred(self.centred_means, _centre(self.design))

    @cached_property
    def levels(self) -> dict[str, list[str]]:
        """The columns of each of `tables`."""
        return {text: list(x.positions) for text, x in _factors(self.design).items()}

    @cached_property
    def _log_tables(self) -> dict[str, Floats]:
        return {t: np.log(np.where(x > 0, x, _EMPTY_CELL)) for t, x in self.tables.items()}

    def _reading(self, recipe: Recipe) -> Recipe:
        return _without_matrix(recipe)

    def log_densities(self, rows: Rows) -> Floats:
        used, x = self.sds[0] > 0, _numbers(self.design, rows)
        x = x if used.all() else x[used]
        logs, squares = np.empty((len(self.classes), x.shape[1])), np.empty_like(x)
        for k, (mean, sd) in enumerate(
            zip(self.centred_means[:, used], self.sds[:, used], strict=True)
        ):
            np.square(np.subtract(x, mean[:, None], out=squares), out=squares)
            logs[k] = (-0.5 / sd**2) @ squares - np.log(sd).sum()
        for text, table in self._log_tables.items():
            logs += table.take(rows.values[text], axis=1)
        return logs

    def _tidy(self) -> Columns:
        rows: list[dict[str, Cell]] = []
        for k, name in enumerate(self.class_names):
            normals = zip(self.numeric_terms, self.means[k], self.sds[k], strict=True)
            rows += [{"class": name, "term": t, "estimate": m, "sd": s} for t, m, s in normals]
            rows += [
                {"class": name, "term": text, "level": level, "estimate": share, "sd": math.nan}
                for text, table in self.tables.items()
                for level, share in zip(self.levels[text], table[k], strict=True)
            ]
        return as_columns(rows, ("class", "term", "level", "estimate", "sd"))

    def glance(self) -> dict[str, Cell]:
        return {**super().glance(), "laplace": self.laplace}

    def _page(self) -> Page:
        parts = []
        if terms := self.numeric_terms:
            parts.append(self._by_class("Means", terms, self.means))
            parts.append(self._by_class("Standard deviations", terms, self.sds))
        if self.tables:
            cells = [f"{text} = {x}" for text, levels in self.levels.items() for x in levels]
            note = f"Each count has {self.laplace:g} added to it."
            note = note if self.laplace else f"In predictions, a zero counts as {_EMPTY_CELL}."
            shares = np.hstack(list(self.tables.values()))
            parts.append(self._by_class("Probabilities of the levels", cells, shares, note))
        return self._page_with("Naive Bayes", parts)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        from betahat.classify.class_plots import predictor_chart

        return [predictor_chart(self)]
