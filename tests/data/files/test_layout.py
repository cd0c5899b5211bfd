"""Encodings, separators, headers and rows of delimited text."""

import gzip
import re
import unicodedata
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from betahat.core.errors import DataError, OptionError
from betahat.data.files.reader import read_file

CLEAN = "país,talla,año\nEspaña,1.5,2020\nPerú,2.25,2021\nMéxico,-3.0,2019\n"
FRAME = pl.DataFrame(
    {"país": ["España", "Perú", "México"], "talla": [1.5, 2.25, -3.0], "año": [2020, 2021, 2019]}
)
LINES = CLEAN.splitlines()
SPANISH = CLEAN.replace(",", ";").replace(".", ",")
SHARED = Path(__file__).parents[4] / "shared" / "data"


def each(template):
    return "".join(template.format(line) + "\n" for line in LINES)


def numbered(header, separator=","):
    rows = [f'"{number}",{line}\n' for number, line in enumerate(LINES[1:], start=1)]
    return (header + "\n" + "".join(rows)).replace(",", separator)


FORMS = {
    "clean": (CLEAN, []),
    "byte-order mark": (CLEAN.encode("utf-8-sig"), []),
    "utf-16": (CLEAN.replace(",", "\t").encode("utf-16"), ["encoding"]),
    "utf-16 with no mark": (CLEAN.encode("utf-16-le"), ["encoding"]),
    "cp1252": (SPANISH.encode("cp1252"), ["encoding", "decimal_comma"]),
    "decomposed": (unicodedata.normalize("NFD", CLEAN), []),
    "gzip": (gzip.compress(CLEAN.encode()), []),
    "crlf": (CLEAN.replace("\n", "\r\n"), []),
    "cr": (CLEAN.replace("\n", "\r"), []),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 2), []),
    "no last line end": (CLEAN.strip(), []),
    "semicolons": (CLEAN.replace(",", ";"), []),
    "decimal commas": (SPANISH, ["decimal_comma"]),
    "tabs": (CLEAN.replace(",", "\t"), []),
    "bars": (CLEAN.replace(",", " | "), []),
    "runs of spaces": (each("  {} ").replace(",", "   "), []),
    "spaces and tabs": (CLEAN.replace(",", " \t", 1).replace(",", " "), []),
    "spaces and decimal commas": (SPANISH.replace(";", " "), ["decimal_comma"]),
    "sep line": ("sep=;\n" + SPANISH, ["decimal_comma"]),
    "all quoted": (each('"{}"').replace(",", '","'), []),
    "spaces around quotes": (each('"{}"').replace(",", '" , "'), []),
    "spaces around cells": (each(" {} ").replace(",", " , "), []),
    "trailing separators": (each("{},,"), []),
    "trailing separators in rows": (each("{},").replace("año,", "año"), []),
    "trailing separator in header": (CLEAN.replace("año", "año,"), []),
    "leading separators": (each(",{}"), []),
    "write.table": (numbered('"país","talla","año"', " "), []),
    "write.table with tabs": (numbered(LINES[0], "\t"), []),
    "write.csv": (numbered('"","país","talla","año"'), []),
    "named rows": (numbered(LINES[0], " ").replace('"2"', '"Fiat 128"'), ["row_names"]),
    "title": ("Tallas por país\n\n" + CLEAN, ["title_rows"]),
    "title with no gap": ("Tallas, 2024\n" + SPANISH, ["title_rows", "decimal_comma"]),
    "padded title": ("Tallas,,\n,,\n" + CLEAN, ["title_rows"]),
    "title over spaces": ("Tallas por país\n\n" + CLEAN.replace(",", " "), ["title_rows"]),
    "export details": ("Autor:,Ana\nFilas:,3\nFecha:,2024-01-05\n\n" + CLEAN, ["title_rows"]),
    "padded details": ("Autor,Ana,\nFilas,3,\nVersión,2.1,\n,,\n" + CLEAN, ["title_rows"]),
    "details with no gap": ("Autor,Ana,\nFilas,3,\n" + CLEAN, ["title_rows"]),
    "colour codes in names": (CLEAN.replace("año", "\x1b[31maño\x1b[0m\a"), []),
    "title of three words over tabs": (
        "Tallas por país\n" + CLEAN.replace(",", "\t"),
        ["title_rows"],
    ),
    "padded title of three words over tabs": (
        "Tallas por país\t\t\n" + CLEAN.replace(",", "\t"),
        ["title_rows"],
    ),
    "spaces in the header and tabs below": (CLEAN.replace(",", " ", 2).replace(",", "\t"), []),
    "period over the header": (
        "Từ ngày;01/01/2025;đến ngày;31/12/2025\nĐơn vị tính: m\n" + SPANISH,
        ["title_rows", "decimal_comma"],
    ),
    "indented details": (",Empresa:,Pérez,\n" + each(",{}"), ["title_rows"]),
    "labelled footer": (CLEAN + ",,\nFuente:,INE,\nFecha:,2025-01-31,\n", ["footer_rows"]),
    "headed footer": (CLEAN + "\nNotas\nDatos provisionales\n", ["footer_rows"]),
    "comments": ("# made by a logger, v2\n# units: m\n" + CLEAN, ["title_rows"]),
    "blank rows": ("\n" + each("{}\n  \n,,"), []),
    "rule under the names": (CLEAN.replace("año\n", "año\n---,---,---\n"), []),
    "invisible marks": (CLEAN.replace("año", "año\0").replace("Perú", "Perú\u200b\u00a0"), []),
    "code fence": ("```csv\n" + CLEAN + "```\n", []),
    "footer": (CLEAN + "\nFuente: INE\n", ["footer_rows"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_frame(read, form):
    content, codes = FORMS[form]
    table = read(content)
    assert_frame_equal(table.frame, FRAME)
    assert [finding.code for finding in table.findings] == codes
    assert not table.problems


def test_vietnamese_windows_encoding(read):
    # cp1258 writes most tones as separate characters.
    text = "ti\u0309nh;sô\u0301 dân\nHà Nô\u0323i;8,4\nĐà Nă\u0303ng;1,2\nCâ\u0300n Thơ;1,3\n"
    table = read(text.encode("cp1258"))
    assert table.frame.to_dict(as_series=False) == {
        "tỉnh": ["Hà Nội", "Đà Nẵng", "Cần Thơ"],
        "số dân": [8.4, 1.2, 1.3],
    }
    assert "cp1258" in table.findings[0].message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("body mass\n1,5\n2\n", {"body mass": [1.5, 2.0]}),
        ("name\nAna María\nJosé Luis\n", {"name": ["Ana María", "José Luis"]}),
        ("full name\nAna María\nJosé Luis\n", {"full name": ["Ana María", "José Luis"]}),
        ("x y\n1 234\n2 345\n", {"x": [1, 2], "y": [234, 345]}),
        ("# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x,y\n1,5\n", {"x": [1], "y": [5]}),
        ("a,b\nyes,no\nno,no\n", {"a": ["yes", "no"], "b": ["no", "no"]}),
        ("a b\nyes no\nno no\n", {"a": ["yes", "no"], "b": ["no", "no"]}),
        ("id,tags\n1,a;b\n2,c;d\n", {"id": [1, 2], "tags": ["a;b", "c;d"]}),
        ("x, cm;y, kg\n1,5;2,5\n3,5;4,5\n", {"x, cm": [1.5, 3.5], "y, kg": [2.5, 4.5]}),
        ("K,NA\n1,2\n3,NA\n", {"K": [1, 3], "NA": [2, None]}),
        ("x,y\nNA,NA\n1,2\n", {"x": [None, 1], "y": [None, 2]}),
        ("x,y\n,7\n1,2\n", {"x": [None, 1], "y": [7, 2]}),
        ("land,2019,2020\na,5,3\nb,1,2\n", {"land": ["a", "b"], "2019": [5, 1], "2020": [3, 2]}),
        ("0,1\n2.5,3\n4.5,5\n", {"0": [2.5, 4.5], "1": [3, 5]}),
        ("dose,0.5,1,2\na,2,3,4\n", {"dose": ["a"], "0.5": [2], "1": [3], "2": [4]}),
        ("g,n\nbaja,1\nalta,3\nmedia,2\n", {"g": ["baja", "alta", "media"], "n": [1, 3, 2]}),
        ("x,y\n<5,n.d.\n1,2\n", {"x": ["<5", "1"], "y": ["n.d.", "2"]}),
        ("5,3\n1,2\n", {"V1": [5, 1], "V2": [3, 2]}),
        ("a,5,3\nb,1,2\n", {"V1": ["a", "b"], "V2": [5, 1], "V3": [3, 2]}),
        ("Rows,2\n\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Author:,Ana\nRows:,2\n\ng,y\na,2\nb,4\n", {"g": ["a", "b"], "y": [2, 4]}),
        ("g,y\na,1\n\nb,none\nc,3\nd,4\n", {"g": list("abcd"), "y": ["1", "none", "3", "4"]}),
        ("Author:,Ana\nid,text\na,good\nb,bad\n", {"id": ["a", "b"], "text": ["good", "bad"]}),
        ("field,n\nAge:,30\nSize:,4\n", {"field": ["Age:", "Size:"], "n": [30, 4]}),
        ("Issued,25/12/2025\ng,y\na,1\nb,2\n", {"g": ["a", "b"], "y": [1, 2]}),
        ("By,Ana,\n,,\na,b,c\nx,y,z\nx,y,z\n", {"a": ["x"] * 2, "b": ["y"] * 2, "c": ["z"] * 2}),
        (
            "Year:,2025,\n,,\ng,31/01/2025,28/02/2025\na,5,3\nb,1,2\n",
            {"g": ["a", "b"], "31/01/2025": [5, 1], "28/02/2025": [3, 2]},
        ),
        ("g,n\nAge:,30\n\nSize:,4\n", {"g": ["Age:", "Size:"], "n": [30, 4]}),
        ("g,n\na,1\n\nb,\n", {"g": ["a", "b"], "n": [1, None]}),
        ("My title\ng\tbody mass\na\t1\nb\t2\n", {"g": ["a", "b"], "body mass": [1, 2]}),
        ("a,,c\n1,2,3\n", {"a": [1], "column_2": [2], "c": [3]}),
        ('"",x\nFiat,1\nVolvo,2\n', {"row_names": ["Fiat", "Volvo"], "x": [1, 2]}),
        ('"x"\n"1" 2.5\n"2" 3.5\n', {"x": [2.5, 3.5]}),
        ('t,n\n"a, ""b""\nc",1\n5" pipe,2\n', {"t": ['a, "b"\nc', '5" pipe'], "n": [1, 2]}),
        ('"t" "n"\n"a \\"b\\" c" 1\n', {"t": ['a "b" c'], "n": [1]}),
        ('"body\nmass",n\n1,2\n', {"body mass": [1], "n": [2]}),
        ("PAR1,PAR2\n1,2\n", {"PAR1": [1], "PAR2": [2]}),
        ("firm,n\nShell,1\nBP,1\nTotal,7\n", {"firm": ["Shell", "BP", "Total"], "n": [1, 1, 7]}),
    ],
)
def test_small_tables(read, text, expected):
    assert read(text).frame.to_dict(as_series=False) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("a,b\n", "column names in row 1 but no rows"),
        ("Title\n\na,b,c\n\n", "column names in row 3 but no rows"),
        ("a,b,c\n1,2,3\n4,5\n7,8,9\n", "Row 3 .* 2 cells .* before column 'c'"),
        ("a,b,c\n1,2,3\n4,5\n6,7\n8,9\n", "Row 3 .* 2 cells"),
        ("a,b,c\n1,2\n4,5,6\n7,8,9\n", "Row 2 .* 2 cells"),
        ("a,b,c\n1,2,3\n4,5,6\n7\n", "Row 4 .* 1 cell "),
        ("a,b\n1,2\n\n3,4,5\n6,7\n", "Row 4 .* '5' lies beyond"),
        ("a,b\n1,2,3\n4,5\n", "Row 2 .* '3' lies beyond"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "Row 2 .* 4 cells"),
        ("x,y\n1,5,2\n3,5,4\n7,1,9\n", "2 names, but row 2 has 3 cells"),
        ("body mass height\n1 2\n3 4\n", "Row 2 .* 2 cells"),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "Row 2 .* quote that is not closed"),
        ("a,b, a\n1,2,3\n", "Columns 1 and 3 .* both named 'a' in row 1"),
        ("id,mass,size\n,g,mm\n1,2,3\n2,3,4\n", "two rows: row 1 .* row 2"),
        ("tên;SL;giá\n(1);(2);(3)\nGạo;5;7\nMuối;6;9\n", "Row 2 .* numbers the columns"),
        ("tên;SL;giá;tiền\nA;(1);(2);(3)=(1)x(2)\nGạo;5;7;35\nMuối;6;9;54\n", "numbers the"),
        ("name,mass\n,(kg)\na,2\nb,3\n", "two rows"),
        (",Before,,After,\nid,a,b,c,d\n1,2,3,4,5\n2,3,4,5,6\n", "two rows: row 1 .* row 2"),
        ("id,Before,,After,\n,a,b,a,b\n1,2,3,4,5\n2,3,4,5,6\n", "two rows: row 1 .* row 2"),
        ("g,n\na,1\nb,2\nTotal,3\n", "Row 4 .* 'Total' in column 'g'"),
        ("năm;n\n2020;1,5\n2021;2\n\nTổng cộng;3,5\n", "Row 5 .* 'Tổng cộng'"),
        ("g,n\na,1\nb,2\nc,1\nd,2\nPromedio,1.5\n", "summarises"),
        (bytes(range(256)) * 4, "is not text"),
        (b"%PDF-1.4\n%\xe2\xe3\n", "is not text"),
        (gzip.compress(CLEAN.encode())[:-12], "Cannot read"),
        (b"PK\x03\x04 cut short", "not a readable Excel workbook"),
        (b"PAR1\x15\x00 cut short", "damaged or incomplete"),
    ],
)
def test_refusals_name_the_file_and_the_place(read, content, message):
    with pytest.raises(DataError, match=message) as caught:
        read(content)
    assert "data.csv" in str(caught.value)


