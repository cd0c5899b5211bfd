"""loess: R's numbers, what holds of any local polynomial, and input that breaks other loesses."""

import json
import tracemalloc

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.cli import run
from betahat.curves.local import statistics
from tests.support import assert_close, case_name, codes, floats, reference, table

MIXED = table("mixed")


def wave(n, seed=0, sd=0.3):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, n)
    return {"x": x, "y": np.sin(x) + rng.normal(0, sd, n)}


@pytest.mark.parametrize("case", reference("loess"), ids=case_name)
def test_against_r(case):
    options = dict(case["call"])
    data = table(options.pop("data"))
    fit = bh.loess(options.pop("formula"), data, **options)
    assert_close([fit.glance()[name] for name in case["glance"]], list(case["glance"].values()))
    rows = fit.augment()[case["rows"]]
    assert_close(rows["fitted"], case["fitted"])
    if fit.robust:
        assert_close(rows["robust_weight"], case["robust_weight"])
    used, new = data.filter(fit.augment()["fitted"].is_not_null()), {}
    for name in (x for x in data.columns if data[x].dtype.is_numeric()):
        between = floats(data[name])[case["pairs"]] @ [1 - 1 / np.pi, 1 / np.pi]
        new[name] = np.clip(between, used[name].min(), used[name].max())
    found = fit.predict(new, interval="confidence")
    assert_close(found["estimate"], case["estimate"])
    assert_close(found["std_error"], case["std_error"])
    assert fit.glance()["sigma"] == pytest.approx(case["approximate"], rel=0.05)


def test_cars_at_the_end_of_its_range():
    found = bh.loess("dist ~ speed", table("cars.csv")).predict(
        {"speed": [25]}, interval="confidence"
    )
    assert found.columns == ["estimate", "std_error", "conf_low", "conf_high"]
    assert found["estimate"][0] == pytest.approx(95.324047, abs=1e-6)
    assert 8.2 < found["std_error"][0] < 8.4


def test_a_direct_fit_is_weighted_least_squares():
    x, y, w = (floats(MIXED[name]) for name in ("x", "y", "w"))
    fit = bh.loess("y ~ x", MIXED, span=0.4, surface="direct", weights="w")
    for at in (-4, 0.3, 1.7):
        gaps = np.abs(x - at)
        near = np.maximum(1 - (gaps / np.sort(gaps)[63]) ** 3, 0) ** 3
        expected = np.polyfit(x - at, y, 2, w=np.sqrt(near * w))[-1]
        assert fit.predict({"x": [at]})[0] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("surface", ["interpolate", "direct"])
def test_it_reproduces_a_quadratic_in_any_units(surface):
    x = np.random.default_rng(0).lognormal(size=200)
    y = 3 - x + x * x / 4
    for shift, unit in ((0, 1), (1e6, 1), (0, 1e-60), (0, 1e60)):
        fit = bh.loess("y ~ x", {"x": x * unit + shift, "y": y}, span=0.3, surface=surface)
        assert_close(fit.predict(), y, 1e-7)


def test_units_do_not_matter_unless_scaling_is_off():
    for scale in (True, False):
        one, other = (bh.loess(f"y ~ x + I({k} * z)", MIXED, scale=scale) for k in (1, 1000))
        assert np.allclose(one.predict(), other.predict()) == scale


@pytest.mark.parametrize("options", [{}, {"span": 0.2}, {"surface": "direct", "weights": "w"}])
def test_the_statistics_of_many_rows_are_those_of_few(options, monkeypatch):
    exact = bh.loess("y ~ x + z", MIXED, **options).statistics
    monkeypatch.setattr(statistics, "_MOST_ROWS", 0)
    lean = bh.loess("y ~ x + z", MIXED, **options).statistics
    assert_close([lean.edf, lean.enp, lean.sigma], [exact.edf, exact.enp, exact.sigma], 1e-9)


