"""The chi-square test of one proportion, or of the equality of several."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from betahat.core.arrays import Floats
from betahat.core.charts import Chart
from betahat.core.errors import OptionError
from betahat.core.numbers import number, p_clause, percent
from betahat.core.options import plain_options, require_choice, require_flag, require_fraction
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Paragraph, Part, Table
from betahat.data.columns import Level
from betahat.experiments.classical.arguments import also_spelt
from betahat.experiments.classical.counts import Counted, Counts, counts_of
from betahat.experiments.classical.pictures import interval_panel
from betahat.experiments.classical.plain import labelled
from betahat.experiments.classical.question import Question, direction
from betahat.experiments.classical.ratios import odds_ratio, risk_ratio
from betahat.numeric import tails
from betahat.numeric.proportions import newcombe_limits, wilson_limits
from betahat.results.result import given_options

_FEW = 5


@also_spelt(
    formula="x", count="x", successes="x", data="n", nobs="n", trials="n", conf_level="level"
)
@plain_options
def prop_test(
    x: Any = None,
    n: Any = None,
    p: Any = None,
    *,
    alternative: str = "two-sided",
    correct: bool = True,
    level: float = 0.95,
    interval: str = "wald",
    positive: Level | None = None,
) -> "ProportionTest":
    """Test one proportion, or whether several are equal (Pearson, 1900), as R's `prop.test` does.

    Two groups get their difference, risk ratio and odds ratio: the first against the second.

    Args:
        x: The events in each group. Or a formula: "outcome ~ group", "outcome ~ 1", or
            "cbind(events, non_events) ~ group".
        n: The trials in each group. After a formula, the data.
        p: The proportion of each group under the null hypothesis. By default one group is
            tested against 0.5, and several against one another.
        alternative: "two-sided", "less" or "greater". The last two give one-sided intervals.
        correct: Whether to apply Yates's continuity correction to one or two groups.
        level: The coverage of the intervals.
        interval: For a difference, R's "wald", or "newcombe", which is better for small counts.
            Newcombe's is always used where Wald's standard error is zero.
        positive: The outcome that is the event. By default the later of two.

    >>> import betahat as bh
    >>> test = bh.prop_test([8502, 8279], [44700, 45489], correct=False).glance()
    >>> round(test["estimate"], 4), round(test["p_value"], 7), round(test["risk_ratio"], 3)
    (0.0082, 0.0015542, 1.045)
    """
    question = Question.of(alternative, level)
    require_flag("correct", correct)
    require_choice("interval", interval, ("wald", "newcombe"))
    counts = counts_of(x, n, positive)
    null = _null(counts, p)
    if question.sides == 1 and len(counts.names) > (1 if null else 2):
        raise OptionError(
            f"A test of {len(counts.names)} groups at once has no direction, so it cannot have the "
            f"alternative '{alternative}'. Remove the option, or test one comparison."
        )
    options = {"alternative": question.alternative, "correct": correct, "level": level}
    given = given_options(prop_test, options | {"interval": interval, "positive": positive})
    stated = None if p is None else null[0] if len(null) == 1 else list(null)
    fields = counts.fields(question, "prop_test", {"p": stated, **given})
    test = ProportionTest(null=null, corrected=correct, interval=interval, **fields)
    return replace(test, findings=(*test.findings, *_few_cases(test)))


def _null(counts: Counts, p: Any) -> tuple[float, ...]:
    """Each group's proportion under the null hypothesis, or none if that only makes them equal."""
    if p is None:
        return (0.5,) if len(counts.names) == 1 else ()
    shares = labelled(groups=dict.fromkeys(counts.names), p=p)[1][1]
    for share in shares:
        require_fraction("p", share)
    return tuple(map(float, shares))


