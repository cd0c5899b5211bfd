"""A text file that is read in pieces gives what it gives in memory."""

import gzip

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import betahat as bh
from betahat.data import texts
from betahat.data.files import pieces, streamed
from betahat.data.opening import open_file
from tests.support import codes

N = 600
COLUMNS = {
    "plain": lambda i: f"{i / 7:.4f}",
    "late decimal": lambda i: "2.6" if i == N - 3 else str(i),
    "late word": lambda i: "5x" if i == 400 else f"{i}.50",
    "late zeros": lambda i: "007" if i == 500 else str(100 + i),
    "late values": lambda i: "NA" if i < 450 else str(i),
    "no values": lambda i: "",
    "codes and then words": lambda i: "NULL" if i < 200 else str(i % 3) if i < 400 else "other",
    "late comma": lambda i: "1.234,5" if i == 550 else f"{i % 9 + 1}.{100 + i}",
    "two marks": lambda i: "1.5" if i < 300 else "1,5",
    "two currencies": lambda i: "€5" if i < 300 else "$5",
    "percent and then none": lambda i: "5%" if i < 300 else "5",
    "sorted days": lambda i: f"{1 + i // 22:02}/03/2025",
    "ambiguous days": lambda i: f"{1 + i % 12:02}/03/2025",
    "two orders": lambda i: "25/03/2025" if i < 300 else "03/25/2025",
    "late times": lambda i: "2025-01-02" + " 10:00:00" * (i > 500),
    "truth and then numbers": lambda i: "TRUE" if i < 300 else "1",
    "lines": lambda i: f'"a; ""b""\n{i}"',
    "inches": lambda i: '5" nail' if i == 20 else "nail",
    "inches and lines": lambda i: '5" nail' if i % 50 == 20 else f'"a\n{i};b\nc"',
    "one long quoted cell": lambda i: '"' + "1;a\n" * (500 if i == 300 else 1) + '"',
    "late accent": lambda i: "señor de España" if i > 500 else "x",
}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "FIRST_BYTES", 700)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 900)
    monkeypatch.setattr(texts, "BYTES_KEPT", 0)


def text_of(cell=COLUMNS["plain"], separator=";"):
    return f"k{separator}x\n" + "".join(f"{i % 5}{separator}{cell(i)}\n" for i in range(N))


def assert_streams(path, **options):
    whole, parts = open_file(path, stream=False, **options), open_file(path, **options)
    assert not parts.in_memory
    assert_frame_equal(parts.frame(), whole.frame())
    assert parts.n_rows == whole.n_rows
    assert parts.origin.problems == whole.origin.problems
    assert set(codes(parts.origin)) >= set(codes(whole.origin))


@pytest.mark.parametrize("column", COLUMNS)
def test_every_cell_has_its_say(column, tmp_path):
    (path := tmp_path / "t.csv").write_text(text_of(COLUMNS[column]), "utf-8")
    assert_streams(path)


ACCENTS = text_of(COLUMNS["late accent"])
FORMS = {
    "cp1252": ACCENTS.encode("cp1252"),
    "utf-16": ACCENTS.encode("utf-16"),
    "bom": ACCENTS.encode("utf-8-sig"),
    "crlf": ACCENTS.replace("\n", "\r\n").encode(),
    "cr": ACCENTS.replace("\n", "\r").encode(),
    "cr, and lines in cells": text_of(lambda i: '"a|b"')
    .replace("\n", "\r")
    .replace("|", "\n")
    .encode(),
    "gzip": gzip.compress(ACCENTS.encode()),
    "no last line end": ACCENTS.encode()[:-1],
    "titles and notes": f"sep=;\nVentas;\n\n{ACCENTS}\nFuente: INE\n".encode(),
    "blank rows": text_of().replace("\n3", "\n\n;\n3").encode() + b"\n" * 3_000,
    "no header": b"\xef\xbb\xbf" + text_of().partition("\n")[2].encode(),
    "spaces": text_of(separator="   ").encode(),
    "row names": ("x\ty\n" + "".join(f"{i + 1}\t{i % 7}\t{i % 3}\n" for i in range(N))).encode(),
    "long cell": text_of(lambda i: "word " * (900 if i == 300 else 1)).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_layout(form, tmp_path):
    (path := tmp_path / "t.csv").write_bytes(FORMS[form])
    assert_streams(path)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["k;x\n1;1,5\n", "x,k\n2,1\n", "k;x\n1;NA\n"], [1.5, 2, None]),
        (["k,x\n", "k,x\n1,2\n", "", "k,x\n1,3\n"], [2, 3]),
        (
            ["k,x\n1,1.10\n", "k,x\n1,A\n", "k,x\n1,TRUE\n", "k,x\n1,NULL\n"],
            ["1.10", "A", "TRUE", "NULL"],
        ),
        (["k,x\n1,$5\n", "k,x\n1,6\n"], [5, 6]),
        (["k,x\n1,1.234\n", "k;x\n1;7,5\n"], [1.234, 7.5]),
        (["k,x\n1,€5\n", "k,x\n1,$6\n"], "in '€' in '.*0.csv' but in '.' in '.*1.csv'"),
        (["k,x\n1,5%\n", "k,x\n1,0.05\n"], "but with no sign in"),
        (["k\tx\n1\t1.234\n", "k\tx\n1\t7,5\n"], "0.csv' has numbers such as 1.234"),
        (["k,x\n", "k,x\n"], "no rows of data"),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_the_files_of_a_pattern(files, expected, stream, tmp_path):
    for at, text in enumerate(files):
        (tmp_path / f"{at}.csv").write_text(text, "utf-8")
    if isinstance(expected, str):
        with pytest.raises(bh.BetahatError, match=expected):
            bh.lm("x ~ 1", open_file(tmp_path / "*.csv", stream=stream))
    else:
        assert open_file(tmp_path / "*.csv", stream=stream).frame()["x"].to_list() == expected


