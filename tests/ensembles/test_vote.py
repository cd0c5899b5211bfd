import numpy as np
import polars as pl
import pytest

import betahat as bh
from tests.support import assert_close, codes, reference, table

MIXED, PENGUINS = table("mixed"), table("penguins")


def logistic(formula, data=MIXED, **options):
    return bh.glm(formula, data, family="binomial", **options)


def reloaded(fit, tmp_path):
    fit.save(tmp_path / "fit.bh")
    return bh.load(tmp_path / "fit.bh")


def held_out(fit):
    return bh.cross_validate(fit, folds=4).augment()["estimate"].to_numpy()


@pytest.mark.parametrize("case", reference("ensembles_vote"), ids=lambda case: case["data"])
def test_it_agrees_with_a_vote_among_rs_fits(case):
    data, rows, members = table(case["data"]), np.array(case["rows"]) - 1, []
    for options in map(dict, case["members"]):
        members.append(getattr(bh, options.pop("model"))(data=data, **options))
    fit = bh.vote(*members, weights=case["weights"])
    assert fit.glance()["n"] == rows.size
    mean = fit.predict_proba().to_numpy() if fit.classes else fit.predict()[:, None]
    assert_close(mean[rows].ravel(), case["mean"], atol=1e-12)
    assert np.isnan(np.delete(mean, rows, axis=0)).all()
    if fit.classes:
        assert case["ties"]
        expected = [fit.classes[k - 1] for k in case["majority"]]
        assert (
            fit.predict()[rows].tolist() == fit.augment()["predicted"][rows].to_list() == expected
        )
        assert set(np.delete(fit.predict(), rows)) == {None}
        average = bh.vote(*members, weights=case["weights"], method="average")
        assert average.predict()[rows].tolist() == [fit.classes[k] for k in mean[rows].argmax(1)]


def test_the_error_of_a_majority():
    assert bh.majority_error(25, 0.35) == pytest.approx(0.0604449, abs=5e-8)
    for case in reference("ensembles_majority"):
        assert_close([bh.majority_error(case["voters"], case["error"])], [case["wrong"]], 1e-9)
    assert (bh.majority_error(3, 0), bh.majority_error(4, 1)) == (0, 1)
    assert bh.majority_error(10**12, 0.49) == 0
    for voters, error in [(0, 0.1), (2.5, 0.1), (3, 35), (3, np.nan), (3, "0.1")]:
        with pytest.raises(bh.BetahatError, match="must be"):
            bh.majority_error(voters, error)


@pytest.mark.parametrize("response", ["b", "event", "flag", "I(event + 1)"])
def test_every_kind_of_classifier_votes_in_any_coding(response, tmp_path):
    formula = f"{response} ~ y + z"
    first = bh.lda(formula, MIXED)
    members = [
        logistic(formula, positive=first.classes[0]),
        bh.step(logistic(f"factor({response}) ~ y + z + k")),
        bh.multinom(formula, MIXED, reference=first.classes[1]),
        *(model(formula, MIXED) for model in (bh.qda, bh.naive_bayes, bh.knn, bh.svm)),
        bh.bagging(first, bags=3),
        bh.vote(first, first),
    ]
    fit = bh.vote(*members)
    assert fit.glance()["event"] == first.class_names[0]
    chances = np.mean([x.predict_proba(MIXED)[first.class_names] for x in members], axis=0)
    assert_close(fit.predict_proba().to_numpy(), chances)
    assert reloaded(fit, tmp_path).predict(MIXED).tolist() == fit.predict().tolist()
    assert bh.confusion(fit).glance()["accuracy"] == fit.glance()["training_accuracy"]
    assert bh.cross_validate(fit, folds=2).glance()["n"] == 160


def test_classes_are_matched_by_name():
    formula = "species ~ bill_length_mm"
    order = pl.Enum(["Gentoo", "Adelie", "Chinstrap"])
    plain, turned = bh.lda(formula, PENGUINS), bh.lda(formula, PENGUINS.cast({"species": order}))
    assert_close(
        bh.vote(plain, turned).predict_proba().to_numpy(), plain.predict_proba().to_numpy()
    )
    two = bh.lda(formula, PENGUINS.filter(pl.col("species") != "Adelie"))
    fit = bh.vote(two, plain)
    assert codes(fit) == ["unseen_classes"]
    assert_close(fit.predict_proba(PENGUINS)["Adelie"], plain.predict_proba()["Adelie"] / 2)


