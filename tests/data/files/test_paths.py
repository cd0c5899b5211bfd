"""Paths, patterns and several files read as one table."""

import polars as pl
import pytest

from betahat.core.errors import BetahatError, DataError
from betahat.data.files.paths import expand
from betahat.data.files.reader import read_file


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_an_existing_file_wins_over_a_pattern(read):
    read("x\n1\n", "data 1.csv")
    assert read("x\n2\n", "data [1].csv").frame.item() == 2


def test_matches_are_stacked_in_natural_order_with_common_types(folder):
    (folder / "part10.csv").write_text("g;x;id\n;2,5;007\n")
    (folder / "part2.csv").write_text("x,g,id\n1,a,123\n")
    table = read_file("part*.csv")
    assert [path.name for path in table.paths] == ["part2.csv", "part10.csv"]
    assert table.frame.rows() == [(1.0, "a", "123"), (2.5, None, "007")]
    (folder / "part3.csv").write_text("x,h,id\n1,a,1\n")
    with pytest.raises(DataError, match=r"part3\.csv' have different columns.* 'g', 'h'"):
        read_file("part*.csv")


def test_parquet_stays_lazy_and_keeps_declared_levels():
    levels = pl.Series(["low"], dtype=pl.Enum(["low", "high"]))
    for name, x in ("a [1]", 1), ("b", 2.5):
        frame = pl.DataFrame({" an\u0303o": [x], "g": [" Peru\u0301"], "level": levels})
        frame.write_parquet(f"{name}.parquet")
    assert isinstance(read_file("a [1].parquet").frame, pl.LazyFrame)
    frame = read_file("*.parquet").frame.collect()
    assert frame.to_dict(as_series=False) == {
        "año": [1.0, 2.5],
        "g": ["Perú", "Perú"],
        "level": ["low", "low"],
    }
    assert frame["level"].dtype == levels.dtype


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("pengiuns.csv", "does not exist. Did you mean 'penguins.csv'"),
        ("nowhere/penguins.csv", "nor does the folder"),
        (".", "is a folder"),
        ("", "is empty"),
        ("*.xlsx", "No file matches"),
        ("https://example.invalid/a.csv", "web address"),
        ("a,b\n1,2\n" * 200, "Cannot open"),
        (3, "file path is needed"),
    ],
)
def test_bad_paths(folder, path, message):
    (folder / "penguins.csv").touch()
    with pytest.raises(BetahatError, match=message):
        expand(path)
