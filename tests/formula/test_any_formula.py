"""Whatever is written where a formula goes gives a fit or a BetahatError."""

from contextlib import suppress
from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh
from tests.formula.grammar import RAW, expressions
from tests.support import table

pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
DATA = table("mixed")[:60]["y", "x", "z", "a", "k", "flag", "gappy", "MCP.1"].with_columns(
    day=pl.date_range(date(2024, 1, 1), date(2024, 2, 29), eager=True),
    void=pl.lit(None, pl.Float64),
    same=1.0,
)
ANY = expressions()
SMOOTHS = expressions(functions=["s", "s", "te", "lo", "I"])
PLACES = {
    "terms": (ANY, lambda text: bh.lm(f"y ~ {text}", DATA)),
    "raw terms": (RAW, lambda text: bh.lm(f"y ~ {text}", DATA)),
    "response": (ANY | RAW, lambda text: bh.lm(f"{text} ~ x", DATA)),
    "weights": (ANY | RAW, lambda text: bh.lm("y ~ x", DATA, weights=text)),
    "cluster": (ANY, lambda text: bh.lm("y ~ x", DATA, cluster=text)),
    "nls": (expressions(["x", "z", "p", "a"]), lambda text: bh.nls(f"y ~ q * {text}", DATA)),
    "gam": (SMOOTHS, lambda text: bh.gam(f"y ~ {text}", DATA)),
    "backfit": (SMOOTHS, lambda text: bh.gam(f"y ~ {text}", DATA, method="backfit")),
    "scope": (ANY | RAW, lambda text: bh.step(bh.lm("y ~ x", DATA), scope=text)),
}


@pytest.mark.parametrize("place", PLACES)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(drawing=st.data())
def test_it_fits_or_is_refused(place, drawing):
    texts, fit = PLACES[place]
    with suppress(bh.BetahatError):
        assert fit(drawing.draw(texts)).glance()["n"] > 0


@pytest.mark.parametrize(
    ("place", "text", "message"),
    [
        ("terms", "asin(day)", "row 1, where day = 2024-01-01"),
        ("terms", "scale(x, 1e308)", "too large to be computed with"),
        ("terms", "scale(x * 1e200)", "too large to be computed with"),
        ("terms", "cut(-1e308, 2)", "cannot compute"),
        ("terms", "`x ~ z", "` at character 5 is never closed"),
        ("cluster", "poly(x, 2)", "cannot group the rows"),
    ],
)
def test_what_fuzzing_found(place, text, message):
    with pytest.raises(bh.BetahatError, match=message):
        PLACES[place][1](text)


def test_the_deepest_formula_that_is_allowed_fits():
    horner = "(" * 47 + "x" + " * 0.5 + x)" * 47
    assert bh.lm(f"y ~ I({horner})", DATA).deviance == pytest.approx(bh.lm("y ~ x", DATA).deviance)
