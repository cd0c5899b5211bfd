"""Jobs for knn, svm and mlp: a fit and its predictions, beside scikit-learn called directly."""

from functools import partial

import numpy as np

import betahat as bh
from benchmarks.jobs import Job
from benchmarks.tables import formula, predictors, regression_table
from betahat.classify.mlp import solver_options


def ours(method, response, share, frame):
    n = round(share * len(frame))
    return [getattr(bh, method)(formula(response, frame), frame[:n]).predict(frame[n:]).mean()]


def estimator(method, classes, n, width):
    from sklearn import neighbors, neural_network, svm

    if method == "knn":
        return neighbors.KNeighborsClassifier() if classes else neighbors.KNeighborsRegressor()
    if method == "svm":
        return (svm.SVC if classes else svm.SVR)(gamma=1 / width)
    network = neural_network.MLPClassifier if classes else neural_network.MLPRegressor
    return network(**solver_options(n, (16,), 1.0, None, 0))


def direct(method, response, share, frame):
    n = round(share * len(frame))
    numeric = [name for name in predictors(frame) if frame[name].dtype.kind == "f"]
    factors = [frame[name].cat for name in predictors(frame) if name not in numeric]
    x, y = frame[numeric].to_numpy(), frame[response].to_numpy()[:n]
    x = (x - x[:n].mean(axis=0)) / x[:n].std(axis=0, ddof=1)
    x = np.ascontiguousarray(np.hstack([x, *(np.eye(len(f.categories))[f.codes] for f in factors)]))
    centre, spread = (0, 1) if response == "z" else (y.mean(), y.std(ddof=1))
    model = estimator(method, response == "z", n, x.shape[1]).fit(x[:n], (y - centre) / spread)
    return [centre + spread * model.predict(x[n:]).mean()]


def job(method, response, n, new, numeric=20, levels=(10, 20)):
    task = "classes" if response == "z" else "numbers"
    return Job(
        f"{method} of {task}, fit {n:,} rows and predict {new:,}, {numeric + sum(levels)} columns",
        partial(regression_table, n + new, numeric, levels),
        {
            "betahat": partial(ours, method, response, n / (n + new)),
            "scikit-learn": partial(direct, method, response, n / (n + new)),
        },
        {"scikit-learn": 1 / 1.1},
        tolerance=1e-2,
    )


JOBS = {
    "knn": job("knn", "z", 100_000, 10_000),
    "knn-narrow": job("knn", "y", 500_000, 100_000, 4, ()),
    "svm": job("svm", "z", 10_000, 2_500),
    "svm-regression": job("svm", "y", 10_000, 2_500, 10, ()),
    "mlp": job("mlp", "z", 200_000, 50_000),
    "mlp-regression": job("mlp", "y", 500_000, 100_000, 10, ()),
}
