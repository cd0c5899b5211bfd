"""The ranker's short cuts give what scoring every row would."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from betahat.documents.ranker import Ranker

N, WIDTH = 9_000, 40
# Each gives weights whose products and sums are exact, so that ties are too.
WEIGHTS = {
    "spread": lambda rng: rng.integers(1, 2**20, (N, WIDTH)),
    "tied": lambda rng: rng.integers(1, 3, (N, WIDTH)),
    "closer than a byte tells": lambda rng: 2**20 + rng.integers(50, size=(N, WIDTH)),
    "rising": lambda rng: np.arange(1, N + 1)[:, None] + np.zeros(WIDTH),
    "dwarfed": lambda rng: 2 ** rng.integers(30, size=(N, WIDTH)),
}


@pytest.mark.parametrize("k", [1, 10, 700])
@pytest.mark.parametrize("kind", WEIGHTS)
def test_the_best_rows_are_those_of_a_full_sort(kind, k):
    rng = np.random.default_rng(k)
    x = WEIGHTS[kind](rng) * (rng.random((N, WIDTH)) < np.geomspace(1, 1e-4, WIDTH)) * 1.0
    asked = rng.random((30, WIDTH)) < np.linspace(0, 0.6, 30)[:, None]
    queries = asked * rng.integers(1, 2**10, asked.shape) * 1.0
    best, scores = Ranker.of(csr_array(x)).best(csr_array(queries), k)
    every = queries @ x.T
    order = np.argsort(-every, kind="stable")[:, :k]
    expected = np.take_along_axis(every, order, axis=1)
    assert (scores == expected).all()
    assert (best == np.where(expected > 0, order, -1)).all()
