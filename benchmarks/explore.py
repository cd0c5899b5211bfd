"""The jobs for a first look at a table."""

from functools import partial

import numpy as np

import betahat as bh
from benchmarks.jobs import Job
from benchmarks.tables import regression_table

QUARTILES = ["mean", "std", "25%", "50%", "75%"]


def numbers(n, columns, missing=0.0):
    frame = regression_table(n, numeric=columns - 1, levels=()).drop(columns="z")
    return frame.mask(np.random.default_rng(1).random(frame.shape) < missing) if missing else frame


def our_describe(frame):
    figures = bh.describe(frame).figures
    return np.array([figures[key] for key in ("mean", "sd", "q1", "median", "q3")])


def polars_describe(frame):
    import polars as pl

    table = pl.from_pandas(frame).describe(interpolation="linear")
    return table.filter(pl.col("statistic").is_in(QUARTILES)).drop("statistic").to_numpy()


def upper(matrix):
    return np.asarray(matrix)[np.triu_indices(len(matrix), 1)]


def polars_cor(frame):
    import polars as pl

    return upper(pl.from_pandas(frame).corr().to_numpy())


def scipy_spearman(frame):
    from scipy import stats

    return upper(stats.spearmanr(frame).statistic)


def correlating(method, **peers):
    return {
        "betahat": lambda frame: bh.cor(frame, method=method).figures["estimate"],
        "pandas": lambda frame: upper(frame.corr(method)),
        **peers,
    }


def scipy_chisq(frame):
    from scipy import stats

    table = frame.groupby(["a", "b"], observed=False).size().unstack()
    return np.array([stats.chi2_contingency(table).statistic])


DESCRIBE = {
    "betahat": our_describe,
    "pandas": lambda frame: frame.describe().loc[QUARTILES].to_numpy(),
    "polars": polars_describe,
}
PEARSON = correlating(
    "pearson", numpy=lambda frame: upper(np.corrcoef(frame.to_numpy().T)), polars=polars_cor
)
JOBS = {
    "describe": Job("describe, 1M rows, 20 columns", partial(numbers, 10**6, 20), DESCRIBE),
    "describe-small": Job("describe, 200 rows, 10 columns", partial(numbers, 200, 10), DESCRIBE),
    "cor": Job("Pearson, 1M rows, 20 columns", partial(numbers, 10**6, 20), PEARSON),
    "cor-small": Job("Pearson, 200 rows, 10 columns", partial(numbers, 200, 10), PEARSON),
    "cor-wide": Job("Pearson, 5k rows, 500 columns", partial(numbers, 5000, 500), PEARSON),
    "cor-missing": Job(
        "Pearson, 1M rows, 20 columns, 5% missing",
        partial(numbers, 10**6, 20, 0.05),
        correlating("pearson"),
    ),
    "spearman": Job(
        "Spearman, 500k rows, 10 columns",
        partial(numbers, 500_000, 10),
        correlating("spearman", scipy=scipy_spearman),
    ),
    "kendall": Job(
        "Kendall, 500k rows, 5 columns", partial(numbers, 500_000, 5), correlating("kendall")
    ),
    "kendall-small": Job(
        "Kendall, 200 rows, 10 columns", partial(numbers, 200, 10), correlating("kendall")
    ),
    "chisq": Job(
        "chi-square test, 1M rows, 10 by 20 levels",
        partial(regression_table, 10**6, numeric=1),
        {
            "betahat": lambda frame: np.array([bh.chisq_test("a ~ b", frame).statistic]),
            "scipy": scipy_chisq,
        },
    ),
}
