"""Numbers as they are written inside sentences."""

import math


def number(value: float, digits: int = 4) -> str:
    """`digits` significant digits, without an exponent for everyday sizes."""
    if math.isnan(value):
        return "NA"
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def p_value(p: float) -> str:
    """A p-value on its own: "0.0312" or "<2e-16"."""
    return "<2e-16" if p < 2e-16 else number(p, 3)


def p_clause(p: float) -> str:
    """A p-value with its name: "p = 0.0312" or "p < 2e-16"."""
    return "p < 2e-16" if p < 2e-16 else f"p = {number(p, 3)}"


def percent(share: float) -> str:
    """A share as a percentage: 0.95 is "95%"."""
    return f"{number(100 * share, 3)}%"


def row_count(n: int, n_dropped: int) -> str:
    """The rows of an analysis: "344", or "333 used, 11 left out"."""
    return f"{n:,} used, {n_dropped:,} left out" if n_dropped else f"{n:,}"
