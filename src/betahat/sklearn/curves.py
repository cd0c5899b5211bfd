"""Additive models and projection pursuit."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from betahat.curves.additive.model import AdditiveModel
from betahat.curves.gam import gam
from betahat.curves.ppr import ppr
from betahat.curves.pursuit.model import ProjectionPursuit
from betahat.data.columns import Column
from betahat.data.source import Source, scattered
from betahat.formula.syntax import Name
from betahat.sklearn.linear import Binomial, WithFamily
from betahat.sklearn.signatures import Restated
from betahat.sklearn.supervised import PER_ROW, Model, Regressor

_SAMPLE, _FEWEST_VALUES = 2_000, 10


def _has_many_values(column: Column) -> bool:
    return isinstance(column, np.ndarray) and np.unique(column).size >= _FEWEST_VALUES


class _Additive(Model[AdditiveModel]):
    _restated: ClassVar[Restated] = {
        "formula": (
            None,
            'The right side of a formula, such as "s(x0) + te(x1, x2) + x3". By default s() of '
            f"each column with at least {_FEWEST_VALUES} different numbers, and an ordinary term "
            "for each other column.",
        ),
        **PER_ROW,
    }

    def _usual_terms(self, source: Source, names: Sequence[str]) -> str:
        sample = source.take(names, scattered(source.n_rows, _SAMPLE)).columns
        texts = {Name(name).text: _has_many_values(x) for name, x in sample.items()}
        return " + ".join(f"s({text})" if many else text for text, many in texts.items()) or "1"


class GAMRegressor(WithFamily[AdditiveModel], _Additive, function=gam):
    """An additive model of the mean, with a smooth curve for each numeric column."""


class GAMClassifier(Binomial[AdditiveModel], _Additive, function=gam):
    """An additive logistic model of two classes, with a smooth curve for each numeric column."""


class PPRRegressor(Regressor[ProjectionPursuit], function=ppr):
    """Projection pursuit regression."""

    _fixed: ClassVar[Mapping[str, Any]] = {"task": "regression"}
