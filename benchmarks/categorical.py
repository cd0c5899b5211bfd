"""The jobs for multinom and loglinear. The contenders are compared by their deviances."""

from functools import partial

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.in_r import Timed, in_r
from benchmarks.jobs import Job
from benchmarks.tables import dummy_matrix, formula, predictors, regression_table


def class_table(n, classes, numeric=20, levels=(10, 20), correlation=0.0):
    """The regression table, with a class in y. Its columns can share a common part."""
    frame, rng = regression_table(n, numeric, levels), np.random.default_rng(1)
    common = rng.standard_normal(n) * np.sqrt(correlation)
    for name in predictors(frame)[:numeric]:
        frame[name] = frame[name] * np.sqrt(1 - correlation) + common
    x = dummy_matrix(frame)
    eta = x @ rng.normal(scale=0.3, size=(x.shape[1], classes))
    return frame.assign(y=(eta + rng.gumbel(size=eta.shape)).argmax(axis=1))


def category_table(n, shape):
    """Columns a, b, c... that each copy the one before in a fifth of the rows."""
    rng, columns, codes = np.random.default_rng(0), {}, np.zeros(n, dtype=int)
    for name, count in zip("abcdefghijkl", shape, strict=False):
        copied = rng.random(n) < 0.2 * bool(columns)
        codes = np.where(copied, codes % count, rng.integers(count, size=n))
        columns[name] = pd.Categorical.from_codes(codes, [f"{name}{i:03}" for i in range(count)])
    return pd.DataFrame(columns)


def our_multinom(frame):
    fit = bh.multinom(formula("y", frame), frame)
    fit.estimates[0].std_errors.sum()
    return [fit.deviance / len(frame)]


def sklearn_multinom(solver, frame):
    from sklearn.linear_model import LogisticRegression

    x, y = dummy_matrix(frame), frame["y"].to_numpy()
    model = LogisticRegression(C=np.inf, solver=solver, tol=1e-6, max_iter=5_000).fit(x, y)
    return [-2 * np.log(model.predict_proba(x)[np.arange(y.size), y]).mean()]


def statsmodels_multinom(frame):
    import statsmodels.api as sm

    fit = sm.MNLogit(frame["y"].to_numpy(), sm.add_constant(dummy_matrix(frame))).fit(disp=0)
    return [-2 * fit.llf / len(frame)]


REPEATED = """
d <- data
work <- function() {}
best <- Inf
began <- Sys.time()
repeat {{
  start <- Sys.time()
  value <- work()
  best <- min(best, as.numeric(Sys.time() - start, units = "secs"))
  if (as.numeric(Sys.time() - began, units = "secs") > 1.5) break
}}
c(value, best)
"""


def best_in_r(code, frame):
    """The best of many runs, since one can take less than a millisecond."""
    value, seconds = in_r(REPEATED.format(code), frame).values
    return Timed(seconds, [value])


def our_loglinear(terms, frame):
    return [bh.loglinear(f"~ {terms}", frame).glance()["deviance"]]


def our_poisson(terms, frame):
    counted = frame.value_counts(sort=False).reset_index()
    return [bh.glm(f"count ~ {terms}", counted, family="poisson").deviance]


def loglinear_job(about, n, shape, terms):
    contenders = {
        "betahat": partial(our_loglinear, terms),
        "loglm": partial(
            best_in_r, f"MASS::loglm(~ {terms}, table(d), eps = 1e-6, iter = 200)$lrt"
        ),
        "betahat glm": partial(our_poisson, terms),
    }
    return Job(about, partial(category_table, n, shape), contenders, tolerance=1e-4)


SCIKIT = {
    "betahat": our_multinom,
    "sklearn lbfgs": partial(sklearn_multinom, "lbfgs"),
    "sklearn newton": partial(sklearn_multinom, "newton-cholesky"),
}
NNET = "nnet::multinom(factor(y) ~ . - z, d, trace = FALSE, maxit = 1000)$deviance / nrow(d)"
EVERY = {**SCIKIT, "statsmodels": statsmodels_multinom, "nnet": partial(best_in_r, NNET)}
JOBS = {
    "multinom": Job(
        "multinom, 500k rows, 49 columns, 5 classes", partial(class_table, 500_000, 5), SCIKIT
    ),
    "multinom-medium": Job(
        "multinom, 20k rows, 20 columns, 4 classes",
        partial(class_table, 20_000, 4, numeric=10, levels=(10,), correlation=0.5),
        EVERY,
    ),
    "multinom-small": Job(
        "multinom, 200 rows, 4 columns, 3 classes",
        partial(class_table, 200, 3, numeric=3, levels=()),
        EVERY,
    ),
    "multinom-classes": Job(
        "multinom, 50k rows, 17 columns, 26 classes",
        partial(class_table, 50_000, 26, numeric=16, levels=()),
        SCIKIT,
    ),
    "multinom-wide": Job(
        "multinom, 30k rows, 101 columns, 6 classes",
        partial(class_table, 30_000, 6, numeric=100, levels=()),
        SCIKIT,
    ),
    "loglinear": loglinear_job(
        "loglinear, 1M rows, 10,000 cells, all pairs", 10**6, (10,) * 4, "(a + b + c + d)^2"
    ),
    "loglinear-small": loglinear_job("loglinear, 500 rows, 12 cells", 500, (2, 3, 2), "a * b + c"),
    "loglinear-levels": loglinear_job(
        "loglinear, 1M rows, 27,000 cells, 2,611 coefficients", 10**6, (30,) * 3, "(a + b + c)^2"
    ),
}
