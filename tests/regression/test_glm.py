import warnings

import numpy as np
import pytest
from scipy import optimize, special

import betahat as bh
from betahat.regression import irls
from tests.support import assert_close, assert_columns, codes, floats, table

MIXED = table("mixed")


def separated(formula, data, **options):
    with pytest.warns(bh.BetahatWarning, match="separation"):
        fit = bh.glm(formula, data, **({"family": "binomial"} | options))
    return next(finding.message for finding in fit.findings if finding.code == "separation")


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_quasi_separation_names_the_term(link):
    data = {"x": [0, 0, 0, 0, 1, 1, 1, 1], "y": [0, 1, 0, 1, 1, 1, 1, 1]}
    assert "separation by x:" in separated("y ~ x", data, link=link)


def test_separation_names_only_the_terms_that_cause_it():
    assert "separation by z:" in separated("I(z > 4) ~ x + z + a", MIXED)
    assert "separation by x, z:" in separated("I(z + 2 * x > 4) ~ x + z", MIXED)
    assert "separation by a:" in separated('I(event == 1 & a != "ana") ~ x + a', MIXED)
    assert "separation by a:" in separated(
        'I(count * (a != "bea")) ~ x + a', MIXED, family="poisson"
    )


def has_no_maximum(x, y):
    """Konis' linear programme: can some direction improve a row's fit and harm none?"""
    signed = np.column_stack([np.ones(len(y)), x]) * (2 * y - 1)[:, None]
    return optimize.linprog(-signed.sum(0), -signed, np.zeros(len(y)), bounds=(-1, 1)).fun < -1e-7


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separation_agrees_with_linear_programming(link):
    rng, verdicts = np.random.default_rng(7), []
    for _ in range(150):
        n, p = rng.integers(8, 40), rng.integers(1, 5)
        x = rng.normal(size=(n, p)).round(rng.choice([0, 3]))
        y = (x @ rng.normal(scale=2, size=p) + rng.logistic(size=n) > 0).astype(int)
        if y.min() == y.max():
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", bh.BetahatWarning)
            data = {"y": y, **{f"x{j}": x[:, j] for j in range(p)}}
            fit = bh.glm("y ~ .", data, family="binomial", link=link)
        verdicts.append(has_no_maximum(x, y))
        assert ("separation" in codes(fit), fit.converged) == (verdicts[-1], not verdicts[-1])
    assert 0.2 < np.mean(verdicts) < 0.8


def test_an_extreme_predictor_is_not_separation():
    x = MIXED["x"].to_numpy().copy()
    x[MIXED["event"].arg_max()] = 1e5
    assert codes(bh.glm("y ~ x", {"y": MIXED["event"], "x": x}, family="binomial")) == []


def test_step_halving_finds_a_fit_for_which_r_needs_starting_values():
    fit = bh.glm("count ~ exposure + b", MIXED, family="poisson", link="identity")
    assert fit.converged
    assert_close(fit.augment()["fitted"].sum(), MIXED["count"].sum(), 1e-9)


def test_a_fit_on_the_boundary_says_so():
    data = {"x": range(8), "y": [0, 0, 0, 1, 0, 4, 9, 14]}
    with pytest.warns(bh.BetahatWarning, match="edge of the means"):
        bh.glm("y ~ x", data, family="poisson", link="identity")


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma", "negative_binomial"])
@pytest.mark.parametrize("rare_rows", [0, 12])
def test_a_start_from_a_sample_changes_nothing(family, rare_rows, monkeypatch):
    rng, n = np.random.default_rng(8), 100_000
    x, g = rng.normal(size=n), np.sort(rng.integers(12, size=n))
    g[:rare_rows] = 99
    mean = np.exp(x / 2 + g % 3 / 4)
    y = {
        "binomial": rng.random(n) < special.expit(np.log(mean)),
        "gamma": rng.gamma(3, mean / 3),
    }.get(family, rng.negative_binomial(30, 30 / (30 + mean)))
    arguments = "y ~ x + I(2 * x) + factor(g)", {"y": y, "x": x, "g": g}
    options = {"family": family, "link": None if family == "binomial" else "log"}
    warm = bh.glm(*arguments, **options)
    monkeypatch.setattr(irls, "_warm_start", lambda likelihood: None)
    cold = bh.glm(*arguments, **options)
    assert_columns(warm.tidy(), cold.tidy()["estimate", "std_error"].to_dict(), 1e-6)
    assert warm.glance()["interval"] == "wald"


def test_probabilities_of_both_classes():
    fit = bh.glm("b ~ y", MIXED, family="binomial", positive="high")
    chances = fit.predict_proba(MIXED)
    assert chances.columns == ["high", "low"]
    assert_close(chances["high"], fit.predict(MIXED), 1e-15)
    assert_close(chances["low"], 1 - fit.predict(MIXED), 1e-15)
    band = fit.predict({"y": [-40, 3, 40]}, interval="confidence")
    assert (np.diff(np.pad(band["conf_low", "estimate", "conf_high"], ((0, 0), (1, 0)))) >= 0).all()
    assert band["conf_high"].max() <= 1
    assert_close(special.expit(fit.predict(scale="link")), fit.predict(), 1e-12)


