"""Clusters around centres. A job's answer is the logarithm of its cost, so lower is better."""

from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.in_r import in_r
from benchmarks.jobs import Job
from benchmarks.tables import blobs

# Searches end in different optima. Costs within 0.01% count as equally good.
SAME_COST = 1e-4


def our_means(k, frame):
    return [np.log(bh.kmeans(frame, k, starts=10, scale=False).glance()["within_ss"])]


def their_means(package, k, frame):
    model = import_module(f"{package}.cluster").KMeans(k, n_init=10, random_state=0)
    return [np.log(model.fit(frame).inertia_)]


def means(about, data, k=10, targets=None, tolerance=SAME_COST):
    contenders = {
        "betahat": partial(our_means, k),
        "intelex": partial(their_means, "sklearnex", k),
        "scikit-learn": partial(their_means, "sklearn", k),
    }
    return Job(about, data, contenders, targets or {}, tolerance, lower_is_better=True)


def with_categories(n, numeric):
    """The blobs, with all but so many of their columns cut into five levels."""
    frame = blobs(n)
    frame = (frame - frame.mean()) / frame.std()
    cut = {name: pd.qcut(frame[name], 5, labels=[*"abcde"]).astype(str) for name in frame}
    return frame.assign(**{name: cut[name] for name in frame.columns[numeric:]})


def our_modes(frame):
    return [np.log(bh.kmodes(frame, 10, starts=1).glance()["cost"])]


def their_modes(frame):
    from kmodes.kmodes import KModes

    return [np.log(KModes(10, n_init=1).fit(frame).cost_)]


def our_prototypes(frame):
    return [np.log(bh.kprototypes(frame, 10, starts=1, gamma=1, scale=False).glance()["cost"])]


def their_prototypes(frame):
    from kmodes.kprototypes import KPrototypes

    model = KPrototypes(10, n_init=1, gamma=1, random_state=0)
    return [np.log(model.fit(frame, categorical=list(range(8, 16))).cost_)]


def our_gap(frame):
    """With its sign changed, since a better partition of the data has a wider gap."""
    return -bh.choose_k(frame, starts=10, scale=False).tidy()["gap"]


GAP = (
    "-cluster::clusGap(as.matrix(data), kmeans, 10, B = 50, d.power = 2, nstart = 10, "
    "verbose = FALSE)$Tab[, 'gap']"
)
JOBS = {
    "kmeans": means("500,000 blobs, k 10, 10 starts", partial(blobs, 500_000), 10, {"intelex": 2}),
    "kmeans-shapeless": means("200,000 rows with no groups", partial(blobs, 200_000, centres=1)),
    "kmeans-many": means("100,000 x 4, k 100", partial(blobs, 100_000, columns=4, sd=2), 100),
    "kmeans-wide": means("20,000 x 300", partial(blobs, 20_000, columns=300, sd=30)),
    "kmeans-small": means("200 x 4, k 3", partial(blobs, 200, columns=4), 3),
    "kmodes": Job(
        "20,000 x 16, k 10, one start",
        partial(with_categories, 20_000, 0),
        {"betahat": our_modes, "kmodes": their_modes},
        {"kmodes": 30},
        lower_is_better=True,
    ),
    "kprototypes": Job(
        "10,000 x 16, half of them categories, k 10, one start",
        partial(with_categories, 10_000, 8),
        {"betahat": our_prototypes, "kmodes": their_prototypes},
        {"kmodes": 30},
        SAME_COST,
        lower_is_better=True,
    ),
    "gap": Job(
        "2,000 blobs, k to 10, 50 references, 10 starts",
        partial(blobs, 2_000),
        {"betahat": our_gap, "clusGap": partial(in_r, GAP)},
        {"clusGap": 10},
        0.01,
        lower_is_better=True,
    ),
}