def test_bands_on_many_rows_need_little_memory():
    data = wave(100_000)
    tracemalloc.start()
    bands = bh.loess("y ~ x", data, span=0.1).predict(data, interval="prediction")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    inside = (floats(bands["conf_low"]) < data["y"]) & (data["y"] < floats(bands["conf_high"]))
    assert inside.mean() == pytest.approx(0.95, abs=0.003)


def test_bands_cover_the_mean():
    at, covered = np.linspace(1, 9, 9), []
    for seed in range(200):
        band = bh.loess("y ~ x", wave(120, seed), span=0.3).predict(
            {"x": at}, interval="confidence"
        )
        covered += [
            (floats(band["conf_low"]) < np.sin(at)) & (np.sin(at) < floats(band["conf_high"]))
        ]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_a_prediction_interval_uses_the_new_weights():
    fit = bh.loess("y ~ x", MIXED, weights="w")
    mean = fit.predict({"x": [0]}, interval="confidence")["std_error"][0]
    for new, options in (({"x": [0], "w": [4]}, {}), ({"x": [0]}, {"weights": 4})):
        error = fit.predict(new, interval="prediction", **options)["std_error"][0]
        assert error == pytest.approx(np.hypot(mean, fit.glance()["sigma"] / 2))
    with pytest.raises(bh.BetahatError, match="weights of the new rows"):
        fit.predict({"x": [0]}, interval="prediction")


def test_outside_the_range():
    new = {"x": [0, None, 9]}
    with pytest.warns(bh.BetahatWarning, match=r"In row 3, x is 9.*direct"):
        assert np.isnan(bh.loess("y ~ x", MIXED).predict(new)).tolist() == [False, True, True]
    direct = bh.loess("y ~ x", MIXED, surface="direct").predict(new)
    assert np.isnan(direct).tolist() == [False, True, False]


def test_resampling_predicts_every_row():
    fit = bh.loess("y ~ x + z", MIXED, degree=1)
    assert bh.cross_validate(fit).glance()["n"] == MIXED.height
    assert np.isfinite(bh.bagging(fit, bags=5).predict(MIXED)).all()


def test_cross_validation_follows_the_curve():
    curved, flat = wave(400), wave(400)
    flat["y"] -= np.sin(flat["x"])
    fit = bh.loess("y ~ x", curved, span="cv")
    assert 0.1 < fit.glance()["span"] < 0.6 < bh.loess("y ~ x", flat, span="cv").glance()["span"]
    assert fit.spans()["cv_rmse"].min() == fit.glance()["cv_rmse"] == pytest.approx(0.3, rel=0.1)
    assert_close(fit.predict(), bh.loess("y ~ x", curved, span=fit.glance()["span"]).predict())
    assert codes(bh.loess("y ~ x", curved, span=[0.8, 1])) == ["span_at_edge"]


def test_the_error_of_a_span_is_that_of_leaving_each_row_out():
    data = wave(30)
    fit = bh.loess("y ~ x", data, span=[0.5, 0.9], surface="direct")
    errors = [
        y - bh.loess("y ~ x", data, span=0.5, surface="direct", weights=w).predict({"x": [x]})[0]
        for x, y, w in zip(data["x"], data["y"], 1 - np.eye(30) * (1 - 1e-12), strict=True)
    ]
    assert fit.spans()["cv_rmse"][0] == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_a_robust_fit_ignores_an_outlier_from_an_exact_line():
    x = np.arange(40.0)
    fit = bh.loess("y ~ x", {"x": x, "y": 2 * x + 99 * (x == 17)}, family="symmetric")
    assert_close(fit.predict(), 2 * x, atol=1e-8)


@pytest.mark.parametrize("surface", ["interpolate", "direct"])
def test_ties_that_fill_a_neighbourhood_give_their_mean(surface):
    x, y = np.repeat([0.0, 1, 2], 30), 100 + np.random.default_rng(0).normal(size=90)
    fit = bh.loess("y ~ x", {"x": x, "y": y}, span=0.2, surface=surface)
    assert codes(fit) == ["thin_neighbourhoods"]
    assert_close(fit.predict({"x": [0, 1, 2]}), y.reshape(3, 30).mean(axis=1))
    assert abs(fit.predict({"x": [0.5]})[0] - 100) < 1


