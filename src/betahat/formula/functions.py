"""The closed list of functions that a formula may call."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from betahat.core.numbers import number
from betahat.data.columns import Labels, Level, level_text, truth
from betahat.formula import learnt
from betahat.formula.operators import is_text, plain, shared_codes
from betahat.formula.values import (
    Basis,
    MisuseError,
    TextError,
    Value,
    constant_numbers,
    constants,
    flag,
    is_varying,
    missing,
    numbers,
    whole_number,
)
from betahat.formula.values import labels as column_labels


def _elementwise(function: Callable[[Any], Any]) -> Callable[[Value], Value]:
    return lambda x: plain(function(numbers(x)))


def _parallel(function: Callable[[Any, Any], Any]) -> Callable[..., Value]:
    return lambda x, *others: plain(reduce(function, map(numbers, others), numbers(x)))


def _log(x: Value, base: Value | None = None) -> Value:
    natural = np.log(numbers(x))
    return plain(natural if base is None else natural / np.log(numbers(base)))


def _plogis(q: Value, location: Value = 0.0, scale: Value = 1.0) -> Value:
    return plain(1 / (1 + np.exp((numbers(location) - numbers(q)) / numbers(scale))))


def _pnorm(q: Value, mean: Value = 0.0, sd: Value = 1.0) -> Value:
    from scipy.special import ndtr

    return plain(ndtr((numbers(q) - numbers(mean)) / numbers(sd)))


def _dnorm(x: Value, mean: Value = 0.0, sd: Value = 1.0) -> Value:
    z = (numbers(x) - numbers(mean)) / numbers(sd)
    return plain(np.exp(-z * z / 2) / (np.sqrt(2 * np.pi) * numbers(sd)))


def _round(x: Value, digits: Value = 0) -> Value:
    return plain(np.round(numbers(x), whole_number(digits, "digits", -15, 15)))


def _combine(*values: Value) -> Value:
    return tuple(item for value in values for item in constants(value, "values"))


def _ifelse(test: Value, yes: Value, no: Value) -> Value:
    condition = numbers(test)
    if not condition.ndim:
        return yes if condition else no
    unknown = np.isnan(condition)
    if is_text(yes) or is_text(no):
        levels, (one, other) = shared_codes(yes, no)
        return Labels(np.where(unknown, -1, np.where(condition != 0, one, other)), levels)
    chosen = np.where(unknown, np.nan, np.where(condition != 0, numbers(yes), numbers(no)))
    logical = all(isinstance(value, bool | Labels) for value in (yes, no))
    return truth(chosen == 1, np.isnan(chosen)) if logical else chosen


def _is_missing(x: Value) -> Value:
    if not isinstance(x, Labels | np.ndarray):
        raise MisuseError("It needs one column of the data.")
    return truth(missing(x))


def _as_numeric(x: Value) -> Value:
    if not isinstance(x, Labels) or x.logical:
        return plain(numbers(x))
    # R would give the levels' positions, which is rarely what is meant.
    try:
        used = zip(x.levels, x.counts(), strict=True)
        return x.spread([float(level) if count else np.nan for level, count in used], np.nan)
    except ValueError:
        raise TextError(x) from None


def _named(codes: Any, levels: tuple[Level, ...], labels: Value | None) -> Labels:
    if labels is None:
        return Labels(codes, levels, declared=True)
    names = constants(labels, "labels")
    if len(names) != len(levels):
        raise MisuseError(f"It has {len(levels)} levels but {len(names)} labels.")
    return Labels(codes, tuple(map(level_text, names)), declared=True)


def _factor(
    x: Value,
    levels: Value | None = None,
    labels: Value | None = None,
    ordered: Value = False,
    *,
    memory: learnt.Memory,
) -> Labels:
    column = column_labels(x)
    if levels is None and labels is not None and isinstance(x, np.ndarray):
        levels = tuple(memory(learnt.distinct_values).tolist())
    if levels is not None:
        declared = constants(levels, "levels")
        position = {level_text(level): i for i, level in enumerate(declared)}
        column = _named(column.positions(position, -1), declared, labels)
    elif labels is not None:
        raise MisuseError(
            "With labels, a column of text also needs the levels that they stand for."
        )
    return replace(column, ordered=True) if flag(ordered, "ordered") else column


def _ordered(
    x: Value, levels: Value | None = None, labels: Value | None = None, *, memory: learnt.Memory
) -> Labels:
    return _factor(x, levels, labels, ordered=True, memory=memory)


def _relevel(x: Value, ref: Value) -> Labels:
    if not isinstance(ref, str | float | bool):
        raise MisuseError('Its ref must be one level, in quotes if it is text: ref = "a".')
    return replace(column_labels(x), first=ref if isinstance(ref, float) else level_text(ref))


def _cut(
    x: Value,
    breaks: Value,
    labels: Value | None = None,
    include_lowest: Value = False,
    right: Value = True,
    *,
    memory: learnt.Memory,
) -> Labels:
    values, edges, digits = numbers(x), np.unique(constant_numbers(breaks, "breaks")), 6
    if edges.size == 1:
        count = whole_number(edges[0], "number of groups", 2, 1_000)
        edges, digits = memory(lambda scan: learnt.equal_breaks(scan, count)), 3
        # The outer groups take in new values beyond the training range.
        values = np.clip(values, *np.nextafter(edges[[0, -1]], edges[[-1, 0]]))
    while digits < 15 and len({number(edge, digits) for edge in edges}) < edges.size:
        digits += 1
    if edges.size < 2 or not values.ndim:
        raise MisuseError("It needs a column and the breaks between groups: cut(x, c(0, 5, 10)).")
    closed_right = flag(right, "right")
    codes = np.searchsorted(edges, values, side="left" if closed_right else "right") - 1
    codes[codes == edges.size - 1] = -1
    opening, closing = "(]" if closed_right else "[)"
    names = [
        f"{opening}{number(a, digits)},{number(b, digits)}{closing}" for a, b in pairwise(edges)
    ]
    if flag(include_lowest, "include.lowest"):
        end = 0 if closed_right else len(names) - 1
        codes[values == edges[0 if closed_right else -1]] = end
        names[end] = f"[{names[end][1:-1]}]"
    return _named(codes, tuple(names), labels)


def _cbind(*columns: Value, names: tuple[str, ...]) -> Basis:
    if not any(map(is_varying, columns)):
        raise MisuseError("It needs columns of the data.")
    return Basis(np.stack(np.broadcast_arrays(*map(numbers, columns))), names)


def _summary(*columns: Value, **options: Value) -> Value:
    raise MisuseError("It can only stand at the outside of a metric of ab_test.")


def _smooth(*columns: Value, **options: Value) -> Value:
    raise MisuseError("A smooth is a term of its own in gam. For a spline here, use ns() or bs().")


def _curve(*arguments: Value, **named: Value) -> Value:
    raise MisuseError("It is a curve with parameters to estimate, which only nls can fit.")


# nls writes these out in full. Each has the names of its data, those of its parameters, and its
# expression. Where two terms could trade places, the first takes the smaller parameter.
CURVES = {
    "exponential": ("x", "initial rate", "initial * exp(rate * x)"),
    "logistic": ("x", "asymptote midpoint scale", "asymptote * plogis((x - midpoint)/scale)"),
    "michaelis_menten": ("x", "maximum half", "maximum * x/(half + x)"),
    "power": ("x", "factor exponent", "factor * x^exponent"),
    "gaussian": ("x", "height centre width", "height * exp(-((x - centre)/width)^2/2)"),
    "SSasymp": ("input", "Asym R0 lrc", "Asym + (R0 - Asym) * exp(-exp(lrc) * input)"),
    "SSasympOff": ("input", "Asym lrc c0", "Asym * (1 - exp(-exp(lrc) * (input - c0)))"),
    "SSasympOrig": ("input", "Asym lrc", "Asym * (1 - exp(-exp(lrc) * input))"),
    "SSbiexp": (
        "input",
        "A1 lrc1 A2 lrc2",
        "A2 * exp(-exp(lrc2) * input) + A1 * exp(-exp(lrc1) * input)",
    ),
    "SSfol": (
        "Dose input",
        "lKe lKa lCl",
        "Dose * exp(lKe) * exp(lKa)/exp(lCl) * (exp(-exp(lKe) * input) - exp(-exp(lKa) * input))"
        "/(exp(lKa) - exp(lKe))",
    ),
    "SSfpl": ("input", "A B xmid scal", "A + (B - A) * plogis((input - xmid)/scal)"),
    "SSgompertz": ("x", "Asym b2 b3", "Asym * exp(-b2 * b3^x)"),
    "SSlogis": ("input", "Asym xmid scal", "Asym * plogis((input - xmid)/scal)"),
    "SSmicmen": ("input", "Vm K", "Vm * input/(K + input)"),
    "SSweibull": ("x", "Asym Drop lrc pwr", "Asym - Drop * exp(-exp(lrc) * x^pwr)"),
}
# gam reads these terms itself, and never evaluates them.
SMOOTHS = ("s", "te", "lo")
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": lambda x: x,
    "offset": lambda x: plain(numbers(x)),
    "log": _log,
    "log2": _elementwise(np.log2),
    "log10": _elementwise(np.log10),
    "log1p": _elementwise(np.log1p),
    "exp": _elementwise(np.exp),
    "expm1": _elementwise(np.expm1),
    "sqrt": _elementwise(np.sqrt),
    "abs": _elementwise(np.abs),
    "sign": _elementwise(np.sign),
    "sin": _elementwise(np.sin),
    "cos": _elementwise(np.cos),
    "tan": _elementwise(np.tan),
    "asin": _elementwise(np.arcsin),
    "acos": _elementwise(np.arccos),
    "atan": _elementwise(np.arctan),
    "sinh": _elementwise(np.sinh),
    "cosh": _elementwise(np.cosh),
    "tanh": _elementwise(np.tanh),
    "plogis": _plogis,
    "pnorm": _pnorm,
    "dnorm": _dnorm,
    "floor": _elementwise(np.floor),
    "ceiling": _elementwise(np.ceil),
    "round": _round,
    "pmin": _parallel(np.minimum),
    "pmax": _parallel(np.maximum),
    "ifelse": _ifelse,
    "is.na": _is_missing,
    "as.numeric": _as_numeric,
    "c": _combine,
    "factor": _factor,
    "as.factor": lambda x: column_labels(x),
    "ordered": _ordered,
    "relevel": _relevel,
    "cut": _cut,
    "cbind": _cbind,
    **dict.fromkeys(SMOOTHS, _smooth),
    **dict.fromkeys(("sum", "any", "count", "quantile"), _summary),
    **dict.fromkeys(CURVES, _curve),
    **learnt.FUNCTIONS,
}
