import json

import pytest

import betahat as bh
from tests.support import assert_close, table


@pytest.fixture
def run(request):
    return request.getfixturevalue("command")


def test_bagging(run):
    status, out, _ = run('bagging "y ~ x" mixed.csv --model knn --option k=3 --bags 5 --json')
    expected = bh.bagging("y ~ x", table("mixed"), model="knn", k=3, bags=5)
    assert (status, json.loads(out)["glance"]) == (0, expected.glance())
    assert run('bagging "y ~ x" mixed.csv --option bags=3')[0] == 2


def test_vote(run):
    run('lm "y ~ x" mixed.csv --save one.bh')
    run('knn "y ~ z" mixed.csv --save other.bh')
    status, out, _ = run("vote one.bh other.bh --weights 3,1 --data mixed.csv --save all.bh --json")
    assert status == 0
    assert [(x["term"], x["weight"]) for x in json.loads(out)["tidy"]] == [
        ("one", 0.75),
        ("other", 0.25),
    ]
    one, other, both = (bh.load(f"{x}.bh").predict("mixed.csv") for x in ("one", "other", "all"))
    assert_close(both, 0.75 * one + 0.25 * other)
    assert run("predict all.bh mixed.csv")[0] == 0
    for rest in ("", "other.bh --weights a,b", "other.bh --save one.bh", "mixed.csv"):
        status, out, error = run(f"vote one.bh {rest}")
        assert (status, out, error.count("\n")) == (2, "", 1)


def test_majority_error(run):
    assert run("majority-error 25 0.35")[:2] == (0, "0.06044491\n")
    assert json.loads(run("majority-error 1 0.25 --json")[1])["glance"]["majority_error"] == 0.25
    assert run("majority-error 25 35")[0] == 2
