"""The calls that must give one answer wherever the rows are, and however they are cut."""

import math

import numpy as np
import pandas as pd
import pytest

import betahat as bh


def cuts(n):
    """The edges of parts of `table(n)`: empty, of one row, all missing, and with a new level."""
    return [0, 0, 1, n // 4, n // 3, n // 3, n // 2 + 7, n - 40, n]


def table(n):
    """Sorted by its factor `g`, with a level only in the last 40 rows and a stretch of gaps."""
    rng = np.random.default_rng(11)
    g = np.sort(rng.choice(list("bcde"), n)).astype(object)
    g[-40:] = "a"
    x, z, blob = rng.normal(size=n), rng.uniform(1, 3, n), rng.choice(3, n, p=[0.5, 0.3, 0.2])
    eta = x + np.sin(3 * z) + (g == "c")
    won = np.where(rng.logistic(size=n) < eta, "yes", "no")
    user = rng.integers(n * 3 // 4, size=n)
    frame = pd.DataFrame(
        {
            "y": eta + rng.normal(size=n),
            "won": won,
            "kind": np.array(["low", "middle", "high"])[
                np.digitize(eta + rng.normal(size=n), [0, 1])
            ],
            "guess": np.where(eta > 0, "yes", "no"),
            "score": 1 / (1 + np.exp(-eta)),
            "x": x,
            "z": z,
            "noise": rng.normal(size=n),
            "g": g,
            "w": rng.integers(4, size=n) * 1.0,
            "u": 1000 + rng.normal(size=n) + 14 * (blob == 1),
            "v": rng.normal(size=n) + 14 * (blob == 2),
            "user_id": user * 1.0,
            "arm": np.where(user % 2, "new", "old"),
            "day": rng.integers(7, size=n) * 1.0,
        }
    )
    frame.loc[5::97, "x"] = frame.loc[9::89, "u"] = np.nan
    frame.iloc[n // 4 : n // 3] = None
    return frame


def _lm(data):
    return bh.lm("y ~ x + poly(z, 2) + g", data, weights="z")


def _glm(data):
    return bh.glm("won ~ x + z + g", data, family="binomial")


def _experiment(data, metrics=("y", "won", "y / z", "y ~ x"), **options):
    return bh.ab_test(data, variant="arm", control="old", metrics=[*metrics], **options)


CASES = {
    "lm": _lm,
    "glm": _glm,
    "gam": lambda data: bh.gam("y ~ x + s(z) + g", data),
    "step": lambda data: bh.step(bh.lm("y ~ x + z + noise + g", data)),
    "check": lambda data: _lm(data).check(),
    "check glm": lambda data: _glm(data).check(),
    "anova": lambda data: bh.anova(bh.lm("y ~ x + z + (g == 'c')", data, weights="z"), _lm(data)),
    "lda": lambda data: bh.lda("kind ~ x + z + g", data).with_check(),
    "qda": lambda data: bh.qda("kind ~ x + z", data),
    "naive_bayes": lambda data: bh.naive_bayes("kind ~ x + z + g", data),
    "pca": lambda data: bh.pca(data, columns=["y", "x", "u", "v"], by="g"),
    "kmeans": lambda data: bh.kmeans(data, 3, columns=["u", "v"]),
    "confusion": lambda data: bh.confusion(_glm(data), cutoff=0.4),
    "confusion of data": lambda data: bh.confusion(bh.lda("kind ~ x + z", data), data, weights="w"),
    "confusion of labels": lambda data: bh.confusion("won ~ guess", data, weights="z"),
    "confusion of scores": lambda data: bh.confusion("won ~ score", data, cutoff=0.6, weights="w"),
    "ab_test": lambda data: _experiment(data, time="day", segments="g"),
    "ab_test of units": lambda data: _experiment(data, ["y", "median(z)"], unit="user_id"),
}
# These iterate, and stop where the next step would change little.
_ITERATIVE = {"GeneralizedLinearModel": 1e-7, "AdditiveModel": 1e-6}


def _assert_cell(one, other, rtol, label):
    one, other = (math.nan if x is None or x is pd.NA else x for x in (one, other))
    if isinstance(one, float) or isinstance(other, float):
        # A tiny p-value magnifies the rounding of its statistic.
        assert one == pytest.approx(other, rel=rtol, abs=1e-12, nan_ok=True), label
    else:
        assert one == other, label


def assert_same(one, other, rtol=None):
    """The same `glance`, `tidy` and findings: to 1e-9, or an iterative fit's own tolerance."""
    rtol = rtol or _ITERATIVE.get(type(one).__name__, 1e-9)
    figures, others = one.glance(), other.glance()
    assert list(figures) == list(others)
    for name, value in figures.items():
        _assert_cell(value, others[name], rtol, name)
    first, second = one.tidy(), other.tidy()
    assert list(first.columns) == list(second.columns)
    for name in first.columns:
        for pair in zip(first[name].to_list(), second[name].to_list(), strict=True):
            _assert_cell(*pair, rtol, name)
    assert [(x.code, x.message) for x in one.findings] == [
        (x.code, x.message) for x in other.findings
    ]
