import datetime
import hashlib
import json
import math
import unicodedata
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from betahat.cli import run

IDS = np.arange(40_000)
LETTERS = [*"abcdefghijklmnopqrstuvwxyz"]


def variants(ids, **options):
    return bh.assign(ids, **{"salt": "s", "variants": LETTERS} | options)


def slowly(text, salt, weights):
    """The algorithm of the manual, one id at a time."""

    def key(text):
        return int.from_bytes(hashlib.sha256(f"{salt}\0{text}".encode()).digest()[:8], "big")

    def wait(name):
        z = (key(text) + key(name) + 1) * 0x9E3779B97F4A7C15 % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return -math.log((((z ^ z >> 31) >> 12) + 0.5) / 2**52) / weights[name]

    return min(weights, key=wait)


def test_the_assignments_never_change():
    """Running experiments depend on these. A failure here is a bug, and never a reason to edit."""
    assert "".join(variants(range(30))) == "yqmqpanjsfzegrgvvvjgyvpdwxpriw"
    assert (
        "".join(variants(["ana", "Ana", "ñu", "007", -1, 2**70, "用户"], salt="año")) == "jkixrii"
    )
    assert (
        "".join(variants(range(40), variants={"a": 70, "b": 20, "c": 10}))
        == "aabbaacababaaaaaacbaacbbcacaaaacaaaacbab"
    )


def test_against_the_slow_twin():
    weights, ids = {"old": 0.7, "new": 2, "ñ": 1.1}, [f"usuário {i}" for i in range(2000)]
    assert variants(ids, variants=weights).tolist() == [slowly(x, "s", weights) for x in ids]


def test_one_id_in_any_spelling():
    expected = variants(range(50)).tolist()
    for ids in (
        np.arange(50.0),
        [str(i) for i in range(50)],
        [(int, float, str, Decimal, np.uint8, np.float32)[i % 6](i) for i in range(50)],
        pd.Series(range(50), dtype="category"),
        pl.Series(range(50), dtype=pl.UInt16),
        iter(range(50)),
    ):
        assert variants(ids).tolist() == expected
    assert variants(7) == expected[7]
    accented = [f"muñeca{i}" for i in range(50)]
    apart = [unicodedata.normalize("NFD", x) for x in accented]
    assert variants(apart, salt=apart[0]).tolist() == variants(accented, salt=accented[0]).tolist()
    assert variants(uuid.UUID(int=10)) == variants("00000000-0000-0000-0000-00000000000a")


def test_missing_ids():
    assert variants([None, "", np.nan, pd.NA, 1]).tolist() == [None] * 4 + [variants(1)]
    assert variants(None) is None
    assert variants([]).size == 0
    large = [2**62 + i for i in range(20)]
    for series in (pd.Series([*large, None], dtype="Int64"), pl.Series([*large, None])):
        assert variants(series).tolist() == [*variants(large), None]


def test_shares_and_independent_salts():
    weights = {"a": 70, "b": 20, "c": 10, "off": 0}
    one, other = (variants(IDS, salt=salt, variants=weights) for salt in ("test1", "test2"))
    assert bh.prop_test([(one == x).sum() for x in "abc"], IDS.size, [0.7, 0.2, 0.1]).p_value > 0.01
    assert "off" not in one
    for pair in ({"x": one, "y": other}, {"x": one[::2], "y": one[1::2]}):
        assert bh.chisq_test("x ~ y", pair).p_value > 0.01


def test_a_change_of_weights_moves_only_what_it_must():
    before = variants(IDS, variants={"a": 1, "b": 1, "c": 1})
    for weights, gainer, share in [({"b": 2}, "b", 1 / 6), ({"d": 1}, "d", 1 / 4)]:
        after = variants(IDS, variants={"c": 1, "b": 1, "a": 1} | weights)
        assert set(after[after != before]) == {gainer}
        assert (after != before).mean() == pytest.approx(share, abs=0.006)
    scaled = variants(IDS, variants=[*"cab"], weights={"a": 0.1, "b": 0.1, "c": 0.1})
    assert (scaled == before).all()


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_a_table_gains_a_column(kind):
    found = bh.assign(kind({"x": [1, 2, 3], "user": [7, None, 9]}), "user", salt="s", name="arm")
    assert list(found.columns) == ["x", "user", "arm"]
    assert isinstance(found, pd.DataFrame if kind is pd.DataFrame else pl.DataFrame)
    assert [found["arm"][0], found["arm"][2]] == bh.assign([7, 9], salt="s").tolist()
    assert pd.isna(found["arm"][1])


