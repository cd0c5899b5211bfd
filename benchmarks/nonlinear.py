"""Jobs for nls. Every contender starts a fifth away from the truth, and gives standard errors."""

from functools import partial

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.in_r import in_r
from benchmarks.jobs import Job


def decay(x, a, b):
    return a * np.exp(-b * x)


def peaks(x, h, m, s, g, k, t):
    return h * np.exp(-(((x - m) / s) ** 2) / 2) + g * np.exp(-(((x - k) / t) ** 2) / 2)


CURVES = {
    decay: ("y ~ a * exp(-b * x)", {"a": 3, "b": 0.4}),
    peaks: (
        "y ~ h * exp(-((x - m)/s)^2/2) + g * exp(-((x - k)/t)^2/2)",
        {"h": 3, "m": 2, "s": 0.8, "g": 2, "k": 5, "t": 1},
    ),
}


def curve_table(curve, n):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, n)
    return pd.DataFrame({"x": x, "y": curve(x, **CURVES[curve][1]) + random.normal(0, 0.2, n)})


def start_of(curve):
    return {name: 1.2 * value for name, value in CURVES[curve][1].items()}


def our_nls(curve, frame, search=True):
    fit = bh.nls(CURVES[curve][0], frame, start=start_of(curve), search=search)
    return np.append(fit.theta, fit.std_errors)


def scipy_nls(curve, frame):
    from scipy.optimize import curve_fit

    start = list(start_of(curve).values())
    theta, covariance = curve_fit(curve, frame["x"].to_numpy(), frame["y"].to_numpy(), start)
    return np.append(theta, covariance.diagonal() ** 0.5)


def r_nls(curve, repeats):
    start = ", ".join(f"{name} = {value}" for name, value in start_of(curve).items())
    fit = f"table <- coef(summary(nls({CURVES[curve][0]}, data, list({start}))))"
    timed = f'own <- system.time(for (i in 1:{repeats}) {fit})[["elapsed"]] / {repeats}'
    return partial(in_r, f"{timed}; as.vector(table[, 1:2])")


def job(curve, n):
    contenders = {
        "betahat": partial(our_nls, curve),
        "no search": partial(our_nls, curve, search=False),
        "scipy": partial(scipy_nls, curve),
        "R": r_nls(curve, 300 if n < 1_000 else 1),
    }
    about = f"nls, {len(CURVES[curve][1])} parameters, {n:,} rows"
    targets = {"scipy": 2} if n >= 1_000_000 else {}
    return Job(about, partial(curve_table, curve, n), contenders, targets, tolerance=1e-4)


JOBS = {
    "nls_small": job(decay, 50),
    "nls": job(decay, 1_000_000),
    "nls_peaks_small": job(peaks, 200),
    "nls_peaks": job(peaks, 1_000_000),
}
