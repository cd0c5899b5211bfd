import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from betahat.experiments.classical import standardised
from betahat.experiments.classical.pictures import box_of
from tests.experiments.classical_support import MIXED, assert_command, assert_glance, called, said
from tests.support import assert_close, case_name, codes, reference, shared, table

X, Y = [5.1, 4.9, 6.2, 5.8, 6.0, 5.5], [4.1, 4.5, 5.0, 5.9, 4.2, 4.4]
LONG = {"y": X + Y, "time": ["a"] * 6 + ["b"] * 6, "who": [*"uvwxyz"] * 2}


@pytest.mark.parametrize("case", reference("classical_t"), ids=case_name)
def test_against_r(case):
    test = called(bh.t_test, case["call"])
    assert_glance(test, case["glance"])
    if case["d_limits"]:
        assert_close(test.tidy().select("conf_low", "conf_high").row(1), case["d_limits"])


def test_polyps_with_the_direction_spelt_out():
    test = bh.t_test("number ~ treat", shared("polyps.csv"))
    assert_close(
        [*test.means, test.statistic, test.df], [9.888889, 35.636364, -3.61143, 16.9014], 1e-5
    )
    assert test.p_value == pytest.approx(0.0021719, abs=5e-8)
    assert "is 25.75 lower for drug than for placebo" in said(test)


def test_the_classroom_interval_and_a_known_sigma():
    assert_close(bh.mean_ci(mean=4.32, sd=0.845, n=62).conf_int, [4.1054, 4.5346], 0, 5e-5)
    assert_close(bh.mean_ci(mean=10, sigma=2, n=16).conf_int, [9.020018, 10.979982])


@pytest.mark.parametrize(
    "form",
    [
        lambda: bh.t_test(np.array(X), pl.Series(Y)),
        lambda: bh.t_test(x=pd.Series([*X, None], dtype="Float64"), y=(*Y, float("nan"))),
        lambda: bh.t_test(pd.DataFrame(LONG), "y ~ time", alternative="two.sided"),
        lambda: bh.t_test("y ~ time", data=pl.LazyFrame(LONG), var_equal=False, conf_level=0.95),
        lambda: bh.t_test(mean=np.mean([X, Y], 1), sd=np.std([X, Y], 1, ddof=1), n=6.0),
        lambda: bh.t_test(
            mean={"a": np.mean(X), "b": np.mean(Y)},
            sd={"b": np.std(Y, ddof=1), "a": np.std(X, ddof=1)},
            n=[6, 6],
        ),
    ],
)
def test_the_forms_of_two_samples(form):
    assert_close([form().statistic, form().df], [bh.t_test(X, Y).statistic, bh.t_test(X, Y).df])


@pytest.mark.parametrize(
    ("form", "findings"),
    [
        (lambda: bh.t_test(X, Y, paired=True), []),
        (lambda: bh.t_test([*X, 1, None], [*Y, None, 2], paired=True), ["rows_dropped"]),
        (lambda: bh.t_test("a ~ b", {"a": X, "b": Y}, paired=True), []),
        (lambda: bh.t_test("cbind(a, b) ~ 1", {"a": X, "b": Y}, paired=True), []),
        (lambda: bh.t_test("a - b", {"a": X, "b": Y}), []),
        (lambda: bh.t_test("y ~ time", LONG, paired=True), ["paired_by_order"]),
        (
            lambda: bh.t_test(pd.Series(X), pd.Series(Y, range(6, 12)), paired=True),
            ["paired_by_order"],
        ),
        (lambda: bh.t_test("y ~ time", pl.DataFrame(LONG).sort("y"), id="who"), []),
    ],
)
def test_the_forms_of_pairs(form, findings):
    assert form().statistic == pytest.approx(bh.t_test(np.subtract(X, Y)).statistic)
    assert (form().n, codes(form())) == (6, findings)


