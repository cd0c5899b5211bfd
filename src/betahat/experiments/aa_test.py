"""A/A tests: random splits of rows that were all treated alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Bars, Chart, Layer, Panel, Rule
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.numbers import percent, row_count
from betahat.core.options import plain_options, require_count, require_fraction
from betahat.core.progress import report_share, working
from betahat.core.threads import crunching
from betahat.core.values import Cell, Columns, Facts, Finding, Page, Table
from betahat.data.columns import Block, Level, as_labels, joined, level_text
from betahat.data.opening import Data, Frame, as_frame, open_source
from betahat.data.source import Source, require_rows
from betahat.data.subset import Subset
from betahat.experiments.online.analysis import is_rate
from betahat.experiments.online.arms import Contrast, level_named
from betahat.experiments.online.effects import effect_of
from betahat.experiments.online.metrics import Metrics, metrics_of
from betahat.experiments.online.repeats import repeated_units
from betahat.experiments.online.tallies import Reading, tally
from betahat.experiments.online.units import roll_up
from betahat.formula.evaluation import columns_of
from betahat.formula.holding import require_room_for
from betahat.numeric.proportions import wilson_limits
from betahat.results.result import NOT_SAVED, Result, call_text, given_options

MAX_SPLITS = 100_000
_HALVES = Contrast("", np.array([0.0, 1.0]), np.array([1.0, 0.0]))
_BINS = 20


@plain_options
def aa_test(
    data: Data,
    *,
    metrics: Metrics,
    variant: str | None = None,
    control: Level | None = None,
    unit: str | None = None,
    splits: int = 1_000,
    share: float = 0.5,
    level: float = 0.95,
    seed: int = 0,
) -> "NullExperiments":
    """Split the units at random many times, and count how often `ab_test` finds an effect.

    There is none, so that should be one time in twenty, and the p-values should be uniform.

    Args:
        data: A file, a pandas, polars or Dask frame, or a dict of columns.
        metrics: As for `ab_test`, without quantiles.
        variant: With `control`, the column by which to keep only the control's rows.
        control: The variant to keep.
        unit: What is randomised, if it can have several rows.
        splits: How many times to split.
        share: The share of the units on the treated side. Skew does most harm in an uneven split.
        level: The coverage of the tests.
        seed: Fixes the splits.

    >>> import betahat as bh
    >>> rates = bh.aa_test(bh.datasets.penguins(), metrics="body_mass_g").tidy()["estimate"]
    >>> 0.03 < rates[0] < 0.07
    True
    """
    options = {name: x for name, x in locals().items() if name not in ("data", "metrics")}
    require_count("splits", splits, 20, MAX_SPLITS)
    require_count("seed", seed, 0)
    require_fraction("share", share)
    require_fraction("level", level)
    with working("Splitting at random"):
        whole = source = open_source(data)
        require_rows(source)
        if variant is not None or unit is not None:
            require_room_for("aa_test", source)
        own = metrics_of(metrics, None, source, unit is not None)
        if names := [metric.name for metric in own if metric.quantile]:
            raise OptionError(
                f"aa_test cannot split the quantiles {quoted(names)}. Leave them out."
            )
        if variant is None and control is not None:
            raise OptionError("The option control needs the option variant, to say where it is.")
        if variant is not None:
            source = _control_rows(source, source.resolve(str(variant)), control)
        if unit is None:
            used = columns_of([value.text for metric in own for value in metric.values])
            findings = [*repeated_units(source, (), used)]
        else:
            rolled = roll_up(source, source.resolve(str(unit)), (), own, (), None)
            source, own, findings = rolled.source, rolled.metrics, rolled.findings
        if source.n_rows < 4:
            raise DataError(f"A split needs at least 4 units, and there are {source.n_rows}.")
        reading = Reading.of(own, source)
        found = tally(reading, source, (), {})
        treated = _treated_sums(reading, source, int(splits), share, int(seed))
        sums, p_values, start = np.stack([found.cells[()][1:] - treated, treated], axis=1), [], 0
        for metric in own:
            size, shifts = (
                len(metric.values) + 1,
                np.array([reading.shifts[x.text] for x in metric.values]),
            )
            parts = sums[..., start : (start := start + size * size)].reshape(
                splits, 2, 1, size, size
            )
            about = is_rate(metric, reading, found), found.ends[reading.places(metric)[0]]
            p_values.append(
                [effect_of(metric, x, shifts, _HALVES, *about).test()[1] for x in parts]
            )
            report_share(len(p_values) / len(own))
    table = np.array(p_values)
    return NullExperiments(
        names=tuple(metric.name for metric in own),
        table=table,
        level=float(level),
        share=float(share),
        n=source.n_rows - found.incomplete,
        n_dropped=found.incomplete,
        source=whole,
        findings=(
            *whole.origin.findings,
            *findings,
            *_findings([x.name for x in own], table, 1 - level),
        ),
        library=whole.library,
        call=call_text("aa_test", whole, metrics=metrics, **given_options(aa_test, options)),
    )


def _control_rows(source: Source, name: str, control: object) -> Source:
    labels = as_labels(joined(list(source.map([name], lambda block: block.columns[name]))))
    levels = [level_text(labels.levels[i]) for i in np.flatnonzero(labels.counts())]
    return Subset(
        source,
        np.flatnonzero(labels.positions({level_named("control", name, control, levels): 1}, 0) > 0),
    )


def _treated_sums(reading: Reading, source: Source, splits: int, share: float, seed: int) -> Floats:
    """For each split, every metric's sums of products on the treated side."""
    words, step = -(-splits // 4), max(16, 2**17 // splits)

    def summarise(block: Block) -> Floats:
        # A row's draws depend on its position alone, however the rows come in blocks.
        bits, (x, ends), products = (
            np.random.PCG64(seed).advance(block.start * words),
            reading.matrix(block, None),
            [],
        )
        for metric in reading.metrics:
            rows, counted = reading.rows_of(metric, x, np.isnan(ends[:, 0]))
            own = [np.ones(block.size) if counted is None else counted, *rows]
            products += [a * b for a in own for b in own]
        table, total = np.column_stack(products), np.zeros((splits, len(products)))
        for part in np.split(table, range(step, block.size, step)):
            draws = bits.random_raw((len(part), words)).view("<u2")[:, :splits]
            total += (draws < max(1, int(share * 2**16))).T.astype(float) @ part
        return total

    with crunching(source.n_rows * splits):
        return source.fold(columns_of(reading.texts), summarise, lambda one, other: one + other)


def _rates(table: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Each metric's false positives, and its splits that gave a test."""
    return (table < alpha).sum(axis=1), (~np.isnan(table)).sum(axis=1)


def _findings(names: Sequence[str], table: Floats, alpha: float) -> Iterator[Finding]:
    for name, alarms, tests in zip(names, *_rates(table, alpha), strict=True):
        if not tests:
            yield Finding(
                "no_interval", f"No split gave a test of {name}.", "It needs values that vary."
            )
        elif alarms > 1.2 * alpha * tests and special.bdtrc(alarms - 1, tests, alpha) < 0.01 / len(
            names
        ):
            yield Finding(
                "too_many_false_positives",
                f"{percent(alarms / tests)} of the splits found an effect on {name}, and not "
                f"{percent(alpha)}.",
                "It is too skewed for so few units. Split evenly, cap it with pmin(), or gather "
                "more.",
            )
        elif alarms < 0.6 * alpha * tests and special.bdtr(alarms, tests, alpha) < 0.01 / len(
            names
        ):
            yield Finding(
                "too_few_false_positives",
                f"Only {percent(alarms / tests)} of the splits found an effect on {name}.",
                "A few extreme values or rare events rule it, so real effects will be missed too.",
            )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class NullExperiments(Result):
    """`table` has the p-value of each metric in each split."""

    names: tuple[str, ...]
    table: Floats
    level: float
    share: float
    n: int
    n_dropped: int
    source: Source | None = field(default=None, metadata=NOT_SAVED)

    def _source(self) -> Source | None:
        return self.source

    def p_values(self) -> Frame:
        """A row for each split, and a column for each metric."""
        return as_frame(dict(zip(self.names, self.table, strict=True)), self.library)

    def _overall(self) -> float:
        alarms, tests = _rates(self.table, 1 - self.level)
        return float(alarms.sum() / (tests.sum() or np.nan))

    def glance(self) -> dict[str, Cell]:
        counts = {"n": self.n, "n_dropped": self.n_dropped, "splits": self.table.shape[1]}
        return {**counts, "level": self.level, "false_positive_rate": self._overall()}

    def _tidy(self) -> Columns:
        alarms, tests = _rates(self.table, 1 - self.level)
        trials = np.where(tests > 0, tests, np.nan)
        low, high = wilson_limits(alarms / trials, trials)
        return {"term": self.names, "estimate": alarms / trials, "conf_low": low, "conf_high": high}

    def _page(self) -> Page:
        headers: Mapping[str, str] = {
            "term": "Metric",
            "estimate": "False positives",
            "conf_low": "2.5%",
            "conf_high": "97.5%",
        }
        splits, usual = (
            f"{self.table.shape[1]:,}, with {percent(self.share)} treated",
            percent(1 - self.level),
        )
        parts = (
            Facts("", [("Units", row_count(self.n, self.n_dropped)), ("Splits", splits)]),
            Table("", self._tidy(), headers, f"Each rate should be about {usual}."),
        )
        lead = (
            f"{percent(self._overall())} of the tests found a false effect. It should be {usual}."
        )
        off = any(x.code.endswith("_false_positives") for x in self.findings)
        if not (off or np.isnan(self.table).all()):
            lead += " No metric's rate is clearly too high or too low."
        return Page("A/A test", "", parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        panels = []
        for name, own in list(zip(self.names, self.table, strict=True))[:16]:
            counts = np.histogram(own[~np.isnan(own)], _BINS, (0, 1))[0] * 1.0
            layers: list[Layer] = [
                Bars((np.arange(_BINS) + 0.5) / _BINS, counts, 0.95 / _BINS),
                Rule("y", float(counts.mean())),
            ]
            panels.append(Panel(name, Axis("p-value"), Axis("Splits"), layers))
        return [Chart("p-values", panels, "The bars should be level, near the line.")]
