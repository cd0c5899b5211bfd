import json

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.cli import run
from betahat.curves.additive import fitting, smooths
from tests.support import assert_close, case_name, codes, floats, reference, table

MIXED = table("mixed")


def wave(n, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    x, z = rng.random((2, n))
    truth = np.sin(2 * np.pi * x) + 2 * (z - 0.5)
    return pl.DataFrame({"x": x, "z": z, "truth": truth, "y": truth + rng.normal(0, noise, n)})


@pytest.mark.parametrize("case", reference("gam"), ids=case_name)
def test_it_is_within_a_small_fraction_of_a_standard_error_of_mgcv(case):
    options = dict(case["call"])
    data = table(options.pop("data"))
    fit = bh.gam(options.pop("formula"), data, **options)
    found = fit.predict(data[np.array(case["rows"]) - 1], interval="confidence", scale="link")
    errors = floats(case["std_error"])
    # mgcv uses the observed curvature, and minimises GCV over whole fits. We use the expected
    # curvature, and minimise it within each iteration.
    family = options.get("family")
    gcv = bool(family and options.get("method"))
    share = (
        0.2
        if gcv
        else 0.1
        if family in ("gamma", "inverse_gaussian", "negative_binomial")
        else 0.03
    )
    assert_close(floats(found["estimate"]) / errors, floats(case["eta"]) / errors, 0, share)
    assert_close(found["std_error"], errors, share)
    ordinary, count = fit.tidy()[: len(case["coefficients"])], len(case["edf"])
    gaps = (floats(ordinary["estimate"]) - case["coefficients"]) / case["coefficient_errors"]
    assert np.abs(gaps).max() < share
    assert_close(fit.tidy()["edf"][-count:], case["edf"], 0, 1.5 * share)
    assert_close(fit.tidy()["p_value"][-count:], case["p_value"], 0.1, 0.005)
    assert fit.glance()["deviance"] == pytest.approx(case["deviance"], rel=0.005)
    if family in (None, "binomial", "poisson"):
        assert fit.glance()["aic"] == pytest.approx(case["aic"], abs=1.5)


def test_a_straight_line_gets_about_two_degrees_of_freedom():
    edf = [bh.gam("I(y - sin(2 * pi * x)) ~ s(z)", wave(200, i)).glance()["edf"] for i in range(40)]
    assert np.median(edf) < 2.05 < np.mean(edf) + 0.06 < 2.6


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_about_one_in_twenty_tests_of_pure_noise_is_significant(family):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(150):
        y = rng.standard_normal(150) if family == "gaussian" else rng.integers(2, size=150)
        data = {"y": y, "x": rng.random(150).round(2), "z": rng.random(150).round(2)}
        p_values += list(bh.gam("y ~ s(x) + s(z)", data, family=family).p_values)
    assert 0.02 < np.mean(np.array(p_values) < 0.05) < 0.09


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
def test_the_bands_cover_about_95_percent(family):
    means, effects = [], []
    for seed in range(60):
        data, rng = wave(400, seed), np.random.default_rng(seed + 1_000)
        eta = data["truth"].to_numpy()
        y = {
            "poisson": rng.poisson(np.exp(eta)),
            "binomial": rng.binomial(1, 1 / (1 + np.exp(-eta))),
        }
        data = data.with_columns(y=y.get(family, data["y"]))
        fit = bh.gam("y ~ s(x) + s(z)", data, family=family)
        band = fit.predict(interval="confidence", scale="link")
        means.append(data["truth"].is_between(band["conf_low"], band["conf_high"]).mean())
        line = fit.partial_effect("s(z)")
        truth = 2 * (line["z"] - data["z"].mean())
        effects.append(truth.is_between(line["conf_low"], line["conf_high"]).mean())
    assert 0.93 < np.mean(means) < 0.98
    assert 0.92 < np.mean(effects) < 0.99


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_shortcuts_for_many_rows_change_little(family, monkeypatch):
    data = wave(70_000).with_columns(x=pl.col("x") ** 3, event=pl.col("y") > 0)
    formula = f"{'y' if family == 'gaussian' else 'event'} ~ s(x) + s(z)"
    quick = bh.gam(formula, data, family=family)
    monkeypatch.setattr(fitting, "_MANY", 10**6)
    band = bh.gam(formula, data.lazy(), family=family).predict(data[:500], interval="confidence")
    assert (abs(quick.predict(data[:500]) - band["estimate"]) < 0.05 * band["std_error"]).all()
    assert data.height > smooths._SAMPLE
    assert quick.partial_effect("s(x)")["x"][[0, -1]].to_list() == [
        data["x"].min(),
        data["x"].max(),
    ]


def test_a_basis_that_is_too_small_is_noticed_and_a_large_one_cleared():
    data = wave(1_000).with_columns(y=pl.col("y") + (30 * pl.col("x")).sin())
    small, large = (bh.gam(f"y ~ s(x, k = {k}) + s(z)", data) for k in (10, 30))
    assert small.check().tidy()["verdict"].to_list()[:2] in (
        ["problem", "ok"],
        ["problem", "unclear"],
    )
    assert ("basis_size" in codes(small), codes(large), codes(large.check())) == (True, [], [])
    alarms = [codes(bh.gam("y ~ s(x) + s(z)", wave(150, i)).check()) for i in range(60)]
    assert sum(map(bool, alarms)) <= 2


def test_smooths_that_can_stand_in_for_each_other_are_named():
    data = wave(300).with_columns(twin=pl.col("x") ** 2 + pl.col("z") / 100)
    assert "concurvity" in codes(bh.gam("y ~ s(x) + s(twin)", data).check())


def test_select_lets_a_useless_smooth_vanish():
    edf = [bh.gam("I(y - 2 * z) ~ s(x) + s(z)", wave(200, i), select=True).edf for i in range(15)]
    assert np.median(edf, axis=0)[1] < 0.05 < 4 < np.min(edf, axis=0)[0]


def test_units_change_nothing():
    other = MIXED.with_columns(x=pl.col("x") * 1e6 + 1e9, z=pl.col("z") / 1e9, y=pl.col("y") * 1e50)
    for formula in ("y ~ s(x) + s(z)", "y ~ s(x, z)", "y ~ te(x, z)"):
        assert_close(
            bh.gam(formula, other).predict() / 1e50, bh.gam(formula, MIXED).predict(), 0, 1e-4
        )


def test_without_a_smooth_it_is_a_glm():
    ours, theirs = (x("count ~ x + a", MIXED, family="poisson").tidy() for x in (bh.gam, bh.glm))
    assert_close(ours["estimate"], theirs["estimate"])
    assert_close(ours["std_error"], theirs["std_error"], 1e-4)


def test_a_curve_goes_on_straight_beyond_the_data():
    fit = bh.gam("y ~ s(x)", wave(200))
    assert_close(
        np.diff(fit.predict({"x": [2, 3, 4, None, -2, -3, -4]}), 2)[[0, -1]], [0, 0], 0, 1e-9
    )


def test_an_exact_curve_and_few_values_are_fitted():
    x = np.arange(6.0).repeat(4)
    fit = bh.gam("y ~ s(x)", {"x": x, "y": np.cos(x) + np.tile([-1, 1], 12) / 100})
    assert_close(fit.predict(), np.cos(x), 0, 1e-3)
    assert codes(fit) == ["k_lowered"]
    with pytest.warns(bh.BetahatWarning):
        assert_close(bh.gam("y ~ s(x)", {"x": x, "y": 3 * x}).predict(), 3 * x, 0, 1e-6)


def test_anova_tests_a_curve_against_a_line():
    data = wave(200)
    line, curve = bh.lm("y ~ x + z", data), bh.gam("y ~ s(x) + z", data)
    assert bh.anova(line, curve).glance()["p_value"] < 1e-10
    terms = bh.anova(bh.gam("y ~ s(x) + a", MIXED)).tidy()
    assert terms["term"].to_list() == ["a", "s(x)"]
    assert bh.compare(line, curve, folds=3).names[0] == "gam"


@pytest.mark.parametrize(("y", "name"), [("x > 0.5", r"s\(x\)"), ("abs(x - 0.5) > 0.2", "curves")])
def test_separation_is_found(y, name):
    with pytest.warns(bh.BetahatWarning, match=f"separation.*{name}"):
        bh.gam(f"I({y}) ~ s(x)", wave(100), family="binomial")


@pytest.mark.parametrize(
    ("formula", "code"),
    [
        ("y ~ s(x, by = a)", "by_without_term"),
        ("y ~ x + s(x)", "linear_and_smooth"),
        ("y ~ s(z) + x + I(2 * x)", "aliased"),
    ],
)
def test_slips_are_named(formula, code):
    assert code in codes(bh.gam(formula, MIXED))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(a)", "needs one column of numbers"),
        ("y ~ s(event)", "too few different points"),
        ("y ~ s(x, I(2 * x))", "lie on a line"),
        ("y ~ s(x, 4)", "backfit"),
        ("y ~ s(x, k = 1e6)", "at most 300"),
        ("y ~ s(x, K = 5)", "Did you mean 'k'"),
        ("y ~ s(x, bs = 're')", "bs must be"),
        ("y ~ s(x):a", "by = group"),
        ("y ~ s(x) + s(x, k = 5)", "twice"),
        ("y ~ s()", "wrong variables"),
        ("y ~ log(s(x))", "term of its own"),
        ("a ~ s(x)", "must be numbers"),
    ],
)
def test_bad_formulas_are_refused_with_their_cause(formula, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.gam(formula, MIXED)


def test_a_smooth_in_another_model_points_to_gam():
    with pytest.raises(bh.BetahatError, match="in gam"):
        bh.lm("y ~ s(x)", MIXED)


def test_the_command(capsys):
    formula = "sex ~ s(body_mass_g) + species"
    assert run(["gam", formula, "example:penguins", "--family", "binomial", "--json"]) == 0
    fit = bh.gam(formula, table("penguins"), family="binomial")
    assert json.loads(capsys.readouterr().out) == json.loads(fit.to_json())
    assert bh.roc(fit).glance()["auc"] > 0.9