def test_half_pairs_are_counted_among_many_ids():
    rng, ids = np.random.default_rng(0), np.arange(20_000) * 7
    wide = rng.normal(size=(2, ids.size))
    wide[0, :3] = np.nan
    long = pl.DataFrame(
        {"y": wide.ravel(), "t": np.repeat([0, 1], ids.size), "id": np.tile(ids, 2)}
    )
    test = bh.t_test("y ~ t", long[:-2].sample(fraction=1, shuffle=True, seed=0), id="id")
    assert test.statistic == pytest.approx(bh.t_test(*wide[:, :-2], paired=True).statistic)
    assert (test.n, test.n_dropped, codes(test)) == (19_995, 8, ["rows_dropped", "unpaired_rows"])


def test_the_forms_of_one_mean():
    mixed, expected = table("mixed"), bh.t_test("gappy ~ 1", table("mixed")).conf_int
    for found in (
        bh.mean_ci("gappy", mixed),
        bh.mean_ci(MIXED, "gappy"),
        bh.mean_ci(mixed, column="gappy"),
        bh.mean_ci(mixed["gappy"]),
    ):
        assert_close(found.conf_int, expected)
    assert bh.t_test(X, 5).p_value == bh.t_test(X, popmean=5).p_value != bh.t_test(X).p_value
    assert bh.mean_ci("Annual Income (k$)", mixed).n == 160


def test_a_mean_for_each_group():
    found = bh.mean_ci("y ~ g", {"y": [*X, 3], "g": [1] * 6 + [2]})
    assert found.tidy()["conf_low"].to_list() == [pytest.approx(bh.mean_ci(X).conf_int[0]), None]
    assert codes(found) == ["no_spread"]


def test_many_blocks_and_a_large_offset():
    rng = np.random.default_rng(0)
    y, g = rng.integers(100, size=300_000), rng.integers(2, size=300_000)
    expected = (y[g == 0].mean() - y[g == 1].mean(), y[g == 0].std(ddof=1))
    for test in (bh.t_test("y ~ g", {"y": y + 1e8, "g": g}), bh.t_test(y[g == 0], y[g == 1])):
        assert_close([test.estimate, test.sds[0]], expected)


@pytest.mark.parametrize(("sizes", "sds", "gap"), [((8, 40), (3, 1), 1), ((200, 6), (1, 1), 2)])
def test_the_interval_of_d_covers_with_unequal_groups(sizes, sds, gap):
    rng, free = np.random.default_rng(0), np.subtract(sizes, 1)
    truth, hits = gap / np.sqrt(free @ np.square(sds) / free.sum()), 0
    for _ in range(1000):
        means = rng.normal([gap, 0], sds / np.sqrt(sizes))
        test = bh.t_test(mean=means, sd=sds * np.sqrt(rng.chisquare(free) / free), n=sizes)
        _, low, high = test._estimates[1]
        hits += low < truth < high
        assert (low * high > 0) == (test.p_value < 0.05)
    assert 930 < hits < 972


@pytest.mark.parametrize(("t", "df"), [(200, 1), (200, 30), (-200, 1e4), (3, 1e6)])
def test_the_closed_form_takes_over_smoothly(t, df):
    beyond = standardised.exact_limits(t * (1 + 1e-9), df * (1 + 1e-9), 0.025)
    assert_close(beyond, standardised.exact_limits(t, df, 0.025), 0, 5e-4 * abs(t))


def test_shapes_are_noticed_without_many_false_alarms():
    rng = np.random.default_rng(0)
    assert codes(bh.t_test([*X, 60], Y)) == ["outlier"]
    assert codes(bh.mean_ci(np.exp(np.linspace(0, 7, 60)))) == ["skewed"]
    assert codes(bh.mean_ci(rng.exponential(size=2000))) == []
    assert sum(bool(bh.mean_ci(rng.normal(size=n)).findings) for n in [6, 15, 40] * 100) < 8
    assert codes(bh.t_test(mean=[3, 4], sd=[1, 5], n=[50, 8], pooled=True)) == ["unequal_variances"]


def test_boxes():
    assert box_of(np.array([1.0, 2, 3, 4, 50])).tolist() == [1, 2, 3, 4, 4, 50]
    values = np.random.default_rng(0).standard_cauchy(50_000)
    box = box_of(values)
    assert box.size < 70
    assert (box.min(), box.max()) == (values.min(), values.max())
    low, high = bh.t_test(values, X).plot().axes[0].get_ylim()
    assert -50 < low < box[0] < box[4] < high < 50


