import json
import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

import betahat as bh
from betahat.cli import run
from betahat.core.errors import DataError, ModelFileError, OptionError
from tests.support import (
    REFERENCE,
    assert_close,
    assert_columns,
    case_name,
    codes,
    reference,
    table,
)

MIXED = table("mixed")
XOR = {"u": [0, 0, 1, 1] * 5, "v": [0, 1, 0, 1] * 5, "y": list("abba") * 5}


def noisy(n, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    # scikit-learn's trees round their columns to single precision.
    x = rng.normal(size=(n, 4)).astype(np.float32).astype(float)
    score = x[:, 0] + x[:, 1] ** 2 + rng.normal(size=n)
    y = np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)
    return x, y, pl.DataFrame({**{f"x{j}": x[:, j] for j in range(4)}, "y": y.astype(str)})


@pytest.mark.parametrize("case", reference("boosting_adaboost"), ids=case_name)
def test_against_a_loop_of_rpart_trees(case):
    options = dict(case["call"])
    data, formula = table(options.pop("data")).drop_nulls(), options.pop("formula")
    fit = bh.adaboost(formula, data, many_levels=100, **options)
    assert_columns(fit.tidy(), {x: case[x] for x in ("error", "alpha", "training_error")})
    assert_close(fit.predict_proba()[:40, 0], case["first_class"], atol=1e-15)


@pytest.mark.parametrize(
    ("classes", "depth", "rate"), [(2, 1, 1), (2, 2, 0.3), (5, 1, 1), (3, 2, 1)]
)
def test_against_scikit_learn_round_by_round(classes, depth, rate):
    (x, y, data), (new_x, _, new) = noisy(1_500, classes), noisy(500, classes, 1)
    w = np.random.default_rng(2).uniform(0.5, 2, y.size)
    fit = bh.adaboost("y ~ .", data, rounds=30, max_depth=depth, learning_rate=rate, weights=w)
    learner = DecisionTreeClassifier(max_depth=depth)
    theirs = AdaBoostClassifier(learner, n_estimators=30, learning_rate=rate, random_state=0)
    theirs.fit(x, y, w)
    assert_close(fit.errors, theirs.estimator_errors_, 1e-10)
    assert_close(2 * fit.alphas, theirs.estimator_weights_, 1e-10)
    assert_close(fit.training_curve[1:], [1 - s for s in theirs.staged_score(x, y, w)], 1e-10)
    assert fit.predict(new).astype(int).tolist() == theirs.predict(new_x).tolist()


def test_the_textbook_example():
    data = {"x": list(range(10)), "y": [1, 1, 1, -1, -1, -1, 1, 1, 1, -1]}
    fit = bh.adaboost("y ~ x", data, rounds=3)
    rounds = fit.tidy()
    assert_close(rounds["error"], [3 / 10, 3 / 14, 2 / 11])
    assert_close(rounds["alpha"], np.log([7 / 3, 11 / 3, 9 / 2]) / 2)
    assert rounds.select("condition", "then", "otherwise").rows() == [
        ("x < 2.5", "1", "-1"),
        ("x < 8.5", "1", "-1"),
        ("x < 5.5", "-1", "1"),
    ]
    assert fit.predict().tolist() == data["y"]


def test_the_training_error_is_within_its_bound():
    fit = bh.adaboost("y ~ .", noisy(300)[2], rounds=200, max_depth=2)
    bound = np.cumprod(2 * np.sqrt(fit.errors * (1 - fit.errors)))
    assert (fit.training_curve[1:] <= bound).all()


def test_probabilities_reach_the_shares_of_the_classes():
    counts = {"p": (10, 30, 60), "q": (50, 25, 25)}
    rows = [(g, y, n) for g, own in counts.items() for y, n in zip("abc", own, strict=True)]
    data = pl.DataFrame(rows, ["g", "y", "n"], orient="row")
    for some in data, data.filter(pl.col("y") != "c"):
        fit = bh.adaboost("y ~ g", some, rounds=500, weights="n")
        shares = some["n"].to_numpy().reshape(2, -1)
        found = fit.predict_proba({"g": ["p", "q"]}).to_numpy()
        # The engine makes no split that gains under 1e-12 of the variance, the square of this.
        assert_close(found, shares / shares.sum(axis=1, keepdims=True), atol=1e-6)
        assert "round_at_chance" in codes(fit)
        assert fit.rounds < 500


def test_stumps_that_cannot_cope_with_many_classes_are_noted():
    data = noisy(300, 5)[2]
    assert codes(bh.adaboost("y ~ .", data, rounds=10)) == ["weak_stumps"]
    assert codes(bh.adaboost("y ~ .", data, rounds=10, max_depth=3)) == []


def test_weights_are_repeats():
    formula, data = "a ~ x + y + h + gappy", MIXED.filter(pl.col("w0") > 0)
    repeated = data[np.repeat(np.arange(data.height), data["w0"].to_numpy())]
    weighted = bh.adaboost(formula, MIXED, rounds=20, weights="w0")
    assert_close(weighted.alphas, bh.adaboost(formula, repeated, rounds=20).alphas, 1e-10)


def test_categories_and_gaps_are_split_as_they_are():
    g = ["a", "b", "c", "d", None] * 8
    fit = bh.adaboost("y ~ g", {"g": g, "y": [x in ("a", "c", None) for x in g]})
    assert fit.tidy()["condition"][0] in ("g = b, d", "g = a, c or missing")
    assert fit.predict({"g": ["c", "d", None]}).tolist() == [True, False, True]


