"""A table of any size as blocks of rows, to `map` over or to `fold` into one summary."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from betahat.core.arrays import Ints
from betahat.core.errors import DataError, quoted, suggestion
from betahat.core.progress import report_share
from betahat.core.threads import in_threads
from betahat.core.values import Columns, Finding
from betahat.data.columns import Block, Column, Labels, as_labels, composed, joined, level_text

T = TypeVar("T")
Library: TypeAlias = Literal["pandas", "polars"]
Texts: TypeAlias = Sequence[str | None]

LARGEST_BLOCK = 131_072
TEXTS_IN_HAND = 2_048
# On less than this, threads spend longer waiting for one another than they save.
THREADED_CELLS = 5_000_000
_ROW = re.compile(r"in row (\d+)(?=[.,] |\.$)")
_TYPE_NAMES = {
    "date": "date|timestamp",
    "duration": "duration|time",
    "logical": "bool",
    "categorical": "str|large_str|categor|enum",
    "numeric": r"u?int\d|float|double|decimal",
}


@dataclass(frozen=True)
class Origin:
    """Where a table came from, and what reading it showed. `code` is how Python would get it.

    `problems` has the error for each column that could not be typed without guessing. `folder`
    says that each row is a text file. `rows` has each file's label, and its numbers for its rows.
    """

    path: str | None = None
    files: tuple[Path, ...] = ()
    code: str = "data"
    findings: tuple[Finding, ...] = ()
    problems: Mapping[str, str] = field(default_factory=dict)
    folder: bool = False
    rows: tuple[tuple[str, Sequence[int]], ...] = ()

    def place(self, row: int) -> str:
        """Where the table's row with this number from 1 is in the user's files."""
        before = 0
        for label, numbers in self.rows:
            if row <= before + len(numbers):
                return f"row {row} of the data (row {numbers[row - before - 1]} of {label})"
            before += len(numbers)
        return f"row {row} of the data in '{self.path}'" if self.path else f"row {row}"

    def part(self, start: int, size: int) -> "Origin":
        """That of these rows alone, without the findings."""
        rows = []
        for label, numbers in self.rows:
            if own := numbers[max(start, 0) : max(start + size, 0)]:
                rows.append((label, own))
            start -= len(numbers)
        return replace(self, findings=(), rows=tuple(rows))

    def placing(self, work: Callable[[Block], T]) -> Callable[[Block], T]:
        """The same work, whose errors also say where their row is in the file."""
        if self.path is None:
            return work

        def placed(found: re.Match[str]) -> str:
            return f"in {self.place(int(found[1]))}"

        def own(block: Block) -> T:
            try:
                return work(block)
            except DataError as error:
                error.args = (_ROW.sub(placed, str(error), count=1),)
                raise

        return own


class Source(ABC):
    """A table that later edits to the user's frame do not change.

    `names` are the columns as text; `originals` are the same columns as their library knows them.
    """

    library: Library
    in_memory = False
    # A model of resampled rows must go on where they happen to lack a level.
    resampled = False

    def __init__(self, originals: Sequence[Any], origin: Origin | None = None) -> None:
        self.names = tuple(composed(str(name)) for name in originals)
        self.origin = origin or Origin()
        self._original = dict(zip(self.names, originals, strict=True))
        if len(self._original) < len(self.names):
            repeated = [name for name in self._original if self.names.count(name) > 1]
            raise DataError(
                f"More than one column is named {quoted(repeated)}. Give each its own name."
            )

    @property
    @abstractmethod
    def n_rows(self) -> int: ...

    @abstractmethod
    def map(self, columns: Sequence[str], work: Callable[[Block], T]) -> Iterator[T]:
        """Apply `work` to each block of the columns, in row order. No block is empty."""

    @abstractmethod
    def frame(self) -> Any:
        """The whole table, as a frame of its library."""

    @abstractmethod
    def types(self) -> Sequence[object]:
        """Each column's type in its own library."""

    def kinds(self) -> dict[str, str | None]:
        """Each column's kind as its type declares it, or None where only its values can tell."""
        types = self.types()
        kinds = {
            dtype: next((k for k, x in _TYPE_NAMES.items() if re.match(x, str(dtype), re.I)), None)
            for dtype in set(types)
        }
        return {name: kinds[dtype] for name, dtype in zip(self.names, types, strict=False)}

    def fold(
        self, columns: Sequence[str], summarise: Callable[[Block], T], merge: Callable[[T, T], T]
    ) -> T:
        """Summarise each block and merge the summaries. The table must have rows."""
        return reduce(merge, self.map(columns, summarise))

    def take(self, columns: Sequence[str], rows: Ints) -> Block:
        """Some rows in memory. `rows` are increasing positions, and there is at least one."""
        # Workers get `pick`, so it must not refer to the source.
        trim = not self.in_memory

        def pick(block: Block) -> tuple[bool, dict[str, Column]]:
            first, last = np.searchsorted(rows, [block.start, block.start + block.size])
            chosen = rows[first:last] - block.start
            picked = {name: x[chosen] for name, x in block.columns.items()}
            return last == len(rows), {
                name: x.trimmed() if isinstance(x, Labels) and trim else x
                for name, x in picked.items()
            }

        parts = []
        for done, part in self.map(columns, pick):
            parts.append(part)
            if done:
                break
        return Block(0, len(rows), {name: joined([p[name] for p in parts]) for name in columns})

    def rows(self, rows: Ints) -> Any:
        """Every column of the rows at these increasing positions, as a frame of its library."""
        frame = self.frame()
        return frame.take(rows) if self.library == "pandas" else frame[rows]

    @property
    def estimated_rows(self) -> int:
        """The number of rows, or a guess at it where counting them would take long."""
        return self.n_rows

    def batches(self) -> "Iterator[Source]":
        """The whole table as one or more tables in memory."""
        return iter([self])

    def expect(self, columns: Iterable[str]) -> None:  # noqa: B027
        """Say which columns will be asked for, so that a text file is parsed only once."""

    def texts(self, name: str) -> Iterator[Texts]:
        """A column as strings, some rows at a time, with None where one is missing."""

        def spelt(block: Block) -> Any:
            labels = as_labels(block.columns[name])
            return labels.spread(np.array([*map(level_text, labels.levels)], object), None).tolist()

        return self.map([name], spelt)

    def aligned(self, values: Any, name: str) -> Any:
        """The user's values for each row, in row order if they come with labels for the rows."""
        return values

    def with_columns(self, columns: Columns) -> "Source":
        """The table with more columns, one value for each row."""
        raise DataError(
            "A list of values cannot be matched to data that is read in batches. "
            "Put the values in a column of the data and give its name."
        )

    def __contains__(self, name: str) -> bool:
        return name in self._original

    def resolve(self, name: str) -> str:
        """The column with this name, or the only one that differs from it by letter case."""
        if name in self._original:
            return name
        folded = composed(name).casefold()
        matches = [known for known in self.names if known.casefold() == folded]
        if len(matches) != 1:
            raise self._no_column(name)
        return matches[0]

    def _no_column(self, name: str) -> DataError:
        return DataError(
            f"The data has no column '{name}'.{suggestion(name, self.names)} "
            f"Its columns are {quoted(self.names, 20)}."
        )

    def _locate(self, columns: Sequence[str]) -> dict[str, Any]:
        """Each wanted column's name in the library's own frame."""
        located = {}
        for name in columns:
            found = self.resolve(name)
            if found != name and found in columns:
                raise self._no_column(name)
            if found in self.origin.problems:
                raise DataError(self.origin.problems[found])
            located[name] = self._original[found]
        return located


