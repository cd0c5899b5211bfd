"""Predictions from file to file."""

import dask.dataframe as dd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import betahat as bh
from betahat.data import batches, texts
from betahat.data.files import pieces
from tests.results.examples import EXAMPLES, example
from tests.support import table

MIXED = table("mixed")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batches, "CELLS_KEPT", 0)
    monkeypatch.setattr(batches, "LARGEST_BLOCK", 10)
    monkeypatch.setattr(texts, "BYTES_KEPT", 0)
    monkeypatch.setattr(pieces, "FIRST_BYTES", 3_000)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 9_000)
    MIXED.write_parquet("new.parquet")


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_model_predicts_in_batches(name):
    if not hasattr(model := example(name), "prediction_columns"):
        with pytest.raises(bh.BetahatError, match="makes no predictions"):
            bh.predict(model, MIXED, "whole.parquet")
        return
    bh.predict(model, MIXED, "whole.parquet")
    bh.predict(model, "new.parquet", "parts.parquet")
    assert_frame_equal(
        pl.read_parquet("parts.parquet"), pl.read_parquet("whole.parquet"), rel_tol=1e-9
    )


@pytest.mark.parametrize("output", ["out.csv", "out.tsv.gz", "out.xlsx", "out.parquet"])
def test_every_kind_of_file(output):
    MIXED.write_csv("new.csv")
    fit = bh.lm("y ~ x + a + gappy", MIXED)
    expected = MIXED.hstack(fit.predict(MIXED, interval="prediction"))
    for data in "new.csv", dd.from_pandas(MIXED.to_pandas(), npartitions=3):
        bh.predict(fit, data, output, interval="prediction")
        assert_frame_equal(bh.read(output), expected)


def test_a_late_fault_names_its_row_and_leaves_the_old_file(command):
    bh.lm("y ~ a", MIXED).save("fit.bh")
    assert command("predict fit.bh new.parquet --output out.csv")[0] == 0
    assert command("predict fit.bh new.parquet")[1] == bh.read("out.csv").write_csv()
    odd = pl.when(pl.int_range(pl.len()) == 122).then(pl.lit("odd")).otherwise("a").alias("a")
    MIXED.with_columns(odd).write_parquet("odd.parquet")
    assert "row 123" in command("predict fit.bh odd.parquet --output out.csv")[2]
    assert bh.read("out.csv").height == MIXED.height
    with pytest.raises(bh.BetahatError, match="the data itself"):
        bh.predict(bh.load("fit.bh"), "new.parquet", "new.parquet")
