import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import betahat as bh
from tests.cluster.hierarchy_examples import assert_like_r, called, cloud, frame, name, wine
from tests.support import assert_close, reference, table


def slow_diameters(d):
    if len(d) == 1:
        return []
    moved = np.arange(len(d)) == d.sum(axis=1).argmax()
    while (~moved).sum() > 1:
        gain = d[:, ~moved].sum(axis=1) / ((~moved).sum() - 1) - d[:, moved].mean(axis=1)
        if gain[~moved].max() <= 0:
            break
        moved[np.where(moved, -np.inf, gain).argmax()] = True
    return [d.max(), *slow_diameters(d[moved][:, moved]), *slow_diameters(d[~moved][:, ~moved])]


@pytest.mark.parametrize("case", reference("hierarchies_diana"), ids=name)
def test_it_equals_r(case):
    assert_like_r(called(bh.diana, case["call"]), case, ties=False)


def test_the_divisive_coefficient_of_wine():
    assert bh.diana(wine()).glance()["divisive_coefficient"] == pytest.approx(0.80023491, abs=1e-8)


@pytest.mark.parametrize(
    "x",
    [
        cloud(2),
        cloud(1100),
        cloud(150, 70),
        np.exp(4 * cloud(300)),
        np.vstack([cloud(60), [1e18] * 3]),
    ],
    ids=["two", "threaded", "wide", "skewed", "outlier"],
)
def test_it_equals_its_slow_twin(x):
    expected = sorted(slow_diameters(squareform(pdist(x))))
    assert_close(bh.diana(frame(x), columns=list(frame(x)), scale=False).heights, expected, 1e-12)
    assert_close(bh.diana(pdist(x), distance="precomputed").heights, expected, 1e-12)


def test_equal_rows_part_last():
    tree = bh.diana(frame(np.tile(cloud(3), (400, 1))))
    assert np.count_nonzero(tree.heights) == 2
    assert tree.cut(height=0).tolist() == [1, 2, 3] * 400
    flat = bh.diana(np.zeros(6), distance="precomputed")
    assert flat.glance()["divisive_coefficient"] is flat.glance()["cophenetic_correlation"] is None


def test_two_clusters_are_the_first_split_even_if_a_part_is_as_wide():
    votes = table("house_votes")
    tree = bh.diana(votes)
    assert tree.heights[-1] == tree.heights[-2]
    assert np.mean((tree.cut(2) == 1) == (votes["Class"] == "republican").to_numpy()) > 0.85