def require_rows(source: Source) -> None:
    """Refuse a table with no rows."""
    if not source.estimated_rows:
        raise DataError("The data has no rows, so there is nothing to analyse.")


def block_size(n_rows: int, n_columns: int) -> int:
    """Rows in a block. It ignores the number of threads, so that results do too."""
    shares = min(2 * n_rows * n_columns // THREADED_CELLS, max(2, n_rows // 12_000))
    count = max(-(-n_rows // LARGEST_BLOCK), shares, 1)
    count += count % 2 if count > 1 else 0
    return max(1, -(-n_rows // count))


def cut(whole: Block) -> list[Block]:
    """Split rows into blocks that share their memory."""
    size = block_size(whole.size, len(whole.columns))
    if size == whole.size:
        return [whole]
    return [
        Block(
            whole.start + start,
            min(size, whole.size - start),
            {name: column[start : start + size] for name, column in whole.columns.items()},
        )
        for start in range(0, whole.size, size)
    ]


def run(
    work: Callable[[Block], T], blocks: Iterable[Block], n_rows: int, n_columns: int
) -> Iterator[T]:
    """Apply `work` to blocks, on all cores if there is enough of it, and report progress."""
    each = in_threads if n_rows * n_columns >= THREADED_CELLS else map
    for end, outcome in each(lambda block: (block.start + block.size, work(block)), blocks):
        report_share(end / n_rows)
        yield outcome


def scattered(n_rows: int, count: int) -> Ints:
    """Up to `count` positions, one drawn from each equal stretch of the rows. Always the same."""
    if n_rows <= count:
        return np.arange(n_rows)
    edges = np.linspace(0, n_rows, count + 1).astype(np.intp)
    return edges[:-1] + (np.random.default_rng(0).random(count) * np.diff(edges)).astype(np.intp)
