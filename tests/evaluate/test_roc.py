import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import betahat as bh
from betahat.cli import run
from betahat.evaluate.ranking import area
from tests.evaluate.judging_examples import judged, logistic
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


def scored(n, seed=0):
    rng = np.random.default_rng(seed)
    p = rng.random(n)
    return {"y": rng.random(n) < p, "p": p}


@pytest.mark.parametrize("case", reference("judging_two"), ids=case_name)
def test_it_agrees_with_proc(case):
    call = case["call"]
    options = {name: call.get(name) for name in ("against", "weights")}
    result = bh.roc(*judged(call), costs=(1, 1.37), **options)
    # An infinite cut-off is stored as missing.
    expected = {name: x for name, x in case["roc"].items() if x is not None}
    assert_columns(result.glance(), expected)
    assert_columns(result.curve()[case["points"]], case["curve"])


@pytest.mark.parametrize("case", reference("judging_several"), ids=case_name)
def test_each_class_against_the_rest_agrees_with_proc(case):
    fit = bh.multinom(case["call"]["formula"], table(case["call"]["data"]))
    assert_columns(bh.roc(fit).tidy(), case["roc"])
    assert_close(bh.roc(fit).glance()["auc"], np.mean(case["roc"]["auc"]))
    assert_close(bh.roc(fit, positive=fit.classes[2]).glance()["auc"], case["roc"]["auc"][2])


def test_coimbra():
    fit = logistic("Classification ~ Age + BMI + Glucose + Resistin", table("coimbra.csv"))
    expected = {"auc": 0.83533654, "conf_low": 0.76033616, "conf_high": 0.91033692}
    assert_columns(bh.roc(fit).glance(), expected)


@pytest.mark.parametrize("seed", range(5))
def test_the_area_is_the_share_of_pairs_in_order(seed):
    rng = np.random.default_rng(seed)
    x, events, w = rng.integers(8, size=60) / 2, rng.random(60) < 0.4, rng.random(60)
    won = (np.sign(x[events, None] - x[~events]) + 1) / 2
    assert_close(area(x, events), won.mean(), 1e-12)
    assert_close(area(x, events, w), np.average(won, weights=np.outer(w[events], w[~events])))
    assert np.isnan([area(x, events & False), area(x[:0], events[:0])]).all()


def test_many_rows_agree_with_scikit_learn_and_save_thinly(tmp_path):
    y, p = (data := scored(60_000)).values()
    result = bh.roc("y ~ p", data)
    alarms, hits, _ = metrics.roc_curve(y, p, drop_intermediate=False)
    found, best = result.glance(), (hits - alarms).max()
    assert_close(found["auc"], metrics.roc_auc_score(y, p))
    assert_close(found["average_precision"], metrics.average_precision_score(y, p))
    assert_close(found["brier"], metrics.brier_score_loss(y, p))
    assert_close(found["sensitivity"] + found["specificity"] - 1, best)
    assert_close(result.curve()["sensitivity"], hits)
    assert_close(
        result.precision_recall()["precision"], metrics.precision_recall_curve(y, p)[0][-2::-1]
    )
    order = p.argsort().reshape(10, -1)
    assert_columns(
        result.calibration(), {"predicted": p[order].mean(1), "observed": y[order].mean(1)}
    )
    result.save(tmp_path / "roc.bh")
    thin = bh.load(tmp_path / "roc.bh").curve()
    assert thin.height < 810
    assert_close(-np.trapezoid(thin["sensitivity"], thin["specificity"]), found["auc"], 1e-4)


def test_a_chosen_cutoff_gives_its_rates_in_confusion():
    close = {"y": [0, 1, 0, 1], "p": [0.3, np.nextafter(0.3, 1)] * 2}
    for data in (scored(300), close):
        found = bh.roc("y ~ p", data, costs={"false_negative": 4, "false_positive": 1}).glance()
        again = bh.confusion("y ~ p", data, cutoff=found["cost_cutoff"]).glance()
        assert again["sensitivity"] == found["cost_sensitivity"]
        assert_close(
            found["cost"], (again["false_positives"] + 4 * again["false_negatives"]) / again["n"]
        )


