"""Topic models as plain arrays, from which a saved one can still place documents."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.core.arrays import Csr, Floats, Ints
from betahat.numeric import sparse

_PASSES = {"lda": 200, "nmf": 400, "plsa": 400}
_LOSSES: dict[str, dict[str, Any]] = {
    "nmf": {},
    "plsa": {"solver": "mu", "beta_loss": "kullback-leibler"},
}
# A fixed number, so that a document's mixture does not depend on those that come with it.
_PLACING_PASSES = 100


@dataclass(frozen=True)
class Factors:
    """The topics are in order of their `shares`."""

    components: Floats
    mixtures: Floats
    shares: Floats
    figures: dict[str, float]
    converged: bool = True


def shares_of(weights: Floats) -> Floats:
    """Each row as shares of its total. A row of zeros is shared evenly."""
    totals = weights.sum(axis=1, keepdims=True)
    even = np.full(weights.shape, 1 / weights.shape[1])
    return np.asarray(np.divide(weights, totals, out=even, where=totals > 0))


def factored(method: str, x: Csr, k: int, iterations: int | None, seed: int) -> Factors:
    """`x` has no empty row."""
    if method == "lsa":
        return _lsa(x, k)
    passes, seed = iterations or _PASSES[method], seed % 2**32
    if method == "lda":
        from betahat.documents.allocation import perplexity, topics_of

        components, converged = topics_of(x, k, passes, seed)
        mixtures = mixed(method, x, components)
        figures = {"perplexity": perplexity(x, mixtures, shares_of(components))}
    else:
        components, figures, converged = _nmf(method, x, k, passes, seed)
        mixtures = mixed(method, x, components)
    order = np.argsort(-mixtures.mean(axis=0), kind="stable")
    mixtures = mixtures[:, order]
    return Factors(components[order], mixtures, mixtures.mean(axis=0), figures, converged)


def _lsa(x: Csr, k: int) -> Factors:
    from scipy.sparse.linalg import svds

    if k < min(x.shape):
        _, values, rows = svds(x, k, rng=0)
    else:
        _, values, rows = np.linalg.svd(x.toarray(), full_matrices=False)
    order = np.argsort(-values, kind="stable")
    rows, shares = rows[order], values[order] ** 2 / x.shape[0]
    rows *= np.sign(rows[np.arange(k), np.abs(rows).round(9).argmax(axis=1)])[:, None]
    return Factors(rows, x @ rows.T, shares, {"explained": float(shares.sum())})


def _nmf(
    method: str, x: Csr, k: int, passes: int, seed: int
) -> tuple[Floats, dict[str, float], bool]:
    from sklearn.decomposition import NMF

    start = "nndsvda" if method == "nmf" else "nndsvdar"
    model = NMF(k, init=start, max_iter=passes, random_state=seed, **_LOSSES[method]).fit(x)
    explained = {"explained": 1 - model.reconstruction_err_**2 / x.shape[0]}
    return (
        shares_of(model.components_),
        explained if method == "nmf" else {},
        model.n_iter_ < passes,
    )


def mixed(method: str, x: Csr, components: Floats) -> Floats:
    """Each row's mixture of these topics."""
    if method == "lsa":
        return np.asarray(x @ components.T)
    if method == "lda":
        from betahat.documents.allocation import allocated

        return shares_of(allocated(x, components)[0])
    from sklearn.decomposition import non_negative_factorization

    k = len(components)
    fixed = {"H": components, "update_H": False, "tol": 0, "max_iter": _PLACING_PASSES}
    return shares_of(non_negative_factorization(x, n_components=k, **fixed, **_LOSSES[method])[0])


def coherences(x: Csr, tops: Ints) -> Floats:
    """For each row of terms, the mean normalised pointwise mutual information (Bouma, 2009)."""
    used, places = np.unique(tops, return_inverse=True)
    present = x[:, used]
    present = sparse.with_values(present, np.ones(present.nnz)).tocsc()
    first, second = np.triu_indices(tops.shape[1], 1)
    means = []
    for own in places.reshape(tops.shape):
        joint = (present[:, own].T @ present[:, own]).toarray() / x.shape[0]
        both, alone = joint[first, second], joint.diagonal()
        with np.errstate(all="ignore"):
            pairs = np.log(alone[first] * alone[second]) / np.log(both) - 1
        means.append(np.where(both == 1, 1, pairs).mean() if first.size else 0.0)
    return np.array(means)
