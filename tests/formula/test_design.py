"""Model matrices against R's model.matrix."""

import numpy as np
import polars as pl
import pytest

from betahat.data.opening import open_source
from betahat.formula import design
from betahat.formula.frame import model_frame
from betahat.formula.rows import Recipe
from tests.support import assert_close, reference, table

COLUMNS = ["y", "x", "z", "k", "a", "b", "g", "flag", "gappy", "h", "zeros"]
DATA = table("mixed")[[*COLUMNS, "Annual Income (k$)", "MCP.1"]]
NEW = DATA[:40].with_columns(pl.col("x") * 1.7, pl.col("z") * 1.3)


def sums(rows, centre):
    row = rows.index + 1.0
    offset = np.zeros(row.size) if rows.offset is None else rows.offset
    x = np.vstack([rows.x.toarray() + centre[:, None], offset])
    return np.concatenate([x @ np.sin(row), x @ (1 / row)])


@pytest.mark.parametrize("coded", [False, True], ids=["dense", "coded"])
@pytest.mark.parametrize("case", reference("matrices"), ids=lambda case: case["formula"])
def test_matrix_equals_r(case, coded, monkeypatch):
    if coded:
        monkeypatch.setattr(design, "_SPARSE_ROWS", 0)
        monkeypatch.setattr(design, "_SPARSE_WIDTH", 2)
    frame = model_frame(case["formula"], DATA)
    centre, recipe = frame.design.centre, Recipe(frame.design)
    assert list(frame.design.names) == case["names"]
    assert frame.survey.n == case["n"]
    assert_close(frame.fold(lambda rows: sums(rows, centre)), case["sums"], 1e-9, 1e-10)
    (later,) = open_source(NEW).map(recipe.columns, lambda block: next(recipe.rows(block)))
    assert_close(sums(later, centre), case["new_sums"], 1e-9, 1e-10)
