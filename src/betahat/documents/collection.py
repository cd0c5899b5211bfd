"""What every result about a collection of documents shares."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from betahat.core.arrays import Floats
from betahat.core.charts import Axis, Bars, Panel
from betahat.core.errors import FitError, OptionError
from betahat.core.values import Finding
from betahat.data.documents import Documents
from betahat.data.source import Source
from betahat.documents.analyser import Analyser
from betahat.results.result import NOT_SAVED, Result, call_text, given_options

MOST_CELLS = 200_000_000
_KEPT = "They keep their places, and count among the documents."


def require_room(rows: int, columns: int, remedy: str) -> None:
    if rows * columns > MOST_CELLS:
        raise OptionError(
            f"A table of {rows:,} by {columns:,} numbers would take {rows * columns * 8e-9:,.1f} "
            f"GB, and the limit is {MOST_CELLS * 8e-9:.1f} GB. {remedy}"
        )


def options_of(arguments: Mapping[str, Any], *positional: str) -> dict[str, Any]:
    """A function's options from its `locals()`, with a set or a series of words as a list."""
    options = {name: x for name, x in arguments.items() if name not in ("data", *positional)}
    words = options.get("stop_words", True)
    if np.iterable(words) and not isinstance(words, str | list | tuple):
        options["stop_words"] = sorted(words, key=str)
    return options


def text_call(
    function: Callable[..., Any], documents: Documents, options: Mapping[str, Any], *more: object
) -> str:
    given = given_options(function, options)
    return call_text(f"text.{function.__name__}", documents.source, *more, **given)


def about_documents(
    documents: Documents, analyser: Analyser, empty: int, fate: str = _KEPT, n: int | None = None
) -> Iterator[Finding]:
    """`empty` of the documents have no term, or that many of `n` if they join others."""
    n = n or len(documents)
    yield from documents.source.origin.findings
    yield from analyser.findings()
    if empty:
        yield Finding(
            "empty_documents",
            f"{empty:,} of the {n:,} documents {'has' if empty == 1 else 'have'} no "
            "term, being empty or having only words that are dropped.",
            fate,
            "note" if empty < 0.2 * n else "caution",
        )


def term_panel(title: str, words: Sequence[str], values: Floats, label: str) -> Panel:
    """Bars for some terms, the first at the top."""
    bars = Bars(np.arange(len(words), dtype=float), np.asarray(values, float), horizontal=True)
    return Panel(title, Axis(label), Axis("", list(words)), [bars])


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class OfDocuments(Result):
    """A result about a collection of documents."""

    source: Source | None = field(default=None, metadata=NOT_SAVED)

    def _source(self) -> Source | None:
        return self.source

    def own_table(self, purpose: str) -> Source:
        if self.source is None:
            raise FitError(
                f"{purpose} needs the table of documents, and a saved result leaves it out. Run "
                "the analysis again on the data."
            )
        return self.source