def test_an_unlabelled_total_is_queried(read):
    (finding,) = read("g,n\na,1\nb,2\nc,3\nd,4\n,10\n").findings
    assert finding.code == "totals_row"
    assert "Row 6" in finding.message


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1\nb,2\nSubtotal,3\nc,4\nd,5\nSubtotal,9\n", "Row 4 .* 'Subtotal' in column 'g'"),
        ("a,1\nb,2\nTotal norte,3\nc,4\n", "Row 4 .* 'Total norte'"),
        ("a,1\nb,2\nTotal,3\nFuente: INE,\n", "Row 4 .* 'Total'"),
        ("Partial,1\nPartial,2\nTotal,3\nTotal,9\nTotal,4\nPartial,1\n", "^$"),
    ],
)
def test_sums_among_the_rows_are_queried(read, rows, message):
    assert re.search(message, "".join(x.message for x in read("g,n\n" + rows).findings))


@pytest.mark.parametrize(("below", "codes"), [("Gạo", ["column_numbers"]), ("B", [])])
def test_a_row_that_may_number_the_columns_is_queried(read, below, codes):
    table = read(f"g;x;y;z\nA;1;2;3\n{below};5;7;35\n")
    assert table.frame.height == 2
    assert [finding.code for finding in table.findings] == codes


