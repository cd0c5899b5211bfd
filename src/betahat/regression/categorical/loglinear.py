"""Log-linear models of contingency tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from betahat.core.arrays import Array, Floats, Ints, top_k
from betahat.core.charts import Chart
from betahat.core.numbers import number, p_clause, percent
from betahat.core.options import plain_options, require_fraction
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Facts, Page, Paragraph, Part, Table
from betahat.data.opening import Data, Frame, as_frame, open_source
from betahat.data.source import Source
from betahat.formula.design import Design
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Name
from betahat.formula.variables import Factor
from betahat.numeric import tails
from betahat.regression.categorical.margins import POISSON, TableModel
from betahat.regression.categorical.meaning import meaning
from betahat.regression.categorical.sparseness import table_findings
from betahat.regression.categorical.table import tabulate
from betahat.regression.categorical.term_tests import dropping_highest, table_term_tests
from betahat.regression.comparison import Comparison, RowsUsed
from betahat.results.result import NOT_SAVED, Result, announced, call_text

# A summary leaves out what would take more than about a second.
_QUICK_WORK = 3e7
_CELLS_SHOWN = 8


@plain_options
def loglinear(formula: str, data: Data) -> "LoglinearModel":
    """Fit a hierarchical log-linear model to a contingency table, as R's `MASS::loglm` does.

    It is the Poisson glm of the table's counts (Bishop, Fienberg and Holland, 1975), and is tested
    against the saturated model by the likelihood ratio G² and by Pearson's X².

    Args:
        formula: `"~ a * b + c"` counts the rows. `"count ~ a * b + c"` adds up a column of counts,
            and a cell with no row has a count of zero. Every variable is read as categories, and
            an interaction brings the terms that it contains.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.

    >>> import betahat as bh
    >>> fit = bh.loglinear("~ species + sex", bh.datasets.penguins())
    >>> fit.meaning, round(fit.glance()["p_value"], 3)
    ('Independence: species and sex are unrelated.', 0.976)
    """
    with working("Fitting the model"):
        source = open_source(data)
        table = tabulate(formula, source)
        model = TableModel(table.design, tuple(table.design.variables), table.counts)
        with crunching(table.counts.size * table.design.width):
            findings = (*table.findings, *table_findings(model))
    return announced(
        LoglinearModel(
            formula=table.formula,
            design=table.design,
            counts=table.counts,
            n_dropped=table.n_dropped,
            source=source,
            solved=model,
            findings=findings,
            library=source.library,
            call=call_text("loglinear", formula, source),
        )
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LoglinearModel(Result):
    """`counts` has an axis for each variable of the design. A loaded model is refitted to it."""

    formula: str
    design: Design
    counts: Floats
    n_dropped: int
    source: Source | None = field(default=None, metadata=NOT_SAVED)
    solved: TableModel | None = field(default=None, metadata=NOT_SAVED)

    _plot_kinds: ClassVar[tuple[str, ...]] = ("residuals", "coefficients")

    @cached_property
    def _model(self) -> TableModel:
        return self.solved or TableModel(self.design, tuple(self.design.variables), self.counts)

    @property
    def meaning(self) -> str:
        """The independence that the model assumes, in words, where it has a simple form."""
        return meaning(self._model.axes, self._model.generators)

    @property
    def n(self) -> int | float:
        """The total count."""
        total = float(self.counts.sum())
        return int(total) if total.is_integer() else total

    @cached_property
    def log_lik(self) -> float:
        """That of independent Poisson counts."""
        return float(POISSON.saturated_log_lik(self.counts).sum()) - self._model.deviance / 2

    @property
    def aic(self) -> float:
        return 2 * self.design.width - 2 * self.log_lik

    @property
    def bic(self) -> float:
        return math.log(self.n) * self.design.width - 2 * self.log_lik

    def glance(self) -> dict[str, Cell]:
        """`deviance` is G². `statistic` is Pearson's X², and `p_value` goes with it."""
        model = self._model
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "n_cells": self.counts.size,
            "deviance": model.deviance,
            "deviance_p_value": tails.chi_square(model.deviance, model.df_residual),
            "statistic": model.pearson,
            "p_value": tails.chi_square(model.pearson, model.df_residual),
            "df_residual": model.df_residual,
            "df_nominal": self.counts.size - self.design.width,
            "dissimilarity": self._dissimilarity,
            "log_lik": self.log_lik,
            "aic": self.aic,
            "bic": self.bic,
        }

    @property
    def _dissimilarity(self) -> float:
        """The share of cases that would have to change cell for the model to fit exactly."""
        gaps = np.abs(self.counts - self._model.fitted)
        return float(gaps.sum() / (2 * self.n)) if self._model.df_residual else 0.0

    def _tidy(self, level: float = 0.95) -> Columns:
        require_fraction("level", level)
        with working("Computing the coefficients"):
            estimates, fixed = self._model.estimates, self._model.columns[1]
        return {
            name: values if name == "term" else np.where(fixed, np.asarray(values), np.nan)
            for name, values in estimates.columns(estimates.wald_limits(level)).items()
        }

    def tidy(self, *, level: float = 0.95) -> Frame:
        """The coefficients of the Poisson glm, with Wald's tests and intervals.

        One that empty cells leave without a finite estimate is missing.
        """
        return as_frame(self._tidy(level), self.library)

    def _cells(self, cells: Ints) -> dict[str, Array]:
        observed, fitted = self.counts.ravel()[cells], self._model.fitted.ravel()[cells]
        with working("Computing residuals"), np.errstate(invalid="ignore"):
            figures = {
                "observed": observed,
                "fitted": fitted,
                "pearson_residual": (observed - fitted) / np.sqrt(fitted),
                "std_residual": self._model.std_residuals[cells],
            }
        levels = {}
        codes = np.unravel_index(cells, self.counts.shape)
        for (text, factor), own in zip(self.design.variables.items(), codes, strict=True):
            assert isinstance(factor, Factor)
            name = node.name if isinstance(node := parse_expression(text), Name) else text
            levels[f".{name}" if name in figures else name] = np.array(factor.levels, object)[own]
        return levels | figures

    def cells(self) -> Frame:
        """A row for each cell: its levels, its `observed` and `fitted` counts, and residuals.

        `std_residual` is Pearson's over its standard error, so about normal if the model holds.
        """
        columns = self._cells(np.arange(self.counts.size))
        plain = {name: x.tolist() if x.dtype == object else x for name, x in columns.items()}
        return as_frame(plain, self.library)

    @cached_property
    def _drop_tests(self) -> Columns:
        with working("Testing the terms"):
            return dropping_highest(self._model)

    def drop_tests(self) -> Frame:
        """The likelihood-ratio test of dropping each term that no other contains, as `drop1`."""
        return as_frame(self._drop_tests, self.library)

    def term_tests(self, kind: int) -> Columns:
        """The likelihood-ratio test of each term, for `anova`."""
        return table_term_tests(self._model, kind)

    def comparison(self) -> Comparison:
        """Its df are nominal, since two models may leave out different cells."""
        # The length of the counts stands for them whatever the order of the axes.
        length = float(np.linalg.norm(self.counts.ravel()))
        return Comparison(
            kind="log-linear model",
            formula=self.formula,
            response=f"the table {' × '.join(sorted(self.design.variables))}",
            rows=RowsUsed(math.ceil(self.n), self.n_dropped, self.counts.size, self.n, length),
            products=self.design.products,
            df_residual=self.counts.size - self.design.width,
            deviance=self._model.deviance,
            aic=self.aic,
        )

    def _source(self) -> Source | None:
        return self.source

    def _details(self) -> list[Part]:
        model, size = self._model, self.counts.size
        parts: list[Part] = []
        # Empty cells call for a factorisation of each smaller model.
        refit = size * len(model.generators) + (self.counts.min() == 0) * self.design.width**3 / 300
        if refit * len(model.generators) <= _QUICK_WORK:
            headers = {"term": "", "statistic": "Rise in G²", "p_value": "p"}
            parts.append(Table("Dropping each highest term", self._drop_tests, headers))
        else:
            parts.append(Paragraph("For tests of the terms of this large model, use drop_tests()."))
        if model.df_residual and size * self.design.width > _QUICK_WORK:
            parts.append(Paragraph("For the residuals of this large table, use cells()."))
        elif model.df_residual:
            sizes = np.abs(model.std_residuals).round(8)
            worst = top_k(sizes, _CELLS_SHOWN)
            columns = self._cells(worst[~np.isnan(sizes[worst])])
            del columns["pearson_residual"]
            headers = {"observed": "Observed", "fitted": "Fitted", "std_residual": "Std. residual"}
            parts.append(Table("The cells that fit worst", columns, headers))
        return parts

    def _page(self) -> Page:
        model, df = self._model, self._model.df_residual
        shape = " × ".join(map(str, self.counts.shape))
        dropped = f"; {self.n_dropped:,} rows left out" if self.n_dropped else ""
        facts = [("Table", f"{self.n:,} cases in {shape} cells{dropped}")]
        lead = self.meaning
        if df and lead:
            lead = f"The model assumes {lead[0].lower()}{lead[1:]}"
        if df:
            for name, x in ("Likelihood ratio G²", model.deviance), ("Pearson X²", model.pearson):
                facts.append(
                    (name, f"{number(x)} on {df:,} df, {p_clause(tails.chi_square(x, df))}")
                )
            moved = percent(round(self._dissimilarity, 9))
            facts.append(("Misfit", f"{moved} of the cases would have to change cell"))
            lead += (
                f" For this model to fit exactly, {moved} of the cases would have to change cell "
                f"(G² test of fit: {p_clause(tails.chi_square(model.deviance, df))})."
            )
        facts.append(("AIC", f"{self.aic:.2f} (BIC {self.bic:.2f})"))
        if self.meaning:
            facts.insert(0, ("Meaning", self.meaning))
        parts = [Facts("", facts), *self._details()]
        return Page("Log-linear model", self.formula, parts, self.findings, lead.strip())

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        from betahat.regression.categorical.table_plots import residual_chart
        from betahat.regression.effect_plots import coefficient_chart

        if kind == "coefficients":
            return [coefficient_chart(self._tidy(), intercept=True)]
        return [residual_chart(self._model)]
