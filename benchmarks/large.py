"""Fits beyond memory and on workers. The generated files are deleted at the end.

python -m benchmarks.large growth    lm and glm on 5 and on 50 million rows (8 GB of Parquet)
python -m benchmarks.large peers     the same beside dask-ml, on 5 million
python -m benchmarks.large text      glm on a CSV of 1 GB, and reading it beside polars
python -m benchmarks.large traffic   the bytes that a pass exchanges with two workers
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

import betahat as bh

ROWS_A_FILE = 1_000_000


def part(seed, n=ROWS_A_FILE):
    """19 standard normal columns, and a y of 0 and 1 that is logistic in them."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((19, n))
    y = rng.logistic(size=n) < np.linspace(-0.5, 0.5, 19) @ x
    return pl.DataFrame({**{f"x{i}": column for i, column in enumerate(x)}, "y": y * 1.0})


def grown(folder, millions):
    for i in range(millions):
        if not (path := Path(folder, f"{i}.parquet")).exists():
            part(i).write_parquet(path, compression="uncompressed")
    return f"{folder}/*.parquet"


def ours(family, path):
    fit = bh.lm("y ~ .", path) if family == "gaussian" else bh.glm("y ~ .", path, family=family)
    return fit.tidy()["estimate"].to_numpy()[1:]


def theirs(family, path, solver):
    """Kept in memory and with no standard errors, which is the quickest that it can be."""
    import dask.dataframe as dd
    from dask_ml import linear_model

    frame = dd.read_parquet(path).persist()
    x, y = (
        own.to_dask_array(lengths=True).persist() for own in (frame.drop(columns="y"), frame["y"])
    )
    model = (
        linear_model.LinearRegression if family == "gaussian" else linear_model.LogisticRegression
    )
    return model(solver=solver, C=1e9, tol=1e-6).fit(x, y).coef_


def read_by(library, path):
    return [(bh.read if library == "betahat" else pl.read_csv)(path).height]


def _measured(work, *arguments):
    warnings.simplefilter("ignore")
    if work is theirs:
        import dask_ml.linear_model  # noqa: F401
    began = time.perf_counter()
    answer = work(*arguments)
    seconds = time.perf_counter() - began
    # The figure of getrusage would start from the parent's.
    status = Path("/proc/self/status")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    if status.exists():
        peak = int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return answer, seconds, peak


def show(label, work, *arguments):
    """Run it in a process of its own, and print its time and its peak resident memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        answer, seconds, peak = pool.submit(_measured, work, *arguments).result()
    print(f"{label:40}{seconds:8.2f} s {peak:7.0f} MB", flush=True)
    return answer


def growth(folder):
    for millions in 5, 50:
        for family in "gaussian", "binomial":
            show(f"{family}, {millions} million rows", ours, family, grown(folder, millions))


def peers(folder):
    for family in "gaussian", "binomial":
        own = show(f"{family}, betahat", ours, family, path := grown(folder, 5))
        for solver in "newton", "lbfgs":
            other = show(f"{family}, dask-ml {solver}", theirs, family, path, solver)
            print(f"  differs by {np.abs(own - other).max():.0e}")


def text(folder):
    part(0, 2_700_000).write_csv(path := f"{folder}/table.csv")
    print(f"{Path(path).stat().st_size / 1e9:.2f} GB")
    for library in ("polars", "betahat") * 3:
        show(f"read by {library}", read_by, library, path)
    show("binomial, streamed", ours, "binomial", path)


def traffic(folder):
    import psutil
    from distributed import Client

    def sent():
        counters = psutil.net_io_counters(pernic=True)
        return next(x.bytes_sent for name, x in counters.items() if name.startswith("lo"))

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        for rows in 2_000_000, 8_000_000:
            part(0, rows).write_parquet(
                path := f"{folder}/{rows}.parquet", compression="uncompressed"
            )
            frame = bh.lm("y ~ .", path).frame
            before, began = sent(), time.perf_counter()
            frame.fold(lambda rows: rows.x.gram(None))
            print(
                f"{rows:10,} rows: {sent() - before:,} bytes, {time.perf_counter() - began:.2f} s"
            )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (growth, peers, text, traffic)}
    if len(sys.argv) != 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    for variable in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[variable]
    with tempfile.TemporaryDirectory() as scratch:
        jobs[sys.argv[1]](scratch)
