"""Principal components as a transformer."""

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import TransformerMixin
from sklearn.utils.validation import assert_all_finite, check_array, check_is_fitted

from betahat.cluster.components import PrincipalComponents
from betahat.cluster.pca import pca
from betahat.core.arrays import Array, Floats
from betahat.core.errors import DataError
from betahat.sklearn.errors import as_data_errors, as_value_errors
from betahat.sklearn.estimator import Estimator
from betahat.sklearn.tables import features_of, require_complete
from betahat.sklearn.unsupervised import numeric_names, positions


def _is_matrix(X: Any) -> bool:
    """Whether the function can use X in place."""
    return bool(issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "fiub"))


class PCA(TransformerMixin, Estimator[PrincipalComponents], function=pca):  # type: ignore[misc]
    """Principal components, of standardised columns unless `scale` is False.

    `transform` gives `(X - mean_) / scale_ @ components_.T`. A sparse X stays sparse.
    """

    components_: Floats
    mean_: Floats
    scale_: Floats
    explained_variance_: Floats
    explained_variance_ratio_: Floats
    n_components_: int

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of X. y is ignored."""
        with as_value_errors():
            X = self._training(X)
            data = X if _is_matrix(X) else features_of(X, self._names)
            names = list(self._names) if _is_matrix(X) else numeric_names(data)
            result = self._analysed(data, names)
        used, width = positions(result.terms, self._names), self.n_features_in_
        self.n_components_ = result.std_devs.size
        self.components_ = np.zeros((self.n_components_, width))
        self.mean_, self.scale_ = np.full(width, np.nan), np.ones(width)
        self.components_[:, used] = result.rotation.T
        self.mean_[used], self.scale_[used] = result.centre, result.scale
        self.explained_variance_ = result.std_devs**2
        self.explained_variance_ratio_ = self.explained_variance_ / result.total_variance
        self.result_ = result
        return self

    def _analysed(self, data: Any, names: list[str]) -> PrincipalComponents:
        """The function's own pass shows whether a matrix has gaps, which saves one to look."""
        if not _is_matrix(data):
            require_complete(data, names)
        try:
            result = pca(data, columns=names, **self._given())
        except DataError:
            _require_complete(data, names)
            raise
        if result.n_dropped:
            _require_complete(data, names)
        return result

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Find the components of X, and give its scores."""
        return self.fit(X).result_.predict()

    def transform(self, X: Any) -> Floats:
        """The score of each row on each component."""
        with as_value_errors():
            X, names = self._new(X), self.result_.terms
            whole = _is_matrix(X) and len(names) == self.n_features_in_
            data = X if whole else features_of(X, self._names)
            _require_complete(data, names)
            return self.result_.predict(data)

    def inverse_transform(self, X: Any) -> Floats:
        """The rows that have these scores, in the units of the data."""
        check_is_fitted(self)
        with as_value_errors():
            with as_data_errors():
                scores = check_array(X, input_name="X")
            if scores.shape[1] != self.n_components_:
                raise DataError(
                    f"X has {scores.shape[1]:,} columns, but there are {self.n_components_:,} "
                    "components. Give a score on each."
                )
        return np.asarray(scores @ (self.components_ * self.scale_) + self.mean_)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return self._numbered("PC", self.n_components_, input_features)


def _require_complete(data: Any, names: Any) -> None:
    if _is_matrix(data):
        with as_data_errors():
            assert_all_finite(data, input_name="X")
    else:
        require_complete(data, names)
