import datetime
import itertools

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import betahat as bh
from betahat.explore.ranks import inversions
from tests.support import assert_close, assert_columns, codes, table

METHODS = ["pearson", "spearman", "kendall"]


def square(result):
    return np.array(result.matrix()[list(result.names)], float)


@pytest.mark.parametrize("n", [0, 1, 2, 63, 64, 65, 128, 129, 1000, 2048])
def test_inversions_against_every_pair(n):
    order = np.random.default_rng(n).permutation(n)
    assert inversions(order) == np.triu(order[:, None] > order).sum()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [300, 140_000])
def test_ties_and_gaps_against_scipy(method, n):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(4, n)) + 0.05 * rng.normal(size=n)
    x[1], x[2] = x[1].round(3), x[2].round()
    x[2, rng.random(n) < 0.2] = x[3, -1] = np.nan
    peer = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}
    tidy = bh.cor(dict(zip("abcd", x, strict=True)), method=method).tidy()
    for row, (a, b) in zip(tidy.to_dicts(), itertools.combinations(x, 2), strict=True):
        kept = ~np.isnan(a + b)
        test = peer[method](a[kept], b[kept])
        assert row["n"] == kept.sum()
        assert_close(row["estimate"], test.statistic, 1e-9)
        if method != "spearman" or n > 1290:
            assert_close(row["p_value"], test.pvalue)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("missing", ["pairwise", "complete"])
def test_partitions_change_nothing(method, missing):
    frame = table("mixed").select("y", "x", "k", "gappy", "a").to_pandas()
    frame.loc[:45, "x"] = np.nan
    options = {"method": method, "missing": missing}
    whole, parts = bh.cor(frame, **options), bh.cor(dd.from_pandas(frame, 4), **options)
    assert_columns(parts.tidy(), whole.figures, 1e-10)
    assert parts.findings == whole.findings


def test_large_means_cost_no_digits():
    x = np.random.default_rng(0).integers(0, 100, (3, 3000)).astype(float).cumsum(axis=0)
    x[2, ::7] = np.nan
    shifted = pd.DataFrame(x.T + np.array([1e15, -1e12, 1e9]))
    assert_close(square(bh.cor(dd.from_pandas(shifted, 5))), pd.DataFrame(x.T).corr(), 1e-12)


def test_a_pair_far_from_the_rest_of_its_column():
    x, y = np.random.default_rng(0).integers(0, 50, (2, 200)).astype(float)
    expected = np.corrcoef(x[:20], y[:20])[0, 1]
    x[20:], y[20:] = 1e12, np.nan
    flat = np.where(np.isnan(y), 7.7, 0.1)
    found = bh.cor({"x": x, "y": y, "flat": flat})
    assert_close(found.tidy()["estimate"][::2], [expected, np.nan], 1e-12)
    assert "no_shared_rows" in codes(found)


@pytest.mark.parametrize(
    ("method", "binary"), [*((method, False) for method in METHODS), ("kendall", True)]
)
@pytest.mark.parametrize("rho", [0, 0.6])
def test_intervals_cover(method, binary, rho):
    rng = np.random.default_rng(2)
    truth = {"pearson": rho, "spearman": 6 / np.pi * np.arcsin(rho / 2)}
    # Split at their medians, normal columns have the same tau as before.
    truth = truth.get(method, 2 / np.pi * np.arcsin(rho))
    covered = []
    for _ in range(100):
        x = np.sqrt(1 - rho) * rng.normal(size=(6, 40)) + np.sqrt(rho) * rng.normal(size=40)
        data = dict(zip("abcdef", (x > 0) * 1 if binary else x, strict=True))
        found = bh.cor(data, method=method).figures
        covered += list((found["conf_low"] < truth) & (truth < found["conf_high"]))
    assert 0.915 < np.mean(covered) < 0.98


@pytest.mark.parametrize("method", METHODS)
def test_columns_without_a_correlation_spoil_no_other(method):
    data = {"x": [1, 2, 4, 3], "y": [2, 4, 8, 6], "c": 0.1, "e": [None] * 4, "t": list("abcd")}
    found = bh.cor(data | {"inf": [1, 2, np.inf, 3]}, method=method, adjust="holm")
    assert_close(square(found)[0], [1, 1, np.nan, np.nan, np.nan if method == "pearson" else 1])
    extra = ["infinite_values"] * (method == "pearson")
    assert codes(found) == ["not_numeric", "pairwise_rows", "constant_columns", *extra]
    assert "nan" not in str(found)


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_values_too_extreme_to_square_are_named(size):
    assert codes(bh.cor({"x": np.arange(5) * size, "y": range(5)})) == ["infinite_values"]


def test_dates_and_logicals_count_only_when_named():
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3, 4)]
    data = {"term": [1, 2, 3, 4], "y": [4, 1, 2, 2], "day": days, "on": [False, False, True, True]}
    assert bh.cor(data).matrix().columns == [".term", "term", "y"]
    assert_close(square(bh.cor(data, columns=["term", "day", "on"]))[0], [1, 1, 0.8**0.5])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ({"x": [], "y": []}, {}, "no rows"),
        ({"x": [1], "y": [2]}, {}, "needs 3 rows"),
        ({"x": [1, None], "y": [None, 2]}, {"missing": "complete"}, "needs 3 rows"),
        ({"x": [1, 2, 3], "y": list("abc")}, {}, "two numeric columns"),
        ({"x": [1]}, {"columns": ["x", "xx"]}, "no column 'xx'"),
        ({"x": [1]}, {"columns": 3}, "list of column names"),
        ({"x": [1]}, {"adjust": "hol"}, "Did you mean 'holm'"),
        ({"x": [1]}, {"level": 95}, "between 0 and 1"),
    ],
)
def test_refusals(data, options, words, method):
    with pytest.raises(bh.BetahatError, match=words):
        bh.cor(data, method=method, **options)


def test_the_scatter_matrix_has_the_strongest_pairs_and_needs_the_rows(tmp_path):
    found = bh.cor(table("mixed"), missing="complete")
    (chart,) = found._charts("pairs")
    assert len(chart.panels) == 64
    assert chart.panels[1].layers[0].x.size == found.n == 146
    assert {"successes", "trials"} <= {panel.x.label for panel in chart.panels}
    found.save(tmp_path / "cor.bh")
    with pytest.raises(bh.BetahatError, match="saved result"):
        bh.load(tmp_path / "cor.bh").plot("pairs")
