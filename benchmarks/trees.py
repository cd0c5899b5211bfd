"""Trees and forests. A job's answer is the accuracy, or the R², on 50,000 new rows."""

import time
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.in_r import Timed, in_r
from benchmarks.jobs import Job
from benchmarks.tables import curved_table

NEW = 50_000


def table(n, response="c", messy=False):
    """The rows to fit on, and after them the new rows."""
    frame = curved_table(n + NEW)
    y = pd.qcut(frame["w"], 5, labels=False) if response == "k" else frame[response]
    frame = frame.drop(columns=["w", "c"]).assign(y=y)
    if messy:
        rng = np.random.default_rng(1)
        for i in range(0, 20, 2):
            frame[f"x{i}"] = np.exp(2 * frame[f"x{i}"]).mask(rng.random(len(frame)) < 0.1)
        for i, levels in (1, 8), (5, 30), (7, 100):
            codes = rng.permutation(levels)[pd.qcut(frame[f"x{i}"], levels, labels=False)]
            frame[f"x{i}"] = pd.Categorical(codes).rename_categories(str)
    return frame


def timed(fit, frame, predicting=False):
    """Time either the fit or the predictions. `fit` gives a function that predicts."""
    new = NEW if len(frame) > NEW else len(frame) // 2
    old, new = frame[:-new], frame[-new:]
    start = time.perf_counter()
    predict = fit(old)
    middle = time.perf_counter()
    guess = predict(new)
    seconds = time.perf_counter() - middle if predicting else middle - start
    y = new["y"].to_numpy()
    score = 1 - np.mean((guess - y) ** 2) / y.var() if y.dtype.kind == "f" else np.mean(guess == y)
    return Timed(seconds, [score])


def ours(method, frame, **options):
    task = "regression" if frame["y"].dtype.kind == "f" else "classification"
    return getattr(bh, method)("y ~ .", frame, task=task, **options).predict


def points(frame):
    factors = frame.select_dtypes("category")
    return frame.drop(columns="y").assign(**{x: factors[x].cat.codes for x in factors})


def theirs(package, frame, **options):
    numbers = frame["y"].dtype.kind == "f"
    if package == "tree":
        from sklearn.tree import DecisionTreeClassifier as Model
    else:
        name = "RandomForestRegressor" if numbers else "RandomForestClassifier"
        Model = getattr(import_module(f"{package}.ensemble"), name)
        options["n_jobs"] = -1
        if numbers:
            options |= {"max_features": 1 / 3, "min_samples_split": 4}
    model = Model(random_state=0, **options).fit(points(frame), frame["y"])
    return lambda new: model.predict(points(new))


def r_peer(fit, predict):
    code = (
        f"data$y <- factor(data$y); old <- head(data, -{NEW}); new <- tail(data, {NEW}); "
        f"own <- system.time(fit <- {fit})[['elapsed']]; mean({predict} == new$y)"
    )
    return partial(in_r, code)


def forests(trees=100, predicting=False, intelex=True):
    fits = {
        "betahat": partial(ours, "forest", trees=trees),
        "intelex": partial(theirs, "sklearnex", n_estimators=trees),
        "scikit-learn": partial(theirs, "sklearn", n_estimators=trees),
    }
    return {
        name: partial(timed, fit, predicting=predicting)
        for name, fit in fits.items()
        if intelex or name != "intelex"
    }


RANGER = r_peer(
    "ranger::ranger(y ~ ., old, num.trees = 100, verbose = FALSE)", "predict(fit, new)$predictions"
)
LARGE = partial(table, 100_000)
JOBS = {
    "tree": Job(
        "a tree with no limits, 100,000 x 20",
        LARGE,
        {
            "betahat": partial(
                timed, partial(ours, "tree", prune=False, min_split=2, max_depth=None)
            ),
            "scikit-learn": partial(timed, partial(theirs, "tree")),
        },
        {"scikit-learn": 5},
        0.003,
    ),
    "tree-pruned": Job(
        "a tree with its 10-fold pruning, 100,000 x 20",
        LARGE,
        {
            "betahat": partial(timed, partial(ours, "tree")),
            "rpart": r_peer("rpart::rpart(y ~ ., old)", "predict(fit, new, type = 'class')"),
        },
        {"rpart": 5},
        0.003,
    ),
    "forest": Job(
        "100 trees, 100,000 x 20", LARGE, {**forests(), "ranger": RANGER}, {"intelex": 2}, 0.005
    ),
    "forest-predict": Job(
        "that forest's predictions for 50,000 rows",
        LARGE,
        forests(predicting=True),
        {"intelex": 2},
        0.005,
    ),
    "forest-numbers": Job("the same for a number", partial(LARGE, "w"), forests(), {}, 0.02),
    "forest-classes": Job("the same for five classes", partial(LARGE, "k"), forests(), {}, 0.02),
    "forest-messy": Job(
        "two classes, with skewed columns, gaps and factors of up to 100 levels",
        partial(LARGE, messy=True),
        forests(intelex=False),
        {},
        0.02,
    ),
    "forest-small": Job("500 trees, 500 x 20", partial(table, 500), forests(500), {}, 0.01),
    "forest-million": Job(
        "50 trees, 1,000,000 x 20", partial(table, 1_000_000), forests(50), {}, 0.01
    ),
}
