"""The numerical building blocks against slow and obvious twins."""

from functools import reduce
from operator import add

import numpy as np
import pytest
from scipy import integrate, stats

from betahat.numeric import durbin_watson
from betahat.numeric.families import Family
from betahat.numeric.matrix import Matrix, QuadraticForm, Sparse
from betahat.numeric.moments import Moments
from tests.support import assert_close


def random_matrix(rng, size):
    """A matrix of dense and sparse columns in turn, and the same as a plain array."""
    constant = bool(rng.integers(2))
    columns, places, sparse = [np.ones(size)] * constant, [0] * constant, []
    for _ in range(rng.integers(1, 4)):
        for _ in range(rng.integers(0, 14)):
            places.append(len(columns))
            columns.append(rng.normal(size=size))
        width, values = rng.choice([2, 9, 70]), rng.normal(size=size) if rng.integers(2) else None
        sparse.append(Sparse(len(columns), width, rng.integers(width + 1, size=size), values))
        columns += [
            (sparse[-1].codes == k + 1) * (1.0 if values is None else values) for k in range(width)
        ]
    x = np.array(columns)
    return Matrix(len(x), x[places], np.array(places, dtype=int), sparse, constant), x.T


@pytest.mark.parametrize("seed", range(30))
def test_matrix_products(seed):
    rng = np.random.default_rng(seed)
    matrix, x = random_matrix(rng, size := rng.choice([7, 1_234]))
    weights, y = rng.random(size), rng.normal(size=(2, size))
    basis, both = rng.normal(size=(matrix.width, rng.choice([3, 40]))), np.column_stack([x, y.T])
    pairs = [
        (matrix.toarray(), x.T),
        (matrix.times(basis[:, 0]), x @ basis[:, 0]),
        (matrix.times(basis), (x @ basis).T),
        (matrix.dot(y), x.T @ y.T),
        (matrix.gram(), x.T @ x),
        (
            matrix.grouped_sums(np.arange(size) % 2, 2, weights),
            [weights[k::2] @ x[k::2] for k in (0, 1)],
        ),
        (matrix.gram(weights, y), both.T * weights @ both),
        (matrix.whitened_gram(weights, basis), (x @ basis).T * weights @ x @ basis),
        (matrix.squared_norms(QuadraticForm(basis)), np.square(x @ basis).sum(axis=1)),
    ]
    for actual, expected in pairs:
        assert_close(actual, expected, 1e-10, 1e-9)


def test_moments_merge_whatever_the_split():
    x = 1e9 + np.random.default_rng(0).normal(size=100)
    total = reduce(add, map(Moments.of, np.split(x, [0, 1, 40, 40])))
    assert_close(
        [total.n, total.mean, total.sd, total.low], [100, x.mean(), x.std(ddof=1), x.min()]
    )


@pytest.mark.parametrize("d", [1.3, 1.95, 2.6])
def test_durbin_watson_against_imhofs_integral(d):
    q = np.linalg.qr(np.random.default_rng(0).normal(size=(99, 3)).cumsum(axis=0), "complete").Q
    steps = np.diff(q[:, 3:], axis=0)
    weights = np.linalg.eigvalsh(steps.T @ steps) - d

    def integrand(u):
        return (
            np.sin(np.arctan(weights * u).sum() / 2) / u / np.prod((1 + (weights * u) ** 2) ** 0.25)
        )

    expected = 0.5 - integrate.quad(integrand, 0, 10, epsabs=1e-13)[0] / np.pi
    assert_close(durbin_watson.exact_lower_tail(d, q[:, :3].T), expected, 1e-8)


@pytest.mark.parametrize(
    ("family", "distribution"),
    [
        (Family("binomial", "logit"), stats.binom(4, 0.6)),
        (Family("poisson", "log"), stats.poisson(0.6)),
        (Family("negative_binomial", "log", 2.0), stats.nbinom(2, 2 / 2.6)),
        (Family("gamma", "log"), stats.gamma(8, scale=0.6 / 8)),
        (Family("inverse_gaussian", "log"), stats.invgauss(0.6 / 8, scale=8)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_distribution_functions(family, distribution):
    y = np.array([0.3, 0.6, 1.5] if family.free_dispersion else [-1.0, 0, 1, 4])
    actual = family.probability_below(y, np.full(y.size, 0.6), np.full(y.size, 4.0), 0.5)
    assert_close(actual, distribution.cdf(y), 1e-10)
