"""Models side by side. Their numbers are checked against R elsewhere, so `tidy` is the truth."""

import math

import polars as pl
import pytest

import betahat as bh
from tests.results.examples import SAVED
from tests.support import table

MIXED = table("mixed")
SMALL, LARGE = bh.lm("y ~ x", MIXED), bh.lm("y ~ a + x", MIXED)
LOGISTIC = bh.glm("event ~ x", MIXED, family="binomial")


def rows(*fits, **options):
    """The cells of each labelled row, and under "label below" those of the row beneath it."""
    found, label = {}, ""
    for first, *cells in zip(*bh.model_table(*fits, **options).table.columns.values(), strict=True):
        label = first or f"{label} below"
        found[label] = cells
    return found


def term(fit, name, **options):
    return fit.tidy(**options).filter(term=name).row(0, named=True)


def test_terms_line_up_over_their_standard_errors_with_the_fit_at_the_foot():
    found, small, large = rows(SMALL, LARGE), term(SMALL, "x"), term(LARGE, "x")
    assert list(found)[:8:2] == ["(Intercept)", "x", "abea", "acaio"]
    assert found["x"] == [f"{x['estimate']:.3f}" for x in (small, large)]
    assert found["x below"] == [f"({x['std_error']:.3f})" for x in (small, large)]
    assert found["abea"][0] == found["abea below"][0] == ""
    assert found["n"] == ["160", "160"]
    assert found["AIC"] == [f"{fit.aic:.1f}" for fit in (SMALL, LARGE)]
    assert list(found)[-bh.model_table(SMALL, LARGE).table.foot] == "n"


def test_stars_are_off_unless_asked_for():
    assert "*" not in str(bh.model_table(LARGE))
    found = rows(LARGE, stars=True)
    for name, p in LARGE.tidy().select("term", "p_value").rows():
        assert found[name][0].count("*") == (p < 0.05) + (p < 0.01) + (p < 0.001)
    assert "$^{***}$" in bh.model_table(LARGE, stars=True).to_latex()


def test_only_models_on_a_log_scale_are_exponentiated():
    logged = bh.lm("log(cost) ~ x", MIXED)
    found = rows(SMALL, LOGISTIC, logged, exponentiate=True, level=0.9, digits=4)
    plain, odds = term(SMALL, "x", level=0.9), term(LOGISTIC, "x", level=0.9, exponentiate=True)
    expected = [plain["estimate"], odds["estimate"], math.exp(logged.coefficients["x"])]
    assert found["x"] == [f"{value:.4f}" for value in expected]
    limits = [f"[{x['conf_low']:.4f}, {x['conf_high']:.4f}]" for x in (plain, odds)]
    assert found["x below"][:2] == limits
    assert found["Estimates"] == ["Coefficients", "Odds ratios", "Ratios of geometric means"]
    assert found["Response"] == ["y", "event = 1", "log(cost)"]


def test_the_standard_error_of_a_ratio_is_on_its_scale():
    row = term(LOGISTIC, "x")
    found = rows(LOGISTIC, exponentiate=True, uncertainty="std_error")
    assert found["x below"] == [f"({math.exp(row['estimate']) * row['std_error']:.3f})"]


@pytest.mark.parametrize("scale", [1e-14, 1e-3, 1e3, 1e14])
def test_no_estimate_is_rounded_away(scale):
    fit = bh.lm("y ~ x", MIXED.with_columns(pl.col("x") * scale))
    assert float(rows(fit)["x"][0]) == pytest.approx(fit.coefficients["x"], rel=0.01, abs=0)


def test_terms_can_be_chosen_and_labelled_and_may_share_a_name():
    assert list(rows(LARGE, terms={"x": "Size", "abea": "Bea"}))[:5:2] == ["Size", "Bea", "n"]
    twice = bh.lm("y ~ a + abea", MIXED.rename({"x": "abea"}))
    assert str(bh.model_table(twice)).count("\nabea") == 2


def test_several_equations_have_a_column_each():
    classes, responses = bh.multinom("a ~ x", MIXED), bh.lm("cbind(y, y2) ~ x", MIXED)
    headers = bh.model_table({"M": classes, "L": responses}).table.headers
    assert list(headers.values()) == ["", "M bea", "M caio", "L y", "L y2"]
    expected = [x for fit in (classes, responses) for x in fit.tidy().filter(term="x")["estimate"]]
    assert rows(classes, responses)["x"] == [f"{value:.3f}" for value in expected]


