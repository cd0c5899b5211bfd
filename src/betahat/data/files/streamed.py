"""The typed columns of a large text file, parsed when they are first wanted and then kept.

Each piece is typed alone, as a small file would be. That is the whole file's answer wherever the
pieces agree. Where they do not, the column is read again as text.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from betahat.core.memory import require_memory
from betahat.core.progress import report_share, report_stage
from betahat.core.threads import in_threads
from betahat.core.values import Finding
from betahat.data import workers
from betahat.data.files.body import name_columns
from betahat.data.files.cells import Cells, Origin
from betahat.data.files.columns import type_columns
from betahat.data.files.pieces import Piece, TextFile
from betahat.data.files.reader import common_type
from betahat.data.files.settings import Settings
from betahat.data.files.text import encoding_note, is_compressed
from betahat.data.files.totals import refuse_total_of_more
from betahat.data.spool import Slot, Spool

# No column has this name, since names lose their control codes.
_ROW = "\0"
_BYTES_A_TEXT, _COMPRESSION = 100, 4


@dataclass(frozen=True)
class _Report:
    """A piece's rows, and what was made of its columns. One with no values has no type."""

    size: int
    types: Mapping[str, pl.DataType]
    spellings: Mapping[str, tuple[str, tuple[str, ...]]]
    doubtful: Collection[str]
    findings: Sequence[Finding]


def _parsed(
    names: Mapping[int, str],
    every: Mapping[int, str],
    settings: Settings,
    plain: bool,
    piece: Piece,
) -> tuple[pl.DataFrame, _Report]:
    """With `plain`, the columns stay text, and have their rows' numbers beside them."""
    texts = [name for name in names.values() if plain or settings.is_id(name)]
    if (cells := piece.cells(every if piece.last else names, texts)) is None:
        return pl.DataFrame(schema=[*names.values(), _ROW]), _Report(0, {}, {}, (), ())
    if piece.last:
        refuse_total_of_more(type_columns(cells, settings).frame, cells.origin, -1)
        cells = replace(cells, columns=[x for x in cells.columns if x.name in names.values()])
    typed = type_columns(cells, settings, texts * plain)
    frame, rows = typed.frame, cells.origin.rows
    types = {column.name: column.dtype for column in frame if column.count()}
    if plain:
        frame = frame.with_columns(pl.Series(_ROW, rows[: frame.height], pl.Int64))
    return frame, _Report(frame.height, types, typed.spellings, set(typed.problems), typed.findings)


def column_from(held: Slot | pl.DataFrame, name: str) -> pl.Series:
    return (held.frame() if isinstance(held, Slot) else held)[name]


