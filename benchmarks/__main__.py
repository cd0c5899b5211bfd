"""Time betahat beside its peers, check that the answers agree, and print ratios and memory.

Each contender runs in a process of its own, one after another. Run nothing else meanwhile.
"""

import argparse
import multiprocessing
import os
import sys
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil

from benchmarks import (
    additive,
    boosting,
    borrowed,
    categorical,
    classical,
    clusters,
    discriminants,
    ensembles,
    explore,
    fits,
    hierarchies,
    judging,
    loess,
    nonlinear,
    online,
    projections,
    pursuit,
    recommenders,
    resampling,
    text,
    trees,
    workflow,
)
from benchmarks.in_r import in_r

AREAS = (
    *(fits, workflow, explore, categorical, discriminants, borrowed, judging, resampling),
    *(trees, ensembles, boosting, clusters, hierarchies, projections),
    *(additive, loess, pursuit, nonlinear, classical, online, text, recommenders),
)
JOBS = {name: job for area in AREAS for name, job in area.JOBS.items()}
SECONDS_EACH = 3


def added_memory(work):
    """The peak resident memory during `work`, in MB above that before it."""
    process, done = psutil.Process(), threading.Event()
    readings = [process.memory_info().rss]

    def watch():
        while not done.wait(0.001):
            readings.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return (max(readings) - readings[0]) / 1e6


def measure(job_name, name):
    """The answer, the best time of the runs that fit in a few seconds, and the first's memory."""
    warnings.simplefilter("ignore")
    job = JOBS[job_name]
    data, contender = job.data(), job.contenders[name]
    memory = np.nan
    # R runs in another process, which needs no warming up and whose memory is not seen from here.
    if getattr(contender, "func", None) is not in_r:
        # This loads the libraries, which would otherwise count as the fit's memory.
        contender(data.head(20_000) if hasattr(data, "head") else data)
        memory = added_memory(lambda: contender(data))
    times, answer = [], None
    began = time.perf_counter()
    while not times or time.perf_counter() - began < SECONDS_EACH:
        start = time.perf_counter()
        answer = contender(data)
        # A contender may report its own time, without that of getting ready.
        times.append(getattr(answer, "seconds", time.perf_counter() - start))
    # scikit-learn's idle workers would keep this process waiting for five minutes.
    if loky := sys.modules.get("joblib.externals.loky"):
        loky.get_reusable_executor().shutdown(kill_workers=True)
    return np.asarray(getattr(answer, "values", answer), dtype=float), min(times), memory


def run(job_name):
    """Print one job's table. Gives whether every answer agreed and every target was met."""
    job, passed = JOBS[job_name], True
    print(f"\n{job_name}: {job.about}")
    for name in job.contenders:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                answer, seconds, memory = pool.submit(measure, job_name, name).result()
            except (ImportError, FileNotFoundError) as error:
                print(f"  {name:14} skipped: {error}")
                continue
        line = f"  {name:14}{seconds:10.5f} s {memory:7.0f} MB".replace("nan MB", "      ")
        if name == "betahat":
            ours, our_seconds = answer, seconds
        else:
            gap = np.abs(answer - ours).max() if answer.shape == ours.shape else np.inf
            gap = (ours - answer).max() if job.lower_is_better else gap
            ratio, target = seconds / our_seconds, job.targets.get(name)
            line += f"{ratio:8.2f}x  differs by {gap:.0e}"
            line += "" if gap <= job.tolerance else " DISAGREES"
            line += (
                f"  target {target:.3g}x {'met' if ratio >= target else 'MISSED'}" if target else ""
            )
            passed &= gap <= job.tolerance and ratio >= (target or 0)
        print(line, flush=True)
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"by default all: {', '.join(JOBS)}")
    chosen = parser.parse_args().jobs or list(JOBS)
    if unknown := set(chosen) - set(JOBS):
        parser.error(f"unknown jobs: {', '.join(unknown)}")
    # These settings would hold NumPy, ours and the peers', to an older processor's code.
    for variable in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[variable]
    # Under this name, a new process can find the function that it is asked to run.
    from benchmarks.__main__ import run as run_job

    sys.exit(not all([run_job(name) for name in chosen]))  # noqa: C419