@pytest.mark.parametrize(
    "ending", ["Promedio;1;2", f";{N};{2 * N}", f"Total;{N};{2 * N}\nFuente: INE;;"]
)
def test_a_last_row_that_may_summarise_is_queried(ending, tmp_path):
    (path := tmp_path / "t.csv").write_text("k;x;y\n" + "a;1;2\n" * N + ending)
    [finding] = (x for x in bh.describe(path).findings if x.code == "totals_row")
    assert f"Row {N + 2} " in finding.message


def test_a_prediction_that_fails_names_the_files_row(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "Title\n" + text_of(lambda i: "cab"[(i != 500) + i % 2])
    )
    fit = bh.lm("k ~ x", {"k": [1, 2, 3, 5], "x": [*"abab"]})
    with pytest.raises(bh.BetahatError, match=r"row 501 of the data \(row 503 of"):
        bh.predict(fit, path, tmp_path / "out.csv")
    assert [*tmp_path.iterdir()] == [path]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (text_of(lambda i: "1;2" if i == 500 else "1"), "Row 502 .* has 3 cells"),
        ("k;x;y\n" + "a;1;2\n" * N + f"Total;{N};{2 * N}\n", f"Row {N + 2} .* summarises"),
        (text_of(COLUMNS["two currencies"]), "'€5' in row 2 but '.5' in row 302"),
        (text_of(lambda i: "5x" if i == 400 else i), r"'5x' in row 401 .*row 402 of"),
        ("k;x;\n" + "1;2;\n" * N + "1;2;5\n", f"Row {N + 2} .* column 3, which has no name"),
        (text_of(lambda i: '"a' if i == 300 else "a"), "Row 302 .* not closed"),
    ],
    ids=["ragged", "totals", "currencies", "word", "unnamed", "quote"],
)
def test_faults_name_their_rows(text, message, tmp_path):
    (path := tmp_path / "t.csv").write_text(text, "utf-8")
    with pytest.raises(bh.BetahatError, match=message):
        bh.lm("x ~ 1", path)


def test_a_fit_parses_once_and_keeps_only_its_columns(tmp_path, monkeypatch):
    rng, parsed = np.random.default_rng(0), []
    frame = pl.DataFrame({"y": rng.random(N) < 0.5, "x": rng.normal(size=N), "unused": "text"})
    frame.write_csv(path := tmp_path / "t.csv")
    parse = streamed._parsed
    monkeypatch.setattr(streamed, "_parsed", lambda *x: parsed.append(x[-1].offset) or parse(*x))
    fit = bh.glm("y ~ poly(x, 2)", path, family="binomial")
    fit.check()
    assert len(set(parsed)) == len(parsed) > 5
    assert set(fit.frame.source._files[0].held) == {"x", "y"}
    assert fit.aic == pytest.approx(bh.glm("y ~ poly(x, 2)", frame, family="binomial").aic, 1e-12)
    path.write_text("y,x,unused\n")
    with pytest.raises(bh.BetahatError, match="has changed"):
        fit.augment()


def test_a_sample_is_the_same_from_any_source(tmp_path):
    (path := tmp_path / "t.csv").write_text(text_of())
    bh.read(path).write_parquet(tmp_path / "t.parquet")
    assert bh.read(path, sample=50).height == 50
    assert_frame_equal(bh.read(path, sample=50), bh.read(tmp_path / "t.parquet", sample=50))
