"""The methods that `compare` tries on a formula. A new method joins by adding itself here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from betahat.classify.knn import knn
from betahat.classify.lda import lda
from betahat.classify.mlp import mlp
from betahat.classify.naive_bayes import naive_bayes
from betahat.classify.qda import qda
from betahat.classify.svm import svm
from betahat.data.source import Source
from betahat.regression.categorical.multinom import multinom
from betahat.regression.glm import glm
from betahat.regression.lm import lm
from betahat.regression.step import step
from betahat.trees.boost import boost
from betahat.trees.forest import forest
from betahat.trees.tree import tree


@dataclass(frozen=True)
class Method:
    """Beyond `most_rows`, ten fits take long enough that the method runs only if it is named."""

    fit: Callable[[str, Source], Any]
    most_rows: float = float("inf")


def suited_to(classes: int) -> dict[str, Method]:
    """The methods for a response of this many classes, or of numbers for 0. Simple ones first."""
    borrowed = {"knn": Method(knn, 100_000), "svm": Method(svm, 5_000), "mlp": Method(mlp, 20_000)}
    trees = {
        "tree": Method(tree, 1_000_000),
        "forest": Method(forest, 20_000),
        "boost": Method(boost, 200_000),
    }
    if not classes:
        selected = Method(lambda formula, data: step(lm(formula, data)))
        return {"lm": Method(lm), "step": selected, **borrowed, **trees}
    logistic = {"logistic": Method(lambda formula, data: glm(formula, data, family="binomial"))}
    return {
        **(logistic if classes == 2 else {"multinom": Method(multinom)}),
        "lda": Method(lda),
        "qda": Method(qda),
        "naive_bayes": Method(naive_bayes),
        **borrowed,
        **trees,
    }
