"""One query or many, however the user gives them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from betahat.core.errors import OptionError, quoted
from betahat.data.documents import TEXT, Documents, as_source, open_documents
from betahat.data.ids import Ids, row_ids
from betahat.data.opening import open_source
from betahat.data.source import Source, Texts

QUERY = "query"


@dataclass(frozen=True)
class Queries:
    """A single query has no `ids`."""

    texts: Texts
    ids: Ids | None


def queries_of(given: Any, judgments: Source | None = None) -> Queries:
    """A table's ids are its first other column, or the first that it shares with the judgments."""
    if isinstance(given, str):
        return Queries([given], None)
    if isinstance(given, Mapping) and all(isinstance(x, str | None) for x in given.values()):
        return Queries([*given.values()], row_ids(open_source({QUERY: [*given]}), QUERY))
    if isinstance(given, list | tuple) and {*map(type, given)} <= {str}:
        return Queries(given, Ids(QUERY, np.arange(1, len(given) + 1)))
    if (
        not np.iterable(given)
        and not hasattr(given, "__fspath__")
        and not isinstance(given, Source)
    ):
        raise OptionError(f"A query must be a string, or many of them, but it is {given!r:.60}.")
    documents = _texts_in(given)
    source, texts = documents.source, [*chain.from_iterable(documents)]
    others = [name for name in source.names if name != documents.column]
    others.sort(key=lambda name: judgments is None or name not in judgments)
    numbers = Ids(QUERY, np.arange(1, len(texts) + 1))
    return Queries(texts, row_ids(source, others[0]) if others else numbers)


def _texts_in(given: Any) -> Documents:
    """Queries can be as short as their ids, so a column called text comes first."""
    source = as_source(given, None, aside=[...])
    try:
        return open_documents(source, TEXT if TEXT in source else None)
    except OptionError:
        raise OptionError(
            f"It is unclear which of {quoted(source.names)} holds the queries. Call it '{TEXT}'."
        ) from None
