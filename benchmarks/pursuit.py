"""Projection pursuit. A job's answer is the mean squared error on 20,000 new rows."""

import time
from functools import partial

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.in_r import Timed, in_r
from benchmarks.jobs import Job
from benchmarks.tables import curved_table

NEW = 20_000


def curved(n):
    """The rows to fit on, and after them the new rows."""
    return curved_table(n + NEW)[[*(f"x{i}" for i in range(10)), "w"]]


def wide(n, columns):
    """Two ridge functions, each of ten of the columns."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((n + NEW, columns))
    u, v = x[:, :10].sum(axis=1) / 10**0.5, x[:, 5:15].sum(axis=1) / 10**0.5
    w = np.tanh(2 * u) + v**2 / 2 + rng.normal(0, 0.5, len(x))
    return pd.DataFrame(x, columns=[f"x{i}" for i in range(columns)]).assign(w=w)


def ours(frame, terms):
    count = NEW if len(frame) > NEW else NEW // 2
    old, new = frame[:-count], frame[-count:]
    start = time.perf_counter()
    fit = bh.ppr("w ~ .", old, terms=terms)
    seconds = time.perf_counter() - start
    return Timed(seconds, [np.mean((fit.predict(new) - new["w"].to_numpy()) ** 2)])


def job(about, data, terms=3, repeats=1, targets=None):
    """R's clock counts milliseconds, so it takes the mean of `repeats` fits of a small table."""
    code = (
        f"old <- head(data, -{NEW}); new <- tail(data, {NEW}); "
        f"own <- system.time(for (i in 1:{repeats}) fit <- ppr(w ~ ., old, nterms = {terms}))"
        f"[['elapsed']] / {repeats}; mean((predict(fit, new) - new$w)^2)"
    )
    contenders = {"betahat": partial(ours, terms=terms), "R": partial(in_r, code)}
    return Job(about, data, contenders, targets or {}, 0.01, lower_is_better=True)


JOBS = {
    "ppr": job("ppr, 100,000 x 10, 3 terms", partial(curved, 100_000), targets={"R": 2}),
    "ppr-five": job("the same with 5 terms", partial(curved, 100_000), 5),
    "ppr-medium": job("ppr, 5,000 x 10, 3 terms", partial(curved, 5_000), repeats=5),
    "ppr-small": job("ppr, 300 x 10, 3 terms", partial(curved, 300), repeats=50),
    "ppr-wide": job("ppr, 10,000 x 100, 2 terms", partial(wide, 10_000, 100), 2),
}
