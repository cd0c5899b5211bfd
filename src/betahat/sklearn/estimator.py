"""What every estimator shares: options that come from a function, and the result of calling it."""

import inspect
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from betahat.core.arrays import Array
from betahat.core.errors import listed
from betahat.results.result import Result
from betahat.sklearn.errors import as_data_errors
from betahat.sklearn.signatures import (
    Function,
    Restated,
    constructor,
    documentation,
    parameters_of,
)
from betahat.sklearn.tables import checked, column_names

R = TypeVar("R", bound=Result)
# X is the data and has the columns, and it is for scikit-learn to draw rows and order classes.
_NEVER_PARAMETERS = ("data", "columns", "sample", "task", "positive", "by", "names", "id")


class Estimator(BaseEstimator, Generic[R]):  # type: ignore[misc]
    """A class that names a `function` gets its options as parameters.

    `_fixed` options are passed but are not parameters, and `_restated` ones have another default
    or meaning than in the function.
    """

    _function: ClassVar[Function]
    _fixed: ClassVar[Mapping[str, Any]] = {}
    _restated: ClassVar[Restated] = {}
    _options: ClassVar[tuple[str, ...]]

    result_: R
    n_features_in_: int

    if TYPE_CHECKING:

        def __init__(self, **options: Any) -> None: ...

    def __init_subclass__(
        cls, function: Function | None = None, like: Function | None = None, **more: Any
    ) -> None:
        super().__init_subclass__(**more)
        if function is None:
            return
        parameters = parameters_of(function, (*_NEVER_PARAMETERS, *cls._fixed), cls._restated)
        own = inspect.cleandoc(cls.__doc__ or "")
        cls._function, cls._options = function, tuple(x.name for x in parameters)
        cls.__init__ = constructor(cls.__name__, parameters)  # type: ignore[method-assign]
        cls.__doc__ = documentation(own, function, like or function, parameters, cls._restated)

    def _given(self) -> dict[str, Any]:
        """The options for the function. A grid made with NumPy has NumPy's own scalars."""
        values = {name: getattr(self, name) for name in self._options}
        plain = {name: x.item() if isinstance(x, np.generic) else x for name, x in values.items()}
        return {**plain, **self._fixed}

    def _forget(self) -> None:
        """Drop an earlier fit, so that none of it outlives a later one or one that fails."""
        for name in [x for x in vars(self) if x.endswith("_") and not x.startswith("_")]:
            delattr(self, name)

    def _training(self, X: Any) -> Any:
        """X as an array, a sparse matrix or a frame, whose columns are now the estimator's."""
        self._forget()
        X = checked(X, self, least=2)
        with as_data_errors():
            validate_data(self, X, "no_validation", skip_check_array=True)
        self._names = column_names(getattr(self, "feature_names_in_", [""] * self.n_features_in_))
        return X

    def _new(self, X: Any) -> Any:
        """The same for a fitted estimator, which needs the columns that it has seen."""
        check_is_fitted(self)
        X = checked(X, self, least=1)
        with as_data_errors():
            validate_data(self, X, reset=False, skip_check_array=True)
        return X

    def _numbered(self, prefix: str, count: int, input_features: Any) -> Array:
        """The names of a transformer's columns."""
        given = None if input_features is None else list(input_features)
        known = getattr(self, "feature_names_in_", None)
        with as_data_errors():
            if given is not None and known is not None and given != list(known):
                raise ValueError(
                    f"input_features is not equal to feature_names_in_, which is {listed(known)}."
                )
            if given is not None and len(given) != self.n_features_in_:
                raise ValueError(
                    "input_features should have length equal to the number of features, "
                    f"{self.n_features_in_:,}, but it has {len(given):,}."
                )
        return np.array([f"{prefix}{i + 1}" for i in range(count)], object)

    def __sklearn_is_fitted__(self) -> bool:
        return "result_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds as much of the result as a saved file does, and so no training rows."""
        state = dict(super().__getstate__())
        if state.get("result_") is not None:
            result = state["result_"]._portable()
            rows = {x.name: x.default for x in fields(result) if not x.metadata.get("saved", True)}
            state["result_"] = replace(result, **rows)
        return state
