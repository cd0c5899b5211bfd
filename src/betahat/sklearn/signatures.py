"""An estimator's constructor and docs, from the signature and docstring of its function."""

import inspect
import re
import textwrap
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter, Signature
from typing import Any, TypeAlias

Function: TypeAlias = Callable[..., Any]
# The default and the description of each option whose meaning in an estimator is its own.
Restated: TypeAlias = Mapping[str, tuple[Any, str]]

_ENTRY = re.compile(r"^    (\w+): (.*(?:\n {8}.*)*)", re.MULTILINE)


def parameters_of(
    function: Function, left_out: Collection[str], restated: Restated
) -> list[Parameter]:
    """The function's options, as keywords that all have a default."""

    def keyword(given: Parameter) -> Parameter:
        default = restated[given.name][0] if given.name in restated else given.default
        # A formula is required by the function, and optional here.
        kind = str | None if given.name == "formula" else given.annotation
        return Parameter(given.name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)

    options = inspect.signature(function).parameters
    return [keyword(given) for name, given in options.items() if name not in left_out]


def constructor(owner: str, parameters: list[Parameter]) -> Function:
    """An `__init__` that only stores its arguments, as scikit-learn requires."""
    defaults = {parameter.name: parameter.default for parameter in parameters}

    def __init__(self: object, **options: Any) -> None:
        for name in options.keys() - defaults.keys():
            raise TypeError(
                f"{owner} has no parameter '{name}'. Its parameters are {', '.join(defaults)}."
            )
        vars(self).update(defaults | options)

    signature = Signature([Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *parameters])
    vars(__init__)["__signature__"] = signature
    __init__.__qualname__ = f"{owner}.__init__"
    return __init__


def _descriptions(function: Function) -> dict[str, str]:
    arguments = (inspect.getdoc(function) or "").partition("\nArgs:\n")[2].partition("\n\n")[0]
    return {name: " ".join(text.split()) for name, text in _ENTRY.findall(arguments)}


def documentation(
    own: str, function: Function, like: Function, parameters: list[Parameter], restated: Restated
) -> str:
    """A docstring in scikit-learn's style. `like` describes what `function` leaves unsaid."""
    described = _descriptions(like) | _descriptions(function)
    described |= {name: text for name, (_, text) in restated.items()}
    method = re.split(r"\n\n(?:Args:|>{3})", inspect.getdoc(function) or "")[0]
    lines = [own, "", f"`{function.__name__}`: {method}", "", "Parameters", "----------"]
    for parameter in parameters:
        lines.append(f"{parameter.name} : default={parameter.default!r}")
        lines.append(textwrap.indent(textwrap.fill(described.get(parameter.name, ""), 92), "    "))
    return "\n".join(lines) + "\n"
