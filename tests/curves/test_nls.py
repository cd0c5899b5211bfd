import json

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from scipy import optimize

import betahat as bh
from betahat.cli import run
from betahat.core.errors import DataError, FitError, FormulaError, OptionError
from betahat.curves.nonlinear.curve import curve_of
from betahat.data.columns import Block
from betahat.formula.evaluation import evaluate
from tests.support import (
    REFERENCE,
    assert_close,
    assert_columns,
    case_name,
    codes,
    floats,
    reference,
    table,
)

MIXED = table("mixed")
X = np.linspace(0, 10, 60)
NOISE = np.random.default_rng(1).normal(size=X.size)
DECAY = {"x": X, "y": 5 * np.exp(-0.4 * X) + NOISE / 5}


def estimates(fit):
    return list(fit.coefficients.values())


def failing(formula, data, match, **options):
    with pytest.warns(bh.BetahatWarning, match=match):
        fit = bh.nls(formula, data, **options)
    assert fit.glance()["converged"] is False
    assert "NO" in str(fit)
    assert np.isnan(floats(fit.confint()["conf_low"])).all()
    return fit


def assert_as_in_r(fit, case):
    found = fit.tidy(method="wald")
    found = pl.concat([found.filter(pl.col("term") == term) for term in case["terms"]])
    assert_columns(found, case["tidy"])
    assert_close(found["p_value"], case["p_value"], atol=1e-300)
    assert_columns(fit.glance(), case["glance"])


@pytest.mark.parametrize("case", reference("nls"), ids=case_name)
def test_against_r(case):
    options = dict(case["call"])
    formula, data = options.pop("formula"), table(options.pop("data"))
    fit = bh.nls(formula, data, **options)
    assert list(fit.coefficients) == case["terms"]
    assert_as_in_r(fit, case)
    assert_as_in_r(bh.nls(formula, data, **options | {"start": None}), case)
    assert_columns(fit.predict(data[:3], interval="confidence"), case["predict"])
    limits = fit.confint()
    assert_columns(limits, case["exact_confint"])
    # R's own confint interpolates between a few refits.
    width = floats(limits["conf_high"] - limits["conf_low"])
    for side, values in case["confint"].items():
        assert (np.abs(floats(limits[side]) - values) < 0.01 * width).all()


@pytest.mark.parametrize("case", reference("nls_named"), ids=lambda case: case["formula"])
def test_self_starting_curves_against_r(case):
    fit = bh.nls(case["formula"], case["data"])
    assert list(fit.coefficients) == case["terms"]
    assert_as_in_r(fit, case)


@pytest.mark.parametrize("start", [None, {"a": 1, "b": 1}, {"a": 1}, {"b": 50}, {"a": 0, "b": 0}])
def test_mtcars_from_any_start(start):
    fit = bh.nls("mpg ~ a * exp(b * hp)", table("mtcars.csv"), start=start)
    assert_close(estimates(fit), [35.90138, -0.00423962], 2e-6)


def test_without_the_search_a_poor_start_fails_aloud():
    start = {"a": 1, "b": 1}
    failing("mpg ~ a * exp(b * hp)", table("mtcars.csv"), "converge", start=start, search=False)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{f}(p * x + q)" for f in ("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt")),
        *(f"{f}(p * x - q)" for f in ("sin", "cos", "tan", "asin", "acos", "atan", "abs", "I")),
        *(f"{f}(p * x - q)" for f in ("sinh", "cosh", "tanh", "plogis", "pnorm", "dnorm")),
        *("log(x + p, base = 2 + q)", "dnorm(x, sd = q, mean = p)", "plogis(x, p, q)"),
        *("(p + x)^q", "x^p/q^2", "p^x - -q", "2^(p * x)^q", "(x - p)^3/q", "(9 * p * x) %% q"),
        *("pmin(p * x, q, 0.6)", "pmax(x * p, q)", "ifelse(x > p & !(x > 0.8), log(x - p), q)"),
        *("q * floor(9 * p * x) + sign(x - p) * p", "p * (x > q | x < 0.2) + (9 * x) %/% p"),
    ],
)
def test_values_and_derivatives_match_the_plain_evaluator(text):
    x, theta = np.linspace(0.11, 0.93, 9), np.array([0.43, 0.29])

    def plain(p, q):
        return evaluate(text, Block(0, 9, {"x": x, "p": np.full(9, p), "q": np.full(9, q)}), {})

    curve = curve_of(text, ("p", "q"))
    inputs = [evaluate(f"as.numeric({v})", Block(0, 9, {"x": x}), {}) for v in curve.inputs]
    slopes = [(plain(*theta + h) - plain(*theta - h)) / 2e-6 for h in np.eye(2) * 1e-6]
    with np.errstate(all="ignore"):
        assert_close(curve.tangent(theta, inputs), [*slopes, plain(*theta)], atol=1e-8)
        assert_close(curve.tangent(np.array([theta] * 2), inputs)[1, :2], slopes, atol=1e-8)


