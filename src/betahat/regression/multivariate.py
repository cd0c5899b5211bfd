"""Linear regression of several responses on the same terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Chart
from betahat.core.errors import FormulaError, OptionError, quoted
from betahat.core.numbers import number
from betahat.core.options import require_fraction
from betahat.core.values import Cell, Columns, Page, Part, Table
from betahat.data.opening import Data, Frame, as_frame, frame_beside
from betahat.data.source import Source
from betahat.formula.frame import ModelFrame
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Call
from betahat.formula.variables import Numeric
from betahat.regression import term_tests
from betahat.regression.comparison import Comparison
from betahat.regression.least_squares import least_squares
from betahat.regression.lm import LinearModel, linear_model
from betahat.regression.reporting import Reporting
from betahat.regression.submodels import Projection
from betahat.results.result import NOT_SAVED, Result


def _single(frame: ModelFrame, which: int, text: str) -> ModelFrame:
    """The same rows and terms with one of the responses."""
    old, both = frame.specification, frame.response
    assert isinstance(both, Numeric)
    one = Numeric(("",), (both.low[which],), (both.high[which],), (both.centre[which],))
    others = {x: v for x, v in frame.recipe.others.items() if x != old.response}
    return replace(
        frame,
        specification=replace(old, response=text, text=text + old.text.removeprefix(old.response)),
        survey=replace(frame.survey, variables=frame.survey.variables | {text: one}),
        recipe=replace(frame.recipe, response=text, others=others | {text: one}),
    )


def fit_multivariate(frame: ModelFrame, reporting: Reporting, call: str) -> "MultivariateModel":
    node, response = parse_expression(frame.specification.response), frame.response
    assert isinstance(response, Numeric)
    names = response.suffixes
    if not (isinstance(node, Call) and node.function == "cbind") or len(set(names)) < len(names):
        raise FormulaError("Write several different responses as cbind(y1, y2).")
    solution = least_squares(frame)
    models = {
        name: linear_model(_single(frame, i, x.text), solution, i, reporting, f"{call}[{name!r}]")
        for i, (name, x) in enumerate(zip(names, node.operands, strict=True))
    }
    return MultivariateModel(
        formula=frame.specification.text,
        models=models,
        residual=solution.residual,
        frame=frame,
        findings=tuple(dict.fromkeys(f for model in models.values() for f in model.findings)),
        library=frame.source.library,
        call=call,
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MultivariateModel(Result):
    """`fit["y1"]` is the model of one response. `residual` has the residuals' cross-products."""

    formula: str
    models: dict[str, LinearModel]
    residual: Floats
    frame: ModelFrame | None = field(default=None, metadata=NOT_SAVED)

    _plot_kinds: ClassVar[tuple[str, ...]] = ("effects", "residuals", "coefficients")

    def __getitem__(self, response: str) -> LinearModel:
        if response not in self.models:
            raise OptionError(f"The responses are {quoted(self.models)}, and not {response!r}.")
        return self.models[response]

    @property
    def _first(self) -> LinearModel:
        return next(iter(self.models.values()))

    def _source(self) -> Source | None:
        return self._first._source()

    def glance(self) -> dict[str, Cell]:
        """The rows, and the joint normal likelihood. Each response has its own figures too."""
        first, count = self._first, len(self.models)
        sizes = np.sqrt(self.residual.diagonal())
        log_lik = math.nan
        if sizes.all():
            tied = np.linalg.slogdet(self.residual / np.outer(sizes, sizes)).logabsdet
            log_lik = float(sum(x.log_lik for x in self.models.values()) - first.n / 2 * tied)
        parameters = count * first.estimates.rank + count * (count + 1) // 2
        return {
            "n": first.n,
            "n_dropped": first.rows_used.n_dropped,
            "responses": count,
            "df_residual": first.df_residual,
            "log_lik": log_lik,
            "aic": 2 * parameters - 2 * log_lik,
            "bic": math.log(first.n) * parameters - 2 * log_lik,
        }

    def _tidy(self, level: float = 0.95) -> Columns:
        tables = [model._tidy(level) for model in self.models.values()]
        responses = [name for name in self.models for _ in tables[0]["term"]]
        stacked = {name: [x for table in tables for x in table[name]] for name in tables[0]}
        return {"response": responses, **stacked}

    def tidy(self, *, level: float = 0.95) -> Frame:
        """A row for each response and coefficient."""
        require_fraction("level", level)
        return as_frame(self._tidy(level), self.library)

    def confint(self, *, level: float = 0.95) -> Frame:
        return self.tidy(level=level)[["response", "term", "conf_low", "conf_high"]]

    def prediction_columns(self, source: Source, **options: Any) -> dict[str, Floats]:
        return {
            f"{column}_{name}": values
            for name, model in self.models.items()
            for column, values in model.prediction_columns(source, **options).items()
        }

    def predict(
        self, new: Data | None = None, *, interval: str | None = None, level: float = 0.95
    ) -> Any:
        """An array with a column for each response; with `interval`, a table of their limits."""
        source = self._first.opened(new)
        columns = self.prediction_columns(source, interval=interval, level=level)
        return (
            self._table_for(source, columns) if interval else np.column_stack([*columns.values()])
        )

    def augment(self) -> Frame:
        """The data with each response's fitted values, residuals and influence."""
        columns = {
            f"{column}_{name}": values
            for name, model in self.models.items()
            for column, values in model.row_measures().items()
        }
        return frame_beside(self._first.training_rows("augment").source, columns)

    def check(self) -> Any:
        raise OptionError(
            f'A check is of one response at a time: use fit["{next(iter(self.models))}"].check(), '
            "or a formula with one response."
        )

    def comparison(self) -> Comparison:
        if self._first.robust:
            raise OptionError("Joint tests ignore robust errors. Test one response at a time.")
        return replace(
            self._first.comparison(),
            formula=self.formula,
            response=quoted(self.models),
            residual=self.residual,
        )

    def term_tests(self, kind: int) -> Columns:
        first, design = self._first, self._first.design
        if kind == 3 and term_tests.needs_sum_contrasts(design, first.estimates):
            first.training_rows("A type III test")
            assert self.frame is not None
            recoded = self.frame.with_design(design.with_sum_contrasts())
            models = fit_multivariate(recoded, first.reporting, "").models
        else:
            models = self.models
        effects = np.column_stack([model.effects for model in models.values()])
        whole = Projection.of(next(iter(models.values())).estimates, effects, self.residual)
        return term_tests.multivariate_table(design, whole, first.df_residual, kind)

    def _page(self) -> Page:
        parts: list[Part] = []
        for name, model in self.models.items():
            table, *rest = model._page().parts
            assert isinstance(table, Table)
            parts += [replace(table, title=f"Response {name}"), *rest]
        sizes = np.sqrt(self.residual.diagonal())
        with np.errstate(all="ignore"):
            correlations = self.residual / np.outer(sizes, sizes)
        columns = {"": list(self.models), **dict(zip(self.models, correlations, strict=True))}
        parts.append(Table("Correlations of the residuals", columns))
        lead = " ".join(f"For {x}, R² is {number(m.r_squared, 3)}." for x, m in self.models.items())
        return Page(
            "Linear regression of several responses", self.formula, parts, self.findings, lead
        )

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        usual = "coefficients" if self.frame is None else "residuals"
        return [
            replace(
                chart,
                title=f"{chart.title}: {name}",
                panels=[replace(x, title=f"{name}: {x.title}") for x in chart.panels],
            )
            for name, model in list(self.models.items())[:6]
            for chart in model._charts(kind or usual)
        ]
