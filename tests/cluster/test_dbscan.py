"""dbscan against scikit-learn, and on known groups."""

import _thread
import threading

import numpy as np
import pytest
from sklearn import datasets
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_info, threadpool_limits

import betahat as bh
from betahat.cli import run
from betahat.core.threads import serial_blas
from tests.support import assert_close, codes, table


def frame(x):
    return {f"v{j}": column for j, column in enumerate(x.T)}


MOONS, SIDES = datasets.make_moons(600, noise=0.06, random_state=0)


@pytest.mark.parametrize(
    ("x", "eps", "min_points", "scale"),
    [
        (MOONS, 0.1, 6, True),
        (np.random.default_rng(0).integers(0, 40, (900, 2)), 1, 4, False),
        (datasets.make_blobs(1_200, 20, centers=6, random_state=0)[0], 4.6, 9, False),
        (datasets.make_blobs(6_000, 3, random_state=0)[0], 0.05, 5, True),
    ],
    ids=["moons", "ties and equal rows", "wide", "threaded"],
)
def test_it_agrees_with_scikit_learn(x, eps, min_points, scale):
    options = {"eps": eps, "min_points": min_points, "scale": scale}
    fit = bh.dbscan(frame(x), columns=list(frame(x)), **options)
    model = DBSCAN(eps, min_samples=min_points).fit(x / x.std(axis=0, ddof=1) if scale else x)
    assert fit.sizes.size > 2
    assert adjusted_rand_score(fit.labels, model.labels_) == 1
    assert ((fit.labels == 0) == (model.labels_ < 0)).all()
    assert fit.glance()["n_core"] == model.core_sample_indices_.size
    assert (np.diff(fit.sizes) <= 0).all()
    assert (fit.predict(frame(x)) == fit.labels).all()


@pytest.mark.parametrize(
    ("x", "truth"),
    [
        (MOONS, SIDES),
        datasets.make_circles(600, noise=0.05, factor=0.5, random_state=0),
        datasets.make_blobs(1_000, 16, centers=10, cluster_std=2, random_state=0),
    ],
)
def test_it_finds_known_groups_with_no_options(x, truth):
    fit = bh.dbscan(frame(x))
    assert fit.sizes.size == truth.max() + 1
    assert adjusted_rand_score(fit.labels, truth) > 0.95
    assert f"{fit.eps} standard deviations, chosen" in str(fit)
    assert (bh.dbscan(frame(x), eps=fit.eps).labels == fit.labels).all()


def test_new_rows_join_a_core_row_or_are_noise(tmp_path):
    fit = bh.dbscan({"x": [1, 2, 3, 4, None, 31, 32, 33]}, eps=1, min_points=3, scale=False)
    assert_close(fit.labels, [1, 1, 1, 1, np.nan, 2, 2, 2])
    fit.save(tmp_path / "fit.bh")
    loaded = bh.load(tmp_path / "fit.bh")
    assert_close(loaded.predict({"x": [3.9, 4.1, None, 32.5]}), [1, 0, np.nan, 2])
    assert_close(loaded.predict({"x": [None]}), [np.nan])


def test_all_noise_and_one_cluster(tmp_path):
    noise = bh.dbscan(frame(MOONS), eps=1e-4)
    assert codes(noise) == ["all_noise"]
    assert not noise.predict(frame(MOONS)).any()
    noise.save(tmp_path / "noise.bh")
    assert bh.load(tmp_path / "noise.bh").plot().axes
    assert codes(bh.dbscan(frame(MOONS), min_points=10**30)) == ["all_noise"]
    assert codes(bh.dbscan(frame(MOONS), eps=0.09)) == ["mostly_noise"]
    assert codes(bh.dbscan(frame(MOONS), eps=1e300)) == ["single_cluster"]


def test_equal_rows_cost_nothing():
    fit = bh.dbscan(frame(np.tile([[0.0, 0.5], [0.1, 0.5], [9, 9.5]], (50_000, 1))), eps=0.5)
    assert fit.sizes.tolist() == [100_000, 50_000]


def test_two_rows():
    assert bh.dbscan({"x": [0.5, 2]}).labels.tolist() == [0, 0]


def test_what_would_not_finish_is_refused():
    x = np.random.default_rng(0).normal(size=(230_000, 10))
    with pytest.raises(bh.BetahatError, match="limit is 300,000,000 pairs"):
        bh.dbscan(frame(x[:, :2]), eps=1)
    with pytest.raises(bh.BetahatError, match="limit of dbscan is 223,606"):
        bh.dbscan(frame(x))


def test_ctrl_c_does_not_wait_for_the_search(monkeypatch):
    release = threading.Event()

    def stuck(*_, **__):
        _thread.interrupt_main()
        release.wait(20)

    monkeypatch.setattr(DBSCAN, "fit", stuck)
    with pytest.raises(KeyboardInterrupt):
        bh.dbscan(frame(MOONS))
    release.set()


def test_the_search_can_limit_blas_from_its_own_thread(monkeypatch):
    fit, seen = DBSCAN.fit, set()

    def watched(*arguments, **options):
        with threadpool_limits(1, "blas"):
            seen.update(x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas")
        return fit(*arguments, **options)

    monkeypatch.setattr(DBSCAN, "fit", watched)
    with serial_blas():
        pass
    bh.dbscan(frame(MOONS))
    assert seen == {1}


@pytest.mark.parametrize("options", [{"eps": 0}, {"eps": "1"}, {"min_points": 0}, {"scale": 1}])
def test_bad_options(options):
    with pytest.raises(bh.BetahatError, match=f"option {next(iter(options))}"):
        bh.dbscan(frame(MOONS), **options)


def test_the_command_line(tmp_path):
    model, out = str(tmp_path / "fit.bh"), str(tmp_path / "out.csv")
    assert run(["dbscan", "example:penguins", "--min-points", "8", "--save", model]) == 0
    assert run(["predict", model, "example:penguins", "--output", out]) == 0
    assert_close(bh.read(out)["cluster"], bh.dbscan(table("penguins"), min_points=8).labels)
