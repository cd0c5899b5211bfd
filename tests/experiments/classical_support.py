"""Running the reference cases of the classical tests, and their commands."""

import json
import math
import shlex

import pytest

from betahat.cli import run
from tests.support import REFERENCE, table

MIXED = str(REFERENCE / "mixed.csv")


def called(function, call):
    return function(**call | ({"data": table(call["data"])} if "data" in call else {}))


def assert_glance(result, expected, atol=0.0):
    """R's JSON has null for an infinite limit, as for a missing one."""
    glance = result.glance()
    for name, value in expected.items():
        if value is None:
            assert glance[name] is None or math.isinf(glance[name]), name
        else:
            assert glance[name] == pytest.approx(value, rel=1e-6, abs=atol), name


def assert_command(line, result, capsys):
    assert run([*(MIXED if x == "mixed" else x for x in shlex.split(line)), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(result.to_json())


def said(result):
    return " ".join(str(result).split())
