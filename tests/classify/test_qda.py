"""qda, and the check of equal covariances."""

import polars as pl
import pytest

import betahat as bh
from tests.classify.discriminant_examples import (
    MEASURES,
    SIZE,
    assert_like_mass,
    classroom,
    fit_call,
    normal_classes,
)
from tests.support import assert_close, assert_columns, case_name, codes, reference, table

PENGUINS = table("penguins")


@pytest.mark.parametrize("case", reference("discriminants_qda"), ids=case_name)
def test_it_agrees_with_mass(case):
    fit = fit_call(bh.qda, case["call"])
    assert_like_mass(fit, case)
    if "check" in case:
        assert_columns(fit.check().glance(), case["check"])


def test_the_classroom_penguins():
    assert classroom(bh.qda)[2] == [[36, 2, 0], [0, 17, 0], [0, 0, 31]]


def test_metres_and_kilograms():
    fits = [bh.qda(SIZE, x) for x in (PENGUINS, PENGUINS.with_columns(pl.col(MEASURES) / 1000))]
    assert_close(*(fit.predict_proba().to_numpy() for fit in fits), 1e-9)
    assert_close(*(fit.check().statistic for fit in fits), 1e-9)


def test_a_singular_class_is_named_with_its_column():
    with pytest.raises(bh.BetahatError, match=r"'Chinstrap'.*no variation.*'island'"):
        bh.qda(f"{SIZE} + island", PENGUINS)
    data = normal_classes(60)
    tied = data.with_columns(w=pl.when(y=1).then(pl.col("u") / 3 - pl.col("v")).otherwise("w"))
    with pytest.raises(bh.BetahatError, match="class '1', earlier columns exactly determine 'w'"):
        bh.qda("y ~ .", tied)
    with pytest.raises(bh.BetahatError, match=r"'2' has too few rows.*has 3 and needs 4"):
        bh.qda("y ~ .", data[:11])


def test_classes_with_no_row_to_spare():
    fit = bh.qda("y ~ .", normal_classes(14))
    assert codes(fit) == ["small_class"]
    with pytest.warns(bh.BetahatWarning, match="4 of the rows"):
        assert fit.leave_one_out()["predicted"].null_count() == 4


@pytest.mark.parametrize(
    ("n", "spread", "verdict"),
    [(30, 1, "unclear"), (3_000, 1, "ok"), (60_000, 1.05, "minor"), (300, 2, "problem")],
)
def test_the_verdict_weighs_size_and_evidence(n, spread, verdict):
    check = bh.lda("y ~ .", normal_classes(n, spread)).check()
    assert check.verdict == verdict
    assert codes(check) == ["unequal_covariances"] * (verdict == "problem")


def test_equal_covariances_are_rejected_one_time_in_twenty():
    checks = [bh.lda("y ~ .", normal_classes(60, seed=seed)).check() for seed in range(200)]
    assert 3 <= sum(check.p_value < 0.05 for check in checks) <= 19


def test_the_check_leaves_out_factors():
    checks = [bh.lda(x, PENGUINS).check() for x in (SIZE, f"{SIZE} + island")]
    assert_close(checks[0].statistic, checks[1].statistic)
    with pytest.raises(bh.BetahatError, match="only factors"):
        bh.lda("species ~ island", PENGUINS).check()


def test_the_report_has_the_check_even_of_a_singular_class(tmp_path):
    bh.qda(SIZE, PENGUINS).report(tmp_path / "qda.html")
    assert "Effect size" in (tmp_path / "qda.html").read_text(encoding="utf-8")
    fit = bh.lda("y ~ .", normal_classes(11))
    assert codes(fit.check()) == ["singular_class"]
    fit.report(tmp_path / "lda.html")
    assert "too few rows" in (tmp_path / "lda.html").read_text(encoding="utf-8")
