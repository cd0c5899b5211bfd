"""lm and glm against a fully converged R."""

import numpy as np
import pytest

from tests.support import assert_close, assert_columns, case_name, fit_case, reference, table

CASES = reference("fits")
each_case = pytest.mark.parametrize("case", CASES, ids=case_name)


@each_case
def test_coefficients(case):
    tidy = fit_case(case["call"]).tidy()
    assert [term.replace("`NA`", "NA") for term in case["terms"]] == tidy["term"].to_list()
    assert_columns(tidy, {name: case[name] for name in ("estimate", "std_error", "statistic")})
    # A p-value far in the tail magnifies the statistic's error by the statistic squared.
    assert_close(
        np.log(tidy["p_value"] + 1e-300), np.log(np.array(case["p_value"], float) + 1e-300), 2e-6
    )


@each_case
def test_whole_model_figures(case):
    assert_columns(fit_case(case["call"]).glance(), case["glance"])


@pytest.mark.parametrize("case", [case for case in CASES if "conf_low" in case], ids=case_name)
def test_intervals(case):
    limits = fit_case(case["call"]).confint()
    errors = np.array(case["std_error"], dtype=float)
    for name in ("conf_low", "conf_high"):
        assert_close(limits[name] / errors, np.array(case[name], dtype=float) / errors, 0, 1e-5)


@each_case
def test_residuals(case):
    augmented = fit_case(case["call"]).augment()[[row - 1 for row in case["rows"]]]
    assert_columns(augmented, case["augment"], atol=1e-12)


@each_case
def test_predictions(case):
    fit = fit_case(case["call"])
    new = table(case["call"]["data"])[[row - 1 for row in case["rows"]]]
    assert_close(fit.predict(new), case["confidence"]["estimate"])
    for kind in {"confidence", "prediction"} & set(case):
        assert_columns(fit.predict(new, interval=kind, level=0.9), case[kind])


@pytest.mark.parametrize("case", [case for case in CASES if "robust" in case], ids=case_name)
def test_sandwich_errors(case):
    for kind, errors in case["robust"].items():
        assert_close(fit_case(case["call"], robust=kind).tidy()["std_error"], errors, label=kind)
    assert_close(fit_case(case["call"], cluster="g").tidy()["std_error"], case["clustered"])
