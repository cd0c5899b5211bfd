"""Finding a lexicon's words and phrases in documents, and the negations before them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.core.arrays import Array, Floats, Ints, sums_by
from betahat.data.documents import Documents
from betahat.documents.analyser import Analyser
from betahat.documents.counting import Reader
from betahat.documents.languages import CODES, stemmed
from betahat.documents.lexicons import Lexicon
from betahat.documents.stop_words import usual_list

# A negation reverses the scores of this many words after it.
REACH = 3


@dataclass(frozen=True, eq=False)
class Scorer:
    """The analyser keeps each word whole. With `stem`, an unlisted word is sought by its stem."""

    analyser: Analyser
    column: str
    lexicon: Lexicon
    negations: tuple[str, ...]
    stem: bool

    def _values(self, terms: list[str]) -> Floats:
        """Each term's score, or NaN. A negation has none of its own, unless it opens a phrase."""
        listed = self.lexicon.scores | dict.fromkeys(self.negations, np.nan)
        values = np.array([listed.get(term, np.inf) for term in terms], float)
        if self.stem and self.analyser.language in stemmed():
            stemmer = replace(self.analyser, roots="stems")
            scores = self.lexicon.by_stem(stemmer)
            # A function word can share its stem with another, as "para" does with "parado".
            usual = usual_list(CODES.get(self.analyser.language, ""))
            rest = [i for i in np.flatnonzero(np.isinf(values)).tolist() if terms[i] not in usual]
            values[rest] = [scores.get(x, np.nan) for x in stemmer.terms([terms[i] for i in rest])]
        return np.where(np.isinf(values), np.nan, values)

    def score(self, documents: Documents) -> tuple[Floats, Ints, dict[str, Any]]:
        """Each document's score, or NaN; its matches, or -1; and the totals of the terms."""
        reader = Reader(replace(self.analyser, ngrams=(1, self.lexicon.longest)))
        runs, terms = list(reader.runs(documents)), reader.terms()
        # The last place stands for a pause.
        values, negating = np.append(self._values(terms), np.nan), set(self.negations)
        negates = np.array([*(term in negating for term in terms), False])
        scores, matches, found, signs = [], [], [], []
        for codes, ends in runs:
            places = np.where(codes < 0, -1, reader.places(codes))
            at, which, sign = _matches(places, values, negates)
            owners = ends.searchsorted(at, "right")
            scores.append(sums_by(owners, sign * values[which], ends.size))
            matches.append(np.bincount(owners, minlength=ends.size))
            found.append(which)
            signs.append(sign)
        used, which = np.unique(np.concatenate(found), return_inverse=True)
        negated = np.bincount(which[np.concatenate(signs) < 0], minlength=used.size)
        words = {"words": tuple(terms[i] for i in used), "values": values[used]}
        words |= {"plain": np.bincount(which, minlength=used.size) - negated, "negated": negated}
        missing = documents.missing()
        # Scores that cancel should give exactly 0.
        totals = np.concatenate(scores).round(10) + 0.0
        return (
            np.where(missing, np.nan, totals),
            np.where(missing, -1, np.concatenate(matches)),
            words,
        )


def _matches(places: Ints, values: Floats, negates: Array) -> tuple[Ints, Ints, Floats]:
    """Where an entry starts, which it is, and its sign. Of two that overlap, the first wins."""
    listed = ~np.isnan(values)[places]
    at = np.flatnonzero(listed.any(axis=0))
    lengths = len(places) - listed[::-1, at].argmax(axis=0)
    kept, active = np.ones(at.size, bool), negates[places[0]]
    for i in np.flatnonzero(lengths > 1).tolist():
        if kept[i]:
            kept[i + 1 : at.searchsorted(at[i] + lengths[i])] = False
            active[at[i] : at[i] + lengths[i]] = False
    at, lengths = at[kept], lengths[kept]
    negated, unbroken = np.zeros(at.size, bool), np.ones(at.size, bool)
    for back in range(1, REACH + 1):
        before = np.maximum(at - back, -1)
        unbroken &= places[0, before] >= 0
        negated |= unbroken & active[before]
    return at, places[lengths - 1, at], np.where(negated, -1.0, 1.0)
