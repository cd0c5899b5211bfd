import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import betahat as bh
from betahat.cli import run
from tests.support import REFERENCE, assert_close, assert_columns, codes, table

TREES = ("tree", "forest", "boost")
MIXED = table("mixed")


def test_the_difference_is_the_corrected_t_test_on_shared_folds():
    fits = {"small": bh.lm("y ~ x", MIXED), "large": bh.lm("y ~ x + z + a", MIXED.to_pandas())}
    tidy = bh.compare(fits, folds=8, metric="mae").tidy()
    errors = {}
    for name, fit in fits.items():
        rows = bh.cross_validate(fit, folds=8).augment()
        errors[name] = (
            np.bincount(
                np.array(rows["fold"], int), np.abs(np.array(rows["y"] - rows["estimate"]))
            )[1:]
            / 20
        )
    gaps = errors["small"] - errors["large"]
    error = gaps.std(ddof=1) * np.sqrt(1 / 8 + 1 / 7)
    assert tidy["term"].to_list() == ["large", "small"]
    expected = {
        "estimate": [gaps.mean()],
        "std_error": [error],
        "p_value": [2 * stats.t.sf(gaps.mean() / error, 7)],
    }
    assert_columns(tidy[1], expected)


def test_equally_good_models_are_seldom_told_apart():
    rng, told = np.random.default_rng(0), 0
    for _ in range(80):
        x, z, noise = rng.normal(size=(3, 80))
        data = {"x": x, "z": z, "y": x + z + noise}
        told += (
            bh.compare(bh.lm("y ~ x", data), bh.lm("y ~ z", data), folds=5).tidy()["p_value"][1]
            < 0.05
        )
    assert told <= 6


def test_a_formula_tries_the_methods_that_suit_it():
    result = bh.compare("species ~ .", table("penguins"), folds=3)
    assert set(result.names) == {"multinom", "lda", "naive_bayes", "knn", "svm", "mlp", *TREES}
    assert "qda was left out" in " ".join(finding.message for finding in result.findings)
    assert result.tidy()["accuracy"].min() > 0.9
    assert result.best.predict(table("penguins")[:1]).tolist() == ["Adelie"]
    assert set(bh.compare("y ~ x + z", MIXED, folds=3).names) == {
        "lm",
        "step",
        "knn",
        "svm",
        "mlp",
        *TREES,
    }


def test_the_event_of_each_model_does_not_matter():
    fits = [bh.glm("b ~ y", MIXED, family="binomial", positive=x) for x in ("high", "low")]
    first, second = (
        bh.compare(*fits, bh.multinom("b ~ y", MIXED))
        .tidy()["accuracy", "auc", "log_loss"]
        .rows()[::2]
    )
    assert_close(first, second)


def test_slow_methods_wait_to_be_named(monkeypatch):
    from betahat.evaluate import methods

    suited = {"lm": methods.Method(bh.lm), "knn": methods.Method(bh.knn, 100)}
    monkeypatch.setattr(methods, "suited_to", lambda classes: suited)
    assert codes(bh.compare("y ~ x", MIXED)) == ["method_skipped"]
    assert bh.compare("y ~ x", MIXED, methods=["knn"]).names == ("knn",)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: [bh.lm("y ~ gappy", MIXED)], "different rows: lm 1 uses 160 and lm 2 uses 146"),
        (lambda: [bh.lm("y ~ z", MIXED.reverse())], "another order"),
        (lambda: [bh.lm("y2 ~ x", MIXED)], "same response"),
        (lambda: [bh.lda("a ~ x", MIXED)], "one predicts classes"),
        (lambda: [bh.describe(MIXED)], "needs a fitted model"),
        (list, "two or more"),
    ],
)
def test_what_cannot_be_compared_is_refused(other, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.compare(bh.lm("y ~ x", MIXED), *other())


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def glance(*words):
        assert run([*words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)["glance"]

    assert (
        glance("split", str(REFERENCE / "mixed.csv"), "train.csv", "test.xlsx", "--test", "40")[
            "n_test"
        ]
        == 40
    )
    train = bh.split(MIXED, test=40).train
    assert bh.read("train.csv").equals(train)
    tuned = glance(
        "cross-validate", "knn", "y ~ x + z", "train.csv", "--option", "k=1,9", "--best", "k.bh"
    )
    assert tuned == bh.cross_validate(bh.knn("y ~ x + z", train), grid={"k": [1, 9]}).glance()
    assert_close(bh.load("k.bh").predict(train), bh.knn("y ~ x + z", train, k=9).predict())
    ranked = glance(
        "compare", "b ~ y + x", "train.csv", "--methods", "logistic", "naive-bayes", "--folds", "4"
    )
    assert (
        ranked
        == bh.compare("b ~ y + x", train, methods=["logistic", "naive_bayes"], folds=4).glance()
    )
    assert run(["cross-validate", "knn", "y ~ x", "train.csv", "--option", "kk=1"]) == 2
    assert "Did you mean 'k'" in capsys.readouterr().err


def test_the_order_of_differently_weighted_models_does_not_matter():
    fits = [bh.lm("y ~ x", MIXED), bh.lm("y ~ x + z", MIXED, weights="w")]
    one, other = bh.compare(*fits), bh.compare(*fits[::-1])
    assert_close(one.tidy()["rmse"], other.tidy()["rmse"], 1e-12)
    assert "different_weights" in codes(one)


def test_other_rows_with_the_same_classes_are_refused():
    data = MIXED.with_columns(half=np.arange(160) // 2 % 2)
    with pytest.raises(bh.BetahatError, match="different rows"):
        bh.compare(bh.lda("half ~ x", data[::2]), bh.qda("half ~ x", data[1::2]))


def test_training_rows_are_recognised_in_another_precision_and_coding():
    fit = bh.knn("event ~ x + z", MIXED, k=1)
    glance = bh.confusion(
        fit, MIXED.cast({"x": pl.Float32, "z": pl.Float32, "event": pl.Boolean})
    ).glance()
    assert (glance["measured_on"], glance["accuracy"]) == ("training rows", 1)


def test_a_saved_model_knows_its_own_file(tmp_path):
    bh.lda("b ~ y", REFERENCE / "mixed.csv").save(tmp_path / "model.bh")
    found = bh.confusion(bh.load(tmp_path / "model.bh"), REFERENCE / "mixed.csv")
    assert found.glance()["measured_on"] == "training rows"