@pytest.mark.parametrize(
    ("formula", "y", "expected"),
    [
        ("exponential(x)", 3 * np.exp(0.2 * X), {"initial": 3, "rate": 0.2}),
        ("power(x)", 2 * X**1.5, {"factor": 2, "exponent": 1.5}),
        ("michaelis_menten(x, half = K)", 7 * X / (2 + X), {"maximum": 7, "K": 2}),
        ("logistic(x)", 4 / (1 + np.exp(6 - X)), {"asymptote": 4, "midpoint": 6, "scale": 1}),
        (
            "gaussian(x) + gaussian(x)",
            np.exp(-((X - 7) ** 2) / 2) + 3 * np.exp(-2 * (X - 2) ** 2),
            {"height1": 3, "centre1": 2, "width1": 0.5, "height2": 1, "centre2": 7, "width2": 1},
        ),
        ("A * sin(2 * pi * x/T + p)", -2 * np.sin(9 * X + 2), {"A": 2, "T": 0.698, "p": -1.14}),
        ("v * x^h/(K^h + x^h)", X**0.5 / (2 + X**0.5), {"v": 1, "h": 0.5, "K": 4}),
    ],
)
def test_curves_start_themselves(formula, y, expected):
    fit = bh.nls(f"y ~ {formula}", {"x": X, "y": y + NOISE * 1e-5})
    assert list(fit.coefficients) == list(expected)
    assert_close(estimates(fit), list(expected.values()), 2e-3)
    assert not fit.findings


@pytest.mark.parametrize(("unit", "scale"), [(1e-9, 1e30), (1e12, 1e-40)])
def test_units_do_not_matter(unit, scale):
    y = 4 / (1 + np.exp(6 - X)) + NOISE / 5
    formula = "y ~ a/(1 + exp(b - c * x))"
    usual = bh.nls(formula, {"x": X, "y": y})
    other = bh.nls(formula, {"x": X * unit, "y": y * scale})
    for column in ("estimate", "std_error", "conf_low"):
        assert_close(floats(other.tidy()[column]) * [1 / scale, 1, unit], usual.tidy()[column])


def test_calendar_years_and_dates():
    rate = bh.nls("y ~ exponential(x)", DECAY).tidy()[1]
    years = bh.nls("y ~ exponential(x)", DECAY | {"x": X + 1000}).tidy()[1]
    assert_columns(years, rate.drop("term").to_dict())
    days = np.datetime64("2025-01-01") + np.arange(X.size)
    fit = bh.nls("y ~ exponential(day - min(day))", DECAY | {"day": days})
    assert_close(fit.coefficients["rate"], rate["estimate"][0] * X[1])
    assert_close(fit.predict({"day": days[5:7]}), fit.predict()[5:7])


