"""The power of a planned test at any size and effect, and the size or effect that a power needs."""

import math
from dataclasses import dataclass

from scipy import special

from betahat.core.errors import OptionError
from betahat.core.numbers import number, percent
from betahat.experiments.classical.dunnett import alpha_each
from betahat.experiments.classical.roots import root
from betahat.experiments.classical.standardised import noncentral_below

MOST_UNITS = 1e15


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A design, in which `n` always means the size of the control, or of the only sample.

    Attributes:
        sizes: Each arm's size as a multiple of the control's, which is first.
        sd: The standard deviation of a mean's values, or None for a rate.
        alternative: "two-sided", or the treatment being "less" or "greater", or "one-sided" for
            whichever of those the effect is.
        method: "t" for a mean; for a rate "pooled", "unpooled" or "arcsine".
        strict: Whether a rejection in the wrong direction counts towards the power.
    """

    baseline: float | None
    sd: float | None
    sizes: tuple[float, ...]
    alpha: float
    alternative: str
    method: str
    correlation: float
    strict: bool

    @property
    def sides(self) -> int:
        return 2 if self.alternative == "two-sided" else 1

    def misses(self, effect: float) -> bool:
        """Whether the test looks the other way."""
        return self.alternative == ("less" if effect > 0 else "greater")

    @property
    def alpha_each(self) -> float:
        return alpha_each(self.alpha, self.sizes, self.sides)

    @property
    def fewest(self) -> float:
        """The `n` that leaves two units in the smallest arm."""
        return 2 / min(self.sizes)

    def room(self, sign: float) -> float:
        """The size of the largest effect in one direction."""
        if self.sd is not None or self.baseline is None:
            return math.inf
        return 1 - self.baseline if sign > 0 else self.baseline

    def power(self, n: float, effect: float) -> float:
        """The chance that the smallest treated arm is found to differ from the control."""
        groups = [n, n * min(self.sizes[1:])] if len(self.sizes) > 1 else [n]
        signs = (-1,) if self.misses(effect) else (1, -1)[: self.sides if self.strict else 1]
        tail = self.alpha_each / self.sides
        kept = math.sqrt(1 - self.correlation**2)
        if self.sd is None:
            gap, null_error, error = self._rates(groups, effect)
            reach = -float(special.ndtri(tail)) * null_error
            return sum(float(special.ndtr((sign * gap / kept - reach) / error)) for sign in signs)
        df = sum(groups) - len(groups)
        shift = abs(effect) / (self.sd * kept * math.sqrt(sum(1 / size for size in groups)))
        t = -float(special.stdtrit(df, tail))
        if df > 1e7:
            return sum(float(special.ndtr(sign * shift - t)) for sign in signs)
        return sum(noncentral_below(-t, df, -sign * shift) for sign in signs)

    def _rates(self, groups: list[float], effect: float) -> tuple[float, float, float]:
        """The effect's size, and its standard error as the test supposes it and as it is."""
        assert self.baseline is not None
        before, after = self.baseline, min(max(self.baseline + effect, 1e-300), 1 - 1e-16)
        inverse = sum(1 / size for size in groups)
        if self.method == "arcsine":
            gap = 2 * abs(math.asin(math.sqrt(after)) - math.asin(math.sqrt(before)))
            return gap, math.sqrt(inverse), math.sqrt(inverse)
        variance, pooled = after * (1 - after) / groups[-1], before
        if len(groups) > 1:
            variance += before * (1 - before) / groups[0]
            pooled += effect * groups[1] / sum(groups)
        supposed = pooled * (1 - pooled) * inverse if self.method == "pooled" else variance
        return abs(effect), math.sqrt(supposed), math.sqrt(variance)

    def size_for(self, effect: float, power: float) -> float:
        """The `n` that gives this power, as a fraction, and no less than the `fewest`."""
        if self.power(self.fewest, effect) >= power:
            return self.fewest
        if self.power(MOST_UNITS, effect) < power:
            raise OptionError(
                f"An effect of {number(effect)} would need more than {MOST_UNITS:.0e} units a "
                "group. Plan for a larger one."
            )
        return math.exp(
            root(lambda x: self.power(math.exp(x), effect) - power, math.log(self.fewest))
        )

    def effect_for(self, n: float, power: float) -> float:
        """The smallest effect with this power, which is a rise if a rise can have it."""
        for sign in (1, -1):
            largest = min(self.room(sign), 1e12 * (self.sd or 1))
            if not self.misses(sign) and self.power(n, sign * largest) > power:
                return self._effect_within(n, power, sign * largest)
        raise OptionError(
            f"With {number(n)} units in a group, no possible effect has a power of "
            f"{percent(power)}. Use more units, or ask for less power."
        )

    def _effect_within(self, n: float, power: float, largest: float) -> float:
        def excess(x: float) -> float:
            return self.power(n, largest * math.exp(min(x, 0))) - power

        return largest * math.exp(root(excess, math.log(1e-12 if self.sd else 1) - math.log(n) / 2))
