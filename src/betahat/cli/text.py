"""The commands under `betahat text`, but for those that use a saved index."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

import betahat as bh
from betahat.cli import searching
from betahat.cli.analysis import (
    ANALYSIS,
    PRUNING,
    Analysis,
    Column,
    Id,
    Language,
    Pruning,
    TextFiles,
    analyse_text,
    given,
    open_text,
)
from betahat.cli.columns import Augment
from betahat.cli.common import OUTPUT, READING, Output, Reading, require_separate
from betahat.cli.tables import LISTING, Listing
from betahat.core.output import all_or_nothing

if TYPE_CHECKING:
    from betahat.data.documents import Documents

Tf = Annotated[
    Literal["raw", "log", "length", "max", "augmented", "binary"],
    Parameter(help="How a term's count is weighted."),
]
Idf = Literal["textbook", "smooth", "plus_one", "log2", "log10", "probabilistic", "bm25", "none"]


def _text_or_files(
    data: str, column: str | None, reading: Reading, id: str | None = None
) -> "Documents":
    from betahat.data.documents import names_files, open_documents

    opened = open_text(data, column, reading, aside=[id]) if column or names_files(data) else [data]
    return open_documents(opened, column, aside=[id])


def tokenize(
    data: str,
    /,
    *,
    column: Column = None,
    analysis: Analysis = ANALYSIS,
    listing: Listing = LISTING,
    reading: Reading = READING,
) -> None:
    """List the terms of a text, or of each document.

        betahat text tokenize "Dolor en las muñecas"

    Args:
        data: A text, a table, a folder of text files, or a .txt file with a document on each line.
    """
    from betahat.data.opening import as_frame

    documents = _text_or_files(data, column, reading)
    terms = bh.text.tokenize(documents.source, column=documents.column, **analysis.options())
    ids = documents.ids(None)
    lines: dict[str, Any] = {ids.name: ids.array, "terms": [", ".join(own) for own in terms]}
    listing.deliver((), lambda: as_frame(lines, "polars"), "", documents.source)


def vectorize(
    data: TextFiles,
    /,
    *,
    column: Column = None,
    id: Id = None,
    by: str | None = None,
    weighting: Literal["tfidf", "counts", "binary"] = "tfidf",
    tf: Tf = "raw",
    idf: Idf = "textbook",
    normalize: bool = False,
    matrix: Path | None = None,
    top_terms: Path | None = None,
    pruning: Pruning = PRUNING,
    analysis: Analysis = ANALYSIS,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Weigh the terms of each document. kmeans and pca take the file that --save writes.

    Args:
        by: A column of groups, whose top terms are printed and plotted.
        weighting: TF-IDF, plain counts, or 1 for a term that is present.
        idf: How a rare term is favoured.
        normalize: Give each document's vector the length 1.
        matrix: Write a table with a row for each document and a column for each term.
        top_terms: Write a table of each document's ten heaviest terms.
    """
    from betahat.data.files.writer import write_file

    source = open_text(data, column, reading, aside=(id, by))
    require_separate(
        source.origin.files, matrix, top_terms, output.save, output.plot, output.report
    )
    options: dict[str, Any] = (
        given(pruning) | analysis.options() | {"column": column, "id": id, "by": by}
    )
    vectors = bh.text.vectorize(
        source, weighting=weighting, tf=tf, idf=idf, normalize=normalize, **options
    )
    with all_or_nothing():
        for path, table in (matrix, vectors.table), (top_terms, vectors.top_terms):
            if path:
                write_file(table(), path)
        output.deliver((), lambda: vectors)


