"""A/B tests. A job's answer is each metric's difference between the variants."""

from functools import partial

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.jobs import Job

METRICS = ["sessions", "orders / sessions", "orders", "revenue ~ before"]


def users(n, named=False):
    """With `named`, the variants are texts and the users are in no order."""
    rng = np.random.default_rng(0)
    variant, sessions = rng.integers(2, size=n), 1 + rng.poisson(1, n)
    orders = rng.binomial(sessions, 0.25 + 0.02 * variant)
    before = rng.gamma(sessions, 2)
    columns = {"user": np.arange(n), "variant": variant, "sessions": sessions, "orders": orders}
    frame = pl.DataFrame(
        {**columns, "revenue": orders * rng.lognormal(2, 0.5, n), "before": before}
    )
    if named:
        return frame.with_columns(pl.col("variant").cast(str), user=rng.permutation(n) * 7)
    return frame


def ours(frame):
    return bh.ab_test(frame, variant="variant", control=0, metrics=METRICS).tidy()["estimate"]


def theirs(frame):
    import tea_tasting as tt

    ratio, adjusted = tt.RatioOfMeans("orders", "sessions"), tt.Mean("revenue", "before")
    found = tt.Experiment(a=tt.Mean("sessions"), b=ratio, c=tt.Mean("orders"), d=adjusted)
    return [result.effect_size for result in found.analyze(frame).values()]


BOTH = {"betahat": ours, "tea-tasting": theirs}
JOBS = {
    "ab-test": Job(
        "10,000,000 rows, 4 metrics", partial(users, 10**7), BOTH, {"tea-tasting": 2}, 1e-4
    ),
    "ab-test-text": Job(
        "the same with named variants and shuffled ids", partial(users, 10**7, True), BOTH, {}, 1e-4
    ),
    "ab-test-small": Job("2,000 rows, 4 metrics", partial(users, 2_000), BOTH, {}, 1e-2),
}
