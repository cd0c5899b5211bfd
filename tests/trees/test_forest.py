import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.cli import run
from betahat.trees.bags import Bags
from betahat.trees.engine import Grower, rules_for
from betahat.trees.model import by_class
from betahat.trees.training import Sample, Training
from tests.support import codes, table

MIXED, PENGUINS = table("mixed"), table("penguins")


def ranked(fit, **options):
    return dict(fit.importance(**options).select("term", "importance").rows())


def test_the_defaults_are_rs():
    keys = ("trees", "mtry", "min_split")
    assert [bh.forest("factor(cultivar) ~ .", table("wine")).glance()[x] for x in keys] == [
        500,
        3,
        2,
    ]
    assert [bh.forest("cultivar ~ .", table("wine")).glance()[x] for x in keys] == [500, 4, 6]


@pytest.mark.parametrize("seed", range(3))
def test_a_binary_signal_outranks_continuous_noise(seed):
    rng = np.random.default_rng(seed)
    signal = rng.integers(2, size=1_000)
    y = rng.random(1_000) < 0.3 + 0.4 * signal
    fit = bh.forest(
        "y ~ .", {"y": y, "u": rng.random(1_000), "signal": signal, "v": rng.random(1_000)}
    )
    importance = ranked(fit)
    assert next(iter(importance)) == "signal"
    assert max(abs(importance["u"]), abs(importance["v"])) < 0.1 * importance["signal"]


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_many_levels_win_no_splits_by_chance_but_count_when_they_matter(classes):
    rng = np.random.default_rng(classes)
    n, x = 2_000, rng.standard_normal(2_000)
    real, effects = rng.integers(60, size=n), rng.standard_normal(60)
    y = x + effects[real] + rng.standard_normal(n)
    y = (
        np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)).astype(str)
        if classes
        else y
    )
    data = {"y": y, "x": x, "real": [f"r{i}" for i in real], "noise": rng.random(n)}
    data |= {"zip": [f"z{i}" for i in rng.integers(300, size=n)], "id": [f"c{i}" for i in range(n)]}
    fit, naive = (bh.forest("y ~ .", data, trees=60, many_levels=most) for most in (10, 5_000))
    gains = ranked(fit, kind="impurity")
    assert gains["id"] == 0 <= gains["zip"] < 0.2 * gains["noise"]
    assert set(list(ranked(fit))[:2]) == {"x", "real"}
    assert fit.glance()["oob_error"] < naive.glance()["oob_error"]


@pytest.mark.parametrize("formula", ["y ~ x + a + gappy", "b ~ y + h + gappy", "a ~ y + g + gappy"])
def test_out_of_bag_figures_follow_from_the_trees_and_their_bags(formula):
    fit = bh.forest(formula, MIXED, trees=12, weights="w", min_leaf=3)
    sample = Sample.of(fit.frame)
    out = Bags(sample, bool(fit.classes), 1.0, 0).counts(range(12)) == 0
    each = np.array(
        [by_class(fit.trees.part(t, t + 1).totals(sample.x), len(fit.classes)) for t in range(12)]
    )
    sums, counts = (each * out[:, None]).cumsum(axis=0), out.cumsum(axis=0)
    for total, count, error in zip(sums, counts, fit.oob_curve()["oob_error"], strict=True):
        means, y = total[:, count > 0] / count[count > 0], sample.y[count > 0]
        loss = means.argmax(axis=0) != y if fit.classes else (means[0] - y) ** 2
        assert error == pytest.approx(np.average(loss, weights=sample.w[count > 0]))
    found = fit.oob_predictions().to_numpy()[counts[-1] > 0, -len(means) :].astype(float)
    np.testing.assert_allclose(found, means.T, atol=1e-12)
    assert codes(fit).count("rows_never_left_out") == ((counts[-1] == 0).mean() > 0.01)


def test_without_new_rows_a_forest_is_judged_out_of_bag():
    rng = np.random.default_rng(0)
    data = {"y": rng.choice(["a", "b"], 400), "x": rng.random(400), "z": rng.random(400)}
    fit = bh.forest("y ~ .", data, trees=100)
    assert (fit.predict(data) == data["y"]).all()
    assert np.mean(fit.predict() != data["y"]) == pytest.approx(fit.glance()["oob_error"])
    assert bh.confusion(fit).glance()["accuracy"] == pytest.approx(1 - fit.glance()["oob_error"])
    assert bh.roc(fit).glance()["auc"] < 0.6
    assert "out of bag" in str(bh.confusion(fit)).replace("-", " ")


def test_heavy_weights_on_a_rare_class_leave_the_out_of_bag_error_honest():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(3_000)
    y = rng.random(3_000) < 1 / (1 + np.exp(5 - 1.5 * x))
    data = {"x": x, "z": rng.random(3_000), "y": y, "w": np.where(y, 1 / y.mean(), 1)}
    fit = bh.forest("y ~ x + z", data, weights="w", trees=100, min_leaf=30)
    accuracy = bh.cross_validate(fit, folds=5).glance()["accuracy"]
    assert fit.glance()["oob_error"] == pytest.approx(1 - accuracy, abs=0.06)
    assert next(iter(ranked(fit))) == "x"


