"""A model's procedure from its name and options."""

from collections.abc import Mapping
from typing import Any

import betahat
from betahat.core.options import require_choice
from betahat.results.supervised import Procedure

MODELS = (
    *("tree", "lm", "glm", "logistic", "step", "multinom", "lda", "qda", "naive_bayes", "knn"),
    *("svm", "mlp", "forest", "adaboost", "boost", "gam", "loess", "ppr", "nls"),
)


def procedure_named(option: str, name: str, formula: str, options: Mapping[str, Any]) -> Procedure:
    """The procedure with its defaults. For "step", a family among the `options` means a glm."""
    require_choice(option, name, MODELS)
    if name == "logistic":
        return Procedure(betahat.glm, formula, {"family": "binomial"})
    if name == "step":
        start = betahat.glm if "family" in options else betahat.lm
        return Procedure(betahat.step, Procedure(start, formula, {}), {})
    return Procedure(getattr(betahat, name), formula, {})
