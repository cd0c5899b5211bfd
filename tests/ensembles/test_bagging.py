import dataclasses

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.ensembles import bags
from betahat.results.supervised import Procedure
from tests.support import assert_close, case_name, codes, floats, reference, table

MIXED, PENGUINS = table("mixed"), table("penguins")


def numbers(frame):
    return frame.drop("predicted", strict=False).to_numpy()


def bag_of(data, bag, *, copies=True):
    counts = bags.draws(data.height, 0, bag)
    return data[np.arange(data.height).repeat(counts if copies else counts > 0)]


@pytest.mark.parametrize("case", reference("ensembles_bagging"), ids=case_name)
def test_it_agrees_with_r_on_the_same_samples(case):
    options = dict(case["call"])
    data, rows = table(options.pop("data")), np.array(case["rows"]) - 1
    fit = bh.bagging(options.pop("formula"), data, **options)
    mean = numbers(fit.predict_proba(data)) if fit.classes else fit.predict(data)
    assert_close(mean[rows].ravel(), case["mean"], atol=1e-12)
    assert_close(numbers(fit.oob_predictions())[rows].ravel(), case["oob"], atol=1e-12)
    assert_close(fit.oob_curve()["oob_error"], case["curve"])
    assert fit.glance()["oob_error"] == pytest.approx(case["curve"][-1])


@pytest.mark.parametrize("model", ["logistic", "multinom", "naive_bayes", "knn", "svm", bh.mlp])
def test_any_model_is_bagged_saved_and_loaded(model, tmp_path):
    fit = bh.bagging("sex ~ bill_depth_mm + body_mass_g", PENGUINS, model=model, bags=3)
    assert fit.glance()["oob_error"] < 0.2
    assert all(member.frame is None for member in fit.members)
    fit.save(tmp_path / "fit.bh")
    assert bh.load(tmp_path / "fit.bh").predict_proba(PENGUINS).equals(fit.predict_proba(PENGUINS))


def test_a_formula_and_a_fit_give_the_same():
    one = bh.bagging("y ~ x + z", MIXED, model=bh.knn, k=3, bags=4, seed=5)
    other = bh.bagging(bh.knn("y ~ x + z", MIXED, k=3), bags=4, seed=5)
    assert one.call == other.call
    assert_close(one.predict(MIXED), other.predict(MIXED), 0)
    assert (
        one.predict(MIXED) != bh.bagging("y ~ x + z", MIXED, model="knn", bags=4).predict(MIXED)
    ).any()


def test_bagging_steadies_an_unstable_model_and_its_oob_error_is_honest():
    rng = np.random.default_rng(1)
    x = rng.uniform(-3, 3, 6_000)
    data = pl.DataFrame({"x": x, "y": np.sin(x) + rng.normal(0, 0.5, x.size)})
    train, test = data[:1_000], data[1_000:]
    fit, single = bh.bagging("y ~ x", train, model="knn", k=1, bags=30), bh.knn("y ~ x", train, k=1)
    bagged, alone = (np.mean((f.predict(test) - floats(test["y"])) ** 2) for f in (fit, single))
    assert bagged < 0.85 * alone
    assert fit.glance()["oob_error"] == pytest.approx(bagged, rel=0.15)
    assert fit.glance()["member_error"] == pytest.approx(alone, rel=0.15)


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "y ~ x * a + gappy", "model": "lm", "weights": "w"},
        {"formula": "y ~ x", "model": "lm", "weights": MIXED["w0"].to_numpy()},
        {"formula": "cbind(successes, trials) ~ x", "model": "logistic"},
        {"formula": "a ~ y + x", "model": "multinom"},
    ],
)
def test_threads_and_weights_in_place_of_copies_change_nothing(options, monkeypatch):
    plain = bh.bagging(data=MIXED, bags=6, **options)
    monkeypatch.setattr(bags, "_LARGE_CELLS", 0)
    fits = []
    for threads in "13":
        monkeypatch.setenv("BETAHAT_THREADS", threads)
        fits.append(bh.bagging(data=MIXED, bags=6, **options))
    assert fits[0].members[0].glance()["n"] < 0.8 * plain.members[0].glance()["n"]
    assert fits[0].oob_predictions().equals(fits[1].oob_predictions())
    assert_close(numbers(fits[0].oob_predictions()), numbers(plain.oob_predictions()))


