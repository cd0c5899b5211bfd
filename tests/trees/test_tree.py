import datetime
import json

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.cli import run
from tests.support import codes, table

MIXED, PENGUINS = table("mixed"), table("penguins")


def test_insect_sprays_split_into_two_sets_of_levels():
    fit = bh.tree("count ~ spray", table("InsectSprays.csv"), max_depth=1)
    assert fit.rules()["rule"].to_list() == ["spray = C, D, E", "spray = A, B, F"]
    assert fit.glance()["deviance"] == pytest.approx(1092)


@pytest.mark.parametrize("method", [bh.tree, bh.forest])
def test_a_threshold_far_out_in_a_tail_is_found(method):
    rng = np.random.default_rng(1)
    x = rng.lognormal(0, 3, 40_000)
    edge = np.sort(x)[-25]
    data = {"x": x, "z": rng.random(x.size), "y": 50.0 * (x >= edge) + rng.standard_normal(x.size)}
    options = {"trees": 10, "mtry": 2, "max_depth": 1} if method is bh.forest else {}
    new = {"x": np.sort(x)[[-40, -15]], "z": [0.5, 0.5]}
    assert method("y ~ x + z", data, **options).predict(new) == pytest.approx([0, 50], abs=1)


def test_the_rules_select_the_rows_of_their_leaves():
    data = MIXED.with_columns(pl.when(pl.col("k") != 2).then("a").alias("a"))
    fit = bh.tree("y ~ x + gappy + a + g + flag + ordered(k)", data, prune=False, many_levels=99)
    assert fit.rules().height > 10

    def holds(condition, row):
        value = row[condition.predictor.name.removeprefix("ordered(").strip(")")]
        if value is None:
            return condition.missing
        names = [condition.predictor.levels[x - 1].lower() for x in condition.levels]
        ranged = not condition.predictor.levels and condition.low <= value < condition.high
        return ranged or str(value).lower() in names

    leaves = [entry for entry in fit.outline() if entry.leaf]
    for row, predicted in zip(data.rows(named=True), fit.predict(), strict=True):
        fits = [all(holds(x, row) for x in entry.path.values()) for entry in leaves]
        assert fit.rules().filter(fits)["estimate"].to_list() == [predicted]


@pytest.mark.parametrize("like", [0.0, 1.0, 7.0])
def test_missing_values_go_where_they_fit(like):
    x = np.tile([1.0, 2, 3, 4, np.nan], 20)
    fit = bh.tree("y ~ x", {"x": x, "y": np.where(np.isnan(x), like, x > 2)}, task="regression")
    assert fit.predict({"x": [2.4, 2.5, None]}).tolist() == [0, 1, like]
    assert fit.glance()["n_dropped"] == 0
    assert "missing_values_used" in codes(fit)
    assert ("x is missing" in str(fit)) == (like == 7)


def test_a_gap_that_training_never_had_follows_the_most_weight():
    data = {"x": np.arange(40.0), "a": [*"p" * 30, *"qr" * 5], "y": [0.0] * 30 + [9.0] * 10}
    for formula in ("y ~ x", "y ~ a"):
        fit = bh.tree(formula, data, task="regression")
        assert fit.predict({"x": [None], "a": [None]}).tolist() == [0]
        fit = bh.tree(formula, data, task="regression", weights=[1] * 30 + [5] * 10)
        assert fit.predict({"x": [None], "a": [None]}).tolist() == [9]


def test_whole_weights_are_repeated_rows():
    options = {"prune": False, "min_split": 2, "max_depth": 3}
    weighted = bh.tree("y ~ x + a", MIXED, weights="w0", **options)
    repeated = bh.tree("y ~ x + a", MIXED[np.arange(MIXED.height).repeat(MIXED["w0"])], **options)
    np.testing.assert_allclose(weighted.predict(MIXED), repeated.predict(MIXED))
    np.testing.assert_allclose(
        weighted.importance()["importance"], repeated.importance()["importance"]
    )


def test_units_of_the_columns_and_the_weights_change_nothing():
    fit = bh.tree("y ~ x + z", MIXED, weights="w")
    other = MIXED.with_columns(y=pl.col("y") * 1e-90, x=pl.col("x") + 1e9, w=pl.col("w") * 1e80)
    again = bh.tree("y ~ x + z", other, weights="w")
    np.testing.assert_allclose(again.cp_table(), fit.cp_table(), rtol=1e-6)


def test_neighbouring_floats_are_told_apart():
    x = np.tile([1.0, np.nextafter(1, 2)], 20)
    fit = bh.tree("y ~ x", {"x": x, "y": ["a", "b"] * 20})
    assert fit.predict().tolist() == ["a", "b"] * 20


def test_dates_are_split_and_shown_as_dates():
    days = [datetime.date(2025, 1, 1) + datetime.timedelta(2 * i) for i in range(60)]
    fit = bh.tree("y ~ day", {"day": days, "y": ["old"] * 30 + ["new"] * 30})
    assert fit.rules()["rule"][0] == "day < 2025-03-01"


def test_pruning_leaves_noise_unsplit_and_an_identifier_unused():
    rng = np.random.default_rng(0)
    data = {
        "y": rng.standard_normal(400),
        "x": rng.random(400),
        "id": [f"c{i}" for i in range(400)],
    }
    fit = bh.tree("y ~ .", data)
    assert fit.glance()["leaves"] == 1
    assert {"no_splits", "identifier"} <= set(codes(fit))
    assert fit.plot().axes
    assert set(bh.tree("y ~ .", data, prune=False).tidy()["term"].drop_nulls()) == {"x"}