def test_what_would_mislead_is_noted():
    clustered = bh.lm("y ~ gappy + I(2 * gappy)", MIXED, cluster="g")
    found = rows(SMALL, clustered)
    assert found["Std. errors"] == ["Classical", "Clustered (HC1)"]
    assert found["Clusters"] == ["", "12"]
    assert found["I(2 * gappy)"] == ["", "NA"]
    note = bh.model_table(bh.step(LARGE), clustered).table.note
    assert "different numbers of rows" in note
    assert "Model (1): The terms were selected" in note


@pytest.mark.parametrize(
    "name", ["lm_empty", "gam", "backfit_logistic", "loglinear_sparse", "nls_bounded", "grouped"]
)
def test_saved_models_of_each_kind(name):
    fit = bh.load(SAVED / "format1" / f"{name}.bh")
    assert set(fit.tidy()["term"]) <= set(rows(fit, uncertainty="interval", stars=True))


def test_its_call_reproduces_it():
    made = bh.model_table({"A": SMALL, "B": LARGE}, terms=["x"], digits=0, title="T", stars=True)
    assert str(eval(made.call, {"bh": bh, "data": MIXED})) == str(made)


@pytest.mark.parametrize(
    ("fits", "options", "message"),
    [
        ((), {}, "at least one"),
        ((SMALL, bh.t_test("y ~ b", MIXED)), {}, r"Model \(2\) has no coefficients"),
        ((SMALL,), {"exponentiate": True}, "log-odds scale"),
        ((SMALL,), {"terms": ["X"]}, "Did you mean 'x'"),
        ((SMALL,), {"terms": "x"}, "must be a list"),
        ((SMALL,), {"digits": -1}, "digits"),
        ((SMALL,), {"digits": True}, "digits"),
        ((SMALL,), {"level": 95}, "level"),
        ((SMALL,), {"uncertainty": "se"}, "uncertainty"),
        ((bh.load(SAVED / "format1" / "gam.bh"),), {"level": 0.9}, "only 95%"),
    ],
)
def test_refusals(fits, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.model_table(*fits, **options)


@pytest.mark.parametrize("response", ["log(cost, 2)", "log(cost, base = 10)", "log10(cost)"])
def test_a_logarithm_to_another_base_is_not_exponentiated(response):
    fit = bh.lm(f"{response} ~ x", MIXED)
    found = rows(fit, LOGISTIC, exponentiate=True, digits=4)
    assert found["Estimates"][0] == "Coefficients"
    assert found["x"][0] == f"{fit.coefficients['x']:.4f}"


def test_a_binomial_model_with_a_log_link_has_risk_ratios():
    risk = bh.glm("event ~ b", MIXED, family="binomial", link="log")
    counts = bh.glm("burst ~ b", MIXED, family="negative_binomial")
    assert rows(risk, counts, exponentiate=True)["Estimates"] == ["Risk ratios", "Ratios of means"]


def test_an_extreme_ratio_keeps_its_digits():
    fit = bh.glm("event ~ I(x / 50) + I(z / 200)", MIXED, family="binomial")
    found = rows(fit, exponentiate=True, digits=2)
    for name in ("I(x/50)", "I(z/200)"):
        row = term(fit, name, exponentiate=True)
        texts = [found[name][0], *found[f"{name} below"][0].strip("[]").split(", ")]
        assert min(map(float, texts)) > 0
        assert max(map(len, texts)) < 10
        assert float(texts[0]) == pytest.approx(row["estimate"], rel=0.01, abs=0)


def test_figures_of_fit_that_cannot_be_compared_are_pointed_out():
    def note(*fits):
        return bh.model_table(*fits).table.note

    assert "different responses" in note(bh.lm("cost ~ x", MIXED), bh.lm("log(cost) ~ x", MIXED))
    assert "about zero in (2)." in note(SMALL, bh.lm("y ~ 0 + x", MIXED))
    for alike in (note(SMALL, LARGE), note(bh.multinom("a ~ x", MIXED))):
        assert "compared" not in alike
        assert "about zero" not in alike
