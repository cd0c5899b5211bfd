"""Latent Dirichlet allocation by variational Bayes, as in Hoffman, Blei and Bach (2010).

It is scikit-learn's batch algorithm, with both priors 1 / k.
"""

from itertools import pairwise

import numpy as np
from scipy.special import psi

from betahat.core.arrays import Csr, Floats
from betahat.core.progress import report_stage
from betahat.core.threads import in_turn
from betahat.kernels.documents.allocating import allocate
from betahat.numeric.sparse import per_cell, row_sizes

_CELLS_A_JOB = 50_000
# The passes stop when one raises the mean log chance of a word by less than this.
_SETTLED = 5e-4
_FEWEST_PASSES = 10


def allocated(x: Csr, components: Floats, learning: bool = False) -> tuple[Floats, Floats, float]:
    """Each document's Dirichlet parameters; if `learning`, also the expected counts and the fit."""
    (n, width), k = x.shape, len(components)
    rates = np.exp(psi(components) - psi(components.sum(axis=1, keepdims=True))).T.copy()
    gammas, starts = np.empty((n, k)), x.indptr.astype(np.int64)
    terms, longest = np.asarray(x.indices, np.int32), max(k, int(row_sizes(x).max()))

    def run(rows: tuple[int, int]) -> tuple[Floats, float]:
        totals, room = np.zeros((width * learning, k)), np.empty((3 + k, longest))
        own = gammas[rows[0] : rows[1]]
        return totals, allocate(starts[rows[0] :], terms, x.data, rates, 1 / k, own, totals, room)

    jobs = 2 * -(-x.nnz // (2 * max(_CELLS_A_JOB, 4 * width)))
    edges, totals, fit = np.arange(jobs + 1) * n // jobs, np.zeros((width * learning, k)), 0.0
    for part, own in in_turn(run, [*pairwise(edges.tolist())], 10 * x.nnz):
        totals += part
        fit += own
    return gammas, (totals * rates[: len(totals)]).T, fit / x.data.sum()


def topics_of(x: Csr, k: int, passes: int, seed: int) -> tuple[Floats, bool]:
    """The Dirichlet parameters of each topic, and whether they settled."""
    components: Floats = np.random.default_rng(seed).gamma(100, 0.01, (k, x.shape[1]))
    last = -np.inf
    for done in range(1, passes + 1):
        report_stage(f"Finding the topics: pass {done}")
        _, counts, fit = allocated(x, components, learning=True)
        components = counts + 1 / k
        if done >= _FEWEST_PASSES and fit - last < _SETTLED:
            return components, True
        last = fit
    return components, False


def perplexity(x: Csr, mixtures: Floats, rates: Floats) -> float:
    """How many equally likely words would be as hard to guess as these documents' are."""
    chances = sum(
        per_cell(x, shares) * own[x.indices] for shares, own in zip(mixtures.T, rates, strict=True)
    )
    return float(np.exp(-(x.data @ np.log(chances)) / x.data.sum()))
