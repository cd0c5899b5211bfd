"""The figures that tests/reference/explore.R stored."""

import math

import polars as pl
import pytest

import betahat as bh
from tests.support import assert_close, assert_columns, case_name, reference, shared, table


def rows_and_options(case):
    options = dict(case["call"])
    data, rows = table(options.pop("data")), options.pop("rows")
    return data.head(rows or data.height), options


@pytest.mark.parametrize("case", reference("explore_describe"), ids=case_name)
def test_describe(case):
    tidy = bh.describe(table(case["call"]["data"])).tidy().filter(pl.col("kind") == "numeric")
    assert tidy["term"].to_list() == case["term"]
    assert_columns(tidy, case["tidy"], 1e-10, 1e-14)


@pytest.mark.parametrize("case", reference("explore_cor"), ids=case_name)
def test_cor(case):
    data, options = rows_and_options(case)
    tidy = bh.cor(data, columns=case["columns"], level=0.9, **options).tidy()
    # R takes the upper tail of Kendall's exact test from 1, which leaves it 15 decimals.
    assert_columns(tidy, case["tidy"], atol=1e-14)


@pytest.mark.parametrize("case", reference("explore_chisq"), ids=case_name)
def test_chisq_test(case):
    data, options = rows_and_options(case)
    test = bh.chisq_test(options.pop("formula"), data, **options)
    assert_columns(test.glance(), case["glance"], atol=1e-20)
    assert_columns(test.tidy(), case["tidy"], atol=1e-13)
    if (p := case["exact"]) is None:
        assert test.exact_p_value is None
    else:
        error = math.sqrt(p * (1 - p) / test.draws) if test.draws else 0
        assert_close(test.exact_p_value, p, atol=4 * error)


def test_biomass_and_acidity():
    found = bh.cor(shared("biomasa.txt"), columns=["BIO", "PH"]).glance()
    assert_close([found["estimate"], found["statistic"]], [0.77418613, 8.0205605], 1e-8)