def test_a_poor_optimum_is_noticed_and_bettered():
    data, start = {"x": X, "y": 3 * np.sin(4 * X) + NOISE / 2}, {"A": 1, "w": 1}
    fit = bh.nls("y ~ A * sin(w * x)", data, start=start)
    assert_close(estimates(fit), [3, 4], 0.1)
    assert codes(fit) == ["better_optimum"]
    local = bh.nls("y ~ A * sin(w * x)", data, start=start, search=False)
    assert local.converged
    assert codes(local) == ["residual_pattern"]


@pytest.mark.parametrize(("fast", "slow"), [(3, 0.2), (900, 800)])
def test_like_terms_come_back_in_the_order_of_the_start(fast, slow):
    data = {"x": X, "y": 5 * np.exp(-2 * X) + 2 * np.exp(-0.3 * X) + NOISE / 50}
    formula = "y ~ a * exp(-p * x) + b * exp(-q * x)"
    one = bh.nls(formula, data, start={"p": fast, "q": slow}).coefficients
    other = bh.nls(formula, data, start={"p": slow, "q": fast}).coefficients
    assert_close([one["p"], one["q"], other["p"], other["q"]], [2, 0.3, 0.3, 2], 0.05)


def test_a_start_may_choose_a_wave_that_the_search_takes_for_an_alias():
    data = {"x": np.arange(40.0), "y": np.cos(5 * np.arange(40)) + NOISE[:40] / 9}
    assert_close(bh.nls("y ~ cos(w * x)", data).theta, [2 * np.pi - 5], 1e-2)
    assert_close(bh.nls("y ~ cos(w * x)", data, start={"w": 5.01}).theta, [5], 1e-2)


def test_a_rival_optimum_is_reported():
    y = np.exp(-2 * (X - 2) ** 2) + np.exp(-2 * (X - 8) ** 2) + NOISE / 20
    assert "rival_optimum" in codes(bh.nls("y ~ gaussian(x)", {"x": X, "y": y}))


def test_a_pole_and_a_hopeless_curve_are_reported():
    assert codes(bh.nls("y ~ a/(x - b)", {"x": X, "y": 2 / (X - 4.15) + NOISE})) == ["pole"]
    assert codes(bh.nls("y ~ a * x", DECAY)) == ["worse_than_mean"]


def test_a_table_sorted_by_its_response_shows_no_pattern():
    x = np.arange(600) % 3
    data = pl.DataFrame({"x": x, "y": 2.0**x + np.random.default_rng(0).normal(size=600)})
    assert not bh.nls("y ~ exponential(x)", data.sort("y")).findings


@pytest.mark.parametrize(
    ("formula", "y"),
    [
        ("a + b * exp(c * x)", 2 * X),
        ("logistic(x)", 1.0 * (X > 5)),
        ("logistic(x)", np.exp(X / 3 + X**2 / 100) + NOISE),
        ("a * (1 - exp(-b * (x + 1)))", 5 - X / 10 + NOISE / 10),
    ],
)
def test_a_parameter_that_runs_off_is_not_converged(formula, y):
    assert codes(failing(f"y ~ {formula}", {"x": X, "y": y}, "converge")) == ["not_converged"]


def test_unidentifiable_parameters_are_named_and_the_rest_still_holds():
    fit = failing("y ~ a * exp(b * x + c)", DECAY, "cannot determine a, c")
    sound = bh.nls("y ~ a * exp(b * x)", DECAY)
    assert_close(fit.std_errors, [np.nan, sound.std_errors[1], np.nan])
    assert_close([fit.aic, fit.df_residual], [sound.aic, sound.df_residual])
    assert_columns(*(x.predict(interval="confidence").to_dict() for x in (fit, sound)))
    failing("y ~ a * exp(b * x)", {"x": [2] * 9, "y": range(9)}, "cannot determine a, b")
    failing("y ~ ifelse(x < c, a, b)", DECAY, "smoothly with c")


def test_data_without_noise_converges():
    with pytest.warns(bh.BetahatWarning, match="exact up to rounding"):
        fit = bh.nls("y ~ a * sin(w * x + p)", {"x": X, "y": 3 * np.sin(2 * X)})
    assert fit.converged
    assert_close(estimates(fit), [3, 2, 0], 1e-12, 1e-12)
    with pytest.warns(bh.BetahatWarning, match="as many coefficients"):
        assert_close(estimates(bh.nls("y ~ power(x)", {"x": [1, 2], "y": [3, 12]})), [3, 2])


