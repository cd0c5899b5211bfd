"""The terms that were learnt from some documents, and how their counts are weighted."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from betahat.core.arrays import Csr, Floats, Ints, top_k
from betahat.core.errors import DataError, OptionError
from betahat.core.options import require_choice, require_count
from betahat.data.documents import Documents, new_documents
from betahat.data.opening import Data
from betahat.documents.analyser import Analyser
from betahat.documents.counting import Bags, Spellings
from betahat.numeric.sparse import by_row, moved, per_cell, unit_rows, with_values

Tf: TypeAlias = Literal["raw", "log", "length", "max", "augmented", "binary"]
Idf: TypeAlias = Literal[
    "textbook", "smooth", "plus_one", "log2", "log10", "probabilistic", "bm25", "none"
]


def _share(counts: Csr, combine: np.ufunc) -> Floats:
    return np.asarray(counts.data / per_cell(counts, by_row(counts, counts.data, combine)))


# Each has its formula in words, and is a function of a matrix of counts.
TF: dict[str, tuple[str, Callable[[Csr], Floats]]] = {
    "raw": ("count", lambda counts: counts.data.astype(float)),
    "log": ("(1 + log count)", lambda counts: 1 + np.log(counts.data)),
    "length": ("count / length", lambda counts: _share(counts, np.add)),
    "max": ("count / greatest count", lambda counts: _share(counts, np.maximum)),
    "augmented": ("(1 + count / greatest count) / 2", lambda x: (1 + _share(x, np.maximum)) / 2),
    "binary": ("presence", lambda counts: np.ones(counts.nnz)),
}
# These are functions of the number of documents, and of the number that have each term.
IDF: dict[str, tuple[str, Callable[[int, Any], Floats]]] = {
    "textbook": ("log(N / df)", lambda n, df: np.log(n / df)),
    "smooth": ("(1 + log((1 + N) / (1 + df)))", lambda n, df: 1 + np.log((1 + n) / (1 + df))),
    "plus_one": ("(1 + log(N / df))", lambda n, df: 1 + np.log(n / df)),
    "log2": ("log2(N / df)", lambda n, df: np.log2(n / df)),
    "log10": ("log10(N / df)", lambda n, df: np.log10(n / df)),
    "probabilistic": ("max(0, log((N - df) / df))", lambda n, df: np.log(np.fmax(n / df - 1, 1))),
    "bm25": ("log((N + 1) / (df + 0.5))", lambda n, df: np.log((n + 1) / (df + 0.5))),
    "none": ("", lambda n, df: np.ones(df.size)),
}


@dataclass(frozen=True)
class Limits:
    """Which terms are kept: by the documents that have them, and then the most frequent."""

    min_documents: int = 1
    max_share: float = 1.0
    max_terms: int | None = None

    def __post_init__(self) -> None:
        require_count("min_documents", self.min_documents)
        require_count("max_terms", 1 if self.max_terms is None else self.max_terms)
        if not isinstance(self.max_share, Real) or not 0 < self.max_share <= 1:
            raise OptionError(
                "The option max_share must be a share of the documents, above 0 and up to 1, but "
                f"it is {self.max_share!r}."
            )

    def kept(self, bags: Bags, column: str) -> Ints:
        """The positions of the terms that stay, in the order of their code points."""
        df, n = bags.documents, bags.counts.shape[0]
        require_terms(bags, column)
        kept = np.flatnonzero((df >= self.min_documents) & (df / n <= self.max_share))
        if not kept.size:
            raise OptionError(
                f"No term is in at least {self.min_documents:,} and at most "
                f"{self.max_share:.0%} of the {n:,} documents. Lower the option min_documents, or "
                "raise max_share."
            )
        order = kept[text_order(bags.terms if kept.size == df.size else _at(bags.terms, kept))]
        if self.max_terms is not None:
            totals = np.bincount(bags.counts.indices, bags.counts.data, df.size)[order]
            order = order[np.sort(top_k(totals, self.max_terms))]
        return order


def _at(terms: Sequence[str], places: Ints) -> list[str]:
    chosen: list[str] = np.fromiter(terms, object, len(terms))[places].tolist()
    return chosen


def text_order(terms: Sequence[str]) -> Ints:
    """The order of their code points. Python sorts quickly what NumPy has nearly sorted."""
    letters = np.array(terms, "U8").view(np.uint32).reshape(-1, 8)
    # A letter beyond Latin-1 hides those after it, so that the keys never contradict the order.
    beyond = np.logical_or.accumulate(letters > 254, axis=1)
    keys = np.where(beyond, 255, letters).astype(np.uint8).view(">u8").ravel().astype(np.uint64)
    order = keys.argsort()
    same = np.diff(keys[order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    texts = _at(terms, order[tied])
    order[tied] = order[tied][sorted(range(tied.size), key=texts.__getitem__)]
    return order


def require_terms(bags: Bags, column: str) -> None:
    if not bags.counts.nnz:
        raise DataError(
            f"No document in '{column}' has a term: each is empty, or has only punctuation and "
            "stop words. Check the column, or set the option stop_words to False."
        )


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Of the `n` documents in `column`, `documents` counts those with each term.

    With `unit`, each document's vector has length 1.
    """

    analyser: Analyser
    column: str
    terms: tuple[str, ...]
    spellings: Spellings
    documents: Ints
    n: int
    tf: str = "raw"
    idf: str = "none"
    unit: bool = False

    @classmethod
    def learn(
        cls, documents: Documents, analyser: Analyser, limits: Limits, tf: str, idf: str, unit: bool
    ) -> tuple["Vocabulary", Csr]:
        """The vocabulary of the documents, and their vectors."""
        require_choice("tf", tf, TF)
        require_choice("idf", idf, IDF)
        bags = Bags.of(documents, len(documents), analyser)
        kept, words = limits.kept(bags, documents.column), bags.reader.spellings()
        terms = tuple(_at(bags.terms, kept))
        if len(kept) < len(bags.terms):
            words = words.within(terms)
        own = cls(analyser, documents.column, terms, words, bags.documents[kept], len(documents))
        places, own = np.full(len(bags.terms), -1), replace(own, tf=tf, idf=idf, unit=unit)
        places[kept] = np.arange(len(kept))
        return own, own.weighed(bags.counts, places)

    def require_sound(self) -> None:
        if self.documents.shape != (len(self.terms),) or self.documents.min() < 1:
            raise ValueError("The terms do not match their frequencies.")

    @cached_property
    def positions(self) -> dict[str, int]:
        return dict(zip(self.terms, range(len(self.terms)), strict=True))

    @cached_property
    def rarities(self) -> Floats:
        """Each term's inverse document frequency."""
        return IDF[self.idf][1](self.n, self.documents)

    def weighed(self, counts: Csr, places: Ints | None = None) -> Csr:
        """Weights from counts, whose columns have these `places` among the terms.

        A document's length and greatest count include the terms that have no place.
        """
        weights = with_values(counts, TF[self.tf][1](counts))
        weights = weights if places is None else moved(weights, places, len(self.terms))
        if self.idf != "none":
            weights.data *= self.rarities[weights.indices]
        return unit_rows(weights) if self.unit else weights

    def opened(self, data: Data) -> Documents:
        return new_documents(data, self.column)

    def vectors(self, documents: Documents) -> Csr:
        """The weights of new documents. Terms that were not learnt are ignored."""
        bags = Bags.of(documents, len(documents), self.analyser)
        return self.weighed(bags.counts, bags.places_in(self.positions))

    def spelt(self, positions: Iterable[int]) -> list[str]:
        """The terms at these positions, with their stems written as words."""
        return self.spellings.of(self.terms[i] for i in positions)

    def weighting(self) -> str:
        formula = " × ".join(filter(None, (TF[self.tf][0], IDF[self.idf][0])))
        return formula + ", scaled to length 1" * self.unit
