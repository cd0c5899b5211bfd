"""The engine's best split against a search of every cut and every subset."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.special import xlogy

import betahat as bh
from betahat.trees.engine import Grower, rules_for
from betahat.trees.training import Training

COLUMNS = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "tied": lambda rng, n: rng.integers(max(2, n // 8), size=n).astype(float),
    "zeros": lambda rng, n: np.maximum(rng.lognormal(0, 2, n) - 3, 0),
    "gaps": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.standard_normal(n)),
    "factor": lambda rng, n: rng.choice([*"abcdef", None], n),
}


def impurity(y, w, criterion):
    if criterion == "variance":
        return w @ (y - np.average(y, weights=w)) ** 2
    shares = np.bincount(y, w) / w.sum()
    return w.sum() * (1 - shares @ shares if criterion == "gini" else -xlogy(shares, shares).sum())


def sides(column):
    if column.dtype == object:
        levels = list(set(column))
        for size in range(1, len(levels)):
            for subset in combinations(levels, size):
                yield np.array([x in subset for x in column])
    else:
        for value in np.unique(column):
            yield from (column <= value, column >= value)


def best_gain(columns, y, w, criterion, min_leaf):
    splits = (x for column in columns for x in sides(column))
    left = [
        impurity(y[x], w[x], criterion) + impurity(y[~x], w[~x], criterion)
        for x in splits
        if min_leaf <= x.sum() <= y.size - min_leaf
    ]
    return impurity(y, w, criterion) - min(left)


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize(
    ("criterion", "classes"),
    [("variance", 0), ("gini", 2), ("gini", 4), ("entropy", 2), ("entropy", 3)],
)
def test_a_split_is_the_best_there_is(kind, criterion, classes):
    for seed, n in enumerate([12, 30, 70, 150, 400, 900]):
        rng = np.random.default_rng([seed, classes, len(kind)])
        columns = [COLUMNS[kind](rng, n) for _ in range(2)]
        y = rng.permutation(n) % classes if classes else rng.standard_t(2, n)
        w = rng.lognormal(0, 1.5, n) if seed % 2 else np.ones(n)
        # Ordering the levels finds the best subset only where no size is forbidden.
        min_leaf = 1 if kind == "factor" or seed % 3 else 4
        data = pl.DataFrame({"y": y, "w": w, **{f"x{i}": list(x) for i, x in enumerate(columns)}})
        task = "classification" if classes else "regression"
        training = Training.of("y ~ x0 + x1", data, task, "w", None, 0)
        limits = {"max_depth": 1, "min_split": 2, "min_leaf": min_leaf}
        rules = rules_for(training, entropy=criterion == "entropy", **limits)
        stump = Grower.of(training.sample, rules).grow(w[None])[0]
        left = stump.leaves(training.sample.x)[0] == 1
        rest = impurity(y[left], w[left], criterion) + impurity(y[~left], w[~left], criterion)
        wanted = best_gain(columns, y, w, criterion, min_leaf)
        assert impurity(y, w, criterion) - rest == pytest.approx(wanted, rel=1e-8)


@pytest.mark.parametrize("classes", [0, 2, 5])
def test_a_whole_tree_is_scikit_learns(classes):
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    rng = np.random.default_rng(classes)
    # scikit-learn takes values that are very close for equal, so these are whole numbers.
    x = rng.lognormal(9, 1, size=(30_000, 5)).round()
    y = np.log(x[:, 0] * x[:, 1]) + rng.standard_normal(len(x))
    y = (y % classes).astype(int) if classes else y
    w = rng.uniform(0.5, 2, len(x))
    peer = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(min_samples_leaf=40)
    data = {"y": y, "w": w, **dict(zip("abcde", x.T, strict=True))}
    options = {"task": "classification" if classes else None, "min_leaf": 40, "max_depth": None}
    fit = bh.tree("y ~ .", data, weights="w", prune=False, min_split=2, **options)
    np.testing.assert_allclose(fit.predict(), peer.fit(x, y, w).predict(x), rtol=1e-9)