def test_a_full_tie_goes_to_the_earlier_class_in_any_order_of_members():
    data = pl.DataFrame({"x": [0.0, 1, 2, 3], "y": list("aabb")})
    up, down = (bh.knn("y ~ x", d, k=1) for d in (data, data.with_columns(x=3 - pl.col("x"))))
    assert set(bh.vote(up, down).predict(data)) == set(bh.vote(down, up).predict(data)) == {"a"}


def test_cross_validation_refits_every_member():
    members = bh.step(bh.lm("y ~ x + z + k", MIXED)), bh.knn("y ~ x + a", MIXED)
    fit = bh.vote(*members, weights={"knn": 1, "lm + step": 3})
    assert_close(held_out(fit), 0.75 * held_out(members[0]) + 0.25 * held_out(members[1]))
    grid = {"k": [2, 20], "weights": [[0, 1]]}
    assert bh.cross_validate(fit, grid=grid, folds=4).best.members[1].k in (2, 20)
    assert set(bh.compare(fit, *members, folds=4).names) == {"vote", "lm + step", "knn"}
    assert bh.bagging(fit, bags=3).glance()["model"] == "vote"


def test_a_bagged_vote_can_settle_ties_by_probabilities_that_are_learnt_late(tmp_path):
    fit = bh.bagging(bh.vote(bh.svm("b ~ y", MIXED), bh.lda("b ~ x", MIXED)), bags=2)
    assert set(reloaded(fit, tmp_path).predict(MIXED)) == {"high", "low"}


def test_each_member_keeps_its_own_columns_and_weights():
    members = (
        bh.lm("y ~ .", MIXED["y", "x", "a"]),
        bh.lm("y ~ . - k", MIXED["y", "z", "k"].to_pandas()),
        bh.lm("y ~ .", MIXED["y", "cost"], weights=MIXED["w"].to_numpy()),
    )
    fit = bh.vote(*members)
    assert_close(held_out(fit), np.mean([held_out(x) for x in members], axis=0))
    assert set(fit.importance()["term"]) == {"x", "a", "z", "cost"}


def test_trees_may_lack_what_no_other_member_needs():
    tree = bh.tree("species ~ sex + body_mass_g", PENGUINS)
    for other, n in [("poly(year, 2)", 344), ("body_mass_g", 342), ("sex + body_mass_g", 333)]:
        fit = bh.vote(tree, bh.lda(f"species ~ {other}", PENGUINS))
        assert sum(x is not None for x in fit.predict()) == fit.glance()["n"] == n
        assert bh.cross_validate(fit, folds=2).glance()["n"] == n
        assert {"sex", "body_mass_g"} <= set(fit.importance()["term"])
    assert bh.vote(tree, tree).glance()["n"] == 344


def test_learnt_weights_are_not_fooled_by_a_member_that_knows_its_rows_by_heart():
    members = bh.knn("I(y > 3) ~ k + exposure", MIXED, k=1), logistic("I(y > 3) ~ x + z")
    fit = bh.vote(*members, weights="oob")
    heart, honest = fit.tidy().iter_rows(named=True)
    assert heart["accuracy"] > honest["accuracy"]
    assert heart["weight"] < honest["weight"] / 2
    assert "one_member_decides" in codes(fit)
    numbers = bh.vote(bh.lm("y ~ x", MIXED), bh.lm("y ~ z", MIXED), weights="oob").tidy()
    assert np.ptp((numbers["weight"] * numbers["oob_error"]).to_numpy()) < 1e-12


def test_loaded_members_are_measured_on_given_rows(tmp_path):
    train, test = bh.split(MIXED)
    fits = logistic("b ~ y", train), bh.lda("b ~ x + z", train)
    members = [reloaded(fit, tmp_path) for fit in fits]
    bare = bh.vote(*members)
    assert bare.names == ("glm", "lda")
    assert "give vote some rows as data" in str(reloaded(bare, tmp_path))
    assert bare.plot().axes
    fit = bh.vote(*members, data=test)
    assert fit.glance()["accuracy"] == bh.confusion(bare, test).glance()["accuracy"]
    same = (members[0].predict(test) > 0.5) == (members[1].predict(test) == "low")
    assert fit.agreement().rows() == [("glm", "lda", same.mean())]
    assert "accuracy" not in bh.vote(*members, data=test.drop("b")).glance()
    with pytest.raises(bh.BetahatError, match="glm does not have the rows"):
        bh.cross_validate(fit)


