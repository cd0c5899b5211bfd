"""Jobs for loess and backfitting, beside R. The answers are some fitted values."""

from functools import partial

import numpy as np

import betahat as bh
from benchmarks.in_r import in_r
from benchmarks.jobs import Job
from benchmarks.tables import curved_table

SHOWN = 20


def table(n):
    # R's gam rounds a smoothed variable to six digits.
    frame = curved_table(n).iloc[:, [0, 1, 2, 3, 20]].round(5)
    return frame.assign(c=np.random.default_rng(1).random(n) < 1 / (1 + np.exp(1 - frame["w"])))


def our_loess(formula, options, frame):
    fit = bh.loess(formula, frame, **options)
    # R's fit includes sigma, which ours computes when it is first asked for.
    fit.glance()
    return fit.predict(frame[:SHOWN])


def loess_job(n, predictors, **options):
    formula = f"w ~ {' + '.join(f'x{i}' for i in range(predictors))}"
    written = "".join(f", {name} = {value!r}" for name, value in options.items())
    # R's default, the exact trace, takes time in proportion to n².
    call = f'loess({formula}, data, trace.hat = "approximate"{written})'
    return Job(
        f"loess, {n:,} x {predictors}{written}",
        partial(table, n),
        {
            "betahat": partial(our_loess, formula, options),
            "R": partial(in_r, f"fitted({call})[1:{SHOWN}]"),
        },
        {"R": 2},
    )


def our_backfit(formula, family, frame):
    return bh.gam(formula, frame, family=family, method="backfit").predict(frame[:SHOWN])


def backfit_job(n, smoother, family):
    terms = " + ".join(f"{smoother}(x{i})" for i in range(4))
    formula = f"{'c' if family == 'binomial' else 'w'} ~ {terms}"
    code = (
        'library(gam); data$c <- data$c == "True"; '
        f'own <- system.time(fit <- gam({formula}, {family}, data))[["elapsed"]]; '
        f"fitted(fit)[1:{SHOWN}]"
    )
    return Job(
        f"backfitting, {n:,} rows, four {smoother}() terms, {family}",
        partial(table, n),
        {"betahat": partial(our_backfit, formula, family), "R": partial(in_r, code)},
        {"R": 2},
        tolerance=1e-3,
    )


JOBS = {
    "loess": loess_job(100_000, 1),
    "loess-narrow": loess_job(100_000, 1, span=0.05),
    "loess-robust": loess_job(100_000, 1, family="symmetric"),
    "loess-surface": loess_job(100_000, 2),
    "loess-four": loess_job(50_000, 4),
    "loess-direct": loess_job(3_000, 1, surface="direct"),
    "backfit": backfit_job(100_000, "s", "gaussian"),
    "backfit-logistic": backfit_job(100_000, "s", "binomial"),
    "backfit-loess": backfit_job(20_000, "lo", "gaussian"),
    "backfit-small": backfit_job(2_000, "s", "binomial"),
}
