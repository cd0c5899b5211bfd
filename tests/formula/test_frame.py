"""Names, levels, missing values and bad values, through lm."""

import datetime
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from tests.support import assert_close, codes, table

MIXED = table("mixed")


def terms(formula, data=MIXED, **options):
    return list(bh.lm(formula, data, **options).coefficients)


@pytest.mark.parametrize(
    "name",
    ["NA", "C", "I", "log", "lambda", "MCP.1", "nº", "độ_ẩm", "pi", "T", "`Annual Income (k$)`"],
)
def test_awkward_names(name):
    data = {"y": MIXED["y"], name.strip("`"): MIXED["z"]}
    expected = bh.lm("y ~ z + log(z)", MIXED).tidy()["estimate"]
    assert_close(bh.lm(f"y ~ {name} + log({name})", data).tidy()["estimate"], expected, 1e-12)


def test_decomposed_accents_match_composed_ones():
    loose = unicodedata.normalize("NFD", "año")
    data = {"y": [1, 2, 3, 5, 4, 7], loose: ["año", loose, "b", "b", "año", "b"]}
    assert terms("y ~ año", data) == terms(f"y ~ {loose}", data) == ["(Intercept)", "añob"]


def test_letter_case_is_forgiven_where_one_column_matches():
    assert terms("Y ~ X") == ["(Intercept)", "x"]
    fit = bh.lm("y ~ x + X", MIXED.with_columns(X="z"))
    with pytest.raises(bh.BetahatError, match="no column 'X'"):
        fit.predict({"x": [1]})


def test_levels_sort_the_same_everywhere():
    data = {"y": range(10), "g": ["Zebra", "Ávila", "apple", "Đà", "emu"] * 2}
    assert terms("y ~ 0 + g", data) == ["gapple", "gÁvila", "gĐà", "gemu", "gZebra"]


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(["m", "z", "a"] * 3, ["unused", "z", "m", "a"]),
        pd.Categorical(["m", "z", "a"] * 3, ["z", "m", "a"], ordered=True),
        pl.Series(["m", "z", "a"] * 3, dtype=pl.Enum(["z", "unused", "m", "a"])),
    ],
)
def test_a_declared_order_wins(column):
    data = {"y": [1.0, 5, 2, 4, 3, 9, 1, 1, 2], "g": column}
    frame = (pl if isinstance(column, pl.Series) else pd).DataFrame(data)
    assert terms("y ~ g", data) == terms("y ~ g", frame) == ["(Intercept)", "gm", "ga"]


def test_a_removed_column_costs_no_rows():
    assert bh.lm("y ~ . - gappy", MIXED["y", "x", "gappy"]).glance()["n_dropped"] == 0


def test_the_dot_leaves_out_the_response_and_the_weights():
    assert terms("log(cost) ~ .", MIXED["cost", "x", "w"], weights="w") == ["(Intercept)", "x"]


def test_dropped_rows_are_counted_by_column():
    fit = bh.lm("y ~ gappy + x", MIXED)
    assert (fit.glance()["n"], fit.glance()["n_dropped"]) == (146, 14)
    assert "14 of the 160 rows" in fit.findings[0].message
    assert "gappy (14)" in fit.findings[0].message


def test_nested_learning_is_replayed_on_new_rows():
    fit = bh.lm("y ~ I(scale(x)^2) + I(z - mean(z)) + poly(log(z), 2)", MIXED)
    assert_close(fit.predict(MIXED[:1]), fit.predict()[:1], 1e-12)


def test_a_branch_that_is_not_taken_may_be_undefined():
    assert bh.lm("y ~ ifelse(x > 0, log(x), 0)", MIXED).n == 160


@pytest.mark.parametrize(
    ("formula", "code"),
    [("y ~ x + x^2", "power_outside_i"), ("y ~ x + y", "response_as_predictor")],
)
def test_slips_are_pointed_out(formula, code):
    assert codes(bh.lm(formula, MIXED)) == [code]


def test_levels_that_differ_by_case_are_pointed_out():
    assert codes(bh.lm("y ~ g", {"y": range(6), "g": ["Si", "si", "no"] * 2})) == ["similar_levels"]


SMALL = {"y": [1.0, 3, 2, 5, 4], "x": [1.0, 2, -3, 4, 0], "g": list("ababa")}


