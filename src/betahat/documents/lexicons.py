"""Lists of words with their sentiment: VADER's for English, or the user's own."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.errors import DataError, quoted
from betahat.data.opening import open_source
from betahat.data.selection import classified
from betahat.data.source import require_rows
from betahat.documents.analyser import LONGEST_NGRAM, Analyser
from betahat.documents.tokenize import term_lists
from betahat.formula.specification import row_values

_POLES = {
    **dict.fromkeys(("positive", "pos", "positivo", "positiva", "tích cực"), 1.0),
    **dict.fromkeys(("negative", "neg", "negativo", "negativa", "tiêu cực"), -1.0),
    **dict.fromkeys(("neutral", "neutro", "neutra", "trung tính"), 0.0),
}
# Without its symbols such an entry is another word: "a+" would score every "a".
_SYMBOL = re.compile(r"[#$%&()*+/:;<=>@\[\\\]^{|}~]")


@dataclass(frozen=True, eq=False)
class Lexicon:
    """Words and phrases, as an analyser with no stems spells them, and their scores.

    The `skipped` entries are not words.
    """

    name: str
    entries: tuple[str, ...]
    values: Floats
    skipped: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, entries: list[Any], values: Floats, analyser: Analyser) -> "Lexicon":
        """Entries that are spelt alike get their mean score."""
        scores, skipped = defaultdict(list), []
        for entry, words, value in zip(
            entries, term_lists([entries], analyser), values, strict=True
        ):
            if len(words) > LONGEST_NGRAM:
                raise DataError(
                    f"The entry '{entry:.60}' of the lexicon has {len(words)} words, and the limit "
                    f"is {LONGEST_NGRAM}. Shorten it."
                )
            if words and not _SYMBOL.search(entry):
                scores[" ".join(words)].append(value)
            elif entry:
                skipped.append(entry)
        if not scores:
            raise DataError("The lexicon has no words. Give it words and their scores.")
        return cls(name, tuple(scores), np.array([*map(fmean, scores.values())]), tuple(skipped))

    def require_sound(self) -> None:
        if self.values.shape != (len(self.entries),) or self.longest > LONGEST_NGRAM:
            raise ValueError("The entries do not match their scores.")

    @cached_property
    def scores(self) -> dict[str, float]:
        return dict(zip(self.entries, self.values.tolist(), strict=True))

    @cached_property
    def longest(self) -> int:
        return 1 + max(entry.count(" ") for entry in self.entries)

    def by_stem(self, analyser: Analyser) -> dict[str, float]:
        """The mean score of the words with each stem, where they agree in sign."""
        scores = defaultdict(list)
        for stem, value in zip(analyser.terms(self.entries), self.values.tolist(), strict=True):
            scores[stem].append(value)
        return {stem: fmean(x) for stem, x in scores.items() if min(x) * max(x) > 0}


@cache
def english() -> Lexicon:
    """The words of VADER (Hutto and Gilbert, 2014), without its emoticons and numerals."""
    text = (files("vaderSentiment") / "vader_lexicon.txt").read_text(encoding="utf-8")
    rows = [line.split("\t") for line in text.splitlines()]
    scores = {row[0]: float(row[1]) for row in rows if row[0].isalpha() and row[0].islower()}
    return Lexicon("VADER", tuple(scores), np.array([*scores.values()]))


def own_lexicon(given: Any, analyser: Analyser) -> Lexicon:
    """From a dict of scores, or a table of words and then their scores or polarities."""
    if isinstance(given, Mapping) and not any(np.ndim(value) for value in given.values()):
        given = {"word": [*map(str, given)], "score": [*given.values()]}
    require_rows(source := open_source(given))
    if len(source.names) != 2:
        raise DataError(
            "A lexicon needs two columns, the words and then their scores, but it has "
            f"{quoted(source.names)}."
        )
    word, score = source.names
    entries = [text or "" for text in chain.from_iterable(source.texts(word))]
    if polar := classified(source, [score])[0][score] == "categorical":
        poles = ((text or "").strip().lower() for text in chain.from_iterable(source.texts(score)))
        values = np.array([_POLES.get(pole, np.nan) for pole in poles])
    else:
        values = row_values("score", score, source, {})
    for row in np.flatnonzero(~(np.abs(values) < 1e100))[:1]:
        raise DataError(
            f"The word '{entries[row]}' in row {row + 1} of the lexicon has no usable score. Give "
            "a number, 'positive' or 'negative'."
        )
    if score.lower() in _POLES and source.origin.path and polar:
        # The file has no header, and its first entry was taken for one.
        entries, values = [word, *entries], np.append(_POLES[score.lower()], values)
    return Lexicon.of(source.origin.path or "Your own", entries, values, analyser)
