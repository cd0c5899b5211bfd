"""Documents as the rows of a sparse matrix."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from betahat.core.arrays import Csr
from betahat.core.errors import OptionError, quoted
from betahat.core.options import plain_options, require_choice, require_flag
from betahat.core.progress import working
from betahat.core.values import Finding
from betahat.data.documents import open_documents
from betahat.data.opening import Data
from betahat.documents.analyser import Analyser, Ngrams, StopWords
from betahat.documents.collection import about_documents, options_of, text_call
from betahat.documents.vectors import Vectors, groups_in
from betahat.documents.vocabulary import Idf, Limits, Tf, Vocabulary
from betahat.formula.holding import require_room_for
from betahat.numeric.sparse import by_row, row_sizes


@plain_options
def vectorize(
    data: Data,
    *,
    column: str | None = None,
    id: str | None = None,
    by: str | None = None,
    weighting: Literal["tfidf", "counts", "binary"] = "tfidf",
    tf: Tf = "raw",
    idf: Idf = "textbook",
    normalize: bool = False,
    min_documents: int = 1,
    max_share: float = 1.0,
    max_terms: int | None = None,
    language: str | None = None,
    stop_words: StopWords = True,
    stem: bool = True,
    lemmas: bool = False,
    lowercase: bool = True,
    fold_accents: bool = False,
    numbers: bool = True,
    ngrams: Ngrams = 1,
) -> Vectors:
    """Make a sparse matrix with a row for each document and a column for each term.

    The default weight is count × log(N / df) (Spärck Jones, 1972). R's `tm::weightTfIdf` is
    `tf="length", idf="log2"`, and scikit-learn's default is `idf="smooth", normalize=True`. The
    options from `language` on are those of `tokenize`.

    Args:
        data: A table, a list of strings, or a folder of text files.
        column: The column of text. By default the only one, or the longest by far.
        id: The column that names the documents. By default their files, or their numbers from 1.
        by: A column of groups, whose top terms are printed and plotted.
        weighting: TF-IDF, plain counts, or 1 for a term that is present.
        tf: The count, 1 + its log, or the count over the document's length or greatest count.
        idf: How a rare term is favoured.
        normalize: Give each document's vector the length 1.
        min_documents: Drop the terms that are in fewer documents.
        max_share: Drop the terms that are in a greater share of the documents.
        max_terms: Keep only this many of the most frequent terms.

    >>> import betahat as bh
    >>> vectors = bh.text.vectorize(["the red car", "a red bus", "the old bus"])
    >>> vectors.terms
    ('bus', 'car', 'old', 'red')
    >>> vectors.matrix.toarray().round(2)[0]
    array([0.  , 1.1 , 0.  , 0.41])
    """
    options = options_of(locals())
    require_choice("weighting", weighting, ("tfidf", "counts", "binary"))
    require_flag("normalize", normalize)
    limits = Limits(min_documents, max_share, max_terms)
    if weighting != "tfidf":
        if (tf, idf) != ("raw", "textbook"):
            raise OptionError(f"The options tf and idf are for TF-IDF, and not for {weighting}.")
        tf, idf = "binary" if weighting == "binary" else "raw", "none"
    with working("Reading the documents"):
        documents = open_documents(data, column, aside=(id, by))
        require_room_for("terms", documents.source)
        ids, analyser = documents.ids(id), Analyser.of(documents, options)
        by, groups, names = groups_in(documents.source, by)
        vocabulary, weights = Vocabulary.learn(documents, analyser, limits, tf, idf, normalize)
    empty = int(np.count_nonzero(row_sizes(weights) == 0))
    return Vectors(
        vocabulary=vocabulary,
        weights=weights,
        ids=ids,
        by=by,
        groups=groups,
        group_names=names,
        source=documents.source,
        findings=(*about_documents(documents, analyser, empty), *_findings(vocabulary, weights)),
        library=documents.source.library,
        call=text_call(vectorize, documents, options),
    )


def _findings(vocabulary: Vocabulary, weights: Csr) -> Iterator[Finding]:
    if vocabulary.rarities.all():
        return
    weightless = (by_row(weights, weights.data) == 0) & (row_sizes(weights) > 0)
    # Any term that two documents out of two share is in them all.
    if vocabulary.n == 2 or weightless.any():
        common = vocabulary.spelt(np.flatnonzero(vocabulary.rarities == 0))
        yield Finding(
            "weightless_terms",
            f"The commonest terms have an idf of 0: {quoted(common, 5)}. Documents that share "
            "only those have a cosine of 0, even if they are the same.",
            "To count them, set the option idf to 'smooth'.",
        )
