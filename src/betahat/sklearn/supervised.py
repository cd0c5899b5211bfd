"""Regressors and classifiers: X and y become a table and a formula."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import get_tags

from betahat.core.arrays import Array, Floats
from betahat.core.errors import DataError, FitError, OptionError, quoted
from betahat.core.values import Finding
from betahat.data.columns import Column, composed, level_text
from betahat.data.source import Source
from betahat.formula.design import Design
from betahat.formula.evaluation import columns_of
from betahat.formula.frame import model_frame
from betahat.formula.rows import Recipe
from betahat.formula.specification import per_row, specify
from betahat.formula.syntax import Name
from betahat.numeric.families import Family
from betahat.results.result import warn
from betahat.results.supervised import Predictions, Supervised
from betahat.sklearn.errors import as_value_errors
from betahat.sklearn.estimator import Estimator
from betahat.sklearn.levels import (
    warn_of_doubtful_levels,
    warn_of_stray_text,
    warn_of_unseen_levels,
)
from betahat.sklearn.signatures import Restated
from betahat.sklearn.tables import features_of, require_complete, unused_name
from betahat.sklearn.targets import classes_of, numbers_of, weights_of

S = TypeVar("S", bound=Supervised)
_IN_X = "a column of X or an expression of its columns, which is then not a predictor."
PER_ROW: Restated = {
    "weights": (None, f"The function's weights, as {_IN_X}"),
    "offset": (None, f"A term whose coefficient is fixed at 1, as {_IN_X}"),
    "cluster": (None, f"The groups for clustered standard errors, as {_IN_X}"),
}


class Model(Estimator[S]):
    _restated: ClassVar[Restated] = {
        "formula": (
            None,
            'The right side of a formula, such as "log(x0) + x1 * x2". By default every column. '
            "Columns that have no names are x0, x1 and so on.",
        ),
        **PER_ROW,
    }

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model of y on X, which is an array, a sparse matrix or a frame."""
        return self._fit(X, y, None)

    def _response(self, y: Any, n_rows: int, weights: Floats | None) -> Column:
        raise NotImplementedError

    def _usual_terms(self, source: Source, names: Sequence[str]) -> str:
        """The right side of the formula where none is given, for these columns."""
        return "."

    def _describe(self, result: S) -> None:
        """Set the fitted attributes."""

    def _fit_constant(
        self, formula: str, source: Source, options: dict[str, Any], y: Any, weights: Floats | None
    ) -> bool:
        """Whether y has one value, which is now the prediction. The functions refuse such a y."""
        return False

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        with as_value_errors():
            options, X = self._given(), self._training(X)
            if y is None:
                raise DataError(
                    f"{type(self).__name__} requires y to be passed, but the target y is None."
                )
            terms, n_rows = _right_side(options.pop("formula")), X.shape[0]
            _require_expressions(options, weighted=sample_weight is not None)
            weights = None if sample_weight is None else weights_of(sample_weight, n_rows)
            name = getattr(y, "name", None)
            name = unused_name(
                composed(name) if name and isinstance(name, str) else "y", self._names
            )
            extra = {name: self._response(y, n_rows, weights)}
            if weights is not None:
                options["weights"] = unused_name("sample_weight", (*self._names, name))
                extra[options["weights"]] = weights
            source = features_of(X, self._names, extra, keep=True)
            reserved = [text for x in PER_ROW if (text := per_row(x, options.get(x), source)[0])]
            if terms is None:
                aside = set(columns_of(reserved))
                terms = self._usual_terms(source, [x for x in self._names if x not in aside])
            formula = f"{Name(name).text} ~ {terms}"
            written = specify(formula, source, reserved)
            self._require_complete(
                source, columns_of([*written.predictors, *written.offsets]), columns_of(reserved)
            )
            try:
                result = type(self)._function(formula, source, **options)
            except FitError:
                if not self._fit_constant(formula, source, options, extra[name], weights):
                    raise
                return self
            warn_of_stray_text(result.design, source)
            warn_of_doubtful_levels(result.findings)
            self._describe(result)
        self.result_ = result
        return self

    def _require_complete(
        self, source: Source, predictors: Sequence[str], others: Sequence[str] = ()
    ) -> None:
        gaps = get_tags(self).input_tags.allow_nan
        if names := list(dict.fromkeys(others if gaps else [*predictors, *others])):
            require_complete(source, names)

    def _predictors(self, X: Any) -> Source:
        source = features_of(self._new(X), self._names)
        self._require_complete(source, Recipe(self.result_.design).columns)
        warn_of_unseen_levels(self.result_.design, source)
        return source


