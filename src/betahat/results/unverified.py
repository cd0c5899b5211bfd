"""A result from a file with no digest, whose parts may disagree in ways that only use reveals."""

import inspect
from collections.abc import Callable
from functools import cache, partial, update_wrapper
from typing import Any

from betahat.core.errors import BetahatError, ModelFileError
from betahat.results.result import Result


def blame_file(result: Result, path: str) -> None:
    """Make an unforeseen failure in any of the result's public methods name its file."""
    for name in _methods(type(result)):
        method = getattr(result, name)
        vars(result)[name] = update_wrapper(partial(_attempt, path, method), method)


@cache
def _methods(kind: type) -> list[str]:
    public = (name for name in dir(kind) if not name.startswith("_"))
    return [name for name in public if inspect.isfunction(inspect.getattr_static(kind, name))]


def _attempt(path: str, method: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    try:
        return method(*arguments, **options)
    except (BetahatError, ImportError, OSError, Warning):
        raise
    except Exception as error:
        # A call with the wrong arguments is no fault of the file, and raises its TypeError here.
        inspect.signature(method).bind(*arguments, **options)
        raise ModelFileError(
            f"The model in '{path}' failed in {method.__name__}(), so the file has probably been "
            "damaged. Fit the model and save it again."
        ) from error
