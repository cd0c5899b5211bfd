"""The analysis of a randomised experiment."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from betahat.core.errors import OptionError
from betahat.core.memory import require_memory
from betahat.core.options import (
    plain_options,
    require_choice,
    require_column_name,
    require_count,
    require_fraction,
    require_number,
)
from betahat.core.progress import working
from betahat.data.columns import Level
from betahat.data.opening import Data, open_source
from betahat.data.source import Source, require_rows
from betahat.experiments.online import breakdowns, pitfalls
from betahat.experiments.online.analysis import Analysis
from betahat.experiments.online.arms import Arms
from betahat.experiments.online.metrics import Metric, Metrics, metrics_of, names_in
from betahat.experiments.online.periods import LENGTHS, Periods
from betahat.experiments.online.repeats import identifier_columns, repeated_units
from betahat.experiments.online.result import Experiment
from betahat.experiments.online.tallies import Reading, tally
from betahat.experiments.online.units import roll_up
from betahat.formula.evaluation import columns_of
from betahat.results.result import announced, call_text, given_options

# Unless the planned size is given, always-valid intervals are narrowest at this many units.
USUAL_HORIZON = 20_000
# Bytes a row: to find the units, more if they are text, for each column rolled up, and to sort one.
_UNIT_BYTES, _TEXT_BYTES, _COLUMN_BYTES, _QUANTILE_BYTES = 80, 100, 16, 24


@plain_options
def ab_test(
    data: Data,
    *,
    variant: str | Sequence[str],
    control: Level | Sequence[Level] | Mapping[str, Level] | None = None,
    metrics: Metrics,
    unit: str | None = None,
    split: Sequence[float] | Mapping[Level, float] | None = None,
    time: str | None = None,
    period: Literal["hour", "day", "week"] | float | None = None,
    segments: str | Sequence[str] | None = None,
    lower_is_better: str | Sequence[str] | None = None,
    sequential: bool | int = False,
    correction: Literal["variants", "all", "none"] = "variants",
    level: float = 0.95,
    smallest_lift: float = 0.1,
    seed: int = 0,
) -> Experiment:
    """Decide for each metric whether each variant is better or worse than the control.

    Means get Welch's test, rates the score test, ratios the delta method and quantiles the
    bootstrap. The split, the units, missing and extreme values, and the power are checked.

    Args:
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        variant: The column of variants, or several for a factorial test.
        control: The variant that the others are compared with, or one for each column.
        metrics: Columns or descriptions: "revenue / orders" for a ratio of totals,
            "revenue ~ revenue_before" to adjust for a covariate, "quantile(wait, 0.9)", or any
            expression such as "orders > 0". A dict gives them names.
        unit: What was randomised, if it can have several rows. Numbers are then summed, unless the
            metric says mean(x), max(x), min(x), any(x) or count().
        split: The planned shares, the control first or by name. By default they are equal.
        time: A column of dates or numbers, to follow the effect and the split over time.
        period: The length of a period. By default a day.
        segments: Columns within whose values to compare too.
        lower_is_better: The metrics that should fall.
        sequential: Give intervals that hold however often you look. A number says at how many
            units they should be narrowest, and must be the same at every look.
        correction: Make the intervals hold together for the variants of each metric, for all the
            metrics too, or not at all.
        level: The coverage of the intervals.
        smallest_lift: The relative change that would matter, by which the power is judged.
        seed: Fixes the bootstrap.

    >>> import betahat as bh
    >>> users = {"group": ["a"] * 500 + ["b"] * 500, "paid": [1] * 50 + [0] * 865 + [1] * 85}
    >>> bh.ab_test(users, variant="group", control="a", metrics="paid").tidy()["decision"][0]
    'better'
    """
    options = {name: x for name, x in locals().items() if name != "data"}
    _require_options(options)
    with working("Analysing the experiment"):
        whole = source = open_source(data)
        variants, groups = (
            [*map(source.resolve, names_in(x, options[x]))] for x in ("variant", "segments")
        )
        unit, time = (None if x is None else source.resolve(x) for x in (unit, time))
        roles = [*variants, *groups, *filter(None, (unit, time))]
        if len(set(roles)) < len(roles) or not variants:
            raise OptionError(
                "The options variant, unit, time and segments must name different columns."
            )
        own = metrics_of(metrics, lower_is_better, source, unit is not None)
        _prepare(source, roles, own, unit)
        periods = None if time is None else Periods.of(source, time, period)
        rolled = None if unit is None else roll_up(source, unit, variants, own, groups, periods)
        source, own = (rolled.source, rolled.metrics) if rolled else (source, own)
        reading = Reading.of(own, source)
        found = tally(reading, source, variants, {periods.column: periods} if periods else {})
        arms = Arms.of(variants, control, found.cells)
        planned, horizon = (
            arms.planned(split),
            USUAL_HORIZON if sequential is True else int(sequential) or None,
        )
        analysis = Analysis(
            source,
            reading,
            arms,
            found,
            periods,
            rolled.rows if rolled else None,
            1 - level,
            correction,
            horizon,
            seed,
        )
        findings = [
            *whole.origin.findings,
            *pitfalls.split_findings(analysis, planned, split is not None),
            *(
                rolled.findings
                if rolled
                else repeated_units(source, variants, roles + columns_of(reading.texts))
            ),
            *pitfalls.missing_findings(analysis),
            *pitfalls.covariate_findings(analysis),
            *pitfalls.outlier_findings(analysis),
            *(breakdowns.novelty(analysis, rolled.fading if rolled else ()) if periods else ()),
            *pitfalls.power_findings(analysis, smallest_lift),
        ]
        parts = [breakdowns.by_segment(analysis, name) for name in groups]
        given = {name: options.pop(name) for name in ("variant", "control", "metrics")}
        result = Experiment(
            arms=arms.names,
            counts=tuple(map(int, analysis.counts)),
            planned=tuple(planned.tolist()),
            split_p_value=pitfalls.split_p_value(analysis.counts, planned),
            unit=unit,
            n=source.n_rows - found.incomplete,
            n_dropped=found.incomplete + (rolled.n_dropped if rolled else 0),
            level=float(level),
            correction=correction,
            horizon=horizon,
            stratified=analysis.stratified,
            results=tuple(analysis.results),
            segment_results=tuple(row for rows, _ in parts for row in rows),
            period_results=tuple(breakdowns.over_time(analysis)) if periods else (),
            source=whole,
            findings=(*findings, *(finding for _, noticed in parts for finding in noticed)),
            library=whole.library,
            call=call_text("ab_test", whole, **given, **given_options(ab_test, options)),
        )
    return announced(result)


def _prepare(source: Source, roles: list[str], metrics: Sequence[Metric], unit: str | None) -> None:
    """Announce the columns, and refuse to hold more of them than fit."""
    used = [*roles, *columns_of([value.text for metric in metrics for value in metric.values])]
    source.expect([*used, *([] if unit else identifier_columns(source, used))])
    require_rows(source)
    if source.in_memory:
        return
    n = source.n_rows
    if unit:
        text = source.kinds()[unit] != "numeric"
        require_memory(
            f"Rolling up {n:,} rows by '{unit}'",
            n * (_UNIT_BYTES + _TEXT_BYTES * text + _COLUMN_BYTES * len(used)),
            "Give a table with one row for each unit, and leave out the option unit.",
        )
    elif quantiles := [metric.name for metric in metrics if metric.quantile]:
        require_memory(
            f"The quantile '{quantiles[0]}' of {n:,} rows",
            n * _QUANTILE_BYTES,
            "Compare a mean, or the share of units beyond some value, which hold no rows.",
        )


def _require_options(options: Mapping[str, Any]) -> None:
    require_choice("correction", options["correction"], ("variants", "all", "none"))
    require_fraction("level", options["level"])
    require_number("smallest_lift", options["smallest_lift"])
    require_count("seed", options["seed"], 0)
    if not isinstance(options["sequential"], bool):
        require_count("sequential", options["sequential"], 2)
    for name in ("unit", "time"):
        if options[name] is not None:
            require_column_name(name, options[name])
    if isinstance(period := options["period"], str):
        require_choice("period", period, LENGTHS)
    elif period is not None:
        require_number("period", period)
    if period is not None and options["time"] is None:
        raise OptionError("The option period needs the option time.")
