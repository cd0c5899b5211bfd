"""Every kind of source gives the same fit."""

import datetime
import subprocess
import sys
import time
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from betahat.core.threads import in_threads
from betahat.data import batches, source
from betahat.data.opening import open_source
from tests.support import assert_close, assert_columns, table

N = 40_000
FITS = {
    "lm": lambda data: bh.lm("y ~ poly(x, 2) + ns(z, 3) + g * x + factor(k)", data, weights="z"),
    "glm": lambda data: bh.glm(
        "won ~ scale(x) + g + offset(z / 9)", data, family="binomial", cluster="k"
    ),
}


@pytest.fixture(scope="module")
def frame():
    """Sorted by its factor, with a level only at the very end and a long missing stretch."""
    rng = np.random.default_rng(3)
    x, z = rng.normal(size=N), rng.uniform(1, 3, N)
    g = np.sort(rng.choice(list("bcdefghijk"), N)).astype(object)
    g[-40:], g[10_000:20_000] = "a", None
    y, won = x + z + rng.normal(size=N), np.where(rng.logistic(size=N) < x, "yes", "no")
    x[::97] = np.nan
    return pd.DataFrame({"y": y, "won": won, "x": x, "z": z, "g": g, "k": rng.integers(40, size=N)})


def uneven(frame):
    cuts = [0, 0, 1, 10_000, 20_000, 39_990, N]
    return dd.from_map(lambda a, b: frame[a:b], cuts[:-1], cuts[1:], meta=frame[:0])


def parquet(frame, folder, parts=1):
    for i in range(parts):
        frame[N * i // parts : N * (i + 1) // parts].to_parquet(folder / f"part{i}.parquet")
    return folder / "part*.parquet"


def csv(frame, folder):
    frame.to_csv(folder / "data.csv.gz", index=False)
    return folder / "data.csv.gz"


KINDS = {
    "polars": lambda frame, folder: pl.from_pandas(frame),
    "polars categories": lambda frame, folder: pl.from_pandas(frame).cast(
        {pl.String: pl.Categorical}
    ),
    "lazy": lambda frame, folder: pl.from_pandas(frame).lazy(),
    "dict": lambda frame, folder: {name: frame[name].tolist() for name in frame},
    "nullable": lambda frame, folder: frame.convert_dtypes(),
    "arrow": lambda frame, folder: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame, folder: frame.astype(object),
    "csv": csv,
    "parquet": parquet,
    "parquet parts": lambda frame, folder: parquet(frame, folder, 4),
    "dask": lambda frame, folder: uneven(frame),
    "dask categories": lambda frame, folder: uneven(frame).astype({"g": "category"}),
    "dask parquet": lambda frame, folder: dd.read_parquet(str(parquet(frame, folder, 4))),
}


@pytest.mark.parametrize("method", FITS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_same_answer_from_every_source(frame, kind, method, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "CELLS_KEPT", 0)
    monkeypatch.setattr(batches, "LARGEST_BLOCK", 1_100)
    data = KINDS[kind](frame, tmp_path)
    assert open_source(data).in_memory != any(x in kind for x in ("lazy", "parquet", "dask"))
    expected, fit = FITS[method](frame), FITS[method](data)
    assert list(fit.coefficients) == list(expected.coefficients)
    assert fit.rows_used.signature == expected.rows_used.signature
    assert_columns(fit.tidy(), expected.tidy()[["estimate", "std_error"]], 1e-9)
    assert fit.aic == pytest.approx(expected.aic, rel=1e-12)
    assert_close(fit.predict(data), expected.predict(frame), 1e-9, 1e-11)
    assert_close(fit.augment()["leverage"], expected.augment()["leverage"], 1e-9)


@pytest.mark.parametrize("method", FITS)
def test_the_thread_count_changes_nothing(frame, method, monkeypatch):
    monkeypatch.setattr(source, "THREADED_CELLS", 1_000)
    monkeypatch.setattr("betahat.formula.frame._CELLS_HELD", 0)
    answers = []
    for count in "13":
        monkeypatch.setenv("BETAHAT_THREADS", count)
        answers.append(FITS[method](frame).to_json())
    assert answers[0] == answers[1]


def test_an_interruption_abandons_the_waiting_work():
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.001)
        if item == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_threads(work, range(10_000)))
    assert len(started) < 1_000


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, dict])
def test_later_edits_do_not_reach_a_fit(make):
    data = make({"y": np.array([1.0, 3, 2, 5]), "x": np.arange(4.0), "unused": np.ones(4)})
    fit = bh.lm("y ~ x", data)
    if make is pd.DataFrame:
        data.loc[0, ["x", "unused"]] = 99.0
    elif make is dict:
        data["x"][0] = data["unused"][0] = 99
    else:
        data[0, "x"] = data[0, "unused"] = 99
    assert_columns(
        fit.augment(), {"x": range(4), "unused": [1] * 4, "fitted": [1.1, 2.2, 3.3, 4.4]}
    )


