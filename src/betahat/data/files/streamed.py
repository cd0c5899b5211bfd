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

from betahat.core.errors import DataError
from betahat.core.memory import require_memory
from betahat.core.progress import report_share, report_stage
from betahat.core.threads import in_threads
from betahat.core.values import Finding
from betahat.data import workers
from betahat.data.files.body import name_columns
from betahat.data.files.cells import Cells, Origin, first
from betahat.data.files.columns import type_columns
from betahat.data.files.pieces import Piece, TextFile
from betahat.data.files.settings import Settings
from betahat.data.files.stacking import Spelt, common_type
from betahat.data.files.text import encoding_note, text_size
from betahat.data.files.totals import check_one_end, check_totals
from betahat.data.spool import Slot, Spool

# No column has this name, since names lose their control codes.
_ROW = "\0"
_BYTES_A_TEXT = 100


@dataclass(frozen=True)
class _Report:
    """A piece's rows, and what was made of its columns. One with no values has no type.

    `rows` are their numbers in the file, if those have no gaps.
    """

    size: int
    types: Mapping[str, pl.DataType]
    spellings: Mapping[str, tuple[str, tuple[str, ...]]]
    doubtful: Collection[str]
    findings: Sequence[Finding]
    guessed: Collection[str] = ()
    rows: range | None = range(0)


def _parsed(
    names: Mapping[int, str],
    every: Mapping[int, str],
    blank: Collection[int],
    settings: Settings,
    plain: bool,
    piece: Piece,
) -> tuple[pl.DataFrame, _Report]:
    """With `plain`, the columns stay text, and have their rows' numbers beside them.

    `every` has all the file's columns, and `blank` those that had neither a name nor a value.
    """
    texts = {at: name for at, name in names.items() if plain or settings.is_id(name)}
    if (cells := piece.cells(settings.decimal, texts)) is None:
        return pl.DataFrame(schema=[*names.values(), _ROW]), _Report(0, {}, {}, (), ())
    _require_blank(cells, blank)
    notes = []
    if piece.last and piece.row > piece.layout.head[piece.layout.header.start].number:
        notes = check_one_end(type_columns(_only(cells, every), settings).frame, cells.origin, -1)
    typed = type_columns(_only(cells, names), settings, [*texts.values()] * plain)
    frame, rows = typed.frame, cells.origin.rows
    types = {column.name: column.dtype for column in frame if column.count()}
    if plain:
        frame = frame.with_columns(pl.Series(_ROW, rows[: frame.height], pl.Int64))
    numbers = range(rows[0], rows[frame.height - 1] + 1)
    return frame, _Report(
        frame.height,
        types,
        typed.spellings,
        set(typed.problems),
        [*typed.findings, *notes],
        typed.guessed,
        numbers if len(numbers) == frame.height else None,
    )


def _only(cells: Cells, names: Mapping[int, str]) -> Cells:
    return replace(
        cells,
        columns=[cells.columns[at].alias(name) for at, name in names.items()],
        guessed=[name for at, name in names.items() if cells.columns[at].name in cells.guessed],
    )


def _filled(column: pl.Series) -> pl.Series:
    return (column.cast(pl.String).str.strip_chars() != "").fill_null(False)


def _require_blank(cells: Cells, positions: Collection[int]) -> None:
    for at in positions:
        if (filled := _filled(cells.columns[at])).any():
            raise DataError(
                f"Row {cells.origin.rows[first(filled)]} of {cells.origin.label} has a value in "
                f"column {at + 1}, which has no name. Name the column, or put quotes around any "
                "value that contains the separator."
            )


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
        cells = piece.cells(settings.decimal)
        assert cells is not None
        named, notes = name_columns(cells.columns, layout.header, cells.origin, layout.separator)
        self._names = {at: column.name for at, column in named.items()}
        typed = type_columns(_only(cells, self._names), settings)
        self._blank = [
            at for at, x in enumerate(cells.columns) if at not in named and not _filled(x).any()
        ]
        check = check_totals if piece.last else partial(check_one_end, index=0)
        notes += check(typed.frame, cells.origin)
        self._spellings, self._guessed = dict[str, tuple[str, tuple[str, ...]]](), set[str]()
        self.rows: range | None = None
        self._given, self._settings = (
            settings,
            replace(settings, decimal=typed.decimal, dates=typed.order),
        )
        self.types, self.problems = dict(typed.frame.schema), dict[str, str]()
        self.findings, self.filled = [*notes, *typed.findings], set[str]()
        self.estimated_rows = max(1, typed.frame.height * text_size(path) // piece.size)
        self.sizes: list[int] = []
        self.held: dict[str, list[Any]] = {}

    @property
    def can_be_shared(self) -> bool:
        return self._file.can_be_shared

    @property
    def spelt(self) -> Spelt:
        """For the columns that have been parsed."""
        return Spelt(self.path, self._file.layout.separator, self._spellings, self._guessed)

    def _parse(
        self, wanted: Collection[str], keeper: Any, plain: bool
    ) -> tuple[list[Any], list[_Report]]:
        """For each piece, where each column is held; and each piece's report."""
        names = {at: name for at, name in self._names.items() if name in wanted}
        parse = partial(_parsed, names, self._names, self._blank, self._settings, plain)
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
        self.estimated_rows, self.rows = sum(self.sizes), _unbroken(reports)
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
            elif spelt := [x for x in reports if name in x.spellings and name in x.types]:
                self._spellings[name] = max(x.spellings[name] for x in spelt)
                marked = [x for x in spelt if x.spellings[name][0]]
                if marked and all(name in x.guessed for x in marked):
                    self._guessed.add(name)
        held = self.load_as_written(unsettled, keeper)
        for name in unsettled:
            worded = any(x.types.get(name) == pl.String and name not in x.doubtful for x in reports)
            if not worded or self._settings.is_id(name):
                self._type_whole(name, held, keeper)

    def load_as_written(self, wanted: Sequence[str], keeper: Any) -> list[Any]:
        """Parse these columns again, as text. It gives what is held of each piece."""
        held = self._parse(wanted, keeper, True)[0] if wanted else []
        for name in wanted:
            self.held[name], self.types[name] = [own[name] for own in held], pl.String()
        return held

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
        self._spellings |= typed.spellings
        self._guessed.update(typed.guessed)
        self.findings += typed.findings


def fetched(held: Any) -> Slot | pl.DataFrame:
    if isinstance(held, Slot | pl.DataFrame):
        return held
    with workers.on_workers():
        frame: pl.DataFrame = held.result()
    return frame


def _unbroken(reports: Sequence[_Report]) -> range | None:
    """The file's numbers for its rows, unless there are blank rows among them."""
    parts = [report.rows for report in reports if report.size]
    if not (parts[0] and parts[-1]):
        return None
    numbers = range(parts[0].start, parts[-1].stop)
    return numbers if len(numbers) == sum(report.size for report in reports) else None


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
