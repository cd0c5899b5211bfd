"""A search index, scored by BM25 or by the cosine of TF-IDF vectors."""

from typing import Literal

from betahat.core.errors import OptionError
from betahat.core.options import plain_options, require_choice, require_number
from betahat.core.progress import working
from betahat.data.documents import open_documents
from betahat.data.opening import Data
from betahat.documents.analyser import Analyser, Ngrams, StopWords
from betahat.documents.collection import (
    about_documents,
    options_of,
    text_call,
)
from betahat.documents.searcher import Index, appended, count_empty, read_documents
from betahat.documents.vocabulary import IDF, TF, Idf, Tf, Vocabulary, require_terms
from betahat.formula.holding import require_room_for


@plain_options
def index(
    data: Data,
    *,
    column: str | None = None,
    id: str | None = None,
    scoring: Literal["bm25", "tfidf"] = "bm25",
    k1: float = 1.5,
    b: float = 0.75,
    tf: Tf = "raw",
    idf: Idf | None = None,
    language: str | None = None,
    stop_words: StopWords = True,
    stem: bool = True,
    lemmas: bool = False,
    lowercase: bool = True,
    fold_accents: bool = False,
    numbers: bool = True,
    ngrams: Ngrams = 1,
) -> Index:
    """Index documents, to search them and to find similar ones.

    BM25 (Robertson and Zaragoza, 2009) has Lucene's form: each term of the query adds
    idf × count / (count + k1 × (1 - b + b × length / mean length)), and its idf is always above 0.
    The options from `language` on are those of `tokenize`, and queries are read in the same way.

    Args:
        data: A table, a list of strings, or a folder of text files.
        column: The column of text. By default the only one, or the longest by far.
        id: The column that names the documents. By default their files, or their numbers from 1.
        scoring: BM25, or the cosine of the query's and the document's TF-IDF vectors.
        k1: How slowly BM25 tires of a repeated term.
        b: From 0 to 1, how fully BM25 allows for a document's length.
        tf: For TF-IDF, as in `vectorize`.
        idf: As in `vectorize`. By default "bm25" or "textbook", to suit the scoring.

    >>> import betahat as bh
    >>> notes = ["Dolor en la mano derecha", "Fractura del codo", "Las manos están hinchadas"]
    >>> bh.text.index(notes).search("dolor de manos")["document"].to_list()
    [1, 3]
    """
    options = options_of(locals())
    require_choice("scoring", scoring, ("bm25", "tfidf"))
    require_choice("tf", tf, TF)
    require_choice("idf", idf, (None, *IDF))
    require_number("k1", k1, zero=True)
    require_number("b", b, zero=True)
    if b > 1 or k1 > 1_000:
        raise OptionError(f"The option b is at most 1 and k1 at most 1000, but they are {b}, {k1}.")
    if tf != "raw" if scoring == "bm25" else (k1, b) != (1.5, 0.75):
        raise OptionError("The option tf is for the scoring 'tfidf', and k1 and b are for 'bm25'.")
    with working("Indexing"):
        documents = open_documents(data, column, aside=[id])
        require_room_for("terms", documents.source)
        ids, analyser = documents.ids(id), Analyser.of(documents, options)
        bags, excerpts = read_documents(documents, analyser)
        require_terms(bags, documents.column)
        terms, counts = appended((), {}, bags)
        rarity = idf or ("bm25" if scoring == "bm25" else "textbook")
        df, words = bags.documents[bags.documents > 0], bags.reader.spellings()
        return Index(
            vocabulary=Vocabulary(
                analyser, documents.column, terms, words, df, len(ids), tf, rarity
            ),
            counts=counts,
            ids=ids,
            numbered=id is None and not documents.source.origin.folder,
            excerpts=excerpts,
            scoring=scoring,
            k1=float(k1),
            b=float(b),
            source=documents.source,
            findings=tuple(about_documents(documents, analyser, count_empty(counts))),
            library=documents.source.library,
            call=text_call(index, documents, options),
        ).prepared()
