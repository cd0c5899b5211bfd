import datetime
import math

import numpy as np
import pytest

import betahat as bh
from tests.support import assert_close, assert_columns, case_name, codes, reference, table

MIXED = table("mixed")


def values(result):
    return dict(result.tidy()["term", "information_value"].iter_rows())


@pytest.mark.parametrize("case", reference("judging_evidence"), ids=case_name)
def test_it_agrees_with_arithmetic_in_r(case):
    found = values(bh.information_value(case["call"]["formula"], table(case["call"]["data"])))
    assert_columns(found, case["values"], atol=1e-12)
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_a_pure_bin_is_smoothed_and_says_so():
    result = bh.information_value("y ~ x", {"y": [0, 0, 1, 1, 1], "x": list("aaabb")})
    assert_close(result.woe("x")["woe"], [math.log(1 / 3), math.log((2.5 / 3) / (0.5 / 2))])
    assert result.woe()["smoothed"].to_list() == [False, True]
    assert "pure_bin" in codes(result)
    assert "0.5 is added" in str(result)


def test_the_other_event_reverses_the_evidence():
    one, other = (bh.information_value("event ~ x + h", MIXED, positive=k) for k in (0, 1))
    assert_close(one.woe()["woe"], -other.woe()["woe"])
    assert bh.information_value("a ~ y", MIXED, positive="bea").glance()["event"] == "a = bea"


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("who", lambda rows: [f"c{i}" for i in rows]),
        ("who", lambda rows: rows + 1),
        ("who", lambda rows: rows.clip(3)),
        ("who", lambda rows: rows * 1009.0 + 10**9),
        ("who", lambda rows: rows + 2**60),
        ("who", lambda rows: [f"c{i // 4}" for i in rows]),
        ("customer_id", lambda rows: rows // 4),
        ("CustomerID", lambda rows: rows * 10**4 + rows % 2 * 10**5 + rows % 7),
    ],
)
def test_an_identifier_never_ranks_first_even_in_a_sorted_file(name, make):
    rows = np.arange(400)
    weak = np.random.default_rng(0).normal(0.3 * (rows >= 200))
    result = bh.information_value("y ~ .", {name: make(rows), "weak": weak, "y": rows >= 200})
    assert list(values(result)) == ["weak", name]
    assert values(result)[name] == 0


def test_whole_measurements_are_not_identifiers():
    income = np.random.default_rng(0).choice(10**6, 300, replace=False)
    data = {"income": income, "grid": income % 50, "y": income > 400_000}
    assert "identifier" not in codes(bh.information_value("y ~ .", data))
    assert values(bh.information_value("y ~ x", {"x": range(50), "y": np.arange(50) > 20}))["x"] > 2


def test_every_row_is_in_a_bin():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(i % 30) for i in range(100)]
    data = {"y": [0, 1, 1, 0] * 25, "empty": [None] * 100, "same": [3] * 100, "day": days}
    data |= {"heap": [*range(12), *[20] * 88], "gaps": [None, 1.5] * 50}
    result = bh.information_value("y ~ .", data, bins=4)
    assert result.woe()["term", "n"].group_by("term").sum()["n"].to_list() == [100] * 5
    assert values(result)["empty"] == values(result)["same"] == 0
    assert result.woe("heap")["bin"].to_list() == ["[0, 11]", "(11, 20]"]
    assert result.woe("gaps")["bin"].to_list() == ["1.5", "(missing)"]
    assert result.woe("day")["bin"][0] == "[2024-01-01, 2024-01-07]"


def test_noise_gets_what_chance_gives():
    rng = np.random.default_rng(0)
    data = {f"x{i}": rng.random(3000) for i in range(100)} | {"y": rng.random(3000) < 0.2}
    tidy = bh.information_value("y ~ .", data).tidy()
    assert_close(tidy["information_value"].mean(), tidy["by_chance"].mean(), 0.15)
    assert tidy["strength"].is_in(["negligible", "within chance"]).mean() > 0.9


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("a ~ x", MIXED, {}, "needs two classes"),
        ("event ~ x * z", MIXED, {}, "one at a time"),
        ("event ~ 1", MIXED, {}, "must list some"),
        ("event ~ poly(x, 2)", MIXED, {}, "several columns"),
        ("event ~ x", MIXED, {"bins": 1}, "at least 2"),
        ("event ~ x", MIXED[:1], {}, "constant"),
        ("event ~ x", MIXED[:0], {}, "no rows"),
        ("y ~ x", {"y": [None, None], "x": [1, 2]}, {}, "missing in every row"),
        ("y ~ x", {"y": [0, 1], "x": [1, np.inf]}, {}, "infinite"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_bad_input(formula, data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.information_value(formula, data, **options)
