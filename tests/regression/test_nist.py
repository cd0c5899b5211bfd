"""The certified values of NIST's linear regression problems."""

import re
import warnings

import numpy as np
import pytest

import betahat as bh
from tests.support import floats, shared

PROBLEMS = {
    "Norris": ("y ~ x1", 11),
    "Pontius": ("y ~ x1 + I(x1^2)", 11),
    "NoInt1": ("y ~ x1 - 1", 13),
    "NoInt2": ("y ~ x1 - 1", 13),
    "Filip": ("y ~ poly(x1, 10, raw = TRUE)", 7),
    "Longley": ("y ~ .", 12),
    **{f"Wampler{i}": ("y ~ poly(x1, 5, raw = TRUE)", 5.5) for i in range(1, 6)},
}


def digits(actual, certified):
    errors = np.abs(floats(actual) - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(errors.max(), 1e-16))


@pytest.mark.parametrize("name", PROBLEMS)
def test_certified_digits(name):
    lines = shared(f"nist/linear/{name}.dat").read_text().splitlines()
    certified = np.array([x.split()[1:] for x in lines[:60] if re.match(r"\s+B\d+ ", x)], float)
    y, *xs = np.loadtxt(lines[60:]).T
    formula, least = PROBLEMS[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bh.BetahatWarning)
        tidy = bh.lm(formula, {"y": y, **{f"x{i + 1}": x for i, x in enumerate(xs)}}).tidy()
    found = digits(tidy["estimate"], certified[:, 0]), digits(tidy["std_error"], certified[:, 1])
    assert found[0] >= least
    assert found[1] >= least
