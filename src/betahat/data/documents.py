"""Documents from a table's column, a list of strings or a folder of text files."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from betahat.core.arrays import Bools
from betahat.core.errors import DataError, OptionError, quoted
from betahat.core.options import require_column_name
from betahat.core.output import as_path
from betahat.data.ids import Ids, row_ids
from betahat.data.opening import Data, open_source
from betahat.data.source import Origin, Source, Texts, require_rows

TEXT, FILE, FOLDER = "text", "file", "folder"
_ROWS_SEEN = 200
_SENTENCE = re.compile(r"(?:\w\S* +){3}\w|\w, \w|\w \w+[.!?]$")


@dataclass(frozen=True)
class Documents:
    """A column of text."""

    source: Source
    column: str

    def __len__(self) -> int:
        return self.source.n_rows

    def __iter__(self) -> Iterator[Texts]:
        return self.source.texts(self.column)

    def missing(self) -> Bools:
        return np.array([text is None for texts in self for text in texts], bool)

    def ids(self, name: str | None) -> Ids:
        """The named column; else the names of the files; else the rows' numbers from 1."""
        if name is None and self.source.origin.folder:
            name = FILE
        if name is None:
            return Ids("document", np.arange(1, len(self) + 1))
        return row_ids(self.source, column_named(self.source, "id", name))


def column_named(source: Source, option: str, name: object) -> str:
    """The column that an option names."""
    return source.resolve(require_column_name(option, name))


def open_documents(
    data: Data, column: str | None, *, aside: Iterable[object] = (), single: bool = False
) -> Documents:
    """Documents to learn from. Left to choose the column, it ignores those set `aside`.

    With `single` and no column, a string may be one document.
    """
    others = [name for name in aside if isinstance(name, str)]
    if column is None and isinstance(data, Mapping):
        _require_columns(data)
    source = as_source(_listed(data) if single and column is None else data, column, aside=others)
    require_rows(source)
    if column is None:
        return _unnamed(source, _likeliest(source, {*map(source.resolve, others)}))
    column = column_named(source, "column", column)
    if column not in _textual(source):
        raise DataError(
            f"Column '{column}' holds no text. Name the column of documents, among "
            f"{quoted(source.names)}."
        )
    return Documents(source, column)


def new_documents(data: Data, column: str, id: str | None = None) -> Documents:
    """Documents for a model that learnt from `column`. A string may be one document."""
    source = as_source(_listed(data), column, known=True, aside=[id])
    if column not in source and (source.origin.folder or len(source.names) == 1):
        return _unnamed(source, source.names[-1])
    return Documents(source, source.resolve(column))


def _unnamed(source: Source, column: str) -> Documents:
    """A column that the user has not named. In a file with no header, a document heads it."""
    if source.origin.path and _SENTENCE.search(column):
        raise DataError(
            f"The column of text in '{source.origin.path}' is headed {column!r:.60}, which reads "
            f"like a document. Give the file a first row of short names, such as '{TEXT}'. If "
            "that is the column's name, you can instead give it as the option column."
        )
    return Documents(source, column)


def _require_columns(data: Mapping[Any, Any]) -> None:
    if len(data) > 1 and all(isinstance(value, str) for value in data.values()):
        raise DataError(
            "A dict is read as the columns of a table, but each value of this one is a string. "
            "Give a list of the documents, or {'id': [...], 'text': [...]} with the option id."
        )


def names_files(text: str) -> bool:
    """Whether a string that might be a document is the path of a folder or a table."""
    if "\n" in text or not any(map(str.isalnum, text)):
        return False
    if text.lower().endswith((".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet")):
        return " " not in text or os.path.isfile(text)  # noqa: PTH113
    return os.path.isdir(text)  # noqa: PTH112


def _listed(data: Data) -> Data:
    return [data] if isinstance(data, str) and not names_files(data) else data


def _table(path: Any, *ids: object) -> Source:
    return open_source(path, ids)


