"""Which way a test looks and how sure its intervals are, and the words for its answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from betahat.core.errors import OptionError
from betahat.core.numbers import number, p_clause, percent
from betahat.core.options import require_choice, require_fraction
from betahat.numeric import tails

ALTERNATIVES = ("two-sided", "less", "greater")
_SPELLINGS = {"smaller": "less", "larger": "greater"}


def spelt(alternative: str) -> str:
    """An alternative as we write it, from R's "two.sided" or statsmodels' "larger"."""
    if not isinstance(alternative, str):
        return alternative
    return _SPELLINGS.get(alternative, alternative.replace(".", "-").replace("_", "-"))


@dataclass(frozen=True)
class Question:
    """A one-sided alternative has one-sided intervals."""

    alternative: str = "two-sided"
    level: float = 0.95

    @classmethod
    def of(cls, alternative: str, level: float) -> "Question":
        require_choice("alternative", spelt(alternative), ALTERNATIVES)
        require_fraction("level", level)
        if level <= 0.5:
            raise OptionError(
                f"The option level is the coverage of the intervals, such as 0.95, and must be "
                f"above 0.5, but it is {level!r}."
            )
        return cls(spelt(alternative), float(level))

    @property
    def sides(self) -> int:
        return 2 if self.alternative == "two-sided" else 1

    @property
    def tail(self) -> float:
        """The chance that the truth lies beyond one finite limit."""
        return (1 - self.level) / self.sides

    def critical(self, df: float = math.inf) -> float:
        return tails.critical(1 - 2 * self.tail, df)

    def p_value(self, below: float, above: float) -> float:
        """From the chances of a statistic at most, and at least, as large as the one seen."""
        if self.sides == 2:
            return min(1.0, 2 * float(min(below, above)))
        return float(below if self.alternative == "less" else above)

    def limits(
        self, low: float, high: float, least: float = -math.inf, most: float = math.inf
    ) -> tuple[float, float]:
        """An interval within the range of its quantity, open on the side that is not in doubt."""
        return (
            least if self.alternative == "less" else max(float(low), least),
            most if self.alternative == "greater" else min(float(high), most),
        )

    def hypothesis(self, subject: str, null: float) -> str:
        """The alternative in words. `subject` is like "the mean of y"."""
        return {
            "two-sided": "{} is not {}",
            "less": "{} is less than {}",
            "greater": "{} is greater than {}",
        }[self.alternative].format(subject, number(null, 7))

    def interval(self, low: float, high: float) -> str:
        """An interval in words, with enough digits to tell its ends apart."""
        digits = next((d for d in range(4, 15) if number(low, d - 1) != number(high, d - 1)), 4)
        return f"{percent(self.level)} interval {number(low, digits)} to {number(high, digits)}"

    def verdict(self, claim: str, p: float) -> str:
        """A sentence on the evidence, judged at the level of the intervals."""
        return (
            "The data shows that {} ({})."
            if p < 1 - self.level
            else "The data does not show that {} ({}), nor does it prove the contrary."
        ).format(claim, p_clause(p))


def direction(subject: str, difference: float, names: Sequence[str], interval: str) -> str:
    """A difference in a sentence that cannot be read the wrong way round."""
    if difference < 0:
        sentence = "{0} is {1} lower for {2} than for {3} ({2} minus {3}: {4})."
    elif difference > 0:
        sentence = "{0} is {1} higher for {2} than for {3} ({2} minus {3}: {4})."
    else:
        sentence = "{0} is the same for {2} as for {3} ({2} minus {3}: {4})."
    return sentence.format(subject, number(abs(difference)), *names, interval)
