"""The commands for a first look at a table."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import betahat as bh
from betahat.cli.columns import ColumnNames, split_names
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading, require_separate
from betahat.core.output import all_or_nothing

if TYPE_CHECKING:
    from betahat.data.source import Source
    from betahat.results.result import Result


def describe(
    data: DataFile,
    /,
    *,
    columns: ColumnNames = None,
    by: str | None = None,
    pairs: Path | None = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Summarise every column, and say what looks wrong in the data.

        betahat describe example:penguins --by species --plot penguins.png

    Args:
        by: A column of groups, each of which gets its own figures and colour.
        pairs: Write a scatter matrix to this PNG, SVG or PDF file.
    """
    source = reading.open(data)
    names = split_names(columns, source)
    _deliver(source, output, pairs, lambda: bh.describe(source, columns=names, by=by))


def cor(
    data: DataFile,
    /,
    *,
    columns: ColumnNames = None,
    method: Literal["pearson", "spearman", "kendall"] = "pearson",
    level: float = 0.95,
    missing: Literal["pairwise", "complete"] = "pairwise",
    adjust: str | None = None,
    pairs: Path | None = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Correlate the numeric columns, with tests and intervals.

        betahat cor example:penguins --method spearman --adjust holm

    Args:
        method: pearson for straight lines; spearman or kendall for any steady rise or fall.
        level: The coverage of each interval.
        missing: Use the rows that have both values of a pair, or only those that have all.
        adjust: holm, hochberg, bonferroni, BH or BY, to adjust the p-values for their number.
        pairs: Write a scatter matrix to this PNG, SVG or PDF file.
    """
    source = reading.open(data)
    names = split_names(columns, source)
    _deliver(
        source,
        output,
        pairs,
        lambda: bh.cor(
            source, columns=names, method=method, level=level, missing=missing, adjust=adjust
        ),
    )


def chisq_test(
    formula: Annotated[str, Parameter(help="Two columns, in quotes: `'a ~ b'`.")],
    data: DataFile,
    /,
    *,
    weights: str | None = None,
    correct: Annotated[bool, Parameter(negative="--no-correct")] = True,
    seed: int = 0,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Test whether two categorical columns are independent.

        betahat chisq-test "species ~ island" example:penguins

    Args:
        weights: A column that says how many cases each row stands for.
        correct: Apply Yates's continuity correction to a 2 by 2 table.
        seed: The seed of the Monte Carlo p-value, which is given when expected counts are small.
    """
    source = reading.open(data)
    output.deliver(
        source.origin.files,
        lambda: bh.chisq_test(formula, source, weights=weights, correct=correct, seed=seed),
    )


def _deliver(
    source: "Source", output: Output, pairs: Path | None, compute: "Callable[[], Result]"
) -> None:
    """Deliver a result, and its scatter matrix too if that is asked for."""
    require_separate(source.origin.files, pairs, output.report, output.plot, output.save)

    def with_matrix() -> "Result":
        result = compute()
        if pairs:
            result.plot("pairs", path=pairs)
        return result

    with all_or_nothing():
        output.deliver(source.origin.files, with_matrix)


COMMANDS = [describe, cor, chisq_test]
