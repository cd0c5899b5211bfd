"""The commands for planning an experiment."""

import sys
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import betahat as bh
from betahat.cli.classical import Figures, figures
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, require_separate
from betahat.core.characters import safe_text
from betahat.core.errors import OptionError, listed


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Design:
    """What is known of the experiment.

    Args:
        baseline: The control's rate; or with --sd, its mean.
        treatment: The rate or mean under the treatment.
        effect: Or else the difference.
        lift: Or else the relative change, where 0.2 is 20% above the baseline.
        sd: The standard deviation of the values, for a mean.
        n: The units in the control, and so in each group if the split is even.
        total: Or else the units in all the groups.
        days: Or else the length of the experiment, with --daily.
        power: The chance of detecting the effect. It is 0.8 unless it is being found.
        alpha: The chance of a false alarm in any arm.
        alternative: two-sided, one-sided, less or greater.
        arms: The number of groups, with the control. By default 2.
        correlation: That of the metric with a covariate that the analysis will adjust for.
        daily: The new units that enter the experiment each day.
        metric: A column of --data, or `'y ~ covariate'`, to measure in place of giving figures.
        design: two-sample, one-sample or paired.
        method: For rates: pooled, unpooled or arcsine.
        strict: Count a rejection in the wrong direction as a detection.
    """

    baseline: float | None = None
    treatment: float | None = None
    effect: float | None = None
    lift: float | None = None
    sd: float | None = None
    n: float | None = None
    total: float | None = None
    days: float | None = None
    power: float | None = None
    alpha: float = 0.05
    alternative: str = "two-sided"
    arms: int | None = None
    correlation: float | None = None
    daily: float | None = None
    metric: str | None = None
    design: str = "two-sample"
    method: str | None = None
    strict: bool = False


DESIGN = Design()


def power(
    *,
    known: Design = DESIGN,
    split: Figures = None,
    data: str | None = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Find the sample size, the power or the smallest detectable effect: whichever is left out.

        betahat power --baseline 0.10 --treatment 0.12 --daily 800

    Args:
        split: The groups' shares, the control first, as in 90,10.
        data: A file of earlier data, with a row for each unit.
    """
    source, shares = None if data is None else reading.open(data), figures("--split", split)
    output.deliver(
        source.origin.files if source else (),
        lambda: bh.power(split=shares, data=source, **asdict(known)),
    )


def assign(
    data: DataFile,
    column: str,
    *,
    salt: str,
    variants: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    weights: Figures = None,
    name: str = "variant",
    output: Path | None = None,
    json: bool = False,
    reading: Reading = READING,
) -> None:
    """Add a variant to each row of a table, by a hash of its id that never changes.

        betahat assign users.csv user_id --salt checkout-2025 --weights 90,10 --output groups.csv

    Args:
        column: The column of ids.
        salt: The name of the experiment. Give each experiment its own.
        variants: Their names, with commas or spaces between. By default control and treatment.
        weights: Their shares, in any unit. By default they are equal.
        name: What to call the new column.
        output: Write a CSV, TSV, xlsx or Parquet file. By default CSV goes to standard output.
        json: Print each id and its variant as JSON.
    """
    from betahat.data.files.writer import write_file, write_text
    from betahat.render.json import result_json

    source = reading.open(data, column)
    require_separate(source.origin.files, output)
    if name in source:
        raise OptionError(f"The data already has a column '{name}'. Choose another with --name.")
    labels = variants and [x.strip() for x in ",".join(variants).split(",")]
    shares = figures("--weights", weights)
    table = bh.assign(source, column, salt=salt, variants=labels, weights=shares, name=name)
    chosen = table[name].to_list()
    counts = Counter(chosen)
    lacking = counts.pop(None, 0)
    if output:
        write_file(table, output)
    if json:
        found = source.resolve(column)
        columns = {found: table[:, source.names.index(found)].to_list(), name: chosen}
        glance = {"n": counts.total(), "n_dropped": lacking}
        print(result_json(glance, columns, source.origin.findings))
    elif not output:
        write_text([table], sys.stdout)
    notes = [finding.message for finding in source.origin.findings]
    if counts:
        notes.append(f"Rows assigned: {listed(f'{x} {n:,}' for x, n in sorted(counts.items()))}.")
    if lacking:
        notes.append(f"Rows with no id, and so no variant: {lacking:,}.")
    for note in notes:
        print(safe_text(note), file=sys.stderr)


COMMANDS: list[Any] = [power, assign]