@pytest.mark.parametrize("seed", range(6))
def test_a_broken_stick_reaches_the_best_of_all_its_breaks(seed):
    y = np.maximum(X - 4, 0) + np.random.default_rng(seed).normal(size=X.size)
    fit = bh.nls("y ~ a + b * pmax(x - c, 0)", {"x": X, "y": y})
    breaks = np.linspace(X[1], X[-3], 561)
    squares = [np.polyfit(np.maximum(X - c, 0), y, 1, full=True)[1][0] for c in breaks]
    assert fit.converged
    assert fit.deviance <= min(squares) * (1 + 1e-8)


@pytest.mark.parametrize(
    ("bounds", "term", "value"),
    [({"lower": {"b": -0.3, "a": 0}}, "b", -0.3), ({"upper": {"a": 4, "b": np.inf}}, "a", 4)],
)
def test_an_active_bound(bounds, term, value):
    fit = bh.nls("y ~ a * exp(b * x)", DECAY, **bounds)
    fixed = bh.nls("y ~ a * exp(b * x)", DECAY, lower={term: value}, upper={term: value})
    written = bh.nls("y ~ a * exp(b * x)".replace(term, f"({value})"), DECAY)
    assert fit.coefficients[term] == value
    assert value in fit.confint().filter(term=term).row(0)
    assert "active_bound" in codes(fit)
    assert (fit.converged, fit.glance()["n_at_bounds"], fit.df_residual) == (True, 1, X.size - 2)
    assert_close(estimates(fit), estimates(fixed))
    assert_columns(fixed.tidy().filter(pl.col("term") != term), written.tidy()[:, 1:].to_dict())


def test_a_bound_that_is_not_reached_changes_nothing():
    free = bh.nls("y ~ a * exp(b * x)", DECAY)
    fit = bh.nls("y ~ a * exp(b * x)", DECAY, lower={"a": 0, "b": -9}, upper={"b": 0})
    assert not fit.findings
    assert_columns(fit.tidy(), free.tidy()[:, 1:].to_dict())


def test_a_profile_that_levels_off_has_no_limit():
    fit = bh.nls("y ~ michaelis_menten(x)", {"x": X, "y": 60 * X / (60 + X) + NOISE})
    assert fit.converged
    assert (floats(fit.confint()["conf_low"]) > 0).all()
    assert np.isnan(floats(fit.confint()["conf_high"])).all()


def test_intervals_cover_the_truth():
    random, hits = np.random.default_rng(0), []
    for _ in range(200):
        y = 5 * np.exp(-0.4 * X[:25]) + random.normal(size=25) / 2
        fit = bh.nls("y ~ a * exp(b * x)", {"x": X[:25], "y": y}, start={"b": 0}, search=False)
        rows = [fit.confint().row(1), fit.predict({"x": [2.5]}, interval="confidence").row(0)]
        hits.append([x[-2] < true < x[-1] for x, true in zip(rows, [-0.4, 5 / np.e], strict=True)])
    assert_close(np.mean(hits, axis=0), [0.95, 0.95], 0.04)


def test_a_linear_formula_is_lm():
    fit = bh.nls("y ~ p + q * gappy + r * flag", MIXED, weights="w0")
    linear = bh.lm("y ~ gappy + flag", MIXED, weights="w0")
    assert_columns(fit.tidy(level=0.8), linear.tidy(level=0.8)[:, 1:].to_dict())
    assert_close(fit.vcov(), linear.vcov())
    for name in ("n", "n_dropped", "sigma", "log_lik", "aic", "bic", "deviance"):
        assert_close(fit.glance()[name], linear.glance()[name])
    assert_columns(linear.augment(), fit.augment()[:, MIXED.width :].to_dict())
    options = {"interval": "prediction", "level": 0.9, "weights": 2}
    assert_columns(fit.predict(MIXED, **options), linear.predict(MIXED, **options).to_dict())


