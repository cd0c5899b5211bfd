"""A report's first sentences do not say what its tables deny."""

import pytest

import betahat as bh
from tests.results.examples import example


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("lm", "positive for abea, and negative for blow. These terms are curves"),
        ("poisson", "rows. These terms are curves, which anova tests: bs(x, 4)."),
        ("gamma", "a positive estimate lowers the mean"),
        ("loglinear_sparse", "The model assumes joint independence"),
        ("information_value", "as much by chance"),
        ("aa_test", "No metric's rate is clearly too high"),
    ],
)
def test_the_lead(name, said):
    assert said in example(name)._page().lead


def test_the_columns_of_a_spline_have_no_odds_ratios():
    fit = bh.glm("sex ~ ns(body_mass_g, 3) + species", bh.datasets.penguins(), family="binomial")
    ratios = str(fit).partition("Effect of one more unit")[2].partition("These multiply")[0]
    assert "speciesGentoo" in ratios
    assert "ns(" not in ratios
