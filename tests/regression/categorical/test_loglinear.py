import json

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

import betahat as bh
from betahat.cli import run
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


def as_rows(counts):
    axes = zip("abcd", np.indices(counts.shape), strict=False)
    return {name: values.ravel() for name, values in axes} | {"n": counts.ravel()}


def assert_tests(found, expected):
    assert (list(found["term"]), list(found["df"])) == (expected["term"], expected["df"])
    assert_close(found["statistic"], expected["statistic"], atol=1e-10)


@pytest.mark.parametrize("case", reference("categorical_loglinear"), ids=case_name)
def test_against_loglm_and_glm(case):
    fit = bh.loglinear(case["call"]["formula"], table(case["call"]["data"]))
    for name, value in case["glance"].items():
        assert_close(fit.glance()[name], value, label=name)
    assert fit.tidy()["term"].to_list() == case["terms"]
    assert_close(fit.tidy()["estimate"], case["estimate"], atol=1e-10)
    assert_close(fit.tidy()["std_error"], case["std_error"])
    assert_columns(fit.cells(), case["cells"], atol=1e-9)
    assert_tests(fit.drop_tests(), case["dropped"])
    for kind in (1, 2, 3):
        assert_tests(bh.anova(fit, type=kind).tidy(), case[f"type{kind}"])


def test_rows_and_counts_make_the_same_table():
    counted = MIXED.group_by("a", "g", "k", "b").len()
    expected = bh.loglinear("~ a * k + g", MIXED).to_json()
    assert bh.loglinear("len ~ a * k + g", counted).to_json() == expected
    assert bh.loglinear("len ~ a * k + g", counted.lazy()).to_json() == expected


def test_an_interaction_brings_its_parts():
    short, full = (bh.loglinear(x, MIXED) for x in ("~ a:b + flag", "~ a * b + flag"))
    assert sorted(short.tidy()["term"]) == sorted(full.tidy()["term"])
    assert_close(short.cells().sort("a", "b", "flag")["fitted"], full.cells()["fitted"])


def test_expressions_and_odd_names():
    data = MIXED.select("z", pl.col("a").alias("fitted"), pl.col("b").alias("my b"))
    fit = bh.loglinear("~ cut(z, c(0, 5, 9)) * ordered(fitted) + fitted:`my b`", data)
    assert {"my b", ".fitted"} < set(fit.cells().columns)
    assert "ordered(fitted).L" in fit.tidy()["term"]
    assert bh.loglinear("~ .", data.drop("z")).glance()["df_residual"] == 2


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("~ a + b", "Independence: a and b"),
        ("~ a + b + k", "Mutual independence: a, b and k"),
        ("~ a * b + k", "Joint independence: (a, b) and k"),
        ("~ a * k + b * k", "a and b are independent given k."),
        ("~ a * b * k + flag * k", "(a, b) and flag are independent given k."),
        ("~ a * b + b * k + k * flag", "other variables: a and k, a and flag, b and flag."),
        ("~ (a + b + k)^2", "Homogeneous association"),
        ("~ a * b", "saturated"),
    ],
)
def test_meaning(formula, words):
    assert words in bh.loglinear(formula, MIXED).meaning


def test_an_empty_margin_costs_degrees_of_freedom():
    fit = bh.loglinear("~ species * island + species * sex", table("penguins"))
    assert "(species = Gentoo, island = Dream)" in fit.findings[-1].message
    assert (fit.glance()["df_residual"], fit.glance()["df_nominal"]) == (2, 6)
    # Only Adelie penguins live on more than one island, so they carry the whole test.
    adelie = bh.loglinear("~ island + sex", table("penguins").filter(species="Adelie"))
    for name in ("deviance", "statistic", "p_value"):
        assert_close(fit.glance()[name], adelie.glance()[name])
    estimates = dict(fit.tidy()["term", "estimate"].iter_rows())
    assert estimates["speciesChinstrap"] is None
    assert_close(estimates["islandDream"], adelie.tidy()["estimate"][1])
    assert fit.drop_tests()["df"].to_list() == [4, 2]
    with pytest.raises(bh.BetahatError, match="Type III"):
        bh.anova(fit, type=3)


