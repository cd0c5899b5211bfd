"""svm against e1071 and scikit-learn, and its calibration."""

import importlib
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.svm import SVC, SVR

import betahat as bh
from betahat.classify.borrowed import libsvm
from betahat.classify.borrowed.calibration import coupled
from betahat.classify.borrowed.features import Features
from tests.support import assert_close, case_name, codes, reference, table

module = importlib.import_module("betahat.classify.svm")


@pytest.mark.parametrize("case", reference("borrowed_svm"), ids=case_name)
def test_it_agrees_with_r(case):
    options = dict(case["call"])
    data = table(options.pop("data"))
    fit, new = bh.svm(data=data[case["train"]], tolerance=1e-10, **options), data[case["test"]]
    if not fit.classes:
        assert_close(fit.predict(new), case["predicted"], atol=1e-6 * fit.spread)
        return
    assert [str(x) for x in fit.predict(new)] == case["predicted"]
    pairs, theirs = list(combinations(fit.class_names, 2)), case["decisions"]
    ours = fit.features.per_row(
        fit.opened(new), lambda x: module._decisions(x, fit.machine, fit.settings), len(pairs)
    )
    for (a, b), values in zip(pairs, ours, strict=True):
        # The margin is 1, which is the scale of a decision value.
        assert_close(values, theirs.get(f"{a}/{b}") or -np.array(theirs[f"{b}/{a}"]), atol=1e-6)


@pytest.mark.parametrize("kernel", ["radial", "linear", "polynomial", "sigmoid"])
@pytest.mark.parametrize("response", ["b", "h", "y"])
def test_its_arrays_predict_as_scikit_learn_does(kernel, response):
    fit = bh.svm(
        f"{response} ~ x + z + a", table("mixed").drop_nulls("h"), kernel=kernel, coef0=0.5
    )
    _, x, y = Features.learn(fit.frame, scale=True)
    options = {"kernel": module._KERNELS[kernel], "gamma": 1 / x.shape[1], "coef0": 0.5}
    if fit.classes:
        peer = SVC(break_ties=True, **options).fit(x, y)
        assert fit.predict().tolist() == fit.labels(peer.predict(x)).tolist()
    else:
        peer = SVR(**options).fit(x, (y - y.mean()) / y.std(ddof=1))
        assert_close(fit.predict(), y.mean() + y.std(ddof=1) * peer.predict(x), 1e-9)


def test_probabilities_are_near_the_truth_and_are_saved(tmp_path):
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=1500), {"x": np.linspace(-2, 2, 9)}
    fit = bh.svm("y ~ x", {"x": x, "y": rng.random(1500) < expit(2 * x)}, kernel="linear")
    fit.predict(new), str(fit)
    assert "_sigmoids" not in vars(fit)
    assert_close(fit.predict_proba(new)["TRUE"], expit(2 * new["x"]), 0, 0.04)
    fit.save(tmp_path / "fit.bh")
    assert bh.load(tmp_path / "fit.bh").predict_proba(new).equals(fit.predict_proba(new))


def test_a_machine_that_learnt_noise_by_heart_claims_little():
    rng = np.random.default_rng(1)
    data = pl.DataFrame(rng.normal(size=(300, 10))).with_columns(y=rng.integers(2, size=300))
    fit = bh.svm("y ~ .", data, cost=100)
    assert fit.glance()["training_accuracy"] == 1
    assert fit.predict_proba().to_numpy().max() < 0.75


def test_coupling_recovers_probabilities_that_agree():
    p = np.random.default_rng(0).dirichlet(np.ones(5) * 3, 20).T
    i, j = np.triu_indices(5, 1)
    assert_close(coupled(p[i] / (p[i] + p[j]), 5), p)


@pytest.mark.parametrize("limit", ["_SEPARATE", "_THREAD_READS"])
def test_a_long_fit_gives_the_same_answer_from_its_own_process(limit, monkeypatch):
    here = bh.svm("a ~ x + y", table("mixed"))
    monkeypatch.setattr(libsvm, limit, 1_000)
    np.testing.assert_equal(bh.svm("a ~ x + y", table("mixed")).machine, here.machine)


def test_too_many_rows_are_refused():
    x = np.arange(100_001)
    with pytest.raises(bh.BetahatError, match=r"limit is 100,000 rows\. Use mlp"):
        bh.svm("y ~ x", {"x": x, "y": x % 2})


def test_an_unfinished_fit_is_a_finding(monkeypatch, recwarn):
    monkeypatch.setattr(module, "MAX_ITERATIONS", 3)
    assert codes(bh.svm("a ~ x + y", table("mixed"))) == ["not_converged"]
    assert [warning.category for warning in recwarn] == [bh.BetahatWarning]


def test_a_tube_that_holds_every_row_predicts_a_constant():
    fit = bh.svm("y ~ x", table("mixed"), epsilon=50)
    assert fit.glance()["n_support"] == np.ptp(fit.predict()) == 0
