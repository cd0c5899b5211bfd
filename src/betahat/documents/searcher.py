"""The result of `index`: searching, explaining and adding documents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.core.arrays import Csr, Floats, Ints, top_k
from betahat.core.charts import Axis, Bars, Chart, Panel
from betahat.core.errors import DataError, OptionError
from betahat.core.numbers import number
from betahat.core.options import require_count, require_flag
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Facts, Page, Part, Table
from betahat.data.documents import Documents, new_documents
from betahat.data.ids import Ids
from betahat.data.opening import Data, Frame, as_frame
from betahat.data.source import Texts
from betahat.documents.analyser import Analyser
from betahat.documents.collection import (
    OfDocuments,
    about_documents,
    term_panel,
)
from betahat.documents.counting import Bags, Spellings
from betahat.documents.excerpts import Excerpts
from betahat.documents.queries import Queries, queries_of
from betahat.documents.vocabulary import IDF, Vocabulary
from betahat.numeric import sparse
from betahat.numeric.retrieval import Discount
from betahat.results.result import method_text

if TYPE_CHECKING:
    from betahat.documents.ranker import Ranker
    from betahat.documents.relevance import SearchQuality

_TERMS_NAMED, _SHOWN = 5, 10


def read_documents(documents: Documents, analyser: Analyser) -> tuple[Bags, Excerpts]:
    excerpts = [Excerpts.of([])]

    def noted() -> Iterator[Texts]:
        for texts in documents:
            excerpts.append(Excerpts.of(texts))
            yield texts

    return Bags.of(noted(), len(documents), analyser), Excerpts.joined(excerpts)


def appended(
    terms: tuple[str, ...], positions: dict[str, int], bags: Bags
) -> tuple[tuple[str, ...], Csr]:
    """The terms with the new ones after them, and the new documents' counts of all those."""
    if not terms and bags.documents.all():
        return tuple(bags.terms), bags.counts
    places = bags.places_in(positions)
    new = np.flatnonzero((places < 0) & (bags.documents > 0))
    places[new] = len(terms) + np.arange(new.size)
    terms += tuple(bags.terms[i] for i in new.tolist())
    return terms, sparse.moved(bags.counts, places, len(terms))