class StreamedFile:
    """`held` has each parsed column's pieces: slots on the spool, or futures of frames on workers.

    `types` and `problems` are at first those of the file's opening.
    """

    def __init__(self, path: Path, settings: Settings) -> None:
        self._file = TextFile(path, settings)
        self.path, layout = path, self._file.layout
        piece = next(self._file.pieces())
        cells = piece.cells(None)
        assert cells is not None
        named, notes = name_columns(cells.columns, layout.header, cells.origin, layout.separator)
        self._names = {at: column.name for at, column in named.items()}
        typed = type_columns(replace(cells, columns=[*named.values()]), settings)
        refuse_total_of_more(typed.frame, cells.origin, 0)
        self._given, self._settings = (
            settings,
            replace(settings, decimal=typed.decimal, dates=typed.order),
        )
        self.types, self.problems = dict(typed.frame.schema), dict[str, str]()
        self.findings, self.filled = [*notes, *typed.findings], set[str]()
        size = path.stat().st_size * (_COMPRESSION if is_compressed(path) else 1)
        self.estimated_rows = max(1, typed.frame.height * size // piece.size)
        self.sizes: list[int] = []
        self.held: dict[str, list[Any]] = {}

    @property
    def can_be_shared(self) -> bool:
        return self._file.can_be_shared

    def _parse(
        self, wanted: Collection[str], keeper: Any, plain: bool
    ) -> tuple[list[Any], list[_Report]]:
        """For each piece, where each column is held; and each piece's report."""
        names = {at: name for at, name in self._names.items() if name in wanted}
        parse = partial(_parsed, names, self._names, self._settings, plain)
        report_stage("Parsing the file")
        if isinstance(keeper, Spool):

            def keep(piece: Piece) -> tuple[dict[str, Slot], _Report]:
                frame, report = parse(piece)
                return {column.name: keeper.put(column) for column in frame}, report

            held, reports = zip(*in_threads(keep, self._pieces()), strict=True)
            return [*held], [*reports]
        workers.threads_of(keeper)
        with workers.on_workers():
            parsed = [
                keeper.submit(partial(parse, replace(x, data=None)), pure=False)
                for x in self._pieces()
            ]
            frames, reports = (keeper.map(itemgetter(i), parsed, pure=False) for i in (0, 1))
            return [dict.fromkeys([*wanted, _ROW], frame) for frame in frames], keeper.gather(
                reports
            )

    def _pieces(self) -> Iterator[Piece]:
        for piece in self._file.pieces():
            report_share(piece.row / self.estimated_rows)
            yield piece

    def load(self, wanted: Sequence[str], keeper: Any) -> None:
        """Parse these columns, to be kept on a spool or by a client's workers."""
        held, reports = self._parse(wanted, keeper, False)
        self.sizes, unsettled = [report.size for report in reports], []
        self.estimated_rows = sum(self.sizes)
        self.findings += [finding for report in reports for finding in report.findings]
        if (encoding := self._file.encoding) not in (None, "utf-8", self._given.encoding):
            self.findings.insert(0, encoding_note(str(encoding), self._file.layout.label))
        for name in wanted:
            self.held[name] = [own[name] for own in held]
            if types := {x.types[name]: self.path for x in reports if name in x.types}:
                self.types[name] = common_type(name, types)
                self.filled.add(name)
            if not _agree(name, reports, self.types[name]):
                unsettled.append(name)
        if unsettled:
            held = self._parse(unsettled, keeper, True)[0]
        for name in unsettled:
            self.held[name], self.types[name] = [own[name] for own in held], pl.String()
            worded = any(x.types.get(name) == pl.String and name not in x.doubtful for x in reports)
            if not worded or self._settings.is_id(name):
                self._type_whole(name, held, keeper)

    def _type_whole(self, name: str, held: list[Any], keeper: Any) -> None:
        """Numbers or dates whose spelling only the whole column can settle."""
        require_memory(
            f"Settling how the values of '{name}' in '{self.path}' are written",
            _BYTES_A_TEXT * sum(self.sizes),
            "Give the option decimal or dates, and write the whole column in one way.",
        )
        texts, rows = (
            pl.concat([column_from(fetched(own[key]), key).cast(kind) for own in held])
            for key, kind in ((name, pl.String), (_ROW, pl.Int64))
        )
        layout = self._file.layout
        cells = Cells([texts], Origin(layout.label, rows), layout.separator, ())  # type: ignore[arg-type]
        typed = type_columns(cells, self._settings)
        column, starts = typed.frame[name], np.cumsum([0, *self.sizes]).tolist()
        parts = (column.slice(start, size) for start, size in zip(starts, self.sizes, strict=False))
        self.held[name] = [
            keeper.put(x) if isinstance(keeper, Spool) else x.to_frame() for x in parts
        ]
        self.types[name] = column.dtype
        self.problems |= typed.problems
        self.findings += typed.findings


def fetched(held: Any) -> Slot | pl.DataFrame:
    if isinstance(held, Slot | pl.DataFrame):
        return held
    with workers.on_workers():
        frame: pl.DataFrame = held.result()
    return frame


def _agree(name: str, reports: Sequence[_Report], common: pl.DataType) -> bool:
    """Whether every piece read the column in one way, which the whole would be read in too."""
    if any(name in report.doubtful for report in reports):
        return False
    if common == pl.String:
        return all(report.types.get(name) == pl.String for report in reports if report.size)
    spellings = [report.spellings.get(name, ("", ())) for report in reports if name in report.types]
    zones = {
        getattr(report.types[name], "time_zone", None) for report in reports if name in report.types
    }
    return (
        len({mark for mark, _ in spellings} - {""}) < 2
        and len({x for _, x in spellings}) < 2
        and len(zones) < 2
    )
