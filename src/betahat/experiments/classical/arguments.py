"""Arguments as users of R and SciPy write them."""

import functools
import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from betahat.core.errors import OptionError, listed, suggestion
from betahat.core.options import require_flag
from betahat.data.source import Source
from betahat.results.result import call_text

P = ParamSpec("P")
T = TypeVar("T")


def also_spelt(**ours: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Let a function take other libraries' names for its arguments: theirs="ours"."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        known = list(inspect.signature(function).parameters)

        @functools.wraps(function)
        def translated(*arguments: Any, **options: Any) -> T:
            renamed: dict[str, Any] = {}
            for written, value in options.items():
                name = ours.get(written, written)
                if name not in known:
                    raise OptionError(
                        f"{function.__name__}() has no option '{written}'."
                        f"{suggestion(written, known)} Its options are {listed(known, 30)}."
                    )
                if name in renamed or name in known[: len(arguments)]:
                    raise OptionError(
                        f"The argument {name} of {function.__name__}() is given twice, the second "
                        f"time as {written}=. Give it once."
                    )
                renamed[name] = value
            return function(*arguments, **renamed)

        translated.__kwdefaults__ = function.__kwdefaults__  # type: ignore[attr-defined]
        return translated

    return decorate


def is_table(value: object) -> bool:
    """Whether this is a frame, a dict of columns or the path of a file."""
    if isinstance(value, str):
        try:
            return Path(value).is_file()
        except OSError:
            return False
    return isinstance(value, Source | Mapping | os.PathLike) or hasattr(type(value), "columns")


def formula_first(one: Any, other: Any) -> tuple[Any, Any]:
    """A formula and a table in that order, whichever way round they came."""
    backwards = isinstance(other, str) and is_table(one) and not is_table(other)
    return (other, one) if backwards else (one, other)


def pairing(paired: bool | None, id: str | None) -> bool:
    """Whether pairs were asked for. A column of ids asks for them too, so it cannot be denied."""
    if paired is not None:
        require_flag("paired", paired)
        if id is not None and not paired:
            raise OptionError("The option id pairs the rows, but paired is False. Remove one.")
    return bool(paired)


def call_on_values(function: str, count: int, options: Mapping[str, Any]) -> str:
    """The code of a call on plain values, which it names and does not repeat."""
    settings = call_text(function, **options).partition("(")[2].removesuffix(")")
    return f"bh.{function}({', '.join(filter(None, [*'xy'[:count], settings]))})"
