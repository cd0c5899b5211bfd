"""Refusing variables that are short to write but vast to compute, before any row is read."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from betahat.core.errors import FormulaError
from betahat.data.columns import Block
from betahat.formula.design import MAX_COLUMNS
from betahat.formula.evaluation import evaluate
from betahat.formula.learnt import MAX_DEGREE, MAX_SPLINE_COLUMNS
from betahat.formula.operators import MAX_END
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Call, Chain, Group, Node

MAX_ENCLOSED, MAX_IN_RANGES = 300_000, 100_000
# What a range such as `min(x):max(x)` counts as.
_USUAL_RANGE = 1_000
# The argument that says how many columns a function makes, and the most that it can say.
_WIDTHS = {
    "poly": ("degree", MAX_DEGREE),
    "ns": ("df", MAX_SPLINE_COLUMNS),
    "bs": ("df", MAX_SPLINE_COLUMNS),
    "cut": ("breaks", 1_000),
}


def require_modest(variables: Iterable[str]) -> None:
    """Each function has limits of its own. These are for all of them together."""
    nodes = [x for text in variables if "(" in text for x in parse_expression(text).walk()]
    # An inner part is computed again for each function around it that learns or has to explain.
    enclosed = sum(len(node.text) for node in nodes if isinstance(node, Call | Group))
    if enclosed > MAX_ENCLOSED:
        raise FormulaError(
            f"The formula has {enclosed:,} characters, counting each once for every pair of "
            f"parentheses around it, and the limit is {MAX_ENCLOSED:,}. Compute its inner parts "
            "as columns of the data."
        )
    values = 0
    for node in filter(_is_range, nodes):
        if (values := values + _length(node)) > MAX_IN_RANGES:
            raise FormulaError(
                f"The formula's ranges, such as {node.text:.40}, hold over {MAX_IN_RANGES:,} "
                "numbers in all, which is the limit. Use comparisons, as in x >= 1 & x <= 9."
            )
    calls = {x.text: x for x in nodes if isinstance(x, Call) and x.function in (*_WIDTHS, "cbind")}
    if (width := sum(map(_width, calls.values()))) > MAX_COLUMNS:
        raise FormulaError(
            f"The formula's functions make {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Use fewer terms, or fewer knots, degrees or groups in each."
        )


def _is_range(node: Node) -> bool:
    return isinstance(node, Chain) and node.operators[0] == ":"


def _number(node: Node, most: int) -> int:
    """The number that a node stands for, or the `most` if it depends on the data.

    One that is not allowed counts as 0, and is left for its own function to refuse.
    """
    if node.columns:
        return most
    with suppress(FormulaError):
        value: Any = evaluate(node.text, Block(0, 1, {}), {})
        return int(value[0]) if abs(value[0]) <= most else 0
    return 0


def _length(node: Node) -> int:
    """How many numbers a list such as `c(0, 2:9)` holds."""
    if _is_range(node):
        if node.columns:
            return _USUAL_RANGE
        return abs(_number(node.children[0], MAX_END) - _number(node.children[1], MAX_END)) + 1
    if isinstance(node, Group) or (isinstance(node, Call) and node.function in ("c", "I")):
        return sum(map(_length, node.children))
    return 1


def _width(call: Call) -> int:
    if call.function == "cbind":
        return len(call.operands)
    name, most = _WIDTHS[call.function]
    given = dict(zip(map(str.lower, call.keywords), call.operands, strict=True))
    unnamed = (x for keyword, x in zip(call.keywords, call.operands, strict=True) if not keyword)
    given |= zip((x for x in ("x", name, "knots") if x not in given), unnamed, strict=False)
    if name == "df" and "knots" in given:
        return min(_length(given["knots"]), most)
    if name not in given or _length(given[name]) > 1:
        return 1
    return max(_number(given[name], most), 0)
