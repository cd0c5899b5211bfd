"""Well-known answers from courses and from bug reports against other tools. Values are R's."""

import numpy as np
import polars as pl
import pytest

import betahat as bh
from tests.support import assert_close, assert_columns, shared, table


def estimates(fit):
    return fit.tidy()["estimate"]


def test_biomass_on_ph():
    fit = bh.lm("BIO ~ PH", shared("biomasa.txt"))
    assert_close(estimates(fit), [-885.21051, 409.80431])
    assert_close([fit.tidy()["statistic"][1], fit.r_squared], [8.0205605, 0.59936417])
    mean, site = (fit.predict({"PH": [5.2]}, interval=x) for x in ("confidence", "prediction"))
    assert_columns(
        mean, {"estimate": [1245.7719], "conf_low": [1104.5723], "conf_high": [1386.9715]}
    )
    assert_columns(site, {"conf_low": [381.83598], "conf_high": [2109.7078]})


def test_biomass_on_ph_and_potassium():
    fit = bh.lm("BIO ~ PH + K", shared("biomasa.txt"))
    assert_close([*estimates(fit), fit.aic], [-506.97735, 412.03955, -0.48709761, 672.074086])


def test_toy_sales():
    data = {
        "sales": [100, 300, 400, 200, 100, 400],
        "advertising": [1, 5, 8, 6, 3, 10],
        "population": [200, 700, 800, 400, 100, 600],
    }
    assert_close(estimates(bh.lm("sales ~ .", data)), [6.397188, 20.492091, 0.280492], 0, 5e-7)


def test_coimbra():
    formula = "Classification ~ Age + BMI + Glucose + Resistin"
    fit = bh.glm(formula, shared("coimbra.csv"), family="binomial")
    expected = [-4.5044370, -0.02282226, -0.13463871, 0.09363288, 0.06696918, 116.97369]
    assert_close([*estimates(fit), fit.deviance], expected)
    cells = 2 * (table("coimbra.csv")["Classification"].to_numpy() - 1) + (fit.predict() > 0.5)
    assert np.bincount(cells).tolist() == [41, 11, 16, 48]


def test_insurance():
    formula = "Seguro ~ Edad + Sexo + Educ + EstCiv + factor(Salud) + factor(Jubil) + Ingreso"
    fit = bh.glm(formula, shared("insurance.csv"), family="binomial")
    assert_close([fit.deviance, fit.odds_ratios()["estimate"][4]], [4003.9011, 1.7145237])


def test_polyps():
    fit = bh.glm("number ~ treat + age", shared("polyps.csv"), family="quasipoisson")
    # R prints 0.06283788 when it stops at its default tolerance, and this once it has converged.
    assert_columns(fit.tidy()[2], {"estimate": [-0.03883027], "p_value": [0.0628358845]})


@pytest.mark.parametrize(
    ("coding", "event"),
    [((0, 1), "1"), ((1, 2), "2"), ((False, True), "TRUE"), (("no", "yes"), "yes")],
)
def test_any_coding_of_the_response(coding, event):
    cars = table("mtcars.csv")
    data = cars.with_columns(am=pl.Series([coding[x] for x in cars["am"]]))
    fit = bh.glm("am ~ wt + hp", data, family="binomial")
    assert_close(fit.coefficients["wt"], -8.083475)
    assert_columns(fit.confint()[1], {"conf_low": [-17.2087], "conf_high": [-3.7731]}, 0, 5e-5)
    assert fit.glance()["event"] == f"am = {event}"
    assert f"am = {event}" in str(fit)
    flipped = bh.glm("am ~ wt + hp", data, family="binomial", positive=coding[0])
    assert_close(flipped.coefficients["wt"], 8.083475)


def test_a_square_of_integers():
    fit = bh.lm("mpg ~ hp + I(hp^2)", shared("mtcars.csv"))
    assert_close(estimates(fit), [40.409117, -0.21330826, 0.00042081563])


def test_the_variance_counts_in_aic():
    assert_close(bh.lm("mpg ~ wt + hp", shared("mtcars.csv")).aic, 156.65234)


def test_the_later_term_is_aliased():
    fit = bh.lm("mpg ~ wt + I(2*wt)", shared("mtcars.csv"))
    assert_close(estimates(fit)[1:], [-5.3445, None], 0, 5e-5)
    assert "aliased" in fit.findings[0].message
    assert "I(2 * wt) is determined exactly by wt" in fit.findings[0].message
