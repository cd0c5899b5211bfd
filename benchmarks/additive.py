"""Additive models. A job's answer is the fitted mean of the first 100 rows."""

from functools import partial

import betahat as bh
from benchmarks.in_r import in_r
from benchmarks.jobs import Job
from benchmarks.tables import curved_table

FOUR = "s(x0) + s(x1) + s(x2) + s(x3)"


def table(n):
    frame = curved_table(n)
    groups = (frame["x5"] * 2).round().clip(-2, 2).astype(int).astype(str).radd("g")
    return frame[["w", "x0", "x1", "x2", "x3", "x4"]].assign(c=frame["c"] * 1, g=groups)


def ours(formula, family, frame):
    return bh.gam(formula, frame, family=family).predict(frame.head(100))


def job(about, n, formula=f"w ~ {FOUR}", family="gaussian", targets=None):
    how = "bam(discrete = TRUE, nthreads = 2, " if n > 5_000 else "gam(method = 'REML', "
    code = (
        f"library(mgcv); own <- min(replicate(2, system.time(fit <<- {how}{formula}, "
        f"family = {family}, data = data))[['elapsed']])); fitted(fit)[1:100]"
    )
    contenders = {"betahat": partial(ours, formula, family), "mgcv": partial(in_r, code)}
    return Job(about, partial(table, n), contenders, targets or {}, 0.1)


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