def count_empty(counts: Csr) -> int:
    return int(np.count_nonzero(sparse.row_sizes(counts) == 0))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Index(OfDocuments):
    """It holds counts, from which the weights follow. `numbered` ids are our own, from 1."""

    vocabulary: Vocabulary
    counts: Csr
    ids: Ids
    numbered: bool
    excerpts: Excerpts
    scoring: str
    k1: float
    b: float

    def require_sound(self) -> None:
        n, width = self.counts.shape
        if not n == len(self.ids) == self.excerpts.sizes.size or width != len(
            self.vocabulary.terms
        ):
            raise ValueError("The counts do not match the documents and the terms.")

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _lengths(self) -> Floats:
        return sparse.by_row(self.counts, self.counts.data)

    @cached_property
    def _weights(self) -> Csr:
        """A document's score is the product of its row with the query's. BM25's idf is in that."""
        counts = self.counts
        if self.scoring == "tfidf":
            return sparse.unit_rows(self.vocabulary.weighed(counts))
        halfway = self.k1 * (1 - self.b + self.b * self._lengths / self._lengths.mean())
        divisors = sparse.per_cell(counts, halfway)
        divisors += counts.data
        return sparse.with_values(counts, np.divide(counts.data, divisors, out=divisors))

    @cached_property
    def _ranker(self) -> "Ranker":
        from betahat.documents.ranker import Ranker

        return Ranker.of(self._weights)

    @cached_property
    def _cosines(self) -> "Index":
        """The same documents scored by their cosines, which unlike BM25 are symmetric."""
        if self.scoring == "tfidf":
            return self
        return replace(self, scoring="tfidf", vocabulary=replace(self.vocabulary, idf="textbook"))

    def prepared(self) -> "Index":
        """The index, with all that the first search would have had to build."""
        _ = self._ranker, self.vocabulary.positions
        return self

    def _vectors(self, queries: Queries) -> tuple[Csr, Bags]:
        bags = Bags.of([queries.texts], len(queries.texts), self.vocabulary.analyser)
        weights = self.vocabulary.weighed(bags.counts, bags.places_in(self.vocabulary.positions))
        return sparse.unit_rows(weights) if self.scoring == "tfidf" else weights, bags

    def ranked(self, queries: Queries, k: int) -> Ints:
        """A row for each query with the positions of its best documents, padded with -1."""
        return self._ranker.best(self._vectors(queries)[0], k)[0]

    def search(self, query: Any, k: int = 10, *, explain: bool = False) -> Frame:
        """The `k` best documents with their `score` and `rank`, among those that score above 0.

        Args:
            query: A string; or many, as a list, a dict by their names, or a table of ids and texts.
                The hits of many have a first column that tells whose they are.
            explain: Add the `terms` that matched, the weightiest first, and the `excerpt` with
                which the document begins.
        """
        require_count("k", k)
        require_flag("explain", explain)
        queries = queries_of(query)
        with working("Searching"):
            vectors, bags = self._vectors(queries)
            best, scores = self._ranker.best(vectors, k)
            asked, ranks = np.nonzero(best >= 0)
            found, scores = best[asked, ranks], scores[asked, ranks]
            scores = np.minimum(scores, 1) if self.scoring == "tfidf" else scores
            columns = {"score": scores, "rank": ranks + 1}
            if explain:
                columns |= self._reasons(vectors[asked], found, bags.reader.spellings())
        columns = self.ids.beside(found, columns)
        if queries.ids is not None:
            name = queries.ids.name
            columns = {
                f"query_{name}" if name in columns else name: queries.ids.array[asked]
            } | columns
        return as_frame(columns, self.library)

    def _reasons(self, vectors: Csr, found: Ints, words: Spellings) -> dict[str, Any]:
        shares = vectors.multiply(self._weights[found]).tocsr()
        rows, _, terms, _ = sparse.largest_cells(shares, _TERMS_NAMED)
        named = words.of(self.vocabulary.terms[i] for i in terms.tolist())
        edges = rows.searchsorted(np.arange(found.size + 1)).tolist()
        lists = [", ".join(named[edges[i] : edges[i + 1]]) for i in range(found.size)]
        return {"terms": np.array(lists, str), "excerpt": np.array(self.excerpts.at(found), str)}

    def explain(self, query: str, document: Any) -> Frame:
        """What each term of a query adds to the score of the document with this id."""
        if not isinstance(query, str):
            raise OptionError(f"The query must be one string, but it is {query!r:.60}.")
        own, (vector, bags) = self.ids.place_of(document), self._vectors(queries_of(query))
        places, vocabulary = vector.indices, self.vocabulary
        weights, counts = (
            x[own : own + 1].toarray()[0, places] for x in (self._weights, self.counts)
        )
        order = np.argsort(-weights * vector.data, kind="stable")
        terms = [vocabulary.terms[i] for i in places[order]]
        columns: Columns = {
            "term": np.array(terms, str),
            "word": np.array(bags.reader.spellings().of(terms), str),
            "count": counts[order],
            "idf": vocabulary.rarities[places[order]],
            "score": (weights * vector.data)[order],
        }
        return as_frame(columns, self.library)

    def similar(self, document: Any, k: int = 10, *, explain: bool = False) -> Frame:
        """The `k` documents most like the one with this id. The `score` is their TF-IDF cosine."""
        require_count("k", k)
        require_flag("explain", explain)
        own, cosines = self.ids.place_of(document), self._cosines
        vector = cosines._weights[own : own + 1]
        [best], [scores] = cosines._ranker.best(vector, k + 1)
        others = np.flatnonzero((best != own) & (best >= 0))[:k]
        found, scores = best[others], np.minimum(scores[others], 1)
        columns = {"score": scores, "rank": np.arange(1, found.size + 1)}
        if explain:
            words = self.vocabulary.spellings
            columns |= cosines._reasons(vector[np.zeros_like(found)], found, words)
        return as_frame(self.ids.beside(found, columns), self.library)

    def add(self, new: Data) -> "Index":
        """Another index, with these documents too. It scores as one built from them all would."""
        from scipy.sparse import vstack

        old = self.vocabulary
        with working("Indexing"):
            documents = new_documents(new, old.column, self.ids.name)
            ids = self.ids + self._new_ids(documents)
            bags, excerpts = read_documents(documents, old.analyser)
            terms, counts = appended(old.terms, old.positions, bags)
            own = self.counts
            wider = sparse.from_rows(own.data, own.indices, own.indptr, len(terms))
            df = np.pad(old.documents, (0, len(terms) - len(old.terms))) + sparse.column_sizes(
                counts
            )
            counts = vstack([wider, counts], format="csr")
            kept = (
                x for x in self.findings if x.code not in ("empty_documents", "language_unknown")
            )
            noticed = about_documents(documents, old.analyser, count_empty(counts), n=len(ids))
            words = old.spellings + bags.reader.spellings()
            return replace(
                self,
                vocabulary=replace(old, terms=terms, spellings=words, documents=df, n=len(ids)),
                counts=counts,
                ids=ids,
                excerpts=Excerpts.joined([self.excerpts, excerpts]),
                findings=tuple(dict.fromkeys((*kept, *noticed))),
                call=method_text(self, "add", {"new": new}, {}),
            ).prepared()

    def _new_ids(self, documents: Documents) -> Ids:
        if self.numbered:
            return Ids(self.ids.name, len(self) + np.arange(1, len(documents) + 1))
        ids = documents.ids(self.ids.name)
        for row in np.flatnonzero(self.ids.positions(ids) >= 0)[:1]:
            raise DataError(
                f"The index already has a document with '{ids.texts[row]}' in '{ids.name}', as new "
                f"row {row + 1} does. Give it another id, or build the index again."
            )
        return ids

    def evaluate(
        self,
        queries: Any,
        judgments: Any,
        *,
        k: int = 10,
        gain: str | None = None,
        discount: Discount = "log2",
        depth: int = 1_000,
    ) -> "SearchQuality":
        """Measure the hits against judgments of relevance, as trec_eval does.

        Args:
            queries: A dict of texts by their names, a list, or a table of ids and texts.
            judgments: A table with the queries' id, the documents' id and perhaps a gain; or a
                dict with a list of relevant documents, or a dict of gains, for each query.
            k: The hits that precision, recall and nDCG look at.
            gain: The column of gains, in which above 0 is relevant.
            discount: "log2" divides by log2(rank + 1), and "original" leaves ranks 1 and 2 whole.
            depth: The hits that MAP and the reciprocal rank look at.
        """
        from betahat.documents.relevance import judged

        with working("Searching"):
            return judged(self, queries, judgments, k, gain, discount, depth)

    def _term_columns(self, count: int | None) -> Columns:
        terms, df = self.vocabulary.terms, self.vocabulary.documents
        least = 0 if count is None else np.sort(df)[-count:][0]
        places = np.array(sorted(np.flatnonzero(df >= least).tolist(), key=terms.__getitem__))
        places = places[top_k(df[places], count)]
        return {
            "term": [terms[i] for i in places.tolist()],
            "documents": df[places],
            "idf": self.vocabulary.rarities[places],
        }

    def _commonest(self, count: int) -> dict[str, Any]:
        top: Any = self._term_columns(count)
        return {"term": top["term"], "word": self.vocabulary.spellings.of(top["term"]), **top}

    def _tidy(self) -> Columns:
        return self._term_columns(None)

    def glance(self) -> dict[str, Cell]:
        return {
            "n": len(self),
            "n_dropped": 0,
            "n_empty": count_empty(self.counts),
            "n_terms": len(self.vocabulary.terms),
            "mean_length": float(self._lengths.mean()),
            "scoring": self.scoring,
            "language": self.vocabulary.analyser.language,
        }

    @property
    def method(self) -> str:
        if self.scoring == "tfidf":
            return f"Cosine of {self.vocabulary.weighting()}"
        idf = IDF[self.vocabulary.idf][0] or 1
        return f"BM25 with k1 = {self.k1:g}, b = {self.b:g} and idf = {idf}"

    def _page(self) -> Page:
        vocabulary, length = self.vocabulary, number(self._lengths.mean(), 3)
        facts = [
            ("Documents", f"{len(self):,}, of {length} terms on average"),
            ("Vocabulary", f"{len(vocabulary.terms):,}"),
            *vocabulary.analyser.facts(),
            ("Score", self.method),
        ]
        headers = {"term": "Term", "word": "Word", "documents": "Documents", "idf": "Idf"}
        parts: list[Part] = [
            Facts("", facts),
            Table("The commonest terms", self._commonest(_SHOWN), headers),
        ]
        lead = f"{len(self):,} documents can be searched by {len(vocabulary.terms):,} terms."
        return Page("Search index", vocabulary.column, parts, self.findings, lead)

    def _charts(self, kind: str | None) -> Sequence[Chart]:
        top = self._commonest(2 * _SHOWN)
        width = float(max(1, -(-self._lengths.max() // 40)))
        sizes = np.bincount((self._lengths // width).astype(np.intp)).astype(float)
        bars = Bars(np.arange(sizes.size) * width + (width - 1) / 2, sizes, 0.95 * width)
        panels = [
            term_panel("The commonest terms", top["word"], top["documents"], "Documents"),
            Panel("Lengths", Axis("Terms in a document"), Axis("Documents"), [bars]),
        ]
        return [Chart("The collection", panels)]