def test_later_edits_change_nothing_and_values_are_not_saved(tmp_path):
    values = np.linspace(0, 1, 5000)
    test = bh.t_test(values, mu=0.4)
    values[:] = 7
    test.save(tmp_path / "t.bh")
    assert bh.load(tmp_path / "t.bh").boxes[0].tolist() == pytest.approx([0, 0.25, 0.5, 0.75, 1])
    assert (test.call, (tmp_path / "t.bh").stat().st_size < 2000) == ("bh.t_test(x, mu=0.4)", True)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("y ~ a", MIXED), {}, r"there are 3.* anova"),
        (("y ~ g", {"y": X, "g": True}), {}, "put 1 on the right"),
        (("b ~ y", {"b": [*"uvuvuv"], "y": X}), {}, "measurement ~ group"),
        (("y ~ a + b", MIXED), {}, "one other column"),
        (("y ~ b",), {}, "needs a table"),
        (("y ~ g", {"y": [], "g": []}), {}, "no rows"),
        (("y ~ 1", MIXED), {"paired": True}, "pairs need two"),
        (("y ~ b", MIXED), {"paired": True}, "option id"),
        (("y ~ b", MIXED), {"id": "g"}, "more than one row"),
        (("y ~ time", LONG | {"who": range(12)}), {"id": "who"}, "no pairs"),
        (("cbind(y, y2) ~ 1", MIXED), {}, "Pair"),
        (([], X), {}, "no values in x"),
        (([None, None], X), {}, "no values in x"),
        (([1], X), {}, "x has only one"),
        (([0.1] * 7, [0.3] * 3), {}, "constant"),
        ((X, np.add(X, 0.1)), {"paired": True}, "constant"),
        (([1, np.inf, 3],), {}, "Value 2 of x is inf"),
        ((X, [*"abcdef"]), {}, "text"),
        ((X, Y[1:]), {"paired": True}, "6 and 5"),
        ((LONG,), {}, "Give a formula"),
        ((X,), {"mean": 3}, "not both"),
        ((X,), {"level": 95}, "level"),
        ((X,), {"mu": "3"}, "mu"),
        ((X,), {"equal_var": True}, "two independent"),
        ((X,), {"alternative": "greatr"}, "Did you mean 'greater'"),
        ((X,), {"pared": True}, "Did you mean 'paired'"),
        ((), {"mean": 1, "sd": 1}, "lacking: n"),
        ((), {"mean": [1, 2], "sd": [1, 2, 3], "n": 5}, "sd has 3"),
        ((), {"mean": 1, "sd": -1, "n": 5}, "sd"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.t_test(*arguments, **options)


def test_what_has_no_interval():
    with pytest.raises(bh.BetahatError, match="after - before"):
        bh.mean_ci("Pair(y, x) ~ 1", MIXED)
    with pytest.raises(bh.BetahatError, match="no interval"):
        bh.mean_ci([0.1] * 7)


def test_commands(capsys):
    figures = bh.t_test(mean=[-1, 2], sd=[1, 3], n=9)
    assert_command("t-test --mean -1 2 --sd 1,3 --n 9", figures, capsys)
    pooled = bh.t_test("y ~ b", MIXED, equal_var=True, mu=-1, alternative="less")
    assert_command("t-test 'y ~ b' mixed --equal-var --mu -1 --alternative less", pooled, capsys)
    assert_command("mean-ci y mixed --level 0.9", bh.mean_ci("y", MIXED, level=0.9), capsys)


def test_no_slow_library_is_loaded():
    code = (
        "import sys, betahat as bh; x = [1, 2, 4.5];"
        "print(bh.t_test(x), bh.mann_whitney(x), bh.prop_test([1, 5], 9), bh.binom_test(1, 5),"
        "bh.power(0.1, 0.2, arms=3), bh.assign(1, salt='s'));"
        "sys.exit(any(x in sys.modules for x in ('numba', 'scipy.stats', 'scipy.optimize')))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_ids_cannot_be_combined_with_paired_false():
    data = {"y": [1, 2, 4, 3], "g": list("abab"), "id": [1, 1, 2, 2]}
    with pytest.raises(bh.BetahatError, match="paired is False"):
        bh.t_test("y ~ g", data, id="id", paired=False)
