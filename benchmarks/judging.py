"""Jobs that judge predictions."""

from functools import partial

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.jobs import Job


def scored(n, digits=None):
    """A class, a probability of it that is rounded to `digits`, and the class that it predicts."""
    rng = np.random.default_rng(0)
    chance = 1 / (1 + np.exp(-rng.standard_normal(n)))
    truth = (rng.random(n) < chance).astype(int)
    score = chance.round(digits) if digits else chance
    return pd.DataFrame({"truth": truth, "score": score, "called": (score > 0.5).astype(int)})


def sklearn_area(frame):
    from sklearn.metrics import roc_auc_score

    return [roc_auc_score(frame["truth"], frame["score"])]


def sklearn_accuracy(frame):
    from sklearn.metrics import confusion_matrix

    return [confusion_matrix(frame["truth"], frame["called"]).trace() / len(frame)]


def roc_job(about, data, targets):
    contenders = {
        "betahat": lambda frame: [bh.roc("truth ~ score", frame).glance()["auc"]],
        "scikit-learn": sklearn_area,
    }
    return Job(about, data, contenders, targets)


JOBS = {
    "roc": roc_job(
        "roc with DeLong's interval, 5M rows", partial(scored, 5_000_000), {"scikit-learn": 2}
    ),
    "roc-ties": roc_job("the same, 1,000 distinct scores", partial(scored, 5_000_000, 3), {}),
    "roc-small": roc_job("the same, 200 rows", partial(scored, 200), {}),
    "confusion": Job(
        "confusion, 5M rows",
        partial(scored, 5_000_000),
        {
            "betahat": lambda frame: [bh.confusion("truth ~ called", frame).glance()["accuracy"]],
            "scikit-learn": sklearn_accuracy,
        },
    ),
}
