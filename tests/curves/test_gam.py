import json

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.cli import run
from betahat.curves.additive import fitting, smooths
from betahat.curves.additive.contours import contour
from betahat.curves.additive.effects import effect_chart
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


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_anova_rejects_about_one_true_line_in_twenty(family):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(150):
        x = rng.random(100).round(2)
        y = rng.normal(x) if family == "gaussian" else rng.binomial(1, 1 / (1 + np.exp(1 - 2 * x)))
        data = {"x": x, "y": y}
        line = (
            bh.lm("y ~ x", data) if family == "gaussian" else bh.glm("y ~ x", data, family=family)
        )
        p_values.append(bh.anova(line, bh.gam("y ~ s(x)", data, family=family)).glance()["p_value"])
    assert 0.01 < np.mean(np.array(p_values) < 0.05) < 0.1


@pytest.mark.parametrize("smooth", ["", " + s(x, k = 3, fx = TRUE)"])
def test_anova_of_terms_is_of_type_three(smooth):
    fit = bh.gam(f"y ~ a * z{smooth}", MIXED)
    columns = (
        fit.design.smooths[0].fill(np.empty((2, len(MIXED))), floats(MIXED["x"])) if smooth else []
    )
    extra = {f"c{j}": x for j, x in enumerate(columns)}
    same = bh.lm(" + ".join(["y ~ a * z", *extra]), MIXED.with_columns(**extra))
    ours, theirs = (
        bh.anova(x, type=3).tidy().filter(pl.col("term").is_in(["a", "z", "a:z"]))
        for x in (fit, same)
    )
    assert_close(ours["p_value"], theirs["p_value"])


@pytest.mark.parametrize(
    ("small", "large", "nested"),
    [
        ("s(x)", "te(x, z)", True),
        ("s(x) + s(z)", "te(x, z)", True),
        ("s(x) + s(z)", "s(x, z)", True),
        ("a + s(x)", "a + s(x, by = a)", True),
        ("s(x)", "s(z)", False),
        ("s(x)", "s(x, by = z)", False),
        ("a + s(x)", "te(x, z)", False),
    ],
)
@pytest.mark.filterwarnings("ignore:Neither of models")
def test_anova_judges_nesting_by_the_variables_of_smooths(small, large, nested):
    result = bh.anova(*(bh.gam(f"y ~ {x}", MIXED) for x in (small, large)))
    assert codes(result) == ["approximate_test" if nested else "not_nested"]
    assert (result.glance()["p_value"] is not None) == nested


def test_intervals_without_a_smooth_are_those_of_lm(tmp_path):
    data = wave(50).with_columns(w=pl.col("z") + 1)
    ours, theirs = (x("y ~ x", data, weights="w") for x in (bh.gam, bh.lm))
    assert_close(ours.confint(level=0.8)["conf_low"], theirs.confint(level=0.8)["conf_low"])
    assert bh.gam("y ~ s(x) + z", data).confint()["term"].to_list() == ["(Intercept)", "z"]
    ours.save(tmp_path / "fit.bh")
    for fit in (ours, bh.load(tmp_path / "fit.bh")):
        assert_close(*(x.predict(data, interval="prediction")["conf_high"] for x in (fit, theirs)))


def test_a_smooth_of_nothing_has_no_negative_edf():
    assert bh.gam("y ~ s(x, by = zero)", wave(200).with_columns(zero=0)).edf[0] >= 0


def test_effects_are_given_in_their_own_terms():
    days = np.datetime64("2020-01-01") + np.arange(200)
    fit = bh.gam("y ~ s(day) + s(x, by = z)", wave(200).with_columns(day=days))
    assert (fit.partial_effect("s(day)", points=200)["day"].to_numpy() == days).all()
    dated, varying = effect_chart(fit).panels
    assert (dated.x.label, varying.y.label) == ("day, in days since 2020-01-01", "Coefficient of z")


def test_the_contours_of_a_bowl_are_circles():
    x, y = np.meshgrid(*[np.linspace(-1, 1, 40)] * 2)
    ends = contour(np.stack([x, y, x**2 + y**2]), 0.25)
    assert_close(np.hypot(ends[::2], ends[1::2]).ravel(), np.full(ends.size // 2, 0.5), 0.01)
    assert np.hypot(*(ends[:2] - ends[2:])).sum() == pytest.approx(np.pi, rel=0.01)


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
