"""Additive models. A job's answer is the logarithm of its mean squared residual.

Fitted values cannot be compared on large tables: `bam` draws its knots at random, and its own two
modes differ from each other by more than either does from ours.
"""

import time
from functools import partial

import numpy as np

import betahat as bh
from benchmarks.in_r import Timed, in_r
from benchmarks.jobs import Job
from benchmarks.tables import curved_table

FOUR = "s(x0) + s(x1) + s(x2) + s(x3)"


def table(n):
    frame = curved_table(n)
    groups = (frame["x5"] * 2).round().clip(-2, 2).astype(int).astype(str).radd("g")
    return frame[["w", "x0", "x1", "x2", "x3", "x4"]].assign(c=frame["c"] * 1, g=groups)


def ours(formula, family, frame):
    start = time.perf_counter()
    fit = bh.gam(formula, frame, family=family)
    seconds = time.perf_counter() - start
    return Timed(seconds, [np.log(np.mean((frame[fit.response] - fit.predict(frame)) ** 2))])


def job(about, n, formula=f"w ~ {FOUR}", family="gaussian", targets=None):
    how = "bam(discrete = TRUE, nthreads = 2, " if n > 5_000 else "gam(method = 'REML', "
    code = (
        f"library(mgcv); own <- min(replicate(2, system.time(fit <<- {how}{formula}, "
        f"family = {family}, data = data))[['elapsed']])); "
        "log(mean((fit$y - fitted(fit))^2))"
    )
    contenders = {"betahat": partial(ours, formula, family), "mgcv": partial(in_r, code)}
    return Job(about, partial(table, n), contenders, targets or {}, 1e-3, lower_is_better=True)


JOBS = {
    "gam": job("1,000,000 rows, 4 smooths", 1_000_000, targets={"mgcv": 2}),
    "gam-medium": job("100,000 rows, 4 smooths", 100_000, targets={"mgcv": 2}),
    "gam-small": job("300 rows, 4 smooths", 300),
    "gam-logistic": job("500,000 rows, 4 smooths, two classes", 500_000, f"c ~ {FOUR}", "binomial"),
    "gam-surface": job("200,000 rows, a tensor product", 200_000, "w ~ s(x0) + te(x3, x4)"),
    "gam-groups": job(
        "200,000 rows, a curve in 5 groups", 200_000, "w ~ g + s(x0, by = g) + s(x1)"
    ),
}
