"""The confidence interval of a mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from betahat.core.charts import Chart
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.numbers import number, percent
from betahat.core.options import plain_options, require_number
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Finding, Page, Paragraph, Table
from betahat.experiments.classical.arguments import also_spelt
from betahat.experiments.classical.means import Means, summarised
from betahat.experiments.classical.measured import sample_fields
from betahat.experiments.classical.pictures import BOX_CAPTION, interval_panel
from betahat.experiments.classical.question import Question
from betahat.results.result import given_options


@plain_options
@also_spelt(x="formula", values="formula", conf_level="level", confidence="level")
def mean_ci(
    formula: Any = None,
    data: Any = None,
    *,
    column: str | None = None,
    level: float = 0.95,
    alternative: str = "two-sided",
    mean: Any = None,
    sd: Any = None,
    n: Any = None,
    sigma: float | None = None,
) -> "MeanInterval":
    """Estimate a mean with its t interval (Student, 1908), as in R's one-sample `t.test`.

    Args:
        formula: A column or an expression; "y ~ group" for a mean in each group; or plain values.
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        column: The column, where the table comes first.
        level: The coverage of the interval.
        alternative: "less" for an upper limit alone, and "greater" for a lower one.
        mean: With `sd` and `n`, summary figures in place of data.
        sigma: The population's standard deviation, if it is known. The interval is then normal.

    >>> import betahat as bh
    >>> [round(limit, 4) for limit in bh.mean_ci(mean=4.32, sd=0.845, n=62).conf_int]
    [4.1054, 4.5346]
    """
    question = Question.of(alternative, level)
    if column is not None:
        if not isinstance(column, str) or (formula is None) == (data is None):
            raise OptionError(
                "The option column is a name that goes with a table alone, as in "
                f"mean_ci(data, column='y'). It is {column!r}."
            )
        formula, data = column, formula if data is None else data
    if sigma is not None:
        require_number("sigma", sigma)
        sd = sigma if sd is None and mean is not None else sd
    with working("Summarising the rows"):
        samples, fields, figures = summarised(formula, data, (mean, sd, n))
    if samples.layout == "paired":
        raise OptionError(
            "For the mean difference of pairs, write 'after - before', or use t_test()."
        )
    options = {"level": level, "alternative": question.alternative, "sigma": sigma}
    fields |= sample_fields(samples, question, "mean_ci", figures | given_options(mean_ci, options))
    result = MeanInterval(sigma=None if sigma is None else float(sigma), **fields)
    flat = [name for name, x in zip(result.names, result._std_errors, strict=True) if not x > 0]
    message = f"The values of {quoted(flat)} are one or all equal, so they give no interval."
    remedy = "Add data, or give a standard deviation that is known in the option sigma."
    if len(flat) == len(result.names):
        raise DataError(f"{message} {remedy}")
    findings = [Finding("no_spread", message, remedy)] if flat else []
    return replace(result, findings=(*result.findings, *findings))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MeanInterval(Means):
    """A mean for each of the `names`. Of several, `tidy()` has the estimates and limits."""

    sigma: float | None

    @property
    def _std_errors(self) -> list[float]:
        if self.sigma is None:
            return super()._std_errors
        return [self.sigma / math.sqrt(n) for n in self.counts]

    @property
    def _estimates(self) -> list[tuple[float, float, float]]:
        rows = []
        for mean, error, n in zip(self.means, self._std_errors, self.counts, strict=True):
            reach = error * self._question.critical(math.inf if self.sigma else n - 1)
            limits = self._question.limits(mean - reach, mean + reach)
            rows.append((mean, *(limits if error > 0 else (math.nan, math.nan))))
        return rows

    def _only(self) -> tuple[float, float, float]:
        if len(self.names) > 1:
            raise OptionError(f"There are {len(self.names)} means. Find them all in tidy().")
        return self._estimates[0]

    @property
    def estimate(self) -> float:
        return self._only()[0]

    @property
    def conf_int(self) -> tuple[float, float]:
        return self._only()[1:]

    def glance(self) -> dict[str, Cell]:
        table, single = self._tidy(), len(self.names) == 1
        figures = ("estimate", "std_error", "df", "conf_low", "conf_high")
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            **{name: table[name][0] if single else None for name in figures},
            "level": self.level,
        }

    def _tidy(self) -> Columns:
        estimate, low, high = zip(*self._estimates, strict=True)
        return {
            "term": self.names,
            "n": self.counts,
            "estimate": estimate,
            "sd": self.sds,
            "std_error": self._std_errors,
            "df": [math.inf if self.sigma else n - 1 for n in self.counts],
            "conf_low": low,
            "conf_high": high,
        }

    def _page(self) -> Page:
        means = sorted(zip((x[0] for x in self._estimates), self.names, strict=True))
        low, high = (f"{number(mean)} for {name}" for mean, name in (means[0], means[-1]))
        lead = f"The means run from {low} to {high}. "
        lead += f"Each has its own {percent(self.level)} interval."
        if len(self.names) == 1:
            interval = self._question.interval(*self.conf_int)
            lead = f"The mean of {self.names[0]} is {number(self.estimate)} ({interval})."
        basis = "the t distribution"
        if self.sigma:
            basis = f"the normal distribution, with a known sd of {number(self.sigma)}"
        note = f"The limits are from {basis}. They bound the mean, and not single values."
        columns = {name: x for name, x in self._tidy().items() if name != "df"}
        parts = (Table("", columns, {"term": "", "estimate": "mean"}), Paragraph(f"{lead} {note}"))
        return Page("Confidence interval of a mean", self._subtitle, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        title, boxes = f"Mean, with {percent(self.level)} interval", self._box_panels()
        panel = interval_panel(title, self.response, self.names, self._estimates)
        caption = BOX_CAPTION if boxes else ""
        return [Chart("Confidence interval of a mean", [*boxes, panel], caption)]
