"""Statistical learning with R's answers: from a table to a fitted, checked and explained model.

Each name is imported when it is first used, so `import betahat` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from betahat.core.errors import BetahatError, BetahatWarning
from betahat.core.version import VERSION as __version__

if TYPE_CHECKING:
    from betahat import datasets, metrics, text
    from betahat import sklearn as sklearn
    from betahat.classify.knn import knn
    from betahat.classify.lda import lda
    from betahat.classify.mlp import mlp
    from betahat.classify.naive_bayes import naive_bayes
    from betahat.classify.qda import qda
    from betahat.classify.svm import svm
    from betahat.cluster.choose_k import choose_k
    from betahat.cluster.dbscan import dbscan
    from betahat.cluster.diana import diana
    from betahat.cluster.hclust import hclust
    from betahat.cluster.kmeans import kmeans
    from betahat.cluster.kmodes import kmodes
    from betahat.cluster.kprototypes import kprototypes
    from betahat.cluster.mean_shift import mean_shift
    from betahat.cluster.pca import pca
    from betahat.cluster.silhouette import silhouette
    from betahat.cluster.tsne import tsne
    from betahat.curves.gam import gam
    from betahat.curves.loess import loess
    from betahat.curves.nls import nls
    from betahat.curves.ppr import ppr
    from betahat.data.reading import read
    from betahat.ensembles.bagging import bagging
    from betahat.ensembles.vote import majority_error, vote
    from betahat.evaluate.compare import compare
    from betahat.evaluate.confusion import confusion
    from betahat.evaluate.cross_validate import cross_validate
    from betahat.evaluate.information_value import information_value
    from betahat.evaluate.roc import roc
    from betahat.evaluate.split import split
    from betahat.experiments.aa_test import aa_test
    from betahat.experiments.ab_test import ab_test
    from betahat.experiments.assign import assign
    from betahat.experiments.binom_test import binom_test
    from betahat.experiments.mann_whitney import mann_whitney
    from betahat.experiments.mean_ci import mean_ci
    from betahat.experiments.power import power
    from betahat.experiments.prop_test import prop_test
    from betahat.experiments.t_test import t_test
    from betahat.explore.chisq_test import chisq_test
    from betahat.explore.cor import cor
    from betahat.explore.describe import describe
    from betahat.recommend.recommender import recommender
    from betahat.regression.anova import anova
    from betahat.regression.categorical.loglinear import loglinear
    from betahat.regression.categorical.multinom import multinom
    from betahat.regression.glm import glm
    from betahat.regression.lm import lm
    from betahat.regression.step import step
    from betahat.results.model_table import model_table
    from betahat.results.predicting import predict
    from betahat.results.report import report
    from betahat.results.storage import load
    from betahat.trees.adaboost import adaboost
    from betahat.trees.boost import boost
    from betahat.trees.forest import forest
    from betahat.trees.tree import tree

_HOMES = {
    "aa_test": "experiments.aa_test",
    "ab_test": "experiments.ab_test",
    "adaboost": "trees.adaboost",
    "anova": "regression.anova",
    "assign": "experiments.assign",
    "bagging": "ensembles.bagging",
    "binom_test": "experiments.binom_test",
    "boost": "trees.boost",
    "chisq_test": "explore.chisq_test",
    "choose_k": "cluster.choose_k",
    "compare": "evaluate.compare",
    "confusion": "evaluate.confusion",
    "cor": "explore.cor",
    "cross_validate": "evaluate.cross_validate",
    "dbscan": "cluster.dbscan",
    "describe": "explore.describe",
    "diana": "cluster.diana",
    "forest": "trees.forest",
    "gam": "curves.gam",
    "glm": "regression.glm",
    "hclust": "cluster.hclust",
    "information_value": "evaluate.information_value",
    "kmeans": "cluster.kmeans",
    "kmodes": "cluster.kmodes",
    "knn": "classify.knn",
    "kprototypes": "cluster.kprototypes",
    "lda": "classify.lda",
    "lm": "regression.lm",
    "load": "results.storage",
    "loess": "curves.loess",
    "loglinear": "regression.categorical.loglinear",
    "majority_error": "ensembles.vote",
    "mann_whitney": "experiments.mann_whitney",
    "mean_ci": "experiments.mean_ci",
    "mean_shift": "cluster.mean_shift",
    "mlp": "classify.mlp",
    "model_table": "results.model_table",
    "multinom": "regression.categorical.multinom",
    "naive_bayes": "classify.naive_bayes",
    "nls": "curves.nls",
    "pca": "cluster.pca",
    "power": "experiments.power",
    "ppr": "curves.ppr",
    "predict": "results.predicting",
    "prop_test": "experiments.prop_test",
    "qda": "classify.qda",
    "read": "data.reading",
    "recommender": "recommend.recommender",
    "report": "results.report",
    "roc": "evaluate.roc",
    "silhouette": "cluster.silhouette",
    "split": "evaluate.split",
    "step": "regression.step",
    "svm": "classify.svm",
    "t_test": "experiments.t_test",
    "tree": "trees.tree",
    "tsne": "cluster.tsne",
    "vote": "ensembles.vote",
}

__all__ = [
    "BetahatError",
    "BetahatWarning",
    "__version__",
    "aa_test",
    "ab_test",
    "adaboost",
    "anova",
    "assign",
    "bagging",
    "binom_test",
    "boost",
    "chisq_test",
    "choose_k",
    "compare",
    "confusion",
    "cor",
    "cross_validate",
    "datasets",
    "dbscan",
    "describe",
    "diana",
    "forest",
    "gam",
    "glm",
    "hclust",
    "information_value",
    "kmeans",
    "kmodes",
    "knn",
    "kprototypes",
    "lda",
    "lm",
    "load",
    "loess",
    "loglinear",
    "majority_error",
    "mann_whitney",
    "mean_ci",
    "mean_shift",
    "metrics",
    "mlp",
    "model_table",
    "multinom",
    "naive_bayes",
    "nls",
    "pca",
    "power",
    "ppr",
    "predict",
    "prop_test",
    "qda",
    "read",
    "recommender",
    "report",
    "roc",
    "silhouette",
    "split",
    "step",
    "svm",
    "t_test",
    "text",
    "tree",
    "tsne",
    "vote",
]


def __dir__() -> list[str]:
    # A star import of `sklearn` would load scikit-learn, and hide it under its own name.
    return [*__all__, "sklearn"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("datasets", "metrics", "sklearn", "text"):
            return import_module(f"betahat.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'betahat' has no attribute '{name}'")
        globals()[name] = getattr(import_module(f"betahat.{_HOMES[name]}"), name)
        return globals()[name]