def test_a_streamed_file_that_changes_is_refused(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "CELLS_KEPT", 0)
    fit = bh.lm("y ~ x", parquet(frame, tmp_path))
    parquet(frame[["y", "x"]], tmp_path)
    with pytest.raises(bh.BetahatError, match="has changed"):
        fit.augment()


def test_tables_come_back_in_the_users_library():
    data = table("mixed").to_pandas().set_index("MCP.1")
    fit = bh.lm("y ~ x", data)
    assert isinstance(fit.tidy(), pd.DataFrame)
    assert fit.augment().index.equals(data.index)
    assert fit.predict(data.iloc[5:9], interval="confidence").index.equals(data.index[5:9])
    assert isinstance(bh.lm("y ~ x", table("mixed")).tidy(), pl.DataFrame)


DAYS = [datetime.date(2024, 1, day) for day in (1, 2, 4, 8)]


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame({"x": DAYS}),
        pl.DataFrame({"x": DAYS}).cast(pl.Datetime("ms", "Asia/Ho_Chi_Minh")),
        pd.DataFrame({"x": DAYS}),
        pd.DataFrame({"x": pd.to_datetime(DAYS, utc=True)}),
        pd.DataFrame({"x": pd.to_timedelta([1, 2, 4, 8], unit="D")}),
        pd.DataFrame({"x": [Decimal(x) for x in (1, 2, 4, 8)]}),
        pl.DataFrame({"x": [1, 2, 4, 8]}, schema={"x": pl.UInt8}),
        pl.DataFrame({"x": [1, 2, 4, 8]}, schema={"x": pl.Decimal(9, 2)}),
    ],
)
def test_dates_count_in_days_and_other_numbers_as_themselves(data):
    both = open_source(data).with_columns({"y": np.array([3.0, 5, 9, 17.5])})
    assert bh.lm("y ~ x", both).coefficients["x"] == pytest.approx(59.625 / 28.75)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2], "must be a file path"),
        (pd.DataFrame([[1, 2, 3]], columns=["y", "x", "x"]), "More than one column is named 'x'"),
        (pd.DataFrame({"y": [1, 2], "x": [[1], [2]]}), "'x' holds nested"),
        (pl.DataFrame({"y": [1, 2], "x": [[1], [2]]}), "'x' holds List"),
        (pl.LazyFrame({"y": ["a"], "x": [1]}).cast(pl.Int64), "Cannot read 'the LazyFrame'"),
    ],
)
def test_unusable_data(data, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.lm("y ~ x", data)


@pytest.mark.parametrize(
    ("library", "absent"), [("pandas", ["pyarrow", "polars"]), ("polars", ["pandas", "pyarrow"])]
)
def test_one_frame_library_is_enough(library, absent):
    code = f"""
import sys; sys.modules.update(dict.fromkeys({absent}))
import betahat, {library}
data = {library}.DataFrame({{"y": [1, 3, 2, 6], "g": list("abab")}})
fit = betahat.lm("y ~ g", data)
print(fit.tidy().shape, fit.augment().shape, fit.predict(data)[1])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stdout == "(2, 7) (4, 9) 4.5\n", done.stderr


@pytest.mark.parametrize("rare", [None, "b", "rare"])
def test_a_long_column_of_few_texts_keeps_one_that_a_sample_misses(rare):
    texts = pl.Series("t", ["a", "b"] * 60_000).scatter(777, rare)
    [column] = open_source(texts.to_frame()).take(["t"], np.array([0, 1, 777])).columns.values()
    assert [column.levels[i] if i >= 0 else None for i in column.codes] == ["a", "b", rare]
