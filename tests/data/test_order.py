"""A query whose rows come in no set order must still keep each result beside its row."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from betahat.data import batches
from tests.support import assert_close

N = 20_000
FRAME = pl.DataFrame(np.random.default_rng(0).normal(size=(N, 2)), ["x", "y"]).with_row_index("k")
PARTS = dd.from_pandas(FRAME.to_pandas(), npartitions=6)
QUERIES = {
    "group_by": FRAME.lazy().group_by("k").first(),
    "unique": FRAME.lazy().unique("k"),
    "shuffle": PARTS.shuffle("k"),
    "merge": PARTS[["k", "x"]].merge(PARTS[["k", "y"]].repartition(npartitions=5), on="k"),
}


@pytest.mark.parametrize("query", QUERIES)
def test_residuals_stay_with_their_rows(query, monkeypatch):
    monkeypatch.setattr(batches, "CELLS_KEPT", 0)
    table = bh.lm("y ~ x", QUERIES[query]).augment()
    assert_close(table["fitted"] + table["residual"], table["y"], 1e-9)


def test_a_partition_that_changes_is_refused():
    sizes = [10]
    frame = FRAME.to_pandas()
    data = dd.from_map(lambda _: frame[: sizes[0]], [0], meta=pd.DataFrame(frame[:0]))
    fit = bh.lm("y ~ x", data)
    sizes[0] = 9
    with pytest.raises(bh.BetahatError, match="had 10 rows, and now has 9"):
        fit.augment()
