"""Writing a file so that a failure leaves the old one whole."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, TypeAlias

from betahat.core.errors import OptionError, OutputError

PathLike: TypeAlias = str | os.PathLike[str]
_drafts: ContextVar[list[tuple[Path, Path]] | None] = ContextVar("drafts", default=None)


def as_path(path: object) -> Path:
    """The user's path, with `~` expanded."""
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"A file path is needed, but this is a {type(path).__name__}.")
    return Path(path).expanduser()


def writable(path: PathLike) -> Path:
    """The file that `path` means, if a file can be there."""
    target = as_path(path).resolve()
    if target.exists() and not target.is_file():
        raise OutputError(f"Cannot write '{path}': it is a folder or a device. Name a file.")
    if not target.parent.is_dir():
        raise OutputError(f"Cannot write '{path}': the folder '{target.parent}' does not exist.")
    return target


def is_among(path: PathLike, files: Iterable[Path]) -> bool:
    """Whether writing to `path` would touch one of the files, under any of its names."""
    target = writable(path)
    return any(
        target == file.resolve() or (target.exists() and file.exists() and target.samefile(file))
        for file in files
    )


@contextmanager
def all_or_nothing() -> Iterator[list[tuple[Path, Path]]]:
    """Hold back the files written inside, and put them in place only if nothing fails."""
    if (outer := _drafts.get()) is not None:
        yield outer
        return
    drafts: list[tuple[Path, Path]] = []
    token = _drafts.set(drafts)
    try:
        yield drafts
        for draft, target in drafts:
            with _explained(target):
                draft.replace(target)
    finally:
        _drafts.reset(token)
        for draft, _ in drafts:
            draft.unlink(missing_ok=True)


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot write '{path}': {error.strerror or error}.") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is completely written."""
    target = writable(path)
    draft = target.with_name(f".betahat-{os.urandom(6).hex()}.tmp")
    with all_or_nothing() as drafts, _explained(path), draft.open("xb") as file:
        drafts.append((draft, target))
        if target.exists():
            shutil.copymode(target, draft)
        yield file
        file.flush()
        os.fsync(file.fileno())
