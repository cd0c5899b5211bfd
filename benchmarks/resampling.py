"""Jobs for cross-validation."""

from functools import partial

import numpy as np

import betahat as bh
from benchmarks.jobs import Job
from benchmarks.tables import dummy_matrix, formula, regression_table


def ours(response, frame):
    if response == "y":
        return [bh.cross_validate(bh.lm(formula("y", frame), frame)).glance()["rmse"]]
    fit = bh.glm(formula("z", frame), frame, family="binomial")
    return [bh.cross_validate(fit).glance()["auc"]]


def theirs(response, frame):
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.model_selection import cross_val_score

    model, metric = Ridge(alpha=1e-12, solver="cholesky"), "neg_root_mean_squared_error"
    if response == "z":
        model, metric = LogisticRegression(C=np.inf, solver="newton-cholesky"), "roc_auc"
    scores = cross_val_score(model, dummy_matrix(frame), frame[response], cv=10, scoring=metric)
    return [abs(scores.mean())]


def job(about, response, *shape, tolerance=5e-3):
    contenders = {"betahat": partial(ours, response), "scikit-learn": partial(theirs, response)}
    return Job(about, partial(regression_table, *shape), contenders, tolerance=tolerance)


JOBS = {
    "cv-lm": job("lm in ten folds, 500k rows, 49 coefficients", "y", 500_000),
    "cv-logistic": job("logistic glm in ten folds, 200k rows, 49 coefficients", "z", 200_000),
    "cv-small": job("lm in ten folds, 200 rows, 3 terms", "y", 200, 3, (), tolerance=0.05),
}
