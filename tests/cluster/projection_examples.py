"""Principal components, maps and clusters by density, for the contract suite."""

import betahat as bh

EXAMPLES = {
    "pca_all": lambda d: bh.pca(d, by="a"),
    "pca_raw": lambda d: bh.pca(d, columns=["x", "gappy", "flag"], components=1, scale=False),
    "tsne_flat": lambda d: bh.tsne(d, columns=["x", "y", "gappy"], iterations=300, by="a"),
    "dbscan_chosen": lambda d: bh.dbscan(d, columns=["x", "gappy"]),
    "dbscan_given": lambda d: bh.dbscan(d, columns=["k", "z"], eps=0.4, min_points=4),
    "mean_shift_chosen": lambda d: bh.mean_shift(d, columns=["k", "gappy"], starts=20),
}