def test_selection_is_repeated_in_each_bag():
    fit = bh.bagging(bh.step(bh.lm("y ~ x + k + gappy + exposure", MIXED)), bags=20)
    shares = dict(fit.inclusion().rows())
    assert shares["x"] == 1 > shares["gappy"] > 0
    assert "gappy" not in fit.single.design.variables
    assert np.array_equal(np.isnan(fit.predict(MIXED)), MIXED["gappy"].is_null().to_numpy())
    assert set(fit.importance()["term"]) == set(shares)


def test_a_tuned_model_never_sees_a_row_twice():
    """With copies, the nearest neighbour of a held-out row is often itself, and k = 1 wins."""
    rng = np.random.default_rng(0)
    noise = pl.DataFrame({"x": rng.normal(size=150), "y": rng.normal(size=150)})

    def tuned(data):
        return bh.cross_validate(bh.knn("y ~ x", data), grid={"k": [1, 30]}, folds=5).best

    assert tuned(bag_of(noise, 0)).k == 1
    fit = bh.bagging(tuned(noise), bags=4)
    assert [member.k for member in fit.members] == [30] * 4
    assert fit.members[0].n == bag_of(noise, 0, copies=False).height
    assert "without their repeated rows" in " ".join(str(fit).split())


def test_bags_that_lack_a_level_or_a_class_go_on():
    rare = pl.int_range(pl.len())
    data = MIXED.with_columns(
        a=pl.when(rare < 2).then(pl.lit("aaa")).otherwise("a"),
        h=pl.when(rare == 9).then(pl.lit("up")).otherwise(pl.col("h").fill_null("west")),
    )
    fit = bh.bagging("a ~ x + h", data, model="lda", bags=25)
    assert {"unseen_levels", "unseen_classes"} <= set(codes(fit))
    assert fit.glance()["bags_failed"] == 0
    assert_close(numbers(fit.predict_proba(data)).sum(axis=1), np.ones(data.height))
    with pytest.raises(bh.BetahatError, match="'h' has the level 'down' in row 2"):
        fit.predict({"x": [0, 0], "h": ["up", "down"]})


def test_a_bag_of_one_class_predicts_that_class():
    data = pl.DataFrame({"x": np.arange(20.0), "y": ["yes" if i == 9 else "no" for i in range(20)]})
    fit = bh.bagging("y ~ x", data, model="logistic", bags=10)
    held = [bag for i in range(10) if (bag := bag_of(data, i))["y"].n_unique() == 2]
    assert "constant_bags" in codes(fit)
    assert len(fit.constants) == 10 - len(held) > 0
    total = sum(bh.glm("y ~ x", bag, family="binomial").predict(data) for bag in held)
    assert_close(fit.predict_proba(data)["yes"], total / 10)


def fussy(limit):
    def model(formula, source):
        fit = bh.lm(formula, source)
        if source.resampled and fit.coefficients["x"] > limit:
            raise bh.BetahatError("Too steep.")
        return dataclasses.replace(fit, procedure=Procedure(model, formula, {}))

    return model


def test_failed_bags_are_counted():
    samples = (bag_of(MIXED, i, copies=False) for i in range(10))
    slopes = np.sort([bh.lm("y ~ x", bag).coefficients["x"] for bag in samples])
    fit = bh.bagging("y ~ x", MIXED, model=fussy(slopes[7] + 1e-9), bags=10)
    assert (fit.glance()["bags_failed"], fit.tidy().height) == (2, 8)
    assert "2 of the 10 bags, which are left out. The most common cause: Too steep." in " ".join(
        str(fit).split()
    )
    assert np.diff(fit.predict({"x": [0, 1]})) == pytest.approx(slopes[:8].mean())
    with pytest.warns(bh.BetahatWarning, match="8 of the 10 bags"):
        bh.bagging("y ~ x", MIXED, model=fussy(slopes[1] + 1e-9), bags=10)
    with pytest.raises(bh.BetahatError, match=r"every one of the 10 bags\. Too steep"):
        bh.bagging("y ~ x", MIXED, model=fussy(0), bags=10)


def test_the_warnings_of_bags_become_one_finding():
    fit = bh.bagging("I(x > 0) ~ x", MIXED, model="logistic", bags=20)
    assert codes(fit).count("separation") == 1
    assert "In 20 of the 20 bags" in str(fit)


