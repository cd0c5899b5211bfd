import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, mean_absolute_error, mean_poisson_deviance, mean_squared_error

import betahat as bh
from betahat.cli import run
from betahat.core.errors import DataError, ModelFileError, OptionError
from betahat.trees import descent
from betahat.trees.bins import Bins, cuts_of
from betahat.trees.training import Training
from tests.support import REFERENCE, assert_close, case_name, codes, reference, table

MIXED = table("mixed")
PLAIN = {"leaves": 12, "min_leaf": 5, "penalty": 1, "column_share": 1}
THEIRS = {"max_leaf_nodes": 12, "min_samples_leaf": 5, "l2_regularization": 1}


def curved(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4, n))
    y = np.sin(2 * x[0]) + x[1] ** 2 / 2 + rng.normal(0, 0.5, n)
    return pl.DataFrame({**{f"x{j}": column for j, column in enumerate(x)}, "y": y})


@pytest.mark.parametrize("case", reference("boosting_boost"), ids=case_name)
def test_against_a_loop_of_rpart_trees(case):
    options = dict(case["call"])
    data, formula = table(options.pop("data")).drop_nulls(), options.pop("formula")
    fit = bh.boost(formula, data, penalty=0, column_share=1, **options)
    found = fit.predict_proba()[:, 1] if fit.classes else fit.predict()
    assert_close(found[:40], case["fitted"])
    assert_close(fit.training_curve[1:] * (2 if fit.classes else 1), case["deviance"])


def awkward(n, seed, step):
    """Numbers in `step`s and two factors, with gaps, as a table and as scikit-learn's matrix."""
    rng = np.random.default_rng(seed)
    x = np.vstack([rng.integers(0, 40 / step, (3, n)) * step, rng.integers(0, [[7], [30]], (2, n))])
    effect = np.sin(x[0] / 5) + (x[1] > 20) + x[3] % 3 + np.cos(x[4]) + rng.normal(size=n)
    # In training, the gaps of the second column tell, and the third and the fifth have none.
    gaps = rng.random(x.shape) < (0.1 if seed else [[0.1], [0.2], [0], [0.1], [0]])
    x[gaps], effect = np.nan, effect + 2 * gaps[1]
    factors = [[None if v != v else f"l{v:02.0f}" for v in column] for column in x[3:]]
    columns = {"u": x[0], "g": factors[0], "v": x[1], "h": factors[1], "s": x[2]}
    return pl.DataFrame(columns), x[[0, 3, 1, 4, 2]].T, effect


@pytest.mark.parametrize("kind", ["squared", "absolute", "poisson", 2, 4])
def test_predictions_are_exactly_scikit_learns(kind):
    # The new rows have halves, which are on the thresholds.
    (data, x, y), (new, new_x, _) = awkward(1_500, 0, 1.0), awkward(3_000, 1, 0.5)
    options = THEIRS | {"max_iter": 15, "categorical_features": [1, 3]}
    w = np.random.default_rng(3).uniform(0.5, 1.5, y.size)
    if isinstance(kind, int):
        y = np.searchsorted(np.quantile(y, np.arange(1, kind) / kind), y)
        fit = bh.boost("factor(y) ~ .", data.with_columns(y=y), rounds=15, weights=w, **PLAIN)
        theirs = HistGradientBoostingClassifier(**options).fit(x, y, w / w.mean())
        scores = np.hstack([trees.totals(points(fit, new)) for trees in fit._model])
        assert (scores == theirs.decision_function(new_x).reshape(scores.shape)).all()
        assert_close(fit.predict_proba(new).to_numpy(), theirs.predict_proba(new_x), 1e-12)
        return
    y = np.exp(y / 3) / np.exp(y / 3).mean() if kind == "poisson" else 1_000 * y
    fit = bh.boost("y ~ .", data.with_columns(y=y), rounds=15, loss=kind, **PLAIN)
    name = kind if kind == "poisson" else f"{kind}_error"
    theirs = HistGradientBoostingRegressor(loss=name, **options).fit(x, y)
    assert fit.predict(new).tolist() == theirs.predict(new_x).tolist()


