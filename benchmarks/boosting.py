"""Jobs for adaboost and boost, beside scikit-learn. The answer is the error on other rows."""

from functools import partial

import numpy as np

import betahat as bh
from benchmarks.jobs import Job
from benchmarks.tables import curved_table

COLUMNS = [f"x{i}" for i in range(20)]
TEST_ROWS = 5_000


def error(predicted, truth):
    if truth.dtype == bool:
        return [np.mean(predicted != truth)]
    return [np.sqrt(np.mean((predicted - truth) ** 2))]


def our_fit(method, response, rounds, holdout, frame):
    formula = f"{response} ~ {' + '.join(COLUMNS)}"
    # With so much patience, both sides run every round.
    return getattr(bh, method)(formula, frame, rounds=rounds, holdout=holdout, patience=rounds)


def their_fit(method, response, rounds, holdout, frame):
    from sklearn import ensemble

    if method == "adaboost":
        model = ensemble.AdaBoostClassifier(n_estimators=rounds)
    else:
        kind = "Classifier" if response == "c" else "Regressor"
        model = getattr(ensemble, f"HistGradientBoosting{kind}")(
            max_iter=rounds,
            early_stopping=holdout is not None,
            validation_fraction=holdout,
            n_iter_no_change=rounds,
            l2_regularization=1.0,
            random_state=0,
        )
    return model.fit(frame[COLUMNS], frame[response])


def fitted_and_tried(fit, method, response, rounds, holdout, frame):
    train, test = frame[:-TEST_ROWS], frame[-TEST_ROWS:]
    model = fit(method, response, rounds, holdout, train)
    return error(model.predict(test[COLUMNS]), test[response].to_numpy())


def fitting(method, response, n, rounds, target, tolerance=0.01, holdout=None):
    arguments = method, response, rounds, holdout
    return Job(
        f"{method} of {'classes' if response == 'c' else 'numbers'}, {n:,} x 20, {rounds} rounds"
        + ", a tenth held out" * bool(holdout),
        partial(curved_table, n + TEST_ROWS),
        {
            "betahat": partial(fitted_and_tried, our_fit, *arguments),
            "scikit-learn": partial(fitted_and_tried, their_fit, *arguments),
        },
        {"scikit-learn": target},
        tolerance,
    )


class Predicting:
    """Fits at its first call, which is the one that warms a contender up."""

    def __init__(self, fit):
        self.fit, self.model = fit, None

    def __call__(self, frame):
        if self.model is None:
            self.model = self.fit("boost", "c", 300, None, curved_table(100_000, seed=1))
        return error(self.model.predict(frame[COLUMNS]), frame["c"].to_numpy())


JOBS = {
    "adaboost": fitting("adaboost", "c", 100_000, 50, 20, 1e-3),
    "adaboost-small": fitting("adaboost", "c", 200, 50, 1),
    "boost": fitting("boost", "c", 1_000_000, 100, 1 / 1.1),
    "boost-regression": fitting("boost", "w", 300_000, 400, 1 / 1.1, 0.02),
    "boost-holdout": fitting("boost", "c", 300_000, 300, 1 / 1.1, holdout=0.1),
    "boost-predict": Job(
        "boost, 300 rounds, predicting 200,000 rows",
        partial(curved_table, 200_000),
        {"betahat": Predicting(our_fit), "scikit-learn": Predicting(their_fit)},
        {"scikit-learn": 1},
        tolerance=0.01,
    ),
}
