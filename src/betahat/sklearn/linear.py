"""Linear, generalised linear and multinomial models."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np

from betahat.core.arrays import Floats
from betahat.formula.design import Design
from betahat.numeric.families import Family
from betahat.regression.categorical.multinom import MultinomialModel, multinom
from betahat.regression.glm import GeneralizedLinearModel, glm
from betahat.regression.glm_fitting import chosen_family
from betahat.regression.lm import LinearModel, lm
from betahat.regression.model import Regression
from betahat.results.supervised import Supervised
from betahat.sklearn.affine import Affine, LinearClassifier, terms_of
from betahat.sklearn.supervised import Classifier, Regressor, Weighted

S = TypeVar("S", bound=Supervised)
M = TypeVar("M", bound=Regression)


def _split(design: Design, rows: Floats) -> tuple[Floats, Floats]:
    """The slopes and the intercept in each row. An aliased term adds nothing to a prediction."""
    rows = np.where(np.isnan(rows), 0, rows)
    return rows[:, design.intercept :], rows[:, 0] if design.intercept else np.zeros(len(rows))


class _LinearRegressor(Weighted[M], Regressor[M], Affine[M]):
    coef_: Floats
    intercept_: float

    def _describe(self, result: M) -> None:
        slopes, intercepts = _split(result.design, result.estimates.coefficients[None])
        self.coef_, self.intercept_ = slopes[0], float(intercepts[0])
        self._keep(result.design, slopes, intercepts)

    def _describe_constant(self, design: Callable[[], Design], eta: float) -> None:
        self.terms_, self._direct = terms_of(design()), False
        self.coef_, self.intercept_ = np.zeros(self.terms_.size), eta

    def predict(self, X: Any) -> Floats:
        """The predicted mean of y for each row."""
        if (scores := self._direct_scores(X)) is None:
            return super().predict(X)
        with np.errstate(all="ignore"):
            return self.result_.family.link.mean(scores[0])


class WithFamily(Regressor[S]):
    """A regressor of any family of `glm`."""

    def _family(self) -> Family:
        options = self._given()
        return chosen_family(options["family"], options["link"], options["theta"], None)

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
    Weighted[GeneralizedLinearModel],
    Binomial[GeneralizedLinearModel],
    LinearClassifier[GeneralizedLinearModel],
    function=glm,
):
    """Logistic regression of two classes, with no penalty. `coef_` is for `classes_[1]`."""

    def _describe(self, result: GeneralizedLinearModel) -> None:
        self.coef_, self.intercept_ = _split(result.design, result.estimates.coefficients[None])
        self._keep(result.design, self.coef_, self.intercept_)

    def _chances(self, scores: Floats) -> Floats:
        with np.errstate(all="ignore"):
            means = self.result_.family.link.mean(scores[0])
        return np.stack([1 - means, means])

    def _even_score(self) -> float:
        return float(self.result_.family.link.eta(np.array(0.5)))


class MultinomClassifier(
    Weighted[MultinomialModel], LinearClassifier[MultinomialModel], function=multinom
):
    """Logistic regression of any number of classes, with no penalty.

    `coef_` has a row for each class, which is 0 for the reference. With two classes it has only
    one, for the log odds of `classes_[1]`. `decision_function` adds up to 0 over the classes.
    """

    def _describe(self, result: MultinomialModel) -> None:
        others = np.array([estimates.coefficients for estimates in result.estimates])
        rows = np.zeros((self.classes_.size, result.design.width))
        known = [self._class_names.index(name) for name in result.class_names]
        rows[known] = np.insert(others, result.reference, 0, axis=0)
        slopes, intercepts = _split(result.design, rows[1:] - rows[0] if len(rows) == 2 else rows)
        # A class whose rows all have a weight of 0 has no chance.
        intercepts[np.setdiff1d(np.arange(len(rows)), known)] = -np.inf
        self.coef_, self.intercept_ = slopes, intercepts
        if len(rows) > 2:
            # The reference's own score would be 0 in every row, which cannot be calibrated.
            slopes = slopes - slopes[known].mean(axis=0)
            intercepts = intercepts - intercepts[known].mean()
        self._keep(result.design, slopes, intercepts)
