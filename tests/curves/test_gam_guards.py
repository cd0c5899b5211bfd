"""Data and formulas on which a gam could go wrong without saying so."""

import numpy as np
import pytest

import betahat as bh


def wave(n=400):
    random = np.random.default_rng(1)
    x, z = random.uniform(size=(2, n))
    y = np.sin(2 * np.pi * x) + 0.3 * random.normal(size=n)
    groups = random.choice(["a", "b", "c"], n)
    return {"x": x, "z": z, "y": y, "g": groups, "x2": 2 * x, "zero": np.zeros(n)}


def found(fit):
    return {finding.code: finding.message for finding in fit.findings}


@pytest.mark.parametrize("seed", [0, 2])
def test_rare_events_in_many_rows_fit_no_worse_than_a_line(seed):
    random, n = np.random.default_rng(seed), 100_000
    data = {"x": random.uniform(size=n), "y": np.zeros(n, int)}
    data["y"][random.choice(n, 3, replace=False)] = 1
    fit, line = (f(x, data, family="binomial") for f, x in [(bh.gam, "y~s(x)"), (bh.glm, "y~x")])
    assert fit.converged
    assert fit.deviance < line.deviance + 1e-3


@pytest.mark.parametrize(("k", "lowered"), [(5, False), (9, False), (10, True)])
def test_values_that_a_sample_misses_are_counted(k, lowered):
    data = wave(100_000)
    data["zero"][:8] = np.arange(1, 9)
    fit = bh.gam(f"y ~ s(zero, k = {k})", data)
    (smooth,) = fit.design.smooths
    assert (smooth.width, smooth.saturated) == (min(k, 9) - 1, k >= 9)
    assert ("k_lowered" in found(fit)) == lowered


def test_a_surface_is_not_refused_because_its_sample_is_a_line():
    data = wave(50_000)
    data["zero"][1:3] = 1, 2
    assert bh.gam("y ~ s(x, zero, k = 10)", data).design.smooths[0].width == 9


@pytest.mark.parametrize(
    ("formula", "missing"),
    [
        ("y ~ s(x) + s(x, by = ordered(g)) + g", False),
        ("y ~ s(x, by = g) + factor(g)", False),
        ("y ~ s(x) + s(x, by = ordered(g))", True),
        ("y ~ s(x, by = g) + g:z", True),
    ],
)
def test_a_factor_is_known_however_it_is_written(formula, missing):
    assert ("by_without_term" in found(bh.gam(formula, wave()))) == missing


@pytest.mark.parametrize(
    ("term", "cause"),
    [("s(x, x2)", "lie on a line"), ("s(x, zero)", "lie on a line"), ("s(zero)", "too few")],
)
def test_a_refusal_gives_its_one_cause(term, cause):
    with pytest.raises(bh.BetahatError, match=cause) as error:
        bh.gam(f"y ~ {term}", wave())
    assert ("too few" in str(error.value)) != ("on a line" in str(error.value))
