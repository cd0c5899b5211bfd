import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh
from betahat.core.errors import FormulaError
from betahat.data.columns import Block, composed
from betahat.formula.evaluation import evaluate
from betahat.formula.parser import parse_expression, parse_formula
from betahat.formula.syntax import Name
from betahat.formula.terms import expand
from tests.support import table

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def expressions(leaves, operators, functions):
    def grow(inner):
        return st.one_of(
            st.tuples(inner, st.sampled_from(operators), inner).map(" ".join),
            st.tuples(st.sampled_from(functions), inner).map(lambda x: f"{x[0]}({x[1]})"),
        )

    return st.recursive(st.sampled_from(leaves), grow, max_leaves=10)


ANY = expressions(
    ["x", "a", "z", "flag", "gappy", "`MCP.1`", "1", "0", "2", "1e-3", '"ana"', "TRUE", ".", "-x"],
    ["+", "-", "*", "/", ":", "^", "%in%", "%%", "==", "<", "&", "|"],
    ["", "I", "log", "factor", "scale", "poly", "ns", "c", "offset", "mean", "!", "cbind", "is.na"],
)
TERMS = expressions(list("abcd"), ["+", "*", ":", "/", "%in%"], [""])


def products(text):
    return {frozenset(product) for product in expand(parse_expression(text)).products}


@quick
@given(ANY)
def test_written_text_parses_to_the_same_tree(text):
    node = parse_expression(text)
    assert parse_expression(node.text) == node


@quick
@given(st.text(min_size=1).map(composed))
def test_any_name_can_be_written(name):
    assert parse_expression(Name(name).text) == Name(name)


@quick
@given(st.text("xy~+-*/:^()`'\"\\%in,=.!<&| 12e\n\x00ñ"))
def test_any_text_parses_or_is_refused(text):
    try:
        formula = parse_formula(text)
    except FormulaError:
        return
    assert parse_expression(formula.predictors.text) == formula.predictors


@quick
@given(ANY)
@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
def test_any_formula_fits_or_is_refused(text):
    data = table("mixed")["y", "x", "a", "z", "flag", "gappy", "MCP.1"]
    try:
        fit = bh.lm(f"y ~ {text}", data)
    except bh.BetahatError:
        return
    assert fit.deviance == pytest.approx(float((fit.augment()["residual"] ** 2).sum()))


@quick
@given(expressions(["2", "3", "0.5", "-2"], ["+", "-", "*", "/", "^"], ["", "-", "abs"]))
def test_arithmetic_has_the_precedence_of_python(text):
    try:
        expected = eval(text.replace("^", "**").replace("2", "2.0").replace("3", "3.0"))
    except ArithmeticError:
        return
    value = evaluate(text, Block(0, 1, {}), {})[0]
    assert isinstance(expected, complex) or math.isnan(value) or value == pytest.approx(expected)


@quick
@given(TERMS, TERMS)
def test_the_algebra_of_terms(one, other):
    assert products(f"({one}) * ({other})") == products(f"{one} + {other} + ({one}):({other})")
    assert products(f"({one}):({other})") == products(f"({other}):({one})")
    assert products(f"({one})^2") == products(f"({one}) * ({one})")
    assert products(f"{one} + {other} - ({other})") == products(one) - products(other)


@pytest.mark.parametrize(
    ("formula", "place"),
    [
        ("y ~ x + * z", 8),
        ("y ~ log(x", 9),
        ("y ~ x z", 6),
        ("y ~ `x", 4),
        ("y ~ x ~ z", 6),
        ("y ~ x$z", 5),
    ],
)
def test_a_syntax_error_points_at_its_place(formula, place):
    with pytest.raises(FormulaError) as error:
        parse_formula(formula)
    assert str(error.value).splitlines()[1:] == [f"  {formula}", f"  {' ' * place}^"]


@pytest.mark.parametrize("call", ["__import__('os')", "np.log(x)", "eval('1')"])
def test_python_is_never_run(call):
    with pytest.raises(
        FormulaError, match=r"unknown function .* known functions are abs, .* log, "
    ):
        parse_formula(f"y ~ {call}")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "nested more than 50"),
        ("y ~ " + "-" * 500 + "x", "nested more than 50"),
        ("y ~ " + "x + " * 30_000 + "x", "the limit is 100,000"),
        ("y ~ " + " * ".join(f"x{i}" for i in range(40)), "too many terms"),
        ("y ~ (" + " + ".join(f"x{i}" for i in range(900)) + ")^900", "too many terms"),
    ],
    ids=["parentheses", "signs", "length", "products", "power"],
)
def test_limits(formula, message):
    with pytest.raises(FormulaError, match=message):
        expand(parse_formula(formula).predictors)


def test_a_long_sum_is_not_deep():
    assert len(products(" + ".join(f"x{i}" for i in range(4_000)))) == 4_000
