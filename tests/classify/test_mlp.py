"""mlp against scikit-learn, and what it has in common with knn and svm."""

import numpy as np
import polars as pl
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor

import betahat as bh
from betahat.classify.borrowed.features import Features
from betahat.classify.mlp import solver_options
from betahat.cli import run
from betahat.data.opening import open_source
from betahat.data.subset import Subset
from betahat.results.importance import permutation_importance
from tests.support import assert_close, codes, table

MIXED = table("mixed")
each_method = pytest.mark.parametrize("name", ["knn", "svm", "mlp"])


@pytest.mark.parametrize("response", ["b", "h", "y"])
def test_its_weights_predict_as_scikit_learn_does(response):
    fit = bh.mlp(f"{response} ~ x + z + a", MIXED.drop_nulls("h"), hidden=[5, 3], seed=2)
    _, x, y = Features.learn(fit.frame, scale=True)
    options = solver_options(len(x), (5, 3), 1.0, None, 2)
    if fit.classes:
        peer = MLPClassifier(**options).fit(x, y)
        assert_close(fit.predict_proba().to_numpy(), peer.predict_proba(x))
    else:
        peer = MLPRegressor(**options).fit(x, (y - y.mean()) / y.std(ddof=1))
        assert_close(fit.predict(), y.mean() + y.std(ddof=1) * peer.predict(x))


@pytest.mark.parametrize("n", [400, 8_000])
def test_the_defaults_converge_on_a_curved_surface(n):
    a, b, noise = np.random.default_rng(0).normal(size=(3, n))
    fit = bh.mlp("y ~ a + b", {"a": a, "b": b, "y": 1e6 * (a * b + 0.1 * noise)})
    assert fit.converged
    assert fit.glance()["training_r_squared"] > 0.95


def test_an_unfinished_fit_is_a_finding(recwarn):
    assert codes(bh.mlp("y ~ x", MIXED, iterations=2)) == ["not_converged"]
    assert not recwarn.list


def test_ctrl_c_is_not_swallowed(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPRegressor, "_backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        bh.mlp("y ~ x", {"x": np.arange(6_000), "y": np.arange(6_000)})


@each_method
def test_units_do_not_change_the_answer(name):
    method, other = getattr(bh, name), MIXED.with_columns(pl.col("x", "y") * 1024, pl.col("z") / 64)
    assert_close(method("y ~ x + z", other).predict() / 1024, method("y ~ x + z", MIXED).predict())


@each_method
def test_new_rows_are_scaled_by_the_training_rows(name):
    fit = getattr(bh, name)("y ~ x + gappy + a", MIXED)
    whole = fit.predict(MIXED)
    assert np.isnan(whole).tolist() == MIXED["gappy"].is_null().to_list()
    assert_close(fit.predict(MIXED[1:2]), whole[1:2], 1e-12)
    kept = MIXED.drop_nulls("gappy")["x"]
    assert fit.tidy().row(0) == pytest.approx(("x", "number", kept.mean(), kept.std()))
    assert fit.tidy()["kind"].to_list().count("level") == MIXED["a"].n_unique()
    assert fit.predict(MIXED[:0]).size == 0


@each_method
@pytest.mark.parametrize("formula", ["y ~ x + c + f", "y ~ c + f", "y ~ f", "n ~ x + f"])
def test_a_fold_may_lack_levels_and_variation(name, formula):
    data = {"x": [1, 2, 3, 4, 5], "c": [0, 0, 0, 0, 1], "f": list("uuuuv"), "y": list("aabcd")}
    source = open_source(data | {"n": [1.5, 1.5, 2, 2, 7]})
    whole = getattr(bh, name)(formula, source)
    fit = whole.procedure.run(Subset(source, np.arange(4)))
    found = fit.predictions(source)
    assert bool(fit.classes) == bool(whole.classes)
    assert found.values.min() >= 0
    if fit.classes:
        assert_close(found.chances.sum(axis=0), np.ones(5))


@each_method
@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ 1", {}, "no predictor"),
        ("y ~ I(0 * x)", {}, "Every predictor is constant"),
        ("y ~ x", {"scale": "yes"}, "scale must be True or False"),
        ("y ~ x", {"seed": -1}, "seed must be a whole number"),
        ("y ~ x", {"positive": 1}, "needs a response of two classes"),
        ("a ~ x", {"task": "regression"}, "needs numbers"),
    ],
)
def test_bad_input(name, formula, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        getattr(bh, name)(formula, MIXED, **options)


@pytest.mark.parametrize("value", [-1, "3", np.nan, True, []])
@pytest.mark.parametrize(
    "option", ["knn k", "svm cost", "svm gamma", "svm degree", "mlp hidden", "mlp decay"]
)
def test_bad_options(option, value):
    name, option = option.split()
    with pytest.raises(bh.BetahatError, match=f"option {option} must be"):
        getattr(bh, name)("y ~ x", MIXED, **{option: value})


@pytest.mark.parametrize("name", ["knn", "svm", "mlp", "multinom"])
def test_importance_finds_the_terms_that_matter(name):
    rng = np.random.default_rng(0)
    x, noise, f = rng.normal(size=600), rng.normal(size=600), rng.integers(3, size=600)
    y = 2 * x + f + rng.normal(scale=0.5, size=600) > 1
    data = pl.DataFrame({"x": x, "noise": noise, "f": f, "y": y})
    fit = getattr(bh, name)("y ~ noise + factor(f) + x", data[:300])
    found = permutation_importance(fit, data[300:])
    assert found["term"].to_list() == ["x", "factor(f)", "noise"]
    assert abs(found["importance"][2]) < 0.03


@each_method
def test_the_command_saves_a_model_that_predicts(name, tmp_path, capsys):
    saved, data = str(tmp_path / "fit.bh"), "example:penguins"
    flags = ["--no-scale", "--positive", "female", "--save", saved]
    assert run([name, "sex ~ bill_depth_mm + species", data, *flags]) == 0
    assert (bh.load(saved).glance()["event"], bh.load(saved).scaled) == ("female", False)
    assert run(["predict", saved, data]) == 0
    assert "predicted,probability_female,probability_male" in capsys.readouterr().out