def _right_side(formula: object) -> str | None:
    if formula is None:
        return None
    if not isinstance(formula, str):
        raise OptionError(
            f'The option formula must be text such as "x0 + log(x1)", but it is {formula!r}.'
        )
    left, tilde, right = formula.partition("~")
    # A tilde inside a name or a string is not the formula's own.
    if tilde and not any(left.count(quote) % 2 for quote in "`'\""):
        if left.strip():
            raise OptionError(
                f"The option formula is only the right side, since the response is y, but it is "
                f"'{formula}'. Write '{right.strip()}'."
            )
        return right
    return formula


def _require_expressions(options: dict[str, Any], *, weighted: bool) -> None:
    for name in PER_ROW:
        if not isinstance(options.get(name), str | None):
            raise OptionError(
                f"The option {name} must name a column of X, but it is of type "
                f"{type(options[name]).__name__}. Values in a parameter could not follow the rows "
                "into folds, so put them in X."
            )
    if weighted and options["weights"] is not None:
        raise OptionError("Both the option weights and sample_weight are given. Give only one.")


class Weighted(Model[S]):
    """A model in which a weight of 2 has the same effect on the predictions as a repeated row."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model of y on X. `sample_weight` is the function's `weights`."""
        return self._fit(X, y, sample_weight)


class Regressor(RegressorMixin, Model[S]):  # type: ignore[misc]
    def _response(self, y: Any, n_rows: int, weights: Floats | None) -> Column:
        return numbers_of(y, n_rows)

    def _family(self) -> Family:
        return Family()

    def _describe_constant(self, design: Callable[[], Design], eta: float) -> None:
        """Set the fitted attributes of a model that has only the intercept `eta`."""

    def _fit_constant(
        self, formula: str, source: Source, options: dict[str, Any], y: Any, weights: Floats | None
    ) -> bool:
        counted, family = y if weights is None else y[weights != 0], self._family()
        if not counted.size or counted.min() < counted.max():
            return False
        value = float(counted[0])
        ends = (0, 1) if family.kind == "binomial" else (0,) * family.counts
        if not (value in ends or family.allows(counted[:1])):
            return False
        with np.errstate(all="ignore"):
            eta = float(family.link.eta(counted[:1])[0])
        written, per_rows = specify(formula, source), {x: options.get(x) for x in PER_ROW}
        shifted = written.offsets or per_rows["offset"]
        # Only an infinite intercept leaves an offset with no effect.
        if not written.intercept or np.isnan(eta) or (shifted and np.isfinite(eta)):
            return False
        message = f"y is {value:g} in every row that is used, so that is every prediction."
        warn(Finding("constant_response", message, "result_ is None, since no model was fitted."))
        self._describe_constant(lambda: model_frame(formula, source, **per_rows).design, eta)
        self._constant, self.result_ = value, None  # type: ignore[assignment]
        return True

    def predict(self, X: Any) -> Floats:
        """The predicted mean of y for each row."""
        with as_value_errors():
            if vars(self).get("result_", ...) is None:
                return np.full(self._new(X).shape[0], self._constant)
            source = self._predictors(X)
            # Unlike `predictions`, this is a mean for a binomial family too.
            return np.asarray(self.result_.predict(source))  # type: ignore[attr-defined]


class Classifier(ClassifierMixin, Model[S]):  # type: ignore[misc]
    classes_: Array

    def _response(self, y: Any, n_rows: int, weights: Floats | None) -> Column:
        self.classes_, labels = classes_of(y, n_rows)
        self._class_names = [level_text(level) for level in labels.levels]
        if self.classes_.size > 2 and not get_tags(self).classifier_tags.multi_class:
            raise DataError(
                f"Only binary classification is supported. y has the classes "
                f"{quoted(self.classes_)}, so use MultinomClassifier or a OneVsRestClassifier."
            )
        counted = labels.codes if weights is None else labels.codes[weights != 0]
        if counted.size and counted.min() == counted.max():
            raise FitError(
                f"y has only one class, '{self.classes_[counted[0]]}', in the rows that are used, "
                "so there is nothing to tell apart. Give rows of two classes or more."
            )
        return labels

    def _predictions(self, X: Any, *, chances: bool) -> Predictions:
        with as_value_errors():
            source = self._predictors(X)
            found = self.result_.predictions(source, chances=chances)
            if found.values.min() < 0:
                raise DataError(
                    f"Row {found.values.argmin() + 1} of X has no prediction, because its values "
                    "are too extreme. Correct them, or leave out the row."
                )
        # A class whose rows all have a weight of 0 is unknown to the result.
        return found.among(self.result_.class_names, self._class_names)

    def predict(self, X: Any) -> Array:
        """The class of each row, which is one of `classes_`."""
        positions = self._predictions(X, chances=False).values
        return np.asarray(self.classes_[positions])

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities, with a column for each of `classes_`."""
        return np.asarray(self._predictions(X, chances=True).chances).T