@pytest.mark.parametrize(
    ("formula", "changes", "options", "message"),
    [
        ("y ~ xx", {}, {}, "no column 'xx'. Did you mean 'x'"),
        ("y ~ my x", {"my x": range(5)}, {}, "in backticks: `my x`"),
        ("y x", {}, {}, "has no '~'"),
        ("~ x", {}, {}, "has no response"),
        ("y ~ 2 * x", {}, {}, "constant 2 cannot be a term"),
        ("y ~ x + (1 | g)", {}, {}, "random effect"),
        ("y ~ x", {"y": [2] * 5}, {}, "response 'y' is constant"),
        ("g ~ x", {}, {}, "must be numbers.*binomial"),
        ("y ~ x", {"x": [1, 2, np.inf, 4, 5]}, {}, "'x' has an infinite value in row 3"),
        ("y ~ I(2 * x)", {"x": [1, -np.inf, 3, 4, 5]}, {}, "'x' has an infinite value in row 2"),
        ("y ~ log(x)", {}, {}, r"log\(x\) in row 3, where x = -3.*no logarithm"),
        ("y ~ poly(sqrt(x), 2)", {}, {}, r"sqrt\(x\) in row 3"),
        ("y ~ I(1/x)", {}, {}, "1/x in row 5, where x = 0"),
        ("y ~ cut(x, c(0, 2, 9))", {}, {}, "row 3.*none of the groups"),
        ("y ~ log(g)", {}, {}, "'g' holds categories or text"),
        ("y ~ x", {"x": ["1", "2", "5,2x", "4", "7"]}, {}, "numeric column: '5,2x' in row 3"),
        ("y ~ x", {"x": [1e300, 2e300, 0, 1, 2]}, {}, "too extreme"),
        ("y ~ x", {"x": [1e-200, 2e-200, 0, 0, 0]}, {}, "too extreme"),
        ("y ~ x", {"x": [None] * 5}, {}, "Each of the 5 rows lacks a value.*5 in 'x'"),
        ("y ~ g", {"g": ["a"] * 5}, {}, "only the level 'a'"),
        ("y ~ poly(x, 5)", {}, {}, "below the number of distinct values"),
        ("y ~ poly(x, y)", {}, {}, "degree must be a whole number"),
        ("y ~ ns(x, dof = 2)", {}, {}, r"arguments of ns\(\) are x, df, knots"),
        ("y ~ relevel(g, 'c')", {}, {}, "no row has the level 'c'"),
        ("y ~ x * g + I(x^2) + I(x^3)", {}, {}, "fewer rows than terms.*6 coefficients.*5 rows"),
        ("y ~ x + id", {"id": list("vwxyz")}, {}, "'id' has 5 levels.*identifier"),
        ("y ~ g", {}, {"weights": "x"}, "negative, but x is -3 in row 3"),
        ("y ~ x", {}, {"weights": [1, 2]}, "each of the 5 rows, but it has 2"),
        ("y ~ x", {}, {"weights": [0] * 5}, "Every weight"),
        ("y ~ x", {}, {"weights": "g"}, "weights must be one column of numbers"),
        ("y ~ x", {"x": [1, 2]}, {}, "'y' has 5 values but column 'x' has 2"),
        ("y ~ x", {"y": [], "x": [], "g": []}, {}, "no rows"),
    ],
)
def test_bad_input_names_its_cause(formula, changes, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.lm(formula, SMALL | changes, **options)


def test_measurements_held_as_text_are_not_a_factor():
    data = {"y": MIXED["y"], "x": [f"{x:.1f}".replace(".", ",") for x in MIXED["z"]]}
    with pytest.raises(bh.BetahatError, match="holds numbers as text"):
        bh.lm("y ~ x", data)


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, dict])
def test_dates_stay_dates(make):
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(7 * (i % 4)) for i in range(12)]
    data = make({"y": np.arange(12.0) % 4 + np.arange(12) // 4, "d": days})
    assert terms("y ~ factor(d)", data)[1] == "factor(d)2020-01-08"
    assert_close(bh.lm('y ~ I(d == "2020-01-22")', data).tidy()["estimate"], [2, 2])
    assert_close(bh.lm('y ~ I(d > "2020-01-10")', data).tidy()["estimate"], [1.5, 2])
    fit = bh.lm("y ~ ns(d, 2)", data)
    assert_close(fit.predict({"d": ["2020-01-15", None]}), [3, None])
    assert fit.plot("effects").axes[0].get_xlabel() == "d, in days since 2020-01-01"
    with pytest.raises(bh.BetahatError, match="held dates"):
        fit.predict({"d": [2020]})


@pytest.mark.parametrize(
    "make", [pl.DataFrame, lambda x: pd.DataFrame({"y": x["y"], "g": pd.array(x["g"])})]
)
def test_long_identifiers_with_gaps_stay_apart(make):
    data = make({"y": [1.0, 2, 3, 5, 8], "g": [2**60, 2**60 + 1, None, 2**60, 2**60 + 1]})
    assert terms("y ~ factor(g)", data) == ["(Intercept)", f"factor(g){2**60 + 1}"]


def test_the_index_that_pandas_stores_is_no_predictor(tmp_path):
    MIXED["y", "x"].to_pandas().sort_values("x").to_parquet(tmp_path / "sorted.parquet")
    assert terms("y ~ .", tmp_path / "sorted.parquet") == ["(Intercept)", "x"]
