"""The commands for the classical tests."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, Output, Reading
from betahat.core.errors import OptionError

Measurement = Annotated[
    str | None,
    Parameter(help="In quotes: `'y ~ group'`, `'y ~ 1'` or `'Pair(after, before) ~ 1'`."),
]
Table = Annotated[
    str | None,
    Parameter(help="A CSV, text, xlsx or Parquet file, or one such as example:penguins."),
]
Figures = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Correct = Annotated[bool, Parameter(negative="--no-correct", help="Correct for continuity.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Asking:
    """What a test asks.

    Args:
        alternative: two-sided, less or greater. A difference is the first group minus the second.
        level: The coverage of the intervals.
    """

    alternative: str = "two-sided"
    level: float = 0.95


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Pairing:
    """The null hypothesis, and whether the values come in pairs.

    Args:
        mu: The centre, or the difference, under the null hypothesis.
        paired: The two samples are measurements of the same subjects.
        id: The column that pairs the rows of the two groups.
    """

    mu: float = 0
    paired: bool | None = None
    id: str | None = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Summaries:
    """Summary figures in place of data.

    Args:
        mean: Each group's mean, in place of a formula and data.
        sd: Each group's standard deviation.
        n: Each group's size.
    """

    mean: Figures = None
    sd: Figures = None
    n: Figures = None

    def options(self) -> dict[str, Any]:
        return {name: figures(f"--{name}", words) for name, words in asdict(self).items()}


ASKING, PAIRING, SUMMARIES = Asking(), Pairing(), Summaries()


def figures(what: str, words: list[str] | None) -> list[float] | None:
    """Numbers with spaces or commas between them."""
    if words is None:
        return None
    texts = ",".join(words).split(",")
    try:
        if not any(text.startswith("0") and text.isdecimal() and len(text) == 3 for text in texts):
            return [float(text) for text in texts]
    except ValueError:
        pass
    raise OptionError(
        f"Write {what} as numbers with commas between them and none inside, as in 15,2500, and "
        f"not '{' '.join(words)}'."
    )


def _test(
    method: Callable[..., Any],
    first: Any,
    data: str | None,
    output: Output,
    reading: Reading,
    /,
    **options: Any,
) -> None:
    source = None if data is None else reading.open(data)
    output.deliver(source.origin.files if source else (), lambda: method(first, source, **options))


def _test_counts(
    method: Callable[..., Any], x: str, n: str, output: Output, reading: Reading, /, **options: Any
) -> None:
    if set(x) <= set("0123456789,.-"):
        events, trials = figures("the events", [x]), figures("the trials", [n])
        output.deliver((), lambda: method(events, trials, **options))
    else:
        _test(method, x, n, output, reading, **options)


def t_test(
    formula: Measurement = None,
    data: Table = None,
    /,
    *,
    equal_var: bool = False,
    pairing: Pairing = PAIRING,
    asking: Asking = ASKING,
    summaries: Summaries = SUMMARIES,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Test a mean, or the difference between two.

        betahat t-test "body_mass_g ~ sex" example:penguins

    Args:
        equal_var: Pool the two variances, in place of Welch's test.
    """
    options = asdict(pairing) | asdict(asking) | summaries.options()
    _test(bh.t_test, formula, data, output, reading, equal_var=equal_var, **options)


def mean_ci(
    formula: Annotated[str | None, Parameter(help="A column, or `'y ~ group'`.")] = None,
    data: Table = None,
    /,
    *,
    sigma: float | None = None,
    asking: Asking = ASKING,
    summaries: Summaries = SUMMARIES,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Estimate a mean, or that of each group, with its confidence interval.

        betahat mean-ci "body_mass_g ~ species" example:penguins

    Args:
        sigma: The population's standard deviation, if it is known.
    """
    options = asdict(asking) | summaries.options()
    _test(bh.mean_ci, formula, data, output, reading, sigma=sigma, **options)


def prop_test(
    x: str,
    n: str,
    /,
    *,
    p: Figures = None,
    correct: Correct = True,
    interval: str = "wald",
    positive: str | None = None,
    asking: Asking = ASKING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Test one proportion, or whether several are equal.

        betahat prop-test "V2 ~ Class" example:house_votes

    Args:
        x: A formula, `'outcome ~ group'`; or each group's events, as in 8502,8279.
        n: The data file; or each group's trials, as in 44700,45489.
        p: Each group's proportion under the null hypothesis.
        interval: For a difference: wald, or newcombe, which is better for small counts.
        positive: The outcome that is the event. By default the later of two.
    """
    options = {"p": figures("--p", p), "correct": correct, "interval": interval}
    _test_counts(
        bh.prop_test, x, n, output, reading, positive=positive, **options, **asdict(asking)
    )


def binom_test(
    x: str,
    n: str,
    /,
    *,
    p: float = 0.5,
    positive: str | None = None,
    asking: Asking = ASKING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Test one proportion exactly.

        betahat binom-test sex example:penguins

    Args:
        x: A column of outcomes; or the number of events.
        n: The data file; or the number of trials.
        p: The proportion under the null hypothesis.
        positive: The outcome that is the event. By default the later of two.
    """
    _test_counts(bh.binom_test, x, n, output, reading, p=p, positive=positive, **asdict(asking))


def mann_whitney(
    formula: Measurement,
    data: Table,
    /,
    *,
    exact: Annotated[bool | None, Parameter(negative="--no-exact")] = None,
    correct: Correct = True,
    shift: Annotated[bool, Parameter(negative="--no-shift")] = True,
    pairing: Pairing = PAIRING,
    asking: Asking = ASKING,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Test by ranks whether one group tends to have larger values. Pairs get the signed-rank test.

        betahat mann-whitney "body_mass_g ~ sex" example:penguins

    Args:
        exact: Use the exact distribution. By default, for under 50 values a group and no ties.
        shift: Estimate the Hodges-Lehmann shift.
    """
    options = {"exact": exact, "correct": correct, "shift": shift, **asdict(pairing)}
    _test(bh.mann_whitney, formula, data, output, reading, **options, **asdict(asking))


COMMANDS: list[Any] = [t_test, mean_ci, prop_test, binom_test, mann_whitney]
