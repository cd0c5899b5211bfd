"""Jobs for the classical tests and for planning."""

from functools import partial

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.in_r import in_r
from benchmarks.jobs import Job


def trial(n, digits=None):
    """Two groups, with a measurement that is rounded to `digits`, and an event."""
    rng = np.random.default_rng(0)
    y = rng.standard_normal(n)
    y = y if digits is None else y.round(digits)
    return pd.DataFrame({"g": rng.integers(2, size=n), "y": y, "event": rng.random(n) < 0.1})


def by_scipy(name, frame, **options):
    from scipy import stats

    y, second = frame["y"].to_numpy(), frame["g"].to_numpy() == 1
    return [getattr(stats, name)(y[~second], y[second], **options).pvalue]


def by_statsmodels(frame):
    from statsmodels.stats.proportion import proportions_ztest

    counts = frame.groupby("g")["event"].agg(["sum", "size"])
    return [proportions_ztest(counts["sum"], counts["size"])[1]]


def size_by_statsmodels(effect):
    from statsmodels.stats.power import TTestIndPower

    return [TTestIndPower().solve_power(effect, alpha=0.05, power=0.8)]


def by_hashlib(frame):
    """The usual recipe: a hash of each id, modulo the number of variants."""
    from hashlib import sha256

    hashes = (sha256(f"salt:{x}".encode()).digest()[:8] for x in frame["id"].tolist())
    frame = frame.assign(variant=["ab"[int.from_bytes(x, "big") % 2] for x in hashes])
    return [(frame["variant"] == "a").mean()]


def t_job(about, n):
    contenders = {
        "betahat": lambda frame: [bh.t_test("y ~ g", frame).glance()["p_value"]],
        "scipy": partial(by_scipy, "ttest_ind", equal_var=False),
    }
    return Job(about, partial(trial, n), contenders)


def rank_job(about, data, *, shift):
    contenders = {
        "betahat": lambda frame: [bh.mann_whitney("y ~ g", frame, shift=shift).p_value],
        "scipy": partial(by_scipy, "mannwhitneyu"),
    }
    return Job(about, data, contenders)


JOBS = {
    "t-test": t_job("t_test, 10M rows", 10_000_000),
    "t-test-small": t_job("the same, 60 rows", 60),
    "prop-test": Job(
        "prop_test, 10M rows",
        partial(trial, 10_000_000),
        {
            "betahat": lambda frame: [bh.prop_test("event ~ g", frame, correct=False).p_value],
            "statsmodels": by_statsmodels,
        },
    ),
    "mann-whitney": rank_job("mann_whitney, 2M rows", partial(trial, 2_000_000), shift=False),
    "mann-whitney-shift": rank_job(
        "the same with the shift's interval, which SciPy lacks",
        partial(trial, 2_000_000),
        shift=True,
    ),
    "mann-whitney-ties": rank_job("the same, in tenths", partial(trial, 2_000_000, 1), shift=True),
    "mann-whitney-small": rank_job("the same, 120 rows", partial(trial, 120), shift=True),
    "hodges-lehmann": Job(
        "the shift's interval, 20k rows",
        partial(trial, 20_000),
        {
            "betahat": lambda frame: bh.mann_whitney("y ~ g", frame).conf_int,
            "R": partial(in_r, "c(wilcox.test(y ~ g, data, conf.int = TRUE)$conf.int)"),
        },
        tolerance=1e-4,
    ),
    "power": Job(
        "the sample size of a t-test",
        lambda: 0.2,
        {
            "betahat": lambda effect: [bh.power(effect=effect, strict=True).n_exact],
            "statsmodels": size_by_statsmodels,
        },
        tolerance=1e-3,
    ),
    "assign": Job(
        "assign, 1M text ids",
        lambda: pd.DataFrame({"id": [f"user{i}" for i in range(1_000_000)]}),
        {
            "betahat": lambda frame: [
                (bh.assign(frame, "id", salt="s")["variant"] == "control").mean()
            ],
            "hashlib": by_hashlib,
        },
        tolerance=0.005,
    ),
}