def test_odds_ratios_are_exponentiated_estimates_and_limits():
    fit = bh.glm("event ~ x", MIXED, family="binomial")
    names = ("estimate", "conf_low", "conf_high")
    assert_columns(fit.odds_ratios(), {name: np.exp(floats(fit.tidy()[name])) for name in names})
    with pytest.raises(bh.BetahatError, match="need the logit link"):
        bh.glm("event ~ x", MIXED, family="binomial", link="probit").odds_ratios()


def test_overdispersion_is_noticed():
    assert codes(bh.glm("burst ~ x", MIXED, family="poisson")) == ["overdispersion"]
    assert (
        codes(bh.glm("count ~ x + z + a + b", MIXED, family="poisson", offset="log(exposure)"))
        == []
    )


def test_counts_with_no_extra_variance_have_infinite_theta():
    fit = bh.glm("k ~ x", MIXED.filter(MIXED["k"] < 5), family="negative_binomial")
    assert (fit.glance()["theta"], codes(fit)) == (np.inf, ["theta_infinite"])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"family": "poison"}, "Did you mean 'poisson'"),
        ("count ~ x", {"family": "poisson", "link": "logit"}, "link must be one of"),
        ("y ~ x", {"family": "poisson"}, r"cannot be negative. In row \d+, y is -"),
        ("count ~ x", {"family": "gamma"}, "above zero"),
        ("k ~ x", {"family": "binomial"}, "needs two values, but 'k' has more"),
        ("a ~ x", {"family": "binomial"}, "'a' has 3.*multinom"),
        ("I(k > 0) ~ x", {"family": "binomial"}, "is constant"),
        ("cbind(0 * k, k) ~ x", {"family": "binomial"}, "is constant"),
        ("cbind(k, k - 2) ~ x", {"family": "binomial"}, "cannot be negative"),
        ("b ~ x", {"family": "binomial", "positive": "hihg"}, "Did you mean 'high'"),
        ("count ~ x", {"family": "poisson", "positive": 1}, "positive needs"),
        ("count ~ x", {"family": "poisson", "theta": 1}, "theta belongs"),
        ("count ~ 0 + x", {"family": "poisson", "link": "identity"}, "No coefficients were found"),
        ("y ~ x", {"robust": "HC9"}, "robust must be one of"),
        ("y ~ x", {"robust": "HC3", "cluster": "g"}, "must be HC0 or HC1"),
        ("y ~ x", {"cluster": "k > 0"}, "only one"),
    ],
)
def test_bad_input_names_its_cause(formula, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.glm(formula, MIXED, **options)


@pytest.mark.parametrize("n", [20_000, 100_000])
def test_a_small_level_of_high_risk_among_rare_events(n):
    rng = np.random.default_rng(0)
    x, risky = rng.normal(size=n), np.arange(n) < 10
    y = np.where(risky, np.arange(n) % 2, rng.random(n) < special.expit(x - 5))
    fit = bh.glm("y ~ x + risky", {"y": y, "x": x, "risky": risky}, family="binomial")
    assert codes(fit) == []
    assert_close(fit.predict()[:10].sum(), 5, 1e-8)


@pytest.mark.parametrize(
    ("link", "log_p"), [("logit", special.log_expit), ("probit", special.log_ndtr)]
)
def test_a_badly_missed_row_counts_in_full(link, log_p):
    rng = np.random.default_rng(0)
    x = rng.normal(size=10_000)
    y = rng.random(10_000) < special.expit(2 * x)
    x[0], y[0] = 99, False
    fit = bh.glm("y ~ x", {"y": y, "x": x}, family="binomial", link=link)

    def deviance(beta):
        return -2 * log_p((2 * y - 1) * (beta[0] + beta[1] * x)).sum()

    best = optimize.minimize(deviance, [0, 0], method="Nelder-Mead", options={"xatol": 1e-9})
    assert_close([*fit.tidy()["estimate"], fit.deviance], [*best.x, best.fun], 1e-6, 1e-6)
    upper = fit.confint()["conf_high"][1]
    rise = optimize.minimize_scalar(lambda a: deviance([a, upper])).fun - best.fun
    assert_close(rise, 3.8415, 1e-3)
    assert codes(fit) == ["impossible_row"]


def test_an_exact_gaussian_fit_warns():
    with pytest.warns(bh.BetahatWarning, match="exact up to rounding"):
        bh.glm("y ~ x", {"x": range(9), "y": [0.1 + 0.3 * x for x in range(9)]})


@pytest.mark.parametrize("code", [1e7, 1e8, 1e10])
def test_a_code_for_missing_is_not_separation(code):
    data = {"y": [0, 1, 0, 1, 0, 1, 1, 1], "x": [1, 2, 3, 4, 5, 6, 7, code]}
    fit, without = (
        bh.glm("y ~ x", {k: v[:n] for k, v in data.items()}, family="binomial") for n in (8, 7)
    )
    assert codes(fit) == []
    assert_columns(fit.tidy(), without.tidy()["estimate", "std_error"].to_dict(), 1e-5)


def test_a_log_link_cannot_reach_a_mean_of_zero():
    data = {"y": [0, 0, 0, 1, 2, 3], "g": list("aaabbb")}
    assert "separation by g:" in separated("y ~ g", data, family="gaussian", link="log")


def test_an_impossible_mean_is_not_predicted():
    with pytest.warns(bh.BetahatWarning, match="first is row 2"):
        means = bh.glm("cost ~ x", MIXED, family="gamma").predict({"x": [0, 50]})
    assert np.isnan(means).tolist() == [False, True]
