"""What the files of a pattern must agree on, to be read as one table."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import polars as pl

from betahat.core.errors import DataError, quoted
from betahat.core.values import Finding
from betahat.data.files.header import NoRowsError
from betahat.data.files.settings import spelt
from betahat.data.files.spelling import DONG

T = TypeVar("T")


@dataclass(frozen=True)
class Spelt:
    """How a file writes its columns. `guessed` are those whose mark nothing in it showed."""

    path: Path
    separator: str | None
    spellings: Mapping[str, tuple[str, tuple[str, ...]]]
    guessed: Collection[str]


def those_with_rows(
    paths: Sequence[Path], read: Callable[[Path], T]
) -> tuple[list[T], list[Finding]]:
    """What `read` makes of each file. A job that writes many files leaves some with no rows."""
    found, empty = [], dict[Path, NoRowsError]()
    for path in paths:
        try:
            found.append(read(path))
        except NoRowsError as error:
            empty[path] = error
    if not found:
        raise empty[paths[0]]
    message = f"These files have no rows, and are left out: {quoted(empty, 5)}."
    return found, [Finding("empty_files", message, "Check that none was cut short.")] * bool(empty)


def clashes(files: Sequence[Spelt]) -> dict[str, str]:
    """A message for each column whose numbers mean one thing in one file, and another elsewhere."""
    units: dict[str, dict[tuple[str, ...], Path]] = {}
    marks: dict[tuple[str, str | None], dict[str, Path]] = {}
    for file in files:
        for name, (mark, own) in file.spellings.items():
            units.setdefault(name, {}).setdefault(
                DONG[:1] if set(own) & set(DONG) else own, file.path
            )
            marks.setdefault((name, file.separator), {}).setdefault(mark, file.path)
    problems = {}
    for name, found in units.items():
        # An amount is the same with or without its currency, and a percentage is not.
        kinds = [own for own in found if own or ("%",) in found]
        if len(kinds) > 1:
            one, other = (
                f"{f'in {quoted(own)}' if own else 'with no sign'} in '{found[own]}'"
                for own in kinds[:2]
            )
            problems[name] = (
                f"Column '{name}' has values {one} but {other}. Convert them to one unit."
            )
    for file in files:
        for name in file.guessed:
            mark = file.spellings[name][0]
            if rival := marks[name, file.separator].get(other := "," if mark == "." else "."):
                problems[name] = (
                    f"Column '{name}' of '{file.path}' has numbers such as 1{mark}234, which could "
                    f"be thousands, since the decimal mark in '{rival}' is '{other}'. Name the "
                    f"decimal mark, as in {spelt('decimal', other)}."
                )
    return problems


def require_same_columns(paths: Sequence[Path], names: Sequence[Iterable[str]]) -> None:
    for path, own in zip(paths, names, strict=True):
        if differing := sorted(set(own) ^ set(names[0])):
            raise DataError(
                f"The files '{paths[0]}' and '{path}' have different columns: only one of them "
                f"has {quoted(differing)}. Use a pattern that matches files of one layout."
            )


def without_repeats(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Files of one export share their notes, so the first of each kind speaks for all."""
    kept: dict[str, Finding] = {}
    for finding in findings:
        subject = "" if finding.severity == "note" else finding.message.partition(" has ")[0]
        kept.setdefault(finding.code + subject, finding)
    return tuple(kept.values())


def common_type(name: str, found: Mapping[pl.DataType, Path]) -> pl.DataType:
    """The type that holds a column's values, given a file in which it has each."""
    kinds = list(found)
    if len(kinds) < 2:
        return kinds[0]
    if all(kind.is_numeric() for kind in kinds):
        return pl.Int64() if all(kind.is_integer() for kind in kinds) else pl.Float64()
    if all(kind in (pl.Date, pl.Datetime) for kind in kinds):
        return next(kind for kind in kinds if kind == pl.Datetime)
    if any(kind.is_nested() or kind in (pl.Binary, pl.Duration) for kind in kinds):
        raise DataError(
            f"Column '{name}' has the type {kinds[0]} in '{found[kinds[0]]}' but {kinds[1]} in "
            f"'{found[kinds[1]]}'. Give it one type in all the files."
        )
    return pl.String()
