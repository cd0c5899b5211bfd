"""Giving each column its type, from all of its cells."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from betahat.core.errors import quoted
from betahat.core.values import Finding
from betahat.data.files import dates, numerals
from betahat.data.files.cells import Cells, Problem, all_match, any_match, without
from betahat.data.files.dates import Dates
from betahat.data.files.doubts import doubts
from betahat.data.files.numerals import Numerals
from betahat.data.files.settings import Settings, spelt
from betahat.data.files.spelling import MISSING_NUMBER, MISSING_TEXT, is_word

_TRUE, _FALSE = "true|verdadero|verdadeiro", "false|falso"
_PLAINER = {"\r": "", "\0": "", "\u200b": "", "\ufeff": "", "\u00a0": " "}
# Every character below U+0300 is already in composed form.
_UNTIDY = r"^\s|\s$|[\x00\r\u00a0]|[^\x00-\u02ff]"
_TALL = 10_000
# What an East Asian keyboard or a word processor puts in a number.
_TYPED = dict(zip("０１２３４５６７８９．，＋－％–", "0123456789.,+-%-", strict=True))


@dataclass(frozen=True)
class Typed:
    """A table with its types, and a message for each column that could not be given one.

    `spellings` has the decimal mark, the units or the order of day and month that each column was
    read by, where one mattered. `decimal` and `order` are what the whole table showed of those.
    The mark of the columns that are `guessed` is only the one that is usual with the separator.
    """

    frame: pl.DataFrame
    findings: Sequence[Finding]
    problems: Mapping[str, str]
    spellings: Mapping[str, tuple[str, tuple[str, ...]]] = field(default_factory=dict)
    decimal: str | None = None
    order: str | None = None
    guessed: Collection[str] = ()


def type_columns(cells: Cells, settings: Settings, plain: Collection[str] = ()) -> Typed:
    """Type the String columns that are not to stay `plain`.

    What one column shows of the file's spelling settles the others.
    """
    levels = {x.name: _distinct(x) for x in cells.columns if x.dtype == pl.String}
    texts = [tidy(x, levels[x.name]) if x.name in levels else x for x in cells.columns]
    kinds = [
        x
        if x.name not in levels or x.name in plain
        else (_as_ids if settings.is_id(x.name) else _recognise)(x)
        for x in texts
    ]
    shown = [kind.evidence for kind in kinds if isinstance(kind, Numerals)]
    if cells.separator and any(
        x.dtype == pl.Float64 and x.name not in cells.guessed for x in cells.columns
    ):
        shown.append(".")
    decimal = settings.decimal or _agreed(shown)
    order = settings.dates or _agreed(kind.evidence for kind in kinds if isinstance(kind, Dates))
    # Where columns disagree about the mark, the separator's custom is no guide either.
    separator = None if {".", ","} <= set(shown) else cells.separator

    columns, problems, marks = [], {}, []
    spellings = {x.name: (".", tuple[str, ...]()) for x in texts if x.dtype == pl.Float64}
    for text, kind in zip(texts, kinds, strict=True):
        result: pl.Series | Problem
        if isinstance(kind, Dates):
            result = dates.settle(kind, order, cells.origin)
            spellings[text.name] = kind.evidence or order or "", ()
        elif not isinstance(kind, Numerals):
            result = kind
        elif isinstance(mark := numerals.settle(kind, decimal, separator, cells.origin), Problem):
            result = mark
        else:
            result = numerals.convert(kind, mark)
            marks.append((kind, mark))
            spellings[text.name] = mark * kind.has_mark, kind.units
        if isinstance(result, Problem):
            problems[text.name] = result.message
        columns.append(text if isinstance(result, Problem) else result)
    guessed = [x.texts.name for x, _ in marks if x.has_mark and not (decimal or x.evidence)]
    guessed += () if decimal else cells.guessed
    borrowed = [] if settings.decimal else _against_custom(marks, cells.separator)
    notes = _three_decimals([*dict.fromkeys(guessed + borrowed)], marks, cells)
    notes += _notes(marks, cells.origin.label, settings)
    for text, kind in zip(texts, kinds, strict=True):
        if (
            kind is text
            and text.name in levels
            and not (text.name in plain or settings.is_id(text.name))
        ):
            few = len(levels[text.name]) <= _TALL
            notes += doubts(text, tidy(levels[text.name]).unique() if few else None, cells.origin)
    return Typed(
        pl.DataFrame(columns),
        [*cells.findings, *notes],
        problems,
        spellings,
        decimal,
        order,
        guessed,
    )


def tidy(texts: pl.Series, distinct: pl.Series | None = None) -> pl.Series:
    """The texts stripped and with composed accents, and null where they are missing."""
    distinct = _distinct(texts) if distinct is None else distinct
    if _may_be_untidy(distinct):
        texts = texts.str.replace_many(_PLAINER).str.strip_chars().str.normalize("NFC")
    elif not distinct.is_in(MISSING_TEXT).any():
        return texts
    return without(texts, MISSING_TEXT)


def _may_be_untidy(texts: pl.Series) -> bool:
    if len(texts) > _TALL and not any_match(texts.head(1000), _UNTIDY):
        # Comparing lengths shows that texts are stripped ASCII in a third of a search's time.
        odd = pl.first().str.strip_chars().str.len_chars() != pl.first().str.len_bytes()
        odd_texts = texts.to_frame().lazy().filter(odd).collect(engine="streaming")
        texts = odd_texts.to_series()
    return any_match(texts, _UNTIDY)


def _distinct(texts: pl.Series) -> pl.Series:
    """The texts, without their repeats where finding those is quicker than searching them."""
    few = len(texts) > _TALL and texts.head(1000).n_unique() < 100
    return texts.unique() if few else texts


def _as_ids(texts: pl.Series) -> pl.Series:
    """Whole numbers if all are written as such, and otherwise the texts."""
    # That is how pandas writes whole numbers in a column with a gap.
    if texts.str.ends_with(".0").any():
        texts = texts.str.replace(r"^(\d+)\.0$", "$1")
    return texts.cast(pl.Int64) if all_match(texts, "0|-?[1-9][0-9]{0,17}") else texts


def _recognise(texts: pl.Series) -> pl.Series | Numerals | Dates:
    opening = texts[0]
    if opening and is_word(opening) and not any(map(str.isdigit, opening)):
        return _booleans(texts)
    values = without(texts, MISSING_NUMBER)
    if values.null_count() == len(values):
        return values.cast(pl.Float64)
    found = numerals.recognise(values) or dates.recognise(values)
    if not found and all_match(values, "[^a-z]*") and any_match(values, f"[{''.join(_TYPED)}]"):
        found = numerals.recognise(values.str.replace_many(_TYPED))
    return found or _booleans(texts)


def _booleans(texts: pl.Series) -> pl.Series:
    """The texts as booleans if that is all that they are, or else as they stand."""
    opening = texts[0]
    if opening not in (None, *MISSING_NUMBER) and opening[0] not in "tTfFvV":
        return texts
    values = without(texts, MISSING_NUMBER)
    if all_match(_distinct(values), f"(?i:{_TRUE}|{_FALSE})"):
        return values.str.contains("^[tTvV]")
    return texts


def _agreed(evidence: Iterable[str | None]) -> str | None:
    found = set(evidence) - {None}
    return found.pop() if len(found) == 1 else None


def _against_custom(marks: Sequence[tuple[Numerals, str]], separator: str | None) -> list[str]:
    """Columns such as 3.200, 950 whose point is decimal only because another column's is.

    Coordinates, times and section numbers have points in every locale.
    """
    return [
        x.texts.name
        for x, mark in marks
        if separator != ","
        and mark == "."
        and not x.evidence
        and any_match(x.digits, "[.]")
        and numerals.looks_grouped(x)
    ]


def _three_decimals(
    guessed: Sequence[str], marks: Sequence[tuple[Numerals, str]], cells: Cells
) -> list[Finding]:
    """Commas between cells speak for a decimal point, unless the decimals are suspiciously round.

    Tabs and the like are used in every locale.
    """
    points = {x.texts.name: x.digits for x, mark in marks if mark == "."}
    doubtful = [
        name
        for name in guessed
        if (cells.separator != "," and (name in points or name in cells.guessed))
        or (name in points and all_match(points[name], "[^.]*[.][0-9]00|0"))
    ]
    if not doubtful:
        return []
    message = (
        f"In {cells.origin.label}, values such as 1.500 in {quoted(doubtful, 5)} are read as "
        "decimals."
    )
    remedy = f"Use {spelt('decimal', ',')} if the point separates thousands."
    return [Finding("three_decimals", message, remedy)]


def _notes(marks: Sequence[tuple[Numerals, str]], label: str, settings: Settings) -> list[Finding]:
    """What the user should know of how the numbers were read."""
    notes = []
    commas = [column.texts.name for column, mark in marks if mark == "," and column.has_mark]
    if commas and not settings.decimal:
        message = f"In {label}, the comma is read as the decimal mark in {quoted(commas, 5)}."
        remedy = f"Use {spelt('decimal', '.')} if it separates thousands."
        notes.append(Finding("decimal_comma", message, remedy, "note"))
    if percents := [column.texts.name for column, _ in marks if column.units == ("%",)]:
        message = f"In {label}, a value such as 12% in {quoted(percents, 5)} is read as 12."
        notes.append(Finding("percent_sign", message, "Divide by 100 for proportions.", "note"))
    return notes
