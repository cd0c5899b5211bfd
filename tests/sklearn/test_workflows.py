"""The estimators inside scikit-learn's own tools."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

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


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize("kind", MODELS, ids=name)
def test_folds_go_on_without_a_level_and_with_constant_columns(kind):
    first = np.arange(240) == 0
    X = features().assign(spike=first * 1.0, rare=np.where(first, "odd", "usual"), same=3)
    scores = cross_val_score(quick(kind), X, response(kind), cv=3, error_score="raise")
    assert scores.min() > 0.4


def test_folds_equal_those_of_the_function():
    X, y, folds = features(), table()["number"], KFold(3)
    predicted = cross_val_predict(ours.LinearRegressor(), as_polars(X), y, cv=folds)
    for train, test in folds.split(X):
        fit = bh.lm("number ~ .", X.assign(number=y).iloc[train])
        assert_allclose(predicted[test], fit.predict(X.iloc[test]))


def test_a_grid_search_in_two_processes():
    columns = ColumnTransformer(
        [("numbers", make_pipeline(SimpleImputer(), ours.PCA()), NUMBERS)], remainder="passthrough"
    )
    pipeline = make_pipeline(columns, ours.ForestClassifier(trees=20))
    grid = {"forestclassifier__min_leaf": np.array([1, 200]), "forestclassifier__mtry": [2, 9]}
    searches = [
        GridSearchCV(pipeline, grid, scoring="roc_auc", cv=3, n_jobs=jobs, error_score="raise")
        for jobs in (1, 2)
    ]
    scores = [x.fit(features(), table()["two"]).cv_results_["mean_test_score"] for x in searches]
    assert_allclose(*scores)
    assert searches[1].best_params_["forestclassifier__min_leaf"] == 1
    with pytest.raises(bh.BetahatError, match="option trees"):
        cross_val_score(
            ours.ForestRegressor(trees=0),
            features(),
            table()["number"],
            n_jobs=2,
            error_score="raise",
        )


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
def test_after_a_sparse_encoder():
    encoder = ColumnTransformer(
        [("", OneHotEncoder(), ["group"])], remainder="passthrough", sparse_threshold=1
    )
    X, y = features().drop(columns="flag"), table()["number"]
    encoded = make_pipeline(encoder, ours.LinearRegressor()).fit(X, y)
    assert_allclose(encoded.predict(X), ours.LinearRegressor().fit(X, y).predict(X))


def test_sample_weight_is_routed():
    X, y, w = features(), table()["number"], table()["w"]
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(ours.LinearRegressor().set_fit_request(sample_weight=True))
        routed = pipeline.fit(X, y, sample_weight=w)[-1].coef_
    assert_allclose(routed, ours.LinearRegressor(weights="w").fit(X.assign(w=w), y).coef_)


@pytest.mark.parametrize(("library", "frame"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output(library, frame):
    steps = [
        ("pca", ours.PCA(components=2), NUMBERS),
        ("lda", ours.LDAClassifier(), ["a", "group"]),
    ]
    columns = ColumnTransformer(
        [*steps, ("k", ours.KMeans(), ["b"])], verbose_feature_names_out=False
    )
    made = columns.set_output(transform=library).fit_transform(features(), table()["two"])
    assert isinstance(made, frame)
    assert list(made.columns) == ["PC1", "PC2", "LD1", "distance1", "distance2"]


@pytest.mark.parametrize("kind", TABULAR, ids=name)
def test_a_pickle_predicts_and_prints_and_holds_no_rows(kind):
    X = table()[NUMBERS]
    model = quick(kind).fit(X, response(kind))
    stored = pickle.dumps(model)
    loaded = pickle.loads(stored)
    assert_array_equal(answers(loaded, X), answers(model, X))
    assert repr(loaded.result_) == repr(model.result_)
    assert X["a"].to_numpy()[:4].tobytes() not in stored
    assert len(model.result_.augment()) == len(X)
    assert_array_equal(answers(pickle.loads(pickle.dumps(loaded)), X), answers(model, X))


def test_text_to_clusters_and_classes():
    pets, food = (
        ["cats", "dogs", "paws", "barking", "fur"],
        ["bread", "rice", "soup", "salt", "oven"],
    )
    rng = np.random.default_rng(0)
    notes = [f"the {' and the '.join(rng.choice(words, 4))}" for words in [pets, food] * 20]
    X, y = pd.DataFrame({"note": notes, "size": rng.normal(size=40)}), np.arange(40) % 2
    clusters = make_pipeline(ours.TextVectorizer(), ours.KMeans()).fit(X["note"])
    assert_array_equal(pickle.loads(pickle.dumps(clusters)).predict(notes), y)
    columns = ColumnTransformer([("text", ours.TextVectorizer(), "note")], remainder="passthrough")
    pipeline = make_pipeline(columns, ours.PCA(components=2, scale=False), ours.LDAClassifier())
    assert cross_val_score(pipeline, X, y, cv=2).min() > 0.9


@pytest.mark.parametrize("kind", [x for x in MODELS if x not in CLASSIFIERS], ids=name)
def test_a_regressor_predicts_a_constant_y(kind):
    X, y = features(), np.where(np.arange(240) < 5, 9.0, 2.5)
    with pytest.warns(bh.BetahatWarning, match="y is 2.5 in every row"):
        model = quick(kind).fit(X[5:], y[5:])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), np.full(240, 2.5))
    assert not np.any(getattr(model, "coef_", 0))
    assert np.ptp(model.fit(X, table()["number"]).predict(X)) > 0


def test_a_constant_y_must_be_one_that_the_model_can_give():
    X, zeros = table()[NUMBERS], np.zeros(240)
    with pytest.warns(bh.BetahatWarning, match="y is 0"):
        model = ours.GLMRegressor(family="poisson", offset="log(a)").fit(X, zeros)
    assert (model.intercept_, model.predict(X).any()) == (-np.inf, False)
    for refused, y in [
        (ours.GLMRegressor(family="gamma"), zeros),
        (ours.LinearRegressor(offset="a"), zeros),
        (ours.LinearRegressor(formula="0 + b"), zeros + 1),
    ]:
        with pytest.raises(bh.BetahatError, match="is constant"):
            refused.fit(X, y)
