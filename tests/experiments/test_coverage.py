"""Every interval covers at its stated rate. With 500 runs, the standard error is 0.01."""

import numpy as np
import polars as pl
import pytest

import betahat as bh
from tests.experiments.users import TRUTH, users

RUNS = 500
pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")


def analysed(data, metrics, **options):
    return bh.ab_test(data, variant="variant", control="a", metrics=metrics, **options)


def covers(rows, truth, low="conf_low", high="conf_high"):
    return ((rows[low].to_numpy() <= truth) & (truth <= rows[high].to_numpy())).tolist()


def assert_about_95(hits):
    rates = np.mean(hits, axis=0)
    assert ((rates > 0.92) & (rates < 0.978)).all(), rates


@pytest.mark.parametrize("share", [0.5, 0.2])
def test_means_ratios_covariates_and_their_lifts(share):
    hits = []
    for seed in range(RUNS):
        rows = analysed(
            users(2_000, seed, 0.5, share), list(TRUTH), split=[1 - share, share]
        ).tidy()
        hits.append(
            covers(rows, 0.5 * np.array([*TRUTH.values()]))
            + covers(rows, 0.5, "lift_low", "lift_high")
        )
    assert_about_95(hits)


def test_rare_events_and_quantiles():
    hits = []
    for seed in range(RUNS):
        rng, b = np.random.default_rng(seed), np.arange(600) % 2
        data = {
            "variant": np.where(b, "b", "a"),
            "paid": rng.random(600) < 0.02 * (1 + b),
            "wait": rng.exponential(1 + b),
        }
        rows = analysed(data, ["paid", "median(wait)", "quantile(wait, 0.9)"]).tidy()
        hits.append(
            covers(rows, [0.02, np.log(2), np.log(10)])
            + covers(rows[1:], 1, "lift_low", "lift_high")
        )
    assert_about_95(hits)


def test_a_changing_split_with_a_drifting_metric():
    hits, alarms = [], []
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        day = rng.integers(6, size=3_000)
        b, sessions = rng.random(3_000) < 0.05 + 0.1 * day, 1 + rng.poisson(2, 3_000)
        data = {"variant": np.where(b, "b", "a"), "day": day, "sessions": sessions}
        data |= {
            "spend": rng.gamma(2, 1, 3_000) + day + 0.3 * b,
            "paid": rng.random(3_000) < 0.1 + 0.08 * day + 0.05 * b,
        }
        data["clicks"] = rng.binomial(sessions, 0.2 + 0.1 * day + 0.02 * b)
        result = analysed(data, ["spend", "paid", "clicks / sessions"], time="day")
        hits.append(covers(result.tidy(), [0.3, 0.05, 0.02]))
        alarms.append(any(finding.code == "novelty" for finding in result.findings))
    assert_about_95(hits)
    assert np.mean(alarms) < 0.04


def test_a_small_holdout_of_a_skewed_metric_raises_no_false_alarms():
    hits = []
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        sessions = 1 + rng.poisson(2, 8_000)
        data = {"variant": np.where(np.arange(8_000) < 400, "a", "b"), "sessions": sessions}
        data["revenue"] = (rng.random(8_000) < 0.05) * rng.lognormal(3, 1, 8_000)
        data["orders"] = rng.binomial(sessions, 0.003)
        hits.append(
            covers(analysed(data, ["revenue", "orders / sessions"], split=[5, 95]).tidy(), 0)
        )
    assert (np.mean(hits, axis=0) > 0.94).all()


def test_four_arms_together():
    hits = []
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        arm = rng.integers(4, size=800)
        data = {"variant": np.array([*"abcd"])[arm], "y": rng.normal(arm, 1 + arm / 2)}
        hits.append([all(covers(analysed(data, "y").tidy(), [1, 2, 3]))])
    assert_about_95(hits)


def test_daily_looks_mislead_unless_the_intervals_are_sequential():
    always, ordinary = [], []
    for seed in range(150):
        data = users(6_000, seed, 0.2).with_columns(day=pl.int_range(6_000) // 300)
        days = analysed(
            data, ["revenue", "orders / sessions"], time="day", sequential=3_000
        ).over_time()
        truth = np.repeat([1.2, 0.04], 20)
        always.append(
            np.reshape(covers(days, truth, "so_far_low", "so_far_high"), (2, 20)).all(axis=1)
        )
        if seed < 60:
            looks = (analysed(data[: 300 * day], "revenue").tidy() for day in range(1, 21, 2))
            ordinary.append(all(covers(rows, 1.2)[0] for rows in looks))
    assert np.mean(ordinary) < 0.9
    assert (np.mean(always, axis=0) >= 0.95).all()
    look = analysed(data[:1_500], "revenue", sequential=3_000).tidy()
    assert look["conf_low"][0] == pytest.approx(days["so_far_low"][4])
