"""Text cells that are probably slips: a word among numbers, or a level in another case."""

from collections.abc import Iterator

import polars as pl

from betahat.core.values import Finding
from betahat.data.columns import lookalikes
from betahat.data.files.cells import Origin, first, without
from betahat.data.files.spelling import MISSING_NUMBER, NUMBER, is_number

_CELLS_SEEN, _MOST_LEVELS, _FEW_LEVELS = 60, 1_000, 20


def doubts(texts: pl.Series, distinct: pl.Series | None, origin: Origin) -> Iterator[Finding]:
    """`distinct` has the column's texts once each, unless they are too many to be levels."""
    opening = [x for x in texts.head(_CELLS_SEEN) if x is not None and x not in MISSING_NUMBER]
    if 3 * sum(map(is_number, opening)) >= 2 * len(opening) > 0:
        yield from _stray(without(texts, MISSING_NUMBER), origin)
    elif distinct is not None and len(distinct) <= min(
        _MOST_LEVELS, max(_FEW_LEVELS, len(texts) / 2)
    ):
        yield from _other_case(texts, distinct, origin)


def _stray(texts: pl.Series, origin: Origin) -> Iterator[Finding]:
    """Codes such as ticket numbers have many different words, and slips have few."""
    words = ~texts.str.contains(f"^(?:{NUMBER})$")
    count = int(words.sum())
    if count and (
        count <= 0.02 * len(texts)
        or (texts.filter(words).n_unique() <= 2 and 3 * count <= texts.count())
    ):
        yield Finding(
            "stray_text",
            f"{origin.cell(texts, first(words))}, among numbers, so the whole column is read as "
            "text.",
            "Correct the cell, or write NA for a missing value. If these are categories, nothing "
            "is lost.",
        )


def _other_case(texts: pl.Series, distinct: pl.Series, origin: Origin) -> Iterator[Finding]:
    if pair := lookalikes(sorted(distinct.drop_nulls())):
        rare, usual = sorted(pair, key=lambda level: int((texts == level).sum()))
        yield Finding(
            "similar_levels",
            f"{origin.cell(texts, first(texts == rare))} and {usual!r} in row "
            f"{origin.rows[first(texts == usual)]}. They differ only in letter case, and are "
            "treated as different.",
            "If they are the same, spell them the same way in the file.",
        )
