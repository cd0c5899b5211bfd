from itertools import product

import numpy as np
import polars as pl
import pytest

import betahat as bh
from tests.support import case_name, codes, reference, table

PENGUINS = table("penguins")


@pytest.mark.parametrize("case", reference("centres_modes"), ids=case_name)
def test_it_does_at_least_as_well_as_the_kmodes_package(case):
    options = dict(case["call"])
    data, method = table(options.pop("data")), bh.kprototypes if "gamma" in options else bh.kmodes
    for k, theirs in zip(case["k"], case["cost"], strict=True):
        fit = method(data, k, **options)
        assert fit.glance()["cost"] <= theirs * (1 + 1e-10)
        np.testing.assert_array_equal(fit.predict(data), fit.labels)


@pytest.mark.parametrize("seed", range(6))
def test_on_a_few_rows_it_finds_the_best_of_all_partitions(seed):
    rng = np.random.default_rng(seed)
    x, levels = rng.standard_normal(8) * (seed % 2), rng.integers(3, size=(8, 3))

    def cost(labels):
        parts = [np.equal(labels, c) for c in set(labels)]
        unlike = sum(own.sum() - np.bincount(c[own]).max() for own in parts for c in levels.T)
        return sum(x[own].var() * own.sum() for own in parts) + 0.7 * unlike

    data = {"x": x, **{f"c{j}": column.astype(str) for j, column in enumerate(levels.T)}}
    fit = bh.kprototypes(data, 3, gamma=0.7, scale=False)
    assert fit.glance()["cost"] == pytest.approx(cost(fit.labels))
    assert cost(fit.labels) == pytest.approx(
        min(cost((0, *x)) for x in product(range(3), repeat=7))
    )


@pytest.mark.parametrize("k", [2, 3, 4])
def test_penguins_in_grams_or_kilograms(k):
    fit = bh.kprototypes(PENGUINS, k)
    kilograms = bh.kprototypes(PENGUINS.with_columns(pl.col("body_mass_g") / 1000), k)
    np.testing.assert_array_equal(kilograms.labels, fit.labels)
    assert (fit.glance()["n_dropped"], codes(fit)) == (11, ["rows_dropped"])
    assert f"{fit.glance()['gamma']:.4g}" in str(fit)


@pytest.mark.parametrize("signal", ["numbers", "categories"])
def test_either_kind_of_column_can_decide_against_noise_in_the_other(signal):
    rng, groups = np.random.default_rng(0), np.arange(300) % 3
    numeric = signal == "numbers"
    data = {f"x{j}": 1e4 * (rng.standard_normal(300) + 6 * groups * numeric) for j in range(3)}
    data |= {
        f"c{j}": (rng.permutation(groups) if numeric else groups).astype(str) for j in range(3)
    }
    labels = bh.kprototypes(data, 3).labels
    assert sum(np.bincount(labels[groups == g]).max() for g in range(3)) > 0.9 * 300


def test_soybeans_coded_as_numbers_fall_into_their_diseases():
    data = table("soybean_small.csv")
    fit = bh.kmodes(data.drop("disease"), 4)
    # One plant is as near to another disease's mode as to its own.
    assert sum(np.bincount(fit.labels[data["disease"] == f"D{i}"]).max() for i in "1234") >= 46
    assert "constant_columns" in codes(fit)


def test_a_gap_can_be_a_category_and_an_unseen_level_is_an_error():
    data = {"a": [None, None, None, "p", "p", "p"], "b": ["u", "u", "v", "w", "w", "w"]}
    fit = bh.kmodes(data, 2, missing="category")
    assert fit.tidy()["a"].to_list() == ["(missing)", "p"]
    assert fit.predict({"a": [None], "b": ["u"]}).tolist() == [1]
    with pytest.raises(bh.BetahatError, match="'b' has the level 'z' in row 1"):
        fit.predict({"a": ["p"], "b": ["z"]})