def test_collinear_predictors_still_fit_a_line():
    fit = bh.loess("I(3 * x + 50) ~ I(x + 0) + I(2 * x)", MIXED)
    assert "thin_neighbourhoods" in codes(fit)
    assert_close(fit.predict(), 3 * MIXED["x"] + 50)


def test_a_wild_surface_is_reported():
    data = wave(100)
    data["x"][0] = 999_999
    assert "overshoot" in codes(bh.loess("y ~ x", data))


def test_a_curve_through_every_row_is_reported():
    square = {"x": [0, 0, 1, 1], "z": [0, 1, 0, 1], "y": [1, 4, 2, 8]}
    with pytest.warns(bh.BetahatWarning, match="passes through"):
        fit = bh.loess("y ~ x + z", square, degree=0, surface="direct")
    assert np.isnan(fit.glance()["sigma"])
    assert fit.plot().axes


def test_dates():
    days = np.datetime64("2020-01-01") + np.arange(200)
    y = wave(200)["y"]
    fit = bh.loess("y ~ day", pl.DataFrame({"day": days, "y": y}))
    assert_close(fit.predict(), bh.loess("y ~ x", {"x": np.arange(200), "y": y}).predict())
    assert "days since 2020-01-01" in fit.plot("curve").axes[0].get_xlabel()


@pytest.mark.parametrize(
    ("formula", "rows", "options", "message"),
    [
        ("y ~ x", 0, {}, "no rows"),
        ("y ~ x", 1, {}, "every row|only one"),
        ("y ~ x", 4, {}, "at least 5 rows, and this fit has only 4"),
        ("y ~ x", 160, {"span": 1e-9}, "Raise the span to 0.032"),
        ("y ~ x", 160, {"span": 0}, "span must be a number above 0"),
        ("y ~ x", 160, {"span": "auto"}, '"cv"'),
        ("y ~ x", 160, {"span": [0.5, None]}, "span must be"),
        ("y ~ x", 160, {"degree": 3}, "degree must be"),
        ("y ~ x", 160, {"family": "robust"}, "symmetric"),
        ("y ~ x", 160, {"weights": "x"}, "cannot be negative"),
        ("y ~ 1", 160, {}, "has none"),
        ("y ~ .", 160, {}, "one to four predictors"),
        ("y ~ a", 160, {}, "'a' holds the categories"),
        ("a ~ x", 160, {}, "must be numbers"),
        ("y ~ poly(x, 2)", 160, {}, "one column"),
        ("y ~ I(0 * x)", 160, {}, "nothing to smooth over"),
        ("y ~ I(1 / w0)", 160, {}, "infinite"),
        ("y ~ x + offset(z)", 160, {}, "Subtract it"),
    ],
)
def test_refusals(formula, rows, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.loess(formula, MIXED[:rows], **options)


def test_the_command(capsys):
    formula = "body_mass_g ~ flipper_length_mm"
    assert run(["loess", formula, "example:penguins", "--span", "0.4,0.8", "--json"]) == 0
    expected = bh.loess(formula, table("penguins"), span=[0.4, 0.8]).glance()
    assert json.loads(capsys.readouterr().out)["glance"] == expected
    assert run(["loess", formula, "example:penguins", "--span", "wide"]) == 2


def test_a_robust_fit_says_when_its_scale_has_vanished():
    data = {"x": list(range(40)), "y": [5 * (i % 7 == 0) for i in range(40)]}
    with pytest.warns(bh.BetahatWarning, match="exactly on the curve"):
        bh.loess("y ~ x", data, family="symmetric")


def test_the_range_of_a_date_is_shown_as_dates():
    days = np.datetime64("2020-01-01") + np.arange(50)
    assert "2020-02-19" in str(bh.loess("y ~ t", {"t": days, "y": np.sin(np.arange(50))}))
