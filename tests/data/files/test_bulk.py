"""A file that is large enough for polars to split must read as a small one does."""

import gzip
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import betahat as bh
from betahat.core.errors import DataError
from betahat.data.files import delimited

ROWS = [f"{i},{10000 + i},{i / 8},g{i % 3},{i % 7}" for i in range(300)]
KINDS = "ok,day,at,x\n" + "TRUE,2025-04-03,2025-04-03 10:30:00,1.234\n" * 300
THOUSANDS = "x\tn\n" + "".join(f"{999 - i}.{111 + i}\t1\n" for i in range(300))
HEADER = "n,code,x,group,last"


def text(*late, header=HEADER):
    return "\n".join([header, *ROWS, *late, ROWS[5]]) + "\n"


REGULAR = {
    "clean": text(),
    "title": text(header='"A long\ntitle"\n\n' + HEADER),
    "sep line and mark": "\ufeffsep=,\r\n" + text().replace("\n", "\r\n"),
    "gzip": gzip.compress(text("1,10001,1.5,a,").encode()),
    "late decimal": text("2.6,10001,1.5,a,1"),
    "late leading zero": text("1,00123,1.5,a,1"),
    "late word": text("1,10001,oops,a,1"),
    "late missing": text("NA,NA,NaN,NA,", "1,.,#N/A,,NA"),
    "late NaN": text("1,10001,NaN,a,1"),
    "late row of NA": text("NA,NA,NA,NA,NA"),
    "late spaces": text("1 ,10001, 1.5, Peru\u0301 ,1"),
    "late quotes": text('1,10001,1.5,"a, ""b""\nc",'),
    "late line break": text('1,10001,1.5,"a\nb",1').replace("\n", "\r\n"),
    "late accent": text("1,10001,1.5,España y México,1").encode("cp1252"),
    "blank rows": text("", "") + "\n",
    "bare separators": text(",,,,"),
    "doubled carriage returns": "x,y\r\r\n" + "".join(f"{i},1\r\r\n" for i in range(300)),
    "utf-16": text().replace(",", "\t").encode("utf-16"),
    "decimal commas": text().replace(",", ";").replace(".", ","),
    "spaces": text().replace(",", " "),
    "row names": text(header='"",code,x,group,last').removesuffix(ROWS[5] + "\n"),
    "booleans and dates": KINDS,
    "late local boolean": KINDS + "FALSO,2025-01-02,2025-01-02 03:04:05,1.250\n",
    "late short date": KINDS + "NA,25-01-02,2025-01-02 03:04:05,1.250\n",
    "late local date": KINDS + "NA,03/04/2025,03/04/2025 03:04:05,1.250\n",
    "late time zone": KINDS + "NA,NA,2025-01-02T03:04:05+07:00,1.250\n",
    "three decimals or thousands": KINDS.replace(",", ";"),
    "codes with an E": "id,x\n" + "".join(f"{10 + i}E{i % 9},1\n" for i in range(300)),
    "late NaN and bare separators": text("1,10001,NaN,a,1", ",,,,"),
    "thousands in falling order": THOUSANDS + "950\t1\n",
    "thousands beside a late comma": THOUSANDS + "1.250\t1,5\n",
    "one column": "x\n" + "".join(f"{i}\n" for i in range(300)) + "\nNA\n5\n",
}
IRREGULAR = {
    "cr": text().replace("\n", "\r"),
    "runs of spaces": text().replace(",", "  "),
    "space before a quote": text('1,10001,1.5, "a",1'),
    "inch mark": text('1,10001,1.5,5" pipe,1'),
    "both kinds of blank row": text("", ",,,,"),
    "footer": text() + "\nSource: a survey\n",
    "padded footer": text() + ",,,,\nSource: a survey,,,,\n",
    "late trailing separator": text("1,10001,1.5,a,1,"),
}


@pytest.fixture
def read_large(read, monkeypatch):
    def read_large(content, **options):
        monkeypatch.setattr(delimited, "HEAD_BYTES", 256)
        return read(content, **options)

    return read_large


@pytest.mark.parametrize("form", REGULAR | IRREGULAR)
def test_size_does_not_change_the_table(read, read_large, monkeypatch, form):
    content = (REGULAR | IRREGULAR)[form]
    small = read(content)
    if form in REGULAR:
        monkeypatch.delattr(delimited, "_row_by_row")
    large = read_large(content)
    assert_frame_equal(large.frame, small.frame, check_exact=True)
    assert (large.findings, large.problems) == (small.findings, small.problems)


@pytest.mark.parametrize("row", ["1,10001,1.5,a", '1,10001,1.5,"a,b"', "1,10001,1.5,a,1,2", "7"])
def test_a_late_ragged_row_is_refused(read_large, row):
    with pytest.raises(DataError, match="Row 303 "):
        read_large(text("", row))


def test_the_decimal_option_holds_in_a_large_file(read_large):
    assert read_large(THOUSANDS, decimal=",").frame["x"][0] == 999_111
    assert [finding.code for finding in read_large(THOUSANDS).findings] == ["three_decimals"]


def test_a_file_cut_off_after_a_quote_is_refused(read_large):
    with pytest.raises(DataError, match=r"Row 303 .* not closed"):
        read_large(text() + '1,10001,1.5,a,"')


def test_a_late_problem_gives_its_row(read_large):
    assert "'2,5' in row 303" in read_large(text("", '1,10001,"2,5",a,1')).problems["x"]


def test_a_decimal_in_row_100_000_keeps_its_value(read):
    column = read("n,y\n" + "1,2\n" * 99_998 + "2.6,2\n").frame["n"]
    assert (column.dtype, column[-1]) == (pl.Float64, 2.6)


@pytest.mark.parametrize("count", [3, 20_000])
def test_late_untidy_text_in_a_tall_column(read, count):
    rows = "".join(f"t{row % count},1\n" for row in range(20_000))
    column = read(f"t,n\n{rows}a ,1\nPeru\u0301,1\n").frame["t"]
    assert column.tail(2).to_list() == ["a", "Perú"]


def test_a_wide_file(read):
    frame = pl.DataFrame({f"c{at}": [at + row / 4 for row in range(50)] for at in range(2000)})
    assert read(frame.write_csv()).frame.equals(frame)


def test_files_need_neither_pandas_nor_pyarrow_and_plain_text_needs_no_detector(tmp_path):
    code = """
import sys
sys.modules.update(pandas=None, pyarrow=None, chardet=None)
import polars as pl
from betahat.data.files.reader import read_file
from betahat.data.files.writer import write_file
frame = pl.DataFrame({"x": [1.5, 2.5], "g": ["a", "b"]})
for name in "t.csv", "t.xlsx", "t.parquet":
    write_file(frame, name)
    assert read_file(name).frame.lazy().collect().equals(frame)
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


@pytest.mark.parametrize("line", ["{},7", "7,{}", '7,"{}"', "7, {}"])
def test_a_late_leading_zero_is_kept(tmp_path, line):
    ids = [*map(str, range(40_000)), "0123", "5"]
    (path := tmp_path / "ids.csv").write_text("\n".join(["a,b", *map(line.format, ids)]))
    coded, plain = sorted(bh.read(path), key=lambda column: column[0] == 7)
    assert coded.to_list() == ids
    assert plain.dtype == pl.Int64
