"""The Mann-Whitney test of two groups, and Wilcoxon's signed-rank test of pairs or one sample."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError, OptionError
from betahat.core.numbers import number, percent
from betahat.core.options import plain_options, require_finite, require_flag
from betahat.core.progress import working
from betahat.core.threads import crunching
from betahat.core.values import Finding
from betahat.experiments.classical import ranks
from betahat.experiments.classical.arguments import also_spelt, pairing
from betahat.experiments.classical.measured import sample_fields
from betahat.experiments.classical.pairwise import averages_at, differences_at
from betahat.experiments.classical.question import Question
from betahat.experiments.classical.rank_test import RankTest
from betahat.experiments.classical.samples import null_value, require_two, samples_of
from betahat.numeric.proportions import wilson_limits
from betahat.results.result import given_options

_EXACT_BELOW = 50
_MOST_EXACT_STEPS = 30_000_000
_MOST_EXACT_SIGNS = 1_000
_FEW = 10
_MORE_GROUPS = "Keep the rows of two of them, or use ab_test() to compare each with a control."


@plain_options
@also_spelt(x="formula", y="data", use_continuity="correct", conf_level="level", conf_int="shift")
def mann_whitney(
    formula: Any = None,
    data: Any = None,
    *,
    mu: float = 0,
    alternative: str = "two-sided",
    paired: bool | None = None,
    id: str | None = None,
    exact: bool | None = None,
    correct: bool = True,
    level: float = 0.95,
    shift: bool = True,
) -> RankTest:
    """Test whether one group tends to have larger values, as R's `wilcox.test` does.

    Two groups get the test of Mann and Whitney (1947), and pairs or one sample the signed-rank
    test of Wilcoxon (1945). The estimate is the shift of Hodges and Lehmann (1963), the first group
    minus the second. The probability of superiority comes with it.

    Args:
        formula: "y ~ group" for two groups, "y ~ 1" for one sample, or "Pair(after, before) ~ 1"
            for two columns of paired values. Or the first sample, as plain values.
        data: A file, a pandas, polars or Dask frame, or a dict of columns. Or the second sample.
        mu: The shift, or the centre of one sample, under the null hypothesis.
        alternative: "two-sided", "less" or "greater". The last two give one-sided intervals.
        paired: Whether the two samples are measurements of the same subjects.
        id: The column that pairs the rows of the two groups. It implies `paired`.
        exact: Whether to use the exact distribution, which needs values without ties. By default
            it is used where each sample has under 50 values.
        correct: Whether to apply a continuity correction to the normal approximation.
        level: The coverage of the intervals.
        shift: Whether to estimate the shift, which takes most of the time on large samples.

    >>> import betahat as bh
    >>> test = bh.mann_whitney("body_mass_g ~ sex", bh.datasets.penguins())
    >>> test.statistic, test.estimate, round(test.superiority, 3)
    (6874.5, -650.0, 0.248)
    """
    question = Question.of(alternative, level)
    paired = pairing(paired, id)
    flags = {"correct": correct, "shift": shift}
    for option, value in (flags if exact is None else flags | {"exact": exact}).items():
        require_flag(option, value)
    data, mu = null_value(formula, data, mu)
    centre = require_finite("mu", mu)
    with working("Ranking the values"):
        samples = samples_of(formula, data, paired=paired, id=id, ranked=True)
        require_two(samples, "mann_whitney", _MORE_GROUPS)
        series = samples.whole(range(len(samples.names) + (samples.layout == "paired")))
        with crunching(sum(map(len, series))):
            for values in series:
                values.sort()
            two = samples.layout == "groups"
            ranked = _rank_sum(*series[:2], mu=centre) if two else _signed(series[-1], centre)
            null = _null(ranked, exact, correct)
            estimate, coverage = _shift(ranked, null, question) if shift else ((math.nan,) * 3, 1.0)
    options = {"mu": mu, "alternative": question.alternative, "id": id, "exact": exact}
    given = given_options(
        mann_whitney, options | {"paired": paired or None} | flags | {"level": level}
    )
    below, above = (null.at_most(x) for x in (ranked.statistic, ranked.most - ranked.statistic))
    test = RankTest(
        mu=centre,
        statistic=ranked.statistic,
        p_value=question.p_value(below, above),
        exact=null.cumulative is not None,
        corrected=correct,
        shift=estimate,
        chance=_superiority(ranked, question),
        counts=tuple(map(len, series)),
        medians=tuple(float(x[(x.size - 1) // 2] + x[x.size // 2]) / 2 for x in series),
        findings=samples.findings,
        **sample_fields(samples, question, "mann_whitney", given),
    )
    return replace(test, findings=(*test.findings, *_findings(test, ranked, exact, coverage)))


@dataclass(frozen=True)
class _Ranked:
    """What the ranks show, for either test.

    The statistic counts which of `most` differences or averages are above the null value, and
    `ordered` gives those by rank. `shifted_sd` is its sd at a shift that makes no new ties.
    `share` is the probability of superiority, and `variance` is that of its estimate.
    """

    statistic: float
    most: int
    sizes: tuple[int, ...]
    sd: float
    shifted_sd: float
    tied: bool
    zeros: int
    share: float
    variance: float
    ordered: Callable[[Sequence[int]], list[float]]


def _rank_sum(x: Floats, y: Floats, *, mu: float) -> _Ranked:
    m, n, moved = x.size, y.size, x - mu if mu else x
    if moved[0] == moved[-1] == y[0] == y[-1]:
        raise DataError(
            f"Every value is {number(y[0])}, so there is nothing to rank. Choose a measurement "
            "that varies."
        )
    found = ranks.contest(moved, y)
    return _Ranked(
        statistic=found.wins,
        most=m * n,
        sizes=(m, n),
        sd=ranks.rank_sum_sd(m, n, found.ties),
        shifted_sd=ranks.rank_sum_sd(m, n, found.own_ties),
        tied=found.ties > 0,
        zeros=0,
        share=found.wins / (m * n),
        variance=found.variance,
        ordered=partial(differences_at, x, y),
    )


def _signed(x: Floats, mu: float) -> _Ranked:
    lower, upper = x[: x.searchsorted(mu)], x[x.searchsorted(mu, "right") :]
    if not (n := lower.size + upper.size):
        raise DataError(
            f"Every value or difference equals {number(mu)}, so there is nothing to rank. Choose "
            "a measurement that varies."
        )
    found, zeros = ranks.contest(upper - mu, mu - lower[::-1]), x.size - n
    share = (upper.size + zeros / 2) / x.size
    return _Ranked(
        statistic=found.wins + upper.size * (upper.size + 1) / 2,
        most=n * (n + 1) // 2,
        sizes=(n,),
        sd=ranks.signed_rank_sd(n, found.ties),
        shifted_sd=ranks.signed_rank_sd(n, found.own_ties),
        tied=found.ties > 0 or zeros > 0,
        zeros=zeros,
        share=share,
        variance=(share * (1 - share) - zeros / x.size / 4) / x.size,
        ordered=partial(averages_at, np.concatenate([lower, upper]) if zeros else x),
    )


def _null(ranked: _Ranked, exact: bool | None, correct: bool) -> ranks.Null:
    sizes = ranked.sizes
    if ranked.tied or not (max(sizes) < _EXACT_BELOW if exact is None else exact):
        return ranks.Null(ranked.most, ranked.sd, correct / 2)
    if len(sizes) == 1 and sizes[0] <= _MOST_EXACT_SIGNS:
        return ranks.Null(ranked.most, ranked.sd, cumulative=ranks.signed_rank_chances(*sizes))
    if len(sizes) == 2 and ranked.most * max(min(sizes), 10) <= _MOST_EXACT_STEPS:
        return ranks.Null(ranked.most, ranked.sd, cumulative=ranks.rank_sum_chances(*sizes))
    raise OptionError(
        f"The exact distribution is too slow to compute for {sum(sizes):,} values. Remove the "
        "option exact to get the normal approximation."
    )


def _shift(
    ranked: _Ranked, null: ranks.Null, question: Question
) -> tuple[tuple[float, ...], float]:
    """The estimate, the range of shifts that are not rejected (Bauer, 1972), and its coverage."""
    null, most = replace(null, sd=ranked.shifted_sd), ranked.most
    skipped = min(max(null.critical(question.tail) - 1, 0), (most - 1) // 2)
    low, *middle, high = ranked.ordered([skipped, (most - 1) // 2, most // 2, most - 1 - skipped])
    missed = null.at_most(skipped)
    return (sum(middle) / 2, *question.limits(low, high)), 1 - question.sides * missed


def _superiority(ranked: _Ranked, question: Question) -> tuple[float, ...]:
    """Wilson's interval for as many trials as would give the share its variance."""
    share, trials = ranked.share, float(min(ranked.sizes) + ranked.zeros)
    # Where the samples do not overlap, the bound of Birnbaum and Klose (1957) stands in.
    trials = share * (1 - share) / ranked.variance if ranked.variance > 0 else trials
    z = question.critical(max(sum(ranked.sizes) - 2, 1) if len(ranked.sizes) == 2 else math.inf)
    low, high = wilson_limits(share, trials, z)
    return share, *question.limits(float(low), float(high), 0.0, 1.0)


def _findings(
    test: RankTest, ranked: _Ranked, exact: bool | None, coverage: float
) -> Iterator[Finding]:
    if ranked.zeros:
        yield Finding(
            "zero_differences",
            f"In {ranked.zeros:,} of the {test.n:,} cases {test._term} is exactly "
            f"{number(test.mu)}. The test and the shift leave those out.",
            "Read the shift as that of the other cases. The probability of superiority has all.",
            "note" if ranked.zeros < 0.1 * test.n else "caution",
        )
    if ranked.tied and (exact or (exact is None and min(ranked.sizes) < _FEW)):
        yield Finding(
            "ties",
            "Some values are tied, so the p-value is a normal approximation and is not exact.",
            "With few values, take a p-value near your threshold as undecided.",
            "note",
        )
    if coverage < test.level - 1e-9:
        yield Finding(
            "too_few_values",
            f"With so few values, even the widest interval of the shift covers only about "
            f"{percent(coverage)} of the time.",
            "Collect more data, or lower the option level.",
        )
    elif test.shift[1] == test.shift[2]:
        yield Finding(
            "coarse_values",
            f"So many values are tied that both limits of the shift are {number(test.estimate)}.",
            "Use the probability of superiority as the size of the effect.",
            "note",
        )
