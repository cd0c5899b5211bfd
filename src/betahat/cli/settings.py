"""A model's own options, given on the command line as NAME=VALUE."""

import ast
from typing import Any

from betahat.core.errors import OptionError


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text


def options_of(settings: list[str]) -> dict[str, list[Any]]:
    """Each NAME=A,B,C as a list of numbers, tuples or texts."""
    options = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not (equals and text):
            raise OptionError(f"Write an option as NAME=VALUE or NAME=A,B,C, and not '{setting}'.")
        values = _value(f"[{text}]")
        options[name.replace("-", "_")] = (
            values if isinstance(values, list) else [*map(_value, text.split(","))]
        )
    return options
