"""Writing tables."""

import io
import zipfile
from datetime import date, datetime

import dask.dataframe as dd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import betahat as bh
from betahat.core.errors import OutputError
from betahat.data.files.reader import read_file
from betahat.data.files.writer import write_file, write_text


def csv_text(frame):
    write_text([frame], text := io.StringIO())
    return text.getvalue()


FRAME = pl.DataFrame(
    {
        "x": [0.1 + 0.2, -1e-300, None, float("-inf")],
        "n": [-1, 2, 2**60 + 1, None],
        "país": ['a, "b"', "Perú", None, "(Intercept)"],
        "ok": [True, False, None, True],
        "day": [date(2025, 4, 3), None, date(1850, 1, 1), date(2025, 1, 2)],
        "at": [datetime(2025, 4, 3, 10, 30), None, None, datetime(2025, 1, 2)],
    }
)


@pytest.mark.parametrize("name", ["t.csv", "t.TSV", "t.txt", "t.csv.gz", "t.parquet", "t.xlsx"])
def test_a_table_comes_back_exactly(tmp_path, name):
    write_file(FRAME, tmp_path / name)
    assert_frame_equal(read_file(tmp_path / name).frame.lazy().collect(), FRAME, check_exact=True)


def test_standard_output_gets_the_same_text(tmp_path):
    write_file(FRAME, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes().decode() == csv_text(FRAME)


def test_a_single_column_keeps_its_missing_rows():
    assert csv_text(pl.DataFrame({"x": [1.5, None]})) == "x\n1.5\nNA\n"


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_csv_text_cannot_become_a_formula(dtype):
    texts = pl.Series(["=1+1", "+a", "-a", "@a", " =1", "a;=1", "-5", "a=b"], dtype=dtype)
    lines = csv_text(pl.DataFrame({"=h": texts})).splitlines()
    assert lines == ["'=h", "'=1+1", "'+a", "'-a", "'@a", "' =1", "a;'=1", "-5", "a=b"]


def test_a_sheet_holds_text_as_text(tmp_path):
    frame = pl.DataFrame({"=h": ["=1+1", "{=1}", "<r>&</r>"]})
    write_file(frame, tmp_path / "t.xlsx")
    with zipfile.ZipFile(tmp_path / "t.xlsx") as book:
        assert b"<f" not in book.read("xl/worksheets/sheet1.xml")
    assert_frame_equal(read_file(tmp_path / "t.xlsx").frame, frame)


@pytest.mark.parametrize(
    ("name", "frame", "message"),
    [
        ("t.json", FRAME, "which format"),
        ("t.xlsx.gz", FRAME, "which format"),
        ("t.csv", pl.DataFrame({"x": [[1]]}), "Column 'x' has the type List"),
        ("t.xlsx", pl.DataFrame({"x": ["a" * 40_000]}), "a sheet holds"),
        ("t.xlsx", pl.DataFrame({"x": pl.zeros(2**20, eager=True)}), "a sheet holds"),
    ],
)
def test_a_refusal_leaves_the_old_file_whole(tmp_path, name, frame, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(OutputError, match=message):
        write_file(frame, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("backend", [None, "numpy_nullable", "pyarrow"])
def test_a_dask_frame_is_written_with_the_types_of_its_files(tmp_path, backend):
    frame = pl.DataFrame(
        {
            "x": [1.0, 2.0, 4.0, 8.0],
            "y": pl.Series([1, 3, 2, 5], dtype=pl.Float32),
            "small": pl.Series([1, 2, 3, 4], dtype=pl.Int8),
            "group": pl.Series(["a", "a", "b", "c"], dtype=pl.Categorical),
            "empty": pl.Series([None] * 4, dtype=pl.String),
            "time": pl.Series([1, 2, 3, 4], dtype=pl.Datetime("ns")),
            "lists": [[1, 2], [3, 4], [5], [6]],
        }
    )
    frame[:2].write_parquet(tmp_path / "part1.parquet")
    frame[2:].write_parquet(tmp_path / "part2.parquet")
    options = {"dtype_backend": backend} if backend else {}
    parts, fit = dd.read_parquet(tmp_path / "part*.parquet", **options), bh.lm("y ~ x", frame)
    bh.predict(fit, parts, tmp_path / "out.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet").drop("estimate"), frame)
    bh.predict(fit, parts[["x", "group"]], tmp_path / "out.xlsx")
    assert bh.read(tmp_path / "out.xlsx")["group"].to_list() == ["a", "a", "b", "c"]
