"""How numbers and missing values are spelt, as patterns that Python and polars read alike."""

import re

MISSING_TEXT = ("", "NA", "#N/A")
MISSING_NUMBER = (
    *MISSING_TEXT,
    *("NaN", "nan", "NAN", "N/A", "n/a", "na", "<NA>", "NaT", "NULL", "null", ".", ".."),
    *("#N/D", "#DIV/0!", "#¡DIV/0!", "#VALUE!", "#¡VALOR!", "#VALOR!", "#NUM!", "#¡NUM!", "#NÚM!"),
)

SPACES = " \u00a0\u202f\u2009"
GROUPING = f"[{SPACES}'’]"
DONG = ("₫", "đồng", "đ", "Đ", "VND", "VNĐ", "vnd", "vnđ")
UNIT = "|".join(("%", r"(?:R|US|MX)?\$", "[€£¥₹₡₲]", r"S/\.?", "USD|EUR|BRL|MXN|COP|CLP", *DONG))

_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_INFINITY = "[iI]nf|INF|Infinity"
PLAIN = rf"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}|{_INFINITY})"
# Codes such as 12E4, whose mantissa no program would write.
LETTERED_CODE = "(?:[0-9]{2,}E[0-9]+|[0-9]{2,}e[0-9]{2,}|[0-9]{3,}e[0-9])"
# A number that fits both decimal marks.
EITHER_WAY = "[+-]?(?:[0-9]+|[1-9][0-9]{0,2}[.,][0-9]{3})"


def numeral(decimal: str) -> str:
    """A number with this decimal mark, whose thousands may be grouped."""
    mark, group = ("[.]", ",") if decimal == "." else (",", "[.]")
    lead = "[1-9][0-9]{0,2}"
    whole = f"[0-9]+|{lead}(?:{group}[0-9]{{3}})+|{lead}(?:{GROUPING}[0-9]{{3}})+"
    return f"[+-]?(?:(?:(?:{whole})(?:{mark}[0-9]*)?|{mark}[0-9]+){_EXPONENT}|{_INFINITY})"


# Any locale's number, with its sign, its unit and an accountant's brackets.
NUMBER = (
    rf"\(?[+−-]?(?:(?:{UNIT})\s*)?\(?(?:{numeral('.')}|{numeral(',')})(?:[eE]−[0-9]+)?\)?"
    rf"(?:\s*(?:{UNIT}))?\)?"
)
_plain = re.compile(PLAIN).fullmatch
_roughly = re.compile(
    r"(?:[^0-9]{0,6}[^0-9a-zA-Z]|[A-Z]{3})?[0-9][0-9.,\s'’eE+−-]{0,40}[^0-9]{0,6}"
).fullmatch


def is_number(text: str) -> bool:
    """Whether a stripped text is a number in any locale's spelling."""
    # The first two tests spare an ordinary file the compilation of the long pattern.
    if _plain(text):
        return True
    return bool(_roughly(text) and re.fullmatch(NUMBER, text))


def is_value(text: str) -> bool:
    """Whether a stripped text is a number or starts as a date, unlike a column's name."""
    return is_number(text) or bool(re.match("[0-9]{1,4}[/.-][0-9]{1,2}[/.-][0-9]{2}", text))


def is_word(text: str) -> bool:
    """Whether a stripped text is neither a value nor a mark for a missing one."""
    return text not in MISSING_NUMBER and not is_value(text)
