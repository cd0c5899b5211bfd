import numpy as np
import pandas as pd
import pytest

import betahat as bh
from betahat.evaluate.folds import deal
from tests.support import codes, table

MIXED = table("mixed").with_row_index("row")


def test_the_two_tables_are_the_rows_in_their_order():
    train, test = bh.split(MIXED, test=0.3)
    assert (len(train), len(test)) == (112, 48)
    assert train["row"].is_sorted()
    assert train.vstack(test).sort("row").equals(MIXED)
    assert bh.split(MIXED, test=48).test.equals(test)
    assert not bh.split(MIXED, test=0.3, seed=1).test.equals(test)


def test_every_library_gives_the_same_split():
    ours, theirs = (bh.split(data, strata="a", groups="g") for data in (MIXED, MIXED.to_pandas()))
    assert isinstance(theirs.test, pd.DataFrame)
    assert theirs.test.index.tolist() == ours.test["row"].to_list()


@pytest.mark.parametrize("seed", range(20))
def test_strata_keep_their_shares_to_within_a_row(seed):
    rng = np.random.default_rng(seed)
    n, share = int(rng.integers(20, 500)), rng.uniform(0.1, 0.6)
    tidy = bh.split(
        {"c": rng.geometric(0.4, n).astype(str)}, test=share, strata="c", seed=seed
    ).tidy()
    assert (tidy["n_test"] - share * tidy["n"]).abs().max() < 1
    assert abs(tidy["n_test"].sum() - share * n) <= 0.5


def test_a_measurement_is_cut_and_missing_is_a_stratum():
    tidy = bh.split(MIXED, strata="gappy").tidy()
    assert (len(tidy), tidy["term"][-1], tidy["n"][-1]) == (6, "(missing)", 14)


@pytest.mark.parametrize("count", [5, 6, 60, 5_000])
def test_groups_stay_whole_and_no_fold_is_empty(count):
    rng = np.random.default_rng(count)
    groups = np.repeat(np.arange(count), rng.geometric(0.2, count))
    strata = (groups % 3 == 0).astype(int)
    parts = deal(groups.size, np.full(5, 0.2), strata, groups, rng)
    assert len(set(zip(groups, parts, strict=True))) == count
    assert np.bincount(parts, minlength=5).min() > 0
    if count >= 60:
        shares = np.bincount(parts, strata) / np.bincount(parts)
        assert np.ptp(shares) < 0.1
        assert np.ptp(np.bincount(parts)) < 0.2 * groups.size / 5


def test_imbalance_and_a_lone_class_are_reported():
    result = bh.split({"c": ["no"] * 90 + ["yes"] * 9 + ["odd"]}, strata="c")
    assert codes(result) == ["class_on_one_side", "imbalance"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": 1.5}, "between 0 and 1"),
        ({"test": 160}, "would be empty"),
        ({"test": 0.001}, "would be empty"),
        ({"strata": "aa"}, "no column 'aa'"),
        ({"groups": "h"}, r"'h' is missing in row \d+"),
        ({"seed": None}, "seed must be a whole number"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.split(MIXED, **options)
