"""The commands that use a saved search index."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from betahat.cli.analysis import TextFiles, open_text, saved
from betahat.cli.common import OUTPUT, READING, Output, Reading
from betahat.cli.tables import LISTING, Listing
from betahat.core.errors import OptionError

IndexFile = Annotated[Path, Parameter(help="A file written by `betahat text index --save`.")]
Hits = Annotated[int, Parameter(name=["--k", "-k"], help="The number of hits.")]


def _index(path: Path) -> Any:
    return saved(path, "Index", "text index")


def search(
    index: IndexFile,
    query: str | None = None,
    /,
    *,
    queries: str | None = None,
    k: Hits = 10,
    listing: Listing = LISTING,
    reading: Reading = READING,
) -> None:
    """Find the documents that best match a query, and the terms that explain each.

    Args:
        query: The words to look for, in quotes.
        queries: Many queries: a table of ids and texts, or a .txt file with one on each line.
    """
    if (query is None) == (queries is None):
        raise OptionError("Give either a query in quotes, or a file of them with --queries.")
    source = open_text(queries, None, reading, aside=[...]) if queries else None
    listing.deliver(
        (index,),
        lambda: _index(index).search(source or query, k, explain=True),
        "No document matches.",
        source,
    )


def similar(
    index: IndexFile, document: str, /, *, k: Hits = 10, listing: Listing = LISTING
) -> None:
    """Find the documents that are most like one of the index's own.

    Args:
        document: Its id.
    """
    listing.deliver(
        (index,),
        lambda: _index(index).similar(document, k, explain=True),
        "No other document shares a telling term with it.",
    )


def add(
    index: IndexFile, data: TextFiles, /, *, output: Output = OUTPUT, reading: Reading = READING
) -> None:
    """Make an index with more documents, which --save writes to another file."""
    if not output.save:
        raise OptionError("Name a file for the larger index with --save.")
    old = _index(index)
    source = open_text(data, old.vocabulary.column, reading, known=True, aside=[old.ids.name])
    output.deliver((index, *source.origin.files), lambda: old.add(source))


def evaluate(
    index: IndexFile,
    queries: str,
    judgments: str,
    /,
    *,
    k: Hits = 10,
    gain: str | None = None,
    discount: Literal["log2", "original"] = "log2",
    depth: int = 1_000,
    output: Output = OUTPUT,
    reading: Reading = READING,
) -> None:
    """Measure the hits against judgments of relevance: precision, recall, MAP and nDCG.

    Args:
        queries: A table of ids and texts.
        judgments: A table with the queries' id, the documents' id and perhaps a gain.
        gain: The column of gains, in which above 0 is relevant.
        discount: log2 divides by log2(rank + 1), and original leaves ranks 1 and 2 whole.
        depth: The hits that MAP and the reciprocal rank look at.
    """
    searcher, asked = _index(index), open_text(queries, None, reading, aside=[...])
    judged = reading.open(judgments, searcher.ids.name, "query", *asked.names)
    options = {"k": k, "gain": gain, "discount": discount, "depth": depth}
    output.deliver(
        (index, *asked.origin.files, *judged.origin.files),
        lambda: searcher.evaluate(asked, judged, **options),
    )


COMMANDS = [search, similar, add, evaluate]
