import re

import numpy as np
import pytest
from scipy import special, stats

import betahat as bh
from betahat.numeric import normality
from betahat.regression.checks import errors
from tests.support import assert_close, case_name, codes, fit_case, reference, shared, table

MIXED = table("mixed")


def rows_of(fit):
    return {row["term"]: row for row in fit.check().tidy().iter_rows(named=True)}


def verdicts(fit):
    return {check.name: check.verdict for check in fit.check().checks}


def assert_test(row, expected, label=""):
    for name, value in expected.items():
        # R computes a far tail of Durbin-Watson as a difference from 1, so to about 1e-15.
        assert_close(row[name], value, 1e-6, 1e-14, f"{label} {name}")


@pytest.mark.parametrize("case", reference("checks"), ids=case_name)
def test_against_r(case):
    fit = fit_case(case["call"])
    rows, checks = rows_of(fit), fit.check()
    for name, expected in case["tests"].items():
        assert_test(rows[name], expected, name)
    assert checks.unusual_rows()["row"][0] == case["influential"]
    if "vif" in case:
        assert_close(checks.vif()["vif"], case["vif"])


@pytest.mark.parametrize("case", reference("small_samples"), ids=lambda case: str(len(case["y"])))
def test_small_samples_against_r(case):
    assert_close(normality.shapiro_wilk(np.array(case["y"])), list(case["shapiro"].values()))
    if "durbin_watson" in case:
        fit = bh.lm("y ~ x", {"y": case["y"], "x": case["x"]})
        assert_test(rows_of(fit)["independence"], case["durbin_watson"])


def test_biomass():
    rows = rows_of(bh.lm("BIO ~ PH + K", shared("biomasa.txt")))
    assert_test(rows["normality"], {"p_value": 0.00482955})
    assert_test(rows["constant_variance"], {"p_value": 0.9454293})
    assert_close(rows["independence"]["statistic"], 0.87348762)
    assert_close(rows["independence"]["p_value"], 4.69875e-06, 0, 5e-12)


def simulated(n, seed=0):
    rng = np.random.default_rng(seed)
    data = {
        "x": rng.normal(size=n),
        "z": rng.normal(size=n),
        "g": rng.choice(list("abcdefghijk"), n),
    }
    return rng, data, data["x"] + data["z"] / 2


def test_many_blocks_agree_with_whole_array_formulas(monkeypatch):
    n = 300_000
    rng, data, mean = simulated(n)
    fit = bh.lm("y ~ x + z + g", data | {"y": mean + rng.standard_t(60, n)})
    rows, e = rows_of(fit), fit.augment()["residual"].to_numpy()
    assert_close(rows["normality"]["statistic"], stats.jarque_bera(e).statistic)
    assert_close(rows["independence"]["statistic"], np.sum(np.diff(e) ** 2) / np.sum(e**2), 1e-12)
    spread = bh.lm("y ~ x + z + g", data | {"y": e**2})
    assert_close(rows["constant_variance"]["statistic"], n * spread.r_squared)
    assert_close(rows["influence"]["statistic"], fit.augment()["cooks_distance"].max(), 1e-12)
    assert_close(fit.augment()["leverage"].sum(), 13, 1e-10)
    monkeypatch.setattr(errors, "_CELLS_FOR_EXACT_MOMENTS", np.inf)
    assert_close(rows["independence"]["p_value"], rows_of(fit)["independence"]["p_value"], 0, 1e-3)


def test_a_square_is_tested_as_anova_would():
    small, large = (bh.lm(f"y ~ {x} + b", MIXED, weights="w") for x in ("z", "poly(z, 2)"))
    expected = bh.anova(small, large).glance()
    assert_test(rows_of(small)["curvature"], {x: expected[x] for x in ("statistic", "p_value")})


FAULTS = {
    "normality": lambda rng, x, n: rng.exponential(size=n),
    "constant_variance": lambda rng, x, n: rng.normal(size=n) * np.exp(x / 3),
    "independence": lambda rng, x, n: np.convolve(rng.normal(size=n + 1), [1, 0.6], "valid"),
    "curvature": lambda rng, x, n: rng.normal(size=n) + x * x / 3,
    "outliers": lambda rng, x, n: rng.normal(size=n) + 9 * (np.arange(n) == 41),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault):
    rng, data, mean = simulated(400)
    fit = bh.lm("y ~ x + z", data | {"y": mean + FAULTS[fault](rng, data["x"], 400)})
    assert fault in codes(fit.check())


def test_rows_are_the_users_own_numbers():
    rng, data, mean = simulated(60)
    data["y"] = mean + rng.normal(size=60)
    data["z"][:10], data["x"][30] = np.nan, 25
    rows = rows_of(bh.lm("y ~ x + z", data))
    for name in ("outliers", "leverage", "influence"):
        assert rows[name]["verdict"] == "problem"
        assert re.search(r"rows? 31\b", rows[name]["message"])


def test_collinearity_ignores_a_terms_own_square():
    assert verdicts(bh.lm("y ~ z + I(z^2) + x", MIXED))["collinearity"] == "minor"
    near = MIXED.with_columns(twin=MIXED["z"] + MIXED["w"] / 4)
    assert verdicts(bh.lm("y ~ z + twin + x", near))["collinearity"] == "problem"


