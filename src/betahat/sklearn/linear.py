"""Linear, generalised linear and multinomial models."""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.formula.design import Design
from betahat.regression.categorical.multinom import MultinomialModel, multinom
from betahat.regression.glm import GeneralizedLinearModel, glm
from betahat.regression.lm import LinearModel, lm
from betahat.regression.model import Regression
from betahat.results.supervised import Supervised
from betahat.sklearn.supervised import Classifier, Regressor, Weighted

S = TypeVar("S", bound=Supervised)
M = TypeVar("M", bound=Regression)


def terms_of(design: Design) -> Array:
    """What each column of `coef_` multiplies."""
    return np.array(design.names[design.intercept :], object)


def _split(design: Design, rows: Floats) -> tuple[Floats, Floats]:
    """The slopes and the intercept in each row. An aliased term adds nothing to a prediction."""
    rows = np.where(np.isnan(rows), 0, rows)
    return rows[:, design.intercept :], rows[:, 0] if design.intercept else np.zeros(len(rows))


class _LinearRegressor(Weighted[M], Regressor[M]):
    coef_: Floats
    intercept_: float
    terms_: Array

    def _describe(self, result: M) -> None:
        slopes, intercepts = _split(result.design, result.estimates.coefficients[None])
        self.coef_, self.intercept_ = slopes[0], float(intercepts[0])
        self.terms_ = terms_of(result.design)


class WithFamily(Regressor[S]):
    """A regressor of any family of `glm`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = str(self.family).lower() != "gaussian"
        return tags


class Binomial(Classifier[S]):
    """A classifier of two classes, whose event is the second of `classes_`."""

    _fixed: ClassVar[Mapping[str, Any]] = {"family": "binomial", "theta": None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class LinearRegressor(_LinearRegressor[LinearModel], function=lm):
    """Least squares. `coef_` has a value for each of `terms_`, and 0 for an aliased one."""


class GLMRegressor(
    WithFamily[GeneralizedLinearModel], _LinearRegressor[GeneralizedLinearModel], function=glm
):
    """A generalised linear model of the mean. `coef_` and `intercept_` are on the link's scale."""


class LogisticClassifier(
    Weighted[GeneralizedLinearModel], Binomial[GeneralizedLinearModel], function=glm
):
    """Logistic regression of two classes, with no penalty. `coef_` is for `classes_[1]`."""

    coef_: Floats
    intercept_: Floats
    terms_: Array

    def _describe(self, result: GeneralizedLinearModel) -> None:
        self.coef_, self.intercept_ = _split(result.design, result.estimates.coefficients[None])
        self.terms_ = terms_of(result.design)


class MultinomClassifier(
    Weighted[MultinomialModel], Classifier[MultinomialModel], function=multinom
):
    """Logistic regression of any number of classes, with no penalty.

    `coef_` has a row for each class, which is 0 for the reference. With two classes it has only
    one, for the log odds of `classes_[1]`.
    """

    coef_: Floats
    intercept_: Floats
    terms_: Array

    def _describe(self, result: MultinomialModel) -> None:
        others = np.array([estimates.coefficients for estimates in result.estimates])
        rows = np.zeros((self.classes_.size, result.design.width))
        known = [self._class_names.index(name) for name in result.class_names]
        rows[known] = np.insert(others, result.reference, 0, axis=0)
        slopes, intercepts = _split(result.design, rows[1:] - rows[0] if len(rows) == 2 else rows)
        # A class whose rows all have a weight of 0 has no chance.
        intercepts[np.setdiff1d(np.arange(len(rows)), known)] = -np.inf
        self.coef_, self.intercept_, self.terms_ = slopes, intercepts, terms_of(result.design)