def test_ctrl_c_stops_it(monkeypatch):
    def interrupted(n, seed, bag):
        raise KeyboardInterrupt

    monkeypatch.setattr(bags, "draws", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bh.bagging("y ~ x", MIXED, model="lm")


def test_a_table_of_counts_is_drawn_by_cases():
    counts = PENGUINS.drop_nulls().group_by("species", "sex", "year", maintain_order=True).len()
    fit = bh.bagging("species ~ sex", counts, model="multinom", weights="len", bags=15)
    assert "333 cases" in " ".join(str(fit).split())
    assert fit.glance()["oob_error"] == pytest.approx(1 - 146 / 333, abs=0.08)
    assert fit.oob_predictions().height == counts.height
    assert bh.cross_validate(fit, folds=2).glance()["n"] == 333


def test_it_is_judged_tuned_and_compared():
    fit = bh.bagging("b ~ y + x", MIXED, model="knn", k=1, bags=4, positive="high")
    assert fit.glance()["event"] == "high"
    assert bh.roc(fit).glance()["event"] == "b = high"
    tuned = bh.cross_validate(fit, grid={"k": [1, 9], "bags": [3]}, folds=3).best
    assert len(tuned.members) == 3
    ranking = bh.compare(fit, bh.lda("b ~ y + x", MIXED), folds=3)
    assert set(ranking.names) == {"knn + bagging", "lda"}


def test_rows_keep_their_places_in_any_kind_of_table():
    fit = bh.bagging("y ~ gappy", MIXED, model="lm", bags=30)
    assert np.array_equal(
        np.isnan(floats(fit.oob_predictions()["estimate"])), np.isnan(fit.predict(MIXED))
    )
    lazy = bh.bagging("y ~ gappy", MIXED.lazy(), model="lm", bags=30)
    assert_close(lazy.predict(MIXED.lazy()), fit.predict(MIXED))
    frame = MIXED.to_pandas().set_index(np.arange(160)[::-1])
    found = bh.bagging("y ~ gappy", frame, model="lm", bags=30).oob_predictions()
    assert found.index.equals(frame.index)
    assert fit.predict(MIXED[:0]).size == 0


def test_two_rows_and_one_bag_still_print_and_plot():
    for seed in range(4):
        fit = bh.bagging("y ~ 1", {"y": [1.0, 2.0]}, model="lm", bags=1, seed=seed)
        assert "never_out_of_bag" in codes(fit)
        assert "nan" not in str(fit)
    assert fit.plot().axes


def test_trees_are_the_default():
    fit = bh.bagging("sex ~ .", PENGUINS, bags=20, max_depth=4)
    forest = bh.forest("sex ~ .", PENGUINS, trees=20, mtry="all", max_depth=4)
    assert str(fit).startswith("Bagged trees")
    assert fit.predict_proba().equals(forest.predict_proba())
    assert fit.call == 'bh.bagging("sex ~ .", data, bags=20, max_depth=4)'
    tuned = bh.cross_validate(fit, grid={"min_leaf": [1, 5]}, folds=3)
    assert tuned.model == "bagging"
    assert tuned.glance()["accuracy"] > 0.85


def test_a_fitted_tree_is_bagged_with_its_gaps_and_its_pruning():
    fit = bh.bagging(bh.tree("species ~ .", PENGUINS), bags=4)
    assert (fit.glance()["n"], fit.copies) == (344, False)
    assert None not in fit.predict(PENGUINS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bags": 0}, "bags must be a whole number"),
        ({"bags": 10**6}, "at most 100,000"),
        ({"seed": -1}, "seed must be"),
        ({"model": "lmm"}, "Did you mean 'lm'"),
        ({"model": bh.describe}, "takes a formula and data"),
        ({"model": 3}, "model must be one of"),
        ({"model": lambda formula, data: 3}, "needs a fitted model"),
        ({"model": "knn", "kk": 3}, "no option 'kk'"),
        ({"model": "knn", "k": 0}, "k must be a whole number"),
        ({"model": "knn", "weights": "w"}, "no option 'weights'"),
        ({"model": "lm", "task": "classification"}, "lm gives a regression"),
        ({"model": "lm", "positive": 1}, "'y' is a number"),
        ({"mtry": 2}, "no option 'mtry'"),
        ({"data": None}, "needs the data too"),
        ({"model": "lm", "data": MIXED[:0]}, "no rows"),
        ({"formula": 3}, "needs a fitted model"),
        ({"formula": bh.lm("y ~ x", MIXED)}, "cannot take 'data' too"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.bagging(**{"formula": "y ~ x", "data": MIXED} | options)
