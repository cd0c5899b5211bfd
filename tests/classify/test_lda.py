"""lda, and what it has in common with qda and naive_bayes."""

import json

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.cli import run
from betahat.data.opening import open_source
from betahat.data.subset import Subset
from tests.classify.discriminant_examples import (
    SIZE,
    assert_like_mass,
    chances,
    classroom,
    fit_call,
    normal_classes,
)
from tests.support import assert_close, case_name, codes, reference, table

PENGUINS = table("penguins")
every_method = pytest.mark.parametrize("method", [bh.lda, bh.qda, bh.naive_bayes])


@pytest.mark.parametrize("case", reference("discriminants_lda"), ids=case_name)
def test_it_agrees_with_mass(case):
    fit = fit_call(bh.lda, case["call"])
    assert_like_mass(fit, case)
    signs = np.sign((fit.scaling * case["scaling"]).sum(axis=0))
    assert_close(fit.scaling * signs, case["scaling"])
    assert_close(fit.scores().to_numpy()[case["rows"]] * signs, case["scores"])
    assert_close(fit.singular_values, case["svd"])
    assert_close(fit.proportion_of_trace, np.square(case["svd"]) / np.square(case["svd"]).sum())


def test_the_classroom_penguins():
    fit, test, counts = classroom(bh.lda)
    assert counts == [[37, 1, 0], [0, 17, 0], [0, 0, 31]]
    assert_close(fit.scores(test)["LD1"][:3].abs(), [2.44411, 4.46573, 5.62245], 2e-6)


@every_method
def test_the_odds_of_two_normal_classes(method):
    data = {"y": list("aaabbb"), "x": [-5, -3, -1, 1, 3, 5]}
    found = method("y ~ x", data).predict_proba({"x": [-0.3, 1, 0]})
    assert_close(found["a"] / found["b"], [1.568312, 0.2231302, 1])


@every_method
def test_units_and_origins_do_not_matter(method):
    data = normal_classes(300, 2).with_columns((pl.col("w") * 2).round())
    moved = data.with_columns(pl.col("u") * 1e-60, pl.col("v") * -1e60, pl.col("w") + 1e12)
    assert_close(*(method("y ~ .", x).predict_proba().to_numpy() for x in (data, moved)))


@every_method
def test_blocks_merge_whatever_the_order_of_the_rows(method):
    data = normal_classes(60_000, 2)
    expected = method("y ~ .", data).predict_proba(data[:20]).to_numpy()
    for other in (data.sort("y"), dd.from_pandas(data.sort("y").to_pandas(), npartitions=4)):
        assert_close(method("y ~ .", other).predict_proba(data[:20]).to_numpy(), expected, 1e-10)


@pytest.mark.parametrize("method", [bh.lda, bh.qda])
def test_nearly_collinear_columns_keep_their_digits(method):
    data = normal_classes(300, 2)
    tilted = data.with_columns(w=pl.col("u") + pl.col("v") + 1e-7 * pl.col("w"))
    assert_close(*(method("y ~ .", x).predict_proba().to_numpy() for x in (data, tilted)))


def test_a_rounded_total_is_named():
    data = normal_classes(90).with_columns(total=(pl.col("u") + pl.col("v")).round(5))
    (finding,) = bh.lda("y ~ .", data).findings
    assert (finding.code, "'total'" in finding.message) == ("nearly_collinear", True)


@pytest.mark.parametrize("leak", [0, 1])
def test_a_relation_that_gives_the_class_away_is_pointed_out(leak):
    data = normal_classes(90).with_columns(copy=pl.col("u") + leak * pl.col("y"))
    assert ("separates classes" in bh.lda("y ~ .", data).findings[0].message) == leak


def test_a_distant_class_does_not_blur_the_near_ones():
    data = normal_classes(300)
    fits = [
        bh.lda("y ~ .", data.with_columns(pl.col("u") + (pl.col("y") == 2) * far))
        for far in (100, 1e7)
    ]
    assert_close(*(fit.predict_proba(data[:2]).to_numpy() for fit in fits))


@pytest.mark.parametrize("method", [bh.lda, bh.qda])
def test_leave_one_out_is_refitting(method):
    data = normal_classes(24, 2)
    fit = method("y ~ .", data, priors=[0.2, 0.3, 0.5])
    refits = [fit.procedure.run(open_source(data.filter(np.arange(24) != i))) for i in range(24)]
    expected = [refit.predict_proba(data[i]).row(0) for i, refit in enumerate(refits)]
    assert_close(chances(fit.leave_one_out()), expected, 1e-9)


