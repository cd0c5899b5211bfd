"""The contract of every result. A result supplies values, and its presentation is derived."""

import os
import sys
import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from betahat.core.charts import Chart
from betahat.core.errors import BetahatWarning, OptionError
from betahat.core.options import require_choice
from betahat.core.output import PathLike, as_path, replacing
from betahat.core.progress import working
from betahat.core.values import Cell, Columns, Finding, Page, Table
from betahat.data.opening import Frame, as_frame, frame_like
from betahat.data.source import Library, Source
from betahat.results.frames import Frames, frames_of, is_frame, same_frame
from betahat.results.presented import Presented

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The metadata of a field that holds rows, and so stays out of a saved file.
NOT_SAVED = {"saved": False}
R = TypeVar("R", bound="Result")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(Presented):
    """`call` is the code that made the result. `library` is where its tables come from."""

    findings: tuple[Finding, ...]
    library: Library
    call: str

    @abstractmethod
    def glance(self) -> dict[str, Cell]:
        """The figures that describe the result as a whole."""

    @abstractmethod
    def _tidy(self) -> Columns: ...

    @abstractmethod
    def _charts(self, kind: str | None) -> Sequence[Chart]:
        """The charts of one of the `_plot_kinds`, or the usual ones for None."""

    _plot_kinds: ClassVar[tuple[str, ...]] = ()

    @property
    def prediction_notes(self) -> tuple[str, ...]:
        """What a reader of bare predictions needs to be told."""
        return ()

    def _report(self) -> Page:
        page = self._page()
        parts = [*page.parts, *self._charts(None)]
        return Page(page.title, page.subtitle, parts, page.findings, page.lead, self.call)

    def _portable(self) -> Self:
        """The result with whatever it would compute from its rows on demand filled in."""
        return self

    def tidy(self) -> Frame:
        """The main table, with a row for each term, test or group."""
        return as_frame(self._tidy(), self.library)

    def _table_for(self, new: Source, columns: Columns) -> Frame:
        """A table with a row for each of `new`: pandas if that, or the training data, was."""
        if new.library == "pandas" and new.in_memory:
            return frame_like(new, columns)
        return as_frame(columns, "pandas" if new.library == "pandas" else self.library)

    def to_json(self) -> str:
        """`glance`, `tidy` and `findings` as one JSON object."""
        from betahat.render.json import result_json

        return result_json(self.glance(), self._tidy(), self.findings)

    def plot(self, kind: str | None = None, *, path: PathLike | None = None) -> "Figure":
        """A matplotlib figure. With `path`, it is also written there as PNG, SVG or PDF."""
        from betahat.render.figure import FORMATS, draw, image

        require_choice("kind", kind, (None, *self._plot_kinds))
        ending = "" if path is None else as_path(path).suffix.removeprefix(".").lower()
        if path is not None and ending not in FORMATS:
            raise OptionError(f"A plot's file must end in .png, .svg or .pdf, unlike '{path}'.")
        with working("Drawing"):
            figure = draw(self._charts(kind))
            if path is not None:
                with replacing(path) as file:
                    file.write(image(figure, ending))
        return figure

    def save(self, path: PathLike) -> None:
        """Write one file that `betahat.load` opens. Rows are kept only where they are the model."""
        from betahat.results.storage import write

        self._require_other_file(path)
        write(self._portable(), path)

    def _source(self) -> Source | None:
        return None

    def _frames(self) -> Frames:
        return frames_of(self.call, self._source())

    def _data_files(self) -> tuple[Path, ...]:
        source = self._source()
        return source.origin.files if source else ()

    def _unprinted_tables(self) -> dict[str, Table]:
        return {"tidy": Table("", self._tidy())}


def warn(finding: Finding) -> None:
    """Raise a finding as a warning that points at the user's own line."""
    from betahat.core.characters import safe_text

    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("betahat."):
        frame, level = frame.f_back, level + 1
    warnings.warn(safe_text(f"{finding.message} {finding.remedy}"), BetahatWarning, level)


def announced(result: R) -> R:
    """The result, after a warning for each finding that invalidates its numbers."""
    for finding in result.findings:
        if finding.severity == "invalid":
            warn(finding)
    return result


def given_options(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are not the function's defaults, as plain values."""
    defaults = function.__kwdefaults__ or {}
    plain = {name: x.item() if isinstance(x, np.generic) else x for name, x in options.items()}
    return {
        name: x
        for name, x in plain.items()
        if not (isinstance(x, str | int | float | tuple | None) and x == defaults.get(name, ...))
    }


def call_text(function: str, *arguments: object, **options: object) -> str:
    """The Python code of a call. Options that are None are left out."""
    # A vote's weights are one for each member.
    per_row = () if function == "vote" else ("weights", "offset", "cluster")

    def written(name: str, value: object) -> str:
        if isinstance(value, Source):
            return "new_data" if _is_another_frame(value, arguments) else value.origin.code
        if isinstance(value, Result):
            return value.call
        # An empty array stands for more names than a call can hold.
        if name == "columns" and isinstance(value, np.ndarray) and value.size:
            value = value.tolist()
        if isinstance(value, str):
            return f'"{value}"' if repr(value) == f"'{value}'" and '"' not in value else repr(value)
        if isinstance(value, dict) and any(isinstance(x, Result) for x in value.values()):
            return "{" + ", ".join(f"{key!r}: {written(name, x)}" for key, x in value.items()) + "}"
        if isinstance(value, list | tuple | dict) and name not in per_row:
            return _literal(value)
        return str(value) if isinstance(value, int | float) else name

    parts = [written("data", argument) for argument in arguments]
    parts += [f"{name}={written(name, x)}" for name, x in options.items() if x is not None]
    return f"bh.{function}({', '.join(parts)})"


def _is_another_frame(source: Source, arguments: Sequence[object]) -> bool:
    """Whether `data` already stands for a different frame, in the call of a result among these."""
    others = (x._source() for x in arguments if isinstance(x, Result))
    return is_frame(source) and any(x and is_frame(x) and not same_frame(x, source) for x in others)


def _literal(value: object) -> str:
    """NumPy's scalars are written as plain values, so that the code runs without `np`."""
    with np.printoptions(legacy="1.25"):
        return repr(value)


def is_short(value: object) -> bool:
    """Whether a list or a dict is small enough to be written out in a call."""
    return isinstance(value, list | dict) and len(value) < 30 and len(repr(value)) < 500


def method_text(
    result: Result, method: str, inputs: Mapping[str, Any], options: Mapping[str, Any]
) -> str:
    """The code of a call of a result's method. A large input is written as its name."""

    def written(name: str, value: Any) -> str:
        if isinstance(value, Source) and value.origin.path:
            return value.origin.code
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        return _literal(value) if is_short(value) or isinstance(value, str) else name

    parts = [*starmap(written, inputs.items()), *(f"{x}={_literal(y)}" for x, y in options.items())]
    return f"{result.call}.{method}({', '.join(parts)})"
