"""The forms that X and y come in, and what is wrong with them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

import betahat as bh
import betahat.sklearn as ours
from tests.sklearn.cases import (
    CLASSIFIERS,
    MODELS,
    NUMBERS,
    TABULAR,
    answers,
    as_polars,
    features,
    name,
    quick,
    response,
    table,
)

MIXED = [*MODELS, ours.KPrototypes, ours.HClust]


def fitted_answers(kind, X):
    return answers(quick(kind).fit(X, response(kind)), X)


@pytest.mark.parametrize("kind", MIXED, ids=name)
def test_tables_of_any_form_and_with_any_names(kind):
    X = features()
    odd = X.set_axis(["y", "Annual `Income` (k$)", "", "a\\b ~ c", response(kind).name], axis=1)
    forms = [odd, as_polars(odd), X.set_axis(range(5), axis=1), X.to_numpy(), X.to_numpy().tolist()]
    forms += [X.astype({"group": "category", "a": "Float64"}).set_axis(X.index[::-1])]
    forms += [as_polars(X).with_columns(pl.col("group").cast(pl.Categorical))]
    forms += [X.set_axis(["A", "a", ".", "pi", "TRUE"], axis=1)]
    expected = fitted_answers(kind, X)
    for form in forms:
        assert_allclose(fitted_answers(kind, form), expected, 1e-5, 1e-9)
    assert odd.columns[2] == ""


@pytest.mark.parametrize("kind", TABULAR, ids=name)
def test_arrays_of_any_layout(kind):
    X = table()[NUMBERS]
    rows, expected = np.ascontiguousarray(X), fitted_answers(kind, X)
    forms = [rows, np.asfortranarray(X), np.repeat(rows, 2, axis=1)[:, ::2]]
    for form in forms + [sparse.coo_array(rows)] * (kind not in (ours.KMeans, ours.PCA)):
        assert_allclose(fitted_answers(kind, form), expected, 1e-6, 1e-9)


def test_an_array_of_several_blocks():
    X = np.random.default_rng(0).normal(size=(140_000, 3))
    model = ours.LinearRegressor().fit(X, y := X @ [1, 2, 3] + X[::-1, 0])
    assert_allclose(model.coef_, np.linalg.lstsq(X - X.mean(axis=0), y)[0])
    assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_, atol=1e-12)
    X[139_000, 1] = np.nan
    with pytest.raises(bh.BetahatError, match=r"'x1' .* row 139001"):
        model.predict(X)


@pytest.mark.parametrize("order", "CF")
def test_later_edits_do_not_change_the_result(order):
    X, y = np.array(table()[NUMBERS], order=order), np.array(table()["number"])
    result = ours.LinearRegressor().fit(X, y).result_
    before = result.augment()
    X[:], y[:] = 0, 0
    assert result.augment().equals(before)
    assert "Normal" in repr(result.check())


LABELS = [
    np.array(["Zebra", "apple"]),
    np.array(["a\u0301", "é"], object),
    np.array(["10", "9"], object),
    np.array([-1, 1], np.int8),
    np.array([2**60, 2**60 + 1]),
    np.array([1, 5], np.float32),
    np.array([False, True]),
]


@pytest.mark.parametrize("kind", CLASSIFIERS, ids=name)
def test_classes_keep_their_type_and_the_order_of_numpy(kind):
    X, codes = table()[NUMBERS], (table()["two"] == "yes").to_numpy(int)
    expected = quick(kind).fit(X, codes)
    for classes in LABELS:
        for y in (classes[codes], pd.Series(classes[codes]), pl.Series(classes[codes])):
            model = quick(kind).fit(X, y)
            assert model.classes_.dtype == model.predict(X).dtype == np.asarray(y).dtype
            assert_array_equal(model.classes_, classes)
            assert_array_equal(model.predict(X), classes[expected.predict(X)])
            assert_allclose(model.predict_proba(X), expected.predict_proba(X))


def test_declared_categories_and_priors_follow_classes():
    y = pd.Categorical(table()["three"], ["middle", "unused", "low", "high"])
    for form in (y, pd.Series(y), pl.Series(y.tolist(), dtype=pl.Enum(y.categories.tolist()))):
        model = ours.LDAClassifier(priors=[0.5, 0.3, 0.2]).fit(features(), form)
        assert model.classes_.tolist() == ["high", "low", "middle"]
        assert_allclose(model.priors_, [0.5, 0.3, 0.2])
        assert_allclose(model.means_[:, 0], table().groupby("three")["a"].mean())


def test_trees_take_gaps_and_others_only_in_unused_columns():
    X, y = features(), table()["number"]
    X.loc[3, "c"], X.loc[5, "group"] = np.nan, None
    assert np.isfinite(quick(ours.ForestRegressor).fit(X, y).predict(X)).all()
    assert np.isfinite(ours.LinearRegressor(formula="a + b").fit(X, y).predict(X)).all()


def test_warnings_in_place_of_refusals():
    X, y = features(), table()["number"]
    model, usual = ours.LinearRegressor().fit(X, y), X["group"].mode()[0]
    with pytest.warns(bh.BetahatWarning, match=f"not seen: 'east'.*commonest level, '{usual}'"):
        assert_allclose(model.predict(X.assign(group="east")), model.predict(X.assign(group=usual)))
    typo = [*map(str, np.arange(239) % 20 / 2), "5,2x"]
    with pytest.warns(bh.BetahatWarning, match="text in a numeric column: '5,2x'"):
        ours.TreeRegressor().fit(X.assign(c=typo), y)
    for kind, attribute in ((ours.PCA, "mean_"), (ours.KMeans, "cluster_centers_")):
        with pytest.warns(bh.BetahatWarning, match="categories, and are not used: 'group'"):
            model = kind().fit(X)
        assert_allclose(model.transform(X), kind().fit_transform(X.drop(columns="group")))
        assert np.isnan(getattr(model, attribute)[..., 3]).all()


def _with(column, value):
    X = features()
    X.loc[6, column] = value
    return X


X, Y, TWO = features(), table()["number"], table()["two"]
BAD = [
    (
        ours.LinearRegressor(),
        _with("b", np.nan),
        Y,
        r"'b' of X has a missing value \(NaN\) in row 7",
    ),
    (ours.LDAClassifier(), _with("group", None), TWO, "'group' of X has a missing value"),
    (ours.TreeRegressor(), _with("b", np.inf), Y, "infinite value in row 7"),
    (ours.KMeans(), _with("b", np.nan)[NUMBERS], None, "missing value"),
    (ours.PCA(), _with("b", np.nan)[NUMBERS].values, None, "NaN"),
    (ours.GLMRegressor(), np.ma.masked_greater(X[NUMBERS].values, 1100), Y, "'x0' of X has a miss"),
    (ours.PCA(), X[["group"]], None, "no numbers"),
    (ours.LinearRegressor(), X[:0], Y[:0], "0 sample"),
    (ours.LinearRegressor(), X[[]], Y, "0 feature"),
    (ours.LinearRegressor(), X[["a", "a"]], Y, "'a'"),
    (ours.LinearRegressor(), "data.csv", Y, "2D array"),
    (ours.LinearRegressor(), [[1, 2], [3]], [1, 2], "inhomogeneous"),
    (ours.LinearRegressor(), X, Y[:9], "X has 240 rows"),
    (ours.LinearRegressor(), X, TWO, "could not convert"),
    (ours.LinearRegressor(), X, None, "requires y"),
    (ours.LinearRegressor(formula="y ~ a"), X, Y, "only the right side.*Write 'a'"),
    (ours.LinearRegressor(formula="a + grup"), X, Y, "Did you mean 'group'"),
    (ours.LinearRegressor(formula=3), X, Y, "must be text"),
    (ours.LinearRegressor(weights=np.ones(240)), X, Y, "must name a column of X"),
    (ours.ForestRegressor(trees=0), X, Y, "option trees"),
    (ours.KMeans(k=999), X[NUMBERS], None, "option k"),
    (ours.LogisticClassifier(), X, table()["three"], "MultinomClassifier"),
    (ours.LDAClassifier(), X, Y, "Unknown label type: continuous"),
    (ours.LDAClassifier(), X, TWO.where(X.index != 4), "missing value .* row 5"),
    (ours.LDAClassifier(), X, [*TWO[1:], None], "missing value .* row 240"),
    (ours.LDAClassifier(), X, ["no"] * 240, "only one class, 'no'"),
    (ours.TextVectorizer(), "one text", None, "Put it in a list"),
]


@pytest.mark.parametrize(("model", "X", "y", "message"), BAD, ids=[case[3] for case in BAD])
def test_errors_are_ours_and_value_errors(model, X, y, message):
    with pytest.raises(ValueError, match=message) as caught:
        model.fit(X, y)
    assert isinstance(caught.value, bh.BetahatError)


def test_errors_of_a_fitted_model():
    model = ours.LinearRegressor().fit(X, Y)
    with pytest.raises(bh.BetahatError, match="same order"):
        model.predict(X[X.columns[::-1]])
    with pytest.raises(bh.BetahatError, match="cannot be negative"):
        model.fit(X, Y, sample_weight=-np.ones(240))
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(bh.BetahatError, match="Give only one"):
        model.set_params(weights="a").fit(X, Y, sample_weight=2)


def test_whole_numbers_held_as_text_warn_unless_they_are_declared_codes():
    X, y = features(), table()["number"]
    ages = (np.arange(len(X)) % 20 + 30).astype(str)
    with pytest.warns(bh.BetahatWarning, match="'c' holds 20 different numbers as text"):
        ours.LinearRegressor().fit(X.assign(c=ages), y)
    assert "c31" in ours.LinearRegressor().fit(X.assign(c=pd.Categorical(ages)), y).terms_
    assert len(ours.LinearRegressor(formula="factor(c)").fit(X.assign(c=ages), y).terms_) == 19


def test_identifiers_and_levels_that_differ_in_case_warn():
    X, y = features(), table()["number"]
    with pytest.warns(bh.BetahatWarning, match="'c' has 240 levels in 240 rows"):
        ours.TreeRegressor().fit(X.assign(c=[f"row{i}" for i in range(240)]), y)
    with pytest.warns(bh.BetahatWarning, match="Male"):
        ours.LinearRegressor().fit(X.assign(c=["male", "Male", "female"] * 80), y)


@pytest.mark.parametrize("kind", [ours.LDAClassifier, ours.QDAClassifier])
def test_a_column_that_gives_the_class_away_is_not_dropped_in_silence(kind):
    X, y = features()[["a", "b"]], np.arange(240) % 2
    with pytest.warns(bh.BetahatWarning, match="cannot use them: 'leak'[.]"):
        kind().fit(X.assign(leak=y / 10, same=0.1, twice=2 * X["a"]), y)


@pytest.mark.parametrize("kind", [ours.LDAClassifier, ours.NaiveBayesClassifier])
def test_priors_add_up_to_one_over_classes_that_a_fold_may_lack(kind):
    X, y = features(), np.arange(240) % 2
    with pytest.raises(ValueError, match=r"add up to 0\.4"):
        kind(priors=[0.2, 0.2]).fit(X, y)
    assert_allclose(kind(priors={0: 0.2, 1: 0.3, 2: 0.5}).fit(X, y).result_.priors, [0.4, 0.6])