def _few_cases(test: "ProportionTest") -> Iterator[Finding]:
    if (least := test._expected.min()) < _FEW:
        yield Finding(
            "small_expected_counts",
            f"An expected count is under {_FEW} (the least is {number(least, 3)}), so the "
            "chi-square p-value may be wrong.",
            "Use binom_test(), which is exact."
            if test.null
            else "Use chisq_test(), which adds an exact p-value where counts are small.",
        )
    if not test._compares_two or test.interval != "wald":
        return
    if not test._wald_error:
        yield Finding(
            "interval_replaced",
            "The outcome never varies within a group, so the usual interval of the difference "
            "would show no uncertainty. Newcombe's is given in its place.",
            "Report it as Newcombe's score interval.",
            "note",
        )
    elif test._observed.min() < _FEW:
        better = test._question.interval(*replace(test, interval="newcombe").conf_int)
        yield Finding(
            "rough_interval",
            f"A group has under {_FEW} events or non-events, so the usual interval of the "
            "difference may miss too often.",
            f"Use interval='newcombe': {better}.",
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ProportionTest(Counted):
    """`null` has each group's supposed proportion, or is empty if they are compared.

    `estimate` is the one proportion or the first minus the second, and otherwise missing.
    """

    null: tuple[float, ...]
    corrected: bool
    interval: str

    @property
    def _compares_two(self) -> bool:
        return len(self.names) == 2 and not self.null

    @cached_property
    def _observed(self) -> Floats:
        return np.array([self.events, np.subtract(self.trials, self.events)], float)

    @cached_property
    def _expected(self) -> Floats:
        if self.null:
            return np.asarray(np.array([self.null, np.subtract(1, self.null)]) * self.trials)
        return np.asarray(np.outer(self._observed.sum(axis=1), self.trials) / self.n)

    @cached_property
    def _yates(self) -> Floats:
        """Each group's correction, which never passes the count that is expected."""
        most = 0.5 if self.corrected and len(self.names) <= 2 else 0
        return np.asarray(np.minimum(np.abs(self._observed[0] - self._expected[0]), most))

    @cached_property
    def statistic(self) -> float:
        gaps = np.abs(self._observed[0] - self._expected[0]) - self._yates
        return float((gaps**2 / np.where(self._expected > 0, self._expected, 1)).sum())

    @property
    def df(self) -> int:
        return len(self.names) - (not self.null)

    @property
    def p_value(self) -> float:
        if self._question.sides == 2:
            return tails.chi_square(self.statistic, self.df)
        if not self._expected.all():
            return 1.0
        z = math.copysign(math.sqrt(self.statistic), self._observed[0, 0] - self._expected[0, 0])
        return self._question.p_value(*special.ndtr([z, -z]))

    @property
    def estimate(self) -> float:
        first, *others = self.proportions
        return first - others[0] if self._compares_two else math.nan if others else first

    @property
    def _wald_error(self) -> float:
        return math.sqrt((self._observed.prod(axis=0) / self._observed.sum(axis=0) ** 3).sum())

    @property
    def conf_int(self) -> tuple[float, float]:
        question, shares = self._question, np.array(self.proportions)
        z, trials = question.critical(), self._observed.sum(axis=0)
        if len(self.names) == 1:
            low, high = wilson_limits(shares, trials, z, self._yates[0])
            return question.limits(low[0], high[0], 0.0, 1.0)
        if not self._compares_two:
            return math.nan, math.nan
        if self.interval == "newcombe" or not self._wald_error:
            return question.limits(
                *newcombe_limits(shares, trials, z, self.corrected / 2), -1.0, 1.0
            )
        reach = z * self._wald_error + (self._yates / trials).sum()
        return question.limits(self.estimate - reach, self.estimate + reach, -1.0, 1.0)

    @cached_property
    def _groups(self) -> list[tuple[float, ...]]:
        """Each proportion with its limits."""
        if len(self.names) == 1:
            return [(self.estimate, *self.conf_int)]
        shares, z = np.array(self.proportions), tails.critical(self.level)
        low, high = wilson_limits(shares, self._observed.sum(axis=0), z)
        return list(zip(self.proportions, low.tolist(), high.tolist(), strict=True))

    @cached_property
    def _contrasts(self) -> dict[str, tuple[float, ...]]:
        if not self._compares_two:
            return {}
        rows: dict[str, tuple[float, ...]] = {"risk_difference": (self.estimate, *self.conf_int)}
        for ratio in (risk_ratio, odds_ratio):
            estimate, low, high = ratio(self.events, self.trials, self._question.critical())
            rows[ratio.__name__] = (estimate, *self._question.limits(low, high, 0.0))
        return rows

    def glance(self) -> dict[str, Cell]:
        low, high = self.conf_int
        figures = {"estimate": self.estimate, "conf_low": low, "conf_high": high}
        figures |= {x: self._contrasts.get(x, [math.nan])[0] for x in ("risk_ratio", "odds_ratio")}
        return {
            "n": self.n,
            "n_dropped": self.n_dropped,
            "statistic": self.statistic,
            "df": self.df,
            "p_value": self.p_value,
            **{name: None if math.isnan(x) else x for name, x in figures.items()},
            "event": self.event or None,
            "alternative": self.alternative,
        }

    def _tidy(self) -> Columns:
        estimate, low, high = zip(*self._groups, *self._contrasts.values(), strict=True)
        blanks = [None] * len(self._contrasts)
        return {
            "term": [*self.names, *self._contrasts],
            "events": [*self.events, *blanks],
            "n": [*self.trials, *blanks],
            "estimate": estimate,
            "conf_low": low,
            "conf_high": high,
        }

    def _conclusion(self) -> tuple[str, str, str]:
        """The alternative, the estimate in a sentence, and the verdict."""
        question, p = self._question, self.p_value
        if math.isnan(self.estimate):
            claim = f"the true proportions are not all {'as supposed' if self.null else 'equal'}"
            return claim, "", question.verdict(claim, p)
        interval = question.interval(*self.conf_int)
        if self.null:
            claim = question.hypothesis("the true proportion", self.null[0])
            found = f"The {self._share} is {number(self.estimate)} ({interval})."
        else:
            claim = question.hypothesis("the true difference", 0)
            found = direction(f"The {self._share}", self.estimate, self.names, interval)
        return claim, found, question.verdict(claim, p)

    def _page(self) -> Page:
        tidy, count = self._tidy(), len(self.names)
        groups = {name: values[:count] for name, values in tidy.items()}
        groups |= {"supposed": self.null} if count > 1 and self.null else {}
        title = f"Proportions with {percent(self.level)} intervals"
        parts: list[Part] = [Table(title, groups, {"term": "", "estimate": "proportion"})]
        if self._contrasts:
            rows = {name: tidy[name][count:] for name in ("estimate", "conf_low", "conf_high")}
            terms = ["Difference", "Risk ratio", "Odds ratio"]
            parts.append(Table(" against ".join(self.names), {"": terms, **rows}))
        claim, found, verdict = self._conclusion()
        test = f"{number(self.statistic)} on {self.df} df, {p_clause(self.p_value)}"
        name = "Chi-square (Yates)" if self._yates.any() else "Chi-square"
        parts.append(Facts("", [(name, test), ("Alternative hypothesis", claim)]))
        parts += [Paragraph(found)] if found else []
        lead = f"{found} {verdict}".strip()
        return Page("Test of proportions", self._subtitle, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        level, null = percent(self.level), self.null[0] if len(set(self.null)) == 1 else None
        title = f"Proportions, with {level} intervals"
        panels = [interval_panel(title, self.event, self.names, self._groups, null)]
        if self._compares_two:
            title, term = f"Difference, with {level} interval", " minus ".join(self.names)
            panels.append(interval_panel(title, "", [term], [(self.estimate, *self.conf_int)], 0))
        ruled = self._compares_two or null is not None
        caption = "The dashed line is the null hypothesis." if ruled else ""
        return [Chart("Test of proportions", panels, caption)]