def test_the_interval_covers():
    found = [bh.roc("y ~ p", scored(300, seed)).glance() for seed in range(300)]
    assert 0.91 < np.mean([x["conf_low"] < 5 / 6 < x["conf_high"] for x in found]) < 0.98


def test_the_direction_is_never_flipped():
    result = bh.roc("y ~ I(-p)", scored(300))
    assert result.glance()["auc"] < 0.25
    assert codes(result) == ["auc_below_chance"]
    fit = logistic("event ~ x", MIXED)
    assert_close(bh.roc(fit, positive=0).glance()["auc"], bh.roc(fit).glance()["auc"])


def test_a_second_model_is_compared_on_the_rows_that_both_predict():
    first = logistic("event ~ x", MIXED)
    second = bh.glm("event ~ gappy + z", MIXED, family="binomial", positive=0)
    data = MIXED.with_columns(p=1 - second.predict(MIXED))
    found = bh.roc(first, against=second).glance()
    assert found["n_dropped"] == 14
    assert_close(found["statistic"], bh.roc(first, data, against="p").glance()["statistic"])
    assert bh.roc(first, against=first).glance()["p_value"] == 1


@pytest.mark.parametrize(
    ("y", "p", "auc"),
    [([0, 1], [1, 2], 1), ([0, 0, 1, 1], [0.5] * 4, 0.5), ([0, 0, 1, 1], [1, 2, 3, 4], 1)],
)
def test_degenerate_scores(y, p, auc):
    result = bh.roc("y ~ p", {"y": y, "p": p}, against="y", costs=(1, 2))
    assert json.loads(result.to_json())["glance"]["auc"] == auc
    assert "few_cases" in codes(result)
    assert result.plot().axes


def test_an_absent_class_has_no_curve():
    fits = [bh.multinom(f"a ~ {x}", MIXED) for x in ("y + x", "z")]
    result = bh.roc(fits[0], MIXED.filter(pl.col("a") != "bea"), against=fits[1], costs=(1, 2))
    assert "class_absent" in codes(result)
    assert_close(result.glance()["auc"], np.nanmean(result.tidy()["auc"].to_numpy()))
    assert result.plot().axes


def test_two_saved_models_from_the_command_line(tmp_path, capsys):
    fits, paths = [logistic(f"event ~ {x}", MIXED) for x in "xz"], [tmp_path / x for x in "ab"]
    for fit, path in zip(fits, paths, strict=True):
        fit.save(path)
    words = ["roc", paths[0], REFERENCE / "mixed.csv", "--against", paths[1], "--json"]
    assert run(list(map(str, words))) == 0
    found = json.loads(capsys.readouterr().out)["glance"]
    assert_close(found["p_value"], bh.roc(fits[0], against=fits[1]).glance()["p_value"])


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("event ~ x", MIXED[:1], {}, "rows of two classes"),
        ("y ~ p", {"y": [0, 1], "p": [1, None]}, {}, "rows of two classes"),
        ("y ~ p", {"y": [None, None], "p": [1, 2]}, {}, "rows of two classes"),
        ("y ~ p", {"y": [0, 1], "p": [1, np.inf]}, {}, "infinite value in row 2"),
        ("a ~ x", MIXED, {}, "option positive"),
        ("event ~ a", MIXED, {}, "numbers are needed"),
        ("event ~ x", MIXED, {"costs": (1, -1)}, "two numbers above zero"),
        ("event ~ x", MIXED, {"costs": {"fp": 1, "fn": 2}}, "false_positive"),
        ("event ~ x", MIXED, {"level": 95}, "between 0 and 1"),
        ("event ~ x", MIXED, {"against": 3}, "of type int"),
        ("event ~ x", MIXED, {"against": "nothing"}, "no column"),
        ("event ~ x", MIXED, {"against": logistic("rare ~ x", MIXED)}, "one response"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_bad_input(formula, data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.roc(formula, data, **options)


def test_scores_that_are_not_probabilities_have_no_calibration():
    with pytest.raises(bh.BetahatError, match="needs probabilities"):
        bh.roc("event ~ x", MIXED).calibration()
