"""The exact test of one proportion."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from betahat.core.charts import Chart
from betahat.core.errors import OptionError
from betahat.core.numbers import number, p_clause, percent
from betahat.core.options import plain_options, require_finite
from betahat.core.values import Cell, Columns, Facts, Page, Paragraph, Table
from betahat.data.columns import Level
from betahat.experiments.classical.arguments import also_spelt
from betahat.experiments.classical.counts import Counted, counts_of
from betahat.experiments.classical.pictures import interval_panel
from betahat.experiments.classical.question import Question
from betahat.numeric.proportions import at_least, at_most, exact_limits, no_likelier
from betahat.results.result import given_options


@plain_options
@also_spelt(formula="x", k="x", successes="x", data="n", trials="n", conf_level="level")
def binom_test(
    x: Any = None,
    n: Any = None,
    p: float = 0.5,
    *,
    alternative: str = "two-sided",
    level: float = 0.95,
    positive: Level | None = None,
) -> "BinomialTest":
    """Test a proportion exactly, as R's `binom.test` does.

    The two-sided p-value is the chance of all the counts that are no likelier than the one seen.
    The interval is that of Clopper and Pearson (1934).

    Args:
        x: The number of events; or the events and the non-events; or an outcome's column.
        n: The number of trials. After a column, the data.
        p: The proportion under the null hypothesis.
        alternative: "two-sided", "less" or "greater". The last two give one-sided intervals.
        level: The coverage of the interval.
        positive: The outcome that is the event. By default the later of two.

    >>> import betahat as bh
    >>> test = bh.binom_test(682, 925, 0.75)
    >>> round(test.p_value, 4), [round(limit, 4) for limit in test.conf_int]
    (0.3825, [0.7077, 0.7654])
    """
    question = Question.of(alternative, level)
    if not 0 <= (null := require_finite("p", p)) <= 1:
        raise OptionError(f"The option p must be a number from 0 to 1, but it is {p!r}.")
    if n is None and isinstance(x, list | tuple) and all(isinstance(v, Real) for v in x):
        x = [x]
    counts = counts_of(x, n, positive)
    if len(counts.names) > 1:
        raise OptionError(
            f"binom_test() tests one proportion, but there are {len(counts.names)} groups. To "
            "compare them, use prop_test(), or chisq_test() for Fisher's exact test."
        )
    options = {"alternative": question.alternative, "level": level, "positive": positive}
    given = {"p": None if null == 0.5 else null, **given_options(binom_test, options)}
    return BinomialTest(null=null, **counts.fields(question, "binom_test", given))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BinomialTest(Counted):
    """`null` is the supposed proportion, and the `statistic` is the number of events."""

    null: float

    @property
    def statistic(self) -> int:
        return self.events[0]

    @property
    def estimate(self) -> float:
        return self.proportions[0]

    @property
    def p_value(self) -> float:
        chance = {"two-sided": no_likelier, "less": at_most, "greater": at_least}[self.alternative]
        return chance(self.statistic, self.n, self.null)

    @property
    def conf_int(self) -> tuple[float, float]:
        low, high = exact_limits(self.statistic, self.n, 1 - 2 * self._question.tail)
        return self._question.limits(float(low), float(high), 0.0, 1.0)

    def _figures(self) -> dict[str, Cell]:
        low, high = self.conf_int
        test = {"estimate": self.estimate, "statistic": self.statistic, "p_value": self.p_value}
        return {**test, "conf_low": low, "conf_high": high}

    def glance(self) -> dict[str, Cell]:
        rest = {"event": self.event or None, "alternative": self.alternative}
        return {"n": self.n, "n_dropped": self.n_dropped, **self._figures(), **rest}

    def _tidy(self) -> Columns:
        return {"term": self.names, **{name: [x] for name, x in self._figures().items()}}

    def _page(self) -> Page:
        question, p, (low, high) = self._question, self.p_value, self.conf_int
        claim = question.hypothesis("the true proportion", self.null)
        found = f"The {self._share} is {number(self.estimate)} ({question.interval(low, high)})."
        columns: Columns = {
            "events": self.events,
            "n": self.trials,
            "proportion": self.proportions,
            "conf_low": [low],
            "conf_high": [high],
        }
        facts = Facts("", [("Exact test", p_clause(p)), ("Alternative hypothesis", claim)])
        parts = (Table("", columns), facts, Paragraph(found))
        lead = f"{found} {question.verdict(claim, p)}"
        return Page("Exact binomial test", self._subtitle, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        title = f"Proportion, with exact {percent(self.level)} interval"
        names, row = [f"{self.statistic:,} of {self.n:,}"], (self.estimate, *self.conf_int)
        panel = interval_panel(title, self.event, names, [row], self.null)
        return [Chart("Exact binomial test", [panel], "The dashed line is the null hypothesis.")]
