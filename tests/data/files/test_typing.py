"""The type that each column gets, and the columns that cannot be given one."""

import re
import subprocess
import sys
from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import betahat as bh
from betahat.data.files.cells import Cells, Origin
from betahat.data.files.columns import type_columns
from betahat.data.files.settings import Settings
from betahat.data.files.stray import stray_text

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=80,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


def typed(texts, separator=",", beside=None, **options):
    """The values of a column, or its problem."""
    columns = [pl.Series("x", texts, dtype=pl.String)]
    if beside:
        columns.append(pl.Series("other", [beside] * len(texts)))
    cells = Cells(columns, Origin("'f.csv'", range(2, 999)), separator, [])
    result = type_columns(cells, Settings(**options))
    if "x" in result.problems:
        assert result.frame["x"].dtype == pl.String
    return result.problems.get("x") or result.frame["x"].to_list()


def same(values, expected):
    return [(type(v), v) for v in values] == [(type(v), v) for v in expected]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ("1|-2|+3|0", [1, -2, 3, 0]),
        ("1|2.5|.5|1e3|-Inf", [1.0, 2.5, 0.5, 1000.0, float("-inf")]),
        ("1||NA|NaN|#N/A|.|#¡DIV/0!", [1, *[None] * 6]),
        ("1,5|2|-0,25|1,5E+03", [1.5, 2.0, -0.25, 1500.0]),
        ("1.234,5|2.000", [1234.5, 2000.0]),
        ("1,234.5|2,000", [1234.5, 2000.0]),
        ("1.234.567|2.000|15", [1234567, 2000, 15]),
        ("1 234,5|12\u00a0000", [1234.5, 12000.0]),
        ("1'234|15", [1234, 15]),
        ("0.234|1.234", [0.234, 1.234]),
        ("0,234|1,234", [0.234, 1.234]),
        ("1234.567|1.234", [1234.567, 1.234]),
        ("12%|7,5 %", [12.0, 7.5]),
        ("$1,200.50|-$3|($4.00)", [1200.5, -3.0, -4.0]),
        ("R$ 1.200,50|R$ -3", [1200.5, -3.0]),
        ("15.000 ₫|20.000đ", [15000, 20000]),
        ("−1.5|2", [-1.5, 2.0]),
        ("00123|45678", ["00123", "45678"]),
        ("9007199254740993|1", [9007199254740993, 1]),
        ("12345678901234567890123|1", ["12345678901234567890123", "1"]),
        ("１２|３．５|－4|–2", [12.0, 3.5, -4.0, -2.0]),
        ("12E4|1234|77E1", ["12E4", "1234", "77E1"]),
        ("1E5|2e3|1e+05", [1e5, 2e3, 1e5]),
        ("008.45|038.9|250.0", ["008.45", "038.9", "250.0"]),
        ("08.5|09.5|100.5", [8.5, 9.5, 100.5]),
        ("TRUE|false|NA", [True, False, None]),
        ("|VERDADERO|FALSO|verdadeiro", [None, True, False, True]),
        ("T|F", ["T", "F"]),
        ("male|NA||None|.|NaN", ["male", None, None, "None", ".", "NaN"]),
        ("1|2|5,2x", ["1", "2", "5,2x"]),
        ("(1)|(2)", ["(1)", "(2)"]),
        ("1.2.10|1.3.11", ["1.2.10", "1.3.11"]),
        ("1234-56-78|4321-99-00", ["1234-56-78", "4321-99-00"]),
        ("2025-04-03|NA", [date(2025, 4, 3), None]),
        ("2025/4/3", [date(2025, 4, 3)]),
        ("03/04/2025|25/12/2025", [date(2025, 4, 3), date(2025, 12, 25)]),
        ("3/4/25|12/25/99", [date(2025, 3, 4), date(1999, 12, 25)]),
        ("03.04.2025|25.12.2025", [date(2025, 4, 3), date(2025, 12, 25)]),
        ("01/01/2025|02/02/2025", [date(2025, 1, 1), date(2025, 2, 2)]),
        (
            "3-abr-25|5 de março de 2024|1 Dec 2020",
            [date(2025, 4, 3), date(2024, 3, 5), date(2020, 12, 1)],
        ),
        ("April 3, 2025|Dec 1 2020", [date(2025, 4, 3), date(2020, 12, 1)]),
        ("ngày 3 tháng 4 năm 2025", [date(2025, 4, 3)]),
        ("2025-04-03T10:30:00.5", [datetime(2025, 4, 3, 10, 30, 0, 500000)]),
        ("2025-04-03 10:30|2025-04-04", [datetime(2025, 4, 3, 10, 30), datetime(2025, 4, 4)]),
        (
            "25/12/2025 1:05 p. m.|3/4/2025 12:00 AM",
            [datetime(2025, 12, 25, 13, 5), datetime(2025, 4, 3)],
        ),
        (
            "2025-04-03T10:00:00+07:00|2025-04-03T03:00:00Z",
            [datetime(2025, 4, 3, 3, tzinfo=UTC)] * 2,
        ),
    ],
)
@pytest.mark.parametrize("separator", [",", ";"])
def test_a_column_that_settles_itself(texts, expected, separator):
    assert same(typed(texts.split("|"), separator), expected)


