import json
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import betahat as bh
from betahat.cli import run
from betahat.core.charts import Segments
from tests.cluster.hierarchy_examples import NUMBERS, assert_like_r, called, cloud, frame, name
from tests.support import assert_close, codes, reference, shared, table

LINKAGES = ["single", "complete", "average", "ward", "centroid"]
LINE = {"x": [1.0, 2, 10, 12, 30]}
SQUARE = squareform(pdist(cloud(6)))


@pytest.mark.parametrize("case", reference("hierarchies_hclust"), ids=name)
def test_it_equals_r_even_among_ties(case):
    tree = called(bh.hclust, case["call"])
    tied = case["call"]["linkage"] == "single" and np.unique(tree.heights).size < tree.n - 1
    assert_like_r(tree, case, order=not tied)


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("lean", [False, True])
def test_it_equals_scipy_with_and_without_the_matrix(linkage, lean, monkeypatch):
    for limit in ("_FEW_FOR_SINGLE", "_FEW_FOR_CENTROIDS") if lean else ():
        monkeypatch.setattr(sys.modules[bh.hclust.__module__], limit, 0)
    x = cloud(900, 5) + 1e4
    tree = bh.hclust(frame(x), linkage=linkage, scale=False)
    expected = hierarchy.linkage(x, linkage)
    assert_close(tree.to_scipy(), expected, 1e-9)
    assert tree.order.tolist() == hierarchy.leaves_list(expected).tolist()
    twins = bh.hclust(frame(np.tile(x[:4], (150, 1))), linkage=linkage)
    assert twins.cut(4).tolist() == [1, 2, 3, 4] * 150


def test_threads_change_nothing(monkeypatch):
    data, trees = frame(cloud(1500).round()), []
    for threads in "13":
        monkeypatch.setenv("BETAHAT_THREADS", threads)
        trees.append(bh.hclust(data, linkage="average").to_json())
    assert trees[0] == trees[1]


def test_a_large_tree_samples_its_cophenetic_correlation():
    x = cloud(3300)
    tree = bh.hclust(frame(x), linkage="single", scale=False)
    exact = hierarchy.cophenet(tree.to_scipy(), pdist(x))[0]
    assert tree.glance()["cophenetic_correlation"] == pytest.approx(exact, abs=0.005)
    assert "on a sample of 3,000 rows" in str(tree)


def test_cuts_line_up_with_the_rows():
    data = table("mixed")
    groups = bh.hclust(data, 3, columns=NUMBERS)
    gaps = data["gappy"].is_null().to_numpy()
    assert np.isnan(groups.labels).tolist() == gaps.tolist()
    whole = bh.hclust(data.drop_nulls("gappy"), columns=NUMBERS)
    assert groups.labels[~gaps].tolist() == whole.cut(3).tolist()
    assert groups.augment()["cluster"].null_count() == groups.n_dropped == gaps.sum()
    assert sorted(groups.order) == np.flatnonzero(~gaps).tolist()
    assert not gaps[-1 - groups.merges().filter(pl.col("left") < 0)["left"].to_numpy()].any()


def test_a_cut_at_a_height_includes_the_merges_there():
    tree = bh.hclust(LINE, scale=False)
    assert [tree.cut(height=h).max() for h in (0, 1, 1.9, 2, 11, 29, 99)] == [5, 4, 4, 3, 2, 1, 1]
    assert bh.hclust(LINE, scale=False, height=2).labels.tolist() == [1, 1, 2, 2, 3]
    assert tree.tidy().rows()[2] == (3, 1, 2, 11.0, 4)


def test_inversions_refuse_only_an_ambiguous_height():
    tree = bh.hclust({"x": [0, 1, 0.5], "y": [0, 0, 0.9]}, linkage="centroid", scale=False)
    assert_close(tree.heights, [1, 0.9])
    assert "inversions" in codes(tree)
    assert tree.cut(2).tolist() == [1, 1, 2]
    assert [tree.cut(height=h).max() for h in (0.5, 1)] == [3, 1]
    with pytest.raises(bh.BetahatError, match="no single cut"):
        tree.cut(height=0.95)


