"""What an analyst should know about a column before modelling it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from betahat.core.arrays import Ints
from betahat.core.errors import listed, quoted
from betahat.core.numbers import number, percent
from betahat.core.values import Finding, Severity
from betahat.data.columns import Labels, level_text, lookalikes
from betahat.data.files.spelling import MISSING_NUMBER, is_number, is_word
from betahat.data.files.stray import stray_text
from betahat.data.identifiers import FEWEST_IDENTIFIED, named_as_identifier, too_dense
from betahat.explore.summaries import Sorted

# A finding's code, and the words about one column that go into its list.
Fault = tuple[str, str]

MANY_MISSING = 0.2
_SENTINELS = (-1, -9, *(sign * (10**k - 1) for k in range(2, 10) for sign in (-1, 1)))
_WORDING: dict[str, tuple[str, str, Severity]] = {
    "empty_columns": (
        "These columns have no values: {}.",
        "Leave them out, since a model drops every row that lacks a value.",
        "caution",
    ),
    "many_missing": (
        "These columns lack many values: {}.",
        "A model that uses one drops those rows. Find out why they are missing.",
        "caution",
    ),
    "constant_columns": (
        "These columns have only one value: {}.",
        "Leave them out of models, since they cannot explain anything.",
        "note",
    ),
    "identifiers": (
        "These columns look like identifiers, with a different value in nearly every row: {}.",
        "Leave them out of models, unless the number stands for time or order.",
        "note",
    ),
    "stray_text": (
        "These columns are numbers but for some text, and so are treated as categories: {}.",
        "Correct those cells, or empty them if the value is missing.",
        "caution",
    ),
    "numbers_as_text": (
        "These columns hold numbers as text, and so are treated as categories: {}.",
        "Convert them to numbers if they are measurements and not codes.",
        "caution",
    ),
    "similar_levels": (
        "Some levels differ only in letter case or spaces, and are counted apart: {}.",
        "If they are the same, spell them the same way in the data.",
        "caution",
    ),
    "infinite_values": (
        "These columns have infinite values, which their figures leave out: {}.",
        "Look for a division by zero or a log of zero, and correct or empty those cells.",
        "caution",
    ),
    "sentinel_codes": (
        "These values lie apart from the rest and look like codes for a missing value: {}.",
        "If they are, empty those cells, since they distort every figure of the column.",
        "caution",
    ),
    "extreme_values": (
        "These columns have values over ten times the interquartile range beyond a quartile: {}.",
        "Check them for mistakes. If they are real, consider a log or a method based on ranks.",
        "caution",
    ),
}


def findings_of(faults: list[Fault]) -> Iterator[Finding]:
    """One finding of each kind, however many columns it is about."""
    for code, (message, remedy, severity) in _WORDING.items():
        if items := [words for found, words in faults if found == code]:
            yield Finding(code, message.format(listed(items)), remedy, severity)


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def count_faults(name: str, figures: Mapping[str, Any]) -> Iterator[Fault]:
    n, missing = figures["n"], figures["missing"]
    if not n:
        yield "empty_columns", f"'{name}'"
    elif missing >= MANY_MISSING * (n + missing):
        yield "many_missing", f"'{name}' ({percent(missing / (n + missing))})"
    if n > 1 and figures.get("top_share") == 1:
        yield "constant_columns", f"'{name}'"


def number_faults(name: str, column: Sorted, figures: Mapping[str, Any]) -> Iterator[Fault]:
    x = column.values
    if column.infinite:
        yield "infinite_values", f"'{name}' ({_rows(column.infinite)})"
    if figures["distinct"] < 2:
        return
    unique = figures["distinct"] == x.size >= FEWEST_IDENTIFIED and column.whole
    if unique and (
        named_as_identifier(name) or too_dense(x.size, float(x[-1]) - float(x[0]), x.size)
    ):
        yield "identifiers", f"'{name}'"
        return
    for sign in (1, -1):
        code = float(x[::sign][0])
        if code in _SENTINELS:
            rest = x[::sign][(count := column.count(code, code)) :]
            if rest.size and _lies_apart(code, float(rest[0]), float(rest[-1])):
                yield "sentinel_codes", f"{number(code)} in '{name}' ({_rows(count)})"
                x = rest[::sign]
    low, high = column.fences
    count = int(x.searchsorted(low) + x.size - x.searchsorted(high, "right"))
    if count and x.size >= 8:
        farthest = max(float(x[0]), float(x[-1]), key=lambda end: abs(end - figures["median"]))
        yield "extreme_values", f"'{name}' ({_rows(count)}, as far as {number(farthest)})"


def _lies_apart(code: float, nearest: float, farthest: float) -> bool:
    """Whether the gap to the other values is wide, or the code is their only negative one."""
    gap, span = abs(code - nearest), abs(farthest - nearest)
    if code == -1:
        return nearest >= 5 and gap > span / 10
    return (code < 0 <= nearest) or (span > 0 and gap > max(span / 2, abs(code) / 10))


def level_faults(name: str, labels: Labels, counts: Ints) -> Iterator[Fault]:
    used = np.flatnonzero(counts)
    if labels.logical or not used.size:
        return
    unique = used.size >= max(FEWEST_IDENTIFIED, 0.95 * counts.sum())
    # A sample of the levels spares a column of a million names the search for numbers.
    sample = [level_text(labels.levels[i]).strip() for i in used[:: 1 + used.size // 100]]
    numerals = sum(map(is_number, sample))
    numeric = not labels.declared and 2 * numerals > sum(x not in MISSING_NUMBER for x in sample)
    if unique and not numeric:
        yield "identifiers", f"'{name}'"
        return
    texts = [level_text(labels.levels[i]) for i in used.tolist()]
    if not numeric:
        yield from _similar_levels(name, texts)
    elif (stray := stray_text(texts)) is not None:
        # Many different words among numbers are codes, such as those of tickets.
        if sum(map(is_word, sample)) <= max(3, len(sample) // 10):
            row = int((labels.codes == used[texts.index(stray)]).argmax()) + 1
            yield "stray_text", f"'{name}' ('{stray[:40]}' in row {row})"
    else:
        codes = unique and all(map(str.isdecimal, sample))
        yield "identifiers" if codes else "numbers_as_text", f"'{name}'"


def _similar_levels(name: str, texts: list[str]) -> Iterator[Fault]:
    if pair := lookalikes(texts):
        yield "similar_levels", f"'{name}' ({quoted(sorted(pair))})"
