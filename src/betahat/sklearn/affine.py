"""Models whose scores are a linear function of their terms."""

from typing import Any, TypeVar

import numpy as np

from betahat.core.arrays import Array, Floats
from betahat.core.errors import DataError
from betahat.formula.design import Design
from betahat.formula.frame import per_source_row
from betahat.formula.rows import Recipe, Rows
from betahat.formula.variables import Numeric
from betahat.results.supervised import Supervised
from betahat.sklearn.errors import as_value_errors
from betahat.sklearn.supervised import Classifier, Model

S = TypeVar("S", bound=Supervised)
# A column that lies further from zero than so many of its ranges loses digits unless centred.
_FAR = 1e3


def terms_of(design: Design) -> Array:
    """What each column of `coef_` multiplies."""
    return np.array(design.names[design.intercept :], object)


class Affine(Model[S]):
    """Where the terms are the columns of an array, one product of matrices gives the scores."""

    terms_: Array
    _direct = False

    def _keep(self, design: Design, slopes: Floats, intercepts: Floats) -> None:
        """`slopes` has a row for each score."""
        self.terms_ = terms_of(design)
        self._slopes, self._intercepts = slopes.copy(), intercepts[:, None].copy()
        self._direct = (
            tuple(self.terms_) == self._names
            and not (design.offsets or design.dates or hasattr(self, "feature_names_in_"))
            and all(
                isinstance(x, Numeric) and abs(x.centre[0]) <= _FAR * (x.high[0] - x.low[0])
                for x in design.variables.values()
            )
            # BLAS may skip a column whose coefficient is 0, and with it a missing value.
            and bool(slopes.any(axis=0).all())
        )

    def _direct_scores(self, X: Any) -> Floats | None:
        """A row for each score, or None where X needs the formula's work or has a fault."""
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.char in "fdil"
        fitted = self.__sklearn_is_fitted__() and self._direct
        if not (plain and fitted and X.shape[1] == self.n_features_in_):
            return None
        with np.errstate(all="ignore"):
            scores: Floats = self._slopes @ X.T
            scores += self._intercepts
            return scores if np.isfinite(scores.sum()) else None


class LinearClassifier(Classifier[S], Affine[S]):
    """Of two classes there is one score, which is positive for the second."""

    coef_: Floats
    intercept_: Floats

    def _chances(self, scores: Floats) -> Floats:
        """A row for each class. `scores` is overwritten."""
        if len(scores) == 1:
            scores = np.vstack([np.zeros_like(scores), scores])
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=0)
        return scores

    def _even_score(self) -> float:
        """The score at which two classes are equally likely."""
        return 0.0

    def _scores_of_terms(self, X: Any) -> Floats:
        source, design = self._predictors(X), self.result_.design
        beta = self._slopes.T
        if design.intercept:
            beta = np.vstack([design.centre[1:] @ beta, beta])

        def work(rows: Rows) -> Floats:
            with np.errstate(all="ignore"):
                return rows.predictor(beta)

        scores = per_source_row(Recipe(design), source, work, beta.shape[1])
        if not (finite := np.isfinite(scores).all(axis=0)).all():
            raise DataError(
                f"Row {finite.argmin() + 1} of X has no score, because its values are too extreme. "
                "Correct them, or leave out the row."
            )
        return scores + self._intercepts

    def decision_function(self, X: Any) -> Floats:
        """Each class's log probability up to a constant; of two, the log odds of `classes_[1]`.

        Under a link other than the logit it is the linear predictor, shifted so that 0 parts the
        classes.
        """
        if (scores := self._direct_scores(X)) is None:
            with as_value_errors():
                scores = self._scores_of_terms(X)
        if len(scores) > 1:
            return scores.T
        scores -= self._even_score()
        return np.asarray(scores[0])

    def predict(self, X: Any) -> Array:
        """The class of each row, which is one of `classes_`."""
        if (scores := self._direct_scores(X)) is None:
            return super().predict(X)
        best = scores.argmax(axis=0) if len(scores) > 1 else scores[0] > self._even_score()
        return np.asarray(self.classes_.take(best))

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities, with a column for each of `classes_`."""
        scores = self._direct_scores(X)
        return super().predict_proba(X) if scores is None else self._chances(scores).T
