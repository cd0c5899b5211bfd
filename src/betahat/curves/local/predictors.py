"""The predictors of a smoother: what they may be, and the units in which they are compared."""

from collections.abc import Sequence

import numpy as np

from betahat.core.arrays import Floats, Ints
from betahat.core.charts import Axis
from betahat.core.errors import DataError, FitError, quoted
from betahat.core.options import require_count
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame
from betahat.formula.syntax import Name
from betahat.formula.variables import Factor

MOST_PREDICTORS = 4


def require_numbers(frame: ModelFrame, names: Sequence[str], subject: str, remedy: str) -> None:
    """Refuse a predictor that is not one column of numbers that vary."""
    for name in names:
        variable = frame.survey.variables[name]
        if isinstance(variable, Factor):
            raise DataError(
                f"{subject} needs numbers, but '{name}' holds the categories "
                f"{quoted(variable.positions, 5)}. {remedy}"
            )
        if len(variable.low) > 1:
            raise DataError(
                f"{subject} needs predictors of one column, and '{name}' has "
                f"{len(variable.low)}. Give the column itself, since the smoother finds its shape."
            )
        if variable.low == variable.high and not frame.source.resampled:
            raise FitError(
                f"'{name}' is {variable.low[0]:g} in every row that is used, so {subject} has "
                "nothing to smooth over. Remove it from the formula."
            )


def _power_of_two(size: float) -> float:
    """A divisor that keeps squares in range, and rounds nothing."""
    return float(2.0 ** np.frexp(size)[1])


def _trimmed_deviation(x: Floats) -> float:
    """Without a tenth of the rows at either end, unless the rest are all equal."""
    unit, trim = _power_of_two(float(np.ptp(x))), -(-x.size // 10)
    ordered = np.sort(x) / unit
    for part in (ordered[trim:-trim], ordered):
        if part.size and part[0] < part[-1]:
            return float(part.std(ddof=1)) * unit
    return unit


def scales_of(x: Floats, *, trimmed: bool) -> Floats:
    """What to divide each row of `x` by: its own spread, or else the same number for all."""
    if trimmed and len(x) > 1:
        return np.array([_trimmed_deviation(row) for row in x])
    return np.full(len(x), _power_of_two(np.ptp(x, axis=1).max()))


def distinct(points: Floats) -> tuple[Floats, Ints]:
    """The different points in increasing order of the first predictor, and each one's place."""
    order = np.lexsort(points[::-1]) if len(points) > 1 else points[0].argsort()
    ordered, places = points.take(order, axis=1), np.empty(order.size, np.intp)
    fresh = np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0))
    places[order] = np.cumsum(fresh) - 1
    return ordered.compress(fresh, axis=1), places


def grid_points(points: int | None, variables: int) -> int:
    """The points along each variable of a grid, which has at most a million in all."""
    count = (100, 30, 10, 6)[variables - 1] if points is None else points
    require_count("points", count, 2, (1_000_000, 1_000, 100, 31)[variables - 1])
    return int(count)


def _is_date(design: Design, name: str) -> bool:
    return name in (Name(column).text for column in design.dates)


def as_written(design: Design, name: str, value: float) -> str:
    """A predictor's value as the user knows it."""
    if _is_date(design, name) and abs(value) < 1e7:
        return str(np.datetime_as_string(np.datetime64(round(value * 86_400), "s"), "auto"))
    return f"{value:g}"


def on_axis(design: Design, name: str, values: Floats) -> tuple[Axis, Floats]:
    """An axis for a predictor, and values as places on it. Dates are held as days since 1970."""
    if not _is_date(design, name):
        return Axis(name), values
    variable = design.variables[name]
    assert not isinstance(variable, Factor)
    if variable.high[0] - variable.low[0] > 3 * 365:
        return Axis(name), 1970 + values / 365.2425
    first = int(variable.low[0] // 1)
    return Axis(f"{name}, in days since {np.datetime64(first, 'D')}"), values - first
