import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import betahat as bh
from betahat.cli import run
from betahat.cluster.widths import own_metric, widths
from tests.cluster.hierarchy_examples import called, cloud, digits, frame, name, wine
from tests.support import assert_close, codes, reference, table

LINE = {"x": [0.0, 1, 4, 6]}


def slow_widths(d, labels):
    members = labels[:, None] == np.unique(labels)
    sizes, totals = members.sum(axis=0), d @ members
    own = totals[members] / np.maximum(members @ sizes - 1, 1)
    other = np.where(members, np.inf, totals / sizes).min(axis=1)
    return np.where(members @ sizes > 1, (other - own) / np.maximum(own, other), 0)


@pytest.mark.parametrize("case", reference("hierarchies_silhouette"), ids=name)
def test_it_equals_r(case):
    groups = called(bh.hclust, {**case["call"], "linkage": "average"}, 6)
    assert digits(groups.labels) == case["labels"]
    for found in bh.silhouette(groups), called(bh.silhouette, case["call"], groups.labels):
        assert_close(found.widths[~np.isnan(found.widths)][:20], case["first"], 1e-9)
        assert_close(found.tidy()["silhouette"], case["means"], 1e-9)
        assert_close([found.glance()["silhouette"]], [case["mean"]], 1e-9)
        assert digits(found.neighbours) == case["neighbours"]


def test_the_k_means_partition_of_wine():
    fit = bh.kmeans(wine(), 3)
    assert sorted(fit.sizes) == [50, 62, 65]
    for found in bh.silhouette(fit), bh.silhouette(wine(), fit.labels):
        assert found.glance()["silhouette"] == pytest.approx(0.28402373, abs=1e-8)


@pytest.mark.parametrize(("p", "q"), [(5, 0), (0, 4), (6, 3), (45, 0)])
def test_widths_equal_their_slow_twin(p, q):
    rng = np.random.default_rng(p)
    x, kinds, labels = cloud(500, p), rng.integers(3, size=(500, q)), rng.integers(9, size=500)
    labels[0] = 12
    d = ((x[:, None] - x) ** 2).sum(axis=2) + 0.7 * (kinds[:, None] != kinds).sum(axis=2)
    d, found = (
        (d if q else np.sqrt(d))[labels > 0][:, labels > 0],
        widths(own_metric(x, kinds, 0.7), labels)[0],
    )
    assert_close(found[labels > 0], slow_widths(d, labels[labels > 0]), 0, 1e-12)
    assert np.isnan(found[labels == 0]).all()
    assert found[0] == 0


def test_wide_tight_clusters_lose_no_digits():
    x, labels = cloud(200, 50), np.arange(200) % 4
    x[labels < 2] += 1e8
    found = bh.silhouette(frame(x), labels, scale=False)
    assert_close(found.widths, slow_widths(squareform(pdist(x)), labels), 0, 1e-12)


def test_a_fit_brings_its_own_distance():
    fit = bh.kprototypes(table("penguins"), 3)
    points, found = fit.points, bh.silhouette(fit)
    mismatches = (points.codes[:, None] != points.codes).sum(axis=2)
    d = squareform(pdist(points.x, "sqeuclidean")) + fit.mismatch_weight * mismatches
    assert_close(found.widths[points.index], slow_widths(d, fit.labels[points.index]), 0, 1e-12)
    assert (found.glance()["distance"], found.n_dropped) == ("cost", fit.n_dropped)


def test_rows_without_a_label_count_for_nothing():
    data = table("penguins").drop("species", "island")
    found, known = bh.silhouette(data, "sex"), bh.silhouette(data.drop_nulls("sex"), "sex")
    gaps = data["sex"].is_null().to_numpy()
    assert_close(found.widths[~gaps], known.widths, 1e-12)
    assert np.isnan(found.widths[gaps]).all()
    assert set(found.neighbours[gaps]) == {None}
    assert found.augment()["neighbour"].null_count() == found.n_dropped == gaps.sum()
    assert "sex" not in found.columns()["term"]


@pytest.mark.parametrize(
    ("labels", "clusters"),
    [
        ([0, 0, -1, -1], [-1, 0]),
        (np.array([2.0, 2, 7, 7]), [2, 7]),
        (["b", "b", "a", "a"], ["a", "b"]),
        ([True, True, False, False], [False, True]),
        (pd.Categorical(["b", "b", "a", "a"], ["b", "c", "a"]), ["b", "a"]),
        (pd.Series([2, 1, 1, 2], [3, 0, 1, 2]), [1, 2]),
    ],
)
def test_labels_of_any_kind(labels, clusters):
    found = bh.silhouette(pd.DataFrame(LINE), labels)
    assert found.tidy()["cluster"].tolist() == clusters
    assert_close(found.widths, [4 / 5, 3 / 4, 3 / 7, 7 / 11])


def test_given_distances():
    x, labels = cloud(40), np.arange(40) % 3
    found = bh.silhouette(pdist(x), labels, distance="precomputed")
    assert_close(found.widths, slow_widths(squareform(pdist(x)), labels), 1e-12)
    assert "overlapping_clusters" in codes(found)


def test_equal_rows_and_lone_rows_get_zero():
    assert bh.silhouette({"x": [1.5, 1.5, 1.5, 1.5, 9]}, [1, 1, 2, 2, 3]).widths.tolist() == [0] * 5
    assert "singletons" in codes(bh.silhouette(LINE, [1, 2, 3, 4]))


@pytest.mark.parametrize("p", [3, 40])
def test_it_needs_little_memory_and_ignores_the_threads(p, monkeypatch):
    data, labels, found = frame(cloud(6000, p)), np.arange(6000) % 1500, []
    bh.silhouette(LINE, [1, 1, 2, 2])
    tracemalloc.start()
    for threads in "12":
        monkeypatch.setenv("BETAHAT_THREADS", threads)
        found.append(bh.silhouette(data, labels).widths.tolist())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found[0] == found[1]
    assert peak < 2 * 6000**2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bh.silhouette(LINE), "a cluster for each row"),
        (lambda: bh.silhouette(LINE, [1, 2]), "2 labels for 4 rows"),
        (lambda: bh.silhouette(LINE, [3] * 4), "all in cluster 3"),
        (lambda: bh.silhouette(LINE, [None] * 4), "in no cluster"),
        (lambda: bh.silhouette(LINE, np.ones((4, 2))), "two-dimensional"),
        (lambda: bh.silhouette(LINE, "group"), "no column 'group'"),
        (lambda: bh.silhouette(LINE, "x"), "no other"),
        (lambda: bh.silhouette({"x": []}, []), "no rows"),
        (lambda: bh.silhouette({"x": [0.5, 1, None]}, [1, 1, 2]), "all in cluster 1"),
        (lambda: bh.silhouette(bh.hclust(LINE)), "not cut"),
        (lambda: bh.silhouette(bh.hclust(LINE, 1)), "all in cluster 1"),
        (lambda: bh.silhouette(bh.hclust(LINE, 2), scale=False), "scale cannot be set"),
        (lambda: bh.silhouette(bh.lm("x ~ 1", LINE)), "needs clusters"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bh.BetahatError, match=message):
        call()


def test_the_command(tmp_path, capsys):
    out = tmp_path / "out.csv"
    assert run(["silhouette", "example:house_votes", "Class", "--json", "--augment", str(out)]) == 0
    glance = json.loads(capsys.readouterr().out)["glance"]
    assert glance["n_columns"] == 16
    assert bh.read(out)["silhouette"].mean() == pytest.approx(glance["silhouette"])
