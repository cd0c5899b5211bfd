"""The jobs for lda, qda and naive_bayes. Contenders are compared by a few posteriors."""

from functools import partial

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.jobs import Job


def normal_classes(n, columns, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=n)
    x = rng.standard_normal((n, columns)) + rng.normal(scale=0.3, size=(classes, columns))[y]
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(columns)]).assign(y=y)


def ours(method, frame):
    return getattr(bh, method)("y ~ .", frame).predict_proba(frame[:5]).to_numpy().max(axis=1)


def scikit(method, frame, **options):
    from sklearn import discriminant_analysis, naive_bayes

    model = {
        "lda": discriminant_analysis.LinearDiscriminantAnalysis,
        "qda": discriminant_analysis.QuadraticDiscriminantAnalysis,
        "naive_bayes": naive_bayes.GaussianNB,
    }[method](**options)
    x = frame.drop(columns="y").to_numpy()
    return model.fit(x, frame["y"].to_numpy()).predict_proba(x[:5]).max(axis=1)


def job(method, n, columns, classes, target=None):
    options = {} if method == "naive_bayes" else {"solver": "eigen"}
    return Job(
        f"{method}, {n:,} rows, {columns} columns, {classes} classes",
        partial(normal_classes, n, columns, classes),
        {"betahat": partial(ours, method), "sklearn": partial(scikit, method, **options)},
        {"sklearn": target} if target else {},
        # scikit-learn divides its variances by n, where R divides by the degrees of freedom.
        tolerance=20 * classes / n,
    )


JOBS = {
    "lda": job("lda", 10**6, 20, 10, target=3),
    "lda-small": job("lda", 300, 4, 3),
    "lda-wide": job("lda", 50_000, 300, 5),
    "qda": job("qda", 10**6, 20, 10, target=2),
    "qda-small": job("qda", 300, 4, 3),
    "qda-wide": job("qda", 50_000, 300, 5),
    "naive_bayes": job("naive_bayes", 10**6, 20, 10),
}