def points(fit, new):
    """The matrix that the trees read."""
    columns = [
        new[x.name].replace_strict(x.levels, range(1, len(x.levels) + 1)).fill_null(0)
        if x.levels
        else new[x.name]
        for x in fit.predictors
    ]
    return np.ascontiguousarray(np.array([x.to_numpy() for x in columns], float).T)


def test_trees_on_bins_convert_exactly_when_rows_are_held_out():
    rng = np.random.default_rng(0)
    n, level = 8_000, rng.zipf(1.1, 8_000) % 700
    x = np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n))
    data = {"g": level.astype(str), "h": (level % 300 * (level < 9)).astype(str), "x": x}
    data |= {"many": rng.integers(400, size=n).astype(str), "lone": [1.0] + [np.nan] * (n - 1)}
    data["y"] = level % 2 + np.nan_to_num(x) + data["many"].astype(int) % 3 + rng.normal(size=n)
    sample = Training.of("y ~ .", data, None, None, None, 0).sample
    bins, held = Bins.of(sample), (level == 3) | (np.arange(n) % 4 == 0)
    assert np.bincount(bins.sources).max() > 1
    boosting = descent.Descent(descent.Problem(sample, bins, "squared", {}, 10), held)
    boosting.extend(4)
    boosting.extend(10)
    ours = boosting.baseline + boosting.trees()[0].totals(sample.x)[:, 0]
    theirs = boosting.estimator.predict(bins.codes(sample.x, np.arange(n))) * boosting._unit
    assert_close(ours, theirs, 1e-12)
    assert_close(boosting.held_losses[-1], ((theirs - sample.y)[held] ** 2).sum(), 1e-12)


@pytest.mark.parametrize("n", [256, 300, 5_000, 300_000])
def test_codes_count_the_cuts(n):
    rng = np.random.default_rng(n)
    x = rng.normal(size=n)
    data = {"x": x, "ties": (x * 200).round() * (rng.random(n) < 0.3), "y": rng.normal(size=n)}
    data["tight"] = 1 + rng.integers(500, size=n) * 2.0**-52
    sample = Training.of("y ~ .", data, None, None, None, 0).sample
    bins = Bins.of(sample)
    for column, cuts, found in zip(
        sample.x.T, bins.cuts, bins.codes(sample.x, np.arange(n)).T, strict=True
    ):
        assert (found == np.searchsorted(cuts, column, "right")).all()
        assert np.unique(found).size == np.isfinite(cuts).sum() + 1 <= 255


def test_many_zeros_do_not_use_up_the_bins():
    rng = np.random.default_rng(0)
    x = rng.normal(size=50_000) * (rng.random(50_000) < 0.05)
    cuts = cuts_of(x, x)
    assert cuts.size > 200
    codes = np.searchsorted(cuts, x, "right")
    assert not x[codes == np.searchsorted(cuts, 0, "right")].any()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_threshold_far_out_in_a_tail_is_found(sign):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2, 60_000)
    last, first = np.sort(x)[[-48, -47]]
    data = {"x": sign * x, "z": rng.normal(size=x.size)}
    fit = bh.boost("y ~ x + z", data | {"y": 10 * (x >= first) + rng.normal(size=x.size)})
    assert_close(fit.predict({"x": [sign * last, sign * first], "z": [0, 0]}), [0, 10], atol=1)


def test_every_level_of_a_large_factor_is_learnt():
    rng = np.random.default_rng(0)
    level, effects = rng.integers(600, size=24_000), rng.normal(size=600)
    data = {"g": level.astype(str), "y": effects[level] + rng.normal(0, 0.5, level.size)}
    found = bh.boost("y ~ g", data, learning_rate=0.3).predict({"g": np.arange(600).astype(str)})
    assert np.sqrt(np.mean((found - effects) ** 2)) < 0.12


