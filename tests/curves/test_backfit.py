"""gam(method="backfit"): the gam package's numbers, and fits that are hard or impossible."""

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.curves.backfit import local, scoring
from tests.support import assert_close, case_name, codes, floats, reference, table

MIXED = table("mixed")


def backfit(formula, data=MIXED, **options):
    return bh.gam(formula, data, method="backfit", **options)


@pytest.mark.parametrize("case", reference("backfit"), ids=case_name)
def test_against_r(case):
    options = dict(case["call"])
    data, written = table(options.pop("data")), options.pop("formula")
    fit = backfit(case["achieved"], data, **options)
    assert fit.converged
    assert_close([fit.glance()[name] for name in case["glance"]], list(case["glance"].values()))
    rows = data[case["rows"]]
    assert_close(fit.predict(rows), fit.family.link.mean(floats(case["eta"])))
    errors = fit.predict(rows, interval="confidence", scale="link")["std_error"]
    assert_close(errors, case["std_error"])
    tidy = {row["term"]: row for row in fit.tidy().to_dicts()}
    for i, term in enumerate(case["smooths"]["term"]):
        (label,) = (x.label for x in fit.smooths if term.startswith(x.label[:-1]))
        for name in ("edf", "statistic", "p_value"):
            # R takes a p-value from 1, so it has no digits below rounding error.
            assert_close([tidy[label][name]], [case["smooths"][name][i]], atol=1e-15)
    for name, value in case["coefficients"].items():
        # R centres the columns of lo(), which moves the intercept.
        if not ("lo(" in written and name.startswith(("(Intercept)", "lo("))):
            straight = name[2:-1].split(",")[0] if name.startswith("s(") else name
            assert_close([tidy[straight]["estimate"]], [value], label=name)
    if "lo(" in written:
        moved = rows.with_columns(**{name: pl.Series(x) for name, x in case["new"].items()})
        assert_close(fit.predict(moved), case["predicted"])
    assert_close(backfit(written, data, **options).predict(rows), fit.predict(rows), 1e-3)


@pytest.mark.parametrize("case", reference("backfit_spline"), ids=case_name)
def test_a_spline_at_new_points_and_beyond_its_range(case):
    call = case["call"]
    fit = backfit(f"{call['y']} ~ s({call['x']}, {case['df']})", table(call["data"]))
    assert_close(fit.predict({call["x"]: case["at"]}), case["predicted"])


@pytest.mark.parametrize("variables", ["x", "x, z"])
def test_a_quadratic_lo_is_loess_with_its_polynomial_refitted(variables):
    data = MIXED.unique("x", maintain_order=True)
    fit = backfit(f"y ~ lo({variables}, degree = 2)", data)
    polynomial = "x + I(x^2)" + " + z + I(z^2) + x:z" * ("z" in variables)
    linear = bh.lm(f"y ~ {polynomial}", data)
    rest = data.with_columns(y=data["y"] - linear.predict())
    smooth = bh.loess(f"y ~ {variables.replace(',', ' +')}", rest, span=0.5)
    bend = bh.lm(f"I(y - residual) ~ {polynomial}", smooth.augment()).row_measures()["residual"]
    assert_close(fit.predict(), linear.predict() + bend)
    assert fit.edf == pytest.approx(smooth.glance()["edf"])


def test_a_lo_too_large_to_hold_gives_the_same_fit(monkeypatch):
    held = backfit("y ~ lo(x) + lo(z)").predict()
    monkeypatch.setattr(local, "_MOST_HELD", 0)
    assert_close(backfit("y ~ lo(x) + lo(z)").predict(), held)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_straight_smooths_are_a_glm(family):
    options = {"family": family, "offset": "log(exposure)", "weights": "w0"}
    fit, plain = (
        backfit("burst ~ s(x, 1) + a", **options),
        bh.glm("burst ~ x + a", MIXED, **options),
    )
    assert_close(fit.predict(), plain.predict())
    assert_close(fit.tidy()["std_error"][:4], plain.tidy()["std_error"])
    assert fit.glance()["aic"] == pytest.approx(plain.aic)


def test_theta_is_the_best_for_the_fitted_means():
    fit = backfit("burst ~ s(x) + lo(z)", family="negative_binomial")
    means = bh.glm(
        "burst ~ offset(linear_predictor) - 1", fit.augment(), family="negative_binomial"
    )
    assert fit.glance()["theta"] == pytest.approx(means.glance()["theta"], rel=1e-6)


def test_nearly_dependent_terms_converge_whatever_their_order():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    data = {"x": x, "z": x + rng.normal(0, 0.01, 500), "y": np.sin(2 * x) + rng.normal(size=500)}
    one, other = backfit("y ~ s(x, 12) + s(z, 12)", data), backfit("y ~ s(z, 12) + s(x, 12)", data)
    assert one.converged
    assert_close(one.partial_effect("s(x)")["estimate"], other.partial_effect("s(x)")["estimate"])


