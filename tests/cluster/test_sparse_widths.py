"""Silhouettes and the choice of k for document vectors and sparse matrices."""

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import silhouette_samples

import betahat as bh
from tests.support import assert_close


def documents(themes, n=240, seed=0):
    rng = np.random.default_rng(seed)
    words = np.char.add("w", np.arange(60 * (themes + 1)).astype(str)).reshape(-1, 60)
    theme = np.arange(n) % themes
    texts = [" ".join([*rng.choice(words[i], 15), *rng.choice(words[-1], 25)]) for i in theme]
    return pl.DataFrame({"text": texts, "theme": theme})


def vectors(table):
    return bh.text.vectorize(table, column="text", language="none")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("scale", "metric"), [(True, "cosine"), (False, "sqeuclidean")])
def test_widths_equal_those_from_all_the_pairs(seed, scale, metric):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(90, 30)) * (rng.random((90, 30)) < 0.3)
    labels = np.append(rng.integers(4, size=89), 9)
    found = bh.silhouette(csr_array(x), labels, scale=scale)
    assert_close(found.widths, silhouette_samples(x, labels, metric=metric), 0, 1e-12)
    assert found.glance()["n_columns"] == 30


def test_a_clustering_of_documents_brings_its_rows_and_leaves_out_the_empty():
    table = documents(3)
    table[5, "text"] = ""
    found = vectors(table)
    fit, kept = bh.kmeans(found, 3), np.arange(240) != 5
    own = bh.silhouette(fit)
    expected = silhouette_samples(found.matrix[kept], fit.labels[kept], metric="cosine")
    assert_close(own.widths[kept], expected, 0, 1e-12)
    assert np.isnan(own.widths[5])
    assert own.augment()["text"].to_list() == table["text"].to_list()
    assert_close(bh.silhouette(found, "theme").widths[kept], expected, 0, 1e-12)
    assert "structure" not in str(own)


def test_equal_documents_in_two_clusters_have_no_width():
    x = csr_array(np.tile([0.1, 0.7, 0.3], (6, 1)))
    assert bh.silhouette(x, [1, 1, 1, 2, 2, 2]).widths.tolist() == [0] * 6


@pytest.mark.parametrize("themes", [2, 4, 6])
def test_choose_k_finds_the_themes_with_the_figures_of_kmeans(themes):
    found = vectors(documents(themes))
    choice, fit = bh.choose_k(found, max_k=8), bh.kmeans(found, themes)
    assert choice.k == themes
    figures = fit.glance()
    assert_close(choice.costs[[0, themes - 1]], [figures["total_ss"], figures["within_ss"]], 1e-9)
    assert_close(choice.glance()["silhouette"], bh.silhouette(fit).glance()["silhouette"], 1e-9)


def test_they_save_and_plot(tmp_path):
    found = vectors(documents(3))
    for result in bh.choose_k(found, max_k=4), bh.silhouette(found, "theme"):
        result.save(tmp_path / "result.bh")
        loaded = bh.load(tmp_path / "result.bh")
        assert str(loaded) == str(result)
        loaded.plot(path=tmp_path / "result.png")


def test_what_cannot_be_done_is_named(tmp_path):
    found = vectors(documents(2, 20))
    bh.kmeans(found, 2).save(tmp_path / "fit.bh")
    for cause, attempt in {
        "vectors and the clustering's": lambda: bh.silhouette(bh.load(tmp_path / "fit.bh")),
        "distance is 'gower'": lambda: bh.silhouette(found, "theme", distance="gower"),
        "sample is 5": lambda: bh.choose_k(found, sample=5),
        "method is 'kmodes'": lambda: bh.choose_k(found, method="kmodes"),
        r"vectors.distances\(\)": lambda: bh.hclust(found),
        "Every row of the matrix is 0": lambda: bh.choose_k(csr_array((4, 3))),
        "distinct|differ": lambda: bh.choose_k(csr_array(np.ones((4, 3)))),
    }.items():
        with pytest.raises(bh.BetahatError, match=cause):
            attempt()
