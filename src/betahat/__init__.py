"""Statistical learning with R's answers: from a table to a fitted, checked and explained model.

Each name is imported when it is first used, so `import betahat` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from betahat.core.errors import BetahatError, BetahatWarning
from betahat.core.version import VERSION as __version__

if TYPE_CHECKING:
    from betahat import datasets
    from betahat.data.reading import read
    from betahat.regression.glm import glm
    from betahat.regression.lm import lm
    from betahat.results.storage import load

_HOMES = {
    "glm": "regression.glm",
    "lm": "regression.lm",
    "load": "results.storage",
    "read": "data.reading",
}

__all__ = ["BetahatError", "BetahatWarning", "__version__", "datasets", "glm", "lm", "load", "read"]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "datasets":
            return import_module("betahat.datasets")
        if name not in _HOMES:
            raise AttributeError(f"module 'betahat' has no attribute '{name}'")
        globals()[name] = getattr(import_module(f"betahat.{_HOMES[name]}"), name)
        return globals()[name]