def test_leave_one_out_of_rows_that_stand_alone():
    data = normal_classes(30).with_columns(
        y=pl.Series([7, *[0, 1] * 14, 0]), lone=np.arange(30) == 4
    )
    with pytest.warns(bh.BetahatWarning, match="1 of the rows, the first being row 5"):
        held_out = bh.lda("y ~ .", data).leave_one_out()
    assert held_out["probability_7"][0] == 0
    assert held_out["predicted"].is_null().arg_true().to_list() == [4]


@every_method
def test_the_forms_of_priors(method):
    named = {"Gentoo": 0.5, "Adelie": 0.2, "Chinstrap": 0.3}
    for priors in (named, [0.2, 0.3, 0.5], np.array([0.2, 0.3, 0.5])):
        assert_close(method(SIZE, PENGUINS, priors=priors).priors, [0.2, 0.3, 0.5])
    assert_close(method(SIZE, PENGUINS, priors="equal").priors, [1 / 3] * 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": "flat"}, "must be 'equal', a dict"),
        ({"priors": 0.5}, "must be 'equal', a dict"),
        ({"priors": [0.5, 0.5]}, "has 2 values"),
        ({"priors": [0.5, 0.4, 0.3]}, "add up to 1.2"),
        ({"priors": [0.5, np.nan, 0.5]}, "'Chinstrap' is nan"),
        ({"priors": {"Adelie": 0.5, "Gentoo": 0.5}}, "no value for 'Chinstrap'"),
        ({"priors": {"Adelei": 1}}, "Did you mean 'Adelie'"),
        ({"positive": "Adelie"}, "needs a response of two classes"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.lda(SIZE, PENGUINS, **options)


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("y ~ 1", {"y": [1, 2, 1]}, "no predictor"),
        ("y ~ x", {"y": [1], "x": [1]}, "is constant"),
        ("y ~ x", {"y": [1, 2], "x": [1, 2]}, "only one row"),
        ("y ~ x", {"y": [1, 1, 2, 2], "x": [0.1] * 4}, "Every predictor is constant"),
        ("y ~ x", {"y": [1, 1, 2, 2], "x": [0.3, 0.1 + 0.2, 5, 5]}, "'x' is constant within"),
    ],
)
def test_degenerate_data(formula, data, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.lda(formula, data)


def test_redundant_columns_are_named_and_change_nothing():
    data = normal_classes(90)
    fit = bh.lda("y ~ .", data.with_columns(same=0.1, total=pl.col("u") + pl.col("v")))
    assert codes(fit) == ["constant_column", "collinear"]
    assert "'same'" in fit.findings[0].message
    assert "'total'" in fit.findings[1].message
    assert_close(fit.predict_proba().to_numpy(), bh.lda("y ~ .", data).predict_proba().to_numpy())


@every_method
@pytest.mark.parametrize("rows", [[*range(30), *range(152, 180)], [0, 1, 2, 152, 300], [0, 152]])
@pytest.mark.parametrize("formula", ["species ~ .", "species ~ year", "species ~ island"])
def test_a_fold_goes_on(method, rows, formula):
    procedure = bh.lda(formula, PENGUINS, priors=[0.2, 0.3, 0.5]).procedure
    source = open_source(PENGUINS)
    fit = method(formula, Subset(source, np.array(rows)), **procedure.options)
    found = fit.predictions(Subset(source, np.array([4, 200, 320]))).chances
    assert_close(found.sum(axis=0), [1, 1, 1])


def test_the_event_is_named():
    fit = bh.lda("sex ~ body_mass_g", PENGUINS, positive="female")
    assert (fit.event, fit.glance()["event"]) == (0, "female")
    assert "sex = female" in str(fit)


def test_the_command(tmp_path, capsys):
    held, augmented, report = (str(tmp_path / x) for x in ("held.csv", "all.csv", "r.html"))
    command = ["lda", SIZE, "example:penguins", "--priors", "Adelie=.2,Gentoo=.5,Chinstrap=.3"]
    files = ["--leave-one-out", held, "--augment", augmented, "--report", report]
    assert run([*command, *files, "--check", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["glance"]["covariance_df"] == 20
    expected = bh.lda(SIZE, PENGUINS, priors=[0.2, 0.3, 0.5]).leave_one_out()
    assert_close(chances(bh.read(held)), chances(expected))
    assert "probability_Gentoo" in bh.read(augmented).columns
    assert run([*command, "--leave-one-out", held, "--augment", held]) == 2
    assert run([*command[:-1], "a,b"]) == 2