def test_an_identifier_is_not_split():
    data = curved(600).with_columns(id=pl.Series([f"r{i}" for i in range(600)]))
    assert bh.boost("y ~ .", data, rounds=20).importance().row(-1) == ("id", 0)


def test_a_large_table_holds_out_a_tenth():
    data, new = curved(12_000), curved(5_000, 1)
    fit = bh.boost("y ~ .", data)
    figures, curve = fit.glance(), fit.curve()
    assert (figures["n_held_out"], fit.refitted) == (1_200, False)
    assert figures["held_out_loss"] == curve["held_out"].min()
    assert fit.rounds < curve.height <= fit.rounds + 21
    error = np.sqrt(np.mean((fit.predict(new) - new["y"].to_numpy()) ** 2))
    assert error < 0.53
    assert abs(figures["held_out_rmse"] - error) < 0.03
    assert set(fit.importance()["term"][:2]) == {"x0", "x1"}


def test_a_small_table_is_cross_validated_and_then_fitted_whole():
    fit = bh.boost("species ~ .", table("penguins"))
    assert (fit.folds, fit.n_held_out) == (5, 344)
    assert fit.glance()["held_out_error"] < 0.03
    plain = bh.boost("species ~ .", table("penguins"), rounds=fit.rounds)
    assert plain.glance()["n_held_out"] == 0
    assert plain.predict_proba().equals(fit.predict_proba())