def test_a_perfect_first_round_ends_the_fit():
    fit = bh.adaboost("y ~ x", {"x": list(range(10)), "y": list("aaaaabbbbb")}, rounds=50)
    assert (fit.rounds, codes(fit)) == (1, ["perfect_round"])
    assert_close(fit.alphas, [math.log(19) / 2])
    assert_close(fit.predict_proba({"x": [0, 9]})["b"], [0.05, 0.95])


def test_a_perfect_later_round_settles_every_row():
    fits = (bh.adaboost("y ~ .", noisy(25, seed=s)[2], max_depth=3) for s in range(30))
    late = [fit for fit in fits if "perfect_round" in codes(fit) and fit.rounds > 2]
    assert late
    for fit in late:
        assert np.isfinite(fit.alphas).all()
        assert fit.errors[-1] == fit.glance()["training_error"] == 0


def test_a_first_round_at_chance_warns_and_predicts_nothing(tmp_path):
    with pytest.warns(bh.BetahatWarning, match="no better than chance.*max_depth"):
        fit = bh.adaboost("y ~ u + v", XOR)
    assert fit.tidy().select("error", "alpha").rows() == [(0.5, 0)]
    assert (fit.predict_proba().to_numpy() == 0.5).all()
    fit.report(tmp_path / "report.html")


@pytest.mark.parametrize("classes", [2, 3])
def test_thousands_of_rounds_stay_finite(classes):
    data = noisy(60, classes)[2].with_columns(g=pl.Series(list("pqrst") * 12))
    fit = bh.adaboost("y ~ .", data, rounds=3_000, max_depth=2)
    assert fit.rounds == 3_000
    assert 2 * fit.alphas.sum() > 2_000, "the weights would not have underflowed"
    assert ((fit.errors > 0) & (fit.errors < 1 - 1 / classes)).all()
    assert_close(fit.predict_proba().sum_horizontal(), np.ones(60))
    assert fit.predict().tolist() == data["y"].to_list()


def test_stopping_on_held_out_rows():
    data = noisy(1_000)[2]
    assert bh.adaboost("y ~ .", data, rounds=50).glance()["rounds"] == 50
    fit = bh.adaboost("y ~ .", data, rounds=900, max_depth=3, holdout=0.3, patience=25)
    curve, figures = fit.curve(), fit.glance()
    assert curve.height == fit.rounds + 26
    assert figures["held_out_error"] == curve["held_out"].min() < curve["held_out"][0] == 0.5
    assert figures["n_held_out"] == 300
    wrong = np.mean(fit.predict() != data["y"].to_numpy())
    assert_close(wrong, 0.7 * figures["training_error"] + 0.3 * figures["held_out_error"])


def test_automatic_rounds_are_fitted_to_every_row():
    fit = bh.adaboost("species ~ .", table("penguins"), rounds="auto")
    assert (fit.folds, fit.n_held_out) == (5, 344)
    plain = bh.adaboost("species ~ .", table("penguins"), rounds=fit.rounds)
    assert fit.alphas.tolist() == plain.alphas.tolist()


def test_a_class_of_one_row_is_never_held_out():
    data = {"x": list(range(21)), "y": ["a"] * 10 + ["b"] * 10 + ["c"]}
    fit = bh.adaboost("y ~ x", data, holdout=0.9, max_depth=2)
    assert fit.predict({"x": [20]}).tolist() == ["c"]


def test_importance_finds_the_signal():
    (_, _, data), (_, _, new) = noisy(2_000), noisy(1_000, seed=1)
    fit = bh.adaboost("y ~ .", data, rounds=30)
    assert_close(fit.importance()["importance"].sum(), 1)
    for ranked in fit.importance(), fit.importance(new):
        assert set(ranked["term"][:2]) == {"x0", "x1"}


def test_it_is_judged_like_any_model():
    fit = bh.adaboost("sex ~ .", table("penguins"), rounds=30, positive="female")
    assert bh.cross_validate(fit, folds=5).glance()["accuracy"] > 0.87
    assert bh.roc(fit, table("penguins")).glance()["auc"] > 0.95
    assert bh.confusion(fit, table("penguins")).glance()["event"] == "sex = female"
    tiny = bh.adaboost("a ~ x + h", MIXED[:12], rounds=5, holdout=0.1)
    assert bh.cross_validate(tiny, folds=2).glance()["n"] == 12


def test_numbers_are_sent_to_boost():
    with pytest.raises(DataError, match=r"'y' is a number here\. Use boost"):
        bh.adaboost("y ~ x", MIXED)


@pytest.mark.parametrize(
    "options",
    [
        {"rounds": 0},
        {"rounds": "many"},
        {"rounds": 10**9},
        {"learning_rate": 1.5},
        {"holdout": 1},
        {"holdout": 1e-6},
        {"patience": 0.5},
        {"max_depth": 0},
    ],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        bh.adaboost("b ~ x", MIXED, **options)


def test_an_altered_file_is_refused(tmp_path):
    fit = bh.adaboost("a ~ x + h", MIXED, rounds=5)
    nodes = fit.trees.nodes.copy()
    nodes["value"][nodes["child"] == 0] = 50
    for change in {"trees": replace(fit.trees, nodes=nodes)}, {"rounds": 4}:
        replace(fit._portable(), **change).save(tmp_path / "altered.bh")
        with pytest.raises(ModelFileError):
            bh.load(tmp_path / "altered.bh")


def test_the_command(capsys):
    flags = ["--rounds", "9", "--holdout", "0.2", "--max-depth", "2", "--weights", "w", "--json"]
    assert run(["adaboost", "a ~ x + h", str(REFERENCE / "mixed.csv"), *flags]) == 0
    fit = bh.adaboost("a ~ x + h", MIXED, rounds=9, holdout=0.2, max_depth=2, weights="w")
    assert json.loads(capsys.readouterr().out) == json.loads(fit.to_json())
