"""Formulas that are well formed but seldom make sense, and text that is neither."""

from hypothesis import strategies as st

from betahat.formula.functions import FUNCTIONS

COLUMNS = ["x", "z", "a", "k", "flag", "gappy", "day", "void", "same", "`MCP.1`"]
CONSTANTS = [
    *("0", "1", "2", "3", "-1", "0.5", "1e9", "1e308", "1e-320", "Inf", "-Inf", "(0/0)", "TRUE"),
    *("F", '"ana"', '""', '"2024-01-05"', "c()", "c(1, 2)", 'c("a", 1)', "c(1, 1)", "1:3", "."),
    "c(-Inf, 0, Inf)",
]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "%/%", "==", "!=", "<", "&", "|"]
KEYWORDS = [
    *("x", "df", "knots", "degree", "raw", "levels", "labels", "ref", "breaks", "right", "scale"),
    *("center", "intercept", "Boundary.knots", "k", "by", "span", "memory", "names"),
]
_INTRICATE = [
    *("I", "factor", "ordered", "relevel", "cut", "ifelse", "cbind", "c", "scale", "poly", "ns"),
    *("bs", "offset", "mean", "as.numeric", "is.na"),
]


def expressions(names=COLUMNS, functions=(*FUNCTIONS, *_INTRICATE * 5)):
    names, constants = st.sampled_from(names), st.sampled_from(CONSTANTS)

    def grow(inner):
        value = st.one_of(constants, inner)
        named = st.tuples(st.sampled_from(KEYWORDS), value).map(" = ".join)
        rest = st.lists(st.one_of(constants, inner, named), max_size=3)
        call = st.tuples(st.sampled_from(functions), st.one_of(names, inner), rest)
        return st.one_of(
            call.map(lambda x: f"{x[0]}({', '.join([x[1], *x[2]])})"),
            st.tuples(inner, st.sampled_from(OPERATORS), value).map(" ".join),
            st.tuples(st.sampled_from(["", "-", "!", "I"]), inner).map(lambda x: f"{x[0]}({x[1]})"),
        )

    return st.recursive(st.one_of(names, names, constants), grow, max_leaves=6)


_PIECES = [*COLUMNS, *CONSTANTS, *OPERATORS, *"()(),=~`'\"\\ \n\x00\u0301\ud800²٣", "log(", "s("]
RAW = st.one_of(st.text(), st.lists(st.sampled_from(_PIECES), max_size=8).map("".join))
