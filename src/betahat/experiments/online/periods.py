"""Time, cut into periods."""

from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError
from betahat.core.numbers import number
from betahat.data.columns import Column, Labels, as_dates, as_labels, days, is_temporal
from betahat.data.source import Source, scattered

LENGTHS = {"hour": 1 / 24, "day": 1.0, "week": 7.0}
_MOST_WHOLE, _PARTS, _SAMPLE = 400, 30, 4_000
# A day in each unit of Unix time, which is taken to lie between 2001 and 2065.
_UNIX_DAYS = (86_400, 86_400_000)


def moments(name: str, column: Column) -> Floats:
    """Times as numbers: dates are days since 1970."""
    if isinstance(column, Labels) and column.codes.max(initial=-1) >= 0:
        if (dates := as_dates(column.levels)) is None:
            raise DataError(
                f"The time '{name}' must hold dates or numbers, but it holds text such as "
                f"'{column.levels[column.codes.max()]}'. Write dates as 2025-04-03."
            )
        column = column.spread(dates, np.datetime64("NaT", "us"))
    if isinstance(column, Labels):
        return np.full(len(column.codes), np.nan)
    return days(column) if is_temporal(column) else np.asarray(column, float)


@dataclass(frozen=True)
class Periods:
    """Periods of one `length` from a `start`. Times are over `unit`; most are in a `span`."""

    column: str
    dated: bool
    unit: float
    start: float
    length: float
    span: float

    @classmethod
    def of(cls, source: Source, name: str, period: str | float | None) -> "Periods":
        column = source.take([name], scattered(source.n_rows, _SAMPLE)).columns[name]
        x = moments(name, column)
        if not (x := np.sort(x[np.isfinite(x)])).size:
            raise DataError(f"The time '{name}' has hardly any values. Name another column.")
        # A stray date must not set the periods.
        x = x[x.size // 50 : x.size - x.size // 50]
        unit = next((day for day in _UNIX_DAYS if 11_500 < x[0] / day <= x[-1] / day < 35_000), 1)
        dated, x = unit > 1 or isinstance(column, Labels) or column.dtype.kind == "M", x / unit
        span, fractional = float(x[-1] - x[0]), (x % 1).any()
        if period is not None:
            length = LENGTHS[period] if isinstance(period, str) else float(period)
        elif dated:
            length = 1 / 24 if span < 3 and fractional else 1
        else:
            length = 1 if not fractional and span < _MOST_WHOLE else span / _PARTS or 1
        if span / length > 10 * _MOST_WHOLE:
            raise DataError(
                f"The time '{name}' spans {span / length:,.0f} such periods. Use longer ones."
            )
        return cls(name, dated, unit, float(np.floor(x[0]) if dated else x[0]), length, span)

    def __call__(self, column: Column) -> Column:
        """Each row's period."""
        places = np.floor(
            (moments(self.column, column) / self.unit - self.start) / self.length + 1e-9
        )
        return as_labels(np.where(np.isfinite(places), places, np.nan))

    def label(self, period: int) -> str:
        start = self.start + period * self.length
        if not self.dated:
            return number(start, 6)
        moment = np.datetime64(round(start * 1_440), "m")
        return str(moment.astype("M8[D]") if self.length % 1 == 0 else moment).replace("T", " ")