@pytest.mark.parametrize(
    ("other", "cause"),
    [(MIXED[:100], "160 rows, and lm 2 to one of 100"), (MIXED.reverse(), "'y' has other values")],
)
def test_members_of_different_tables_predict_but_cannot_be_refitted(other, cause):
    members = bh.lm("y ~ x", MIXED), bh.lm("y ~ x", other)
    fit = bh.vote(*members)
    assert_close(fit.predict(MIXED), np.mean([x.predict(MIXED) for x in members], axis=0))
    with pytest.raises(bh.BetahatError, match=cause):
        bh.cross_validate(fit)


def test_rows_that_any_member_was_fitted_to_are_not_called_held_out():
    fit = bh.vote(bh.lda("b ~ y", MIXED[:50]), bh.lda("b ~ y", MIXED[50:110]))
    assert bh.confusion(fit, MIXED[50:110]).glance()["measured_on"] == "training rows"
    assert bh.confusion(fit, MIXED[110:]).glance()["measured_on"] == "held-out rows"


def test_members_with_no_predictors_or_with_counts():
    flat = bh.vote(bh.lm("y ~ 1", MIXED), bh.lm("y ~ 1", MIXED))
    assert flat.plot().axes
    assert "nan" not in str(flat)
    shares = bh.vote(*(logistic(f"cbind(successes, trials) ~ {x}") for x in "xz"))
    assert shares.glance()["training_rmse"] < bh.cross_validate(shares).glance()["rmse"] * 1.1
    counts = bh.vote(*(bh.multinom(f"cbind(count, burst, trials) ~ {x}", MIXED) for x in "xz"))
    assert "training_accuracy" not in counts.glance()


LINE, CLASSES = bh.lm("event ~ x", MIXED), logistic("event ~ x")


@pytest.mark.parametrize(
    ("fits", "options", "message"),
    [
        ([], {}, "two or more"),
        ([{}], {}, "two or more"),
        ([[LINE, LINE]], {}, r"vote\(\*models\)"),
        ([LINE, "a.bh"], {}, "number 2 is of type str"),
        ([LINE, bh.anova(LINE)], {}, "number 2 is bh.anova"),
        ([LINE, bh.lm("y ~ x", MIXED)], {}, "lm 1 models event but lm 2 models y"),
        ([LINE, CLASSES], {}, "glm predicts the classes of event but lm predicts numbers"),
        (
            [CLASSES, logistic("event ~ x", MIXED.with_columns(pl.col("event") + 1))],
            {},
            "glm 1 has the classes '0', '1' but glm 2 has '1', '2'",
        ),
        ([bh.lm("scale(y) ~ x", d) for d in (MIXED, MIXED[:50])], {}, "different scales"),
        ([LINE, LINE], {"method": "majority"}, "A majority needs classes"),
        ([LINE, LINE], {"method": "mean"}, "method must be one of"),
        ([LINE, LINE], {"weights": [1]}, "has 1 values"),
        ([LINE, LINE], {"weights": [1, -1]}, "that of lm 2 is -1"),
        ([LINE, LINE], {"weights": [1, np.inf]}, "that of lm 2 is inf"),
        ([LINE, LINE], {"weights": [0, 0]}, "Every weight is 0"),
        ([LINE, LINE], {"weights": "w"}, "must be 'oob'"),
        ([LINE, LINE], {"weights": {"lm": 1}}, "the members are 'lm 1', 'lm 2'"),
        ([LINE, LINE], {"positive": 1}, "is a number"),
        ([LINE, LINE], {"data": {"x": [np.nan]}}, "nothing to measure"),
        ([LINE, LINE], {"data": {"z": [1]}}, "no column 'x'"),
    ],
)
def test_bad_input(fits, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.vote(*fits, **options)