@pytest.mark.parametrize(
    ("texts", "context", "expected"),
    [
        ("1.234|2.620|3.215", {"separator": ","}, [1.234, 2.62, 3.215]),
        ("1.234|2.620", {"separator": "\t"}, [1.234, 2.62]),
        ("1.234|2", {"separator": " "}, [1.234, 2.0]),
        ("1,234|2,620", {"separator": ";"}, [1.234, 2.62]),
        ("1,234|950", {"separator": ","}, [1234, 950]),
        ("$1,234|$2,620", {"separator": ","}, [1234, 2620]),
        ("1.234|2.620", {"separator": ";", "beside": "1,5"}, [1234, 2620]),
        ("1.234|2.620", {"separator": "\t", "beside": "1,5"}, [1234, 2620]),
        ("1.234|2.620", {"separator": ";", "beside": "1.5"}, [1.234, 2.62]),
        ("1,234|2,620", {"beside": "1.5"}, [1234, 2620]),
        ("1.234|950", {"separator": ";", "decimal": ","}, [1234, 950]),
        ("1.234|950", {"separator": ";", "decimal": "."}, [1.234, 950.0]),
        ("03/04/2025", {"beside": "25/12/2025"}, [date(2025, 4, 3)]),
        ("03/04/2025", {"dates": "mdy"}, [date(2025, 3, 4)]),
    ],
)
def test_a_column_that_the_file_or_an_option_settles(texts, context, expected):
    assert same(typed(texts.split("|"), **context), expected)


@pytest.mark.parametrize(
    ("texts", "separator", "message"),
    [
        ("7|1.234|2.620", ";", r"'1.234' in row 3.* 1234 .*decimal=\",\"\) or --decimal ,"),
        ("1.234|950|12.500", "\t", "'1.234' in row 2"),
        ("1,234|2,620", ",", "'1,234' in row 2"),
        ("1.234 €|2.620 €", "\t", "'1.234 €' in row 2"),
        ("1.234|2.620", None, "'1.234' in row 2"),
        ("1.5|2|2,5", ";", "'1.5' in row 2 but '2,5' in row 4"),
        ("$5|€6", ",", "one unit"),
        ("0.5|50%", ",", "percent sign"),
        ("01/01/2025|03/04/2025", ",", "'03/04/2025' in row 3.* --dates dmy"),
        ("2025-02-01|2025-02-30", ",", "'2025-02-30' in row 3, which is not a date"),
        ("25/12/2025|26/12/2025|12/27/2025", ",", "'12/27/2025' in row 4"),
    ],
)
def test_a_column_that_nothing_settles(texts, separator, message):
    problem = typed(texts.split("|"), separator)
    assert problem.startswith("Column 'x' of 'f.csv' has ")
    assert re.search(message, problem)


def test_readings_that_the_user_should_know_of(read):
    table = read("price\tshare\n15.000\t5%\n2.500\t7%\n")
    assert [finding.code for finding in table.findings] == ["three_decimals", "percent_sign"]


@pytest.mark.parametrize(("separator", "said"), [(",", False), ("\t", True), ("|", True)])
def test_only_commas_between_cells_vouch_for_a_point(read, separator, said):
    assert bool(read(f"x{separator}g\n12.345{separator}a\n23.456{separator}b\n").findings) == said


