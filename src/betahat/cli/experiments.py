"""The commands for A/B and A/A tests."""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

import betahat as bh
from betahat.cli.common import OUTPUT, READING, DataFile, Output, Reading
from betahat.core.errors import OptionError

Several = Annotated[list[str], Parameter(consume_multiple=True)]
Optional = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def _shares(texts: list[str]) -> Any:
    """Numbers, or NAME=NUMBER, with spaces, commas or slashes between."""
    pairs = [
        x.rpartition("=")
        for text in texts
        for x in ([text] if "=" in text else text.replace("/", ",").split(","))
    ]
    try:
        shares = [float(share.removesuffix("%")) for _, _, share in pairs]
    except ValueError:
        raise OptionError(
            f"Write the split as 95 5, or as A=95 B=5, and not {' '.join(texts)}."
        ) from None
    return {x[0]: share for x, share in zip(pairs, shares, strict=True)} if pairs[0][1] else shares


def _one_or_all(names: list[str] | None) -> Any:
    return names[0] if names and len(names) == 1 else names


def ab_test(
    data: DataFile,
    /,
    *,
    variant: Several,
    control: Several,
    metrics: Several,
    unit: str | None = None,
    split: Optional = None,
    time: str | None = None,
    period: Literal["hour", "day", "week"] | float | None = None,
    segments: Optional = None,
    lower_is_better: Optional = None,
    sequential: bool = False,
    planned_size: int | None = None,
    correction: Literal["variants", "all", "none"] = "variants",
    level: float = 0.95,
    smallest_lift: float = 0.1,
    seed: int = 0,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Decide for each metric whether each variant is better or worse than the control.

        betahat ab-test users.csv --variant group --control A --metrics paid "revenue / orders"

    Args:
        variant: The column of variants, or several for a factorial test.
        control: The variant to compare with, or one for each column.
        metrics: Columns, or descriptions such as "revenue / orders", "revenue ~ revenue_before",
            "median(wait)" or "orders > 0".
        unit: What was randomised, if it can have several rows.
        split: The planned shares, as 95 5 with the control first, or as A=95 B=5.
        time: A column of dates or numbers, to follow the effect and the split over time.
        period: The length of a period. By default a day.
        segments: Columns within whose values to compare too.
        lower_is_better: The metrics that should fall.
        sequential: Give intervals that hold however often you look.
        planned_size: The number of units at which those should be narrowest.
        correction: Make the intervals hold together for each metric's variants, for all, or not.
        level: The coverage of the intervals.
        smallest_lift: The relative change that would matter, by which the power is judged.
        seed: Fixes the bootstrap.
    """
    if planned_size is not None and not sequential:
        raise OptionError("--planned-size is for --sequential intervals. Add that, or remove it.")
    source = reading.open(data)
    options: dict[str, Any] = {"variant": _one_or_all(variant), "control": _one_or_all(control)}
    options |= {"metrics": metrics, "unit": unit, "split": split and _shares(split), "time": time}
    options |= {"period": period, "segments": segments, "lower_is_better": lower_is_better}
    options |= {"sequential": sequential if planned_size is None else planned_size, "seed": seed}
    options |= {"correction": correction, "level": level, "smallest_lift": smallest_lift}
    output.deliver(source.origin.files, lambda: bh.ab_test(source, **options))


def aa_test(
    data: DataFile,
    /,
    *,
    metrics: Several,
    variant: str | None = None,
    control: str | None = None,
    unit: str | None = None,
    splits: int = 1_000,
    share: float = 0.5,
    level: float = 0.95,
    seed: int = 0,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Split the units at random many times, and count how often a test finds an effect.

        betahat aa-test example:penguins --metrics body_mass_g

    Args:
        metrics: As for ab-test, without quantiles.
        variant: With --control, the column by which to keep only the control's rows.
        control: The variant to keep.
        unit: What is randomised, if it can have several rows.
        splits: How many times to split.
        share: The share of the units on the treated side.
        level: The coverage of the tests.
        seed: Fixes the splits.
    """
    source = reading.open(data)
    options: dict[str, Any] = {"metrics": metrics, "variant": variant, "control": control}
    options |= {"unit": unit, "splits": splits, "share": share, "level": level, "seed": seed}
    output.deliver(source.origin.files, lambda: bh.aa_test(source, **options))


COMMANDS = [ab_test, aa_test]
