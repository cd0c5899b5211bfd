"""What the estimators without a y share: the columns that they use."""

from collections.abc import Sequence

from betahat.core.errors import DataError, quoted
from betahat.core.values import Finding
from betahat.data.selection import classified
from betahat.data.source import Source
from betahat.results.result import warn


def numeric_names(source: Source) -> list[str]:
    """Every column but those of categories, which the functions leave out too."""
    kinds = classified(source, source.names)[0]
    names = [name for name in source.names if kinds[name] != "categorical"]
    remedy = "Encode them as numbers, or for clusters use KPrototypes or HClust."
    if not names:
        raise DataError(f"X has no numbers, but only categories: {quoted(source.names)}. {remedy}")
    if others := [name for name in source.names if kinds[name] == "categorical"]:
        message = f"These columns hold categories, and are not used: {quoted(others)}."
        warn(Finding("columns_left_out", message, remedy, "invalid"))
    return names


def positions(names: Sequence[str], among: Sequence[str]) -> list[int]:
    place = {name: j for j, name in enumerate(among)}
    return [place[name] for name in names]