def test_each_cut_has_its_own_findings_and_call():
    data = {"x": [0.0, 1, 5, 6, 20]}
    tied = bh.hclust(data, 4, scale=False)
    assert codes(tied) == ["cut_at_tie"]
    assert codes(tied.groups(2)) == []
    assert tied.groups(2).call == "bh.hclust(data, scale=False).groups(2)"
    assert "one_large_cluster" in codes(bh.hclust(frame([*cloud(50), [99, 99, 99]]), 2))


def test_named_categories_call_for_gowers_distance():
    groups = bh.hclust(table("penguins"), 3, columns=["island", "body_mass_g"])
    assert (groups.glance()["distance"], groups.n_dropped) == ("gower", 0)
    assert "gower_distance" in codes(groups)
    numbers = bh.hclust(table("penguins"))
    assert numbers.columns().filter(term="sex")["reason"].item() == "it holds categories"
    assert bh.hclust({"country": ["Peru"] * 5, **LINE}).glance()["distance"] == "euclidean"


def test_rows_with_no_column_in_common_are_left_out():
    data = {"a": ["u", None, "v", "u"], "b": [None, 1.0, 2, 4], "c": ["p", None, "q", "q"]}
    tree = bh.hclust(data, distance="gower")
    assert "rows_not_comparable" in codes(tree)
    assert np.isnan(tree.cut(2)).tolist() == [False, True, False, False]


def test_a_constant_column_counts_in_a_raw_cosine():
    x = np.column_stack([cloud(20), np.full(20, 5.0)])
    tree = bh.hclust(frame(x), distance="cosine", scale=False)
    assert_close(tree.heights, hierarchy.linkage(x, "complete", "cosine")[:, 2], 1e-9)


def test_leaves_are_named():
    cities = ["Hue", "Lima", "Oslo", "Rome", "Suva"]
    unasked = bh.hclust({"city": cities, **LINE})
    assert (unasked.leaves, unasked.distance) == (tuple(cities), "euclidean")
    assert bh.hclust(pd.DataFrame(LINE, cities)).leaves == tuple(cities)
    named = bh.hclust({"code": [7, 7, 3, 9, 1], **LINE}, names="code")
    assert (named.leaves, named.space.names) == (("7", "7", "3", "9", "1"), ("x",))
    assert {x.get_text() for x in unasked.plot().axes[0].get_yticklabels()} == set(cities)


@pytest.mark.parametrize(
    "given",
    [
        SQUARE,
        SQUARE.tolist(),
        squareform(SQUARE),
        np.where(np.tri(6, dtype=bool), SQUARE, np.nan),
        np.where(np.tri(6, dtype=bool), np.nan, SQUARE),
        pd.DataFrame(SQUARE),
        {"name": list("abcdef"), **dict(zip("abcdef", SQUARE, strict=True))},
    ],
)
def test_given_distances(given):
    groups = bh.hclust(given, 2, distance="precomputed", linkage="ward")
    assert_close(groups.to_scipy(), hierarchy.linkage(cloud(6), "ward"), 1e-12)
    assert groups.tidy().shape == (2, 2)
    assert list(groups.augment()["cluster"]) == groups.labels.tolist()
    with pytest.raises(bh.BetahatError, match="no columns to describe"):
        groups.profile()


def test_given_distances_save_and_load(tmp_path):
    groups = bh.hclust(SQUARE, 3, distance="precomputed")
    groups.save(tmp_path / "tree.bh")
    loaded = bh.load(tmp_path / "tree.bh")
    assert str(loaded) == str(groups)
    assert loaded.plot().axes[0].has_data()


def test_a_saved_tree_can_be_cut_anew(tmp_path):
    tree = bh.hclust(table("mixed"), 2, columns=NUMBERS)
    tree.save(tmp_path / "tree.bh")
    again = bh.load(tmp_path / "tree.bh").groups(5)
    assert_close(again.labels, tree.cut(5))
    assert "Size" in str(again)
    with pytest.raises(bh.BetahatError, match="saved result"):
        again.profile()