def test_a_tiny_table_says_that_its_rounds_are_a_guess():
    fit = bh.boost("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [1.5, 2, 3, 9, 10]})
    assert (fit.rounds, codes(fit)) == (50, ["too_few_to_hold_out"])
    assert_close(fit.predict(), [1.5, 2, 3, 9, 10], atol=0.6)


def test_findings_about_the_rounds():
    assert codes(bh.boost("y ~ .", curved(500), rounds=5, holdout=0.2)) == ["still_improving"]
    fit = bh.boost("y ~ x2 + x3", curved(500), learning_rate=0.5)
    assert (fit.rounds, codes(fit)) == (1, ["no_better_than_guessing"])


@pytest.mark.parametrize(
    ("response", "loss", "measure"),
    [
        ("y", "squared", mean_squared_error),
        ("y", "absolute", mean_absolute_error),
        ("count", "poisson", mean_poisson_deviance),
        ("b", None, log_loss),
        ("a", None, log_loss),
    ],
)
def test_the_figures_are_those_of_the_predictions(response, loss, measure):
    fit = bh.boost(f"{response} ~ x + z + h", MIXED, rounds=10, loss=loss, weights="w")
    truth, w, figures = MIXED[response].to_numpy(), MIXED["w"].to_numpy(), fit.glance()
    if fit.classes:
        chances = fit.predict_proba().select(sorted(fit.class_names)).to_numpy()
        assert_close(figures["training_loss"], measure(truth, chances, sample_weight=w))
        assert_close(figures["training_error"], np.average(fit.predict() != truth, weights=w))
    else:
        assert_close(figures["training_loss"], measure(truth, fit.predict(), sample_weight=w))
        squares = mean_squared_error(truth, fit.predict(), sample_weight=w)
        assert_close(figures["training_rmse"] ** 2, squares)


@pytest.mark.parametrize("loss", ["squared", "absolute", "poisson"])
@pytest.mark.parametrize("unit", [2.0**-200, 2.0**200])
def test_the_unit_of_the_response_does_not_matter(loss, unit):
    data = MIXED.with_columns(scaled=pl.col("cost") * unit)
    fits = [bh.boost(f"{y} ~ x + a", data, rounds=10, loss=loss) for y in ("cost", "scaled")]
    assert_close(fits[0].predict() * unit, fits[1].predict(), 1e-10)


def test_only_the_ratios_of_the_weights_matter():
    fits = [bh.boost("y ~ x + a", MIXED, rounds=10, weights=w) for w in ("w", "3 * w")]
    assert_close(fits[0].predict(), fits[1].predict())


def test_skewed_counts_do_not_overshoot():
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    data = {"x": x, "y": rng.poisson(np.where(x > 0.998, 3_000, 0.3))}
    fit = bh.boost("y ~ x", data, loss="poisson")
    assert_close(fit.predict({"x": [0.5, 0.9995]}), [0.3, 3_000], 0.15)
    with pytest.warns(bh.BetahatWarning, match="overshot"):
        bh.boost("y ~ x", data, loss="poisson", penalty=0, rounds=5)


def test_threads_do_not_change_the_result(monkeypatch):
    data, found, used = curved(80_000).with_columns(c=pl.col("y") > 0.5), [], []
    monkeypatch.setattr(
        descent, "report_share", lambda _: used.append(descent._openmp().info()[0]["num_threads"])
    )
    for threads in 1, 2:
        monkeypatch.setenv("BETAHAT_THREADS", str(threads))
        found.append(bh.boost("c ~ . - y", data, rounds=4, holdout=0.05))
        assert used[-1] == threads
    assert found[0].trees.nodes.tobytes() == found[1].trees.nodes.tobytes()
    assert found[0].to_json() == found[1].to_json()


def test_progress_is_reported_and_ctrl_c_gets_through(monkeypatch):
    shares = []

    def report(share):
        shares.append(share)
        if len(shares) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(descent, "report_share", report)
    with pytest.raises(KeyboardInterrupt):
        bh.boost("y ~ x", MIXED, rounds=10)
    assert shares == [0, 0.1, 0.2]


def test_it_is_judged_like_any_model():
    fit = bh.boost("sex ~ .", table("penguins"), rounds=40, positive="female")
    assert bh.cross_validate(fit, folds=5).glance()["accuracy"] > 0.87
    assert bh.roc(fit, table("penguins")).glance()["auc"] > 0.95
    assert bh.confusion(fit, table("penguins")).glance()["event"] == "sex = female"
    rare = MIXED[:44].with_columns(c=pl.Series(["p", "q"] * 21 + ["r", "s"]))
    assert "unseen_classes" in codes(bh.cross_validate(bh.boost("c ~ x + g", rare), folds=2))


def test_a_saved_model_predicts_without_scikit_learn(tmp_path):
    fit = bh.boost("y ~ x + h", MIXED, rounds=5)
    fit.save(tmp_path / "model.bh")
    code = (
        "import sys; sys.modules['sklearn'] = None; import betahat as bh; "
        "print(bh.load('model.bh').predict({'x': [0.5], 'h': ['west']})[0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert float(printed) == fit.predict({"x": [0.5], "h": ["west"]})[0]


def test_an_altered_file_is_refused(tmp_path):
    fit = bh.boost("a ~ x + h", MIXED, rounds=5)
    nodes = fit.trees.nodes.copy()
    nodes["child"][0] = 500
    for change in {"trees": replace(fit.trees, nodes=nodes)}, {"rounds": 4}, {"loss": "squared"}:
        replace(fit._portable(), **change).save(tmp_path / "altered.bh")
        with pytest.raises(ModelFileError):
            bh.load(tmp_path / "altered.bh")


@pytest.mark.parametrize(
    "options",
    [
        {"leaves": 1},
        {"max_depth": 0},
        {"min_leaf": 2.5},
        {"column_share": 2},
        {"penalty": -1},
        {"loss": "log_loss"},
        {"learning_rate": 0},
    ],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        bh.boost("y ~ x", MIXED, **options)


def test_the_poisson_loss_refuses_a_negative_response():
    with pytest.raises(DataError, match="'y' is -2 in row 3"):
        bh.boost("y ~ x", {"x": [1, 2, 3], "y": [0, 1, -2]}, loss="poisson")


def test_the_command(capsys):
    flags = ["--rounds", "auto", "--loss", "poisson", "--leaves", "3", "--patience", "5", "--json"]
    assert run(["boost", "count ~ x + h", str(REFERENCE / "mixed.csv"), *flags]) == 0
    fit = bh.boost("count ~ x + h", MIXED, loss="poisson", leaves=3, patience=5)
    assert json.loads(capsys.readouterr().out) == json.loads(fit.to_json())
