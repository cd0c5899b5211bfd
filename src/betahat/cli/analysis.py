"""The options that the text commands share."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from betahat.cli.common import Output, Reading
from betahat.core.errors import OptionError
from betahat.core.progress import working

if TYPE_CHECKING:
    from betahat.data.source import Source

TextFiles = Annotated[
    str,
    Parameter(help="A table, a folder of text files, or a .txt file with a document on each line."),
]
Column = Annotated[
    str | None,
    Parameter(help="The column of text. By default the only one, or by far the longest."),
]
Id = Annotated[str | None, Parameter(help="The column that names the documents.")]
Language = Annotated[
    str | None, Parameter(help="A name or an ISO code. By default it is recognised.")
]


@Parameter(name="*", group=Group("Terms", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Analysis:
    """How text becomes terms. What is None is left to the function.

    Args:
        stop_words: none, usual, broad, or your own words with commas between.
        stem: Cut each word to its stem.
        lemmas: Take each word's dictionary form, in place of its stem.
        lowercase: Ignore capitals.
        fold_accents: Ignore accents. Spanish keeps its ñ.
        numbers: Keep numerals.
        ngrams: Add runs of up to this many terms.
    """

    language: Language = None
    stop_words: str | None = None
    stem: Annotated[bool, Parameter(negative="--no-stem")] = True
    lemmas: bool = False
    lowercase: Annotated[bool, Parameter(negative="--no-lowercase")] = True
    fold_accents: bool = False
    numbers: Annotated[bool | None, Parameter(negative="--no-numbers")] = None
    ngrams: int | None = None

    def options(self) -> dict[str, Any]:
        options = given(self)
        if (words := self.stop_words) is not None:
            named = {"none": False, "usual": True, "broad": "broad"}
            if words not in named and "," not in words:
                raise OptionError(
                    "The option --stop-words must be none, usual, broad, or words with commas "
                    f"between, but it is '{words}'. A single word needs a comma after it, and a "
                    "language goes in --language."
                )
            options["stop_words"] = named.get(words, words.split(","))
        return options


@Parameter(name="*", group=Group("Terms", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Pruning:
    """Limits on the vocabulary.

    Args:
        min_documents: Drop the terms that are in fewer documents.
        max_share: Drop the terms that are in a greater share of the documents.
        max_terms: Keep only this many of the most frequent terms.
    """

    min_documents: int | None = None
    max_share: float | None = None
    max_terms: int | None = None


ANALYSIS, PRUNING = Analysis(), Pruning()


def given(options: Any) -> dict[str, Any]:
    return {name: value for name, value in asdict(options).items() if value is not None}


def open_text(
    data: str,
    column: str | None,
    reading: Reading,
    *,
    known: bool = False,
    aside: Iterable[object] = (),
) -> "Source":
    """`known` says that the column is a saved model's, which the user has not named."""
    from betahat.data.documents import open_path

    with working("Reading the documents"):
        return open_path(
            data, column, known=known, aside=aside, table=reading.open, encoding=reading.encoding
        )


def rows_for(model: Any, data: str, reading: Reading) -> "Source":
    """New data for a saved model."""
    from betahat.data.documents import open_for

    with working("Reading the file"):
        return open_for(model, data, reading.open, reading.encoding)


def analyse_text(
    method: Callable[..., Any],
    data: str,
    output: Output,
    reading: Reading,
    augment: Path | None,
    /,
    *arguments: Any,
    **options: Any,
) -> None:
    aside = options.get("id"), options.get("label")
    source = open_text(data, options["column"], reading, aside=aside)
    output.deliver(source.origin.files, lambda: method(source, *arguments, **options), augment)


def saved(path: Path, kind: str, maker: str) -> Any:
    """A saved result, which must be of the class with this name."""
    import betahat as bh

    if type(result := bh.load(path)).__name__ != kind:
        raise OptionError(
            f"'{path}' holds the result of {result.call}, and this command needs one that "
            f"`betahat {maker} --save` wrote."
        )
    return result