def test_a_row_where_the_curve_is_undefined_has_no_prediction():
    fit = bh.nls("y ~ a * log(x + b)", {"x": X, "y": np.log(X + 1) + NOISE / 9})
    assert np.isnan(fit.predict({"x": [None, 1]})).tolist() == [True, False]
    with pytest.warns(bh.BetahatWarning, match="first is row 2"):
        assert np.isnan(fit.predict({"x": [1, -5]})).tolist() == [False, True]


@pytest.mark.parametrize(
    "opened",
    [pl.DataFrame, pl.LazyFrame, lambda x: dd.from_pandas(pl.DataFrame(x).to_pandas(), 3)],
)
def test_many_rows_are_searched_on_a_sample_and_fitted_on_all(opened):
    random = np.random.default_rng(0)
    x, w = random.uniform(0, 9, 50_000), random.uniform(1, 2, 50_000)
    rare = np.arange(x.size) == 777
    y = 2 * np.log(x + 0.01) + 5 * rare + random.normal(size=x.size)
    y[::50], kept = np.nan, np.arange(x.size) % 50 > 0
    data = opened({"x": x, "y": y, "w": w, "rare": rare})
    fit = bh.nls("y ~ a * log(x + b) + c * rare", data, weights="w")
    theta, covariance = optimize.curve_fit(
        lambda x, a, b, c: a * np.log(x + b) + c * rare[kept],
        *(x[kept], y[kept], [2, 0.01, 5], w[kept] ** -0.5),
        ftol=1e-15,
    )
    assert_close(estimates(fit), theta)
    assert_close(fit.std_errors, covariance.diagonal() ** 0.5)
    assert fit.glance()["n_dropped"] == 1_000


def test_a_narrow_peak_among_many_rows():
    x = np.linspace(0, 1000, 30_000)
    y = 1 + 4 * np.exp(-((x - 333) ** 2) * 2) + np.random.default_rng(0).normal(size=x.size) / 4
    fit = bh.nls("y ~ base + gaussian(x)", {"x": x, "y": y})
    assert_close(estimates(fit), [1, 4, 333, 0.5], 0.05)
    limits = (fit.confint(method=method)[:, 1:] for method in ("profile", "wald"))
    assert (0.1 * fit.std_errors > np.abs(np.subtract(*map(np.array, limits))).T).all()


def test_names():
    fit = bh.nls("cost ~ a * exp(k * x)", MIXED, start={"a": None, "k": 0})
    assert codes(fit) == ["parameter_hides_column"]
    assert_close(estimates(bh.nls("cost ~ exponential(x, a, k)", MIXED)), estimates(fit))
    assert_close(estimates(bh.nls("COST ~ X * exp(p * x)", MIXED)), estimates(fit))
    assert codes(bh.nls("count ~ p * x + exposre", MIXED)) == ["parameter_like_column"]
    assert codes(bh.nls("cost ~ p * e^x", MIXED)) == ["e_is_parameter"]


