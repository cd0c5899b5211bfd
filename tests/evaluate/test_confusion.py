import json

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.cli import run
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


def counts(result):
    return result.table().drop("truth").to_numpy().ravel().tolist()


@pytest.mark.parametrize("case", reference("judging_two"), ids=case_name)
def test_two_classes_agree_with_caret(case):
    call = case["call"]
    result = bh.confusion(*judged(call), cutoff=call["cutoff"], weights=call.get("weights"))
    assert counts(result) == case["counts"]
    assert_columns(result.glance(), case["confusion"])


@pytest.mark.parametrize("case", reference("judging_several"), ids=case_name)
def test_several_classes_agree_with_caret(case):
    result = bh.confusion(bh.multinom(case["call"]["formula"], table(case["call"]["data"])))
    assert counts(result) == case["counts"]
    assert_columns(result.glance(), case["confusion"])
    assert_columns(result.by_class(), case["by_class"])
    assert_close(result.glance()["sensitivity"], np.mean(case["by_class"]["sensitivity"]))


def test_coimbra():
    fit = logistic("Classification ~ Age + BMI + Glucose + Resistin", table("coimbra.csv"))
    found = bh.confusion(fit, cutoff=0.5).glance()
    cells = ("true_negatives", "false_positives", "false_negatives", "true_positives")
    assert [found[x] for x in cells] == [41, 11, 16, 48]
    assert (found["event"], found["npv"]) == ("Classification = 2", 41 / (41 + 16))
    assert bh.confusion(fit, positive=1).glance()["precision"] == found["npv"]


def test_an_empty_denominator_is_missing():
    result = bh.confusion("y ~ p", {"y": [0, 0, 1], "p": [0, 0, 0]})
    assert [result.glance()[x] for x in ("precision", "f1", "sensitivity")] == [None, None, 0]
    assert "class_never_predicted" in codes(result)
    found = bh.confusion("y ~ p", {"y": [1], "p": [1]}).glance()
    assert [found[x] for x in ("specificity", "npv", "kappa", "accuracy")] == [None, None, None, 1]


@pytest.mark.parametrize(
    ("truth", "called"),
    [
        (["no", "yes", "yes", None], ["no", "no", "yes", "no"]),
        (["no", "yes", "yes", "no"], [False, False, True, None]),
        ([False, True, True, True], [0, 0, 1, None]),
        ([0, 1, 1, None], [False, False, True, True]),
        ([1.5, 2.5, 2.5, None], [1.5, 1.5, 2.5, 2.5]),
    ],
)
def test_any_coding_of_labels(truth, called):
    result = bh.confusion("y ~ p", {"y": truth, "p": called})
    assert (counts(result), result.glance()["n_dropped"]) == ([1, 0, 1, 1], 1)


def test_a_class_that_is_only_predicted():
    result = bh.confusion("y ~ p", {"y": ["b", "c", "c"], "p": ["a", "c", "b"]})
    assert counts(result) == [0, 0, 0, 1, 0, 0, 0, 1, 1]


def test_an_unseen_class_is_an_error_of_the_model():
    penguins = table("penguins")
    fit = bh.multinom("species ~ bill_length_mm", penguins.filter(pl.col("species") != "Gentoo"))
    result = bh.confusion(fit, penguins)
    assert result.table()["truth"].to_list() == ["Adelie", "Chinstrap", "Gentoo"]
    assert_close(result.glance()["accuracy"], bh.confusion(fit).glance()["accuracy"] * 219 / 342)
    assert "unseen_class" in codes(result)


def test_a_model_of_counts_is_judged_by_its_cases():
    fit = bh.glm("event ~ x", MIXED, family="binomial", weights="w0")
    expanded = MIXED[np.repeat(np.arange(160), MIXED["w0"])].drop("w0")
    assert counts(bh.confusion(fit)) == counts(bh.confusion(fit, expanded))
    assert counts(bh.confusion(fit)) == counts(bh.confusion(fit, MIXED))


@pytest.mark.parametrize("formula", ["event ~ x + gappy + a", "event ~ a + b"])
@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (None, "training rows"),
        (MIXED[:100].reverse().to_pandas(), "training rows"),
        (MIXED[:100].lazy(), "training rows"),
        (MIXED[10:30], "training rows"),
        (MIXED, "partly training rows"),
        (MIXED[95:], "partly training rows"),
        (MIXED[100:], "held-out rows"),
    ],
)
def test_training_rows_are_recognised(formula, data, expected):
    result = bh.confusion(logistic(formula, MIXED[:100]), data)
    assert result.glance()["measured_on"] == expected
    assert ("training rows" in str(result)) == ("training" in expected)


def test_rows_that_are_alike_by_chance_raise_no_alarm():
    votes, verdicts = table("house_votes"), set()
    for seed in range(20):
        shuffled = votes[np.random.default_rng(seed).permutation(votes.height)]
        fit = logistic("Class ~ V1 + V2 + V3 + V10 + V11", shuffled[:300])
        verdicts.add(bh.confusion(fit, shuffled[300:]).glance()["measured_on"])
        assert bh.confusion(fit, votes).glance()["measured_on"] == "partly training rows"
    assert verdicts <= {"held-out rows", "unknown"}
    bare = MIXED["event", "a"]
    assert "rows_unknown" in codes(bh.confusion(logistic("event ~ a", bare[:100]), bare[100:]))


def test_a_saved_model_from_the_command_line(tmp_path, capsys):
    model, data = str(tmp_path / "m.bh"), str(REFERENCE / "mixed.csv")
    logistic("event ~ x", MIXED).save(model)
    assert run(["confusion", model, data, "--json", "--positive", "0"]) == 0
    found = json.loads(capsys.readouterr().out)["glance"]
    assert (found["measured_on"], found["event"]) == ("unknown", "event = 0")
    assert run(["confusion", model, data, "--save", model]) == 2
    with pytest.raises(bh.BetahatError, match="saved model leaves them out"):
        bh.confusion(bh.load(model))


@pytest.mark.parametrize(
    ("fit", "data", "options", "message"),
    [
        ("event ~ x", MIXED, {}, "Give the option cutoff"),
        ("event ~ x", None, {}, "needs data"),
        ("event ~ x", MIXED[:0], {}, "no rows"),
        ("event ~ x + z", MIXED, {}, "one column"),
        ("b ~ event", MIXED, {}, "none of which is a class"),
        ("a ~ x", MIXED, {"cutoff": 0}, "between two classes"),
        ("event ~ a", MIXED, {"cutoff": 0}, "numbers are needed"),
        ("event ~ x", MIXED, {"cutoff": "0.5"}, "must be a number"),
        ("event ~ rare", MIXED, {"weights": "x"}, "cannot be negative"),
        ("event ~ rare", MIXED, {"positive": "yes"}, "one of the classes"),
        ("y ~ p", {"y": range(999), "p": range(999)}, {}, "too many to be classes"),
        ("y ~ p", {"y": [None, None], "p": [0, 1]}, {}, "nothing to judge"),
        ("y ~ p", {"y": [0, 1], "p": [None, None]}, {}, "nothing to judge"),
        (logistic("event ~ x", MIXED), None, {"cutoff": 50}, "is a probability"),
        (bh.lm("y ~ x", MIXED), None, {}, "predicts numbers"),
        (MIXED, None, {}, "of type DataFrame"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_bad_input(fit, data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.confusion(fit, data, **options)
