"""NIST's 27 nonlinear problems, against their certified values."""

import re
from functools import cache

import numpy as np
import pytest

import betahat as bh
from tests.support import assert_close, shared

NAMES = [
    *("Bennett5", "BoxBOD", "Chwirut1", "Chwirut2", "DanWood", "ENSO", "Eckerle4", "Gauss1"),
    *("Gauss2", "Gauss3", "Hahn1", "Kirby2", "Lanczos1", "Lanczos2", "Lanczos3", "MGH09", "MGH10"),
    *("MGH17", "Misra1a", "Misra1b", "Misra1c", "Misra1d", "Nelson", "Rat42", "Rat43", "Roszman1"),
    "Thurber",
]


@cache
def problem(name):
    """The formula, the data, and for each parameter its two starts, its value and its error."""
    text = shared(f"nist/nonlinear/{name}.dat").read_text()
    model = re.search(r"Model:.*?^ +((?:y|log\[y\]) +=.*?)\+ +e\s*$", text, re.S | re.M)[1]
    formula = model.translate(str.maketrans("[]=", "()~")).replace("arctan", "atan")
    rows = re.findall(r"^ +(b\d) = (.*)$", text, re.M)
    lines = text.splitlines()
    data = dict(zip(lines[59].split()[1:], np.loadtxt(lines[60:]).T, strict=True))
    return formula, data, {term: list(map(float, values.split())) for term, values in rows}


def assert_certified(name, fit, certified):
    estimates, errors = np.array([certified[term][2:] for term in fit.coefficients]).T
    assert fit.converged
    assert_close(fit.tidy()["estimate"], estimates, 1e-8)
    # The residuals of Lanczos1 are near 1e-13, so reading its data as floats changes them.
    assert_close(fit.std_errors, errors, 3e-3 if name == "Lanczos1" else 1e-7)


@pytest.mark.parametrize("search", [True, False])
@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("name", NAMES)
def test_from_the_official_starts(name, start, search):
    formula, data, certified = problem(name)
    first = {term: values[start] for term, values in certified.items()}
    assert_certified(name, bh.nls(formula, data, start=first, search=search), certified)


@pytest.mark.parametrize("name", NAMES)
def test_with_no_start(name):
    formula, data, certified = problem(name)
    if name == "ENSO":
        # Its two cycles can trade places. With no start, the shorter one comes first.
        pairs = {"b4": "b7", "b5": "b8", "b6": "b9", "b7": "b4", "b8": "b5", "b9": "b6"}
        certified = {pairs.get(term, term): values for term, values in certified.items()}
    assert_certified(name, bh.nls(formula, data), certified)
