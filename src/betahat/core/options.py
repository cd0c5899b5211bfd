"""Checks of the options that users pass."""

import math
from collections.abc import Callable, Collection
from functools import wraps
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

from betahat.core.errors import OptionError, listed, suggestion

P = ParamSpec("P")
R = TypeVar("R")


def _plain(value: Any) -> Any:
    scalar = type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0
    return value.item() if scalar and value.dtype.kind in "biufU" else value


def plain_options(function: Callable[P, R]) -> Callable[P, R]:
    """Hand a public function Python's own values in place of NumPy's scalars.

    Those come from any `np.arange` or column, and they overflow, and are not `bool` or `int`.
    """

    @wraps(function)
    def plainly(*arguments: P.args, **options: P.kwargs) -> R:
        return function(*map(_plain, arguments), **{x: _plain(y) for x, y in options.items()})

    plainly.__kwdefaults__ = function.__kwdefaults__  # type: ignore[attr-defined]
    return plainly


def as_number(value: object) -> float:
    """A number as a float, which is infinite if it is too large. Anything else is NaN."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return math.nan
    try:
        return float(value)
    except OverflowError:
        return -math.inf if value < 0 else math.inf


def require_choice(option: str, value: object, allowed: Collection[str | int | None]) -> None:
    """Refuse a value that is not among the allowed ones."""
    if not isinstance(value, str | Integral | None) or value not in allowed:
        hint = suggestion(str(value), (str(choice) for choice in allowed))
        raise OptionError(
            f"The option {option} must be one of {listed(map(repr, allowed), 30)}, "
            f"but it is {value!r}.{hint}"
        )


def require_fraction(option: str, value: object) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if not 0 < as_number(value) < 1:
        raise OptionError(
            f"The option {option} must be a number between 0 and 1, but it is {value!r}."
        )


def require_count(option: str, value: object, least: int = 1, most: float = 1e300) -> None:
    """Refuse anything but a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise OptionError(
            f"The option {option} must be a whole number of at least {least}, but it is {value!r}."
        )
    _require_at_most(option, int(value), most)


def _require_at_most(option: str, value: Any, most: float) -> None:
    if value > most:
        raise OptionError(f"The option {option} can be at most {most:,}, but it is {value:,}.")


def require_flag(option: str, value: object) -> None:
    """Refuse anything but True or False."""
    if not isinstance(value, bool):
        raise OptionError(f"The option {option} must be True or False, but it is {value!r}.")


def require_number(
    option: str, value: object, *, zero: bool = False, most: float = math.inf
) -> None:
    """Refuse anything but a finite number above 0, or with `zero` of at least 0, up to `most`."""
    size = as_number(value)
    if not (0 < size < math.inf or (zero and size == 0)):
        bound = "of at least 0" if zero else "above 0"
        raise OptionError(f"The option {option} must be a number {bound}, but it is {value!r}.")
    _require_at_most(option, value if isinstance(value, int) else size, most)


def require_finite(option: str, value: object) -> float:
    """Refuse anything but a finite number, of either sign."""
    if not math.isfinite(size := as_number(value)):
        raise OptionError(f"The option {option} must be a finite number, but it is {value!r}.")
    return size


def require_column_name(option: str, value: object) -> str:
    """Refuse anything but text."""
    if not isinstance(value, str):
        raise OptionError(f"The option {option} must be a column's name, but it is {value!r:.60}.")
    return value


def no_interval(interval: str | None, subject: str = "These predictions") -> None:
    """Refuse the option `interval`, for predictions that have none."""
    if interval is not None:
        raise OptionError(f"{subject} have no interval. Remove that option.")