def test_the_effects_add_up_to_the_prediction():
    fit = backfit("y ~ s(x) + lo(z, degree = 2)")
    x, z = fit.partial_effect("s(x)", points=7), fit.partial_effect("lo(z)", points=7)
    rest = fit.predict({"x": x["x"], "z": z["z"]}) - floats(x["estimate"] + z["estimate"])
    assert_close(rest, [MIXED["y"].mean()] * 7)


def test_the_test_of_a_straight_line_holds_its_level():
    rng, x = np.random.default_rng(0), floats(MIXED["x"])
    fits = (backfit("y ~ s(x)", {"x": x, "y": x + rng.normal(size=160)}) for _ in range(300))
    assert 0.02 < np.mean([fit.tidy()["p_value"][-1] < 0.05 for fit in fits]) < 0.09


def test_units_and_skew_do_not_matter():
    base = backfit("y ~ s(exp(3 * x)) + lo(z, y2)")
    moved = backfit("y ~ s(1e40 * exp(3 * x)) + lo(z / 1000, y2 + 1e4)")
    assert base.tidy()["edf"][-2] == pytest.approx(3)
    assert_close(moved.predict(), base.predict())


def test_it_never_stops_early_in_silence(monkeypatch):
    monkeypatch.setattr(scoring, "_MOST_SWEEPS", 2)
    for response, family in (("y", "gaussian"), ("count", "poisson")):
        with pytest.warns(bh.BetahatWarning, match="had not converged"):
            assert not backfit(f"{response} ~ s(x) + s(y2)", family=family).glance()["converged"]


@pytest.mark.parametrize(
    ("formula", "term"),
    [("I(abs(x) > 1) ~ s(x) + z", r"s\(x\)"), ("I(event > 0 & a != 'ana') ~ s(x) + a", "a")],
)
def test_separation_is_named(formula, term):
    with pytest.warns(bh.BetahatWarning, match=f"separation by {term}"):
        assert codes(backfit(formula, family="binomial")).count("separation") == 1


def test_few_values_lower_the_df():
    fit = backfit("y ~ s(w0) + s(event)")
    assert codes(fit) == ["df_lowered"] * 2
    assert_close(fit.predict(), bh.lm("y ~ factor(w0) + event", MIXED).predict(), 1e-5)


def test_it_can_be_judged_and_compared():
    fit = backfit("b ~ s(y) + lo(x)", family="binomial")
    assert bh.cross_validate(fit, folds=3).glance()["n"] == bh.confusion(fit).glance()["n"] == 160
    assert bh.roc(fit).glance()["auc"] > 0.5
    curved = backfit("y ~ s(x) + z")
    nested = bh.anova(bh.lm("y ~ x + z", MIXED), curved).tidy()
    assert nested["p_value"][-1] == pytest.approx(bh.anova(curved).tidy()["p_value"][-1])


@pytest.mark.parametrize(
    ("formula", "rows", "message"),
    [
        ("y ~ te(x, z)", 160, "default method"),
        ("y ~ s(x, k = 5)", 160, "default method"),
        ("y ~ s(x, by = a)", 160, "default method"),
        ("y ~ s(x, z)", 160, "wrong variables"),
        ("y ~ lo(x, 0.5)", 160, "wrong variables"),
        ("y ~ s(x, 0.5)", 160, "df must be a number of at least 1"),
        ("y ~ s(x, 3, df = 4)", 160, "twice"),
        ("y ~ lo(x, degree = 3)", 160, "degree must be 1 or 2"),
        ("y ~ lo(x, spam = 1)", 160, "Did you mean 'span'"),
        ("y ~ lo(k)", 160, "4 distinct values"),
        ("y ~ s(x) + lo(x)", 160, "twice"),
        ("y ~ s(x):a", 160, "interaction"),
        ("y ~ s(y)", 160, "response itself"),
        ("y ~ s(a)", 160, "holds the categories"),
        ("y ~ s(0 * x)", 160, "nothing to smooth over"),
        ("y ~ s(x) + s(z)", 8, "9 degrees of freedom and only 8 rows"),
        ("y ~ s(x)", 0, "no rows"),
    ],
)
def test_refusals(formula, rows, message):
    with pytest.raises(bh.BetahatError, match=message):
        backfit(formula, MIXED[:rows])


@pytest.mark.parametrize("far", [999_999, -999_999, 1e7])
def test_a_sentinel_does_not_disturb_the_spline(far):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 150)
    y = np.sin(x) + rng.normal(size=150)
    near, fit = (
        bh.gam("y ~ s(x)", {"x": np.r_[first, x[1:]], "y": y}, method="backfit")
        for first in (np.sign(far) * 1e4, far)
    )
    assert_close(fit.df, [3])
    assert_close(fit.deviance, near.deviance, rtol=1e-4)


def test_curves_need_a_level():
    with pytest.raises(bh.BetahatError, match="needs a level"):
        bh.gam("y ~ s(x) - 1", table("mixed"), method="backfit")
