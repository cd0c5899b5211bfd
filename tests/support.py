"""Data and comparisons that the tests share."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import betahat as bh

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "tests" / "reference"
SHARED = ROOT.parent / "shared" / "data"


def shared(name):
    """A public data set that cannot be shipped. The test is skipped without it."""
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not shipped, and there is no ../shared/data beside the checkout")
    return SHARED / name


@cache
def table(name):
    if name == "mixed":
        return bh.read(REFERENCE / "mixed.csv")
    return bh.read(bh.datasets.path(name) if name in bh.datasets.NAMES else shared(name))


def reference(name):
    return json.loads((REFERENCE / f"{name}.json").read_text(encoding="utf-8"))


def case_name(case):
    return " ".join(str(value) for value in case["call"].values())[:90]


def fit_case(call, **more):
    """The fit that a reference script describes."""
    options = {key: value for key, value in call.items() if key not in ("data", "formula")}
    method = bh.glm if "family" in call else bh.lm
    return method(call["formula"], table(call["data"]), **options, **more)


def floats(values):
    return np.array(values.to_list() if hasattr(values, "to_list") else values, dtype=float)


def assert_close(actual, expected, rtol=1e-6, atol=0.0, label=""):
    """Equal to a relative tolerance, with missing values in the same places."""
    np.testing.assert_allclose(floats(actual), floats(expected), rtol, atol, err_msg=label)


def assert_columns(actual, expected, rtol=1e-6, atol=0.0):
    for name, values in expected.items():
        assert_close(actual[name], values, rtol, atol, name)


def codes(result):
    return [finding.code for finding in result.findings]
