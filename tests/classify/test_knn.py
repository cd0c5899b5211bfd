"""knn against R, scikit-learn and a slow twin."""

import numpy as np
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import betahat as bh
from tests.support import assert_close, case_name, reference, table


@pytest.mark.parametrize("case", reference("borrowed_knn"), ids=case_name)
def test_it_agrees_with_r(case):
    options = dict(case["call"])
    data = table(options.pop("data"))
    fit, new = bh.knn(data=data[case["train"]], **options), data[case["test"]]
    assert_close(fit.predict_proba(new).to_numpy().max(axis=1), case["share"])
    for ours, theirs in zip(fit.predict(new), case["predicted"], strict=True):
        assert theirs in (None, str(ours))


@pytest.mark.parametrize("width", [2, 12])
@pytest.mark.parametrize("weighting", ["equal", "distance"])
def test_it_agrees_with_scikit_learn(width, weighting):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, width)), rng.integers(3, size=300)
    z, data = (x - x[:300].mean(axis=0)) / x[:300].std(axis=0, ddof=1), pl.DataFrame(x)
    weights = weighting.replace("equal", "uniform")
    train = data[:300].with_columns(y=y)
    fit = bh.knn("factor(y) ~ .", train, weighting=weighting)
    peer = KNeighborsClassifier(weights=weights).fit(z[:300], y)
    assert_close(fit.predict_proba(data[300:]).to_numpy(), peer.predict_proba(z[300:]), 1e-9)
    fit = bh.knn("y ~ .", train, weighting=weighting)
    peer = KNeighborsRegressor(weights=weights).fit(z[:300], y)
    assert_close(fit.predict(data[300:]), peer.predict(z[300:]), 1e-9)


@pytest.mark.parametrize(("width", "k"), [(1, 1), (3, 4), (10, 7), (2, 200)])
def test_every_row_as_near_as_the_kth_counts(width, k):
    rng = np.random.default_rng(k)
    x, y = rng.integers(3, size=(200, width)), rng.normal(size=200)
    squares = ((x[:, None] - x) ** 2).sum(axis=2)
    near = squares <= np.sort(squares)[:, [k - 1]]
    data = pl.DataFrame(x + 10**9).with_columns(y=y)
    fit = bh.knn("y ~ .", data, k=k, scale=False)
    assert_close(fit.predict(data), near @ y / near.sum(axis=1), 1e-9)


@pytest.mark.parametrize("labels", ["ab", "ba"])
def test_a_tied_vote_goes_to_the_nearer_class(labels):
    fit = bh.knn("y ~ x", {"x": [0, 10], "y": list(labels)}, k=2)
    assert fit.predict({"x": [4, 6]}).tolist() == list(labels)


def test_an_exact_tie_favours_no_class():
    data = {"x": np.arange(1000).repeat(2), "y": ["a", "b"] * 1000}
    found = bh.knn("y ~ x", data, k=1).predict()
    assert 0.45 < np.mean(found == "a") < 0.55
    assert found.tolist() == bh.knn("y ~ x", data, k=1).predict().tolist()
    assert found.tolist() != bh.knn("y ~ x", data, k=1, seed=1).predict().tolist()


def test_exact_matches_take_all_the_weight():
    fit = bh.knn("y ~ x", {"x": [1, 1, 2, 3], "y": [1, 2, 9, 20]}, k=4, weighting="distance")
    assert_close(fit.predict({"x": [1]}), [1.5])


def test_k_cannot_exceed_the_rows():
    with pytest.raises(bh.BetahatError, match="k is 5, but there are only 3"):
        bh.knn("y ~ x", {"x": [1, 2, 3], "y": [1, 2, 4]})
