"""From text to a list of terms."""

from itertools import pairwise
from typing import Any

import numpy as np

from betahat.core.options import plain_options
from betahat.core.progress import working
from betahat.data.documents import Documents, open_documents
from betahat.data.opening import Data
from betahat.documents.analyser import OPTIONS, Analyser, Ngrams, StopWords
from betahat.documents.counting import Reader
from betahat.formula.holding import require_room_for


@plain_options
def tokenize(
    data: Data,
    *,
    column: str | None = None,
    language: str | None = None,
    stop_words: StopWords = True,
    stem: bool = True,
    lemmas: bool = False,
    lowercase: bool = True,
    fold_accents: bool = False,
    numbers: bool = True,
    ngrams: Ngrams = 1,
) -> Any:
    """The terms of one text as a list, or of many documents as a list of lists.

    Text is brought to Unicode's form NFKC and loses its punctuation. Stems are Snowball's (Porter,
    2001), as in R's `SnowballC::wordStem`.

    Args:
        data: A string, a list of strings, a table, or the `Path` of a file or a folder.
        column: The column of text. With it, a string is the path of a table.
        language: A name or an ISO code. By default it is recognised from the common words.
        stop_words: True drops the language's function words, "broad" its long Stopwords ISO list,
            and a list drops those words.
        stem: Cut each word to its stem.
        lemmas: Take each word's dictionary form, in place of its stem. It needs simplemma.
        lowercase: Ignore capitals.
        fold_accents: Ignore accents. Spanish keeps its ñ.
        numbers: Keep numerals.
        ngrams: Add runs of up to this many terms. A pair gives the shortest and the longest.

    >>> import betahat as bh
    >>> bh.text.tokenize("¿Dolor en las muñecas y la mano izquierda?")
    ['dolor', 'muñec', 'man', 'izquierd']
    >>> bh.text.tokenize("New York's cafés", language="en", fold_accents=True, ngrams=2)
    ['new', 'york', 'cafe', 'new york', 'york cafe']
    """
    options = {name: value for name, value in locals().items() if name in OPTIONS}
    single = isinstance(data, str) and column is None
    with working("Reading the documents"):
        listed = single or (isinstance(data, list | tuple) and {*map(type, data)} <= {str})
        documents = [[data] if single else data] if listed else open_documents(data, column)
        if isinstance(documents, Documents):
            require_room_for("tokenize", documents.source)
        lists = term_lists(documents, Analyser.of(documents, options))
    return lists[0] if single else lists


def term_lists(documents: Any, analyser: Analyser) -> list[list[str]]:
    """Each document's terms in order, followed by its n-grams, the shorter first."""
    reader = Reader(analyser)
    runs = list(reader.runs(documents))
    terms, lists = np.array(reader.terms(), object), list[list[str]]()
    for codes, ends in runs:
        own: list[list[str]] = [[] for _ in ends]
        for row in codes:
            kept = np.flatnonzero(row >= 0)
            found = terms[reader.places(row[kept])].tolist()
            edges = pairwise([0, *kept.searchsorted(ends).tolist()])
            for document, (begin, end) in zip(own, edges, strict=True):
                document += found[begin:end]
        lists += own
    return lists
