"""Trees, forests and AdaBoost. They accept missing values in X."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np

from betahat.core.arrays import Floats
from betahat.data.opening import Frame
from betahat.formula.design import Design
from betahat.formula.evaluation import columns_of
from betahat.sklearn.supervised import Classifier, Model, Regressor, Weighted
from betahat.trees.adaboost import AdaBoost, adaboost
from betahat.trees.forest import Forest, forest
from betahat.trees.model import TreeModel
from betahat.trees.tree import DecisionTree, tree

T = TypeVar("T", bound=TreeModel)


class _Trees(Model[T]):
    feature_importances_: Floats

    def _impurity(self, result: T) -> Frame:
        return result.importance()

    def _describe(self, result: T) -> None:
        """A term that is made from several columns shares its gain equally among them."""
        table, gains = self._impurity(result), dict.fromkeys(self._names, 0.0)
        for term, gain in zip(table["term"], table["importance"], strict=True):
            names = [name for name in columns_of([term]) if name in gains]
            for name in names:
                gains[name] += gain / len(names)
        self.feature_importances_ = np.array([*gains.values()]) / (sum(gains.values()) or 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class _OfNumbers(Regressor[T], _Trees[T]):
    _fixed: ClassVar[Mapping[str, Any]] = {"task": "regression"}

    def _describe_constant(self, design: Callable[[], Design], eta: float) -> None:
        self.feature_importances_ = np.zeros(self.n_features_in_)


class _OfClasses(Classifier[T], _Trees[T]):
    pass


class _Forest(_Trees[Forest]):
    oob_score_: float

    def _impurity(self, result: Forest) -> Frame:
        return result.importance(kind="impurity")

    def _describe(self, result: Forest) -> None:
        super()._describe(result)
        figures: Any = result.glance()
        self.oob_score_ = 1 - figures["oob_error"] if result.classes else figures["oob_r_squared"]


class TreeRegressor(_OfNumbers[DecisionTree], function=tree):
    """A regression tree, pruned by cross-validation."""


class TreeClassifier(_OfClasses[DecisionTree], function=tree):
    """A classification tree, pruned by cross-validation."""


class ForestRegressor(_Forest, _OfNumbers[Forest], function=forest):
    """A random forest of numbers. `oob_score_` is its R² on the rows that each tree left out."""

    def _describe_constant(self, design: Callable[[], Design], eta: float) -> None:
        super()._describe_constant(design, eta)
        self.oob_score_ = np.nan


class ForestClassifier(_Forest, _OfClasses[Forest], function=forest):
    """A random forest of classes. `oob_score_` is its accuracy on the rows that trees left out."""


class AdaBoostClassifier(Weighted[AdaBoost], _OfClasses[AdaBoost], function=adaboost):
    """AdaBoost of stumps or of small trees."""
