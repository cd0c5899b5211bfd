"""Results of lda, qda and naive_bayes for the contract suite, and what their tests share."""

import numpy as np
import polars as pl

import betahat as bh
from tests.support import assert_close, shared, table

EXAMPLES = {
    "lda": lambda d: bh.lda("a ~ y + x + log(cost) + b + gappy", d),
    "lda_two": lambda d: bh.lda("event ~ x + z + I(2 * x)", d, priors=[0.3, 0.7], positive=0),
    "qda": lambda d: bh.qda("a ~ y + x + z", d, priors="equal"),
    "covariance_check": lambda d: bh.lda("a ~ y + cost + b", d).check(),
    "naive_bayes": lambda d: bh.naive_bayes("a ~ y + gappy + b + flag", d, laplace=0.5),
}

MEASURES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
SIZE = f"species ~ {' + '.join(MEASURES)}"


def fit_call(method, call):
    options = {key: value for key, value in call.items() if key not in ("data", "formula")}
    return method(call["formula"], table(call["data"]), **options)


def chances(held_out):
    return held_out.drop("truth", "predicted").to_numpy()


def assert_like_mass(fit, case):
    rows, held_out = case["rows"], fit.leave_one_out()
    assert_close(fit.priors, case["priors"])
    assert_close(fit.means, case["means"], atol=1e-12)
    assert_close(fit.predict_proba().to_numpy()[rows], case["posterior"])
    assert_close(chances(held_out)[rows], case["held_out"])
    assert round(fit.training_accuracy * fit.n) == case["right"]
    assert (held_out["truth"] == held_out["predicted"]).sum() == case["right_held_out"]


def classroom(method):
    """The fit to the training penguins, the test penguins, and true by predicted species."""
    penguins = table("penguins")
    chosen = np.isin(np.arange(344) + 1, np.loadtxt(shared("penguins_test_rows.txt")))
    fit, test = method(SIZE, penguins.filter(~chosen)), penguins.filter(chosen)
    predicted, truth = fit.predict(test), test["species"].to_numpy()
    counts = [[np.sum((truth == a) & (predicted == b)) for b in fit.classes] for a in fit.classes]
    return fit, test, counts


def normal_classes(n, spread=1.0, seed=0):
    """Three classes in three columns. The last class is `spread` times as wide."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    x = rng.standard_normal((n, 3)) * np.where(y == 2, spread, 1)[:, None] + np.eye(3)[y]
    return pl.DataFrame({"y": y, "u": x[:, 0], "v": x[:, 1], "w": x[:, 2]})