def open_path(
    path: Any,
    column: object,
    *,
    known: bool = False,
    aside: Iterable[object] = (),
    table: Callable[..., Source] = _table,
    encoding: str | None = None,
) -> Source:
    """A folder or a table; or a .txt file's lines, unless a column is named.

    A column that is `known` from a model, or set `aside` for ids or labels, makes such a file a
    table only if the file has it. The first of `aside` is that of ids, or None.
    """
    from betahat.data.files.folders import is_plain, open_texts

    id, *others = aside or [None]
    if not os.path.isdir(as_path(path)) or path == "":  # noqa: PTH112
        if not is_plain(as_path(path)) or (column is not None and not known):
            return table(path, id)
        names = [x for x in (column, id, *others) if isinstance(x, str) and x not in (FILE, FOLDER)]
        with suppress(DataError):
            if names and names[0] in (source := table(path, id)):
                return source
    return open_texts(path, encoding)


def open_for(
    model: Any,
    path: Any,
    table: Callable[..., Source] = _table,
    encoding: str | None = None,
) -> Source:
    """New data for a model. One that reads text takes a folder or a file of lines too."""
    if reader := getattr(model, "vocabulary", None) or getattr(model, "scorer", None):
        return open_path(path, reader.column, known=True, table=table, encoding=encoding)
    if hasattr(model, "recommend"):
        return table(path, *model.base.ratings.keys)
    design = getattr(getattr(model, "space", model), "design", None)
    return table(path, *design.codes if design else ())


def as_source(
    data: Data, column: object, *, known: bool = False, aside: Iterable[object] = ()
) -> Source:
    if isinstance(data, str | os.PathLike):
        return open_path(data, column, known=known, aside=aside)
    name = column if isinstance(column, str) else TEXT
    if type(data).__name__ == "Series":
        source = open_source(data.to_frame(name if column or not data.name else str(data.name)))
        source.origin = Origin(code="documents")
        return source
    if isinstance(data, list | tuple | Iterator) or getattr(data, "ndim", None) == 1:
        texts = list(data)
        _require_strings(texts)
        source = open_source({name: texts})
        source.origin = Origin(code="documents")
        return source
    if isinstance(data, Mapping | Source) or hasattr(data, "collect_schema"):
        return open_source(data)
    if not hasattr(data, "columns") or callable(data.columns):
        raise DataError(
            "The documents must be a list of strings, a folder of text files, or a table with a "
            f"column of text, but they are of type {type(data).__name__}."
        )
    return open_source(data)


def _require_strings(texts: list[Any]) -> None:
    if set(map(type, texts)) <= {str, type(None)}:
        return
    for number, text in enumerate(texts, 1):
        absent = text is None or (isinstance(text, float) and np.isnan(text))
        if not (isinstance(text, str) or absent or type(text).__name__ == "NAType"):
            raise DataError(
                f"Document {number} is of type {type(text).__name__}, and each must be a string. "
                "If it is a list of words, join them with spaces."
            )


def _textual(source: Source) -> list[str]:
    """The columns of text, and those of Python objects, which may be."""
    types = zip(source.kinds().items(), source.types(), strict=False)
    return [name for (name, kind), own in types if kind == "categorical" or str(own) == "object"]


def _likeliest(source: Source, skipped: set[str]) -> str:
    """The only column of text, or the one whose texts are by far the longest."""
    if source.origin.folder:
        return TEXT
    seen = {
        name: "".join(filter(None, islice(chain.from_iterable(source.texts(name)), _ROWS_SEEN)))
        for name in _textual(source)
        if name not in skipped
    }
    names = sorted(seen, key=lambda name: -len(seen[name]))
    if not names:
        raise DataError(f"None of the columns {quoted(source.names)} holds text.")
    longest, *others = (seen[name] for name in names)
    # Web addresses and keys are long, and are not the documents.
    coded = longest.isascii() and " " not in longest and any(" " in x for x in others)
    if others and (coded or len(longest) <= 3 * len(others[0])):
        lines = " If each line of the file is one document, end its name in .txt."
        raise OptionError(
            f"Several columns hold text: {quoted(names)}. Name the documents with the option "
            f"column.{lines * bool(source.origin.path)}"
        )
    return names[0]
