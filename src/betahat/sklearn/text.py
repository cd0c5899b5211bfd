"""Documents as a sparse matrix of terms."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from betahat.core.arrays import Array, Csr
from betahat.core.errors import DataError
from betahat.documents.tokenize import tokenize
from betahat.documents.vectorize import vectorize
from betahat.documents.vectors import Vectors
from betahat.sklearn.errors import as_value_errors
from betahat.sklearn.estimator import Estimator


def _documents(X: Any) -> Any:
    """To the function a string is a path, and to scikit-learn it is a mistake."""
    if isinstance(X, str):
        raise DataError("X must be a list of documents, but it is one string. Put it in a list.")
    if isinstance(X, np.ndarray) and X.shape[1:] == (1,):
        return X[:, 0]
    return list(X) if isinstance(X, Iterator) else X


class TextVectorizer(TransformerMixin, Estimator[Vectors], function=vectorize, like=tokenize):  # type: ignore[misc]
    """TF-IDF or counts of stemmed terms. X is a list or a series of documents, or a frame.

    `vocabulary_` has each term's column, and `idf_` each column's inverse document frequency.
    """

    vocabulary_: dict[str, int]
    idf_: Array

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the terms and their idf. y is ignored."""
        self._forget()
        with as_value_errors():
            result = vectorize(_documents(X), **self._given())
        self.vocabulary_ = {term: j for j, term in enumerate(result.terms)}
        self.idf_, self.result_ = result.vocabulary.rarities.copy(), result
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Csr:
        """Learn the terms, and give the matrix of these same documents."""
        return self.fit(X).result_.canonical()

    def transform(self, X: Any) -> Csr:
        """A sparse row for each document. Terms that were not learnt are ignored."""
        check_is_fitted(self)
        with as_value_errors():
            return self.result_.transform(_documents(X))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array(self.result_.terms, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = tags.input_tags.sparse = False
        return tags
