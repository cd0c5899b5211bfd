"""Discriminant analyses and naive Bayes."""

import math
from typing import Any, TypeVar

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from betahat.classify.discriminant import Discriminant
from betahat.classify.lda import LinearDiscriminant, lda
from betahat.classify.naive_bayes import NaiveBayes, naive_bayes
from betahat.classify.qda import QuadraticDiscriminant, qda
from betahat.core.arrays import Array, Bools, Floats
from betahat.core.errors import OptionError, quoted
from betahat.core.options import as_number
from betahat.core.values import Finding
from betahat.results.result import warn
from betahat.sklearn.affine import LinearClassifier, terms_of
from betahat.sklearn.errors import as_value_errors
from betahat.sklearn.supervised import Classifier

D = TypeVar("D", bound=Discriminant)
_ROUNDING, _PRIOR_ROUNDING = 1e-9, 2e-3


def _require_whole(priors: Any) -> None:
    """A fold may lack a class, but the priors of all the classes must still add up to 1."""
    if priors is None or isinstance(priors, str):
        return
    values = dict(priors.items()).values() if hasattr(priors, "items") else priors
    if abs((total := math.fsum(map(as_number, values))) - 1) > _PRIOR_ROUNDING:
        raise OptionError(f"The priors must add up to 1, but they add up to {total:g}.")


class _Normal(Classifier[D]):
    priors_: Floats
    means_: Floats
    terms_: Array

    def _flat(self, result: D) -> Bools:
        """Which terms are constant within every class."""
        raise NotImplementedError

    def _describe(self, result: D) -> None:
        _require_whole(self.priors)
        self.priors_, self.means_ = result.priors.copy(), result.means
        self.terms_ = terms_of(result.design)
        differs = np.ptp(self.means_, axis=0) > _ROUNDING * np.abs(self.means_).max(axis=0)
        if (lost := self.terms_[self._flat(result) & differs]).size:
            message = (
                "These columns are constant within every class and differ between them, so the "
                f"model cannot use them: {quoted(lost, 5)}."
            )
            remedy = "Check that none is y under another name, or use NaiveBayesClassifier."
            warn(Finding("separating_column", message, remedy, "invalid"))


class LDAClassifier(
    TransformerMixin,  # type: ignore[misc]
    _Normal[LinearDiscriminant],
    LinearClassifier[LinearDiscriminant],
    function=lda,
):
    """Linear discriminant analysis. `transform` gives the scores LD1, LD2 and so on.

    They are `(X - xbar_) @ scalings_`. `coef_` and `intercept_` give each class's log probability
    up to a constant, or with two classes the log odds of `classes_[1]`.
    """

    scalings_: Floats
    xbar_: Floats
    explained_variance_ratio_: Floats

    def _flat(self, result: LinearDiscriminant) -> Bools:
        return np.asarray(~result.whitener.any(axis=1))

    def _describe(self, result: LinearDiscriminant) -> None:
        super()._describe(result)
        self.scalings_, self.xbar_ = result.scaling.copy(), result.priors @ result.means
        self.explained_variance_ratio_ = result.proportion_of_trace
        centres = (result.centred_means - result.priors @ result.centred_means) @ result.scaling
        slopes = centres @ result.scaling.T
        intercepts = (
            np.log(result.priors) - np.square(centres).sum(axis=1) / 2 - slopes @ self.xbar_
        )
        if len(slopes) == 2:
            slopes, intercepts = np.diff(slopes, axis=0), np.diff(intercepts)
        self.coef_, self.intercept_ = slopes, intercepts
        self._keep(result.design, slopes, intercepts)

    def transform(self, X: Any) -> Floats:
        """The score of each row on each discriminant."""
        with as_value_errors():
            source = self._predictors(X)
            if not self.scalings_.size:
                return np.empty((source.n_rows, 0))
            # A frame may lend its values only for reading.
            return np.array(self.result_.scores(source).to_numpy())

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return self._numbered("LD", self.scalings_.shape[1], input_features)


class QDAClassifier(_Normal[QuadraticDiscriminant], function=qda):
    """Quadratic discriminant analysis, with each class's `means_` and `covariance_`.

    A singular class is not an error here: it gains one row's worth of the pooled covariance.
    """

    covariance_: Floats

    def _flat(self, result: QuadraticDiscriminant) -> Bools:
        sds = np.sqrt(result.covariances.diagonal(axis1=1, axis2=2).max(axis=0))
        return np.asarray(sds <= _ROUNDING * np.abs(result.means).max(axis=0))

    def _describe(self, result: QuadraticDiscriminant) -> None:
        super()._describe(result)
        self.covariance_ = result.covariances.copy()


class NaiveBayesClassifier(Classifier[NaiveBayes], function=naive_bayes):
    """Naive Bayes for numbers and categories together.

    `theta_` and `var_` have each class's mean and variance of the numeric `terms_`.
    """

    class_prior_: Floats
    theta_: Floats
    var_: Floats
    terms_: Array

    def _describe(self, result: NaiveBayes) -> None:
        _require_whole(self.priors)
        self.class_prior_, self.theta_ = result.priors.copy(), result.means.copy()
        self.var_, self.terms_ = result.sds**2, np.array(result.numeric_terms, object)