def test_distances_taken_for_measurements_are_noticed():
    assert "looks_like_distances" in codes(bh.hclust(frame(SQUARE)))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (SQUARE[:4], "must be square"),
        (np.zeros((1, 1)), "at least 2 rows"),
        (np.ones(4), "such as 3 or 6"),
        (np.empty(0), "this has 0"),
        (SQUARE + 1, "itself must be 0"),
        (np.triu(SQUARE), "rows 1 and 2"),
        (np.array([1, 2, 3, 4, -1, 6]), "rows 2 and 4 is -1"),
        (np.array([1, np.nan, 3]), "rows 1 and 3 is NA"),
        (np.array([[0, np.inf], [np.inf, 0]]), "is Inf"),
        ([[0, 1], [1]], "must be numbers"),
        (LINE, "5 rows and 1 columns"),
        ({"a": [0, 1], "b": ["1", "none"]}, "text in 'b'"),
    ],
)
def test_bad_distances(given, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.hclust(given, distance="precomputed")


@pytest.mark.parametrize("method", [bh.hclust, bh.diana])
@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"x": []}, {}, "no rows"),
        ({"x": [1.5]}, {}, "all alike"),
        ({"x": [1.5, np.inf, 2]}, {}, "(?i)inf"),
        (SQUARE, {}, "precomputed"),
        (LINE, {"k": 6}, "only 5 rows"),
        (LINE, {"k": 2.5}, "whole number"),
        (LINE, {"k": 2, "height": 1}, "both were"),
        (LINE, {"height": -1}, "at least 0"),
        (LINE, {"distance": "gover"}, "Did you mean 'gower'"),
        (LINE, {"distance": "gower", "scale": False}, "cannot be False"),
        (LINE, {"names": "x"}, "no other"),
        (LINE, {"names": ["a"]}, "column's name"),
        (LINE, {"max_rows": 4}, "limit is 4 rows"),
        (SQUARE, {"distance": "precomputed", "columns": ["a"]}, "no columns to choose"),
        ({"x": [0, 1.5], "y": [0, 2.5]}, {"distance": "cosine", "scale": False}, "Row 1 is 0"),
        ({"x": [0, 1e120, 3e120]}, {"scale": False}, "1e\\+120|3e\\+120"),
    ],
)
def test_bad_input(method, data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        method(data, **options)


def test_too_large_a_hierarchy_is_refused():
    data = frame(cloud(200_000, 1))
    with pytest.raises(bh.BetahatError, match=r"200,000 rows.*160 GB of memory.*kmeans"):
        bh.hclust(data)
    with pytest.raises(bh.BetahatError, match=r"6\.4 GB.*ward"):
        bh.hclust(frame(cloud(40_000, 1)), linkage="ward", distance="manhattan")
    with pytest.raises(bh.BetahatError, match=r"limit is 100,000 rows"):
        bh.hclust(data, linkage="single")


def test_a_large_dendrogram_has_few_lines_and_every_colour():
    (chart,) = bh.hclust(frame(cloud(2500)), 5, linkage="ward")._charts("dendrogram")
    lines = [layer for layer in chart.panels[0].layers if isinstance(layer, Segments)]
    assert [layer.group for layer in lines] == ["", *(f"Cluster {i}" for i in range(1, 6))]
    assert sum(layer.x.size for layer in lines) < 1500


@pytest.mark.parametrize("command", ["hclust", "diana"])
@pytest.mark.parametrize("file", ["mall_customers.csv", "house_votes.csv", "german_credit.csv"])
def test_the_commands_need_only_k(command, file, capsys):
    assert run([command, str(shared(file)), "3", "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert sum(row["size"] for row in document["tidy"]) == table(file).height
    assert "CustomerID" not in document["tidy"][0]


def test_the_command_reads_distances_and_writes_clusters(tmp_path, capsys):
    given, out = tmp_path / "roads.csv", tmp_path / "out.csv"
    given.write_text(",Hue,Lima,Oslo\nHue,0,9,1\nLima,9,0,8\nOslo,1,8,0\n")
    words = ["hclust", str(given), "--distance", "precomputed", "--augment", str(out)]
    assert run(words) == 2
    assert "needs --k" in capsys.readouterr().err
    assert run([*words, "--k", "2"]) == 0
    assert bh.read(out)["cluster"].to_list() == [1, 2, 1]