def test_a_labelled_footer_is_left_out_of_a_long_file(read):
    table = read("g,n\n" + "name,1\n" * 30_000 + ",\nFuente:,2025\n")
    assert table.frame.height == 30_000


def test_unquoted_decimal_commas_are_not_silently_row_names(read):
    (finding,) = read("id,x\n1,1,5\n2,2,5\n3,3,25\n").findings
    assert "'1,5' in row 2 may be one number" in finding.message


def test_options_override_detection(read):
    assert read("a b,c\n1 2,3\n", separator="space").frame.columns == ["a", "b,c"]
    assert read("a\nŁódź\n".encode("cp1250"), encoding="cp1250").frame.item() == "Łódź"
    with pytest.raises(DataError, match=r"Row 2 .* not valid utf-8"):
        read("a\nPerú\n".encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize(
    "options",
    [
        {"separator": "::"},
        {"decimal": ";"},
        {"dates": "ymd"},
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"encoding": 8},
        {"sheet": 0},
        {"sheet": 1.5},
        {"sheet": "Data"},
    ],
)
def test_bad_options(read, options):
    with pytest.raises(OptionError, match=f"option {next(iter(options))}"):
        read(CLEAN, **options)


@pytest.mark.skipif(not SHARED.is_dir(), reason="the shared data sets are absent")
def test_shared_data_sets():
    for path in SHARED.rglob("*.csv*"):
        table = read_file(path)
        expected = pl.read_csv(path, null_values="NA", infer_schema_length=None)
        assert_frame_equal(table.frame, expected.with_columns(pl.col(pl.String).str.strip_chars()))
        assert not table.findings
        assert not table.problems
    biomass = read_file(SHARED / "biomasa.txt").frame
    assert biomass.shape == (45, 18)
    assert biomass["NA"][0] == 35184.5
    assert read_file(SHARED / "nist/linear/Longley.dat").frame.shape == (16, 7)


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize(
    "details",
    [
        "Informe\nFilas;6",
        "Empresa;ACME SA\nGenerado;15/03/2025",
        "Empresa;ACME;NIF;B123\nMoneda;EUR",
        "Tienda;Centro;Año;2025;Mes;3",
    ],
)
@pytest.mark.parametrize("header", ["ciudad;ventas", "ciudad;zona;ventas"])
def test_details_as_wide_as_the_table_or_wider(read, header, details, padded):
    body = [f"Lima;{'Sur;' * (header.count(';') - 1)}{i},5" for i in range(6)]
    lines = [*details.split("\n"), "", header, *body]
    width = max(line.count(";") for line in lines) * padded
    table = read("\n".join(line + ";" * (width - line.count(";")) for line in lines))
    assert_frame_equal(table.frame, read("\n".join([header, *body])).frame)
    assert "title_rows" in [finding.code for finding in table.findings]


def test_a_stray_word_after_a_gap_is_no_header(read):
    table = read("ciudad;ventas\nLima;3\n\nQuito;pendiente\n" + "Cali;4\n" * 20)
    assert table.frame.columns == ["ciudad", "ventas"]
    assert table.frame.height == 22
