"""Formulas past each limit. Run as a program, it prints how each is refused.

The system ends the program if one of them takes too much memory or processor time.
"""

import json
import resource
import time
from pathlib import Path

import numpy as np
import polars as pl

import betahat as bh

_rng = np.random.default_rng(0)
NARROW = pl.DataFrame(
    {
        **{name: _rng.normal(size=300) for name in ("y", "x", *(f"x{i}" for i in range(60)))},
        **{f"f{i}": [f"l{j}" for j in _rng.integers(0, 250, 300)] for i in range(12)},
    }
)
WIDE = pl.DataFrame({name: [0.0, 1.0, 3.0] for name in ("y", *(f"x{i}" for i in range(4_000)))})


def joined(operator, term, count):
    return "(" + operator.join(term.format(i=i) for i in range(count)) + ")"


def nested(outer, count, inner="x"):
    for _ in range(count):
        inner = outer.replace("@", inner)
    return inner


def terms(text, method=bh.lm, data=NARROW):
    return lambda: method(f"y ~ {text}", data)


CASES = {
    "power": (terms(joined("+", "x{i}", 40) + "^20"), "too many terms"),
    "crossing": (terms(joined("*", "x{i}", 60)), "too many terms"),
    "dot squared": (terms(".^2", data=WIDE), "too many terms"),
    "dot to any power": (terms(".^1e9", data=WIDE), "too many terms"),
    "many dots": (terms(joined("+", "(-.)", 2_000), data=WIDE), "too many terms"),
    "within a dot": (terms("x1 %in% .", data=WIDE), "interaction of 4,000 variables"),
    "long interaction": (terms(joined(":", "I(x>{i})", 2_000)), "interaction of 51 variables"),
    "factors": (terms(joined(":", "f{i}", 12)), "coefficients, and the limit is 5,000"),
    "poly": (terms("poly(x, 10**9)"), "from 1 to 30"),
    "ns": (terms("ns(x, df=1e9)"), "from 1 to 500"),
    "tower": (terms("I(9^9^9 * x)"), "infinite or undefined"),
    "tower of terms": (terms("x^9^9^9"), "needs a whole number"),
    "splines": (terms(joined("+", "ns(x+{i}, 500)", 1_000)), "make 500,000 columns"),
    "knots": (terms(joined("+", "bs(x+{i}, knots=1:400)", 200)), "make 80,000 columns"),
    "polynomials": (terms(joined("+", "poly(x+{i}, 30)", 1_000)), "make 30,000 columns"),
    "cuts": (terms(joined("+", "cut(x+{i}, 1000)", 1_000)), "make 1,000,000 columns"),
    "ranges": (terms(joined("+", "cut(x+{i}, -1e4:1e4)", 1_000)), "over 100,000 numbers"),
    "recomputed": (terms(nested("scale(@)", 45, joined("+", "x", 9_000))), "limit is 300,000"),
    "height": (terms(nested("(@^x:x%%x*x+x<x&x|x)", 48)), "nested more than 150"),
    "quotes": (terms("x + " + "`\\" * 45_000), "never closed"),
    "accents": (terms("x" + "\u0301\u0316" * 45_000), "more than 100 accents"),
    "k": (terms("s(x, k=1e9)", bh.gam), "at most 300"),
    "smooths": (terms(joined("+", "s(I(x+{i}), k=250)", 900), bh.gam), "at least 224,101"),
    "many smooths": (terms(joined("+", "s(I(x+{i}))", 1_001), bh.gam), "the limit is 1,000"),
    "curves in curves": (terms(nested("SSbiexp(@)", 40), bh.nls), "curves written out"),
    "deep curves": (terms(nested("SSweibull(@)", 48), bh.nls), "curves written out"),
    "many curves": (terms(joined("+", "exponential(x)", 5_000), bh.nls), "the limit is 100"),
    "parameters": (terms(joined("+", "a{i} * x^{i}", 1_000), bh.nls), "over 2,000 parameters"),
    "parts in scope": (
        lambda: bh.step(
            bh.lm("y ~ x", NARROW),
            scope=joined("+", "x{i}", 60) + ":" + joined(":", "I(x+{i})", 11),
        ),
        "With their parts",
    ),
    "scope": (lambda: bh.step(bh.lm("y ~ x", NARROW), scope="y ~ .^9"), "too many terms"),
}
_SPARE_BYTES, _SECONDS = 2 * 10**9, 2


def _limit(kind, value):
    resource.setrlimit(kind, (int(value), resource.getrlimit(kind)[1]))


if __name__ == "__main__":
    # Imports and thread pools reserve their addresses first, and the cap is on top of those.
    for method in (bh.lm, bh.gam):
        method("y ~ ns(x, 3) + f0", NARROW)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _limit(resource.RLIMIT_AS, used + _SPARE_BYTES)
    for name, (fit, _) in CASES.items():
        _limit(resource.RLIMIT_CPU, time.process_time() + _SECONDS + 1)
        try:
            fit()
        except bh.BetahatError as error:
            print(json.dumps([name, str(error)]), flush=True)