def test_a_problem_gives_the_row_of_the_file(read):
    assert "in row 6" in read("Title\n\na;b\nx;7\n\ny;1.234\n").problems["b"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["5,1", "n.d.", "1.234,5", "$3", "?"], "n.d."),
        (["1", "2", ".", "NaN", "N/A", "two"], "two"),
        (["1", "2", "007"], None),
        (["low", "high", "3"], None),
        ([], None),
    ],
)
def test_stray_text(values, expected):
    assert stray_text(values) == expected


def test_stray_text_loads_no_frame_library():
    code = "import sys, betahat.data.files.stray; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@seeded
@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=8), st.sampled_from(".,"))
def test_floats_keep_every_digit(values, mark):
    texts = [repr(value).replace(".", mark) for value in values]
    assert typed(texts, ";" if mark == "," else ",") == values


@seeded
@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=8))
def test_integers_are_exact(values):
    assert same(typed([str(value) for value in values]), values)


@seeded
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    st.sampled_from([0, 1, 2, 3]),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_grouped_numbers_are_right_or_refused(values, places, marks):
    values = [value / 10**places for value in values]
    texts = [f"{value:,.{places}f}".translate(str.maketrans(",.", marks)) for value in values]
    result = typed(texts, ";" if marks[1] == "," else ",")
    assert result == values or (places in (0, 3) and "--decimal" in result)
    assert typed(texts, decimal=marks[1]) == values


@seeded
@given(
    st.lists(st.dates(date(1900, 1, 1), date(2100, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%Y-%m-%d"]),
)
def test_dates_are_right_or_refused(values, form):
    result = typed([value.strftime(form) for value in values])
    assert result == values or (all(value.day <= 12 for value in values) and "--dates" in result)


@seeded
@given(st.lists(st.text("0123456789.,+-−eE%$() /:", max_size=10), min_size=1, max_size=3))
def test_typing_never_loses_a_value(texts):
    result = typed(texts)
    if not isinstance(result, str):
        # A dot marks a missing number, but among text it is data.
        marks = ("",) if any(isinstance(value, str) for value in result) else ("", ".", "..")
        assert [value is None for value in result] == [text.strip() in marks for text in texts]


def test_the_dong_spelt_out(read):
    assert read("g;x\na;25.000 đồng\nb;1.500 đ\n").frame["x"].to_list() == [25_000, 1_500]


@pytest.mark.parametrize("repeats", [1, 10_000])
def test_coordinates_do_not_silently_make_thousands_decimals(read, repeats):
    text = "lat;people\n" + "40.4168;3.223\n41.3874;791\n" * repeats
    (finding,) = read(text).findings
    assert finding.code == "three_decimals"
    assert "in 'people' are" in finding.message
    assert not read(text, decimal=".").findings
    assert read(text, decimal=",").frame.row(0) == (40.4168, 3223)


@pytest.mark.parametrize("term", ["code", "factor(code)"])
def test_new_rows_keep_the_codes_that_a_model_has_as_levels(tmp_path, term):
    fit = bh.lm(f"y ~ {term}", {"code": ["1.1", "1.10", "a", "b", "c"] * 2, "y": range(10)})
    new, out = tmp_path / "new.csv", tmp_path / "out.csv"
    new.write_text("id,code\n1,1.10\n2,1.1\n")
    bh.predict(fit, new, out)
    assert out.read_text().splitlines()[1].startswith("1,1.10,")
    assert bh.read(out)["estimate"].to_list() == pytest.approx([3.5, 2.5])
    assert fit.predict(new) == pytest.approx([3.5, 2.5])


def test_new_rows_keep_the_codes_of_a_clustering(tmp_path):
    fit = bh.kmodes(
        {"code": ["1.1", "1.1", "1.1", "1.10", "1.10", "a", "b", "c"]}, 5, columns="code"
    )
    (new := tmp_path / "new.csv").write_text("id,code\n1,1.10\n2,1.1\n")
    bh.predict(fit, new, out := tmp_path / "out.csv")
    assert fit.predict(new).tolist() == bh.read(out)["cluster"].to_list() == [2, 1]
