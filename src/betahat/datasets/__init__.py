"""Small public data sets for trying things out. CREDITS.md beside them has sources and licences."""

from pathlib import Path
from typing import TYPE_CHECKING

from betahat.core.errors import OptionError, quoted, suggestion

if TYPE_CHECKING:
    import polars as pl

NAMES = ("house_votes", "penguins", "wine")

__all__ = ["house_votes", "path", "penguins", "wine"]


def path(name: str) -> Path:
    """The CSV file of one of the `NAMES`."""
    if name not in NAMES:
        hint = suggestion(str(name), NAMES)
        raise OptionError(f"There is no example '{name}'.{hint} The examples are {quoted(NAMES)}.")
    return Path(__file__).with_name(f"{name}.csv")


def _read(name: str) -> "pl.DataFrame":
    from betahat.data.reading import read

    return read(path(name))


def penguins() -> "pl.DataFrame":
    """344 penguins of three species at Palmer Station (Gorman, Williams and Fraser, 2014)."""
    return _read("penguins")


def wine() -> "pl.DataFrame":
    """13 measurements of 178 wines, with Spanish names (Aeberhard and Forina, 1992)."""
    return _read("wine")


def house_votes() -> "pl.DataFrame":
    """The party and 16 votes of each member of the 1984 US House (Schlimmer, 1987)."""
    return _read("house_votes")
