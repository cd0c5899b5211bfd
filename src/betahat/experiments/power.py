"""The sample size, the power or the smallest detectable effect of a planned experiment."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from betahat.core.errors import OptionError, listed
from betahat.core.numbers import number
from betahat.core.options import (
    plain_options,
    require_choice,
    require_count,
    require_finite,
    require_flag,
    require_fraction,
    require_number,
)
from betahat.data.opening import Data
from betahat.experiments.classical.arguments import also_spelt
from betahat.experiments.classical.pilot import pilot_of
from betahat.experiments.classical.plan import Plan, with_findings
from betahat.experiments.classical.question import ALTERNATIVES, spelt
from betahat.experiments.classical.shares import MOST_VARIANTS, by_label, weights_of
from betahat.experiments.classical.trial import MOST_UNITS, Trial
from betahat.formula.survey import LARGEST, SMALLEST
from betahat.results.result import call_text, given_options

USUAL_POWER = 0.8


_CONTROL = ("control", "controle", "đối chứng")


@also_spelt(
    p1="baseline",
    p2="treatment",
    delta="effect",
    d="effect",
    mde="effect",
    sig_level="alpha",
    type="design",
    weights="split",
)
@plain_options
def power(
    baseline: float | None = None,
    treatment: float | None = None,
    *,
    effect: float | None = None,
    lift: float | None = None,
    sd: float | None = None,
    n: float | None = None,
    total: float | None = None,
    days: float | None = None,
    power: float | None = None,
    alpha: float = 0.05,
    alternative: str = "two-sided",
    arms: int | None = None,
    split: Sequence[float] | Mapping[str, float] | None = None,
    correlation: float | None = None,
    daily: float | None = None,
    data: Data = None,
    metric: str | None = None,
    design: str = "two-sample",
    method: str | None = None,
    strict: bool = False,
) -> Plan:
    """Find whichever of the size, the power and the effect is left out. Power defaults to 0.8.

    Means are planned for a t-test, as in R's `power.t.test`, and rates for the score test (Fleiss,
    1981), as in `power.prop.test`. Several arms are compared with one control (Dunnett, 1955).

    Args:
        baseline: The control's rate; or with `sd`, its mean.
        treatment: The rate or mean under the treatment.
        effect: Or else the difference. With neither `baseline` nor `sd`, it is Cohen's d.
        lift: Or else the relative change, where 0.2 is 20% above the baseline.
        sd: The standard deviation of the values, for a mean.
        n: The units in the control, and so in each group if the split is even.
        total: Or else the units in all the groups.
        days: Or else the length of the experiment, with `daily`.
        power: The chance of detecting the effect in one given arm.
        alpha: The chance of a false alarm in any arm.
        alternative: "two-sided", "one-sided", or the treatment being "less" or "greater".
        arms: The number of groups, with the control. By default 2.
        split: The groups' shares in any unit, the control first. A dict names them, and one
            that it calls "control" is the control wherever it stands.
        correlation: That of the metric with a covariate that the analysis will adjust for.
        daily: The new units that enter the experiment each day.
        data: Earlier data, with a row for each unit, on which to measure the `metric`.
        metric: "y" or "y ~ covariate", which gives `baseline`, `sd` and `correlation`.
        design: "two-sample", "one-sample", or "paired", where `sd` is that of the differences.
        method: For rates, the test's variance: "pooled", "unpooled", or "arcsine" as in R's pwr.
            By default it is pooled, unless there is a covariate.
        strict: Whether a rejection in the wrong direction counts as a detection, as in pwr.

    >>> import betahat as bh
    >>> plan = bh.power(baseline=0.10, treatment=0.12, daily=800)
    >>> round(plan.n_exact, 2), plan.n, plan.days, plan.weeks
    (3840.85, 3841, 10, 2)
    """
    options = dict(locals())
    alternative, design = spelt(alternative), spelt(design)
    _require_options(options | {"alternative": alternative, "design": design})
    pilot = None if metric is None else pilot_of(metric, data)
    if pilot:
        baseline, sd, correlation = pilot.mean, pilot.sd, pilot.correlation
    elif sd is None and baseline is None:
        sd = 1.0
    if isinstance(split := by_label(split), Mapping):
        split = dict(sorted(split.items(), key=lambda arm: str(arm[0]).casefold() not in _CONTROL))
    names, sizes = _arms(design, arms, split)
    trial = Trial(
        baseline=None if baseline is None else float(baseline),
        sd=None if sd is None else float(sd),
        sizes=sizes,
        alpha=float(alpha),
        alternative=alternative,
        method=_method(method, baseline, sd, correlation, design),
        correlation=float(correlation or 0),
        strict=strict,
    )
    size = _size(trial, n, total if days is None else days * (daily or 0))
    change = _effect(trial, treatment, effect, lift)
    stated = {name: x for name, x in options.items() if name not in ("baseline", "treatment")}
    stated["data"] = pilot and pilot.frame.source
    if split is not None:
        stated["split"] = _plain(names, split)
    given = {x: options[x] for x in ("baseline", "treatment") if options[x] is not None}
    given = {name: float(x) for name, x in given.items()} | given_options(_POWER, stated)
    plan = Plan(
        trial=trial,
        names=names,
        design=design,
        metric=metric or "",
        daily=None if daily is None else float(daily),
        n_dropped=pilot.frame.survey.n_dropped if pilot else 0,
        source=pilot.frame.source if pilot else None,
        findings=pilot.frame.findings if pilot else (),
        library=pilot.frame.source.library if pilot else "polars",
        call=call_text("power", **given),
        **_solved(trial, size, change, power),
    )
    return with_findings(plan)


# Inside the function, its own name means the option.
_POWER = power


def _require_options(options: Mapping[str, Any]) -> None:
    given = {name: x for name, x in options.items() if x is not None}
    require_choice("alternative", options["alternative"], (*ALTERNATIVES, "one-sided"))
    require_choice("design", options["design"], ("two-sample", "one-sample", "paired"))
    require_choice("method", options["method"], (None, "pooled", "unpooled", "arcsine"))
    require_flag("strict", options["strict"])
    require_fraction("alpha", options["alpha"])
    for name, value in given.items():
        if name in ("baseline", "treatment", "effect", "lift", "correlation"):
            require_finite(name, value)
        elif name in ("sd", "n", "total", "days", "daily"):
            require_number(name, value)
        else:
            continue
        if value and not SMALLEST < abs(float(value)) < LARGEST:
            raise OptionError(f"The option {name} is {value:g}, too extreme to compute with.")
    if not 1e-12 <= options["alpha"] < 0.5:
        raise OptionError(
            "The option alpha is the chance of a false alarm, such as 0.05, from 1e-12 to under "
            f"0.5, but it is {options['alpha']!r}."
        )
    if "power" in given:
        require_fraction("power", given["power"])
        if not options["alpha"] < given["power"] < 1 - 1e-9:
            raise OptionError(
                f"The option power must be above alpha ({options['alpha']}) and clear of 1, but "
                f"it is {given['power']!r}."
            )
    if abs(given.get("correlation", 0)) >= 1:
        raise OptionError(
            f"The option correlation must be between -1 and 1, but it is {given['correlation']!r}."
        )
    rivals = [("metric", name) for name in ("baseline", "sd", "correlation")]
    for group in [("treatment", "effect", "lift"), ("n", "total", "days"), *rivals]:
        if len(both := [name for name in group if name in given]) > 1:
            raise OptionError(f"The options {listed(both)} set the same thing. Give only one.")
    for name, needed in [("days", "daily"), ("data", "metric"), ("metric", "data")]:
        if name in given and needed not in given:
            raise OptionError(f"The option {name} needs the option {needed} too. Give both.")
    if not isinstance(given.get("metric", ""), str):
        raise OptionError(f"The option metric must name a column, but it is {given['metric']!r}.")


def _method(
    method: str | None, baseline: float | None, sd: float | None, r: float | None, design: str
) -> str:
    if sd is not None:
        if method:
            raise OptionError("The option method is for rates, and this plan is for a mean.")
        return "t"
    if baseline is None or not 0 < baseline < 1:
        raise OptionError(
            f"A baseline rate must be between 0 and 1, but it is {baseline!r}. Write 10% as 0.1, "
            "or for a mean, give the option sd too."
        )
    if design == "paired":
        raise OptionError(
            "A paired design needs the option sd, that of the differences, even for a rate."
        )
    return method or ("unpooled" if r else "pooled")


def _arms(design: str, arms: int | None, split: Any) -> tuple[tuple[str, ...], tuple[float, ...]]:
    """The groups' names, and their sizes as multiples of the control's."""
    if design != "two-sample":
        if arms is not None or split is not None:
            raise OptionError(f"A {design} design has one group, so it takes no arms or split.")
        return ("pairs" if design == "paired" else "sample",), (1.0,)
    if arms is not None:
        require_count("arms", arms, least=2, most=MOST_VARIANTS)
    shares = [1.0] * (arms or 2) if split is None else weights_of("split", split)
    if len(shares) != (arms or max(len(shares), 2)) or min(shares) < 1e-9:
        raise OptionError(
            f"The option split needs a share for each of the {arms or 'two or more'} groups, with "
            f"the control first and none negligible, but it is {split!r}."
        )
    others = [f"treatment {i}" for i in range(1, len(shares))] if len(shares) > 2 else ["treatment"]
    names = map(str, split) if isinstance(split, Mapping) else ("control", *others)
    return tuple(names), tuple(share / shares[0] for share in shares)


def _plain(names: Sequence[str], split: Any) -> Any:
    """The option split as a call can show it."""
    values = map(float, split.values() if isinstance(split, Mapping) else split)
    return dict(zip(names, values, strict=True)) if isinstance(split, Mapping) else list(values)


def _size(trial: Trial, n: float | None, total: float | None) -> float | None:
    size = n if total is None else total / sum(trial.sizes)
    if size is not None and not trial.fewest * (1 - 1e-12) <= size <= MOST_UNITS:
        raise OptionError(
            f"Every group needs from 2 to {MOST_UNITS:.0e} units, but the smallest would have "
            f"{number(size * min(trial.sizes))}. Change the size."
        )
    return None if size is None else float(size)


def _effect(
    trial: Trial, treatment: float | None, effect: float | None, lift: float | None
) -> float | None:
    """The effect as a difference, however it was given."""
    if treatment is not None or lift is not None:
        if trial.baseline is None:
            raise OptionError("The options treatment and lift need the option baseline too.")
        effect = (
            (lift or 0) * abs(trial.baseline) if treatment is None else treatment - trial.baseline
        )
    if effect is None:
        return None
    if effect == 0 or not math.isfinite(effect):
        raise OptionError(f"No experiment can detect an effect of {effect:g}. Plan for another.")
    if abs(effect) > trial.room(effect) * (1 + 1e-12):
        raise OptionError(
            f"The treated rate would be {number((trial.baseline or 0) + effect)}, outside 0 to 1. "
            "Write a rise of 2 points as effect=0.02, and one of 20% as lift=0.2."
        )
    if trial.misses(effect):
        raise OptionError(
            f"The effect is {number(effect)}, but the alternative '{trial.alternative}' looks "
            "the other way. Change one of them, or use 'one-sided'."
        )
    return float(effect)


def _solved(
    trial: Trial, n: float | None, effect: float | None, wanted: float | None
) -> dict[str, Any]:
    chance = USUAL_POWER if wanted is None else float(wanted)
    if n is None and effect is not None:
        solved, n = "n", trial.size_for(effect, chance)
    elif n is not None and effect is None:
        solved, effect = "effect", trial.effect_for(n, chance)
    elif n is not None and effect is not None and wanted is None:
        solved, chance = "power", trial.power(n, effect)
    else:
        raise OptionError(
            "Leave out exactly one of the size (n, total or days), the effect (treatment, effect "
            "or lift) and the power, as in power(baseline=0.1, treatment=0.12, power=0.8)."
        )
    return {"solved": solved, "n_exact": n, "effect": effect, "power": chance}
