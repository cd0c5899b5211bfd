"""Jobs for pca, dbscan, mean_shift and tsne, beside scikit-learn called directly."""

from functools import partial

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.jobs import Job
from benchmarks.tables import blobs

BORROWED = {"scikit-learn": 1 / 1.1}


def factors(n, p):
    """Thirty fading factors and noise."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(n, 30)) * 0.85 ** np.arange(30) @ rng.normal(size=(30, p))
    return pd.DataFrame(signal + rng.normal(size=(n, p))).add_prefix("x")


def word_counts(n, p, length):
    """Words of Zipf's frequencies, half of them moved along by the text's topic."""
    from scipy.sparse import csr_array

    rng, rows = np.random.default_rng(0), np.arange(n, dtype=np.int32).repeat(length)
    moves = rows % 20 * 7 * (rng.random(rows.size) < 0.5)
    words = ((p ** rng.random(rows.size) + moves) % p).astype(np.int32)
    return csr_array((np.ones(rows.size), (rows, words)), (n, p))


def standardised(frame):
    x = frame.to_numpy()
    return (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)


def our_shares(scale, data):
    return bh.pca(data, components=10, scale=scale).tidy()["share"].to_numpy()


def their_shares(scale, solver, data):
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import StandardScaler

    x = StandardScaler().fit_transform(data) if scale else data
    return PCA(10, svd_solver=solver, random_state=0).fit(x).explained_variance_ratio_


def pca_job(about, data, solver, target, scale=True):
    theirs = partial(their_shares, scale, solver)
    contenders = {"betahat": partial(our_shares, scale), "scikit-learn": theirs}
    return Job(f"pca, {about}, against {solver}", data, contenders, {"scikit-learn": target})


def largest(labels):
    return np.sort(np.bincount(labels[labels >= 0]))[::-1][:5] / labels.size


def our_dbscan(eps, frame):
    return largest(bh.dbscan(frame, eps=eps, min_points=20).labels - 1)


def their_dbscan(eps, frame):
    from sklearn.cluster import DBSCAN

    return largest(DBSCAN(eps, min_samples=20, n_jobs=-1).fit(standardised(frame)).labels_)


def dbscan_job(n, columns, sd, eps):
    return Job(
        f"dbscan, {n:,} blobs of {columns} columns",
        partial(blobs, n, columns=columns, sd=sd),
        {"betahat": partial(our_dbscan, eps), "scikit-learn": partial(their_dbscan, eps)},
        BORROWED,
    )


def our_mean_shift(frame):
    return largest(bh.mean_shift(frame, bandwidth=0.5).labels)


def their_mean_shift(frame):
    from sklearn.cluster import MeanShift

    return largest(MeanShift(bandwidth=0.5, bin_seeding=True).fit(standardised(frame)).labels_)


def our_tsne(frame):
    return [bh.tsne(frame).glance()["kl_divergence"]]


def their_tsne(frame):
    from sklearn.manifold import TSNE

    return [TSNE(random_state=0, n_jobs=-1).fit(standardised(frame)).kl_divergence_]


JOBS = {
    "pca": pca_job("1,000,000 x 20", partial(factors, 1_000_000, 20), "covariance_eigh", 2),
    "pca-wide": pca_job("500 x 20,000", partial(factors, 500, 20_000), "randomized", 1),
    "pca-sparse": pca_job(
        "50,000 x 20,000 word counts", partial(word_counts, 50_000, 20_000, 60), "arpack", 1, False
    ),
    "dbscan": dbscan_job(150_000, 3, 0.5, 0.03),
    "dbscan-wide": dbscan_job(40_000, 16, 2, 1.3),
    "mean_shift": Job(
        "mean_shift, 50,000 blobs of 4 columns",
        partial(blobs, 50_000, columns=4, sd=1),
        {"betahat": our_mean_shift, "scikit-learn": their_mean_shift},
        BORROWED,
        tolerance=1e-2,
    ),
    "tsne": Job(
        "tsne, 4,000 blobs",
        partial(blobs, 4_000),
        {"betahat": our_tsne, "scikit-learn": their_tsne},
        BORROWED,
        tolerance=0.05,
    ),
}