def test_few_rows_give_no_all_clear_and_many_give_no_false_alarm():
    rng, data, mean = simulated(14)
    few = verdicts(bh.lm("y ~ x + z", data | {"y": mean + rng.normal(size=14)}))
    assert "ok" not in {
        few[x] for x in ("normality", "constant_variance", "independence", "linearity")
    }
    rng, data, mean = simulated(n := 400_000)
    slight = rng.gamma(100, 0.1, n) * (1 + data["x"] / 50) - data["x"] / 5 + data["x"] ** 2 / 50
    rows = rows_of(bh.lm("y ~ x + z", data | {"y": mean + slight}))
    for name in ("normality", "constant_variance", "curvature"):
        assert (rows[name]["p_value"] < 1e-9, rows[name]["verdict"]) == (True, "minor")


RESPONSES = {
    "gaussian": lambda rng, eta: eta + rng.normal(size=eta.size),
    "binomial": lambda rng, eta: rng.random(eta.size) < special.expit(eta),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta / 2)),
}


@pytest.mark.parametrize("family", RESPONSES)
def test_false_alarms_are_rare_when_the_model_is_right(family):
    alarms = []
    for seed in range(150):
        rng, data, eta = simulated(200, seed)
        fit = bh.glm("y ~ x + z", data | {"y": RESPONSES[family](rng, eta)}, family=family)
        alarms += codes(fit.check())
    assert max(map(alarms.count, set(alarms))) < 0.1 * 150


def test_glm_faults_are_found():
    rng, data, eta = simulated(3_000)
    wiggly = data | {"y": rng.random(3_000) < special.expit(eta + np.sin(3 * eta))}
    assert {"calibration", "binned_residuals"} <= set(
        codes(bh.glm("y ~ x + z", wiggly, family="binomial").check())
    )
    inflated = data | {"y": rng.poisson(np.exp(1 + eta / 3)) * (rng.random(3_000) < 0.7)}
    assert codes(bh.glm("y ~ x + z", inflated, family="poisson").check())[-2:] == [
        "overdispersion",
        "excess_zeros",
    ]


def test_the_report_has_the_checks(tmp_path):
    bh.lm("cost ~ x", MIXED).report(tmp_path / "report.html")
    assert "The residuals are not normal" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ 0", "y ~ 0 + x", "y ~ b", "y ~ x + I(x > 2.5)"])
@pytest.mark.parametrize("n", [4, 5, 160])
def test_degenerate_models_can_be_checked_and_drawn(formula, n):
    checks = bh.lm(formula, MIXED[:n]).check()
    assert all("NA" not in check.message for check in checks.checks)
    assert checks.plot().axes


def test_weighted_cases_are_checked_as_if_they_were_rows():
    expanded = MIXED[np.repeat(np.arange(160), MIXED["k"])]
    weighted = bh.glm("event ~ x + z", MIXED, family="binomial", weights="k")
    ours, theirs = rows_of(weighted), rows_of(bh.glm("event ~ x + z", expanded, family="binomial"))
    for name in ("linearity", "curvature", "outliers", "leverage", "influence"):
        assert_close(ours[name]["statistic"], theirs[name]["statistic"], label=name)
    assert codes(weighted) == ["case_weights"]


def test_a_row_that_decides_a_coefficient_is_influential():
    rows = rows_of(
        bh.lm("y ~ x", {"x": [8] * 7 + [19], "y": [6.6, 5.8, 7.7, 8.8, 8.5, 7, 5.3, 12]})
    )
    assert (rows["influence"]["verdict"], "row 8" in rows["influence"]["message"]) == (
        "problem",
        True,
    )


def test_clusters_do_not_pass_for_curvature_and_a_real_curve_shows():
    rng, alarms, g = np.random.default_rng(0), [], np.repeat(np.arange(50), 20)
    for _ in range(60):
        x = rng.normal(size=50)[g]
        data = {"g": g, "x": x, "y": x + rng.normal(size=50)[g] + rng.normal(size=1_000)}
        alarms += codes(bh.lm("y ~ x", data, cluster="g").check())
    assert max(alarms.count("linearity"), alarms.count("curvature")) <= 6
    data["y"] += x * x
    assert "linearity" in codes(bh.lm("y ~ x", data, cluster="g").check())


def test_squares_do_not_excuse_collinearity_with_other_columns():
    near = MIXED.with_columns(twin=MIXED["z"] + MIXED["w"] / 4)
    assert verdicts(bh.lm("y ~ z * twin + I(z^2)", near))["collinearity"] == "problem"
    assert "collinearity" not in verdicts(bh.lm("y ~ 0 + a + z", MIXED))


def test_sparse_counts_are_not_outliers_of_a_quasi_model():
    alarms = 0
    for seed in range(40):
        rng, data, _ = simulated(300, seed)
        data["y"] = rng.poisson(np.exp(data["x"] - 2))
        alarms += "outliers" in codes(bh.glm("y ~ x", data, family="quasipoisson").check())
    assert alarms <= 4
