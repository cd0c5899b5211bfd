"""Examples of knn, svm and mlp, for the contract suite."""

import betahat as bh

EXAMPLES = {
    "knn": lambda d: bh.knn("a ~ x + y + b + gappy", d, k=4),
    "knn_regression": lambda d: bh.knn("y ~ x + log(cost) + a", d, weighting="distance"),
    "svm": lambda d: bh.svm("a ~ x + y + b + gappy", d, cost=2),
    "svm_regression": lambda d: bh.svm("cost ~ x + z + a", d, kernel="polynomial", coef0=1),
    "mlp": lambda d: bh.mlp("event ~ x + z + a + gappy", d, hidden=4, positive=0),
    "mlp_regression": lambda d: bh.mlp("cost ~ x + z + flag", d, hidden=[3, 2]),
}
