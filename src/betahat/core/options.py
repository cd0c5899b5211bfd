"""Checks of the options that users pass."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from betahat.core.errors import OptionError, listed, suggestion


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
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise OptionError(
            f"The option {option} must be a number between 0 and 1, but it is {value!r}."
        )


def require_count(option: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise OptionError(
            f"The option {option} must be a whole number of at least {least}, but it is {value!r}."
        )


def require_flag(option: str, value: object) -> None:
    """Refuse anything but True or False."""
    if not isinstance(value, bool):
        raise OptionError(f"The option {option} must be True or False, but it is {value!r}.")


def require_number(option: str, value: object, *, zero: bool = False) -> None:
    """Refuse anything but a finite number above 0, or with `zero` of at least 0."""
    size = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < size < math.inf or (zero and size == 0)):
        bound = "of at least 0" if zero else "above 0"
        raise OptionError(f"The option {option} must be a number {bound}, but it is {value!r}.")
