"""Documents as runs of terms, and as a sparse matrix of their counts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, repeat

import numpy as np

from betahat.core.arrays import Array, Csr, Ints
from betahat.core.progress import report_share
from betahat.core.threads import crunching
from betahat.data.source import Texts
from betahat.documents.analyser import Analyser
from betahat.numeric.sparse import column_sizes, from_rows

_PAUSE, _DROPPED = -1, -2


def _at_least(array: Array, size: int) -> Array:
    """The array, or a longer one that starts with it and goes on with zeros."""
    if size <= array.size:
        return array
    return np.concatenate([array, np.zeros(max(size, 2 * array.size) - array.size, array.dtype)])


@dataclass(frozen=True, eq=False)
class Spellings:
    """The word to show for each stem."""

    stems: tuple[str, ...] = ()
    words: tuple[str, ...] = ()

    @cached_property
    def _words(self) -> dict[str, str]:
        return dict(zip(self.stems, self.words, strict=True))

    def of(self, terms: Iterable[str]) -> list[str]:
        return [" ".join([self._words.get(x, x) for x in term.split(" ")]) for term in terms]

    def __add__(self, others: "Spellings") -> "Spellings":
        """With the stems that only the others have."""
        words = others._words | self._words
        return Spellings(tuple(words), tuple(words.values()))

    def within(self, terms: Iterable[str]) -> "Spellings":
        """Only those that these terms need."""
        kept = [*map(set(" ".join(terms).split(" ")).__contains__, self.stems)]
        return Spellings(tuple(compress(self.stems, kept)), tuple(compress(self.words, kept)))


class Reader:
    """Reads documents as codes: twice a term's number, or twice an n-gram's number plus 1.

    Each distinct word is analysed only once.
    """

    def __init__(self, analyser: Analyser) -> None:
        from betahat.documents.words import Numbering

        self._analyser, self._grams = analyser, Numbering()
        self._numbers = {"": _DROPPED // 2}
        self._words: list[str] = []
        # For the pause, and then for each word.
        self._codes, self._uses = np.array([_PAUSE], np.int32), np.zeros(1, np.int64)

    @property
    def code_count(self) -> int:
        return 2 * max(len(self._numbers), self._grams.keys.size)

    def _learn(self, new: list[str]) -> None:
        spelt, numbers, start = self._analyser.spelt(new), self._numbers, len(self._words) + 1
        codes = [2 * numbers.setdefault(x, len(numbers) - 1) for x in self._analyser.terms(spelt)]
        self._words += spelt
        self._codes, self._uses = (
            _at_least(x, start + len(new)) for x in (self._codes, self._uses)
        )
        self._codes[start : start + len(new)] = codes

    def runs(self, documents: Iterable[Texts]) -> Iterator[tuple[Ints, Ints]]:
        """For some documents at a time, the codes that start at each place, and where each ends.

        The codes have a row for each length of n-gram, and are negative where there is none. An
        n-gram skips stop words, but does not cross punctuation.
        """
        from betahat.documents.words import passages

        low, high = self._analyser.ngrams
        for passage in passages(documents, keep_case=self._analyser.keeps_case):
            self._learn(passage.new)
            words, ends = np.add(passage.words, 1, dtype=np.intp), passage.ends
            np.add.at(self._uses, words, 1)
            codes = self._codes.take(words)
            if high > 1:
                kept = np.flatnonzero(codes != _DROPPED)
                codes, ends = codes[kept], kept.searchsorted(ends)
            rows: list[Ints] = [codes]
            for shift in range(1, high):
                last = np.full_like(codes, _PAUSE)
                last[:-shift] = codes[shift:]
                keys = (rows[-1].astype(np.int64) + 1 << 32 | last) * (
                    np.minimum(rows[-1], last) >= 0
                )
                rows.append(2 * self._grams(keys.view(np.uint64))[0] + 1)
            yield np.stack(rows[low - 1 :]), ends

    def terms(self) -> list[str]:
        """Every term and then every n-gram that has been read."""
        terms, keys = list(self._numbers)[1:], self._grams.keys.view(np.int64)
        openings, lasts = self.places((keys >> 32) - 1), (keys & 0xFFFFFFFF) >> 1
        for opening, last in zip(openings.tolist(), lasts.tolist(), strict=True):
            terms.append(f"{terms[opening]} {terms[last]}")
        return terms

    def places(self, codes: Ints) -> Ints:
        """Where the terms with these codes are in `terms`."""
        places: Ints = codes >> 1
        if self._grams.keys.size:
            places += (codes & 1) * codes.dtype.type(len(self._numbers) - 1)
        return places

    def spellings(self) -> Spellings:
        """Each term, n-grams aside, with the word that most often gave it."""
        codes, uses = (x[1 : len(self._words) + 1] for x in (self._codes, self._uses))
        order = np.lexsort((-uses, codes))
        firsts = order[(np.diff(codes[order], prepend=_DROPPED) > 0)].tolist()
        return Spellings(tuple(self._numbers)[1:], tuple(map(self._words.__getitem__, firsts)))


@dataclass(frozen=True)
class Bags:
    """`counts` has a row for each document and a column for each of `terms`."""

    terms: list[str]
    counts: Csr
    reader: Reader

    @classmethod
    def of(cls, documents: Iterable[Texts], n: int, analyser: Analyser) -> "Bags":
        """Count the terms of `n` documents."""
        from betahat.kernels.documents.scanning import count_terms

        reader, places, done = Reader(analyser), np.zeros(0, np.int32), 0
        columns, counts, sizes = list[Ints](), list[Ints](), [np.zeros(1, np.int64)]
        with crunching(100 * n):
            for codes, ends in reader.runs(documents):
                places, row_ends = _at_least(places, reader.code_count), np.empty_like(ends)
                cells = np.empty((2, codes.size), np.int32)
                size = count_terms(codes, ends, places, cells[0], cells[1], row_ends)
                columns.append(cells[0, :size].copy())
                counts.append(cells[1, :size].copy())
                sizes.append(np.diff(row_ends, prepend=0))
                report_share((done := done + ends.size) / max(n, 1))
        terms, columns = reader.terms(), [np.concatenate([*map(reader.places, columns)])]
        matrix = from_rows(
            np.concatenate(counts), columns[0], np.concatenate(sizes).cumsum(), len(terms)
        )
        return cls(terms, matrix, reader)

    @cached_property
    def documents(self) -> Ints:
        """How many documents have each term. An n-gram that is too short to count has none."""
        return column_sizes(self.counts)

    def places_in(self, positions: Mapping[str, int]) -> Ints:
        """Where each term is in another vocabulary, or -1."""
        return np.fromiter(map(positions.get, self.terms, repeat(-1)), np.int32, len(self.terms))
