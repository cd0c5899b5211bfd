"""Jobs for bagging and vote: a fit and its predictions, beside scikit-learn's ensembles."""

from functools import partial

import numpy as np

import betahat as bh
from benchmarks.jobs import Job
from benchmarks.tables import dummy_matrix, formula, regression_table


def bagged(response, bags, frame):
    model = "lm" if response == "y" else "logistic"
    fit = bh.bagging(formula(response, frame), frame, model=model, bags=bags)
    return [fit.glance()["oob_error"], fit.predict(frame).mean()]


def logistic():
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=np.inf, solver="newton-cholesky")


def bagged_by_sklearn(response, bags, frame):
    from sklearn.ensemble import BaggingClassifier, BaggingRegressor
    from sklearn.linear_model import Ridge

    x, y = dummy_matrix(frame), frame[response].to_numpy()
    # On a small table, starting processes costs more than the work.
    options = {"oob_score": True, "random_state": 0, "n_jobs": -1 if len(x) > 10_000 else 1}
    if response == "y":
        fit = BaggingRegressor(Ridge(alpha=1e-12, solver="cholesky"), bags, **options).fit(x, y)
        return [np.mean((fit.oob_prediction_ - y) ** 2), fit.predict(x).mean()]
    fit = BaggingClassifier(logistic(), bags, **options).fit(x, y)
    return [1 - fit.oob_score_, fit.predict(x).mean()]


def voted(frame):
    text = formula("z", frame)
    members = bh.glm(text, frame, family="binomial"), bh.lda(text, frame), bh.qda(text, frame)
    return [bh.vote(*members).predict(frame).mean()]


def voted_by_sklearn(frame):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Linear
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as Quadratic
    from sklearn.ensemble import VotingClassifier

    x = dummy_matrix(frame)
    members = {"glm": logistic(), "lda": Linear(solver="eigen"), "qda": Quadratic(solver="eigen")}
    return [VotingClassifier(list(members.items())).fit(x, frame["z"]).predict(x).mean()]


def bagging_job(about, response, bags, *shape, tolerance=5e-3):
    contenders = {
        "betahat": partial(bagged, response, bags),
        "scikit-learn": partial(bagged_by_sklearn, response, bags),
    }
    return Job(about, partial(regression_table, *shape), contenders, tolerance=tolerance)


JOBS = {
    "bagging-lm": bagging_job("30 bags of lm, 100k rows, 49 coefficients", "y", 30, 100_000),
    "bagging-logistic": bagging_job(
        "30 bags of a logistic glm, 50k rows, 49 coefficients", "z", 30, 50_000
    ),
    "bagging-small": bagging_job(
        "100 bags of lm, 200 rows, 3 terms", "y", 100, 200, 3, (), tolerance=0.05
    ),
    "vote": Job(
        "majority of a logistic glm, lda and qda, 500k rows, 20 columns",
        partial(regression_table, 500_000, 20, ()),
        {"betahat": voted, "scikit-learn": voted_by_sklearn},
        tolerance=1e-4,
    ),
}
