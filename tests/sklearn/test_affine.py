"""The scores of linear models, and their short way for arrays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

import betahat as bh
import betahat.sklearn as ours
from tests.sklearn.cases import NUMBERS, answers, features, name, response, table

CLASSIFIERS = [ours.LogisticClassifier, ours.MultinomClassifier, ours.LDAClassifier]
LINEAR = [ours.LinearRegressor, ours.GLMRegressor, *CLASSIFIERS]
ARRAY = table()[NUMBERS].to_numpy()


@pytest.mark.parametrize("kind", CLASSIFIERS, ids=name)
@pytest.mark.parametrize("X", [ARRAY, features()], ids=["array", "frame"])
def test_scores_give_the_probabilities(kind, X):
    for y in table()["two"], response(kind):
        model = kind().fit(X, y)
        scores = model.decision_function(X)
        scores = np.column_stack([0 * scores, scores]) if y.nunique() == 2 else scores
        assert_allclose(softmax(scores, axis=1), model.predict_proba(X), atol=1e-12)
        assert_array_equal(model.classes_[scores.argmax(axis=1)], model.predict(X))


def test_scores_are_those_of_scikit_learn():
    X, y = ARRAY / ARRAY.std(axis=0), table()["three"]
    free = LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-12).fit(X, y)
    own = ours.MultinomClassifier().fit(X, y)
    assert_allclose(own.decision_function(X), free.decision_function(X), atol=1e-6)
    # Its covariance divides by another number.
    theirs = LinearDiscriminantAnalysis().fit(X, y).decision_function(X)
    assert_allclose(ours.LDAClassifier().fit(X, y).decision_function(X), theirs, 0.05, 0.05)


@pytest.mark.parametrize("options", [{}, {"offset": "x1"}, {"formula": "0 + x1 + x2"}])
def test_zero_parts_the_classes_under_any_link(options):
    model = ours.LogisticClassifier(link="cloglog", **options).fit(ARRAY, table()["two"])
    second = model.predict_proba(ARRAY)[:, 1] > 0.5
    assert_array_equal(model.decision_function(ARRAY) > 0, second)
    assert_array_equal(model.predict(ARRAY) == "yes", second)


@pytest.mark.parametrize("kind", LINEAR, ids=name)
@pytest.mark.parametrize("shift", [0, 1e12])
def test_an_array_and_a_list_of_rows_have_one_answer(kind, shift):
    X = ARRAY + np.array([shift, 0, 0])
    model = kind().fit(X, response(kind))
    assert_allclose(answers(model, X), answers(model, X.tolist()), 1e-10, 1e-12)


@pytest.mark.parametrize("kind", LINEAR, ids=name)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_fault_in_an_array_is_still_placed(kind, value):
    model, X = kind().fit(ARRAY, response(kind)), ARRAY.copy()
    X[6, 1] = value
    for method in {"predict", "predict_proba", "decision_function"}.intersection(dir(model)):
        with pytest.raises(bh.BetahatError, match="row 7"):
            getattr(model, method)(X)