@pytest.mark.parametrize(
    ("ids", "options", "message"),
    [
        ([1], {"salt": None}, "name of the experiment"),
        ([1, 2.5], {}, "row 2 is 2.5"),
        ([True], {}, "whole number"),
        ([math.inf], {}, "whole number"),
        ([datetime.date(2025, 1, 1)], {}, "whole number"),
        (np.zeros(2, "M8[ns]"), {}, "times"),
        ([2.0**60], {}, "lost digits"),
        (np.array([2**25], np.float32), {}, "lost digits"),
        (["\ud800"], {}, "Unicode"),
        ({"id": [1]}, {}, "needs its column"),
        ({"id": [1]}, {"column": "user"}, "no column 'user'"),
        ([1], {"variants": ["a", "a"]}, "different names"),
        ([1], {"variants": "ab"}, "different names"),
        ([1], {"weights": [1, 2]}, "for each of the variants"),
        ([1], {"variants": {"a": 0}}, "is 0"),
        ([1], {"variants": {"a": -1, "b": 2}}, "at least 0"),
    ],
)
def test_bad_input(ids, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        variants(ids, **options)


def test_command(tmp_path, capsys):
    users, groups = tmp_path / "users.csv", tmp_path / "groups.csv"
    users.write_text("id,x\n007,1\n7,2\n,3\n8,4\n")
    words = ["assign", str(users), "id", "--salt", "s", "--variants", ",".join(LETTERS)]
    expected = variants(["007", 7, None, 8]).tolist()
    assert run([*words, "--output", str(groups)]) == 0
    assert "no variant: 1" in capsys.readouterr().err
    assert bh.read(groups)["variant"].to_list() == expected
    assert run(words) == 0
    assert capsys.readouterr().out == groups.read_text()
    assert run([*words, "--json"]) == 0
    assert [row["variant"] for row in json.loads(capsys.readouterr().out)["tidy"]] == expected
    assert run([*words, "--output", str(users)]) == run([*words, "--name", "x"]) == 2


@pytest.mark.parametrize("count", [20, 20_000])
def test_ids_in_a_file_are_hashed_and_kept_as_they_are_written(tmp_path, count):
    path, output = tmp_path / "ids.csv", tmp_path / "groups.csv"
    phones = [f"+1415555{i:05}" for i in range(count)]
    for ids in (phones, [*phones, "ana"], [*map(str, range(100_000, 100_000 + count)), "1234e5"]):
        path.write_text("Id,x\n" + "".join(f"{id},1\n" for id in ids))
        table = bh.assign(path, "id", salt="s")
        assert table["Id"].to_list() == ids
        assert table["variant"].to_list() == bh.assign(ids, salt="s").tolist()
    run(["assign", str(path), "Id", "--salt", "s", "--output", str(output)])
    assert pl.read_csv(output, infer_schema=False)["Id"].to_list() == ids
    path.write_text("id\n" + "".join(f"{i}.0\n" for i in range(count)))
    found = bh.assign(path, "id", salt="s")["variant"].to_list()
    assert found == bh.assign(range(count), salt="s").tolist()


def test_a_series_of_weights_is_matched_by_label():
    weights, ids = {"new": 10, "old": 90}, range(200)
    expected = bh.assign(ids, salt="s", variants=weights).tolist()
    assert bh.assign(ids, salt="s", variants=pd.Series(weights)).tolist() == expected
    found = bh.assign(ids, salt="s", variants=["old", "new"], weights=pd.Series(weights))
    assert found.tolist() == expected
