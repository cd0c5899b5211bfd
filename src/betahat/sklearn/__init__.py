"""betahat's own engines as scikit-learn estimators.

An estimator's parameters are the options of the function that it calls, and its `result_` is what
that function returns.

>>> import betahat as bh
>>> from betahat.sklearn import LDAClassifier
>>> wine = bh.datasets.wine()
>>> model = LDAClassifier().fit(wine.drop("cultivar"), wine["cultivar"])
>>> model.coef_.shape, model.result_.glance()["training_accuracy"]
((3, 13), 1.0)
"""

from betahat.sklearn.clusters import Diana, HClust, KMeans, KPrototypes
from betahat.sklearn.components import PCA
from betahat.sklearn.curves import GAMClassifier, GAMRegressor, PPRRegressor
from betahat.sklearn.generative import LDAClassifier, NaiveBayesClassifier, QDAClassifier
from betahat.sklearn.linear import (
    GLMRegressor,
    LinearRegressor,
    LogisticClassifier,
    MultinomClassifier,
)
from betahat.sklearn.text import TextVectorizer
from betahat.sklearn.trees import (
    AdaBoostClassifier,
    ForestClassifier,
    ForestRegressor,
    TreeClassifier,
    TreeRegressor,
)

__all__ = [
    "PCA",
    "AdaBoostClassifier",
    "Diana",
    "ForestClassifier",
    "ForestRegressor",
    "GAMClassifier",
    "GAMRegressor",
    "GLMRegressor",
    "HClust",
    "KMeans",
    "KPrototypes",
    "LDAClassifier",
    "LinearRegressor",
    "LogisticClassifier",
    "MultinomClassifier",
    "NaiveBayesClassifier",
    "PPRRegressor",
    "QDAClassifier",
    "TextVectorizer",
    "TreeClassifier",
    "TreeRegressor",
]
