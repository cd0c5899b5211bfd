import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import betahat as bh
from betahat.evaluate.methods import suited_to
from tests.support import assert_close, assert_columns, case_name, codes, fit_case, reference, table

MIXED = table("mixed")


@pytest.mark.parametrize("case", reference("resampling"), ids=case_name)
def test_leave_one_out_against_r(case):
    call = dict(case["call"])
    fit = bh.step(fit_case(call)) if call.pop("step", False) else fit_case(call)
    rows = bh.cross_validate(fit, folds=fit.n).augment().drop_nulls("fold")
    assert_close(rows["probability_1" if fit.classes else "estimate"], case["held_out"])


def test_metrics_of_numbers_against_scikit_learn():
    result = bh.cross_validate(bh.lm("y ~ x + a", MIXED, weights=MIXED["w"]))
    rows = result.augment()
    pair, weights = (rows["y"], rows["estimate"]), {"sample_weight": rows["w"]}
    expected = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}
    expected["r_squared"] = metrics.r2_score
    assert_columns(result.glance(), {name: f(*pair, **weights) for name, f in expected.items()})


@pytest.mark.parametrize("response", ["a", "b"])
def test_metrics_of_classes_against_scikit_learn(response):
    result = bh.cross_validate(bh.multinom(f"{response} ~ y + x", MIXED), folds=5)
    rows = result.augment()

    def chances(rows):
        columns = rows.select(pl.col("^probability_.*$")).to_numpy()
        return columns[:, 1] if response == "b" else columns

    areas = [
        metrics.roc_auc_score(x[response], chances(x), multi_class="ovr")
        for x in rows.partition_by("fold")
    ]
    expected = {
        "accuracy": metrics.accuracy_score(rows[response], rows["predicted"]),
        "balanced_accuracy": metrics.balanced_accuracy_score(rows[response], rows["predicted"]),
        "auc": np.mean(areas),
        "log_loss": metrics.log_loss(rows[response], chances(rows)),
        "brier": metrics.brier_score_loss(
            rows[response], chances(rows), pos_label="low" if response == "b" else None
        ),
    }
    assert_columns(result.glance(), expected)
    counts = (
        rows.group_by("fold", response)
        .len()
        .group_by(response)
        .agg(pl.col("len").max() - pl.col("len").min())
    )
    assert counts["len"].max() <= 1


def test_the_standard_error_is_nadeau_and_bengios():
    result = bh.cross_validate(bh.lm("y ~ x", MIXED), folds=8)
    errors = (
        result.augment().group_by("fold").agg((pl.col("y") - pl.col("estimate")).abs().mean())["y"]
    )
    assert_close(result.tidy()["std_error"][1], errors.std() * np.sqrt(1 / 8 + 20 / 140))


def test_intervals_cover_the_true_error():
    rng, hits = np.random.default_rng(0), 0
    for _ in range(100):
        x = rng.normal(size=100)
        fit = bh.lm("y ~ x", {"x": x, "y": x + rng.normal(size=100)})
        intercept, slope = fit.coefficients.values()
        row = bh.cross_validate(fit, folds=5).tidy().row(0, named=True)
        hits += row["conf_low"] < np.sqrt(1 + intercept**2 + (slope - 1) ** 2) < row["conf_high"]
    assert hits >= 92


def test_selection_on_pure_noise_cross_validates_at_chance():
    honest, flattering = [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        data = {"y": np.arange(120) % 2, **{f"x{j}": rng.normal(size=120) for j in range(40)}}
        chosen = bh.step(bh.glm("y ~ .", data, family="binomial"), direction="forward")
        honest.append(bh.cross_validate(chosen, folds=4).glance()["auc"])
        refitted = bh.glm(chosen.formula, data, family="binomial")
        flattering.append(bh.cross_validate(refitted, folds=4).glance()["auc"])
    assert abs(np.mean(honest) - 0.5) < 0.07
    assert np.mean(flattering) > 0.63


RARE = MIXED.with_columns(
    lone=pl.Series(["rare"] + ["usual"] * 159),
    three=pl.Series(["p", "q"] * 79 + ["p", "a rare first level"]),
    dummy=pl.Series([0] * 80 + [1] + [0] * 79),
)


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize(
    ("response", "classes", "method"),
    [
        (y, k, name)
        for y, k in [("y", 0), ("b", 2), ("a", 3)]
        for name in suited_to(k)
        if name != "qda"
    ],
)
def test_a_rare_level_does_not_end_the_run(response, classes, method):
    fit = suited_to(classes)[method].fit(f"{response} ~ x + lone + three + dummy", RARE)
    result = bh.cross_validate(fit, folds=3)
    assert result.augment()["estimate" if response == "y" else "predicted"].null_count() == 0
    assert method == "step" or "unseen_levels" in codes(result)


def test_learnt_breaks_and_interactions_survive_the_folds():
    fit = bh.lm('y ~ cut(z, 3) + g * a + relevel(lone, "rare"):x', RARE)
    assert np.isfinite(bh.cross_validate(fit).glance()["rmse"])


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
def test_a_class_that_a_fold_lacks_counts_as_an_error():
    result = bh.cross_validate(bh.multinom("three ~ x", RARE), folds=4)
    assert "unseen_classes" in codes(result)
    assert result.augment()["probability_a rare first level"][-1] == 0


def test_groups_show_what_a_model_only_remembers():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(40), 6)
    data = {
        "patient": patient,
        "x": rng.normal(size=40)[patient],
        "y": rng.normal(size=40)[patient],
    }
    fit = bh.knn("y ~ x", data, k=1)
    assert bh.cross_validate(fit).glance()["r_squared"] > 0.99
    grouped = bh.cross_validate(fit, groups="patient", repeats=2)
    assert grouped.glance()["r_squared"] < 0.1
    assert grouped.augment()["patient", "fold"].n_unique() == 40


