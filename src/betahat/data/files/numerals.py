"""Columns of numbers in any locale's spelling.

`1.234` and `1,234` each have two readings. A column usually settles its own: `0.234`, `1.23`,
`1234.567` and `1.234.567` have only one. Otherwise the rest of the file is asked.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from betahat.core.errors import quoted
from betahat.data.files.cells import Origin, Problem, all_match, any_match, first
from betahat.data.files.settings import spelt
from betahat.data.files.spelling import (
    DONG,
    EITHER_WAY,
    GROUPING,
    LETTERED_CODE,
    NUMBER,
    PLAIN,
    UNIT,
    numeral,
)

OTHER_MARK = {".": ",", ",": "."}
_POINT, _COMMA = numeral("."), numeral(",")


@dataclass(frozen=True)
class Numerals:
    """A column whose texts are all numbers.

    `digits` is `texts` without units and brackets, and `marks` the decimal marks that fit them all.
    """

    texts: pl.Series
    digits: pl.Series
    marks: str
    units: tuple[str, ...] = ()

    @cached_property
    def has_mark(self) -> bool:
        """Whether the choice of decimal mark changes any value."""
        return any_match(self.digits, "[.,]")

    @property
    def evidence(self) -> str | None:
        """The decimal mark, if the column itself shows which it is."""
        return self.marks if len(self.marks) == 1 else None


def recognise(texts: pl.Series) -> Numerals | None:
    """The column as numerals, if that is all that it holds."""
    if all_match(texts, PLAIN):
        if _are_codes(texts):
            return None
        return Numerals(texts, texts, ".," if all_match(texts, EITHER_WAY) else ".")
    if not all_match(texts.head(50), "[^0-9]{0,7}(?:[0-9].*)?") or not all_match(texts, NUMBER):
        return None
    digits, units = texts, []
    if any_match(texts, "[^0-9.,+-]"):
        units = texts.str.extract(f"({UNIT})").drop_nulls().unique(maintain_order=True).to_list()
        digits = texts.str.replace(rf"\s*(?:{UNIT})\s*", "").str.replace_all("−", "-")
        if all_match(digits, r"\([0-9]{1,2}\)"):
            return None  # Labels such as (1) and (2), not an accountant's losses.
        digits = digits.str.replace(r"^\((.*)\)$", "-${1}")
        if not all_match(digits, f"{_POINT}|{_COMMA}"):
            return None
    marks = "".join(mark for mark in ".," if all_match(digits, numeral(mark)))
    return Numerals(texts, digits, marks, tuple(units))


def _are_codes(texts: pl.Series) -> bool:
    """Whether texts that would pass for decimals name things, as 12E4 and 008.45 can."""
    if all_match(texts, "[0-9eE]+"):
        return any_match(texts, f"^{LETTERED_CODE}$")
    # A measurement that is padded with zeros has one width.
    padded = texts.filter(texts.str.contains(r"^0[0-9]+\."))
    return padded.str.len_bytes().n_unique() > 1


def settle(
    column: Numerals, decimal: str | None, separator: str | None, origin: Origin
) -> str | Problem:
    """The column's decimal mark, given that of the rest of the file, if it is known."""
    if clash := _clash(column, origin):
        return clash
    if column.evidence:
        return column.evidence
    if not column.has_mark:
        return "."
    marked = first(column.digits.str.contains("[.,]"))
    used = "." if "." in column.digits[marked] else ","
    if any_match(column.digits, f"[{OTHER_MARK[used]}]"):
        # 1.234 beside 5,678: one of the two is a fraction, and only the file can say which.
        return decimal or _ambiguity(column, marked, origin)
    if set(column.units) & set(DONG):
        return OTHER_MARK[used]  # The dong has no fractions.
    if decimal:
        return decimal
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    customary = None if separator is None else "," if separator == ";" else "."
    grouped = looks_grouped(column)
    if used == customary and not grouped:
        return used
    if used == separator and grouped:
        return OTHER_MARK[used]
    return _ambiguity(column, marked, origin)


def convert(column: Numerals, decimal: str) -> pl.Series:
    """Int64 or Float64; or the texts, for codes and phone numbers, which a number would damage."""
    digits = column.digits
    if decimal == "," or any_match(digits, f",|{GROUPING}"):
        digits = digits.str.replace_all(f"[{OTHER_MARK[decimal]}]|{GROUPING}", "")
        digits = digits.str.replace(",", ".", literal=True)
    if any_match(digits, "[.eEiI]"):
        return digits.cast(pl.Float64)
    whole = digits.cast(pl.Int64, strict=False)
    if whole.null_count() > digits.null_count() or any_match(digits, r"^0[0-9]|^\+[0-9]{9}"):
        return column.texts
    return whole


def looks_grouped(column: Numerals) -> bool:
    """Whether the three digits after each mark look more like thousands than like decimals."""
    if set(column.units) - {"%"}:
        return True
    # A program that writes 950 for 950.000 does not write 12.500 for 12.5.
    digits = column.digits
    return any_match(digits, "^[+-]?[1-9][0-9]{2}$") or (
        any_match(digits, "^[+-]?[1-9][0-9]*$") and any_match(digits, "[.,][0-9]{2}0$")
    )


def _ambiguity(column: Numerals, index: int, origin: Origin) -> Problem:
    digits = column.digits[index]
    used = "." if "." in digits else ","
    return Problem(
        f"{origin.cell(column.texts, index)}, and nothing in the file shows whether that is "
        f"{digits.replace(used, '')} or a number with three decimals. Name the decimal mark: "
        f"{spelt('decimal', OTHER_MARK[used])} gives the first, and {spelt('decimal', used)} gives "
        "the second."
    )


def _clash(column: Numerals, origin: Origin) -> Problem | None:
    """The problem of a column whose cells are numbers in different spellings or units."""
    texts = column.texts
    if not column.marks:
        point, comma = (first(~column.digits.str.contains(f"^{p}$")) for p in (_COMMA, _POINT))
        one, other = sorted((point, comma))
        advice = "Use one decimal mark throughout the column."
    elif len(column.units) > 1 and not set(column.units) <= set(DONG):
        found = texts.str.extract(f"({UNIT})")
        one, other = (first(found == unit) for unit in column.units[:2])
        advice = f"Convert the values in {quoted(column.units)} to one unit."
    elif column.units == ("%",) and not all_match(texts, ".*%.*|0"):
        signed = texts.str.contains("%")
        one, other = sorted((first(signed), first(~signed & (texts != "0"))))
        advice = "Write every value in the column with a percent sign, or none."
    else:
        return None
    return Problem(
        f"{origin.cell(texts, one)} but {texts[other]!r} in row {origin.rows[other]}. {advice}"
    )