def test_empty_corners_leave_no_estimate():
    """Haberman's example: every margin is positive, yet the fit must reproduce the table."""
    counts = np.array([0, 5, 7, 9, 6, 8, 11, 0]).reshape(2, 2, 2)
    fit = bh.loglinear("n ~ (a + b + c)^2", as_rows(counts))
    assert (codes(fit), fit.glance()["df_residual"]) == (["zero_fitted"], 0)
    assert_close(fit.cells()["fitted"], counts.ravel())


def fillable(x, counts):
    """The cells that are positive in some table with a multiple of these margins."""
    n, unit = len(counts), np.eye(len(counts))
    equal = np.hstack([x, x, -(x @ counts)[:, None]])
    gains, bounds = np.r_[-unit.sum(0), np.zeros(n + 1)], [(0, 1)] * n + [(0, None)] * (n + 1)
    return linprog(gains, A_eq=equal, b_eq=np.zeros(len(x)), bounds=bounds).x[:n] > 0.5


def sparse_trial(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.uniform(0.5, 1.5), size=rng.integers(2, 4, size=3 + seed % 2))
    fit = bh.loglinear("n ~ .^2", as_rows(counts))
    cells = np.indices(counts.shape).reshape(counts.ndim, -1)
    x = fit.design.matrix(dict(zip("abcd", cells, strict=False)), counts.size).toarray()
    support, fitted = fillable(x, counts.ravel()), floats(fit.cells()["fitted"])
    assert ((fitted > 0) == support).all()
    assert_close(x @ fitted, x @ counts.ravel())
    assert fit.glance()["df_residual"] == support.sum() - np.linalg.matrix_rank(x[:, support])
    return codes(fit)


def test_sparse_tables_agree_with_a_linear_programme():
    seen = {code for seed in range(100) for code in sparse_trial(seed)}
    assert seen == {"zero_margin", "zero_fitted", "sparse_table"}


def test_a_strong_association_reaches_the_glm():
    counts = np.array([9000, 2, 3, 1, 1, 4, 2, 8000]).reshape(2, 2, 2)
    fit = bh.loglinear("n ~ (a + b + c)^2", as_rows(counts))
    poisson = bh.glm("n ~ (a + b + c)^2", as_rows(counts), family="poisson")
    for name in ("estimate", "std_error"):
        assert_close(fit.tidy()[name], poisson.tidy(method="wald")[name])


def test_nested_models():
    small, large = (bh.loglinear(x, MIXED) for x in ("~ a + b + k", "~ k * b + a"))
    figures = bh.anova(small, large).glance()
    assert figures["df"] == 4
    assert_close(figures["statistic"], large.drop_tests()["statistic"][-1])
    with pytest.raises(bh.BetahatError, match="the table a × b"):
        bh.anova(small, bh.loglinear("~ a + b", MIXED))


def test_fractional_counts_are_noticed():
    assert codes(bh.loglinear("w ~ a + b", MIXED)) == ["fractional_counts"]


@pytest.mark.parametrize("formula", ["~ a", "~ y + a", "~ y * b", "~ g + k + a + b + h + flag"])
def test_every_shape_prints_and_plots(formula):
    fit = bh.loglinear(formula, MIXED)
    assert "Dropping each highest term" in str(fit)
    assert fit.plot().axes


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("~ x + y + z", MIXED, "limit is 1,000,000.*cut"),
        ("~ x * y", MIXED, "limit is 5,000"),
        ("~ a + b", MIXED[:0], "no rows"),
        ("~ a + b", MIXED[:1], "only the level"),
        ("~ 1", MIXED, "names no column"),
        ("a ~ b + k", MIXED, "leave it empty: '~ b \\+ k'"),
        ("x ~ a + b", MIXED, "cannot be negative, but x is -"),
        ("I(0 * k) ~ a + b", MIXED, "Every count"),
        ("count ~ a + offset(z)", MIXED, "use glm"),
        ("~ a + Annual Income (k$)", MIXED, "backticks"),
        ("~ a + poly(z, 2)", MIXED, "one column"),
        (None, MIXED, "formula"),
    ],
)
def test_refusals(formula, data, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.loglinear(formula, data)


def test_the_command_line(capsys):
    assert run(["loglinear", "~ a + b", str(REFERENCE / "mixed.csv"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["glance"]["df_residual"] == 2
