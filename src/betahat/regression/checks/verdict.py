"""One check, and the rule that turns a test and an effect size into a verdict."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

Verdict: TypeAlias = Literal["problem", "minor", "unclear", "ok"]


@dataclass(frozen=True, kw_only=True)
class Check:
    """`estimate` is the size of the departure, in the measure named by `effect`.

    A departure matters from the size `limit` up.
    """

    name: str
    test: str
    statistic: float = math.nan
    df: int | None = None
    p_value: float = math.nan
    effect: str
    estimate: float
    limit: float
    verdict: Verdict
    message: str
    remedy: str


def judge(p_value: float, size: float, margin: float, limit: float) -> Verdict:
    """A problem is both real and large. An all-clear needs the data to rule out a large one."""
    if p_value < 0.05:
        return "problem" if size >= limit else "minor"
    return "ok" if size + margin < 2 * limit else "unclear"


def excess(statistic: float, df: float, n: float) -> tuple[float, float]:
    """The effect size that a chi-square statistic shows beyond chance, and its 95% margin."""
    shown = max(statistic - df, 0.0)
    most = shown + 1.645 * math.sqrt(2 * df + 4 * shown) + 1.645**2
    return math.sqrt(shown / n), math.sqrt(most / n) - math.sqrt(shown / n)
