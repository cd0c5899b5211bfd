"""Columns of dates, in ISO form or a local one."""

from dataclasses import dataclass

import polars as pl

from betahat.data.files.cells import Origin, Problem, all_match, any_match, first
from betahat.data.files.settings import spelt

_MONTHS = (
    "jan january ene enero janeiro",
    "feb february febrero fev fevereiro",
    "mar march marzo março",
    "apr april abr abril",
    "may mayo mai maio",
    "jun june junio junho",
    "jul july julio julho",
    "aug august ago agosto",
    "sep sept september septiembre setiembre set setembro",
    "oct october octubre out outubro",
    "nov november noviembre novembro",
    "dec december dic diciembre dez dezembro",
)
_MONTH_NUMBERS = {
    name: str(number)
    for number, names in enumerate(_MONTHS, start=1)
    for name in (*names.split(), f"tháng {number}", f"thg {number}")
}
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r"(?:\s*(?P<half>[AaPp])\.?\s?[Mm]\.?)?\s*(?P<zone>Z|UTC|[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_DAY, _YEAR = "(?P<day>[0-9]{1,2})", "(?P<year>[0-9]{4}|[0-9]{2})"
_NAME = r"(?P<month>[A-Za-zç]{3,10}|th(?:án)?g [0-9]{1,2})\.?"
_YEAR_FIRST = f"(?P<year>[0-9]{{4}})[/.-](?P<month>[0-9]{{1,2}})[/.-]{_DAY}"
_EITHER_FIRST = f"{_DAY}[/.-](?P<month>[0-9]{{1,2}})[/.-]{_YEAR}"
_NAMED = (
    f"(?:[Nn]gày )?{_DAY}(?: de |[ /-]){_NAME}(?: del? | năm |, |[ /-]){_YEAR}",
    f"{_NAME} {_DAY},? {_YEAR}",
)


@dataclass(frozen=True)
class Dates:
    """A column whose texts all have the form of dates, and its reading in each possible order."""

    texts: pl.Series
    readings: dict[str, pl.Series]

    @property
    def valid(self) -> list[str]:
        """The orders in which every text is a date of the calendar."""
        missing = self.texts.null_count()
        return [order for order, dates in self.readings.items() if dates.null_count() == missing]

    @property
    def evidence(self) -> str | None:
        """The order of day and month, if the column itself shows which it is."""
        return self.valid[0] if self.valid in (["dmy"], ["mdy"]) else None


def recognise(texts: pl.Series) -> Dates | None:
    """The column as dates, unless it holds other texts or codes that only have their shape."""
    column = _parse(texts)
    if column and 2 * max(map(pl.Series.count, column.readings.values())) >= texts.count():
        return column
    return None


def _parse(texts: pl.Series) -> Dates | None:
    if not all_match(texts.head(50), "(?:[A-Za-zà.]+ )?[0-9].*[0-9]{2}.*"):
        return None
    if all_match(texts, "[0-9]{4}-[0-9]{2}-[0-9]{2}"):
        return Dates(texts, {"fixed": texts.str.to_date("%Y-%m-%d", strict=False)})
    if all_match(texts, "[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.][0-9]+)?"):
        spaced = texts.str.replace("T", " ", literal=True)
        moments = spaced.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        return Dates(texts, {"fixed": moments})
    for form in (_YEAR_FIRST, _EITHER_FIRST, *_NAMED):
        if all_match(texts, form + _TIME):
            parts = texts.str.extract_groups(f"^{form}{_TIME}$").struct.unnest()
            return _from_parts(texts, parts, form)
    return None


def settle(column: Dates, order: str | None, origin: Origin) -> pl.Series | Problem:
    """The dates, given the order of day and month in the rest of the file, if it is known."""
    readings = [column.readings[valid] for valid in column.valid]
    if not readings:
        best = min(column.readings.values(), key=pl.Series.null_count)
        index = first(best.is_null() & column.texts.is_not_null())
        return Problem(
            f"{origin.cell(column.texts, index)}, which is not a date of the calendar when it is "
            "read like the rest of the column. Correct the cell."
        )
    if len(readings) == 1 or readings[0].equals(readings[1]):
        return readings[0]
    if order:
        return column.readings[order]
    return Problem(
        f"{origin.cell(column.texts, first(readings[0] != readings[1]))}, and nothing in the file "
        f"shows whether the day or the month comes first. For the day, use {spelt('dates', 'dmy')} "
        f"and for the month, use {spelt('dates', 'mdy')}."
    )


def _from_parts(texts: pl.Series, parts: pl.DataFrame, form: str) -> Dates | None:
    if form in _NAMED:
        month = parts["month"].str.to_lowercase().replace_strict(_MONTH_NUMBERS, default=None)
        if month.null_count() > texts.null_count():
            return None
        parts = parts.with_columns(month=month)
    if form != _EITHER_FIRST:
        readings = {"fixed": _assemble(parts, "month", "day")}
    elif any_match(texts, r"^[0-9]+\.[0-9]+\.[0-9]{2}$") and any_match(texts, r"\b[0-9]\."):
        return None  # Versions and section numbers: 1.2.10.
    else:
        readings = {
            "dmy": _assemble(parts, "month", "day"),
            "mdy": _assemble(parts, "day", "month"),
        }
    return Dates(texts, {order: dates.alias(texts.name) for order, dates in readings.items()})


def _assemble(parts: pl.DataFrame, month: str, day: str) -> pl.Series:
    """The parts as dates or moments, null where the calendar has no such day."""
    year = pl.col("year")
    # Two-digit years follow POSIX and R: 69 is 1969 and 68 is 2068.
    century = pl.when(year >= "69").then(pl.lit("19")).otherwise(pl.lit("20"))
    year = pl.when(year.str.len_bytes() == 2).then(century + year).otherwise(year)
    date = pl.concat_str(year, pl.col(month), pl.col(day), separator="-")
    if not parts["hour"].count():
        return parts.select(date.str.to_date("%Y-%m-%d", strict=False)).to_series()
    hour, half = pl.col("hour").cast(pl.Int64).fill_null(0), pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    minute, second = pl.col("minute").fill_null("00"), pl.col("second").fill_null("00")
    text, layout = pl.format("{} {}:{}:{}", date, hour, minute, second), "%Y-%m-%d %H:%M:%S%.f"
    if parts["zone"].count():
        text, layout = text + pl.col("zone").replace("UTC", "Z").fill_null("Z"), layout + "%#z"
    return parts.select(text.str.to_datetime(layout, time_unit="us", strict=False)).to_series()