@pytest.mark.parametrize(
    ("formula", "options", "error", "match"),
    [
        ("~ p * x", {}, FormulaError, "no response"),
        ("yy ~ p * x", {}, FormulaError, "no column 'yy'"),
        ("y ~ x + z", {}, FormulaError, "no parameter"),
        ("y ~ p * .", {}, FormulaError, "dot"),
        ("y ~ p:x", {}, FormulaError, "not arithmetic"),
        ("y ~ poly(p * x, 2)", {}, FormulaError, "cannot hold a parameter"),
        ("y ~ exp(p, x)", {}, FormulaError, "arguments of exp"),
        ("y ~ logistic(x, rate = p)", {}, FormulaError, "x, asymptote, midpoint, scale"),
        ("y ~ p * exp(q * exposre)", {}, FormulaError, "Did you mean 'exposure'"),
        ("y ~ p * exp(q * trails) + r * x", {}, FormulaError, "Did you mean 'trials'"),
        ("y ~ p * exp(q * X)", {}, FormulaError, "no column 'X', but it has 'x'"),
        ("y ~ p * Annual Income (k$)", {}, FormulaError, "backticks"),
        ("y ~ y * x", {"start": {"y": 1}}, FormulaError, "in the response"),
        ("y ~ a * exp(p * x)", {}, DataError, "name it in start"),
        ("y ~ p * poly(x, 2)", {}, DataError, "several columns"),
        ("y ~ p * log(x)", {}, DataError, "no logarithm"),
        ("a ~ p * x", {}, DataError, "must be numbers"),
        ("y ~ rate * x", {"start": {"rat": 1}}, OptionError, "Did you mean 'rate'"),
        ("y ~ p * x", {"start": [1]}, OptionError, "must be a dict"),
        ("y ~ p * x", {"start": {"p": "1"}}, OptionError, "finite number"),
        ("y ~ p * x", {"lower": {"p": np.inf}}, OptionError, "finite number"),
        ("y ~ p * x", {"lower": {"p": 2}, "upper": {"p": 1}}, OptionError, "above its upper"),
        ("y ~ p * x", {"lower": {"p": 2}, "start": {"p": 1}}, OptionError, "outside its bounds"),
        ("y ~ p * z^q", {"search": False}, OptionError, "'q' must have a value"),
        ("y ~ log(x + p)", {"search": False, "start": {"p": 0}}, FitError, "row 1, where x is"),
        ("y ~ sqrt(-z - p^2)", {}, FitError, "every value"),
    ],
)
def test_refusals(formula, options, error, match):
    with pytest.raises(error, match=match):
        bh.nls(formula, MIXED, **options)


@pytest.mark.parametrize(
    ("x", "y", "match"),
    [
        ([], [], "no rows"),
        ([1], [2], "constant"),
        ([1, 2], [2, 3], "fewer rows than parameters"),
        ([None, None], [1, 2], "lacks a value"),
        ([1, 2, np.inf, 4], [1, 2, 3, 4], "infinite value in row 3"),
    ],
)
def test_degenerate_data(x, y, match):
    with pytest.raises(bh.BetahatError, match=match):
        bh.nls("y ~ logistic(x)", {"x": x, "y": y})


def test_a_named_curve_is_refused_outside_nls():
    with pytest.raises(FormulaError, match="only nls"):
        bh.lm("y ~ logistic(x)", MIXED)


def test_it_is_judged_like_any_model():
    fit, line = bh.nls("y ~ a * exp(b * x)", DECAY), bh.lm("y ~ x", DECAY)
    assert_close(bh.cross_validate(fit).glance()["rmse"], fit.sigma, 0.1)
    assert bh.compare(fit, line).tidy()[0, 0] == "nls"
    assert_close(bh.bagging(fit, bags=5).predict(DECAY), fit.predict(), atol=0.2)
    larger = bh.nls("y ~ a * exp(b * x) + c", DECAY)
    test = bh.anova(fit, larger)
    assert_close(test.glance()["statistic"], (fit.deviance - larger.deviance) / larger.sigma**2)
    assert codes(test) == ["nesting_unknown"]


def test_the_command(capsys, tmp_path):
    data, saved = str(REFERENCE / "mixed.csv"), str(tmp_path / "curve.bh")
    words = ["nls", "cost ~ a * exp(p * x)", data, "--start", "a,p=0.3", "--lower", "p=0.2"]
    assert run([*words, "--no-search", "--json", "--save", saved]) == 0
    document = json.loads(capsys.readouterr().out)
    assert document["tidy"][1]["estimate"] == 0.2
    assert document["glance"]["n_guesses"] == 0
    assert run(["predict", saved, data, "--interval", "prediction"]) == 0
    assert "conf_high" in capsys.readouterr().out
    assert run([*words, "--upper", "p=big"]) == 2
    assert "NAME=NUMBER" in capsys.readouterr().err
