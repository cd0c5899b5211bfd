"""Jobs for lm and glm."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import betahat as bh
from benchmarks.jobs import Job
from benchmarks.tables import dummy_matrix, formula, predictors, regression_table


def our_lm(frame):
    fit = bh.lm(formula("y", frame), frame)
    fit.estimates.std_errors.sum()
    return np.sort(fit.estimates.coefficients)


def our_logistic(frame):
    fit = bh.glm(formula("z", frame), frame, family="binomial")
    fit.estimates.std_errors.sum()
    return np.sort(fit.estimates.coefficients)


def coefficients(model):
    return np.sort(np.append(model.intercept_, model.coef_))


def intelex_lm(frame):
    from sklearnex.linear_model import LinearRegression

    return coefficients(LinearRegression().fit(dummy_matrix(frame), frame["y"].to_numpy()))


def sklearn_logistic(frame):
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-6)
    return coefficients(model.fit(dummy_matrix(frame), frame["z"].to_numpy()))


def glum_fit(family, response, frame):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family=family, alpha=0, drop_first=True)
    return coefficients(model.fit(frame[predictors(frame)], frame[response]))


def statsmodels_fit(method, response, frame):
    import statsmodels.formula.api as smf

    model = getattr(smf, method)(formula(response, frame), frame)
    fit = model.fit(disp=0) if method == "logit" else model.fit()
    fit.bse.sum()
    return np.sort(fit.params.to_numpy())


STATSMODELS_SCRIPT = """
import sys, pandas, statsmodels.formula.api as smf
print(smf.ols(sys.argv[1], pandas.read_csv(sys.argv[2])).fit().summary())
"""


def small_file():
    path = Path(tempfile.gettempdir()) / "betahat-benchmark.csv"
    regression_table(50, numeric=3, levels=()).round(4).to_csv(path, index=False)
    return path


def printed_slope(command, path):
    arguments = [*command, "y ~ x0 + x1 + x2", path]
    lines = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    return [float(line.split()[1]) for line in lines.splitlines() if line.startswith("x0 ")]


def as_text(frame):
    return frame.astype({"a": str, "b": str})


LM = {"betahat": our_lm, "intelex": intelex_lm, "glum": partial(glum_fit, "normal", "y")}
LOGISTIC = {
    "betahat": our_logistic,
    "scikit-learn": sklearn_logistic,
    "glum": partial(glum_fit, "binomial", "z"),
}
JOBS = {
    "lm": Job("lm, 1M rows, 49 coefficients", partial(regression_table, 10**6), LM, {"intelex": 2}),
    "logistic": Job(
        "logistic glm, 1M rows, 49 coefficients",
        partial(regression_table, 10**6),
        LOGISTIC,
        {"scikit-learn": 3},
        tolerance=1e-3,
    ),
    "lm-small": Job(
        "lm, 50 rows, 3 terms",
        partial(regression_table, 50, numeric=3, levels=()),
        {"betahat": our_lm, "statsmodels": partial(statsmodels_fit, "ols", "y")},
        {"statsmodels": 5},
    ),
    "command": Job(
        "a whole process, from a small file to a printed lm",
        small_file,
        {
            "betahat": partial(printed_slope, [Path(sys.executable).with_name("betahat"), "lm"]),
            "statsmodels": partial(printed_slope, [sys.executable, "-c", STATSMODELS_SCRIPT]),
        },
        {"statsmodels": 1.7},
        tolerance=1e-3,
    ),
    "lm-text": Job(
        "lm, 1M rows, factors held as text",
        lambda: as_text(regression_table(10**6)),
        {name: LM[name] for name in ("betahat", "intelex")},
    ),
    "lm-wide": Job(
        "lm, 50k rows, 500 numeric columns",
        partial(regression_table, 50_000, numeric=500, levels=()),
        LM,
    ),
    "lm-levels": Job(
        "lm, 500k rows, a factor of 500 levels",
        partial(regression_table, 500_000, numeric=5, levels=(500,)),
        LM,
    ),
    "logistic-small": Job(
        "logistic glm, 200 rows, 3 terms",
        partial(regression_table, 200, numeric=3, levels=()),
        {**LOGISTIC, "statsmodels": partial(statsmodels_fit, "logit", "z")},
        tolerance=1e-2,
    ),
    "logistic-medium": Job(
        "logistic glm, 30k rows, 49 coefficients",
        partial(regression_table, 30_000),
        LOGISTIC,
        tolerance=1e-2,
    ),
    "logistic-levels": Job(
        "logistic glm, 200k rows, a factor of 300 levels",
        partial(regression_table, 200_000, numeric=5, levels=(300,)),
        LOGISTIC,
        tolerance=1e-2,
    ),
}
