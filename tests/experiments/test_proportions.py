import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import betahat as bh
from betahat.numeric.proportions import newcombe_limits, no_likelier
from tests.experiments.classical_support import MIXED, assert_command, assert_glance, called, said
from tests.support import assert_close, case_name, codes, reference, shared


@pytest.mark.parametrize("case", reference("classical_prop"), ids=case_name)
def test_prop_test_against_r(case):
    test = called(bh.prop_test, case["call"])
    assert_glance(test, case["glance"], 1e-20 * (case["glance"]["p_value"] == 1))
    assert_close(test.proportions, case["shares"])


@pytest.mark.parametrize("case", reference("classical_binom"), ids=case_name)
def test_binom_test_against_r(case):
    assert_glance(called(bh.binom_test, case["call"]), case["glance"])


def test_cookie_cats():
    path = shared("cookie_cats.csv.gz")
    test = bh.prop_test("retention_7 ~ version", path, correct=False)
    assert_close([*test.proportions, test.p_value], [0.19020134, 0.18200004, 0.0015542], 0, 5e-8)
    assert "retention_7 = TRUE is 0.008201 higher for gate_30 than for gate_40" in said(test)
    assert bh.prop_test("version", path, correct=False).p_value == pytest.approx(0.00860799)


def test_two_sided_binomial_chances():
    for n, p in itertools.product([1, 9, 40, 2500], [0.03, 0.25, 0.5, 0.9]):
        chances = stats.binom.pmf(np.arange(n + 1), n, p)
        for k in np.flatnonzero(chances > 1e-200)[:: 1 + n // 50].tolist():
            expected = chances[chances <= chances[k] * (1 + 1e-7)].sum()
            assert no_likelier(k, n, p) == pytest.approx(expected, rel=1e-9, abs=0)
    huge = bh.binom_test(5 * 10**11 + 10**6, 10**12)
    assert huge.p_value == pytest.approx(2 * stats.norm.sf(2 - 1e-6), rel=1e-7)


@pytest.mark.parametrize("options", [{}, {"correct": False}, {"interval": "newcombe"}])
def test_intervals_have_width_and_stay_in_range(options):
    groups = [(0, 1), (1, 1), (0, 20), (1, 20), (20, 20), (10, 10**6), (10**9 - 1, 10**9)]
    for one, other in itertools.product(groups, repeat=2):
        test = bh.prop_test(*zip(one, other, strict=True), **options)
        assert 0 <= test.p_value <= 1
        ranges = [(0, 1), (0, 1), (-1, 1), (0, math.inf), (0, math.inf)]
        for row, (least, most) in zip(test.tidy().to_dicts(), ranges, strict=True):
            assert least <= row["conf_low"] < row["conf_high"] <= most
            assert row["estimate"] is None or row["conf_low"] <= row["estimate"] <= row["conf_high"]


def test_where_r_has_no_answer():
    test = bh.prop_test([0, 0], [20, 20], correct=False)
    assert (test.p_value, test.glance()["risk_ratio"]) == (1, None)
    assert_close(test.conf_int, [-0.161125, 0.161125], 1e-5)
    assert codes(test) == ["small_expected_counts", "interval_replaced"]
    assert codes(bh.prop_test([2, 30], [50, 50])) == ["rough_interval"]
    assert bh.prop_test([10, 5], [20, 20], [0.5, 0.25]).statistic == 0


def test_newcombes_limits_come_from_those_of_each_share():
    (a, b), (c, d) = (bh.prop_test(*x, correct=False).conf_int for x in [(56, 70), (48, 80)])
    expected = [0.2 - math.hypot(0.8 - a, d - 0.6), 0.2 + math.hypot(b - 0.8, 0.6 - c)]
    assert_close(newcombe_limits(np.array([0.8, 0.6]), np.array([70, 80]), 1.959964), expected)


@pytest.mark.parametrize(("x", "n"), [((15, 25), (50, 60)), ((0, 6), (20, 25)), ((9, 2), (10, 30))])
def test_pearsons_statistic_is_critical_at_the_limits_of_the_ratios(x, n):
    links = {
        "risk_ratio": lambda ratio, p: ratio * p,
        "odds_ratio": lambda ratio, p: ratio * p / (1 - p + ratio * p),
    }
    for row in bh.prop_test(x, n).tidy().to_dicts()[3:]:
        for ratio in filter(None, (row["conf_low"], row["conf_high"])):

            def shares(p, ratio=ratio, link=links[row["term"]]):
                return np.array([link(ratio, p), p])

            best = optimize.minimize_scalar(
                lambda p: -stats.binom.logpmf(x, n, shares(p)).sum(),
                bounds=(0, min(1, 1 / ratio) if row["term"] == "risk_ratio" else 1),
                options={"xatol": 1e-12},
            )
            p = shares(best.x)
            assert ((x - n * p) ** 2 / (n * p * (1 - p))).sum() == pytest.approx(3.841459, 1e-5)


def test_the_forms_of_counts():
    rows = pd.DataFrame({"arm": np.repeat(["a", "b"], 10), "won": [*"yyynnnnnnn", *"yyyyyyynnn"]})
    wins = (rows.won == "y").groupby(rows.arm)
    tallies = {"arm": [*"aab"], "won": [1, 2, 7], "lost": [7, 0, 3]}
    for test in (
        bh.prop_test("won ~ arm", rows),
        bh.prop_test(formula="I(won == 'n') ~ arm", data=rows, positive=False),
        bh.prop_test("cbind(won, lost) ~ arm", tallies),
        bh.prop_test(wins.sum(), wins.size()[::-1]),
        bh.prop_test(np.array([3.0, 7.0]), 10),
        bh.prop_test([[3, 7], [7, 3]]),
        bh.prop_test(count=(3, 7), nobs=(10, 10)),
    ):
        assert (test.events, test.trials) == ((3, 7), (10, 10))
        assert (test.glance()["risk_ratio"], test.glance()["odds_ratio"]) == (3 / 7, 9 / 49)
    assert bh.binom_test([3, 7]).p_value == bh.binom_test(k=3, n=10, p=0.5).p_value


@pytest.mark.parametrize(("value", "events"), [(0, 0), (False, 0), (1.0, 20), (True, 20)])
def test_an_outcome_that_never_varies(value, events):
    assert bh.binom_test("y", {"y": [value] * 20}).events == (events,)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((21, 20), {}, "21 of 20"),
        ((0.3, 20), {}, "not their share"),
        ((0, 0), {}, "at least one trial"),
        (([1, None], [5, 5]), {}, "None of 5"),
        (([1, 2], [5, 5, 5]), {}, "n has 3"),
        (([], []), {}, "one figure"),
        (([1, 2],), {}, "then the trials"),
        ((pd.DataFrame({0: [1, 2], 1: [3, 4]}),), {}, "which of the columns"),
        (({"a": 1, "b": 2}, {"a": 5, "c": 5}), {}, "same labels"),
        (([1, 2, 3], 9), {"alternative": "less"}, "no direction"),
        ((1, 5, 1.0), {}, "option p"),
        ((1, 5), {"correct": "no"}, "True or False"),
        (("a ~ b", MIXED), {}, "two values"),
        (("y", {"y": ["no"] * 3}), {}, "two values"),
        (("b ~ a", MIXED), {"positive": "hihg"}, "Did you mean 'high'"),
        (("y ~ g", {"y": [0, 1], "g": "a"}), {}, "only the level"),
        (("cbind(y, k) ~ a", MIXED), {}, "whole numbers"),
        (("cbind(s, f) ~ g", {"s": [0, 1], "f": [0, 1], "g": [1, 2]}), {}, "0 trials"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.prop_test(*arguments, **options)


def test_binom_test_refuses_groups():
    with pytest.raises(bh.BetahatError, match="prop_test"):
        bh.binom_test("event ~ b", MIXED)


def test_commands(capsys):
    counted = bh.prop_test([15, 25], [50, 60], correct=False)
    assert_command("prop-test 15,25 50,60 --no-correct", counted, capsys)
    other = bh.prop_test("event ~ b", MIXED, positive=0)
    assert_command("prop-test 'event ~ b' mixed --positive 0", other, capsys)
    assert_command("binom-test 3 20 --p 0.4", bh.binom_test(3, 20, 0.4), capsys)