def test_tuning_picks_the_best_and_is_repeated_when_that_is_validated():
    fit = bh.knn("y ~ x + z", MIXED)
    tuned = bh.cross_validate(fit, folds=4, grid={"k": np.array([1, 12, 100])})
    direct = bh.knn("y ~ x + z", MIXED, k=12)
    assert tuned.glance()["options"] == "k=12"
    assert_close(tuned.glance()["rmse"], bh.cross_validate(direct, folds=4).glance()["rmse"])
    assert_close(tuned.best.predict(), direct.predict())
    assert bh.cross_validate(tuned.best, folds=3).model == "knn + tuned"


def test_a_grid_reaches_the_formula_and_the_model_under_step():
    grid = {"formula": ["event ~ k", "event ~ x + z"], "link": ["probit"], "criterion": ["bic"]}
    start = bh.step(bh.glm("event ~ k", MIXED, family="binomial"))
    best = bh.cross_validate(start, folds=3, grid=grid, metric="log_loss").best
    assert (best.family.link_name, best.selection.criterion, "x" in best.coefficients) == (
        "probit",
        "bic",
        True,
    )


def test_no_errors_is_not_certainty():
    row = bh.cross_validate(
        bh.lda('I(species == "Gentoo") ~ bill_depth_mm + body_mass_g', table("penguins"))
    ).tidy()[0]
    assert row["conf_low"][0] < 0.99 < row["estimate"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 161}, "as many folds as rows"),
        ({"groups": "a"}, "3 groups, too few for 10"),
        ({"grid": {"weight": [1]}}, "Did you mean 'weights'"),
        ({"grid": {"robust": "HC1"}}, "a list of values"),
        ({"grid": {"formula": ["y ~ x", "y ~ gappy"]}}, "no prediction for row"),
        ({"grid": {"formula": ["y ~ x", "y2 ~ x"]}}, "same response"),
        ({"metric": "auc"}, "metric must be one of"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.cross_validate(bh.lm("y ~ x", MIXED), **options)


def test_a_table_of_counts_is_validated_by_its_cases():
    counts = MIXED.group_by("event", "a", "b").len().sort("event", "a", "b")
    cases = counts[np.repeat(np.arange(counts.height), counts["len"])].drop("len")
    weighted = bh.cross_validate(bh.glm("event ~ .", counts, family="binomial", weights="len"))
    expanded = bh.cross_validate(bh.glm("event ~ .", cases, family="binomial"))
    assert_close(weighted.tidy()["estimate"], expanded.tidy()["estimate"])
    assert "160 cases" in weighted.findings[0].message


def test_few_events_do_not_push_the_auc_below_chance():
    fit = bh.glm("y ~ 1", {"y": np.arange(400) < 6}, family="binomial")
    assert bh.cross_validate(fit).glance()["auc"] == 0.5
    assert np.isnan(bh.cross_validate(fit, folds=400).glance()["auc"])
    with pytest.raises(bh.BetahatError, match="cannot measure auc"):
        bh.cross_validate(fit, folds=400, metric="auc")


def test_many_classes_are_each_balanced():
    y = np.repeat(np.arange(26), 4)
    fit = bh.lda("y ~ x", {"y": y, "x": y + np.random.default_rng(0).normal(0, 0.1, y.size)})
    assert bh.cross_validate(fit, folds=4).augment()["y", "fold"].n_unique() == y.size


def test_classes_that_depend_on_the_rows_are_refused():
    with pytest.raises(bh.BetahatError, match="depend on its rows"):
        bh.cross_validate(bh.lda("cut(y, 3) ~ x", MIXED))