def test_a_real_factor_of_many_levels_is_used_even_with_few_rows_for_each():
    z = np.arange(15).repeat(4)
    fit = bh.forest("y ~ z", {"z": [f"z{i}" for i in z], "y": z * 10.0}, task="regression")
    assert fit.glance()["oob_r_squared"] > 0.85


def test_the_result_depends_on_the_seed_and_not_on_the_threads(monkeypatch):
    data, answers = pl.concat([MIXED] * 20), []
    for threads, seed in ("1", 0), ("3", 0), ("3", 1):
        monkeypatch.setenv("BETAHAT_THREADS", threads)
        fit = bh.forest("y ~ x + g + gappy", data, trees=40, seed=seed)
        pruned = bh.tree("y ~ x + g + gappy", data, seed=seed).cp_table().rows()
        answers.append((fit.to_json(), fit.predict(data).tobytes(), pruned))
    assert answers[0] == answers[1]
    assert all(a != b for a, b in zip(*answers[1:], strict=True))


def test_probabilities_sum_to_one_even_where_every_value_is_missing():
    fit = bh.forest("species ~ .", PENGUINS, trees=30, min_leaf=5)
    blank = PENGUINS.clear(1)
    chances = fit.predict_proba(pl.concat([PENGUINS, blank])).to_numpy()
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert chances.min() >= 0


def test_partial_dependence_recovers_an_additive_effect():
    rng = np.random.default_rng(0)
    x, a = rng.uniform(-2, 2, 2_000), rng.choice(["p", "q"], 2_000)
    data = {"y": x**2 + 3 * (a == "q"), "x": np.where(np.arange(2_000) % 20, x, np.nan), "a": a}
    fit = bh.forest("y ~ x + a", data, trees=30, mtry=2)
    curve, levels = fit.partial_dependence("x"), fit.partial_dependence("a")
    assert np.ptp((curve["estimate"] - curve["value"] ** 2).to_numpy()) < 0.1
    assert levels["value"].to_list() == ["p", "q"]
    assert levels["estimate"].diff()[1] == pytest.approx(3, abs=0.15)


def test_it_is_compared_on_the_rows_that_every_method_can_use():
    compared = bh.compare("sex ~ .", PENGUINS, methods=["logistic", "tree", "forest"], folds=3)
    assert compared.glance()["n"] == 333
    gappy = bh.compare("y ~ x + gappy", MIXED, methods=["forest", "lm"], folds=3)
    assert gappy.glance()["n"] == MIXED["gappy"].count()
    assert (
        bh.cross_validate(bh.forest("y ~ x + gappy", MIXED, trees=9)).glance()["n"] == MIXED.height
    )


@pytest.mark.parametrize(
    ("field", "value"), [("child", 10**6), ("child", 1), ("column", 9), ("kind", 7), ("value", 1e9)]
)
def test_a_file_whose_trees_were_altered_is_refused(field, value, tmp_path):
    fit = bh.forest("a ~ y + h", MIXED, trees=3)._portable()
    nodes = fit.trees.nodes.copy()
    nodes[field] = value
    replace(fit, trees=replace(fit.trees, nodes=nodes)).save(tmp_path / "forest.bh")
    with pytest.raises(bh.BetahatError, match="damaged"):
        bh.load(tmp_path / "forest.bh")


def test_growth_can_be_stopped_from_outside():
    training = Training.of("y ~ x", MIXED, None, None, None, 0)
    grower = Grower.of(training.sample, rules_for(training, max_depth=9, min_split=2, min_leaf=1))
    grower.stop()
    with pytest.raises(InterruptedError):
        grower.grow(training.sample.w[None])


@pytest.mark.parametrize("data", [MIXED[:2], MIXED.with_columns(x=0)], ids=["two rows", "constant"])
@pytest.mark.parametrize("method", [bh.tree, bh.forest])
def test_there_may_be_nothing_to_split(method, data, tmp_path):
    fit = method("y ~ x", data, task="regression")
    assert fit.predict(data) == pytest.approx(data["y"].mean(), abs=0.1)
    assert "nan" not in str(fit)
    fit.report(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mtry": 3}, "mtry is 3, but there are only 2 columns"),
        ({"mtry": "sqrt"}, "mtry must be a whole number"),
        ({"trees": 10**9}, "trees can be at most 100,000"),
        ({"fraction": 2}, "fraction can be at most 1"),
        ({"seed": -1}, "seed must be a whole number"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.forest("y ~ x + z", MIXED, **options)


def test_the_command_saves_a_forest_that_predicts(tmp_path, capsys):
    model = str(tmp_path / "forest.bh")
    assert run(["forest", "sex ~ .", "example:penguins", "--mtry", "3", "--save", model]) == 0
    fit = bh.forest("sex ~ .", PENGUINS, mtry=3)
    assert capsys.readouterr().out.strip() == str(fit)
    assert run(["predict", model, "example:penguins", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["tidy"]
    assert [row["predicted"] for row in rows] == fit.predict(PENGUINS).tolist()
