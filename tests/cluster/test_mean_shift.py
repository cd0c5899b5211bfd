"""mean_shift against scikit-learn, and on known groups."""

import numpy as np
import pytest
from sklearn.cluster import MeanShift
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import betahat as bh
from betahat.cli import run
from tests.cluster.test_dbscan import frame
from tests.support import assert_close, codes

GRID = [[8 * i, 8 * j] for i in range(3) for j in range(3)]


@pytest.mark.parametrize("scale", [True, False])
def test_it_agrees_with_scikit_learn(scale):
    x = make_blobs([50, 30, 20], random_state=1)[0]
    spread, bandwidth = (x.std(axis=0, ddof=1), 0.4) if scale else (1, 1.5)
    fit = bh.mean_shift(frame(x), bandwidth=bandwidth, scale=scale)
    model = MeanShift(bandwidth=bandwidth).fit(x / spread)
    assert adjusted_rand_score(fit.labels, model.labels_) == 1
    modes = fit.modes().drop("cluster").to_numpy()[fit.labels - 1]
    assert_close(modes, model.cluster_centers_[model.labels_] * spread)
    assert (np.diff(fit.sizes) <= 0).all()
    assert (fit.predict(frame(x)) == fit.labels).all()


@pytest.mark.parametrize(
    ("x", "truth"),
    [
        make_blobs(30, centers=[[0, 0], [9, 0], [3, 9]], random_state=0),
        make_blobs(900, centers=GRID, random_state=0),
        make_blobs(400, 16, centers=10, cluster_std=2, random_state=0),
        make_blobs(40, 300, centers=3, random_state=0),
    ],
)
def test_it_finds_known_groups_with_no_options(x, truth):
    fit = bh.mean_shift(frame(x))
    assert adjusted_rand_score(fit.labels, truth) > 0.99
    assert not fit.findings
    assert f"{fit.bandwidth} standard deviations, chosen" in str(fit)


def test_many_rows_are_sampled_and_all_are_labelled():
    x, truth = make_blobs([60_000, 20_000, 100], centers=[[0, 0], [12, 0], [0, 15]], random_state=0)
    fit = bh.mean_shift(frame(x), bandwidth=4, scale=False)
    assert fit.glance()["n_sampled"] == 50_000
    assert (fit.labels == truth + 1).all()


def test_a_sample_in_which_every_row_is_equal():
    x = np.zeros(200_000)
    x[1] = 0.5
    assert bh.mean_shift({"x": x}).sizes.sum() == x.size


def test_findings():
    rng = np.random.default_rng(0)
    cloud, flat = frame(rng.normal(size=(60, 2))), frame(rng.random((300, 2)))
    assert codes(bh.mean_shift(cloud, bandwidth=1e300)) == ["single_cluster"]
    assert codes(bh.mean_shift(cloud, bandwidth=0.05)) == ["tiny_clusters"]
    assert codes(bh.mean_shift(cloud, bandwidth=0.05, starts=3)) == ["few_starts"]
    assert codes(bh.mean_shift(flat, starts=30)) == ["unsteady_clusters"]


def test_rows_with_gaps_keep_their_places():
    fit = bh.mean_shift({"x": [31, 1, None, 2, 3, 32]}, bandwidth=5, scale=False)
    assert_close(fit.labels, [2, 1, np.nan, 1, 1, 2])
    assert_close(fit.predict({"x": [None, 16, 17]}), [np.nan, 1, 2])
    assert fit.plot("bandwidths").axes


def test_what_would_not_finish_is_refused():
    x = np.random.default_rng(0).normal(size=(40_000, 5))
    with pytest.raises(bh.BetahatError, match="limit for this data is 33,333"):
        bh.mean_shift(frame(x), bandwidth=1, starts=40_000)


@pytest.mark.parametrize("options", [{"bandwidth": -1}, {"bandwidth": np.inf}, {"starts": 0}])
def test_bad_options(options):
    with pytest.raises(bh.BetahatError, match=f"option {next(iter(options))}"):
        bh.mean_shift({"x": [1.5, 2, 3]}, **options)


def test_the_command_line(tmp_path):
    out = str(tmp_path / "out.csv")
    options = ["--columns", "flipper_length_mm,bill_depth_mm", "--starts", "30", "--augment", out]
    assert run(["mean-shift", "example:penguins", *options]) == 0
    written = bh.read(out).drop_nulls("cluster")
    assert adjusted_rand_score(written["cluster"], written["species"] == "Gentoo") > 0.95
