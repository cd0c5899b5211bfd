import datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from betahat.data import batches, selection
from tests.support import assert_close, codes, table

NORMAL = np.random.default_rng(0).normal(50, 5, 40).round(1).tolist()


def row(values):
    return bh.describe({"x": values}).tidy().to_dicts()[0]


@pytest.mark.parametrize(
    ("values", "code", "words"),
    [
        ([3] * 5, "constant_columns", "'x'"),
        ([None] * 5, "empty_columns", "'x'"),
        ([1, None, 2, 2], "many_missing", "25%"),
        (range(1, 31), "identifiers", "'x'"),
        ([f"p{i}" for i in range(30)], "identifiers", "'x'"),
        (["1.5", "2.5", "2.5"], "numbers_as_text", "'x'"),
        (["1.5", "2.5", "ten", "4"], "stray_text", "'ten' in row 3"),
        (["Lima", "lima ", "Quito"], "similar_levels", "'Lima', 'lima '"),
        ([1, 2, np.inf, -np.inf], "infinite_values", "2 rows"),
        ([*NORMAL, -999, -999], "sentinel_codes", "-999 in 'x' (2 rows)"),
        ([1, 2, 3, 4, 5, 3, 99], "sentinel_codes", "99 in 'x' (1 row)"),
        ([*NORMAL, 5100], "extreme_values", "as far as 5100"),
    ],
)
def test_findings(values, code, words):
    found = bh.describe({"x": values})
    assert codes(found) == [code]
    assert words in found.findings[0].message


@pytest.mark.parametrize(
    "values",
    [
        NORMAL,
        [-1, 0, 1, 0],
        [-1, 1, 1],
        [str(i) if i % 4 else f"PC {i}" for i in range(40)] * 2,
        [12, 55, 80, 99],
        [0] * 30 + [1],
        range(10**6, 10**7, 99991),
    ],
)
def test_ordinary_columns_raise_no_alarm(values):
    assert codes(bh.describe({"x": values})) == []


@pytest.mark.parametrize(("scale", "shift"), [(1e300, 0), (1e-300, 0), (1, 1e15)])
def test_units_cost_no_digits(scale, shift):
    x = np.array([1.0, 2, 2, 9, 30])
    plain, moved = row(x), row(x * scale + shift)
    assert_close([moved["sd"] / scale, moved["skewness"]], [plain["sd"], plain["skewness"]], 1e-12)


def test_small_and_odd_columns():
    assert [row([7])[key] for key in ("n", "mean", "sd", "q3")] == [1, 7, None, 7]
    assert [row([1, 3, np.inf, None])[key] for key in ("n", "missing", "mean")] == [3, 1, 2]
    assert row([2**60, 2**60 + 1])["distinct"] == 2
    assert row(np.array([-128, 127, 127], np.int8))["mean"] == pytest.approx(42)
    assert [row(list("bbaac"))[key] for key in ("top", "top_share")] == ["a", 0.4]


def test_groups_agree_with_pandas():
    frame = table("mixed").to_pandas()
    tidy = bh.describe(frame, columns=["gappy", "h"], by="h").tidy()
    peer = frame.groupby("h", dropna=False)["gappy"].describe()
    assert tidy["group"].tolist() == ["north", "south", "west", "(missing)"]
    assert_close(tidy[["n", "mean", "sd", "min", "q1", "median", "q3", "max"]], peer, 1e-12)


@pytest.mark.parametrize("form", ["polars", "pandas", "objects", "dask", "batches"])
def test_every_source_shows_dates_as_dates(form, monkeypatch):
    days = [datetime.date(2024, 2, 27), None, datetime.date(2024, 3, 1), datetime.date(2024, 3, 1)]
    frame = pl.DataFrame({"day": days, "x": [1, 2, 3, 9], "a": ["u", "v", None, "v"]})
    monkeypatch.setattr(batches, "CELLS_KEPT", 0)
    monkeypatch.setattr(selection, "_CELLS_IN_HAND", 8)
    data = {
        "polars": frame,
        "pandas": frame.to_pandas(),
        "objects": pd.DataFrame(frame.to_dict(as_series=False), dtype=object),
        "dask": dd.from_pandas(frame.to_pandas(), 2),
        "batches": frame.lazy(),
    }[form]
    found = bh.describe(data)
    assert "2024-02-27  2024-03-01  2024-03-01" in str(found)
    assert found.to_json() == bh.describe(frame).to_json()


def test_unreadable_columns_are_listed(tmp_path):
    (tmp_path / "a.csv").write_text("day,x\n01/02/2024,1\n03/04/2024,2\n")
    for data in (tmp_path / "a.csv", pl.DataFrame({"day": [[1], [2]], "x": [1, 2]})):
        found = bh.describe(data)
        assert found.tidy()["kind"].to_list() == ["unreadable", "numeric"]
        assert codes(found) == ["unreadable_column"]


def test_a_histogram_leaves_out_extreme_values_and_says_so():
    (panel,) = bh.describe({"x": [*NORMAL, 1e6]})._charts(None)[0].panels
    assert panel.layers[0].length.sum() == len(NORMAL)
    assert panel.x.label == "Extreme values not shown: 1"


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ({"x": []}, {}, "no rows"),
        ({"x": [1]}, {"by": ["x"]}, "name of one column"),
        ({"x": [1]}, {"by": "x"}, "no column to describe"),
        ({"x": [1]}, {"columns": []}, "list of column names"),
        ({"x": range(500), "y": 1}, {"by": "x"}, "500 different values"),
    ],
)
def test_refusals(data, options, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.describe(data, **options)


def test_identifiers_and_empty_columns_have_no_distribution_but_still_plot():
    found = bh.describe({"id": [f"p{i}" for i in range(30)], "none": [None] * 30})
    assert not found.distributions
    assert found.plot().axes[0].has_data()
