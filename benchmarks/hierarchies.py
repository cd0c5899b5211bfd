"""Hierarchies and silhouettes. Every contender standardises the columns."""

from functools import partial

import betahat as bh
from benchmarks.in_r import in_r
from benchmarks.jobs import Job
from benchmarks.tables import blobs


def standardised(frame):
    return ((frame - frame.mean()) / frame.std()).to_numpy()


def by_fastcluster(linkage, frame):
    import fastcluster

    link = fastcluster.linkage if linkage == "average" else fastcluster.linkage_vector
    return link(standardised(frame), linkage)[:, 2]


def linking(linkage, n=15_000, columns=16, targets=None):
    contenders = {
        "betahat": lambda frame: bh.hclust(frame, linkage=linkage).heights,
        "fastcluster": partial(by_fastcluster, linkage),
    }
    about = f"the {linkage} linkage, {n:,} x {columns}"
    return Job(about, partial(blobs, n, columns=columns), contenders, targets or {})


def labelled(n, columns):
    frame = blobs(n, columns=columns)
    return frame.assign(cluster=bh.kmeans(frame, 10, starts=1).labels)


def by_scikit_learn(frame):
    from sklearn.metrics import silhouette_samples

    return silhouette_samples(standardised(frame.drop(columns="cluster")), frame["cluster"])


def silhouettes(n, columns, targets):
    contenders = {
        "betahat": lambda frame: bh.silhouette(frame, "cluster").widths,
        "scikit-learn": by_scikit_learn,
    }
    about = f"the widths of 10 clusters, {n:,} x {columns}"
    return Job(about, partial(labelled, n, columns), contenders, targets)


JOBS = {
    "hclust": linking("average", targets={"fastcluster": 1.2}),
    "hclust-ward": linking("ward"),
    "hclust-single": linking("single"),
    "hclust-wide": linking("average", 4_000, 300),
    "diana": Job(
        "a divisive hierarchy, 2,000 x 16",
        partial(blobs, 2_000),
        {
            "betahat": lambda frame: bh.diana(frame).heights,
            "cluster::diana": partial(in_r, "sort(cluster::diana(scale(data))$height)"),
        },
        {"cluster::diana": 20},
    ),
    "silhouette": silhouettes(30_000, 16, {"scikit-learn": 6}),
    "silhouette-wide": silhouettes(8_000, 300, {}),
}
