"""tsne against scikit-learn, and on known groups."""

import os

import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, trustworthiness
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads
from threadpoolctl import threadpool_limits

import betahat as bh
from betahat.cli import run
from tests.cluster.test_dbscan import frame
from tests.support import codes, table

WINE = table("wine")
SMALL = frame(make_blobs(22, 3, random_state=0)[0])


def test_its_map_is_as_good_as_that_of_scikit_learn():
    fit, x = bh.tsne(WINE, by="cultivar"), WINE.drop("cultivar").to_numpy()
    x = x / x.std(axis=0, ddof=1)
    with threadpool_limits(1):
        model = TSNE(random_state=0).fit(x)
    assert fit.glance()["kl_divergence"] == pytest.approx(model.kl_divergence_, rel=0.1)
    assert trustworthiness(x, fit.coordinates) > trustworthiness(x, model.embedding_) - 0.01
    before, after = (KDTree(z).query(z, 11)[1][:, 1:] for z in (x, fit.coordinates))
    kept = np.mean([len({*a} & {*b}) for a, b in zip(before, after, strict=True)]) / 10
    assert fit.glance()["neighbours_kept"] == pytest.approx(kept)
    assert codes(fit) == ["map_distances"]
    assert fit.columns().row(-1) == ("cultivar", "no", "it colours the plot")


@pytest.mark.parametrize(
    ("n", "p", "options"),
    [(90, 200, {}), (30, 200, {}), (60, 5, {"dimensions": 3}), (60, 1, {"scale": False})],
)
def test_known_groups_stay_together(n, p, options):
    x, truth = make_blobs(n, p, centers=3, cluster_std=0.2, random_state=3)
    places = bh.tsne(frame(x * 1e-30), **options).coordinates
    assert places.shape == (n, options.get("dimensions", 2))
    assert np.mean(truth[KDTree(places).query(places, 2)[1][:, 1]] == truth) > 0.95


def test_the_perplexity_suits_few_rows():
    fit = bh.tsne(SMALL, iterations=300)
    assert "7, chosen as a third of the other rows" in str(fit)
    assert "large_perplexity" in codes(bh.tsne(SMALL, perplexity=15, iterations=300))
    assert np.isfinite(bh.tsne({"x": [0.5, 1, 4, 9]}, iterations=300).coordinates).all()


def test_the_seed_fixes_the_map():
    one, again, other = (bh.tsne(SMALL, iterations=300, seed=x).coordinates for x in (1, 1, 2))
    assert (one == again).all()
    assert (one != other).any()


def test_the_number_of_threads_is_fixed(monkeypatch):
    class Seen(Exception):
        pass

    def fit(*_):
        raise Seen(_openmp_effective_n_threads())

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(TSNE, "fit", fit)
    for threads, n, used in [(1, 2_000, "2"), (3, 2_000, "2"), (3, 100, "1")]:
        with threadpool_limits(threads), pytest.raises(Seen, match=used):
            bh.tsne({"x": np.arange(n) + 0.5})
    assert "OMP_NUM_THREADS" not in os.environ


def test_equal_rows_share_a_point_and_gaps_keep_their_places():
    data = {"x": [0.5, None, 1, 4, 9, 0.5, 7], "kind": list("aabbccc")}
    fit = bh.tsne(data, iterations=300)
    assert fit.glance()["n_distinct"] == 5
    assert (fit.coordinates[0] == fit.coordinates[5]).all()
    assert fit.augment()["TSNE1"].is_null().arg_true().to_list() == [1]
    assert fit.plot(by="kind").findobj(lambda x: getattr(x, "get_text", str)() == "c")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"x": [0.5, 1, 2] * 9}, {}, "at least 4 distinct rows"),
        ({"x": np.arange(100_001) + 0.5}, {}, "2 dimensions is 100,000"),
        (SMALL, {"perplexity": 30}, "from 1 to 21"),
        (SMALL, {"perplexity": 0.5}, "from 1 to 21"),
        (SMALL, {"dimensions": 4}, "one of 2, 3"),
        (SMALL, {"iterations": 250}, "at least 300"),
        (SMALL, {"by": 1}, "name of a column"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.tsne(data, **options)


def test_the_command_line(tmp_path):
    out = str(tmp_path / "out.csv")
    assert run(["tsne", "example:wine", "--iterations", "300", "--augment", out]) == 0
    assert bh.read(out).columns[-2:] == ["TSNE1", "TSNE2"]


@pytest.mark.parametrize("n", [20, 30, 50])
def test_a_map_of_few_rows_does_not_collapse(n):
    found = bh.tsne(bh.datasets.wine().drop("cultivar")[:n], seed=1)
    assert found.coordinates.std(axis=0).min() > 0.1
