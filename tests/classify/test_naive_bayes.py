import numpy as np
import pytest

import betahat as bh
from tests.classify.discriminant_examples import fit_call
from tests.support import assert_close, case_name, codes, reference, table

PENGUINS = table("penguins")


@pytest.mark.parametrize("case", reference("discriminants_naive_bayes"), ids=case_name)
def test_it_agrees_with_e1071(case):
    fit = fit_call(bh.naive_bayes, case["call"])
    assert_close(fit.predict_proba().to_numpy()[case["rows"]], case["posterior"])
    assert round(fit.training_accuracy * fit.n) == case["right"]


def test_the_default_smooths_the_tables():
    fit = bh.naive_bayes("y ~ a", {"y": list("ppqqq"), "a": list("uuuvv")})
    assert_close(fit.tables["a"], [[3 / 4, 1 / 4], [2 / 5, 3 / 5]])


@pytest.mark.parametrize("x", [[0.1, 0.1, 0.1, 0.5, 1, 2], [0.1, 0.1, 0.1, 1, 1, 1]])
def test_a_column_that_is_constant_in_a_class_leaves_some_doubt(x):
    fit = bh.naive_bayes("y ~ x", {"y": list("pppqqq"), "x": x})
    found = fit.predict_proba({"x": [0.1, 0.11, 1]}).to_numpy()
    assert found.min() > 1e-4
    assert found.argmax(axis=1).tolist() == [0, 0, 1]
    assert codes(fit) == ["constant_in_class"]
    assert "'x' in 'p'" in fit.findings[0].message


def test_a_constant_column_is_left_out():
    fit = bh.naive_bayes("y ~ x", {"y": list("pqqq"), "x": [0.1] * 4})
    assert codes(fit) == ["constant_column"]
    assert_close(fit.predict_proba({"x": [7]}).row(0), [0.25, 0.75])
    assert fit.plot().axes[0].has_data()


def test_a_row_far_from_every_class_goes_to_the_widest():
    fit = bh.naive_bayes("y ~ x", {"y": list("pppqqq"), "x": [-9, 0, 9, 4, 5, 6]})
    assert fit.predict({"x": [1e6]}).tolist() == ["p"]


def test_missing_values_and_unseen_levels():
    fit = bh.naive_bayes("species ~ body_mass_g + sex", PENGUINS)
    assert fit.glance()["n_dropped"] == 11
    new = {"body_mass_g": [5500, None, 5500], "sex": ["male", "male", None]}
    assert fit.predict(new).tolist() == ["Gentoo", None, None]
    with pytest.raises(bh.BetahatError, match="'sex' has the level 'mael'"):
        fit.predict({"body_mass_g": [5500], "sex": ["mael"]})


def test_an_identifier_is_noticed():
    data = {"y": [0, 1] * 30, "id": [f"row {i}" for i in range(60)]}
    assert codes(bh.naive_bayes("y ~ id", data)) == ["identifier"]


@pytest.mark.parametrize("laplace", [-1, np.inf, np.nan, "1", True, None])
def test_bad_smoothing(laplace):
    with pytest.raises(bh.BetahatError, match="laplace must be a number"):
        bh.naive_bayes("species ~ sex", PENGUINS, laplace=laplace)


def test_interactions_are_refused():
    with pytest.raises(bh.BetahatError, match="cannot have the term sex:island"):
        bh.naive_bayes("species ~ sex * island", PENGUINS)
