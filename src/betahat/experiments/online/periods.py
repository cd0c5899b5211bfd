"""Time, cut into periods."""

from dataclasses import dataclass

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError
from betahat.core.numbers import number
from betahat.data.columns import Block, Column, Labels, as_dates, as_labels, days, is_temporal
from betahat.data.source import Source

LENGTHS = {"hour": 1 / 24, "day": 1.0, "week": 7.0}
_MOST = 400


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
    """Periods of one `length` from a `start`. The times run from `first` to `last`."""

    column: str
    dated: bool
    start: float
    length: float
    first: float
    last: float

    @classmethod
    def of(cls, source: Source, name: str, period: str | float | None) -> "Periods":
        def extent(block: Block) -> Floats:
            column = block.columns[name]
            x, dated = moments(name, column), isinstance(column, Labels) or column.dtype.kind == "M"
            known = x[np.isfinite(x)]
            return np.array(
                [
                    -known.min(initial=np.inf),
                    known.max(initial=-np.inf),
                    dated and known.size,
                    (known % 1).any(),
                ]
            )

        low, last, dated, fractional = source.fold(
            [name], extent, lambda a, b: np.maximum(a, b)
        ).tolist()
        if (span := last + low) < 0:
            raise DataError(f"The time '{name}' has no values. Name another column.")
        if period is not None:
            length = LENGTHS[period] if isinstance(period, str) else float(period)
        elif dated:
            length = (
                1 / 24
                if span < 3 and fractional
                else 1
                if span < _MOST
                else 7 * (span // (7 * _MOST) + 1)
            )
        else:
            length = 1 if not fractional and span < _MOST else span / 30 * (1 + 1e-9) or 1
        if span / length > 10 * _MOST:
            raise DataError(
                f"The time '{name}' spans {span / length:,.0f} such periods. Use longer ones."
            )
        return cls(name, bool(dated), float(np.floor(-low)) if dated else -low, length, -low, last)

    def __call__(self, column: Column) -> Column:
        """Each row's period, from 0."""
        places = np.floor((moments(self.column, column) - self.start) / self.length + 1e-9)
        return as_labels(np.where(np.isfinite(places), places, np.nan))

    def label(self, period: int) -> str:
        start = self.start + period * self.length
        if not self.dated:
            return number(start, 6)
        moment = np.datetime64(round(start * 1_440), "m")
        return str(moment.astype("M8[D]") if self.length % 1 == 0 else moment).replace("T", " ")