def index(
    data: TextFiles,
    /,
    *,
    column: Column = None,
    id: Id = None,
    scoring: Literal["bm25", "tfidf"] = "bm25",
    k1: Annotated[float, Parameter(name="--k1")] = 1.5,
    b: Annotated[float, Parameter(name=["--b", "-b"])] = 0.75,
    tf: Tf = "raw",
    idf: Idf | None = None,
    analysis: Analysis = ANALYSIS,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Index documents. With --save, the other commands can then search them.

    Args:
        scoring: BM25, or the cosine of TF-IDF vectors.
        k1: How slowly BM25 tires of a repeated term.
        b: From 0 to 1, how fully BM25 allows for a document's length.
        idf: How a rare term is favoured. By default it suits the scoring.
    """
    options = {
        "column": column,
        "id": id,
        "scoring": scoring,
        "k1": k1,
        "b": b,
        "tf": tf,
        "idf": idf,
    }
    analyse_text(bh.text.index, data, output, reading, None, **options, **analysis.options())


def classifier(
    data: TextFiles,
    /,
    *,
    column: Column = None,
    label: str | None = None,
    method: Literal["logistic", "naive_bayes"] = "logistic",
    penalty: float = 0.1,
    positive: str | None = None,
    folds: int | None = None,
    pruning: Pruning = PRUNING,
    analysis: Analysis = ANALYSIS,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Learn to label documents. predict, confusion and roc take the file that --save writes.

    Args:
        label: The column of classes. In a folder, each class has a subfolder.
        method: A ridge logistic regression, or multinomial naive Bayes.
        penalty: The ridge penalty.
        positive: Of two classes, the event. By default the later one.
        folds: Cross-validate in this many folds, and give that result in place of the model.
    """
    options = {"column": column, "label": label, "method": method, "penalty": penalty}
    options |= given(pruning) | analysis.options() | {"positive": positive}

    def fitted(source: object, **options: Any) -> object:
        fit = bh.text.classifier(source, **options)
        return fit if folds is None else bh.cross_validate(fit, folds=folds)

    analyse_text(fitted, data, output, reading, None, **options)


def sentiment(
    data: str,
    /,
    *,
    column: Column = None,
    id: Id = None,
    language: Language = None,
    lexicon: str | None = None,
    negations: str | None = None,
    stem: Annotated[bool, Parameter(negative="--no-stem")] = True,
    augment: Augment = None,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Score each document by the sentiment of its words.

    Args:
        data: A text, a table, a folder of text files, or a .txt file with a document on each line.
        lexicon: A table of words and then their scores. Any language but English needs one.
        negations: none, or the words that negate, with commas between.
        stem: Let a word that your lexicon lacks take the score of its words with the same stem.
    """
    source = _text_or_files(data, column, reading, id).source
    words = lexicon and reading.beside.open(lexicon)
    negating = negations is None or (negations != "none" and negations.split(","))
    options: dict[str, Any] = {"column": column, "id": id, "language": language, "stem": stem}
    output.deliver(
        (*source.origin.files, *(words.origin.files if words else ())),
        lambda: bh.text.sentiment(source, lexicon=words, negations=negating, **options),
        augment,
    )


def topics(
    data: TextFiles,
    /,
    k: Annotated[int, Parameter(name=["--k", "-k"])] = 10,
    *,
    column: Column = None,
    id: Id = None,
    method: Literal["lda", "nmf", "plsa", "lsa"] = "lda",
    iterations: int | None = None,
    seed: int = 0,
    augment: Augment = None,
    pruning: Pruning = PRUNING,
    analysis: Analysis = ANALYSIS,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Find k topics, and each document's mixture of them.

    Args:
        k: The number of topics.
        method: lda and plsa model counts, and nmf and lsa factor TF-IDF vectors.
        iterations: The most passes over the documents.
        seed: Fixes the start.
    """
    options = {"column": column, "id": id, "method": method, "iterations": iterations, "seed": seed}
    options |= given(pruning) | analysis.options()
    analyse_text(bh.text.topics, data, output, reading, augment, k, **options)


_text = App(name="text", help="Terms, vectors, search, classes, sentiment and topics of documents.")
for order, command in enumerate(
    [tokenize, vectorize, index, *searching.COMMANDS, classifier, sentiment, topics]
):
    _text.command(command, sort_key=order)  # type: ignore[call-overload]
COMMANDS = [_text]
