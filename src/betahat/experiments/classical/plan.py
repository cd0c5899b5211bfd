"""The result of planning an experiment."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Chart, Layer, Line, Panel, Points, Rule
from betahat.core.errors import OptionError
from betahat.core.numbers import number, percent
from betahat.core.options import require_finite
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Paragraph, Table
from betahat.data.opening import Frame, as_frame
from betahat.data.source import Source
from betahat.experiments.classical.plain import labelled
from betahat.experiments.classical.trial import MOST_UNITS, Trial
from betahat.results.result import NOT_SAVED, Result

_POINTS = 60
_FEW_EVENTS = 10
_SMALL_GROUP = 30
_TESTS = {
    "t": "t-test",
    "pooled": "score test",
    "unpooled": "z-test with unpooled variances",
    "arcsine": "z-test of arcsines",
}


def _rounded_up(x: float) -> int:
    """The next whole number, unless the excess is only rounding error."""
    return round(x) if math.isclose(x, round(x), rel_tol=1e-12) else math.ceil(x)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Plan(Result):
    """`solved` is "n", "power" or "effect". `n_exact` is the control's size before rounding."""

    trial: Trial
    names: tuple[str, ...]
    design: str
    metric: str
    solved: str
    n_exact: float
    effect: float
    power: float
    daily: float | None
    n_dropped: int
    source: Source | None = field(default=None, metadata=NOT_SAVED)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The units in each group, rounded up."""
        return tuple(_rounded_up(self.n_exact * size) for size in self.trial.sizes)

    @property
    def n(self) -> int:
        """The units in the control, and so in each group of an even split."""
        return self.sizes[0]

    @property
    def total(self) -> int:
        return sum(self.sizes) if self.solved == "n" else _rounded_up(self._total_exact)

    @property
    def _total_exact(self) -> float:
        return self.n_exact * sum(self.trial.sizes)

    @property
    def treatment(self) -> float | None:
        return None if self.trial.baseline is None else self.trial.baseline + self.effect

    @property
    def lift(self) -> float | None:
        return self.effect / abs(self.trial.baseline) if self.trial.baseline else None

    @property
    def days(self) -> int | None:
        units = self.total if self.solved == "n" else self._total_exact
        return _rounded_up(units / self.daily) if self.daily else None

    @property
    def weeks(self) -> int | None:
        """Whole weeks, in which every weekday counts equally."""
        return self.days and -(-self.days // 7)

    def curve(
        self,
        *,
        n: float | Sequence[float] | None = None,
        effect: float | Sequence[float] | None = None,
    ) -> Frame:
        """The power at each size of the control with each effect, as `n`, `effect` and `power`.

        One that is left out is the plan's own. With neither, the sizes run up to three times its.
        """
        default = self._sizes() if effect is None else [self.n_exact]
        sizes, effects = (
            [
                require_finite(name, x)
                for x in labelled(**{name: own if values is None else values})[1][0]
            ]
            for name, values, own in [("n", n, default), ("effect", effect, [self.effect])]
        )
        if not self.trial.fewest <= min(sizes) <= max(sizes) <= MOST_UNITS:
            raise OptionError(
                f"Each n must be from {number(self.trial.fewest)} to {MOST_UNITS:.0e}, but they "
                f"run from {number(min(sizes))} to {number(max(sizes))}."
            )
        if beyond := [x for x in effects if abs(x) > self.trial.room(x)]:
            raise OptionError(
                f"An effect of {number(beyond[0])} would take the rate outside 0 to 1."
            )
        rows = [(size, x, self.trial.power(size, x)) for x in effects for size in sizes]
        columns = dict(zip(("n", "effect", "power"), np.array(rows).T, strict=True))
        return as_frame(columns, self.library)

    def _sizes(self) -> Floats:
        shares = np.linspace(0, 1, _POINTS) ** 2
        return self.trial.fewest + shares * (min(3 * self.n_exact, MOST_UNITS) - self.trial.fewest)

    def glance(self) -> dict[str, Cell]:
        own = ("n", "n_dropped", "n_exact", "total", "power", "effect", "lift", "treatment")
        design = ("baseline", "sd", "correlation", "alpha", "alpha_each", "sides")
        return {
            **{name: getattr(self, name) for name in (*own, "days", "weeks", "solved")},
            **{name: getattr(self.trial, name) for name in design},
        }

    def _tidy(self) -> Columns:
        sizes, treated = self.trial.sizes, max(len(self.names) - 1, 1)
        return {
            "term": self.names,
            "share": [size / sum(sizes) for size in sizes],
            "n_exact": [self.n_exact * size for size in sizes],
            "n": self.sizes,
            "expected": np.array([self.trial.baseline, *[self.treatment] * treated], float)[
                -len(sizes) :
            ],
        }

    def _source(self) -> Source | None:
        return self.source

    def _change(self, effect: float) -> str:
        """An effect in words."""
        before, sd = self.trial.baseline, self.trial.sd
        if before is None:
            return f"a difference of {number(effect)} where the sd is {number(sd or 1)}"
        digits = max(4, 3 + math.ceil(math.log10(max(abs(before / effect), 1))))
        ends = [
            number(x, digits) if sd else f"{number(100 * x, digits)}%"
            for x in (before, before + effect)
        ]
        return ("a rise from {} to {}" if effect > 0 else "a fall from {} to {}").format(*ends)

    def _units(self) -> str:
        if len(self.names) == 1:
            return f"{self.n:,} {'pairs' if self.design == 'paired' else 'units'}"
        if len(set(self.sizes)) == 1:
            return f"{self.n:,} units a group ({self.total:,} in all)"
        return f"{self.total:,} units ({self.n:,} of them in {self.names[0]})"

    def _lead(self) -> str:
        return {
            "n": "To detect {change} with {power} power, the experiment needs {units}.",
            "power": "With {units}, the chance of detecting {change} is {power}.",
            "effect": "With {units}, the smallest effect with {power} power is {change}.",
        }[self.solved].format(
            change=self._change(self.effect), power=percent(self.power), units=self._units()
        )

    def _facts(self) -> Iterator[tuple[str, str]]:
        trial, treated = self.trial, len(self.names) - 1
        relative = "" if self.lift is None else f", a lift of {percent(self.lift)}"
        standard = f", or {number(self.effect / trial.sd, 3)} sd" if trial.sd else ""
        yield "Effect", f"{number(self.effect)}{relative}{standard}"
        whose = (
            " for the smallest treated arm" if len(set(trial.sizes[1:])) > 1 else " for each arm"
        )
        yield "Power", f"{number(self.power)}{whose if treated > 1 else ''}"
        sides = "Two-sided" if trial.sides == 2 else "One-sided"
        kind = "" if treated else f"{self.design} "
        yield "Test", f"{sides} {kind}{_TESTS[trial.method]} at {percent(trial.alpha)}"
        if treated > 1:
            each = percent(trial.alpha_each)
            yield "Correction", f"Dunnett's, so {each} for each of {treated} comparisons"
        if r := trial.correlation:
            yield "Covariate", f"Correlation {number(r, 3)}, so {percent(r * r)} less variance"
        if self.daily and self.days:
            days = f"{self.days:,} day{'s' * (self.days > 1)} at {self.daily:,.10g} units a day"
            yield "Duration", f"{days}; in whole weeks, {self.weeks:,}"

    def _page(self) -> Page:
        title = {"n": "Sample size", "power": "Power", "effect": "Smallest detectable effect"}
        columns, kind = dict(self._tidy()), "mean" if self.trial.sd else "rate"
        if self.trial.baseline is None:
            del columns["expected"]
        headers = {"term": "", "n_exact": "exact n", "n": "rounded up", "expected": kind}
        parts = (Table("", columns, headers), Facts("", [*self._facts()]), Paragraph(self._lead()))
        heading = f"{title[self.solved]} for a {kind}"
        return Page(heading, self.metric, parts, self.findings, self._lead())

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        trial, sizes, room = self.trial, self._sizes(), self.trial.room(self.effect)
        effects = [self.effect * x for x in (1, 0.5, 2) if x == 1 or abs(self.effect) * x <= room]
        by_size: list[Layer] = [
            Line(sizes, np.array([trial.power(n, x) for n in sizes]), f"Effect {number(x, 3)}")
            for x in effects
        ]
        grid = np.linspace(0, math.copysign(min(2 * abs(self.effect), room), self.effect), _POINTS)
        by_effect = Line(grid, np.array([trial.power(self.n_exact, x) for x in grid]))

        def marked(at: float) -> list[Layer]:
            return [
                Points(np.array([at]), np.array([self.power])),
                Rule("x", at),
                Rule("y", self.power),
            ]

        y = Axis("Power", limits=(0, 1.02))
        units = "Units a group" if len(set(trial.sizes)) == 1 else f"Units in {self.names[0]}"
        panels = [
            Panel("By size", Axis(units), y, [*by_size, *marked(self.n_exact)]),
            Panel("By effect", Axis("Effect"), y, [by_effect, *marked(self.effect)]),
        ]
        caption = (
            "The dashed lines cross at the plan. Half the effect needs about four times the units."
        )
        return [Chart("Power curves", panels, caption)]


def with_findings(plan: Plan) -> Plan:
    return replace(plan, findings=(*plan.findings, *_findings(plan)))


def _findings(plan: Plan) -> Iterator[Finding]:
    trial, smallest = plan.trial, min(plan.sizes)
    if plan.power < 0.5:
        yield Finding(
            "low_power",
            f"With a power of {percent(plan.power)} the effect will probably be missed, and if it "
            "is found, its size will be overstated.",
            "Use more units or a covariate. Leave the size out to see how many are needed.",
        )
    if plan.solved == "n" and plan.n_exact == trial.fewest:
        yield Finding(
            "fewest_units",
            "The effect is so large that the fewest units that can be analysed are enough.",
            "Check that the effect is in the units of the baseline and the sd.",
        )
    if trial.sd is None:
        rates = np.asarray(plan._tidy()["expected"])
        if (least := float((np.minimum(rates, 1 - rates) * plan.sizes).min())) < _FEW_EVENTS:
            yield Finding(
                "few_events",
                f"A group can expect only {number(least, 2)} events or non-events, so the normal "
                "approximation behind these figures is rough.",
                "Allow more units than this.",
            )
    elif smallest < _SMALL_GROUP and max(plan.sizes) > 1.5 * smallest:
        yield Finding(
            "small_group",
            f"One group has only {smallest} units. These figures are for a pooled t-test, and "
            "Welch's will have less power.",
            "Add a few units to the smallest group.",
            "note",
        )
    if plan.days and plan.days < 7:
        yield Finding(
            "under_a_week",
            "The units would arrive in under a week, and behaviour often differs by weekday.",
            "Run the experiment for a whole week anyway.",
            "note",
        )
