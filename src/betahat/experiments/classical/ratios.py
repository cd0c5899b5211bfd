"""Score intervals for ratios of two proportions, which stay valid where a count is zero.

Each is the set of ratios that Pearson's statistic does not reject.
"""

import math
from collections.abc import Callable, Sequence

from betahat.experiments.classical.roots import root


def risk_ratio(events: Sequence[float], trials: Sequence[float], z: float) -> tuple[float, ...]:
    """The first proportion over the second, with Koopman's (1984) limits."""
    estimate = _quotient(events[0] * trials[1], events[1] * trials[0])
    return estimate, *_limits(_least_risk_ratio, events, trials, z)


def odds_ratio(events: Sequence[float], trials: Sequence[float], z: float) -> tuple[float, ...]:
    """The first odds over the second, with Cornfield's (1956) limits, uncorrected."""
    estimate = _quotient(events[0] * (trials[1] - events[1]), events[1] * (trials[0] - events[0]))
    return estimate, *_limits(_least_odds_ratio, events, trials, z)


def _quotient(above: float, below: float) -> float:
    return above / below if below else math.inf if above else math.nan


def _limits(
    least: Callable[..., float], events: Sequence[float], trials: Sequence[float], z: float
) -> tuple[float, float]:
    return least(*events, *trials, z), _quotient(1, least(*events[::-1], *trials[::-1], z))


def _least_risk_ratio(x1: float, x2: float, n1: float, n2: float, z: float) -> float:
    if not x1:
        return 0.0

    def excess(log_ratio: float) -> float:
        # The likeliest proportions with this ratio solve a quadratic.
        ratio = math.exp(log_ratio)
        one, other = ratio * (n1 + x2), n2 + x1
        spread = math.sqrt((one - other) ** 2 + 4 * ratio * (n1 - x1) * (n2 - x2))
        p2 = 2 * (x1 + x2) / (one + other + spread)
        variance = ratio * p2 * ((1 - ratio * p2) / n1 + ratio * (1 - p2) / n2)
        gap = x1 / n1 - ratio * x2 / n2
        return z - gap / math.sqrt(variance) if variance > 0 else z

    error = math.sqrt(1 / x1 - 1 / (n1 + 1) + 1 / (x2 + 0.5) - 1 / (n2 + 1))
    return math.exp(root(excess, math.log(x1 / n1 * n2 / (x2 or 0.5)), z * error))


def _least_odds_ratio(x1: float, x2: float, n1: float, n2: float, z: float) -> float:
    room = min(x1, n2 - x2)
    if not room:
        return 0.0

    def table(logit: float) -> tuple[float, ...]:
        """How many cases leave the diagonal, and the cells after that, with the same margins."""
        moved, left = room / (1 + math.exp(-logit)), room / (1 + math.exp(logit))
        return moved, x1 - room + left, n1 - x1 + moved, x2 + moved, n2 - x2 - room + left

    def excess(logit: float) -> float:
        moved, *cells = table(logit)
        return math.log(moved * math.sqrt(sum(1 / cell for cell in cells)) / z)

    _, a, b, c, d = table(root(excess, 0))
    return a * d / (b * c)
