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
    from betahat.explore.chisq_test import chisq_test
    from betahat.explore.cor import cor
    from betahat.explore.describe import describe
    from betahat.regression.anova import anova
    from betahat.regression.categorical.loglinear import loglinear
    from betahat.regression.categorical.multinom import multinom
    from betahat.regression.glm import glm
    from betahat.regression.lm import lm
    from betahat.regression.step import step
    from betahat.results.storage import load

_HOMES = {
    "anova": "regression.anova",
    "chisq_test": "explore.chisq_test",
    "cor": "explore.cor",
    "describe": "explore.describe",
    "glm": "regression.glm",
    "loglinear": "regression.categorical.loglinear",
    "multinom": "regression.categorical.multinom",
    "step": "regression.step",
    "lm": "regression.lm",
    "load": "results.storage",
    "read": "data.reading",
}

__all__ = [
    "BetahatError",
    "BetahatWarning",
    "__version__",
    "anova",
    "chisq_test",
    "cor",
    "datasets",
    "describe",
    "glm",
    "lm",
    "load",
    "loglinear",
    "multinom",
    "read",
    "step",
]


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
