"""Jobs for what follows a fit: selection, checks, tests and intervals."""

import time
from functools import partial

import betahat as bh
from benchmarks.in_r import Timed, in_r
from benchmarks.jobs import Job
from benchmarks.tables import formula, regression_table


def fit(response, frame):
    if response == "y":
        return bh.lm(formula("y", frame), frame)
    return bh.glm(formula("z", frame), frame, family="binomial")


def half_noise(n):
    """The usual table with ten of its columns shuffled, so that there is something to drop."""
    frame = regression_table(n)
    noise = [f"x{i}" for i in range(10, 20)]
    frame[noise] = frame[noise].sample(frac=1, random_state=0).to_numpy()
    return frame


def check_alone(response, frame):
    model = fit(response, frame)
    start = time.perf_counter()
    model.check()
    return Timed(time.perf_counter() - start, [model.aic])


LM, LOGISTIC = "lm(y ~ . - z, data)", "glm(z ~ . - y, binomial, data)"


def step_job(about, n, response, model, targets):
    contenders = {
        "betahat": lambda frame: [bh.step(fit(response, frame)).aic],
        "stepAIC": partial(in_r, f"AIC(MASS::stepAIC({model}, direction = 'both', trace = 0))"),
    }
    return Job(about, partial(half_noise, n), contenders, targets, tolerance=1e-4)


def check_job(about, response):
    contenders = {
        "betahat": partial(check_alone, response),
        "the fit": lambda frame: [fit(response, frame).aic],
    }
    return Job(about, partial(regression_table, 10**6), contenders, {"the fit": 0.2})


JOBS = {
    "step": step_job("lm and step, 100k rows, 22 terms", 100_000, "y", LM, {"stepAIC": 100}),
    "step-logistic": step_job(
        "logistic glm and step, 20k rows, 22 terms", 20_000, "z", LOGISTIC, {}
    ),
    "check": check_job("check() of an lm beside its fit, 1M rows", "y"),
    "check-logistic": check_job("check() of a logistic glm beside its fit, 1M rows", "z"),
    "anova-logistic": Job(
        "logistic glm and its type II tests, 50k rows, 22 terms",
        partial(regression_table, 50_000),
        {
            "betahat": lambda frame: bh.anova(fit("z", frame), type=2).tidy()["statistic"].tolist(),
            "car": partial(in_r, f"car::Anova({LOGISTIC})[[1]]"),
        },
        tolerance=1e-4,
    ),
    "profile": Job(
        "logistic glm and its profile intervals, 5k rows, 49 coefficients",
        partial(regression_table, 5_000),
        {
            "betahat": lambda frame: fit("z", frame).confint()["conf_low"].tolist(),
            "MASS": partial(in_r, f"suppressMessages(confint({LOGISTIC}))[, 1]"),
        },
        tolerance=1e-5,
    ),
}
