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


@pytest.mark.parametrize("basis", ["tp", "cr"])
@pytest.mark.parametrize("n", [400, 5000])
def test_a_sentinel_does_not_flatten_the_curve(basis, n):
    data, formula = wave(n), f'y ~ s(x, bs = "{basis}")'
    clean = bh.gam(formula, data)
    data["x"][0] = 999_999
    fit = bh.gam(formula, data)
    assert fit.deviance < 1.1 * clean.deviance
    assert "999999" in found(fit)["far_values"]
    assert "far_values" not in found(clean)


def test_a_sentinel_beyond_the_precision_of_the_basis_is_reported():
    data = wave()
    data["x"][0] = 1e8
    assert "far_values" in found(bh.gam("y ~ s(x)", data))


def test_the_end_of_a_long_tail_does_not_take_the_basis():
    logs, noise = np.random.default_rng(3).normal(size=(2, 100_000))
    fit = bh.gam("y ~ s(x)", {"x": np.exp(2 * logs), "y": 2 * logs + noise})
    assert fit.glance()["deviance_explained"] > 0.55


@pytest.mark.parametrize(
    ("terms", "says"),
    [
        ("s(x) + s(x2)", "s(x2) lost 1 of its 9 columns to s(x),"),
        ("x2 + s(x)", "to x2,"),
        ("I(1e9 * x) + s(x)", "to I("),
        ("x + s(x, by = g) + g", "s(x):gc lost 1"),
        ("s(x, by = zero)", "its rows do not determine"),
        ("s(x) + s(z) + te(x, z)", "te(x, z) lost 2 of its 24 columns to s(x), s(z),"),
    ],
)
def test_a_smooth_that_loses_columns_says_so(terms, says):
    fit = bh.gam(f"y ~ {terms}", wave())
    assert says in found(fit)["smooth_aliased"]
    assert fit.edf.min() >= 0


@pytest.mark.parametrize("terms", ["x + s(x)", "s(x) + s(z)", "g + s(x, by = g)"])
def test_no_overlap_is_reported_where_none_is_hidden(terms):
    assert "smooth_aliased" not in found(bh.gam(f"y ~ {terms}", wave()))
