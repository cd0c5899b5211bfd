"""A real scheduler and two worker processes on loopback."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from distributed import Client, get_task_stream

import betahat as bh
from betahat.data import batches, texts, workers
from betahat.data.files import pieces
from tests.streaming_cases import CASES, assert_same, table
from tests.support import ROOT, assert_close

pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
# In a text file, a row with no value at all is a blank row.
FRAME = table(3_000).assign(note="x")


@contextmanager
def started(*arguments):
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def worker(file):
    return started("worker", "--scheduler-file", file, "--nthreads", "1", "--no-nanny")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's file, and its address."""
    file = str(tmp_path_factory.mktemp("cluster") / "scheduler.json")
    with started("scheduler", "--scheduler-file", file, "--port", "0"), worker(file), worker(file):
        with Client(scheduler_file=file, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield file, address


@pytest.fixture(autouse=True)
def large(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batches, "CELLS_KEPT", 0)
    monkeypatch.setattr(texts, "BYTES_KEPT", 0)
    monkeypatch.setattr(pieces, "FIRST_BYTES", 50_000)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 100_000)


def as_kind(kind, frame=FRAME):
    if kind == "dask":
        return dd.from_pandas(frame, npartitions=5)
    getattr(frame, f"to_{kind}")(f"table.{kind}", index=False)
    return f"table.{kind}"


@contextmanager
def both_workers_busy(address):
    with Client(address) as client, get_task_stream(client) as stream:
        yield
    assert len({task["worker"] for task in stream.data}) == 2


@pytest.mark.parametrize("kind", ["dask", "parquet", "csv"])
def test_the_folds_give_the_answers_of_memory(cluster, kind):
    cases = CASES if kind == "dask" else {name: CASES[name] for name in ("glm", "ab_test")}
    expected = {name: case(FRAME) for name, case in cases.items()}
    with both_workers_busy(cluster[1]):
        for name, case in cases.items():
            assert_same(case(as_kind(kind)), expected[name])


def test_a_fit_outlives_its_client(cluster):
    with Client(cluster[1]):
        fits = [CASES["lm"](as_kind(kind)) for kind in ("dask", "csv")]
    for fit in fits:
        assert_close(fit.augment()["fitted"], CASES["lm"](FRAME).augment()["fitted"], 1e-9)


def test_trees_and_folds_are_spread(cluster):
    wine = bh.datasets.wine()
    forest, lda = bh.forest("factor(cultivar) ~ .", wine, trees=40), bh.lda("cultivar ~ .", wine)
    expected = (
        forest.to_json(),
        bh.cross_validate(lda).to_json(),
        bh.cross_validate(forest, folds=3).to_json(),
    )
    with both_workers_busy(cluster[1]):
        assert bh.forest("factor(cultivar) ~ .", wine, trees=40).to_json() == expected[0]
    with both_workers_busy(cluster[1]):
        assert bh.cross_validate(lda).to_json() == expected[1]
        assert bh.cross_validate(forest, folds=3).to_json() == expected[2]
        streamed = bh.lda("cultivar ~ .", dd.from_pandas(wine.to_pandas(), npartitions=3))
        assert bh.cross_validate(streamed).glance() == pytest.approx(
            json.loads(expected[1])["glance"]
        )


def test_the_command_line_and_errors(cluster, command):
    line, address = 'glm "event ~ x + a" mixed.csv --family binomial --json', cluster[1]
    with Client(address, set_as_default=False) as client, get_task_stream(client) as stream:
        status, out, _ = command(f"{line} --scheduler {address}")
    assert (status, workers.active_client()) == (0, None)
    assert stream.data
    assert json.loads(out)["glance"] == pytest.approx(json.loads(command(line)[1])["glance"])
    assert "no logarithm" in command(f'lm "y ~ log(x)" mixed.csv --scheduler {address}')[2]
    assert "Cannot reach a Dask scheduler" in command(f"{line} --scheduler nonsense://")[2]


@pytest.mark.parametrize("kind", ["dask", "parquet", "csv"])
def test_a_worker_that_dies_changes_nothing(cluster, kind, monkeypatch):
    file, address = cluster
    computed, passes = workers.computed, []

    def interrupted(tasks):
        passes.append(tasks)
        if len(passes) == 4:
            threading.Timer(0.005, doomed.kill).start()
        return computed(tasks)

    with worker(file) as doomed, Client(address) as client:
        client.wait_for_workers(3, timeout=60)
        monkeypatch.setattr(workers, "computed", interrupted)
        fit = CASES["glm"](as_kind(kind))
        assert doomed.poll() is not None
        assert len(passes) > 5
    assert_same(fit, CASES["glm"](FRAME))


def test_only_summaries_come_back(cluster, monkeypatch):
    from distributed.protocol import pickle

    computed, sizes = workers.computed, []

    def measured(tasks):
        sizes[-1] += len(pickle.dumps(outcomes := computed(tasks)))
        return outcomes

    monkeypatch.setattr(workers, "computed", measured)
    for n in 2_000, 200_000:
        sizes.append(0)
        columns = np.random.default_rng(0).normal(size=(n, 5))
        pl.DataFrame(columns, [*"yabcd"]).write_parquet("table.parquet")
        with Client(cluster[1]):
            bh.lm("y ~ .", "table.parquet")
    assert 0 < sizes[1] < 1.05 * sizes[0] < 10_000
