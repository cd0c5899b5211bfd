"""Values that come without a table: lists, arrays and series, or summary figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError, OptionError, listed
from betahat.core.options import require_count, require_finite, require_number
from betahat.core.values import Finding
from betahat.data.columns import Block
from betahat.data.opening import open_source
from betahat.data.source import Library
from betahat.experiments.classical.arguments import is_table
from betahat.formula.evaluation import numeric
from betahat.formula.findings import lost_rows
from betahat.formula.survey import LARGEST, SMALLEST
from betahat.formula.syntax import Name
from betahat.numeric.moments import Moments


def library_of(values: object) -> Library:
    return "pandas" if hasattr(values, "iloc") else "polars"


def numbers_of(name: str, values: Any) -> Floats:
    """A copy of the values as floats, with NaN for those that are missing."""
    if isinstance(values, str) or is_table(values) or not bool(np.iterable(values)):
        raise OptionError(
            "Give a formula and a table, as in ('y ~ group', data), or lists of numbers, but "
            f"{name} is of type {type(values).__name__}."
        )
    kind = getattr(getattr(values, "dtype", None), "kind", "O")
    if kind in "fiub" and np.ndim(values) == 1 and not np.ma.is_masked(values):
        gaps = hasattr(values, "iloc") and not isinstance(values.dtype, np.dtype)
        return np.array(values.to_numpy(float, na_value=np.nan) if gaps else values, float)

    def convert(block: Block) -> Floats:
        return numeric(Name(name).text, block.columns[name], block)

    source = open_source({name: values})
    return np.concatenate([np.empty(0), *(source.map([name], convert) if source.n_rows else ())])


def complete(
    names: Sequence[str], values: Sequence[Floats], *, together: bool
) -> tuple[tuple[Floats, ...], int, tuple[Finding, ...]]:
    """The values that are present, how many rows that loses, and a finding if any."""
    gaps = [_gaps(name, x) for name, x in zip(names, values, strict=True)]
    causes = listed(
        f"{name} ({at.size:,})" for name, at in zip(names, gaps, strict=True) if at.size
    )
    if together:
        gaps = [np.union1d(*gaps)] * 2
    kept = tuple(np.delete(x, at) if at.size else x for x, at in zip(values, gaps, strict=True))
    if not all(map(len, kept)):
        raise DataError("No pair has both of its values, so there is nothing to analyse.")
    counted = slice(1 if together else None)
    n, n_dropped = sum(map(len, kept[counted])), sum(map(len, gaps[counted]))
    return kept, n_dropped, lost_rows(n_dropped, n, f"They are in {causes}.")


def _gaps(name: str, x: Floats) -> Any:
    """Where values are missing. The others must be fit to compute with."""
    with np.errstate(all="ignore"):
        if SMALLEST**2 * x.size < np.einsum("i,i", x, x) < LARGEST**2:
            return np.empty(0, np.intp)
    if (gaps := np.flatnonzero(np.isnan(x))).size == x.size:
        raise DataError(f"There are no values in {name}, so there is nothing to analyse.")
    at = int(np.nanargmax(np.abs(x)))
    if abs(x[at]) >= LARGEST or 0 < abs(x[at]) <= SMALLEST:
        raise DataError(
            f"Value {at + 1} of {name} is {x[at]:g}, which is too extreme to compute with. "
            "Correct it, make it missing to leave it out, or change the units."
        )
    return gaps


def labelled(**given: Any) -> tuple[tuple[str, ...], list[list[Any]]]:
    """Options with a figure for each group: the groups' names, and each option's figures.

    The names come from a dict or a pandas series, and the options are matched by them.
    """
    keys: list[Any] = []
    columns = []
    for option, values in given.items():
        if isinstance(values, Mapping) or (hasattr(values, "iloc") and values.ndim == 1):
            own = dict(values.items())
            keys = keys or list(own)
            if len(own) < len(values) or own.keys() != set(keys):
                raise OptionError(
                    f"The groups of {option} are {listed(values.keys())}, but they must be "
                    f"{listed(keys)}, once each. Use the same labels, or plain lists."
                )
            values = [own[key] for key in keys]
        values = values.tolist() if isinstance(values, np.ndarray | np.generic) else values
        several = np.iterable(values) and not isinstance(values, str)
        cells = values if several else [values]
        columns.append([x.item() if isinstance(x, np.generic) else x for x in cells])
    count = len(columns[0])
    columns = [x * count if len(x) == 1 else x for x in columns]
    if not count or any(len(x) != count for x in columns):
        sizes = listed(f"{option} has {len(x)}" for option, x in zip(given, columns, strict=True))
        raise OptionError(f"Give one figure for each group in every option, but {sizes}.")
    if len(keys) == count and keys != list(range(count)):
        return tuple(map(str, keys)), columns
    return tuple(f"group {i + 1}" for i in range(count)), columns


def whole(value: Any) -> Any:
    """A count that came as a float, as an integer."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def summaries(mean: Any, sd: Any, n: Any) -> tuple[tuple[str, ...], list[Moments]]:
    """Groups known only by their figures."""
    given = {"mean": mean, "sd": sd, "n": n}
    if lacking := [option for option, value in given.items() if value is None]:
        raise OptionError(
            "Give a formula and data, or values, or all of the summary figures mean, sd and n. "
            f"These are lacking: {listed(lacking)}."
        )
    names, columns = labelled(**given)
    groups = []
    for centre, spread, size in zip(*columns, strict=True):
        require_number("sd", spread, zero=True)
        require_count("n", size := whole(size), least=2)
        if max(abs(require_finite("mean", centre)), spread) >= LARGEST or 0 < spread <= SMALLEST:
            raise OptionError(
                f"A mean of {centre:g} with an sd of {spread:g} is too extreme to compute with. "
                "Change the units."
            )
        groups.append(Moments(size, float(centre), float(spread) ** 2 * (size - 1)))
    return names if len(names) > 1 else ("x",), groups


def figures_for_call(names: Sequence[str], **given: Any) -> dict[str, Any]:
    """Such options as plain values that a call can show."""
    columns = labelled(**given)[1]
    if len(names) == 1:
        return {option: x[0] for option, x in zip(given, columns, strict=True)}
    figures: dict[str, Any] = dict(zip(given, columns, strict=True))
    if names[0] != "group 1":
        figures[next(iter(given))] = dict(zip(names, columns[0], strict=True))
    return figures
