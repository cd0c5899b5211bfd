"""Student's and Welch's tests of one mean, or of the difference between two."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from scipy import special

from betahat.core.charts import Chart
from betahat.core.errors import DataError, OptionError
from betahat.core.numbers import number, p_clause, percent
from betahat.core.options import plain_options, require_finite, require_flag
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Paragraph, Part, Table
from betahat.experiments.classical import standardised
from betahat.experiments.classical.arguments import also_spelt, pairing
from betahat.experiments.classical.means import Means, summarised
from betahat.experiments.classical.measured import sample_fields
from betahat.experiments.classical.pictures import BOX_CAPTION, interval_panel
from betahat.experiments.classical.question import Question, direction
from betahat.experiments.classical.samples import null_value, require_two
from betahat.results.result import given_options

_MORE_GROUPS = "For more, use anova(lm(...)), or ab_test() to compare each with a control."


@also_spelt(
    x="formula",
    y="data",
    var_equal="equal_var",
    pooled="equal_var",
    popmean="mu",
    conf_level="level",
)
@plain_options
def t_test(
    formula: Any = None,
    data: Any = None,
    *,
    mu: float = 0,
    alternative: str = "two-sided",
    equal_var: bool = False,
    paired: bool | None = None,
    id: str | None = None,
    level: float = 0.95,
    mean: Any = None,
    sd: Any = None,
    n: Any = None,
) -> "TTest":
    """Test a mean (Student, 1908), or the difference of two (Welch, 1947), as R's `t.test` does.

    A difference is the first group minus the second. Cohen's d and Hedges' g come with it.

    Args:
        formula: "y ~ group" for two groups, "y ~ 1" for one sample, or "Pair(after, before) ~ 1"
            for two columns of paired values. Or the first sample, as plain values.
        data: A file, a pandas, polars or Dask frame, or a dict of columns. Or the second sample.
        mu: The mean, or the difference, under the null hypothesis.
        alternative: "two-sided", "less" or "greater". The last two give one-sided intervals.
        equal_var: Whether to pool the two variances, in place of Welch's test.
        paired: Whether the two samples are measurements of the same subjects.
        id: The column that pairs the rows of the two groups. It implies `paired`.
        level: The coverage of the intervals.
        mean: With `sd` and `n`, summary figures in place of data: one of each, or two of each.

    >>> import betahat as bh
    >>> test = bh.t_test("body_mass_g ~ sex", bh.datasets.penguins()).glance()
    >>> [round(test[name], 2) for name in ("estimate", "statistic", "df")]
    [-683.41, -8.55, 323.9]
    """
    question = Question.of(alternative, level)
    require_flag("equal_var", equal_var)
    paired = pairing(paired, id)
    data, mu = null_value(formula, data, mu)
    null = require_finite("mu", mu)
    with working("Summarising the rows"):
        samples, fields, figures = summarised(formula, data, (mean, sd, n), paired=paired, id=id)
    require_two(samples, "t_test", _MORE_GROUPS)
    if equal_var and samples.layout != "groups":
        raise OptionError("The option equal_var is for two independent groups. Remove it.")
    options = {"mu": mu, "alternative": question.alternative, "equal_var": equal_var}
    options |= {"paired": paired or None, "id": id, "level": level}
    fields |= sample_fields(samples, question, "t_test", figures | given_options(t_test, options))
    if equal_var:
        fields["findings"] += tuple(_unequal_spreads(fields["counts"], fields["sds"]))
    return _testable(TTest(mu=null, equal_var=equal_var, **fields))


def _testable(test: "TTest") -> "TTest":
    fewest = min(test.counts)
    if (test.n < 3) if test.equal_var else (fewest < 2):
        name = test._series[-1 if test.layout == "paired" else test.counts.index(fewest)]
        raise DataError(
            f"A t-test needs at least two values to measure their spread, but {name} has only one. "
            "Add data, or test the other group against that value with the option mu."
        )
    if test.std_error * math.sqrt(fewest) <= 2e-15 * max(map(abs, test.means)):
        name = "each group" if test.layout == "groups" else test._term
        raise DataError(
            f"The values of {name} are constant (the estimate is {number(test.estimate)}), so "
            "there is no spread to test against. Choose a measurement that varies."
        )
    return test


def _unequal_spreads(counts: Sequence[int], sds: Sequence[float]) -> Iterator[Finding]:
    if min(counts) > 1 and max(sds) > 0:
        ratio = _pooled_sd(counts, sds) * math.sqrt(1 / counts[0] + 1 / counts[1])
        ratio /= math.hypot(*(sd / math.sqrt(n) for n, sd in zip(counts, sds, strict=True)))
        if not 0.8 < ratio < 1.25:
            yield Finding(
                "unequal_variances",
                f"The groups differ in size and in spread (sd {number(sds[0])} and "
                f"{number(sds[1])}), so the pooled standard error is {percent(ratio)} of Welch's.",
                "Remove the option equal_var to get Welch's test, which allows for that.",
            )


def _squares(counts: Sequence[int], sds: Sequence[float]) -> list[float]:
    return [(n - 1) * sd * sd if n > 1 else 0.0 for n, sd in zip(counts, sds, strict=True)]


def _pooled_sd(counts: Sequence[int], sds: Sequence[float]) -> float:
    return math.sqrt(sum(_squares(counts, sds)) / (sum(counts) - 2))


def _satterthwaite(variances: Sequence[float], counts: Sequence[int]) -> float:
    """The degrees of freedom of a sum of variances."""
    total = sum(variances)
    return 1 / sum((v / total) ** 2 / (n - 1) for v, n in zip(variances, counts, strict=True))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TTest(Means):
    """`estimate` is the mean, or the first of the `names` minus the second."""

    mu: float
    equal_var: bool

    @property
    def _welch(self) -> bool:
        return self.layout == "groups" and not self.equal_var

    @property
    def _sd(self) -> float:
        """The unit of the effect sizes."""
        return _pooled_sd(self.counts, self.sds) if self.layout == "groups" else self.sds[-1]

    @property
    def estimate(self) -> float:
        return self.means[0] - self.means[1] if self.layout == "groups" else self.means[-1]

    @property
    def std_error(self) -> float:
        if self.equal_var:
            return self._sd * math.sqrt(1 / self.counts[0] + 1 / self.counts[1])
        return math.hypot(*self._std_errors) if self._welch else self._std_errors[-1]

    @property
    def statistic(self) -> float:
        return (self.estimate - self.mu) / self.std_error

    @property
    def _sd_df(self) -> int:
        return self.n - (2 if self.layout == "groups" else 1)

    @property
    def df(self) -> float:
        if self._welch:
            return _satterthwaite([error**2 for error in self._std_errors], self.counts)
        return self._sd_df

    @property
    def p_value(self) -> float:
        return self._question.p_value(*special.stdtr(self.df, [self.statistic, -self.statistic]))

    @property
    def conf_int(self) -> tuple[float, float]:
        reach = self._question.critical(self.df) * self.std_error
        return self._question.limits(self.estimate - reach, self.estimate + reach)

    @property
    def cohens_d(self) -> float:
        """The estimate less `mu`, over the pooled sd, or that of the sample or the differences."""
        return (self.estimate - self.mu) / self._sd

    @property
    def hedges_g(self) -> float:
        """Cohen's d without its bias in small samples."""
        return self.cohens_d * standardised.hedges_factor(self._sd_df)

    @cached_property
    def _estimates(self) -> list[tuple[float, ...]]:
        """The estimate, d and g, each with its limits."""
        t, question = self.statistic, self._question
        if self._welch:
            df = _satterthwaite(_squares(self.counts, self.sds), self.counts)
            ends = standardised.recovered_limits(t, question.critical(self.df), df, question.tail)
        else:
            ends = standardised.exact_limits(t, self.df, question.tail)
        d = (self.cohens_d, *question.limits(*(x * self.std_error / self._sd for x in ends)))
        factor = standardised.hedges_factor(self._sd_df)
        return [(self.estimate, *self.conf_int), d, tuple(x * factor for x in d)]

    def glance(self) -> dict[str, Cell]:
        low, high = self.conf_int
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "term": self._term,
            "estimate": self.estimate,
            "std_error": self.std_error,
            "statistic": self.statistic,
            "df": self.df,
            "p_value": self.p_value,
            "conf_low": low,
            "conf_high": high,
            "mean_1": self.means[0],
            "mean_2": None if self.layout == "one" else self.means[1],
            "cohens_d": self.cohens_d,
            "hedges_g": self.hedges_g if self._sd_df > 1 else None,
            "method": self._title,
            "alternative": self.alternative,
        }

    def _tidy(self) -> Columns:
        estimate, low, high = zip(*self._estimates, strict=True)
        test = {
            x: [getattr(self, x), None, None] for x in ("std_error", "statistic", "df", "p_value")
        }
        terms = [self._term, "cohens_d", "hedges_g"]
        return {"term": terms, "estimate": estimate, **test, "conf_low": low, "conf_high": high}

    @property
    def _title(self) -> str:
        two = "Welch two-sample t-test" if self._welch else "Pooled two-sample t-test"
        return {"one": "One-sample t-test", "paired": "Paired t-test", "groups": two}[self.layout]

    def _direction(self) -> str:
        interval = self._question.interval(*self.conf_int)
        if self.layout == "one":
            return f"The mean of {self._term} is {number(self.estimate)} ({interval})."
        subject = f"The mean of {self.response}" if self.response else "The mean"
        return direction(subject, self.estimate, self.names, interval)

    def _page(self) -> Page:
        question = self._question
        subject = "the true mean" if self.layout == "one" else "the true difference"
        estimate, low, high = zip(*self._estimates, strict=True)
        terms = ["Mean" if self.layout == "one" else self._term, "Cohen's d", "Hedges' g"]
        columns: Columns = {"": terms, "estimate": estimate, "conf_low": low, "conf_high": high}
        test = f"{number(self.statistic)} on {number(self.df)} df, {p_clause(self.p_value)}"
        claim = question.hypothesis(subject, self.mu)
        parts: list[Part] = [
            Table("", {"": self._series, "n": self.counts, "mean": self.means, "sd": self.sds}),
            Table(f"Estimates with {percent(self.level)} intervals", columns),
            Facts("", [("t", test), ("Alternative hypothesis", claim)]),
            Paragraph(self._direction()),
        ]
        lead = f"{self._direction()} {question.verdict(claim, self.p_value)}"
        return Page(self._title, self._subtitle, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        title = "Mean" if self.layout == "one" else "Difference of means"
        panel = interval_panel(
            f"{title}, with {percent(self.level)} interval",
            self.response,
            [self._term],
            [(self.estimate, *self.conf_int)],
            self.mu,
        )
        boxes, caption = self._box_panels(), "The dashed line is the null hypothesis."
        return [
            Chart(self._title, [*boxes, panel], f"{BOX_CAPTION} {caption}" if boxes else caption)
        ]
