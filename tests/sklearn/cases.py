"""A table of every kind of column, and the estimators by kind."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags

import betahat.sklearn as ours

EVERY = [getattr(ours, name) for name in ours.__all__]
TABULAR = [kind for kind in EVERY if get_tags(kind()).input_tags.two_d_array]
CLASSIFIERS = [kind for kind in EVERY if is_classifier(kind())]
MODELS = [*CLASSIFIERS, *(kind for kind in EVERY if is_regressor(kind()))]
NUMBERS = ["a", "b", "c"]
_QUICK = {"trees": 20, "rounds": 20, "terms": 1}


def name(kind):
    return kind.__name__


def quick(kind, **options):
    own = {key: value for key, value in _QUICK.items() if key in kind().get_params()}
    return kind(**own | options)


@cache
def _table():
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.normal(size=(4, 240))
    group = rng.choice(["north", "South", "west"], 240)
    number = 2 * a - b + (group == "west") + noise
    return pd.DataFrame(
        {
            **{"a": 1000 + 50 * a, "b": b, "c": c / 100, "group": group, "flag": c + b > 0},
            "number": number,
            "count": rng.poisson(np.exp(a / 2)),
            "two": np.where(number > 0, "yes", "no"),
            "three": np.array(["high", "low", "middle"])[np.digitize(number, [-1, 1])],
            "w": rng.integers(0, 4, 240),
        }
    )


def table():
    return _table().copy()


def features():
    return table()[[*NUMBERS, "group", "flag"]]


def response(kind):
    if not is_classifier(kind()):
        return table()["number"]
    return table()["three" if get_tags(kind()).classifier_tags.multi_class else "two"]


def as_polars(frame):
    return pl.DataFrame({column: frame[column].tolist() for column in frame})


def answers(model, X):
    """The finest numbers that an estimator gives."""
    for method in ("predict_proba", "transform", "predict"):
        if hasattr(model, method):
            return getattr(model, method)(X)
    return model.labels_
