"""The rows that all the members of a vote were fitted to, if they share a table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.core.errors import BetahatError, FitError
from betahat.data.columns import Block, Column
from betahat.data.source import Source, T, cut, run
from betahat.ensembles.joint import joint_frame, merged
from betahat.formula.design import Design
from betahat.formula.frame import ModelFrame
from betahat.results.fingerprints import fingerprints
from betahat.results.supervised import Procedure, Supervised


class Gathered(Source):
    """Columns of tables that have the same rows. `homes` has the table of each column."""

    def __init__(self, homes: Mapping[str, Source]) -> None:
        self.homes, self._first = homes, next(iter(homes.values()))
        self.library, self.resampled = self._first.library, self._first.resampled
        self.in_memory = all(home.in_memory for home in homes.values())
        origins = [home.origin for home in dict.fromkeys(homes.values())]
        files = tuple(dict.fromkeys(file for origin in origins for file in origin.files))
        super().__init__(list(homes), replace(origins[0], files=files))

    @property
    def n_rows(self) -> int:
        return self._first.n_rows

    def types(self) -> Sequence[object]:
        tables = dict.fromkeys(self.homes.values())
        types = merged(dict(zip(x.names, x.types(), strict=False)) for x in tables)
        return [types.get(name) for name in self.names]

    def frame(self) -> Any:
        return self._first.frame()

    def map(self, columns: Sequence[str], work: Callable[[Block], T]) -> Iterator[T]:
        wanted: dict[Source, list[str]] = {}
        for name in columns:
            wanted.setdefault(self.homes[self.resolve(name)], []).append(name)
        if len(wanted) < 2:
            return next(iter(wanted), self._first).map(columns, work)
        rows = np.arange(self.n_rows)
        held: dict[str, Column] = merged(x.take(names, rows).columns for x, names in wanted.items())
        return run(work, cut(Block(0, self.n_rows, held)), self.n_rows, len(columns))


@dataclass(frozen=True)
class _OnColumns(Procedure):
    """A procedure that sees only the columns of its own table, so that its dot means the same."""

    columns: tuple[str, ...]

    def run(self, source: Source) -> Any:
        return super().run(Gathered(dict.fromkeys(self.columns, source)))


def _homes(source: Source) -> Mapping[str, Source]:
    return source.homes if isinstance(source, Gathered) else dict.fromkeys(source.names, source)


def _one_table(frames: Mapping[str, ModelFrame]) -> Source:
    """A table that holds what each member was fitted to."""
    first, sources = next(iter(frames)), [frame.source for frame in frames.values()]
    for name, frame in frames.items():
        if frame.source.n_rows != sources[0].n_rows:
            raise FitError(
                f"{first} was fitted to a table of {sources[0].n_rows:,} rows, and {name} to one "
                f"of {frame.source.n_rows:,}."
            )
    # The widest table comes first, since it is the one that `augment` shows.
    sources.sort(key=lambda source: -len(source.names))
    homes = merged(map(_homes, sources))
    table = sources[0] if homes == _homes(sources[0]) else Gathered(homes)
    for name, frame in frames.items():
        own = _homes(frame.source)
        for column in frame.recipe.columns:
            if not _same(column, own[column], homes[column]):
                raise FitError(f"'{column}' has other values for {name} than for another member.")
    return table


def _same(column: str, one: Source, other: Source) -> bool:
    if one is other:
        return True
    if one.in_memory and other.in_memory and _memory(column, one) == _memory(column, other):
        return True
    return np.array_equal(fingerprints(one, [column], None), fingerprints(other, [column], None))


def _memory(column: str, source: Source) -> object:
    """Where a column of numbers is. Sources opened on one frame mostly share their columns."""
    first = next(source.map([column], lambda block: block.columns[column]))
    return first.__array_interface__ if isinstance(first, np.ndarray) else object()


def common_rows(
    members: Mapping[str, Supervised], design: Design
) -> tuple[ModelFrame, tuple[Procedure, ...]]:
    """The frame of the rows that every member can use, and how to refit each one to its table.

    If there is none, the error says why.
    """
    frames, procedures = {}, []
    for name, member in members.items():
        if member.frame is None or member.procedure is None:
            raise FitError(f"{name} does not have the rows that it was fitted to.")
        frames[name] = member.frame
        procedures.append(member.procedure)
    table = _one_table(frames)
    try:
        frame = joint_frame(list(frames.values()), table, design)
    except BetahatError as error:
        raise FitError(f"The members have too few rows in common. {error}") from error
    for i, (own, x) in enumerate(zip(frames.values(), procedures, strict=True)):
        if own.source.names != table.names and not isinstance(x, _OnColumns):
            procedures[i] = _OnColumns(x.function, x.first, x.options, own.source.names)
    return frame, tuple(procedures)
