"""Methods that hold their rows refuse too many before reading any, and can use a sample."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from betahat.data import batches
from betahat.data.columns import Block
from betahat.data.sampling import drawn
from betahat.data.source import Source

pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
N, SAMPLE = 400, 100
_rng = np.random.default_rng(0)
_x, _z, _noise = _rng.normal(size=(3, N))
COLUMNS = {
    "x": _x,
    "z": _z,
    "y": _x + _noise,
    "g": np.where(_x + _noise > 0, "a", "b").tolist(),
    "h": _rng.choice(["p", "q", "r"], N).tolist(),
}
TABLE, WEIGHTS = pl.DataFrame(COLUMNS), _rng.uniform(1, 3, N)
MODELS = {
    "tree": ("y ~ x + z", {}),
    "forest": ("g ~ x + z", {"trees": 5}),
    "adaboost": ("g ~ x + z", {"rounds": 3}),
    "boost": ("y ~ x + z", {"rounds": 3}),
    "bagging": ("y ~ x + z", {"bags": 4}),
    "bagging lm": ("y ~ x + z", {"bags": 4, "model": "lm"}),
    "knn": ("g ~ x + h", {}),
    "svm": ("g ~ x + z", {}),
    "mlp": ("y ~ x + z", {"hidden": 2, "iterations": 10}),
    "loess": ("y ~ x", {}),
    "ppr": ("y ~ x + z", {"terms": 1, "max_terms": 1}),
    "gam": ("y ~ s(x)", {"method": "backfit"}),
}
OTHERS = {
    "kmodes": {"k": 2, "starts": 2},
    "kprototypes": {"k": 2, "starts": 2},
    "choose_k": {"max_k": 3, "references": 0, "starts": 2},
    "hclust": {"k": 2},
    "diana": {},
    "silhouette": {"labels": "g"},
    "dbscan": {},
    "mean_shift": {"bandwidth": 2, "starts": 5},
    "tsne": {"iterations": 300, "columns": ["x", "z"]},
}
EVERY = [*MODELS, *OTHERS]


def fitted(name, data, **more):
    method = getattr(bh, name.split()[0])
    if name in OTHERS:
        return method(data, **OTHERS[name] | more)
    return method(MODELS[name][0], data, **MODELS[name][1] | more)


def outcome(fit):
    return fit.predict(TABLE).tolist() if hasattr(fit, "procedure") else fit.glance()


class Huge(Source):
    """Fifty million rows, of which only the first `readable` may be read."""

    library, n_rows = "polars", 50_000_000

    def __init__(self, readable=0):
        super().__init__(list(COLUMNS))
        self.readable = readable

    def types(self):
        return TABLE.dtypes

    def frame(self):
        raise AssertionError("The whole table was read.")

    def map(self, columns, work):
        rng, size = np.random.default_rng(0), 100_000
        for start in range(0, self.n_rows, size):
            assert start < self.readable, "Too many rows were read."
            yield work(Block(start, size, {name: rng.normal(size=size) for name in columns}))


@pytest.mark.parametrize("name", EVERY)
def test_too_many_rows_are_refused_unread(name, monkeypatch):
    monkeypatch.setenv("BETAHAT_MEMORY", "1")
    size = r"50,000,000 rows.* (GB|distances).*sample=(\d+), or --sample \2,"
    with pytest.raises(bh.BetahatError, match=size):
        fitted(name, Huge())


@pytest.mark.parametrize("name", EVERY)
def test_the_sample_that_is_offered_fits(name, monkeypatch):
    monkeypatch.setenv("BETAHAT_MEMORY", "0.00002")
    with pytest.raises(bh.BetahatError, match="GB") as refusal:
        fitted(name, TABLE)
    count = int(re.search(r"sample=(\d+)", str(refusal.value))[1])
    assert 10 <= count < N
    assert f"sample of {count} of the 400 rows" in str(fitted(name, TABLE, sample=count).findings)


@pytest.mark.parametrize("name", EVERY)
def test_a_sample_is_a_fit_to_those_rows_that_its_call_repeats(name):
    fit = fitted(name, TABLE, sample=SAMPLE)
    np.testing.assert_equal(outcome(fit), outcome(fitted(name, TABLE[drawn(N, SAMPLE, 0)])))
    np.testing.assert_equal(outcome(fit), outcome(eval(fit.call, {"bh": bh, "data": TABLE})))
    assert [x.code for x in fit.findings].count("sampled") == 1


@pytest.mark.parametrize("name", MODELS)
def test_a_model_of_a_sample_is_resampled_within_it(name):
    fits = fitted(name, TABLE, sample=SAMPLE), fitted(name, TABLE[drawn(N, SAMPLE, 0)])
    np.testing.assert_equal(*(bh.cross_validate(fit, folds=2).glance() for fit in fits))
    np.testing.assert_equal(*(outcome(bh.bagging(fit, bags=2)) for fit in fits))


@pytest.mark.parametrize("kind", [list, np.array, pl.Series, pd.Series])
@pytest.mark.parametrize("name", ["tree", "bagging", "bagging lm", "loess", "ppr", "gam"])
def test_weights_follow_the_sample(name, kind):
    rows = drawn(N, SAMPLE, 0)
    fit = fitted(name, TABLE, weights=kind(WEIGHTS), sample=SAMPLE)
    np.testing.assert_equal(outcome(fit), outcome(fitted(name, TABLE[rows], weights=WEIGHTS[rows])))
    assert bh.cross_validate(fit, folds=2).glance()["n"] == SAMPLE


def test_labels_follow_the_sample_by_their_index():
    frame = pd.DataFrame(COLUMNS, index=np.arange(N) * 3)
    found = bh.silhouette(frame[["x", "z"]], frame["g"][::-1], sample=SAMPLE)
    expected = bh.silhouette(frame[["x", "z", "g"]].iloc[drawn(N, SAMPLE, 0)], "g")
    np.testing.assert_allclose(found.widths, expected.widths)


@pytest.mark.parametrize("method", [bh.kmeans, bh.hclust])
def test_a_clustering_is_judged_on_a_sample(method):
    points, rows = TABLE["x", "z"], drawn(N, SAMPLE, 0)
    fit = method(points, 3, scale=False)
    found = bh.silhouette(fit, sample=SAMPLE)
    expected = bh.silhouette(points[rows], fit.labels[rows], scale=False)
    np.testing.assert_allclose(found.widths, expected.widths)
    assert found.augment().height == SAMPLE
    assert found.call.endswith(", sample=100)")


@pytest.mark.parametrize("name", ["forest", "hclust"])
def test_the_sample_does_not_depend_on_where_the_rows_are(name, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "CELLS_KEPT", 0)
    TABLE.write_parquet(path := tmp_path / "rows.parquet", row_group_size=70)
    frame, expected = pd.DataFrame(COLUMNS), outcome(fitted(name, TABLE, sample=SAMPLE))
    for data in (frame, path, dd.from_pandas(frame, npartitions=7)):
        np.testing.assert_equal(outcome(fitted(name, data, sample=SAMPLE)), expected)


def test_the_seed_draws_the_sample_and_a_large_one_is_every_row():
    rows = bh.knn("g ~ x", TABLE, sample=SAMPLE, seed=3).augment()
    assert rows["x"].to_list() == _x[drawn(N, SAMPLE, 3)].tolist()
    whole = bh.knn("g ~ x", TABLE, sample=10 * N)
    assert (whole.n, whole.findings) == (N, ())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bh.tree("y ~ x", TABLE, sample=0), "sample must"),
        (lambda: bh.hclust(TABLE, sample=0.5), "sample must"),
        (lambda: bh.tree("y ~ x", TABLE, sample=9, weights=[1] * 9), "each of the 400 rows"),
        (lambda: bh.hclust([1, 2, 3], distance="precomputed", sample=2), "used whole"),
        (lambda: bh.bagging(bh.lm("y ~ x", TABLE), sample=9), "cannot take 'sample'"),
        (lambda: bh.cross_validate(bh.knn("g ~ x", TABLE), grid={"sample": [9]}), "no option"),
    ],
)
def test_bad_samples(call, message):
    with pytest.raises(bh.BetahatError, match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda data: bh.svm("y ~ x", data),
        lambda data: bh.tsne(data, columns=["x", "z"]),
        lambda data: bh.hclust(data, linkage="single"),
        lambda data: bh.silhouette(data, "g"),
    ],
)
def test_a_limit_on_the_rows_needs_only_the_first(call, monkeypatch):
    monkeypatch.setenv("BETAHAT_MEMORY", "1000")
    with pytest.raises(bh.BetahatError, match=r"50,000,000 rows.*limit.*sample=\d+"):
        call(Huge(readable=200_000))


def test_rows_that_are_equal_or_incomplete_do_not_count():
    x = np.tile(_x[:50], 5_000)
    assert bh.tsne({"x": x, "z": x**2}, iterations=300).n_distinct == 50
    assert bh.svm("y ~ x", {"x": x, "y": np.where(np.arange(x.size) < 50, x, np.nan)}).n == 50


def test_a_forest_needs_more_for_more_trees(monkeypatch):
    monkeypatch.setenv("BETAHAT_MEMORY", "0.001")
    assert bh.forest("y ~ x", TABLE, trees=500, max_depth=2).n == N
    with pytest.raises(bh.BetahatError, match="A forest of 400 rows"):
        bh.forest("y ~ x", TABLE, trees=500)


@pytest.mark.parametrize(
    "call",
    [
        lambda data: bh.roc("g ~ x", data),
        lambda data: bh.roc(bh.lda("g ~ x", TABLE), data),
        lambda data: bh.mann_whitney("x ~ g", data),
        lambda data: bh.t_test("x ~ g", data, id="h"),
        lambda data: bh.describe(data),
        lambda data: bh.cor(data, method="spearman"),
        lambda data: bh.split(data),
        lambda data: bh.information_value("g ~ x", data),
        lambda data: bh.compare("y ~ x", data),
        lambda data: bh.assign(data, "h", salt="a"),
        lambda data: bh.aa_test(data, metrics="y", unit="h"),
        lambda data: bh.lm("y ~ x", data, cluster="h"),
        lambda data: bh.lm("y ~ ns(x, 3)", data),
        lambda data: bh.lm("y ~ I(x - median(x))", data),
        lambda data: bh.text.tokenize(data, column="h"),
        lambda data: bh.text.vectorize(data, column="h"),
        lambda data: bh.text.index(data, column="h"),
        lambda data: bh.text.topics(data, 2, column="h"),
        lambda data: bh.text.sentiment(data, column="h"),
        lambda data: bh.text.classifier(data, column="h", label="g"),
    ],
)
def test_whatever_holds_a_value_for_each_row_is_refused_unread(call, monkeypatch):
    monkeypatch.setenv("BETAHAT_MEMORY", "1")
    with pytest.raises(bh.BetahatError, match=r"50,000,000 rows would take.* GB.*--sample"):
        call(Huge())


@pytest.mark.parametrize(
    "call", [bh.cross_validate, bh.bagging, lambda fit: bh.compare(fit, fit), lambda x: x.plot()]
)
def test_a_model_that_streams_may_have_too_many_rows_to_hold(call, monkeypatch):
    monkeypatch.setenv("BETAHAT_MEMORY", "0.000001")
    fit = bh.lm("y ~ x", TABLE)
    with pytest.raises(bh.BetahatError, match="400 rows would take"):
        call(fit)