def test_weights_do_not_help_a_factor_of_noise():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x, levels = rng.standard_normal(3_000), rng.integers(500, size=3_000).astype(str)
        data = {"x": x, "f": np.char.add("l", levels), "y": 0.3 * x + rng.standard_normal(3_000)}
        fit = bh.tree("y ~ .", data, weights=rng.lognormal(size=3_000), prune=False, max_depth=1)
        assert fit.tidy()["term"][1] == "x"


def test_new_names_do_not_stop_predictions():
    named = PENGUINS.with_columns(name=pl.format("bird {}", pl.int_range(pl.len())))
    assert None not in bh.tree("species ~ .", named[::2]).predict(named[1::2])


def test_an_unpruned_tree_keeps_splits_that_change_only_the_probabilities():
    x = np.linspace(0, 1, 1_000)
    fit = bh.tree(
        "y ~ x", {"x": x, "y": (x > 0.5) & (np.arange(1_000) % 3 == 0)}, prune=False, max_depth=1
    )
    assert fit.predict_proba({"x": [0, 1]})["TRUE"].to_list() == pytest.approx([0, 1 / 3], abs=0.01)
    assert fit.prune(cp=0).glance()["leaves"] == 1


def test_thresholds_show_the_digits_in_which_a_column_varies():
    x = 40.4167 + np.random.default_rng(0).random(500) * 1e-4
    fit = bh.tree("y ~ x", {"x": x, "y": (x - 40.4167) * 4e4 // 1})
    assert fit.rules()["rule"][0].startswith("x < 40.41672")


def test_a_loaded_tree_can_be_pruned_and_saved_again(tmp_path):
    fit = bh.tree("body_mass_g ~ .", PENGUINS)
    fit.save(tmp_path / "tree.bh")
    loaded = bh.load(tmp_path / "tree.bh")
    assert loaded.partial_dependence("sex").equals(fit.partial_dependence("sex"))
    loaded.prune(leaves=2).save(tmp_path / "stump.bh")
    assert bh.load(tmp_path / "stump.bh").glance()["leaves"] == 2


def test_each_row_of_the_table_is_a_tree_that_prune_gives():
    fit = bh.tree("body_mass_g ~ .", PENGUINS, cp=0.001, prune="min")
    steps = fit.cp_table()
    assert fit.glance()["cp"] == steps["cp"][steps["cv_error"].arg_min()]
    for cp, splits, error, *_ in steps.rows():
        for other in fit.prune(cp=cp), fit.prune(leaves=splits + 1):
            assert other.glance()["leaves"] == splits + 1
            assert other.glance()["deviance"] == pytest.approx(error * fit.tidy()["deviance"][0])
    assert bh.cross_validate(fit.prune(leaves=3), folds=3).glance()["n"] == 342


def test_a_limit_that_stops_a_tree_early_is_named():
    rng = np.random.default_rng(0)
    x = rng.random(5_000)
    fit = bh.tree("y ~ x", {"x": x, "y": x + rng.normal(0, 0.01, x.size)})
    assert "cp_limit" in codes(fit)
    large = bh.tree("y ~ x", {"x": x, "y": x + rng.normal(0, 0.01, x.size)}, cp=0)
    assert "Only the 31 strongest" in str(large)
    assert all(large.plot(kind).axes for kind in ("tree", "cp", "importance", "effects"))


def test_a_column_with_no_values_is_left_out():
    fit = bh.tree("y ~ x + none", MIXED.with_columns(none=pl.lit(None, pl.Float64)))
    assert "empty_columns" in codes(fit)
    np.testing.assert_array_equal(fit.predict(MIXED), bh.tree("y ~ x", MIXED).predict())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ 1", {}, "needs a column to split"),
        ("y ~ x", {"criterion": "gini"}, "criterion must be one of None, 'variance'"),
        ("y ~ x", {"prune": "yes"}, "prune must be one of"),
        ("y ~ x", {"cp": -1}, "cp must be a number of at least 0"),
        ("y ~ x", {"min_leaf": 0}, "min_leaf must be a whole number"),
        ("y ~ x", {"max_depth": 2.5}, "max_depth must be a whole number"),
        ("y ~ log(x) + gappy", {}, r"Cannot compute log\(x\) in row 1"),
        ("y ~ x", {"weights": "x"}, "Weights cannot be negative"),
        ("a ~ x", {"positive": "ana"}, "needs a response of two classes"),
    ],
)
def test_bad_input_is_refused_with_its_cause(formula, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.tree(formula, MIXED, **options)


def test_new_rows_with_an_unseen_level_or_an_infinity_are_refused():
    fit = bh.tree("y ~ x + a", MIXED)
    with pytest.raises(bh.BetahatError, match="'a' has the level 'zoe' in row 2"):
        fit.predict({"x": [1, 1], "a": [None, "zoe"]})
    with pytest.raises(bh.BetahatError, match="'x' has an infinite value in row 2"):
        fit.predict({"x": [None, np.inf], "a": ["ana", "ana"]})


@pytest.mark.parametrize(
    ("flags", "options"),
    [([], {}), (["--no-prune"], {"prune": False}), (["--prune", "min"], {"prune": "min"})],
)
def test_the_command_gives_the_same_tree(flags, options, capsys):
    assert run(["tree", "species ~ .", "example:penguins", "--json", *flags]) == 0
    fit = bh.tree("species ~ .", PENGUINS, **options)
    assert json.loads(capsys.readouterr().out) == json.loads(fit.to_json())
