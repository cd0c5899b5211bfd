"""Whether the fields that were read from a file are of the types that their class declares."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin

import numpy as np

_Test: TypeAlias = Callable[[Any], bool]
# An option is saved as it was given, so 1 may stand for 1.0 or for True.
_PLAIN: dict[Any, set[type]] = {
    str: {str},
    NoneType: {NoneType},
    bool: {bool, int},
    int: {int, bool},
    float: {float, int, bool},
}
# Counts are sometimes held as floats, and sums of weights as integers.
_NUMBERS = {np.dtype(code) for code in np.typecodes["AllInteger"] + "fd"}


def require_declared_types(kind: type, fields: Mapping[str, Any]) -> None:
    """Raise TypeError for a field that `kind` does not save, or that has another type there."""
    tests = _tests(kind)
    for name, value in fields.items():
        if name not in tests or not tests[name](value):
            raise TypeError(f"{kind.__name__}.{name} cannot be this {type(value).__name__}.")


def saved_fields(kind: Any) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(kind) if field.metadata.get("saved", True)]


@cache
def _tests(kind: type) -> dict[str, _Test]:
    return {field.name: _test(field.type) for field in saved_fields(kind)}


def _test(annotation: Any) -> _Test:
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return lambda x: True
    if annotation is int:
        return lambda x: isinstance(x, int) or (isinstance(x, float) and x.is_integer())
    if annotation in _PLAIN:
        return lambda x: type(x) in _PLAIN[annotation]
    if isinstance(annotation, str):
        # These classes are in quotes to spare an import, so they are known by name.
        names = {name.strip() for name in annotation.replace("None", "NoneType").split("|")}
        return lambda x: any(base.__name__ in names for base in type(x).__mro__)
    if origin is Literal:
        return lambda x: isinstance(x, str | int) and x in parts
    if origin in (Union, UnionType):
        choices = list(map(_test, parts))
        return lambda x: any(test(x) for test in choices)
    if origin is np.ndarray:
        return _array_test(get_args(parts[1])[0])
    if origin is tuple:
        return _tuple_test(parts)
    if origin in (dict, Mapping):
        each = _test(parts[1])
        return lambda x: isinstance(x, dict) and all(map(each, x.values()))
    return lambda x: isinstance(x, annotation)


def _array_test(cell: Any) -> _Test:
    if cell is Any:
        return lambda x: isinstance(x, np.ndarray)
    types = {np.dtype(bool)} if cell is np.bool_ else _NUMBERS
    return lambda x: isinstance(x, np.ndarray) and x.dtype in types


def _tuple_test(parts: tuple[Any, ...]) -> _Test:
    if parts[-1] is not ...:
        tests = list(map(_test, parts))
        return lambda x: (
            isinstance(x, tuple)
            and len(x) == len(tests)
            and all(test(item) for test, item in zip(tests, x, strict=True))
        )
    each = _test(parts[0])
    # A vocabulary has up to millions of terms, so a tuple of plain values is judged by its types.
    plain = {kind for part in (parts[0], *get_args(parts[0])) for kind in _PLAIN.get(part, ())}
    return lambda x: isinstance(x, tuple) and (plain.issuperset(map(type, x)) or all(map(each, x)))
